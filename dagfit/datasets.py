"""Tables that have been read, as an upload to the service would be."""

import io
import os
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from tempfile import SpooledTemporaryFile
from typing import Any, BinaryIO, cast

import numpy as np
import pandas as pd
import pyarrow as pa

from dagfit.frames import as_arrow, as_frame, is_table, plain_fields, record
from dagfit.warnings import warn
from engine.data.states import is_missing
from engine.datasets import dataset
from engine.datasets.ingest import ingest_arrow, ingest_file
from engine.datasets.partitions import Partition
from engine.datasets.reading.arrow import as_pandas_spells
from engine.datasets.reading.input_file import InputFile, ReadingContext
from engine.datasets.schemas import UploadOptions
from engine.errors import InvalidInput, Refusal, quoted
from engine.json_text import Json
from engine.limits import Limits
from engine.shapes import validated

NO_LIMIT = 2**62
LIMITS = Limits(
    max_upload_bytes=NO_LIMIT,
    max_row_length=2**30,
    max_stored_per_upload_byte=NO_LIMIT,
    max_seconds_per_upload_mib=NO_LIMIT,
    max_json_bytes=2**32,
    max_request_rows=NO_LIMIT,
)
"""The service's, but for those that only guard it against its clients."""

_OPTIONS_OF_ANY_TABLE = {"name", "missing", "fold_case"}


@dataclass(frozen=True, eq=False, repr=False)
class Dataset:
    """A table whose kinds of column have been guessed. Any number of fits may use it.

    frame: a copy of the DataFrame that it was made from, if any.
    """

    stored: dataset.Dataset
    frame: pd.DataFrame | None = None

    def __repr__(self) -> str:
        return f"<Dataset of {self.rows:,} rows and {len(self.stored.names):,} columns>"

    @property
    def rows(self) -> int:
        return self.stored.about.rows

    @property
    def columns(self) -> list[Json]:
        """Each one's kind, states and missing cells, as the service describes them."""
        return [column.model_dump() for column in self.stored.columns]

    @property
    def warnings(self) -> list[Json]:
        return [notice.document() for notice in self.stored.about.warnings]

    def to_pandas(self) -> pd.DataFrame:
        """As it was read: numbers where a column holds them, and else text."""
        if self.frame is not None:
            return self.frame.copy()
        parts = [self._part(partition) for partition in self.stored]
        return pa.concat_tables(parts).to_pandas()

    def _part(self, partition: Partition) -> pa.Table:
        columns, markers = {}, self.stored.about.read.missing
        for at, column in enumerate(self.stored.columns):
            if column.holds in ("numbers", "few_integers"):
                numbers = partition.numbers(at)
                columns[column.name] = (
                    np.full(partition.rows, np.nan) if numbers is None else numbers
                )
            else:
                labels = partition.labels(at).to_pylist()
                declared = column.states or ()
                kept = [None if is_missing(x, markers) and x not in declared else x for x in labels]
                columns[column.name] = pa.array(kept, pa.string()).take(partition.indices(at))
        return pa.table(columns)


def read(data: Any, /, *, limits: Limits = LIMITS, **options: Any) -> Dataset:
    """A DataFrame, an Arrow table, an array, rows or a file, with the options of an upload."""
    found = _read(data, limits, options)
    warn(found.stored.about.warnings)
    return found


def read_each(tables: Sequence[Any], limits: Limits) -> dict[str, Dataset]:
    """By their titles in messages."""
    found: dict[str, Dataset] = {}
    for at, table in enumerate(tables):
        path = f" ({quoted(table)})" if isinstance(table, str | os.PathLike) else ""
        title = f"dataset {at + 1}{path}"
        if earlier := [
            own for own, other in zip(found, tables[:at], strict=True) if _is_same(table, other)
        ]:
            message = f"The list has {earlier[0]} again as dataset {at + 1}. `weights` repeat rows."
            raise InvalidInput("duplicate_dataset", message, option="dataset")
        try:
            found[title] = table if isinstance(table, Dataset) else read(table, limits=limits)
        except Refusal as error:
            error.message = f"In {title}: " * (len(tables) > 1) + error.message
            raise
    return found


def holds_tables(data: object) -> bool:
    """Whether it is a list of tables, and not one table or a list of rows."""
    return isinstance(data, list | tuple) and bool(data) and all(map(_is_a_table, data))


def _is_a_table(item: Any) -> bool:
    if isinstance(item, list):
        return bool(item) and isinstance(item[0], Mapping)
    if isinstance(item, pd.Series) or (isinstance(item, np.ndarray) and item.ndim < 2):
        return False
    return isinstance(item, Dataset) or is_table(item) or is_file(item)


def _is_same(one: Any, other: Any) -> bool:
    if isinstance(one, str | os.PathLike) and isinstance(other, str | os.PathLike):
        return Path(one).expanduser().resolve() == Path(other).expanduser().resolve()
    return one is other


def fingerprints(frame: pd.DataFrame) -> list[str]:
    """That which a fit on it would have kept, if it could be fitted on."""
    try:
        return [_read(frame, LIMITS, {}).stored.fingerprint]
    except Refusal:
        return []


def _read(data: Any, limits: Limits, options: dict[str, Any]) -> Dataset:
    if isinstance(options.get("missing"), list | tuple | set):
        # A list is taken as it is, where a lone item of a URL would be split at its commas.
        options["missing"] = [*map(str, plain_fields(options["missing"])), ""]
    elif isinstance(options.get("missing"), str):
        options["missing"] = [options["missing"]]
    how = validated(UploadOptions, plain_fields(options))
    contents: list[pa.Buffer] = []
    frame = None
    if is_file(data):
        with opened(data) as file, SpooledTemporaryFile(2**26) as scratch:
            about = ingest_file(InputFile(file, how, limits, scratch), contents.append)
    else:
        for option in sorted(options.keys() - _OPTIONS_OF_ANY_TABLE):
            message = f"The option `{option}` is for files. Leave it out."
            raise InvalidInput("option_not_for_format", message, option=option)
        frame = as_frame(data).copy() if is_table(data) else _frame_of_rows(data)
        table = _with_booleans_spelt(as_arrow(frame))
        about = ingest_arrow(table, ReadingContext(how, limits), contents.append)
    return Dataset(dataset.Dataset(about, contents), frame)


def _frame_of_rows(rows: Any) -> pd.DataFrame:
    if isinstance(rows, Mapping):
        raise TypeError("A table is a DataFrame, a file or a list of rows, not one mapping.")
    records = [record(row) for row in rows]
    if not all(isinstance(row, dict) for row in records):
        raise TypeError("Each row must map columns to values. Put other rows in a DataFrame.")
    return pd.DataFrame(records, dtype=object).infer_objects()


def _with_booleans_spelt(table: pa.Table) -> pa.Table:
    """As pandas writes them to a file."""
    columns = [as_pandas_spells(column.combine_chunks()) for column in table.columns]
    return pa.table(columns, table.column_names)


def is_file(data: object) -> bool:
    """A string is a path."""
    return isinstance(data, str | os.PathLike | bytes | io.IOBase)


@contextmanager
def opened(file: Any) -> Iterator[BinaryIO]:
    if isinstance(file, str | os.PathLike):
        with Path(file).expanduser().open("rb") as own:
            yield own if own.seekable() else io.BytesIO(own.read())
    elif isinstance(file, io.TextIOBase):
        raise TypeError("Open the file in binary mode: its encoding is found from its bytes.")
    else:
        yield cast(BinaryIO, io.BytesIO(file if isinstance(file, bytes) else file.read()))
