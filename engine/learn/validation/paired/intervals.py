"""Intervals and tests for a difference that is a sum over rows."""

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy.optimize import brentq
from scipy.special import ndtr, ndtri, stdtr, stdtrit

from engine.arrays import Floats, Ints

_MANY_SERIES = 10


class Verdict(NamedTuple):
    interval: tuple[float, float]
    p_value: float


@dataclass
class Evidence:
    """How many independent cases some weights are: Σw, or with sampling weights (Σw)² / Σw²."""

    sampling: bool
    total: float = 0.0
    squares: float = 0.0

    def add(self, weights: Floats) -> None:
        self.total += float(weights.sum())
        self.squares += float(weights @ weights)

    @property
    def cases(self) -> float:
        return self.total**2 / self.squares if self.sampling and self.squares else self.total


class Spread:
    """The variance of Σ w·u, from each row's influence u, which sums to zero.

    It is Σ s² / c · G / (G − 1) over G independent units, which are rows or blocks of steps. s is
    a unit's Σ w·u, and c the number of its copies: its weight, or with sampling weights 1.
    """

    def __init__(self, sampling: bool) -> None:
        self.units, self._squares = Evidence(sampling), 0.0

    def add(self, influence: Floats, weights: Floats, blocks: Ints | None) -> None:
        sums, sampling = weights * influence, self.units.sampling
        if blocks is not None:
            which = np.unique(blocks, return_inverse=True)[1]
            sums, totals = (np.bincount(which, own).astype(np.float64) for own in (sums, weights))
            weights = totals if sampling else totals / np.bincount(which)
        self._squares += float(sums @ (sums if sampling else sums / weights))
        self.units.add(weights)

    @property
    def freedom(self) -> float:
        return self.units.cases - 1

    @property
    def variance(self) -> float:
        return self._squares * self.units.cases / self.freedom if self.freedom >= 1 else math.nan


def student(difference: float, variance: float, freedom: float, level: float) -> Verdict:
    error = math.sqrt(variance)
    margin = error * -float(stdtrit(freedom, (1 - level) / 2))
    p = 2 * float(stdtr(freedom, -abs(difference) / error))
    return Verdict((difference - margin, difference + margin), p)


def critical_value(level: float, freedom: float = math.inf) -> float:
    tail = (1 - level) / 2
    return -float(ndtri(tail) if freedom == math.inf else stdtrit(freedom, tail))


def tango(wins: float, losses: float, n: float, level: float, freedom: float = math.inf) -> Verdict:
    """Tango's score interval for a difference of paired proportions. Its test is McNemar's.

    wins, losses: the shares of `n` cases in which only the first, or only the second, succeeds.
    Without any it is ±z² / (n + z²), so agreement on few rows claims little.
    """
    z, observed = critical_value(level, freedom), wins - losses

    def excess(delta: float, side: int) -> float:
        linear = (2 - wins + losses) * delta - wins - losses
        likeliest = (math.sqrt(max(linear**2 + 8 * losses * delta * (1 - delta), 0)) - linear) / 4
        variance = max(2 * likeliest + delta * (1 - delta), 0) / n
        return side * (delta - observed) - z * math.sqrt(variance)

    def end(side: int) -> float:
        # At the estimate itself the variance may be zero, which would be a false root.
        near = observed + side * 1e-3 * min(z * z / (n + z * z), 1 - side * observed)
        if excess(side, side) <= 0:
            return float(side)
        return near if excess(near, side) >= 0 else brentq(excess, near, side, (side,), 1e-15)

    score = abs(observed) * math.sqrt(n / (wins + losses)) if wins + losses else 0.0
    tail = ndtr(-score) if freedom == math.inf else stdtr(freedom, -score)
    return Verdict((end(-1), end(1)), 2 * float(tail))


def blocks_of(series: Ints, copies: Floats) -> Ints:
    """(N,): each step's block. Blocks are long, so that their sums are nearly independent.

    Each of many series is one block. Few are cut into about ∛N in all, but at least four.
    series: (N,), rising, with the steps in order. copies: (N,), frequency weights, or ones.
    """
    _, starts, which, lengths = np.unique(
        series, return_index=True, return_inverse=True, return_counts=True
    )
    if (np.bincount(which, copies) / lengths).sum() >= _MANY_SERIES:
        return which
    steps = copies.sum()
    counts = np.maximum(np.rint(lengths * max(np.cbrt(steps), 4) / steps), 1).astype(np.int64)
    within = (np.arange(len(series)) - starts[which]) * counts[which] // lengths[which]
    return (counts.cumsum() - counts)[which] + within
