"""Tests of conditional independence. Each statistic is χ² distributed if independence holds."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Sequence
from itertools import combinations, islice
from typing import ClassVar, NamedTuple

import numpy as np
from scipy.special import chdtrc, erfc

from engine.arrays import Flags, Floats, Ints
from engine.structure.scores.base import Suits
from engine.structure.scores.sample import ScoredRows

_MOST_SETS_AT_ONCE = 32
LITTLE_VARIANCE = 0.02
"""With no more than this share left, a test can no longer see a weak edge."""
CACHE_BYTES = 128 * 2**20
DEPENDENT = (np.inf, 1.0)


class Trial(NamedTuple):
    """Tests of x against each of Y `others`, given every set of `size` among M `members`.

    shared: (M, Y). An other that comes before x has already tried the sets that it shares whole.
    part: is told of an other and a set with p above `alpha`, and says whether that settles it.
    weakest: (Y,), lowered to the least strength that each other's tests show.
    """

    x: int
    others: Ints
    members: Ints
    size: int
    shared: Flags
    alpha: float
    part: Callable[[int, tuple[int, ...]], bool]
    weakest: Floats


def padded(tests: Sequence[Sequence[int]]) -> Ints:
    """For `of_each`."""
    width = max(map(len, tests), default=2)
    rows = [(*own, *(-1,) * (width - len(own))) for own in tests]
    return np.array(rows, np.int64).reshape(-1, width)


class Outcomes(NamedTuple):
    """The χ² statistics and degrees of freedom of some tests."""

    statistic: Floats
    freedom: Floats

    @property
    def p(self) -> Floats:
        """One where there is nothing to test, as when the given variables determine x."""
        statistic, tested = np.abs(self.statistic), self.freedom != 0
        if (self.freedom == tested).all():  # The same for one degree of freedom, and far sooner.
            return np.where(tested, erfc(np.sqrt(statistic / 2)), 1.0)
        return np.where(tested, chdtrc(self.freedom, statistic), 1.0)

    @property
    def strength(self) -> Floats:
        """Higher for a smaller p, and still of use where p rounds to zero.

        Wilson and Hilferty's normal deviate, ((s / f)^⅓ − 1 + v) / √v with v = 2 / 9f.
        """
        freedom = np.maximum(self.freedom, 1.0)
        variance = 2 / (9 * freedom)
        return (np.cbrt(np.abs(self.statistic) / freedom) - 1 + variance) / np.sqrt(variance)


class IndependenceTest(ABC):
    """Rows count by their weight, and not at all in a test of a variable that was set in them."""

    suits: ClassVar[Suits]

    def __init__(self, sample: ScoredRows) -> None:
        self.sample = sample
        firsts: dict[bytes, int] = {}
        self.regimes = np.array(
            [firsts.setdefault(rows.tobytes(), node) for node, rows in enumerate(sample.skipped)]
        )
        """(n,): for each node, the first that was set in the same rows."""
        self._one_regime = len(firsts) == 1

    def __call__(self, x: int, others: Ints, given: Sequence[int]) -> Outcomes:
        """Test x against each of `others`, given the same variables."""
        return Outcomes(*self._by_regime(x, others, given).T)

    def given_each(
        self, x: int, others: Ints, sets: Sequence[Sequence[int]], wanted: Flags
    ) -> Outcomes:
        """(S, Y): given each of `sets`. A test that is not `wanted` counts as sure dependence."""
        found = np.full((*wanted.shape, 2), DEPENDENT)
        rows = np.flatnonzero(wanted.any(1)).tolist()
        found[wanted] = np.concatenate(
            [self._by_regime(x, others[wanted[r]], sets[r]) for r in rows]
        )
        return Outcomes(found[..., 0], found[..., 1])

    def of_each(self, tests: Ints) -> Outcomes:
        """tests: (T, 2 + K), a pair and then the given variables, with −1 in unused places."""
        found = [self._by_regime(int(t[0]), t[1:2], t[2:][t[2:] >= 0].tolist())[0] for t in tests]
        return Outcomes(*np.reshape(found, (-1, 2)).T)

    def run(self, trial: Trial) -> Iterator[int]:
        """Yields the number of tests made, now and then.

        The first sets are tried singly, and the later ones, which seldom part a pair, many at once.
        """
        x, waiting, at_once = trial.x, np.arange(len(trial.others)), 1
        every = combinations(range(len(trial.members)), trial.size)
        while len(waiting) and (some := list(islice(every, at_once))):
            chosen, others = np.array(some, np.int64), trial.others[waiting]
            sets, settled = trial.members[chosen], []
            tried = (others < x) & trial.shared[chosen[:, :, None], waiting].all(1)
            wanted = ~tried & (sets[:, :, None] != others).all(1)
            if tests := np.count_nonzero(wanted):
                outcomes = self.given_each(x, others, sets.tolist(), wanted)
                trial.weakest[waiting] = np.minimum(
                    trial.weakest[waiting], outcomes.strength.min(0)
                )
                parts = outcomes.p > trial.alpha
                for at in np.flatnonzero(parts.any(0)).tolist():
                    parting = map(tuple, sets[parts[:, at]].tolist())
                    if any(trial.part(int(others[at]), given) for given in parting):
                        settled.append(at)
                waiting = np.delete(waiting, settled)
            at_once = min(2 * at_once, _MOST_SETS_AT_ONCE)
            yield int(tests)

    def _by_regime(self, x: int, others: Ints, given: Sequence[int]) -> Floats:
        if self._one_regime:
            return self._statistics(x, others, given, (0, 0))
        found = np.zeros((len(others), 2))
        for regime in np.unique(self.regimes[others]).tolist():
            alike = self.regimes[others] == regime
            low, high = sorted((regime, int(self.regimes[x])))
            found[alike] = self._statistics(x, others[alike], given, (low, high))
        return found

    @abstractmethod
    def nearly_determined(self, x: int, given: Sequence[int]) -> bool:
        """Whether the `given` variables leave next to nothing of x to test."""

    def _skipped(self, regimes: tuple[int, int]) -> Ints:
        return np.union1d(*(self.sample.skipped[node] for node in regimes))

    @abstractmethod
    def _statistics(
        self, x: int, others: Ints, given: Sequence[int], regimes: tuple[int, int]
    ) -> Floats:
        """(Y, 2): statistic and freedom, without the rows in which either of `regimes` was set."""
