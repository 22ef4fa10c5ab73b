"""The distribution of the score, −ln p, of a model's own rows that have certain cells present.

A score is A + χ²ₖ / 2. The k numbers that are jointly normal given the row's labels bring the
chi-square. A, the score of the row with those numbers at their means, is independent of it, and
is either listed with its probabilities or sampled.
"""

from dataclasses import dataclass
from functools import cached_property, lru_cache
from typing import NamedTuple, Self

import numpy as np
from scipy.special import gammaincc, gammainccinv, gammaln

from engine.arrays import Floats

_TIE = 1e-12
_UNDERFLOW = 1e-280
_SHAPES = np.geomspace(0.5, 1e6, 200)
_EXTENSION = np.arange(65) ** 2 / 32
_HEAVY_ATOMS = 32
_BINS_PER_NAT = 10 * np.pi  # No round difference of scores falls on an edge.
_KNOTS_PER_SD = 64
_FLOATS_AT_ONCE = 2**20


class _Atoms(NamedTuple):
    scores: Floats
    weights: Floats


@dataclass(frozen=True, eq=False)
class ScoreDistribution:
    """The distribution of A + χ²ₖ / 2.

    scores: the values of A, rising and distinct. weights: their probabilities.

    normals: k. samples: how many draws of A there were, or 0 if its values are listed.
    """

    scores: Floats
    weights: Floats
    normals: int
    samples: int = 0

    @classmethod
    def of(cls, scores: Floats, weights: Floats | None, normals: int) -> Self:
        """Without weights the scores are draws. Those that differ by rounding become one."""
        samples = len(scores) if weights is None else 0
        weights = np.ones(samples) if weights is None else weights
        kept = np.flatnonzero(np.isfinite(scores) & (weights > 0))
        if not len(kept):  # No inner sample fitted any row, so nothing is known to be unusual.
            return cls(np.array([np.finfo(float).max / 4]), np.ones(1), 0, samples)
        kept = kept[np.argsort(scores[kept])]
        scores, weights = scores[kept], weights[kept]
        firsts = np.flatnonzero(np.diff(scores, prepend=-np.inf) > _rounding(scores))
        weights = np.add.reduceat(weights, firsts)
        return cls(scores[firsts], weights / weights.sum(), normals, samples)

    def log_tail(self, scores: Floats) -> Floats:
        """ln P(score ≥ each of `scores`), which are finite."""
        logs = self._with_normals(scores) if self.normals else self._log_tail_of_atoms(scores)
        return np.minimum(logs, 0.0)

    def _log_tail_of_atoms(self, scores: Floats) -> Floats:
        """Interpolated, so that rows between two draws keep their order."""
        below = (np.searchsorted(self.scores, scores + _rounding(scores)) - 1).clip(0)
        scores = np.where(
            scores - self.scores[below] <= _rounding(scores), self.scores[below], scores
        )
        tails = np.log(self.weights[::-1].cumsum()[::-1])
        found = np.interp(scores, self.scores, tails - tails[0], right=-np.inf)
        if self.samples and (beyond := scores > self.scores[-1]).any():
            found[beyond] = self._extrapolated(scores[beyond])
        return found

    def _extrapolated(self, scores: Floats) -> Floats:
        """Past the highest draw: a gamma tail through two upper quantiles of the draws.

        Its scale is 1, because the tail beyond s is e⁻ˢ times a volume that grows more slowly.
        """
        level = max(4 / self.samples, 1 / 256)
        low, high = self.scores[np.searchsorted(self.weights.cumsum(), [0.75, 1 - level])]
        shape = float(np.interp(high - low, _gamma_spans(level), _SHAPES))
        origin = high - gammainccinv(shape, level)
        logs = log_gamma_tail(shape, np.append(self.scores[-1], scores) - origin)
        return logs[1:] - logs[0] - np.log(self.samples)

    def _with_normals(self, scores: Floats) -> Floats:
        """Heavy atoms are summed for each row. The rest are summed at knots, and interpolated."""
        heavy, light = self._heavy_and_light
        found = self._convolved(heavy, scores)
        if not len(light.scores):
            return found
        places = np.sqrt(2 * np.maximum(scores - light.scores[0], 0)) * _KNOTS_PER_SD
        knots = np.union1d(np.floor(places), np.ceil(places))
        at_knots = self._convolved(light, light.scores[0] + (knots / _KNOTS_PER_SD) ** 2 / 2)
        return np.logaddexp(found, np.interp(places, knots, at_knots))

    @cached_property
    def _heavy_and_light(self) -> tuple[_Atoms, _Atoms]:
        scores, weights = self.scores, self.weights
        if self.samples:  # The highest draw stands for all that lies past it.
            edges = scores[-1] + _EXTENSION
            shares = -np.diff(np.exp(self._extrapolated(edges)))
            weights = np.append(weights, shares)
            weights[len(scores) - 1] -= shares.sum()
            scores = np.append(scores, edges[:-1] / 2 + edges[1:] / 2)
            scores, weights = scores[weights > 0], weights[weights > 0]
        heavy = np.zeros(len(scores), np.bool_)
        heavy[np.argsort(-weights.round(12), kind="stable")[:_HEAVY_ATOMS]] = True
        offsets, light = scores[~heavy] - scores[0], weights[~heavy]
        bins = np.unique(np.round(offsets * _BINS_PER_NAT), return_inverse=True)[1]
        totals = np.bincount(bins, light).astype(np.float64)
        merged = _Atoms(scores[0] + np.bincount(bins, light * offsets) / totals, totals)
        return _Atoms(scores[heavy], weights[heavy]), merged

    def _convolved(self, atoms: _Atoms, scores: Floats) -> Floats:
        found, at_once = np.empty(len(scores)), max(_FLOATS_AT_ONCE // len(atoms.scores), 1)
        for start in range(0, len(scores), at_once):
            excess = scores[start : start + at_once, None] - atoms.scores
            logs = np.log(atoms.weights) + log_gamma_tail(self.normals / 2, excess)
            largest = logs.max(1)
            found[start : start + at_once] = largest + np.log(np.exp(logs.T - largest).sum(0))
        return found


def log_gamma_tail(shape: float, x: Floats) -> Floats:
    """ln P(Gamma(shape, 1) ≥ x). Where that underflows, two terms of its continued fraction."""
    tails = gammaincc(shape, np.maximum(x, 0))
    logs, far = np.log(np.maximum(tails, _UNDERFLOW)), tails < _UNDERFLOW
    if len(x := x[far]):
        fraction = x + 1 - shape + (shape - 1) / (x + 3 - shape)
        logs[far] = shape * np.log(x) - x - gammaln(shape) - np.log(fraction)
    return logs


@lru_cache(64)
def _gamma_spans(level: float) -> Floats:
    """For each of `_SHAPES`, from its upper quartile to the point with `level` above it."""
    return gammainccinv(_SHAPES, level) - gammainccinv(_SHAPES, 0.25)


def _rounding(scores: Floats) -> Floats:
    return _TIE * (1 + abs(scores))
