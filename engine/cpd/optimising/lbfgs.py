"""Minimising a smooth function by L-BFGS."""

import math
from collections.abc import Callable

import numpy as np

from engine.arrays import Floats
from engine.kernels.families.lbfgs import descent_direction

Loss = Callable[[Floats], tuple[float, Floats]]
"""Its value and its gradient."""

_MEMORY = 20
_LEAST_GRADIENT, _LEAST_GAIN = 1e-9, 1e-15
_SUFFICIENT_DECREASE, _CURVATURE = 1e-3, 0.9
_MOST_TRIALS = 20


def minimised(
    loss: Loss, start: Floats, bounds: tuple[Floats | float, Floats | float], most_steps: int
) -> Floats:
    """A point within `bounds` whose loss is no more than that of `start`, clipped to them."""
    if np.isinf(bounds[0]).all() and np.isinf(bounds[1]).all():
        return _unbounded(loss, start, most_steps)
    # It takes a third of a second to import, and its steps cost more than a small table's loss.
    from scipy.optimize import Bounds, minimize

    start, box = np.clip(start, *bounds), Bounds(*bounds)
    limits = {"maxiter": most_steps, "ftol": _LEAST_GAIN, "gtol": _LEAST_GRADIENT}
    options = limits | {"maxcor": _MEMORY}
    return minimize(loss, start, jac=True, method="L-BFGS-B", bounds=box, options=options).x


def _unbounded(loss: Loss, point: Floats, most_steps: int) -> Floats:
    steps, changes = np.empty((2, _MEMORY, len(point)))
    (value, gradient), pairs = loss(point), 0
    for _ in range(most_steps):
        if not np.abs(gradient).max(initial=0) > _LEAST_GRADIENT:
            break
        direction = descent_direction(steps, changes, pairs, gradient)
        if not pairs:
            direction /= np.linalg.norm(direction)
        found = _line_search(loss, point, value, float(gradient @ direction), direction)
        if found is None:
            if not pairs:
                break
            pairs = 0
            continue
        step, change, gain = found[0] - point, found[2] - gradient, value - found[1]
        point, value, gradient = found
        if gain <= _LEAST_GAIN * max(abs(value), 1.0):
            break
        if step @ change > 0:
            steps[pairs % _MEMORY], changes[pairs % _MEMORY] = step, change
            pairs += 1
    return point


def _line_search(
    loss: Loss, point: Floats, value: float, slope: float, direction: Floats
) -> tuple[Floats, float, Floats] | None:
    """A point that meets Wolfe's conditions, or at least the first, with its loss and gradient."""
    short, long, length, found = 0.0, math.inf, 1.0, None
    for _ in range(_MOST_TRIALS if slope < 0 else 0):
        own, gradient = loss(tried := point + length * direction)
        if own <= value + _SUFFICIENT_DECREASE * length * slope:
            short, found = length, (tried, own, gradient)
            if gradient @ direction >= _CURVATURE * slope:
                break
            length = min(4 * length, (length + long) / 2)
        elif -length * slope <= _LEAST_GAIN * max(abs(value), 1.0):
            break  # Rounding would hide what a shorter step gains.
        else:
            # The least of the parabola through both values, kept well inside the bracket.
            least = -slope * length**2 / (2 * (own - value - slope * length))
            long, width = length, length - short
            length = min(max(short + width / 10, least), short + width / 2)
    return found
