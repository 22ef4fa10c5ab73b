"""Columns that can be looked up from one or two discrete columns.

Two rows that agree in the sources and differ in the column refute a candidate. A few such pairs
refute nearly all candidates at once, and each that fails on the whole table supplies more pairs.
"""

import math
from collections.abc import Iterator, Mapping, Sequence

import numpy as np

from engine.arrays import CodedColumn, Flags, Floats, Ints
from engine.data import Batch
from engine.structure.screening.relation import Relation, observed_cells

MOST_PAIRED_COLUMNS = 200
"""With more discrete columns, only single sources are tried."""
_PAIRS_OF_ROWS = 64
_FIRST_ROWS = 2048
_MARGIN = 2.0
_FEW_STATES = 8
"""A slope on a number that stands for so few states saves little over a mean for each."""


def lookups(batch: Batch, ranks: Mapping[str, int]) -> list[Relation]:
    """Among the columns in `ranks`, which vary. Of two copies, the higher rank is the derived."""
    by_name = batch.layout.by_name
    gaps = {n: float(batch.row_weights[batch.missing(n)].sum()) for n in batch.incomplete}
    names = sorted(ranks, key=lambda n: (ranks[n], gaps.get(n, 0.0), by_name[n].size, n))
    if not (labels := [name for name in names if by_name[name].discrete]):
        return []
    found = {name: _Candidates(batch, name, labels) for name in names}
    relations, usable = [], np.ones(len(labels), np.bool_)
    for at, name in enumerate(labels):
        for source in found[name].singles(usable & (np.arange(len(labels)) < at)):
            if found[source].determined_by((name,)):
                relations.append(Relation(name, (source,), "copy", redundant=True))
                usable[at] = False
                del found[name]
                break
    functions: dict[frozenset[str], Relation] = {}
    # Of a, b and a + b any two give the third. The one with the most states is named.
    for name in sorted(found, key=lambda name: (by_name[name].size, name)):
        if sources := found[name].simplest(usable):
            states = math.prod(by_name[source].size for source in sources)
            redundant = not by_name[name].discrete and states <= _FEW_STATES
            relation = Relation(name, sources, "function", redundant)
            functions[frozenset((name, *sources))] = relation
    return [*relations, *functions.values()]


def is_lookup(batch: Batch, column: str, sources: Sequence[str]) -> bool:
    """Whether discrete `sources` determine `column`, and each of them by more than chance."""
    (*codes, values), weights = observed_cells(batch, (*sources, column))
    if not len(values) or len(_clashes([c[:_FIRST_ROWS] for c in codes], values[:_FIRST_ROWS])[0]):
        return False
    return not len(_clashes(codes, values)[0]) and _beyond_chance(batch, codes, values, weights)


