"""A question with no exact plan, and the exact answers to it once some missing cells are fixed."""

from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from functools import cached_property

import numpy as np

from engine.arrays import Floats
from engine.cost import checkpoint
from engine.cpd.base import CPD, Node
from engine.cpd.gaussian import Gaussian
from engine.cpd.table import Table
from engine.data import Batch
from engine.graph.dag import with_ancestors
from engine.inference.distributions import NormalMixture
from engine.inference.exact import planning
from engine.inference.exact.compiler import BYTES_PER_CELL
from engine.inference.exact.ordering import NotExact
from engine.inference.exact.plan import Beliefs, Plan, Purpose, gaussian_terms
from engine.inference.exact.planning import Group, Planner
from engine.inference.exact.terms import Term
from engine.inference.overflow import FLAT_SD, require_log_probabilities
from engine.network import Network
from engine.variables import Variable

_LEAST_BYTES = 2**26
"""Once enough is fixed a plan is small, but no plan fits in no memory at all."""

_MOST_COST = 2**25
"""Of one run of a plan, however few are needed."""


class Conditioning:
    """The nodes that bear on some targets, for rows that all lack the cells `absent`.

    Soft evidence becomes an observed child, less a constant factor: `log_offset`.
    numbers: the missing numbers that no plan can integrate out, parents first.
    above_evidence: the observed nodes and their ancestors.
    """

    def __init__(
        self,
        network: Network,
        absent: frozenset[str],
        targets: Sequence[str],
        soft: Mapping[str, Floats],
        most_bytes: int,
    ) -> None:
        checkpoint()
        asked = (network.nodes.keys() - absent).union(targets, soft)
        relevant = with_ancestors(network.parents, asked)
        reports = [_report(network.layout.by_name[name], soft[name]) for name in soft]
        self._reports = [report.name for report in reports]
        self.log_offset = float(sum(np.log(each.max() or 1.0) for each in soft.values()))
        nodes = (node for name, node in network.nodes.items() if name in relevant)
        self.network = Network.unchecked([*nodes, *map(Node.of, reports)])
        self.missing, self.targets = absent & relevant, tuple(targets)
        self.most_cells = most_bytes // BYTES_PER_CELL
        self.planner = Planner(self.network, max(most_bytes, _LEAST_BYTES))
        self.above_evidence = with_ancestors(
            self.network.parents, self.network.nodes.keys() - self.missing
        )
        self.numbers = self.numbers_for(self.network.nodes)

    def rows(self, batch: Batch) -> Batch:
        """Rows of the whole network, as rows of this one."""
        rows = batch.select(self.network.layout).weighted(None)
        for name in self._reports:
            rows.column(name)[:] = 0
        return rows

    @cached_property
    def nonlinear(self) -> list[CPD]:
        """The CPDs with no linear-Gaussian form and a missing number in their family."""
        return [
            cpd
            for cpd in self.network.cpds.values()
            if not cpd.linear_gaussian and self._missing_numbers(cpd)
        ]

    def _missing_numbers(self, cpd: CPD) -> list[str]:
        return [v.name for v in cpd.members if not v.discrete and v.name in self.missing]

    def numbers_for(self, nodes: Collection[str]) -> list[str]:
        """Those that must be fixed for the sake of `nodes`."""
        cpds = (cpd for cpd in self.nonlinear if cpd.name in nodes)
        found = {name for cpd in cpds for name in self._missing_numbers(cpd)}
        return [name for name in self.network.order if name in found]

    def gaussian_terms(self, hidden: frozenset[str]) -> list[Term]:
        """The linear Gaussians, in the sets that `hidden` numbers link."""
        return linked_gaussians(self.network, self.network.nodes, hidden, self.numbers)

    @cached_property
    def stand_ins(self) -> list[CPD]:
        """Flat roots for the nodes through which evidence cannot pass exactly."""
        cpds, nonlinear = self.network.cpds, {cpd.name for cpd in self.nonlinear}
        not_gaussian: set[str] = set()
        found = []
        for name in (name for name in self.network.order if name in self.above_evidence):
            if name in nonlinear or not not_gaussian.isdisjoint(cpds[name].parent_names):
                if name in self.missing and not cpds[name].variable.discrete:
                    not_gaussian.add(name)
                else:
                    found.append(_flat(cpds[name].variable))
        return found

    @cached_property
    def relaxed(self) -> Network:
        """The network with its `stand_ins`. Its posterior is exact, if it is not too wide."""
        replaced = {cpd.name: Node.of(cpd) for cpd in self.stand_ins}
        return Network.unchecked({**self.network.nodes, **replaced}.values())

    @cached_property
    def relaxed_planner(self) -> Planner:
        return Planner(self.relaxed, self.planner.most_bytes) if self.stand_ins else self.planner

    def plan(
        self, fixed: Iterable[str], targets: Iterable[str] = (), relaxed: bool = False
    ) -> Plan | NotExact:
        hidden = self.missing.difference(fixed)
        purpose = Purpose(hidden, hidden, tuple(name for name in targets if name in hidden))
        return (self.relaxed_planner if relaxed else self.planner).plan(purpose)

    def affords(self, plan: Plan | NotExact, runs: int = 10_000) -> bool:
        """Whether `runs` of it cost about what drawing every node 10,000 times would."""
        if isinstance(plan, NotExact) or plan.floats_per_row > self.most_cells:
            return False
        most = 10_000 * (2048 + 128 * len(self.network.nodes))
        return plan.cost * runs <= most and plan.cost <= _MOST_COST

    def listed_parents(self, fixed: Collection[str]) -> Iterator[tuple[CPD, list[Variable]]]:
        """The CPDs that a plan evaluates at every joint state of some parents, and those."""
        for cpd in self.network.cpds.values():
            if not cpd.linear_gaussian and cpd.factors is None:
                missing = (p for p in cpd.discrete_parents if p.name in self.missing)
                yield cpd, [parent for parent in missing if parent.name not in fixed]

    def log_joint(self, rows: Batch, fixed: Iterable[str], relaxed: bool = False) -> Floats:
        """(N,): ln p(the evidence, and the cells `fixed`)."""
        network = self.relaxed if relaxed else self.network
        return _run(network, self.plan(fixed, (), relaxed), rows, False).log_evidence

    def beliefs(self, rows: Batch, fixed: Collection[str], mixtures: bool = False) -> Beliefs:
        """`log_joint`, and the targets' posteriors given the cells `fixed`."""
        found = _run(self.network, self.plan(fixed, self.targets), rows, mixtures)
        for name in (name for name in self.targets if name in fixed):
            variable, cells = rows.layout.by_name[name], rows.column(name)
            found.posteriors[name] = certain(variable, cells)
            if mixtures and not variable.discrete:
                found.mixtures[name] = NormalMixture.certain(cells)
        return found


