"""Tests of independence among labels, from their contingency tables."""

import math
from collections.abc import Iterator, Sequence
from functools import cache, cached_property, lru_cache
from typing import NamedTuple

import numpy as np

from engine.arrays import Codes, Flags, Floats, Ints
from engine.kernels.distinct import distinct_rows
from engine.kernels.scoring.cells import group_rows
from engine.kernels.scoring.contingency import (
    Words,
    statistics_from_bitsets,
    statistics_from_rows,
    statistics_from_tables,
)
from engine.structure.constraint_based.independence import (
    CACHE_BYTES,
    DEPENDENT,
    IndependenceTest,
    Outcomes,
    Trial,
)
from engine.structure.scores.sample import ScoredRows

_MOST_BITSET_CELLS = 2048
"""With more states of x and the given variables, a table is counted sooner row by row."""
_MOST_TABLE_CELLS = 2**13
"""A larger table is mostly empty, and its rows are sorted instead."""
_MOST_CELLS = 2**24
_LEAST_SHRINKING = 16
"""Distinct rows are counted one by one, which pays if they are this many times fewer."""
_LITTLE_ENTROPY = 0.1
"""With no more than this share left, a test can no longer see a weak edge."""


class _Rows(NamedTuple):
    """Some columns' rows. slots: (n,), each variable's position in `codes`, or else −1."""

    slots: Ints
    codes: Codes
    sizes: Ints
    weights: Floats


class GSquared(IndependenceTest):
    """The likelihood-ratio test. `engine.kernels.scoring.contingency` has the formulas."""

    suits = "discrete"
    pearson = False

    def __init__(self, sample: ScoredRows) -> None:
        super().__init__(sample)
        self._sizes: list[int] = sample.sizes.tolist()
        self._packed = sample.packed & (sample.batch.weights is None)
        self._all_packed = bool(self._packed.all())
        self._usable = lru_cache(CACHE_BYTES // (sample.batch.rows + 500))(self._usable_rows)
        self._own_entropy = cache(self._entropy)
        self._distinct: dict[int, _Rows] = {}

    def run(self, trial: Trial) -> Iterator[int]:
        if trial.size >= 2:
            self.expect(trial.x, np.union1d(trial.members, trial.others))
        return super().run(trial)

    def expect(self, x: int, neighbours: Ints) -> None:
        """Many tests of x will follow, all against and given its `neighbours`."""
        sample, members = self.sample, np.append(neighbours, x)
        if x in self._distinct or any(map(len, sample.skipped)):
            return
        if math.prod(self._sizes[member] for member in members) >= 2**63:
            return
        most = min(sample.batch.rows // _LEAST_SHRINKING, CACHE_BYTES // self._bytes(members))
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
                found = np.full((*wanted.shape, 2), DEPENDENT)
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
            return np.tile(DEPENDENT, (len(others), 1))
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
