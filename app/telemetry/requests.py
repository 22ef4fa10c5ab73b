"""The outermost middleware: it gives each request an id, counts it and logs it."""

import logging
import re
import secrets
import time
from http import HTTPMethod
from itertools import count

from fastapi import FastAPI, Request
from starlette import types as asgi

from app.http.problems import answer_to
from app.settings import Settings
from app.telemetry import metrics
from app.telemetry.logs import JOURNAL, REQUEST_ID

_USABLE_ID = re.compile(rb"[\w.:=+/-]{1,128}")
_METHODS = frozenset(method.value for method in HTTPMethod)
_PROBES = frozenset({"/healthz", "/readyz", "/metrics", "/v2/health/live", "/v2/health/ready"})
_LONGEST_PATH = 300

log = logging.getLogger("dagfit")


def observe(app: FastAPI, settings: Settings) -> None:
    """After all other middleware has been added, so that what that refuses is seen too."""
    app.state.traffic = metrics.Traffic()
    app.include_router(metrics.routes)
    app.add_middleware(_Observer, app.state.traffic, settings.log_requests)


class _Observer:
    def __init__(self, app: asgi.ASGIApp, traffic: metrics.Traffic, logged: bool) -> None:
        self._app, self._traffic, self._logged = app, traffic, logged and JOURNAL.started
        self._prefix, self._numbers = secrets.token_hex(6), count(1)

    def _id_of(self, scope: asgi.Scope) -> str:
        for name, value in scope["headers"]:
            if name == b"x-request-id" and _USABLE_ID.fullmatch(value):
                return value.decode()
        return f"{self._prefix}-{next(self._numbers)}"

    async def __call__(self, scope: asgi.Scope, receive: asgi.Receive, send: asgi.Send) -> None:
        if scope["type"] != "http":
            return await self._app(scope, receive, send)
        id, status, began = self._id_of(scope), 0, time.perf_counter()

        async def stamped(message: asgi.Message) -> None:
            nonlocal status
            if message["type"] == "http.response.start":
                status = message["status"]
                message["headers"] = [*message.get("headers", ()), (b"x-request-id", id.encode())]
            await send(message)

        REQUEST_ID.set(id)  # Each request is a task, with a context of its own.
        self._traffic.in_progress += 1
        try:
            await self._app(scope, receive, stamped)
        except Exception as error:
            if status:
                status = 500
                raise  # The server breaks the answer off, so that no client takes it as whole.
            log.exception("A request failed")
            await answer_to(Request(scope), error)(scope, receive, stamped)
        finally:
            self._traffic.in_progress -= 1
            self._record(scope, id, status or 499, time.perf_counter() - began)
        return None

    def _record(self, scope: asgi.Scope, id: str, status: int, seconds: float) -> None:
        method = scope["method"] if scope["method"] in _METHODS else "other"
        route = getattr(scope.get("route"), "path_format", "other")
        self._traffic.count(method, route, status, seconds)
        if not self._logged or (status in (200, 503) and route in _PROBES):
            return
        # Still percent-encoded, so it holds no line end. The query may hold users' data.
        path = scope["raw_path"][:_LONGEST_PATH].decode("ascii", "backslashreplace")
        caller, client = scope.get("state", {}).get("caller"), scope.get("client")
        JOURNAL.add(
            {
                "time": time.time(),
                "level": "info",
                "logger": "dagfit.requests",
                "message": f"{method} {path} {status}",
                "request_id": id,
                "method": method,
                "route": route,
                "status": status,
                "seconds": round(seconds, 6),
                "client": client and client[0],
                "key": (caller and caller.key) or None,
            }
        )
