"""The mode and the sd of densities on the line that can only be evaluated, one for each row."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from scipy.special import softmax

from engine.arrays import Floats

LogDensity = Callable[[Floats], Floats]
"""From points, (P, N), to each row's log density there, less any constant of the row's."""

FLAT = 1e-8

_STENCIL = np.array([-1, -1 / 3, 1 / 3, 1])[:, None]
_ZOOM = 4
_MOST_ROUNDS = 60
_NEGLIGIBLE = 18.0
_GRID = np.linspace(-1, 1, 64)[:, None]


class Peak(NamedTuple):
    """The mode of each row's density, and the scale of the density around it.

    (N,) each. width: about where the log density has fallen by a half. reach: by all of it.
    """

    mode: Floats
    log_density: Floats
    width: Floats
    reach: Floats


def highest_peak(log_density: LogDensity, starts: Floats, flat: Floats | float = FLAT) -> Peak:
    """A pattern search from the best of `starts`, (P, N), until the log density varies by `flat`.

    Its steps grow as well as shrink, so the peak may lie far outside the starts.
    """
    each, at_starts = np.arange(starts.shape[1]), log_density(starts)
    best = at_starts.argmax(0)
    mode, height = starts[best, each], at_starts[best, each]
    step = np.subtract(*np.quantile(starts, [0.75, 0.25], axis=0)) / _ZOOM
    width, searching = step.copy(), height > -np.inf
    with np.errstate(invalid="ignore"):
        for _ in range(_MOST_ROUNDS):
            if not searching.any():
                break
            heights = log_density(points := mode + step * _STENCIL)
            best, fall = heights.argmax(0), height - heights.min(0)
            rose = searching & (heights[best, each] > height)
            mode = np.where(rose, points[best, each], mode)
            height = np.where(rose, heights[best, each], height)
            width = np.where(searching & (fall > 0.5), step, width)
            outward = rose & (abs(_STENCIL[best, 0]) == 1)
            step = np.where(outward, step * _ZOOM, step / _ZOOM)
            searching &= fall > flat
        far = abs(starts - mode).max(0, initial=0.0, where=at_starts > height - _NEGLIGIBLE)
    return Peak(mode, height, width, np.maximum(2 * far, 2 * _NEGLIGIBLE * width))


def sd_around(log_density: LogDensity, peak: Peak) -> Floats:
    """By the trapezoid rule in t, where x = mode + width · sinh t: fine at the peak, and wide."""
    with np.errstate(invalid="ignore", divide="ignore"):
        unit = peak.width / _ZOOM
        t = np.nan_to_num(np.arcsinh(peak.reach / unit)) * _GRID
        offsets = np.sinh(t)
        weights = softmax(log_density(peak.mode + unit * offsets) + np.log(np.cosh(t)), 0)
        return unit * np.sqrt((weights * (offsets - (weights * offsets).sum(0)) ** 2).sum(0))
