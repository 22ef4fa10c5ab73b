"""From a specification and its inputs to a model."""

from collections import deque

from engine.causal.observed import fit_observed, has_hidden_causes_of_effects
from engine.errors import Notice, abridged
from engine.formats import stored
from engine.labels import DEFAULT_MISSING
from engine.learn.task import Fitted
from engine.learn.validation.evaluation import Evaluation, validate
from engine.model import Model
from engine.reports.report import Lineage, Report
from engine.reports.validation import Validation
from engine.series.learning.validation import validate_series
from engine.specs.base import FitInputs, FitSpec, Prepared, Validate
from engine.specs.finishing.drift_reference import drift_reference
from engine.specs.finishing.intervals import with_intervals
from engine.specs.finishing.ranges import with_numbers_in_bins, with_ranges
from engine.specs.finishing.report import metrics_and_fit, training_record
from engine.specs.finishing.soundness import require_sound
from engine.steps import Steps, in_phase, unless_out_of_time

_NOT_VALIDATED = Notice(
    "not_validated",
    "The `time_limit` passed before validation ended, so it has no figures.",
    option="time_limit",
)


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
    task, source = prepared.task, prepared.source
    fitted = yield from prepared.learner(task, prepared.rows)
    notices, validation = [*prepared.notices, *fitted.notices], None
    if spec.validation is not None:
        found = yield from unless_out_of_time(_validated(spec.validation, prepared, fitted))
        validation = None if found is None else Validation.of(found)
        told = {notice.code for notice in notices} & {"unlabelled_rows"}
        more = [_NOT_VALIDATED] if found is None else found.notices()
        notices += [notice for notice in more if notice.code not in told]
    network = yield from with_intervals(spec, inputs, prepared, fitted)
    observed = yield from unless_out_of_time(_observed(inputs, prepared, fitted))
    network = network.timed(prepared.series.timing if prepared.series else None)
    about, base = inputs.dataset.about, inputs.base
    markers = [*about.read.missing, *(base.report.missing if base else ())]
    metrics, how = metrics_and_fit(spec, inputs, prepared, fitted)
    training = training_record(spec, inputs, prepared, lineage, notices)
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
    network = with_ranges(network, source.ranges, keep=base is not None)
    network = with_numbers_in_bins(network, source, task.seed)
    if source_of_graph := inputs.graph or (base and base.network):
        network = network.annotated(source_of_graph.annotations)
    model = Model(network, report, inputs.limits)
    require_sound(model)
    return model


def _validated(asked: Validate, prepared: Prepared, fitted: Fitted) -> Steps[Evaluation]:
    learner, task, split = prepared.learner, prepared.task, asked.split(prepared)
    if series := prepared.series:
        by_time = asked.series_split()
        return validate_series(learner, task, series.steps, by_time, split.target, fitted.network)
    return validate(learner, task, prepared.source, split, fitted.network.layout)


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
