"""Loops over coded columns: finding, counting and looking up each row's cell of a table.

`axes` is (A, 2): for each axis of the table, its slot in `codes` and its stride.
"""

import numpy as np
from numpy.typing import NDArray

from engine.arrays import CodedColumn, Codes, Floats, Ints
from engine.kernels import kernel

_BLOCK = 2048
_ABSENT = -(2**31)
_COPIES = 4
_SMALL_TABLE = 1024


@kernel
def recode(indices: CodedColumn, lookup: Codes, out: Codes) -> None:
    if 0 < len(lookup) <= 4:  # A choice among so few vectorises, and a look-up does not.
        last = len(lookup) - 1
        a, b, c, d = lookup[0], lookup[min(1, last)], lookup[min(2, last)], lookup[last]
        for row in range(len(indices)):
            index = indices[row]
            out[row] = a if index == 0 else b if index == 1 else c if index == 2 else d
        return
    for row in range(len(indices)):
        out[row] = lookup[np.uint32(indices[row])]


@kernel
def _locate(codes: Codes, axes: Ints, start: int, cells: NDArray[np.int32]) -> None:
    """The cells of the rows from `start`; negative where a code is missing."""
    cells[:] = 0
    for axis in range(len(axes)):
        column = codes[axes[axis, 0], start : start + len(cells)]
        stride = np.int32(axes[axis, 1])
        for row in range(len(cells)):
            code = np.int32(column[row])
            cells[row] = _ABSENT if code < 0 else cells[row] + code * stride


@kernel
def locate(codes: Codes, axes: Ints) -> NDArray[np.int32]:
    """(N,): each row's cell, negative where one of its codes is missing."""
    cells = np.empty(codes.shape[1], np.int32)
    for start in range(0, len(cells), _BLOCK):
        _locate(codes, axes, start, cells[start : start + _BLOCK])
    return cells


@kernel
def count(codes: Codes, axes: Ints, weights: Floats, size: int) -> Floats:
    """(size,): the weight of the rows in each cell. Empty `weights` count each row once."""
    rows, totals = codes.shape[1], np.zeros(size)
    buffer = np.empty(_BLOCK, np.int32)
    # Neighbouring rows often share a cell; separate copies keep their additions independent.
    # Each has one more cell, for the rows with a missing code, which spares the loop a test.
    in_copies = size <= _SMALL_TABLE and len(weights) == 0
    copies = np.zeros((size + 1) * _COPIES if in_copies else 0, np.int64)
    for start in range(0, rows, _BLOCK):
        cells = buffer[: min(_BLOCK, rows - start)]
        _locate(codes, axes, start, cells)
        if in_copies:
            for row in range(len(cells)):
                cell = min(np.uint32(cells[row]), np.uint32(size))
                cells[row] = np.int32(cell * _COPIES) | np.int32(np.int32(row) & (_COPIES - 1))
            for row in range(len(cells)):
                copies[np.uint32(cells[row])] += 1
        else:
            for row in range(len(cells)):
                if cells[row] >= 0:
                    totals[np.uint32(cells[row])] += weights[start + row] if len(weights) else 1.0
    for place in range(len(copies) - _COPIES):
        totals[place // _COPIES] += copies[place]
    return totals


@kernel
def add_entries(codes: Codes, axes: Ints, table: Floats, out: Floats) -> None:
    """Add each row's entry of the flat `table` to `out`. No code may be missing."""
    buffer = np.empty(_BLOCK, np.int32)
    for start in range(0, len(out), _BLOCK):
        part = out[start : start + _BLOCK]
        cells = buffer[: len(part)]
        _locate(codes, axes, start, cells)
        for row in range(len(part)):
            part[row] += table[np.uint32(cells[row])]


@kernel
def draw(cumulative: Floats, rows: NDArray[np.int32], uniform: Floats) -> Codes:
    """The first state whose cumulative weight, in the table row `rows[i]`, passes the draw."""
    states = np.empty(len(rows), np.int16)
    for at in range(len(rows)):
        sums = cumulative[rows[at]]
        mark = uniform[at] * sums[-1]
        low, high = 0, len(sums) - 1
        while low < high:
            middle = (low + high) // 2
            if sums[middle] > mark:
                high = middle
            else:
                low = middle + 1
        states[at] = low
    return states