def linked_gaussians(
    network: Network, among: Collection[str], hidden: frozenset[str], targets: Sequence[str] = ()
) -> list[Term]:
    """A plan's terms for the linear Gaussians `among` the nodes, whatever their other parents."""
    names = [n for n in network.order if n in among and network.cpds[n].linear_gaussian]
    others = {v.name for v in network.layout.continuous}.difference(names)
    return list(gaussian_terms((network.nodes[name] for name in names), hidden - others, targets))


def certain(variable: Variable, cells: Floats) -> Floats:
    """The posterior of a variable whose cells are known, as in `Beliefs`."""
    if variable.discrete:
        return (np.arange(variable.size)[:, None] == cells).astype(np.float64)
    return np.stack([cells, np.zeros(len(cells))])


def _run(network: Network, plan: Plan | NotExact, rows: Batch, mixtures: bool) -> Beliefs:
    groups = [Group(np.arange(rows.rows), plan)]
    parts = [part for _, part in planning.beliefs(network, rows, groups, {}, mixtures)]
    first = parts[0]
    found = Beliefs(
        np.concatenate([part.log_evidence for part in parts]),
        {name: np.hstack([part.posteriors[name] for part in parts]) for name in first.posteriors},
        mixtures={
            name: NormalMixture.side_by_side([part.mixtures[name] for part in parts])
            for name in first.mixtures
        },
    )
    require_log_probabilities(found.log_evidence)
    return found


def _report(variable: Variable, likelihoods: Floats) -> Table:
    """A child whose first state has these likelihoods, up to a factor."""
    p = likelihoods / (likelihoods.max() or 1.0)
    # No name of a user's holds a NUL.
    child = Variable(f"{variable.name}\0report", ("made", "not made"))
    return Table(child, (variable,), np.column_stack([p, 1 - p]))


def _flat(variable: Variable) -> CPD:
    if variable.discrete:
        return Table(variable, (), np.full((1, variable.size), 1 / variable.size))
    return Gaussian(variable, (), np.zeros(1), np.empty((1, 0)), np.array([FLAT_SD]))
