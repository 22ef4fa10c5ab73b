"""A file that was sent as the raw body, or as the multipart field `file`."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from typing import BinaryIO, NamedTuple, cast

from fastapi import Request
from fastapi.concurrency import run_in_threadpool
from starlette.datastructures import UploadFile

from app.db.store import Store
from app.http.lanes import LARGE_BYTES, turn
from app.http.requests import bounded
from engine.errors import InvalidInput, listing

_WRITTEN_AT_ONCE = 2**20


class Upload(NamedTuple):
    file: BinaryIO
    filename: str | None


@asynccontextmanager
async def uploaded(request: Request, store: Store, limit: str) -> AsyncIterator[Upload]:
    request = bounded(request, limit)
    if request.headers.get("content-type", "").lower().startswith("multipart/form-data"):
        async with request.form(max_files=1, max_fields=100) as form:
            part = form.get("file")
            if not isinstance(part, UploadFile) or len(form.multi_items()) > 1:
                raise InvalidInput(
                    "invalid_request",
                    "A multipart body takes one part, a file named `file` (curl -F file=@table), "
                    f"but has {listing(form.keys()) or 'none'}. Options go in the query string.",
                )
            async with turn(request, (part.size or 0) > LARGE_BYTES):
                yield Upload(part.file, part.filename)
        return
    with store.blobs.scratch() as file:
        held = bytearray()
        async for chunk in request.stream():
            held += chunk
            if len(held) >= _WRITTEN_AT_ONCE:
                await run_in_threadpool(file.write, held)
                held.clear()
        file.write(held)
        async with turn(request, file.tell() > LARGE_BYTES):
            file.seek(0)
            yield Upload(cast(BinaryIO, file), None)
