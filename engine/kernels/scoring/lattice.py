"""Counting the joint tables of many sets of variables, each by refining a smaller one's."""

import numpy as np

from engine.arrays import Codes, Floats, Ints
from engine.kernels import kernel
from engine.kernels.inner import inner
from engine.kernels.scoring.cells import Rows, count_term

_TALLIED_COUNTS = 64
_LONGEST_SPAN = 512
"""Past this, numbering only the occupied cells pays for itself."""


@inner
def _renumber(keys: Rows, numbers: Floats, distinct: Rows) -> int:
    """Number the distinct keys from 0 and return how many there are.

    `numbers`, all zero before and after, and `distinct` are room to work in.
    """
    count = 0
    for row in range(len(keys)):
        key = keys[row]
        if numbers[key] == 0.0:
            distinct[count] = key
            count += 1
            numbers[key] = count
        keys[row] = np.int32(numbers[key]) - 1
    for at in range(count):
        numbers[distinct[at]] = 0.0
    return count


@kernel
def cell_sums(
    codes: Codes, weights: Floats, sizes: Ints, sets: Ints, prior: float, spread: bool
) -> Floats:
    """For each set of variables, Σ `count_term` over the cells of their joint table.

    sets: bit masks. When they ascend, neighbours share their high members and the work on those.
    α is `prior`, divided by the number of cells if `spread`.
    """
    variables, total = codes.shape
    keys = np.zeros((variables + 1, total), np.uint32)
    spans = np.zeros(variables + 1, np.int64)
    spans[0] = 1
    renumbered = np.zeros(variables + 1, np.int64)
    members = np.zeros(variables + 1, np.int64)
    counts = np.zeros(1, np.float64)
    # Most cells hold one of a few small whole numbers, whose terms are computed once each.
    tally = np.zeros(_TALLIED_COUNTS, np.int64)
    sums = np.zeros(len(sets), np.float64)
    known = 0
    for at in range(len(sets)):
        depth, cells = 0, 1.0
        for member in range(variables - 1, -1, -1):
            if not sets[at] >> member & 1:
                continue
            if depth >= known or members[depth] != member:
                size, column = np.uint32(sizes[member]), codes[member]
                coarse, fine = keys[depth], keys[depth + 1]
                if spans[depth] > _LONGEST_SPAN and not renumbered[depth]:
                    spans[depth], renumbered[depth] = _renumber(coarse, counts, fine), 1
                for row in range(total):
                    fine[row] = coarse[row] * size + np.uint32(column[row])
                members[depth], known = member, depth + 1
                spans[known], renumbered[known] = spans[depth] * sizes[member], 0
                if spans[known] > len(counts):
                    counts = np.zeros(2 * spans[known], np.float64)
            depth += 1
            cells *= sizes[member]

        key_of, span = keys[depth], spans[depth]
        for row in range(total):
            counts[key_of[row]] += weights[row]
        alpha = prior / cells if spread else prior
        for visit in range(min(span, total)):
            key = np.uint32(visit) if span <= total else key_of[visit]
            count = counts[key]
            counts[key] = 0.0
            if count < _TALLIED_COUNTS and count == np.int32(count):
                tally[np.uint32(count)] += 1
            else:
                sums[at] += count_term(count, alpha)
        for small in range(_TALLIED_COUNTS):
            if tally[small]:
                sums[at] += tally[small] * count_term(float(small), alpha)
                tally[small] = 0
    return sums
