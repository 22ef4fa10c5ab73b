"""G = Xᵀ W X: the rows' curvature in the values of one sum, as Newton's equations need it."""

from abc import ABC, abstractmethod
from dataclasses import dataclass

import numpy as np

from engine.arrays import Flags, Floats
from engine.cpd.additive.block_diagonal import BlockDiagonal
from engine.cpd.additive.design import Pieces
from engine.kernels.families import blocks, sparse_rows
from engine.kernels.lanes import LANES

_USUAL_SHARE = 0.3
"""Of the rows. A term's column with more of them is worked out from its others."""
_CELL_COST, _SQUARE_COST = 2.5, 6.0
"""Of adding a cell of `LANES`, and of each of G's P² entries, in products that are scattered."""


class Curvature(ABC):
    """within: (P, P), which is G within the terms. Its other entries mean nothing."""

    within: Floats

    @abstractmethod
    def times(self, values: Floats) -> Floats: ...

    @abstractmethod
    def weighed(self, root: BlockDiagonal, kept: Flags | None) -> Floats:
        """Lᵀ G, for the `kept` columns of L, or for all."""


@dataclass(eq=False)
class DenseCurvature(Curvature):
    within: Floats

    def times(self, values: Floats) -> Floats:
        return self.within @ values

    def weighed(self, root: BlockDiagonal, kept: Flags | None) -> Floats:
        return root.kept_times(kept, self.within)


class RowCurvature(Curvature):
    """Kept as its rows. That is cheaper where few rows bend the sum, or few directions are kept.

    within: a matrix to work in, which must be zero outside the terms.
    """

    def __init__(self, pieces: Pieces, weights: Floats, within: Floats) -> None:
        self._pieces, self._weights, self.within, design = pieces, weights, within, pieces.design
        within.reshape(-1)[design.cells_within_terms] = 0.0
        for span, rows in pieces:
            blocks.add_within_blocks(*rows, weights[span], design.term_entries, within)

    def times(self, values: Floats) -> Floats:
        found = np.zeros(len(values))
        for span, rows in self._pieces:
            blocks.add_times(*rows, self._weights[span], values, found)
        return found

    def weighed(self, root: BlockDiagonal, kept: Flags | None) -> Floats:
        starts, entries, columns = root.flat(kept)
        found = np.zeros((columns.shape[1], root.shape[0]))
        given = self._pieces.design.entry_starts, starts, entries, columns
        for span, rows in self._pieces:
            blocks.add_weighed(rows.columns, rows.values, self._weights[span], *given, found)
        return found


class Curvatures:
    """Those of one design over one set of rows, under any weights."""

    def __init__(self, pieces: Pieces) -> None:
        self._pieces, design = pieces, pieces.design
        columns, values = next(iter(pieces))[1]
        shares = np.bincount(columns[values != 0], minlength=design.columns) / len(columns)
        commonest = (
            (own.start + shares[own].argmax(), own.start, own.stop) for own in design.spans
        )
        usual = [own for own in commonest if shares[own[0]] > _USUAL_SHARE]
        self._usual = np.array(usual, np.int64).reshape(-1, 3)
        self._skipped = np.zeros(design.columns, bool)
        self._skipped[self._usual[:, 0]] = True
        self._products = shares[~self._skipped].sum() ** 2 / 2

    def dense(self, weights: Floats) -> DenseCurvature:
        found = np.zeros((self._pieces.design.columns,) * 2)
        for span, rows in self._pieces:
            sparse_rows.add_products(*rows, weights[span], self._skipped, found)
        sparse_rows.complete(found, self._usual)
        return DenseCurvature(found)

    def cheapest(self, weights: Floats, directions: int, spare: Floats) -> Curvature:
        """For weighing about so many directions. spare: as `RowCurvature` takes it."""
        design, rows = self._pieces.design, np.count_nonzero(weights)
        by_rows = _CELL_COST * rows * design.width * (3 + directions / LANES)
        if by_rows < rows * self._products + _SQUARE_COST * design.columns**2:
            return RowCurvature(self._pieces, weights, spare)
        return self.dense(weights)
