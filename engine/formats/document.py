"""The JSON form of graphs and networks. A network is a graph whose every node has a `cpd`."""

from collections import Counter
from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import Annotated, Any, Literal

from pydantic import Field

from engine.annotations import Annotations, NetworkAnnotation, stated
from engine.cost import Cost, afford, checkpoint
from engine.cpd.base import CPD, Node
from engine.cpd.checks import about_node
from engine.cpd.documents import CpdDocument, Json, Label, state_position
from engine.cpd.lags import calendar_node, initial_node, require_no_masses
from engine.cpd.options import INDICATOR_STATES
from engine.cpd.registry import default_family, family_of
from engine.errors import InvalidInput, Notice, listing, quoted, suggestion
from engine.formats.document_size import whole_size
from engine.formats.node_document import AnyNodeDocument
from engine.formats.node_document import NodeDocument as NodeDocument
from engine.formats.transform_document import transform_document
from engine.formats.uncertainty import PosteriorDocument
from engine.formats.usage import PLAIN_USAGE, Usage
from engine.graph.dag import topological_order
from engine.network import Network, without_cpds
from engine.shapes import Whole, optional
from engine.timing.options import MOST_LAG, Timing
from engine.timing.times import CALENDAR_STATES
from engine.transforms.fitting import Kind
from engine.variables import Variable, configurations, lagged_name

FORMAT = 1

LaggedEdge = tuple[Label, Label, Annotated[Whole, Field(ge=1, le=MOST_LAG)]]


class GraphDocument(NetworkAnnotation):
    format_version: Literal[1] = Field(1, description="The version of this format.")
    nodes: list[AnyNodeDocument] = Field([], description="A node named in `edges` needs no entry.")
    edges: list[tuple[Label, Label]] = Field(
        [], description="Pairs of parent and child.", examples=[[["Flavor", "Wrapper"]]]
    )
    lagged_edges: list[LaggedEdge] | None = optional("Parent, child and lag, in steps.")
    timing: Timing | None = optional("How a dynamic network reads its rows.")
    missing: list[str] | None = Field(
        None, description="More labels that mean a missing value in questions to this network."
    )
    target: Label | None = Field(
        None, description="On import: what `classify` predicts unless it is told otherwise."
    )
    posterior: PosteriorDocument | None = Field(
        None, exclude=True, description="In an exported file: what its intervals rest on."
    )
    saved_model: Json | None = Field(
        None, exclude=True, description="What Python's `Model.save` keeps beside the network."
    )


