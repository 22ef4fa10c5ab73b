"""Counting with bit sets: one pass over a family's rows counts it against every other column.

Each row is a bit set with one *slot* for each state of each column, but for the first state,
whose count comes by subtraction. Summing the bit sets of a cell's rows position by position,
64 slots at a time through carry-save adders, gives that cell's count with every state. So a
sweep's cost does not grow with the family's table, as it would with a bit set for each state.

Slot s is bit (s mod 64) div 8 of byte s mod 8 in word s div 64, the lowest byte first: masking
one bit of every byte then leaves eight consecutive slots in a word, a byte each.
"""

import numpy as np
from numpy.typing import NDArray

from engine.arrays import Codes, Floats, Ints
from engine.kernels import kernel
from engine.kernels.inner import inner
from engine.kernels.scoring.cells import Rows, count_term

Words = NDArray[np.uint64]

_LOW_BITS = np.uint64(0x0101010101010101)
_ROWS_PER_CARRY = 8
_ROWS_PER_BLOCK = 255 * _ROWS_PER_CARRY
"""A byte holds this many rows' carries."""


@kernel
def pack_rows(codes: Codes, columns: Ints, sizes: Ints, bits: Words) -> None:
    """Fill the zeroed `bits` (words, N) with the rows' bit sets over `columns`."""
    base = 0
    for column in columns:
        cells, slots = codes[column], sizes[column] - 1
        for word in range(base >> 6, (base + slots + 63) >> 6):
            words = bits[word]
            for row in range(len(cells)):
                slot = base - 1 + cells[row]
                bit = np.uint64((slot & 7) << 3 | slot >> 3 & 7)
                words[row] |= np.uint64((slot >= base) & (slot >> 6 == word)) << bit
        base += slots


@inner
def _add_three(a: np.uint64, b: np.uint64, c: np.uint64) -> tuple[np.uint64, np.uint64]:
    """The carries and the sums of 64 one-bit additions."""
    odd = a ^ b
    return (a & b) | (odd & c), odd ^ c


@inner
def _sum_block(bits: Words, rows: Rows, eights: Words, units: Words) -> None:
    """Count each slot over one block of rows, as 8 × a byte of `eights` + a byte of `units`."""
    whole = len(rows) - len(rows) % _ROWS_PER_CARRY
    for word in range(bits.shape[1]):
        ones = twos = fours = np.uint64(0)
        lanes = np.uint64(8 * word)
        for lane in range(8):
            eights[lanes + np.uint64(lane)] = 0
        for start in range(0, whole, _ROWS_PER_CARRY):
            at = np.uint64(start)
            two_a, ones = _add_three(
                ones, bits[rows[at], word], bits[rows[at + np.uint64(1)], word]
            )
            two_b, ones = _add_three(
                ones, bits[rows[at + np.uint64(2)], word], bits[rows[at + np.uint64(3)], word]
            )
            four_a, twos = _add_three(twos, two_a, two_b)
            two_a, ones = _add_three(
                ones, bits[rows[at + np.uint64(4)], word], bits[rows[at + np.uint64(5)], word]
            )
            two_b, ones = _add_three(
                ones, bits[rows[at + np.uint64(6)], word], bits[rows[at + np.uint64(7)], word]
            )
            four_b, twos = _add_three(twos, two_a, two_b)
            carry, fours = _add_three(fours, four_a, four_b)
            for lane in range(8):
                eights[lanes + np.uint64(lane)] += carry >> np.uint64(lane) & _LOW_BITS
        # Fewer than eight rows are left, so each slot carries at most once more.
        carry = np.uint64(0)
        for start in range(whole, len(rows)):
            row_bits = bits[rows[np.uint64(start)], word]
            carry |= row_bits & ones & twos & fours
            fours ^= row_bits & ones & twos
            twos ^= row_bits & ones
            ones ^= row_bits
        for lane in range(8):
            shift = np.uint64(lane)
            eights[lanes + shift] += carry >> shift & _LOW_BITS
            units[lanes + shift] = (
                (ones >> shift & _LOW_BITS)
                | (twos >> shift & _LOW_BITS) << np.uint64(1)
                | (fours >> shift & _LOW_BITS) << np.uint64(2)
            )


