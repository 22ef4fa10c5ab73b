"""The warm children: one for each job slot, replaced when it dies."""

import logging
import threading
from collections.abc import Iterator
from contextlib import contextmanager

from app.jobs.workers.fit_process import FitProcess
from app.processes.child import Died
from app.settings import Settings
from engine.machine import CORES

_MOST_BYTES_KEPT = 128 * 2**20
"""A child that holds more after a job is replaced, which gives the memory back."""

log = logging.getLogger("dagfit")


class Closed(BaseException):
    """The service is stopping. Not an `Exception`, so that the queue keeps the job for later."""


class ProcessPool:
    def __init__(self, settings: Settings) -> None:
        self._slots, self._log_format = settings.job_slots, settings.log_format
        # Idle children are in no job's share, so together they may keep only a little.
        self._bytes_kept = min(_MOST_BYTES_KEPT, settings.bytes_for_all_jobs // (4 * self._slots))
        self._changed = threading.Condition()
        self._idle: list[FitProcess] = []
        self._busy: set[FitProcess] = set()
        self.closed = threading.Event()
        self.warm = threading.Event()

    def fill(self) -> None:
        """Returns when one child is warm. It fills the kernels' cache; the others only read it."""
        self._add()
        for _ in range(self._slots - 1):
            self._add_soon()

    def _add_soon(self) -> None:
        threading.Thread(target=self._add, daemon=True).start()

    def _add(self) -> None:
        while not self.closed.is_set():
            try:
                child = FitProcess(self._log_format)
            except Died:
                if not self.closed.wait(1):
                    log.error("A process for fits ended as it started")
                continue
            with self._changed:
                if self.closed.is_set():
                    child.kill()
                self._idle.append(child)
                self._changed.notify()
            self.warm.set()
            return

    @contextmanager
    def child(self) -> Iterator[FitProcess]:
        """Waits for a live one. The cores are shared among those that are busy."""
        with self._changed:
            while True:
                self._changed.wait_for(lambda: self._idle or self.closed.is_set())
                if self.closed.is_set():
                    raise Closed
                if (child := self._idle.pop()).usable:
                    break
                self._add_soon()
            self._busy.add(child)
            self._share_cores()
        try:
            yield child
        finally:
            with self._changed:
                self._busy.remove(child)
                self._share_cores()
                if child.usable and child.bytes_taken <= self._bytes_kept:
                    self._idle.append(child)
                    self._changed.notify()
                else:
                    child.kill()
                    self._add_soon()

    def _share_cores(self) -> None:
        for child in self._busy:
            child.threads.value = max(CORES // len(self._busy), 1)

    def close(self) -> None:
        with self._changed:
            self.closed.set()
            self._changed.notify_all()
            for child in (*self._idle, *self._busy):
                child.kill()
