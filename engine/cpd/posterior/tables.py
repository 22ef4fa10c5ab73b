"""A table's chart. A row of Dirichlet counts α moves to α + √α ∘ u, where u · √α = 0."""

from collections.abc import Sequence
from functools import cached_property
from typing import TYPE_CHECKING, Any, Self

import numpy as np

from engine.arrays import Floats
from engine.cpd.posterior import margins
from engine.cpd.posterior.chart import Chart
from engine.cpd.posterior.uncertainty import JointShare

if TYPE_CHECKING:
    from engine.cpd.base import CPD

_LEAST_COUNT = 1e-8
"""A smaller count would turn negative under a probe."""


class TableChart(Chart[Floats]):
    @cached_property
    def _prior(self) -> Floats:
        """The reference prior is Jeffreys's, but never worth more than two rows."""
        own = self.cpd.table
        reference = np.full(own.p.shape, min(0.5, 2 / own.p.shape[1]))
        if own.alpha is None:
            return reference
        stated = np.maximum(own.alpha - (0.0 if own.counts is None else own.counts), 0)
        return np.where(stated.any(1, keepdims=True), stated, reference)

    @cached_property
    def alpha(self) -> Floats:
        return self.statistics + self._prior

    @cached_property
    def _roots(self) -> Floats:
        return np.where(self.alpha > 0, np.sqrt(np.maximum(self.alpha, _LEAST_COUNT)), 0.0)

    @cached_property
    def _totals(self) -> Floats:
        return (self._roots**2).sum(1, keepdims=True)

    @cached_property
    def _p(self) -> Floats:
        return self._roots**2 / self._totals

    @cached_property
    def _mirror(self) -> Floats:
        """(Q, K): the reflection I − m mᵀ takes √p to the last axis, and u to the others."""
        normal = np.sqrt(self._p)
        normal[:, -1] += 1
        return normal / np.sqrt(normal[:, -1:])

    def _by_state(self, steps: Floats) -> Floats:
        """(..., Q, K − 1) to u, (..., Q, K)."""
        moved = -self._mirror * (steps * self._mirror[:, :-1]).sum(-1, keepdims=True)
        moved[..., :-1] += steps
        return moved

    def _as_steps(self, moves: Floats) -> Floats:
        """(..., Q, K) to (..., Q, K − 1)."""
        along = (moves * self._mirror).sum(-1, keepdims=True)
        return moves[..., :-1] - along * self._mirror[:, :-1]

    @cached_property
    def _inverse_roots(self) -> Floats:
        return (self._roots > 0) / np.where(self._roots > 0, self._roots, 1.0)

    @property
    def shape(self) -> tuple[int, int]:
        return len(self.statistics), self.statistics.shape[1] - 1

    @property
    def prior_rows(self) -> Floats:
        return self._prior.sum(1)

    @property
    def probe(self) -> Floats:
        return np.full(self.shape[0], 1e-5)

    def at(self, steps: Floats) -> "CPD":
        moved = np.maximum(self._roots * (self._roots + self._by_state(steps)), 0)
        return self.cpd.with_table(moved / moved.sum(1, keepdims=True))

    def scores(self, statistics: Sequence[Floats]) -> Floats:
        counts = np.array(statistics)
        surplus = counts - counts.sum(-1, keepdims=True) * self._p
        return self._as_steps(surplus * self._inverse_roots)

    def pull_of(self, earlier: Self) -> Floats:
        counts = earlier._roots * earlier._by_state(self._unit_steps)
        return self._as_steps(counts * self._inverse_roots).transpose(1, 2, 0)

    @property
    def _unit_steps(self) -> Floats:
        rows, width = self.shape
        return np.broadcast_to(np.eye(width)[:, None], (width, rows, width))

    def intervals(self, share: JointShare) -> Floats:
        moves = self._by_state(share.root.T.reshape(share.root.shape[1], *self.shape))
        variances = (moves**2).sum(0) * (self._roots / self._totals) ** 2
        return margins.of_probability(self._p, variances, margins.LEVEL)

    @staticmethod
    def rows_of(statistics: Floats) -> Floats:
        return statistics.sum(1)

    @staticmethod
    def thinned(statistics: Floats, shares: Floats) -> Floats:
        return statistics * shares[:, None]

    @staticmethod
    def flattened(statistics: Floats) -> Floats:
        return statistics.ravel()

    @staticmethod
    def restored(cpd: Any, flat: Floats) -> Floats:
        if (flat < 0).any():
            raise ValueError("a count is negative")
        return flat.reshape(cpd.table.p.shape)
