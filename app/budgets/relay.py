"""A costly request: it waits for its turn, runs in a process of its own, and is watched there."""

import asyncio
import logging
import time
from contextlib import ExitStack

from fastapi import Request, Response
from fastapi.concurrency import run_in_threadpool
from starlette import types as asgi
from starlette.requests import ClientDisconnect

from app.budgets.admission import BRIEF, Admission, Ticket
from app.budgets.allowance import mebibytes, too_costly
from app.budgets.bodies import Body
from app.budgets.budget import Budget
from app.budgets.messages import BRIEF_SECONDS, Ended, Needs, Task
from app.budgets.process import RequestProcess, WarmProcesses
from app.db.store import Store
from app.errors import Failed, TimedOut, Unavailable
from app.processes.child import Died
from app.telemetry.logs import REQUEST_ID
from engine.cost import Cost
from engine.limits import MIB

DEADLINE_FACTOR = 3
"""Times the limit on estimated seconds: machines differ, and requests share their cores."""

_SECONDS_BETWEEN_LOOKS = 0.02
_SECONDS_TO_FINISH_STORING = 0.5
_BRIEF_BODY_BYTES = 8 * MIB
_PLAIN_SCOPE = (
    *("type", "http_version", "method", "scheme", "client", "server"),
    *("root_path", "path", "raw_path", "query_string", "headers"),
)

log = logging.getLogger("dagfit")


class CostlyRequests:
    """What those of one API process share."""

    def __init__(self, store: Store) -> None:
        self.store, settings = store, store.settings
        self.admission = Admission(settings.heavy_request_slots, settings.request_memory_bytes)
        self.warm = WarmProcesses(settings)
        self._can_start = False

    def make_room(self) -> None:
        self.warm.shrink_to(self.admission.free_bytes)

    async def start(self, process: RequestProcess) -> None:
        try:
            await process.start()
        except Died:
            self._can_start = False
            raise Unavailable("no_process", "No process for costly requests can start.") from None
        self._can_start = True

    async def require_a_process(self) -> None:
        """Starts one, unless the last try has shown that it can."""
        if not self._can_start:
            process = self.warm.take()
            try:
                await self.start(process)
            finally:
                if not self.warm.keep(process):
                    process.end()


class _PutBack(Exception):
    """The request is to wait for what it needs, and start again."""


