"""Numbers for a node with states: those of its bins, or states that are numbers."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from engine.arrays import CodedColumn, Floats
from engine.cpd.base import Node
from engine.inference.distributions import Distribution, first_reaching

QUANTILES_IN_A_BIN = 21


@dataclass(frozen=True, eq=False)
class StateNumbers:
    """The distribution of the numbers that each state stands for.

    quantiles: (states, Q), evenly spaced, between which a state's numbers are uniform.
    """

    quantiles: Floats

    @classmethod
    def of(cls, node: Node) -> Self | None:
        """Without `within_bins`, a bin is uniform, and an outer one ends with the fitted range."""
        variable, within = node.variable, node.options.within_bins
        if not variable.binned:
            return cls(np.array([variable.numbers] * 2).T) if variable.numbers else None
        if (
            within
            and len(within) == variable.size
            and {*map(len, within)} == {len(within[0])} != {0}
        ):
            return cls(np.sort(within, 1).repeat(1 + (len(within[0]) == 1), 1))
        cuts = list(variable.cuts) or [0.0]
        reach = (cuts[-1] - cuts[0]) / max(len(cuts) - 1, 1)
        low, high = node.options.range or (cuts[0] - reach, cuts[-1] + reach)
        edges = (
            [min(low, cuts[0]), *variable.cuts, max(high, cuts[-1])]
            if variable.cuts
            else [low, high]
        )
        return cls(np.column_stack([edges[:-1], edges[1:]]))

    @cached_property
    def whole(self) -> bool:
        """Two numbers in a bin are its edges, which say nothing of the values between them."""
        exact = self.quantiles.shape[1] > 2 or not np.ptp(self.quantiles, axis=1).any()
        return bool(exact and (self.quantiles % 1 == 0).all())

    @cached_property
    def means(self) -> Floats:
        return (self.quantiles[:, 1:] / 2 + self.quantiles[:, :-1] / 2).mean(1)

    def at(self, codes: CodedColumn, fractions: Floats) -> Floats:
        """The number that lies so far through each state. NaN for a missing cell."""
        pieces = self.quantiles.shape[1] - 1
        piece = np.minimum((fractions * pieces).astype(np.int64), pieces - 1)
        low, high = self.quantiles[codes, piece], self.quantiles[codes, piece + 1]
        found = low + (high - low) * (fractions * pieces - piece)
        return np.where(codes < 0, np.nan, np.rint(found) if self.whole else found)

    def share_up_to(self, points: Floats) -> Floats:
        """(states, …): of each state's numbers, those that are at most each point."""
        shape = *self.quantiles[:, 1:].shape, *[1] * points.ndim
        lows, highs = self.quantiles[:, :-1].reshape(shape), self.quantiles[:, 1:].reshape(shape)
        points = np.floor(points) + 0.5 if self.whole else points
        with np.errstate(divide="ignore", invalid="ignore"):
            shares = np.where(points >= highs, 1.0, (points - lows) / (highs - lows))
        return shares.clip(0, 1).mean(1)


@dataclass(frozen=True, eq=False)
class OverStates(Distribution):
    """A number's posterior, as a mixture over the states of its node.

    p: (states, N), the probabilities of states whose numbers are `numbers`.
    """

    numbers: StateNumbers
    p: Floats

    @cached_property
    def mean(self) -> Floats:
        return self.numbers.means @ self.p

    @cached_property
    def sd(self) -> Floats:
        own = self.numbers.quantiles - self.numbers.means[:, None]
        a, b = own[:, :-1], own[:, 1:]
        within = ((a * a + a * b + b * b) / 3).mean(1)
        between = (self.numbers.means[:, None] - self.mean) ** 2
        return np.sqrt((self.p * (within[:, None] + between)).sum(0))

    @property
    def size(self) -> int:
        return self.p.size

    def _log_density(self, points: Floats) -> Floats:
        """Over a narrow window, since ties make it infinite at single points."""
        width = 1.0 if self.numbers.whole else 1e-6 * (np.ptp(self.numbers.quantiles) or 1.0)
        with np.errstate(divide="ignore"):
            return np.log((self._cdf(points) - self._cdf(points - width)) / width)

    def _cdf(self, points: Floats) -> Floats:
        return (self.numbers.share_up_to(points) * self.p[:, None]).sum(0)

    def _quantiles(self, levels: Floats) -> Floats:
        order = np.argsort(self.numbers.means, kind="stable")
        place = first_reaching(p := self.p[order], levels)
        own, reached = (np.take_along_axis(each, place, 0) for each in (p, p.cumsum(0)))
        fractions = 1 - (reached - levels) / np.where(own > 0, own, 1.0)
        return self.numbers.at(order[place], fractions.clip(0, 1))

    def draws(self, count: int, rng: np.random.Generator) -> Floats:
        return self._quantiles(1 - rng.random((count, self.rows)))
