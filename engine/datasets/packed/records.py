"""Very many JSON rows in a compact table, which reads just as `Records` of the same rows does."""

from array import array
from collections import defaultdict
from collections.abc import Collection, Sequence
from functools import cached_property
from itertools import chain, count, islice
from typing import Any

import numpy as np
import pyarrow as pa

from engine.arrays import Ints
from engine.data.encoder import RawColumn
from engine.datasets.packed.cells import NULL, CellCodes, CellPool, Pool
from engine.datasets.records import TOO_FEW_ROWS_TO_REPEAT, Records
from engine.kernels.text import json_cells

_BYTES_OF_A_KEY = 200
_MOST_CELLS_INDEXED = 2**23
"""An index takes 8 bytes a cell. Without it, each column that is read takes a scan."""
_SCANS_WORTH_AN_INDEX = 8


class PackedRows:
    """The cells that were sent, in their order: each is its key's number and its value's code.

    starts: each row's first cell, and then the number of cells.
    first_stray: the position of the first row that is no object. Nothing after it is kept.
    """

    def __init__(self, pool: Pool) -> None:
        self.pool, self.count = pool, 0
        self.key_numbers: dict[str, int] = defaultdict(count().__next__)
        self.cell_keys, self.codes, self.starts = array("H"), array("i"), array("q", [0])
        self.first_stray: int | None = None
        self._key_bytes = 0

    @property
    def held_bytes(self) -> int:
        arrays = self.cell_keys, self.codes, self.starts
        return sum(len(a) * a.itemsize for a in arrays) + self.pool.held_bytes + self._key_bytes

    @cached_property
    def keys(self) -> list[str]:
        """Once all rows are there."""
        return list(self.key_numbers)

    def key_numbers_of(self, keys: list[str]) -> CellCodes:
        """New keys get the next."""
        known = len(self.key_numbers)
        numbers = np.fromiter(map(self.key_numbers.__getitem__, keys), np.int32, len(keys))
        new = islice(reversed(self.key_numbers), len(self.key_numbers) - known)
        self._key_bytes += sum(_BYTES_OF_A_KEY + len(key) for key in new)
        return numbers

    def extend_coded(self, key_numbers: CellCodes, codes: CellCodes, row_ends: Ints) -> None:
        """row_ends: among these cells."""
        if len(self.key_numbers) > 2**16 and self.cell_keys.typecode == "H":
            self.cell_keys = array("i", self.cell_keys)
        self.count += len(row_ends)
        self.starts.frombytes((len(self.codes) + row_ends).tobytes())
        self.cell_keys.frombytes(key_numbers.astype(self.cell_keys.typecode).view(np.uint8).data)
        self.codes.frombytes(codes.view(np.uint8).data)


class ParsedRows(PackedRows):
    """It packs rows that are Python's values already."""

    pool: CellPool

    def __init__(self) -> None:
        super().__init__(CellPool())

    def extend(self, rows: list[Any]) -> None:
        if self.first_stray is None and set(map(type, rows)) - {dict}:
            self.first_stray = self.count + [type(row) is dict for row in rows].index(False)
        if self.first_stray is not None:
            self.count += len(rows)
            return
        keys = self.key_numbers_of(list(chain.from_iterable(rows)))
        codes = self.pool.add(list(chain.from_iterable(map(dict.values, rows))))
        self.extend_coded(keys, codes, np.cumsum(np.fromiter(map(len, rows), np.int64, len(rows))))


