"""Runs a job in a child, and records how it goes.

The job's row is the truth. Every write is on the condition that the job is still live, so a
cancel, or a second run of the same job after a crash, can never lead to a second version.
"""

import logging
import signal
import time
from typing import Any

from sqlalchemy import select, update
from sqlalchemy.exc import OperationalError
from sqlalchemy.orm import Session, undefer

from app.datasets import service as datasets
from app.db.store import Store
from app.db.tables import LIVE_STATES, JobRow, ModelRow, now
from app.http.problems import ProblemDocument
from app.jobs.child import Child, Died
from app.jobs.pool import Closed, Pool
from app.jobs.schemas import JobProgress
from app.jobs.work import Outcome, Work
from app.models import service as models
from engine.errors import Notice
from engine.steps import Progress

MOST_CRASHES = 3
"""Of the child alone, in a row."""
MOST_ATTEMPTS = 12
"""With those that the whole service did not survive."""
GRACE_SECONDS = 10.0
_TICK = 0.2

log = logging.getLogger("dagfit")


def change_if_live(session: Session, id: str, **values: Any) -> bool:
    if values.get("state", "running") not in LIVE_STATES:
        values |= {"ended_at": now(), "graph": None, "network": None, "origin": None}
    live = update(JobRow).where(JobRow.id == id, JobRow.state.in_(LIVE_STATES))
    return session.scalar(live.values(values).returning(JobRow.id)) is not None


class Worker:
    def __init__(self, store: Store, pool: Pool) -> None:
        self._store, self._pool = store, pool

    def run(self, id: str) -> None:
        """Returns once the job has ended, however that happens."""
        crashes, failure = 0, None
        while True:
            try:
                if failure is not None:
                    self._change(id, state="failed", error=failure.model_dump())
                    return
                with self._pool.child() as child:
                    failure = self._attempt(id, child)
                if failure is None:
                    return
            except Died as death:
                if self._pool.closed.is_set():
                    self._change(id, state="queued", attempts=JobRow.attempts - 1)
                    raise Closed from None
                crashes += 1
                failure = _crashed(death.args[0]) if crashes >= MOST_CRASHES else None
            except OperationalError as error:
                log.warning("Job %s waits for the database: %s", id, error.orig)
                if self._pool.closed.wait(1):
                    raise Closed from None
            except Exception:
                log.exception("Job %s could not be run", id)
                if failure is not None:
                    raise
                detail = "The job could not be run; the service's log has the cause."
                failure = ProblemDocument.of(500, "internal_error", detail)

    def _change(self, id: str, **values: Any) -> bool:
        with self._store.database.writing() as session:
            return change_if_live(session, id, **values)

    def _attempt(self, id: str, child: Child) -> ProblemDocument | None:
        began = time.monotonic()
        with self._store.database.writing() as session:
            started = {"state": "running", "started_at": now(), "attempts": JobRow.attempts + 1}
            if not change_if_live(session, id, **started):
                return None
            row = session.scalars(select(JobRow).filter_by(id=id).options(undefer("*"))).one()
        if row.attempts > MOST_ATTEMPTS:
            detail = f"The service stopped abruptly {MOST_ATTEMPTS} times while this job ran."
            return ProblemDocument.of(500, "too_many_attempts", detail)
        dataset = datasets.stored(self._store, row.dataset)
        copies = row.graph, row.network, row.origin
        child.begin(Work(id, self._store.settings, dataset, row.request, *copies))
        answer = None
        try:
            answer = self._watch(row, child, began)
        finally:
            if answer is None:
                child.stop_work(patience=0.3)
        if isinstance(answer, Outcome):
            self._publish(row, answer, time.monotonic() - began)
            return None
        self._change(id, seconds=time.monotonic() - began)
        return answer

    def _watch(self, row: JobRow, child: Child, began: float) -> Outcome | ProblemDocument | None:
        """None if the job was ended by someone else."""
        limit = row.request.get("time_limit") or float("inf")
        values: dict[str, Any] = {"state": "running"}
        written = began
        while not isinstance(message := child.receive(_TICK), Outcome | ProblemDocument):
            if isinstance(message, Progress):
                values["progress"] = JobProgress(**vars(message)).model_dump()
            if (seconds := time.monotonic() - began) > limit + max(limit, GRACE_SECONDS):
                child.kill()
                detail = f"The fit had no result {seconds - limit:.0f} s after its `time_limit`."
                return ProblemDocument.of(422, "time_limit", detail)
            if time.monotonic() - written >= _TICK:
                written = time.monotonic()
                if not self._change(row.id, seconds=seconds, **values):
                    return None
        return message

    def _publish(self, row: JobRow, outcome: Outcome, seconds: float) -> None:
        report = outcome.report
        trace = report.fit.trace or [report.metrics.log_likelihood]
        progress = JobProgress(step=max(len(trace) - 1, 1), objective=trace[-1]).model_dump()
        with self._store.database.writing() as session:
            if change_if_live(
                session, row.id, state="succeeded", seconds=seconds, progress=progress
            ):
                report.warnings += _overtaken(session, row)
                version = models.publish(session, row.model, outcome.network, report)
                session.execute(update(JobRow).filter_by(id=row.id).values(version=version.number))


def _overtaken(session: Session, row: JobRow) -> list[Notice]:
    if row.method != "update" or row.request.get("base", "latest") != "latest" or not row.origin:
        return []
    session.execute(select(ModelRow.name).filter_by(name=row.model).with_for_update())
    base, latest = row.origin["version"]["version"], models.latest(session, row.model)
    message = (
        f"Version {latest} was made after this update of version {base} was submitted, so its "
        "rows are not in this one. Wait for each update before sending the next."
    )
    return [Notice("base_overtaken", message)] if latest > base else []


def _crashed(code: int | None) -> ProblemDocument:
    cause = signal.strsignal(-code) if code and code < 0 else f"exit code {code}"
    detail = f"The fit's process ended {MOST_CRASHES} times ({cause})."
    return ProblemDocument.of(500, "crashed", detail + " It may have run out of memory.")
