"""From a specification and its inputs to a model."""

from collections import deque
from dataclasses import replace
from typing import Any

from engine.causal.observed import fit_observed, has_hidden_causes_of_effects
from engine.errors import Notice, abridged
from engine.formats import stored
from engine.graph.dag import edges
from engine.labels import DEFAULT_MISSING
from engine.learn.bins import quantiles_in_bins
from engine.learn.task import Fitted
from engine.learn.transforming import rows_for_transforms
from engine.learn.validation.evaluation import Evaluation, validate
from engine.model import Model
from engine.network import Network
from engine.reports.hidden_classes import described_classes
from engine.reports.report import WITHOUT_CAUSES, Fit, Lineage, Metrics, Report
from engine.reports.training import Training
from engine.reports.validation import Validation
from engine.series.learning.validation import validate_series
from engine.specs.base import FitInputs, FitSpec, Prepared
from engine.specs.finishing.drift_reference import drift_reference
from engine.specs.finishing.intervals import with_intervals
from engine.specs.finishing.soundness import require_sound
from engine.specs.inputs.training_rows import TrainingRows
from engine.specs.priors import described
from engine.steps import Steps, in_phase, unless_out_of_time
from engine.structure.fitted_scores import scores_of

_NOT_VALIDATED = Notice(
    "not_validated",
    "The `time_limit` passed before validation ended, so it has no figures.",
    option="time_limit",
)
_REPEATED = Notice(
    "dataset_repeated",
    "The base already holds this very table, so its rows now count twice.",
    option="dataset",
)
_MOST_DATASETS_KNOWN = 1000


def checked(spec: FitSpec, inputs: FitInputs) -> Prepared:
    """Refuses whatever can be refused without fitting."""
    with inputs.dataset.locating_rows():
        prepared = spec.ready(inputs)
        spec.check(prepared)
    if (
        prepared.series
        and prepared.missing not in ("available", "drop")
        and prepared.source.has_gaps
    ):
        spec.refuse_intervals("Where series have hidden cells, the")
    if spec.validation is not None:
        split = spec.validation.split(prepared)
        if prepared.series:
            deque(spec.validation.series_split().of(prepared.series.steps, spec.seed), 0)
        else:
            split.check(prepared.source)
    return prepared


def fit(spec: FitSpec, inputs: FitInputs, prepared: Prepared, lineage: Lineage) -> Steps[Model]:
    """The fit, its validation and its report. The inputs must have been `checked`."""
    task, source, learner = prepared.task, prepared.source, prepared.learner
    fitted = yield from learner(task, prepared.rows)
    notices, validation = [*prepared.notices, *fitted.notices], None
    if spec.validation is not None:
        split = spec.validation.split(prepared)
        steps: Steps[Evaluation] = validate(learner, task, source, split, fitted.network.layout)
        if series := prepared.series:
            by_time = spec.validation.series_split()
            steps = validate_series(
                learner, task, series.steps, by_time, split.target, fitted.network
            )
        found = yield from unless_out_of_time(steps)
        validation = None if found is None else Validation.of(found)
        told = {notice.code for notice in notices} & {"unlabelled_rows"}
        more = [_NOT_VALIDATED] if found is None else found.notices()
        notices += [notice for notice in more if notice.code not in told]
    network = yield from with_intervals(spec, inputs, prepared, fitted)
    observed = yield from unless_out_of_time(_observed(inputs, prepared, fitted))
    network = network.timed(timing := prepared.series.timing if prepared.series else None)
    about, base = inputs.dataset.about, inputs.base
    markers = [*about.read.missing, *(base.report.missing if base else ())]
    metrics, how = _figures(spec, inputs, prepared, fitted)
    training = _training(spec, inputs, prepared, lineage, notices)
    report = Report(
        metrics=metrics.model_copy(update={"validation": validation}),
        fit=how,
        lineage=lineage,
        warnings=abridged(notices),
        target=prepared.target,
        missing=[marker for marker in dict.fromkeys(markers) if marker not in DEFAULT_MISSING],
        training=training,
        observed=observed,
        reference=drift_reference(inputs, prepared, network, getattr(spec, "decay", 1.0)),
    )
    network = _with_ranges(network, source.ranges, keep=base is not None)
    network = _with_numbers_in_bins(network, source, task.seed)
    if source_of_graph := inputs.graph or (base and base.network):
        network = network.annotated(source_of_graph.annotations)
    model = Model(network.timed(timing), report, inputs.limits)
    require_sound(model)
    return model


