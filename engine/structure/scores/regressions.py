"""The maximised log-likelihood of a continuous node: a regression for each discrete configuration.

Configuration j adds −(n_j / 2)(ln 2πσ_j² + 1), with σ_j² its mean squared residual. Where no
residual is left it adds −(n_j / 2) ln 2πσ_j², with the variance that a fit would assume there
(`engine.cpd.regression.exact_fits`).
"""

import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from engine.arrays import Flags, Floats, Ints
from engine.cpd.regression.exact_fits import (
    EXPLAINED,
    FLOOR,
    exact_fits,
    share_of_typical,
    spare_rows,
    stand_in_variance,
)
from engine.kernels.scoring.scatter import regress
from engine.structure.constraints import ParentSet, toggled
from engine.structure.scores.moments import Scatter, regress_on_subsets
from engine.structure.scores.sample import ScoredRows
from engine.structure.subsets import members_of

_MOST_NUMBERS = 2**21
"""Work is cut into blocks of about this size."""
_LOG_2_PI = math.log(2 * math.pi)


class _Sums(NamedTuple):
    """Over configurations, for each of f regressions. The first three omit the exact fits."""

    fit: Floats
    """Σ n (ln σ² + 1)."""
    residual: Floats
    rows: Floats
    exact_rows: Floats | float = 0.0
    spared_rows: Floats | float = 0.0
    """Those of the exact fits that had rows to spare."""
    log_shares: Floats | float = 0.0
    """Σ n ln `share_of_typical`, over the exact fits."""


