import asyncio
import math
import re
import time
from collections.abc import AsyncIterator
from contextlib import suppress
from typing import Annotated, Any

from fastapi import Body, Header, Query, Request, Response
from fastapi.concurrency import run_in_threadpool
from fastapi.responses import StreamingResponse
from sqlalchemy.exc import DBAPIError

from app.budgets.budget import DOCUMENT, LOCAL, budget
from app.db.pages import Listing, Page
from app.db.store import Store
from app.db.tables import LIVE_STATES
from app.http.requests import StoreIn, router
from app.http.retries import RetryIn
from app.jobs import service
from app.jobs.schemas import Job, JobRequest, State
from app.models.schemas import Name

routes = router("jobs")

LONGEST_WAIT = 3600
_WAIT = re.compile(r'\bwait\s*=\s*"?([0-9]{1,9}(?:\.[0-9]+)?)', re.IGNORECASE)
_QUIET_SECONDS = 15

Prefer = Annotated[
    str | None, Header(description="`wait=N` holds the answer up to N seconds for the job to end.")
]

_START: dict[str, Any] = {"model": "candy", "dataset": "the id of a dataset"}
_GRAPH = {"edges": [["Flavor", "Wrapper"]]}
_BAG = {"name": "Bag", "states": [1, 2], "latent": True}
_MIXTURE = {"nodes": [_BAG], "edges": [["Bag", "Flavor"], ["Bag", "Wrapper"], ["Bag", "Hole"]]}
_EXAMPLES: dict[str, Any] = {
    method: {"value": _START | {"method": method} | more}
    for method, more in dict[str, dict[str, Any]](
        mle={"graph": _GRAPH},
        bayesian={"graph": _GRAPH, "prior": {"kind": "bdeu", "ess": 1}},
        em={"graph": _MIXTURE, "restarts": 10},
        sgd={"graph": _MIXTURE, "epochs": 5},
        update={"base": "latest", "decay": 0.9},
        structure={"algorithm": "hill_climb", "validate": {"folds": 5}},
    ).items()
}


async def _watched(
    request: Request, store: Store, job: Job, seconds: float = math.inf
) -> AsyncIterator[Job]:
    """The job now and then, until it ends, time is up, the client leaves or the service stops."""
    lifecycle, began = request.app.state.lifecycle, time.monotonic()
    with lifecycle.endings.of(job.id) as ended:
        yield job
        over = False
        while job.state in LIVE_STATES and not over and not await request.is_disconnected():
            waited = time.monotonic() - began
            with suppress(TimeoutError):
                pause = min(0.02 + waited / 10, 0.2, max(seconds - waited, 0))
                await asyncio.wait_for(ended.wait(), pause)
            ended.clear()
            over = time.monotonic() - began >= seconds or lifecycle.drained.is_set()
            # The job is safe while the database is away, so its client can go on waiting.
            with suppress(DBAPIError):
                job = await run_in_threadpool(service.get, store, job.id)
            yield job


async def _awaited(
    request: Request, response: Response, store: Store, job: Job, prefer: str | None
) -> Job:
    if not (asked := _WAIT.search(prefer or "")):
        return job
    seconds = min(float(asked[1]), LONGEST_WAIT)
    response.headers["Preference-Applied"] = f"wait={seconds:g}"
    async for seen in _watched(request, store, job, seconds):
        job = seen
    return job


@routes.post("/jobs", status_code=202)
@budget(DOCUMENT)
async def submit_job(
    request: Request,
    response: Response,
    store: StoreIn,
    body: Annotated[JobRequest, Body(openapi_examples=_EXAMPLES)],
    retry: RetryIn,
    prefer: Prefer = None,
) -> Job:
    """Queue a fit. It survives a crash of the service, and makes exactly one version."""
    queue = request.app.state.queue
    job = await run_in_threadpool(service.submit, store, queue, body, retry)
    response.headers["Location"] = f"{routes.prefix}/jobs/{job.id}"
    return await _awaited(request, response, store, job, prefer)


class JobFilter(Listing):
    model: Name | None = None
    state: State | None = None


@routes.get("/jobs")
def list_jobs(store: StoreIn, wanted: Annotated[JobFilter, Query()]) -> Page[Job]:
    return service.page(store, wanted, wanted.model, wanted.state)


@routes.get("/jobs/{id}")
@budget(LOCAL)
async def get_job(
    request: Request, response: Response, store: StoreIn, id: str, prefer: Prefer = None
) -> Job:
    job = await run_in_threadpool(service.get, store, id)
    return await _awaited(request, response, store, job, prefer)


class _EventStream(StreamingResponse):
    media_type = "text/event-stream"


_JOB_AS_TEXT = {
    "type": "string",
    "contentMediaType": "application/json",
    "contentSchema": {"$ref": "#/components/schemas/Job"},
}
_EVENT = {"type": "object", "required": ["data"], "properties": {"data": _JOB_AS_TEXT}}


@routes.get(
    "/jobs/{id}/events",
    response_class=_EventStream,
    status_code=200,
    responses={200: {"content": {_EventStream.media_type: {"schema": _EVENT}}}},
)
@budget(LOCAL)
async def stream_job(request: Request, store: StoreIn, id: str) -> Response:
    """Server-sent events. Each holds the job as JSON; the last is the one in which it has ended."""
    first = await run_in_threadpool(service.get, store, id)

    async def events() -> AsyncIterator[str]:
        shown, at = None, 0.0
        async for job in _watched(request, store, first):
            if (job.state, job.progress) != shown or time.monotonic() - at > _QUIET_SECONDS:
                shown, at = (job.state, job.progress), time.monotonic()
                yield f"data: {job.model_dump_json()}\n\n"

    return _EventStream(events(), headers={"Cache-Control": "no-cache", "X-Accel-Buffering": "no"})


@routes.post("/jobs/{id}/cancel")
def cancel_job(store: StoreIn, id: str) -> Job:
    """It leaves no version. A job that has succeeded or failed is a 409."""
    return service.cancel(store, id)
