"""The rows that stand for one value of a dose, and what carries their mean response to it.

A band's mean is off by the response's slope, if it has more rows on one side, and by its curvature.
A curve through a wider window tells both. That correction is a weighted sum of outcomes too, so
its noise can be counted in the standard error.
"""

from typing import NamedTuple

import numpy as np

from engine.arrays import Flags, Floats
from engine.causal.data_based.local_curves import best_curve, misfit

_BAND, _POINTS = 0.35, 15
_WINDOW = 3.0
"""In bands. The correction then adds about a tenth to the variance of a band's mean."""
_RIDGE_ROWS = 10
_HEAP_ROWS, _HEAP_HEIGHT = 20, 10
"""A heap has so many rows, and so many times those of the values next to it."""


class Band(NamedTuple):
    """The rows whose dose is near one value of a continuous treatment, as one arm of a contrast.

    rows: (N,). A regression at the `points`, summed by `blend`, is its response at the value.

    carrying: (N,), the weights of the residuals in the correction. They sum to zero over the cases.
    misfit: how far the response is seen to stray from the correction's curve.
    """

    rows: Flags
    points: Floats
    blend: Floats
    carrying: Floats
    misfit: float = 0.0


def around(doses: Floats, value: float, widest: float) -> tuple[Flags, Flags]:
    """The band and its window: the rows at `value`, if it is a common one.

    Else the band is as wide on both sides, up to a share of the rows that shrinks as N^(−1/5), and
    neither goes as far as a common value. A smaller heap is a band of its own too, and is left out
    of the others, since the response often jumps there, as from no dose to any.
    """
    most, away = _BAND * len(doses) ** 0.8, abs(doses - value)
    distinct, places, counts = np.unique(doses, return_inverse=True, return_counts=True)
    beside = np.pad(counts, 1)
    heaps = counts >= np.maximum(_HEAP_ROWS, _HEAP_HEIGHT * np.maximum(beside[:-2], beside[2:]))
    if ((counts >= most) | heaps)[distinct == value].any():
        return away == 0, away == 0
    sides = [np.sort(own[own >= 0]) for own in (doses - value, value - doses)]

    def spanning(count: float) -> list[float]:
        return [own[min(int(count), len(own) - 1)] if len(own) else -1 for own in sides]

    reach, (above, below) = min(widest, *spanning(most)), spanning(_WINDOW * most)
    nearer = away < abs(distinct[counts >= most] - value).min(initial=np.inf)
    nearer &= ~heaps[places]
    # From a long tail, width alone would take in the bulk of the rows, which would set the curve.
    window = (away <= _WINDOW * reach) & (away <= np.where(doses > value, above, below))
    return nearer & (away <= reach), nearer & window


def band_of(
    doses: Floats, responses: Floats, shares: Floats, value: float, rows: Flags, window: Flags
) -> Band:
    """The band at `value`, with the correction of its smoothing bias.

    responses: (N,), outcomes less what the covariates explain. shares: (N,), of all weight.
    """
    levels = (np.arange(_POINTS) + 0.5) / _POINTS
    near, wide = (
        np.quantile(doses[own], levels, weights=shares[own], method="inverted_cdf")
        for own in (rows, window)
    )
    even, carrying = np.full(_POINTS, 1 / _POINTS), np.zeros(len(doses))
    if (near == value).all():
        return Band(rows, near, even, carrying)
    unit = abs(doses[window] - value).max()
    offsets, near_offsets, wide_offsets = ((d - value) / unit for d in (doses[window], near, wide))
    seen = offsets, responses[window], shares[window]
    curve = best_curve(*seen, len(np.unique(wide)))
    short = curve.terms(np.zeros(1))[0] - curve.terms(near_offsets).mean(0)

    def by_least_squares(own: Floats, weights: Floats) -> Floats:
        design = curve.terms(own)
        return design @ np.linalg.lstsq((design.T * weights) @ design, short)[0]

    carrying[window] = by_least_squares(offsets, shares[window])
    blend = np.append(even, even * by_least_squares(wide_offsets, even))
    return Band(rows, np.append(near, wide), blend, carrying, misfit(curve, *seen, near_offsets))


def balanced(band: Band, weights: Floats, predicted: Floats, shares: Floats) -> Floats:
    """`carrying`, with a tilt of the band's `weights` that gives it everyone's mean of `predicted`.

    The chance of a narrow band is learned from few rows, so the weights are too even. The estimate
    would lean on the regression for the rest, whose error is in no row's influence.
    """
    weights = weights / (weights @ shares)
    offsets = predicted - (weights * predicted) @ shares
    # A ridge worth a few rows bounds the tilt where the band's rows are all alike.
    spread = (weights + _RIDGE_ROWS / band.rows.sum()) * offsets**2 @ shares
    if not (spread and np.ptp(predicted)):
        return band.carrying
    return band.carrying + weights * offsets * ((1 - band.carrying) * offsets @ shares) / spread
