"""Clearing away finished jobs: their entries in the queue always, and their records if asked to."""

import threading
from datetime import datetime, timedelta

from sqlalchemy import delete, func, select

from app.db.database import Database
from app.db.store import Store
from app.db.tables import IdempotencyRow, JobRow, now
from app.jobs.queue import Queue

_AT_ONCE = 500
_SECONDS_BETWEEN_BATCHES = 0.1
"""In which other writers get SQLite's lock."""


def sweep(store: Store, queue: Queue, stopping: threading.Event) -> None:
    while queue.forget_finished():
        if stopping.wait(_SECONDS_BETWEEN_BATCHES):
            return
    queue.add_lost_jobs()
    if (seconds := store.settings.job_retention_seconds) is not None:
        before, after = now() - timedelta(seconds=seconds), 0
        while after := _delete_some(store.database, before, after):
            if stopping.wait(_SECONDS_BETWEEN_BATCHES):
                return


def _delete_some(database: Database, ended_before: datetime, after: int) -> int:
    """after: a serial. Returns the one to go on from, or 0."""
    # The newest stays, or its serial would be given again, and a client's cursor would skip jobs.
    newest = select(func.max(JobRow.serial)).scalar_subquery()
    old = select(JobRow.serial, JobRow.id).where(
        JobRow.ended_at < ended_before, JobRow.serial > after, JobRow.serial < newest
    )
    with database.reading() as session:
        found = dict(session.execute(old.order_by(JobRow.serial).limit(_AT_ONCE)).all())
        ids = set(found.values())
        # A retry must get its job for as long as its key is remembered.
        keyed = select(IdempotencyRow.resource).where(IdempotencyRow.resource.in_(ids))
        ids = ids.difference(session.scalars(keyed))
    if ids:
        with database.writing() as session:
            session.execute(delete(JobRow).where(JobRow.id.in_(ids)))
    return max(found, default=0)
