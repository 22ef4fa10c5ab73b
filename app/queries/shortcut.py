"""Takes one-row classifications past the router, which costs several times what they do.

It stands behind the guard. Anything unusual, and every error, goes on to the ordinary route.
"""

from collections import deque
from contextlib import suppress

import orjson
from fastapi.routing import APIRoute
from starlette import types as asgi

from app.db.tables import Json
from app.http.answers import json_answer
from app.models.loaded import Versions
from app.queries.micro_batching import Together, can_share
from app.queries.routes import routes

_MOST_BYTES = 2**16


class Shortcut:
    def __init__(self, app: asgi.ASGIApp, versions: Versions) -> None:
        self._app, self._together = app, Together(versions)
        self._most_bytes = min(_MOST_BYTES, versions.store.settings.max_json_bytes)
        [self._route] = (
            r for r in routes.routes if isinstance(r, APIRoute) and r.name == "classify"
        )

    async def __call__(self, scope: asgi.Scope, receive: asgi.Receive, send: asgi.Send) -> None:
        path = scope.get("method") == "POST" and self._route.path_regex.fullmatch(scope["path"])
        if not path or scope["query_string"] or not self._small_and_plain(dict(scope["headers"])):
            return await self._app(scope, receive, send)
        received = deque([await receive()])
        while received[-1].get("more_body"):
            received.append(await receive())
        if answer := await self._answer(path["name"], path["ref"], received):
            scope["route"] = self._route
            return await json_answer(answer)(scope, receive, send)

        async def again() -> asgi.Message:
            return received.popleft() if received else await receive()

        return await self._app(scope, again, send)

    def _small_and_plain(self, headers: dict[bytes, bytes]) -> bool:
        small = 0 < int(headers.get(b"content-length", 0)) <= self._most_bytes
        return small and b"csv" not in headers.get(b"accept", b"").lower()

    async def _answer(self, name: str, ref: str, received: deque[asgi.Message]) -> Json | None:
        with suppress(orjson.JSONDecodeError):
            body = orjson.loads(b"".join([message.get("body", b"") for message in received]))
            if can_share(body):
                return await self._together.answer(name, ref, body)
        return None