class Graph:
    """A document that has been checked as far as it can be without data.

    parents: within one step. families: all of a node's parents, each with its lag.
    """

    def __init__(self, document: GraphDocument) -> None:
        self.entries = {entry.name: entry for entry in document.nodes}
        uses = Counter(entry.name for entry in document.nodes)
        if repeated := [name for name, count in uses.items() if count > 1]:
            raise InvalidInput(
                "duplicate_node", f"`nodes` lists {listing(repeated)} twice.", node=repeated[0]
            )
        parents: dict[str, dict[tuple[str, int], None]] = {name: {} for name in self.entries}
        lagged, self.timing = document.lagged_edges or [], document.timing
        for parent, child, lag in (*((*edge, 0) for edge in document.edges), *lagged):
            for name in (parent, child):
                if name not in self.entries:
                    self.entries[name], parents[name] = NodeDocument(name=name), {}
            parents[child][parent, lag] = None
        if not self.entries:
            raise InvalidInput(
                "empty_graph", "The graph has no nodes. Give `nodes` or `edges`.", option="nodes"
            )
        for parent, _, lag in lagged:
            if (name := lagged_name(parent, lag)) in self.entries:
                message = (
                    f"{quoted(name)} is how a lagged parent is named, so no node can be. Give such "
                    "an edge in `lagged_edges`."
                )
                raise InvalidInput("duplicate_node", message, node=name, option="lagged_edges")
        self.families = {n: _parents(self.entries[n], [*its]) for n, its in parents.items()}
        self.parents = {n: [p for p, lag in its if not lag] for n, its in self.families.items()}
        own_fields = any(entry.initial or entry.calendar for entry in self.entries.values())
        self.is_dynamic = bool(lagged or self.timing or own_fields)
        topological_order(self.parents)
        for entry in self.entries.values():
            with about_node(entry.name):
                self._check(entry)
                _check_annotated_states(entry)
        self.annotations = _annotations(document)
        if document.target is not None and document.target not in self.entries:
            message = f"`target` names {quoted(document.target)}, which is not a node. "
            raise InvalidInput(
                "unknown_node",
                message + suggestion(document.target, self.entries),
                node=document.target,
                option="target",
            )

    def _check(self, entry: NodeDocument) -> None:
        name, told = quoted(entry.name), entry.missingness_of
        discrete = entry.stated_variable.discrete
        if entry.cpd and entry.family not in (None, entry.cpd.family):
            message = f"{name} is {entry.family}, but its `cpd` has the family {entry.cpd.family}."
        elif entry.fixed and not entry.cpd:
            message = f"{name} is `fixed`, so it needs a `cpd`."
        elif entry.latent and not discrete and not entry.stated_continuous:
            message = f"{name} is `latent`, so no data can give its states. Give it `states`."
        elif entry.states == "auto" and not entry.latent:
            message = f"Only a `latent` node can have `auto` states. {name} takes the data's own."
        elif entry.states == "auto" and any(
            other.cpd or other.initial
            for n, other in self.entries.items()
            if entry.name in (n, *(parent for parent, _ in self.families[n]))
        ):
            message = f"The states of {name} are `auto`, so it and its children take no `cpd`."
        elif entry.ordered and not (entry.states and discrete):
            message = f"{name} is `ordered`, so it needs `states`, from the lowest to the highest."
        elif entry.transform and discrete:
            message = f"{name} has a `transform`, so it is a number and has no states or bins."
        elif entry.calendar and not self._is_calendar(entry):
            message = (
                f"{name} is a part of the `calendar`, so it has no parents, is not latent, and its "
                f"states are {listing(CALENDAR_STATES[entry.calendar], 3)}."
            )
        elif entry.mass_of and not self._is_companion(entry):
            message = (
                f"{name} is the `mass_of` {quoted(entry.mass_of)}, so it needs `states`, and that "
                "node must be its child and have a fitted `transform` with `masses`."
            )
        elif told is None:
            return
        elif told not in self.entries or told == entry.name:
            others = self.entries.keys() - {entry.name}
            message = f"{name} is the `missingness_of` {quoted(told)}, which is no other node. "
            message += suggestion(told, sorted(others))
        elif entry.latent or self.entries[told].latent or self.entries[told].missingness_of:
            message = f"{name} has `missingness_of`, so it is observed and tells of a column."
        elif set(entry.stated_states) != set(INDICATOR_STATES):
            message = f"{name} has `missingness_of`, so its states are {listing(INDICATOR_STATES)}."
        else:
            return
        raise InvalidInput("invalid_node", message, node=entry.name)

    def _is_calendar(self, entry: NodeDocument) -> bool:
        own = entry.calendar and set(entry.stated_states) == set(CALENDAR_STATES[entry.calendar])
        derived = entry.latent or entry.missingness_of or entry.initial or entry.bins
        return bool(own and not derived and not self.families[entry.name])

    def _is_companion(self, entry: NodeDocument) -> bool:
        number = self.entries.get(entry.mass_of or "")
        if number is None or entry.name not in self.parents[number.name]:
            return False
        return entry.stated_variable.size == len(number.stated_variable.masses) + 1 > 1

    @property
    def transforms_to_learn(self) -> dict[str, Kind]:
        entries = self.entries.items()
        return {name: kind for name, entry in entries if (kind := entry.transform_to_learn)}

    @property
    def stated_variables(self) -> dict[str, Variable]:
        """The variables that the document defines without any data."""
        return {
            name: calendar_node(name, entry.calendar).variable if entry.calendar else variable
            for name, entry in self.entries.items()
            if (variable := entry.stated_variable).discrete or entry.stated_continuous
        }

    def nodes(
        self, variables: Mapping[str, Variable], max_cells: int, notices: list[Notice]
    ) -> Iterator[Node]:
        """Each node whose whole family is among `variables`."""
        families = [
            (self.entries[name], variables[name], tuple(variables[p].lagged(lag) for p, lag in its))
            for name, its in self.families.items()
            if name in variables and all(parent in variables for parent, _ in its)
        ]
        cells = sum(min(_cells(*family), max_cells) for family in families)
        seconds = 2e-7 * cells + 5e-5 * sum(1 for entry, *_ in families if entry.cpd)
        advice = f"Its CPDs have {cells:,} cells, with those that it leaves out. Use fewer states."
        afford(Cost(seconds, 24 * cells), advice)
        for entry, variable, parents in families:
            checkpoint()
            with about_node(entry.name):
                node = node_of(entry, variable, parents, max_cells, notices)
            yield node

    def network(self, max_cells: int, notices: list[Notice]) -> Network:
        if lacking := [name for name, e in self.entries.items() if not (e.cpd or e.calendar)]:
            raise without_cpds(lacking)
        for name in self.transforms_to_learn:
            message = f"The `transform` of {quoted(name)} has to be learned, so send it in a job."
            raise InvalidInput("invalid_node", message, node=name, option="transform")
        variables = self.stated_variables
        if unknown := [name for name in self.entries if name not in variables]:
            raise InvalidInput(
                "invalid_node",
                f"{listing(unknown)} needs `states`.",
                node=unknown[0],
                option="states",
            )
        network = Network(self.nodes(variables, max_cells, notices)).annotated(self.annotations)
        if self.is_dynamic:
            require_no_masses(network.nodes.values())
        return network.timed(self.timing or Timing()) if self.is_dynamic else network


