"""Wakes the requests that wait for a job when this process has ended it, ahead of their polls."""

import asyncio
from collections.abc import Iterator
from contextlib import contextmanager, suppress


class CompletionEvents:
    def __init__(self) -> None:
        self._waiting: dict[str, dict[asyncio.Event, asyncio.AbstractEventLoop]] = {}

    @contextmanager
    def of(self, id: str) -> Iterator[asyncio.Event]:
        """On the event loop."""
        own, ended = self._waiting.setdefault(id, {}), asyncio.Event()
        own[ended] = asyncio.get_running_loop()
        try:
            yield ended
        finally:
            del own[ended]
            if not own:
                del self._waiting[id]

    def announce(self, id: str) -> None:
        """On any thread."""
        for ended, loop in self._waiting.get(id, {}).copy().items():
            with suppress(RuntimeError):  # The loop has closed.
                loop.call_soon_threadsafe(ended.set)
