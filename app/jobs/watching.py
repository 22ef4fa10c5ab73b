"""Following jobs. One query serves all who wait in this process, and none of them has a thread."""

import asyncio
import contextvars
import logging
import math
import time
from collections.abc import AsyncGenerator, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from itertools import chain

from fastapi import Request
from sqlalchemy.exc import DBAPIError
from starlette.datastructures import State

from app.db.tables import LIVE_STATES
from app.errors import Unavailable
from app.jobs import service
from app.jobs.schemas import Job

_SHORTEST_PAUSE, _LONGEST_PAUSE = 0.02, 0.2
_SECONDS_BETWEEN_CHECKS = 1.0
"""Of a waiter's client and its key, while its job does not change."""

log = logging.getLogger("dagfit")


@dataclass(eq=False)
class _Waiter:
    """over: no more news will come, since the service stops or the job has been deleted."""

    job: Job
    over: bool = False
    news: asyncio.Event = field(default_factory=asyncio.Event)

    def tell(self, job: Job | None) -> None:
        if job != self.job:
            self.job, self.over = job or self.job, self.over or job is None
            self.news.set()


class JobWatch:
    """Only the event loop calls it."""

    def __init__(self, state: State) -> None:
        self._store, self._lifecycle = state.store, state.lifecycle
        self._waiters: dict[str, set[_Waiter]] = {}
        self.places = 0
        self._last_arrival = 0.0
        self._polling: asyncio.Task[None] | None = None

    @classmethod
    def of(cls, request: Request) -> "JobWatch":
        if not hasattr(state := request.app.state, "job_watch"):
            state.job_watch = cls(state)
        return state.job_watch

    @contextmanager
    def place(self) -> Iterator[None]:
        """Each waiter needs one, so that they leave connections to other requests."""
        if self.places >= (most := self._store.settings.max_connections // 2):
            raise Unavailable(
                "busy",
                f"{most:,} requests wait for jobs already, which is half of max_connections. "
                "Try again shortly, or ask without waiting.",
                option="max_connections",
            )
        self.places += 1
        try:
            yield
        finally:
            self.places -= 1

    async def follow(
        self, request: Request, job: Job, seconds: float = math.inf
    ) -> AsyncGenerator[Job]:
        """The job now and then, until it ends, time is up, the client leaves or the service stops.

        Raises `Unauthorized` once the caller's key or session has ended.
        """
        yield job
        if job.state not in LIVE_STATES:
            return
        until = time.monotonic() + seconds
        with self._waiting_for(job) as waiter:
            while (left := until - time.monotonic()) > 0 and not await request.is_disconnected():
                await _until_set(waiter.news, min(left, _SECONDS_BETWEEN_CHECKS))
                await request.state.require_still_admitted()
                job, over = waiter.job, waiter.over
                yield job
                if over or job.state not in LIVE_STATES:
                    return

    @contextmanager
    def _waiting_for(self, job: Job) -> Iterator[_Waiter]:
        own, waiter = self._waiters.setdefault(job.id, set()), _Waiter(job)
        own.add(waiter)
        self._last_arrival = time.monotonic()
        if self._polling is None or self._polling.done():
            # It outlasts this request, so it must not have its id.
            self._polling = asyncio.create_task(self._poll(), context=contextvars.Context())
        try:
            yield waiter
        finally:
            own.remove(waiter)
            if not own:
                del self._waiters[job.id]

    async def _poll(self) -> None:
        ended = asyncio.Event()
        with self._lifecycle.endings.of(self._waiters, ended):
            while self._waiters:
                waited = time.monotonic() - self._last_arrival
                await _until_set(ended, min(_SHORTEST_PAUSE + waited / 10, _LONGEST_PAUSE))
                last = self._lifecycle.drained.is_set()
                try:
                    await self._look()
                except DBAPIError:
                    pass  # A job is safe while the database is away, so its client waits on.
                except Exception:
                    log.exception("Jobs could not be looked up")
                    last = True
                if last:
                    for waiter in chain(*self._waiters.values()):
                        waiter.tell(None)

    async def _look(self) -> None:
        # One that arrives meanwhile may know more than this look finds.
        waiters = list(chain(*self._waiters.values()))
        # Not in the routes' threads, which other requests may all have taken.
        jobs = await asyncio.to_thread(service.several, self._store, list(self._waiters))
        for waiter in waiters:
            waiter.tell(jobs.get(waiter.job.id))


async def _until_set(event: asyncio.Event, seconds: float) -> None:
    with suppress(TimeoutError):
        async with asyncio.timeout(seconds):
            await event.wait()
    event.clear()
