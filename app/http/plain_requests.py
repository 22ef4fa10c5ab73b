"""The middleware after which no route need know of HEAD, or of a header that is repeated."""

from starlette import types as asgi
from starlette.requests import Request

from app.errors import HttpError
from app.http.headers import merged
from app.http.problems import answer_to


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
        if scope["method"] == "HEAD":
            return await self._head(scope, receive, send)
        return await self._app(scope, receive, send)

    async def _head(self, scope: asgi.Scope, receive: asgi.Receive, send: asgi.Send) -> None:
        """A GET whose answer ends with its headers. A stream then finds its client gone."""
        as_get, ended = {**scope, "method": "GET"}, False

        async def without_body(message: asgi.Message) -> None:
            nonlocal ended
            if message["type"] == "http.response.start":
                await send(message)
            elif not ended:
                ended = True
                await send({"type": "http.response.body", "body": b""})

        try:
            await self._app(as_get, receive, without_body)
        finally:
            scope["route"] = as_get.get("route")
