"""Statistics for the independence of x and y within each stratum of the other variables.

With n_ij rows in a stratum's cell, n_i and n_j in its margins and n in all, a stratum adds

    G²:  2 Σ n_ij ln(n_ij n / (n_i n_j))          Pearson's X²:  Σ n_ij² n / (n_i n_j) − n

and (i − 1)(j − 1) degrees of freedom, counting only the states i and j that occur in it.
"""

import math

import numpy as np
from numpy.typing import NDArray

from engine.arrays import Codes, Flags, Floats, Ints
from engine.kernels import kernel
from engine.kernels.inner import inner, signed
from engine.kernels.scoring.cells import Rows
from engine.kernels.scoring.popcount import popcount

Words = NDArray[np.uint64]


@kernel
def aligned_words(rows: int, words: int) -> Words:
    """Zeros that start at a cache line, so that no vector read from them straddles two."""
    room = np.zeros(rows * words + 7, np.uint64)
    start = -signed(room.ctypes.data) % 64 // 8
    return room[start : start + rows * words].reshape(rows, words)


@inner
def _cell_term(count: float, expected: float, pearson: bool) -> float:
    if count <= 0.0:
        return 0.0
    return count * (count / expected - 1.0 if pearson else 2.0 * math.log(count / expected))


@inner
def intersect(a: Words, b: Words, out: Words) -> int:
    count = np.uint64(0)
    for word in range(len(out)):
        out[word] = a[word] & b[word]
        count += popcount(out[word])
    return signed(count)


@inner
def overlap(a: Words, b: Words) -> int:
    count = np.uint64(0)
    for word in range(len(a)):
        count += popcount(a[word] & b[word])
    return signed(count)


@inner
def _add_stratum(table: Floats, in_x: Floats, pearson: bool, out: Floats) -> None:
    """Add to `out`'s statistic and freedom. table: (y's states, x's states)."""
    total, x_states, y_states = 0.0, 0, 0
    for count in in_x:
        total += count
        x_states += count > 0.0
    for j in range(len(table)):
        in_y = 0.0
        for i in range(len(in_x)):
            in_y += table[j, i]
        y_states += in_y > 0.0
        for i in range(len(in_x)):
            out[0] += _cell_term(table[j, i], in_x[i] * in_y / total, pearson)
    out[1] += (x_states - 1) * (y_states - 1)


@kernel
def statistics_from_bitsets(
    bits: Words,
    first: Ints,
    usable: Words,
    x: int,
    given: Ints,
    others: Ints,
    pearson: bool,
) -> Floats:
    """(Y, 2): the statistic and its degrees of freedom for each y among `others`.

    bits: (states, words), the rows in each state; those of variable v start at `first[v]`.
    usable: (words,), the rows that count. Work grows with the cells, at 64 rows a step.
    """
    found = np.zeros((len(others), 2), np.float64)
    x_states, widest = first[x + 1] - first[x], 1
    for y in others:
        widest = max(widest, first[y + 1] - first[y])
    within = aligned_words(len(given) + 1, len(usable))
    cells = aligned_words(x_states, len(usable))
    in_x = np.zeros(x_states, np.float64)
    table = np.zeros((widest, x_states), np.float64)
    states = np.zeros(len(given) + 1, np.int64)
    depth = 0 if intersect(usable, usable, within[0]) else -1
    # Depth first through the strata, passing over the empty ones.
    while depth >= 0:
        if depth < len(given):
            slot = first[given[depth]] + states[depth]
            states[depth] += 1
            if slot == first[given[depth] + 1]:
                states[depth] = 0
                depth -= 1
            elif intersect(within[depth], bits[slot], within[depth + 1]):
                depth += 1
            continue
        for i in range(x_states):
            in_x[i] = intersect(within[depth], bits[first[x] + i], cells[i])
        for at in range(len(others)):
            base = first[others[at]]
            y_states = first[others[at] + 1] - base
            for i in range(x_states):
                table[0, i] = in_x[i]
                for j in range(1, y_states):
                    table[j, i] = overlap(cells[i], bits[base + j]) if table[0, i] else 0
                    table[0, i] -= table[j, i]
            _add_stratum(table[:y_states], in_x, pearson, found[at])
        depth -= 1
    return found


