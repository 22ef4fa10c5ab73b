"""The difference in one figure. Rows go by twice: for the two values, and then for the spread."""

import math
from typing import Literal, NamedTuple

import numpy as np

from engine.arrays import Floats, Ints
from engine.learn.validation.errors import LEVEL
from engine.learn.validation.paired import intervals
from engine.learn.validation.paired.intervals import Evidence, Spread, Verdict
from engine.learn.validation.scorecard import Scorecard

Side = Literal["this", "other"]

_ROUNDING = 1e-9
_FEW_DISCORDANT = 10


class Pairs(NamedTuple):
    """values: (2, N), or for AUC (2, states, N). blocks: (N,), if the rows are steps."""

    values: Floats
    weights: Floats
    blocks: Ints | None = None
    truth: Ints | None = None


class Outcome(NamedTuple):
    this: float
    other: float
    difference: float
    verdict: Verdict | None
    better: Side | None


def _gaps(values: Floats) -> Floats:
    """This minus the other. What differs only by rounding is no evidence, however steadily."""
    gaps = values[0] - values[1]
    return np.where(abs(gaps) <= _ROUNDING * abs(values).min(0), 0.0, gaps)


class Mean:
    """A mean of the rows' scores, with Student's interval. sign: 1 if more is better, else −1."""

    def __init__(self, sign: int, sampling: bool) -> None:
        self._sign, self._evidence, self._spread = sign, Evidence(sampling), Spread(sampling)
        self._sums, self._gap, self._discordant = np.zeros(2), 0.0, 0.0
        self._in_blocks = False
        self.rows, self.impossible = 0, np.zeros(2, np.int64)

    def add(self, pairs: Pairs) -> None:
        self._count(pairs)
        self.impossible += (~np.isfinite(pairs.values)).sum(1)
        gaps = _gaps(pairs.values)
        self._sums += pairs.values @ pairs.weights
        self._gap += float(gaps @ pairs.weights)
        self._discordant += float(pairs.weights[gaps != 0].sum())

    def _count(self, pairs: Pairs) -> None:
        self.rows += len(pairs.weights)
        self._evidence.add(pairs.weights)
        self._in_blocks = pairs.blocks is not None

    def add_again(self, pairs: Pairs) -> None:
        self._spread.add(self._influence(pairs), pairs.weights, pairs.blocks)

    @property
    def exists(self) -> bool:
        return self.rows > 0

    @property
    def _values(self) -> Floats:
        return self._sums / self._evidence.total

    @property
    def _difference(self) -> float:
        return self._gap / self._evidence.total

    def _influence(self, pairs: Pairs) -> Floats:
        return (_gaps(pairs.values) - self._difference) / self._evidence.total

    def _verdict(self, level: float) -> Verdict | None:
        if not self._discordant and self._spread.freedom >= 1:
            return Verdict((0.0, 0.0), 1.0)
        variance = self._spread.variance
        if not math.sqrt(variance * self._spread.units.cases) > _ROUNDING * abs(self._difference):
            return None
        return intervals.student(self._difference, variance, self._spread.freedom, level)

    def _better(self, level: float) -> Side | None:
        """Given that they differ."""
        return "this" if self._sign * self._difference > 0 else "other"

    def outcome(self, level: float) -> Outcome:
        this, other = self._values.tolist()
        if not math.isfinite(this - other):
            return Outcome(this, other, math.nan, None, None)
        verdict = self._verdict(level)
        differ = verdict is not None and not verdict.interval[0] <= 0 <= verdict.interval[1]
        return Outcome(
            this, other, self._difference, verdict, self._better(level) if differ else None
        )


class RootOfMean(Mean):
    """RMSE, from squared errors, by the delta method."""

    @property
    def _values(self) -> Floats:
        return np.sqrt(super()._values)

    @property
    def _difference(self) -> float:
        return super()._difference / (float(self._values.sum()) or 1.0)

    def _influence(self, pairs: Pairs) -> Floats:
        roots = self._values[:, None]
        each = (pairs.values - roots**2) / (2 * np.where(roots > 0, roots, 1.0))
        return (each[0] - each[1]) / self._evidence.total


