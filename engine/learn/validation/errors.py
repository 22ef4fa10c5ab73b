"""How well distributions of a number match its true values. Every figure is weighted."""

import math
from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.special import ndtr

from engine.arrays import Floats
from engine.cost import Cost
from engine.cpd.regression.moments import Moments
from engine.inference.distributions import Distribution, quantiles_cost

LEVEL = 0.9

_SCORES = np.linspace(-4, 4, 65)
_COMPONENTS = 32
"""Enough for a mixture's CRPS to three digits."""


@dataclass(frozen=True, eq=False)
class Errors:
    """truth: its weight, mean and scatter. sums: of squared and absolute errors, CRPS, coverage."""

    truth: Moments
    sums: Floats

    @classmethod
    def of(cls, mean: Floats, posterior: Distribution, truth: Floats, weights: Floats) -> Self:
        """A row without a prediction makes every figure NaN."""
        sums = row_errors(mean, posterior, truth) @ weights
        centre = truth[0] + np.average(truth - truth[0], weights=weights)
        scatter = weights @ (truth - centre) ** 2
        return cls(
            Moments(np.array([weights.sum()]), np.array([[centre]]), np.array([[[scatter]]])), sums
        )

    def __add__(self, other: Self) -> Self:
        return type(self)(self.truth + other.truth, self.sums + other.sums)

    def figures(self) -> dict[str, float]:
        squared, mae, crps, coverage = (self.sums / self.truth.n[0]).tolist()
        variance = self.truth.overall_variance
        r2 = 1 - squared / variance if variance else math.nan
        return {
            "rmse": math.sqrt(squared),
            "mae": mae,
            "r2": r2,
            "crps": crps,
            "coverage": coverage,
        }


def row_errors(mean: Floats, posterior: Distribution, truth: Floats) -> Floats:
    """(4, N): the squared and the absolute error, CRPS, and whether the interval covers.

    CRPS is twice the pinball loss, integrated over the levels by the trapezoid rule.
    """
    low, high = posterior.quantiles([(1 - LEVEL) / 2, (1 + LEVEL) / 2])
    levels, shares = ndtr(_SCORES)[:, None], np.exp(-(_SCORES**2) / 2)
    gaps = posterior.coarse(_COMPONENTS).quantiles(levels[:, 0]) - truth
    crps = 2 * (shares / shares.sum()) @ (((gaps >= 0) - levels) * gaps)
    covered = np.where(np.isnan(low), np.nan, (low <= truth) & (truth <= high))
    return np.array([(mean - truth) ** 2, abs(mean - truth), crps, covered])


def errors_cost(rows: int, components: int) -> Cost:
    coarse = quantiles_cost(len(_SCORES) * rows, min(components, _COMPONENTS))
    return coarse.then(quantiles_cost(2 * rows, components))
