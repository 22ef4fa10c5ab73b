"""The time spent compiling kernels on their first use, which counts against no time limit."""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from engine.cost import Cost, afford

_LEAST_COST = Cost(memory=32 * 2**20)
"""Stating it moves a request that must compile out of the API's own process."""

_listeners: list[Callable[[bool], None]] = []
_began: float | None = None
_seconds_before = 0.0


def working_time() -> float:
    """A monotonic clock, in seconds, that stands still while a kernel compiles."""
    return (_began or time.monotonic()) - _seconds_before


def on_compiling(listener: Callable[[bool], None]) -> None:
    """The listener is called with true when compiling begins, and with false when it ends."""
    _listeners.append(listener)


@contextmanager
def compiling() -> Iterator[None]:
    """The caller holds numba's global lock. One kernel may compile others that it calls."""
    global _began, _seconds_before
    if _began:
        yield
        return
    afford(_LEAST_COST, "")
    _began = time.monotonic()
    _tell(True)
    try:
        yield
    finally:
        _seconds_before, _began = _seconds_before + time.monotonic() - _began, None
        _tell(False)


def _tell(begins: bool) -> None:
    for listener in _listeners:
        listener(begins)
