"""A stored dataset as batches of a model's variables. Markers and states are applied here."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from app.datasets.stored import StoredDataset
from engine.arrays import Codes, Flags, Floats
from engine.cpd.base import Node
from engine.data import MISSING, Batch, Layout, in_bins
from engine.data.encoder import (
    LARGEST,
    UNKNOWN,
    bad_weight,
    code_of,
    far_outside,
    number_of,
    refusal,
)
from engine.data.states import marked_numbers
from engine.datasets.partitions import Partition
from engine.errors import InvalidInput, Notice, listing, quoted
from engine.kernels import counting
from engine.labels import canonical
from engine.variables import MOST_STATES, Variable

_MOST_LABELS = 4 * MOST_STATES
_BOOLEANS = {"true", "false"}


class Misfit(NamedTuple):
    """A cell that is no value of its variable. `row` counts from 0 within its batch."""

    row: int
    variable: Variable
    value: object


class CodedDataset(Sequence[Batch]):
    """A source whose parts are coded when they are indexed.

    columns: the position of each variable that has one; the others are missing throughout.
    indicators: the nodes that tell whether another is missing. Without a column they are derived.
    A cell that does not fit counts as missing, so call `refuse_misfits` or report `misfits`.
    """

    def __init__(
        self,
        dataset: StoredDataset,
        layout: Layout,
        columns: Mapping[str, int],
        weights: int | None = None,
        indicators: Iterable[Node] = (),
        markers: Collection[str] = (),
    ) -> None:
        self._dataset, self.layout, self._weights = dataset, layout, weights
        self._indicators = list(indicators)
        self._markers = tuple(dict.fromkeys([*dataset.about.read.missing, *markers]))
        self._columns = {layout.by_name[name]: at for name, at in columns.items()}
        self.notices: list[Notice] = []
        self._codes = {
            v: self._coded_labels(v, at)
            for v, at in self._columns.items()
            if v.discrete and not (v.binned and dataset.columns[at].holds == "numbers")
        }

    def _coded_labels(self, variable: Variable, column: int) -> dict[str, int]:
        labels = sorted(self._dataset.labels(column, _MOST_LABELS))
        codes = {label: code_of(variable, label, self._markers) for label in labels}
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
            self.notices.append(Notice("case_matched", message))
        return codes

    def __len__(self) -> int:
        return self._dataset.partitions

    def __getitem__(self, part: Any) -> Any:
        partition = self._dataset.partition(range(len(self))[part])
        batch = self.layout.blank(partition.rows)
        for variable, at in self._columns.items():
            column = batch.column(variable.name)
            if variable in self._codes:
                lookup = np.maximum(self._lookup(variable, partition), MISSING)
                counting.recode(partition.indices(at), lookup, column)
            elif variable.binned:
                column[:] = in_bins(variable, self._numbers(at, partition))
            else:
                column[:] = self._numbers(at, partition)
                column[np.isinf(column)] = np.nan
        derive_indicators(batch, self._indicators)
        weights = None if self._weights is None else self._numbers(self._weights, partition)
        return batch.weighted(weights)

    def _lookup(self, variable: Variable, partition: Partition) -> Codes:
        codes = self._codes[variable]
        labels = partition.labels(self._columns[variable]).to_pylist()
        found = (codes[x] if x in codes else code_of(variable, x, self._markers) for x in labels)
        return np.fromiter(found, np.int16, len(labels))

    def _numbers(self, column: int, partition: Partition) -> Floats:
        """As `number_of`. Words that the upload counted as missing among numbers stay so."""
        numbers = partition.numbers(column)
        if numbers is None or self._dataset.columns[column].holds == "text":
            labels = partition.labels(column).to_pylist()
            found = np.array([number_of(label, self._markers) for label in labels])
            return found[partition.indices(column)]
        numbers = np.where(np.abs(numbers) > LARGEST, np.inf, numbers)
        for marked in marked_numbers(self._markers):
            numbers[numbers == marked] = np.nan
        return numbers

    def _misfitting(self, variable: Variable, partition: Partition) -> Flags | None:
        at = self._columns[variable]
        if variable not in self._codes:
            return np.isinf(self._numbers(at, partition))
        if UNKNOWN not in self._codes[variable].values():
            return None
        return (self._lookup(variable, partition) == UNKNOWN)[partition.indices(at)]

    def misfits(self, part: int) -> Iterator[Misfit]:
        partition = self._dataset.partition(part)
        for variable, at in self._columns.items():
            flags = self._misfitting(variable, partition)
            for row in () if flags is None else np.flatnonzero(flags).tolist():
                yield Misfit(row, variable, _label(partition, at, row))

    def outliers(self, part: int, nodes: Iterable[Node]) -> Iterator[Misfit]:
        partition = self._dataset.partition(part)
        for node in nodes:
            if (at := self._columns.get(node.variable)) is not None:
                for row in far_outside(node, self._numbers(at, partition)):
                    yield Misfit(row, node.variable, _label(partition, at, row))

    @property
    def ranges(self) -> dict[str, tuple[float, float]]:
        columns = ((v, self._dataset.columns[at]) for v, at in self._columns.items())
        return {
            v.name: (max(column.min, -LARGEST), min(column.max, LARGEST))
            for v, column in columns
            if (v.binned or not v.discrete) and column.min is not None and column.max is not None
        }

    def refuse_misfits(self, advice: str) -> None:
        before = 0
        for part, partition in enumerate(self._dataset):
            for row, variable, value in self.misfits(part):
                where = f"Row {before + row + 1:,} of the dataset"
                raise refusal(where, variable, value, advice)
            before += partition.rows

    def refuse_bad_weights(self) -> None:
        if self._weights is None:
            return
        before, name, total = 0, self._dataset.names[self._weights], 0.0
        for partition in self._dataset:
            weights = self._numbers(self._weights, partition)
            for row in np.flatnonzero(~((weights >= 0) & (weights <= LARGEST)))[:1].tolist():
                raise bad_weight(before + row + 1, name, _label(partition, self._weights, row))
            before, total = before + partition.rows, total + weights.sum()
        if not total:
            raise InvalidInput("invalid_weight", f"Every weight in {quoted(name)} is zero.")

    def unknown_labels(self, variable: Variable) -> list[str]:
        return [label for label, code in self._codes[variable].items() if code == UNKNOWN]

    @property
    def incomplete(self) -> frozenset[str]:
        """The variables that some row lacks."""
        whole = {node.name for node in self._indicators}
        for variable, at in self._columns.items():
            if variable in self._codes:
                gaps = min(self._codes[variable].values()) < 0
            else:
                gaps = self._dataset.columns[at].missing > 0
            whole |= set() if gaps else {variable.name}
        return frozenset(self.layout.by_name.keys() - whole)


def derive_indicators(batch: Batch, indicators: Iterable[Node]) -> None:
    """Fill in, where a row does not give it, whether the variable that each tells of is there."""
    for node in indicators:
        assert node.options.missingness_of is not None
        states, column = node.variable.states, batch.column(node.name)
        gaps = batch.missing(node.options.missingness_of)
        derived = np.where(gaps, states.index("missing"), states.index("observed"))
        np.copyto(column, derived, where=column < 0)


def _label(partition: Partition, column: int, row: int) -> str:
    return partition.labels(column)[int(partition.indices(column)[row])].as_py()
