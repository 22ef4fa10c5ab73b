"""Threads for kernels, which release the GIL.

Results come back in order and callers cut their work without regard to the thread count,
so no answer depends on it.
"""

import os
import threading
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager
from contextvars import copy_context
from functools import cache
from itertools import chain, islice
from typing import Any, TypeVar

from threadpoolctl import ThreadpoolController

from engine.machine import CORES

__all__ = ["BYTES_IN_FLIGHT", "CORES", "ordered_map", "set_threads", "single_threaded_blas"]

T = TypeVar("T")
R = TypeVar("R")

BYTES_IN_FLIGHT = 128 * 2**20
"""What the weighed items of one `ordered_map` hold together, unless one alone holds more."""

_NAME = "engine"
_pool = ThreadPoolExecutor(CORES, thread_name_prefix=_NAME)
_threads = CORES
_blas_lock = threading.Lock()
_blas_users = 0
_blas_limit: Any = None


def _after_fork() -> None:
    """A fork inherits a pool's record of its threads, and their locks, but not the threads."""
    global _pool, _blas_lock
    _pool, _blas_lock = ThreadPoolExecutor(CORES, thread_name_prefix=_NAME), threading.Lock()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_after_fork)


def set_threads(count: int) -> None:
    """How many threads one piece of work may use in this process."""
    global _threads
    _threads = max(1, count)


def ordered_map(
    function: Callable[[T], R], items: Iterable[T], bytes_of: Callable[[T], float] | None = None
) -> Iterator[R]:
    """`map` on threads, with at most one item in flight for each. Nested calls run inline.

    bytes_of: what the work on an item holds, so that more cores do not take more memory.
    """
    items = iter(items)
    first = list(islice(items, 2))
    if len(first) < 2 or _threads == 1 or threading.current_thread().name.startswith(_NAME):
        yield from map(function, chain(first, items))
        return
    running: deque[Future[R]] = deque()
    held: deque[float] = deque()
    for item in chain(first, items):
        held.append(bytes_of(item) if bytes_of else 0)
        done = []
        while len(running) >= _threads or (running and sum(held) > BYTES_IN_FLIGHT):
            done.append(running.popleft().result())
            held.popleft()
        running.append(_pool.submit(copy_context().run, function, item))
        yield from done
    while running:
        yield running.popleft().result()


@cache
def _blas() -> ThreadpoolController:
    return ThreadpoolController()


@contextmanager
def single_threaded_blas() -> Iterator[None]:
    """For a process that is not ours alone. BLAS would make results depend on its threads."""
    global _blas_users, _blas_limit
    with _blas_lock:
        if not _blas_users:
            _blas_limit = _blas().limit(limits=1, user_api="blas")
        _blas_users += 1
    try:
        yield
    finally:
        with _blas_lock:
            _blas_users -= 1
            if not _blas_users:
                _blas_limit.restore_original_limits()
