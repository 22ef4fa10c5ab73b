"""The `Idempotency-Key` header, for every route that creates something."""

from typing import Annotated

from fastapi import Depends, Header, Request

from app.db.retries import Retry

_Key = Annotated[
    str | None,
    Header(
        min_length=1,
        max_length=255,
        description="Makes a retry safe: the same key and body get what the first request made.",
    ),
]


async def _retry(request: Request, idempotency_key: _Key = None) -> Retry:
    route = request.scope["route"].path_format
    place = " ".join(map(ascii, request.path_params.values()))
    return Retry(f"{request.state.caller.key} {route} {place}", idempotency_key)


RetryIn = Annotated[Retry, Depends(_retry)]
