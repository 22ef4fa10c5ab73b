"""Sums over the cells of joint tables, which all the families on a set of variables share.

A family's fit is the sum for its parents and child less the sum for its parents, so scoring
every family of n variables takes 2ⁿ tables and not n × 2ⁿ⁻¹.
"""

from collections.abc import Generator

import numpy as np

from engine.arrays import Floats, Ints
from engine.kernels.scoring.lattice import cell_sums
from engine.structure.scores.sample import ScoredRows
from engine.threads import ordered_map

_ROWS_PER_TASK = 30_000_000
_OVERHEAD_ROWS = 200
_KEPT_PRIORS = 4


class CellSums:
    """Cached sums over the rows that count toward `child`'s family, or all rows for None."""

    def __init__(self, sample: ScoredRows, child: int | None) -> None:
        self._sizes = sample.sizes
        joint = sample.configurations(list(range(len(sample.sizes))))
        _, distinct, same_as = np.unique(joint, return_index=True, return_inverse=True)
        weights = sample.weights if child is None else sample.weights_for(child)
        # In sorted order neighbours share their cells, and each addition waits for the last.
        shuffled = np.random.default_rng(0).permutation(len(distinct))
        self._codes = sample.batch.codes.take(distinct[shuffled], 1)
        self._weights = np.bincount(same_as, weights).astype(np.float64)[shuffled]
        self._known: dict[float, Floats] = {}

    def of(self, sets: Ints, prior: float, spread: bool) -> Generator[None, None, Floats]:
        """`cell_sums` of ascending bit masks, pausing now and then. `spread` must not vary."""
        known = self._known.pop(prior, None)
        if known is None:
            known = np.full(1 << len(self._sizes), np.nan)
        self._known = dict(list(self._known.items())[1 - _KEPT_PRIORS :]) | {prior: known}

        def compute(some: Ints) -> None:
            known[some] = cell_sums(self._codes, self._weights, self._sizes, some, prior, spread)

        unknown = sets[np.isnan(known[sets])]
        size = max(1, _ROWS_PER_TASK // (len(self._weights) + _OVERHEAD_ROWS))
        yield from ordered_map(
            compute, (unknown[at : at + size] for at in range(0, len(unknown), size))
        )
        return known[sets]
