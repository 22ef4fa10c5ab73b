"""A node in another shape, and CPDs that follow it."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import replace

from pydantic import BaseModel

from engine.arrays import Floats
from engine.cost import Cost, afford
from engine.cpd.base import CPD, Node
from engine.cpd.documents import Json
from engine.cpd.expansion import expanded
from engine.cpd.options import NodeOptions
from engine.cpd.registry import family_of
from engine.cpd.reshaping import Sources
from engine.cpd.table import Table
from engine.edits.editing import Editing
from engine.errors import InvalidInput, quoted
from engine.variables import Variable, configurations

GIVE_A_CPD = "Give `set_cpd` a `cpd` with the `parents` that it should have."


def split_lag(name: str) -> tuple[str, int]:
    """The node and the lag in a name such as `Rain[t-1]`."""
    found = re.fullmatch(r"(?s)(.+)\[t-([1-9][0-9]{0,8})\]", name)
    return (found[1], int(found[2])) if found else (name, 0)


def cpd_of(node: Node) -> CPD:
    assert node.cpd is not None
    return node.cpd


def cannot_edit(node: Node, why: str, advice: str) -> InvalidInput:
    return InvalidInput("cannot_edit", f"{quoted(node.name)} {why}. {advice}", node=node.name)


def options_over(
    options: Json, names: Mapping[str, str], states: Mapping[str, Mapping[str, str]]
) -> Json:
    """A node's options under its members' new names and labels. One that these lack is gone.

    states: by the old name of each member that has any.
    """
    changed = dict(options)
    if isinstance(labels := options.get("additive_labels"), list):
        changed["additive_labels"] = [names[name] for name in labels if name in names] or None
    if off := options.get("off"):
        kept = ((name, own) for name, own in off.items() if own in states.get(name, ()))
        changed["off"] = {names[name]: states[name][own] for name, own in kept} or None
    prior = options.get("prior")
    prior = prior.model_dump() if isinstance(prior, BaseModel) else prior
    if isinstance(prior, dict) and (means := prior.get("coefficients")):
        known = {
            f"{name}={old}": f"{names[name]}={new}"
            for name, its in states.items()
            for old, new in its.items()
        } | dict(names)
        means = {known[name]: mean for name, mean in means.items() if name in known}
        changed["prior"] = prior | {"coefficients": means}
    return changed


def with_family_options(node: Node, own: Json) -> Node:
    """In place of those that it has."""
    shared = {name: getattr(node.options, name) for name in NodeOptions.model_fields}
    node = replace(node, options=NodeOptions(**shared, **own))
    stated = node.options.of_family
    parsed = {name: value for name, value in family_of(node).options_of(node) if name in stated}
    return replace(node, options=NodeOptions(**shared, **parsed))


def over_members(node: Node, variable: Variable, parents: Sequence[Variable]) -> Node:
    """Without a CPD, and without the options about members or states that are gone."""
    members = (*parents, variable)
    names = {own.name: own.name for own in members}
    states = {own.name: {state: state for state in own.states} for own in members}
    for label in (own for own in parents if own.discrete and node.options.prior):
        del states[label.name][label.states[0]]  # It has no coefficient.
    shaped = replace(node, variable=variable, parents=tuple(parents), cpd=None)
    return with_family_options(shaped, options_over(node.options.of_family, names, states))


def require_room(editing: Editing, node: Node) -> None:
    family_of(node).check(node.with_cpd(None), editing.limits.max_table_cells)


def moved(editing: Editing, node: Node, shaped: Node, sources: Sources) -> Node | None:
    """`shaped` with the parameters of `node`, if its family can carry them over."""
    require_room(editing, shaped)
    cpd = cpd_of(node).with_parents(shaped, sources)
    return shaped.with_cpd(cpd) if cpd else None


def probabilities(editing: Editing, node: Node, advice: str) -> Floats:
    """(configurations, states): a discrete node's CPD as a table."""
    if table := cpd_of(node).table:
        return table.p
    cells = configurations(node.members)
    if node.continuous_parents or not node.variable.discrete:
        raise cannot_edit(node, f"is {node.family}, and would not be after this change", advice)
    if cells > editing.limits.max_table_cells:
        raise cannot_edit(node, "would become a table of more than max_table_cells", advice)
    afford(Cost(1e-8 * cells * cpd_of(node).weights_read, 32 * cells), advice)
    message = f"{quoted(node.name)} is now a table, since no {node.family} CPD holds the result."
    editing.warn("family_changed", message, node.name)
    return expanded(cpd_of(node))


def with_probabilities(editing: Editing, shaped: Node, p: Floats) -> Node:
    node = with_family_options(replace(shaped, family=Table.family), {})
    require_room(editing, node)
    return node.with_cpd(Table(node.variable, node.parents, p))


def with_fixed(node: Node, fixed: bool = True) -> Node:
    return replace(node, options=node.options.model_copy(update={"fixed": fixed}))
