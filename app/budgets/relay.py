"""A costly request: it waits for its turn, runs in a process of its own, and is watched there."""

import asyncio
import logging
import time
from contextlib import ExitStack

from fastapi import Request, Response
from fastapi.concurrency import run_in_threadpool
from starlette import types as asgi
from starlette.requests import ClientDisconnect

from app.budgets.admission import BRIEF, Ticket
from app.budgets.allowance import mebibytes, too_costly
from app.budgets.bodies import Body
from app.budgets.budget import Budget
from app.budgets.costly import CostlyRequests
from app.budgets.messages import BRIEF_SECONDS, Ended, Needs, RelayedRequest, WholeAnswer
from app.budgets.process import RequestProcess
from app.errors import Failed, TimedOut, Unavailable
from app.processes.child import Died, Stopwatch
from app.telemetry.logs import REQUEST_ID
from engine.cost import Cost
from engine.limits import MIB

DEADLINE_FACTOR = 3
"""Times the limit on estimated seconds: machines differ, and requests share their cores."""

_SECONDS_BETWEEN_LOOKS = 0.02
_SECONDS_TO_FINISH_STORING = 0.5
_BRIEF_BODY_BYTES = 8 * MIB
_READ_AT_ONCE = 2**18
_MOST_WAITING = 512
_PLAIN_SCOPE = (
    *("type", "http_version", "method", "scheme", "client", "server"),
    *("root_path", "path", "raw_path", "query_string", "headers"),
)

log = logging.getLogger("dagfit")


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
        caller = request.state.caller
        self._ticket = Ticket(budget.lane if long else BRIEF, caller and caller.key)
        self._whole: WholeAnswer | None = None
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
                await self._send_whole(send, left)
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
            relaying = asyncio.create_task(self._relay(process, send, fresh))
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
            if self._whole and not self._shared.keeps_on_disk(self._whole.size, self._until):
                await self._send_whole(send, left)
            return True
        finally:
            self._admission.leave(self._ticket)
            self._shared.make_room()

    async def _send_whole(self, send: asgi.Send, left: asyncio.Task[None]) -> None:
        if self._whole is None:
            return
        (start, body, _), self._whole, self._sending = self._whole, None, True
        await send(start)
        if body is not None and not isinstance(body, bytes):
            while not left.done() and (piece := await run_in_threadpool(body.read, _READ_AT_ONCE)):
                await send({"type": "http.response.body", "body": piece, "more_body": True})
            body = b""
        await send({"type": "http.response.body", "body": body})

    async def _admitted(self, left: asyncio.Task[None], give_up: float) -> None:
        admitted = self._admission.enter(self._ticket)
        if not admitted.done():
            if self._admission.waiting_in(self._ticket.lane) > _MOST_WAITING:
                message = "Too many costly requests are waiting already. Try again later."
                raise Unavailable("busy", message, retry_after=10)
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

    async def _relay(self, process: RequestProcess, send: asgi.Send, fresh: bool) -> None:
        await self._shared.start(process)
        try:
            message = await process.begin(self._relayed_request(), self._body)
            while not isinstance(message, Ended):
                if isinstance(message, Needs):
                    self._grant(message)
                elif isinstance(message, WholeAnswer):
                    self._keep(message)
                else:
                    self._sending, self._ticket.repeatable = True, False
                    self._sent = "body" in message and not message.get("more_body")
                    await send(message)
                message = await process.receive(reply=isinstance(message, Needs))
        except Died as died:
            if self._whole:
                return
            if self._ticket.repeatable and not fresh:  # It may have been dying when it was taken.
                raise _PutBack from None
            log.error("A request's process ended with code %s", died.code)
            raise Failed(
                "process_died",
                "The process that worked on this request ended, perhaps because the machine ran "
                "out of memory (request_memory_bytes).",
            ) from None

    def _keep(self, whole: WholeAnswer) -> None:
        """It is sent once the process is free, so that a slow client holds none."""
        self._whole, self._ticket.repeatable = whole, False
        if whole.body is not None and not isinstance(whole.body, bytes):
            self._until.enter_context(whole.body)

    def _relayed_request(self) -> RelayedRequest:
        scope = {name: self._request.scope.get(name) for name in _PLAIN_SCOPE}
        state = self._request.state
        sha256 = getattr(state, "body_sha256", None)
        scope["state"] = {"caller": state.caller, "body_sha256": sha256}
        self._body.file.seek(0)
        content = self._body.file.read() if self._body.small else None
        return RelayedRequest(scope, self._budget, REQUEST_ID.get(), content, self._body.size)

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
        ticket, stopwatch = self._ticket, Stopwatch()
        while True:
            await asyncio.wait([relaying], timeout=_SECONDS_BETWEEN_LOOKS)
            if relaying.done():
                return relaying.result()
            if self._whole:  # Only its `Ended` is still to come.
                return await relaying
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
            self._require_in_time(seconds := stopwatch.seconds(paused=process.compiling))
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
