"""The distribution of the measured nodes alone, as a network without latent ones.

An identified effect is a function of that distribution. A fit with latent nodes only approximates
it, by as many states as they were given and from wherever EM started. So it is fitted directly:
each node that has a hidden cause, given its pillow.
"""

import math
from collections.abc import Iterable
from functools import partial

from engine.causal.identification.diagram import Diagram
from engine.cpd.base import Node
from engine.cpd.options import NodeOptions, Prior
from engine.cpd.registry import default_family
from engine.data import Batch, Mapped, Source
from engine.errors import InvalidInput
from engine.learn.complete import fit_complete
from engine.learn.iterative.em import EmOptions, fit_em
from engine.learn.task import Task
from engine.network import Network
from engine.steps import Steps

_MOST_CELLS, _MOST_NODES = 20_000, 1000


def observed_nodes(network: Network) -> list[Node] | None:
    """Without CPDs, unless fixed. None where a pillow is too large to learn from rows."""
    diagram, known = Diagram.of(network), network.layout.by_name
    nodes, cells = [], 0.0
    for name, node in network.nodes.items():
        if name in diagram.hidden:
            continue
        if diagram.hidden.isdisjoint(node.parent_names):
            nodes.append(node if node.options.fixed else node.with_cpd(None))
            continue
        if node.variable.mass_of or node.variable.masses:
            return None
        parents = tuple(known[own] for own in diagram.pillows[name])
        cells += math.prod(own.size or 1 for own in (*parents, node.variable))
        of_numbers = node.variable.discrete and not all(own.discrete for own in parents)
        family = "logistic" if of_numbers else default_family(node.variable)
        family = node.family if node.family in ("additive", "neural") else family
        options = NodeOptions(missingness_of=node.options.missingness_of)
        nodes.append(Node(node.variable, parents, family, options=options))
    return nodes if cells <= _MOST_CELLS else None


def has_hidden_causes_of_effects(network: Network) -> bool:
    """Under latent nodes alone, as in a mixture, every effect is zero."""
    if not any(own.options.latent and not own.options.auxiliary for own in network.nodes.values()):
        return False
    return len(network.nodes) <= _MOST_NODES and any(Diagram.of(network).causes.values())


def fit_observed(
    network: Network, source: Source, prior: Prior | None, gaps: Iterable[str], most_bytes: int
) -> Steps[Network | None]:
    """Fit the distribution of the measured nodes, without the network's latent ones.

    gaps: the columns that have missing cells. None if it cannot be fitted.
    """
    if (nodes := observed_nodes(network)) is None:
        return None
    prior = None if prior is None or prior.kind == "graph" else prior
    task = Task(nodes, prior, most_bytes=most_bytes)
    rows = Mapped(source, partial(Batch.select, layout=task.layout))
    try:
        if task.layout.by_name.keys().isdisjoint(gaps):
            return (yield from fit_complete(task, rows)).network
        return (yield from fit_em(task, rows, EmOptions(restarts=1))).network
    except InvalidInput:
        return None
