"""The test of independence among numbers, from their partial correlations."""

import math
from collections.abc import Iterator, Sequence
from functools import lru_cache

import numpy as np
from scipy.special import chdtri

from engine.arrays import Floats, Ints
from engine.kernels.scoring import partial_correlations as partial
from engine.structure.constraint_based.independence import (
    CACHE_BYTES,
    LITTLE_VARIANCE,
    IndependenceTest,
    Outcomes,
    Trial,
)
from engine.structure.scores.sample import ScoredRows

_TESTS_BETWEEN_REPORTS = 2**18


class FisherZ(IndependenceTest):
    """(N − k − 3) artanh²(r) on one degree of freedom, r being the correlation given k others."""

    suits = "continuous"

    def __init__(self, sample: ScoredRows) -> None:
        super().__init__(sample)
        entries = 1 + CACHE_BYTES // (8 * len(sample.names) ** 2 + 500)
        self._correlations = lru_cache(entries)(self._correlate)

    def _correlate(self, regimes: tuple[int, int]) -> tuple[Floats, float]:
        return self.sample.moments.correlations(self._skipped(regimes))

    def _statistics(
        self, x: int, others: Ints, given: Sequence[int], regimes: tuple[int, int]
    ) -> Floats:
        tests = np.tile([x, x, *given], (len(others), 1))
        tests[:, 1] = others
        return np.stack(self._tested(tests, regimes), -1)

    def of_each(self, tests: Ints) -> Outcomes:
        return self._tested(tests, (0, 0)) if self._one_regime else super().of_each(tests)

    def _tested(self, tests: Ints, regimes: tuple[int, int]) -> Outcomes:
        correlations, rows = self._correlations(regimes)
        squared = partial.partial_correlations(correlations, tests)[:, 0]
        return _fisher_z(squared, rows - (tests[:, 2:] >= 0).sum(1) - 3)

    def run(self, trial: Trial) -> Iterator[int]:
        if not self._one_regime:
            yield from super().run(trial)
            return
        (correlations, rows), count = self._correlations((0, 0)), len(trial.others)
        spare = rows - trial.size - 3
        limit = math.tanh(math.sqrt(chdtri(1, trial.alpha) / spare)) ** 2 if spare > 0 else np.inf
        columns = np.concatenate([trial.members, [trial.x], trial.others])
        chosen, parting = np.zeros(trial.size + 1, np.int64), np.empty(count, np.int64)
        waiting, weakest, tests = np.ones(count, np.bool_), np.full(count, np.inf), 0
        while count and tests >= 0:
            tests, parted = partial.try_sets(
                correlations, columns, trial.shared, limit, _TESTS_BETWEEN_REPORTS,
                chosen, waiting, weakest, parting,
            )  # fmt: skip
            given = tuple(columns[chosen[:-1]].tolist())
            for at in parting[:parted].tolist():
                if trial.part(int(trial.others[at]), given):
                    waiting[at], count = False, count - 1
            # A compiled test costs about a hundredth of a counted one.
            yield max(tests, 0) // 100
        strengths = np.where(weakest < np.inf, _fisher_z(weakest, spare).strength, np.inf)
        np.minimum(trial.weakest, strengths, out=trial.weakest)

    def nearly_determined(self, x: int, given: Sequence[int]) -> bool:
        correlations, _ = self._correlations((int(self.regimes[x]),) * 2)
        found = partial.partial_correlations(correlations, np.array([(x, x, *given)]))
        return bool(found[0, 1] <= LITTLE_VARIANCE)


def _fisher_z(squared: Floats, spare: Floats | float) -> Outcomes:
    """From squared correlations, and N − k − 3."""
    testable = (squared != partial.UNTESTABLE) & (spare > 0)
    z = np.arctanh(np.minimum(np.sqrt(np.where(testable, squared, 0.0)), 1 - partial.EXPLAINED))
    return Outcomes(spare * z * z, testable.astype(np.float64))
