"""Which workers are alive, and taking over the jobs of those that are not.

Each worker counts up in a row of its own. Another finds it dead when that count has stood still
for a whole lease, by the finder's own clock, so clocks need not agree.
"""

import logging
import os
import socket
import time
from pathlib import Path

from sqlalchemy import delete, select, update

from app.db.claims import is_running
from app.db.store import Store
from app.db.tables import JobRow, WorkerRow
from app.jobs.queue import Queue

_BEATS_IN_A_LEASE = 10

log = logging.getLogger("dagfit")


def _machine() -> str:
    """Equal only where process ids mean the same. Containers may share a host name."""
    marks = Path("/proc/sys/kernel/random/boot_id"), Path("/proc/self/ns/pid")
    if not all(mark.exists() for mark in marks):
        return socket.gethostname()
    return f"{socket.gethostname()} {marks[0].read_text().strip()} {marks[1].readlink()}"


class Lease:
    def __init__(self, store: Store, queue: Queue) -> None:
        self._database, self._queue, self._machine = store.database, queue, _machine()
        self._seconds = store.settings.lease_seconds
        self.seconds_between_beats = self._seconds / _BEATS_IN_A_LEASE
        self._seen: dict[str, tuple[int, float]] = {}
        self._looked = 0.0

    def renew(self) -> None:
        """Also when others have found this worker dead, and it was only frozen."""
        with self._database.writing() as session:
            own = update(WorkerRow).filter_by(id=self._queue.name).values(beats=WorkerRow.beats + 1)
            if session.scalar(own.returning(WorkerRow.id)) is None:
                session.add(WorkerRow(id=self._queue.name, machine=self._machine, pid=os.getpid()))

    def take_over(self) -> None:
        # Claims first: a worker has its row before it claims anything.
        claiming = self._queue.claims()
        with self._database.reading() as session:
            rows = session.scalars(select(WorkerRow)).all()
        now = time.monotonic()
        if now - self._looked > self._seconds / 2:
            self._seen.clear()  # The database was away, or this process was: nobody could be seen.
        self._looked = now
        earlier, self._seen = self._seen, {}
        for row in rows:
            beats, since = earlier.get(row.id, (None, now))
            self._seen[row.id] = row.beats, since if beats == row.beats else now
        alive = {row.id for row in rows if not self._dead(row, now)}
        for name in (claiming | self._seen.keys()) - alive - {self._queue.name}:
            if count := self._release(name):
                log.warning("Worker %s is gone, so %d of its jobs will start again", name, count)

    def _dead(self, row: WorkerRow, now: float) -> bool:
        if now - self._seen[row.id][1] > self._seconds:
            return True
        # A restart on the same machine need not wait for the lease.
        return row.machine == self._machine and not is_running(row.pid)

    def give_up(self) -> None:
        self._release(self._queue.name)

    def _release(self, name: str) -> int:
        with self._database.writing() as session:
            session.execute(delete(WorkerRow).filter_by(id=name))
            running = update(JobRow).filter_by(worker=name, state="running")
            session.execute(running.values(state="queued", worker=None))
        return self._queue.release(name)
