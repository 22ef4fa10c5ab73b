"""Scores that charge the maximised log-likelihood a price for each parameter."""

import math
from abc import abstractmethod
from collections.abc import Iterator
from functools import cached_property

import numpy as np

from engine.arrays import Flags, Floats
from engine.structure.constraints import ParentSet
from engine.structure.scores.regressions import Regressions
from engine.structure.scores.tables import TableScore
from engine.structure.subsets import products


class PenalisedLikelihood(TableScore):
    """With q configurations of its discrete parents, a node of r states has q (r − 1) parameters,
    and a continuous node with k continuous parents has q (k + 2).
    """

    suits = "any"

    @abstractmethod
    def price(self, rows: float) -> float:
        """Of one parameter, in nats."""

    def penalties(self, child: int, configurations: Floats) -> Floats:
        return configurations * (self._price * (self.sample.sizes[child] - 1))

    def local(self, child: int, parents: ParentSet) -> float:
        if self.sample.variables[child].discrete:
            return super().local(child, parents)
        configurations, slopes = self._shape(parents)
        penalty = self._price * configurations * (slopes + 2)
        return (self._regressions.local(child, parents) - penalty) * self.nat

    def sweep(self, child: int, parents: ParentSet, wanted: Flags) -> Floats:
        if self.sample.variables[child].discrete:
            return super().sweep(child, parents, wanted)
        configurations, slopes = self._shape(parents)
        signs = np.ones(len(wanted))
        signs[list(parents)], signs[child] = -1.0, 0.0
        sizes = self.sample.sizes
        parameters = configurations * (slopes + 2 + signs)
        parameters[: len(sizes)] = configurations * sizes ** signs[: len(sizes)] * (slopes + 2)
        fits = self._regressions.sweep(child, parents, wanted)
        return (fits - self._price * parameters) * self.nat

    def fill_subsets(self, child: int, wanted: Flags, scores: Floats) -> Iterator[None]:
        if self.sample.variables[child].discrete:
            yield from super().fill_subsets(child, wanted, scores)
            return
        yield from self._regressions.fill_subsets(child, wanted, scores)
        configurations = products(self.sample.sizes)
        slopes = np.bitwise_count(np.arange(len(wanted) // len(configurations)))
        parameters = np.outer(slopes + 2, configurations).ravel()
        scores[wanted] = (scores[wanted] - self._price * parameters[wanted]) * self.nat

    @cached_property
    def _price(self) -> float:
        return self.penalty * self.price(self.sample.batch.total_weight)

    def _shape(self, parents: ParentSet) -> tuple[float, int]:
        """The configurations of the discrete parents, and the number of continuous ones."""
        sizes = [float(self.sample.sizes[p]) for p in parents if p < len(self.sample.sizes)]
        return math.prod(sizes), len(parents) - len(sizes)

    @cached_property
    def _regressions(self) -> Regressions:
        return Regressions(self.sample)
