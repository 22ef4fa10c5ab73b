"""The one seam to other machines: a map over pure tasks. Without a cluster they run here.

Results come back in order, and callers cut their work and add it up in the same way wherever it
runs, so no answer depends on the cluster. A task on a cluster does its own parts in place.
"""

from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Protocol, TypeVar

from engine.steps import Steps, finish

R = TypeVar("R")


class Cluster(Protocol):
    """What a door provides so that tasks can run on other machines."""

    def map(self, task: Callable[[int], Steps[R]], count: int) -> Iterator[Steps[R]]:
        """For each number below `count`, steps that wait for its result and pass on a time limit.

        `task` is copied to other processes with all that it refers to, and may run twice.
        """


_cluster: ContextVar[Cluster | None] = ContextVar("cluster", default=None)


@contextmanager
def using(cluster: Cluster | None) -> Iterator[None]:
    token = _cluster.set(cluster)
    try:
        yield
    finally:
        _cluster.reset(token)


def each(task: Callable[[int], Steps[R]], count: int, parts: int = 1) -> Iterator[Steps[R]]:
    """The steps of `task(0)`, `task(1)` and so on.

    parts: those that each task reads. If they outnumber the tasks, it is they that are spread.
    """
    if (cluster := _cluster.get()) is None or count < max(parts, 2):
        return map(task, range(count))
    return cluster.map(task, count)


def over_parts(
    function: Callable[[int], R],
    count: int,
    here: Callable[[Callable[[int], R], Iterable[int]], Iterator[R]] = map,
) -> Iterator[R]:
    """`each`, for work that is too short to report progress. here: the map without a cluster."""
    if (cluster := _cluster.get()) is None or count < 2:
        return here(function, range(count))

    def task(number: int) -> Steps[R]:
        yield from ()
        return function(number)

    return map(finish, cluster.map(task, count))
