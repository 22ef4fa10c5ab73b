"""Writing answers: JSON without a second validation, and streamed CSV."""

from collections.abc import Iterable, Sequence
from itertools import chain
from typing import Annotated, Any

import pyarrow as pa
from fastapi import Depends, Header, Query, Response
from fastapi.responses import StreamingResponse

from engine import lazy_json
from engine.csv_text import csv_text
from engine.errors import Notice

CSV_TOO: dict[int | str, dict[str, Any]] = {
    200: {"content": {"text/csv": {"schema": {"type": "string"}}}}
}


def json_answer(content: Any, status: int = 200, headers: dict[str, str] | None = None) -> Response:
    """content: plain values, or a lazy document. NaN and infinities become null."""
    text = b"".join(lazy_json.pieces(content))
    return Response(text, status, headers, media_type="application/json")


def warning_header(warnings: Sequence[Notice]) -> dict[str, str]:
    """The codes, for answers that are not JSON."""
    codes = ", ".join(dict.fromkeys(notice.code for notice in warnings))
    return {"Dagfit-Warnings": codes} if codes else {}


class CsvWriter:
    def __init__(self, escape_formulas: bool) -> None:
        self._escape = escape_formulas

    def answer(
        self,
        parts: Iterable[pa.RecordBatch],
        headers: dict[str, str],
        warnings: Sequence[Notice] = (),
    ) -> Response:
        """The first part is made at once, so that its failure can still be a problem document."""
        content = csv_text(parts, self._escape)
        first = next(content)
        headers = headers | warning_header(warnings)
        return StreamingResponse(chain([first], content), 200, headers, "text/csv")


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
