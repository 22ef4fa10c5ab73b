"""Ends a request whose key is revoked while its body arrives or its response streams."""

import logging
from collections.abc import Awaitable, Callable

from sqlalchemy.exc import DBAPIError
from starlette import types as asgi

from app.errors import Unauthorized

log = logging.getLogger("dagfit")


class _ResponseAborted(Exception):
    """Not an `HttpError`: the response has begun, so no handler may send another."""


async def while_admitted(
    require_admitted: Callable[[], Awaitable[None]],
    app: asgi.ASGIApp,
    scope: asgi.Scope,
    receive: asgi.Receive,
    send: asgi.Send,
) -> None:
    async def checked_receive() -> asgi.Message:
        message = await receive()
        if message.get("body"):
            await require_admitted()
        return message

    async def checked_send(message: asgi.Message) -> None:
        if message.get("more_body"):
            try:
                await require_admitted()
            except (Unauthorized, DBAPIError) as error:
                raise _ResponseAborted(str(error)) from None
        await send(message)

    try:
        await app(scope, checked_receive, checked_send)
    except _ResponseAborted as error:
        log.warning("An answer was broken off: %s", error)