class PackedRecords(Records):
    """The rows of `packed` from `start` to `stop`. first_row: the number of the first of them."""

    def __init__(
        self, packed: PackedRows, first_row: int = 1, start: int = 0, stop: int | None = None
    ) -> None:
        if packed.first_stray is not None:
            Records([None], first_row + packed.first_stray)  # It refuses the row.
        starts = np.asarray(packed.starts)[start : None if stop is None else stop + 1]
        self._packed, self._start, self._starts = packed, start, starts - starts[0]
        self._cell_keys = np.asarray(packed.cell_keys)[starts[0] : starts[-1]]
        self._codes = np.asarray(packed.codes)[starts[0] : starts[-1]]
        self.first_row, self.count, self.held_bytes = first_row, len(starts) - 1, packed.held_bytes
        self._columns_read = 0

    @cached_property
    def keys(self) -> list[str]:  # type: ignore[override]
        if self.count == self._packed.count:
            return self._packed.keys
        return [self._packed.keys[at] for at in pa.array(self._cell_keys).unique().to_pylist()]

    @property
    def cell_count(self) -> int:
        return len(self._codes)

    def window(self, start: int, stop: int) -> Records:
        if start == 0 and stop >= self.count:
            return self
        ends = (self._start + min(end, self.count) for end in (start, stop))
        return PackedRecords(self._packed, self.first_row + start, *ends)

    def objects(self) -> Sequence[dict[str, Any]]:
        return self._objects(slice(None), self._starts)

    def _unchecked(self, key: str) -> list[Any]:
        return self._packed.pool.values(self._column_codes(key))

    def columns(self, keys: Collection[str], numeric: Collection[str] = ()) -> dict[str, RawColumn]:
        if self.count <= TOO_FEW_ROWS_TO_REPEAT:
            return {key: RawColumn(self.cells(key)) for key in keys}
        found = {}
        for key, codes in zip(keys, self._codes_by_key(keys), strict=True):
            if (column := self._packed.pool.raw_column(codes, key in numeric)) is None:
                return self._only(keys).columns(keys)  # The plain rows say which cell to refuse.
            found[key] = column
        return found

    def merged(self, name: str, keys: list[str]) -> tuple[Records, list[str]]:
        return self._only(keys).merged(name, keys)

    def _codes_by_key(self, keys: Collection[str]) -> CellCodes:
        """(keys, rows), in one pass over the cells."""
        numbers = self._packed.key_numbers
        positions = np.full(len(numbers), -1, np.int32)
        for position, key in enumerate(keys):
            if key in numbers:
                positions[numbers[key]] = position
        columns = np.full((len(keys), self.count), NULL, np.int32)
        cell_keys = self._cell_keys.astype(np.int32, copy=False)
        json_cells.spread(cell_keys, self._codes, self._starts, positions, columns)
        return columns

    def _column_codes(self, key: str) -> CellCodes:
        places = self._places(key)
        if len(places) == self.count:
            return self._codes[places]
        codes = np.full(self.count, NULL, np.int32)
        codes[np.searchsorted(self._starts, places, "right") - 1] = self._codes[places]
        return codes

    def _places(self, key: str) -> Ints:
        """Of the key's cells."""
        if (number := self._packed.key_numbers.get(key)) is None:
            return np.empty(0, np.int64)
        self._columns_read += 1
        if self._columns_read <= _SCANS_WORTH_AN_INDEX or self.cell_count > _MOST_CELLS_INDEXED:
            return np.flatnonzero(self._cell_keys == number)
        order, keys = self._by_key
        own = keys.dtype.type(number)
        return order[keys.searchsorted(own) : keys.searchsorted(own, "right")]

    @cached_property
    def _by_key(self) -> tuple[Ints, np.ndarray]:
        order = np.argsort(self._cell_keys, kind="stable")
        return order, self._cell_keys[order]

    def _only(self, keys: Collection[str]) -> Records:
        places = np.sort(np.concatenate([self._places(key) for key in keys]))
        return Records(self._objects(places, places.searchsorted(self._starts)), self.first_row)

    def _objects(self, places: Ints | slice, starts: Ints) -> list[dict[str, Any]]:
        keys = map(self._packed.keys.__getitem__, self._cell_keys[places].tolist())
        cells = zip(keys, self._packed.pool.values(self._codes[places]), strict=True)
        return [dict(islice(cells, size)) for size in np.diff(starts).tolist()]
