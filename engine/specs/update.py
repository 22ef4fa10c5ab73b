"""New rows added to an earlier model, without the old rows."""

from dataclasses import replace
from functools import partial
from typing import Literal, Self

from pydantic import Field

from engine.classifiers import discriminative
from engine.classifiers.learner import ClassifierLearner
from engine.classifiers.recipe import Recipe
from engine.cpd.additive.fitting import PAIRS
from engine.cpd.options import Prior
from engine.data import Source
from engine.data.states import states_by_label
from engine.datasets.coding import CodedDataset
from engine.datasets.dataset import Dataset
from engine.errors import InvalidInput, Notice, listing, quoted
from engine.joint.learner import fit_joint
from engine.joint.regressor import RegressorLearner
from engine.joint.training import measured
from engine.labels import in_natural_order
from engine.learn import complete
from engine.learn.canonical import CanonicalLearner
from engine.learn.iterative.em import EmOptions, fit_em
from engine.learn.labelled import labelled
from engine.learn.replay import ReplayLearner
from engine.learn.task import Fitted, Learner, Task
from engine.learn.update import continuation
from engine.model import Model
from engine.reports.training import MissingPolicy, Training
from engine.series.learning.counting import fit_by_counting
from engine.series.learning.em import fit_by_em
from engine.series.learning.widening import WideningLearner
from engine.shapes import Real
from engine.specs.base import Extras, FitInputs, FitSpec, Prepared
from engine.specs.inputs.columns import Columns
from engine.specs.inputs.inheritance import inherited_options
from engine.specs.inputs.training_rows import TrainingRows
from engine.specs.parameters import check_em
from engine.specs.unused import unused_option
from engine.steps import Steps
from engine.variables import Variable

_APPROXIMATE = Notice(
    "update_approximate",
    "What earlier rows' missing values were expected to be is not revised by later rows, so this "
    "update comes near a fit by `em` on all the rows, but does not equal it.",
    option="missing",
)
_REPLAYED = Notice(
    "update_approximate",
    "Rows drawn from the base stood in for its own, so what it had not learned from those is lost. "
    "`refit` on all the rows loses nothing.",
)


class UpdateSpec(FitSpec):
    """New rows on top of a model. It keeps that model's graph and prior."""

    method: Literal["update"]
    decay: Real = Field(1.0, ge=0, le=1, description="What each old row still weighs.")
    missing: Literal["available", "drop", "em"] | None = Field(
        None,
        description="Default: `em` if the graph has hidden values, else as the base treated "
        "missing cells, and else `available`.",
    )

    def resolved(self, inputs: FitInputs, notices: list[Notice]) -> Self:
        spec = super().resolved(inputs, notices)
        return spec.model_copy(update=inherited_options(spec, inputs, notices))

    def prepare(self, inputs: FitInputs) -> Prepared:
        base = inputs.base
        assert base is not None
        if stated := [name for name in ("discretize", "kinds", "ordered") if getattr(self, name)]:
            message = f"An update keeps its base's bins, kinds and orders. Remove `{stated[0]}`."
            raise InvalidInput("unsupported_option", message, option=stated[0])
        before, nodes = base.report.how_trained, base.network.nodes.values()
        if before.fold_case:
            inputs = replace(inputs, dataset=_ignoring_case(inputs.dataset))
        columns = Columns(self, inputs)
        if not base.is_dynamic and base.planner.mixture:
            return self._by_replay(base, inputs, columns)
        for node in nodes:
            if node.options.calendar:
                columns.variables[node.name] = node.variable
            else:
                columns.add(node.variable, node.is_a_column, "base")
        as_it_was = columns.source(columns.task(nodes, None), base.report.missing)
        variables = columns.variables | _with_new_states(base, inputs, columns, as_it_was)
        task = continuation(
            base.network, variables, _prior_of(base), self.decay, inputs.limits.max_table_cells
        )
        missing, held = self._missing(task, before, as_it_was), base.report.held_weight
        used = None if missing == "em" else partial(complete.rows_counted, task, missing)
        earlier = self.decay * (held or 0.0), before.weight_scale
        source = columns.source(task, base.report.missing, used, earlier)
        decay = self.decay
        if source.rescaling is not None:
            factor = source.rescaling.earlier
            task = replace(task, earlier={n: own * factor for n, own in task.earlier.items()})
            decay *= factor
        task = replace(task, seed=self.seed, most_bytes=inputs.limits.max_inference_bytes)
        by_em, by_counts = (
            (fit_by_em, fit_by_counting) if source.series else (fit_em, complete.fit_complete)
        )
        learner: Learner = partial(by_em, options=EmOptions(restarts=1))
        if missing != "em":
            learner = partial(by_counts, missing=missing)
        elif self.missing is None and not source.has_gaps:
            learner = by_counts
        if widening := base.report.fit.widening:
            learner = WideningLearner(learner, widening)
        if decay and (before.expected_counts or (missing == "em" and source.has_gaps)):
            columns.notices.append(_APPROXIMATE)
        return Prepared(
            task,
            source,
            learner,
            columns.warnings(source),
            lambda _: Extras({}, {"widening": widening}),
            target=base.report.target,
            missing=missing,
            earlier_weight=held * decay if held is not None else None if decay else 0.0,
        )

    def _by_replay(self, base: Model, inputs: FitInputs, columns: Columns) -> Prepared:
        """A model with an auxiliary class is fitted anew, with its own draws for its old rows."""
        columns.observations_only = True
        self.refuse_intervals("This model's")
        if (held := base.report.held_weight) is None and self.decay:
            message = "The base was not fitted here, so nothing says how many rows it stands for."
            if base.report.was_edited:
                message = "The base was edited, and an update would fit it anew and undo that."
            raise InvalidInput(
                "cannot_update", f"{message} Fit all the rows together.", option="base"
            )
        for node in (node for node in base.network.nodes.values() if node.is_a_column):
            columns.add(replace(node.variable, transform=None), True, "base")
        as_it_was = columns.source(columns.task_without_edges(), base.report.missing)
        task = columns.task_without_edges(grown=_with_new_states(base, inputs, columns, as_it_was))
        weight, target = self.decay * (held or 0.0), base.report.target
        earlier = weight, base.report.how_trained.weight_scale
        used = (lambda batch: ~batch.missing(target)) if target else None
        source = columns.source(task, base.report.missing, used, earlier)
        weight *= source.rescaling.earlier if source.rescaling else 1.0
        learner = ReplayLearner(CanonicalLearner(_learner_like(base, inputs)), base.network, weight)
        notices = [*columns.warnings(source), *[_REPLAYED] * bool(weight)]
        if self.missing:
            notices.append(unused_option("missing", "on this model"))
        return Prepared(
            task,
            source,
            partial(_on_new_rows, learner, target),
            notices,
            target=target,
            earlier_weight=weight,
        )

    def _missing(self, task: Task, before: Training, rows: TrainingRows) -> MissingPolicy:
        hidden = task.latent or any(node.options.missingness_of for node in task.nodes)
        if stated := self.missing or ("em" if hidden else before.missing):
            return stated
        # A search and SGD fill their gaps too, but may have graphs that EM refuses.
        return "em" if before.expected_counts and _suits_em(task, rows) else "available"

    def check(self, prepared: Prepared) -> None:
        prepared.source.refuse_misfits(
            "Numbers, bins, ordered nodes and `fixed` families take no new states."
        )
        self._require_logarithms(prepared)
        if prepared.missing == "em":
            check_em(prepared.task, prepared.source)
        else:
            complete.check(prepared.task)