class Relayed(Response):
    """The answer of a request process. Nothing runs until it is sent.

    cost: what is known of it so far. until: closed at the end, with the body's file.
    """

    def __init__(
        self, request: Request, budget: Budget, body: Body, cost: Cost, until: ExitStack
    ) -> None:
        super().__init__()
        self._shared: CostlyRequests = request.app.state.costly_requests
        self._settings, self._admission = self._shared.store.settings, self._shared.admission
        self._request, self._budget, self._body, self._until = request, budget, body, until
        long = cost.seconds > BRIEF_SECONDS or body.size > _BRIEF_BODY_BYTES
        # A cost past a limit is refused by the process, with its advice, and need not wait.
        refusable = cost.seconds > getattr(self._settings, budget.seconds)
        self._ticket = Ticket(budget.lane if long and not refusable else BRIEF)
        self._time_limit = budget.seconds
        self._sending = self._sent = self._storing = False

    async def __call__(self, scope: asgi.Scope, receive: asgi.Receive, send: asgi.Send) -> None:
        left = asyncio.create_task(_until_client_leaves(receive))
        give_up = time.monotonic() + self._settings.max_wait_seconds
        try:
            with self._until:
                fresh = False
                while not await self._attempt(send, left, give_up, fresh):
                    fresh = True
        except Exception as error:
            if not self._sending:
                raise
            # The server then breaks the answer off, so that no client takes it as whole.
            if not (self._sent or isinstance(error, ClientDisconnect)):
                log.warning("An answer was broken off: %s", error)
        finally:
            left.cancel()

    async def _attempt(
        self, send: asgi.Send, left: asyncio.Task[None], give_up: float, fresh: bool
    ) -> bool:
        """False if it was put back. fresh: nothing that earlier requests left is in its way."""
        try:
            await self._admitted(left, give_up)
            process = self._shared.warm.take(fresh)
            self._shared.make_room()
            relaying = asyncio.create_task(self._relay(process, send))
            try:
                await self._watch(process, relaying, left, fresh)
            except BaseException as error:
                relaying.cancel()
                await asyncio.shield(self._end(process))
                if isinstance(error, _PutBack):
                    return False
                raise
            if not self._shared.warm.keep(process):
                await process.end()
            return True
        finally:
            self._admission.leave(self._ticket)
            self._shared.make_room()

    async def _admitted(self, left: asyncio.Task[None], give_up: float) -> None:
        admitted = self._admission.enter(self._ticket)
        if not admitted.done():
            patience = max(give_up - time.monotonic(), 0)
            await asyncio.wait([admitted, left], timeout=patience, return_when="FIRST_COMPLETED")
        if left.done():
            raise ClientDisconnect
        if not admitted.done():
            raise Unavailable(
                "busy",
                f"Other requests held the service for {self._settings.max_wait_seconds:g} seconds "
                "(max_wait_seconds), so this one was not run. Try again later.",
                retry_after=10,
                option="max_wait_seconds",
            )

    async def _relay(self, process: RequestProcess, send: asgi.Send) -> None:
        await self._shared.start(process)
        try:
            message = await process.begin(self._task(), self._body)
            while not isinstance(message, Ended):
                if isinstance(message, Needs):
                    self._grant(message)
                else:
                    self._sending, self._ticket.repeatable = True, False
                    self._sent = "body" in message and not message.get("more_body")
                    await send(message)
                message = await process.receive(reply=isinstance(message, Needs))
        except Died as died:
            log.error("A request's process ended with code %s", died.code)
            raise Failed(
                "process_died",
                "The process that worked on this request ended, perhaps because the machine ran "
                "out of memory (request_memory_bytes).",
            ) from None

    def _task(self) -> Task:
        scope = {name: self._request.scope.get(name) for name in _PLAIN_SCOPE}
        scope["state"] = {"caller": self._request.state.caller}
        self._body.file.seek(0)
        content = self._body.file.read() if self._body.small else None
        return Task(scope, self._budget, REQUEST_ID.get(), content, self._body.size)

    def _grant(self, needs: Needs) -> None:
        ticket = self._ticket
        if needs.streams:
            self._time_limit = "max_stream_seconds"
        if needs.stores and not ticket.evicted:
            self._storing, ticket.repeatable = True, False
        lane = self._budget.lane if needs.long else ticket.lane
        if ticket.evicted and ticket.repeatable:
            raise _PutBack
        if not self._admission.claim(ticket, lane, needs.memory):
            raise _PutBack
        self._shared.make_room()

    async def _watch(
        self,
        process: RequestProcess,
        relaying: asyncio.Task[None],
        left: asyncio.Task[None],
        fresh: bool,
    ) -> None:
        """Returns when the answer has been sent. Raises whatever is to end the process."""
        ticket, began = self._ticket, time.monotonic()
        while True:
            await asyncio.wait([relaying], timeout=_SECONDS_BETWEEN_LOOKS)
            if relaying.done():
                return relaying.result()
            if left.done():
                # It is about to be free, and can be kept.
                if self._storing or self._sent:
                    await asyncio.wait([relaying], timeout=_SECONDS_TO_FINISH_STORING)
                if relaying.done():
                    return relaying.result()
                raise ClientDisconnect
            self._admission.measure(ticket, process.bytes_taken)
            self._shared.make_room()
            if ticket.evicted:
                raise self._evicted(fresh)
            self._require_in_time(seconds := time.monotonic() - began)
            overstays = ticket.lane == BRIEF and seconds > DEADLINE_FACTOR * BRIEF_SECONDS
            if overstays and not self._admission.claim(ticket, self._budget.lane, 0):
                raise _PutBack

    def _evicted(self, fresh: bool) -> Exception:
        ticket, most = self._ticket, self._admission.most_for_one
        if ticket.repeatable and not (fresh and ticket.measured > most):
            # It may not have stopped growing.
            ticket.reserved = max(ticket.reserved, ticket.measured * 3 // 2)
            return _PutBack()
        if self._storing:
            message = "Memory ran out (request_memory_bytes). What was sent may have been stored."
            return Failed("out_of_memory", message)
        advice = "Send less at once, or ask for less."
        return too_costly("take too much memory", mebibytes(most), "request_memory_bytes", advice)

    def _require_in_time(self, seconds: float) -> None:
        deadline = DEADLINE_FACTOR * getattr(self._settings, self._time_limit)
        if seconds > deadline and (self._sending or not self._storing):
            raise TimedOut(
                "deadline_passed",
                f"The request was stopped after {deadline:g} seconds, which is {DEADLINE_FACTOR} "
                f"times {self._time_limit}. Ask for less at once.",
                option=self._time_limit,
            )

    async def _end(self, process: RequestProcess) -> None:
        await process.end()
        if self._budget.place == "process":
            await run_in_threadpool(self._shared.store.blobs.sweep)


async def _until_client_leaves(receive: asgi.Receive) -> None:
    while (await receive())["type"] != "http.disconnect":
        pass
