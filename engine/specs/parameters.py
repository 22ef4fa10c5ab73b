"""The methods that fit the parameters of a given graph."""

from collections.abc import Iterator
from functools import partial
from typing import Literal

from pydantic import Field

from engine.cpd.registry import DEFAULT_FAMILIES
from engine.errors import InvalidInput, Notice, listing
from engine.formats.document import GraphDocument
from engine.learn import complete
from engine.learn.canonical import CanonicalLearner
from engine.learn.class_count import ClassCountLearner, Counted
from engine.learn.complete import Missing, fit_complete
from engine.learn.iterative.em import EmOptions, fit_em
from engine.learn.iterative.expectation import check_exact
from engine.learn.iterative.sgd import SgdOptions, fit_sgd
from engine.learn.task import Fitted, Learner, Task
from engine.learn.transforming import TransformingLearner, require_transformable
from engine.reports.hidden_classes import class_counts
from engine.reports.training import MissingPolicy
from engine.series.learning.counting import fit_by_counting
from engine.series.learning.em import check_exact_steps, fit_by_em
from engine.series.learning.transforming import TransformingSeriesLearner
from engine.shapes import Real, Whole
from engine.specs.base import Extras, FitInputs, FitSpec, Prepared
from engine.specs.inputs.columns import Columns
from engine.specs.inputs.series import with_calendar
from engine.specs.inputs.training_rows import TrainingRows
from engine.specs.priors import PriorChoice

MISSING_HELP = "`available`: each node uses the rows that show its family. `drop`: whole rows only."


class _GraphSpec(FitSpec):
    graph: GraphDocument

    def _along_series(self) -> Learner:
        """The learner, where the rows are steps."""
        message = f"The method `{self.method}` takes each row by itself. For series, use `em`."
        raise InvalidInput("unsupported_option", message, option="time")

    def _prepared(
        self,
        inputs: FitInputs,
        learner: Learner,
        missing: MissingPolicy | None,
        choice: PriorChoice | None = None,
        estimate: Literal["mean", "map"] = "mean",
    ) -> Prepared:
        assert inputs.graph is not None
        columns, graph = Columns(self, inputs), inputs.graph
        if columns.timing:
            learner, graph = (
                self._along_series(),
                with_calendar(graph, inputs.dataset, columns.timing),
            )
        columns.add_graph(graph)
        nodes = graph.nodes(columns.variables, inputs.limits.max_table_cells, columns.notices)
        task = columns.task(nodes, choice.prior(estimate) if choice else None)
        used = (
            partial(complete.rows_counted, task, missing) if missing and missing != "em" else None
        )
        source = columns.source(task, used=used)
        notices = [*columns.warnings(source), *_expert_notices(task)]
        if choice:
            learner = choice.around_series(learner) if columns.timing else choice.around(learner)
        if counted := [name for name, e in inputs.graph.entries.items() if e.states == "auto"]:
            learner = ClassCountLearner(learner, counted, inputs.limits.max_table_cells)
        plain = (n.family in DEFAULT_FAMILIES and not n.options.additive_labels for n in task.nodes)
        if not (columns.timing or (used and all(plain))):
            learner = CanonicalLearner(learner)
        kinds = inputs.graph.transforms_to_learn
        if kinds or any(variable.masses for variable in task.layout.continuous):
            require_transformable(task.nodes, kinds)
            transforming = TransformingSeriesLearner if columns.timing else TransformingLearner
            learner = transforming(learner, kinds)
        return Prepared(task, source, learner, notices, _extras, missing=missing, transforms=kinds)


def _extras(fitted: Fitted) -> Extras:
    tried = class_counts(fitted) if isinstance(fitted, Counted) else None
    return Extras({}, {"candidates": tried})


