"""The likelihoods of sums. Each gives a row's log density, its slope in a sum, and a curvature."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
from scipy.special import expit, log_expit

from engine.arrays import Floats, Ints

LEAST_LOG_SD = -340.0
_MOST_LOG = 700.0


def class_logs(sums: Floats, scored: Sequence[int], states: int) -> Floats:
    """(states, N), from the (O, N) sums of the states `scored`."""
    logs = np.zeros((states, sums.shape[1]))
    logs[list(scored)] = sums[: len(scored)]
    logs -= logs.max(0)
    return logs - np.log(np.exp(logs).sum(0))


def ordered_logs(sums: Floats, thresholds: Floats) -> Floats:
    """(states, N). σ(a) − σ(b) = σ(a) σ(−b) (1 − e^(b − a)), which keeps its digits."""
    upper, lower = np.append(thresholds, np.inf)[:, None], np.append(-np.inf, thresholds)[:, None]
    return log_expit(upper - sums) + log_expit(sums - lower) + np.log(-np.expm1(lower - upper))


class OfOneSum(ABC):
    """The likelihood of N rows, given (N,) sums."""

    @abstractmethod
    def logs(self, sums: Floats) -> Floats: ...

    @abstractmethod
    def derivatives(self, sums: Floats) -> tuple[Floats, Floats]:
        """(N,) each: the slope, and the curvature with its sign turned."""


class Likelihood(ABC):
    """Of N rows, given (O, N) sums. symmetric: adding one function to every sum changes nothing."""

    outputs = 1
    symmetric = False

    def in_turn(self, sums: Floats) -> Iterator[OfOneSum]:
        """As a function of each sum while the others are held, up to a constant.

        A sum may be changed in place while it has its turn.
        """
        assert isinstance(self, OfOneSum)
        yield self

    def slopes(self, sums: Floats) -> Floats:
        """(O, N)."""
        each = zip(self.in_turn(sums), sums, strict=True)
        return np.array([alone.derivatives(own)[0] for alone, own in each])

    def refit(self, sums: Floats, weights: Floats, freedom: float) -> None:  # noqa: B027
        """Its own parameters, if it has any. freedom: the degrees that the sums have taken."""

    @abstractmethod
    def take(self, rows: Ints | slice) -> "Likelihood": ...


@dataclass(eq=False)
class _OneAgainstTheRest(OfOneSum):
    """signs: 1 in the rows of its state, −1 in the others. rest: ln Σ exp of the other sums."""

    signs: Floats
    rest: Floats | float

    def logs(self, sums: Floats) -> Floats:
        margins = self.signs * (sums - self.rest)
        return np.minimum(margins, 0) - np.log1p(np.exp(-abs(margins)))

    def derivatives(self, sums: Floats) -> tuple[Floats, Floats]:
        wrong = expit(self.signs * (self.rest - sums))
        return self.signs * wrong, np.maximum(wrong * (1 - wrong), 1e-9)


@dataclass(eq=False)
class Classes(Likelihood):
    """Two states have one sum, the second's. More have one each."""

    outcomes: Ints
    states: int

    def __post_init__(self) -> None:
        self.scored = tuple(range(self.states == 2, self.states))
        self.outputs, self.symmetric = len(self.scored), self.states > 2

    def in_turn(self, sums: Floats) -> Iterator[OfOneSum]:
        signs = (np.where(self.outcomes == state, 1.0, -1.0) for state in self.scored)
        if not self.symmetric:
            yield _OneAgainstTheRest(next(signs), 0.0)
            return
        # Summed from both ends, since taking a sum's own share from the total would lose digits.
        largest, earlier, later = sums.max(0), 1e-300, np.zeros(sums.shape)
        np.cumsum(np.exp(sums[:0:-1] - largest), 0, out=later[-2::-1])
        for output, own in enumerate(signs):
            yield _OneAgainstTheRest(own, largest + np.log(earlier + later[output]))
            earlier = earlier + np.exp(np.minimum(sums[output] - largest, _MOST_LOG))

    def take(self, rows: Ints | slice) -> "Classes":
        return Classes(self.outcomes[rows], self.states)


