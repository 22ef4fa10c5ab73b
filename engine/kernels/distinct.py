"""The distinct rows of a few columns, which are often far fewer than the rows."""

import numpy as np

from engine.arrays import Codes, Floats, Ints
from engine.kernels import kernel

_BLOCK = 2048
_GOLDEN = np.uint64(0x9E3779B97F4A7C15)


@kernel
def distinct_rows(
    codes: Codes, sizes: Ints, members: Ints, weights: Floats, firsts: Ints, totals: Floats
) -> int:
    """Count the joint states of `members` that occur; −1 if there are more than `firsts` holds.

    firsts: gets the first row in each state. totals: gets its rows' weight.
    The members' joint states must number fewer than 2⁶³.
    """
    bits = 2
    while 1 << bits < 4 * len(firsts):
        bits += 1
    shift, mask = np.uint64(64 - bits), np.uint64((1 << bits) - 1)
    # An open-addressed table, in which 0 is a free slot and s + 1 the state s.
    slots = np.zeros(1 << bits, np.uint32)
    known = np.zeros(len(firsts) + 1, np.uint64)
    keys = np.zeros(_BLOCK, np.uint64)
    found = 0
    for start in range(0, codes.shape[1], _BLOCK):
        length = min(_BLOCK, codes.shape[1] - start)
        for row in range(length):
            keys[row] = 0
        for member in members:
            size, column = np.uint64(sizes[member]), codes[member, start : start + length]
            for row in range(length):
                keys[row] = keys[row] * size + np.uint64(column[row])
        for row in range(length):
            slot = keys[row] * _GOLDEN >> shift
            while slots[slot] and known[slots[slot]] != keys[row]:
                slot = (slot + np.uint64(1)) & mask
            if not slots[slot]:
                if found == len(firsts):
                    return -1
                firsts[found], totals[found] = start + row, 0.0
                found += 1
                slots[slot], known[found] = found, keys[row]
            totals[slots[slot] - np.uint32(1)] += weights[start + row]
    return found
