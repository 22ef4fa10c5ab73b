"""What an edge would gain, estimated from the rows that show both of its ends.

A filled cell holds only the dependence of the graph that it was drawn from, so it can neither
reveal an edge nor refute one. Here the two ends are never filled; the child's other parents are.
The family is fitted to those rows with the edge and without it.
"""

import math
from collections.abc import Mapping, Sequence
from functools import lru_cache
from typing import NamedTuple

import numpy as np
from scipy.special import xlogy

from engine.arrays import Flags, Floats, Ints
from engine.cpd.regression.moments import Moments
from engine.kernels import counting, gaussian
from engine.structure.constraints import Constraints, ParentSet, toggled
from engine.structure.incomplete.estimators import ColumnScale
from engine.structure.incomplete.rows import Filled, IncompleteRows
from engine.structure.options import SearchOptions
from engine.structure.scores import SCORES
from engine.structure.scores.aic import Aic
from engine.structure.scores.base import Score
from engine.structure.scores.sample import ScoredRows

_MOST_CELLS = np.iinfo(np.int16).max
_MOSTLY_SHOWN = 0.8
"""Where this share of the rows show a pair, filled rows hide little of a new edge's gain."""
_NO_HIDDEN_PARENT = np.zeros(1, np.int64)


class Toggles(NamedTuple):
    """(n,) each, for adding each node to a family or taking it out, in nats.

    gains: of score, −∞ where the constraints do not allow it. fits: of log-likelihood.
    doubts: from 0, where the family has no gaps and the figures are exact, to 1.
    """

    gains: Floats
    fits: Floats
    doubts: Floats


