"""JSON records: a list of objects, bare or under the key `rows` or `records`."""

import re
from typing import Any

from engine.datasets.reading.formats.json_objects import Rows
from engine.datasets.reading.formats.json_stream import JsonStream, Record
from engine.datasets.reading.formats.table_schema import schema_of, with_schema
from engine.datasets.reading.input_file import InputFile
from engine.datasets.reading.raw_table import RawTable, check_width
from engine.datasets.reading.unsupported import not_the_table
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
    if source.size > (limit := source.limits.max_json_bytes):
        raise TooLarge(
            "json_too_large",
            f"The JSON document is over {limit:,} bytes. Upload it as JSON Lines or CSV, or raise "
            "DAGFIT_MAX_JSON_BYTES.",
            option="max_json_bytes",
        )
    stream = JsonStream(source)
    if stream.peek() == "{":
        return _of_object(stream, source)
    rows = Rows(source)
    for run in stream.items() if stream.peek() == "[" else [[stream.value()]]:
        rows.add(run)
    stream.finish()
    return rows.table()


class _List:
    """A list in the outer object. What comes after it may show that it is not the rows."""

    def __init__(self, stream: JsonStream, source: InputFile, may_be_rows: bool) -> None:
        self._rows = Rows(source)
        self._refusal: InvalidInput | None = None
        for run in stream.items():
            if may_be_rows and not self._refusal:
                try:
                    self._rows.add(run)
                except InvalidInput as refusal:
                    self._refusal = refusal

    def table(self) -> RawTable:
        if self._refusal:
            raise self._refusal
        return self._rows.table()


def _members(stream: JsonStream, source: InputFile) -> Record:
    members: list[tuple[str, Any]] = []
    length, unread = 0, {*_WRAPPERS, "data"}
    for key in stream.keys():  # noqa: SIM118 (It is no mapping.)
        source.effort.spend(5e-6)
        check_width(len(members) + 1, source)
        if stream.peek() == "[":
            value = _List(stream, source, key in unread)
            unread.discard(key)
        else:
            start, value = stream.position, stream.value()
            length += stream.position - start
        source.check_row(length := length + len(key), "The outer object, without its lists,")
        members.append((key, value))
    stream.finish()
    return tuple(members)


def _refuse_request(document: Record) -> None:
    """A lone object is one row, unless it says where a table is, or holds one as text."""
    advice = "If the object is the table's only row, put it in a list."
    for key, value in document:
        if not isinstance(value, str):
            continue
        if _ADDRESS_KEY.fullmatch(key) or _ADDRESS.fullmatch(value):
            raise not_the_table(f"an address under {quoted(key)}", advice)
        if key.casefold() in _CONTENT_KEYS and "\n" in value:
            raise not_the_table(f"lines of text under {quoted(key)}", advice)


def _of_object(stream: JsonStream, source: InputFile) -> RawTable:
    document = _members(stream, source)
    lists = [(key, value) for key, value in document if isinstance(value, _List)]
    wrapped = [(key, value) for key, value in lists if key in _WRAPPERS]
    data = [value for key, value in lists if key == "data"]
    if (schema := schema_of(document)) and len(data) == 1:
        return with_schema(data[0].table(), schema, source.limits.max_states)
    if not lists:
        _refuse_request(document)
        (rows := Rows(source)).add([document])
        return rows.table()
    if len(wrapped) != 1:
        raise InvalidInput(
            "not_records",
            f"The JSON object has lists under {listing([key for key, _ in lists])}. Upload one "
            'list of rows, bare or under "rows", such as [{"A": "a", "B": 1}].',
        )
    [(wrapper, found)] = wrapped
    if others := [key for key, _ in document if key != wrapper]:
        source.warn("keys_passed_over", f"Beside the rows, {listing(others)} was passed over.")
    return found.table()
