"""How often each edge is found again in resampled rows, and the graph of those that mostly are."""

from collections import Counter
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from engine.structure.constraints import Constraints
from engine.structure.edge_assembly import acyclic_graph, constrained_pattern, directed
from engine.structure.equivalence import EquivalenceClass
from engine.structure.options import Edge

_CLEAR_DIRECTION = 0.6
"""Below this the majority is left to the neighbouring edges, so that it makes no false collider."""


class Confidence(NamedTuple):
    """How often a pair of nodes is joined, written the way round that it more often is."""

    edge: Edge
    p: float
    """The share of the graphs that join the pair, either way."""
    direction: float
    """The share of those that have it this way."""


def edge_shares(classes: Sequence[EquivalenceClass]) -> dict[Edge, float]:
    """An edge that a class leaves unoriented counts half each way."""
    halves: Counter[Edge] = Counter()
    for found in classes:
        halves.update(2 * found.oriented + found.unoriented)
        halves.update((child, parent) for parent, child in found.unoriented)
    return {edge: count / (2 * len(classes)) for edge, count in halves.items()}


def confidences(shares: Mapping[Edge, float]) -> list[Confidence]:
    """From the share of graphs with each directed edge. The surest come first."""
    found = []
    for (a, b), share in shares.items():
        opposite = shares.get((b, a), 0.0)
        if (share, b) > (opposite, a):
            found.append(
                Confidence((a, b), round(share + opposite, 12), share / (share + opposite))
            )
    return sorted(found, key=lambda entry: (-entry.p, -entry.direction, entry.edge))


def averaged_graph(
    found: Sequence[Confidence], constraints: Constraints, min_confidence: float
) -> tuple[dict[str, tuple[str, ...]], list[Edge]]:
    """The acyclic graph of the pairs joined at least that often, within the constraints.

    Also returns those of them that there was no room for.
    """
    names = constraints.names
    number = {name: at for at, name in enumerate(names)}
    kept = {(number[c.edge[0]], number[c.edge[1]]): c for c in found if c.p >= min_confidence}
    pattern = constrained_pattern(constraints, list(kept))
    for (parent, child), entry in sorted(kept.items(), key=lambda item: -item[1].direction):
        if entry.direction >= _CLEAR_DIRECTION and not pattern.leads_to(child, parent):
            pattern.orient(parent, child)
    pattern.propagate()
    graph, left_out = acyclic_graph(constraints, directed(pattern, kept))
    parents = {names[c]: tuple(sorted(names[p] for p in its)) for c, its in enumerate(graph)}
    return parents, [(names[a], names[b]) for a, b in left_out]
