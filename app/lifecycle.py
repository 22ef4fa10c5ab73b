"""A process of the service from start to stop: its queue, its worker, and whether it is ready."""

import logging
import threading
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager

from fastapi import FastAPI
from fastapi.concurrency import run_in_threadpool

from app.db import dataset_files
from app.db.retries import forget_old_keys
from app.db.store import Store
from app.jobs import retention
from app.jobs.completion_events import CompletionEvents
from app.jobs.queue import Queue
from app.jobs.workers.worker import Worker
from app.processes.compilers import compile_kernels

_SECONDS_BETWEEN_SWEEPS = 600

log = logging.getLogger("dagfit")


class Lifecycle:
    """stopping: a signal has come. drained: no job runs here any more, so nothing waits for one.

    first: what to do at the start, while any kernels compile. last: what to do once they have.
    """

    def __init__(
        self,
        store: Store,
        first: Callable[[], None] = lambda: None,
        last: Callable[[], None] = lambda: None,
    ) -> None:
        self._store, self._first, self._last = store, first, last
        self.queue, self.endings = Queue(store), CompletionEvents()
        self._runner = Worker(store, self.queue, self.endings)
        self.ready, self.stopping, self.drained = (threading.Event() for _ in range(3))
        self._started = threading.Event()

    @asynccontextmanager
    async def running(self, _: FastAPI) -> AsyncIterator[None]:
        await run_in_threadpool(self.queue.start, self._runner.run)
        self._started.set()
        for work in (self._get_ready, self._sweep):
            threading.Thread(target=work, daemon=True).start()
        try:
            yield
        finally:
            if not self.stopping.is_set():
                self.stop()
            await run_in_threadpool(self.drained.wait)
            await run_in_threadpool(self.queue.stop)
            self._store.database.engine.dispose()

    def _get_ready(self) -> None:
        settings = self._store.settings
        compiling = threading.Thread(
            target=compile_kernels, args=(settings.log_format, self.stopping), daemon=True
        )
        working = threading.Thread(target=self._runner.start, daemon=True)
        compiling.start()
        if settings.worker:
            working.start()
        self._first()
        compiling.join()
        if not self.stopping.is_set():
            self._last()
        if settings.worker:
            working.join()
        if not self.stopping.is_set():
            self.ready.set()
            log.info("Ready")

    def _sweep(self) -> None:
        store = self._store
        chores: dict[str, Callable[[], None]] = {
            "Abandoned files": lambda: dataset_files.sweep(store),
            "Old idempotency keys": lambda: forget_old_keys(store.database),
            "Finished jobs": lambda: retention.sweep(store, self.queue, self.stopping),
        }
        while True:
            for name, chore in chores.items():
                try:
                    if not self.stopping.is_set():
                        chore()
                except Exception as error:
                    log.warning("%s could not be cleared away: %s", name, error)
            if self.stopping.wait(_SECONDS_BETWEEN_SWEEPS):
                return

    def stop(self) -> None:
        """Begin to drain; a second call cuts that short."""
        again = self.stopping.is_set()
        self.stopping.set()
        threading.Thread(target=self._drain, args=(again,), daemon=True).start()

    def _drain(self, again: bool) -> None:
        self._started.wait()
        self._runner.drain()
        if not again:
            try:
                self._runner.stop()
            finally:
                self.drained.set()
