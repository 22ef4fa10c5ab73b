"""Counting small tables with one bit set of rows for each state.

A count is an AND and a count of bits, 64 rows at a step. The work grows with the table's cells,
so past a few dozen of them `engine.kernels.scoring.bitsets` is quicker.
"""

import numpy as np
from numpy.typing import NDArray

from engine.arrays import Floats, Ints
from engine.kernels import kernel
from engine.kernels.scoring.cells import count_term
from engine.kernels.scoring.contingency import Words, aligned_words, intersect, overlap

_BLOCK = 256
"""Words. A state's block stays in the nearest cache while it meets every cell's."""


@kernel
def count_with_state_sets(
    bits: Words, first: Ints, usable: Words, members: Ints, others: Ints
) -> tuple[Ints, NDArray[np.int64]]:
    """The rows in each cell of the members' table (C,), and with each state (states, C).

    bits: (states, words), the rows in each state; those of variable v start at `first[v]`.
    usable: (words,), the rows that count. The last member changes fastest. Only the states of
    `others` are counted, and the second array is empty without any.
    """
    cells = 1
    for member in members:
        cells *= first[member + 1] - first[member]
    counts = np.zeros(cells, np.int64)
    joint = np.zeros((len(bits) if len(others) else 0, cells), np.int64)
    within = aligned_words(cells + 1, _BLOCK)
    in_block = np.zeros(cells, np.int64)
    for start in range(0, len(usable), _BLOCK):
        end = min(start + _BLOCK, len(usable))
        width, split = end - start, 1
        intersect(usable[start:end], usable[start:end], within[0, :width])
        for member in members:
            states = first[member + 1] - first[member]
            # From the last cell back, so that none is overwritten before it has been split.
            for cell in range(split - 1, -1, -1):
                whole = within[cells, :width]
                intersect(within[cell, :width], usable[start:end], whole)
                for state in range(states):
                    part, own = cell * states + state, bits[first[member] + state, start:end]
                    in_block[part] = intersect(whole, own, within[part, :width])
            split *= states
        for cell in range(cells):
            counts[cell] += in_block[cell]
        for other in others:
            for slot in range(first[other] + 1, first[other + 1]):
                own = bits[slot, start:end]
                for cell in range(cells):
                    if in_block[cell]:
                        joint[slot, cell] += overlap(own, within[cell, :width])
    for other in others:
        for cell in range(cells):
            left = counts[cell]
            for slot in range(first[other] + 1, first[other + 1]):
                left -= joint[slot, cell]
            joint[first[other], cell] = left
    return counts, joint


@kernel
def fit_from_counts(
    joint: NDArray[np.int64],
    first: Ints,
    others: Ints,
    states: int,
    n_log_n: Floats,
    alphas: Floats,
    fits: Floats,
) -> None:
    """Set `fits[x]` to the family's fit with x as one more parent, for each of `others`.

    joint: from `count_with_state_sets`, for a child of so many `states`. n_log_n: (N + 1,).
    """
    for other in others:
        alpha, fit = alphas[other], 0.0
        for slot in range(first[other], first[other + 1]):
            for opening in range(0, joint.shape[1], states):
                total = 0
                for cell in range(opening, opening + states):
                    count = joint[slot, cell]
                    total += count
                    fit += count_term(float(count), alpha) if alpha else n_log_n[count]
                fit -= count_term(float(total), alpha * states) if alpha else n_log_n[total]
        fits[other] = fit
