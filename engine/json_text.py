"""JSON as the engine reads and writes it."""

from typing import Any

import numpy as np
import orjson

from engine.errors import InvalidInput, Notice, quoted
from engine.text import json_as_utf8

Json = dict[str, Any]

_OPTIONS = orjson.OPT_SERIALIZE_NUMPY | orjson.OPT_UTC_Z | orjson.OPT_PASSTHROUGH_DATACLASS
_OTHERS = bytes(set(range(256)) - set(b'"[]{}'))
_SQUARED = bytes.maketrans(b"{}", b"[]")
_AT_ONCE = 2**20


def dumps(answer: Any) -> bytes:
    """An answer of plain values, arrays and warnings. NaN and infinities become null."""
    return orjson.dumps(answer, Notice.document, _OPTIONS)


def loads(content: bytes, most_depth: int) -> Any:
    """A user's JSON, in any of the forms of Unicode that editors save it in."""
    try:
        check_nesting(content := json_as_utf8(content), most_depth)
        return orjson.loads(content)
    except UnicodeDecodeError as error:
        cause, line = f"byte {error.start:,} is not {error.encoding}", None
    except orjson.JSONDecodeError as error:
        near, line = error.doc[error.pos : error.pos + 20], error.lineno
        cause = f"{error.msg} at line {line}, column {error.colno}, near {quoted(near)}"
        cause += "; write a missing value as null" * near.startswith("NaN")
    raise InvalidInput("invalid_json", f"The body is not valid JSON: {cause}.", line=line)


def check_nesting(content: bytes, most: int) -> None:
    """Refuses UTF-8 JSON that nests too deep, without building it."""
    if b"\\" in content:
        content = content.replace(b"\\\\", b"").replace(b'\\"', b"")
    # Two quotes side by side change nothing about which brackets are inside a string.
    marks = content.translate(_SQUARED, _OTHERS).replace(b'""', b"")
    if len(marks) <= most:
        return
    depth, in_string = 0, False
    for start in range(0, len(marks), _AT_ONCE):
        part = np.frombuffer(marks[start : start + _AT_ONCE], np.uint8)
        inside = np.logical_xor.accumulate(part == ord('"')) ^ in_string
        steps = (part == ord("[")).astype(np.int32) - (part == ord("]"))
        depths = depth + np.cumsum(steps * ~inside)
        if depths.max() > most:
            message = f"The JSON nests more than {most} levels deep (max_json_depth)."
            raise InvalidInput("json_too_deep", message, option="max_json_depth")
        depth, in_string = depths[-1], inside[-1]
