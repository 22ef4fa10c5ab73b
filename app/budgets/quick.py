"""The allowance of a request in the API's own process, where nothing can be killed."""

import asyncio
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager

import psutil
from fastapi import Request

from app.budgets.allowance import RequestAllowance, RequestLimits
from engine.cost import Cost, Interrupted
from engine.limits import MIB

QUICK = Cost(seconds=0.02, memory=16 * MIB, answer=MIB)
OVERTIME = Cost(seconds=5, memory=96 * MIB, answer=QUICK.answer)
"""For one request at a time: loading a model, or planning, makes the next requests quick."""
NEEDS_A_PROCESS = Cost(memory=QUICK.memory + 1)
"""For work whose input does not tell its size: more than the API's own process affords."""

TURNS = 4
"""Python runs one thread at a time, so more would only delay the event loop."""

_SECONDS_BEFORE_OVERTIME = 0.1
_SECONDS_BETWEEN_CHECKS = 0.05

_overtime = threading.Lock()


class NotQuick(Interrupted):
    """The request is for a process of its own. cost: as far as it is known."""

    def __init__(self, cost: Cost) -> None:
        self.cost = cost


def exceeds(cost: Cost, most: Cost) -> bool:
    return cost.seconds > most.seconds or cost.memory > most.memory or cost.answer > most.answer


class QuickAllowance(RequestAllowance):
    """Made on the event loop. A micro-batch has neither argument, since it has several requests.

    request: whose client may leave. limits: what passes them is refused without a wait.
    """

    def __init__(self, request: Request | None = None, limits: RequestLimits | None = None) -> None:
        self._request, self._limits, self._loop = request, limits, asyncio.get_running_loop()
        self._lock = threading.Lock()
        self._threads_began: dict[int, float] = {}
        self._next_check = 0.0
        self._overtime_began: tuple[float, int] | None = None
        self._unlimited = self._client_left = False

    @contextmanager
    def in_force(self) -> Iterator[None]:
        try:
            with super().in_force():
                yield
        finally:
            with self._lock:
                # Threads that it started may outlast it, and must not take the overtime then.
                self._unlimited = True
                if self._overtime_began:
                    _overtime.release()

    def afford(self, cost: Cost, advice: str, reusable: bool) -> None:
        if self._unlimited:
            return
        if self._limits:
            self._limits.require(cost, advice)
        if exceeds(cost, QUICK):
            if not reusable or exceeds(cost, OVERTIME):
                raise NotQuick(cost)
            self._use_overtime(cost)
        self.checkpoint()

    def checkpoint(self) -> None:
        """By the threads' own processor time, so that a busy machine sends nobody away."""
        if self._unlimited:
            return
        used = time.thread_time()
        if used - self._threads_began.setdefault(threading.get_ident(), used) > (
            _SECONDS_BEFORE_OVERTIME
        ):
            self._use_overtime(Cost(_SECONDS_BEFORE_OVERTIME))
        if self._overtime_began and time.monotonic() > self._next_check:
            began, memory = self._overtime_began
            taken = Cost(time.monotonic() - began, _resident_bytes() - memory)
            if self._client_left or exceeds(taken, OVERTIME):
                raise NotQuick(taken)
            self._next_check = time.monotonic() + _SECONDS_BETWEEN_CHECKS
            asyncio.run_coroutine_threadsafe(self._look_for_client(), self._loop)

    def begin_storing(self) -> None:
        self._unlimited = True

    def allow_stream(self) -> None:
        if self._limits:
            self._limits.allow_stream()

    def begin_streaming(self) -> None:
        if not self._unlimited:
            raise NotQuick(Cost())

    def _use_overtime(self, cost: Cost) -> None:
        with self._lock:
            if self._overtime_began or self._unlimited:
                return
            if not _overtime.acquire(blocking=False):
                raise NotQuick(cost)
            self._overtime_began = time.monotonic(), _resident_bytes()

    async def _look_for_client(self) -> None:
        if self._request and not self._unlimited:
            self._client_left = await self._request.is_disconnected()


def _resident_bytes() -> int:
    return psutil.Process().memory_info().rss