def _learner_like(base: Model, inputs: FitInputs) -> Learner:
    assert base.planner.mixture is not None
    if (target := base.report.target) not in base.planner.mixture.head or target is None:
        return fit_joint
    node = base.network.nodes[target]
    if not node.variable.discrete:
        scale = (base.report.first_request or {}).get("scale", "auto")
        pairs = PAIRS if node.options.pairs is None else node.options.pairs
        return RegressorLearner(target, scale, pairs)
    same = [own for own in discriminative.ALGORITHMS if own == node.family]
    recipe = Recipe(same[0] if same else "additive", None, node.options.l2 or 1.0)
    return ClassifierLearner(target, max_table_cells=inputs.limits.max_table_cells, recipe=recipe)


def _on_new_rows(learner: Learner, target: str | None, task: Task, source: Source) -> Steps[Fitted]:
    """The figures of a fit that read other rows too."""
    fitted = yield from learner(task, source)
    own = yield from measured(
        fitted.network, labelled(source, target)[0] if target else source, task
    )
    return replace(own, notices=fitted.notices, stopped=fitted.stopped)


def _suits_em(task: Task, rows: TrainingRows) -> bool:
    try:
        check_em(task, rows)
    except InvalidInput:
        return False
    return True


def _ignoring_case(dataset: Dataset) -> Dataset:
    read = dataset.about.read.model_copy(update={"fold_case": True})
    return replace(dataset, about=dataset.about.model_copy(update={"read": read}))


def _prior_of(base: Model) -> Prior | None:
    if (used := base.report.fit.prior) is None:
        return None
    return Prior(used.kind, used.alpha or used.ess or 0.0, base.report.fit.estimate or "mean")


def _with_new_states(
    base: Model, inputs: FitInputs, columns: Columns, source: CodedDataset
) -> dict[str, Variable]:
    fixed = (node for node in base.network.nodes.values() if node.options.fixed)
    closed = {member.node for node in fixed for member in node.members}
    grown = {}
    for name, variable in columns.variables.items():
        open_ended = variable.discrete and not (variable.binned or variable.ordered)
        if not open_ended or name in closed or name not in columns.positions:
            continue
        labels = source.unknown_labels(variable)
        states = states_by_label(labels, (), inputs.dataset.about.read.fold_case)
        if not (new := in_natural_order(set(states.values()))):
            continue
        if variable.size + len(new) > inputs.limits.max_states:
            raise InvalidInput(
                "too_many_states",
                f"The new rows would give {quoted(name)} more than {inputs.limits.max_states:,} "
                "states (max_states).",
                node=name,
                option="max_states",
            )
        wider = replace(variable, states=(*variable.states, *new))
        wider = columns.states_with_weight(wider, columns.positions[name], variable.states)
        if not (new := list(wider.states[variable.size :])):
            continue
        grown[name] = wider
        message = f"{quoted(name)} gained the state {listing(new)}, which no earlier row showed."
        columns.notices.append(Notice("new_state", message, node=name))
    return grown
