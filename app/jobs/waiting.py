"""`Prefer: wait`, and a job's event stream. Both stay in the API's process."""

import time
from collections.abc import AsyncGenerator
from contextlib import aclosing, nullcontext

from fastapi import Request, Response
from fastapi.responses import StreamingResponse
from starlette import types as asgi

from app.budgets.budget import Handler
from app.db.tables import LIVE_STATES
from app.errors import Failed, Unauthorized
from app.http.headers import preferred_wait
from app.jobs.schemas import Job
from app.jobs.watching import JobWatch

LONGEST_WAIT = 3600
_QUIET_SECONDS = 15


async def waiting_if_preferred(request: Request, handle: Handler) -> Response:
    """Around a route that answers with a job. It holds that answer back until the job ends."""
    seconds, submits = preferred_wait(request.headers.get("prefer", "")), request.method == "POST"
    if seconds is None:
        return await _answer(request, handle)
    seconds, watch = min(seconds, LONGEST_WAIT), JobWatch.of(request)
    # Before a job is stored, so that a refusal leaves none behind.
    with watch.place() if submits else nullcontext():
        answer = await _answer(request, handle)
        if answer.status_code >= 300:
            return answer
        job = Job.model_validate_json(bytes(answer.body))
        if job.state in LIVE_STATES:
            with nullcontext() if submits else watch.place():
                job = await _awaited(request, job, seconds)
    headers = {name: value for name, value in answer.headers.items() if name != "content-length"}
    headers["Preference-Applied"] = f"wait={seconds:g}"
    return Response(job.model_dump_json(), answer.status_code, headers)


async def _awaited(request: Request, job: Job, seconds: float) -> Job:
    try:
        async for seen in JobWatch.of(request).follow(request, job, seconds):
            job = seen
    except Unauthorized as error:
        raise Unauthorized(error.code, f"{error.message} Job {job.id} goes on.") from None
    return job


async def _answer(request: Request, handle: Handler) -> Response:
    answer = await _whole(request, await handle(request))
    if answer.status_code == 202:
        request.app.state.queue.wake()  # A request process has no worker to wake.
    return answer


async def _whole(request: Request, answer: Response) -> Response:
    """That of a request process exists only once it is sent."""
    messages: list[asgi.Message] = []

    async def keep(message: asgi.Message) -> None:
        messages.append(message)

    await answer(request.scope, request.receive, keep)
    if len(messages) < 2 or messages[-1].get("more_body"):
        message = "The process that worked on this request ended. The job may have been stored."
        raise Failed("process_died", message)
    start, *pieces = messages
    whole = Response(b"".join(piece.get("body", b"") for piece in pieces), start["status"])
    whole.raw_headers = list(start["headers"])
    return whole


class EventStream(StreamingResponse):
    media_type = "text/event-stream"

    def __init__(self, request: Request, job: Job) -> None:
        self._watch, self._events = JobWatch.of(request), _events(request, job)
        headers = {"Cache-Control": "no-cache", "X-Accel-Buffering": "no"}
        super().__init__(self._events, headers=headers)

    async def __call__(self, scope: asgi.Scope, receive: asgi.Receive, send: asgi.Send) -> None:
        with self._watch.place():
            async with aclosing(self._events):
                await super().__call__(scope, receive, send)


async def _events(request: Request, first: Job) -> AsyncGenerator[str]:
    shown, at = None, 0.0
    try:
        async with aclosing(JobWatch.of(request).follow(request, first)) as jobs:
            async for job in jobs:
                if (job.state, job.progress) != shown or time.monotonic() - at > _QUIET_SECONDS:
                    shown, at = (job.state, job.progress), time.monotonic()
                    yield f"data: {job.model_dump_json()}\n\n"
    except Unauthorized:
        return  # A client that connects again is told why.
