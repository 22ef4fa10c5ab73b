"""Learning a column's transform from its values.

Every kind keeps to the column's support: its grid, its bounds and its point masses. Past the
training range the curve goes on with the shape that the column's own tail has.
"""

import math
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Literal, Self

import numpy as np
from scipy.special import ndtr, ndtri, xlogy

from engine.arrays import Flags, Floats
from engine.transforms.knots import Curve, tail_knots, with_knots
from engine.transforms.support import bounds_of, grid_step, point_masses
from engine.transforms.transform import Transform

Kind = Literal["log", "quantile", "auto"]

_SCORES = np.arange(-32, 33) / 4
_ROWS_IN_A_PIECE = 8, 24
"""The least, in a small table and in a large one."""
_MOST_HEAPS, _LEAST_HEAP_ROWS, _HEAP_DEVIANCE, _HEAP_SHARE = 100, 4, 9.0, 0.02
_UNSEEN_ROWS = 0.3
"""Given to each piece, so that a value between two heaps stays possible."""
_FARTHEST_IN_A_CELL = 6.0
_ENOUGH_DRAWS, _DRAWS_IN_A_TAIL, _FARTHEST_MATCHED, _MISFIT = 1000, 30, 3.0, 1.5
_LOG_OFFSETS = (0.0, 0.01, 0.1, 1.0)
"""Tried for ln(x + offset), as shares of the column's spread."""


