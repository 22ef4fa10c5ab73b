"""One job from its inputs to a version's content. It runs in a child, without the database."""

import math
from dataclasses import dataclass, replace
from typing import NamedTuple

from app.datasets.stored import StoredDataset
from app.db.tables import Json
from app.jobs.methods.base import BaseVersion, FitInputs, JobFields, Prepared
from app.jobs.methods.priors import described
from app.jobs.schemas import JOB_REQUEST
from app.models.schemas import Fit, Lineage, Metrics, Report
from app.models.validation import Validation
from app.settings import Settings
from engine.errors import Notice, abridged
from engine.formats import stored
from engine.formats.document import Graph, GraphDocument
from engine.labels import DEFAULT_MISSING
from engine.learn.evaluation import validate
from engine.learn.task import Fitted
from engine.network import Network
from engine.steps import Steps, unless_out_of_time
from engine.structure.fitted_scores import scores_of

_NOT_VALIDATED = Notice(
    "not_validated", "The `time_limit` passed before validation ended, so it has no figures."
)


@dataclass(frozen=True)
class Work:
    """graph: a document. network: a stored one. origin: the `version` and `report` it is from."""

    job: str
    settings: Settings
    dataset: StoredDataset
    request: Json
    graph: Json | None = None
    network: bytes | None = None
    origin: Json | None = None

    @property
    def time_limit(self) -> float:
        return min(self.request.get("time_limit") or math.inf, self.settings.max_job_seconds)

    def inputs(self) -> FitInputs:
        graph = None if self.graph is None else Graph(GraphDocument.model_validate(self.graph))
        base = None
        if self.network is not None and self.origin is not None:
            base = BaseVersion(stored.loads(self.network), Report(**self.origin["report"]))
        return FitInputs(self.settings, self.dataset, graph, base)


class Outcome(NamedTuple):
    network: bytes
    report: Report


def perform(work: Work) -> Steps[Outcome]:
    request, inputs = JOB_REQUEST.validate_python(work.request), work.inputs()
    prepared = request.ready(inputs)
    task, source, learner = prepared.task, prepared.source, prepared.learner
    fitted = yield from learner(task, source)
    notices, validation = [*prepared.notices, *fitted.notices], None
    if request.validation is not None:
        split = request.validation.split(prepared)
        found = yield from unless_out_of_time(validate(learner, task, source, split))
        validation = None if found is None else Validation.of(found)
        notices += [_NOT_VALIDATED] if found is None else found.notices()

    cut_short = fitted.stopped == "time_limit" or _NOT_VALIDATED in notices
    if cut_short and work.time_limit == work.settings.max_job_seconds:
        message = f"The service lets a job run for {work.time_limit:g} s (max_job_seconds)."
        notices.append(Notice("job_time_limit", message))

    markers = [
        *work.dataset.about.read.missing,
        *(inputs.base.report.missing if inputs.base else ()),
    ]
    metrics, fit = _figures(request, prepared, fitted, work.dataset.about.rows)
    report = Report(
        metrics=metrics.model_copy(update={"validation": validation}),
        fit=fit,
        lineage=Lineage(
            job=work.job,
            dataset=work.dataset.about.id,
            request=work.request,
            base=work.origin["version"] if work.origin else None,
        ),
        warnings=abridged(notices),
        target=prepared.target,
        missing=[marker for marker in dict.fromkeys(markers) if marker not in DEFAULT_MISSING],
    )
    network = _with_ranges(fitted.network, source.ranges, keep=inputs.base is not None)
    return Outcome(stored.dumps(network), report)


def _with_ranges(network: Network, ranges: dict[str, tuple[float, float]], keep: bool) -> Network:
    """keep: a node's own range is that of earlier rows, which still count."""
    nodes = dict(network.nodes)
    for name in ranges.keys() & nodes.keys():
        node, ends = nodes[name], ranges[name]
        if not node.options.fixed:
            seen = (*ends, *(node.options.range or ())) if keep else ends
            options = node.options.model_copy(update={"range": (min(seen), max(seen))})
            nodes[name] = replace(node, options=options)
    return Network(nodes.values()) if ranges else network


def _figures(
    request: JobFields, prepared: Prepared, fitted: Fitted, rows: int
) -> tuple[Metrics, Fit]:
    extras = prepared.extras(fitted)
    metrics = {
        "log_likelihood": fitted.log_likelihood,
        "bic": fitted.bic,
        "parameters": fitted.parameters,
        "rows": rows,
        "rows_used": fitted.rows_used,
        "weight": fitted.weight,
        "scores": scores_of(fitted),
    }
    fit = {
        "method": request.method,
        "prior": fitted.prior and described(fitted.prior),
        "estimate": fitted.prior and fitted.prior.estimate,
        "trace": fitted.trace,
        "stopped": fitted.stopped,
        "runs": fitted.runs or None,
    }
    return Metrics.model_validate(metrics | extras.metrics), Fit.model_validate(fit | extras.fit)
