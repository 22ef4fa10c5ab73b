"""On a first start, the processes that compile the kernels while the service already answers.

A job or a request does not wait for all of them: its own process compiles what it still lacks.
"""

import logging
import threading
from collections import deque
from collections.abc import Callable
from contextlib import closing, suppress

from app.processes.child import Child, Died
from app.processes.forkserver import run_compiler
from engine import warmup
from engine.kernels import cache
from engine.machine import CORES

_MOST_COMPILERS = 2

log = logging.getLogger("dagfit")


def compile_kernels(log_format: str, stopping: threading.Event) -> None:
    """Returns when all are in the cache, or the service stops."""
    if not cache.can_be_completed():
        return
    log.info("Compiling the kernels in the background, which takes a minute or two, once")

    parts = deque(warmup.PARTS)

    def take_parts() -> None:
        with suppress(IndexError):
            while True:
                _compile(parts.popleft(), log_format, stopping)

    count = min(CORES, _MOST_COMPILERS)
    threads = [threading.Thread(target=take_parts, daemon=True) for _ in range(count)]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    _compile(warmup.warm_all, log_format, stopping)


def _compile(part: Callable[[], None], log_format: str, stopping: threading.Event) -> None:
    if stopping.is_set():
        return
    try:
        with closing(Child(run_compiler, part, log_format)) as child:
            while not (child.receive(0.2) or stopping.is_set()):
                pass
    except Died as died:
        if not stopping.is_set():
            log.warning("A compiler ended with code %s; the rest compiles on first use", died.code)
