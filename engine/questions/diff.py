"""What changed from one network to another."""

import math
from typing import Literal

from pydantic import BaseModel, Field

from engine.cpd.base import CPD
from engine.graph.dag import edges
from engine.network import Network
from engine.structure.equivalence import hamming_distance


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


def diff(before: Network, after: Network) -> NetworkDiff:
    """Nodes, states and parameters are matched by label, so their order changes nothing."""
    had, has = set(edges(before.parents)), set(edges(after.parents))
    turned = {(a, b) for a, b in has if (b, a) in had}
    shared = [name for name in after.nodes if name in before.nodes]
    changes = filter(None, (_change(before.cpds[name], after.cpds[name]) for name in shared))
    return NetworkDiff(
        nodes=NodeChanges(
            added=sorted(after.nodes.keys() - shared), removed=sorted(before.nodes.keys() - shared)
        ),
        edges=EdgeChanges(
            added=sorted(has - had - turned),
            removed=sorted(had - has - {(b, a) for a, b in turned}),
            reversed=sorted(turned),
        ),
        shd=hamming_distance(before.parents, after.parents),
        cpds=sorted(changes, key=lambda change: -(change.largest_difference or math.inf)),
    )


def _change(old: CPD, new: CPD) -> CpdChange | None:
    if set(old.parent_names) != set(new.parent_names):
        return CpdChange(node=new.name, change="parents", largest_difference=None)
    if _states(old) != _states(new):
        return CpdChange(node=new.name, change="states", largest_difference=None)
    before, after = old.compared_parameters(), new.compared_parameters()
    if old.family != new.family or before.keys() != after.keys():
        return CpdChange(node=new.name, change="family", largest_difference=None)
    largest = max((abs(after[key] - value) for key, value in before.items()), default=0.0)
    change = CpdChange(node=new.name, change="parameters", largest_difference=largest)
    return change if largest else None


def _states(cpd: CPD) -> dict[str, set[str]]:
    return {member.name: set(member.states) for member in cpd.members}