@kernel
def statistics_from_tables(
    codes: Codes,
    weights: Floats,
    sizes: Ints,
    x: int,
    sets: Ints,
    others: Ints,
    wanted: Flags,
    pearson: bool,
    found: Floats,
) -> None:
    """The same into `found` (S, Y, 2), given each of `sets` (S, k), where it is `wanted` (S, Y).

    For any positive weights. Each test fills a whole table, which suits few rows and few cells.
    """
    rows, x_states = codes.shape[1], sizes[x]
    strata = np.zeros(rows, np.uint32)
    in_x = np.zeros(x_states, np.float64)
    for at in range(len(sets)):
        count = 1
        for row in range(rows):
            strata[row] = 0
        for member in sets[at]:
            size, column = np.uint32(sizes[member]), codes[member]
            for row in range(rows):
                strata[row] = strata[row] * size + np.uint32(column[row])
            count *= sizes[member]
        for other in range(len(others)):
            if not wanted[at, other]:
                continue
            y_states, xs, ys = sizes[others[other]], codes[x], codes[others[other]]
            tables = np.zeros((count, y_states, x_states), np.float64)
            for row in range(rows):
                tables[strata[row], np.uint16(ys[row]), np.uint16(xs[row])] += weights[row]
            out = found[at, other]
            out[0] = out[1] = 0.0
            for table in tables:
                total = 0.0
                for i in range(x_states):
                    in_x[i] = 0.0
                    for j in range(y_states):
                        in_x[i] += table[j, i]
                    total += in_x[i]
                if total:
                    _add_stratum(table, in_x, pearson, out)


@kernel
def statistics_from_rows(
    codes: Codes,
    weights: Floats,
    sizes: Ints,
    rows: Rows,
    strata: Ints,
    bounds: Ints,
    others: Ints,
    pearson: bool,
) -> Floats:
    """The same for any positive weights. Work grows with the rows, however many the cells.

    rows, bounds: from `group_rows` by stratum and then x. strata: (C,), each group's.
    """
    found = np.zeros((len(others), 2), np.float64)
    starts, count = np.zeros(len(bounds), np.int64), 0
    for group in range(1, len(bounds)):
        if group == len(strata) or strata[group] != strata[group - 1]:
            count += 1
            starts[count] = group
    for at in range(len(others)):
        column = codes[others[at]]
        in_y = np.zeros(sizes[others[at]], np.float64)
        in_cell = np.zeros(len(in_y), np.float64)
        seen = np.zeros(len(in_y), np.int64)
        for stratum in range(count):
            total, y_states = 0.0, 0
            for row in rows[bounds[starts[stratum]] : bounds[starts[stratum + 1]]]:
                state = np.uint16(column[row])
                if in_y[state] == 0.0:
                    seen[y_states] = state
                    y_states += 1
                in_y[state] += weights[row]
                total += weights[row]
            for group in range(starts[stratum], starts[stratum + 1]):
                own, in_x = rows[bounds[group] : bounds[group + 1]], 0.0
                for row in own:
                    in_cell[np.uint16(column[row])] += weights[row]
                    in_x += weights[row]
                # Visit the states or the rows, whichever are fewer.
                for visit in range(min(y_states, len(own))):
                    j = seen[visit] if y_states <= len(own) else column[own[visit]]
                    found[at, 0] += _cell_term(in_cell[j], in_x * in_y[j] / total, pearson)
                    in_cell[j] = 0.0
            for j in seen[:y_states]:
                in_y[j] = 0.0
            found[at, 1] += (starts[stratum + 1] - starts[stratum] - 1) * (y_states - 1)
    return found
