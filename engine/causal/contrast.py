"""The effect that is asked for."""

from collections.abc import Mapping
from dataclasses import dataclass, field

import numpy as np

from engine.arrays import Floats
from engine.data import Batch
from engine.inference.ranges import Range
from engine.variables import Variable


@dataclass(frozen=True, eq=False)
class Contrast:
    """E[outcome | do(treatment = v), subgroup] at each of two `values`: the control, the treated.

    scores: what each state of a discrete outcome counts as. on_treated: among those who took the
    treated value. The subgroup has `numbers` at values, labels in `allowed` states, and `ranges`.
    """

    treatment: Variable
    outcome: Variable
    values: tuple[float, float]
    scores: Floats | None = None
    on_treated: bool = False
    numbers: Mapping[str, float] = field(default_factory=dict)
    allowed: Mapping[str, Floats] = field(default_factory=dict)
    ranges: Mapping[str, Range] = field(default_factory=dict)

    @property
    def given(self) -> list[str]:
        return sorted({*self.numbers, *self.allowed, *self.ranges})

    @property
    def outcome_bounds(self) -> tuple[float, float] | None:
        if self.scores is not None:
            return float(self.scores.min()), float(self.scores.max())
        low, high = (own.low, own.high) if (own := self.outcome.transform) else (None, None)
        return None if low is None or high is None else (low, high)

    def outcomes(self, rows: Batch) -> Floats:
        """(N,), NaN where missing."""
        cells = rows.column(self.outcome.name)
        return cells * 1.0 if self.scores is None else np.append(self.scores, np.nan)[cells]

    def membership(self, rows: Batch) -> Floats:
        """(N,): the share of each row that `allowed` and `ranges` take, if it shows them."""
        shares = np.ones(rows.rows)
        for name, allowed in self.allowed.items():
            shares *= np.append(allowed, 0.0)[rows.column(name)]
        for name, within in self.ranges.items():
            shares *= (within.low <= rows.column(name)) & (rows.column(name) <= within.high)
        return shares

    def subgroup_row(self, blank: Batch) -> Batch:
        """`blank`, with the subgroup's numbers."""
        for name, value in self.numbers.items():
            blank.column(name)[:] = value
        return blank
