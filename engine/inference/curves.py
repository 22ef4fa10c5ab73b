"""A density as points that can be joined by straight lines."""

import numpy as np

from engine.arrays import Floats
from engine.cost import Cost
from engine.inference.distributions import Distribution, points_cost, quantiles_cost

USUAL_POINTS = 200

_STEPS = 48
_LEVELS = np.array([0.0005, *np.arange(0.5, _STEPS) / _STEPS, 0.9995])
_AREA_ERROR = 1e-4
_USUAL_HALVINGS, _MOST_HALVINGS = 4, 60
_MOST_POINTS = 2000


def density_curve(posterior: Distribution) -> tuple[Floats, Floats] | None:
    """Values and their densities, for a distribution of one row. None if its value is certain.

    Even steps of probability find every mode. A step is then halved for as long as that changes
    the area under it, as it does on the flank of a narrow one.
    """
    quantiles = posterior.quantiles(_off_the_masses(posterior, _LEVELS))[:, 0]
    if not quantiles[-1] > quantiles[0]:
        return None
    x = np.union1d(quantiles, np.linspace(quantiles[0], quantiles[-1], _STEPS + 1))
    y, steps = posterior.density(x)[:, 0], np.arange(len(x) - 1)
    for _ in range(_MOST_HALVINGS):
        if not len(steps) or len(x) > _MOST_POINTS:
            break
        middles = x[steps] / 2 + x[steps + 1] / 2
        heights = posterior.density(middles)[:, 0]
        errors = np.abs(heights - (y[steps] + y[steps + 1]) / 2) * (x[steps + 1] - x[steps]) / 2
        rough = (errors > _AREA_ERROR) & (x[steps] < middles) & (middles < x[steps + 1])
        steps = steps[rough]
        x, y = np.insert(x, steps + 1, middles[rough]), np.insert(y, steps + 1, heights[rough])
        steps = np.add.outer(steps + np.arange(len(steps)), [0, 1]).ravel()
    return x, y


def _off_the_masses(posterior: Distribution, levels: Floats) -> Floats:
    """The levels at which the other values have these levels of their own."""
    levels = levels * (1 - sum(p[0] for p in posterior.masses.values()))
    for mass, p in sorted(posterior.masses.items()):
        levels = levels + p[0] * (levels > posterior.cdf([mass])[0, 0] - p[0])
    return levels.clip(1e-15, 1 - 1e-15)


def curve_cost(components: int) -> Cost:
    halvings = points_cost(USUAL_POINTS // 2, components).repeated(_USUAL_HALVINGS)
    widest = points_cost(_MOST_POINTS // 4, components).repeated(0)
    return quantiles_cost(len(_LEVELS), components).then(halvings).then(widest)
