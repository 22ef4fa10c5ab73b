"""The outermost middleware: it gives each request an id, counts it and logs it."""

import logging
import re
import secrets
import time
from http import HTTPMethod
from itertools import count
from urllib.parse import quote_from_bytes

from fastapi import FastAPI, Request
from starlette import types as asgi

from app.http.problems import answer_to
from app.settings import Settings
from app.telemetry import metrics
from app.telemetry.logs import JOURNAL, REQUEST_ID

PROBES = frozenset({"/healthz", "/readyz", "/metrics", "/v2/health/live", "/v2/health/ready"})
CLIENT_LEFT = 499
"""As nginx has it. No client is sent it."""

_USABLE_ID = re.compile(rb"[\w.:=+/-]{1,128}")
_METHODS = frozenset(method.value for method in HTTPMethod)
_PRINTABLE = bytes(range(0x21, 0x7F))
_LONGEST_PATH = 300
_LONGEST_ADDRESS = 64

log = logging.getLogger("dagfit")


def observe(app: FastAPI, settings: Settings) -> None:
    """Install request ids, metrics and logs. Call this last, to see other middleware's refusals."""
    app.state.traffic = metrics.RequestMetrics()
    app.state.request_log = RequestLog(app.state.traffic, settings.log_requests)
    app.include_router(metrics.routes)
    app.add_middleware(_Observer, app.state.request_log)


class RequestLog:
    def __init__(self, traffic: metrics.RequestMetrics, logged: bool) -> None:
        self.traffic, self._logged = traffic, logged and JOURNAL.started
        self._prefix, self._numbers = secrets.token_hex(6), count(1)

    def id_of(self, scope: asgi.Scope) -> str:
        if "request_id" not in (state := scope.setdefault("state", {})):
            state["request_id"] = self._new_id(scope)
        return state["request_id"]

    def _new_id(self, scope: asgi.Scope) -> str:
        for name, value in scope["headers"]:
            if name == b"x-request-id" and _USABLE_ID.fullmatch(value):
                return value.decode()
        return f"{self._prefix}-{next(self._numbers)}"

    def record(
        self, scope: asgi.Scope, status: int, seconds: float, broken_off: bool = False
    ) -> None:
        method = scope["method"] if scope["method"] in _METHODS else "other"
        route = getattr(scope.get("route"), "path_format", "other")
        self.traffic.count(method, route, status, seconds)
        if not self._logged or (status in (200, 503) and route in PROBES):
            return
        # Percent-encoded, so it holds no line end. The query may hold users' data.
        path = quote_from_bytes(scope["raw_path"][:_LONGEST_PATH], _PRINTABLE)
        caller, client = scope.get("state", {}).get("caller"), scope.get("client")
        entry = {
            "time": time.time(),
            "level": "info",
            "logger": "dagfit.requests",
            "message": f"{method} {path} {status}",
            "request_id": self.id_of(scope),
            "method": method,
            "route": route,
            "status": status,
            "seconds": round(seconds, 6),
            "client": client and client[0],
            "key": (caller and caller.key) or None,
        }
        JOURNAL.add(entry | {"broken_off": True} if broken_off else entry)


class _Observer:
    def __init__(self, app: asgi.ASGIApp, request_log: RequestLog) -> None:
        self._app, self._log, self._traffic = app, request_log, request_log.traffic

    async def __call__(self, scope: asgi.Scope, receive: asgi.Receive, send: asgi.Send) -> None:
        if scope["type"] != "http":
            return await self._app(scope, receive, send)
        id, status, whole, began = self._log.id_of(scope), 0, False, time.perf_counter()
        state = scope["state"]
        if (client := scope.get("client")) and len(client[0]) > _LONGEST_ADDRESS:
            scope["client"] = client[0][:_LONGEST_ADDRESS], client[1]  # From X-Forwarded-For.

        async def stamped(message: asgi.Message) -> None:
            nonlocal status, whole
            if starts := message["type"] == "http.response.start":
                message["headers"] = [*message.get("headers", ()), (b"x-request-id", id.encode())]
            await send(message)
            if "cut_off" not in state:
                status = message["status"] if starts else status
                whole = not (starts or message.get("more_body"))

        REQUEST_ID.set(id)  # Each request is a task, with a context of its own.
        self._traffic.in_progress += 1
        try:
            await self._app(scope, receive, stamped)
        except Exception as error:
            log.exception("A request failed")
            # Otherwise the server breaks the answer off, so that no client takes it as whole.
            if not status:
                await answer_to(Request(scope), error)(scope, receive, stamped)
        finally:
            self._traffic.in_progress -= 1
            outcome = status if whole else state.get("cut_off", 500 if status else CLIENT_LEFT)
            broken_off = bool(status) and not whole
            self._log.record(scope, outcome, time.perf_counter() - began, broken_off)
        return None
