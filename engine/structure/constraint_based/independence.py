"""Tests of conditional independence. Each statistic is χ² distributed if independence holds."""

import math
from abc import ABC, abstractmethod
from collections.abc import Sequence
from functools import cache, cached_property, lru_cache
from typing import ClassVar, NamedTuple

import numpy as np
from scipy.special import chdtrc
from threadpoolctl import threadpool_limits

from engine.arrays import Codes, Flags, Floats, Ints
from engine.kernels.distinct import distinct_rows
from engine.kernels.scoring.cells import group_rows
from engine.kernels.scoring.contingency import (
    Words,
    statistics_from_bitsets,
    statistics_from_rows,
    statistics_from_tables,
)
from engine.structure.constraint_based.mixed import mixed_test, share_left
from engine.structure.scores.base import Suits
from engine.structure.scores.moments import ColumnMoments
from engine.structure.scores.sample import ScoredRows

_MOST_BITSET_CELLS = 2048
"""With more states of x and the given variables, a table is counted sooner row by row."""
_MOST_TABLE_CELLS = 2**13
"""A larger table is mostly empty, and its rows are sorted instead."""
_MOST_CELLS = 2**24
_LEAST_SHRINKING = 16
"""Distinct rows are counted one by one, which pays if they are this many times fewer."""
_EXPLAINED = 1e-10
"""A residual below this share of a column's variance is rounding."""
_LITTLE_VARIANCE = 0.02
_LITTLE_ENTROPY = 0.1
"""With no more than these shares left, a test can no longer see a weak edge."""
_CACHE_BYTES = 128 * 2**20
_DEPENDENT = (np.inf, 1.0)

Test = tuple[int, int, Sequence[int]]
"""Of two variables, given others."""


class Outcomes(NamedTuple):
    """Each has an entry for every test."""

    statistic: Floats
    freedom: Floats

    @property
    def p(self) -> Floats:
        """One where there is nothing to test, as when the given variables determine x."""
        return np.where(self.freedom, chdtrc(self.freedom, np.abs(self.statistic)), 1.0)

    @property
    def strength(self) -> Floats:
        """Higher for a smaller p, and still of use where p rounds to zero.

        Wilson and Hilferty's normal deviate, ((s / f)^⅓ − 1 + v) / √v with v = 2 / 9f.
        """
        freedom = np.maximum(self.freedom, 1.0)
        variance = 2 / (9 * freedom)
        return (np.cbrt(np.abs(self.statistic) / freedom) - 1 + variance) / np.sqrt(variance)


class _Rows(NamedTuple):
    """Some columns' rows. slots: (n,), each variable's position in `codes`, or else −1."""

    slots: Ints
    codes: Codes
    sizes: Ints
    weights: Floats


