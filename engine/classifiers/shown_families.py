"""What a family is worth to a classifier, which counts it in the rows that show it whole.

A parent with many gaps takes rows from the family's other parents, and cells that are filled at
random hide a dependence. So on such a table families are judged by the rows that show them.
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

_MOSTLY_SHOWN = 0.8
"""Where this share of the rows show a pair, filling the others hides little."""
_CLEAR_GAIN = 3.0


class Evidence(NamedTuple):
    """weight: of the rows that show a family. nats: the log-likelihood that parents add there."""

    weight: float
    nats: float

    def starves(self, smaller: "Evidence") -> bool:
        """Whether one more parent left under half of the rows, and less evidence with them."""
        return self.weight < smaller.weight / 2 and self.nats < smaller.nats


def evidence(
    batch: Batch, child: Variable, parents: Sequence[Variable], given: Sequence[Variable] = ()
) -> Evidence:
    """N × I(child; parents | given)."""
    members = [*given, *parents, child]
    axes, cells = batch.layout.axes(members), configurations(members)
    counts = counting.count(batch.codes, axes, batch.row_weights, cells)
    counts = counts.reshape(configurations(given), -1, child.size)
    return Evidence(float(counts.sum()), round(_fit(counts) - _fit(counts.sum(1)), 9))


def _fit(counts: Floats) -> float:
    totals = counts.sum(-1)
    return float(xlogy(counts, counts).sum() - xlogy(totals, totals).sum())


def mended(batch: Batch, found: Parents, most_parents: int, most_cells: int) -> Parents:
    """A graph from filled rows, less the parents that starve a family, plus the edges they hid.

    Both are judged by AIC's gain over having no parents.
    """
    by_name = {v.name: v for v in batch.layout.discrete}
    gaps = {n: batch.row_weights[batch.missing(n)].sum() / batch.total_weight for n in by_name}
    graph = {name: tuple(sorted(its)) for name, its in found.items()}

    @cache
    def worth(child: str, parents: tuple[str, ...]) -> Evidence:
        own, others = by_name[child], [by_name[parent] for parent in parents]
        if len(parents) > most_parents or configurations(others) * own.size > most_cells:
            return Evidence(0.0, -np.inf)
        weight, nats = evidence(batch, own, others)
        return Evidence(weight, nats - (configurations(others) - 1) * (own.size - 1))

    def pruned(child: str, parents: tuple[str, ...]) -> tuple[str, ...]:
        smaller = (tuple(p for p in parents if p != parent) for parent in parents)
        better = [own for own in smaller if worth(child, parents).starves(worth(child, own))]
        return (
            pruned(child, max(better, key=lambda own: worth(child, own).nats))
            if better
            else parents
        )

    def offers(child: str) -> list[tuple[float, str, str]]:
        now = worth(child, graph[child]).nats
        others = (n for n in by_name if gaps[n] + gaps[child] > 1 - _MOSTLY_SHOWN and n != child)
        gains = (
            (worth(child, tuple(sorted((*graph[child], other)))).nats - now, child, other)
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
