"""A lazy document as indented text: the same bytes as if it had been written whole."""

from collections.abc import Iterable, Iterator
from typing import Any

import orjson

from engine.lazy_json import LazyArray, LazyObject

_STEP = b"  "


def indented_pieces(document: Any, margin: bytes = b"\n") -> Iterator[bytes]:
    """margin: a line break, and the spaces before the document's closing bracket."""
    if isinstance(document, LazyObject):
        fields = (_field(*each, margin + _STEP) for part in document.parts for each in part.items())
        yield from _enclosed(b"{", fields, b"}", margin)
    elif isinstance(document, LazyArray):
        items = (_items(part, margin) for part in document.parts if part)
        yield from _enclosed(b"[", items, b"]", margin)
    else:
        yield orjson.dumps(document, option=orjson.OPT_INDENT_2).replace(b"\n", margin)


def _enclosed(
    opening: bytes, members: Iterable[Iterable[bytes]], end: bytes, margin: bytes
) -> Iterator[bytes]:
    empty = True
    for member in members:
        yield (opening if empty else b",") + margin + _STEP
        yield from member
        empty = False
    yield opening + end if empty else margin + end


def _field(name: str, value: Any, margin: bytes) -> Iterator[bytes]:
    yield orjson.dumps(name) + b": "
    yield from indented_pieces(value, margin)


def _items(part: list[Any] | LazyObject | LazyArray, margin: bytes) -> Iterable[bytes]:
    if not isinstance(part, list):
        return indented_pieces(part, margin + _STEP)
    [text] = indented_pieces(part, margin)
    return [text[1 + len(margin + _STEP) : -1 - len(margin)]]
