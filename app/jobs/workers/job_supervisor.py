"""Runs a job in a child, within its limits, and records how it goes."""

import logging
import signal
import time
from collections.abc import Callable
from contextlib import suppress
from typing import Any, TypeVar

from sqlalchemy import select
from sqlalchemy.exc import DBAPIError
from sqlalchemy.orm import Session, undefer

from app.datasets import service as datasets
from app.db.outages import is_outage
from app.db.store import Store
from app.db.tables import JobRow, now
from app.http.problems import ProblemDocument
from app.jobs.queue import Queue
from app.jobs.records import change_if_live, publish
from app.jobs.schemas import JobProgress
from app.jobs.work import Outcome, Work
from app.jobs.workers.fit_process import FitProcess
from app.jobs.workers.job_memory import JobMemory, Share
from app.jobs.workers.process_pool import Closed, ProcessPool
from app.processes.child import Died, Stopwatch
from app.telemetry.metrics import JOB_SECONDS
from engine.steps import Progress

T = TypeVar("T")

MOST_FAULTS = 3
"""Crashes of the child, or failures to reach the rows or the cluster, in a row."""
MOST_ATTEMPTS = 12
"""With those that the whole worker did not survive."""
GRACE_SECONDS = 10.0
COMPILING = "compiling kernels"
_SECONDS_BETWEEN_LOOKS = 0.05
_SECONDS_BETWEEN_WRITES = 0.2

log = logging.getLogger("dagfit")


class JobSupervisor:
    def __init__(self, store: Store, pool: ProcessPool, queue: Queue) -> None:
        self._store, self._pool, self._queue = store, pool, queue
        self._memory = JobMemory(store.settings.bytes_for_all_jobs)

    def run(self, id: str) -> None:
        """Returns once the job has ended, however that happens, or has gone to another worker."""
        with self._memory.share() as share:
            self._run(id, share)

    def _run(self, id: str, share: Share) -> None:
        faults = 0
        while True:
            stopwatch = Stopwatch()
            try:
                row, answer = self._attempt(id, share, stopwatch)
                seconds = stopwatch.seconds(paused=False)
                if row is None:
                    return
                published = isinstance(answer, Outcome) and self._publish(row, answer, seconds)
                _report(row, answer, published, seconds)
                if published:
                    return
            except Exception:
                log.exception("Job %s could not be run", id)
                detail = "The job could not be run; the service's log has the cause."
                self._end(id, None, ProblemDocument.of(500, "internal_error", detail), None)
                return
            if isinstance(answer, ProblemDocument):
                passing = answer.code == "crashed" or answer.status == 503
                if passing and (faults := faults + 1) < MOST_FAULTS:
                    self._pool.closed.wait(2**faults if answer.status == 503 else 0)
                elif self._end(id, self._queue.name, answer, seconds):
                    return
            if share.rival:
                self._wait_for_room(id, share.rival)
            # A frozen worker that wakes may have written its name over ours. The queue decides.
            if self._queue.name not in self._patiently(lambda: self._queue.claims(id)):
                return

    def _wait_for_room(self, id: str, rival: Share) -> None:
        """It keeps its slot meanwhile. Giving way is not held against the job."""
        log.info("Job %s waits for the memory that another job holds", id)
        ours = self._note(id, state="queued", attempts=JobRow.attempts - 1, progress=None)
        while ours and not rival.ended.wait(_SECONDS_BETWEEN_WRITES):
            if self._pool.closed.is_set():
                raise Closed
            ours = self._note(id, state="queued")

    def _patiently(self, action: Callable[[], T]) -> T:
        """Waits for a database that is down or full, so that no finished fit is lost to that."""
        waited = False
        while True:
            try:
                return action()
            except DBAPIError as error:
                if not is_outage(error):
                    raise
                if not waited:
                    log.warning("A job waits for the database: %s", error.orig)
                waited = True
            if self._pool.closed.wait(0.5):
                raise Closed

    def _write(self, action: Callable[[Session], T]) -> T:
        def once() -> T:
            with self._store.database.writing() as session:
                return action(session)

        return self._patiently(once)

    def _publish(self, row: JobRow, outcome: Outcome, seconds: float) -> bool:
        return self._write(lambda session: publish(session, row, outcome, seconds))

    def _end(self, id: str, by: str | None, error: ProblemDocument, seconds: float | None) -> bool:
        values = {"state": "failed", "error": error.model_dump(), "seconds": seconds}
        return self._write(lambda session: change_if_live(session, id, by, **values))

    def _claim(self, session: Session, id: str) -> JobRow | None:
        values = {"started_at": now(), "attempts": JobRow.attempts + 1, "progress": None}
        if not change_if_live(
            session, id, None, state="running", worker=self._queue.name, **values
        ):
            return None
        return session.scalars(select(JobRow).filter_by(id=id).options(undefer("*"))).one()

    def _attempt(
        self, id: str, share: Share, stopwatch: Stopwatch
    ) -> tuple[JobRow | None, Outcome | ProblemDocument | None]:
        """No row if the job has ended. No answer if it was cancelled, taken away or gave way."""
        share.rival = None
        with self._pool.child() as child:
            if (row := self._write(lambda session: self._claim(session, id))) is None:
                return None, None
            if row.attempts > MOST_ATTEMPTS:
                detail = f"Its worker died each of the {MOST_ATTEMPTS} times that the job ran."
                return row, ProblemDocument.of(500, "too_many_attempts", detail)
            log.info("Job %s started", id, extra={"fields": _fields(row)})
            ids = row.datasets or [row.dataset]
            tables = self._patiently(lambda: [datasets.stored(self._store, own) for own in ids])
            copies = row.graph, row.network, row.origin or {}
            child.send(work := Work(id, self._store.settings, tables, row.request, *copies))
            try:
                return row, self._watch(work, child, share, stopwatch)
            except Died as death:
                if not self._pool.closed.is_set():
                    return row, _crashed(death.code)
            except BaseException:
                child.kill()
                raise
            finally:
                share.taken = 0
        # An orderly stop is not held against the job.
        self._note(id, state="queued", attempts=JobRow.attempts - 1)
        raise Closed

    def _watch(
        self, work: Work, child: FitProcess, share: Share, stopwatch: Stopwatch
    ) -> Outcome | ProblemDocument | None:
        progress, written = JobProgress(), time.monotonic()
        before = stopwatch.seconds(paused=False)
        while isinstance(message := child.receive(_SECONDS_BETWEEN_LOOKS), Progress | None):
            if message is not None:
                progress = JobProgress(**vars(message))
            seconds, taken = stopwatch.seconds(paused=child.compiling), child.bytes_taken
            refusal = _past_a_limit(work, seconds - before, taken)
            if refusal or self._memory.must_give_way(share, taken):
                child.kill()
                return refusal
            if time.monotonic() - written >= _SECONDS_BETWEEN_WRITES:
                shown = progress.model_dump() | ({"phase": COMPILING} if child.compiling else {})
                if not self._note(work.job, seconds=seconds, progress=shown):
                    child.kill()
                    return None
                written = time.monotonic()
        return message

    def _note(self, id: str, **values: Any) -> bool:
        """False if the job is no longer ours to run. A fit goes on while the database is away."""
        with suppress(DBAPIError), self._store.database.writing() as session:
            if not change_if_live(session, id, self._queue.name, **values):
                return False
        return True


