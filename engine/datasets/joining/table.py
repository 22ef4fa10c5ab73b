"""The rows of several datasets, one after another. Cells are gathered only when they are read."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from engine.arrays import CodedColumn, Floats
from engine.datasets import partitions
from engine.datasets.dataset import Dataset
from engine.datasets.ingest import partition_rows
from engine.datasets.joining.indices import in_order_of_appearance, looked_up
from engine.datasets.partitions import Partition
from engine.errors import Notice
from engine.variables import MOST_STATES

_MOST_BYTES = 2**28
_EMPTY_CELL = pa.array([""])


class Member(NamedTuple):
    """title: as in `dataset 2`. positions: of each of the table's columns in it, if it has it."""

    title: str
    dataset: Dataset
    positions: Sequence[int | None]


class RowRange(NamedTuple):
    """Some rows of one partition of one member."""

    member: int
    partition: int
    rows: slice

    @property
    def size(self) -> int:
        return self.rows.stop - self.rows.start


class JoinedPartition(Partition):
    """It reads like the partition that one file with these rows would have.

    Unless it is `exact`, labels that are too many to be states may repeat or be in no row: merging
    them would take longer than a fit, which reads such a column's numbers.
    """

    def __init__(self, members: Sequence[Member], ranges: Sequence[RowRange], exact: bool) -> None:
        self._members, self._ranges, self._exact = members, ranges, exact
        self.rows = sum(own.size for own in ranges)
        self._last: tuple[int, pa.DictionaryArray] | None = None

    @cached_property
    def _opened(self) -> list[Partition]:
        return [self._members[s.member].dataset.partition(s.partition) for s in self._ranges]

    def _sources(self, column: int) -> Iterator[tuple[Partition, int | None, RowRange]]:
        for partition, row_range in zip(self._opened, self._ranges, strict=True):
            yield partition, self._members[row_range.member].positions[column], row_range

    def cells(self, column: int) -> pa.DictionaryArray:
        """The latest is kept, since `labels` and `indices` are asked for together."""
        if (last := self._last) is None or last[0] != column:
            last = self._last = column, self._gathered(column)
        return last[1]

    def _gathered(self, column: int) -> pa.DictionaryArray:
        pieces = [_piece_of(*source) for source in self._sources(column)]
        if len(pieces) == 1 and pieces[0].whole:
            return partitions.coded(pieces[0].indices, pieces[0].labels)
        if not self._exact and any(len(piece.labels) > MOST_STATES for piece in pieces):
            return _end_to_end(pieces)
        return _merged(pieces)

    def labels(self, column: int) -> pa.StringArray:
        return self.cells(column).dictionary

    def indices(self, column: int) -> CodedColumn:
        return self.cells(column).indices.to_numpy()

    def numbers(self, column: int) -> Floats | None:
        found, start, some = np.full(self.rows, np.nan), 0, False
        for partition, at, row_range in self._sources(column):
            if at is not None and (own := partition.numbers(at)) is not None:
                found[start : start + row_range.size], some = own[row_range.rows], True
            start += row_range.size
        return found if some else None


class _Piece(NamedTuple):
    """One column of a row range. whole: it is all of its partition, so it uses every label."""

    indices: CodedColumn
    labels: pa.StringArray
    whole: bool

    def used(self) -> CodedColumn:
        """The positions of its rows' labels, in order of appearance."""
        size = len(self.labels)
        return np.arange(size) if self.whole else in_order_of_appearance(self.indices, size)


def _piece_of(partition: Partition, at: int | None, row_range: RowRange) -> _Piece:
    if at is None:
        return _Piece(np.zeros(row_range.size, np.int8), _EMPTY_CELL, True)
    whole = row_range.size == partition.rows
    return _Piece(partition.indices(at)[row_range.rows], partition.labels(at), whole)


def _end_to_end(pieces: Sequence[_Piece]) -> pa.DictionaryArray:
    starts = np.cumsum([0, *(len(piece.labels) for piece in pieces[:-1])], dtype=np.int32)
    indices = [piece.indices + start for piece, start in zip(pieces, starts, strict=True)]
    labels = pa.concat_arrays([piece.labels for piece in pieces])
    return partitions.coded(np.concatenate(indices), labels)


def _merged(pieces: Sequence[_Piece]) -> pa.DictionaryArray:
    """With each label once, in order of appearance."""
    used = [piece.used() for piece in pieces]
    labels = [piece.labels.take(own) for piece, own in zip(pieces, used, strict=True)]
    merged = pa.concat_arrays(labels).dictionary_encode()
    moved, indices = merged.indices.to_numpy(), []
    for piece, own in zip(pieces, used, strict=True):
        table = np.zeros(len(piece.labels), partitions.index_type(len(merged.dictionary)))
        table[own], moved = moved[: len(own)], moved[len(own) :]
        indices.append(looked_up(table, piece.indices))
    return partitions.coded(np.concatenate(indices), merged.dictionary)


@dataclass(frozen=True, eq=False)
class JoinedContents(Sequence[pa.Buffer]):
    """cuts: the row ranges of each partition."""

    members: Sequence[Member]
    cuts: Sequence[Sequence[RowRange]]

    @classmethod
    def of(cls, members: Sequence[Member]) -> "JoinedContents":
        """Cut where one file would be, because folds and minibatches are drawn by partition."""
        size, rows, nbytes = partition_rows(len(members[0].positions)), 0, 0.0
        cuts: list[list[RowRange]] = [[]]
        for number, member in enumerate(members):
            for at, content in enumerate(member.dataset.contents):
                start, end = 0, Partition(content).rows
                while start < end:
                    if rows == size or nbytes > _MOST_BYTES:
                        cuts.append([])
                        rows, nbytes = 0, 0.0
                    count = min(size - rows, end - start)
                    cuts[-1].append(RowRange(number, at, slice(start, start + count)))
                    start, rows = start + count, rows + count
                    nbytes += content.size * count / end
        return cls(members, cuts)

    def partition(self, number: int, exact: bool = True) -> JoinedPartition:
        return JoinedPartition(self.members, self.cuts[number], exact)

    def __len__(self) -> int:
        return len(self.cuts)

    def __getitem__(self, number: Any) -> Any:
        own, columns = self.partition(number), range(len(self.members[0].positions))
        return partitions.serialise([*map(own.cells, columns)], [*map(own.numbers, columns)])


@dataclass(frozen=True, eq=False)
class JoinedDataset(Dataset):
    contents: JoinedContents
    notices: Sequence[Notice] = ()

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (self.about, self.contents, self.notices)

    def partition(self, number: int) -> Partition:
        return self.contents.partition(number, exact=False)

    @property
    def members(self) -> list[Dataset]:
        return [member.dataset for member in self.contents.members]

    @property
    def joining_notices(self) -> Sequence[Notice]:
        return self.notices

    def labels(self, column: int, most: int) -> set[str]:
        found: set[str] = set()
        for _, dataset, positions in self.contents.members:
            at = positions[column]
            found |= {""} if at is None else dataset.labels(at, most)
        return found

    def located(self, message: str, row: int | None) -> str:
        own = row or 0
        for title, dataset, _ in self.contents.members:
            if 0 < own <= dataset.about.rows:
                return f"{message} Row {row:,} of all the datasets is row {own:,} of {title}."
            own -= dataset.about.rows
        return message
