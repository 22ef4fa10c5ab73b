"""Inside a request process: the API's own routes, for one request after another."""

import asyncio
import logging
import multiprocessing
import tempfile
from contextlib import nullcontext, suppress
from multiprocessing.connection import Connection
from typing import Any

from fastapi import FastAPI
from fastapi.routing import iter_route_contexts
from starlette import types as asgi

from app.budgets.allowance import RequestAllowance, RequestLimits, watch_commits
from app.budgets.bodies import Body
from app.budgets.messages import BRIEF_SECONDS, SEND_FILE, Ended, Needs, RelayedRequest
from app.budgets.parent_pipe import ParentPipe
from app.db.store import Store
from app.http.problems import answer_with_problems
from app.jobs.queue import Queue
from app.models.loaded import Versions
from app.processes.files import receive_file
from app.routes import BUDGETED_ROUTES
from app.settings import Settings
from app.telemetry.logs import JOURNAL, REQUEST_ID
from engine import threads
from engine.cost import Cost
from engine.limits import MIB

_LEAST_RESERVED = 16 * MIB
_MODEL_CACHE_BYTES = 128 * MIB

log = logging.getLogger("dagfit")


def _routes_alone() -> FastAPI:
    app = FastAPI(openapi_url=None)
    for routes in BUDGETED_ROUTES:
        app.include_router(routes)
    answer_with_problems(app)
    list(iter_route_contexts(app.routes))  # It prepares them now, before the fork.
    return app


_APP = _routes_alone()


def serve(pipe: Connection, settings: Settings) -> None:
    cache = min(settings.model_cache_bytes, _MODEL_CACHE_BYTES)
    store = Store.of(settings.model_copy(update={"model_cache_bytes": cache}))
    watch_commits(store.database)
    state = _APP.state
    state.store, state.versions, state.queue = store, Versions(store), Queue(store)
    state.micro_batcher, state.quick_turns = None, nullcontext()
    tempfile.tempdir = str(store.blobs.local / "incoming")  # Multipart bodies, large answers.
    threads.set_threads(threads.CORES)
    parent = multiprocessing.parent_process()
    assert parent and parent.pid
    with suppress(EOFError, OSError), asyncio.Runner() as runner:
        pipe.send(None)
        while True:
            request = pipe.recv()
            with (body := _body_of(request, pipe)).file:
                runner.run(_answer(request, body, ParentPipe(pipe, parent.pid), settings))
            pipe.send(Ended())


def _body_of(request: RelayedRequest, pipe: Connection) -> Body:
    if request.content is None:
        return Body(receive_file(pipe), request.size)
    return Body.of(request.content)


async def _answer(request: RelayedRequest, body: Body, api: ParentPipe, settings: Settings) -> None:
    async def receive() -> asgi.Message:
        raise AssertionError("the body is in the request's state")

    # From this version on, a streamed answer does not listen for its client: the API does.
    scope: dict[str, Any] = request.scope | {"asgi": {"version": "3.0", "spec_version": "2.4"}}
    scope["extensions"], scope["state"]["body"] = {SEND_FILE: {}}, body
    REQUEST_ID.set(request.request_id)
    try:
        with ProcessAllowance(api, RequestLimits(settings, request.budget.seconds)).in_force():
            await _APP(scope, receive, api.send)
    except Exception:
        log.exception("A request failed")
        JOURNAL.flush()
    finally:
        api.close()


class ProcessAllowance(RequestAllowance):
    """It refuses what passes a limit, and has the API reserve the rest."""

    def __init__(self, api: ParentPipe, limits: RequestLimits) -> None:
        self._api, self._limits, self._granted = api, limits, Needs(_LEAST_RESERVED)

    def afford(self, cost: Cost, advice: str, reusable: bool) -> None:
        granted = self._granted
        if not granted.stores:  # A refusal would say that nothing was stored.
            self._limits.require(cost, advice)
        memory = int(min(max(cost.memory, granted.memory), self._limits.memory))
        long = granted.long or cost.seconds > BRIEF_SECONDS
        self._ask(granted._replace(memory=memory, long=long))

    def checkpoint(self) -> None:
        """The API keeps the time."""

    def begin_storing(self) -> None:
        self._ask(self._granted._replace(stores=True))

    def allow_stream(self) -> None:
        self._limits.allow_stream()
        self._ask(self._granted._replace(streams=True))

    def begin_streaming(self) -> None:
        self._ask(self._granted._replace(long=True, streams=True))

    def _ask(self, needs: Needs) -> None:
        if needs != self._granted:
            self._api.ask(needs)
            self._granted = needs