def _observed(inputs: FitInputs, prepared: Prepared, fitted: Fitted) -> Steps[str | None]:
    """For effects that do not rest on the fit of latent nodes. An update lacks the old rows."""
    network, source = fitted.network, prepared.source
    if inputs.base or prepared.series or prepared.target or fitted.stopped == "time_limit":
        return None
    if not has_hidden_causes_of_effects(network):
        return None
    # Bins and transforms that were learned are not in the rows as they are read.
    measured = (node.variable for node in network.nodes.values() if not node.options.latent)
    if any(source.layout.by_name.get(own.name) != own for own in measured):
        return None
    fitting = fit_observed(
        network, source, fitted.prior, source.incomplete, prepared.task.most_bytes
    )
    found = yield from in_phase(fitting, "measured nodes")
    return stored.dumps(found).decode() if found else None


def _with_ranges(network: Network, ranges: dict[str, tuple[float, float]], keep: bool) -> Network:
    """keep: a node's own range is that of earlier rows, which still count."""
    nodes = dict(network.nodes)
    for name in ranges.keys() & nodes.keys():
        node, ends = nodes[name], ranges[name]
        if not node.options.fixed:
            seen = (*ends, *(node.options.range or ())) if keep else ends
            options = node.options.model_copy(update={"range": (min(seen), max(seen))})
            nodes[name] = replace(node, options=options)
    return Network.unchecked(nodes.values()) if ranges else network


def _with_numbers_in_bins(network: Network, source: TrainingRows, seed: int) -> Network:
    """So that a bin can stand for a number again. A node that has them keeps them."""
    lacking = (n for n in network.nodes.values() if not (n.options.within_bins or n.options.fixed))
    if not (
        binned := [node for node in lacking if node.variable.binned and node.name in source.ranges]
    ):
        return network
    rows = rows_for_transforms(source.as_numbers([node.name for node in binned]), seed)
    options = {
        node.name: node.options.model_copy(update={"within_bins": found})
        for node in binned
        if (found := quantiles_in_bins(node.variable, rows))
    }
    return network.with_options(options)


def _training(
    spec: FitSpec, inputs: FitInputs, prepared: Prepared, lineage: Lineage, notices: list[Notice]
) -> Training:
    """Adds to `notices` if the model already holds these rows."""
    spec, source = spec.resolved(inputs, []), prepared.source
    own = [member.fingerprint for member in inputs.dataset.members]
    before = inputs.base.report.how_trained if inputs.base else Training()
    kept = before if prepared.earlier_weight != 0 else Training()
    if inputs.base is not None and prepared.earlier_weight != 0:
        notices += [_REPEATED] * inputs.base.report.holds_any([*own, *lineage.dataset_ids])
    counted = prepared.missing in ("available", "drop") or (
        spec.method in WITHOUT_CAUSES and not prepared.series
    )
    return Training(
        weights=spec.weights or before.weights,
        weight_kind=spec.weight_kind if spec.weights else before.weight_kind,
        weight_scale=source.rescaling.scale if source.rescaling else 1.0,
        interventions=spec.interventions or before.interventions,
        fold_case=inputs.dataset.about.read.fold_case or before.fold_case,
        missing=prepared.missing,
        expected_counts=kept.expected_counts or (not counted and source.has_gaps),
        datasets=[*kept.datasets, *own][-_MOST_DATASETS_KNOWN:],
        guessed_states=[*before.guessed_states, *source.guessed_states],
        origin=(before.origin or inputs.base.report.fit.method) if inputs.base else spec.method,
        first_request=inputs.base.report.first_request if inputs.base else None,
        edited=inputs.base is not None and inputs.base.report.was_edited,
    )


def _figures(
    spec: FitSpec, inputs: FitInputs, prepared: Prepared, fitted: Fitted
) -> tuple[Metrics, Fit]:
    extras, earlier, weight = prepared.extras(fitted), inputs.earlier, prepared.earlier_weight
    rows = inputs.base.report.held_rows if inputs.base and weight != 0 else 0
    metrics: dict[str, Any] = {
        "log_likelihood": fitted.log_likelihood,
        "bic": fitted.bic,
        "parameters": fitted.parameters,
        "rows": inputs.dataset.about.rows,
        "rows_used": fitted.rows_used,
        "weight": fitted.weight,
        "total_rows": None if rows is None else rows + fitted.rows_used,
        "total_weight": None if weight is None else weight + fitted.weight,
        "scores": scores_of(fitted),
    }
    fit = {
        "method": spec.method,
        "prior": fitted.prior and described(fitted.prior),
        "estimate": fitted.prior and fitted.prior.estimate,
        "trace": fitted.trace,
        "stopped": fitted.stopped,
        "runs": fitted.runs or None,
        "series": (series := prepared.series) and series.report,
        "classes": described_classes(
            fitted.network.timed(series and series.timing),
            metrics["total_weight"] or fitted.weight,
            prepared.task.most_bytes,
        )
        or None,
        "pag": earlier and earlier.fit.pag,
        "unoriented": (earlier and earlier.unoriented(edges(fitted.network.parents))) or None,
    }
    return Metrics.model_validate(metrics | extras.metrics), Fit.model_validate(fit | extras.fit)
