"""A request's JSON body as plain values, with the `rows` of a large one as a compact table."""

import io
from typing import Any, BinaryIO

from app.settings import Settings
from engine import json_pieces, json_text
from engine.cost import Cost, afford
from engine.datasets.packed_records import PackedRows
from engine.errors import TooLarge
from engine.json_pieces import LongArray
from engine.limits import MIB
from engine.shapes import afford_validation

PARSED_WHOLE_BYTES = MIB

_NEGLIGIBLE_BYTES = 2**11
"""Whatever they hold, they are validated in a millisecond or two."""
_SECONDS_FOR_A_BYTE_OF_ROWS = 2e-8
_FEWER_ROWS = "Upload the rows as a dataset, or send them in several requests."


def document_of(file: BinaryIO, settings: Settings) -> Any:
    """file: it is not empty. It states the cost of validating the document too."""
    size = file.seek(0, io.SEEK_END)
    file.seek(0)
    if size <= PARSED_WHOLE_BYTES:
        document = json_text.loads(file.read(), settings.max_json_depth)
    else:
        document = json_pieces.outline(file, size, settings.max_json_depth, ["rows"])
    if type(document) is dict and size > _NEGLIGIBLE_BYTES:
        if type(document.get("rows")) is LongArray:
            document["rows"] = _packed(document["rows"], settings.max_request_rows)
        afford_validation(document | {"rows": None})  # Cells are checked as they are coded.
    return document


def _packed(array: LongArray, most_rows: int) -> PackedRows:
    """Ordinary rows take less than their text. Others ask for more as they need it."""
    rows, seconds, reserved = PackedRows(), _SECONDS_FOR_A_BYTE_OF_ROWS * array.size, array.size
    afford(Cost(seconds, reserved), _FEWER_ROWS)
    for piece in array.pieces(reserved):
        if rows.count > most_rows:
            message = f"There are over {rows.count:,} rows; the limit here is {most_rows:,} "
            message += "(max_request_rows). Upload them as a dataset."
            raise TooLarge("too_many_rows", message, option="max_request_rows")
        rows.extend(piece)
        if rows.held_bytes > reserved:
            afford(Cost(seconds, reserved := rows.held_bytes * 5 // 4), _FEWER_ROWS)
    return rows
