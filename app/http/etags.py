"""ETags, so that a client that has an answer is not sent it again."""

import hashlib
from importlib.metadata import version
from typing import Any

from fastapi import Request

from app.http.headers import members

_RELEASE = version("dagfit")

UNCHANGED_TOO: dict[int | str, dict[str, Any]] = {
    304: {"description": "`If-None-Match` names the answer's `ETag`."}
}


class Unchanged(Exception):
    """A 304."""

    def __init__(self, headers: dict[str, str]) -> None:
        super().__init__()
        self.headers = headers


def tagged(request: Request, *identity: object) -> dict[str, str]:
    """The answer's caching headers. Raises `Unchanged`, before any work, if the client has it.

    identity: what the URL names just now, and whatever in it can change. An alias can move and
    anything can be deleted, so a cache has to ask each time.
    """
    named = repr((_RELEASE, request.url.path, request.url.query, *identity))
    tag = f'"{hashlib.sha256(named.encode()).hexdigest()[:32]}"'
    headers = {"ETag": tag, "Cache-Control": "private, no-cache", "Vary": "Accept"}
    held = members(request.headers.get("if-none-match", ""))
    # A proxy that compresses makes a tag weak.
    if {tag, "*"} & {each.removeprefix("W/") for each in held}:
        raise Unchanged(headers)
    return headers