class Proportion(Mean):
    """A share of rows, with Tango's interval on the number of cases that the design is worth."""

    def _verdict(self, level: float) -> Verdict | None:
        discordant, gap = self._discordant / self._evidence.total, self._difference
        cases, spread = self._evidence.cases, self._spread
        if self._in_blocks or self._evidence.sampling:
            if spread.freedom < 1:
                return None
            # Blocks lose a degree of freedom, which weights that are all alike must not.
            variance = spread.variance * (1 if self._in_blocks else 1 - 1 / spread.units.cases)
            if variance > 0 and discordant - gap**2 > _ROUNDING:
                cases = min(cases, (discordant - gap**2) / variance)
        wins, losses = max(discordant + gap, 0) / 2, max(discordant - gap, 0) / 2
        freedom = spread.freedom if self._in_blocks else math.inf
        return intervals.tango(wins, losses, cases, level, freedom)


class Coverage(Proportion):
    """The nearer to the level is the better: that is the lower if their mean is above it."""

    def __init__(self, sampling: bool) -> None:
        super().__init__(1, sampling)
        self._of_middle = Spread(sampling)

    def add_again(self, pairs: Pairs) -> None:
        super().add_again(pairs)
        influence = (pairs.values.mean(0) - self._values.mean()) / self._evidence.total
        self._of_middle.add(influence, pairs.weights, pairs.blocks)

    def _better(self, level: float) -> Side | None:
        misses, spread = self._values - LEVEL, self._of_middle
        margin = intervals.critical_value(level, spread.freedom) * math.sqrt(spread.variance)
        if misses.prod() < 0 and not abs(misses.mean()) > margin:
            return None
        return "this" if abs(misses[0]) < abs(misses[1]) else "other"


class Auc(Mean):
    """The mean over the states, each against the rest, with DeLong's variance."""

    def __init__(self, states: tuple[str, ...], sampling: bool) -> None:
        super().__init__(1, sampling)
        self._cards = Scorecard(states), Scorecard(states)
        self._squares, self._moved = np.zeros(len(states)), Evidence(sampling)

    def add(self, pairs: Pairs) -> None:
        assert pairs.truth is not None
        self._count(pairs)
        self._squares += np.bincount(pairs.truth, pairs.weights**2, len(self._squares))
        for card, p in zip(self._cards, pairs.values, strict=True):
            card.add(p, pairs.truth, pairs.weights)

    @property
    def exists(self) -> bool:
        return int(np.count_nonzero(self._cards[0].totals)) > 1

    @property
    def _values(self) -> Floats:
        return np.array([card.auc for card in self._cards], np.float64)

    @property
    def _difference(self) -> float:
        return float(_gaps(self._values))

    def _sides(self, state: int) -> tuple[Evidence, Evidence]:
        """The rows of the state, and the rest."""
        own, totals = np.arange(len(self._squares)) == state, self._cards[0].totals
        sampling = self._evidence.sampling
        return (
            Evidence(sampling, totals[own].sum(), self._squares[own].sum()),
            Evidence(sampling, totals[~own].sum(), self._squares[~own].sum()),
        )

    def _scale(self, side: Evidence) -> float:
        """Each side loses a degree of freedom of its own, in place of the one of all the rows."""
        if self._in_blocks or side.cases < 2:
            return 1 / side.total
        return math.sqrt((1 - 1 / self._evidence.cases) / (1 - 1 / side.cases)) / side.total

    def _influence(self, pairs: Pairs) -> Floats:
        assert pairs.truth is not None
        first, second = self._cards
        placed = zip(
            first.placements(pairs.values[0], pairs.truth),
            second.placements(pairs.values[1], pairs.truth),
            (np.array([*first.areas.values()]) - np.array([*second.areas.values()])).tolist(),
            strict=True,
        )
        total, moved = np.zeros(len(pairs.truth)), np.zeros(len(pairs.truth), np.bool_)
        for (state, this), (_, other), gap in placed:
            scales = np.where(pairs.truth == state, *map(self._scale, self._sides(state)))
            total += (this - other - gap) * scales
            moved |= abs(this - other) > _ROUNDING
        self._moved.add(pairs.weights[moved])
        return total / max(len(first.areas), 1)

    def _verdict(self, level: float) -> Verdict | None:
        """Where hardly a row is ranked otherwise, a few unseen ones set the least width."""
        variance, freedom, gap = self._spread.variance, self._spread.freedom, self._difference
        if freedom < 1:
            return None
        if self._moved.cases < _FEW_DISCORDANT or variance * freedom < _ROUNDING**2:
            states = np.flatnonzero(self._cards[0].totals).tolist()
            cases = np.array([min(side.cases for side in self._sides(own)) for own in states])
            z = intervals.critical_value(level, freedom)
            variance = max(variance, float(np.mean(z / (cases + z * z))) ** 2)
        found = intervals.student(gap, variance, freedom, level)
        return found._replace(interval=(max(found.interval[0], -1), min(found.interval[1], 1)))
