"""Linear Gaussians: X | j, x ~ Normal(intercept[j] + coefficients[j] · x, sd[j]²).

j is one of the Q configurations of the discrete parents, and x holds the continuous ones.
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Literal, Self

import numpy as np
from pydantic import Field, StrictBool

from engine.arrays import Flags, Floats
from engine.cpd.base import (
    CPD,
    Conditional,
    Family,
    Node,
    cannot_update,
    require_continuous,
    require_size,
)
from engine.cpd.checks import require_array
from engine.cpd.documents import (
    EXPECTED_COUNTS_HELP,
    CpdDocument,
    Document,
    Interval,
    Json,
    KeyedRow,
    Label,
    Number,
    Positive,
    by_variable,
    givens,
    in_table_order,
    row_name,
)
from engine.cpd.forms import LinearGaussianForm
from engine.cpd.options import FamilyOptions
from engine.cpd.parameters import Parameter
from engine.cpd.posterior.gaussians import GaussianChart
from engine.cpd.posterior.uncertainty import Uncertainty
from engine.cpd.regression.conjugate import Conjugate, GaussianPrior, NormalInverseGamma
from engine.cpd.regression.exact_fits import FLOOR
from engine.cpd.regression.magnitudes import require_storable, require_visible_spread
from engine.cpd.regression.moments import Moments
from engine.cpd.reshaping import Sources
from engine.cpd.sizes import NUMBER_BYTES, DocumentSize, given_bytes, label_bytes
from engine.cpd.updating import NO_STATISTICS, padded
from engine.data import Batch
from engine.errors import InvalidInput, Notice, quoted, suggestion
from engine.kernels import counting, gaussian
from engine.variables import Variable, configurations

_ROWS_TO_SHOW_A_FUNCTION = 10
_NO_HIDDEN_PARENT = np.zeros(1, np.int64)


class GaussianIntervals(Document):
    intercept: Interval
    coefficients: dict[Label, Interval]
    sd: Interval


class RowMoments(Document):
    """The rows seen, over the continuous parents in the order of `parents` and then the node."""

    mean: list[Number]
    scatter: list[list[float]]


class GaussianRow(KeyedRow):
    intercept: Number
    coefficients: dict[Label, Number] = Field({}, description="By continuous parent.")
    sd: Positive
    interval: GaussianIntervals | None = Field(None, description="95%, equal-tailed.")
    moments: RowMoments | None = None


class GaussianDocument(CpdDocument):
    family: Literal["gaussian"]
    rows: list[GaussianRow]
    prior: GaussianPrior | None = Field(None, description="The prior that it was fitted under.")
    expected_counts: bool = Field(False, description=EXPECTED_COUNTS_HELP)


class GaussianOptions(FamilyOptions):
    prior: GaussianPrior | None = Field(
        None,
        description="its prior. `weak`, the Bayesian default, scales to the data. `pooled` also "
        "draws thin configurations toward the others.",
    )
    min_sd: Positive | None = Field(None, description="the least `sd` to report.")
    additive_labels: StrictBool | list[Label] | None = Field(
        None,
        description="the discrete parents that only shift its mean, or `true` for all. The others "
        "have a regression for each of their joint states.",
    )


def _regressors(node: Conditional) -> list[str]:
    return [parent.name for parent in node.continuous_parents]


@dataclass(frozen=True, eq=False)
class Gaussian(CPD):
    family = "gaussian"
    chart_type = GaussianChart

    intercept: Floats
    coefficients: Floats
    sd: Floats
    moments: Moments | None = None
    prior: GaussianPrior | None = None

    @property
    def parameter_count(self) -> int:
        return self.parameters.size

    @cached_property
    def linear_gaussian(self) -> LinearGaussianForm:
        return LinearGaussianForm.of(self.intercept, self.coefficients, self.sd, self.moments)

    @property
    def parameters(self) -> Floats:
        """(Q, continuous parents + 2): the intercept, the coefficients and sd."""
        return self.linear_gaussian.parameters

    def add_log_density(self, batch: Batch, out: Floats) -> None:
        slots = batch.layout.slots_of([*self.continuous_parents, self.variable])
        rows = counting.locate(batch.codes, batch.layout.axes(self.discrete_parents))
        gaussian.add_log_densities(
            batch.values, slots, rows, _NO_HIDDEN_PARENT, self.parameters, out.reshape(1, -1)
        )

    def sample(self, batch: Batch, rng: np.random.Generator) -> Floats:
        mean, sd = self.mean_and_sd(batch)
        return mean + sd * rng.normal(size=batch.rows)

    @property
    def statistics(self) -> Moments | None:
        return self.moments

    def check_parameters(self) -> None:
        rows, width = configurations(self.parents), len(self.continuous_parents) + 1
        require_array(self.name, "intercept", self.intercept, (rows,))
        require_array(self.name, "coefficients", self.coefficients, (rows, width - 1))
        require_array(self.name, "sd", self.sd, (rows,), positive=True)
        if seen := self.moments:
            require_array(self.name, "moments.n", seen.n, (rows,), least=0)
            require_array(self.name, "moments.mean", seen.mean, (rows, width))
            require_array(self.name, "moments.scatter", seen.scatter, (rows, width, width))
        _check_prior(self, self.prior)

    @cached_property
    def _posterior(self) -> Conjugate | None:
        if self.uncertainty is not None:
            seen = self.uncertainty.statistics if self.uncertainty.conjugate else None
        else:
            seen = self.prior and self.moments
        return GaussianChart(self, seen).posterior if seen else None

    @property
    def has_posterior(self) -> bool:
        return self._posterior is not None

    def draw_parameters(self, rng: np.random.Generator) -> Self:
        if self._posterior is None:
            return self
        return type(self)(self.variable, self.parents, *self._posterior.draw(rng))

    def relabelled(self, variable: Variable, parents: tuple[Variable, ...]) -> Self:
        prior = self.prior
        if isinstance(prior, NormalInverseGamma):
            names = {old.name: new.name for old, new in zip(self.parents, parents, strict=True)}
            means = {names[name]: mean for name, mean in prior.coefficients.items()}
            prior = prior.model_copy(update={"coefficients": means})
        return replace(self, variable=variable, parents=parents, prior=prior)

    def with_parents(self, node: Node, sources: Sources) -> CPD:
        from engine.cpd.score_gaussian import Regressors  # It builds on this.

        own = Regressors(self.variable, self.parents, ())
        return own.moved(self.parameters, node, sources)

    def document(self) -> Json:
        def named(values: list[object]) -> Json:
            slopes = dict(zip(_regressors(self), values[1:-1], strict=True))
            return {"intercept": values[0], "coefficients": slopes, "sd": values[-1]}

        keyed = zip(givens(self.discrete_parents), self.parameters.tolist(), strict=True)
        rows = [{"given": given, **named(values)} for given, values in keyed]
        own = None if self._posterior is None else self._posterior.intervals()
        intervals = self._intervals_around(self.parameters, own)
        for at, row in enumerate(rows):
            if intervals is not None:
                row["interval"] = named(intervals[at].tolist())
            if seen := self.moments:
                row["count"] = float(seen.n[at])
                row["moments"] = {
                    "mean": seen.mean[at].tolist(),
                    "scatter": seen.scatter[at].tolist(),
                }
        prior = self.prior.model_dump() if isinstance(self.prior, Document) else self.prior
        return {"rows": rows} | ({"prior": prior} if prior else {}) | self._expected_counts_field

    @cached_property
    def document_size(self) -> DocumentSize:
        rows, width = len(self.sd), len(self.continuous_parents) + 2
        bounded = self.prior is not None or self.uncertainty is not None
        numbers = width * (1 + 2 * bounded) + (width * width if self.moments else 0)
        names = (1 + bounded) * (label_bytes(self.continuous_parents) + 40)
        text = rows * (given_bytes(self.discrete_parents) + names + NUMBER_BYTES * numbers)
        return DocumentSize(
            text + sum(own.name_bytes for own in self.parents),
            rows * (12 + len(self.discrete_parents) / 2 + 1.5 * numbers),
            rows * width * bounded,
        )

    def parameter_rows(self) -> Iterator[Parameter]:
        for row in super().parameter_rows():
            yield row._replace(name="coefficient") if row.parent else row

    @classmethod
    def from_document(cls, node: Node, document: GaussianDocument, notices: list[Notice]) -> Self:
        rows = in_table_order(node.name, node.discrete_parents, document.rows)
        where = f"The coefficients of {quoted(node.name)}"
        slopes = [by_variable(node.continuous_parents, row.coefficients, where) for row in rows]
        _check_prior(node, document.prior)
        return cls(
            node.variable,
            node.parents,
            np.array([row.intercept for row in rows]),
            np.array(slopes).reshape(len(rows), len(node.continuous_parents)),
            np.array([row.sd for row in rows]),
            _moments_of(node, rows),
            document.prior,
            uncertainty=Uncertainty(stated=_stated(node, rows))
            if document.expected_counts
            else None,
        )


def _stated(node: Node, rows: list[GaussianRow]) -> Floats | None:
    given = [row.interval for row in rows if row.interval]
    if len(given) < len(rows):
        return None
    parents, where = node.continuous_parents, f"The intervals of {quoted(node.name)}"
    return np.array(
        [[own.intercept, *by_variable(parents, own.coefficients, where), own.sd] for own in given]
    )


def _moments_of(node: Node, rows: list[GaussianRow]) -> Moments | None:
    given = [row.moments for row in rows if row.moments]
    if not given:
        return None
    width = len(node.continuous_parents) + 1
    lengths = {len(part) for each in given for part in [each.mean, *each.scatter]}
    lengths |= {len(each.scatter) for each in given}
    if len(given) == len(rows) and lengths == {width}:
        scatter = np.array([each.scatter for each in given])
        if (np.einsum("qii->qi", scatter) >= 0).all() and (np.abs(scatter) < 1e300).all():
            n = np.array([row.count or 0.0 for row in rows])
            return Moments(n, np.array([each.mean for each in given]), scatter)
    raise InvalidInput(
        "bad_moments",
        f"The `moments` of {quoted(node.name)} must be in every row, with {width} means and a "
        f"{width} × {width} scatter matrix. Leave them out if they were not exported so.",
        node=node.name,
    )


def _check_prior(node: Conditional, prior: GaussianPrior | None) -> None:
    for name in prior.coefficients if isinstance(prior, NormalInverseGamma) else ():
        if name not in _regressors(node):
            raise InvalidInput(
                "unknown_parent",
                f"The prior of {quoted(node.name)} names {quoted(name)}, which is not one of its "
                f"continuous parents. {suggestion(name, _regressors(node))}",
                node=node.name,
                option="prior",
            )


@dataclass(frozen=True, eq=False)
class GaussianFamily(Family[Gaussian, Moments]):
    """Least squares with the ML variance, residual / n, or the posterior under a prior.

    floor: the least variance of an iterative fit, which takes only a prior stated on the node.
    assumed: (Q,), a higher floor where the rows that show the whole family leave no residual.
    """

    cpd_type = Gaussian
    symmetric_in_states = True
    takes_transform = True
    options_type = GaussianOptions

    floor: float | None = None
    assumed: Floats | float = 0.0

    @classmethod
    def for_node(cls, node: Node) -> type[Family[Any, Any]]:
        from engine.cpd.score_gaussian import (  # It builds on this.
            ScoreGaussianFamily,
            needs_scores,
        )

        return ScoreGaussianFamily if cls is GaussianFamily and needs_scores(node) else cls

    @classmethod
    def check(cls, node: Node, max_cells: int) -> None:
        require_continuous(node)
        _check_prior(node, cls.options_of(node).prior)
        cells = configurations(node.parents) * (len(node.continuous_parents) + 1) ** 2
        require_size(node, cells, max_cells, "Remove some of its parents.")

    @property
    def _prior(self) -> GaussianPrior | None:
        stated = self.options.prior
        if self.floor is not None:
            return None if stated == "weak" else stated
        return stated or ("weak" if self.prior else None)

    @property
    def penalised(self) -> bool:
        return self._prior is not None or self.earlier is not None

    def unpenalised(self) -> Self:
        options = self.node.options.model_copy(update={"prior": None})
        return replace(super().unpenalised(), node=replace(self.node, options=options))

    def for_iteration(self, statistics: Moments) -> Self:
        least = self.options.min_sd
        return replace(self, floor=least**2 if least else FLOOR * statistics.typical_variance)

    @property
    def has_floor(self) -> bool:
        return self.options.min_sd is None

    def floored_by(self, observed: Moments) -> Self:
        seen = observed if self.earlier is None else self.earlier + observed
        if not seen.spare_rows.any():
            return self
        # Guessed cells make the residual look as large as the whole spread.
        floor = FLOOR * seen.typical_variance
        return replace(self, floor=floor, assumed=seen.regression.exact * seen.variance)

    def summarise(self, batch: Batch) -> Moments:
        moments = moments_of(self.node, batch)
        if self.earlier is None:
            require_visible_spread(self.node, moments, batch)
        return moments

    def from_moments(self, cpd: Gaussian, moments: Moments) -> Moments:
        return moments

    @classmethod
    def continued(cls, node: Node, cpd: Gaussian) -> tuple[Node, Moments]:
        if (seen := cpd.moments) is None:
            raise cannot_update(node, NO_STATISTICS)
        old, new = cpd.discrete_parents, node.discrete_parents
        moments = Moments(*(padded(each, old, new) for each in (seen.n, seen.mean, seen.scatter)))
        options = node.options.model_copy(update={"prior": cpd.prior})
        return replace(node, cpd=cpd if old == new else None, options=options), moments

    def estimate(self, statistics: Moments, start: Gaussian | None = None) -> Gaussian:
        data = statistics if self.earlier is None else self.earlier + statistics
        if self._prior is None:
            intercept, coefficients, variance = self._maximum_likelihood(data)
        else:
            intercept, coefficients, variance = self._under_prior(self._prior, data)
        least = self.options.min_sd or math.sqrt(self.floor or 1e-300)
        sd = np.maximum(np.sqrt(variance), least)
        require_storable(self.node, intercept, coefficients, sd)
        return Gaussian(
            self.node.variable, self.node.parents, intercept, coefficients, sd, data, self._prior
        )

    def _under_prior(self, prior: GaussianPrior, data: Moments) -> tuple[Floats, Floats, Floats]:
        posterior = Conjugate.of(prior, _regressors(self.node), data).given(data)
        intercept, coefficients = posterior.rows.regression[:2]
        mode = self.floor is not None or (self.prior and self.prior.estimate == "map")
        variance = posterior.modal_variance if mode else posterior.mean_variance
        if isinstance(prior, NormalInverseGamma):
            return intercept, coefficients, variance
        # Without rows, the mean is as uncertain as it is varied among the other configurations.
        overall = data.overall_variance
        variance = np.where(data.n > 0, variance, np.maximum(variance, overall))
        # A prior that is scaled to the residual has no scale where the node is a function.
        fit, shown = data.regression, data.spare_rows > 0
        enough = data.spare_rows.sum() >= _ROWS_TO_SHOW_A_FUNCTION
        if enough and fit.exact.all() and overall and prior != "pooled":
            intercept = np.where(shown, fit.intercept, intercept)
            coefficients = np.where(shown[:, None], fit.coefficients, coefficients)
            variance = np.where(shown, data.variance, variance)
        return intercept, coefficients, variance

    def _maximum_likelihood(self, data: Moments) -> tuple[Floats, Floats, Floats]:
        fit, unseen = data.regression, data.n == 0
        variance = data.variance
        if self.floor is not None:
            variance = np.maximum(fit.residual / np.where(unseen, 1.0, data.n), self.assumed)
        elif self.options.min_sd:
            variance = np.where(fit.exact & (data.spare_rows > 0), 0.0, variance)
        if not unseen.any():
            return fit.intercept, fit.coefficients, variance
        whole = data.pooled.regression
        return (
            np.where(unseen, whole.intercept, fit.intercept),
            np.where(unseen[:, None], whole.coefficients, fit.coefficients),
            np.where(unseen, data.pooled.typical_variance, variance),
        )

    def log_likelihood(self, cpd: Gaussian, statistics: Moments) -> float:
        errors = statistics.squared_error(cpd.intercept, cpd.coefficients)
        return float(-(statistics.n * np.log(2 * np.pi * cpd.sd**2) + errors / cpd.sd**2).sum() / 2)

    def log_prior(self, cpd: Gaussian, statistics: Moments) -> float:
        total = 0.0 if self.earlier is None else self.log_likelihood(cpd, self.earlier)
        if self._prior is not None:
            prior = Conjugate.of(self._prior, _regressors(self.node), statistics)
            total += prior.log_density(cpd.intercept, cpd.coefficients, cpd.sd)
        return total

    def notices(self, cpd: Gaussian, statistics: Moments) -> list[Notice]:
        data = cpd.moments
        assert data is not None
        fit, seen = data.regression, data.n > 0
        source = "the prior" if cpd.prior else "all its rows together"
        cases = [("unseen_configuration", ~seen, f"has no rows; it is taken from {source}")]
        if cpd.prior is None:
            least = self.options.min_sd or np.sqrt(np.maximum(self.floor or 0.0, self.assumed))
            pooled = self.floor is None or np.greater(self.assumed, self.floor)
            few = seen & _too_few_rows(data) & pooled
            floored = seen & ~few & (fit.exact | (cpd.sd <= least))
            collinear = seen & ~few & (fit.rank < len(cpd.continuous_parents))
            cases += [
                (
                    "too_few_rows",
                    few,
                    "has too few rows for an sd of its own; a pooled one is used",
                ),
                ("variance_floor", floored, "shows almost no spread; its sd is held at a floor"),
                (
                    "collinear_parents",
                    collinear,
                    "has constant or collinear parents; the smallest coefficients are used",
                ),
            ]
        return [self._notice(code, rows, what) for code, rows, what in cases if rows.any()]

    def _notice(self, code: str, rows: Flags, what: str) -> Notice:
        where = ""
        if parents := self.node.discrete_parents:
            where = " " + row_name(parents, int(rows.argmax()))
            where += f" (and {rows.sum() - 1:,} more configurations)" if rows.sum() > 1 else ""
        return Notice(
            code, f"The regression of {quoted(self.node.name)}{where} {what}.", node=self.node.name
        )


def moments_of(node: Conditional, batch: Batch) -> Moments:
    """Of the rows that show the node and its parents."""
    members = [*node.continuous_parents, node.variable]
    rows = counting.locate(batch.codes, batch.layout.axes(node.discrete_parents))
    if not batch.incomplete.isdisjoint(node.member_names):
        rows[~batch.observed(node.member_names)] = -1
    found = Moments.none(configurations(node.parents), len(members))
    slots, weights = batch.layout.slots_of(members), batch.row_weights.reshape(1, -1)
    gaussian.add_moments(
        batch.values, slots, rows, _NO_HIDDEN_PARENT, weights, found.n, found.mean, found.scatter
    )
    return found


def _too_few_rows(data: Moments) -> Flags:
    """Configurations that are fitted exactly because they have no more rows than coefficients."""
    return data.regression.exact & (data.spare_rows == 0)
