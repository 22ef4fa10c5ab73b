"""A step's equations joined to the root that comes in, by Householder reflections with pivoting.

The stacked system has the root's rows and then the equations, each padded to whole cells of lanes.
A filter that has settled meets the same left side at every step, and then only the right side is
reflected again.
"""

import math
from typing import NamedTuple

import numpy as np

from engine.arrays import Floats, Ints
from engine.kernels.inner import fused
from engine.kernels.lanes import LANES, plus_product, read, spread, write

_SETTLED = 1e-14


class System(NamedTuple):
    """stacked: (rows, width), the left side, and `right`, (rows,). solved: the last left side that
    was reflected, and `reflected` what became of it. shape: its numbers and rows.

    By column: the row that was swapped in as `pivots`, the reflection's `vectors`, (numbers, rows),
    its `scales`, and the `signs` that make the diagonal positive.
    """

    stacked: Floats
    right: Floats
    solved: Floats
    reflected: Floats
    shape: Ints
    pivots: Ints
    vectors: Floats
    scales: Floats
    signs: Floats


def new_system(numbers: int, equations: int) -> System:
    rows = numbers + equations
    size = rows * width_of(numbers)
    return System(
        stacked=np.zeros(size),
        right=np.zeros(rows),
        solved=np.zeros(size),
        reflected=np.zeros(size),
        shape=np.zeros(2, np.int64),
        pivots=np.zeros(numbers, np.int64),
        vectors=np.zeros(numbers * rows),
        scales=np.zeros(numbers),
        signs=np.zeros(numbers),
    )


@fused
def width_of(numbers: int) -> int:
    return (numbers + LANES - 1) // LANES * LANES


@fused
def clear(system: System, n: int, first: int, stop: int) -> None:
    cells, zero = width_of(n) // LANES, spread(0.0)
    for cell in range(first * cells, stop * cells):
        write(system.stacked, cell, zero)
    for row in range(first, stop):
        system.right[row] = 0.0


@fused
def solve_into(system: System, n: int, rows: int, root: Floats) -> float:
    """Write the root of the n numbers. Returns the sum of the squared residuals."""
    width, right = width_of(n), system.right
    if not _is_solved(system, n, rows):
        for cell in range(rows * width // LANES):
            write(system.solved, cell, read(system.stacked, cell))
            write(system.reflected, cell, read(system.stacked, cell))
        system.shape[0], system.shape[1] = n, rows
        for column in range(n):
            _reflect(system, n, rows, column)
    others = right[n:rows]
    for j in range(n):
        pivot, vector = system.pivots[j], system.vectors[j * rows + n : (j + 1) * rows]
        right[j], right[pivot] = right[pivot], right[j]
        total = right[j]
        for i in range(len(others)):
            total += vector[i] * others[i]
        total *= system.scales[j]
        for i in range(len(others)):
            others[i] -= vector[i] * total
        row, source = root[j * (n + 1) : (j + 1) * (n + 1)], system.reflected[j * width :]
        for k in range(n):
            row[k] = source[k] * system.signs[j] if k >= j else 0.0
        row[n] = (right[j] - total) * system.signs[j]
    squares = 0.0
    for i in range(len(others)):
        squares += others[i] * others[i]
    return squares


@fused
def _is_solved(system: System, n: int, rows: int) -> bool:
    if system.shape[0] != n or system.shape[1] != rows:
        return False
    width, now, before = width_of(n), system.stacked, system.solved
    for i in range(n):
        own, other = now[i * width :], before[i * width :]
        for j in range(i, n if own[i] or other[i] else 0):
            # By the smaller diagonal, so that no number's units hide a change in another's.
            scale = abs(other[j]) + min(other[i], before[j * (width + 1)])
            if not abs(own[j] - other[j]) <= _SETTLED * scale:
                return False
    own, other, differences = now[n * width : rows * width], before[n * width :], 0
    for at in range(len(own)):
        differences += own[at] != other[at]
    return differences == 0


@fused
def _reflect(system: System, n: int, rows: int, j: int) -> None:
    """Clear column j of the equations. Entries to its left are then stale, and are never read."""
    matrix, width, vector = system.reflected, width_of(n), system.vectors[j * rows :]
    cells, pivot, largest = width // LANES, j, abs(matrix[j * (width + 1)])
    for i in range(n, rows):
        vector[i] = matrix[i * width + j]
        if abs(vector[i]) > largest:
            pivot, largest = i, abs(vector[i])
    if pivot != j:
        vector[pivot] = matrix[j * (width + 1)]
        for cell in range(j // LANES, cells):
            held = read(matrix, j * cells + cell)
            write(matrix, j * cells + cell, read(matrix, pivot * cells + cell))
            write(matrix, pivot * cells + cell, held)
    inverse, squares, others = 1 / matrix[j * (width + 1)], 1.0, vector[n:rows]
    for i in range(len(others)):
        others[i] *= inverse
        squares += others[i] * others[i]
    length = math.sqrt(squares)
    scale, shrink = 1 + 1 / length, 1 / (1 + length)
    for i in range(len(others)):
        others[i] *= shrink
    system.pivots[j], system.scales[j], system.signs[j] = pivot, scale, -1.0 if inverse > 0 else 1.0
    for cell in range(j // LANES, cells):
        total = own = read(matrix, j * cells + cell)
        for i in range(n, rows):
            if vector[i] != 0.0:
                total = plus_product(total, spread(vector[i]), read(matrix, i * cells + cell))
        write(matrix, j * cells + cell, plus_product(own, spread(-scale), total))
        for i in range(n, rows):
            if vector[i] != 0.0:
                at = i * cells + cell
                write(matrix, at, plus_product(read(matrix, at), spread(-scale * vector[i]), total))
