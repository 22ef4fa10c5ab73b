"""New rows added to an earlier model, without the old rows."""

from dataclasses import replace
from functools import partial
from typing import Literal, Self

from pydantic import Field

from engine.cpd.options import Prior
from engine.data.states import states_by_label
from engine.datasets.coding import CodedDataset
from engine.datasets.dataset import Dataset
from engine.errors import InvalidInput, Notice, listing, quoted
from engine.labels import in_natural_order
from engine.learn import complete
from engine.learn.em import EmOptions, fit_em
from engine.learn.expectation import check_exact
from engine.learn.task import Learner, Task
from engine.learn.update import continuation
from engine.model import Model
from engine.reports.training import MissingPolicy, Training
from engine.shapes import Real
from engine.specs.base import FitInputs, FitSpec, Prepared
from engine.specs.columns import Columns
from engine.specs.inheritance import inherited_options
from engine.variables import Variable

_APPROXIMATE = Notice(
    "update_approximate",
    "What earlier rows' missing values were expected to be is not revised by later rows, so this "
    "update comes near a fit by `em` on all the rows, but does not equal it.",
    option="missing",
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
        if self.discretize or self.kinds:
            message = "An update keeps its base's bins and kinds. Remove `discretize` and `kinds`."
            raise InvalidInput(
                "unsupported_option", message, option="discretize" if self.discretize else "kinds"
            )
        before, nodes = base.report.how_trained, base.network.nodes.values()
        if before.fold_case:
            inputs = replace(inputs, dataset=_ignoring_case(inputs.dataset))
        columns = Columns(self, inputs)
        for node in nodes:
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
        learner: Learner = partial(fit_em, options=EmOptions(restarts=1))
        if missing != "em":
            learner = partial(complete.fit_complete, missing=missing)
        elif self.missing is None and not source.incomplete:
            learner = complete.fit_complete
        if decay and (before.expected_counts or (missing == "em" and source.incomplete)):
            columns.notices.append(_APPROXIMATE)
        return Prepared(
            task,
            source,
            learner,
            columns.warnings(source),
            target=base.report.target,
            missing=missing,
            earlier_weight=held * decay if held is not None else None if decay else 0.0,
        )

    def _missing(self, task: Task, before: Training, rows: CodedDataset) -> MissingPolicy:
        hidden = task.latent or any(node.options.missingness_of for node in task.nodes)
        if stated := self.missing or ("em" if hidden else before.missing):
            return stated
        # A search and SGD fill their gaps too, but may have graphs that EM refuses.
        return "em" if before.expected_counts and _suits_em(task, rows) else "available"

    def check(self, prepared: Prepared) -> None:
        prepared.source.refuse_misfits("Numbers, bins and `fixed` families take no new states.")
        self._require_logarithms(prepared)
        if prepared.missing == "em":
            check_exact(prepared.task, prepared.source.incomplete, prepared.source[0])
        else:
            complete.check(prepared.task)


def _suits_em(task: Task, rows: CodedDataset) -> bool:
    try:
        check_exact(task, rows.incomplete, rows[0])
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
    closed = {name for node in fixed for name in node.member_names}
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
