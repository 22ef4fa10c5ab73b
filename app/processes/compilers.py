"""On a first start, the processes that compile the kernels while the service already answers.

A job or a request does not wait for all of them: its own process compiles what it still lacks.
"""

import logging
import threading
from collections import deque
from contextlib import closing, suppress

from app.processes.child import Child, Died
from app.processes.forkserver import run_compiler
from engine.kernels import cache
from engine.machine import CORES

_MOST_COMPILERS = 2

log = logging.getLogger("dagfit")


def compile_kernels(log_format: str, stopping: threading.Event) -> None:
    """Returns when all are in the cache, or the service stops."""
    if not cache.can_be_completed():
        return
    log.info("Compiling the kernels in the background, which takes a minute or two, once")

    def run(parts: deque[str]) -> None:
        """parts: functions of `engine.warmup`."""
        with suppress(IndexError):
            while not stopping.is_set():
                _run_part(parts.popleft(), log_format, stopping)

    # Alone, so that the first page of a model is not held up.
    run(deque(["warm_tables"]))
    parts = deque(["warm_fits", "warm_searches", "warm_series"])
    count = min(CORES, _MOST_COMPILERS)
    threads = [threading.Thread(target=run, args=(parts,), daemon=True) for _ in range(count)]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    run(deque(["warm_all"]))


def _run_part(part: str, log_format: str, stopping: threading.Event) -> None:
    try:
        with closing(Child(run_compiler, part, log_format)) as child:
            while not (child.receive(0.2) or stopping.is_set()):
                pass
    except Died as died:
        if not stopping.is_set():
            log.warning("A compiler ended with code %s; the rest compiles on first use", died.code)
