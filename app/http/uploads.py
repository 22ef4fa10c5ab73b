"""A file that was sent as the raw body, or as the multipart field `file`."""

from collections.abc import AsyncIterator
from typing import Annotated, BinaryIO, NamedTuple

from fastapi import Depends, Request
from starlette.datastructures import UploadFile
from starlette.types import Message

from app.budgets.bodies import BodyIn
from engine.errors import InvalidInput, listing

_READ_AT_ONCE = 2**20


class Upload(NamedTuple):
    """sha256: the file's, if it was hashed as it arrived."""

    file: BinaryIO
    filename: str | None
    sha256: str | None = None


async def _upload(request: Request, body: BodyIn) -> AsyncIterator[Upload]:
    if not request.headers.get("content-type", "").lower().startswith("multipart/form-data"):
        yield Upload(body.file, None, getattr(request.state, "body_sha256", None))
        return

    async def receive() -> Message:
        content = body.file.read(_READ_AT_ONCE)
        return {"type": "http.request", "body": content, "more_body": bool(content)}

    async with Request(request.scope, receive).form(max_files=1, max_fields=100) as form:
        part = form.get("file")
        if not isinstance(part, UploadFile) or len(form.multi_items()) > 1:
            raise InvalidInput(
                "invalid_request",
                "A multipart body takes one part, a file named `file` (curl -F file=@table), "
                f"but has {listing(form.keys()) or 'none'}. Options go in the query string.",
            )
        yield Upload(part.file, part.filename)


UploadIn = Annotated[Upload, Depends(_upload)]
