"""What families without sufficient statistics share: weighted rows, and a climb by gradient."""

from abc import abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import ClassVar, NamedTuple, Self, TypeVar

import numpy as np
from pydantic import Field

from engine.arrays import Codes, Floats, Ints
from engine.cpd.base import CPD, Conditional, Family
from engine.cpd.documents import Amount
from engine.cpd.options import FamilyOptions
from engine.data import Batch, Layout, concatenate
from engine.errors import Notice, quoted
from engine.kernels import affine

C = TypeVar("C", bound=CPD)

_STEPS_IN_EM = 15


class GradientOptions(FamilyOptions):
    l2: Amount | None = Field(None, description="the L2 penalty.")


class ParentInputs(NamedTuple):
    """Parents, row by row, as `engine.kernels.affine` takes them."""

    codes: Codes
    values: Floats
    starts: Ints

    @classmethod
    def of(cls, node: Conditional, batch: Batch) -> Self:
        codes = batch.codes[batch.layout.slots_of(node.discrete_parents)]
        values = batch.values[batch.layout.slots_of(node.continuous_parents)]
        return cls(np.ascontiguousarray(codes.T), np.ascontiguousarray(values.T), starts(node)[:-1])

    def times(self, weights: Floats) -> Floats:
        return affine.affine(*self, np.ascontiguousarray(weights))

    def gradient(self, inputs: int, slopes: Floats) -> Floats:
        return affine.affine_gradient(*self, inputs, np.ascontiguousarray(slopes))


def starts(node: Conditional) -> Ints:
    """The input at which each discrete parent's states begin, and then the continuous parents."""
    return np.cumsum([1, *(parent.size for parent in node.discrete_parents)], dtype=np.int64)


def input_count(node: Conditional) -> int:
    return int(starts(node)[-1]) + len(node.continuous_parents)


@dataclass(frozen=True, eq=False)
class Examples:
    """Weighted rows in which a node and its parents are observed.

    trials: (inputs, 2), how often an input alone was expected to fail and to succeed.
    """

    node: Conditional
    parts: tuple[Batch, ...] = ()
    trials: Floats | float = 0.0

    def __add__(self, other: Self) -> Self:
        return replace(self, parts=self.parts + other.parts, trials=self.trials + other.trials)

    def __mul__(self, weight: float) -> Self:
        parts = tuple(part.weighted(part.row_weights * weight) for part in self.parts)
        return replace(self, parts=parts, trials=self.trials * weight)

    @cached_property
    def batch(self) -> Batch:
        return concatenate(self.parts) if self.parts else Layout(self.node.members).blank(0)

    @cached_property
    def inputs(self) -> ParentInputs:
        return ParentInputs.of(self.node, self.batch)

    @cached_property
    def outcomes(self) -> Ints:
        return self.batch.column(self.node.name).astype(np.int64)

    @cached_property
    def weight(self) -> float:
        return self.batch.total_weight + float(np.sum(self.trials))


@dataclass(frozen=True, eq=False)
class GradientFamily(Family[C, Examples]):
    """Maximises the log-likelihood less an L2 penalty over a flat vector θ, by L-BFGS."""

    options_type = GradientOptions
    most_steps: ClassVar[int] = 1000

    @abstractmethod
    def vector(self, cpd: C | None) -> Floats:
        """θ of `cpd`, or the place to start without one."""

    @abstractmethod
    def cpd_at(self, theta: Floats) -> C: ...

    @abstractmethod
    def likelihood_and_gradient(
        self, theta: Floats, examples: Examples
    ) -> tuple[float, Floats]: ...

    @property
    @abstractmethod
    def penalised_entries(self) -> Floats:
        """Like θ: 1 where the penalty applies, 0 elsewhere."""

    @property
    def bounds(self) -> tuple[Floats | float, Floats | float]:
        return -np.inf, np.inf

    @property
    def l2(self) -> float:
        stated = self.options.l2
        return float(self.prior is not None) if stated is None else stated

    @property
    def penalised(self) -> bool:
        return self.l2 > 0

    def unpenalised(self) -> Self:
        options = self.node.options.model_copy(update={"l2": 0.0})
        return replace(super().unpenalised(), node=replace(self.node, options=options))

    def summarise(self, batch: Batch) -> Examples:
        observed = batch.observed(self.node.member_names) & (batch.row_weights > 0)
        return Examples(self.node, (batch.select(Layout(self.node.members)).take(observed),))

    def objective(self, theta: Floats, examples: Examples) -> tuple[float, Floats]:
        value, gradient = self.likelihood_and_gradient(theta, examples)
        pull = self.l2 * self.penalised_entries * theta
        return value - float(pull @ theta) / 2, gradient - pull

    def estimate(self, statistics: Examples, start: C | None = None) -> C:
        # It takes a third of a second to import, and only these families need it.
        from scipy.optimize import Bounds, minimize

        family = self.for_iteration(statistics)
        weight = statistics.weight or 1.0

        def loss(theta: Floats) -> tuple[float, Floats]:
            value, gradient = family.objective(theta, statistics)
            return -value / weight, -gradient / weight

        first = np.clip(family.vector(start), *family.bounds)
        steps = self.most_steps if start is None else _STEPS_IN_EM
        options = {"maxiter": steps, "ftol": 1e-15, "gtol": 1e-9, "maxcor": 20}
        bounds = Bounds(*family.bounds)
        result = minimize(loss, first, jac=True, method="L-BFGS-B", bounds=bounds, options=options)
        return family.cpd_at(result.x)

    def log_likelihood(self, cpd: C, statistics: Examples) -> float:
        family = self.for_iteration(statistics)
        return family.likelihood_and_gradient(family.vector(cpd), statistics)[0]

    def log_prior(self, cpd: C, statistics: Examples) -> float:
        theta = self.for_iteration(statistics).vector(cpd)
        return float(-self.l2 * self.penalised_entries @ theta**2 / 2)

    def notices(self, cpd: C, statistics: Examples) -> list[Notice]:
        name = quoted(self.node.name)
        if not statistics.weight:
            message = f"No row shows {name} with all its parents, so its CPD was not fitted."
            return [Notice("unseen_configuration", message, node=cpd.name)]
        batch, found = statistics.batch, []
        unseen: Sequence[str] = [
            f"{parent.name} = {quoted(parent.states[state])}"
            for parent in (self.node.discrete_parents if batch.rows else ())
            if parent.mass_of != self.node.name
            for state in np.setdiff1d(np.arange(parent.size), batch.column(parent.name))
        ]
        if unseen:
            message = f"No row shows {name} given {', '.join(unseen[:5])}; that has no effect."
            found.append(Notice("unseen_configuration", message, node=cpd.name))
        return found
