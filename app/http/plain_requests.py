"""The middleware after which no route need know of HEAD, or of a header that is repeated."""

import math

from starlette import types as asgi
from starlette.requests import Request

from app.errors import HttpError
from app.http.headers import merged
from app.http.problems import answer_to

_WITHOUT_BODY = (204, 304)


class PlainRequests:
    """It also gives the answer to a request for which the connections have no room."""

    def __init__(self, app: asgi.ASGIApp) -> None:
        self._app = app

    async def __call__(self, scope: asgi.Scope, receive: asgi.Receive, send: asgi.Send) -> None:
        if scope["type"] != "http":
            return await self._app(scope, receive, send)
        try:
            if refusal := scope.get("state", {}).get("refusal"):
                raise refusal
            if len(dict(scope["headers"])) < len(scope["headers"]):
                scope["headers"] = merged(scope["headers"])
        except HttpError as error:
            return await answer_to(Request(scope), error)(scope, receive, send)
        if scope["method"] != "HEAD":
            return await self._app(scope, receive, _ending_with_last_byte(send))
        as_get = {**scope, "method": "GET"}
        try:
            return await self._app(as_get, receive, _ending_with_last_byte(send, head=True))
        finally:
            scope["route"] = as_get.get("route")


def _ending_with_last_byte(send: asgi.Send, head: bool = False) -> asgi.Send:
    """A client that has a whole answer asks again at once, which must not look like pipelining.

    head: the answer ends with its headers. A stream then finds its client gone.
    """
    left = math.inf

    async def counted(message: asgi.Message) -> None:
        nonlocal left
        if message["type"] == "http.response.start":
            length = dict(message.get("headers", ())).get(b"content-length", math.inf)
            left = 0 if head or message["status"] in _WITHOUT_BODY else float(length)
            await send(message)
            if not left:
                await send({"type": "http.response.body", "body": b""})
        elif left:
            left -= len(message.get("body", b""))
            await send(message if left else {**message, "more_body": False})

    return counted
