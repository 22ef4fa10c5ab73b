"""A column's support, from its distinct values: its grid, its point masses and its bounds."""

import math

import numpy as np

from engine.arrays import Flags, Floats

_MASS_SHARE, _MASS_SHARE_AT_AN_END, _MASS_SHARE_OF_A_SPIKE = 0.3, 0.15, 0.1
_SPIKE = 3.0
"""Times the rows of its neighbours on the grid."""
_LEAST_MASS_ROWS = 8
_ROWS_AT_A_BOUND = 10
_MOST_DECIMALS = 6


def grid_step(values: Floats) -> float | None:
    """The coarsest decimal grid that holds every value. A few values prove no grid beyond 1."""
    for decimals in range(_MOST_DECIMALS + 1):
        if np.abs(values).max() * 10.0**decimals > 1e13:
            return None
        if (np.round(values, decimals) == values).all():
            units = np.rint(values * 10**decimals).astype(np.int64)
            factor = int(np.gcd.reduce(units)) if len(values) >= 8 else 1
            return round(factor / 10**decimals, decimals)
    return None


def point_masses(values: Floats, counts: Floats, step: float | None) -> Flags:
    """A count's commonest values are no masses: they lie on a slope that a normal can follow."""
    beside = np.diff(values) <= 1.5 * (step or 0.0)
    neighbours = np.append(counts[1:] * beside, 0) + np.append(0, counts[:-1] * beside)
    shares = np.full(len(values), _MASS_SHARE)
    shares[[0, -1]] = _MASS_SHARE_AT_AN_END
    shares[counts >= _SPIKE * neighbours / 2] = _MASS_SHARE_OF_A_SPIKE
    return counts >= np.maximum(shares * counts.sum(), _LEAST_MASS_ROWS)


def bounds_of(
    values: Floats, counts: Floats, heavy: Flags, step: float | None
) -> tuple[float | None, float | None]:
    """Zero, 1 or 100 where the column keeps to one side, or an end at which rows pile up."""
    first, last = float(values[0]), float(values[-1])
    low = 0.0 if first >= 0 and last > 0 else None
    high = 0.0 if last <= 0 and first < 0 else None
    for whole in (100.0, 1.0) if low is not None else ():
        high = whole if 0.9 * whole <= last <= whole else high
    if step and high:
        high = _tidy(math.floor(high / step + 1e-9) * step, step)
    rest, piled = values[~heavy], counts[~heavy] >= _ROWS_AT_A_BOUND
    nudge = step or 1e-9 * (last - first)
    if heavy[0]:
        low = min(_tidy(float(values[heavy.argmin() - 1]) + nudge, step), float(rest[0]))
    if heavy[-1]:
        high = max(_tidy(float(values[-heavy[::-1].argmin()]) - nudge, step), float(rest[-1]))
    return float(rest[0]) if piled[0] else low, float(rest[-1]) if piled[-1] else high


def _tidy(value: float, step: float | None) -> float:
    return round(value, _MOST_DECIMALS) if step else value
