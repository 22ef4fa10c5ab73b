"""Whether the service is alive, and whether it is ready."""

import asyncio
from typing import Literal

from fastapi import APIRouter, Request
from pydantic import BaseModel

from app.errors import Unavailable

routes = APIRouter(tags=["health"])


class Health(BaseModel):
    status: Literal["ok"] = "ok"


@routes.get("/healthz")
async def alive() -> Health:
    return Health()


@routes.get("/readyz")
async def ready(request: Request) -> Health:
    """The database is reachable and migrated, and the kernels are compiled."""
    state = request.app.state.lifecycle
    if state.stopping.is_set():
        raise Unavailable("stopping", "The service is stopping.")
    if not state.ready.is_set():
        raise Unavailable("starting", "The service is loading its kernels, or compiling them.")
    # Not in the routes' threads, which heavy requests may all have taken.
    await asyncio.to_thread(request.app.state.store.database.ping)
    return Health()
