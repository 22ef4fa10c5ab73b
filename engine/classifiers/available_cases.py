"""Scoring families on their available cases: the rows in which all their members are observed.

A classifier's tables are counted in those rows. A parent that is often missing takes rows from the
other parents, and cells that are imputed at random hide a dependence, so graphs are judged there.
"""

from collections.abc import Sequence
from functools import cache
from typing import NamedTuple

import numpy as np
from scipy.special import xlogy

from engine.arrays import Floats
from engine.data import Batch
from engine.graph.dag import Parents, with_ancestors
from engine.kernels import counting
from engine.variables import Variable, configurations

_MOSTLY_OBSERVED = 0.8
"""Where a pair is observed in this share of the rows, imputing the others hides little."""
_CLEAR_GAIN = 3.0


class FamilyGain(NamedTuple):
    """weight: of a family's available cases. nats: the log-likelihood that parents add there."""

    weight: float
    nats: float

    def loses_rows(self, smaller: "FamilyGain") -> bool:
        """Whether one more parent left under half of the rows, and less information with them."""
        return self.weight < smaller.weight / 2 and self.nats < smaller.nats


def family_gain(
    batch: Batch, child: Variable, parents: Sequence[Variable], given: Sequence[Variable] = ()
) -> FamilyGain:
    """N × I(child; parents | given)."""
    members = [*given, *parents, child]
    axes, cells = batch.layout.axes(members), configurations(members)
    counts = counting.count(batch.codes, axes, batch.row_weights, cells)
    counts = counts.reshape(configurations(given), -1, child.size)
    return FamilyGain(
        float(counts.sum()), round(_log_likelihood(counts) - _log_likelihood(counts.sum(1)), 9)
    )


def _log_likelihood(counts: Floats) -> float:
    totals = counts.sum(-1)
    return float(xlogy(counts, counts).sum() - xlogy(totals, totals).sum())


def revised_on_available_cases(
    batch: Batch, found: Parents, most_parents: int, most_cells: int
) -> Parents:
    """A graph from imputed rows, less the parents that cost too many rows, plus hidden edges.

    Both are judged by AIC's gain over having no parents.
    """
    by_name = {v.name: v for v in batch.layout.discrete}
    gaps = {n: batch.row_weights[batch.missing(n)].sum() / batch.total_weight for n in by_name}
    graph = {name: tuple(sorted(its)) for name, its in found.items()}

    @cache
    def aic_gain(child: str, parents: tuple[str, ...]) -> FamilyGain:
        own, others = by_name[child], [by_name[parent] for parent in parents]
        if len(parents) > most_parents or configurations(others) * own.size > most_cells:
            return FamilyGain(0.0, -np.inf)
        weight, nats = family_gain(batch, own, others)
        return FamilyGain(weight, nats - (configurations(others) - 1) * (own.size - 1))

    def pruned(child: str, parents: tuple[str, ...]) -> tuple[str, ...]:
        smaller = (tuple(p for p in parents if p != parent) for parent in parents)
        better = [
            own for own in smaller if aic_gain(child, parents).loses_rows(aic_gain(child, own))
        ]
        return (
            pruned(child, max(better, key=lambda own: aic_gain(child, own).nats))
            if better
            else parents
        )

    def offers(child: str) -> list[tuple[float, str, str]]:
        now = aic_gain(child, graph[child]).nats
        others = (n for n in by_name if gaps[n] + gaps[child] > 1 - _MOSTLY_OBSERVED and n != child)
        gains = (
            (aic_gain(child, tuple(sorted((*graph[child], other)))).nats - now, child, other)
            for other in others
            if other not in graph[child]
        )
        return [offer for offer in gains if offer[0] > _CLEAR_GAIN]

    graph |= {name: pruned(name, graph[name]) for name in by_name if graph[name]}
    waiting = [offer for child in by_name for offer in offers(child)]
    while waiting:
        waiting.sort()
        _, child, parent = waiting.pop()
        if child not in with_ancestors(graph, [parent]):
            graph[child] = tuple(sorted((*graph[child], parent)))
            waiting = [offer for offer in waiting if offer[1] != child] + offers(child)
    return graph
