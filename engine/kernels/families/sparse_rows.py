"""The design matrix of an additive model, whose every row has the same few entries.

A number lies between two knots and shares its weight between them. A label has one column. A pair
takes the products of its two parents' entries. Column 0 is the intercept's.
"""

import numpy as np
from numpy.typing import NDArray

from engine.arrays import Codes, Flags, Floats, Ints
from engine.kernels import kernel, summing_kernel

Columns = NDArray[np.uint32]

_ENTRIES_AT_ONCE = 8


@kernel
def entries(
    codes: Codes, values: Floats, axes: Ints, knots: Floats, terms: Ints, width: int
) -> tuple[Columns, Floats]:
    """(N, width) each: the columns, rising, and their values.

    axes: (A, 5): 1 for a number, its slot, the start and count of its `knots`, and 1 if it stops at
        its ends. A label's knots are the column of each state.
    terms: (T, 4): its first column, its axes (the second is −1 in a curve), and the second's size.
    """
    rows = max(codes.shape[1], values.shape[1])
    columns, found = np.zeros((rows, width), np.uint32), np.ones((rows, width))
    places, shares = np.zeros(len(axes) + 1, np.int64), np.ones((len(axes) + 1, 2))
    for row in range(rows):
        for axis in range(len(axes)):
            slot, start, count = axes[axis, 1], axes[axis, 2], axes[axis, 3]
            if not axes[axis, 0]:
                places[axis] = int(knots[start + codes[slot, row]])
                continue
            x, low, size = values[slot, row], start, count - 1
            while size > 1:
                half = size // 2
                low += half * (knots[low + half] <= x)
                size -= half
            share = (x - knots[low]) / (knots[low + 1] - knots[low])
            share = min(max(share, 0.0), 1.0) if axes[axis, 4] else share
            places[axis], shares[axis, 0], shares[axis, 1] = low - start, 1 - share, share
        at = 1
        for term in range(len(terms)):
            a, b, size = terms[term, 1], terms[term, 2], terms[term, 3]
            for i in range(1 + axes[a, 0]):
                for j in range(1 + (b >= 0 and axes[b, 0] > 0)):
                    columns[row, at] = terms[term, 0] + (places[a] + i) * size + places[b] + j
                    found[row, at] = shares[a, i] * shares[b, j]
                    at += 1
    return columns, found


@summing_kernel
def times(columns: Columns, values: Floats, weights: Floats) -> Floats:
    """(O, N): the rows times `weights`, (O, P)."""
    found = np.empty((len(weights), len(columns)))
    for output in range(len(weights)):
        own = weights[output]
        for row in range(len(columns)):
            total = 0.0
            for at in range(columns.shape[1]):
                total += values[row, at] * own[columns[row, at]]
            found[output, row] = total
    return found


@summing_kernel
def add_sums(columns: Columns, values: Floats, weights: Floats, out: Floats) -> None:
    """out += Σ weights[row] · row."""
    for row in range(len(columns)):
        for at in range(columns.shape[1]):
            out[columns[row, at]] += weights[row] * values[row, at]


@summing_kernel
def add_products(
    columns: Columns, values: Floats, weights: Floats, skipped: Flags, out: Floats
) -> None:
    """The lower triangle of out += Σ weights[row] · row rowᵀ, as if `skipped` columns were zero."""
    places, entries = np.empty(columns.shape, np.uint32), np.empty(columns.shape)
    counts = np.empty(len(columns), np.int64)
    for row in range(len(columns)):
        count = 0
        for at in range(columns.shape[1] if weights[row] else 0):
            column, value = columns[row, at], values[row, at]
            places[row, np.uint64(count)], entries[row, np.uint64(count)] = column, value
            count += (value != 0) & ~skipped[column]
        counts[row] = count
    # A few entries at a time, so that the lines of `out` that they fall in stay in the cache.
    for first in range(0, columns.shape[1], _ENTRIES_AT_ONCE):
        for row in range(len(columns)):
            if counts[row] <= first:
                continue
            own, entry = places[row], entries[row]
            last = min(first + _ENTRIES_AT_ONCE, counts[row])
            for i in range(first, last - 1, 2):
                line, scaled = out[own[i]], weights[row] * entry[i]
                next_line, next_scaled = out[own[i + 1]], weights[row] * entry[i + 1]
                for j in range(i + 1):
                    column, value = own[j], entry[j]
                    line[column] += scaled * value
                    next_line[column] += next_scaled * value
                next_line[own[i + 1]] += next_scaled * entry[i + 1]
            if (last - first) % 2:
                line, scaled = out[own[last - 1]], weights[row] * entry[last - 1]
                for j in range(last):
                    line[own[j]] += scaled * entry[j]


@summing_kernel
def complete(matrix: Floats, skipped: Ints) -> None:
    """Copies the lower triangle to the upper one, and fills in what `add_products` skipped.

    A term's entries sum to the intercept's, so any one of its columns follows from the others.
    skipped: (·, 3), a column, and where its term starts and stops.
    """
    size = len(matrix)
    for first in range(0, size, 8):
        last = min(first + 8, size)
        for j in range(last):
            for i in range(max(first, j + 1), last):
                matrix[np.uint64(j), np.uint64(i)] = matrix[np.uint64(i), np.uint64(j)]
    for term in range(len(skipped)):
        line = matrix[skipped[term, 0]]
        for j in range(size):
            line[j] = matrix[0, j]
        for i in range(skipped[term, 1], skipped[term, 2]):
            other = matrix[i]
            for j in range(size if i != skipped[term, 0] else 0):
                line[j] -= other[j]
        for inner in range(len(skipped)):
            total = line[0]
            for j in range(skipped[inner, 1], skipped[inner, 2]):
                total -= line[np.uint64(j)]
            line[skipped[inner, 0]] = total
    for i in range(size):
        for term in range(len(skipped)):
            matrix[i, skipped[term, 0]] = matrix[skipped[term, 0], i]


@summing_kernel
def quadratic_forms(columns: Columns, values: Floats, matrix: Floats) -> Floats:
    """(N,): rowᵀ matrix row, for a symmetric matrix."""
    found = np.zeros(len(columns))
    for row in range(len(columns)):
        own, entry = columns[row], values[row]
        for i in range(len(own)):
            line = matrix[own[i]]
            total = line[own[i]] * entry[i] / 2
            for j in range(i):
                total += line[own[j]] * entry[j]
            found[row] += 2 * entry[i] * total
    return found
