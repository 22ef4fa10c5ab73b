"""Which other columns each column depends on, beside the class.

Mutual information is in nats, and each pair's is measured on the rows where both are observed.
It is weighed by their share of all rows, and a pair that is never observed is never linked.
"""

from collections.abc import Sequence

import numpy as np
from scipy.special import xlogy

from engine.arrays import Floats
from engine.classifiers.available_cases import family_gain
from engine.classifiers.recipe import Goal
from engine.data import Batch
from engine.kernels import counting
from engine.structure.incomplete.unobserved_pairs import never_together
from engine.variables import Variable

Extra = dict[str, tuple[Variable, ...]]
"""By column, its parents other than the class."""

MOST_LINKED_STATES = 2500
"""Pairs are counted among the top-ranked columns, up to this many states in all."""
_ROWS_AT_ONCE = 4096


def _entropy_sum(counts: Floats) -> Floats:
    return xlogy(counts, counts)


def _relevance(batch: Batch, column: Variable, target: Variable) -> float:
    """I(column; class)."""
    axes = batch.layout.axes([column, target])
    counts = counting.count(batch.codes, axes, batch.row_weights, column.size * target.size)
    counts = counts.reshape(column.size, target.size)
    margins = _entropy_sum(counts.sum(0)).sum() + _entropy_sum(counts.sum(1)).sum()
    total = _entropy_sum(counts).sum() - margins + _entropy_sum(counts.sum())
    return round(float(total) / batch.total_weight, 12)


def linkable(batch: Batch, goal: Goal) -> list[Variable]:
    """The columns that may be linked, by falling mutual information with the class."""
    varied = [v for v in goal.features(batch.layout) if v.size > 1]
    kept, states = [], 0
    for column in sorted(varied, key=lambda v: -_relevance(batch, v, goal.target)):
        if states + column.size <= MOST_LINKED_STATES:
            kept.append(column)
            states += column.size
    return kept


def conditional_information(batch: Batch, columns: Sequence[Variable], target: str) -> Floats:
    """(C, C): I(column i; column j | class), from one product of indicators for each class.

    −∞ for a pair that never occurs together.
    """
    starts = np.cumsum([0, *(column.size for column in columns)])
    codes = batch.codes[batch.layout.slots_of(columns)]
    total, firsts = np.zeros((len(columns), len(columns))), starts[:-1]
    for state in np.unique(batch.column(target)):
        members = np.flatnonzero(batch.column(target) == state)
        joint = np.zeros((starts[-1], starts[-1]))
        for rows in np.array_split(members, -(-len(members) // _ROWS_AT_ONCE)):
            # The last column takes the missing cells.
            indicators = np.zeros((len(rows), starts[-1] + 1))
            places = np.where(codes[:, rows] < 0, -1, codes[:, rows] + firsts[:, None])
            indicators[np.arange(len(rows)), places] = np.sqrt(batch.row_weights[rows])
            joint += (indicators.T @ indicators)[:-1, :-1]
        by_state = np.add.reduceat(joint, firsts, 1)
        margins = np.add.reduceat(_entropy_sum(by_state), firsts, 0)
        total += np.add.reduceat(np.add.reduceat(_entropy_sum(joint), firsts, 0), firsts, 1)
        total += _entropy_sum(np.add.reduceat(by_state, firsts, 0)) - margins - margins.T
    total[never_together(batch, [column.name for column in columns])] = -np.inf
    return np.round(total / batch.total_weight, 12)


def tree(columns: Sequence[Variable], information: Floats, goal: Goal) -> Extra:
    """The spanning tree of greatest conditional mutual information, by Prim's algorithm."""
    sizes = np.array([column.size for column in columns])
    fits = np.outer(sizes, sizes) * goal.target.size <= goal.max_table_cells
    weights = np.where(fits, information, -1.0)
    best, nearest = np.full(len(columns), -1.0), np.zeros(len(columns), np.int64)
    outside = np.ones(len(columns), np.bool_)
    extra: dict[str, tuple[Variable, ...]] = {}
    for _ in columns:
        at = int(np.where(outside, best, -np.inf).argmax())
        outside[at] = False
        if best[at] > -1:
            extra[columns[at].name] = (columns[nearest[at]],)
        closer = outside & (weights[at] > best)
        best[closer], nearest[closer] = weights[at, closer], at
    return extra


def k_dependence(
    batch: Batch, columns: Sequence[Variable], information: Floats, goal: Goal
) -> Extra:
    """Sahami's k-dependence graph.

    Each column takes up to k higher-ranked ones with the greatest conditional mutual information,
    but none that is missing so often that its table would have too few rows for the others.
    """

    def loses_rows(column: Variable, parents: list[Variable], other: Variable) -> bool:
        if not parents or other.name not in batch.incomplete:
            return False
        larger = family_gain(batch, column, [*parents, other], [goal.target])
        return larger.loses_rows(family_gain(batch, column, parents, [goal.target]))

    extra = {}
    for at, column in enumerate(columns):
        cells = column.size * goal.target.size
        parents: list[Variable] = []
        for other in np.argsort(-information[at, :at], kind="stable")[: goal.k]:
            fits = cells * columns[other].size <= goal.max_table_cells
            if (
                fits
                and information[at, other] > -np.inf
                and not loses_rows(column, parents, columns[other])
            ):
                cells *= columns[other].size
                parents.append(columns[other])
        extra[column.name] = tuple(parents)
    return extra
