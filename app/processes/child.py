"""A warm child process, as its parent sees it."""

import atexit
import ctypes
import time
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


class Stopwatch:
    """The seconds that a child has worked, for its time limit. Read it often."""

    def __init__(self) -> None:
        self._seconds, self._read = 0.0, time.monotonic()

    def seconds(self, paused: bool) -> float:
        """paused: the time since the last reading does not count."""
        last, self._read = self._read, time.monotonic()
        self._seconds += 0 if paused else self._read - last
        return self._seconds


class Child:
    """Making one waits until it is warm.

    main: it takes its end of the pipe, the flag behind `compiling`, and `arguments`.
    """

    def __init__(self, main: Callable[..., None], *arguments: Any) -> None:
        try:
            start_template()
            self.pipe: Connection
            self.pipe, theirs = CONTEXT.Pipe()
            self._compiling = CONTEXT.RawValue(ctypes.c_bool, False)
            arguments = theirs, self._compiling, *arguments
            self._process = CONTEXT.Process(None, main, _NAME, arguments, daemon=True)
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
    def compiling(self) -> bool:
        """It is compiling a kernel that it needs, or waiting for another process to."""
        return bool(self._compiling.value)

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