@dataclass(eq=False)
class OrderedClasses(Likelihood, OfOneSum):
    outcomes: Ints
    thresholds: Floats

    def logs(self, sums: Floats) -> Floats:
        return ordered_logs(sums, self.thresholds)[self.outcomes, np.arange(len(sums))]

    def _sides(self, sums: Floats) -> tuple[Floats, Floats]:
        ends = np.concatenate([[-np.inf], self.thresholds, [np.inf]])
        return expit(ends[self.outcomes] - sums), expit(ends[self.outcomes + 1] - sums)

    def derivatives(self, sums: Floats) -> tuple[Floats, Floats]:
        low, high = self._sides(sums)
        return low + high - 1, np.maximum(low * (1 - low) + high * (1 - high), 1e-9)

    def refit(self, sums: Floats, weights: Floats, freedom: float) -> None:
        """Newton's steps, with a hundredth of a row in each state to keep the thresholds apart."""
        size = len(self.thresholds) + 1
        counts = np.bincount(self.outcomes, weights, size) + 0.01
        for _ in range(3):
            low, high = self._sides(sums[0])
            growth = np.expm1(np.diff(self.thresholds).clip(max=300))
            apart, bend = (
                np.pad(own, 1) * counts for own in (1 / growth, (growth + 1) / growth**2)
            )
            below, above = (
                np.bincount(self.outcomes, weights * own, size) for own in (low, 1 - high)
            )
            slope = (above + apart)[:-1] - (below + apart)[1:]
            upper, lower = (
                np.bincount(self.outcomes, weights * p * (1 - p), size) for p in (high, low)
            )
            curvature = np.diag((upper + bend)[:-1] + (lower + bend)[1:] + 0.01)
            curvature -= np.diag(bend[1:-1], 1) + np.diag(bend[1:-1], -1)
            step = np.linalg.solve(curvature, slope).clip(-2, 2)
            while (np.diff(self.thresholds + step) < np.diff(self.thresholds) / 4).any():
                step /= 2
            self.thresholds = self.thresholds + step

    def take(self, rows: Ints | slice) -> "OrderedClasses":
        return OrderedClasses(self.outcomes[rows], self.thresholds)


@dataclass(eq=False)
class Normal(Likelihood, OfOneSum):
    """The variance of a row is `scale` times its own share in `variances`."""

    scores: Floats
    variances: Floats
    scale: float = 1.0

    def logs(self, sums: Floats) -> Floats:
        variances = self.scale * self.variances
        return -((self.scores - sums) ** 2 / variances + np.log(variances)) / 2

    def derivatives(self, sums: Floats) -> tuple[Floats, Floats]:
        precisions = 1 / (self.scale * self.variances)
        return (self.scores - sums) * precisions, precisions

    def refit(self, sums: Floats, weights: Floats, freedom: float) -> None:
        squares = float(weights @ ((self.scores - sums[0]) ** 2 / self.variances))
        self.scale = max(squares / max(weights.sum() - freedom, weights.sum() / 10, 1e-9), 1e-8)

    def take(self, rows: Ints | slice) -> "Normal":
        return Normal(self.scores[rows], self.variances[rows], self.scale)


@dataclass(eq=False)
class LogSd(Likelihood, OfOneSum):
    """The sum is ln sd of residuals whose `squares` are given. Heavy tails lower their weight."""

    squares: Floats
    trust: float = 1.0

    def logs(self, sums: Floats) -> Floats:
        return -self.trust * (sums + self.squares * np.exp(-2 * sums.clip(-30)) / 2)

    def derivatives(self, sums: Floats) -> tuple[Floats, Floats]:
        ratios = self.squares * np.exp(-2 * sums.clip(-30))
        return self.trust * (ratios - 1), self.trust * (1 + ratios)

    def refit(self, sums: Floats, weights: Floats, freedom: float) -> None:
        ratios = self.squares * np.exp(-2 * sums[0].clip(-30))
        self.trust = min(2 / max(np.average((ratios - 1) ** 2, weights=weights), 1e-9), 1.0)

    def take(self, rows: Ints | slice) -> "LogSd":
        return LogSd(self.squares[rows], self.trust)
