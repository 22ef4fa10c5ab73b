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
from engine.datasets.packed_cells import NULL, CellCodes, CellPool, numbered
from engine.datasets.records import Records

_BYTES_OF_A_KEY = 200
_MOST_CELLS_INDEXED = 2**23
"""An index takes 8 bytes a cell. Without it, each column that is read takes a scan."""
_TOO_FEW_ROWS_TO_REPEAT = 8


class PackedRows:
    """The cells that were sent, in their order: each is its key's number and its value's code.

    starts: each row's first cell, and then the number of cells.
    first_stray: the position of the first row that is no object. Nothing after it is kept.
    """

    def __init__(self) -> None:
        self.pool, self.count = CellPool(), 0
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

    def extend(self, rows: list[Any]) -> None:
        if self.first_stray is None and set(map(type, rows)) - {dict}:
            self.first_stray = self.count + [type(row) is dict for row in rows].index(False)
        self.count += len(rows)
        if self.first_stray is not None:
            return
        ends = len(self.codes) + np.cumsum(np.fromiter(map(len, rows), np.int64, len(rows)))
        self.starts.frombytes(ends.tobytes())
        self._add_keys(list(chain.from_iterable(rows)), len(rows))
        cells = list(chain.from_iterable(map(dict.values, rows)))
        self.codes.frombytes(self.pool.add(cells).tobytes())

    def _add_keys(self, keys: list[str], rows: int) -> None:
        known = len(self.key_numbers)
        first = keys[: len(keys) // max(rows, 1)]
        keys, times = (first, rows) if keys == first * rows else (keys, 1)
        numbers = list(map(self.key_numbers.__getitem__, keys))
        new = islice(reversed(self.key_numbers), len(self.key_numbers) - known)
        self._key_bytes += sum(_BYTES_OF_A_KEY + len(key) for key in new)
        if len(self.key_numbers) > 2**16 and self.cell_keys.typecode == "H":
            self.cell_keys = array("i", self.cell_keys)
        self.cell_keys += array(self.cell_keys.typecode, numbers) * times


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
        if self.count == packed.count:
            self.keys = packed.keys
        else:
            self.keys = [packed.keys[at] for at in pa.array(self._cell_keys).unique().to_pylist()]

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

    def columns(self, keys: Collection[str]) -> dict[str, RawColumn]:
        if self.count <= _TOO_FEW_ROWS_TO_REPEAT:
            return {key: RawColumn(self.cells(key)) for key in keys}
        try:
            return {key: self._raw_column(key) for key in keys}
        except TypeError:  # A list or an object. The plain rows say which to name.
            return self._only(keys).columns(keys)

    def merged(self, name: str, keys: list[str]) -> tuple[Records, list[str]]:
        return self._only(keys).merged(name, keys)

    def _raw_column(self, key: str) -> RawColumn:
        coded = pa.array(self._column_codes(key)).dictionary_encode()
        values = self._packed.pool.decoded(coded.dictionary.to_numpy())
        distinct, positions = numbered(values)
        kinds = set(map(type, values))
        if bool in kinds and kinds & {int, float}:  # As keys of a dict, True and 1 are one.
            return RawColumn(self.cells(key))
        indices = positions[coded.indices.to_numpy()]
        indices.flags.writeable = False  # As a partition's are, so one kernel serves both.
        return RawColumn(distinct, indices)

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
        if self.cell_count > _MOST_CELLS_INDEXED:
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
