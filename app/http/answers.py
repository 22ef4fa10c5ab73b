"""Writing answers: JSON without a second validation, and streamed CSV."""

import io
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain
from typing import Annotated, Any

import pyarrow as pa
import pyarrow.compute as pc
from fastapi import Depends, Header, Query, Response
from fastapi.responses import StreamingResponse
from pyarrow import csv

from engine import json_text
from engine.errors import Notice

CSV_TOO: dict[int | str, dict[str, Any]] = {
    200: {"content": {"text/csv": {"schema": {"type": "string"}}}}
}

_FORMULA = r"^[=+\-@\t\r]"
_NUMBER = r"^[-+]?([0-9]+\.?[0-9]*|\.[0-9]+)([eE][-+]?[0-9]+)?$"


def json_answer(content: Any, status: int = 200, headers: dict[str, str] | None = None) -> Response:
    """For large answers that are built as plain values. NaN and infinities become null."""
    return Response(json_text.dumps(content), status, headers, media_type="application/json")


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
        content = self._content(parts)
        first = next(content)
        headers = headers | warning_header(warnings)
        return StreamingResponse(chain([first], content), 200, headers, "text/csv")

    def _content(self, parts: Iterable[pa.RecordBatch]) -> Iterator[bytes]:
        for number, part in enumerate(parts):
            names = self._as_text(pa.array(part.schema.names)).to_pylist()
            table = pa.record_batch(list(map(self._as_text, part.columns)), names)
            csv.write_csv(table, sink := io.BytesIO(), csv.WriteOptions(include_header=not number))
            yield sink.getvalue()

    def _as_text(self, cells: pa.Array) -> pa.Array:
        """An apostrophe before whatever a spreadsheet would run."""
        if pa.types.is_dictionary(cells.type):
            return self._as_text(cells.dictionary).take(cells.indices)
        if not self._escape or not pa.types.is_string(cells.type):
            return cells
        runs = pc.and_not(*(pc.match_substring_regex(cells, p) for p in (_FORMULA, _NUMBER)))
        return pc.if_else(runs, pc.binary_join_element_wise("'", cells, ""), cells)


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