@dataclass(frozen=True, eq=False)
class Column:
    """A continuous column's empirical distribution, from which its transforms are fitted.

    values: the distinct ones that are no point mass, rising. weights: the rows of each.

    support: a transform that has everything but knots.
    """

    values: Floats
    weights: Floats
    support: Transform

    @classmethod
    def of(
        cls, cells: Floats, weights: Floats, masses: Literal["any", "ends", "zero", "none"] = "any"
    ) -> Self:
        """masses: which values may be point masses. `zero` is one however few rows have it."""
        seen = ~np.isnan(cells) & (weights > 0)
        values, which = np.unique(cells[seen] + 0.0, return_inverse=True)
        counts = np.bincount(which, weights[seen]).astype(np.float64)
        # Rounding makes sums of fractions whole, but must not leave a value without any weight.
        counts = np.where((rounded := counts.round(9)) > 0, rounded, counts)
        if not len(values):
            return cls(np.zeros(1), np.ones(1), Transform())
        step = grid_step(values)
        heavy = point_masses(values, counts, step) & (masses != "none")
        if masses == "ends":
            heavy[1:-1] = False
        elif masses == "zero":
            heavy = values == 0
        if heavy.all():
            heavy[counts.argmin()] = False
        low, high = bounds_of(values, counts, heavy, step)
        support = Transform(masses=tuple(values[heavy].tolist()), low=low, high=high, step=step)
        return cls(values[~heavy], counts[~heavy], support)

    @cached_property
    def rows(self) -> float:
        return float(self.weights.sum())

    @cached_property
    def _spread(self) -> float:
        own = self._standardised(self.values)[1]
        return own or self.support.step or 1e-3 * abs(self.values[0]) or 1e-3

    def _standardised(self, values: Floats) -> tuple[float, float]:
        shares, unit = self.weights / self.rows, np.ptp(values) or 1.0
        mean = values[0] + shares @ (values - values[0])
        return float(mean), float(unit * np.sqrt(shares @ ((values - mean) / unit) ** 2))

    def log_likelihood(self, transform: Transform) -> float:
        """Of the best normal distribution of the scores, in the column's own units."""
        z, logs = transform.continuous_score(self.values)
        sd = self._standardised(z)[1] or 1.0
        return float(self.weights @ logs - self.rows * (math.log(sd * math.sqrt(math.tau)) + 0.5))

    def logarithm(self) -> Transform:
        step = 1.0 if (self.support.step or 0.5) % 1 == 0 else None
        return Transform(masses=self.support.masses, low=step, step=step)

    def linear(self) -> Transform:
        mean = self._standardised(self.values)[0]
        return self._along(lambda x: (x - mean) / self._spread, lambda z: mean + self._spread * z)

    def skewed(self) -> Transform | None:
        """The best of ±ln(±x + offset), as knots, which also give values beyond it a density."""
        if self._logarithmic is None:
            return None
        return self._along(*self._logarithmic[1:])

    @cached_property
    def _logarithmic(self) -> tuple[float, Curve, Curve] | None:
        """The log-likelihood that it gains over no transform, the curve, and its inverse."""
        if len(self.values) < 3:
            return None
        found = []
        for sign in (1.0, -1.0):
            x = sign * self.values
            for share in _LOG_OFFSETS:
                offset = share * self._spread - (min(x.min(), 0.0) if sign > 0 else x.min())
                if x.min() + offset > 0:
                    logs = np.log(x + offset)
                    mean, sd = self._standardised(logs)
                    if sd > 1e-6:
                        gain = self.rows * math.log(self._spread / sd) - self.weights @ logs
                        found.append((float(gain), sign, offset, mean, sd))
        if not found:
            return None
        most, sign, offset, mean, sd = max(found)
        return (
            most,
            lambda x: sign * (np.log(sign * x + offset) - mean) / sd,
            lambda z: sign * (np.exp(mean + sd * sign * z) - offset),
        )

    @property
    def is_skewed(self) -> bool:
        return self._logarithmic is not None and self._logarithmic[0] > math.log(self.rows + 1) + 2

    def parametric(self) -> Transform:
        return (self.skewed() if self.is_skewed else None) or self.linear()

    def candidates(self) -> list[tuple[Transform, float]]:
        """Each with its number of parameters, the simplest first."""
        found = [(self.linear(), 0.0)] + ([(own, 1.0)] if (own := self.skewed()) else [])
        return [*found, (self.quantile(), float(len(self._pieces[0])))]

    def best(self) -> Transform:
        """By BIC."""
        price = math.log(self.rows + 1) / 2
        return max(self.candidates(), key=lambda own: self.log_likelihood(own[0]) - own[1] * price)[
            0
        ]

    def _along(self, curve: Curve, inverse: Curve) -> Transform:
        if len(self._inner_masses):
            return self.quantile()  # Only its curve can pass over them.
        ends = self.values[[0, -1]] + np.array([-0.25, 0.25]) * (self.support.step or 0.0)
        with np.errstate(invalid="ignore"):
            first, last = np.where(
                np.isfinite(own := curve(ends)), own, curve(self.values[[0, -1]])
            )
        if first == last:
            first, last = first - 1, last + 1
        scores = np.concatenate([[first], _SCORES[(first < _SCORES) & (last > _SCORES)], [last]])
        return self._with_tails(inverse(scores), scores)

    def quantile(self) -> Transform:
        """Normal scores of a smoothed distribution function, in which heaps keep their weight."""
        edges, counts, heaps = self._pieces
        beyond = np.where(closed := self._closed_ends(edges), 0.0, 0.5)
        sums = np.concatenate([[0.0], counts.cumsum()]) + beyond[0]
        levels = sums / (sums[-1] + beyond[1])
        scores = ndtri(levels).clip(-_FARTHEST_IN_A_CELL, _FARTHEST_IN_A_CELL)
        # Inside a heap or at a bound the density is even, which no straight piece of T gives.
        piece = np.searchsorted(scores, _SCORES) - 1
        inside = (piece >= 0) & (piece < len(counts))
        even = np.isin(np.arange(len(counts)), np.searchsorted(edges, heaps) - 1)
        even[[0, -1]] |= closed
        more = _SCORES[inside][(even & (np.diff(scores) > 0.5))[piece[inside]]]
        values = np.concatenate([edges, np.interp(ndtr(more), levels, edges)])
        order = np.argsort(scores := np.concatenate([scores, more]), kind="stable")
        found = self._with_tails(values[order], scores[order])
        if self.support.step or not len(heaps):
            return found
        return replace(found, heaps=tuple(heaps.tolist()), reach=self._reach)

    def matched(self, transform: Transform, scores: Floats) -> tuple[Transform, float]:
        """The transform that turns these draws of scores into values like the column's own.

        It is `transform` itself, unless the values that it gives are clearly others. With it comes
        what it adds to the log-likelihood of the column alone, for each row.
        """
        edges, counts, _ = self._pieces
        if len(scores) < 2 * min(self.rows, _ENOUGH_DRAWS) or len(counts) < 2:
            return transform, 0.0
        scores, inner = np.sort(scores), transform.continuous_score(edges[1:-1])[0]
        drawn = np.diff(np.searchsorted(scores, inner), prepend=0, append=len(scores)) + 0.5
        expected = drawn * counts.sum() / drawn.sum()
        deviance = 2 * xlogy(counts, counts / expected).sum() / (1 + counts.sum() / len(scores))
        if deviance < _MISFIT * len(counts) + 10:
            return transform, 0.0
        own = self.quantile()
        normal = np.array(own.scores)
        far = min(-ndtri(_DRAWS_IN_A_TAIL / len(scores)), _FARTHEST_MATCHED)
        reached = np.quantile(
            scores, ndtr(np.append(normal.clip(-far, far), [-far, 1 - far, far - 1, far]))
        )
        slopes = np.where(normal < 0, reached[-3] - reached[-4], reached[-1] - reached[-2])
        moved = reached[:-4] + slopes * (normal - normal.clip(-far, far)) + 1e-6 * normal
        return with_knots(own, np.array(own.values), moved), (
            deviance - len(counts)
        ) / 2 / self.rows

    @cached_property
    def _inner_masses(self) -> Floats:
        """Those that a draw of another value could be rounded to."""
        masses, (low, high) = np.array(self.support.masses), self.support.bounds
        return masses[(masses > low) & (masses < high) & bool(self.support.step)]

    def _closed_ends(self, edges: Floats) -> Flags:
        low, high = self.support.bounds
        return np.array([edges[0] <= low, edges[-1] >= high])

    @cached_property
    def _reach(self) -> float:
        """Half the width of the cell that a value stands for."""
        if self.support.step:
            return self.support.step / 2
        gaps = np.diff(self.values)
        if not len(gaps):
            return self._spread
        repeated = self.weights >= _LEAST_HEAP_ROWS
        beside = gaps[repeated[1:] | repeated[:-1]]
        least = 1e-9 * float(np.abs(self.values).max())
        return max(float((beside if len(beside) else gaps).min()) / 4, least)

    @cached_property
    def _pieces(self) -> tuple[Floats, Floats, Floats]:
        """The edges of pieces of even density, the rows in each, and the values that are heaps."""
        values, weights, reach = self.values, self.weights, self._reach
        smooth = self._smooth_edges()
        piece = np.searchsorted(smooth, values) - 1
        counts = np.bincount(piece, weights, len(smooth) - 1)
        expected = counts[piece] * np.minimum(2 * reach / np.diff(smooth)[piece], 1.0)
        deviance = 2 * (xlogy(weights, weights / expected) - (weights - expected))
        heaped = (deviance > _HEAP_DEVIANCE) & (weights > expected)
        heaped |= weights >= _HEAP_SHARE * self.rows
        heaped &= weights >= _LEAST_HEAP_ROWS
        heaviest = np.argsort(-weights * heaped, kind="stable")[:_MOST_HEAPS]
        heaps = values[np.sort(heaviest[heaped[heaviest]])]
        cells = np.concatenate([heaps, masses := self._inner_masses])
        edges = np.unique(np.concatenate([smooth, cells - reach, cells + reach]))
        edges = edges[np.diff(edges, prepend=-np.inf) > reach / 4]
        seen = np.bincount(np.searchsorted(edges, values) - 1, weights, len(edges) - 1)
        rows = seen.astype(np.float64) + _UNSEEN_ROWS
        rows[np.searchsorted(edges, masses) - 1] = 1e-7 * self.rows
        return edges, rows, heaps

    def _smooth_edges(self) -> Floats:
        """At even steps of the normal score, but never so close that few rows lie between."""
        values, sums, reach = self.values, self.weights.cumsum(), self._reach
        least = min(max(self.rows / 8, _ROWS_IN_A_PIECE[0]), _ROWS_IN_A_PIECE[1])
        edges, taken = [values[0] - reach], 0.0
        for at in np.unique(np.searchsorted(sums, ndtr(_SCORES) * self.rows)):
            if at < len(values) - 1 and min(sums[at] - taken, self.rows - sums[at]) >= least:
                between = values[at] / 2 + values[at + 1] / 2
                if step := self.support.step:
                    between = (math.floor(between / step + 1e-6) + 0.5) * step
                edges, taken = [*edges, between], sums[at]
        return np.array([*edges, values[-1] + reach])

    def _with_tails(self, values: Floats, scores: Floats) -> Transform:
        low, high = self.support.bounds
        half = (self.support.step or 0.0) / 2
        _, curve, _ = self._logarithmic or (0, None, None)
        upper = tail_knots(
            values, scores, high + half, curve if self.is_skewed else None, self._spread
        )
        mirrored = (lambda x: -curve(-x)) if curve and self.is_skewed else None
        lower = tail_knots(-values[::-1], -scores[::-1], half - low, mirrored, self._spread)
        return with_knots(
            self.support,
            np.concatenate([-lower[0][::-1], values, upper[0]]),
            np.concatenate([-lower[1][::-1], scores, upper[1]]),
        )
