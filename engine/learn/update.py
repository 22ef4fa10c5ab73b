"""Learning from new rows alone: a fitted network's statistics stand in for the old ones."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from engine.arrays import Floats
from engine.cpd.base import CPD, Node
from engine.cpd.gaussian import Gaussian
from engine.cpd.moments import Moments
from engine.cpd.options import Prior
from engine.cpd.registry import FAMILIES
from engine.cpd.table import Table
from engine.errors import InvalidInput, quoted
from engine.learn.task import Task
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
    tables = [cpd for cpd in base.cpds.values() if isinstance(cpd, Table)]
    if prior is None and any(table.alpha is not None for table in tables):
        prior = Prior("graph", 0.0)
    elif prior is not None and prior.kind == "graph":
        prior = replace(prior, strength=0.0)
    nodes, earlier = [], {}
    for name, node in base.nodes.items():
        if not node.options.fixed:
            *parents, variable = (variables[member] for member in node.member_names)
            node = replace(node, variable=variable, parents=tuple(parents))
            FAMILIES[node.family].check(node, max_cells)
            node, statistics = _grown(node, base.cpds[name])
            earlier[name] = statistics * decay
        nodes.append(node)
    return Task(nodes, prior, earlier=earlier)


def _grown(node: Node, cpd: CPD) -> tuple[Node, Any]:
    """The node, which may have more states than `cpd`, with a start and the old statistics."""
    if isinstance(cpd, Table) and (cpd.counts is not None or cpd.alpha is not None):

        def table(array: Floats) -> Floats:
            return _padded(array.ravel(), cpd.members, node.members).reshape(-1, node.variable.size)

        counts = table(np.zeros_like(cpd.p) if cpd.counts is None else cpd.counts)
        virtual = None if cpd.alpha is None else np.maximum(table(cpd.alpha) - counts, 0)
        p = table(cpd.p)
        if p.shape != cpd.p.shape:
            p = p + 1e-3 * (table(np.ones_like(cpd.p)) == 0)
            p /= p.sum(1, keepdims=True)
        return node.with_cpd(Table(node.variable, node.parents, p, alpha=virtual)), counts
    if isinstance(cpd, Gaussian) and (seen := cpd.moments):
        old, new = cpd.discrete_parents, node.discrete_parents
        moments = Moments(*(_padded(each, old, new) for each in (seen.n, seen.mean, seen.scatter)))
        options = node.options.model_copy(update={"prior": cpd.prior})
        return replace(node, cpd=cpd if old == new else None, options=options), moments
    if isinstance(cpd, Table | Gaussian):
        why = (
            "was not fitted here and has no counts. Use the method `bayesian` with a `graph` prior"
        )
    else:
        why = f"is {cpd.family}, which keeps no summary of its rows. Fit it again on all of them"
    raise InvalidInput("cannot_update", f"{quoted(node.name)} {why}, or make it `fixed`.")


def _padded(array: Floats, old: Sequence[Variable], new: Sequence[Variable]) -> Floats:
    """The first axis runs over the joint states of `old`; add zeros for those of `new`."""
    # Axes of one state are left out, as numpy allows only so many.
    sizes = [(a.size, b.size) for a, b in zip(old, new, strict=True) if b.size > 1]
    rest = array.shape[1:]
    grown = np.zeros((*(size for _, size in sizes), *rest))
    shape = tuple(size for size, _ in sizes)
    grown[tuple(map(slice, shape))] = array.reshape(shape + rest)
    return grown.reshape(-1, *rest)