def _expert_notices(task: Task) -> Iterator[Notice]:
    if task.prior is None or task.prior.kind != "graph":
        return
    nodes = [family.node for family in task.families.values()]
    without = [node.name for node in nodes if not (node.cpd and node.cpd.table)]
    if len(without) == len(nodes):
        raise InvalidInput(
            "missing_cpd",
            "A `graph` prior is made of the graph's tables, but no node to be fitted has a table "
            "`cpd`. Give them, or use a `uniform` or `bdeu` prior.",
            option="prior",
        )
    if without:
        yield Notice(
            "no_expert_table",
            f"The graph has no table for {listing(without)}. A table there starts from uniform "
            "rows; any other family takes its prior or penalty on the node.",
            node=without[0],
            option="prior",
        )


class MleSpec(_GraphSpec):
    """Maximum likelihood."""

    method: Literal["mle"]
    missing: Missing = Field("available", description=MISSING_HELP)

    def prepare(self, inputs: FitInputs) -> Prepared:
        return self._prepared(inputs, partial(fit_complete, missing=self.missing), self.missing)

    def _along_series(self) -> Learner:
        return partial(fit_by_counting, missing=self.missing)

    def check(self, prepared: Prepared) -> None:
        complete.check(prepared.task)
        super().check(prepared)


class BayesianSpec(MleSpec):
    """The posterior under conjugate priors, with credible intervals."""

    method: Literal["bayesian"]  # type: ignore[assignment]
    prior: PriorChoice = PriorChoice(kind="uniform", alpha=1)
    estimate: Literal["mean", "map"] = "mean"

    def prepare(self, inputs: FitInputs) -> Prepared:
        learner = partial(fit_complete, missing=self.missing)
        return self._prepared(inputs, learner, self.missing, self.prior, self.estimate)


class EmSpec(_GraphSpec):
    """Expectation maximisation over missing cells and latent nodes, from the graph's CPDs."""

    method: Literal["em"]
    prior: PriorChoice | None = Field(None, description="Added to the expected counts.")
    max_iterations: Whole = Field(EmOptions.max_iterations, ge=1, le=1_000_000)
    tolerance: Real | None = Field(
        None,
        ge=0,
        description="Stop when a step gains less than this for each row. Default: 1e-11 up to "
        "1,000 rows, and 1e-8 beyond.",
    )
    restarts: Whole | None = Field(
        None,
        ge=1,
        le=10_000,
        description="Runs in all. Default: 8 with a latent node, and 1 without or when every "
        "node has a `cpd`.",
    )

    @property
    def _options(self) -> EmOptions:
        return EmOptions(self.max_iterations, self.tolerance, self.restarts)

    def prepare(self, inputs: FitInputs) -> Prepared:
        return self._prepared(inputs, partial(fit_em, options=self._options), "em", self.prior)

    def _along_series(self) -> Learner:
        return partial(fit_by_em, options=self._options)

    def check(self, prepared: Prepared) -> None:
        super().check(prepared)
        check_em(prepared.task, prepared.source)


def check_em(task: Task, rows: TrainingRows) -> None:
    if rows.series:
        check_exact_steps(task, rows.series.steps.select(task.layout))
    else:
        check_exact(task, rows.incomplete, rows[0])


class SgdSpec(_GraphSpec):
    """Minibatch ascent on the marginal likelihood."""

    method: Literal["sgd"]
    prior: PriorChoice | None = None
    epochs: Whole = Field(SgdOptions.epochs, ge=1, le=100_000)
    batch_size: Whole = Field(SgdOptions.batch_size, ge=1, le=10_000_000)
    learning_rate: Real = Field(SgdOptions.learning_rate, gt=0, le=1)
    samples: Whole | None = Field(
        None,
        ge=2,
        le=10_000,
        description="Draws of each row's hidden values. Default: 64, but they are summed out "
        "exactly where that costs less.",
    )

    def prepare(self, inputs: FitInputs) -> Prepared:
        options = SgdOptions(self.epochs, self.batch_size, self.learning_rate, self.samples)
        return self._prepared(inputs, partial(fit_sgd, options=options), None, self.prior)
