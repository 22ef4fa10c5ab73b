"""The durable queue: DBOS, in the service's own database. A process has only one."""

from collections.abc import Callable

from dbos import DBOS, DBOSClient, DBOSConfig, EnqueueOptions
from sqlalchemy.orm import Session

from app.db.store import Store

_APPLICATION, _QUEUE, _WORKFLOW = "dagfit", "jobs", "run_job"
_VERSION = "1"
"""DBOS's default changes with the source, and would strand the queued jobs at an upgrade."""


class Queue:
    def __init__(self, store: Store) -> None:
        self._engine, self._slots = store.database.engine, store.settings.job_slots

    def start(self, run: Callable[[str], None]) -> None:
        """Also starts again the jobs that were running when the service last stopped."""
        config: DBOSConfig = {
            "name": _APPLICATION,
            "system_database_url": self._engine.url.render_as_string(hide_password=False),
            "system_database_engine": self._engine,
            "application_version": _VERSION,
            "use_listen_notify": False,
            "log_level": "WARNING",
        }
        DBOS(config=config)

        # The worker counts attempts, and fails the job's own row when they run out.
        @DBOS.workflow(name=_WORKFLOW, max_recovery_attempts=None)
        def run_job(id: str) -> None:
            run(id)

        DBOS.launch()
        DBOS.register_queue(
            _QUEUE,
            worker_concurrency=self._slots,
            polling_interval_sec=0.05,
            on_conflict="always_update",
        )
        self._client = DBOSClient(
            system_database_engine=self._engine, application_name=_APPLICATION
        )

    def add(self, session: Session, id: str) -> None:
        """In the transaction that writes the job's row: both are stored, or neither."""
        options: EnqueueOptions = {
            "workflow_name": _WORKFLOW,
            "queue_name": _QUEUE,
            "workflow_id": id,
            "app_version": _VERSION,
            "priority": 1,
        }
        self._client.enqueue_in_transaction(session, options, id)

    def wake(self) -> None:
        DBOS.wake_queue(_QUEUE)

    def stop(self) -> None:
        DBOS.destroy(destroy_registry=True)
