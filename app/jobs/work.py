"""One job from its inputs to a version's content. It runs in a child, without the database."""

import math
from dataclasses import dataclass
from typing import NamedTuple

from app.datasets.stored import StoredDataset
from app.db.tables import Json
from app.jobs.schemas import JOB_REQUEST
from app.settings import Settings
from engine.errors import Notice
from engine.formats import stored
from engine.formats.document import Graph, GraphDocument
from engine.model import Model
from engine.reports.report import Lineage, Report
from engine.specs.base import FitInputs
from engine.specs.fitting import fit
from engine.steps import Steps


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
        report = self.origin and Report(**self.origin["report"])
        if report and self.network is not None:
            base = Model(stored.loads(self.network), report)
            return FitInputs(self.settings.limits, self.dataset, graph, base)
        return FitInputs(self.settings.limits, self.dataset, graph, origin=report or None)


class Outcome(NamedTuple):
    network: bytes
    report: Report


def perform(work: Work) -> Steps[Outcome]:
    request, inputs = JOB_REQUEST.validate_python(work.request), work.inputs()
    lineage = Lineage(
        job=work.job,
        dataset=work.dataset.about.id,
        request=work.request,
        base=work.origin["version"] if work.origin else None,
    )
    model = yield from fit(request, inputs, request.ready(inputs), lineage)
    report, most = model.report, work.settings.max_job_seconds
    unvalidated = request.validation is not None and report.metrics.validation is None
    if (report.fit.stopped == "time_limit" or unvalidated) and work.time_limit == most:
        message = f"The service lets a job run for {most:g} s (max_job_seconds)."
        report.warnings.append(Notice("job_time_limit", message, option="max_job_seconds"))
    return Outcome(stored.dumps(model.network), report)
