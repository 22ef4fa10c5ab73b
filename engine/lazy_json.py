"""JSON documents that are made part by part, so that a large one is never whole in memory.

Each can be read once: as text by `pieces`, or as plain values by `whole`.
"""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Any

from engine.json_text import Json, dumps


@dataclass(frozen=True)
class LazyObject:
    """parts: a few fields each, whose values may be lazy. None is made before the last is read,
    so a generator can yield `results`, and then what it has learned while they were made.
    """

    parts: Iterable[Json]


@dataclass(frozen=True)
class LazyArray:
    """parts: each a list of plain items, or one lazy item."""

    parts: Iterable["list[Any] | LazyObject | LazyArray"]


def joined(*documents: Json | LazyObject) -> LazyObject:
    """The fields of each in turn. They must not share a name."""
    return LazyObject(
        part
        for document in documents
        for part in (document.parts if isinstance(document, LazyObject) else [document])
    )


def pieces(document: Any) -> Iterator[bytes]:
    if isinstance(document, LazyObject):
        members = (member for part in document.parts for member in _fields(part))
        yield from _enclosed(b"{", members, b"}")
    elif isinstance(document, LazyArray):
        yield from _enclosed(b"[", (_items(part) for part in document.parts if part), b"]")
    else:
        yield dumps(document)


def whole(document: Any) -> Any:
    if isinstance(document, LazyObject):
        return {name: whole(value) for part in document.parts for name, value in part.items()}
    if isinstance(document, LazyArray):
        lists = (part if isinstance(part, list) else [whole(part)] for part in document.parts)
        return [item for items in lists for item in items]
    return document


def _enclosed(opening: bytes, members: Iterable[Iterable[bytes]], end: bytes) -> Iterator[bytes]:
    yield opening
    for number, member in enumerate(members):
        if number:
            yield b","
        yield from member
    yield end


def _fields(part: Json) -> Iterator[Iterable[bytes]]:
    if any(isinstance(value, LazyObject | LazyArray) for value in part.values()):
        yield from (_field(name, value) for name, value in part.items())
    elif part:
        yield [dumps(part)[1:-1]]


def _field(name: str, value: Any) -> Iterator[bytes]:
    yield dumps(name) + b":"
    yield from pieces(value)


def _items(part: list[Any] | LazyObject | LazyArray) -> Iterable[bytes]:
    return [dumps(part)[1:-1]] if isinstance(part, list) else pieces(part)
