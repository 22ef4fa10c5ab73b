"""The durable queue: DBOS, in the service's own database. A process has only one."""

import logging
import time
from collections.abc import Callable
from contextlib import nullcontext, suppress

from dbos import DBOS, DBOSClient, DBOSConfig, EnqueueOptions, error
from sqlalchemy import select
from sqlalchemy.orm import Session

from app.db.store import Store
from app.db.tables import LIVE_STATES, JobRow, new_id
from app.jobs import queue_schema

_APPLICATION, _QUEUE, _WORKFLOW = "dagfit", "jobs", "run_job"
_VERSION = "1"
"""DBOS's default changes with the source, and would strand the queued jobs at an upgrade."""
_SECONDS_BETWEEN_POLLS = 0.05
_SECONDS_BETWEEN_REPEATS = 10
_WAITING = ["ENQUEUED", "PENDING"]
_FINISHED = ["SUCCESS", "ERROR", "CANCELLED", "MAX_RECOVERY_ATTEMPTS_EXCEEDED"]
_AT_ONCE = 200

log = logging.getLogger("dagfit")


class Queue:
    """name: what this process claims jobs under. It is new at each start."""

    def __init__(self, store: Store) -> None:
        self._database, self.name = store.database, new_id()
        self._works, self._taking = store.settings.worker, False
        self._connected: DBOSClient | None = None

    def _client(self, session: Session | None = None) -> DBOSClient:
        """Made at its first use, since only the database knows where the queue is.

        It is enough to add jobs, once some process has started the queue, and runs no thread.
        """
        if self._connected is None:
            with nullcontext(session) if session else self._database.reading() as session:
                schema = queue_schema.find(self._database, session)
            self._connected = DBOSClient(
                system_database_engine=self._database.engine,
                dbos_system_schema=schema,
                application_name=_APPLICATION,
                retry_connection_errors=False,
                lazy=True,
            )
        return self._connected

    def start(self, run: Callable[[str], None]) -> None:
        """Jobs can be added from now on. None is taken before `take`."""
        config: DBOSConfig = {
            "name": _APPLICATION,
            "system_database_engine": self._database.engine,
            "dbos_system_schema": queue_schema.prepare(self._database),
            "run_migrations": self._database.sqlite,
            "application_version": _VERSION,
            "executor_id": self.name,
            "use_listen_notify": False,
            "log_level": "WARNING",
        }
        self._dbos = DBOS(config=config)
        logging.getLogger("dbos").addFilter(_NoRepeats())

        # The worker counts attempts, and fails the job's own row when they run out.
        @DBOS.workflow(name=_WORKFLOW, max_recovery_attempts=None)
        def run_job(id: str) -> None:
            run(id)

        self.take(0)
        DBOS.launch()
        self.add_lost_jobs()

    def take(self, slots: int) -> None:
        """Run at most this many jobs at once in this process.

        DBOS's public queues keep that number in the database, alike for every process. These
        private names are a reason that its minor version is pinned.
        """
        if self._works:
            own = self._dbos._registry._register_internal_queue(
                _QUEUE, worker_concurrency=1, polling_interval_sec=_SECONDS_BETWEEN_POLLS
            )
            own._worker_concurrency, self._taking = slots, slots > 0
            self.wake()

    def add(self, session: Session, id: str) -> None:
        """In the transaction that writes the job's row: both are stored, or neither."""
        options: EnqueueOptions = {
            "workflow_name": _WORKFLOW,
            "queue_name": _QUEUE,
            "workflow_id": id,
            "app_version": _VERSION,
            "priority": 1,
        }
        self._client(session).enqueue_in_transaction(session, options, id)

    def add_lost_jobs(self) -> None:
        """Every live job gets an entry. It lacks one if it was queued in another schema."""
        live = select(JobRow.id).where(JobRow.state.in_(LIVE_STATES)).order_by(JobRow.serial)
        with self._database.reading() as session:
            ids = session.scalars(live).all()
        for start in range(0, len(ids), _AT_ONCE):
            some = list(ids[start : start + _AT_ONCE])
            if lost := set(some) - set(self._entries(_WAITING, some)):
                if finished := self._entries(_FINISHED, list(lost)):
                    self._client().delete_workflows(finished)
                with self._database.writing() as session:
                    self._database.take_turns(session, "submit")
                    for id in session.scalars(live.where(JobRow.id.in_(lost))).all():
                        self.add(session, id)
                        log.info("Job %s queued again", id, extra={"fields": {"job_id": id}})

    def forget_finished(self) -> bool:
        """Remove some entries that have served their purpose. False if there were none."""
        if finished := self._entries(_FINISHED):
            self._client().delete_workflows(finished)
        return bool(finished)

    def _entries(self, states: list[str], ids: list[str] | None = None) -> list[str]:
        found = self._client().list_workflows(
            workflow_ids=ids,
            status=states,
            name=_WORKFLOW,
            limit=_AT_ONCE,
            load_input=False,
            load_output=False,
        )
        return [workflow.workflow_id for workflow in found]

    def wake(self) -> None:
        """Look for a job now, and not at the next poll."""
        if self._taking:
            with suppress(error.DBOSException):  # It has just stopped.
                DBOS.wake_queue(_QUEUE)

    def claims(self, id: str | None = None) -> set[str]:
        """The processes that have claimed a job, or that job, and have not finished it."""
        claimed = self._client().list_workflows(
            workflow_ids=None if id is None else [id],
            status="PENDING",
            load_input=False,
            load_output=False,
        )
        return {workflow.executor_id for workflow in claimed if workflow.executor_id}

    def release(self, name: str) -> int:
        """Put the jobs that a process has claimed back at the front, and count them."""
        released = DBOS.recover_workflows([name])
        self.wake()
        return len(released)

    def stop(self) -> None:
        DBOS.destroy(destroy_registry=True)


class _NoRepeats(logging.Filter):
    """While the database is down, every poll would log the same line."""

    _last = "", 0.0

    def filter(self, record: logging.LogRecord) -> bool:
        message, now = record.getMessage(), time.monotonic()
        if message == self._last[0] and now - self._last[1] < _SECONDS_BETWEEN_REPEATS:
            return False
        self._last = message, now
        return True
