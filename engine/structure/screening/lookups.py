"""Columns that can be looked up from one or two discrete columns.

Two rows that agree in the sources and differ in the column refute a candidate. A few such pairs
refute nearly all candidates at once, and each that fails on the whole table supplies more pairs.
"""

import math
from collections.abc import Iterator, Mapping, Sequence

import numpy as np

from engine.arrays import CodedColumn, Flags, Floats, Ints
from engine.data import Batch
from engine.structure.joint_states import joint_states
from engine.structure.screening.relation import Relation, missing_weights, observed_cells

MOST_PAIRED_COLUMNS = 200
"""With more discrete columns, only single sources are tried."""
_PAIRS_OF_ROWS = 64
_FIRST_ROWS = 2048
_MARGIN = 2.0
_ROWS_AMONG_GAPS = 15
_FEW_STATES = 8
"""A slope on a number that stands for so few states saves little over a mean for each."""


def lookups(batch: Batch, ranks: Mapping[str, int]) -> list[Relation]:
    """Among the columns in `ranks`, which vary. Of two copies, the higher rank is the derived."""
    by_name = batch.layout.by_name
    gaps = missing_weights(batch)
    names = sorted(ranks, key=lambda n: (ranks[n], gaps.get(n, 0.0), by_name[n].size, n))
    if not (labels := [name for name in names if by_name[name].discrete]):
        return []
    shared = _Sources(batch, labels)
    found = {name: _Candidates(shared, name) for name in names}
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


class _Sources:
    """The discrete columns that may determine others."""

    def __init__(self, batch: Batch, names: list[str]) -> None:
        variables = [batch.layout.by_name[name] for name in names]
        self.batch, self.names = batch, names
        self.positions = {name: at for at, name in enumerate(names)}
        self.sizes = np.array([variable.size for variable in variables])
        self.paired = len(names) <= MOST_PAIRED_COLUMNS
        self._slots = batch.layout.slots_of(variables)
        self._first_rows = np.ascontiguousarray(batch.codes[self._slots, :_FIRST_ROWS].T)
        # Which pairs of rows are drawn decides only how soon a candidate is refuted.
        self.draws = np.random.default_rng(0).random((2, _PAIRS_OF_ROWS * (1 + 3 * self.paired)))

    def agreements(self, firsts: Ints, seconds: Ints) -> Ints:
        """(pairs / 64, columns): a bit for each pair of rows, set where the column agrees."""
        a, b = (
            self._first_rows[rows]
            if rows.max() < _FIRST_ROWS
            else self.batch.codes.take(rows, 1)[self._slots].T
            for rows in (firsts, seconds)
        )
        agree = np.ascontiguousarray(((a == b) & (a >= 0)).T)
        return np.packbits(agree).view(np.int64).reshape(len(self.names), -1).T


class _Candidates:
    """For one column, which sources agree in each of some pairs of rows in which it differs."""

    def __init__(self, sources: _Sources, column: str) -> None:
        self._sources, self._column, batch = sources, column, sources.batch
        self._agreements: list[Ints] = []
        self._others = np.arange(len(sources.names)) != sources.positions.get(column, -1)
        self._single = self._others.copy()
        rows = np.flatnonzero(~batch.missing(column)) if column in batch.incomplete else None
        values = batch.column(column) if rows is None else batch.column(column)[rows]
        head = values[:_FIRST_ROWS] if (values[:_FIRST_ROWS] != values[0]).any() else values
        unlike = np.flatnonzero(head != head[0])
        firsts = unlike[(sources.draws[0] * len(unlike)).astype(np.int64)]
        seconds = (sources.draws[1] * len(head)).astype(np.int64)
        seconds[head[firsts] == head[seconds]] = 0
        self._refute(rows, firsts, seconds)

    def singles(self, usable: Flags) -> Iterator[str]:
        """The columns that determine it, those with the fewest states first."""
        names, left = self._sources.names, np.flatnonzero(self._single & usable)
        for at in left[self._sources.sizes[left].argsort(kind="stable")].tolist():
            if self._single[at] and self.determined_by((names[at],)):
                yield names[at]

    def simplest(self, usable: Flags) -> tuple[str, ...] | None:
        """The one column, or else the two, with the fewest states that determine it."""
        if (single := next(self.singles(usable), None)) is not None:
            return (single,)
        if not self._sources.paired:
            return None
        names, sizes = self._sources.names, self._sources.sizes
        left, words = np.flatnonzero(usable & self._others), self._agreements[0]
        a, b = (left[each] for each in np.nonzero(words[left, None] & words[left] == 0))
        kept, applied = (a < b) & (sizes[a] * sizes[b] <= self._sources.batch.total_weight), 1
        while True:
            for words in self._agreements[applied:]:
                kept &= words[a] & words[b] == 0
            a, b, applied = a[kept], b[kept], len(self._agreements)
            if not len(a):
                return None
            at = (sizes[a] * sizes[b]).argmin()
            if self.determined_by(pair := (names[a[at]], names[b[at]])):
                return tuple(sorted(pair))
            kept = np.arange(len(a)) != at

    def determined_by(self, sources: tuple[str, ...]) -> bool:
        batch, members = self._sources.batch, (*sources, self._column)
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

    def _refute(self, rows: Ints | None, firsts: Ints, seconds: Ints) -> None:
        """By pairs of rows, given as positions among `rows`."""
        if rows is not None:
            firsts, seconds = rows[firsts], rows[seconds]
        words = self._sources.agreements(firsts, seconds)
        self._agreements += list(words)
        self._single &= ~words.any(0)


def _configurations(codes: Sequence[CodedColumn], rows: int) -> Ints:
    return joint_states(((column, int(column.max()) + 1) for column in codes), rows)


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
    # The few rows that gaps leave must be convincing enough to speak for all the others.
    few = 2 * counts.sum() < batch.total_weight
    if counts.sum() < len(counts) * (_ROWS_AMONG_GAPS if few else 2):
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
