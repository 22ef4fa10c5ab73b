"""JSON records: a list of objects, bare or under the key `rows` or `records`."""

import re
from typing import Any

from engine.datasets.reading.foreign import not_the_table
from engine.datasets.reading.formats.json_objects import Record, parser, table_of
from engine.datasets.reading.formats.table_schema import schema_and_rows, with_schema
from engine.datasets.reading.input_file import BLOCK_CHARACTERS, InputFile
from engine.datasets.reading.raw_table import RawTable
from engine.errors import InvalidInput, TooLarge, listing, quoted

# Narrow enough to leave a header such as `[kg],[m]` to the reader of delimited text.
_OPENING = re.compile(r"""\[\s*(?:[\[\]{"]|-?[0-9.]+\s*,|$)|\{\s*(?:["'}/]|\w+\s*:|$)""")
_WRAPPERS = ("rows", "records")
_ADDRESS_KEY = re.compile(r"(?i)(?:\w*[_-])?(?:ur[li]|href|path|file(?:_?name|path)?)")
_ADDRESS = re.compile(r"(?i)[a-z0-9]+://.*|.*\.(?:csv|tsv|txt|xlsx|parquet|arff|jsonl?|gz)")
_CONTENT_KEYS = ("csv", "data", "content", "text", "body", "table")


def recognises(source: InputFile) -> bool:
    return bool(_OPENING.match(source.opening))


def read(source: InputFile) -> RawTable:
    limit = source.limits.max_json_bytes
    stream, size = source.open(), 0
    while content := stream.read(BLOCK_CHARACTERS):
        size += len(content)
        if size > limit:
            raise TooLarge(
                "json_too_large",
                f"A JSON document is parsed whole, and this one is over {limit:,} bytes. Upload "
                "it as JSON Lines or CSV, which stream, or raise DAGFIT_MAX_JSON_BYTES.",
                option="max_json_bytes",
            )
    document = parser()(source.text(size), 1)
    if described := schema_and_rows(document):
        schema, rows = described
        return with_schema(table_of(lambda: rows, source), schema, source.limits.max_states)
    records = _unwrapped(document, source)
    return table_of(lambda: records, source)


def _refuse_request(document: Record) -> None:
    """A lone object is one row, unless it says where a table is, or holds one as text."""
    advice = "If the object is the table's only row, put it in a list."
    for key, value in zip(*document, strict=True):
        if not isinstance(value, str):
            continue
        if _ADDRESS_KEY.fullmatch(key) or _ADDRESS.fullmatch(value):
            raise not_the_table(f"an address under {quoted(key)}", advice)
        if key.casefold() in _CONTENT_KEYS and "\n" in value:
            raise not_the_table(f"lines of text under {quoted(key)}", advice)


def _unwrapped(document: Any, source: InputFile) -> list[Any]:
    if isinstance(document, list):
        return document
    if not isinstance(document, Record):
        return [document]
    lists = [(key, value) for key, value in zip(*document, strict=True) if type(value) is list]
    wrapped = [(key, value) for key, value in lists if key in _WRAPPERS]
    if not lists:
        _refuse_request(document)
        return [document]
    if len(wrapped) != 1:
        raise InvalidInput(
            "not_records",
            f"The JSON object has lists under {listing([key for key, _ in lists])}. Upload one "
            'list of rows, bare or under "rows", such as [{"A": "a", "B": 1}].',
        )
    [(wrapper, rows)] = wrapped
    if others := [key for key in document.keys if key != wrapper]:
        source.warn("keys_passed_over", f"Beside the rows, {listing(others)} was passed over.")
    return rows
