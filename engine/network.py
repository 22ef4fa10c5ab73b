"""A Bayesian network: an immutable graph whose every node has a CPD."""

import copy
import sys
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from functools import cached_property

from engine.annotations import Annotations
from engine.cpd.base import CPD, Node
from engine.cpd.options import NodeOptions
from engine.cpd.registry import FAMILIES, family_of
from engine.cpd.regression.scores import gate_of
from engine.data import Layout
from engine.errors import InvalidInput, listing, quoted, suggestion
from engine.graph.dag import Parents, children_of, topological_order
from engine.timing.options import Timing
from engine.variables import Variable


class Network:
    """A directed acyclic graph with a CPD for each node.

    Its constructors refuse a graph or a CPD that is not valid, which kernels do not check.
    parents: within one step, if it is dynamic. timing: how such a network reads rows.
    """

    annotations = Annotations()
    timing: Timing | None = None

    def __init__(self, nodes: Iterable[Node]) -> None:
        nodes = list(nodes)
        check_nodes(nodes)
        self._assemble(nodes)

    @classmethod
    def of(cls, cpds: Iterable[CPD]) -> "Network":
        return cls(map(Node.of, cpds))

    @classmethod
    def unchecked(cls, nodes: Iterable[Node]) -> "Network":
        """From nodes that are known to be valid: fitted, stored, or taken from a network."""
        network = cls.__new__(cls)
        network._assemble(nodes)
        return network

    def _assemble(self, nodes: Iterable[Node]) -> None:
        self.nodes: Mapping[str, Node] = {node.name: node for node in nodes}
        self.cpds: Mapping[str, CPD] = {n.name: n.cpd for n in self.nodes.values() if n.cpd}
        if lacking := [name for name in self.nodes if name not in self.cpds]:
            raise without_cpds(lacking)
        self.parents = {name: node.parent_names for name, node in self.nodes.items()}
        self.initials: Mapping[str, CPD] = {}
        if starting := [node for node in self.nodes.values() if node.initial]:
            self._assemble_lags(starting)
        self.order = topological_order(self.parents)
        self.layout = Layout(node.variable for node in self.nodes.values())

    def _assemble_lags(self, starting: Sequence[Node]) -> None:
        self.initials = {n.name: n.initial.cpd for n in starting if n.initial and n.initial.cpd}
        if lacking := [node.name for node in starting if node.name not in self.initials]:
            message = (
                f"{listing(lacking)} has a lagged parent, so it needs `initial`: its CPD at the "
                "first step. To learn that from data, send this graph in a job."
            )
            raise InvalidInput("missing_cpd", message, node=lacking[0], option="initial")
        for node in starting:
            self.parents[node.name] = tuple(own.name for own in node.parents if not own.lag)
        self.timing = Timing()

    @property
    def lagged_edges(self) -> list[tuple[str, str, int]]:
        """Each parent, child and lag."""
        lagged = (self.cpds[name] for name in self.initials)
        return [(own.node, cpd.name, own.lag) for cpd in lagged for own in cpd.parents if own.lag]

    @property
    def every_cpd(self) -> list[CPD]:
        return [*self.cpds.values(), *self.initials.values()]

    @property
    def parameter_count(self) -> int:
        scored = (cpd for cpd in self.every_cpd if not self.nodes[cpd.name].options.calendar)
        return sum(cpd.parameter_count for cpd in scored)

    def timed(self, timing: Timing | None) -> "Network":
        """With `timing`, which makes it dynamic. None changes nothing."""
        changed = copy.copy(self)
        changed.timing = timing or self.timing
        return changed

    @cached_property
    def names(self) -> frozenset[str]:
        return frozenset(self.nodes)

    @cached_property
    def children(self) -> Parents:
        return children_of(self.parents)

    def with_cpds(self, cpds: Mapping[str, CPD]) -> "Network":
        """The same graph with some CPDs replaced, unchecked, by others over the same variables."""
        changed = copy.copy(self)
        changed.cpds = {**self.cpds, **cpds}
        changed.nodes = {**self.nodes, **{n: self.nodes[n].with_cpd(c) for n, c in cpds.items()}}
        return changed

    def with_options(self, options: Mapping[str, NodeOptions]) -> "Network":
        changed = copy.copy(self)
        changed.nodes = {
            name: replace(node, options=options.get(name, node.options))
            for name, node in self.nodes.items()
        }
        return changed

    @cached_property
    def columns(self) -> tuple[Variable, ...]:
        """The variables that answers show: all but the auxiliary ones."""
        return tuple(node.variable for node in self.nodes.values() if not node.options.auxiliary)

    def annotated(self, annotations: Annotations) -> "Network":
        """The same network with those of `annotations` that concern its nodes and states."""
        changed = copy.copy(self)
        changed.annotations = annotations.over(self.layout.by_name)
        return changed


