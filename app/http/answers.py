"""Writing answers: JSON without a second validation, and streamed CSV."""

import json
import tempfile
import time
from collections.abc import Iterable, Iterator, Sequence
from contextlib import ExitStack
from itertools import chain
from typing import IO, Annotated, Any

import pyarrow as pa
from fastapi import Depends, Header, Query, Response
from fastapi.responses import StreamingResponse
from starlette import types as asgi

from app.budgets.allowance import allow_stream, begin_streaming
from app.budgets.messages import BRIEF_SECONDS, SEND_FILE
from engine import lazy_json
from engine.cost import Cost, afford
from engine.csv_text import csv_text
from engine.errors import Notice

_MOST_BYTES_HELD = 2**22
_READ_AT_ONCE = 2**19
_BYTES_BETWEEN_CHECKS = 2**16
_MOST_DETAIL_BYTES = 2500
"""By default, nginx passes 4 KB of headers."""

CSV_TOO: dict[int | str, dict[str, Any]] = {
    200: {"content": {"text/csv": {"schema": {"type": "string"}}}}
}


def json_answer(content: Any, status: int = 200, headers: dict[str, str] | None = None) -> Response:
    """content: plain values, or a lazy document. NaN and infinities become null."""
    return spooled(lazy_json.pieces(content), status, headers, "application/json")


def spooled(
    pieces: Iterable[bytes], status: int, headers: dict[str, str] | None, media_type: str
) -> Response:
    """Made whole before it is sent, so that a late refusal is still a problem document.

    A large one waits on disk.
    """
    held, pieces = bytearray(), _afforded(pieces)
    for piece in pieces:
        held += piece
        if len(held) > _MOST_BYTES_HELD:
            break
    else:
        return Response(bytes(held), status, headers, media_type)
    with ExitStack() as unless_whole:
        file = unless_whole.enter_context(tempfile.TemporaryFile())
        file.writelines(chain([held], pieces))
        file.flush()
        unless_whole.pop_all()
    return _FromDisk(file, status, headers or {}, media_type)


class _FromDisk(StreamingResponse):
    """file: it is at its end, and is closed once it has been sent."""

    def __init__(
        self, file: IO[bytes], status: int, headers: dict[str, str], media_type: str
    ) -> None:
        headers = headers | {"Content-Length": str(file.tell())}
        super().__init__(iter(lambda: file.read(_READ_AT_ONCE), b""), status, headers, media_type)
        self._file = file

    async def __call__(self, scope: asgi.Scope, receive: asgi.Receive, send: asgi.Send) -> None:
        with self._file:
            self._file.seek(0)
            if SEND_FILE not in scope.get("extensions", {}):
                await super().__call__(scope, receive, send)
                return
            status, headers = self.status_code, self.raw_headers
            await send({"type": "http.response.start", "status": status, "headers": headers})
            await send({"type": SEND_FILE, "file": self._file})


def streamed(pieces: Iterable[bytes], headers: dict[str, str], media_type: str) -> Response:
    """Sent as it is made, unless it is short and soon whole. Its start can still be refused."""
    held, pieces, began = bytearray(), iter(pieces), time.monotonic()
    for piece in _afforded(pieces):
        held += piece
        if len(held) > _MOST_BYTES_HELD or time.monotonic() - began > BRIEF_SECONDS:
            begin_streaming()
            return StreamingResponse(chain([bytes(held)], pieces), 200, headers, media_type)
    return Response(bytes(held), 200, headers, media_type)


def _afforded(pieces: Iterable[bytes]) -> Iterator[bytes]:
    """For an answer that is larger than it was estimated to be."""
    size = afforded = 0
    for piece in pieces:
        if (size := size + len(piece)) > afforded + _BYTES_BETWEEN_CHECKS:
            afford(Cost(answer=(afforded := size)), "Ask for less at once, or for CSV.")
        yield piece


def warning_header(warnings: Sequence[Notice]) -> dict[str, str]:
    """For answers that are not JSON: the codes, and as many whole warnings as a proxy will pass."""
    if not warnings:
        return {}
    firsts = {notice.code: notice for notice in reversed(warnings)}
    details, room = [], _MOST_DETAIL_BYTES
    for notice in dict.fromkeys([*reversed(firsts.values()), *warnings]):
        own = json.dumps({name: value for name, value in vars(notice).items() if value is not None})
        if len(own) > room:
            own = json.dumps({"code": notice.code, "message": f"{notice.message[:150]}…"})
        if (room := room - len(own)) < 0:
            break
        details.append(own)
    codes = ", ".join(dict.fromkeys(notice.code for notice in warnings))
    return {"Dagfit-Warnings": codes, "Dagfit-Warning-Details": f"[{','.join(details)}]"}


class CsvWriter:
    """Making one gives the request the limits of a stream."""

    def __init__(self, escape_formulas: bool) -> None:
        allow_stream()
        self._escape = escape_formulas

    def answer(
        self,
        parts: Iterable[pa.RecordBatch],
        headers: dict[str, str],
        warnings: Sequence[Notice] = (),
    ) -> Response:
        headers = headers | warning_header(warnings)
        return streamed(csv_text(parts, self._escape), headers, "text/csv")


EscapeFormulas = Annotated[
    bool, Query(description="In CSV, put an apostrophe before text that looks like a formula.")
]


async def _csv_writer(
    accept: Annotated[str, Header(include_in_schema=False)] = "",
    escape_formulas: EscapeFormulas = True,
) -> CsvWriter | None:
    def quality(media_type: str) -> tuple[float, int]:
        for at, offer in enumerate(accept.lower().replace(" ", "").split(",")):
            if offer.partition(";")[0] == media_type:
                weight = offer.partition(";q=")[2][:5]
                return float(weight) if weight.replace(".", "", 1).isdecimal() else 1.0, -at
        return 0.0, 0

    wanted = quality("text/csv") > quality("application/json")
    return CsvWriter(escape_formulas) if wanted else None


CsvIn = Annotated[CsvWriter | None, Depends(_csv_writer)]
"""A writer if the request's `Accept` prefers `text/csv`."""
