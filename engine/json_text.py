"""JSON as the engine reads and writes it."""

import re
from collections.abc import Callable, Iterable
from typing import Any

import orjson
from pydantic_core import from_json

from engine.cost import Cost, afford
from engine.errors import InvalidInput, Notice, quoted
from engine.json_scan import contents_of
from engine.text import json_as_utf8

Json = dict[str, Any]
Parser = Callable[[bytes], Any]
"""It raises `JsonFault`."""

SEND_LESS = "The JSON holds too many values to be read at once. Send less, or in several requests."

_OPTIONS = orjson.OPT_SERIALIZE_NUMPY | orjson.OPT_UTC_Z | orjson.OPT_PASSTHROUGH_DATACLASS
_NEGLIGIBLE_BYTES = 2**16
"""Whatever they hold, they are parsed in a few milliseconds and megabytes."""
_PLACED = re.compile(r"(.*) at line (\d+) column (\d+)", re.DOTALL)
_CONTINUATIONS = bytes(range(0x80, 0xC0))
_CHARACTERS_SHOWN = 20


class JsonFault(Exception):
    """A syntax error, before its place has been put in lines and columns.

    offset: in bytes.
    """

    def __init__(self, cause: str, offset: int) -> None:
        self.cause, self.offset = cause, offset

    def refusal(self, before: Iterable[bytes], after: bytes) -> InvalidInput:
        """before, after: the text on each side of the fault."""
        line, column = 1, 1
        for chunk in before:
            if breaks := chunk.count(b"\n"):
                line, column = line + breaks, 1
            column += len(chunk[chunk.rfind(b"\n") + 1 :].translate(None, _CONTINUATIONS))
        near = after[: 4 * _CHARACTERS_SHOWN].decode(errors="ignore")[:_CHARACTERS_SHOWN]
        cause = f"{self.cause} at line {line}, column {column}, near {quoted(near)}"
        cause += "; write a missing value as null" * near.startswith("NaN")
        return InvalidInput("invalid_json", f"The body is not valid JSON: {cause}.", line=line)


def dumps(answer: Any) -> bytes:
    """An answer of plain values, arrays and warnings. NaN and infinities become null."""
    return orjson.dumps(answer, Notice.document, _OPTIONS)


def strictly(content: bytes) -> Any:
    try:
        return orjson.loads(content)
    except orjson.JSONDecodeError as error:
        raise JsonFault(error.msg, len(error.doc[: error.pos].encode())) from None


def with_nan(content: bytes) -> Any:
    """It takes `NaN` and `Infinity`, which Python's own writer puts into JSON."""
    try:
        return from_json(content)
    except ValueError as error:
        if not (placed := _PLACED.fullmatch(str(error))):
            raise JsonFault(str(error), 0) from None
        offset = 0
        for _ in range(int(placed[2]) - 1):
            offset = content.index(b"\n", offset) + 1
        raise JsonFault(placed[1], max(offset + int(placed[3]) - 1, 0)) from None


def loads(content: bytes, most_depth: int, parse: Parser = strictly) -> Any:
    """A user's JSON, in any of the forms of Unicode that editors save it in."""
    try:
        content = json_as_utf8(content)
    except UnicodeDecodeError as error:
        raise not_unicode(error.start, error.encoding) from None
    if len(content) > _NEGLIGIBLE_BYTES or content.count(b"[") + content.count(b"{") > most_depth:
        afford_parsing([content], most_depth)
    try:
        return parse(content)
    except JsonFault as fault:
        raise fault.refusal([content[: fault.offset]], content[fault.offset :]) from None


def afford_parsing(chunks: Iterable[bytes], most_depth: int, held: float = 0) -> None:
    """Refuses UTF-8 JSON that is too deep or too costly. held: bytes that are in use beside it."""
    afford(contents_of(chunks, most_depth).cost + Cost(memory=held), SEND_LESS)


def not_unicode(offset: int, encoding: str) -> InvalidInput:
    message = f"The body is not valid JSON: byte {offset:,} is not {encoding}."
    return InvalidInput("invalid_json", message)
