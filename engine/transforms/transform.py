"""A number's transform: its score z = T(x), its point masses, and the values that it can take.

The density in the data's units is p(z) T′(x). A point mass has a probability of its own, which a
companion node holds: its first state is `other`, and state i + 1 is mass i.
"""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from engine.arrays import Floats, Ints

OTHER = "other"

MASS_SD = 1e-9
"""Among linear Gaussians, mass i is a normal this narrow around the score i."""

_LOG_MASS_WIDTH = math.log(MASS_SD * math.sqrt(2 * math.pi))
_MOST_SCORE = 1e12
_FEW_STEPS = 8
_THROUGH_A_CELL = -0.795, -0.188, 0.188, 0.795
"""Chebyshev's equally weighted points."""


@dataclass(frozen=True)
class Transform:
    """T joins the knots (values, scores) by straight lines, or without knots it is ln x.

    low, high: the bounds of a draw that is no point mass. step: draws are multiples of it.
    heaps: in a column without a step, repeated values. A draw within `reach` of one is that one.
    """

    values: tuple[float, ...] = ()
    scores: tuple[float, ...] = ()
    masses: tuple[float, ...] = ()
    low: float | None = None
    high: float | None = None
    step: float | None = None
    heaps: tuple[float, ...] = ()
    reach: float = 0.0

    def __hash__(self) -> int:
        """Variables are hashed often, and knots are many."""
        return hash((len(self.values), self.values[:2], self.masses))

    @property
    def logarithmic(self) -> bool:
        return not self.values

    @cached_property
    def _knots(self) -> tuple[Floats, Floats, Floats]:
        values, scores = np.array(self.values), np.array(self.scores)
        return values, scores, np.diff(scores) / np.diff(values)

    def mass_of(self, x: Floats) -> Ints:
        """The companion's state for each value, or −1 where it is missing."""
        found = np.where(np.isnan(x), -1, 0)
        for state, mass in enumerate(self.masses, 1):
            found[x == mass] = state
        return found

    def continuous_score(self, x: Floats) -> tuple[Floats, Floats]:
        """T(x) and ln T′(x), as if there were no masses. Off the support they are 0 and −∞."""
        if self.logarithmic:
            with np.errstate(divide="ignore", invalid="ignore"):
                z = np.log(x)
            return np.where(x <= 0, 0.0, z), np.where(x <= 0, -np.inf, -z)
        values, scores, slopes = self._knots
        piece = np.searchsorted(values[1:-1], x, "right")
        with np.errstate(over="ignore"):
            z = scores[piece] + (x - values[piece]) * slopes[piece]
        return z.clip(-_MOST_SCORE, _MOST_SCORE), np.log(slopes)[piece]

    def score(self, x: Floats) -> tuple[Floats, Floats]:
        """The scores, and what turns their log density into that of `x`. 0 where it is missing."""
        z, logs = self.continuous_score(x)
        for score, mass in enumerate(self.masses):
            z[at := x == mass], logs[at] = score, _LOG_MASS_WIDTH
        logs[np.isnan(x)] = 0.0
        return z, logs

    def continuous_value(self, z: Floats) -> Floats:
        """T⁻¹(z), neither rounded nor bounded."""
        if self.logarithmic:
            return np.exp(z)
        values, scores, slopes = self._knots
        piece = np.searchsorted(scores[1:-1], z, "right")
        return values[piece] + (z - scores[piece]) / slopes[piece]

    def value(self, z: Floats, states: Ints | None = None) -> Floats:
        """A value that the column can hold. states: the companion's, if some may be masses."""
        x = self.continuous_value(z)
        if self.step:
            x = self.on_grid(x)
        elif self.heaps:
            heaps = np.array(self.heaps)
            nearest = heaps[np.searchsorted(heaps[1:] / 2 + heaps[:-1] / 2, x)]
            x = np.where(abs(x - nearest) <= self.reach, nearest, x)
        x = x.clip(*self.bounds)
        if states is None or not self.masses:
            return x
        return np.where(states > 0, np.array([0.0, *self.masses])[states], x)

    def blur(self, x: Floats) -> Floats:
        """The mean squared distance from T(x) of the scores that `value` rounds to x."""
        reach = self.step / 2 if self.step else self.reach * np.isin(x, self.heaps)
        near = (self.continuous_score(x + share * reach)[0] for share in _THROUGH_A_CELL)
        z = self.continuous_score(x)[0]
        return sum((own - z) ** 2 for own in near) / np.full(len(x), len(_THROUGH_A_CELL))

    def on_grid(self, x: Floats) -> Floats:
        """The nearest multiples of `step`, spelt as a file would: 0.3, not 0.30000000000000004."""
        assert self.step is not None
        decimals = len(np.format_float_positional(self.step).partition(".")[2])
        return np.round(np.rint(x / self.step) * self.step, decimals) + 0.0

    @property
    def bounds(self) -> tuple[float, float]:
        return (
            -math.inf if self.low is None else self.low,
            math.inf if self.high is None else self.high,
        )

    def score_above(self, x: Floats) -> Floats:
        """The greatest score whose `value` is at most x."""
        low, high = self.bounds
        if self.step:
            edge = (np.floor(x / self.step + 1e-9) + 0.5) * self.step
        else:
            edge = x
            for heap in self.heaps:
                near = heap + np.where(x >= heap, self.reach, -self.reach)
                edge = np.where(abs(x - heap) <= self.reach, near, edge)
        z, logs = self.continuous_score(edge)
        return np.where((x < low) | (logs == -np.inf), -np.inf, np.where(x >= high, np.inf, z))

    @cached_property
    def pieces(self) -> tuple[Floats, Floats, Floats]:
        """`value` as in `kernels.families.pieces`. A piece of a few steps keeps its rounding."""
        values, (low, high) = self._knots[0], self.bounds
        cuts: list[Any] = [
            values,
            [end for end in (low, high) if math.isfinite(end) and not self.step],
        ]
        if self.step:
            firsts = np.floor(values[:-1] / self.step) - 0.5
            near = (firsts[:, None] + np.arange(_FEW_STEPS + 3)) * self.step
            cuts += [near[np.diff(values) <= _FEW_STEPS * self.step].ravel()]
        x: Floats = np.unique(np.hstack(cuts))
        middles = np.concatenate([[2 * x[0] - x[1]], x[1:] / 2 + x[:-1] / 2, [2 * x[-1] - x[-2]]])
        z, logs = self.continuous_score(middles)
        flat = (middles <= low) | (middles >= high)
        if self.step:
            flat[1:-1] |= np.diff(x) <= self.step * (1 + 1e-9)
        slopes = np.where(flat, 0.0, np.exp(-logs))
        levels = np.where(flat, self.value(z), middles - slopes * z)
        edges = np.concatenate([[-np.inf], self.continuous_score(x)[0], [np.inf]])
        return edges, levels, slopes
