"""A block-diagonal matrix L, and its products with the rows' curvature Xᵀ W X, which is not formed.

starts: (blocks + 1, 3), the first row, column and entry of each block. entries: the blocks in turn,
each column by column. X is as in `sparse_rows`, and a block's rows are one term's columns in it.
"""

import numpy as np

from engine.arrays import Floats, Ints
from engine.kernels import summing_kernel
from engine.kernels.families.sparse_rows import Columns
from engine.kernels.inner import fused
from engine.kernels.lanes import LANES, plus_product, read, spread, write

_ENTRIES_AT_ONCE = 16
_LINE_BYTES = 64


@fused
def _place(starts: Ints, block: int, column: int) -> tuple[int, int, int]:
    """The first row, the first entry and the length of one of a block's columns."""
    height = starts[block + 1, 0] - starts[block, 0]
    return starts[block, 0], starts[block, 2] + (column - starts[block, 1]) * height, height


@summing_kernel
def times(starts: Ints, entries: Floats, right: Floats) -> Floats:
    """L right."""
    found = np.zeros(starts[-1, 0])
    for block in range(len(starts) - 1):
        for column in range(starts[block, 1], starts[block + 1, 1]):
            (first, entry, height), factor = _place(starts, block, column), right[column]
            for at in range(height):
                found[np.uint64(first + at)] += factor * entries[np.uint64(entry + at)]
    return found


@summing_kernel
def transposed_times(starts: Ints, entries: Floats, right: Floats) -> Floats:
    """Lᵀ right."""
    found = np.zeros(starts[-1, 1])
    for block in range(len(starts) - 1):
        for column in range(starts[block, 1], starts[block + 1, 1]):
            (first, entry, height), total = _place(starts, block, column), 0.0
            for at in range(height):
                total += right[np.uint64(first + at)] * entries[np.uint64(entry + at)]
            found[column] = total
    return found


@summing_kernel
def add_within_blocks(
    columns: Columns, values: Floats, weights: Floats, ends: Ints, out: Floats
) -> None:
    """out += Xᵀ W X, within the terms. ends: (2, width), of each entry's term among a row's."""
    for row in range(len(columns)):
        if weights[row]:
            own, entry = columns[row], values[row]
            for i in range(len(own)):
                line, scaled = out[own[i]], weights[row] * entry[i]
                for j in range(np.uint64(ends[0, i]), np.uint64(ends[1, i])):
                    line[own[j]] += scaled * entry[j]


@summing_kernel
def add_times(
    columns: Columns, values: Floats, weights: Floats, right: Floats, out: Floats
) -> None:
    """out += Xᵀ W X right."""
    for row in range(len(columns)):
        if weights[row]:
            own, entry, total = columns[row], values[row], 0.0
            for at in range(len(own)):
                total += entry[at] * right[own[at]]
            total *= weights[row]
            for at in range(len(own)):
                out[own[at]] += total * entry[at]


@summing_kernel
def add_weighed(
    columns: Columns,
    values: Floats,
    weights: Floats,
    entry_starts: Ints,
    starts: Ints,
    entries: Floats,
    kept: Ints,
    out: Floats,
) -> None:
    """out += Lᵀ Xᵀ W X, for `LANES` columns of L at a time.

    entry_starts: of each block among a row's. kept: (2, Q), rising: blocks, and columns of L.
    """
    size, width = starts[-1, 0], columns.shape[1]
    # A vector that straddles two lines of the cache takes twice as long to write.
    memory = np.empty((size + len(columns) + 1) * LANES)
    skip = -np.int64(memory.ctypes.data) % _LINE_BYTES // memory.itemsize
    by_column, by_row = memory[skip : skip + size * LANES], memory[skip + size * LANES :]
    for first in range(0, kept.shape[1], LANES):
        count = min(LANES, kept.shape[1] - first)
        for at in range(len(by_column)):
            by_column[at] = 0.0
        for lane in range(count):
            top, entry, height = _place(starts, kept[0, first + lane], kept[1, first + lane])
            for at in range(height):
                by_column[(top + at) * LANES + lane] = entries[entry + at]
        low, high = entry_starts[kept[0, first]], entry_starts[kept[0, first + count - 1] + 1]
        for row in range(len(columns)):
            total = spread(0.0)
            for at in range(np.uint64(low), np.uint64(high if weights[row] else low)):
                line = read(by_column, np.uint64(columns[row, at]))
                total = plus_product(total, spread(weights[row] * values[row, at]), line)
            write(by_row, np.uint64(row), total)
        for at in range(len(by_column)):
            by_column[at] = 0.0
        # A few entries at a time, so that the lines that they fall in stay in the cache.
        for low in range(0, width, _ENTRIES_AT_ONCE):
            high = min(low + _ENTRIES_AT_ONCE, width)
            for row in range(len(columns)):
                own = read(by_row, np.uint64(row))
                for at in range(np.uint64(low), np.uint64(high if weights[row] else low)):
                    place, value = np.uint64(columns[row, at]), spread(values[row, at])
                    write(by_column, place, plus_product(read(by_column, place), value, own))
        for lane in range(count):
            for at in range(size):
                out[first + lane, at] += by_column[np.uint64(at * LANES + lane)]
