"""A request's body as plain values, with the rows of a large one as a compact table."""

import io
from typing import Any, BinaryIO

from app.budgets.bodies import SMALL_BYTES
from app.settings import Settings
from engine import json_pieces, json_text
from engine.datasets.packed.growth import Growth
from engine.datasets.packed.json_scanner import scanned
from engine.datasets.packed.records import PackedRows, ParsedRows
from engine.json_pieces import LongArray
from engine.limits import MIB
from engine.shapes import afford_validation

PARSED_WHOLE_BYTES = MIB

_NEGLIGIBLE_BYTES = 2**11
"""Whatever they hold, they are validated in a millisecond or two."""
_SECONDS_FOR_A_BYTE_OF_ROWS = 2e-8


def document_of(file: BinaryIO, settings: Settings, takes_rows: bool = False) -> Any:
    """file: it is not empty. It states the cost of validating the document too.

    takes_rows: its `rows` or `columns` are a table, whose cells are checked as they are coded.
    """
    size = file.seek(0, io.SEEK_END)
    document = scanned(file, size, settings.limits) if takes_rows and size > SMALL_BYTES else None
    if document is None:
        document = _parsed(file, size, settings)
    if type(document) is dict and size > _NEGLIGIBLE_BYTES:
        fields = document | {"rows": None}
        if takes_rows and type(columns := fields.get("columns")) is dict:
            fields["columns"] = dict.fromkeys(columns)
        afford_validation(fields)
    return document


def _parsed(file: BinaryIO, size: int, settings: Settings) -> Any:
    file.seek(0)
    if size <= PARSED_WHOLE_BYTES:
        return json_text.loads(file.read(), settings.max_json_depth)
    document = json_pieces.outline(file, size, settings.max_json_depth, ["rows"])
    if type(document) is dict and type(document.get("rows")) is LongArray:
        document["rows"] = _packed(document["rows"], settings.max_request_rows)
    return document


def _packed(array: LongArray, most_rows: int) -> PackedRows:
    rows, growth = ParsedRows(), Growth(array.size, _SECONDS_FOR_A_BYTE_OF_ROWS, most_rows)
    for piece in array.pieces(growth.reserved):
        growth.require_few(rows.count)
        rows.extend(piece)
        growth.hold(rows.held_bytes)
    return rows
