"""Adding, removing and merging a node's states."""

from collections.abc import Callable, Mapping
from dataclasses import replace

import numpy as np

from engine.cpd.base import Node
from engine.cpd.documents import Json, row_name
from engine.cpd.lags import initial_node
from engine.cpd.reshaping import Sources, source_rows
from engine.edits.averaging import joint_of, marginalised, require_static, shares_within
from engine.edits.changes import AddState, RemoveState
from engine.edits.editing import (
    Editing,
    about_field,
    position_of_state,
    require_own_states,
    require_states,
)
from engine.edits.nodes import (
    cannot_edit,
    cpd_of,
    moved,
    over_members,
    probabilities,
    require_room,
    with_family_options,
    with_fixed,
    with_probabilities,
)
from engine.edits.parameters import read_entry, without_statistics
from engine.errors import InvalidInput, quoted, suggestion
from engine.formats.document import with_cpd_from
from engine.variables import Variable, configurations

_GIVE_IT = "Give its new CPD in `cpds`."
_GIVE_LIKE = "Name in `like` a state that the new one resembles, or give the CPD in `cpds`."

Derive = Callable[[Node, Node], Node]
"""From a node, and the same in its new shape, to that with a CPD."""


def add_state(editing: Editing, change: AddState) -> None:
    node = editing.node(change.node)
    old = node.variable
    require_states(old, "state")
    require_own_states(node)
    if old.binned:
        advice = "Fit it again with other cut points."
        raise cannot_edit(node, "has bins, which already hold every number", advice)
    if old.size >= editing.limits.max_states:
        message = f"{quoted(old.name)} can have {editing.limits.max_states:,} states (max_states)."
        raise InvalidInput("too_many_states", message, option="state")
    at = old.size if change.before is None else position_of_state(old, change.before, "before")
    like = None if change.like is None else position_of_state(old, change.like, "like")
    with about_field("state"):
        new = replace(old, states=(*old.states[:at], change.state, *old.states[at:]))
    states = [*range(at), like or 0, *range(at, old.size)]

    def as_parent(child: Node, shaped: Node) -> Node:
        sources = {own.name: states for own in child.parents if own.node == old.name}
        if like is not None:
            return _picked(editing, child, shaped, sources)
        if (table := cpd_of(child).table) is None:
            raise cannot_edit(child, f"is {child.family}, so it has no average row", _GIVE_LIKE)
        require_static(editing, child, _GIVE_LIKE)
        require_room(editing, shaped)
        others = [parent for parent in child.parents if parent != old]
        groups = source_rows(others, child.parents, {})
        shares = shares_within(joint_of(editing, child, child.parents, _GIVE_LIKE), groups)
        means = np.zeros((configurations(others), child.variable.size))
        np.add.at(means, groups, shares[:, None] * table.p)
        p = table.p[source_rows(child.parents, shaped.parents, sources)]
        added = source_rows([new], shaped.parents, {}) == at
        p[added] = means[source_rows(others, shaped.parents, {})[added]]
        return with_probabilities(editing, shaped, p)

    def itself(own: Node, shaped: Node) -> Node:
        p = probabilities(editing, own, _GIVE_IT) * (1 - change.p)
        return with_probabilities(editing, shaped, np.insert(p, at, change.p, 1))

    _restate(editing, node, new, as_parent, itself, change.cpds, fixed=change.p > 0)


def remove_state(editing: Editing, change: RemoveState) -> None:
    node = editing.node(change.node)
    old, at = node.variable, position_of_state(node.variable, change.state, "state")
    require_own_states(node)
    into = None if change.into is None else position_of_state(old, change.into, "into")
    if old.size == 1:
        raise cannot_edit(node, "has no other state", "Use `remove_node`.")
    if into == at:
        raise InvalidInput("invalid_request", "`into` must be another state.", option="into")
    kept = [state for state in range(old.size) if state != at]
    if old.binned:
        node, new = _with_merged_bins(editing, node, at, into)
    else:
        new = replace(old, states=tuple(old.states[state] for state in kept))

    def as_parent(child: Node, shaped: Node) -> Node:
        names = [own.name for own in child.parents if own.node == old.name]
        if into is None:
            return _picked(editing, child, shaped, dict.fromkeys(names, kept))
        merged = [kept.index(into if state == at else state) for state in range(old.size)]
        return marginalised(editing, child, shaped, dict.fromkeys(names, merged), _GIVE_IT)

    def itself(own: Node, shaped: Node) -> Node:
        if into is None and (cpd := cpd_of(own).given_states(new, kept)):
            return shaped.with_cpd(cpd)
        before = probabilities(editing, own, _GIVE_IT)
        p = np.ascontiguousarray(before[:, kept])
        if into is not None:
            p[:, kept.index(into)] += before[:, at]
        if not (totals := p.sum(1, keepdims=True)).all():
            row = row_name(own.parents, int(totals.argmin()))
            advice = "Merge it `into` another, or set that row first."
            raise cannot_edit(own, f"is always {quoted(old.states[at])} {row}", advice)
        return with_probabilities(editing, shaped, p / totals)

    _restate(editing, node, new, as_parent, itself, change.cpds)


