"""Inside a request process: the API's own routes, for one request after another."""

import asyncio
import logging
import os
import tempfile
import threading
from contextlib import nullcontext, suppress
from multiprocessing import reduction
from multiprocessing.connection import Connection

from fastapi import FastAPI
from fastapi.routing import iter_route_contexts
from starlette import types as asgi

from app.budgets.admission import PROCESS_BYTES
from app.budgets.allowance import RequestAllowance, mebibytes, too_costly, watch_commits
from app.budgets.bodies import Body
from app.budgets.budget import Budget
from app.budgets.messages import BRIEF_SECONDS, Ended, Needs, Task
from app.db.store import Store
from app.http.problems import answer_with_problems
from app.jobs.queue import Queue
from app.models.loaded import Versions
from app.routes import BUDGETED_ROUTES
from app.settings import Settings
from app.telemetry.logs import JOURNAL, REQUEST_ID
from engine import threads
from engine.cost import Cost
from engine.limits import MIB

_SENT_AT_ONCE = 2**19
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
    state.queue.connect()
    state.micro_batcher, state.quick_turns = None, nullcontext()
    tempfile.tempdir = str(store.blobs.local / "incoming")  # Multipart bodies, large answers.
    threads.set_threads(threads.CORES)
    with suppress(EOFError, OSError), asyncio.Runner() as runner:
        pipe.send(None)
        while True:
            task = pipe.recv()
            with (body := _body_of(task, pipe)).file:
                runner.run(_answer(task, body, _Line(pipe), settings))
            pipe.send(Ended())


def _body_of(task: Task, pipe: Connection) -> Body:
    if task.content is not None:
        return Body.of(task.content)
    file = os.fdopen(reduction.recv_handle(pipe), "rb")
    file.seek(0)
    return Body(file, task.size)


class _Line:
    """The pipe, for the threads of one request. One that outlasts it has nothing more to say."""

    def __init__(self, pipe: Connection) -> None:
        self._pipe: Connection | None = pipe
        self._lock = threading.Lock()

    def tell(self, message: asgi.Message | Needs) -> None:
        with self._lock:
            if self._pipe:
                self._pipe.send(message)
                if isinstance(message, Needs):
                    self._pipe.recv()

    def close(self) -> None:
        with self._lock:
            self._pipe = None


async def _answer(task: Task, body: Body, line: _Line, settings: Settings) -> None:
    async def receive() -> asgi.Message:
        raise AssertionError("the body is in the request's state")

    async def send(message: asgi.Message) -> None:
        content = message.get("body", b"")
        while len(content) > _SENT_AT_ONCE:
            piece, content = content[:_SENT_AT_ONCE], memoryview(content)[_SENT_AT_ONCE:]
            line.tell({**message, "body": bytes(piece), "more_body": True})
        line.tell({**message, "body": bytes(content)} if "status" not in message else message)

    # From this version on, a streamed answer does not listen for its client: the API does.
    scope = task.scope | {"asgi": {"version": "3.0", "spec_version": "2.4"}}
    scope["state"]["body"] = body
    REQUEST_ID.set(task.request_id)
    try:
        with ProcessAllowance(line, settings, task.budget).in_force():
            await _APP(scope, receive, send)
    except Exception:
        log.exception("A request failed")
        JOURNAL.flush()
    finally:
        line.close()


class ProcessAllowance(RequestAllowance):
    """It refuses what passes a limit, and has the API reserve the rest."""

    def __init__(self, line: _Line, settings: Settings, budget: Budget) -> None:
        self._line, self._settings, self._time_limit = line, settings, budget.seconds
        self._granted = Needs(_LEAST_RESERVED)

    def afford(self, cost: Cost, advice: str, reusable: bool) -> None:
        granted, settings = self._granted, self._settings
        most_memory = settings.request_memory_bytes - PROCESS_BYTES
        if not granted.stores:  # A refusal would say that nothing was stored.
            if cost.seconds > (most := getattr(settings, self._time_limit)):
                need = f"take about {cost.seconds:,.{0 if cost.seconds >= 10 else 2}f} seconds"
                raise too_costly(need, f"{most:,g}", self._time_limit, advice)
            if cost.memory > most_memory:
                need = f"take about {mebibytes(cost.memory)} of memory"
                raise too_costly(need, mebibytes(most_memory), "request_memory_bytes", advice)
            if cost.answer > (most := settings.max_answer_bytes) and not granted.streams:
                need = f"have an answer of about {mebibytes(cost.answer)}"
                raise too_costly(need, mebibytes(most), "max_answer_bytes", advice)
        memory = int(min(max(cost.memory, granted.memory), most_memory))
        self._ask(
            granted._replace(memory=memory, long=granted.long or cost.seconds > BRIEF_SECONDS)
        )

    def checkpoint(self) -> None:
        """The API keeps the time."""

    def begin_storing(self) -> None:
        self._ask(self._granted._replace(stores=True))

    def allow_stream(self) -> None:
        self._time_limit = "max_stream_seconds"
        self._ask(self._granted._replace(streams=True))

    def _ask(self, needs: Needs) -> None:
        if needs != self._granted:
            self._line.tell(needs)
            self._granted = needs
