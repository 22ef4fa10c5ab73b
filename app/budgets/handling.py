"""A route's handler, held to its budget."""

import asyncio
from contextlib import ExitStack, nullcontext

from fastapi import FastAPI, Request, Response

from app.budgets.allowance import watch_commits
from app.budgets.bodies import Body, Receiver
from app.budgets.budget import Around, Budget, Handler
from app.budgets.quick import TURNS, NotQuick, QuickAllowance
from app.budgets.relay import CostlyRequests, Relayed
from app.db.store import Store
from engine.cost import Cost


def keep_budgets(app: FastAPI, store: Store) -> None:
    """What the requests of the API's process share."""
    app.state.receiver, app.state.costly_requests = Receiver(store), CostlyRequests(store)
    app.state.quick_turns = asyncio.Semaphore(TURNS)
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
                    async with state.quick_turns if budget.takes_turns else nullcontext():
                        with QuickAllowance(request).in_force():
                            return await handle(request)
                except NotQuick as interrupted:
                    cost = interrupted.cost
            return Relayed(request, budget, body, cost, until.pop_all())

    async def handler(request: Request) -> Response:
        if in_request_process(request):
            return await handle(request)
        return await (around(request, budgeted) if around else budgeted(request))

    return handler


def in_request_process(request: Request) -> bool:
    return not hasattr(request.app.state, "costly_requests")


def _compressed(request: Request) -> bool:
    return request.headers.get("content-encoding", "identity").lower() != "identity"
