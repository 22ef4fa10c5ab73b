"""Whether the service is alive, and whether it is ready."""

import asyncio
from contextlib import nullcontext
from typing import Literal

from anyio import to_thread
from fastapi import APIRouter, Request
from pydantic import BaseModel
from starlette.datastructures import State

from app.errors import Unavailable

_SECONDS_TO_ANSWER = 4

routes = APIRouter(tags=["health"])


class Health(BaseModel):
    status: Literal["ok"] = "ok"


@routes.get("/healthz")
async def alive() -> Health:
    return Health()


@routes.get("/readyz")
async def ready(request: Request) -> Health:
    """The kernels are loaded, the database answers, and requests can be worked on."""
    state = request.app.state
    if state.lifecycle.stopping.is_set():
        raise Unavailable("stopping", "The service is stopping.")
    if not state.lifecycle.ready.is_set():
        raise Unavailable("starting", "The service is loading its kernels, or compiling them.")
    try:
        async with asyncio.timeout(_SECONDS_TO_ANSWER):
            await asyncio.shield(_shared_trial(state))
    except TimeoutError:
        message = f"A small request has not been answered within {_SECONDS_TO_ANSWER} seconds."
        raise Unavailable("overloaded", message) from None
    return Health()


def _shared_trial(state: State) -> asyncio.Task[None]:
    """One at a time: a probe needs no key, and a trial that hangs holds a thread."""
    trial: asyncio.Task[None] | None = getattr(state, "readiness_trial", None)
    if trial is None or trial.done():
        trial = state.readiness_trial = asyncio.create_task(_as_a_question_would(state))
        # Nobody may be left to hear of its failure, which is no fault.
        trial.add_done_callback(lambda done: done.cancelled() or done.exception())
    return trial


async def _as_a_question_would(state: State) -> None:
    """It needs a turn, one of the routes' threads, the database, and perhaps a process."""
    async with getattr(state, "quick_turns", nullcontext()):
        pass
    await to_thread.run_sync(state.store.database.ping, abandon_on_cancel=True)
    if costly := getattr(state, "costly_requests", None):
        await costly.require_a_process()
