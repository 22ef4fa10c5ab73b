"""What the reader of every format gives, and the checks that they share."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any, TypeAlias

import pyarrow as pa

from app.datasets.reading.source import Source
from app.datasets.schemas import Mark
from engine.errors import InvalidInput, counted, listing

CELLS_PER_BATCH = 2**19
"""For readers that hold their cells as Python objects on the way."""

Batch: TypeAlias = pa.Table
"""Some rows as untrimmed strings, without nulls. Its columns are named by position, from 0."""

_LONGEST_NAME = 1000
_LINES_SHOWN = 10


@dataclass
class Table:
    names: list[str]
    batches: Iterator[Batch]
    read: dict[str, Any]
    """The fields of `Reading` that this format knows."""
    decimal: Mark | None = None
    """The decimal mark, where the format or the user settles it."""
    unnamed: set[int] = field(default_factory=set)
    """The positions of columns whose names were made up."""


def batch_of(rows: Sequence[Sequence[str]]) -> Batch:
    columns = [pa.array(cells, pa.string()) for cells in zip(*rows, strict=True)]
    return pa.table(columns, names=positions(len(columns)))


def positions(width: int) -> list[str]:
    return [str(at) for at in range(width)]


def check_width(columns: int, source: Source) -> None:
    if columns > source.settings.max_columns:
        raise InvalidInput(
            "too_many_columns",
            f"The table has {columns:,} columns, and the limit is {source.settings.max_columns:,}. "
            "Leave some out, or raise DAGFIT_MAX_COLUMNS.",
        )


def check_names(names: Sequence[str], way_out: str) -> None:
    if repeated := [name for name, times in Counter(names).items() if times > 1]:
        raise InvalidInput(
            "duplicate_columns", f"More than one column is named {listing(repeated)}. {way_out}"
        )
    if long := [name for name in names if len(name) > _LONGEST_NAME]:
        raise InvalidInput(
            "name_too_long",
            f"The column name {listing(long, 1)} is over {_LONGEST_NAME:,} characters. {way_out}",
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


def warn_of_blank_lines(blank: Lines, source: Source) -> None:
    if blank.count:
        source.warn("blank_lines", f"Dropped {counted(blank.count, 'blank line')}: {blank}.")


def check_filled(given: int, cells: int) -> None:
    """A few bytes for each row of a wide table would otherwise unfold into billions of cells."""
    if cells > 2**24 + 100 * given:
        raise InvalidInput(
            "too_sparse",
            f"The rows give under 1% of the table's {cells:,} cells. Leave out the columns that "
            "few rows have.",
        )
