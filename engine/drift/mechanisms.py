"""A node given its parents, as a table of strata of the parents by outcomes of the node."""

import math
from collections.abc import Mapping, Sequence
from typing import Self

import numpy as np
from pydantic import Field, FiniteFloat

from engine.arrays import Codes, Floats, Ints
from engine.drift.grids import MOST_CUTS, ColumnGrid, Frozen, GridCells, quantile_cuts
from engine.drift.regression import Groups, ParentRegression
from engine.kernels import counting
from engine.kernels.drift import bin_numbers

MOST_GROUPS = 64
MOST_CELLS = 2**16
GROWTH = 4
"""The factor by which a stored table may exceed those two, as when updates add states."""
_LEAST_SHARE_OF_ROWS = 1 / 3
"""A parent is not conditioned on if it would leave fewer of the rows that show the node."""
_ROUNDING = 0.01
"""In a standardised residual."""

Cuts = tuple[FiniteFloat, ...]


class Mechanism(Frozen):
    """A stratum is a joint state of `groups` and a bin of each score of the `regression`.

    The outcome is a label's own cell, or a bin of a number's residual.
    """

    node: str
    groups: tuple[str, ...] = ()
    regression: ParentRegression | None = None
    score_cuts: tuple[Cuts, ...] = Field((), max_length=2)
    residual_cuts: Cuts = Field((), max_length=MOST_CUTS)

    @classmethod
    def of(cls, node: str, parents: Sequence[str], cells: GridCells, aside: Floats) -> Self:
        """aside: (N,), the weights of a third of the rows, on which a regression may be fitted."""
        grids, shown = cells.grids, cells[node] >= 0
        least, given = _LEAST_SHARE_OF_ROWS * aside[shown].sum(), list[str]()
        gaps = {name: cells[name] < 0 for name in parents}
        for name in sorted(parents, key=lambda own: aside[gaps[own]].sum()):
            if not gaps[name].any():
                given.append(name)
            elif aside[both := shown & ~gaps[name]].sum() >= least:
                shown, given = both, [*given, name]
        given, weights = [name for name in parents if name in given], aside * shown
        labels, cases = [name for name in given if grids[name].states], weights.sum()
        states = math.prod(len(grids[name].states) for name in labels)
        size = math.prod(grids[name].size for name in labels)
        if not given:
            return cls(node=node)
        is_small = size * grids[node].size <= MOST_CELLS and states <= max(MOST_GROUPS, cases / 3)
        if grids[node].states and labels == given and is_small:
            return cls(node=node, groups=tuple(given))
        if not cases or grids[node].size > MOST_CELLS // MOST_CUTS:
            return cls(node=node)
        if size > MOST_GROUPS or states > cases / 20 or size * grids[node].size > MOST_CELLS // 64:
            labels, size, states = [], 1, 1
        others = [name for name in given if name not in labels]
        groups = cls(node=node, groups=tuple(labels))._groups(cells)
        regression = ParentRegression.fit(node, others, groups, size, cells, weights)
        scores, cases = regression.scores(groups, cells), cases / states
        used = np.flatnonzero(weights > 0)
        residual_cuts: Cuts = ()
        if grids[node].states:
            bins = np.clip(cases / 15, 2, 25) ** (1 / len(scores))
        else:
            residuals = regression.residual(groups, cells.offsets(node), scores[0])[used]
            cuts = quantile_cuts(residuals, weights[used], int(np.clip(cases / 15, 3, 10)))
            # An exact formula leaves nothing but rounding, which gets one bin.
            if (np.abs(cuts) < _ROUNDING).sum() > 1:
                cuts = np.union1d(cuts[np.abs(cuts) > _ROUNDING], [-_ROUNDING, _ROUNDING])
            bins, residual_cuts = np.clip(cases / 80, 1, 8), tuple(cuts.tolist())
        score_cuts = (quantile_cuts(own[used], weights[used], round(bins)) for own in scores)
        return cls(
            node=node,
            groups=tuple(labels),
            regression=regression,
            score_cuts=tuple(tuple(own.tolist()) for own in score_cuts),
            residual_cuts=residual_cuts,
        )

    @property
    def given(self) -> list[str]:
        terms = self.regression.terms if self.regression else ()
        return [*self.groups, *(term.column for term in terms)]

    def axes(self, grids: Mapping[str, ColumnGrid]) -> list[int]:
        """The sizes of its table, the outcome last."""
        outcomes = len(self.residual_cuts) + 1 if self.residual_cuts else grids[self.node].size
        scores = (len(cuts) + 1 for cuts in self.score_cuts)
        return [*(grids[name].size for name in self.groups), *scores, outcomes]

    def located(self, cells: GridCells) -> tuple[Codes, Ints]:
        """Codes and axes, as `counting.count` takes them."""
        sizes = self.axes(cells.grids)
        if self.regression is None:
            return cells.codes, _axes([cells.slots[n] for n in (*self.groups, self.node)], sizes)
        codes, groups = np.empty((len(sizes), cells.rows.rows), np.int16), self._groups(cells)
        for out, name in zip(codes, self.groups, strict=False):
            out[:] = cells[name]
        scores = self.regression.scores(groups, cells)
        for at, (score, cuts) in enumerate(zip(scores, self.score_cuts, strict=True)):
            bin_numbers(score, np.array(cuts), codes[len(self.groups) + at])
        if self.residual_cuts:
            residuals = self.regression.residual(groups, cells.offsets(self.node), scores[0])
            bin_numbers(residuals, np.array(self.residual_cuts), codes[-1])
        else:
            codes[-1] = cells[self.node]
        return codes, _axes(range(len(sizes)), sizes)

    def _groups(self, cells: GridCells) -> Groups:
        """(N,), −1 where one of the labels is missing."""
        sizes = [cells.grids[name].size for name in self.groups]
        axes = _axes([cells.slots[name] for name in self.groups], sizes)
        return np.maximum(counting.locate(cells.codes, axes), -1)


def _axes(slots: Sequence[int], sizes: Sequence[int]) -> Ints:
    strides = [math.prod(sizes[at + 1 :]) for at in range(len(sizes))]
    return np.array(list(zip(slots, strides, strict=True)), np.int64).reshape(-1, 2)
