"""Long work is a generator of progress records. Whoever drives it owns the clock."""

from collections.abc import Callable, Generator
from dataclasses import dataclass, replace
from typing import TypeVar

T = TypeVar("T")


@dataclass(frozen=True)
class Progress:
    """How far a fit has come. objective: what it maximises, if that is known."""

    step: int
    objective: float | None = None
    phase: str | None = None


Steps = Generator[Progress, bool | None, T]
"""`out_of_time = yield Progress(...)`. Once it is true, return the best result so far."""


def finish(steps: Steps[T], on_progress: Callable[[Progress], bool | None] = lambda _: False) -> T:
    """Run to the end. `on_progress` returns true when time is up."""
    try:
        progress = next(steps)
        while True:
            progress = steps.send(on_progress(progress))
    except StopIteration as ended:
        return ended.value


def in_phase(steps: Steps[T], phase: str) -> Steps[T]:
    """`steps` as a part of larger work, whose progress is named `phase`."""
    try:
        progress = next(steps)
        while True:
            progress = steps.send((yield replace(progress, phase=phase)))
    except StopIteration as ended:
        return ended.value


def unless_out_of_time(steps: Steps[T]) -> Steps[T | None]:
    """For work whose result is worthless when cut short."""
    try:
        while not (yield next(steps)):
            pass
    except StopIteration as ended:
        return ended.value
    steps.close()
    return None