def _annotations(document: GraphDocument) -> Annotations:
    own = {name: getattr(document, name) for name in NetworkAnnotation.model_fields}
    nodes = {entry.name: found for entry in document.nodes if (found := entry.annotation)}
    return Annotations(network=NetworkAnnotation(**own), nodes=nodes)


def _check_annotated_states(entry: NodeDocument) -> None:
    if entry.annotated_states and (variable := entry.stated_variable).discrete:
        for state in entry.annotated_states:
            state_position(variable, state, f"A title or comment of {quoted(entry.name)}")


def _parents(entry: NodeDocument, by_edges: list[tuple[str, int]]) -> list[tuple[str, int]]:
    named = {lagged_name(*parent): parent for parent in by_edges}
    listed = entry.cpd.parents if entry.cpd else None
    if listed is not None and sorted(listed) != sorted(named):
        lagged = any(lag for _, lag in by_edges) or any("[t-" in name for name in listed)
        raise InvalidInput(
            "wrong_parents",
            f"The `cpd` of {quoted(entry.name)} has the parents {listing(listed) or 'none'}, but "
            f"{'with `lagged_edges`, ' * lagged}`edges` gives it {listing(named) or 'none'}. "
            "They must agree.",
            node=entry.name,
            option="edges",
        )
    return [named[name] for name in listed or named]


def _cells(entry: NodeDocument, variable: Variable, parents: tuple[Variable, ...]) -> int:
    """The cells that a node's `cpd` expands to, counting the zeros that it omits."""
    if entry.cpd is None:
        return 0
    if entry.cpd.family == "table":
        return configurations((*parents, variable))
    inputs = 1 + sum(parent.size or 1 for parent in parents)
    if hidden := len(getattr(entry.cpd, "first_layer", ())):
        return hidden * (inputs + variable.size)
    return inputs * variable.size


