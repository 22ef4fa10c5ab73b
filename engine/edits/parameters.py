"""Changes that state a node's numbers. They make it `fixed`, so that no fit undoes them."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import TypeVar

import numpy as np

from engine.arrays import Flags, Floats
from engine.cpd.base import Node
from engine.cpd.documents import Json, row_name
from engine.cpd.registry import option_fields
from engine.cpd.score_gaussian import regression_of, with_regression
from engine.cpd.table import ROUNDING, normalised
from engine.data import Layout
from engine.edits.changes import SetCpd, SetFixed, SetRow
from engine.edits.editing import Editing, about_field, position_of_state
from engine.edits.nodes import (
    cannot_edit,
    cpd_of,
    over_members,
    split_lag,
    with_fixed,
    with_probabilities,
)
from engine.errors import InvalidInput, quoted, suggestion
from engine.formats.document import cpd_document, node_of
from engine.formats.node_document import NodeDocument, parsed_node
from engine.labels import Matcher
from engine.shapes import validated
from engine.timing.options import MOST_LAG
from engine.variables import Variable

T = TypeVar("T")


def set_row(editing: Editing, change: SetRow) -> None:
    node = _editable(editing, change.node)
    if not change.initial:
        node = _with_row(editing, node, change)
    elif node.initial:
        node = replace(node, initial=_with_row(editing, node.initial, change))
    else:
        message = f"{quoted(node.name)} has no `initial`: one CPD serves for all its rows."
        raise InvalidInput("invalid_request", message, option="initial")
    editing.put([with_fixed(node)])


def _editable(editing: Editing, name: str) -> Node:
    if (node := editing.node(name)).options.calendar:
        raise cannot_edit(node, "is a part of the `calendar`", "The time gives its state.")
    return node


def _with_row(editing: Editing, node: Node, change: SetRow) -> Node:
    table, regression = cpd_of(node).table, regression_of(cpd_of(node))
    if not (table or regression):
        raise cannot_edit(node, f"is {node.family}, which has no rows", "Use `set_cpd`.")
    takes = ["p"] if table else ["intercept", "coefficients", "sd"]
    stated = [f for f in ("p", "intercept", "coefficients", "sd") if getattr(change, f) is not None]
    if (foreign := [field for field in stated if field not in takes]) or not stated:
        message = f"A row of the {node.family} node {quoted(node.name)} takes "
        message += " or ".join(f"`{field}`" for field in takes) + "."
        raise InvalidInput("invalid_request", message, option=(foreign or takes)[0])
    if table:
        p, rows = table.p.copy(), _matching(node.parents, change.given)
        with about_field("p"):
            p[rows] = _with_p(node, p, rows, change.p or {})
            p = np.where(
                rows[:, None], normalised(node.variable, node.parents, p, editing.notices), p
            )
        return with_probabilities(editing, node, p)
    assert regression is not None
    parameters = regression.parameters.copy()
    rows = _matching(regression.discrete_parents, change.given)
    slopes = _placed(regression.continuous_parents, change.coefficients or {}, "coefficients")
    values = {0: change.intercept, -1: change.sd} | {1 + at: own for at, own in slopes.items()}
    for column, value in values.items():
        if value is not None:
            parameters[rows, column] = value
    return node.with_cpd(with_regression(node, parameters))


def _placed(variables: Sequence[Variable], values: Mapping[str, T], option: str) -> dict[int, T]:
    names, found = [variable.name for variable in variables], {}
    matcher = Matcher(names)
    for name, value in values.items():
        if (at := matcher.find(name)) is None or at in found:
            fault = f". {suggestion(name, names)}" if at is None else " twice."
            message = f"`{option}` cannot name {quoted(name)}{fault}"
            raise InvalidInput("unknown_parent", message, option=option)
        found[at] = value
    return found


def _matching(labels: Sequence[Variable], given: Mapping[str, str]) -> Flags:
    every = Layout(labels).every_row()
    rows = np.ones(every.rows, np.bool_)
    for at, state in _placed(labels, given, "given").items():
        rows &= every.column(labels[at].name) == position_of_state(labels[at], state, "given")
    return rows


def _with_p(node: Node, p: Floats, rows: Flags, stated: Mapping[str, float]) -> Floats:
    """The chosen rows. The states that are not named share the rest as they did before."""
    places = [position_of_state(node.variable, state, "p") for state in stated]
    if len(set(places)) < len(places):
        raise InvalidInput("duplicate_state", "`p` names one state twice.")
    others = np.setdiff1d(np.arange(node.variable.size), places)
    new, rest = p[rows], max(1 - sum(stated.values()), 0.0)
    weights = new[:, others] if len(others) > 1 else np.ones((len(new), len(others)))
    totals = weights.sum(1, keepdims=True)
    if len(others) and rest > ROUNDING and not totals.all():
        row = row_name(node.parents, int(np.flatnonzero(rows)[totals.argmin()]))
        raise InvalidInput(
            "row_sum",
            f"In the row of {quoted(node.name)} {row}, the other states have no probability to "
            f"scale up to the remaining {rest:.6g}. Name them in `p`.",
        )
    new[:, others] = (rest if rest > 1e-12 else 0.0) * (weights / np.where(totals, totals, 1.0))
    new[:, places] = list(stated.values())
    return new


def set_cpd(editing: Editing, change: SetCpd) -> None:
    node, options = _editable(editing, change.node), change.model_extra or {}
    for name in sorted(options.keys() - option_fields().keys()):
        message = f"{quoted(name)} is no option of a family. {suggestion(name, option_fields())}"
        raise InvalidInput("invalid_request", message, option=name)
    given = read_entry({"name": node.name, "cpd": change.cpd}).cpd
    assert given is not None
    parents = node.parents if given.parents is None else parents_named(editing, given.parents)
    kept = over_members(node, node.variable, parents).options.document()
    if given.family != node.family:
        kept = {name: value for name, value in kept.items() if name not in option_fields()}
    first = change.initial
    if first is None and node.initial and (any(p.lag for p in parents) or not node.most_lag):
        first = cpd_document(cpd_of(node.initial))
    entry = read_entry({"name": node.name, "cpd": change.cpd, "initial": first} | kept | options)
    editing.put([with_fixed(stated_node(editing, entry, node.variable, parents))])


def set_fixed(editing: Editing, change: SetFixed) -> None:
    node = with_fixed(_editable(editing, change.node), change.fixed)
    editing.network = editing.network.with_options({node.name: node.options})
    editing.same_distribution = False


def read_entry(entry: Json) -> NodeDocument:
    return validated(type(parsed_node({"name": "node"})), entry, "node")


def parents_named(editing: Editing, names: Sequence[str]) -> tuple[Variable, ...]:
    """As a CPD lists them, such as `Rain[t-1]`."""
    nodes = editing.network.nodes
    pairs = ((name, 0) if name in nodes else split_lag(name) for name in names)
    return tuple(lagged_parent(editing, editing.node(n, "cpd.parents"), lag) for n, lag in pairs)


def lagged_parent(editing: Editing, node: Node, lag: int) -> Variable:
    if lag and editing.network.timing is None:
        raise editing.base.not_dynamic("lag")
    if lag > MOST_LAG:
        raise InvalidInput("invalid_request", f"A lag is at most {MOST_LAG}.", option="cpd.parents")
    return node.variable.lagged(lag)


def stated_node(
    editing: Editing, entry: NodeDocument, variable: Variable, parents: tuple[Variable, ...]
) -> Node:
    """With the numbers of `entry`, but not its counts, which may be those of other numbers."""
    if entry.initial and editing.network.timing is None:
        raise editing.base.not_dynamic("initial")
    try:
        node = node_of(entry, variable, parents, editing.limits.max_table_cells, editing.notices)
    except InvalidInput as error:
        error.option = error.option if error.option in entry.model_fields_set else "cpd"
        raise
    first = node.initial and node.initial.cpd and without_statistics(node.initial)
    return replace(without_statistics(node), initial=first or node.initial)


def without_statistics(node: Node) -> Node:
    return node.with_cpd(cpd_of(node).with_parents(node, {}) or node.cpd)
