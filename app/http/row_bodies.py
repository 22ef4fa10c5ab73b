"""The body of a question about rows: JSON, or an Arrow table with the other fields in the URL."""

from typing import Any

from fastapi import Request

from app.budgets.bodies import Body
from app.budgets.quick import NEEDS_A_PROCESS
from app.http.documents import document_of
from app.settings import Settings
from engine import json_text, shapes
from engine.cost import afford
from engine.datasets.packed import arrow_ipc
from engine.datasets.packed.arrow_columns import columns_of
from engine.errors import InvalidInput
from engine.json_text import Json

OPTIONS = "options"
ARROW_TYPES = "application/vnd.apache.arrow.stream", "application/vnd.apache.arrow.file"

OPTIONS_PARAMETER = {
    "name": OPTIONS,
    "in": "query",
    "required": False,
    "description": "Only with an Arrow body: the fields that a JSON body would have beside its "
    'rows, as a JSON object, such as `{"target": "Flavor"}`.',
    "content": {"application/json": {"schema": {"type": "object"}}},
}
ARROW_BODY = {
    "schema": {
        "type": "string",
        "format": "binary",
        "description": "The rows in Arrow's IPC format, which may be compressed. A cell means what "
        "it would in `columns`. NaN is missing, and a date or a time is its text.",
    }
}


class RowsBody(shapes.Body):
    """A route whose body is one of these also takes Arrow, as the body's `columns`."""


def rows_document(request: Request, body: Body, settings: Settings) -> Any:
    start = body.file.read(8)
    body.file.seek(0)
    media_type = request.headers.get("content-type", "").partition(";")[0].strip().lower()
    options = request.query_params.getlist(OPTIONS)
    if not (arrow_ipc.is_arrow(start) or media_type in ARROW_TYPES):
        if options:
            raise _bad_options("is for an Arrow body. A JSON body holds its fields itself")
        return document_of(body.file, settings, takes_rows=True)
    fields = _fields(options, settings)
    afford(NEEDS_A_PROCESS, "Send JSON.")  # A few bytes of Arrow may be millions of cells.
    table = arrow_ipc.read_table(body.file, body.size, settings.limits)
    return fields | {"columns": columns_of(table, settings.limits)}


def _fields(options: list[str], settings: Settings) -> Json:
    if len(options) > 1:
        raise _bad_options("is given more than once")
    try:
        fields = json_text.loads(options[0].encode(), settings.max_json_depth) if options else {}
    except InvalidInput:
        fields = None
    if type(fields) is not dict:
        raise _bad_options('must be a JSON object, such as {"target": "Flavor"}')
    for name in sorted(fields.keys() & {"rows", "columns", "dataset"}):
        raise _bad_options(f"cannot have `{name}`, since the body has the rows")
    return fields


def _bad_options(fault: str) -> InvalidInput:
    return InvalidInput("invalid_request", f"The URL's `{OPTIONS}` {fault}.", option=OPTIONS)
