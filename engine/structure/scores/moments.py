"""Centred statistics of the continuous columns, within configurations of discrete ones."""

from functools import cached_property
from typing import NamedTuple

import numpy as np

from engine.arrays import Floats, Ints
from engine.cpd.regression.exact_fits import COLLINEAR, RESOLUTION
from engine.kernels.scoring.scatter import grouped_scatter
from engine.threads import single_threaded_blas

_LARGEST_EXPONENT = 200


class Scatter(NamedTuple):
    """Centred sums for q groups of rows and m columns, k of which are a family's members."""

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
    """The sums of squares and products that Gaussian scores and tests are computed from.

    values: (m, N), the continuous columns, which are numbered from 0 here. weights: (N,).
    """

    def __init__(self, values: Floats, weights: Floats) -> None:
        self.width, self._weights = len(values), weights
        exponents = np.frexp(np.abs(values).max(1))[1]
        self.exponents = exponents - exponents.clip(-_LARGEST_EXPONENT, _LARGEST_EXPONENT)
        """Columns whose squares could overflow or vanish are divided by 2 to this power."""
        self._table = np.ascontiguousarray(np.ldexp(values, -self.exponents[:, None]).T)

    def overall(self, columns: Ints, members: Ints) -> Scatter:
        """Of `columns` in all the rows, as one group. `members` are positions in `columns`."""
        total, products, squares, rounding = self._of_all_rows
        products = products[0, columns[members][:, None], columns]
        return Scatter(total, products[None], squares.take(columns, 1), rounding.take(columns, 1))

    def grouped(self, groups: Ints, weights: Floats, columns: Ints, members: Ints) -> Scatter:
        """As `overall`, in each group of rows that has weight. groups, weights: (N,)."""
        whole = len(columns) == self.width and (columns == np.arange(self.width)).all()
        totals, means, squares, products = grouped_scatter(
            self._table if whole else self._table.take(columns, 1),
            weights, groups, int(groups.max()) + 1, members,
        )  # fmt: skip
        seen = totals > 0
        rounding = _rounding(totals, means)
        return Scatter(totals[seen], products[seen], squares[seen], rounding[seen])

    def correlations(self, skipped: Ints | None = None) -> tuple[Floats, float]:
        """(m, m), with zeros for a constant column; and the weight of the rows not `skipped`."""
        if skipped is None or not len(skipped):
            scatter = self._of_all_rows
        elif len(weights := np.delete(self._weights, skipped)):
            scatter = _ungrouped(np.delete(self._table, skipped, 0), weights)
        else:
            return np.zeros((self.width, self.width)), 0.0
        total, products, squares, rounding = (own[0] for own in scatter)
        scales = np.where(squares > rounding, np.sqrt(squares), np.inf)
        return products / scales / scales[:, None], float(total)

    @cached_property
    def _of_all_rows(self) -> Scatter:
        return _ungrouped(self._table, self._weights)


def _ungrouped(table: Floats, weights: Floats) -> Scatter:
    """Of every pair of the columns of `table`, (N, m)."""
    totals, means, _, _ = grouped_scatter(
        table, weights, np.zeros(len(weights), np.int64), 1, np.zeros(0, np.int64)
    )
    centred = (table - means) * np.sqrt(weights)[:, None]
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