class _Candidates:
    """For one column, which discrete `labels` agree in each of some pairs of rows that it parts."""

    def __init__(self, batch: Batch, column: str, labels: list[str]) -> None:
        self._batch, self._column, self._labels = batch, column, labels
        self._slots = batch.layout.slots_of(batch.layout.by_name[name] for name in labels)
        self._agreements: list[Ints] = []
        self._single = np.array([name != column for name in labels])
        self._others = self._single.copy()
        rows = np.flatnonzero(~batch.missing(column)) if column in batch.incomplete else None
        values = batch.column(column) if rows is None else batch.column(column)[rows]
        head = values[:_FIRST_ROWS] if (values[:_FIRST_ROWS] != values[0]).any() else values
        # Which pairs are drawn decides only how soon a candidate is refuted.
        rng = np.random.default_rng(0)
        firsts = rng.choice(np.flatnonzero(head != head[0]), 4 * _PAIRS_OF_ROWS)
        seconds = rng.integers(len(head), size=len(firsts))
        seconds[head[firsts] == head[seconds]] = 0
        for part in np.arange(len(firsts)).reshape(4, -1)[: 4 if self._pairs_too else 1]:
            self._refute(rows, firsts[part], seconds[part])

    @property
    def _pairs_too(self) -> bool:
        return len(self._labels) <= MOST_PAIRED_COLUMNS

    def singles(self, usable: Flags) -> Iterator[str]:
        """The columns that determine it, those with the fewest states first."""
        for at in sorted(np.flatnonzero(self._single & usable).tolist(), key=self._size):
            if self._single[at] and self.determined_by((self._labels[at],)):
                yield self._labels[at]

    def simplest(self, usable: Flags) -> tuple[str, ...] | None:
        """The one column, or else the two, with the fewest states that determine it."""
        if (single := next(self.singles(usable), None)) is not None:
            return (single,)
        if not self._pairs_too:
            return None
        usable = usable & self._others
        open_, applied = np.triu(np.outer(usable, usable), 1), 0
        sizes = np.array([self._size(at) for at in range(len(usable))])
        cells = np.outer(sizes, sizes)
        open_ &= cells <= self._batch.total_weight
        while True:
            for words in self._agreements[applied:]:
                open_ &= words[:, None] & words == 0
            applied = len(self._agreements)
            if not open_.any():
                return None
            a, b = divmod(int(np.where(open_, cells, np.inf).argmin()), len(usable))
            open_[a, b] = False
            if self.determined_by(pair := (self._labels[a], self._labels[b])):
                return tuple(sorted(pair))

    def determined_by(self, sources: tuple[str, ...]) -> bool:
        batch, members = self._batch, (*sources, self._column)
        (*codes, values), weights = observed_cells(batch, members)
        if not len(values):
            return False
        firsts, seconds = _clashes(codes, values)
        if not len(firsts):
            return _beyond_chance(batch, codes, values, weights)
        rows = np.flatnonzero(batch.observed(members)) if len(values) < batch.rows else None
        some = np.linspace(0, len(firsts) - 1, _PAIRS_OF_ROWS).astype(np.int64)
        self._refute(rows, firsts[some], seconds[some])
        return False

    def _size(self, at: int) -> int:
        return self._batch.layout.by_name[self._labels[at]].size

    def _refute(self, rows: Ints | None, firsts: Ints, seconds: Ints) -> None:
        """By 64 pairs of rows, given as positions among `rows`."""
        if rows is not None:
            firsts, seconds = rows[firsts], rows[seconds]
        a, b = (self._batch.codes.take(each, 1) for each in (firsts, seconds))
        words = np.packbits((a == b) & (a >= 0), axis=1).view(np.int64)[self._slots, 0]
        self._agreements.append(words)
        self._single &= words == 0


def _configurations(codes: Sequence[CodedColumn], rows: int) -> Ints:
    """(N,): a small number for each joint state."""
    numbers = np.zeros(rows, np.int64)
    for column in codes:
        numbers = numbers * (int(column.max()) + 1) + column.astype(np.int64)
        if numbers.max() > rows:
            numbers = np.unique(numbers, return_inverse=True)[1]
    return numbers


def _clashes(codes: Sequence[CodedColumn], values: CodedColumn) -> tuple[Ints, Ints]:
    """Pairs of rows that agree in `codes` and differ in `values`."""
    configurations = _configurations(codes, len(values))
    examples = np.zeros(configurations.max() + 1, np.int64)
    examples[configurations] = np.arange(len(values))
    rows = np.flatnonzero(values != values[examples][configurations])
    return rows, examples[configurations[rows]]


def _beyond_chance(
    batch: Batch, codes: Sequence[CodedColumn], values: CodedColumn, weights: Floats
) -> bool:
    """Whether each source is needed, and is unlikely to be so by chance among all candidates.

    Were it irrelevant, the n rows of a configuration would agree with probability Σ p(y)ⁿ, where
    p is the column's distribution given the other sources.
    """
    configurations = _configurations(codes, len(values))
    _, examples = np.unique(configurations, return_index=True)
    counts = np.bincount(configurations, weights)[configurations[examples]]
    if 2 * len(counts) > counts.sum():
        return False
    states = np.unique(values[examples], return_inverse=True)[1]
    enough = min(len(codes) + 1, 3) * math.log(len(batch.variables)) + _MARGIN
    for left_out in range(len(codes)):
        others = [column[examples] for at, column in enumerate(codes) if at != left_out]
        strata = _configurations(others, len(examples))
        within = (strata == stratum for stratum in np.unique(strata))
        if sum(_surprise(states[own], counts[own]) for own in within) < enough:
            return False
    return True


def _surprise(states: Ints, counts: Floats) -> float:
    """−Σ ln Σ p(y)ⁿ over configurations with `counts` rows, each all in one of `states`."""
    shares = np.bincount(states, counts) / counts.sum()
    sizes, repeats = np.unique(np.maximum(counts, 1.0), return_counts=True)
    logs = np.logaddexp.reduce(np.outer(sizes, np.log(shares[shares > 0])), axis=1)
    return float(-(repeats * logs).sum())
