"""What runs on a Dask worker. The scheduler imports this too, so the engine is loaded late."""

import pickle
import threading
import time
from collections.abc import Callable
from functools import cache, cached_property
from importlib.metadata import version
from typing import Any, NamedTuple

from distributed import Event, get_worker

from engine.steps import Progress, Steps, finish

PROTOCOL = 4
"""Of pickle. The next one keeps arrays read-only, and kernels would be compiled again for them."""

_SECONDS_BETWEEN_LOOKS = 0.25
_warming = threading.Lock()


class Mismatch(Exception):
    """The worker has another release, which might give other results. Its argument is that one."""


class Abandoned(Exception):
    """Nobody waits for the result any more."""


class RemoteResult(NamedTuple):
    content: bytes
    seconds: float


class Shared:
    """What all the tasks of one map have in common. Each worker fetches and opens it once."""

    def __init__(self, content: bytes, release: str) -> None:
        self.content, self.release = content, release

    def __reduce__(self) -> tuple[type["Shared"], tuple[bytes, str]]:
        return Shared, (self.content, self.release)

    def __sizeof__(self) -> int:
        return len(self.content)

    @cached_property
    def task(self) -> Callable[[int], Steps[Any]]:
        if self.release != own_release():
            raise Mismatch(own_release())
        with _warming:
            _warm()
        return pickle.loads(self.content)


@cache
def own_release() -> str:
    return version("dagfit")


@cache
def _warm() -> None:
    from engine import warmup

    warmup.warm_worker()  # On one thread, since Dask has a task for each core.


def run(number: int, shared: Shared, alarm: str) -> RemoteResult:
    """alarm: the name of the event that is set when the job's time is up."""
    task, worker = shared.task, get_worker()
    key, late = worker.get_current_task(), False
    began = looked = time.monotonic()

    def on_progress(_: Progress) -> bool:
        nonlocal late, looked
        if time.monotonic() - looked > _SECONDS_BETWEEN_LOOKS:
            # Dask only marks a running task as cancelled: it cannot stop the thread.
            if worker.state.tasks[key].state == "cancelled":
                raise Abandoned
            late, looked = late or Event(alarm).is_set(), time.monotonic()
        return late

    found = finish(task(number), on_progress)
    return RemoteResult(pickle.dumps(found, PROTOCOL), time.monotonic() - began)
