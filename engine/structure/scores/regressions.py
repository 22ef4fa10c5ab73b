"""The maximised log-likelihood of a continuous node: a regression for each discrete configuration.

Configuration j adds −(n_j / 2)(ln 2πσ_j² + 1), with σ_j² its mean squared residual. Where no
residual is left that would be infinite, and a search would chase tiny or constant
configurations, so they are scored at the node's overall variance. The one exception is a linear
relation that holds exactly over the whole table: it is real, and is scored at the least variance
that can be told from rounding.
"""

import math
from collections.abc import Iterator
from functools import cached_property

import numpy as np

from engine.arrays import Flags, Floats, Ints
from engine.kernels.scoring.scatter import regress
from engine.structure.constraints import ParentSet, toggled
from engine.structure.scores.moments import ColumnMoments, Scatter, regress_on_subsets
from engine.structure.scores.sample import ScoredRows
from engine.structure.subsets import members_of

_MOST_NUMBERS = 2**21
"""Work is cut into blocks of about this size."""
_LOG_2_PI_E = math.log(2 * math.pi * math.e)


class Regressions:
    def __init__(self, sample: ScoredRows) -> None:
        self._sample = sample
        self._moments = ColumnMoments(sample)
        self._offset = self._moments.offset
        self._overall: dict[int, float] = {}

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
        slopes = np.bitwise_count(np.arange(len(wanted)))
        block = max(1, _MOST_NUMBERS // len(wanted))
        for mask in np.flatnonzero(wanted.any(0)).tolist():
            discrete = list(members_of(mask))
            scatter = self._moments.scatter(child, discrete, columns, np.arange(len(columns)))
            sums = np.zeros(len(wanted))
            for first in range(0, len(scatter.totals), block):
                part = Scatter(*(array[first : first + block] for array in scatter))
                residuals, _ = regress_on_subsets(part.products, part.floors)
                sums += self._fits(child, discrete, part, -1, residuals, slopes)
                yield
            fits[wanted[:, mask], mask] = sums[wanted[:, mask]]

    def _split(self, child: int, parents: ParentSet) -> tuple[list[int], Ints]:
        """The discrete parents; and the columns of the continuous ones, then the child's."""
        discrete = [parent for parent in parents if parent < self._offset]
        return discrete, np.array((*parents[len(discrete) :], child)) - self._offset

    def _configurations(self, discrete: list[int]) -> int:
        return math.prod(int(self._sample.sizes[parent]) for parent in discrete)

    def _toggled(self, child: int, discrete: list[int], columns: Ints, members: Ints) -> Floats:
        """The fit with each of `columns` toggled. `members` are positions among them."""
        scatter = self._moments.scatter(child, discrete, columns, members)
        residuals, _, _ = regress(scatter.products, scatter.squares, scatter.floors, members)
        slopes = np.full(len(columns), len(members))
        slopes[members] -= 2
        slopes[members[-1]] += 1
        return self._fits(child, discrete, scatter, members[-1], residuals.T, slopes)

    def _fits(
        self,
        child: int,
        discrete: list[int],
        scatter: Scatter,
        at: int,
        residuals: Floats,
        slopes: Ints,
    ) -> Floats:
        """(f,), from `residuals` (f, q) of regressions with so many `slopes` (f,).

        `at` is the child's position among the scatter's columns.
        """
        overall = self._overall_variance(child)
        if overall == 0.0:
            return np.zeros(len(residuals))
        totals, floors = scatter.totals, scatter.floors[:, at]
        variances = residuals / totals
        if (perfect := residuals <= floors).any():
            variances[perfect] = overall
            if self._configurations(discrete) == 1:
                variances[perfect[:, 0] & (slopes + 1 < self._distinct_rows)] = floors / totals
        log_scale = 2 * math.log(2) * self._moments.exponents[child - self._offset]
        return -((np.log(variances) + (_LOG_2_PI_E + log_scale)) * totals).sum(1) / 2

    def _overall_variance(self, child: int) -> float:
        """Zero for a constant column, which scores the same under any parents."""
        if child not in self._overall:
            column, first = np.array([child - self._offset]), np.zeros(1, np.int64)
            totals, _, squares, floors = self._moments.scatter(child, [], column, first)
            varies = (squares > floors).any()
            self._overall[child] = float(squares[0, 0] / totals[0]) if varies else 0.0
        return self._overall[child]

    @cached_property
    def _distinct_rows(self) -> int:
        """A regression with this many coefficients is exact whatever the data."""
        table = self._moments.table
        return len(np.unique(table.view(f"V{table.itemsize * table.shape[1]}")))