class IndependenceTest(ABC):
    """Rows count by their weight, and not at all in a test of a variable that was set in them."""

    suits: ClassVar[Suits]

    def __init__(self, sample: ScoredRows) -> None:
        self.sample = sample
        firsts: dict[bytes, int] = {}
        self.regimes = np.array(
            [firsts.setdefault(rows.tobytes(), node) for node, rows in enumerate(sample.skipped)]
        )
        """(n,): for each node, the first that was set in the same rows."""
        self._one_regime = len(firsts) == 1

    def __call__(self, x: int, others: Ints, given: Sequence[int]) -> Outcomes:
        """Test x against each of `others`, given the same variables."""
        return Outcomes(*self._by_regime(x, others, given).T)

    def given_each(
        self, x: int, others: Ints, sets: Sequence[Sequence[int]], wanted: Flags
    ) -> Outcomes:
        """(S, Y): given each of `sets`. A test that is not `wanted` counts as sure dependence."""
        found = np.full((*wanted.shape, 2), _DEPENDENT)
        rows = np.flatnonzero(wanted.any(1)).tolist()
        found[wanted] = np.concatenate(
            [self._by_regime(x, others[wanted[r]], sets[r]) for r in rows]
        )
        return Outcomes(found[..., 0], found[..., 1])

    def of_each(self, tests: Sequence[Test]) -> Outcomes:
        found = [self._by_regime(x, np.array([y]), given)[0] for x, y, given in tests]
        return Outcomes(*np.reshape(found, (-1, 2)).T)

    def _by_regime(self, x: int, others: Ints, given: Sequence[int]) -> Floats:
        if self._one_regime:
            return self._statistics(x, others, given, (0, 0))
        found = np.zeros((len(others), 2))
        for regime in np.unique(self.regimes[others]).tolist():
            alike = self.regimes[others] == regime
            low, high = sorted((regime, int(self.regimes[x])))
            found[alike] = self._statistics(x, others[alike], given, (low, high))
        return found

    def expect(self, x: int, neighbours: Ints) -> None:  # noqa: B027
        """A hint that many tests of x will follow, all against and given its `neighbours`."""

    @abstractmethod
    def nearly_determined(self, x: int, given: Sequence[int]) -> bool:
        """Whether the `given` variables leave next to nothing of x to test."""

    def _skipped(self, regimes: tuple[int, int]) -> Ints:
        return np.union1d(*(self.sample.skipped[node] for node in regimes))

    @abstractmethod
    def _statistics(
        self, x: int, others: Ints, given: Sequence[int], regimes: tuple[int, int]
    ) -> Floats:
        """(Y, 2): statistic and freedom, without the rows in which either of `regimes` was set."""


