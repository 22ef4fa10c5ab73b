"""How surprising a transformed number is, given the rest of its row.

It is judged on the scale of scores. In the data's own units every heaped value is a peak of the
density, and any value beside one would be blamed.
"""

import numpy as np

from engine.arrays import Floats
from engine.inference.distributions import Distribution, RowGroups
from engine.inference.transformed import Transformed
from engine.transforms.transform import Transform

_PEAKS_TRIED = 3


def surprises(
    posterior: Distribution, transform: Transform, values: Floats
) -> tuple[Floats, Floats]:
    """(N,) each: the surprise of `values`, and the median, which is what was expected.

    It is that of being at a point mass or off them all, plus that of the score among the others.
    """
    median = posterior.quantiles([0.5])[0]
    found = np.full(len(values), np.nan)
    groups = (
        posterior.groups
        if isinstance(posterior, RowGroups)
        else [(np.arange(len(values)), posterior)]
    )
    for rows, part in groups:
        own = values[rows]
        if isinstance(part, Transformed):
            found[rows] = _of_mixtures(part, own)
        else:
            found[rows] = _of_draws(part, transform, own)
    return found, median


def _of_mixtures(part: Transformed, values: Floats) -> Floats:
    (share, rest), states = part.rest, part.transform.mass_of(values)
    with np.errstate(divide="ignore"):
        by_state = np.log([share, *part.masses.values()])
    z, logs = part.transform.continuous_score(values)
    tallest = np.argsort(-rest.weights / rest.sds, 0, kind="stable")[:_PEAKS_TRIED]
    heights = rest.log_density(
        np.vstack([z, rest.mean, np.take_along_axis(rest.means, tallest, 0)])
    )
    among_others = np.where(logs > -np.inf, heights.max(0) - heights[0], np.inf)
    own = by_state[states, np.arange(len(values))]
    return by_state.max(0) - own + np.where(states == 0, among_others, 0.0)


def _of_draws(part: Distribution, transform: Transform, values: Floats) -> Floats:
    """As if the scores of the draws were normal."""
    draws = part.quantiles((np.arange(64) + 0.5) / 64)
    states, drawn = transform.mass_of(values), transform.mass_of(draws)
    counts = np.array([(drawn == state).sum(0) + 0.5 for state in range(len(transform.masses) + 1)])
    z, others = transform.continuous_score(draws)[0], (drawn == 0) + 1e-9
    mean = np.average(z, 0, others)
    variance = np.average((z - mean) ** 2, 0, others) + 1e-6
    squares = (transform.continuous_score(values)[0] - mean) ** 2 / variance
    own = counts[states, np.arange(len(values))]
    return np.log(counts.max(0) / own) + np.where(states == 0, squares / 2, 0.0)
