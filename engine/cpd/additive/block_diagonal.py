"""A block-diagonal matrix, whose many small blocks would each cost more to visit than to use."""

from collections.abc import Sequence
from functools import cached_property
from typing import NamedTuple

import numpy as np

from engine.arrays import Flags, Floats, Ints
from engine.kernels.families import blocks

_PANEL_ROWS = 48


class Panel(NamedTuple):
    """Neighbouring blocks as one dense matrix, and where it lies."""

    rows: slice
    columns: slice
    matrix: Floats


class BlockDiagonal:
    """L, of `shape` (P, Q)."""

    def __init__(self, parts: Sequence[Floats]) -> None:
        self._starts = np.zeros((len(parts) + 1, 3), np.int64)
        np.cumsum([(*own.shape, own.size) for own in parts], 0, out=self._starts[1:])
        self._entries = np.concatenate([own.T for own in parts], axis=None)
        self.shape = int(self._starts[-1, 0]), int(self._starts[-1, 1])
        groups, height = [list[Floats]()], 0
        for block in parts:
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

    @cached_property
    def column_squares(self) -> Floats:
        return blocks.transposed_times(self._starts, self._entries**2, np.ones(self.shape[0]))

    def flat(self, kept: Flags | None) -> tuple[Ints, Floats, Ints]:
        """With the `kept` columns, or all, as `blocks.add_weighed` takes it."""
        columns = np.arange(self.shape[1]) if kept is None else np.flatnonzero(kept)
        owners = self._starts[:, 1].searchsorted(columns, "right") - 1
        return self._starts, self._entries, np.array([owners, columns])

    def _kept_panels(self, kept: Flags | None) -> tuple[list[Panel], int]:
        """Those of the `kept` columns alone, and the number of these."""
        if kept is None:
            return self.panels, self.shape[1]
        found, column = [], 0
        for rows, columns, matrix in self.panels:
            if (own := matrix[:, kept[columns]]).size:
                found.append(Panel(rows, slice(column, column := column + own.shape[1]), own))
        return found, column

    def diagonal_of(self, middle: Floats) -> Floats:
        """(Q,): that of Lᵀ middle L."""
        return np.concatenate(
            [(middle[rows, rows] @ matrix * matrix).sum(0) for rows, _, matrix in self.panels]
        )

    def times(self, right: Floats) -> Floats:
        """L times (Q, …)."""
        if right.ndim == 1:
            return blocks.times(self._starts, self._entries, np.ascontiguousarray(right))
        found = np.empty((self.shape[0], *right.shape[1:]))
        for rows, columns, matrix in self.panels:
            np.matmul(matrix, right[columns], out=found[rows])
        return found

    def transposed_times(self, right: Floats) -> Floats:
        """Lᵀ times (P, …)."""
        if right.ndim == 1:
            return blocks.transposed_times(self._starts, self._entries, np.ascontiguousarray(right))
        return self.kept_times(None, right)

    def kept_times(self, kept: Flags | None, right: Floats) -> Floats:
        """Lᵀ times (P, R), for the `kept` columns of L, or for all."""
        panels, count = self._kept_panels(kept)
        found = np.empty((count, right.shape[1]))
        for rows, columns, matrix in panels:
            np.matmul(matrix.T, right[rows], out=found[columns])
        return found

    def lower_product(self, kept: Flags | None, left: Floats) -> Floats:
        """left times L's `kept` columns, where that is symmetric: only its lower half is whole."""
        found = np.zeros((len(left),) * 2)
        for rows, columns, matrix in self._kept_panels(kept)[0]:
            np.matmul(left[columns.start :, rows], matrix, out=found[columns.start :, columns])
        return found


def _joined(parts: Sequence[Floats]) -> Floats:
    if len(parts) == 1:
        return parts[0]
    matrix = np.zeros([sum(block.shape[axis] for block in parts) for axis in (0, 1)])
    row = column = 0
    for block in parts:
        height, width = block.shape
        matrix[row : row + height, column : column + width] = block
        row, column = row + height, column + width
    return matrix
