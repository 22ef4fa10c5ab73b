"""Some of a question's rows: coded, with their warnings, and with their cells as they were sent.

A *block* is what is coded at once. It is cut into *parts* for inference, and those into *pieces*
for writing, each by the bytes that a row takes at that stage.
"""

from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Protocol

import numpy as np

from engine.arrays import Floats
from engine.data import Batch
from engine.data.decoding import AnswerCells
from engine.data.encoder import Encoder, MarkedCells
from engine.data.misfits import Place, out_of_range, replaced
from engine.errors import Notice, listing
from engine.questions.widths import JSON, Width, spans

_WARNING_BYTES, _MOST_WARNING_BYTES = 200, 1000
"""Beside its node's name, which it gives twice, and the states that it quotes."""


class Sent(Protocol):
    """A block's columns, by their names in `CodedRows.columns`."""

    def cells(self, names: Collection[str], rows: slice) -> dict[str, AnswerCells]: ...

    def text_bytes(self, names: Collection[str], rows: slice) -> Floats:
        """Of each row."""


@dataclass(frozen=True, eq=False)
class Block:
    """first_row: the number that messages give it. misfits, outliers: as in `CodedRecords`."""

    first_row: int
    encoder: Encoder
    misfits: Sequence[MarkedCells]
    outliers: Sequence[MarkedCells]
    sent: Sent


@dataclass(frozen=True, eq=False)
class Part:
    """start: the place of its first row in its block."""

    batch: Batch
    block: Block
    start: int = 0

    @property
    def first_row(self) -> int:
        return self.block.first_row + self.start

    @property
    def _span(self) -> slice:
        return slice(self.start, self.start + self.batch.rows)

    def take(self, rows: slice) -> "Part":
        if rows.stop - rows.start == self.batch.rows:
            return self
        return Part(self.batch.take(rows), self.block, self.start + rows.start)

    def sent(self, names: Collection[str]) -> dict[str, AnswerCells]:
        return self.block.sent.cells(names, self._span) if names else {}

    def more_bytes(self, repeated: Collection[str] = (), most: bool = True) -> Floats | None:
        """What each row adds to an answer, if any does: its warnings and its `repeated` cells.

        most: take a message at its longest, rather than at its usual length.
        """
        found = self.block.sent.text_bytes(repeated, self._span) if repeated else None
        for cells in (*self.block.misfits, *self.block.outliers):
            quotes = 2 * len(cells.variable.name) + len(listing(cells.variable.states, 30))
            size = quotes + (_MOST_WARNING_BYTES if most else _WARNING_BYTES)
            found = np.zeros(self.batch.rows) if found is None else found
            found += size * cells.rows[self._span]
        return found

    @property
    def warning_count(self) -> int:
        marked = *self.block.misfits, *self.block.outliers
        return sum(int(cells.rows[self._span].sum()) for cells in marked)

    @cached_property
    def warnings(self) -> dict[int, list[Notice]]:
        """By row of `batch`. For a piece: a part may have millions."""
        block, span, found = self.block, self._span, defaultdict(list)
        for marked in block.misfits:
            for cell in marked.cells(span.start, span.stop):
                place = Place.of_row(self.first_row + cell.row)
                found[cell.row].append(replaced(place, cell, block.encoder))
        for marked in block.outliers:
            fitted = block.encoder.ranges[marked.variable.name]
            for cell in marked.cells(span.start, span.stop):
                place = Place.of_row(self.first_row + cell.row)
                found[cell.row].append(out_of_range(place, cell, fitted))
        return dict(found)

    def warnings_by_piece(self) -> Iterator[dict[int, list[Notice]]]:
        """By row of `batch`."""
        if (more := self.more_bytes()) is None:
            return
        for rows in JSON.spans(self.batch.rows, Width(), more):
            yield {rows.start + row: own for row, own in self.take(rows).warnings.items()}

    def cut(self, row_bytes: float, most: float) -> Iterator["Part"]:
        return map(self.take, spans(self.batch.rows, row_bytes, most))
