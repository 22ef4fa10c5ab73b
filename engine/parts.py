"""Cutting a long answer into parts of about the same size, whatever the size of its items."""

from collections.abc import Callable, Iterable, Iterator
from typing import TypeVar

from engine.cost import checkpoint

T = TypeVar("T")

PART_BYTES = 2**18


def in_parts(items: Iterable[T], size_of: Callable[[T], float]) -> Iterator[list[T]]:
    """Group `items` into lists of about `PART_BYTES`.

    size_of: an item's bytes in the answer.
    """
    part: list[T] = []
    size = 0.0
    for item in items:
        part.append(item)
        if (size := size + size_of(item)) >= PART_BYTES:
            checkpoint()
            yield part
            part, size = [], 0
    if part:
        yield part


def row_slices(rows: int, row_bytes: float) -> Iterator[slice]:
    step = max(int(PART_BYTES / row_bytes), 1)
    for start in range(0, rows, step):
        checkpoint()
        yield slice(start, min(start + step, rows))


def edge_bytes(edge: tuple[str, str]) -> int:
    return len(edge[0]) + len(edge[1]) + 8
