"""What a fit's report says of its figures, its method and the rows that it read."""

from typing import Any

from engine.errors import Notice
from engine.graph.dag import edges
from engine.learn.task import Fitted
from engine.reports.hidden_classes import described_classes
from engine.reports.report import WITHOUT_CAUSES, Fit, Lineage, Metrics
from engine.reports.training import Training
from engine.specs.base import FitInputs, FitSpec, Prepared
from engine.specs.priors import prior_used
from engine.structure.fitted_scores import scores_of

_REPEATED = Notice(
    "dataset_repeated",
    "The base already holds this very table, so its rows now count twice.",
    option="dataset",
)
_MOST_DATASETS_KNOWN = 1000


def training_record(
    spec: FitSpec, inputs: FitInputs, prepared: Prepared, lineage: Lineage, notices: list[Notice]
) -> Training:
    """What an update needs to read new rows alike. A repeated table adds to `notices`."""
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


def metrics_and_fit(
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
        "prior": fitted.prior and prior_used(fitted.prior),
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
