"""A dataset's rows for a question, coded a partition at a time."""

from collections.abc import Collection, Iterator, Sequence
from itertools import accumulate
from typing import Any

import numpy as np
import pyarrow.compute as pc

from engine.arrays import Floats
from engine.data.decoding import AnswerCells
from engine.data.encoder import UNKNOWN, Encoder, MarkedCells
from engine.data.misfits import IGNORE_ADVICE
from engine.datasets.coding import CodedDataset
from engine.datasets.dataset import Dataset
from engine.datasets.partitions import Partition
from engine.errors import InvalidInput, Notice, listing
from engine.model import Model
from engine.questions.rows.parts import Block, Part


class DatasetBlocks(Sequence[Part]):
    """Making it refuses whatever is wrong in any partition.

    columns: the dataset's, as the model spells those that it has. unused: the others.
    """

    def __init__(
        self,
        model: Model,
        encoder: Encoder,
        dataset: Dataset,
        skipped: Collection[str],
        weights: str | None,
        ignore: bool,
    ) -> None:
        self._dataset, self._encoder, self._ignore = dataset, encoder, ignore
        nodes = model.network.nodes
        at_weights = None if weights is None else dataset.position(weights, "weights")
        exact = {name: dataset.matcher.exact(name) for name in nodes}
        taken = {at_weights, *exact.values()}
        found = {}
        for name, at in exact.items():
            if at is None and (loose := dataset.matcher.loose(name)) not in taken:
                taken.add(at := loose)
            if at is not None:
                found[name] = at
        if not found:
            message = f"The dataset has none of the columns of {model.title}: {listing(nodes)}."
            raise InvalidInput("unknown_column", message, option="dataset")
        named = {at: name for name, at in found.items()}
        self.columns = [named.get(at, name) for at, name in enumerate(dataset.names)]
        self.unused = [name for at, name in enumerate(dataset.names) if at not in taken]
        self._positions = {name: at for at, name in reversed([*enumerate(self.columns)])}

        columns = {name: at for name, at in found.items() if name not in skipped}
        self._source = source = _Marking(dataset, encoder, columns, at_weights, skipped)
        source.refuse_bad_weights()
        if not ignore:
            source.refuse_misfits(IGNORE_ADVICE)
        self._first_rows = [*accumulate((partition.rows for partition in dataset), initial=1)]
        self.warnings = list(source.notices)
        expected = {name for name, node in nodes.items() if node.is_a_column} - set(skipped)
        if lacking := sorted(expected - found.keys()):
            message = f"The dataset has no column {listing(lacking)}; it counts as missing."
            self.warnings.append(Notice("absent_columns", message, node=lacking[0]))

    def __len__(self) -> int:
        return self._dataset.partitions

    def __getitem__(self, number: Any) -> Any:
        batch, partition = self._source[number], self._dataset.partition(number)
        marked = self._source.marked(partition, None if self._ignore else self._encoder.approximate)
        sent = _StoredCells(partition, self._positions)
        return Part(batch, Block(self._first_rows[number], self._encoder, *marked, sent))

    def sent(self, name: str) -> Iterator[AnswerCells]:
        """One column of each block, for which nothing is coded."""
        for partition in self._dataset:
            yield _StoredCells(partition, self._positions).cells([name], slice(None))[name]


class _Marking(CodedDataset):
    def marked(
        self, partition: Partition, among: Collection[str] | None
    ) -> tuple[list[MarkedCells], list[MarkedCells]]:
        """The misfits `among` some variables, or all, and the outliers."""
        encoder = self._encoder
        fitting = {name for name, codes in self._codes.items() if UNKNOWN not in codes.values()}
        names = set(self._columns if among is None else among) - fitting
        columns = self._raw_columns(partition, names).items()
        misfits = [own for name, column in columns for own in encoder.marked_misfits(name, column)]
        return misfits, encoder.marked_outliers(self._raw_columns(partition, encoder.ranges))


class _StoredCells:
    def __init__(self, partition: Partition, positions: dict[str, int]) -> None:
        self._partition, self._positions = partition, positions

    def cells(self, names: Collection[str], rows: slice) -> dict[str, AnswerCells]:
        own, places = self._partition, ((name, self._positions[name]) for name in names)
        return {name: own.labels(at).take(own.indices(at)[rows]) for name, at in places}

    def text_bytes(self, names: Collection[str], rows: slice) -> Floats:
        own, found = self._partition, np.zeros(rows.stop - rows.start)
        for at in map(self._positions.__getitem__, names):
            found += pc.binary_length(own.labels(at)).to_numpy()[own.indices(at)[rows]]
        return found
