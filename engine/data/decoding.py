"""Columns of answers, as Arrow arrays for CSV and as plain values for JSON."""

from typing import Any, TypeAlias

import numpy as np
import pyarrow as pa

from engine.arrays import CodedColumn, Floats
from engine.data import Batch
from engine.labels import label_of
from engine.variables import Variable

AnswerCells: TypeAlias = list[Any] | pa.Array


def decoded(variable: Variable, column: CodedColumn) -> pa.Array:
    """Labels or numbers, null where missing."""
    if not variable.discrete:
        return figures(column)
    codes = pa.array(column, mask=column < 0)
    return pa.DictionaryArray.from_arrays(codes, list(variable.states))


def listed(variable: Variable, column: CodedColumn) -> list[Any]:
    """As `decoded`, in plain values. All the rows of a state share its string."""
    if not (states := variable.states):
        if variable.whole:
            return [_whole(number) for number in column.tolist()]
        return [number if number == number else None for number in column.tolist()]
    return [states[code] if code >= 0 else None for code in column.tolist()]


def _whole(number: float) -> float | None:
    """A mean need not be whole, though its column is."""
    if number.is_integer() and abs(number) < 2**53:
        return int(number)
    return number if number == number else None


def decoded_table(batch: Batch) -> pa.RecordBatch:
    return pa.record_batch({v.name: decoded(v, batch.column(v.name)) for v in batch.variables})


def figures(values: Floats | CodedColumn) -> pa.Array:
    return pa.array(values, mask=np.isnan(values))


def plain(cells: AnswerCells) -> list[Any]:
    if isinstance(cells, list):
        return cells
    kind = cells.type.value_type if pa.types.is_dictionary(cells.type) else cells.type
    values: list[Any] = cells.to_pylist()
    if pa.types.is_duration(kind):
        return [None if own is None else own.total_seconds() for own in values]
    if pa.types.is_timestamp(kind) and kind.unit == "ns":  # pandas' own type has no JSON.
        return [None if own is None else own.isoformat() for own in values]
    return values


def as_text(cells: AnswerCells) -> pa.Array:
    if not isinstance(cells, list):
        return cells
    texts = [cell if cell is None or isinstance(cell, str) else label_of(cell) for cell in cells]
    return pa.array(texts, pa.string())


def side_by_side(theirs: dict[str, pa.Array], ours: dict[str, pa.Array]) -> pa.RecordBatch:
    """The user's columns keep their names; one of ours that clashes gains an underscore."""
    columns = dict(theirs)
    for name, cells in ours.items():
        while name in columns:
            name += "_"
        columns[name] = cells
    return pa.record_batch(columns)
