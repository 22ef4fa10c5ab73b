"""Directed acyclic graphs, given as each node's parents."""

from collections.abc import Iterable, Mapping, Sequence
from graphlib import CycleError, TopologicalSorter

from engine.errors import InvalidInput

Parents = Mapping[str, Sequence[str]]

_LONGEST_CYCLE_SHOWN = 20


def topological_order(parents: Parents) -> list[str]:
    """The nodes with every parent before its children. Refuses a cycle by naming it."""
    try:
        return list(TopologicalSorter(parents).static_order())
    except CycleError as error:
        cycle = error.args[1]
        if len(cycle) > _LONGEST_CYCLE_SHOWN:
            cycle = [*cycle[:_LONGEST_CYCLE_SHOWN], "…", cycle[-1]]
        raise InvalidInput(
            "cycle",
            f"The graph has a cycle: {' → '.join(cycle)}. Remove or reverse one of those edges.",
        ) from None


def with_ancestors(parents: Parents, nodes: Iterable[str]) -> set[str]:
    found = set(nodes)
    waiting = list(found)
    while waiting:
        for parent in parents[waiting.pop()]:
            if parent not in found:
                found.add(parent)
                waiting.append(parent)
    return found


def edges(parents: Parents) -> list[tuple[str, str]]:
    return [(parent, child) for child, its in parents.items() for parent in its]
