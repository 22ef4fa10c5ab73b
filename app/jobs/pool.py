"""The warm children: one for each job slot, replaced when it dies."""

import logging
import threading
from collections.abc import Iterator
from contextlib import contextmanager

from app.jobs.child import Child, Died
from engine.threads import CORES

log = logging.getLogger("dagfit")


class Closed(BaseException):
    """The service is stopping. Not an `Exception`, so that the queue keeps the job for later."""


class Pool:
    def __init__(self, slots: int) -> None:
        self._slots = slots
        self._changed = threading.Condition()
        self._all: set[Child] = set()
        self._idle: list[Child] = []
        self._busy: set[Child] = set()
        self.closed = threading.Event()
        self.warm = threading.Event()

    def start(self) -> None:
        """The first child fills the kernels' cache alone; the others only read it."""

        def fill() -> None:
            self._add()
            for _ in range(self._slots - 1):
                self._add_soon()

        threading.Thread(target=fill, daemon=True).start()

    def _add_soon(self) -> None:
        threading.Thread(target=self._add, daemon=True).start()

    def _add(self) -> None:
        while True:
            with self._changed:
                if self.closed.is_set():
                    return
                self._all.add(child := Child())
            try:
                child.wait_until_warm()
                break
            except Died as death:
                self._all.discard(child)
                if not self.closed.wait(1):
                    log.error("A worker process ended with code %s as it started", death)
        with self._changed:
            self._idle.append(child)
            self._changed.notify()
        self.warm.set()

    @contextmanager
    def child(self) -> Iterator[Child]:
        """Waits for a live one. The cores are shared among those that are busy."""
        with self._changed:
            while True:
                self._changed.wait_for(lambda: self._idle or self.closed.is_set())
                if self.closed.is_set():
                    raise Closed
                if (child := self._idle.pop()).alive:
                    break
                self._replace(child)
            self._busy.add(child)
            self._share_cores()
        try:
            yield child
        finally:
            with self._changed:
                self._busy.remove(child)
                self._share_cores()
                if child.alive:
                    self._idle.append(child)
                    self._changed.notify()
                else:
                    self._replace(child)

    def _replace(self, child: Child) -> None:
        self._all.discard(child)
        self._add_soon()

    def _share_cores(self) -> None:
        for child in self._busy:
            child.controls.threads = max(CORES // len(self._busy), 1)

    def close(self) -> None:
        with self._changed:
            self.closed.set()
            self._changed.notify_all()
        for child in list(self._all):
            child.kill()
