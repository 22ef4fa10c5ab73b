"""Numbers that are mostly one value, such as amounts that are zero in most rows.

Whether a group of rows holds any of the few other values is largely chance, and it changes the
group's variance many times over. A Gaussian score takes that for strong evidence.
"""

import math
from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.special import chdtrc, fdtrc, xlogy

from engine.arrays import Flags, Floats, Ints
from engine.data import Batch
from engine.structure.screening.relation import observed_cells

_SIGNIFICANCE = 0.01


@dataclass(frozen=True)
class Spike:
    """The `value` that most of a column's weight is on. rest: the weight on all others."""

    column: str
    value: float
    rest: float

    @classmethod
    def of(cls, batch: Batch, name: str) -> Self | None:
        (values,), weights = observed_cells(batch, [name])
        if not len(values):
            return cls(name, math.nan, 0.0)
        # A value with more than half of the weight is the median.
        if batch.weights is None:
            # And somewhere it is in two rows running, the last being followed by the first.
            if values[0] != values[-1] and not (values[1:] == values[:-1]).any():
                return None
            value = np.partition(values, len(values) // 2)[len(values) // 2]
        else:
            value = np.quantile(values, 0.5, weights=weights, method="inverted_cdf")
        rest = float(weights[values != value].sum())
        return cls(name, float(value), rest) if 2 * rest < weights.sum() * (1 - 1e-9) else None

    def depends_on(self, batch: Batch, parent: str) -> bool:
        """Whether a discrete column bears on how often it takes another value, or on which."""
        (codes, values), weights = observed_cells(batch, [parent, self.column])
        states, other = codes.astype(np.int64), values != self.value
        if not other.any():
            return False
        how_often = _p_of_shares(states, other, weights)
        return min(how_often, _p_of_means(states[other], values[other], weights[other])) < (
            _SIGNIFICANCE
        )


def _p_of_shares(states: Ints, flags: Flags, weights: Floats) -> float:
    """By the G² test."""
    table = np.bincount(2 * states + flags, weights, 2 * states.max() + 2).reshape(-1, 2)
    table = table[table.any(1)]
    if len(table) < 2 or not table.any(0).all():
        return 1.0
    expected = np.outer(table.sum(1), table.sum(0) / table.sum())
    return float(chdtrc(len(table) - 1, abs(2 * xlogy(table, table / expected).sum())))


def _p_of_means(states: Ints, values: Floats, weights: Floats) -> float:
    """By the F test."""
    rows = np.bincount(states, weights)
    groups = np.count_nonzero(rows)
    if groups < 2 or rows.sum() <= groups or not np.ptp(values):
        return 1.0
    values = (values - values[0]) / np.ptp(values)
    means = np.bincount(states, weights * values) / np.where(rows > 0, rows, 1.0)
    within = (weights * (values - means[states]) ** 2).sum() / (rows.sum() - groups)
    between = (rows * (means - np.average(values, weights=weights)) ** 2).sum() / (groups - 1)
    return float(fdtrc(groups - 1, rows.sum() - groups, between / max(within, 1e-30)))
