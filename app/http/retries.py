"""The `Idempotency-Key` header, for every route that creates something."""

from typing import Annotated

from fastapi import Depends, Header, Request
from fastapi.concurrency import run_in_threadpool

from app.db.database import Database
from app.db.retries import Retry
from app.db.tables import IdempotencyRow
from app.http.headers import unquoted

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
    scope = f"{request.state.caller.key} {route} {place}"
    if idempotency_key is None or (bare := unquoted(idempotency_key)) == idempotency_key:
        return Retry(scope, idempotency_key)
    # Earlier releases stored a key with its quotes.
    as_sent = Retry(scope, idempotency_key)
    database = request.app.state.store.database
    return as_sent if await run_in_threadpool(_is_known, database, as_sent) else Retry(scope, bare)


def _is_known(database: Database, retry: Retry) -> bool:
    with database.reading() as session:
        return session.get(IdempotencyRow, (retry.scope, retry.key)) is not None


RetryIn = Annotated[Retry, Depends(_retry)]