def _with_merged_bins(
    editing: Editing, node: Node, at: int, into: int | None
) -> tuple[Node, Variable]:
    old = node.variable
    if into is None or abs(into - at) != 1:
        with about_field("into"):
            advice = "Merge this one `into` a neighbour."
            raise cannot_edit(node, "has bins, which must hold every number", advice)
    low = min(at, into)
    new = Variable.of_bins(old.name, old.cuts[:low] + old.cuts[low + 1 :])
    if new.cuts and old.states != Variable.of_bins(old.name, old.cuts).states:
        new = replace(new, states=old.states[:at] + old.states[at + 1 :])
    if within := node.options.within_bins:
        pair, shares = within[low : low + 2], np.ones(2)
        if editing.network.timing is None:
            shares = joint_of(editing, node, [old], _GIVE_IT)[low : low + 2] + 1e-12
        # Each bin's quantiles are evenly spaced over its own share of the two.
        middle = shares[0] / shares.sum()
        levels = np.r_[np.linspace(0, middle, len(pair[0])), np.linspace(middle, 1, len(pair[1]))]
        spaced = np.linspace(0, 1, max(map(len, pair)))
        both = np.interp(spaced, levels, [*pair[0], *pair[1]]).tolist() if len(levels) else []
        update = {"within_bins": [*within[:low], both, *within[low + 2 :]]}
        node = replace(node, options=node.options.model_copy(update=update))
    return node, replace(new, ordered=old.ordered)


def _picked(editing: Editing, node: Node, shaped: Node, sources: Sources) -> Node:
    """Each state of a parent acts as an old one."""
    if changed := moved(editing, node, shaped, sources):
        return changed
    p = probabilities(editing, node, _GIVE_IT)
    require_room(editing, with_family_options(replace(shaped, family="table"), {}))
    rows = source_rows(node.parents, shaped.parents, sources)
    return with_probabilities(editing, shaped, p[rows])


def _restate(
    editing: Editing,
    node: Node,
    new: Variable,
    as_parent: Derive,
    itself: Derive,
    given: Mapping[str, Json],
    fixed: bool = False,
) -> None:
    """Gives `node` the states of `new`, in every CPD that it is in."""
    family = {own.name: own for own in (*editing.children(node.name), node)}
    keys = [*family, *(f"{name}[0]" for name, own in family.items() if own.initial)]
    for key in sorted(given.keys() - keys):
        message = f"The CPD of {quoted(key)} does not change. {suggestion(key, keys)}"
        raise InvalidInput("unknown_node", message, node=key, option="cpds")

    def restated(own: Node, key: str, owner: Node | None = None) -> Node:
        whole = own.over({new.name: new})
        if key in given:
            with about_field(f"cpds.{key}"):
                return _stated(editing, whole, given[key], owner)
        if whole.parents != own.parents:
            own = as_parent(own, over_members(own, own.variable, whole.parents))
        if own.name == new.name:
            own = itself(own, over_members(own, new, own.parents))
        return own

    changed = []
    for name, own in family.items():
        found = restated(own, name)
        first = own.initial and restated(own.initial, f"{name}[0]", found)
        stated = name in given or f"{name}[0]" in given or (fixed and name == new.name)
        changed.append(replace(with_fixed(found) if stated else found, initial=first))
    editing.put(changed)


def _stated(editing: Editing, node: Node, document: Json, owner: Node | None) -> Node:
    """owner: the node whose `initial` it is."""
    cpd = read_entry({"name": node.name, "cpd": document}).cpd
    assert cpd is not None
    if cpd.parents is not None and sorted(cpd.parents) != sorted(node.parent_names):
        message = f"Here {quoted(node.name)} keeps its parents. `set_cpd` can change them."
        raise InvalidInput("wrong_parents", message, node=node.name)
    by_name = {parent.name: parent for parent in node.parents}
    parents = [by_name[name] for name in cpd.parents or by_name]
    if owner:
        shaped = initial_node(owner, cpd.family, parents)
    elif cpd.family == node.family:
        shaped = over_members(node, node.variable, parents)
    else:
        shaped = with_family_options(replace(node, family=cpd.family, parents=tuple(parents)), {})
    most = editing.limits.max_table_cells
    return without_statistics(with_cpd_from(shaped.with_cpd(None), cpd, most, editing.notices))
