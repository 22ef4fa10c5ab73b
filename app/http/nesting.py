"""How deep a JSON text nests, found without building it."""

import numpy as np

from engine.errors import InvalidInput

_OTHERS = bytes(set(range(256)) - set(b'"[]{}'))
_SQUARED = bytes.maketrans(b"{}", b"[]")
_AT_ONCE = 2**20


def check_nesting(content: bytes, most: int) -> None:
    """content: in UTF-8."""
    if b"\\" in content:
        content = content.replace(b"\\\\", b"").replace(b'\\"', b"")
    # Two quotes side by side change nothing about which brackets are inside a string.
    marks = content.translate(_SQUARED, _OTHERS).replace(b'""', b"")
    if len(marks) <= most:
        return
    depth, quoted = 0, False
    for start in range(0, len(marks), _AT_ONCE):
        part = np.frombuffer(marks[start : start + _AT_ONCE], np.uint8)
        inside = np.logical_xor.accumulate(part == ord('"')) ^ quoted
        steps = (part == ord("[")).astype(np.int32) - (part == ord("]"))
        depths = depth + np.cumsum(steps * ~inside)
        if depths.max() > most:
            message = f"The JSON nests more than {most} levels deep (max_json_depth)."
            raise InvalidInput("json_too_deep", message)
        depth, quoted = depths[-1], inside[-1]
