"""The derivative of P(target = state | evidence) by every table entry, from two reverse passes.

An entry's expected count is n = θ ∂ln P/∂θ, so the free derivative is g = p (nₜₑ − nₑ) / θ.
The rest of the entry's row gives way in proportion: gᵢ − Σⱼ gⱼ θⱼ / Σⱼ θⱼ over j ≠ i.
"""

import numpy as np

from engine.arrays import Floats
from engine.cost import Cost, afford
from engine.cpd.table import Table, TableFamily
from engine.data import Batch
from engine.graph.dag import with_ancestors
from engine.inference.exact import planning
from engine.inference.exact.pass_cost import Pass
from engine.inference.exact.plan import Plan
from engine.inference.rates import NS, US
from engine.network import Network

_NEARLY_ZERO = 1e-100
"""Stands in for a zero, whose count would tell nothing of its derivative."""


class Sensitivity:
    """One-way sensitivity analysis of a posterior probability.

    Making one plans it. cost: of `derivatives`, and of ranking them.
    """

    def __init__(self, network: Network, row: Batch, target: str, most_bytes: int) -> None:
        relevant = with_ancestors(network.parents, [target, *(network.nodes.keys() - row.absent)])
        network = Network.unchecked(n for name, n in network.nodes.items() if name in relevant)
        self._network, self._target, self._evidence = network, target, row.select(network.layout)
        planner = planning.Planner(network, most_bytes)
        self._groups = planner.groups(self._evidence, learning=True)
        sizes = [cpd.table.p.size for cpd in network.cpds.values() if cpd.table]
        self.cost = planner.planning_cost + Cost(
            len(sizes) * 150 * US + sum(sizes) * 150 * NS,
            40 * sum(sizes) + 64 * max(sizes, default=0),
        )
        if isinstance(plan := self._groups[0].plan, Plan):
            self.cost += plan.cost_of(self._evidence, 1, Pass.COUNTS).repeated(2)

    def derivatives(self, state: int) -> dict[str, Floats]:
        """By table node, shaped as its `p`. Nodes that are left out cannot move the answer."""
        afford(self.cost, "Give more `evidence`.")
        tables = {
            name: Table(cpd.variable, cpd.parents, np.maximum(cpd.table.p, _NEARLY_ZERO))
            for name, cpd in self._network.cpds.items()
            if cpd.table
        }
        network, evidence = self._network.with_cpds(tables), self._evidence
        families = {name: TableFamily(network.nodes[name]) for name in tables}
        both = evidence.take(slice(None))
        both.column(self._target)[:] = state
        [log_e], of_evidence = planning.expectations(network, evidence, self._groups, families)
        [log_both], of_both = planning.expectations(network, both, self._groups, families)
        found = {}
        for name, table in tables.items():
            weighted = np.exp(log_both - log_e) * (of_both[name] - of_evidence[name])
            others = _of_the_others(table.p)
            found[name] = weighted / table.p - _of_the_others(weighted) / np.where(
                others, others, 1
            )
        return found


def _of_the_others(values: Floats) -> Floats:
    """Each row's sum without each entry. Subtracting from the total would lose the small ones."""
    sums = np.zeros_like(values)
    sums[:, 1:] += values.cumsum(1)[:, :-1]
    sums[:, :-1] += values[:, ::-1].cumsum(1)[:, ::-1][:, 1:]
    return sums
