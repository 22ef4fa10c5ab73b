"""A Gaussian node with transforms, point masses or additive labels in its family.

Its score is Normal(intercept[j] + coefficients[j] · u, sd[j]²), where u holds its continuous
parents' scores and an indicator for each state but the first of each additive label. That is a
plain `Gaussian` over other variables, so priors, intervals and updates are that family's.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np

from engine.arrays import Floats, Ints
from engine.cpd.base import CPD, Conditional, Family, Node, cannot_update, require_continuous
from engine.cpd.checks import invalid_cpd
from engine.cpd.documents import Json
from engine.cpd.forms import LinearGaussianForm
from engine.cpd.gaussian import Gaussian, GaussianDocument, GaussianFamily, GaussianOptions
from engine.cpd.parameters import Parameter
from engine.cpd.regression.moments import Moments
from engine.cpd.regression.scores import at_masses, beside_masses, gate_of, own_scores, scores_of
from engine.cpd.reshaping import Sources, source_rows
from engine.cpd.sizes import DocumentSize
from engine.cpd.updating import NO_STATISTICS, padded
from engine.data import Batch, Layout
from engine.errors import InvalidInput, Notice, quoted, suggestion
from engine.kernels import counting
from engine.variables import Variable, configurations

_FLOATS_AT_ONCE = 2**21


def needs_scores(node: Node) -> bool:
    special = any(member.transform or member.mass_of for member in node.members)
    return special or bool(node.options.additive_labels and node.discrete_parents)


@dataclass(frozen=True, eq=False)
class Regressors(Conditional):
    """The part that each parent plays. additive: the labels that only shift the mean."""

    additive: tuple[Variable, ...]

    @classmethod
    def of(cls, node: Node) -> Self:
        """Another number's companion is always additive."""
        asked, gate = node.options.additive_labels, gate_of(node)
        labels = [parent for parent in node.discrete_parents if parent != gate]
        names = [label.name for label in labels]
        for name in asked if isinstance(asked, list) else ():
            if name not in names:
                raise InvalidInput(
                    "unknown_parent",
                    f"`additive_labels` of {quoted(node.name)} names {quoted(name)}, which is not "
                    f"one of its discrete parents. {suggestion(name, names)}",
                    node=node.name,
                    option="additive_labels",
                )
        chosen = names if asked is True else asked or ()
        additive = (label for label in labels if label.mass_of or label.name in chosen)
        return cls(node.variable, node.parents, tuple(additive))

    @cached_property
    def gate(self) -> Variable | None:
        return gate_of(self)

    @cached_property
    def crossed(self) -> tuple[Variable, ...]:
        """The labels with a regression for each of their joint states."""
        return tuple(p for p in self.discrete_parents if p != self.gate and p not in self.additive)

    @cached_property
    def indicators(self) -> dict[str, tuple[Variable, int]]:
        """By their names among the coefficients."""
        return {
            f"{label.name}={label.states[state]}": (label, state)
            for label in self.additive
            for state in range(1, label.size)
        }

    @cached_property
    def plain(self) -> Conditional:
        numbers = [*(parent.name for parent in self.continuous_parents), *self.indicators]
        return Conditional(Variable(self.name), (*self.crossed, *map(Variable, numbers)))

    @cached_property
    def _layout(self) -> Layout:
        return Layout(self.plain.members)

    @property
    def rows_at_once(self) -> int:
        return max(_FLOATS_AT_ONCE // len(self.plain.members), 1)

    def rows(self, batch: Batch) -> Batch:
        """Over `plain`, whose own value is left missing."""
        rows, count = self._layout.blank(batch.rows), len(self.continuous_parents)
        rows.codes[:] = batch.codes[batch.layout.slots_of(self.crossed)]
        rows.values[:count] = scores_of(batch, self.continuous_parents)
        for out, (label, state) in zip(rows.values[count:], self.indicators.values(), strict=False):
            codes = batch.column(label.name)
            out[:] = np.where(codes < 0, np.nan, codes == state)
        return rows.weighted(batch.weights)

    @cached_property
    def by_configuration(self) -> tuple[Ints, Floats, Ints]:
        """For each joint state of all its labels: that of `crossed`, the indicators, the gate's."""
        every = Layout(self.discrete_parents).every_row()
        crossed = counting.locate(every.codes, every.layout.axes(self.crossed)).astype(np.int64)
        flags = [every.column(label.name) == state for label, state in self.indicators.values()]
        gate = every.column(self.gate.name) if self.gate else np.zeros(every.rows)
        return crossed, np.reshape(flags, (-1, every.rows)).T * 1.0, gate.astype(np.int64)

    def moved(self, parameters: Floats, node: Node, sources: Sources) -> CPD:
        """`CPD.with_parents`, from the `parameters` of a regression on these."""
        new = Regressors.of(node)
        rows = parameters[source_rows(self.crossed, new.crossed, sources)]
        intercept, zeros = rows[:, 0], np.zeros(len(rows))
        slopes = dict(zip(_numbers(self.plain), rows.T[1:-1], strict=False))
        columns = [slopes.get(parent.name, zeros) for parent in new.continuous_parents]
        shifts = {(own.name, at): slopes[name] for name, (own, at) in self.indicators.items()}
        for label in new.additive:
            states = sources.get(label.name, range(label.size))
            first, *others = (shifts.get((label.name, state), zeros) for state in states)
            intercept = intercept + first
            columns += [shift - first for shift in others]
        return with_regression(node, np.column_stack([intercept, *columns, rows[:, -1]]))


@dataclass(frozen=True, eq=False)
class ScoreMoments:
    """moments: over `Regressors.plain`. log_jacobian: what the rows' own units add."""

    moments: Moments
    log_jacobian: float = 0.0

    def __add__(self, other: Self) -> Self:
        return type(self)(self.moments + other.moments, self.log_jacobian + other.log_jacobian)

    def __mul__(self, weight: float) -> Self:
        return type(self)(self.moments * weight, self.log_jacobian * weight)


@dataclass(frozen=True, eq=False)
class ScoreGaussian(CPD):
    """base: the regression itself, over `regressors.plain`."""

    family = "gaussian"

    additive: tuple[Variable, ...]
    base: Gaussian

    @cached_property
    def regressors(self) -> Regressors:
        return Regressors(self.variable, self.parents, self.additive)

    @property
    def parameter_count(self) -> int:
        return self.base.parameter_count

    @property
    def linear_in_scores(self) -> bool:
        return True

    @cached_property
    def score_form(self) -> LinearGaussianForm:
        crossed, flags, gate = self.regressors.by_configuration
        count, rows = len(self.continuous_parents), self.base.parameters[crossed]
        intercept = rows[:, 0] + (rows[:, 1 + count : -1] * flags).sum(1)
        return LinearGaussianForm.of(
            np.where(gate, gate - 1, intercept),
            rows[:, 1 : 1 + count] * (gate == 0)[:, None],
            beside_masses(gate > 0, rows[:, -1]) if gate.any() else rows[:, -1],
        )

    @property
    def linear_gaussian(self) -> LinearGaussianForm | None:
        return None if any(member.transform for member in self.members) else self.score_form

    def normal_scores(self, batch: Batch) -> tuple[Floats, Floats]:
        pieces = batch.chunks(self.regressors.rows_at_once)
        mean, sd = np.hstack([self.base.mean_and_sd(self.regressors.rows(own)) for own in pieces])
        return at_masses(self, batch, mean, sd)

    def add_log_density(self, batch: Batch, out: Floats) -> None:
        (z, logs), (mean, sd) = own_scores(self, batch), self.normal_scores(batch)
        out += logs - ((z - mean) / sd) ** 2 / 2 - np.log(sd * np.sqrt(2 * np.pi))

    def sample(self, batch: Batch, rng: np.random.Generator) -> Floats:
        return self.value_at(batch, rng.normal(size=batch.rows))

    @property
    def statistics(self) -> ScoreMoments | None:
        return ScoreMoments(self.base.moments) if self.base.moments else None

    def check_parameters(self) -> None:
        if self.base.members != self.regressors.plain.members:
            raise invalid_cpd(self.name, "has a regression on other parents than its own")
        self.base.check_parameters()

    @cached_property
    def _documented(self) -> Gaussian:
        """With an `uncertainty` its counts were partly expected, and give no interval."""
        if self.uncertainty is None:
            return self.base
        return replace(self.base, uncertainty=self.uncertainty)

    @property
    def has_posterior(self) -> bool:
        return self._documented.has_posterior

    def draw_parameters(self, rng: np.random.Generator) -> Self:
        return replace(self, base=self._documented.draw_parameters(rng), uncertainty=None)

    def relabelled(self, variable: Variable, parents: tuple[Variable, ...]) -> Self:
        additive = tuple(parents[self.parents.index(label)] for label in self.additive)
        plain = Regressors(variable, parents, additive).plain
        base = self.base.relabelled(plain.variable, plain.parents)
        return replace(self, variable=variable, parents=parents, additive=additive, base=base)

    def with_parents(self, node: Node, sources: Sources) -> CPD:
        return self.regressors.moved(self.base.parameters, node, sources)

    def for_reordering(self, node: Node) -> Self:
        """Another state may now be the first, which has no indicator."""
        base, wanted = self.base, {parent.name: parent for parent in node.parents}
        additive = tuple(wanted[label.name] for label in self.additive)
        parents = tuple(wanted[p.name] if p in self.additive else p for p in self.parents)
        plain = Regressors(self.variable, parents, additive).plain
        # The old regressors are offset + change @ the new ones.
        change, offset = (
            np.eye(len(plain.continuous_parents) + 1),
            np.zeros(len(plain.continuous_parents) + 1),
        )
        at = len(self.continuous_parents)
        for old, new in zip(self.additive, additive, strict=True):
            full = np.vstack([-np.ones(new.size - 1), np.eye(new.size - 1)])
            places, span = (
                [*map(new.states.index, old.states[1:])],
                slice(at, at := at + new.size - 1),
            )
            change[span, span], offset[span] = full[places], np.equal(places, 0)
        if (seen := base.moments) is not None:
            back = np.linalg.inv(change)
            seen = Moments(seen.n, (seen.mean - offset) @ back.T, back @ seen.scatter @ back.T)
            diagonals = np.einsum("qii->qi", seen.scatter)
            np.abs(diagonals, out=diagonals)
        intercept = base.intercept + base.coefficients @ offset[:-1]
        slopes = base.coefficients @ change[:-1, :-1]
        moved = Gaussian(
            plain.variable, plain.parents, intercept, slopes, base.sd, seen, base.prior
        )
        return replace(self, parents=parents, additive=additive, base=moved)

    def document(self) -> Json:
        return self._documented.document()

    @property
    def document_size(self) -> DocumentSize:
        return self._documented.document_size

    def parameter_rows(self) -> Iterator[Parameter]:
        for row in self._documented.parameter_rows():
            if (shift := self.regressors.indicators.get(row.parent or "")) is None:
                yield row
            else:
                label, state = shift
                given = {**row.given, label.name: label.states[state]}
                yield row._replace(name="shift", given=given, parent=label.name)

    @classmethod
    def from_document(cls, node: Node, document: GaussianDocument, notices: list[Notice]) -> Self:
        regressors = Regressors.of(node)
        base = Gaussian.from_document(_plain_node(node, regressors), document, notices)
        own = node.variable, node.parents, regressors.additive, replace(base, uncertainty=None)
        return cls(*own, uncertainty=base.uncertainty)


def regression_of(cpd: CPD) -> Gaussian | None:
    """The rows that a Gaussian's document shows."""
    own = cpd.base if isinstance(cpd, ScoreGaussian) else cpd
    return own if isinstance(own, Gaussian) else None


def with_regression(node: Node, parameters: Floats) -> CPD:
    """The Gaussian CPD whose `regression_of` has these `parameters`."""
    parts = parameters[:, 0].copy(), parameters[:, 1:-1].copy(), parameters[:, -1].copy()
    if not needs_scores(node):
        return Gaussian(node.variable, node.parents, *parts)
    regressors = Regressors.of(node)
    base = Gaussian(regressors.plain.variable, regressors.plain.parents, *parts)
    return ScoreGaussian(node.variable, node.parents, regressors.additive, base)


def _plain_node(node: Node, regressors: Regressors) -> Node:
    options = node.options.model_copy(update={"additive_labels": None})
    return Node(regressors.plain.variable, regressors.plain.parents, node.family, None, options)


@dataclass(frozen=True, eq=False)
class ScoreGaussianFamily(Family[ScoreGaussian, ScoreMoments]):
    """held: the plain family, once an iterative fit has fixed its scale."""

    cpd_type = ScoreGaussian
    options_type = GaussianOptions
    symmetric_in_states = True
    takes_transform = True

    held: GaussianFamily | None = None

    @classmethod
    def check(cls, node: Node, max_cells: int) -> None:
        require_continuous(node)
        regressors = Regressors.of(node)
        if len({*regressors.plain.member_names}) < len(regressors.plain.members):
            raise invalid_cpd(node.name, "has a parent that is named like a label's state")
        GaussianFamily.check(_plain_node(node, regressors), max_cells)

    @cached_property
    def _regressors(self) -> Regressors:
        return Regressors.of(self.node)

    @cached_property
    def _plain(self) -> GaussianFamily:
        node, earlier = _plain_node(self.node, self._regressors), self.earlier
        fresh = GaussianFamily(node, self.prior, earlier.moments if earlier else None, self.seed)
        if self.held is None:
            return fresh
        return replace(fresh, floor=self.held.floor, assumed=self.held.assumed)

    @property
    def penalised(self) -> bool:
        return self._plain.penalised

    def unpenalised(self) -> Self:
        options = self.node.options.model_copy(update={"prior": None})
        return replace(super().unpenalised(), node=replace(self.node, options=options))

    def for_iteration(self, statistics: ScoreMoments) -> Self:
        return replace(self, held=self._plain.for_iteration(statistics.moments))

    @property
    def has_floor(self) -> bool:
        return self._plain.has_floor

    def floored_by(self, observed: ScoreMoments) -> Self:
        return replace(self, held=self._plain.floored_by(observed.moments))

    def summarise(self, batch: Batch) -> ScoreMoments:
        regressors, node = self._regressors, self.node
        counted = batch.observed(node.member_names) & (batch.row_weights > 0)
        if regressors.gate:
            counted &= batch.column(regressors.gate.name) == 0
        family, parts = batch.select(Layout(node.members)).take(counted), []
        for own in family.chunks(regressors.rows_at_once):
            rows = regressors.rows(own)
            rows.values[-1], logs = own_scores(node, own)
            parts.append(ScoreMoments(self._plain.summarise(rows), float(own.row_weights @ logs)))
        return sum(parts[1:], parts[0])

    def from_moments(self, cpd: ScoreGaussian, moments: Moments) -> ScoreMoments:
        """Within one joint state of the labels, the indicators are constant."""
        crossed, flags, gate = self._regressors.by_configuration
        count, width = len(self.node.continuous_parents), len(self._regressors.plain.members)
        width -= len(self._regressors.crossed)
        n, places = moments.n * (gate == 0), np.r_[:count, width - 1]
        means = np.column_stack([moments.mean[:, :count], flags, moments.mean[:, -1]])
        found = Moments.none(configurations(self._regressors.crossed), width)
        np.add.at(found.n, crossed, n)
        np.add.at(found.mean, crossed, means * (n / np.maximum(found.n[crossed], 1e-300))[:, None])
        gaps = means - found.mean[crossed]
        scatter = n[:, None, None] * gaps[:, :, None] * gaps[:, None, :]
        scatter[:, places[:, None], places] += moments.scatter * (gate == 0)[:, None, None]
        np.add.at(found.scatter, crossed, scatter)
        return ScoreMoments(found)

    @classmethod
    def continued(cls, node: Node, cpd: ScoreGaussian) -> tuple[Node, ScoreMoments]:
        if (seen := cpd.base.moments) is None:
            raise cannot_update(node, NO_STATISTICS)
        old, new = cpd.regressors, Regressors.of(node)
        seen = _with_columns(seen, _numbers(old.plain), _numbers(new.plain))
        parts = (padded(own, old.crossed, new.crossed) for own in (seen.n, seen.mean, seen.scatter))
        options = node.options.model_copy(update={"prior": cpd.base.prior})
        kept = cpd if cpd.members == node.members else None
        return replace(node, cpd=kept, options=options), ScoreMoments(Moments(*parts))

    def estimate(self, statistics: ScoreMoments, start: Any = None) -> ScoreGaussian:
        base = self._plain.estimate(statistics.moments)
        return ScoreGaussian(self.node.variable, self.node.parents, self._regressors.additive, base)

    def log_likelihood(self, cpd: ScoreGaussian, statistics: ScoreMoments) -> float:
        return self._plain.log_likelihood(cpd.base, statistics.moments) + statistics.log_jacobian

    def log_prior(self, cpd: ScoreGaussian, statistics: ScoreMoments) -> float:
        return self._plain.log_prior(cpd.base, statistics.moments)

    def notices(self, cpd: ScoreGaussian, statistics: ScoreMoments) -> list[Notice]:
        return self._plain.notices(cpd.base, statistics.moments)


def _numbers(node: Conditional) -> list[str]:
    return [*(parent.name for parent in node.continuous_parents), node.name]


def _with_columns(moments: Moments, old: Sequence[str], new: Sequence[str]) -> Moments:
    """The indicator of a new state was 0 in every earlier row."""
    grown, places = Moments.none(len(moments.n), len(new)), np.array([*map(new.index, old)])
    grown.n[:], grown.mean[:, places] = moments.n, moments.mean
    grown.scatter[:, places[:, None], places] = moments.scatter
    return grown