@inner
def _add_rows(bits: Words, rows: Rows, eights: Words, units: Words, counts: Rows) -> None:
    """Add to `counts` (slots,) how many of `rows` have each slot set."""
    eight_bytes, unit_bytes = eights.view(np.uint8), units.view(np.uint8)
    for start in range(0, len(rows), _ROWS_PER_BLOCK):
        _sum_block(bits, rows[start : start + _ROWS_PER_BLOCK], eights, units)
        for slot in range(len(counts)):
            counts[slot] += np.uint32(eight_bytes[slot]) * np.uint32(8) + unit_bytes[slot]


@kernel
def count_slots(bits: Words, slots: int) -> Rows:
    """(slots,): how many rows have each slot set."""
    rows = np.zeros(len(bits), np.uint32)
    for row in range(len(bits)):
        rows[row] = row
    eights = np.zeros(8 * bits.shape[1], np.uint64)
    units = np.zeros(8 * bits.shape[1], np.uint64)
    totals = np.zeros(slots, np.uint32)
    _add_rows(bits, rows, eights, units, totals)
    return totals


@kernel
def fit_with_bitsets(
    bits: Words,
    totals: Rows,
    columns: Ints,
    owners: Rows,
    rows: Rows,
    keys: Ints,
    bounds: Ints,
    states: int,
    n_log_n: Floats,
    alphas: Floats,
    fits: Floats,
) -> None:
    """Set `fits[x]` to the family's fit with x as one more parent, for each of `columns`.

    bits: (N, words). totals: (slots,), each slot's count over all N rows. owners: for each slot
    and then each column's first state, its position in `columns`. rows, keys, bounds: from
    `group_rows`. n_log_n: (N + 1,). alphas: by variable.
    """
    slots, cells = len(totals), len(keys)
    eights = np.zeros(8 * bits.shape[1], np.uint64)
    units = np.zeros(8 * bits.shape[1], np.uint64)
    counted = np.zeros(slots, np.uint32)
    in_cell = np.zeros(len(owners), np.uint32)
    in_configuration = np.zeros(len(owners), np.uint32)
    in_slots, in_first_state = in_cell[:slots], in_cell[slots:]
    terms = np.zeros(len(owners), np.float64)
    likelihood = alphas[columns[0]] == 0.0

    # The fullest cell, often most of the rows, is not read. It comes last, as what is left.
    fullest = 0
    for cell in range(cells):
        if bounds[cell + 1] - bounds[cell] > bounds[fullest + 1] - bounds[fullest]:
            fullest = cell
    beside = fullest
    while beside + 1 < cells and keys[beside + 1] // states == keys[fullest] // states:
        beside += 1
    visits = np.zeros(cells, np.int64)
    for visit in range(cells):
        cell = (beside + 1 + visit) % cells
        visits[visit] = beside if cell == fullest else fullest if cell == beside else cell
    _add_rows(bits, rows[bounds[cells] :], eights, units, counted)

    for visit in range(cells):
        cell = visits[visit]
        first, end = bounds[cell], bounds[cell + 1]
        if cell == fullest:
            for slot in range(slots):
                in_slots[slot] = totals[slot] - counted[slot]
        else:
            for slot in range(slots):
                in_slots[slot] = 0
            _add_rows(bits, rows[first:end], eights, units, in_slots)
            for slot in range(slots):
                counted[slot] += in_slots[slot]
        for position in range(len(columns)):
            in_first_state[position] = end - first
        for slot in range(slots):
            in_first_state[owners[slot]] -= in_slots[slot]
        for slot in range(len(owners)):
            in_configuration[slot] += in_cell[slot]

        closes = cell == fullest or keys[visits[visit + 1]] // states != keys[cell] // states
        if likelihood:
            for slot in range(len(owners)):
                terms[slot] += n_log_n[in_cell[slot]]
            if closes:
                for slot in range(len(owners)):
                    terms[slot] -= n_log_n[in_configuration[slot]]
        else:
            for slot in range(len(owners)):
                alpha = alphas[columns[owners[slot]]]
                terms[slot] += count_term(float(in_cell[slot]), alpha)
                if closes:
                    terms[slot] -= count_term(float(in_configuration[slot]), alpha * states)
        if closes:
            for slot in range(len(owners)):
                in_configuration[slot] = 0

    for column in columns:
        fits[column] = 0.0
    for slot in range(len(owners)):
        fits[columns[owners[slot]]] += terms[slot]
