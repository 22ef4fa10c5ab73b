"""Centred statistics of the continuous columns, within configurations of discrete ones."""

from functools import cached_property
from typing import NamedTuple

import numpy as np
from threadpoolctl import threadpool_limits

from engine.arrays import Floats, Ints
from engine.kernels.scoring.scatter import grouped_scatter
from engine.structure.scores.sample import ScoredRows

_EXPLAINED = 1e-10
"""A residual below this share of a column's variance is rounding."""
_RESOLUTION = 1e-15
"""And so is a spread below this share of its mean."""
_LARGEST_EXPONENT = 300


class Scatter(NamedTuple):
    """For q groups of rows and m columns, k of which are a family's members."""

    totals: Floats
    """(q,): the rows' weight."""
    products: Floats
    """(q, k, m)."""
    squares: Floats
    """(q, m)."""
    floors: Floats
    """(q, m): a residual sum of squares no larger than this is zero."""


class ColumnMoments:
    """Columns are numbered among the continuous ones: node `offset` + i is column i."""

    def __init__(self, sample: ScoredRows) -> None:
        self.sample = sample
        self.offset = len(sample.sizes)
        values = sample.batch.values
        self.width = len(values)
        self.exponents = (np.frexp(np.abs(values).max(1))[1] - _LARGEST_EXPONENT).clip(0)
        """Columns whose squares could overflow are divided by 2 to this power."""
        self.table = np.ascontiguousarray(np.ldexp(values, -self.exponents[:, None]).T)

    def scatter(self, child: int, discrete: list[int], columns: Ints, members: Ints) -> Scatter:
        """Of `columns` in the rows that count toward node `child`, by the states of `discrete`.

        `members` are positions in `columns`.
        """
        if not discrete and not len(self.sample.skipped[child]):
            total, products, squares, floors = self._overall
            products = products[0, columns[members][:, None], columns]
            return Scatter(total, products[None], squares.take(columns, 1), floors.take(columns, 1))
        groups = self.sample.configurations(discrete)
        whole = len(columns) == self.width and (columns == np.arange(self.width)).all()
        totals, means, squares, products = grouped_scatter(
            self.table if whole else self.table.take(columns, 1),
            self.sample.weights_for(child), groups, int(groups.max()) + 1, members,
        )  # fmt: skip
        seen = totals > 0
        floors = _floors(totals, means, squares)
        return Scatter(totals[seen], products[seen], squares[seen], floors[seen])

    @cached_property
    def _overall(self) -> Scatter:
        weights = self.sample.weights
        totals, means, _, _ = grouped_scatter(
            self.table, weights, np.zeros(len(weights), np.int64), 1, np.zeros(0, np.int64)
        )
        centred = (self.table - means) * np.sqrt(weights)[:, None]
        # How a matrix product is rounded can depend on the number of threads.
        with threadpool_limits(1, "blas"):
            products = centred.T @ centred
        squares = products.diagonal()[None].copy()
        return Scatter(totals, products[None], squares, _floors(totals, means, squares))


def _floors(totals: Floats, means: Floats, squares: Floats) -> Floats:
    rounding = totals[:, None] * (_RESOLUTION * means) ** 2
    return np.maximum(_EXPLAINED * squares, rounding) + np.finfo(np.float64).tiny


def regress_on_subsets(products: Floats, floors: Floats) -> tuple[Floats, Floats]:
    """Regress the last of k columns on every subset of the others, in each of q groups.

    products: (q, k, k). floors: (q, k). Returns two arrays (2ᵏ⁻¹, q), by bit mask: the residual
    sum of squares, and the log-determinant of the subset's products with floored pivots.
    """
    left = products.transpose(1, 2, 0)[:, :, None, :]
    log_determinants = np.zeros((1, len(products)))
    for floor in floors.T[:-1]:
        pivot, column, rest = left[0, 0], left[1:, 0], left[1:, 1:]
        slopes = column / np.where(pivot > floor, pivot, np.inf)
        left = np.concatenate([rest, rest - slopes[:, None] * column[None]], axis=2)
        grown = log_determinants + np.log(np.maximum(pivot, floor))
        log_determinants = np.concatenate([log_determinants, grown])
    return left[0, 0], log_determinants
