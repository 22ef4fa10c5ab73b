"""The derivative of P(target = state | evidence) by every table entry, from two reverse passes.

An entry's expected count is n = θ ∂ln P/∂θ, so the free derivative is g = p (nₜₑ − nₑ) / θ.
The rest of the entry's row gives way in proportion: gᵢ − Σⱼ gⱼ θⱼ / Σⱼ θⱼ over j ≠ i.
"""

import numpy as np

from engine.arrays import Floats
from engine.cpd.table import Table, TableFamily
from engine.data import Batch
from engine.graph.dag import with_ancestors
from engine.inference.exact import planning
from engine.network import Network

_NEARLY_ZERO = 1e-100
"""Stands in for a zero, whose count would tell nothing of its derivative."""


def derivatives(
    network: Network, row: Batch, target: str, state: int, most_bytes: int
) -> dict[str, Floats]:
    """By table node, shaped as its `p`. Nodes that are left out cannot move the answer."""
    relevant = with_ancestors(network.parents, [target, *(network.nodes.keys() - row.absent)])
    network = Network.unchecked(node for name, node in network.nodes.items() if name in relevant)
    tables = {
        name: Table(cpd.variable, cpd.parents, np.maximum(cpd.table.p, _NEARLY_ZERO))
        for name, cpd in network.cpds.items()
        if cpd.table
    }
    network = network.with_cpds(tables)
    families = {name: TableFamily(network.nodes[name]) for name in tables}
    evidence, both = row.select(network.layout), row.select(network.layout)
    both.column(target)[:] = state
    groups = planning.Planner(network, most_bytes).groups(evidence, learning=True)
    [log_e], of_evidence = planning.expectations(network, evidence, groups, families)
    [log_both], of_both = planning.expectations(network, both, groups, families)
    found = {}
    for name, table in tables.items():
        weighted = np.exp(log_both - log_e) * (of_both[name] - of_evidence[name])
        others = _of_the_others(table.p)
        found[name] = weighted / table.p - _of_the_others(weighted) / np.where(others, others, 1)
    return found


def _of_the_others(values: Floats) -> Floats:
    """Each row's sum without each entry. Subtracting from the total would lose the small ones."""
    sums = np.zeros_like(values)
    sums[:, 1:] += values.cumsum(1)[:, :-1]
    sums[:, :-1] += values[:, ::-1].cumsum(1)[:, ::-1][:, 1:]
    return sums