class AvailableCases:
    """Estimates the gain of adding or removing each edge, without a fit by EM."""

    def __init__(
        self,
        rows: IncompleteRows,
        filled: Filled,
        scales: Mapping[str, ColumnScale],
        constraints: Constraints,
        options: SearchOptions,
    ) -> None:
        self._rows, self._filled, self._constraints = rows, filled, constraints
        self._scales, self._weights = scales, filled.table.row_weights
        sample = ScoredRows(filled.table, filled.intervened)
        self._score, self._aic = (
            SCORES[options.score](sample, options.ess, options.penalty),
            Aic(sample, 1.0),
        )
        shown = rows.table.take(filled.origins)
        self._offset = len(shown.codes)
        # The last row holds the cell of the family in question.
        self._codes = np.vstack([shown.codes, np.zeros(shown.rows, np.int16)])
        self._missing = np.isnan(shown.values)
        lacking = [self._weights[shown.missing(name)].sum() for name in rows.names]
        self._gaps = np.array(lacking) / self._weights.sum()
        self._cached = lru_cache(None)(self._toggles)

    def toggles(self, child: int, parents: ParentSet) -> Toggles:
        return self._cached(child, parents)

    def losses(self, child: int, parents: ParentSet) -> Floats:
        """(n,): at each parent, required or not, the nats of score that are lost without it."""
        return -self._estimates(child, parents, np.isin(range(len(self._gaps)), parents)).gains

    def beside(self, child: int, parents: ParentSet, first: int) -> Floats:
        """(n,): the gain of adding `first` and each later node together, where both are shown."""
        alone, larger = self.toggles(child, parents).gains[first], toggled(parents, first)
        legal = self._constraints.toggles(child, larger)
        legal[: first + 1] = legal[list(parents)] = False
        if first in parents or alone == -np.inf or not legal.any():
            return np.full(len(legal), -np.inf)
        return alone + self._estimates(child, larger, legal, first).gains

    def _toggles(self, child: int, parents: ParentSet) -> Toggles:
        return self._estimates(child, parents, self._constraints.toggles(child, parents))

    def _estimates(
        self, child: int, parents: ParentSet, legal: Flags, unfilled: int | None = None
    ) -> Toggles:
        """unfilled: a parent that the rows must show too."""
        own, sizes = self._parameters(child, parents), self._constraints.sizes
        slopes = math.prod(sizes[list(parents)].tolist())
        added = np.where(self._constraints.discrete, own * (sizes - 1.0), slopes)
        added[list(parents)] = [self._parameters(child, toggled(parents, p)) - own for p in parents]
        gains = _changes(self._score, child, parents, legal) / self._score.nat
        filled = _changes(self._aic, child, parents, legal) + added

        fits, gaps = filled.copy(), self._gaps + self._gaps[child]
        counted = self._rows.counted(self._rows.names[child])
        if unfilled is not None:
            counted = counted & self._rows.table.observed([self._rows.names[unfilled]])
            gaps += self._gaps[unfilled]
        counted = counted[self._filled.origins]
        for parent in (parent for parent in parents if legal[parent] and gaps[parent]):
            fits[parent] = -self._gains(child, toggled(parents, parent), [parent], counted)[0]
        # No rows can pay for more parameters than a few times their own number.
        hidden = legal & (gaps > 1 - _MOSTLY_SHOWN) & (added <= 4 * self._weights[counted].sum())
        if others := [other for other in np.flatnonzero(hidden).tolist() if other not in parents]:
            fits[others] = self._gains(child, parents, others, counted)
        # A gain on the filled rows is what one step of EM would reach, and so a lower bound.
        fits = np.fmax(fits, filled)
        doubts = np.minimum(2 * np.sqrt(gaps + self._gaps[list(parents)].sum()), 1.0)
        return Toggles(np.where(legal, gains - filled + fits, -np.inf), fits, doubts)

    def _parameters(self, child: int, parents: ParentSet) -> int:
        cells, size = self._constraints.cells(child, parents), int(self._constraints.sizes[child])
        return cells - cells // size if child < self._offset else cells

    def _gains(self, child: int, parents: ParentSet, others: list[int], counted: Flags) -> Floats:
        """The log-likelihood that each of `others` adds as one more parent, or NaN."""
        table, sizes = self._filled.table, self._constraints.sizes
        groups = np.zeros(table.rows, np.int64)
        for parent in (parent for parent in parents if parent < self._offset):
            groups = groups * sizes[parent] + table.codes[parent]
        if groups.max() > 100:
            groups = np.unique(groups, return_inverse=True)[1]
        count = int(groups.max()) + 1
        if count * sizes[child] > _MOST_CELLS:
            return np.full(len(others), np.nan)
        if child < self._offset:
            self._codes[-1] = np.where(counted, groups * sizes[child] + table.codes[child], -1)
            return self._table_gains(count, int(sizes[child]), others)
        columns = [node - self._offset for node in (*parents, child) if node >= self._offset]
        return self._regression_gains(child, np.where(counted, groups, -1), count, columns, others)

    def _table_gains(self, groups: int, states: int, others: list[int]) -> Floats:
        sizes, cells = self._constraints.sizes[others], groups * states
        axes, parts = np.array([[0, cells], [self._offset, 1]], np.int64), []
        for other, size in zip(others, sizes.tolist(), strict=True):
            axes[0, 0] = other
            parts.append(counting.count(self._codes, axes, self._weights, size * cells))
        split, firsts = np.concatenate(parts).reshape(-1, groups, states), sizes.cumsum() - sizes
        pooled = np.add.reduceat(split, firsts)
        return np.add.reduceat(_table_fits(split), firsts) - _table_fits(pooled)

    def _regression_gains(
        self, child: int, groups: Ints, count: int, columns: list[int], others: list[int]
    ) -> Floats:
        """groups: (M,), negative in the rows that do not count. columns: the child's is last."""
        scale = self._scales[self._rows.names[child]]
        gains = []
        for other in others:
            if other < self._offset:
                codes, size = self._codes[other], int(self._constraints.sizes[other])
                own = np.where(codes < 0, -1, groups)
                split = np.where(own < 0, -1, own * size + codes)
                smaller = self._moments(own, count, columns)
                larger = self._moments(split, count * size, columns)
            else:
                own = np.where(self._missing[other - self._offset], -1, groups)
                larger = self._moments(own, count, [other - self._offset, *columns])
                smaller = Moments(larger.n, larger.mean[:, 1:], larger.scatter[:, 1:, 1:])
            gains.append(_regression_fit(larger, scale) - _regression_fit(smaller, scale))
        return np.array(gains)

    def _moments(self, groups: Ints, count: int, columns: Sequence[int]) -> Moments:
        found = Moments.none(count, len(columns))
        gaussian.add_moments(
            self._filled.table.values, np.array(columns, np.int64), groups.astype(np.int32),
            _NO_HIDDEN_PARENT, self._weights.reshape(1, -1), found.n, found.mean, found.scatter,
        )  # fmt: skip
        return found


def _changes(score: Score, child: int, parents: ParentSet, legal: Flags) -> Floats:
    """(n,): what each toggle adds to the local score, and zero where it is not `legal`."""
    swept, changes = score.sweep(child, parents, legal), np.zeros(len(legal))
    changes[legal] = swept[np.flatnonzero(legal)] - swept[child]
    return changes


def _table_fits(counts: Floats) -> Floats:
    """(T,): the maximised log-likelihood of each of the tables (T, configurations, states)."""
    totals = counts.sum(2)
    return xlogy(counts, counts).sum((1, 2)) - xlogy(totals, totals).sum(1)


def _regression_fit(seen: Moments, scale: ColumnScale) -> float:
    """Up to a constant. Rows too few for a variance of their own get the column's."""
    left = seen.scatter
    for at in range(seen.mean.shape[1] - 1):
        pivot = left[:, :1, :1]
        pivot = np.where(pivot > 1e-10 * seen.scatter[:, at, at, None, None], pivot, np.inf)
        left = left[:, 1:, 1:] - left[:, 1:, :1] / pivot * left[:, :1, 1:]
    enough = seen.n > seen.mean.shape[1] + 1
    variances = left[enough, 0, 0] / seen.n[enough]
    if (variances < scale.least_sd**2).any():
        variances = np.maximum(seen.variance[enough], scale.least_sd**2)
    return float(-(seen.n[enough] * np.log(variances / scale.sd**2)).sum() / 2)
