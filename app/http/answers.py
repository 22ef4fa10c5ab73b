"""Writing answers: JSON without a second validation, and streamed CSV."""

import tempfile
from collections.abc import Iterable, Iterator, Sequence
from contextlib import ExitStack
from itertools import chain
from typing import IO, Annotated, Any

import pyarrow as pa
from fastapi import Depends, Header, Query, Response
from fastapi.responses import StreamingResponse

from app.budgets.allowance import allow_stream, current
from app.budgets.quick import QuickAllowance
from engine import lazy_json
from engine.cost import Cost, afford
from engine.csv_text import csv_text
from engine.errors import Notice

_MOST_BYTES_HELD = 2**22
_READ_AT_ONCE = 2**19
_BYTES_BETWEEN_CHECKS = 2**16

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
    headers = (headers or {}) | {"Content-Length": str(file.tell())}
    return StreamingResponse(_read_once(file), status, headers, media_type)


def streamed(pieces: Iterable[bytes], headers: dict[str, str], media_type: str) -> Response:
    """Sent as it is made. The first piece is made at once, so that it can still be refused."""
    if isinstance(current(), QuickAllowance):
        return spooled(pieces, 200, headers, media_type)
    pieces = iter(pieces)
    return StreamingResponse(chain([next(pieces, b"")], pieces), 200, headers, media_type)


def _afforded(pieces: Iterable[bytes]) -> Iterator[bytes]:
    """For an answer that is larger than it was estimated to be."""
    size = afforded = 0
    for piece in pieces:
        if (size := size + len(piece)) > afforded + _BYTES_BETWEEN_CHECKS:
            afford(Cost(answer=(afforded := size)), "Ask for less at once, or for CSV.")
        yield piece


def _read_once(file: IO[bytes]) -> Iterator[bytes]:
    with file:
        file.seek(0)
        while piece := file.read(_READ_AT_ONCE):
            yield piece


def warning_header(warnings: Sequence[Notice]) -> dict[str, str]:
    """The codes, for answers that are not JSON."""
    codes = ", ".join(dict.fromkeys(notice.code for notice in warnings))
    return {"Dagfit-Warnings": codes} if codes else {}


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
