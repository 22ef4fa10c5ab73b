"""From evidence about single edges, which may conflict, to one graph that obeys the constraints."""

from collections.abc import Iterable, Sequence

from engine.graph.pdag import Pair, Pdag
from engine.structure.constraints import Constraints, ParentSets, toggled


def constrained_pattern(constraints: Constraints, pairs: Sequence[Pair]) -> Pdag:
    """The pairs and the required edges, directed where the constraints leave one way only."""
    required = _edges_of(constraints.required)
    pattern = Pdag(len(constraints.names), [*required, *pairs])
    for edge in required:
        pattern.orient(*edge)
    for a, b in pairs:
        if constraints.allowed[a, b] != constraints.allowed[b, a]:
            pattern.orient(*((b, a) if constraints.allowed[a, b] else (a, b)))
    return pattern


def directed(pattern: Pdag, pairs: Iterable[Pair]) -> list[Pair]:
    """Each pair as (parent, child): as the pattern has it, or else so as to make no collider."""
    places = pattern.ordering()
    return [
        (a, b) if (places[a] < places[b] if b in pattern.loose[a] else a in pattern.parents[b])
        else (b, a)
        for a, b in pairs
    ]  # fmt: skip


def acyclic_graph(
    constraints: Constraints, edges: Iterable[Pair], most_parents: int | None = None
) -> tuple[ParentSets, list[Pair]]:
    """The required edges, and then each of `edges` in turn, reversed if it fits no other way.

    Also returns those that fit neither way.
    """
    graph = list(constraints.required)
    paths = Pdag(len(graph), ())
    left_out = []

    def add(parent: int, child: int) -> bool:
        fits = (
            (most_parents is None or len(graph[child]) < most_parents)
            and constraints.toggles(child, graph[child])[parent]
            and not paths.leads_to(child, parent)
        )
        if fits:
            graph[child] = toggled(graph[child], parent)
            paths.children[parent].add(child)
        return bool(fits)

    for parent, child in _edges_of(graph):
        paths.children[parent].add(child)
    for a, b in edges:
        if not (a in graph[b] or b in graph[a] or add(a, b) or add(b, a)):
            left_out.append((a, b))
    return graph, left_out


def _edges_of(graph: ParentSets) -> list[Pair]:
    return [(parent, child) for child, parents in enumerate(graph) for parent in parents]
