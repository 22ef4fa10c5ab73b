"""A request's `rows` or `columns`, read from JSON with no Python object for each cell.

It refuses no JSON. On any that is malformed or unusual in its structure it gives up, and the caller
parses the text in the plain way, which alone has to word the faults.
"""

import io
import re
import secrets
from collections.abc import Iterator
from itertools import islice
from typing import Any, BinaryIO, NamedTuple, cast

import numpy as np

from engine import json_text
from engine.arrays import Ints
from engine.datasets.packed.cells import CellCodes, PooledColumn
from engine.datasets.packed.growth import Growth
from engine.datasets.packed.json_tokens import TokenPool
from engine.datasets.packed.records import PackedRecords, PackedRows
from engine.datasets.records import Columns
from engine.errors import InvalidInput
from engine.json_text import Json, JsonFault
from engine.kernels.text import json_cells
from engine.limits import MIB, Limits

WINDOW_BYTES = MIB
"""Of the text that is held at once. It gives up on a longer row."""

_MOST_BYTES_BEFORE, _MOST_BYTES_AFTER = 2**16, MIB
_MOST_FIELDS_TRIED = 16
_DEPTH_OF_CELLS = 3
_SECONDS_FOR_A_BYTE = 1e-8

_FIELD = re.compile(rb'"rows"\s*:\s*\[|"columns"\s*:\s*\{')
_COLUMN = re.compile(rb'[ \t\r\n]*+("(?:[^"\\]++|\\.)*+")[ \t\r\n]*+:[ \t\r\n]*+\[')
_AFTER_COLUMN = re.compile(rb"[ \t\r\n]*+([,}])")
_MOST_BYTES_BETWEEN_COLUMNS = 2**12


class _GiveUp(Exception):
    pass


def scanned(file: BinaryIO, size: int, limits: Limits) -> Json | None:
    """The document, with its `rows` as `PackedRows` or its `columns` as `Columns`, or None."""
    try:
        scanner = _Scanner(file, size, limits)
        field, before = scanner.find_field()
        table = scanner.rows() if field == "rows" else scanner.columns()
        return scanner.document(before, field) | {field: table}
    except (_GiveUp, JsonFault):
        return None


class _Items(NamedTuple):
    """Some of an array. first: the code of token 0. The arrays last until the next are read.

    most_keys: the distinct ones are no more.
    """

    first: int
    keys: CellCodes
    values: CellCodes
    row_ends: Ints
    most_keys: int


