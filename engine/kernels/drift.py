"""Loops that put rows in the cells by which they are compared with a reference."""

import numpy as np
from numpy.typing import NDArray

from engine.arrays import Codes, Floats
from engine.kernels import kernel

_BLOCK = 1024


@kernel
def bin_numbers(values: Floats, cuts: Floats, out: Codes) -> None:
    """The number of `cuts` below each value, or −1 for NaN. Few cuts are sooner counted than
    searched, since that takes no branch."""
    below = np.empty(_BLOCK, np.int64)
    for start in range(0, len(values), _BLOCK):
        block, cells = values[start : start + _BLOCK], out[start : start + _BLOCK]
        below[:] = 0
        for cut in cuts:
            for row in range(len(block)):
                below[row] += block[row] > cut
        for row in range(len(block)):
            cells[row] = below[row] if block[row] == block[row] else -1


@kernel
def add_pieces(
    groups: NDArray[np.int32],
    cells: Codes,
    offsets: Floats,
    levels: Floats,
    slopes: Floats,
    out: Floats,
) -> None:
    """Add each row's level + slope × offset, by its group and cell, or NaN if it lacks either.

    levels, slopes: (groups, cells). offsets: (N,), or empty for a column without slopes.
    """
    for row in range(len(out)):
        if groups[row] < 0 or cells[row] < 0:
            out[row] = np.nan
            continue
        group, cell = np.uint32(groups[row]), np.uint32(cells[row])
        out[row] += levels[group, cell]
        if len(offsets):
            out[row] += slopes[group, cell] * offsets[row]
