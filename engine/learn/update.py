"""Learning from new rows alone: a fitted network's statistics stand in for the old ones."""

from collections.abc import Mapping
from dataclasses import replace

from engine.cpd.base import Node
from engine.cpd.options import Prior
from engine.cpd.registry import family_of
from engine.learn.task import Task, initial_key
from engine.network import Network
from engine.variables import Variable


def continuation(
    base: Network,
    variables: Mapping[str, Variable],
    prior: Prior | None,
    decay: float,
    max_cells: int,
) -> Task:
    """The task whose fit on new rows equals one fit on them and `decay` times the old ones.

    variables: the base's, where new states follow the old. prior: the one it was fitted under.
    A prior that came from CPDs, or with an imported network, is read back as alpha − counts.
    """
    tables = [cpd.table for cpd in base.cpds.values() if cpd.table]
    if prior is None and any(table.alpha is not None for table in tables):
        prior = Prior("graph", 0.0)
    elif prior is not None and prior.kind == "graph":
        prior = replace(prior, strength=0.0)
    nodes, earlier = [], {}

    def continued(node: Node, key: str) -> Node:
        cpd = node.cpd
        assert cpd is not None
        family = family_of(node := node.over(variables))
        family.check(node, max_cells)
        node, statistics = family.continued(node, cpd)
        earlier[key] = statistics * decay
        return node

    for name, node in base.nodes.items():
        if not node.options.fixed:
            node = replace(continued(node, name), initial=node.initial)
        if (first := node.initial) and not node.options.fixed:
            # One that was given and kept has no rows to add to.
            kept = first.cpd and first.cpd.statistics is None and not first.cpd.table
            own = first.over(variables) if kept else continued(first, initial_key(name))
            node = replace(node, initial=own)
        nodes.append(node)
    return Task(nodes, prior, earlier=earlier)
