"""What families without sufficient statistics share: a climb by gradient over their rows."""

from abc import abstractmethod
from dataclasses import dataclass, replace
from functools import partial
from typing import ClassVar, Self, TypeVar

import numpy as np
from pydantic import Field

from engine.arrays import Floats, Ints
from engine.cpd.base import CPD, Family
from engine.cpd.documents import Amount
from engine.cpd.optimising.examples import Examples, StreamedExamples, input_count, starts
from engine.cpd.optimising.lbfgs import minimised
from engine.cpd.options import FamilyOptions
from engine.data import Batch
from engine.errors import Notice, quoted

C = TypeVar("C", bound=CPD)

_STEPS_IN_EM = 15


class GradientOptions(FamilyOptions):
    l2: Amount | None = Field(None, description="the L2 penalty.")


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
    def likelihood_and_gradient(self, theta: Floats, examples: Examples) -> tuple[float, Floats]:
        """Of one block of the rows. Both are added up over the blocks."""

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
        return StreamedExamples.of(self.node, batch)

    def _of_all_blocks(self, theta: Floats, examples: Examples) -> tuple[float, Floats]:
        blocks = examples.by_block(partial(self.likelihood_and_gradient, theta))
        value, gradient = next(blocks)
        for more, slope in blocks:
            value, gradient = value + more, gradient + slope
        return value, gradient

    def objective(self, theta: Floats, examples: Examples) -> tuple[float, Floats]:
        value, gradient = self._of_all_blocks(theta, examples)
        pull = self.l2 * self.penalised_entries * theta
        return value - float(pull @ theta) / 2, gradient - pull

    def estimate(self, statistics: Examples, start: C | None = None) -> C:
        family = self.for_iteration(statistics)
        weight = statistics.weight or 1.0

        def loss(theta: Floats) -> tuple[float, Floats]:
            value, gradient = family.objective(theta, statistics)
            return -value / weight, -gradient / weight

        steps = self.most_steps if start is None else _STEPS_IN_EM
        return family.cpd_at(minimised(loss, family.vector(start), family.bounds, steps))

    def log_likelihood(self, cpd: C, statistics: Examples) -> float:
        family = self.for_iteration(statistics)
        return family._of_all_blocks(family.vector(cpd), statistics)[0]

    def log_prior(self, cpd: C, statistics: Examples) -> float:
        theta = self.for_iteration(statistics).vector(cpd)
        return float(-self.l2 * self.penalised_entries @ theta**2 / 2)

    def notices(self, cpd: C, statistics: Examples) -> list[Notice]:
        name = quoted(self.node.name)
        if not statistics.weight:
            message = f"No row shows {name} with all its parents, so its CPD was not fitted."
            return [Notice("unseen_configuration", message, node=cpd.name)]
        if not (unseen := self._unseen_states(statistics)):
            return []
        message = f"No row shows {name} given {', '.join(unseen[:5])}; that has no effect."
        return [Notice("unseen_configuration", message, node=cpd.name)]

    def _unseen_states(self, examples: Examples) -> list[str]:
        parents, firsts = self.node.discrete_parents, starts(self.node)[:-1]

        def rows_by_input(block: Examples) -> Ints:
            inputs = block.batch.codes[: len(parents)] + firsts[:, None]
            return np.bincount(inputs.ravel(), minlength=input_count(self.node))

        rows = sum(examples.by_block(rows_by_input), np.zeros(input_count(self.node), np.int64))
        return [
            f"{parent.name} = {quoted(parent.states[state])}"
            for parent, first in zip(parents, firsts, strict=True)
            if rows.any() and parent.mass_of != self.node.name
            for state in np.flatnonzero(rows[first : first + parent.size] == 0)
        ]
