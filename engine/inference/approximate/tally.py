"""Weighted means of exact answers over draws, with their standard errors, in flat memory.

With normalised weights w, an estimate Σ w f has the variance Σ w² (f − Σ w f)². That knows only
what was drawn, so each error also allows for one more draw, as heavy as the heaviest, anywhere.
"""

import math
from collections.abc import Collection, Sequence

import numpy as np

from engine.arrays import Floats, Ints
from engine.inference.approximate.precision import ROUNDING, Estimate, Precision
from engine.inference.distributions import Distribution, NormalMixture, WeightedDraws
from engine.inference.exact.plan import Beliefs
from engine.variables import Variable


class _Sums:
    """Of one piece of the draws, with weights relative to exp(`level`).

    By target, (F,) each: the weighted mean, Σ w² (f − mean), and Σ w² (f − mean)².
    variances: of each number, about that mean.
    """

    def __init__(self, logs: Floats, which: Ints, beliefs: Beliefs, targets: Sequence[Variable]):
        self.level = float(logs.max())
        each, count = np.exp(logs - self.level), len(beliefs.log_evidence)
        weights, squares = np.bincount(which, each, count), np.bincount(which, each**2, count)
        self.weight, self.square = float(weights.sum()), float(squares.sum())
        self.shares = weights / self.weight
        self.moments: dict[str, Floats] = {}
        self.variances: dict[str, float] = {}
        for target in targets:
            posterior = beliefs.posteriors[target.name]
            values = posterior if target.discrete else posterior[:1]
            mean = values @ self.shares
            gaps = np.where(weights > 0, values - mean[:, None], 0.0)
            self.moments[target.name] = np.array([mean, gaps @ squares, gaps**2 @ squares])
            if not target.discrete:
                self.variances[target.name] = (gaps[0] ** 2 + posterior[1] ** 2) @ self.shares


class WeightedMeans:
    """Running importance-weighted means of the targets' posteriors, and their errors.

    drawn: the variables that the draws fix. most_components: None for no distributions.
    """

    def __init__(
        self, targets: Sequence[Variable], drawn: Collection[str], most_components: int | None
    ) -> None:
        self._targets, self._drawn, self._most_components = targets, drawn, most_components
        self._count = 0
        self._pieces: list[_Sums] = []
        self._mixtures: dict[str, list[NormalMixture]] = {}

    def add(self, logs: Floats, which: Ints, beliefs: Beliefs) -> None:
        """logs: (N,), the draws' weights. which: (N,), the row of `beliefs` that each one has."""
        self._count += len(logs)
        if logs.max() == -np.inf:
            return
        with np.errstate(over="ignore", invalid="ignore"):
            self._pieces.append(sums := _Sums(logs, which, beliefs, self._targets))
            for name, mixture in beliefs.mixtures.items():
                most = len(logs) if name in self._drawn else self._most_components
                self._mixtures.setdefault(name, []).append(mixture.pooled(sums.shares, most or 1))
        sums.shares = np.empty(0)

    def estimate(self, log_offset: float, stream: int) -> Estimate:
        if not self._pieces:
            zeros = {t.name: np.zeros(t.size or 2) for t in self._targets}
            errors = {t.name: np.zeros(t.size or 1) for t in self._targets}
            return Estimate(-math.inf, zeros, Precision(self._count, 0.0, 0.0, errors, stream), {})
        sums = [(piece.level, piece.weight, piece.square) for piece in self._pieces]
        levels, weights, squares = np.transpose(sums)
        scales = np.exp(levels - levels.max())
        total = scales @ weights
        scales /= total
        shares, square = scales * weights, float(scales**2 @ squares)
        heaviest, posteriors, errors = float(scales.max()), {}, {}
        for target in self._targets:
            means, firsts, seconds = np.stack([p.moments[target.name] for p in self._pieces], 1)
            with np.errstate(over="ignore", invalid="ignore"):
                gaps = means - (mean := shares @ means)
                variance = scales**2 @ (seconds + 2 * gaps * firsts + gaps**2 * squares[:, None])
                posteriors[target.name], spread = mean.clip(0, 1), 1.0
                if not target.discrete:
                    within = np.array([piece.variances[target.name] for piece in self._pieces])
                    spread = np.sqrt(shares @ (within + gaps[:, 0] ** 2))
                    posteriors[target.name] = np.append(mean, spread)
                errors[target.name] = np.hypot(np.sqrt(variance.clip(0)), spread * heaviest)
        even = 1 / self._count
        error = math.hypot(math.sqrt(max(square - even, 0.0)), heaviest - even) + ROUNDING
        # Rounded, so that equal weights are worth exactly their number.
        precision = Precision(self._count, round(1 / square, 6), error, errors, stream)
        log_evidence = float(levels.max() + math.log(total / self._count)) + log_offset
        distributions = {name: self._distribution(name, shares) for name in self._mixtures}
        return Estimate(log_evidence, posteriors, precision, distributions)

    def _distribution(self, name: str, shares: Floats) -> Distribution:
        pieces = NormalMixture.side_by_side(self._mixtures[name])
        if name not in self._drawn:
            return pieces.pooled(shares, self._most_components or 1)
        atoms = pieces.pooled(shares, self._count)
        masses = next(own.masses for own in self._targets if own.name == name)
        return WeightedDraws.of(atoms.means, atoms.weights, masses)
