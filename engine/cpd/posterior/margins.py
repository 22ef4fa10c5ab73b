"""Equal-tailed intervals for one probability, mean or sd. The last axis holds the two ends."""

import numpy as np
from scipy.special import betaincinv, gammainccinv, ndtri

from engine.arrays import Floats

LEVEL = 0.95
"""Of the intervals in a CPD's JSON form and in the parameter table."""

FEWEST_ROWS = 0.25
"""What a parameter is taken to be worth when nothing is known of it."""


def tails(level: float) -> Floats:
    return np.array([(1 - level) / 2, (1 + level) / 2])


def holding(intervals: Floats, estimates: Floats) -> Floats:
    """Widened to reach the estimates: the mode or mean of a skewed posterior can lie in a tail."""
    low, high = np.minimum(intervals[..., 0], estimates), np.maximum(intervals[..., 1], estimates)
    return np.stack([low, high], -1)


def of_dirichlet(alpha: Floats) -> Floats:
    """(rows, states, 2), from Beta(alpha, the rest of its row)."""
    own = alpha[..., None]
    rest = alpha.sum(1)[:, None, None] - own
    points = np.nan_to_num(betaincinv(own, rest, np.array([0.025, 0.975])))
    return np.where(rest > 0, points, np.where(own > 0, 1.0, np.array([0.0, 1.0])))


def of_probability(p: Floats, variance: Floats, level: float) -> Floats:
    """From Beta(n p, n (1 − p)), where n = p (1 − p) / variance is the rows that p is worth."""
    p = np.clip(p, 0, 1)[..., None]
    with np.errstate(all="ignore"):
        rows = np.maximum(p * (1 - p) / variance[..., None], FEWEST_ROWS)
        points = betaincinv(rows * p, rows * (1 - p), tails(level))
    return np.where((rows < 1e15) & np.isfinite(points), points, p)


def of_mean(mean: Floats, variance: Floats, level: float) -> Floats:
    return mean[..., None] + np.sqrt(variance)[..., None] * ndtri(tails(level))


def of_sd(sd: Floats, unbiased: Floats, variance: Floats, level: float) -> Floats:
    """From the scaled χ² that has this variance.

    sd: the likeliest. unbiased: the same, allowing for the rows that the coefficients used up.
    """
    centres = np.stack([sd, np.maximum(unbiased, sd)], -1)
    with np.errstate(all="ignore"):
        freedom = (sd**2 / (2 * variance))[..., None] * (sd[..., None] / centres) ** 2
        shape = np.maximum(freedom, 1.0) / 2
        points = centres * np.sqrt(shape / np.maximum(gammainccinv(shape, tails(level)), 1e-150))
    return np.where((freedom < 1e15) & np.isfinite(points), points, centres)
