"""A dataset as batches of a model's variables."""

from collections import defaultdict, deque
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any

from engine.arrays import Floats, Ints
from engine.data import Batch, Layout
from engine.data.encoder import LARGEST, UNKNOWN, Encoder, RawCell, RawColumn, code_of
from engine.data.misfits import Place, refusal
from engine.datasets.dataset import Dataset
from engine.datasets.partitions import Partition
from engine.errors import InvalidInput, Notice, listing, quoted
from engine.labels import canonical
from engine.variables import MOST_STATES, Variable

_MOST_LABELS = 4 * MOST_STATES
_BOOLEANS = {"true", "false"}

Choice = Callable[[int], Ints | slice]


class CodedDataset(Sequence[Batch]):
    """A source whose parts are coded when they are indexed.

    columns: the position of each variable that has one. weights: that of the row weights.
    skipped: as for `Encoder.encode`.
    A cell that does not fit counts as missing, so call `refuse_misfits` or report `misfits`.
    """

    def __init__(
        self,
        dataset: Dataset,
        encoder: Encoder,
        columns: Mapping[str, int],
        weights: int | None = None,
        skipped: Collection[str] = (),
    ) -> None:
        self._dataset, self.layout, self._weights = dataset, encoder.layout, weights
        self._columns, self._skipped = dict(columns), skipped
        self.notices: list[Notice] = []
        markers = tuple(dict.fromkeys([*dataset.about.read.missing, *encoder.markers]))
        variables = ((self.layout.by_name[name], at) for name, at in columns.items())
        self._codes = {
            v.name: self._coded_labels(v, at, markers)
            for v, at in variables
            if v.discrete and not (v.binned and dataset.columns[at].holds == "numbers")
        }
        self._encoder = replace(encoder, markers=markers, settled=self._codes)

    def _coded_labels(
        self, variable: Variable, column: int, markers: Collection[str]
    ) -> dict[str, int]:
        labels = sorted(self._dataset.labels(column, _MOST_LABELS))
        codes = {label: code_of(variable, label, markers) for label in labels}
        if self._dataset.about.read.fold_case:
            return codes
        spellings = defaultdict(set)
        for label in (label for label in labels if codes[label] >= 0):
            spellings[codes[label]].add(canonical(label))
        loose = []
        for label in labels:
            if codes[label] >= 0 and variable.matcher.exact(label) is None and not variable.binned:
                # The upload kept these apart, so they may not meet in one state now.
                if len(spellings[codes[label]]) > 1:
                    codes[label] = UNKNOWN
                elif label.casefold() not in _BOOLEANS:
                    loose.append(label)
        if loose:
            message = f"In {quoted(variable.name)}, {listing(loose)} matched ignoring case."
            name = self._dataset.names[column]
            self.notices.append(Notice("case_matched", message, node=variable.name, column=name))
        return codes

    def __len__(self) -> int:
        return self._dataset.partitions

    def __getitem__(self, part: Any) -> Any:
        return self.part(range(len(self))[part])

    def part(self, number: int, choose: Choice | None = None) -> Batch:
        """choose: from the number of its rows, those to code. Default: all."""
        partition = self._dataset.partition(number)
        rows = choose(partition.rows) if choose else slice(None)
        columns = self._raw_columns(partition, self._columns)
        count = partition.rows if isinstance(rows, slice) else len(rows)
        batch, _ = self._encoder.encode(
            count, {name: own.take(rows) for name, own in columns.items()}, self._skipped
        )
        if self._weights is None:
            return batch
        return batch.weighted(self._encoder.numbers(self._raw(partition, self._weights).take(rows)))

    def _raw(self, partition: Partition, at: int) -> RawColumn:
        """Words that the upload counted as missing among numbers stay so."""
        numbers = None if self._dataset.columns[at].holds == "text" else partition.numbers(at)
        return RawColumn(partition.labels(at), partition.indices(at), numbers)

    def _raw_columns(self, partition: Partition, names: Collection[str]) -> dict[str, RawColumn]:
        return {
            name: self._raw(partition, at) for name, at in self._columns.items() if name in names
        }

    def misfits(self, part: int, among: Collection[str] | None = None) -> Iterator[RawCell]:
        """among: the variables to look at. Default: all."""
        fitting = {name for name, codes in self._codes.items() if UNKNOWN not in codes.values()}
        if not (names := set(self._columns if among is None else among) - fitting):
            return
        columns = self._raw_columns(self._dataset.partition(part), names)
        for name, column in columns.items():
            yield from self._encoder.misfits(name, column)

    @property
    def ranges(self) -> dict[str, tuple[float, float]]:
        """Of each column that is modelled as numbers."""
        variables = self.layout.by_name
        columns = ((variables[n], self._dataset.columns[at]) for n, at in self._columns.items())
        return {
            v.name: (max(column.min, -LARGEST), min(column.max, LARGEST))
            for v, column in columns
            if (v.binned or not v.discrete) and column.min is not None and column.max is not None
        }

    def as_numbers(self, names: Collection[str]) -> "CodedDataset":
        """Those columns alone, before they are put in bins."""
        encoder = Encoder(Layout(map(Variable, names)), self._encoder.markers)
        return CodedDataset(
            self._dataset, encoder, {n: self._columns[n] for n in names}, self._weights
        )

    def refuse_misfits(self, advice: str) -> None:
        first_row = 1
        for part, partition in enumerate(self._dataset):
            for cell in self.misfits(part):
                if not self._encoder.tolerates(cell):
                    place = Place.of_row(first_row + cell.row, " of the dataset")
                    raise refusal(place, cell, advice)
            first_row += partition.rows

    def checked_weights(self) -> Iterator[Floats]:
        """Those of each part. It refuses any that is no weight, and a column of zeros."""
        if self._weights is None:
            return
        first_row, name, some = 1, self._dataset.names[self._weights], False
        for partition in self._dataset:
            weights = self._encoder.weights(name, self._raw(partition, self._weights), first_row)
            first_row, some = first_row + partition.rows, some or bool(weights.any())
            yield weights
        if not some:
            message = f"Every weight in {quoted(name)} is zero."
            raise InvalidInput("invalid_weight", message, column=name, option="weights")

    def refuse_bad_weights(self) -> None:
        deque(self.checked_weights(), 0)

    def unknown_labels(self, variable: Variable) -> list[str]:
        return [label for label, code in self._codes[variable.name].items() if code == UNKNOWN]

    @property
    def incomplete(self) -> frozenset[str]:
        """The variables that are missing in some row."""
        complete = set(self._encoder.indicators)
        for name, at in self._columns.items():
            if name in self._codes:
                some_missing = min(self._codes[name].values()) < 0
            else:
                some_missing = self._dataset.columns[at].missing > 0
            complete |= set() if some_missing else {name}
        return frozenset(self.layout.by_name.keys() - complete)
