"""The nodes of a dynamic network: their initial CPDs, and those that the calendar gives."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from engine.cpd.base import Node
from engine.cpd.options import NodeOptions
from engine.cpd.registry import default_family
from engine.cpd.table import Table
from engine.errors import InvalidInput, quoted
from engine.timing.times import CALENDAR_STATES, Calendar
from engine.variables import Variable, configurations

_MOST_INITIAL_CELLS = 100_000


def initial_node(
    node: Node, family: str | None = None, parents: Sequence[Variable] | None = None
) -> Node:
    """The node at a series' first steps, without a CPD.

    By default it has its parents within the step, and the plainest family that takes them.
    """
    variable = node.variable
    if parents is None:
        parents = [parent for parent in node.parents if not parent.lag]
    if family is None:
        tabular = all(parent.discrete for parent in parents)
        tabular &= configurations([*parents, variable]) <= _MOST_INITIAL_CELLS
        family = default_family(variable) if tabular or not variable.discrete else "logistic"
    options: dict[str, Any] = {}
    if family == default_family(Variable(node.name)):
        labels = [parent.name for parent in parents if parent.discrete]
        shifting = node.options.additive_labels if node.family == family else True
        shifting = [name for name in labels if shifting is True or name in (shifting or ())]
        options = {"additive_labels": shifting or None, "min_sd": node.options.min_sd}
    return Node(variable, tuple(parents), family, None, NodeOptions(**options))


def with_parents(node: Node, parents: Sequence[Variable]) -> Node:
    """Without a CPD, and with an initial node if a parent is lagged."""
    linked = replace(node, parents=tuple(parents), cpd=None, initial=None)
    return replace(linked, initial=initial_node(linked)) if linked.most_lag else linked


def calendar_node(name: str, part: Calendar) -> Node:
    """Its table only completes the network: the time gives its state, so it is never scored."""
    variable = Variable(name, CALENDAR_STATES[part])
    table = Table(variable, (), np.full((1, variable.size), 1 / variable.size))
    return Node(
        variable, (), table.family, table, NodeOptions(calendar=part, fixed=True, auxiliary=True)
    )


def require_no_masses(nodes: Iterable[Node]) -> None:
    """Merging normals between steps would smear a point mass over the other values."""
    for node in (node for node in nodes if node.variable.masses):
        message = (
            f"The `transform` of {quoted(node.name)} has point masses, which a dynamic network "
            "does not take. Learn a `quantile` transform with `time`, or give the column bins."
        )
        raise InvalidInput("invalid_node", message, node=node.name, option="transform")
