"""A route's handler, held to its budget."""

import asyncio
from contextlib import ExitStack, nullcontext

from fastapi import FastAPI, Request, Response

from app.budgets.allowance import RequestLimits, watch_commits
from app.budgets.bodies import Body, Receiver
from app.budgets.budget import Around, Budget, Handler
from app.budgets.costly import CostlyRequests
from app.budgets.quick import TURNS, NotQuick, QuickAllowance
from app.budgets.relay import Relayed
from app.db.store import Store
from engine.cost import Cost

_TINY_BYTES, _MOST_BODIES_PARSED = 2**10, 32
"""Parsed, a body can be thirty times its size. So those that are not tiny wait unparsed."""


def keep_budgets(app: FastAPI, store: Store) -> None:
    """What the requests of the API's process share."""
    app.state.receiver, app.state.costly_requests = Receiver(store), CostlyRequests(store)
    app.state.quick_turns = asyncio.Semaphore(TURNS)
    app.state.parsed_bodies = asyncio.Semaphore(_MOST_BODIES_PARSED)
    watch_commits(store.database)


def within_budget(handle: Handler, budget: Budget, around: Around | None) -> Handler:
    """handle: it finds the body in `request.state.body`."""

    async def budgeted(request: Request) -> Response:
        state = request.app.state
        with ExitStack() as until:
            body = Body.of(b"")
            if budget.body:
                body = await state.receiver.receive(request, budget.body, until)
            request.state.body, cost = body, Cost()
            if budget.place == "api":
                return await handle(request)
            if budget.place == "either" and body.small and not _compressed(request):
                try:
                    return await _if_quick(request, handle, budget)
                except NotQuick as interrupted:
                    cost = interrupted.cost
            return Relayed(request, budget, body, cost, until.pop_all())

    async def handler(request: Request) -> Response:
        if in_request_process(request):
            return await handle(request)
        return await (around(request, budgeted) if around else budgeted(request))

    return handler


async def _if_quick(request: Request, handle: Handler, budget: Budget) -> Response:
    state = request.app.state
    turn = state.parsed_bodies if request.state.body.size > _TINY_BYTES else nullcontext()
    async with state.quick_turns if budget.takes_turns else turn:
        limits = RequestLimits(state.store.settings, budget.seconds)
        with QuickAllowance(request, limits).in_force():
            return await handle(request)


def in_request_process(request: Request) -> bool:
    return not hasattr(request.app.state, "costly_requests")


def _compressed(request: Request) -> bool:
    return request.headers.get("content-encoding", "identity").lower() != "identity"