def _fields(row: JobRow) -> dict[str, Any]:
    return {"model": row.model, "method": row.method, "attempt": row.attempts}


def _report(row: JobRow, answer: object, published: bool, seconds: float) -> None:
    """One run's end. It is `abandoned` if the job was cancelled, taken over, or gave way."""
    fields = _fields(row) | {"seconds": round(seconds, 6)}
    if isinstance(answer, ProblemDocument):
        fields |= {"outcome": "failed", "code": answer.code}
        log.warning("Job %s failed: %r", row.id, answer.detail, extra={"fields": fields})
    else:
        fields["outcome"] = "succeeded" if published else "abandoned"
        log.info("Job %s %s", row.id, fields["outcome"], extra={"fields": fields})
    JOB_SECONDS.labels(row.method, fields["outcome"]).observe(seconds)


def _past_a_limit(work: Work, seconds: float, taken: int) -> ProblemDocument | None:
    if taken > (most := work.settings.max_job_bytes):
        detail = (
            f"The fit ran out of memory: it took more than {most:,} bytes (max_job_bytes). Use "
            "fewer rows, columns or parents, or raise that setting."
        )
        return ProblemDocument.of(422, "out_of_memory", detail)
    limit, longest = work.time_limit, work.settings.max_job_seconds
    if seconds > min(limit + max(limit, GRACE_SECONDS), longest + max(longest / 10, GRACE_SECONDS)):
        name = "`time_limit`" if limit < longest else "time limit (max_job_seconds)"
        detail = f"The fit had no result {seconds - limit:.0f} s after its {name} of {limit:g} s."
        return ProblemDocument.of(422, "time_limit", detail)
    return None


def _crashed(code: int | None) -> ProblemDocument:
    cause = signal.strsignal(-code) if code and code < 0 else f"exit code {code}"
    detail = f"The fit's process ended without a result ({cause}). It is tried {MOST_FAULTS} times."
    if cause == "Killed":
        detail += " That is how the system ends a process when it runs out of memory."
    return ProblemDocument.of(500, "crashed", detail)