class Regressions:
    """The likelihood term of a continuous node's local score."""

    def __init__(self, sample: ScoredRows) -> None:
        self._sample = sample
        self._moments = sample.moments
        self._offset = len(sample.sizes)
        self._variances: dict[int, float] = {}

    def local(self, child: int, parents: ParentSet) -> float:
        discrete, members = self._split(child, parents)
        return float(self._toggled(child, discrete, members, np.arange(len(members)))[-1])

    def sweep(self, child: int, parents: ParentSet, wanted: Flags) -> Floats:
        """As `Score.sweep`."""
        discrete, members = self._split(child, parents)
        fits = np.zeros(len(wanted))
        width = self._moments.width
        groups = min(self._configurations(discrete), self._sample.batch.rows)
        block = max(1, _MOST_NUMBERS // (groups * len(members)))
        for first in range(0, width, block):
            columns = np.arange(first, min(first + block, width))
            if block < width:
                columns = np.union1d(columns, members)
            at = columns.searchsorted(members)
            fits[self._offset + columns] = self._toggled(child, discrete, columns, at)
        for other in np.flatnonzero(wanted[: self._offset]).tolist():
            fits[other] = self.local(child, toggled(parents, other))
        return fits

    def fill_subsets(self, child: int, wanted: Flags, fits: Floats) -> Iterator[None]:
        """As `Score.fill_subsets`."""
        column = child - self._offset
        columns = np.append(np.delete(np.arange(self._moments.width), column), column)
        # The discrete nodes are the low bits.
        wanted = wanted.reshape(-1, 1 << self._offset)
        fits = fits.reshape(wanted.shape)
        slopes = np.bitwise_count(np.arange(len(wanted))).astype(np.int64)
        block = max(1, _MOST_NUMBERS // len(wanted))
        for mask in np.flatnonzero(wanted.any(0)).tolist():
            discrete = list(members_of(mask))
            scatter = self._sample.scatter(child, discrete, columns, np.arange(len(columns)))
            sums = _Sums(*np.zeros((3, len(wanted))))
            for first in range(0, len(scatter.totals), block):
                part = Scatter(*(array[first : first + block] for array in scatter))
                residuals, _ = regress_on_subsets(part.products, part.floors)
                sums = _Sums._make(map(np.add, sums, self._sums(part, -1, residuals, slopes)))
                yield
            found = self._fits(child, len(scatter.totals), sums, slopes)
            fits[wanted[:, mask], mask] = found[wanted[:, mask]]

    def _split(self, child: int, parents: ParentSet) -> tuple[list[int], Ints]:
        """The discrete parents; and the columns of the continuous ones, then the child's."""
        discrete = [parent for parent in parents if parent < self._offset]
        return discrete, np.array((*parents[len(discrete) :], child)) - self._offset

    def _configurations(self, discrete: list[int]) -> int:
        return math.prod(int(self._sample.sizes[parent]) for parent in discrete)

    def _toggled(self, child: int, discrete: list[int], columns: Ints, members: Ints) -> Floats:
        """The fit with each of `columns` toggled. `members` are positions among them."""
        scatter = self._sample.scatter(child, discrete, columns, members)
        residuals, _, _ = regress(scatter.products, scatter.squares, scatter.floors, members)
        slopes = np.full(len(columns), len(members))
        slopes[members] -= 2
        slopes[members[-1]] += 1
        sums = self._sums(scatter, members[-1], residuals.T, slopes)
        return self._fits(child, len(scatter.totals), sums, slopes)

    def _sums(self, scatter: Scatter, at: int, residuals: Floats, slopes: Ints) -> _Sums:
        """From `residuals` (f, q) of regressions with so many `slopes` (f,).

        `at` is the child's position among the scatter's columns.
        """
        rows, squares = scatter.totals, scatter.squares[:, at]
        varying = squares > scatter.rounding[:, at]
        if (residuals > np.where(varying, EXPLAINED * squares, np.inf)).all():
            fit = ((np.log(residuals / rows) + 1) * rows).sum(1)
            return _Sums(fit, residuals.sum(1), np.full(len(fit), rows.sum()))
        spare = spare_rows(rows, slopes[:, None].astype(np.float64))
        exact = exact_fits(residuals, squares, varying, spare)
        inexact_rows, exact_rows = ~exact * rows, exact * rows
        return _Sums(
            ((np.log(np.where(exact, 1.0, residuals / rows)) + 1) * inexact_rows).sum(1),
            np.where(exact, 0.0, residuals).sum(1),
            inexact_rows.sum(1),
            exact_rows.sum(1),
            (exact_rows * (spare > 0)).sum(1),
            (exact_rows * np.log(share_of_typical(spare))).sum(1),
        )

    def _fits(self, child: int, groups: int, sums: _Sums, slopes: Ints) -> Floats:
        """(f,), from the `sums` over all `groups`."""
        column, deviance = child - self._offset, sums.fit
        log_scale = 2 * math.log(2) * self._moments.exponents[column]
        if np.any(sums.exact_rows):
            noisy = sums.rows > 0
            pooled = np.where(noisy, sums.residual, 1.0) / np.where(noisy, sums.rows, 1.0)
            pooled = np.maximum(pooled, FLOOR * self._variance(child))
            log_typical = np.where(noisy, np.log(pooled), self._log_overall(child, log_scale))
            shown = not noisy.all() and self._could_have_missed(groups * (slopes + 1))
            floored = (shown | self._constant(child)) * sums.spared_rows * math.log(FLOOR)
            deviance = deviance + sums.exact_rows * log_typical
            deviance += np.where(noisy, sums.log_shares, floored)
        return -(deviance + self._sample.totals[child] * (_LOG_2_PI + log_scale)) / 2

    def _could_have_missed(self, coefficients: Ints) -> Flags:
        """With a coefficient for each distinct row, a fit is exact whatever the data.

        Rows that recur show something all the same, unless as seldom as in a bootstrap sample.
        """
        distinct = self._sample.distinct_rows
        return (coefficients < distinct) | (2 * distinct <= self._sample.batch.total_weight)

    def _log_overall(self, child: int, log_scale: float) -> float:
        """Of the child's variance without parents, in the table's units."""
        if not self._constant(child):
            return math.log(self._variance(child))
        values = self._sample.batch.values[child - self._offset]
        value = float(values[self._sample.weights_for(child).argmax()])
        return math.log(stand_in_variance(min(abs(value), 1e150))) - log_scale

    def _constant(self, child: int) -> bool:
        return self._variance(child) == 0.0

    def _variance(self, child: int) -> float:
        if child not in self._variances:
            column, first = np.array([child - self._offset]), np.zeros(1, np.int64)
            totals, _, squares, rounding = self._sample.scatter(child, [], column, first)
            varies = (squares > rounding).any()
            self._variances[child] = float(squares[0, 0] / totals[0]) if varies else 0.0
        return self._variances[child]
