"""What changed from one network to another."""

import math
from collections import Counter
from typing import Literal

from pydantic import BaseModel, Field

from engine.cost import Cost, afford, checkpoint
from engine.cpd.base import CPD
from engine.formats.document import Graph
from engine.graph.dag import Parents, edges
from engine.network import Network
from engine.structure.equivalence import hamming_distance
from engine.variables import lagged_name


class NodeChanges(BaseModel):
    added: list[str]
    removed: list[str]


class EdgeChanges(BaseModel):
    added: list[tuple[str, str]]
    removed: list[tuple[str, str]]
    reversed: list[tuple[str, str]] = Field(description="As they run in `to`.")


class CpdChange(BaseModel):
    node: str
    change: Literal["parameters", "parents", "states", "family"]
    largest_difference: float | None = Field(
        description="Between two parameters, where only those changed."
    )


class NetworkDiff(BaseModel):
    nodes: NodeChanges
    edges: EdgeChanges
    shd: int = Field(description="The structural Hamming distance between equivalence classes.")
    cpds: list[CpdChange] = Field(description="Those that changed, the largest changes first.")


def diff(before: Network | Graph, after: Network | Graph) -> NetworkDiff:
    """Nodes, states and parameters are matched by label, so their order changes nothing.

    Beside a graph, only nodes and edges are compared.
    """
    graphs = old, new = _graph(before), _graph(after)
    afford(_graph_cost(old) + _graph_cost(new), "The graphs are too large to be compared.")
    had, has = (set(edges(graph)) for graph in graphs)
    turned = {(a, b) for a, b in has if (b, a) in had}
    changes = (
        _changes(before, after)
        if isinstance(before, Network) and isinstance(after, Network)
        else []
    )
    return NetworkDiff(
        nodes=NodeChanges(added=sorted(new.keys() - old), removed=sorted(old.keys() - new)),
        edges=EdgeChanges(
            added=sorted(has - had - turned),
            removed=sorted(had - has - {(b, a) for a, b in turned}),
            reversed=sorted(turned),
        ),
        shd=hamming_distance(*graphs),
        cpds=sorted(changes, key=lambda change: -(change.largest_difference or math.inf)),
    )


def _changes(before: Network, after: Network) -> list[CpdChange]:
    shared = [name for name in after.nodes if name in before.nodes]
    relabelled = {name for name in shared if _states(before, name) != _states(after, name)}
    changes = [_change(before.cpds[n], after.cpds[n], relabelled) for n in shared]
    for name in (name for name in after.initials if name in before.initials):
        own = _change(before.initials[name], after.initials[name], relabelled)
        changes.append(own and own.model_copy(update={"node": f"{name}[0]"}))
    return list(filter(None, changes))


def _graph(own: Network | Graph) -> Parents:
    """With lagged parents by their own names."""
    if isinstance(own, Graph):
        return {
            name: [lagged_name(*parent) for parent in its] for name, its in own.families.items()
        }
    return {name: node.parent_names for name, node in own.nodes.items()}


def _graph_cost(graph: Parents) -> Cost:
    """Finding the equivalence class looks at each pair of a node's edges."""
    children = Counter(parent for its in graph.values() for parent in its)
    degrees = [len(its) + children[name] for name, its in graph.items()]
    pairs = sum(len(its) * own for its, own in zip(graph.values(), degrees, strict=True))
    seconds = 4e-5 * len(degrees) + 5e-6 * sum(degrees) + 1e-7 * pairs
    return Cost(seconds, 1000 * len(degrees) + 600 * sum(degrees))


def _change(old: CPD, new: CPD, relabelled: set[str]) -> CpdChange | None:
    checkpoint()
    if set(old.parent_names) != set(new.parent_names):
        return CpdChange(node=new.name, change="parents", largest_difference=None)
    if not relabelled.isdisjoint(member.node for member in new.members):
        return CpdChange(node=new.name, change="states", largest_difference=None)
    if old.family != new.family or (largest := old.largest_difference(new)) is None:
        return CpdChange(node=new.name, change="family", largest_difference=None)
    change = CpdChange(node=new.name, change="parameters", largest_difference=largest)
    return change if largest else None


def _states(network: Network, name: str) -> set[str]:
    return set(network.nodes[name].variable.states)
