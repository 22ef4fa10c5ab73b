"""Tests that pass only because the given variables all but determine one of the pair.

If z is nearly a copy of x, then y seems independent of x given z, and of z given x. Both edges
would go, though one of them is real.
"""

from functools import lru_cache

import numpy as np

from engine.arrays import Flags
from engine.structure.constraint_based.independence import IndependenceTest, Outcomes
from engine.structure.constraints import ParentSet

_CACHED_SETS = 100_000
_ROUNDING = 1e-6


class NearDeterminism:
    """Tells a true conditional independence from one that near-determinism causes.

    joined: (n, n), the pairs that are not parted yet, kept up to date by the caller.
    """

    def __init__(self, test: IndependenceTest, alpha: float, joined: Flags) -> None:
        self._test, self._alpha, self._joined = test, alpha, joined
        self._determined = lru_cache(_CACHED_SETS)(test.nearly_determined)

    def mislead(self, x: int, y: int, given: ParentSet) -> bool:
        """Whether the edge x − y must stay, although `given` parts the two."""
        given = tuple(sorted(given))
        return self._keeps(x, y, given) or self._keeps(y, x, given)

    def _keeps(self, x: int, y: int, given: ParentSet) -> bool:
        """Whether some z among `given` stands in for x, and has the weaker claim to y's edge."""
        if not self._determined(x, given):
            return False
        needed = [z for z in given if not self._determined(x, _without(given, z))]
        for z in needed or given:
            swapped = tuple(sorted((*_without(given, z), x)))
            if self._outcome(z, y, swapped).p[0] <= self._alpha:
                continue
            if not self._joined[z, y] or not self._determined(z, swapped):
                return True
            rest = _without(given, z) if needed else ()
            own, its = (self._outcome(each, y, rest).strength[0] for each in (x, z))
            if own > its + _ROUNDING or (own >= its - _ROUNDING and x < z):
                return True
        return False

    def _outcome(self, a: int, b: int, given: ParentSet) -> Outcomes:
        return self._test(a, np.array([b]), given)


def _without(given: ParentSet, member: int) -> ParentSet:
    return tuple(other for other in given if other != member)
