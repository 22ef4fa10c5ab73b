"""How an additive node is learned."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Annotated, Self

import numpy as np
from pydantic import Field

from engine.arrays import Floats
from engine.cpd.additive.cpd import Additive
from engine.cpd.additive.design import Design, Sums, Term
from engine.cpd.additive.fitting import PAIRS, AdditiveFit, fit_additive
from engine.cpd.additive.likelihoods import Classes, Likelihood, Normal, OrderedClasses
from engine.cpd.base import Node, require_size
from engine.cpd.gradient import GradientFamily
from engine.cpd.optimising.examples import Examples
from engine.cpd.options import FamilyOptions
from engine.cpd.regression.scores import gate_of, own_scores
from engine.data import Batch, Layout
from engine.errors import InvalidInput, quoted
from engine.kernels.families import sparse_rows

MOST_STATES = 200


class AdditiveOptions(FamilyOptions):
    pairs: Annotated[int, Field(strict=True, ge=0, le=50)] | None = Field(
        None, description=f"the most pairs of parents that get a surface. Default: {PAIRS}."
    )


@dataclass(frozen=True, eq=False)
class AdditiveFamily(GradientFamily[Additive]):
    """In an iterative fit the terms, their smoothing and the spread's shape are those of `held`.

    θ is then the sums along the axes of their priors, and for a number a shift of ln sd. Its units
    are those in which a row's log density bends by about one, which steps of one size all suit.
    """

    cpd_type = Additive
    options_type = AdditiveOptions  # type: ignore[assignment]
    takes_transform = True
    symmetric_in_states = True

    held: AdditiveFit | None = None

    @classmethod
    def check(cls, node: Node, max_cells: int) -> None:
        inputs = 1 + sum(parent.size or 10 for parent in node.parents)
        require_size(
            node,
            inputs * max(node.variable.size, 2),
            max_cells,
            "Remove parents that have many states.",
        )
        if node.variable.size > MOST_STATES:
            message = f"{quoted(node.name)} has {node.variable.size:,} states"
            message += f"; an additive node can have {MOST_STATES}."
            raise InvalidInput("too_many_states", message, node=node.name, option="family")

    @property
    def l2(self) -> float:
        return 1.0

    @property
    def penalised(self) -> bool:
        """Its smoothing is part of the model, so scores take the fit as it is."""
        return False

    def unpenalised(self) -> Self:
        return self

    def summarise(self, batch: Batch) -> Examples:
        """In memory: knots, pairs and Newton's steps all work on whole columns."""
        gate = gate_of(self.node)
        return Examples.of(self.node, batch.take(batch.column(gate.name) == 0) if gate else batch)

    def fitted(self, statistics: Examples) -> AdditiveFit:
        pairs = PAIRS if self.options.pairs is None else self.options.pairs
        return fit_additive(self.node, statistics.batch, pairs)

    def for_iteration(self, statistics: Examples) -> Self:
        return self if self.held else replace(self, held=self.fitted(statistics))

    def estimate(self, statistics: Examples, start: Additive | None = None) -> Additive:
        if self.held is None and start is None:
            return self.fitted(statistics).cpd
        family = self.for_iteration(statistics)
        assert family.held is not None
        if family.held.smoother is None or not statistics.weight:
            return start or family.held.cpd
        found = GradientFamily.estimate(family, statistics, start)
        if start is None or self.held is not None:
            return found
        return max(found, start, key=lambda cpd: self.log_likelihood(cpd, statistics))

    def log_likelihood(self, cpd: Additive, statistics: Examples) -> float:
        return float(statistics.batch.row_weights @ cpd.log_density(statistics.batch))

    @cached_property
    def _fit(self) -> AdditiveFit:
        assert self.held is not None
        return self.held

    @cached_property
    def _units(self) -> Floats:
        """Of θ, in standard deviations of the prior."""
        smoother = self._fit.smoother
        return np.append(smoother.precisions() ** -0.5 if smoother else (), 1.0)

    @cached_property
    def penalised_entries(self) -> Floats:
        return np.append(self._units[:-1] ** 2, 0.0)

    def vector(self, cpd: Additive | None) -> Floats:
        fit, own = self._fit, cpd or self._fit.cpd
        if fit.smoother is None:
            return np.zeros(1)
        values = _resampled(own, fit.cpd) / fit.unit
        values[:, 0] -= fit.centre / fit.unit
        shift = (
            own.spread.values[0, 0] - fit.cpd.spread.values[0, 0]
            if own.spread and fit.cpd.spread
            else 0.0
        )
        return np.append([fit.smoother.whitened(each) for each in values], shift) / self._units

    def cpd_at(self, theta: Floats) -> Additive:
        fit = self._fit
        if fit.smoother is None:
            return fit.cpd
        theta = theta * self._units
        values = (
            fit.unit * fit.smoother.root.times(theta[:-1].reshape(len(fit.cpd.sums.values), -1).T).T
        )
        values[:, 0] += fit.centre
        if (spread := fit.cpd.spread) is not None:
            spread = replace(
                spread, values=spread.values + theta[-1] * (np.arange(spread.design.columns) == 0)
            )
        return replace(
            fit.cpd, sums=Sums(fit.cpd.sums.design, np.ascontiguousarray(values)), spread=spread
        )

    def likelihood_and_gradient(self, theta: Floats, examples: Examples) -> tuple[float, Floats]:
        cpd, batch, fit = self.cpd_at(theta), examples.batch, self._fit
        if fit.smoother is None:
            return self.log_likelihood(cpd, examples), np.zeros(1)
        sums, likelihood = cpd.sums.at(batch), _likelihood(cpd, batch)
        gradient, of_spread = np.zeros(cpd.sums.values.shape), 0.0
        for own, slopes in zip(gradient, likelihood.slopes(sums) * batch.row_weights, strict=True):
            for span, rows in cpd.sums.design.pieces(batch):
                sparse_rows.add_sums(*rows, slopes[span], own)
        if isinstance(likelihood, Normal):
            of_spread = batch.row_weights @ (
                (likelihood.scores - sums[0]) ** 2 / likelihood.variances - 1
            )
        whitened = fit.unit * fit.smoother.root.transposed_times(gradient.T).T
        return self.log_likelihood(cpd, examples), np.append(whitened, of_spread) * self._units


