"""What the reader of every format gives, and the checks that they share."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any, TypeAlias

import pyarrow as pa

from engine.arrays import Ints
from engine.datasets.reading.declarations import Declared
from engine.datasets.reading.input_file import InputFile, ReadingContext
from engine.datasets.schemas import Mark
from engine.errors import InvalidInput, counted, listing

CELLS_PER_BATCH = 2**19
"""For readers that hold their cells as Python objects on the way."""

ArrowRows: TypeAlias = pa.Table
"""Some rows as untrimmed strings, without nulls. Its columns are named by position, from 0.

A column may be coded, as a dictionary of such strings, if the table is made by `coded_rows`.
"""

CHARACTERS_PER_BATCH = 2**23
LONGEST_NAME = 1000
_CELLS_OF_ANY_SPARSITY = 2**24
_LINES_SHOWN = 10
_BYTES_PER_ROW = b"bytes per row as strings"
_OFFSET_BYTES = 4


@dataclass
class RawTable:
    names: list[str]
    batches: Iterator[ArrowRows]
    read: dict[str, Any]
    """The fields of `Reading` that this format knows."""
    decimal: Mark | None = None
    """The decimal mark, where the format or the user settles it."""
    unnamed: set[int] = field(default_factory=set)
    """The positions of columns whose names were made up."""
    declared: dict[int, Declared] = field(default_factory=dict)
    """What the file says that its columns hold, by position."""
    left_out: dict[int, str] = field(default_factory=dict)
    """Why the format itself rules a column out of automatic models, by position."""
    index: set[int] = field(default_factory=set)
    """The positions of the columns that the file says were a DataFrame's index."""
    expected_rows: float = 0
    """Roughly, for an estimate of the cost."""


def batch_of(rows: Sequence[Sequence[str]]) -> ArrowRows:
    columns = [pa.array(cells, pa.string()) for cells in zip(*rows, strict=True)]
    return pa.table(columns, names=positions(len(columns)))


def coded_rows(columns: Sequence[pa.Array], text_bytes: Ints) -> ArrowRows:
    """text_bytes: of all the cells of each column that is coded."""
    per_row = (text_bytes / len(columns[0]) + _OFFSET_BYTES).tolist()
    fields = [
        pa.field(
            str(at),
            column.type,
            metadata={_BYTES_PER_ROW: repr(size)} if is_coded(column) else None,
        )
        for at, (column, size) in enumerate(zip(columns, per_row, strict=True))
    ]
    return pa.Table.from_arrays(columns, schema=pa.schema(fields))


def is_coded(column: pa.Array | pa.ChunkedArray) -> bool:
    return isinstance(column.type, pa.DictionaryType)


def as_strings(column: pa.Array | pa.ChunkedArray) -> pa.Array | pa.ChunkedArray:
    return column.cast(pa.string()) if is_coded(column) else column


def uncoded(batch: ArrowRows) -> ArrowRows:
    return pa.table(list(map(as_strings, batch.columns)), batch.column_names)


def bytes_as_strings(batch: ArrowRows) -> list[float]:
    """Of each column. Whether it is coded then changes no limit, nor where a partition ends."""
    return [
        float(field.metadata[_BYTES_PER_ROW]) * len(column)
        if is_coded(column)
        else column.get_total_buffer_size()
        for field, column in zip(batch.schema, batch.columns, strict=True)
    ]


def rows_per_batch(width: int) -> int:
    return max(CELLS_PER_BATCH // width, 64)


def batched(rows: Iterable[Sequence[str]], width: int, source: InputFile) -> Iterator[ArrowRows]:
    """For formats whose cells may share their text, so that a small file holds much of it."""
    held: list[Sequence[str]] = []
    most_rows, longest = rows_per_batch(width), source.limits.max_row_length
    characters = size = 0
    for number, row in enumerate(rows, 1):
        held.append(row)
        characters += (length := sum(map(len, row)))
        if length > longest:
            source.check_row(length, f"Row {number:,}", row=number)
        if len(held) >= most_rows or characters > CHARACTERS_PER_BATCH:
            source.check_size(size := size + characters + len(held) * width)
            source.effort.spend(len(held) * width * 1e-7)
            yield batch_of(held)
            held, characters = [], 0
    if held:
        yield batch_of(held)


def positions(width: int) -> list[str]:
    return [str(at) for at in range(width)]


def named(written: Sequence[str], source: ReadingContext) -> tuple[list[str], set[int]]:
    """The names of a format that always has them, and the positions of those made up."""
    check_width(len(written), source)
    names = [name.strip() for name in written]
    if given := source.options.columns:
        if len(given) != len(names):
            raise wrong_column_count(len(given), len(names))
        names = given
    unnamed = {at for at, name in enumerate(names) if not name}
    names = [name or f"column_{at + 1}" for at, name in enumerate(names)]
    check_names(names, "Rename them in the file, or give all the names with `columns`.")
    return names, unnamed


def wrong_column_count(given: int, width: int) -> InvalidInput:
    return InvalidInput(
        "wrong_column_count",
        f"The option `columns` gives {counted(given, 'name')}, and the file has "
        f"{counted(width, 'column')}. Give one name for each.",
        option="columns",
    )


def check_width(columns: int, source: ReadingContext) -> None:
    if columns > source.limits.max_columns:
        raise InvalidInput(
            "too_many_columns",
            f"The table has {columns:,} columns, and the limit is {source.limits.max_columns:,}. "
            "Leave some out, or raise DAGFIT_MAX_COLUMNS.",
            option="max_columns",
        )


def check_names(names: Sequence[str], way_out: str, option: str = "columns") -> None:
    if repeated := [name for name, times in Counter(names).items() if times > 1]:
        raise InvalidInput(
            "duplicate_columns",
            f"More than one column is named {listing(repeated)}. {way_out}",
            column=repeated[0],
            option=option,
        )
    if long := [name for name in names if len(name) > LONGEST_NAME]:
        raise InvalidInput(
            "name_too_long",
            f"The column name {listing(long, 1)} is over {LONGEST_NAME:,} characters. {way_out}",
            option="columns",
        )


class Lines:
    """How many lines something was found on, and the first few of them."""

    def __init__(self) -> None:
        self.count = 0
        self._first: list[int] = []

    def add(self, lines: Sequence[int]) -> None:
        self.count += len(lines)
        self._first += lines[: _LINES_SHOWN - len(self._first)]

    def __str__(self) -> str:
        more = self.count - len(self._first)
        shown = ", ".join(map(str, self._first)) + (f" and {more:,} more" if more else "")
        return f"line {shown}" if self.count == 1 else f"lines {shown}"


def warn_of_blank_lines(blank: Lines, source: ReadingContext) -> None:
    if blank.count:
        source.warn("blank_lines", f"Dropped {counted(blank.count, 'blank line')}: {blank}.")


def check_filled(given: int, cells: int) -> None:
    """A few bytes for each row of a wide table would otherwise unfold into billions of cells."""
    if cells > _CELLS_OF_ANY_SPARSITY + 100 * given:
        raise InvalidInput(
            "too_sparse",
            f"The rows give under 1% of the table's {cells:,} cells. Leave out the columns that "
            "few rows have.",
        )
