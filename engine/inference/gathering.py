"""Continuous posteriors, gathered from the groups of rows that were answered together."""

from collections.abc import Sequence

import numpy as np

from engine.arrays import Ints
from engine.data import Batch
from engine.errors import InvalidInput, Notice, counted, quoted
from engine.inference.distributions import Distribution, NormalMixture
from engine.inference.exact.plan import Beliefs
from engine.inference.transformed import in_own_units
from engine.variables import Variable

MOST_KEPT_NUMBERS = 2**26


class Gatherer:
    """Keeps each row's mixture within `most_components`, and all within `MOST_KEPT_NUMBERS`."""

    def __init__(self, targets: Sequence[Variable], rows: int, most_components: int) -> None:
        self.groups: dict[str, list[tuple[Ints, Distribution]]] = {v.name: [] for v in targets}
        self._transforms = {target.name: target.transform for target in targets}
        self.most_components, self._numbers = most_components, 0
        self._several_rows = rows > 1
        self._merged: dict[str, list[int]] = {}

    def add_mixtures(self, rows: Ints, found: Beliefs, batch: Batch) -> None:
        """rows: their places in `batch`."""
        for name, mixture in found.mixtures.items():
            transform, possible = self._transforms[name], found.log_evidence > -np.inf
            if transform and (shown := possible & ~batch.missing(name)[rows]).any():
                self.add(name, rows[shown], NormalMixture.certain(batch.column(name)[rows[shown]]))
                possible = possible & ~shown
            # Up to the last one with a weight: merging leaves empty ones between.
            sizes = len(mixture.weights) - (mixture.weights[::-1] > 0).argmax(0)
            large = possible & (sizes > self.most_components)
            if len(own := np.flatnonzero(possible & ~large)):
                size = sizes[own].max()
                parts = (each[:size, own] for each in (mixture.weights, mixture.means, mixture.sds))
                self.add(name, rows[own], in_own_units(transform, NormalMixture(*parts)))
            if len(own := np.flatnonzero(large)):
                merged = in_own_units(transform, mixture.take(own)).merged(self.most_components)
                self.add(name, rows[own], merged)
                self._merged.setdefault(name, []).extend(rows[own].tolist())

    def add(self, name: str, rows: Ints, part: Distribution) -> None:
        self._numbers += part.size
        # One row's numbers were all in memory already, to be computed.
        if self._several_rows and self._numbers > MOST_KEPT_NUMBERS:
            raise InvalidInput(
                "too_many_rows",
                f"The distributions of these rows would hold over {MOST_KEPT_NUMBERS:,} numbers. "
                "Send fewer rows or targets at once, or lower `samples` if they are sampled.",
                node=name,
                option="rows",
            )
        self.groups[name].append((rows, part))

    def notices(self) -> list[Notice]:
        return [
            Notice(
                "components_merged",
                f"In {counted(len(rows), 'row')}, the posterior of {quoted(name)} is a mixture of "
                f"over {self.most_components:,} normals, and neighbours among them were merged. "
                "Its mean and sd are exact; its density and quantiles are approximate.",
                node=name,
                row=min(rows) + 1,
            )
            for name, rows in self._merged.items()
        ]
