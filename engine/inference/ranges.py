"""Evidence that numbers lie in ranges, by Gauss-Legendre quadrature over their own posteriors.

Each range in turn replaces every row by points of its number's posterior in that row. The points
are evenly weighted on the scale of normal scores, where posteriors vary smoothly.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy.special import ndtr, ndtri

from engine.arrays import Floats, Ints
from engine.cost import afford
from engine.data import Batch
from engine.inference.answers import Answers, Method, Routes, infer_distributions
from engine.inference.approximate.precision import Precision
from engine.inference.distributions import Distribution, NormalMixture, RowGroups, WeightedDraws
from engine.inference.exact.planning import Planner
from engine.inference.patterns import as_if_observed
from engine.inference.transformed import Transformed
from engine.network import Network
from engine.variables import Variable

POINTS = {1: 32, 2: 14, 3: 8, 4: 5}
"""For each range, by their number."""

_FARTHEST = 7.5
_MOST_COMPONENTS, _DRAWS = 1024, 512


class Range(NamedTuple):
    """An interval that a number is known to lie in.

    Both ends belong to it, and may be infinite.
    """

    low: float
    high: float


def _below(number: Variable, low: float) -> float:
    step = number.transform.step if number.transform else None
    return low - 1e-6 * step if step else float(np.nextafter(low, -np.inf))


def points_in(
    posterior: Distribution, number: Variable, within: Range, count: int
) -> tuple[Floats, Floats]:
    """Quadrature points of a posterior within a range.

    (P, N) each: values, and weights that add up to each row's probability of the range.
    """
    masses = posterior.masses

    def rest_up_to(x: float) -> Floats:
        if not np.isfinite(x):
            return (x > 0) * (1 - sum(masses.values(), np.zeros(posterior.rows)))
        return posterior.cdf([x])[0] - sum(p * (mass <= x) for mass, p in masses.items())

    share = np.maximum(rest_up_to(np.inf), 1e-300)
    low, high = (
        (rest_up_to(x) / share).clip(0, 1) for x in (_below(number, within.low), within.high)
    )
    first, last = (ndtri(own).clip(-_FARTHEST, _FARTHEST) for own in (low, high))
    nodes, weights = (own[:, None] for own in np.polynomial.legendre.leggauss(count))
    z = first + (last - first) * (nodes + 1) / 2
    weights = weights * np.exp(-(z**2) / 2)
    weights *= share * np.maximum(high - low, 0) / weights.sum(0)
    levels = share * ndtr(z)
    levels = levels + sum(p * (rest_up_to(mass) < levels) for mass, p in masses.items())
    values = posterior.quantiles(np.nan_to_num(levels, nan=0.5).clip(1e-15, 1 - 1e-15))
    inside = {mass: p for mass, p in masses.items() if within.low <= mass <= within.high}
    at_masses = np.repeat([[mass] for mass in inside], posterior.rows).reshape(-1, posterior.rows)
    return np.vstack([values.clip(*within), at_masses]), np.nan_to_num(
        np.vstack([weights, *inside.values()])
    )


def infer_within(
    network: Network,
    planner: Planner,
    row: Batch,
    ranges: Mapping[str, Range],
    targets: Sequence[str],
    soft: Mapping[str, Floats],
    method: Method,
    shapes: bool,
) -> Answers:
    """As `infer_distributions` for one row, which lacks the numbers that have `ranges`."""
    if not ranges:
        return infer_distributions(network, planner, row, targets, soft, method)
    count, variables = POINTS[len(ranges)], network.layout.by_name
    copies = int(np.prod([count + len(variables[name].masses) for name in ranges]))
    cost = Routes(
        network, planner, as_if_observed(row, ranges), targets, soft, method, None, copies
    ).cost
    afford(cost, "Give fewer ranges, or name fewer `targets`.")
    rows, weights, steps = row, np.ones(1), list[Answers]()
    for name, within in ranges.items():
        steps.append(found := infer_distributions(network, planner, rows, [name], soft, method))
        values, own = points_in(found.distributions[name], variables[name], within, count)
        own = (own * weights * (found.log_evidence > -np.inf)).ravel()
        rows = rows.take(np.tile(np.arange(rows.rows), len(values))[own > 0])
        rows.column(name)[:], weights = values.ravel()[own > 0], own[own > 0]
        if not rows.rows:
            return Answers(np.array([-np.inf]), {}, steps[0].sampled)
    rows, which = _distinct(rows, list(ranges))
    shares = np.bincount(which, weights) / weights.sum()
    found = infer_distributions(network, planner, rows, targets, soft, method)
    posteriors, whole = {}, dict[str, Distribution]()
    for name, own in found.posteriors.items():
        posteriors[name] = (own @ shares)[:, None]
        if not variables[name].discrete:
            variance = (own[1] ** 2 + (own[0] - posteriors[name][0]) ** 2) @ shares
            posteriors[name][1] = np.sqrt(variance)
        if shapes and name in ranges:
            others = {other: each for other, each in ranges.items() if other != name}
            before = infer_within(network, planner, row, others, [name], soft, method, True)
            whole[name] = Truncated(before.distributions[name], variables[name], ranges[name])
        elif shapes and not variables[name].discrete:
            whole[name] = _pooled(found.distributions[name], shares, method.seed)
    logs = steps[0].log_evidence + np.log(weights.sum())
    sampled = _precision([*steps, found], shares, posteriors, variables)
    reason = next((own.reason for own in (*steps, found) if own.reason), None)
    return Answers(logs, posteriors, sampled, reason, whole)


def _distinct(rows: Batch, names: Sequence[str]) -> tuple[Batch, Ints]:
    """Whole numbers make many points the same."""
    values = np.array([rows.column(name) for name in names]).T
    _, firsts, which = np.unique(values, axis=0, return_index=True, return_inverse=True)
    return rows.take(firsts), which.ravel()


def _precision(
    steps: Sequence[Answers],
    shares: Floats,
    posteriors: Mapping[str, Floats],
    variables: Mapping[str, Variable],
) -> dict[int, Precision]:
    """As if the points all erred the same way."""
    if not (every := [own for step in steps for own in step.sampled.values()]):
        return {}
    errors = {name: np.zeros(variables[name].size or 1) for name in posteriors}
    for row, own in steps[-1].sampled.items():
        errors = {name: each + shares[row] * own.posteriors[name] for name, each in errors.items()}
    worst = min(every, key=lambda own: own.effective_sample_size)
    of_logs = max(own.log_evidence for own in every)
    return {0: replace(worst, posteriors=errors, log_evidence=of_logs)}


def _pooled(rows: Distribution, shares: Floats, seed: int) -> Distribution:
    assert isinstance(rows, RowGroups)
    places, parts = zip(*rows.groups, strict=True)
    own = shares[np.concatenate(places)]
    if all(isinstance(part, NormalMixture) for part in parts):
        return NormalMixture.side_by_side(parts).pooled(own, _MOST_COMPONENTS)
    if all(isinstance(part, Transformed) for part in parts):
        scores = NormalMixture.side_by_side([part.scores for part in parts])
        whole = Transformed(parts[0].transform, scores.pooled(own, scores.weights.size))
        return whole.coarse(_MOST_COMPONENTS)
    values = rows.draws(_DRAWS, np.random.default_rng(seed))
    weights = np.broadcast_to(shares / _DRAWS, values.shape)
    return WeightedDraws.of(values.reshape(-1, 1), weights.reshape(-1, 1), rows.masses)


@dataclass(frozen=True, eq=False)
class Truncated(Distribution):
    """`whole`, given that its number lies `within` a range."""

    whole: Distribution
    number: Variable
    within: Range

    @cached_property
    def _ends(self) -> tuple[Floats, Floats]:
        """The probability below the range, and in it."""
        ends = _below(self.number, self.within.low), self.within.high
        low, high = (
            self.whole.cdf([x])[0] if np.isfinite(x) else np.full(self.rows, x > 0, float)
            for x in ends
        )
        return low, high - low

    @cached_property
    def _points(self) -> WeightedDraws:
        values, weights = points_in(self.whole, self.number, self.within, 2 * POINTS[1])
        return WeightedDraws.of(values, weights / weights.sum(0))

    @property
    def rows(self) -> int:
        return self.whole.rows

    @property
    def mean(self) -> Floats:
        return self._points.mean

    @property
    def sd(self) -> Floats:
        return self._points.sd

    @property
    def size(self) -> int:
        return self.whole.size

    @property
    def masses(self) -> Mapping[float, Floats]:
        low, high = self.within
        return {m: p / self._ends[1] for m, p in self.whole.masses.items() if low <= m <= high}

    def _log_density(self, points: Floats) -> Floats:
        inside = (points >= self.within.low) & (points <= self.within.high)
        return np.where(inside, self.whole.log_density(points) - np.log(self._ends[1]), -np.inf)

    def _cdf(self, points: Floats) -> Floats:
        return ((self.whole.cdf(points) - self._ends[0]) / self._ends[1]).clip(0, 1)

    def _quantiles(self, levels: Floats) -> Floats:
        own = (self._ends[0] + levels * self._ends[1]).clip(1e-300, 1 - 1e-16)
        return self.whole.quantiles(own).clip(*self.within)

    def draws(self, count: int, rng: np.random.Generator) -> Floats:
        return self._quantiles(rng.random((count, self.rows)))
