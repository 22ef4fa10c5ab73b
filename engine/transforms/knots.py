"""The knots of a transform: those beyond the training range, and those that can be spared."""

import math
from collections.abc import Callable
from dataclasses import replace

import numpy as np

from engine.arrays import Floats
from engine.transforms.transform import Transform

_MOST_GROWTH = 1.0
"""Past the training range, a unit of score multiplies distances by at most e to this."""

Curve = Callable[[Floats], Floats]


def tail_knots(
    values: Floats, scores: Floats, bound: float, curve: Curve | None, spread: float
) -> tuple[Floats, Floats]:
    """Knots above the last one, up to a score of 8 or so.

    They go on at the slope of the last unit of score, which grows if `curve` flattens there, and
    are squeezed below the bound. Past the bound T goes on, so no value is impossible.
    """
    x, z = values[-1], scores[-1]
    steps = np.arange(1, max(2 * (8 - z), 1) + 1) / 2
    if x >= bound:
        return x + np.array([spread]), z + np.array([1.0])
    span = min(1.0, z - scores[0])
    before = float(np.interp(z - span, scores, values))
    slope, growth = (x - before) / span, 0.0
    if curve is not None:
        with np.errstate(invalid="ignore", divide="ignore"):
            a, b, c = curve(np.array([before, before / 2 + x / 2, x]))
        if np.isfinite([a, b, c]).all() and b - a > c - b > 0:
            growth = min(2 * math.log((b - a) / (c - b)) / span, _MOST_GROWTH)
    distances = slope * steps
    if growth > 1e-6:
        distances = slope * span * np.expm1(growth * steps) / -math.expm1(-growth * span)
    room = bound - x
    if distances[-1] < room:
        return x + distances, z + steps
    squeezed = x - room * np.expm1(-distances / room)
    return np.append(squeezed, squeezed[-1] + spread), np.append(z + steps, z + steps[-1] + 1)


def with_knots(transform: Transform, values: Floats, scores: Floats) -> Transform:
    """With these knots, less those that rounding has made equal or that lie on a straight line."""
    kept = [0]
    for at in range(1, len(values)):
        apart = values[at] - values[kept[-1]] > 64 * np.spacing(abs(values[at]))
        if apart and scores[at] - scores[kept[-1]] > 1e-12:
            kept.append(at)
    values, scores = values[kept], scores[kept]
    if len(values) < 2:
        values = values[0] + np.array([0.0, max(1e-6 * abs(values[0]), 1e-100)])
        scores = scores[0] + np.array([0.0, 1.0])
    bends = abs(np.diff(np.log(np.diff(scores) / np.diff(values)))) > 1e-9
    bends = np.concatenate([[True], bends, [True]])
    return replace(
        transform, values=tuple(values[bends].tolist()), scores=tuple(scores[bends].tolist())
    )