def node_of(
    entry: NodeDocument,
    variable: Variable,
    parents: tuple[Variable, ...],
    max_cells: int,
    notices: list[Notice],
) -> Node:
    if entry.calendar:
        return calendar_node(entry.name, entry.calendar)
    family = entry.stated_family or default_family(variable)
    continuous = [parent.name for parent in parents if not parent.discrete]
    if not entry.stated_family and variable.discrete and continuous:
        family = "logistic"
        message = (
            f"{quoted(entry.name)} is logistic, because a table cannot take the continuous "
            f"{listing(continuous)}. If those are states, give them the family `table`."
        )
        notices.append(Notice("family_chosen", message, node=entry.name, option="family"))
    node = Node(variable, parents, family, options=entry.stated_options)
    node = with_cpd_from(node, entry.cpd, max_cells, notices)
    if not (entry.initial or node.most_lag):
        return node
    given, present = entry.initial, {p.name: p for p in parents if not p.lag}
    listed = given.parents if given else None
    if listed and (len(set(listed)) < len(listed) or not present.keys() >= set(listed)):
        message = (
            f"The `initial` of {quoted(entry.name)} has the parents {listing(listed)}, but within "
            f"a step that node has {listing(present) or 'none'}."
        )
        raise InvalidInput("wrong_parents", message, node=entry.name, option="initial")
    own = None if listed is None else [present[name] for name in listed]
    first = initial_node(node, given.family if given else None, own)
    return replace(node, initial=with_cpd_from(first, given, max_cells, notices))


def with_cpd_from(
    node: Node, given: CpdDocument | None, max_cells: int, notices: list[Notice]
) -> Node:
    kind = family_of(node)
    kind.options_of(node)
    kind.check(node, max_cells)
    return node.with_cpd(kind.cpd_type.from_document(node, given, notices)) if given else node


def cpd_document(cpd: CPD) -> Json:
    return {"family": cpd.family, "parents": list(cpd.parent_names), **cpd.document()}


def node_document(node: Node) -> Json:
    """A node as JSON, without its `cpd`."""
    states: dict[str, Any] = (
        {"states": list(node.variable.states)} if node.variable.discrete else {}
    )
    if node.variable.binned:
        states["bins"] = list(node.variable.cuts)
    if node.variable.ordered:
        states["ordered"] = True
    if node.variable.transform:
        states["transform"] = transform_document(node.variable.transform)
    if node.variable.mass_of:
        states["mass_of"] = node.variable.mass_of
    return {"name": node.name, **states, "family": node.family, **node.options.document()}


def node_entry(network: Network, node: Node) -> Json:
    """A node as the network's document lists it, without its `cpd`."""
    return node_document(node) | stated(network.annotations.of(node.name))


def cpd_fields(network: Network, name: str) -> Json:
    initial = {"initial": cpd_document(own)} if (own := network.initials.get(name)) else {}
    return {"cpd": cpd_document(network.cpds[name]), **initial}


def dynamic_fields(network: Network) -> Json:
    if network.timing is None:
        return {}
    timing = network.timing.model_dump(exclude_defaults=True)
    return {"lagged_edges": [*map(list, network.lagged_edges)], "timing": timing}


def usage_fields(usage: Usage) -> Json:
    missing: Json = {"missing": list(usage.missing)} if usage.missing else {}
    return missing | ({"target": usage.target} if usage.target else {})


def network_document(network: Network, usage: Usage = PLAIN_USAGE, cpds: bool = True) -> Json:
    """A whole network as JSON. `lazy_network_document` gives the same in constant memory."""
    advice = "The network is too large to be copied. Send its `nodes` and `edges` without CPDs."
    afford(whole_size(network, cpds).as_text, advice)
    nodes = [node_entry(network, node) for node in network.nodes.values()]
    for entry in nodes if cpds else ():
        entry |= cpd_fields(network, entry["name"])
    edges = [[parent, child] for child, its in network.parents.items() for parent in its]
    return {
        "format_version": FORMAT,
        **stated(network.annotations.network),
        "nodes": nodes,
        "edges": edges,
        **dynamic_fields(network),
        **usage_fields(usage),
    }
