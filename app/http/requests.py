"""Reading requests: bounded bodies, JSON under any content type, and no unknown parameters."""

from collections.abc import Callable, Coroutine
from typing import Annotated, Any

from fastapi import APIRouter, Depends, Request, Response
from fastapi.dependencies.utils import get_flat_params
from fastapi.params import Header, Path
from fastapi.routing import APIRoute
from starlette.types import Message

from app.db.store import Store
from app.http.lanes import LARGE_BYTES, turn
from engine import json_text
from engine.errors import InvalidInput, TooLarge, quoted, suggestion


async def _store(request: Request) -> Store:
    return request.app.state.store


StoreIn = Annotated[Store, Depends(_store)]


def bounded(request: Request, setting: str, kind: type[Request] = Request) -> Request:
    """The same request, refused as soon as its body is known to pass the limit `setting`."""
    limit, received = getattr(request.app.state.store.settings, setting), 0
    refusal = TooLarge(
        "body_too_large", f"The body is over {limit:,} bytes ({setting}).", option=setting
    )
    if int(request.headers.get("content-length", 0)) > limit:
        raise refusal

    async def receive() -> Message:
        nonlocal received
        message = await request.receive()
        received += len(message.get("body", b""))
        if received > limit:
            raise refusal
        return message

    return kind(request.scope, receive)


class _JsonRequest(Request):
    document: Any = None

    async def json(self) -> Any:
        return self.document


class CheckedRoute(APIRoute):
    def get_route_handler(self) -> Callable[[Request], Coroutine[Any, Any, Response]]:
        handle = super().get_route_handler()
        parameters = get_flat_params(self.dependant)
        known = [p.alias for p in parameters if not isinstance(p.field_info, Path | Header)]

        async def checked(request: Request) -> Response:
            for name in request.query_params.keys() - known:
                message = f"There is no query parameter {quoted(name)}. {suggestion(name, known)}"
                raise InvalidInput("invalid_request", message, option=name)
            return await (with_json(request) if self.body_field else handle(request))

        async def with_json(sent: Request) -> Response:
            request = _as_json(sent)
            body, depth = await request.body(), sent.app.state.store.settings.max_json_depth
            # A job's request takes no turn, since it may wait for an hour, doing nothing.
            asks = "jobs" not in self.tags
            async with turn(request, asks and (len(body) > LARGE_BYTES or b'"dataset"' in body)):
                request.document = json_text.loads(body, depth) if body else None
                return await handle(request)

        return checked


def _as_json(request: Request) -> _JsonRequest:
    # `curl -d` calls its body a form, and no route that takes JSON takes anything else.
    others = [pair for pair in request.scope["headers"] if pair[0] != b"content-type"]
    request.scope["headers"] = [*others, (b"content-type", b"application/json")]
    request = bounded(request, "max_json_bytes", _JsonRequest)
    assert isinstance(request, _JsonRequest)
    return request


def router(tag: str) -> APIRouter:
    return APIRouter(prefix="/api/v1", tags=[tag], route_class=CheckedRoute)


def file_body(description: str, examples: dict[str, Any]) -> dict[str, Any]:
    """The OpenAPI description of a route that takes a file, raw or as multipart."""
    file = {"type": "string", "format": "binary"}
    form = {"type": "object", "properties": {"file": file}, "required": ["file"]}
    content = {
        "multipart/form-data": {"schema": form},
        "application/octet-stream": {"schema": file},
    }
    body = {"required": True, "description": description, "content": content | examples}
    return {"requestBody": body}
