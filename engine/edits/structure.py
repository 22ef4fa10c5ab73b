"""Changes to edges and nodes."""

from collections.abc import Collection
from dataclasses import replace

from engine.annotations import Annotations
from engine.cpd.base import Node
from engine.cpd.lags import initial_node, require_no_masses
from engine.edits.averaging import marginalised
from engine.edits.changes import AddEdge, AddNode, RemoveEdge, RemoveNode
from engine.edits.editing import Editing
from engine.edits.nodes import (
    GIVE_A_CPD,
    cannot_edit,
    moved,
    over_members,
    with_family_options,
    with_fixed,
)
from engine.edits.parameters import lagged_parent, parents_named, read_entry, stated_node
from engine.errors import InvalidInput, listing, quoted
from engine.formats.document import GraphDocument, network_document
from engine.formats.node_document import NodeDocument
from engine.network_files import checked_graph
from engine.variables import Variable


def add_edge(editing: Editing, change: AddEdge) -> None:
    parent, child = _ends(editing, change)
    if parent in child.parents:
        message = f"{quoted(parent.name)} is already a parent of {quoted(child.name)}."
        raise InvalidInput("duplicate_edge", message, node=child.name, option="parent")
    if child.options.calendar:
        raise cannot_edit(child, "is a part of the `calendar`", "It can have no parents.")
    shaped = replace(child, parents=(*child.parents, parent), cpd=None)
    if parent.discrete and _only_shifts(editing, child):
        labels = [*(child.options.additive_labels or ()), parent.name]
        shaped = with_family_options(shaped, child.options.of_family | {"additive_labels": labels})
    try:
        changed = moved(editing, child, shaped, {})
    except InvalidInput as error:
        if error.code != "wrong_family":
            raise
        changed = None
    if changed is None:
        why = f"is {child.family}, and cannot take the parent {quoted(parent.name)}"
        raise cannot_edit(child, why, GIVE_A_CPD)
    if parent.lag and child.initial is None:
        first = moved(editing, child, initial_node(changed, child.family, child.parents), {})
        changed = replace(changed, initial=first)
    elif parent.lag > max(child.most_lag, 1):
        message = f"The `initial` of {quoted(child.name)} now serves for {parent.lag} steps."
        editing.warn("initial_serves_longer", message, child.name)
    editing.put([changed])


def _only_shifts(editing: Editing, node: Node) -> bool:
    """In a mixture a label only shifts a number, and its quick plan depends on that."""
    above = (editing.network.nodes[parent.node].options for parent in node.parents)
    in_a_mixture = any(own.auxiliary and own.latent for own in above)
    return in_a_mixture and node.family == "gaussian" and node.options.additive_labels is not True


def _ends(editing: Editing, change: AddEdge | RemoveEdge) -> tuple[Variable, Node]:
    parent, child = editing.node(change.parent, "parent"), editing.node(change.child, "child")
    return lagged_parent(editing, parent, change.lag), child


def remove_edge(editing: Editing, change: RemoveEdge) -> None:
    parent, child = _ends(editing, change)
    if parent not in child.parents:
        raise InvalidInput(
            "unknown_edge",
            f"{quoted(parent.name)} is no parent of {quoted(child.name)}, which has "
            f"{listing(child.parent_names) or 'none'}.",
            node=child.name,
            option="parent",
        )
    if parent.mass_of == child.name:
        raise cannot_edit(child, f"needs {quoted(parent.name)} for its point masses", "Keep it.")
    # A number's companion is a part of it, at either end of the edge.
    gate = editing.companion(editing.network.nodes[parent.node])
    gone = {parent.name, *([gate.name] if gate else [])}
    ends = (node for node in (child, editing.companion(child)) if node)
    editing.put([_without(editing, n, gone) for n in ends if not gone.isdisjoint(n.parent_names)])


def _without(editing: Editing, node: Node, gone: Collection[str]) -> Node:
    parents = [parent for parent in node.parents if parent.name not in gone]
    shaped = over_members(node, node.variable, parents)
    changed, first = marginalised(editing, node, shaped, {}, GIVE_A_CPD), node.initial
    if node.most_lag and not changed.most_lag:
        first = None
    elif first and any(name in gone for name in first.parent_names):
        first = _without(editing, first, gone)
    return replace(changed, initial=first)


def add_node(editing: Editing, change: AddNode) -> None:
    editing.require_free(change.node, "node")
    if "name" in (change.model_extra or {}):
        raise InvalidInput("invalid_request", "Its name is `node`. Remove `name`.", option="name")
    fields = change.model_dump(exclude={"op", "node"}, exclude_none=True) | {"name": change.node}
    entry = read_entry(fields)
    if entry.cpd is None and not entry.calendar:
        if not (states := entry.stated_variable.states):
            message = f"{quoted(entry.name)} needs `states` or a `cpd`."
            raise InvalidInput("missing_cpd", message, option="cpd")
        uniform = {"rows": [{"p": dict.fromkeys(states, 1 / len(states))}]}
        entry = read_entry(fields | {"cpd": uniform})
    if entry.calendar and editing.network.timing is None:
        raise editing.base.not_dynamic("calendar")
    if entry.transform_to_learn:
        message = f"The `transform` of {quoted(entry.name)} has to be learned, so it needs a job."
        raise InvalidInput("invalid_node", message, option="transform")
    parents = parents_named(editing, (entry.cpd and entry.cpd.parents) or ())
    node = stated_node(editing, entry, _checked_variable(editing, entry, parents), parents)
    if editing.network.timing is not None:
        require_no_masses([node])
    stated = change.cpd is not None and "fixed" not in fields
    editing.put([with_fixed(node) if stated else node])
    if own := entry.annotation:
        before = editing.network.annotations
        after = Annotations(network=before.network, nodes=before.nodes | {node.name: own})
        editing.network = editing.network.annotated(after)


def _checked_variable(
    editing: Editing, entry: NodeDocument, parents: tuple[Variable, ...]
) -> Variable:
    """The checks of an import, on the graph with this node in it."""
    graph = network_document(editing.network, cpds=False)
    graph["nodes"] = [*(own | {"fixed": False} for own in graph["nodes"]), entry]
    graph["edges"] += [[own.name, entry.name] for own in parents if not own.lag]
    if editing.network.timing is not None:
        graph["lagged_edges"] += [[own.node, entry.name, own.lag] for own in parents if own.lag]
    variables = checked_graph(GraphDocument(**graph), editing.limits).stated_variables
    if entry.name not in variables:
        raise InvalidInput("invalid_node", f"{quoted(entry.name)} needs `states`.", option="states")
    return variables[entry.name]


def remove_node(editing: Editing, change: RemoveNode) -> None:
    node, nodes = editing.node(change.node), editing.network.nodes.values()
    if number := node.variable.mass_of:
        raise cannot_edit(node, f"holds the point masses of {quoted(number)}", "It goes with that.")
    if told := [own.name for own in nodes if own.options.missingness_of == node.name]:
        raise cannot_edit(node, f"has the indicator {listing(told)}", "Remove that first.")
    gate = editing.companion(node)
    removed = {node.name, *([gate.name] if gate else [])}
    if len(removed) == len(nodes):
        raise cannot_edit(node, "is the only node", "Add another first.")
    children = []
    for child in (own for own in nodes if own.name not in removed):
        if gone := {parent.name for parent in child.parents if parent.node in removed}:
            children.append(_without(editing, child, gone))
    if len(children) > 1:
        names = listing([child.name for child in children])
        message = f"What {names} had in common through {quoted(node.name)} is lost with it."
        editing.warn("dependence_lost", message, children[0].name)
    editing.put(children, removed)
