"""A warm process that fits one job at a time, so that the API keeps answering."""

import ctypes
import logging
import multiprocessing
import os
import signal
import threading
import time
from contextlib import suppress
from multiprocessing.connection import Connection, wait
from typing import Any

from threadpoolctl import threadpool_limits

from app.errors import Problem
from app.http.problems import ProblemDocument
from app.jobs.work import Outcome, Work, perform
from engine import threads, warmup
from engine.errors import InvalidInput
from engine.steps import Progress, finish

_SECONDS_BETWEEN_REPORTS = 0.1
_READY, _STOPPED = "ready", "stopped"

log = logging.getLogger("dagfit")


class Died(Exception):
    """The child ended without an answer. Its argument is the exit code."""


class _Controls(ctypes.Structure):
    """Shared memory, which the child reads between steps."""

    _fields_ = (("threads", ctypes.c_int), ("stop", ctypes.c_bool))


class Child:
    """The parent's side."""

    def __init__(self) -> None:
        context = multiprocessing.get_context("spawn")
        self.controls = context.RawValue(_Controls)
        self._pipe, theirs = context.Pipe()
        self._process = context.Process(target=_serve, args=(theirs, self.controls), daemon=True)
        self._process.start()
        theirs.close()

    @property
    def alive(self) -> bool:
        return self._process.is_alive()

    def wait_until_warm(self) -> None:
        self.receive(None)

    def begin(self, work: Work) -> None:
        self.controls.stop = False
        with suppress(OSError):  # A dead child shows at the next `receive`.
            self._pipe.send(work)

    def receive(self, seconds: float | None) -> Progress | Outcome | ProblemDocument | str | None:
        try:
            return self._pipe.recv() if self._pipe.poll(seconds) else None
        except (EOFError, OSError):
            self._process.join(5)
            raise Died(self._process.exitcode) from None

    def stop_work(self, patience: float) -> None:
        """Ask, and then kill: a compiled loop hears nothing."""
        self.controls.stop, deadline = True, time.monotonic() + patience
        with suppress(Died):
            while (left := deadline - time.monotonic()) > 0:
                if not isinstance(self.receive(left), Progress | None):
                    return
        self.kill()

    def kill(self) -> None:
        self._process.kill()
        self._process.join(5)


class _Stop(Exception):
    pass


def _serve(pipe: Connection, controls: Any) -> None:
    # Ctrl-C reaches the whole group; the parent decides what ends.
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    threading.Thread(target=_end_with_parent, daemon=True).start()
    # The parent compiles the fits' kernels meanwhile, so that on a first start each does half.
    warmup.warm_searches()
    warmup.warm_fits()
    # Kernels have their own threads, and BLAS would make results depend on its count.
    threadpool_limits(1)
    with suppress(EOFError, OSError):
        pipe.send(_READY)
        while True:
            pipe.send(_answer(pipe.recv(), pipe, controls))


def _end_with_parent() -> None:
    parent = multiprocessing.parent_process()
    assert parent is not None
    wait([parent.sentinel])
    os._exit(1)


def _answer(work: Work, pipe: Connection, controls: Any) -> Outcome | ProblemDocument | str:
    began = reported = time.monotonic()
    limit = work.request.get("time_limit") or float("inf")

    def on_progress(progress: Progress) -> bool:
        nonlocal reported
        if controls.stop:
            raise _Stop
        threads.set_threads(controls.threads)
        if (now := time.monotonic()) - reported > _SECONDS_BETWEEN_REPORTS:
            reported = now
            pipe.send(progress)
        return now - began > limit

    threads.set_threads(controls.threads)
    try:
        return finish(perform(work), on_progress)
    except _Stop:
        return _STOPPED
    except InvalidInput as error:
        return ProblemDocument.of(422, error.code, error.message)
    except Problem as error:
        return ProblemDocument.of(error.status, error.code, error.message)
    except MemoryError:
        return ProblemDocument.of(500, "out_of_memory", "The fit ran out of memory.")
    except Exception as error:
        log.exception("Job %s failed", work.job)
        detail = f"The fit failed with {type(error).__name__}; the service's log has the cause."
        return ProblemDocument.of(500, "internal_error", detail)
