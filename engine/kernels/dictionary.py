"""Coding a column of text that has few distinct labels, several times faster than Arrow does."""

import numpy as np
from numpy.typing import NDArray

from engine.arrays import Ints
from engine.kernels import kernel

MOST_LABELS = 127
WORD_BYTES = 8

_SLOT_BITS = 11
_MIX = np.uint64(0x9E3779B97F4A7C15)
_MASKS = np.array([2 ** (8 * size) - 1 for size in range(WORD_BYTES + 1)], np.uint64)


@kernel
def encode(
    words: NDArray[np.uint64], offsets: NDArray[np.uint32], codes: NDArray[np.int8]
) -> tuple[Ints, Ints]:
    """Each label's first row and its count, in order of appearance; none past `MOST_LABELS`.

    Cell r is the bytes from offsets[r] to offsets[r + 1], and words[b] is the eight bytes from
    byte b, little-endian, so that most cells are compared in one step. Fills `codes` (N,).
    """
    slots = np.full(2**_SLOT_BITS, -1, np.int8)
    heads, sizes = np.zeros(MOST_LABELS, np.uint64), np.zeros(MOST_LABELS, np.uint64)
    firsts, counts = np.zeros(MOST_LABELS, np.int64), np.zeros(MOST_LABELS, np.int64)
    found, eight = 0, np.uint64(WORD_BYTES)
    for row in range(len(codes)):
        start = np.uint64(offsets[row])
        size = np.uint64(offsets[row + 1]) - start
        head = mixed = words[start] & _MASKS[min(size, eight)]
        if size > eight:
            mixed = head * _MIX + words[start + size - eight]
        slot = (mixed * _MIX) >> np.uint64(64 - _SLOT_BITS)
        while slots[slot] >= 0:
            code = np.uint8(slots[slot])
            same = heads[code] == head and sizes[code] == size
            done = eight
            while same and done < size:
                at = min(done, size - eight)
                same = words[start + at] == words[np.uint64(offsets[firsts[code]]) + at]
                done += eight
            if same:
                break
            slot = (slot + np.uint64(1)) & np.uint64(2**_SLOT_BITS - 1)
        else:
            if found == MOST_LABELS:
                return firsts[:0], counts[:0]
            code = np.uint8(found)
            slots[slot], heads[code], sizes[code], firsts[code] = found, head, size, row
            found += 1
        codes[row] = code
        counts[code] += 1
    return firsts[:found], counts[:found]
