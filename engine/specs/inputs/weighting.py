"""What a column of row weights stands for: counts of cases, or a sample's design."""

from collections.abc import Iterable, Iterator
from typing import NamedTuple, Self

import numpy as np

from engine.arrays import Floats
from engine.data import Source
from engine.errors import InvalidInput, Notice, quoted

_MANY_ROWS, _LARGE_COUNT = 100, 10
"""So many rows, and not one of them rare, are more like a survey than a table of counts."""


class WeightSummary(NamedTuple):
    """Running sums of the weights above zero.

    total, squares: Σu and Σu², where u = weight / greatest.
    """

    rows: int
    least: float
    greatest: float
    total: float
    squares: float
    whole: bool

    @classmethod
    def of(cls, parts: Iterable[Floats]) -> Self:
        rows, least, greatest, total, squares, whole = 0, np.inf, 0.0, 0.0, 0.0, True
        for part in parts:
            if not len(weights := part[part > 0]):
                continue
            before, greatest = greatest, max(greatest, float(weights.max()))
            shares, shrink = weights / greatest, before / greatest
            total = total * shrink + float(shares.sum())
            squares = squares * shrink**2 + float(shares @ shares)
            rows, least = rows + len(weights), min(least, float(weights.min()))
            whole = whole and bool((weights == np.floor(weights)).all())
        return cls(rows, least, greatest, total, squares, whole)

    def doubts(self, column: str) -> Iterator[Notice]:
        """For weights that were taken for counts by default."""
        if self.whole and (self.rows <= _MANY_ROWS or self.least < _LARGE_COUNT):
            return
        why = f"never below {self.least:,.0f}" if self.whole else "not all whole numbers"
        yield Notice(
            "weights_as_counts",
            f"The weights in {quoted(column)} were taken as counts, so {self.rows:,} rows are the "
            f"evidence of {self.total * self.greatest:,.6g} cases, but they are {why}. If only "
            "their ratios matter, set `weight_kind` to `sampling`; `frequency` confirms counts.",
            column=column,
            option="weight_kind",
        )


def weightless_states(column: Source) -> list[str]:
    """Those of its one variable that some rows show, but none with weight."""
    (variable,) = column[0].variables
    rows, weights = np.zeros((2, variable.size))
    for batch in column:
        shown = batch.codes[0] >= 0
        rows += np.bincount(batch.codes[0][shown], minlength=variable.size)
        weights += np.bincount(batch.codes[0][shown], batch.row_weights[shown], variable.size)
    return [variable.states[at] for at in np.flatnonzero((rows > 0) & (weights == 0))]


class Rescaling(NamedTuple):
    """A sampling weight w becomes w / greatest · factor. earlier: what old rows are scaled by."""

    greatest: float
    factor: float
    earlier: float = 1.0

    @property
    def scale(self) -> float:
        return self.factor / self.greatest


def to_effective_size(
    weights: WeightSummary, earlier_weight: float = 0.0, earlier_scale: float = 1.0
) -> Rescaling:
    """The scale Σw / Σw², at which weights add up to Kish's effective sample size (Σw)² / Σw².

    The sums include earlier rows, which add up to `earlier_weight` at `earlier_scale`.
    """
    with np.errstate(all="ignore"):
        unit = 1 / np.float64(earlier_scale * weights.greatest) if earlier_weight else 0.0
        total = weights.total + earlier_weight * unit
        factor = total / (weights.squares + earlier_weight * unit**2)
        found = Rescaling(weights.greatest, float(factor), float(factor * unit) if unit else 1.0)
    if not 1e-300 < found.scale < 1e300:
        message = "The weights are too small, or too far from the base's, to be put on one scale."
        raise InvalidInput("invalid_weight", message, option="weights")
    return found
