"""A request's tensors in little memory. Their cells become Python's values a slice at a time."""

from array import array
from collections.abc import Callable
from typing import Any, Protocol

import numpy as np
import numpy.typing as npt

from engine.datasets import records
from engine.datasets.packed.cells import CellPool

_BYTES_OF_A_PLAIN_CELL = 60
_MOST_PLAIN_CELLS = 64


class Column(records.Column, Protocol):
    @property
    def held_bytes(self) -> int: ...


class NumberColumn:
    """meant: it makes cells of some of the numbers."""

    def __init__(self, numbers: npt.NDArray[Any], meant: Callable[[Any], list[Any]]) -> None:
        self._numbers, self._meant = numbers, meant

    @property
    def held_bytes(self) -> int:
        return self._numbers.nbytes

    def __len__(self) -> int:
        return len(self._numbers)

    def __getitem__(self, rows: slice, /) -> list[Any]:
        return self._meant(self._numbers[rows])


class PackedColumn:
    """Of any JSON values. A few stay as they are, which is quicker."""

    def __init__(self) -> None:
        self._plain: list[Any] = []
        self._pool: CellPool | None = None
        self._codes = array("i")

    @property
    def held_bytes(self) -> int:
        if self._pool is None:
            return _BYTES_OF_A_PLAIN_CELL * len(self)
        return self._pool.held_bytes + self._codes.itemsize * len(self)

    def extend(self, cells: list[Any]) -> None:
        self._plain += cells
        if len(self) > _MOST_PLAIN_CELLS:
            self._pool = self._pool or CellPool()
            self._codes.frombytes(self._pool.add(self._plain).tobytes())
            self._plain = []

    def __len__(self) -> int:
        return len(self._plain) + len(self._codes)

    def __getitem__(self, rows: slice, /) -> list[Any]:
        if self._pool is None:
            return self._plain[rows]
        return self._pool.values(np.asarray(self._codes)[rows])
