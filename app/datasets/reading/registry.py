"""The formats that are read, and how a file finds its own."""

from collections.abc import Callable
from typing import NamedTuple

from app.datasets.reading import delimited, foreign, json_lines, json_records
from app.datasets.reading.source import Source
from app.datasets.reading.table import Table
from engine.errors import InvalidInput, quoted, suggestion


class Format(NamedTuple):
    recognises: Callable[[Source], bool]
    read: Callable[[Source], Table]


# Tried in order, so binary formats go above the text formats, and delimited text comes last.
FORMATS = {
    "jsonl": Format(json_lines.recognises, json_lines.read),
    "json": Format(json_records.recognises, json_records.read),
    "csv": Format(delimited.recognises, delimited.read),
}
_OTHER_NAMES = {"tsv": "csv", "txt": "csv", "ndjson": "jsonl"}


def format_of(source: Source) -> str:
    """The format that the user named, or else the first that recognises the content."""
    named = (source.options.format or "").lower()
    named = _OTHER_NAMES.get(named, named)
    if named and named not in FORMATS:
        raise InvalidInput(
            "unknown_format", f"{quoted(named)} is not a table format. {suggestion(named, FORMATS)}"
        )
    foreign.refuse(source, unless=FORMATS)
    return named or next(name for name, format in FORMATS.items() if format.recognises(source))
