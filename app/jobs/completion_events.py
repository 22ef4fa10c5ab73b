"""Tells the event loop when this process has ended a job, ahead of the next poll."""

import asyncio
from collections.abc import Container, Iterator
from contextlib import contextmanager, suppress


class CompletionEvents:
    def __init__(self) -> None:
        self._waiting: dict[asyncio.Event, tuple[Container[str], asyncio.AbstractEventLoop]] = {}

    @contextmanager
    def of(self, ids: Container[str], ended: asyncio.Event) -> Iterator[None]:
        """On the event loop. ids: they may change meanwhile."""
        self._waiting[ended] = ids, asyncio.get_running_loop()
        try:
            yield
        finally:
            del self._waiting[ended]

    def announce(self, id: str) -> None:
        """On any thread."""
        for ended, (ids, loop) in self._waiting.copy().items():
            if id in ids:
                with suppress(RuntimeError):  # The loop has closed.
                    loop.call_soon_threadsafe(ended.set)