class GSquared(IndependenceTest):
    """The likelihood-ratio test. `engine.kernels.scoring.contingency` has the formulas."""

    suits = "discrete"
    pearson = False

    def __init__(self, sample: ScoredRows) -> None:
        super().__init__(sample)
        self._sizes: list[int] = sample.sizes.tolist()
        self._packed = sample.packed & (sample.batch.weights is None)
        self._all_packed = bool(self._packed.all())
        self._usable = lru_cache(_CACHE_BYTES // (sample.batch.rows + 500))(self._usable_rows)
        self._own_entropy = cache(self._entropy)
        self._distinct: dict[int, _Rows] = {}

    def expect(self, x: int, neighbours: Ints) -> None:
        sample, members = self.sample, np.append(neighbours, x)
        if x in self._distinct or any(map(len, sample.skipped)):
            return
        if math.prod(self._sizes[member] for member in members) >= 2**63:
            return
        most = min(sample.batch.rows // _LEAST_SHRINKING, _CACHE_BYTES // self._bytes(members))
        firsts, weights, codes = np.empty(most, np.int64), np.empty(most), sample.batch.codes
        found = distinct_rows(codes, sample.sizes, members, sample.weights, firsts, weights)
        if found > 0:
            slots = np.full(len(sample.sizes), -1)
            slots[members] = np.arange(len(members))
            own = codes[members[:, None], firsts[:found]]
            self._distinct[x] = _Rows(slots, own, sample.sizes[members], weights[:found].copy())

    def given_each(
        self, x: int, others: Ints, sets: Sequence[Sequence[int]], wanted: Flags
    ) -> Outcomes:
        if few := self._distinct.get(x):
            given, theirs = few.slots[np.array(sets, np.int64)], few.slots[others]
            cells = few.sizes[given].prod(1, float).max() * self._sizes[x] * few.sizes[theirs].max()
            if min(given.min(initial=0), theirs.min()) >= 0 and cells <= _MOST_TABLE_CELLS:
                found = np.full((*wanted.shape, 2), _DEPENDENT)
                statistics_from_tables(
                    few.codes, few.weights, few.sizes, few.slots[x], given, theirs,
                    wanted, self.pearson, found,
                )  # fmt: skip
                return Outcomes(found[..., 0], found[..., 1])
        return super().given_each(x, others, sets, wanted)

    def nearly_determined(self, x: int, given: Sequence[int]) -> bool:
        return bool(given) and self._entropy(x, given) <= _LITTLE_ENTROPY * self._own_entropy(x)

    def _entropy(self, x: int, given: Sequence[int] = ()) -> float:
        """2N H(x | given), which is the G² of x against itself."""
        return float(self._likelihood_ratio(x, np.array([x]), given).statistic[0])

    @cached_property
    def _likelihood_ratio(self) -> "GSquared":
        return GSquared(self.sample) if self.pearson else self

    def _bytes(self, members: Ints) -> int:
        """Of one distinct row, if every variable kept as many."""
        return (2 * len(members) + 8) * len(self._sizes)

    def _usable_rows(self, regimes: tuple[int, int]) -> Words:
        return self.sample.state_sets.rows_without(self._skipped(regimes))

    def _statistics(
        self, x: int, others: Ints, given: Sequence[int], regimes: tuple[int, int]
    ) -> Floats:
        sample, members = self.sample, np.array((*given, x))
        cells = math.prod(self._sizes[member] for member in (*given, x))
        if cells > _MOST_CELLS:
            return np.tile(_DEPENDENT, (len(others), 1))
        if few := self._distinct.get(x):
            own, theirs = few.slots[members], few.slots[others]
            if min(own.min(), theirs.min()) >= 0:
                return self._from_rows(*few[1:], own, theirs, sample.skipped[x])
        packed = self._all_packed or (self._packed[members].all() and self._packed[others].all())
        if packed and cells <= _MOST_BITSET_CELLS:
            sets = sample.state_sets
            return statistics_from_bitsets(
                sets.bits, sets.first, self._usable(regimes),
                x, members[:-1], others, self.pearson,
            )  # fmt: skip
        codes, skipped = sample.batch.codes, self._skipped(regimes)
        return self._from_rows(codes, sample.sizes, sample.weights, members, others, skipped)

    def _from_rows(
        self, codes: Codes, sizes: Ints, weights: Floats, members: Ints, others: Ints, skipped: Ints
    ) -> Floats:
        rows, keys, bounds = group_rows(codes, sizes, members, skipped)
        strata = keys // sizes[members[-1]]
        return statistics_from_rows(
            codes, weights, sizes, rows, strata, bounds, others, self.pearson
        )


class ChiSquared(GSquared):
    """Pearson's test."""

    pearson = True


class FisherZ(IndependenceTest):
    """(N − k − 3) artanh²(r) on one degree of freedom, r being the correlation given k others."""

    suits = "continuous"

    def __init__(self, sample: ScoredRows) -> None:
        super().__init__(sample)
        self._table = ColumnMoments(sample).table
        entries = 1 + _CACHE_BYTES // (8 * len(sample.names) ** 2 + 500)
        self._correlations = lru_cache(entries)(self._correlate)

    def _correlate(self, regimes: tuple[int, int]) -> tuple[Floats, float]:
        """(n, n), with zeros for a constant column; and the rows' weight."""
        table = np.delete(self._table, self._skipped(regimes), axis=0)
        weights = np.delete(self.sample.weights, self._skipped(regimes))
        if not len(table):
            return np.zeros((table.shape[1],) * 2), 0.0
        # Taken about a row first, a constant column has no spread at all.
        table -= table[0].copy()
        # How a matrix product is rounded can depend on the number of threads.
        with threadpool_limits(1, "blas"):
            table -= weights @ table / weights.sum()
            table *= np.sqrt(weights)[:, None]
            products = table.T @ table
        scales = np.sqrt(products.diagonal())
        scales[scales == 0] = 1.0
        return products / scales / scales[:, None], float(weights.sum())

    def _statistics(
        self, x: int, others: Ints, given: Sequence[int], regimes: tuple[int, int]
    ) -> Floats:
        return self._tested(np.array([[*given, x, *others]]), len(given), regimes)[0]

    def given_each(
        self, x: int, others: Ints, sets: Sequence[Sequence[int]], wanted: Flags
    ) -> Outcomes:
        if not self._one_regime:
            return super().given_each(x, others, sets, wanted)
        columns = np.hstack([np.array(sets, np.int64), np.tile([x, *others], (len(sets), 1))])
        found = np.where(wanted[..., None], self._tested(columns, len(sets[0]), (0, 0)), _DEPENDENT)
        return Outcomes(found[..., 0], found[..., 1])

    def of_each(self, tests: Sequence[Test]) -> Outcomes:
        if not self._one_regime:
            return super().of_each(tests)
        found, sizes = np.empty((len(tests), 2)), np.array([len(given) for _, _, given in tests])
        for size in np.unique(sizes).tolist():
            alike = np.flatnonzero(sizes == size)
            for some in np.array_split(alike, 1 + len(alike) * (size + 2) ** 2 // _MOST_CELLS):
                columns = np.array([(*tests[at][2], *tests[at][:2]) for at in some.tolist()])
                found[some] = self._tested(columns, size, (0, 0))[:, 0]
        return Outcomes(*found.T)

    def _tested(self, columns: Ints, k: int, regimes: tuple[int, int]) -> Floats:
        """(S, Y, 2). Each row of `columns` has k given variables, x, and Y others."""
        correlations, rows = self._correlations(regimes)
        left, variances = _partialled(correlations, columns, k)
        own, theirs = variances[:, k : k + 1], variances[:, k + 1 :]
        testable = (np.minimum(own, theirs) > _EXPLAINED) & (rows > k + 3)
        scales = np.sqrt(np.where(testable, own * theirs, np.inf))
        z = np.arctanh(np.minimum(np.abs(left[:, k, k + 1 :]) / scales, 1 - _EXPLAINED))
        return np.stack([(rows - k - 3) * z * z, testable], -1)

    def nearly_determined(self, x: int, given: Sequence[int]) -> bool:
        correlations, _ = self._correlations((int(self.regimes[x]),) * 2)
        _, variances = _partialled(correlations, np.array([(*given, x)]), len(given))
        return bool(variances[0, -1] <= _LITTLE_VARIANCE)


def _partialled(correlations: Floats, columns: Ints, k: int) -> tuple[Floats, Floats]:
    """Given the first k of each row of `columns`, (S, m): covariances (S, k + 1, m) with the next
    one last, and variances (S, m)."""
    left = correlations[columns[:, : k + 1, None], columns[:, None]]
    variances = correlations[columns, columns]
    for at in range(k):
        pivots = variances[:, at : at + 1]
        slopes = left[:, at] / np.where(pivots > _EXPLAINED, pivots, np.inf)
        variances -= slopes * left[:, at]
        left -= left[:, :, at : at + 1] * slopes[:, None]
    return left, variances


class Mixed(IndependenceTest):
    """`mixed_test`, for labels and numbers together."""

    suits = "any"

    def _statistics(
        self, x: int, others: Ints, given: Sequence[int], regimes: tuple[int, int]
    ) -> Floats:
        rows, names = self.sample.batch, self.sample.names
        if len(skipped := self._skipped(regimes)):
            rows = rows.take(np.delete(np.arange(rows.rows), skipped))
        held = [names[at] for at in given]
        return np.array([mixed_test(rows, names[x], names[y], held)[:2] for y in others])

    def nearly_determined(self, x: int, given: Sequence[int]) -> bool:
        names = self.sample.names
        return (
            bool(given)
            and share_left(self.sample.batch, names[x], [names[at] for at in given])
            <= _LITTLE_VARIANCE
        )


TESTS: dict[str, type[IndependenceTest]] = {
    "g2": GSquared,
    "chi2": ChiSquared,
    "fisher_z": FisherZ,
    "mixed": Mixed,
}
