"""What inference along series finds, whichever method found it."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Literal, NamedTuple

import numpy as np

from engine.arrays import Floats, Ints
from engine.data import Batch
from engine.inference.distributions import Distribution, NormalMixture, RowGroups
from engine.inference.transformed import in_own_units

SeriesMethod = Literal["exact", "gpb2", "particle_filter"]
Given = Literal["past", "so far", "all"]
"""The steps that a marginal is given: the earlier ones, those and its own, or the whole series."""


class Belief(NamedTuple):
    """The filtered distribution of the hidden cells that later steps depend on.

    They are in the order of `Outline.window`.
    exact: log weights and then roots, as the kernels have them. particles: (cells, N).
    """

    exact: Floats | None = None
    particles: Floats | None = None


class Resumed(NamedTuple):
    """A series whose steps from `start` to `first` are only its past."""

    start: int
    first: int
    belief: Belief


@dataclass(frozen=True, eq=False)
class Marginals:
    """Some nodes' posteriors at every step.

    shown: the cells that are evidence. The arrays hold the others' posteriors.

    labels: (T, states). numbers: (T, components, 3), a weight, a mean and a variance.
    in_scores: those are on the scale of each number's transform.
    """

    shown: Batch
    labels: Mapping[str, Floats]
    numbers: Mapping[str, Floats]
    in_scores: bool = True

    def probabilities(self, name: str, steps: Ints) -> Floats:
        """(states, N)."""
        found, codes = self.labels[name][steps], self.shown.column(name)[steps]
        seen = np.flatnonzero(codes >= 0)
        found[seen, codes[seen]] = 1.0
        with np.errstate(invalid="ignore"):
            return found.T / found.sum(1)

    def distribution(self, name: str, steps: Ints) -> Distribution:
        values = self.shown.column(name)[steps]
        weights, means, variances = self.numbers[name][steps].T
        seen, hidden = np.flatnonzero(~np.isnan(values)), np.flatnonzero(weights.any(0))
        groups: list[tuple[Ints, Distribution]] = [(seen, NormalMixture.certain(values[seen]))]
        if len(hidden):
            weights, sds = weights[:, hidden], np.sqrt(np.maximum(variances[:, hidden], 0))
            means = means[:, hidden]
            if not weights.all():
                # An empty component takes the likeliest one's place, where it overflows nothing.
                likeliest = weights.argmax(0)[None]
                means, sds = (
                    np.where(weights > 0, own, np.take_along_axis(own, likeliest, 0))
                    for own in (means, sds)
                )
            transform = self.shown.layout.by_name[name].transform if self.in_scores else None
            scores = NormalMixture(weights / weights.sum(0), means, sds)
            groups.append((hidden, in_own_units(transform, scores)))
        return RowGroups(len(steps), [group for group in groups if len(group[0])])


class Inferred(NamedTuple):
    """The result of filtering or smoothing.

    logs: (T,), ln p(a step's cells | the earlier ones). ends: by the step that ends a series.

    reason: why the method is not exact. effective_samples: the least, of a particle filter.
    """

    logs: Floats
    marginals: Marginals
    ends: Mapping[int, Belief]
    method: SeriesMethod = "exact"
    reason: str = ""
    effective_samples: float | None = None
