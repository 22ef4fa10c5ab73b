"""One family's M-step, and its parameters as numbers without bounds or units, to extrapolate in."""

import math
from abc import ABC, abstractmethod
from collections.abc import Mapping
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from engine.arrays import Floats
from engine.cpd.base import CPD, AnyFamily, Node
from engine.cpd.gaussian import Gaussian, GaussianFamily
from engine.cpd.options import Prior
from engine.cpd.regression.exact_fits import FLOOR
from engine.cpd.regression.moments import Moments
from engine.cpd.table import Table, TableFamily
from engine.data import Batch, Layout
from engine.variables import configurations

_COLLAPSED = 0.05
"""Of the node's typical sd."""
_MOST_LOG_SD = 5.0


class ColumnScale(NamedTuple):
    """A continuous column's mean and sd.

    least_sd: no regression of it is taken to be closer.
    """

    mean: float
    sd: float
    least_sd: float


class Estimator(ABC):
    """What accelerated EM needs of one family.

    size: the number of coordinates. family: what summarises rows for it.
    """

    size: int
    family: AnyFamily

    def __init__(self, node: Node) -> None:
        self.node = node

    @abstractmethod
    def start(self, statistics: Any) -> CPD:
        """An estimate that rules out no row."""

    @abstractmethod
    def maximise(self, statistics: Any) -> CPD: ...

    @abstractmethod
    def coordinates(self, cpd: Any) -> Floats: ...

    @abstractmethod
    def from_coordinates(self, numbers: Floats, near: Any) -> CPD: ...

    @abstractmethod
    def information(self, cpd: Any, statistics: Any) -> Floats:
        """Roughly the Fisher information of each coordinate, so that rare rows count less."""

    @abstractmethod
    def as_rows(self, statistics: Any) -> Batch:
        """Weighted rows over the family that have these statistics."""

    def hold_collapsed(self, cpd: Any) -> bool:
        """Keep later estimates from an unbounded likelihood that `cpd` nears. Says if it does."""
        return False


def estimator_for(node: Node, shown: Batch, scales: Mapping[str, ColumnScale]) -> Estimator:
    """That of a table, or of a Gaussian.

    shown: the distinct rows that the node learns from.
    """
    return _Counts(node) if node.variable.discrete else _Regressions(node, shown, scales)


class _Counts(Estimator):
    """The coordinates are √p."""

    def __init__(self, node: Node) -> None:
        super().__init__(node)
        self.size, self.family = configurations(node.members), TableFamily(node)

    def start(self, statistics: Floats) -> CPD:
        return TableFamily(self.node, Prior("bdeu", 1.0)).estimate(statistics)

    def maximise(self, statistics: Floats) -> CPD:
        return self.family.estimate(statistics)

    def coordinates(self, cpd: Table) -> Floats:
        return np.sqrt(cpd.p).ravel()

    def from_coordinates(self, numbers: Floats, near: Table) -> CPD:
        # EM never leaves a zero, so a jump must not land on one.
        p = numbers.reshape(near.p.shape) ** 2 + 1e-3 * near.p
        return Table(near.variable, near.parents, p / p.sum(1, keepdims=True))

    def information(self, cpd: Table, statistics: Floats) -> Floats:
        return 4 * statistics.sum(1).repeat(cpd.variable.size)

    def as_rows(self, statistics: Floats) -> Batch:
        return Layout(self.node.members).every_row().weighted(statistics.ravel())


class _Regressions(Estimator):
    """The coordinates are the standardised regressions, and the logarithms of their sds.

    Where the rows that show a configuration lie on a line, the likelihood has no maximum, and
    the variance is kept to what `regression.exact_fits` assumes. If they are too few to miss a
    line, other rows may still tell the variance, so it is only held once EM heads for zero.
    """

    family: GaussianFamily

    def __init__(self, node: Node, shown: Batch, scales: Mapping[str, ColumnScale]) -> None:
        super().__init__(node)
        self._own = scales[node.name]
        parents = [scales[parent.name][:2] for parent in node.continuous_parents]
        self._means, self._sds = np.array(parents).reshape(-1, 2).T
        self.size = configurations(node.parents) * (len(parents) + 2)
        self.family = GaussianFamily(node, floor=self._own.least_sd**2)
        seen = self.family.summarise(shown)
        exact, self._thin = seen.regression.exact, seen.spare_rows == 0
        if parents:
            # Copies of a row make no line harder to fit.
            self._thin |= self.family.summarise(shown.weighted(None)).spare_rows == 0
        self._typical = self._own.sd if exact.all() else math.sqrt(seen.typical_variance)
        self._least = np.where(exact & ~self._thin, np.sqrt(seen.variance), 0.0)
        if not self._thin.all():
            # The floor that a fit by EM will have, so that its score is this one.
            self.family = GaussianFamily(node, floor=FLOOR * seen.typical_variance)
        self._least = self._least.clip(math.sqrt(self.family.floor or 0.0))

    def start(self, statistics: Moments) -> CPD:
        return self.maximise(statistics)

    def maximise(self, statistics: Moments) -> CPD:
        cpd = self.family.estimate(statistics)
        return replace(cpd, sd=np.maximum(cpd.sd, self._least))

    def hold_collapsed(self, cpd: Gaussian) -> bool:
        collapsed = self._thin & (cpd.sd < _COLLAPSED * self._typical)
        self._least[collapsed] = self._typical
        return bool(collapsed.any())

    def coordinates(self, cpd: Gaussian) -> Floats:
        mean, sd, _ = self._own
        level = cpd.intercept + (cpd.coefficients * self._means).sum(1) - mean
        slopes = cpd.coefficients * self._sds
        return np.concatenate([level / sd, slopes.ravel() / sd, np.log(cpd.sd / sd)])

    def from_coordinates(self, numbers: Floats, near: Gaussian) -> CPD:
        mean, sd, _ = self._own
        level, slopes, log_sd = np.split(numbers, [len(near.sd), self.size - len(near.sd)])
        slopes = slopes.reshape(near.coefficients.shape) * sd / self._sds
        intercept = level * sd + mean - (slopes * self._means).sum(1)
        spread = np.maximum(sd * np.exp(np.minimum(log_sd, _MOST_LOG_SD)), self._least)
        return Gaussian(near.variable, near.parents, intercept, slopes, spread)

    def information(self, cpd: Gaussian, statistics: Moments) -> Floats:
        precision = statistics.n * (self._own.sd / cpd.sd) ** 2
        return np.concatenate([precision, precision.repeat(len(self._sds)), 2 * statistics.n])

    def as_rows(self, statistics: Moments) -> Batch:
        values, weights = statistics.sigma_points()
        states = Layout(self.node.discrete_parents).every_row().codes
        layout = Layout(
            [*self.node.discrete_parents, *self.node.continuous_parents, self.node.variable]
        )
        return Batch(layout, states.repeat(2 * len(values), 1), values, weights)
