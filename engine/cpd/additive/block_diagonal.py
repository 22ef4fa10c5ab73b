"""A block-diagonal matrix, whose many small blocks would each cost more to visit than to use."""

from collections.abc import Sequence
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np

from engine.arrays import Flags, Floats

_PANEL_ROWS = 48


class Panel(NamedTuple):
    """Neighbouring blocks as one dense matrix, and where it lies."""

    rows: slice
    columns: slice
    matrix: Floats


class BlockDiagonal:
    """L, of `shape` (P, Q)."""

    def __init__(self, blocks: Sequence[Floats]) -> None:
        groups, height = [list[Floats]()], 0
        for block in blocks:
            if height and height + len(block) > _PANEL_ROWS:
                groups, height = [*groups, []], 0
            groups[-1].append(block)
            height += len(block)
        self.panels, row, column = list[Panel](), 0, 0
        for matrix in map(_joined, groups):
            rows = slice(row, row := row + matrix.shape[0])
            self.panels.append(
                Panel(rows, slice(column, column := column + matrix.shape[1]), matrix)
            )
        self.shape = row, column

    @cached_property
    def column_squares(self) -> Floats:
        return np.concatenate([(own.matrix**2).sum(0) for own in self.panels])

    def with_columns(self, kept: Flags) -> Self:
        return type(self)([matrix[:, kept[columns]] for _, columns, matrix in self.panels])

    def diagonal_of(self, middle: Floats) -> Floats:
        """(Q,): that of Lᵀ middle L."""
        return np.concatenate(
            [(middle[rows, rows] @ matrix * matrix).sum(0) for rows, _, matrix in self.panels]
        )

    def times(self, right: Floats) -> Floats:
        """L times (Q, …)."""
        found = np.empty((self.shape[0], *right.shape[1:]))
        for rows, columns, matrix in self.panels:
            np.matmul(matrix, right[columns], out=found[rows])
        return found

    def transposed_times(self, right: Floats) -> Floats:
        """Lᵀ times (P, …)."""
        found = np.empty((self.shape[1], *right.shape[1:]))
        for rows, columns, matrix in self.panels:
            np.matmul(matrix.T, right[rows], out=found[columns])
        return found

    def lower_product(self, left: Floats) -> Floats:
        """(Q, P) times L, where that is symmetric: only its lower triangle is complete."""
        found = np.zeros((self.shape[1],) * 2)
        for rows, columns, matrix in self.panels:
            np.matmul(left[columns.start :, rows], matrix, out=found[columns.start :, columns])
        return found


def _joined(blocks: Sequence[Floats]) -> Floats:
    if len(blocks) == 1:
        return blocks[0]
    matrix = np.zeros([sum(block.shape[axis] for block in blocks) for axis in (0, 1)])
    row = column = 0
    for block in blocks:
        height, width = block.shape
        matrix[row : row + height, column : column + width] = block
        row, column = row + height, column + width
    return matrix
