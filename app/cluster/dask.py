"""One job's use of a Dask cluster. Dask runs again whatever a lost worker had."""

import copy
import logging
import pickle
import time
import uuid
from collections import Counter, deque
from collections.abc import Callable, Iterator
from concurrent.futures import CancelledError
from contextlib import contextmanager, suppress
from functools import cached_property
from typing import Any, TypeVar

import cloudpickle
import dask
from distributed import Client, Event, KilledWorker

from app.cluster import remote
from app.errors import Unavailable
from engine.steps import Progress, Steps

R = TypeVar("R")

_SECONDS_BETWEEN_REPORTS = 0.25
_AHEAD_FOR_EACH_THREAD = 4
_LEAST_AHEAD = 32
"""Tasks that are submitted before they are waited for. Their results take the workers' memory."""

log = logging.getLogger("dagfit")

# A bootstrap sends its table, once, and that is meant.
dask.config.set({"distributed.admin.large-graph-warning-threshold": "1TB"})


class DaskCluster:
    """It connects at the first map, so a job with nothing to spread needs no cluster.

    patience: the seconds for which it may be unreachable, or have no worker.
    """

    def __init__(self, address: str, job: str, patience: float) -> None:
        self._address, self._job, self._patience = address, job, patience
        self._alarm, self._late = f"dagfit-{uuid.uuid4().hex}", False
        self._used: Counter[str] = Counter()

    @cached_property
    def _client(self) -> Any:
        with self._reaching():
            return Client(self._address, timeout=self._patience, set_as_default=False)

    def map(self, task: Callable[[int], Steps[R]], count: int) -> Iterator[Steps[R]]:
        client, content = self._client, cloudpickle.dumps(task, remote.PROTOCOL)
        self._used.update(maps=1, bytes_sent=len(content))
        name, shared = f"dagfit-{uuid.uuid4().hex}", remote.Shared(content, remote.own_release())
        with self._reaching():
            threads = self._threads()
            # Dask sends a few tasks to the worker that has their input, so those carry their own.
            # Many share a task's result, which unlike scattered data outlives its worker.
            if count > 2 * threads:
                shared = client.submit(copy.copy, shared, key=f"shared-{name}")
        ahead = max(_AHEAD_FOR_EACH_THREAD * threads, _LEAST_AHEAD)
        waiting: deque[Any] = deque()
        for number in range(count):
            if len(waiting) <= ahead // 2 and (submitted := number + len(waiting)) < count:
                more = range(submitted, min(number + ahead, count))
                keys = [(name, each) for each in more]
                with self._reaching():
                    waiting += client.map(
                        remote.run, more, key=keys, shared=shared, alarm=self._alarm
                    )
            yield self._awaited(waiting.popleft(), number)

    def _threads(self) -> int:
        return sum(self._client.nthreads().values())

    def _awaited(self, future: Any, number: int) -> Steps[Any]:
        staffed = time.monotonic()
        while True:
            late = yield Progress(number)
            with self._reaching():
                if late and not self._late:
                    self._late = True
                    Event(self._alarm, self._client).set()
                try:
                    outcome = future.exception(_SECONDS_BETWEEN_REPORTS)
                except TimeoutError:
                    if self._threads():
                        staffed = time.monotonic()
                    elif time.monotonic() - staffed > self._patience:
                        raise self._unavailable(f"had no worker for {self._patience:g} s") from None
                    continue
                if outcome is None:
                    content, seconds = future.result()
                    break
            raise self._explained(outcome)
        self._used.update(tasks=1, bytes_received=len(content), microseconds=int(1e6 * seconds))
        return pickle.loads(content)

    def _explained(self, error: BaseException) -> BaseException:
        """A task's own failure is raised as it would be here."""
        if isinstance(error, KilledWorker):
            return self._unavailable("lost every worker that took one task: they may lack memory")
        if isinstance(error, remote.Mismatch):
            return self._unavailable(f"has dagfit {error}, and this is {remote.own_release()}")
        return error

    @contextmanager
    def _reaching(self) -> Iterator[None]:
        try:
            yield
        except (OSError, CancelledError) as error:
            raise self._unavailable(f"cannot be reached ({error})") from error

    def _unavailable(self, cause: str) -> Unavailable:
        message = f"The Dask cluster at {self._address} {cause}. Mend it, and submit the job again."
        return Unavailable("cluster_unavailable", message)

    def close(self) -> None:
        if "_client" not in vars(self):
            return
        with suppress(OSError):
            if self._late:
                Event(self._alarm, self._client).clear()
        self._client.close()
        used: dict[str, float] = dict(self._used)
        used["task_seconds"] = used.pop("microseconds", 0) / 1e6
        fields = {"job_id": self._job, **used}
        log.info("Job %s used the cluster", self._job, extra={"fields": fields})
