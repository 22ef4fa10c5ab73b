"""Answers as CSV, part by part."""

import io
from collections.abc import Iterable, Iterator

import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import csv

_FORMULA = r"^[=+\-@\t\r]"
_NUMBER = r"^[-+]?([0-9]+\.?[0-9]*|\.[0-9]+)([eE][-+]?[0-9]+)?$"


def csv_text(parts: Iterable[pa.RecordBatch], escape_formulas: bool) -> Iterator[bytes]:
    """An infinite figure is an empty cell, as it is null in JSON.

    escape_formulas: put an apostrophe before whatever a spreadsheet would run.
    """
    for number, part in enumerate(parts):
        names = _cells(pa.array(part.schema.names), escape_formulas).to_pylist()
        table = pa.record_batch([_cells(own, escape_formulas) for own in part.columns], names)
        csv.write_csv(table, sink := io.BytesIO(), csv.WriteOptions(include_header=not number))
        yield sink.getvalue()


def _cells(cells: pa.Array, escape: bool) -> pa.Array:
    if pa.types.is_dictionary(cells.type):
        return _cells(cells.dictionary, escape).take(cells.indices)
    if pa.types.is_float64(cells.type) and pc.any(infinite := pc.is_inf(cells)).as_py():
        return pc.if_else(infinite, None, cells)
    if not escape or not pa.types.is_string(cells.type):
        return cells
    runs = pc.and_not(*(pc.match_substring_regex(cells, p) for p in (_FORMULA, _NUMBER)))
    return pc.if_else(runs, pc.binary_join_element_wise("'", cells, ""), cells)
