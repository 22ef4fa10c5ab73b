"""What a search sees of a score."""

import math
from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from functools import lru_cache
from typing import ClassVar, Literal

from engine.arrays import Flags, Floats
from engine.structure.constraints import ParentSet
from engine.structure.scores.sample import ScoredRows

Suits = Literal["discrete", "continuous", "any"]
"""The kind of variable that a score is for."""

_CACHED_FAMILIES = 200_000


class Score(ABC):
    """A sum over nodes of a local score, higher being better. Nodes are the sample's numbers."""

    suits: ClassVar[Suits]
    nat: ClassVar[float] = 1.0
    """One nat in this score's units."""

    def __init__(self, sample: ScoredRows, ess: float, penalty: float = 1.0) -> None:
        self.sample = sample
        self.ess, self.penalty = ess, penalty
        self.tolerance = 1e-10 * max(sample.batch.total_weight, 10.0)
        """Scores this close differ by rounding alone."""
        self._cached = lru_cache(_CACHED_FAMILIES)(self.local)

    def __call__(self, child: int, parents: ParentSet) -> float:
        """The local score, cached."""
        return self._cached(child, parents)

    def total(self, graph: Sequence[ParentSet]) -> float:
        return math.fsum(self(child, parents) for child, parents in enumerate(graph))

    @abstractmethod
    def local(self, child: int, parents: ParentSet) -> float:
        """The local score of a family of any size."""

    @abstractmethod
    def sweep(self, child: int, parents: ParentSet, wanted: Flags) -> Floats:
        """(n,): at x, the local score with x added to `parents` or removed; at `child`, its own.

        Only `child` and the `wanted` entries count, and the array may end after the last of them.
        """

    @abstractmethod
    def fill_subsets(self, child: int, wanted: Flags, scores: Floats) -> Iterator[None]:
        """Write the local score of each `wanted` parent set into `scores`, pausing now and then.

        Both are (2ⁿ⁻¹,), with bit i of the index for the i-th node other than `child`. A set that
        is sure to score less than one of its wanted subsets may be left as it is.
        """
