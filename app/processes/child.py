"""A warm child process, as its parent sees it."""

import atexit
from collections.abc import Callable
from contextlib import suppress
from multiprocessing.connection import Connection
from typing import Any

import psutil

from app.processes.forkserver import CONTEXT, start_template

_NAME = "dagfit-child"


class Died(Exception):
    """The child ended without an answer. A negative code is a signal."""

    def __init__(self, code: int | None) -> None:
        self.code = code


@atexit.register
def _kill_children() -> None:
    """They ignore SIGTERM, so Python would wait for them for ever."""
    for process in CONTEXT.active_children():
        if process.name == _NAME:
            process.kill()


class Child:
    """Making one waits until it is warm. main: it takes its end of the pipe, and `arguments`."""

    def __init__(self, main: Callable[..., None], *arguments: Any) -> None:
        try:
            start_template()
            self.pipe: Connection
            self.pipe, theirs = CONTEXT.Pipe()
            self._process = CONTEXT.Process(None, main, _NAME, (theirs, *arguments), daemon=True)
            with theirs:
                self._process.start()
            self._system = psutil.Process(self._process.pid)
        except (EOFError, OSError, psutil.Error):
            raise Died(None) from None
        self.pid: int = self._process.pid
        self._ended = False
        self.receive(None)
        self._at_rest = self._own_bytes()

    @property
    def usable(self) -> bool:
        """Between tasks. It has nothing to say then, so a readable pipe has been closed."""
        return not self._ended and not self.pipe.poll()

    @property
    def bytes_taken(self) -> int:
        """Since it was warm. Mapped partitions do not count: the system can take them back."""
        return max(self._own_bytes() - self._at_rest, 0)

    def _own_bytes(self) -> int:
        with suppress(psutil.Error):
            memory = self._system.memory_info()
            return memory.rss - getattr(memory, "shared", 0)
        return 0

    def send(self, message: Any) -> None:
        with suppress(OSError):  # A dead child shows at the next `receive`.
            self.pipe.send(message)

    def receive(self, seconds: float | None) -> Any:
        """None if nothing came in time."""
        try:
            return self.pipe.recv() if seconds is None or self.pipe.poll(seconds) else None
        except (EOFError, OSError):
            self._ended = True
            self._process.join(5)
            raise Died(self._process.exitcode) from None

    def kill(self) -> None:
        """The only way to stop its work: a compiled loop hears nothing."""
        self._ended = True
        with suppress(psutil.Error):
            self._system.kill()

    def close(self) -> None:
        """Kills it, and waits until it has gone."""
        self.kill()
        self._process.join(5)
        self.pipe.close()