def _likelihood(cpd: Additive, batch: Batch) -> Likelihood:
    if cpd.spread is not None:
        return Normal(own_scores(cpd, batch)[0], cpd.normal_scores(batch)[1] ** 2)
    outcomes = batch.column(cpd.name).astype(np.int64)
    return (
        Classes(outcomes, cpd.variable.size)
        if cpd.scored
        else OrderedClasses(outcomes, cpd.thresholds)
    )


def _resampled(cpd: Additive, like: Additive) -> Floats:
    """Its sums at the knots of another CPD of the node. A term that the other lacks is dropped."""
    design, values = like.sums.design, cpd.sums.values
    if cpd.sums.design is design:
        return values.copy()
    if cpd.scored and like.scored:
        every = np.zeros((cpd.variable.size, values.shape[1]))
        every[list(cpd.scored)] = values
        values = (every - (every[0] if len(like.scored) == 1 else every.mean(0)))[list(like.scored)]
    elif cpd.scored or like.scored:
        return like.sums.values.copy()
    found = np.zeros(like.sums.values.shape)
    found[:, 0] = values[:, 0]
    for term, span in zip(cpd.sums.design.terms, cpd.sums.design.spans, strict=True):
        alone = Sums(Design([term]), np.pad(values[:, span], ((0, 0), (1, 0))))
        for other, place in zip(design.terms, design.spans, strict=True):
            if {axis.parent.name for axis in other} == {axis.parent.name for axis in term}:
                found[:, place] = alone.at(_grid(other))
    return found


def _grid(term: Term) -> Batch:
    """A row at each of the term's values."""
    points = [
        np.unique(axis.knots, return_index=True)[1] if axis.parent.discrete else axis.knots
        for axis in term
    ]
    rows = Layout(axis.parent for axis in term).blank(int(np.prod([len(own) for own in points])))
    for axis, cells in zip(term, np.meshgrid(*points, indexing="ij"), strict=True):
        rows.column(axis.parent.name)[:] = cells.ravel()
    return rows
