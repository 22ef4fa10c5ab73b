"""A page of a dataset's rows as JSON text, of bounded size however long the cells are."""

import codecs
from collections.abc import Iterator

import numpy as np

from app.db.pages import PAGE_BYTES, Paging
from engine.arrays import Ints
from engine.cost import Cost, afford
from engine.datasets.dataset import Dataset
from engine.datasets.partitions import Partition
from engine.json_text import dumps

_MOST_CELLS = 1_000_000
_DECODED_AT_ONCE = 2**20
_SECONDS_PER_COLUMN = 3e-5
_ADVICE = "Ask for fewer rows with `limit`."


def page_of_rows(dataset: Dataset, paging: Paging) -> Iterator[bytes]:
    """The cells' own labels, with null for an empty one. A page has one row at least."""
    names, start = dataset.names, int(paging.cursor or 0)
    end = min(start + min(paging.limit, max(_MOST_CELLS // len(names), 1)), dataset.about.rows)
    shown = size = 0
    yield b'{"items":['
    for partition, rows in _spans(dataset, start, end):
        totals = size + np.cumsum(_row_bytes(partition, rows, names))
        fitting = int(np.searchsorted(totals, PAGE_BYTES, "right"))
        if taken := fitting or int(not shown):
            shown, size = shown + taken, int(totals[taken - 1])
            cells, held = shown * len(names), min(size, PAGE_BYTES)
            afford(Cost(cells * 3e-7 + size * 5e-9, cells * 150 + held * 12, size), _ADVICE)
            yield b"," * (shown > taken)
            if fitting:
                yield _rows(partition, slice(rows.start, rows.start + taken), names)
            else:
                yield from _long_row(partition, rows.start, names)
        if fitting < len(totals):
            break
    following = start + shown
    yield b'],"next":%b}' % dumps(str(following) if following < dataset.about.rows else None)


def _spans(dataset: Dataset, start: int, end: int) -> Iterator[tuple[Partition, slice]]:
    """Only a partition itself says how many rows it has, so all before the page are opened."""
    for number in range(dataset.partitions):
        if max(start, 0) >= end:
            return
        afford(Cost((number + 1) * (len(dataset.names) + 5) * _SECONDS_PER_COLUMN), _ADVICE)
        partition = dataset.partition(number)
        if start < partition.rows:
            yield partition, slice(max(start, 0), min(end, partition.rows))
        start, end = start - partition.rows, end - partition.rows


def _row_bytes(partition: Partition, rows: slice, names: list[str]) -> Ints:
    """Of their labels, and of the names that each row repeats."""
    sizes = np.full(rows.stop - rows.start, sum(map(len, names)), np.int64)
    for at in range(len(names)):
        sizes += partition.lengths(at, rows)
    return sizes


def _rows(partition: Partition, rows: slice, names: list[str]) -> bytes:
    columns = (partition.labels(at).take(partition.indices(at)[rows]) for at in range(len(names)))
    cells = ([label or None for label in column.to_pylist()] for column in columns)
    return dumps([dict(zip(names, row, strict=True)) for row in zip(*cells, strict=True)])[1:-1]


def _long_row(partition: Partition, row: int, names: list[str]) -> Iterator[bytes]:
    """A piece at a time, so that no cell is ever whole in memory."""
    for at, name in enumerate(names):
        yield (b"," if at else b"{") + dumps(name) + b":"
        label = memoryview(partition.labels(at)[int(partition.indices(at)[row])].as_buffer())
        if not len(label):
            yield b"null"
            continue
        starts = range(0, len(label), _DECODED_AT_ONCE)
        pieces = (bytes(label[start : start + _DECODED_AT_ONCE]) for start in starts)
        yield b'"'
        yield from (dumps(text)[1:-1] for text in codecs.iterdecode(pieces, "utf-8"))
        yield b'"'
    yield b"}"