def check_nodes(nodes: Sequence[Node]) -> None:
    """Refuse nodes that do not fit together, and any CPD among them that is not valid."""
    variables: dict[str, Variable] = {}
    for node in nodes:
        if node.name in variables:
            message = f"Two nodes are named {quoted(node.name)}."
            raise InvalidInput("duplicate_node", message, node=node.name)
        variables[node.name] = node.variable
    for node in (*nodes, *(node.initial for node in nodes if node.initial)):
        _check_parents(node, variables)
        if node.cpd is not None:
            _check_cpd(node, node.cpd)
    for node in nodes:
        _check_initial(node)


def _check_initial(node: Node) -> None:
    present = {parent for parent in node.parents if not parent.lag} if node.initial else set()
    if node.initial is None and node.most_lag:
        message = f"{quoted(node.name)} has a lagged parent, so it needs `initial`."
    elif node.initial and (
        node.initial.variable != node.variable or {*node.initial.parents} - present
    ):
        message = f"The `initial` of {quoted(node.name)} takes only its parents within the step."
    else:
        return
    raise InvalidInput("invalid_node", message, node=node.name, option="initial")


def _check_parents(node: Node, variables: Mapping[str, Variable]) -> None:
    for parent in node.parents:
        if (own := variables.get(parent.node)) is parent or (
            own and own.lagged(parent.lag) == parent
        ):
            continue
        has = f"{quoted(node.name)} has the parent {quoted(parent.name)}"
        if own is None:
            message = f"{has}, which is not a node. {suggestion(parent.name, variables)}"
            raise InvalidInput("unknown_parent", message, node=node.name)
        message = f"{has} with {_described(parent)}, but that node has {_described(own)}."
        raise InvalidInput("wrong_parents", message, node=node.name)
    if len(set(node.parent_names)) < len(node.parents):
        message = f"{quoted(node.name)} has a parent twice: {listing(node.parent_names)}."
        raise InvalidInput("wrong_parents", message, node=node.name)


def _described(variable: Variable) -> str:
    cuts = f" and the cut points {listing(variable.cuts)}" if variable.cuts else ""
    return f"the states {listing(variable.states)}{cuts}" if variable.discrete else "no states"


def _check_cpd(node: Node, cpd: CPD) -> None:
    name = quoted(node.name)
    if cpd.family != node.family:
        message = f"{name} is {node.family}, but its `cpd` has the family {cpd.family}."
        raise InvalidInput("invalid_node", message, node=node.name, option="family")
    if cpd.members != node.members:
        message = f"The `cpd` of {name} is not over that node's own states and parents."
        raise InvalidInput("invalid_node", message, node=node.name, option="cpd")
    if node.family in FAMILIES:
        (family := family_of(node)).options_of(node)
        _check_transform(node, family.takes_transform)
        family.check(node.with_cpd(None), sys.maxsize)
    cpd.check_parameters()


def _check_transform(node: Node, taken: bool) -> None:
    name, gate, masses = quoted(node.name), gate_of(node), node.variable.masses
    if node.variable.transform and (node.variable.discrete or not taken):
        message = f"{name} has a `transform`, so it must be a gaussian or additive number."
    elif (gate.size - 1 if gate else 0) != len(masses):
        message = (
            f"{name} has {len(masses)} point masses, so one parent must be `mass_of` it, with a "
            "state for other values and then one for each mass."
        )
    else:
        return
    raise InvalidInput("invalid_node", message, node=node.name, option="transform")


def without_cpds(names: Sequence[str]) -> InvalidInput:
    return InvalidInput(
        "missing_cpd",
        f"A network needs a `cpd` on every node, but {listing(names)} has none. "
        "To learn them from data, send this graph in a job.",
        node=names[0],
        option="cpd",
    )
