"""A warm process that fits one job at a time, so that the API keeps answering."""

import ctypes
from contextlib import suppress

import psutil

from app.http.problems import ProblemDocument
from app.jobs.work import Outcome, Work
from app.jobs.workers.forkserver import CONTEXT, run_child
from engine.steps import Progress


class Died(Exception):
    """The child ended without an answer. A negative code is a signal."""

    def __init__(self, code: int | None) -> None:
        self.code = code


class FitProcess:
    """Making one waits until it is warm. threads: shared memory, which it reads between steps."""

    def __init__(self, log_format: str) -> None:
        self.threads = CONTEXT.RawValue(ctypes.c_int, 1)
        self._pipe, theirs = CONTEXT.Pipe()
        arguments = theirs, self.threads, log_format
        self._process = CONTEXT.Process(target=run_child, args=arguments, daemon=True)
        try:
            with theirs:
                self._process.start()
            self._system = psutil.Process(self._process.pid)
        except (EOFError, OSError, psutil.Error):
            raise Died(None) from None
        self._ended = False
        self.receive(None)
        self._at_rest = self._own_bytes()

    @property
    def usable(self) -> bool:
        """Between jobs. It has nothing to say then, so a readable pipe has been closed."""
        return not self._ended and not self._pipe.poll()

    @property
    def bytes_taken(self) -> int:
        """Since it was warm. Mapped partitions do not count: the system can take them back."""
        return self._own_bytes() - self._at_rest

    def _own_bytes(self) -> int:
        with suppress(psutil.Error):
            memory = self._system.memory_info()
            return memory.rss - getattr(memory, "shared", 0)
        return 0

    def begin(self, work: Work) -> None:
        with suppress(OSError):  # A dead child shows at the next `receive`.
            self._pipe.send(work)

    def receive(self, seconds: float | None) -> Progress | Outcome | ProblemDocument | None:
        try:
            return self._pipe.recv() if self._pipe.poll(seconds) else None
        except (EOFError, OSError):
            self._ended = True
            self._process.join(5)
            raise Died(self._process.exitcode) from None

    def kill(self) -> None:
        """The only way to stop a fit: a compiled loop hears nothing."""
        self._ended = True
        with suppress(psutil.Error):
            self._system.kill()
