"""JSON values in a few bytes each, where Python's own would take 30 to 100."""

import marshal
from abc import ABC, abstractmethod
from array import array
from collections import defaultdict
from collections.abc import Hashable, Iterator, Sequence
from itertools import count
from typing import Any

import numpy as np
import numpy.typing as npt
import pyarrow as pa

from engine.arrays import Floats
from engine.data.encoder import RawColumn
from engine.datasets.records import CompactColumn
from engine.kernels.text import json_cells

CellCodes = npt.NDArray[np.int32]

NULL = 0
"""A code of null."""

_MOST_CODES_FOR_A_CELL = 16
"""Up to this, a table with a place for every code is quicker than a hash table."""

_PLAIN, _FLOAT, _BOOLEAN, _NESTED = range(4)
"""Values of different groups may be equal, as 1, 1.0 and true are, yet must stay apart."""
_GROUPS = {
    **dict.fromkeys([str, int, type(None)], _PLAIN),
    float: _FLOAT,
    bool: _BOOLEAN,
    list: _NESTED,
    dict: _NESTED,
}


class Pool(ABC):
    """JSON values by code. One value may have several codes."""

    @property
    @abstractmethod
    def held_bytes(self) -> int: ...

    @abstractmethod
    def decoded(self, codes: CellCodes) -> list[Any]:
        """As `values`, and faster if few of the codes repeat."""

    def numbers(self, codes: CellCodes) -> Floats | None:
        """NaN for null. None if one is no number, or if the pool has no quick way to them."""
        return None

    def values(self, codes: CellCodes) -> list[Any]:
        distinct, positions = _distinct(codes)
        return np.fromiter(self.decoded(distinct), object, len(distinct))[positions].tolist()

    def raw_column(self, codes: CellCodes, as_numbers: bool) -> RawColumn | None:
        """None if a cell is a list or an object. as_numbers: their labels are not needed."""
        distinct, indices = _distinct(codes)
        numbers = self.numbers(distinct) if as_numbers else None
        # Whether a zero keeps its sign depends on its spelling, and on the zeros before it.
        if numbers is not None and not np.signbit(numbers[numbers == 0]).any():
            return RawColumn(_Undecoded(self, distinct), indices, numbers.take(indices))
        kinds = set(map(type, values := self.decoded(distinct)))
        if kinds & {list, dict}:
            return None
        if not (bool in kinds and kinds & {int, float}):  # As keys of a dict, True and 1 are one.
            values, positions = numbered(values)
            indices = positions.take(indices)
            indices.flags.writeable = False
        return RawColumn(values, indices)


def _distinct(codes: CellCodes) -> tuple[CellCodes, CellCodes]:
    """In the order of first sight, and the position of each code among them."""
    if (possible := int(codes.max(initial=0)) + 1) > _MOST_CODES_FOR_A_CELL * len(codes):
        coded = pa.array(codes).dictionary_encode()
        return coded.dictionary.to_numpy(), coded.indices.to_numpy()
    distinct, positions = np.empty(min(possible, len(codes)), np.int32), np.empty_like(codes)
    count = json_cells.number_by_first_sight(
        codes, np.zeros(possible, np.int32), distinct, positions
    )
    positions.flags.writeable = False  # As a partition's are, so one kernel serves both.
    return distinct[:count], positions


class _Undecoded(Sequence[Any]):
    """Values of which only the few that a message quotes are ever made."""

    def __init__(self, pool: Pool, codes: CellCodes) -> None:
        self._pool, self._codes = pool, codes

    def __len__(self) -> int:
        return len(self._codes)

    def __getitem__(self, at: Any) -> Any:
        return self._pool.decoded(self._codes[[at]])[0]

    def __iter__(self) -> Iterator[Any]:
        return iter(self._pool.decoded(self._codes))


class PooledColumn(CompactColumn):
    def __init__(self, pool: Pool, codes: CellCodes) -> None:
        self._pool, self._codes = pool, codes

    def __len__(self) -> int:
        return len(self._codes)

    def __getitem__(self, rows: slice, /) -> list[Any]:
        return self._pool.values(self._codes[rows])

    def raw(self, rows: slice, as_numbers: bool) -> RawColumn | None:
        return self._pool.raw_column(self._codes[rows], as_numbers)


class CellPool(Pool):
    """It gives each cell a code, which equal cells that are added together share.

    An entry is a float's bits, or the place of a marshalled value in `_bytes`.
    """

    def __init__(self) -> None:
        self._entries, self._is_float, self._bytes = array("q"), bytearray(), bytearray()
        self.add([None])

    @property
    def held_bytes(self) -> int:
        return 9 * len(self._entries) + len(self._bytes)

    def add(self, cells: list[Any]) -> CellCodes:
        groups = {_GROUPS[kind] for kind in set(map(type, cells))}
        if len(groups) == 1:
            return self._add_alike(cells, *groups)
        by_cell = np.fromiter(map(_GROUPS.__getitem__, map(type, cells)), np.uint8, len(cells))
        objects, codes = np.fromiter(cells, object, len(cells)), np.empty(len(cells), np.int32)
        for group in groups:
            own = by_cell == group
            codes[own] = self._add_alike(objects[own].tolist(), group)
        return codes

    def decoded(self, codes: CellCodes) -> list[Any]:
        entries = np.frombuffer(self._entries, np.int64)[codes]
        found = entries.view(np.float64).tolist()
        others = np.flatnonzero(~np.frombuffer(self._is_float, np.bool_)[codes])
        with memoryview(self._bytes) as marshalled:
            for at, start in zip(others.tolist(), entries[others].tolist(), strict=True):
                found[at] = marshal.loads(marshalled[start:])
        return found

    def _add_alike(self, cells: list[Any], group: int) -> CellCodes:
        first = len(self._entries)
        codes: npt.NDArray[np.integer]
        if group == _FLOAT:
            entries, codes = np.unique(np.array(cells).view(np.int64), return_inverse=True)
        else:
            if group == _NESTED:
                distinct, codes = numbered(list(map(marshal.dumps, cells)))
            else:
                distinct, codes = numbered(cells)
                distinct = list(map(marshal.dumps, distinct))
            entries = np.cumsum([len(self._bytes), *map(len, distinct)], dtype=np.int64)[:-1]
            self._bytes += b"".join(distinct)
        self._entries.frombytes(entries.tobytes())
        self._is_float += bytes([group == _FLOAT]) * len(entries)
        return (first + codes).astype(np.int32, copy=False)


def numbered(values: Sequence[Hashable]) -> tuple[list[Any], CellCodes]:
    """The distinct values in the order of first sight, and the position of each among them."""
    positions: dict[Hashable, int] = defaultdict(count().__next__)
    codes = np.fromiter(map(positions.__getitem__, values), np.int32, len(values))
    return list(positions), codes
