"""A Bayesian network: an immutable graph whose every node has a CPD."""

import copy
from collections.abc import Iterable, Mapping, Sequence
from functools import cached_property

from engine.cpd.base import CPD, Node
from engine.data import Layout
from engine.errors import InvalidInput, listing
from engine.graph.dag import Parents, children_of, topological_order


class Network:
    def __init__(self, nodes: Iterable[Node]) -> None:
        self.nodes: Mapping[str, Node] = {node.name: node for node in nodes}
        self.cpds: Mapping[str, CPD] = {n.name: n.cpd for n in self.nodes.values() if n.cpd}
        if lacking := [name for name in self.nodes if name not in self.cpds]:
            raise without_cpds(lacking)
        self.parents = {name: node.parent_names for name, node in self.nodes.items()}
        self.order = topological_order(self.parents)
        self.layout = Layout(node.variable for node in self.nodes.values())

    @classmethod
    def of(cls, cpds: Iterable[CPD]) -> "Network":
        return cls(map(Node.of, cpds))

    @property
    def parameter_count(self) -> int:
        return sum(cpd.parameter_count for cpd in self.cpds.values())

    @cached_property
    def children(self) -> Parents:
        return children_of(self.parents)

    def with_cpds(self, cpds: Mapping[str, CPD]) -> "Network":
        """The same graph with some CPDs replaced by others over the same variables."""
        changed = copy.copy(self)
        changed.cpds = {**self.cpds, **cpds}
        changed.nodes = {**self.nodes, **{n: self.nodes[n].with_cpd(c) for n, c in cpds.items()}}
        return changed


def without_cpds(names: Sequence[str]) -> InvalidInput:
    return InvalidInput(
        "missing_cpd",
        f"A network needs a `cpd` on every node, but {listing(names)} has none. "
        "To learn them from data, send this graph in a job.",
    )
