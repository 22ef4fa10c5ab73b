"""The working half of a process, from its first job to its drain."""

import logging
import threading
import time

from sqlalchemy.exc import DBAPIError

from app.db.store import Store
from app.jobs.completion_events import CompletionEvents
from app.jobs.queue import Queue
from app.jobs.workers.job_supervisor import JobSupervisor
from app.jobs.workers.leases import Lease
from app.jobs.workers.process_pool import ProcessPool
from app.telemetry.logs import JOB_ID

_SECONDS_TO_FREE_A_SLOT = 0.005
_SECONDS_TO_HAND_BACK = 2.0

log = logging.getLogger("dagfit")


class Worker:
    def __init__(self, store: Store, queue: Queue, endings: CompletionEvents) -> None:
        self._settings, self._queue, self._endings = store.settings, queue, endings
        self._pool = ProcessPool(store.settings)
        self._worker = JobSupervisor(store, self._pool, queue)
        self._lease = Lease(store, queue)
        self._changed = threading.Condition()
        self._running = 0
        self._draining = False
        self._deadline = float("inf")

    def run(self, id: str) -> None:
        """What the queue calls."""
        with self._changed:
            self._running += 1
        named = JOB_ID.set(id)
        try:
            self._worker.run(id)
        finally:
            JOB_ID.reset(named)
            self._endings.announce(id)
            with self._changed:
                self._running -= 1
                self._changed.notify_all()
            threading.Timer(_SECONDS_TO_FREE_A_SLOT, self._queue.wake).start()

    def start(self) -> None:
        """Returns once jobs are taken. Not before a child is warm: others may be free sooner."""
        threading.Thread(target=self._beat, daemon=True).start()
        self._pool.fill()

    def _beat(self) -> None:
        while not self._pool.closed.is_set():
            try:
                self._lease.renew()
                self._lease.take_over()
                if self._pool.warm.wait(self._lease.seconds_between_beats):
                    with self._changed:
                        self._queue.take(0 if self._draining else self._settings.job_slots)
                    self._pool.closed.wait(self._lease.seconds_between_beats)
            except Exception as error:
                cause = error.orig if isinstance(error, DBAPIError) else error
                log.warning("The worker's lease could not be renewed: %s", cause)
                self._pool.closed.wait(self._lease.seconds_between_beats)

    def drain(self) -> None:
        """Take no more jobs. Those that run have `drain_seconds`, or none at a second call."""
        with self._changed:
            self._deadline = time.monotonic() + self._settings.drain_seconds * (not self._draining)
            self._draining = True
            self._queue.take(0)
            if self._running and self._deadline > time.monotonic():
                log.info("Waiting up to %g s for jobs to end", self._settings.drain_seconds)
            self._changed.notify_all()

    def stop(self) -> None:
        """Wait for the drain, and then hand what is unfinished back to the queue."""
        if not self._draining:
            self.drain()
        with self._changed:
            while self._running and (left := self._deadline - time.monotonic()) > 0:
                self._changed.wait(left)
        self._pool.close()
        # On a thread, since a database that is down must not hold up the exit.
        last = threading.Thread(target=self._hand_back, daemon=True)
        last.start()
        last.join(_SECONDS_TO_HAND_BACK)

    def _hand_back(self) -> None:
        with self._changed:
            self._changed.wait_for(lambda: not self._running)
        try:
            self._lease.give_up()
        except DBAPIError as error:
            log.warning("Jobs go back to the queue when the lease ends: %s", error.orig)
