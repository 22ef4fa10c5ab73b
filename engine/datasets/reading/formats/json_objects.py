"""JSON objects as rows, for both JSON formats."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

import pyarrow as pa

from engine.datasets.reading.formats.json_stream import Record
from engine.datasets.reading.input_file import InputFile
from engine.datasets.reading.raw_table import (
    CHARACTERS_PER_BATCH,
    LONGEST_NAME,
    ArrowRows,
    RawTable,
    batch_of,
    check_filled,
    check_names,
    check_width,
    positions,
    rows_per_batch,
)
from engine.datasets.reading.spool import Spooled, spooled
from engine.errors import InvalidInput, quoted
from engine.labels import label_of

_NOT_TEXT = re.compile("[\0\ud800-\udfff]")
_SHORTEST_MEMBER = len('"":1,')
_MOST_EMPTY_FIRST_ROWS = 100_000


class Rows:
    """They wait on disk until all are in, because the last may bring a new column."""

    def __init__(self, source: InputFile) -> None:
        self._source = source
        self._positions: dict[str, int] = {}
        self._keys: tuple[str, ...] = ()
        self._places: list[int] | None = None
        """Of `_keys` among the columns, unless they are the first ones in order."""
        self._held: list[Sequence[str]] = []
        self._spooled: list[Spooled] = []
        self._rows = self._given = self._characters = 0
        self._most_held = rows_per_batch(1)

    def add(self, records: Iterable[Any]) -> None:
        for record in records:
            self._rows += 1
            if type(record) is not tuple:
                raise _not_an_object(self._rows)
            self._held.append(self._labels(record) if record else ())
            if len(self._held) >= self._most_held or self._characters > CHARACTERS_PER_BATCH:
                self._set_aside()
        if self._rows > _MOST_EMPTY_FIRST_ROWS and not self._positions:
            message = f"The first {_MOST_EMPTY_FIRST_ROWS:,} rows of the JSON hold no values."
            raise InvalidInput("no_rows", message)

    def table(self) -> RawTable:
        known, source = self._positions, self._source
        if not known:
            raise InvalidInput("no_rows", "The JSON holds no rows with values.")
        check_filled(self._given + self._rows, self._rows * len(known))
        names = [name or _free_name(known) for name in known]
        check_names(names, "Rename it in the file.")
        unnamed = {known[""]} if "" in known else set()
        read = {"encoding": source.encoding}
        return RawTable(names, self._batches(), read, ".", unnamed, expected_rows=self._rows)

    def _labels(self, record: Record) -> Sequence[str]:
        labels: Sequence[str]
        keys, labels = zip(*record, strict=True)
        if keys != self._keys:
            self._follow(keys)
        try:
            text = "".join(labels)
        except TypeError:
            labels = [v if type(v) is str else _label(v, key, self._rows) for key, v in record]
            text = "".join(labels)
        if "\0" in text or not text.isascii():
            _check_text(labels, keys, self._rows)
        self._given += len(keys)
        self._characters += len(text)
        if self._places is None:
            return labels
        placed = [""] * len(self._positions)
        for at, label in zip(self._places, labels, strict=True):
            placed[at] = label
        return placed

    def _follow(self, keys: tuple[str, ...]) -> None:
        known, width = self._positions, len(self._positions)
        names = _names(keys, self._rows)
        places = [known.setdefault(name, len(known)) for name in names]
        self._keys, self._places = keys, None if places == list(range(len(keys))) else places
        if len(known) > width:
            check_width(len(known), self._source)
            if any(len(name) > LONGEST_NAME for name in names):
                check_names(names, "Rename it in the file.")
            self._most_held = rows_per_batch(len(known))

    def _set_aside(self) -> None:
        # The rest of the file cannot give more values than it has room for.
        room = self._source.size // _SHORTEST_MEMBER + self._rows
        check_filled(room, self._rows * len(self._positions))
        self._spooled += [spooled(batch, self._source) for batch in self._held_batches()]

    def _held_batches(self) -> Iterator[ArrowRows]:
        held, self._held, self._characters = self._held, [], 0
        width = max(len(self._positions), 1)
        for start in range(0, len(held), self._most_held):
            rows = held[start : start + self._most_held]
            self._source.effort.spend(len(rows) * (1e-6 + width * 1e-7))
            yield batch_of([r if len(r) == width else [*r, *[""] * (width - len(r))] for r in rows])

    def _batches(self) -> Iterator[ArrowRows]:
        width = len(self._positions)
        self._source.effort.begin_pass()
        for waiting in self._spooled:
            for batch in waiting.table().to_batches(self._most_held):
                later = [pa.repeat("", len(batch))] * (width - batch.num_columns)
                yield pa.table([*batch.columns, *later], positions(width))
        yield from self._held_batches()


def _not_an_object(row: int) -> InvalidInput:
    return InvalidInput(
        "not_records",
        f"Row {row:,} is not an object. Give each row as an object of column names and values, "
        'such as {"A": "a", "B": 1}.',
        row=row,
    )


def _free_name(known: dict[str, int]) -> str:
    return f"column_{known[''] + 1}"


def _names(keys: tuple[str, ...], row: int) -> list[str]:
    names = [key.strip() for key in keys]
    if len(set(names)) < len(names):
        [(name, _)] = Counter(names).most_common(1)
        raise InvalidInput(
            "duplicate_key",
            f"Row {row:,} has the key {quoted(name)} twice. Keep one of them.",
            column=name,
            row=row,
        )
    _check_text(names, names, row)
    return names


def _label(value: object, key: str, row: int) -> str:
    if value is None:
        return ""
    if isinstance(value, bool):
        return label_of(value)
    raise InvalidInput(
        "nested_value",
        f"Row {row:,} has a list or an object under {quoted(key)}. A cell is text, a number, "
        'true, false or null, and a table is a list of rows such as [{"A": "a", "B": 1}].',
        column=key,
        row=row,
    )


def is_text(label: str) -> bool:
    return not _NOT_TEXT.search(label)


def _check_text(texts: Sequence[str], keys: Iterable[str], row: int) -> None:
    if _NOT_TEXT.search("".join(texts)):
        key = next(key for key, text in zip(keys, texts, strict=True) if _NOT_TEXT.search(text))
        raise InvalidInput(
            "not_text",
            f"Row {row:,} has a NUL character or half a surrogate pair at "
            f"{quoted(ascii(key)[1:-1])}. Remove it.",
            row=row,
        )
