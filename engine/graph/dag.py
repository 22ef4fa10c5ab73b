"""Directed acyclic graphs, given as each node's parents."""

from collections import deque
from collections.abc import Collection, Iterable, Mapping, Sequence
from graphlib import CycleError, TopologicalSorter

from engine.errors import InvalidInput
from engine.graph.walks import reachable

Parents = Mapping[str, Sequence[str]]

_LONGEST_CYCLE_SHOWN = 20


def topological_order(parents: Parents, described: str | None = None) -> list[str]:
    """The nodes with every parent before its children. Refuses a cycle by naming it.

    described: where the edges come from, if they are not simply the graph.
    """
    try:
        return list(TopologicalSorter(parents).static_order())
    except CycleError as error:
        cycle = error.args[1]
        if len(cycle) > _LONGEST_CYCLE_SHOWN:
            cycle = [*cycle[:_LONGEST_CYCLE_SHOWN], "…", cycle[-1]]
        opening = f"In {described} there is" if described else "The graph has"
        raise InvalidInput(
            "cycle",
            f"{opening} a cycle: {' → '.join(cycle)}. Remove or reverse one of those edges.",
            node=cycle[0],
        ) from None


def with_ancestors(parents: Parents, nodes: Iterable[str]) -> set[str]:
    return reachable(nodes, parents.__getitem__)


def edges(parents: Parents) -> list[tuple[str, str]]:
    return [(parent, child) for child, its in parents.items() for parent in its]


def children_of(parents: Parents) -> Parents:
    children: dict[str, list[str]] = {name: [] for name in parents}
    for parent, child in edges(parents):
        children[parent].append(child)
    return children


def spouses(parents: Parents, children: Parents, node: str) -> list[str]:
    """The other parents of its children. With its parents and children, its Markov blanket."""
    found = {other: None for child in children[node] for other in parents[child]}
    return [other for other in found if other != node]


def open_path(
    parents: Parents, sources: Iterable[str], ends: Collection[str], given: Collection[str]
) -> list[str] | None:
    """A shortest path that `given` does not block, or None if it d-separates the two sets."""
    children, opening = children_of(parents), with_ancestors(parents, given)
    # A place is a node and whether it was entered from a child.
    came_from: dict[tuple[str, bool], tuple[str, bool] | None] = {(s, True): None for s in sources}
    waiting = deque(came_from)
    while waiting:
        node, from_child = place = waiting.popleft()
        if node in ends:
            path = [place]
            while earlier := came_from[path[-1]]:
                path.append(earlier)
            return [name for name, _ in reversed(path)]
        onward = [] if node in given else [(child, False) for child in children[node]]
        if node not in given if from_child else node in opening:
            onward += [(parent, True) for parent in parents[node]]
        for step in onward:
            if step not in came_from:
                came_from[step] = place
                waiting.append(step)
    return None
