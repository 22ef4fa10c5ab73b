"""Rows that came with a question, coded a window at a time."""

from collections.abc import Collection, Iterator, Sequence
from typing import Any

import numpy as np

from engine.arrays import Floats
from engine.data.decoding import AnswerCells
from engine.data.encoder import Encoder
from engine.data.misfits import IGNORE_ADVICE, Place, refusal
from engine.datasets.records import ArrowRecords, Records
from engine.limits import MIB
from engine.questions.rows.coded_records import CodedRecords, MatchedKeys
from engine.questions.rows.parts import Block, Part
from engine.questions.widths import spans

BLOCK_CELLS = 2**22
KEPT_BYTES = 96 * MIB
"""Of coded blocks. The others are coded again when they are answered."""

_ROWS_MEASURED = 512
_OF_A_NUMBER = 8


class RecordBlocks(Sequence[Part]):
    """Making it codes every row, so that whatever is wrong is refused before any answer.

    ignore: a cell that does not fit is no refusal. unused: the keys that are not read.
    """

    def __init__(
        self, encoder: Encoder, records: Records | ArrowRecords, keys: MatchedKeys, ignore: bool
    ) -> None:
        self._encoder, self._records, self._keys = encoder, records, keys
        # In Arrow, how text is read as numbers depends on its whole column.
        nodes = len(encoder.layout.variables) if isinstance(records, Records) else 0
        self._spans = [*spans(records.count, nodes, BLOCK_CELLS if nodes else records.count)]
        self._kept: list[Part] = []
        self.kept_bytes, unused = 0, dict.fromkeys(keys.unused)
        for number, rows in enumerate(self._spans):
            coded = self._coded(rows)
            if coded.misfits and not ignore and (cell := coded.first_unusable()):
                place = Place.of_row(records.first_row + rows.start + cell.row)
                raise refusal(place, cell, IGNORE_ADVICE)
            unused |= dict.fromkeys(coded.passed_over)
            if number == len(self._kept) and self.kept_bytes < KEPT_BYTES:
                self._kept.append(self._part(coded, rows))
                self.kept_bytes += _bytes_of(coded)
        self.unused = list(unused)

    def __len__(self) -> int:
        return len(self._spans)

    def __getitem__(self, number: Any) -> Any:
        rows = self._spans[number]
        return (
            self._kept[number] if number < len(self._kept) else self._part(self._coded(rows), rows)
        )

    def _coded(self, rows: slice) -> CodedRecords:
        records = self._records
        if isinstance(records, Records):
            records = records.window(rows.start, rows.stop)
        return CodedRecords(self._encoder, records, self._keys)

    def _part(self, coded: CodedRecords, rows: slice) -> Part:
        sent = _SentRecords(self._records, self._keys, rows.start)
        first_row = self._records.first_row + rows.start
        return Part(
            coded.batch, Block(first_row, self._encoder, coded.misfits, coded.outliers, sent)
        )

    def sent(self, name: str) -> Iterator[AnswerCells]:
        """One column of each block, for which nothing is coded."""
        sent = _SentRecords(self._records, self._keys, 0)
        return (sent.cells([name], rows)[name] for rows in self._spans)

    def require_single_values(self, names: Collection[str]) -> None:
        """Of columns that are repeated without being coded."""
        if isinstance(records := self._records, Records) and names:
            for rows in spans(records.count, len(names), BLOCK_CELLS):
                _SentRecords(records, self._keys, 0).cells(names, rows)


def _bytes_of(coded: CodedRecords) -> int:
    """A marked column keeps its raw cells, which may all differ."""
    marked = sum(
        5 * len(m.rows) + 60 * len(m.column.values) for m in coded.misfits + coded.outliers
    )
    return coded.batch.codes.nbytes + coded.batch.values.nbytes + marked


class _SentRecords:
    def __init__(self, records: Records | ArrowRecords, keys: MatchedKeys, start: int) -> None:
        self._records, self._keys, self._start = records, keys, start
        self._whole: dict[str, AnswerCells] = {}

    def cells(self, names: Collection[str], rows: slice) -> dict[str, AnswerCells]:
        if isinstance(records := self._records, Records):
            window = records.window(self._start + rows.start, self._start + rows.stop)
            return {name: self._column(window, name) for name in names}
        self._whole |= {name: self._column(records, name) for name in names - self._whole.keys()}
        return {name: self._whole[name][rows] for name in names}

    def _column(self, records: Records | ArrowRecords, name: str) -> AnswerCells:
        keys = self._keys.spellings.get(name, [name])
        return (
            records.cells(keys[0]) if len(keys) == 1 else records.merged(name, keys)[0].cells(name)
        )

    def text_bytes(self, names: Collection[str], rows: slice) -> Floats:
        """Arrow's cells are repeated without a copy."""
        found = np.zeros(rows.stop - rows.start)
        for own in (
            spans(len(found), 1, _ROWS_MEASURED) if isinstance(self._records, Records) else ()
        ):
            some = slice(rows.start + own.start, rows.start + own.stop)
            for cells in self.cells(names, some).values():
                found[own] += [len(cell) if type(cell) is str else _OF_A_NUMBER for cell in cells]
        return found
