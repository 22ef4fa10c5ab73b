"""A proposal for the numbers that nonlinear evidence depends on, given the drawn states.

It starts as their exact posterior in the relaxed network, given all the other evidence.
Two Student's t distributions then join it: a wide one that searches the tails, and one that is
fitted to weighted draws.
"""

import math
from typing import NamedTuple

import numpy as np
from scipy.linalg import solve_triangular
from scipy.special import logsumexp

from engine.arrays import Floats
from engine.data import Batch
from engine.inference.approximate.conditioning import Conditioning
from engine.inference.approximate.cutset import Cutset
from engine.inference.approximate.weights import effective_size, mixture_shares
from engine.inference.overflow import overflow
from engine.inference.posterior_sampling import draws_given

_WIDENING = 2.0


class _StudentT(NamedTuple):
    """centre + root · t, with `root` lower triangular."""

    centre: Floats
    root: Floats
    degrees: float

    def draw(self, count: int, rng: np.random.Generator) -> Floats:
        t = rng.normal(size=(len(self.centre), count))
        t /= np.sqrt(rng.chisquare(self.degrees, count) / self.degrees)
        return self.centre[:, None] + self.root @ t

    def standardised(self, values: Floats) -> Floats:
        return solve_triangular(self.root, values - self.centre[:, None], lower=True)

    def log_density(self, values: Floats) -> Floats:
        size, degrees = len(self.centre), self.degrees
        constant = math.lgamma((degrees + size) / 2) - math.lgamma(degrees / 2)
        constant -= size / 2 * math.log(degrees * math.pi) + np.log(self.root.diagonal()).sum()
        squares = (self.standardised(values) ** 2).sum(0)
        return constant - (degrees + size) / 2 * np.log1p(squares / degrees)

    def fitted(self, values: Floats, weights: Floats) -> "_StudentT":
        """Its scale moves only as far as the draws can tell so many entries."""
        z, size = self.standardised(values), len(self.centre)
        mean, draws = z @ weights, effective_size(weights)
        gaps = z - mean[:, None]
        trust = draws / (draws + size**2 / 2 + 1)
        scatter = trust * (gaps * weights) @ gaps.T + (1 - trust) * np.eye(size)
        root = self.root @ np.linalg.cholesky(scatter)
        return _StudentT(self.centre + self.root @ mean, root, self.degrees)


class NumberProposal:
    """The importance distribution of a cutset's continuous variables."""

    def __init__(self, problem: Conditioning, cutset: Cutset) -> None:
        self._problem, self._cutset = problem, cutset
        layout = problem.network.layout
        self._slots = layout.slots_of(layout.by_name[name] for name in cutset.numbers)
        self._shares = np.ones(1)
        self._others: list[_StudentT] = []

    def draw(self, rows: Batch, rng: np.random.Generator) -> Floats:
        """Fills `rows`. Returns (components, N), their parts of the density, as logarithms.

        They are +∞ for a row whose states are impossible, which leaves it no weight.
        """
        problem, cutset = self._problem, self._cutset
        if not cutset.numbers:
            return np.zeros((1, rows.rows))
        chosen = rng.choice(len(self._shares), rows.rows, p=self._shares)
        network, planner = problem.relaxed, problem.relaxed_planner
        before, drawn = draws_given(network, planner, rows, bool(cutset.states), rng)
        values = drawn.values[self._slots]
        for at, other in enumerate(self._others, 1):
            values[:, chosen == at] = other.draw(int((chosen == at).sum()), rng)
        possible = before > -np.inf
        rows.values[self._slots] = values = np.where(possible, values, 0.0)
        exact = problem.log_joint(rows, cutset.weighed, relaxed=True)
        exact -= np.where(possible, before, 0.0)
        logs = np.array([exact, *(other.log_density(values) for other in self._others)])
        return np.where(possible, logs + np.log(self._shares)[:, None], np.inf)

    def adapt(self, rows: Batch, parts: Floats, weights: Floats) -> None:
        """Move towards the draws `rows` under `weights`, which sum to 1. parts: from `draw`."""
        if not self._cutset.numbers or any(
            rows.layout.by_name[n].masses for n in self._cutset.numbers
        ):
            return  # No Student's t gives a point mass.
        possible = parts[0] < np.inf
        values, weights = rows.values[self._slots][:, possible], weights[possible]
        if self._others:
            parts = parts[:, possible]
            self._shares = mixture_shares(parts - logsumexp(parts, 0), weights)
        elif values.shape[1] > 1:
            with np.errstate(over="ignore", invalid="ignore"):
                sds = values.std(1)
            if not (usable := np.isfinite(sds) & (sds > 0)).all():
                raise overflow(self._cutset.numbers[usable.argmin()])
            start = _StudentT(values.mean(1), np.diag(sds), 4.0 + 2 * len(sds))
            start = start.fitted(values, np.full(len(weights), 1 / len(weights)))
            self._others = [_StudentT(start.centre, _WIDENING * start.root, 3.0), start]
            self._shares = np.array([0.4, 0.2, 0.4])
        if self._others:
            self._others[-1] = self._others[-1].fitted(values, weights)
