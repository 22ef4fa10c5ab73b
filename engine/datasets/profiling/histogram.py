"""Exact counts in bins with round edges, in one pass and without knowing the range."""

import math

import numpy as np

from engine.arrays import Floats, Ints
from engine.datasets.schemas import Histogram

MOST_BINS = 20
_FINE_BINS = 200
_EXTREME_POWER = 300


class Bins:
    """Bin i is [i, i + 1) · 10^power. When the range grows, ten bins become one."""

    def __init__(self) -> None:
        self._power = -_EXTREME_POWER
        self._first = 0
        self._counts: Ints = np.zeros(0, np.int64)

    def add(self, values: Floats, counts: Ints, low: float, high: float) -> None:
        """`low` and `high` bound these values and all the earlier ones."""
        most = 10.0**_EXTREME_POWER
        if low < -most or high > most:
            values, (low, high) = values.clip(-most, most), np.clip([low, high], -most, most)
        # The second term keeps the bins' numbers exact as floats.
        width = max((high - low) / _FINE_BINS, max(-low, high) * 1e-14, 1 / most)
        power = max(math.ceil(math.log10(width)), self._power)
        bins = np.floor(values / 10.0**power)
        # 0.3 / 0.1 is just under 3.
        bins += values >= _edges(bins + 1, power)
        bins -= values < _edges(bins, power)
        earlier = self._merged(10 ** min(power - self._power, 18))
        self._first, self._counts = _summed(
            np.concatenate([earlier, bins.astype(np.int64)]), np.concatenate([self._counts, counts])
        )
        self._power = power

    def histogram(self, whole: bool) -> Histogram:
        """The narrowest bins of 1, 2 or 5 times a power of ten. Integers are not split finer."""
        power = max(self._power, 0) if whole else self._power
        bins = self._merged(10 ** min(power - self._power, 18))
        steps = (1, 2, 5, 10, 20)
        step = next(s for s in steps if bins[-1] // s - bins[0] // s < MOST_BINS)
        first, counts = _summed(bins // step, self._counts)
        edges = _edges((first + np.arange(len(counts) + 1.0)) * step, power)
        return Histogram(edges=edges.tolist(), counts=counts.tolist())

    def _merged(self, factor: int) -> Ints:
        return (self._first + np.arange(len(self._counts))) // factor


def _edges(bins: Floats, power: int) -> Floats:
    return bins * 10.0**power if power >= 0 else bins / 10.0**-power


def _summed(bins: Ints, counts: Ints) -> tuple[int, Ints]:
    first = int(bins.min())
    return first, np.bincount(bins - first, counts).astype(np.int64)
