"""Whatever can be uploaded, as a file that can be read again for a retry."""

import csv
import importlib
import io
import json
import os
import shutil
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryFile
from typing import IO, TYPE_CHECKING, Any, TypeAlias, cast

from dagfit_client.cells import (
    categories_of,
    columns_of,
    is_arrow,
    is_columns,
    is_frame,
    names_of,
    records_in,
    records_of,
)
from dagfit_client.shapes import Json, Row

if TYPE_CHECKING:
    import pandas as pd

File: TypeAlias = str | os.PathLike[str] | bytes | IO[bytes]
"""A string is a path."""
Table: TypeAlias = "File | pd.DataFrame | Iterable[Row] | Mapping[str, Sequence[Any]]"

_CELLS_AT_ONCE = 1_000_000
_LINES = {"format": "jsonl"}
_CSV = {"format": "csv", "delimiter": ",", "decimal": ".", "encoding": "utf-8", "header": True}
_CSV |= {"skip_rows": 0, "skip_footer": 0}


def is_file(data: object) -> bool:
    return isinstance(data, str | os.PathLike | bytes) or (
        not is_frame(data) and hasattr(data, "read")
    )


@contextmanager
def opened(file: File) -> Iterator[IO[bytes]]:
    if isinstance(file, str | os.PathLike):
        with Path(file).expanduser().open("rb") as own, opened(own) as again:
            yield again
    elif isinstance(file, bytes):
        yield io.BytesIO(file)
    elif isinstance(file, io.TextIOBase):
        raise TypeError("Open the file in binary mode: the service finds its encoding.")
    elif file.seekable():
        yield file
    else:
        with TemporaryFile() as copy:
            shutil.copyfileobj(file, copy)
            copy.seek(0)
            yield copy


@contextmanager
def as_file(data: Table, columns: Any = None) -> Iterator[tuple[IO[bytes], Json]]:
    """The file, and the upload options that say what is known of it. columns: that option."""
    if is_file(data):
        named = {"name": Path(data).name[:200]} if isinstance(data, str | os.PathLike) else {}
        with opened(cast(File, data)) as file:
            yield file, named
        return
    if is_arrow(data):
        with TemporaryFile() as file:
            _write_parquet(data, file)
            file.seek(0)
            yield file, {"format": "parquet"}
        return
    if isinstance(data, Mapping) and not is_columns(data):
        raise TypeError(
            "A table is a DataFrame, a file, a list of rows or a mapping of lists, not one row."
        )
    with TemporaryFile("w+", encoding="utf-8", newline="") as text:
        if is_frame(data):
            options = _write_frame(data, columns, text)
        else:
            options = _write_lines(records_in(data), text)
        text.seek(0)
        yield cast(IO[bytes], text.buffer), options


def _write_parquet(table: Any, file: IO[bytes]) -> None:
    """The service then spells its cells as it does those of a question that is sent as Arrow."""
    parquet = importlib.import_module("pyarrow.parquet")
    # The service limits its work by the bytes that were sent.
    with parquet.ParquetWriter(file, table.schema, compression="none") as writer:
        writer.write(table)


def _write_lines(rows: Iterable[Json], text: IO[str]) -> Json:
    text.writelines(json.dumps(row, separators=(",", ":")) + "\n" for row in rows)
    return _LINES


def _write_frame(frame: "pd.DataFrame", columns: Any, text: IO[str]) -> Json:
    names = names_of(frame)
    _write_states(frame, columns.split(",") if isinstance(columns, str) else columns or names, text)
    step = max(_CELLS_AT_ONCE // len(names), 1)
    parts = (frame.iloc[start : start + step] for start in range(0, len(frame), step))
    if frame.isna().all(axis="columns").any():  # In CSV, such a row would be a blank line.
        rows = (row for part in parts for row in records_of(part))
        return _write_lines(({name: _spelt(row[name]) for name in row} for row in rows), text)
    writer: Any = csv.writer(text)
    writer.writerow(names)
    for part in parts:
        writer.writerows(zip(*columns_of(part), strict=True))
    return _CSV


def _write_states(frame: "pd.DataFrame", names: Iterable[str], text: IO[str]) -> None:
    """Text has no categories, so a first line declares them."""
    states = {
        name: [str(value) for value in categories_of(column)]
        for name, (_, column) in zip(names, frame.items(), strict=False)
        if column.dtype.name == "category" and name.strip()
    }
    if states:
        text.write(f"#states={json.dumps(states)}\n")


def _spelt(value: Any) -> Any:
    """A boolean as CSV has it, which JSON would spell in lower case."""
    return str(value) if isinstance(value, bool) else value
