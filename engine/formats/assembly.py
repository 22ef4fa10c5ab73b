"""Turns what any reader found into a network. Every check that formats share is here."""

from collections import Counter
from collections.abc import Mapping
from graphlib import CycleError, TopologicalSorter
from typing import NamedTuple

import numpy as np

from engine.cpd.base import Node
from engine.cpd.checks import about_node
from engine.cpd.documents import row_name
from engine.cpd.table import Table, TableFamily, normalised
from engine.errors import InvalidInput, Notice, listing, quoted, suggestion
from engine.formats.draft import (
    Declaration,
    Definition,
    Draft,
    DraftRows,
    FileFault,
    FileLimits,
    at,
)
from engine.formats.notes import decoded
from engine.formats.reading_cost import afford_contents
from engine.formats.restoring import restored_annotations, restored_nodes
from engine.formats.usage import Usage
from engine.graph.dag import topological_order
from engine.network import Network
from engine.variables import Variable, configurations

MOST_TABLE_PARENTS = 64
"""Parents of one state add no cells, so the limit on cells does not bound them."""


class Imported(NamedTuple):
    network: Network
    usage: Usage
    notices: list[Notice]


def assembled(draft: Draft, characters: int) -> Imported:
    """Validate a draft and build its network. characters: the file's length, to bound cells."""
    notes = decoded(draft.notes)
    afford_contents(characters, states := sum(len(each.states) for each in draft.declarations))
    variables = _variables(draft)
    definitions = _definitions(draft, variables)
    tables, room = {}, characters + draft.limits.cells
    families = ([each.name, *each.parents] for each in definitions.values() if not each.compact)
    sizes = (configurations(variables[name] for name in family) for family in families)
    cells = sum(size for size in sizes if size <= draft.limits.cells)
    afford_contents(characters, states, min(cells, room))
    for name, definition in definitions.items():
        with about_node(name), at(definition.line):
            node = Node(variables[name], tuple(variables[p] for p in definition.parents))
            cpd = definition.compact(node) if definition.compact else None
            if cpd is None:
                room -= _cells(node, definition.line, room, draft.limits)
                cpd = _table(node, definition.rows(node), draft.notices)
            tables[name] = Node.of(cpd)
    nodes = {name: tables[name] for name in variables}
    annotations = restored_annotations(draft, nodes, notes)
    if draft.notes:
        with at(draft.notes.line):
            nodes = restored_nodes(nodes, notes, draft.notes.line, draft.notices)
    target = notes.target
    if target is not None and not (target in nodes and nodes[target].variable.discrete):
        message = f"The file was edited after its export, and has lost its target {quoted(target)}."
        draft.notices.append(Notice("notes_outdated", message, node=target))
        target = None
    network = Network.unchecked(nodes.values()).annotated(annotations)
    return Imported(network, Usage(notes.missing, target), draft.notices)


def check_states(name: str, count: int, line: int, limits: FileLimits) -> None:
    if count > limits.states:
        message = f"{quoted(name)} has {count:,} states; the limit is {limits.states:,} "
        raise FileFault(
            line, message + "(max_states).", "too_many_states", node=name, option="max_states"
        )


def check_nodes(count: int, line: int, limits: FileLimits) -> None:
    if count > limits.nodes:
        message = f"The file has {count:,} nodes; the limit is {limits.nodes:,} (max_columns)."
        raise FileFault(line, message, "too_many_nodes", option="max_columns")


def _variables(draft: Draft) -> dict[str, Variable]:
    if not draft.declarations:
        raise FileFault(1, "The file declares no nodes.")
    check_nodes(len(draft.declarations), draft.declarations[-1].line, draft.limits)
    variables: dict[str, Variable] = {}
    for declared in draft.declarations:
        if declared.name in variables:
            raise FileFault(
                declared.line, f"{quoted(declared.name)} is declared twice.", node=declared.name
            )
        variables[declared.name] = _variable(declared, draft.limits)
    return variables


def _variable(declared: Declaration, limits: FileLimits) -> Variable:
    name, states, line = declared.name, tuple(s.strip() for s in declared.states), declared.line
    check_states(name, len(states), line, limits)
    if not name:
        raise FileFault(line, "A node has no name.")
    if not states and not declared.continuous:
        raise FileFault(line, f"{quoted(name)} has no states.", node=name)
    if not all(states):
        raise FileFault(line, f"A state of {quoted(name)} has no name.", node=name)
    with about_node(name), at(line):
        return Variable(name, states, declared.cuts)


def _definitions(draft: Draft, variables: Mapping[str, Variable]) -> dict[str, Definition]:
    definitions: dict[str, Definition] = {}
    for definition in draft.definitions:
        name, line = definition.name, definition.line
        for member, uses in Counter([name, *definition.parents]).items():
            if member not in variables:
                message = f"{quoted(member)} is not declared. {suggestion(member, variables)}"
                raise FileFault(line, message, node=member)
            if uses > 1:
                raise FileFault(
                    line, f"The table of {quoted(name)} names {quoted(member)} twice.", node=name
                )
        if definitions.setdefault(name, definition) is not definition:
            raise FileFault(line, f"{quoted(name)} has a second table.", node=name)
    if lacking := [each for each in draft.declarations if each.name not in definitions]:
        names = listing([each.name for each in lacking])
        raise FileFault(
            lacking[0].line,
            f"The file has no table for {names}. Is it whole?",
            node=lacking[0].name,
        )
    parents = {name: definition.parents for name, definition in definitions.items()}
    try:
        TopologicalSorter(parents).prepare()
    except CycleError as cycle:
        with at(definitions[cycle.args[1][0]].line):
            topological_order(parents)
    return definitions


def _cells(node: Node, line: int, room: int, limits: FileLimits) -> int:
    TableFamily.check(node, limits.cells)
    if len(node.parents) > MOST_TABLE_PARENTS:
        message = f"The table of {quoted(node.name)} has over {MOST_TABLE_PARENTS} parents."
        raise FileFault(line, message, "table_too_large", option="max_table_cells")
    if (cells := configurations(node.members)) > room:
        raise too_many_cells(node.name, line, limits)
    return cells


def too_many_cells(name: str, line: int, limits: FileLimits) -> FileFault:
    message = (
        f"With {quoted(name)}, the tables hold over {limits.cells:,} more cells than the file "
        "lists; that is the limit (max_table_cells)."
    )
    return FileFault(line, message, "table_too_large", option="max_table_cells")


def _table(node: Node, rows: DraftRows, notices: list[Notice]) -> Table:
    p = rows.p
    if len(wrong := np.flatnonzero(~((p >= 0) & (p < 1e100)))):
        row = int(wrong[0]) // node.variable.size
        message = f"The row of {quoted(node.name)} {row_name(node.parents, row)} holds "
        raise FileFault(rows.line_of(row), f"{message}{p.flat[wrong[0]]:g}, not a probability.")
    try:
        p = np.ascontiguousarray(normalised(node.variable, node.parents, p, notices))
    except InvalidInput as error:
        worst = int(np.abs(p.sum(1) - 1).argmax())
        raise FileFault(rows.line_of(worst), error.message, error.code) from None
    alpha = None
    if rows.experience is not None and (rows.experience > 0).any():
        alpha = p * rows.experience.clip(0, 1e150)[:, None]
    return Table(node.variable, node.parents, p, alpha=alpha)
