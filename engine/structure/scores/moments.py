"""Centred statistics of the continuous columns, within configurations of discrete ones."""

from functools import cached_property
from typing import NamedTuple

import numpy as np

from engine.arrays import Floats, Ints
from engine.cpd.exact_fits import COLLINEAR, RESOLUTION
from engine.kernels.scoring.scatter import grouped_scatter
from engine.structure.scores.sample import ScoredRows
from engine.threads import single_threaded_blas

_LARGEST_EXPONENT = 200


class Scatter(NamedTuple):
    """For q groups of rows and m columns, k of which are a family's members."""

    totals: Floats
    """(q,): the rows' weight."""
    products: Floats
    """(q, k, m)."""
    squares: Floats
    """(q, m)."""
    rounding: Floats
    """(q, m): a sum of squares no larger than this comes of rounding the values."""

    @property
    def floors(self) -> Floats:
        """(q, m): a parent with no larger a residual adds nothing to the others."""
        return np.maximum(COLLINEAR * self.squares, self.rounding)


class ColumnMoments:
    """Columns are numbered among the continuous ones: node `offset` + i is column i."""

    def __init__(self, sample: ScoredRows) -> None:
        self.sample = sample
        self.offset = len(sample.sizes)
        values = sample.batch.values
        self.width = len(values)
        exponents = np.frexp(np.abs(values).max(1))[1]
        self.exponents = exponents - exponents.clip(-_LARGEST_EXPONENT, _LARGEST_EXPONENT)
        """Columns whose squares could overflow or vanish are divided by 2 to this power."""
        self.table = np.ascontiguousarray(np.ldexp(values, -self.exponents[:, None]).T)

    def scatter(self, child: int, discrete: list[int], columns: Ints, members: Ints) -> Scatter:
        """Of `columns` in the rows that count toward node `child`, by the states of `discrete`.

        `members` are positions in `columns`.
        """
        if not discrete and not len(self.sample.skipped[child]):
            total, products, squares, rounding = self._overall
            products = products[0, columns[members][:, None], columns]
            squares, rounding = squares.take(columns, 1), rounding.take(columns, 1)
            return Scatter(total, products[None], squares, rounding)
        groups = self.sample.configurations(discrete)
        whole = len(columns) == self.width and (columns == np.arange(self.width)).all()
        totals, means, squares, products = grouped_scatter(
            self.table if whole else self.table.take(columns, 1),
            self.sample.weights_for(child), groups, int(groups.max()) + 1, members,
        )  # fmt: skip
        seen = totals > 0
        rounding = _rounding(totals, means)
        return Scatter(totals[seen], products[seen], squares[seen], rounding[seen])

    @property
    def correlations(self) -> Floats:
        """(m, m), in all the rows. A constant column has zeros."""
        _, products, squares, rounding = self._overall
        scales = np.where(squares[0] > rounding[0], np.sqrt(squares[0]), np.inf)
        return products[0] / scales / scales[:, None]

    @cached_property
    def _overall(self) -> Scatter:
        weights = self.sample.weights
        totals, means, _, _ = grouped_scatter(
            self.table, weights, np.zeros(len(weights), np.int64), 1, np.zeros(0, np.int64)
        )
        centred = (self.table - means) * np.sqrt(weights)[:, None]
        # How a matrix product is rounded can depend on the number of threads.
        with single_threaded_blas():
            products = centred.T @ centred
        squares = products.diagonal()[None].copy()
        return Scatter(totals, products[None], squares, _rounding(totals, means))


def _rounding(totals: Floats, means: Floats) -> Floats:
    return totals[:, None] * (RESOLUTION * means) ** 2 + np.finfo(np.float64).tiny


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
