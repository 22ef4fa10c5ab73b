"""One job from its inputs to a version's content. It runs in a child, without the database."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from app.datasets.stored import StoredDataset
from app.db.tables import Json
from app.jobs.schemas import JOB_REQUEST
from app.settings import Settings
from engine.errors import Notice, quoted
from engine.formats import stored
from engine.formats.document import Graph, GraphDocument
from engine.model import Model
from engine.reports.report import Lineage, Report
from engine.specs.base import FitInputs, FitSpec
from engine.specs.fitting import fit
from engine.specs.inputs.table import table_for
from engine.steps import Steps


@dataclass(frozen=True)
class Work:
    """graph: a document. network: a stored one. origin: the `version` and `report` it is from.

    `origin` may also have `notices`, for the warnings of a refit.
    """

    job: str
    settings: Settings
    datasets: Sequence[StoredDataset]
    request: Json
    graph: Json | None = None
    network: bytes | None = None
    origin: Json = field(default_factory=dict)

    @property
    def time_limit(self) -> float:
        return min(self.request.get("time_limit") or math.inf, self.settings.max_job_seconds)

    def inputs(self, spec: FitSpec) -> FitInputs:
        limits = self.settings.limits
        table = table_for(spec, {_title(own): own for own in self.datasets}, limits)
        graph = None if self.graph is None else Graph(GraphDocument.model_validate(self.graph))
        report = Report(**self.origin["report"]) if "report" in self.origin else None
        if report and self.network is not None:
            base = Model(stored.loads(self.network), report)
            return FitInputs(limits, table, graph, base)
        return FitInputs(limits, table, graph, origin=report)


def _title(dataset: StoredDataset) -> str:
    about = dataset.about
    return f"dataset {about.id}" + (f" ({quoted(about.name)})" if about.name else "")


class Outcome(NamedTuple):
    network: bytes
    report: Report


def perform(work: Work) -> Steps[Outcome]:
    request = JOB_REQUEST.validate_python(work.request)
    inputs, ids = work.inputs(request), request.dataset_ids
    lineage = Lineage(
        job=work.job,
        dataset=ids[0],
        datasets=ids if len(ids) > 1 else None,
        request=work.request,
        base=work.origin.get("version"),
    )
    model = yield from fit(request, inputs, request.ready(inputs), lineage)
    report, most = model.report, work.settings.max_job_seconds
    report.warnings[:0] = [Notice(**own) for own in work.origin.get("notices", ())]
    unvalidated = request.validation is not None and report.metrics.validation is None
    if (report.fit.stopped == "time_limit" or unvalidated) and work.time_limit == most:
        message = f"The service lets a job run for {most:g} s (max_job_seconds)."
        report.warnings.append(Notice("job_time_limit", message, option="max_job_seconds"))
    return Outcome(stored.dumps(model.network), report)