class _Scanner:
    def __init__(self, file: BinaryIO, size: int, limits: Limits) -> None:
        self._file, self._size, self._limits = file, size, limits
        self._growth = Growth(size, _SECONDS_FOR_A_BYTE, limits.max_request_rows)
        self._pool, self._seed = TokenPool(), np.uint64(secrets.randbits(64))
        self._at = self._window_start = self._window_size = 0
        room = min(size, WINDOW_BYTES) + len(json_cells.END)
        self._text = np.empty(room, np.uint8)
        self._words = np.ndarray(room - 7, np.uint64, self._text.data, strides=(1,))
        self._scratch = json_cells.scratch()
        self._copies = np.empty(room + json_cells.MOST_TOKENS, np.uint8)

    def find_field(self) -> tuple[str, bytes]:
        """Its name, and the text before its value. The scanner is then inside that."""
        head = self._read(_MOST_BYTES_BEFORE)
        for found in islice(_FIELD.finditer(head), _MOST_FIELDS_TRIED):
            before = head[: found.end() - 1]
            try:  # It parses only if the match is outside every string and inner object.
                json_text.strictly(before + b"0}")
            except JsonFault:
                continue
            self._at = found.end()
            return "rows" if found[0].endswith(b"[") else "columns", before
        raise _GiveUp

    def rows(self) -> PackedRows:
        rows = PackedRows(self._pool)
        numbers = np.empty(json_cells.MOST_TOKENS, np.int32)
        for first, keys, values, row_ends, most_keys in self._items(objects=True):
            self._growth.require_few(rows.count)
            tokens = _in_order_of_use(keys, most_keys)
            names = self._pool.decoded(first + tokens)
            if len(set(names)) < len(names):  # One is spelt in two ways, perhaps in one row.
                raise _GiveUp
            numbers[tokens] = rows.key_numbers_of(names)
            rows.extend_coded(numbers.take(keys), first + values, row_ends)
            self._growth.hold(rows.held_bytes)
        return rows

    def columns(self) -> Columns:
        columns: dict[str, PooledColumn] = {}
        held = 0
        for _ in range(self._limits.max_columns):
            name, parts, count = json_text.strictly(self._match(_COLUMN)), [], 0
            for items in self._items(objects=False):
                self._growth.require_few(count)
                parts.append(items.first + items.values)
                count, held = count + len(parts[-1]), held + parts[-1].nbytes
                self._growth.hold(held + self._pool.held_bytes)
            columns[name] = PooledColumn(self._pool, np.concatenate(parts))
            if self._match(_AFTER_COLUMN) == b"}":
                return Columns(columns, held + self._pool.held_bytes)
        raise _GiveUp

    def document(self, before: bytes, field: str) -> Json:
        """The rest, once the field has been read."""
        if self._size - self._at > _MOST_BYTES_AFTER:
            raise _GiveUp
        stand_in = secrets.token_hex(16)
        text = b'%b"%b"%b' % (before, stand_in.encode(), self._read(_MOST_BYTES_AFTER))
        try:
            document: Json = json_text.loads(text, self._limits.max_json_depth)
        except InvalidInput:
            raise _GiveUp from None
        if document.get(field) != stand_in:  # A later key of the same name has replaced it.
            raise _GiveUp
        return document

    def _items(self, objects: bool) -> Iterator[_Items]:
        """Up to the end of the array that the scanner is in."""
        _, spans, places, keys, values, row_ends = self._scratch
        depth = self._limits.max_json_depth - _DEPTH_OF_CELLS
        while True:
            if not 0 <= self._at - self._window_start < self._window_size:
                self._move_window()
            start = self._at - self._window_start
            end, items, cells, tokens = json_cells.scan(
                self._text, self._words, start, objects, depth, self._seed, *self._scratch
            )
            if not items:
                if not start:
                    raise _GiveUp
                self._move_window()
                continue
            self._at += end - start
            first, most_keys = self._keep(spans[:tokens]), int((places[:tokens] >= 0).sum())
            yield _Items(first, keys[:cells], values[:cells], row_ends[:items], most_keys)
            if self._text[end - 1] == ord("]"):
                return

    def _keep(self, spans: Ints) -> int:
        """Adds the tokens to the pool, and gives the first one's code."""
        first = len(self._pool)
        if len(spans):
            ends, doubtful = np.empty(len(spans), np.int64), np.empty(len(spans), np.bool_)
            json_cells.copy_tokens(self._text, spans, self._copies, ends, doubtful)
            self._pool.add(self._copies[: ends[-1]].data, ends)
            if doubtful.any():  # The parser judges them.
                self._pool.decoded(first + np.flatnonzero(doubtful).astype(np.int32))
        return first

    def _move_window(self) -> None:
        self._file.seek(self._at)
        size = cast(io.BufferedIOBase, self._file).readinto(self._text[: -len(json_cells.END)].data)
        self._window_start, self._window_size = self._at, size
        self._text.data[size : size + len(json_cells.END)] = json_cells.END

    def _match(self, pattern: re.Pattern[bytes]) -> bytes:
        if not (found := pattern.match(self._read(_MOST_BYTES_BETWEEN_COLUMNS))):
            raise _GiveUp
        self._at += found.end()
        return found[1]

    def _read(self, most: int) -> bytes:
        self._file.seek(self._at)
        return self._file.read(most)


def _in_order_of_use(keys: CellCodes, most: int) -> CellCodes:
    """The distinct ones. They are mostly all among the first few rows."""
    for some in keys[: 32 * most], keys:
        distinct, firsts = np.unique(some, return_index=True)
        if len(distinct) == most:
            break
    return distinct[np.argsort(firsts)]


def warm() -> None:
    """Its kernels, and those of the records that it gives."""
    content = b'{"rows": [%b]}' % b",".join([b'{"a": 1}'] * 10)
    document: Any = scanned(io.BytesIO(content), len(content), Limits())
    PackedRecords(document["rows"]).columns(["a"])
