"""Inside a child: one job after another, until the parent ends."""

import logging
from contextlib import AbstractContextManager, closing, nullcontext, suppress
from multiprocessing.connection import Connection
from typing import Any

from app.errors import HttpError
from app.http.problems import ProblemDocument
from app.jobs.work import Outcome, Work, perform
from engine import threads
from engine.cluster import Cluster, using
from engine.compilation import working_time
from engine.errors import Refusal
from engine.steps import Progress, finish

_SECONDS_BETWEEN_REPORTS = 0.1

log = logging.getLogger("dagfit")


def serve(pipe: Connection, allowed: Any) -> None:
    """allowed: the number of threads, which the parent changes as other jobs come and go."""
    with suppress(EOFError, OSError):
        pipe.send(None)
        while True:
            pipe.send(_answer(pipe.recv(), pipe, allowed))


def _cluster_of(work: Work) -> AbstractContextManager[Cluster | None]:
    if (address := work.settings.dask_scheduler) is None:
        return nullcontext()
    from app.cluster.dask import DaskCluster  # Dask is an extra.

    return closing(DaskCluster(address, work.job, work.settings.dask_wait_seconds))


def _answer(work: Work, pipe: Connection, allowed: Any) -> Outcome | ProblemDocument:
    began = reported = working_time()

    def on_progress(progress: Progress) -> bool:
        nonlocal reported
        threads.set_threads(allowed.value)
        if (now := working_time()) - reported > _SECONDS_BETWEEN_REPORTS:
            reported = now
            pipe.send(progress)
        return now - began > work.time_limit

    threads.set_threads(allowed.value)
    try:
        with _cluster_of(work) as cluster, using(cluster):
            return finish(perform(work), on_progress)
    except Refusal as error:
        return ProblemDocument.of_refusal(error)
    except HttpError as error:
        return ProblemDocument.of_error(error)
    except MemoryError:
        detail = "The fit ran out of memory: the machine refused it more."
        return ProblemDocument.of(500, "out_of_memory", detail)
    except Exception as error:
        log.exception("Job %s failed", work.job, extra={"fields": {"job_id": work.job}})
        detail = f"The fit failed with {type(error).__name__}; the service's log has the cause."
        return ProblemDocument.of(500, "internal_error", detail)
