"""JSON as the engine writes it."""

from typing import Any

import orjson

from engine.errors import Notice

Json = dict[str, Any]

_OPTIONS = orjson.OPT_SERIALIZE_NUMPY | orjson.OPT_UTC_Z | orjson.OPT_PASSTHROUGH_DATACLASS


def dumps(answer: Any) -> bytes:
    """An answer of plain values, arrays and warnings. NaN and infinities become null."""
    return orjson.dumps(answer, Notice.document, _OPTIONS)
