"""Writes to a job's row, which is the truth about it.

Each is on the condition that the job is still live, so a cancel, or a second run of the same job
after a crash, can never lead to a second version.
"""

from typing import Any

from sqlalchemy import select, update
from sqlalchemy.orm import Session

from app.db.tables import LIVE_STATES, JobRow, ModelRow, now
from app.jobs.schemas import JobProgress
from app.jobs.work import Outcome
from app.models import service as models
from engine.errors import Notice


def change_if_live(session: Session, id: str, by: str | None = None, **values: Any) -> bool:
    """by: a worker. Nothing changes if the job has been taken from it."""
    if values.get("state", "running") not in LIVE_STATES:
        values |= {"ended_at": now(), "graph": None, "network": None, "origin": None}
    live = update(JobRow).where(JobRow.id == id, JobRow.state.in_(LIVE_STATES))
    if by is not None:
        live = live.where(JobRow.worker == by)
    changed = live.values(values).returning(JobRow.id)
    return session.scalar(changed, execution_options={"synchronize_session": False}) is not None


def publish(session: Session, row: JobRow, outcome: Outcome, seconds: float) -> bool:
    """The job's success and its version are one transaction."""
    report = outcome.report
    trace = report.fit.trace or [report.metrics.log_likelihood]
    progress = JobProgress(step=max(len(trace) - 1, 1), objective=trace[-1]).model_dump()
    values = {"state": "succeeded", "seconds": seconds, "progress": progress}
    if not change_if_live(session, row.id, row.worker, **values):
        return False
    report = report.model_copy(update={"warnings": [*report.warnings, *_overtaken(session, row)]})
    version = models.publish(session, row.model, outcome.network, report)
    session.execute(update(JobRow).filter_by(id=row.id).values(version=version.number))
    return True


def _overtaken(session: Session, row: JobRow) -> list[Notice]:
    if row.method != "update" or row.request.get("base", "latest") != "latest" or not row.origin:
        return []
    session.execute(select(ModelRow.name).filter_by(name=row.model).with_for_update())
    base, latest = row.origin["version"]["version"], models.latest(session, row.model)
    message = (
        f"Version {latest} was made after this update of version {base} was submitted, so its "
        "rows are not in this one. Wait for each update before sending the next."
    )
    return [Notice("base_overtaken", message, option="base")] if latest > base else []
