"""Exact answers for a batch: picks the plans that suit its rows, and runs them on threads."""

import math
import threading
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
from cachetools import LRUCache

from engine.arrays import Floats, Ints
from engine.cpd.base import AnyFamily
from engine.data import Batch
from engine.inference.exact.ordering import NotExact
from engine.inference.exact.plan import Beliefs, Plan, Purpose
from engine.network import Network
from engine.threads import ordered_map
from engine.variables import configurations

PLAN_CACHE_BYTES = 16 * 2**20

PLANNING_COST = 100_000
"""Planning one node takes about as long as this many multiplications in a pass."""

_ROWS_IN_THE_TIME_OF_ONE = 32
"""A lone row gains nothing from the processor's vectors."""

_FEW_STATES = 64

Statistics = dict[str, Any]


class Group(NamedTuple):
    """Rows of a batch and their plan, or the reason that they have none."""

    rows: Ints
    plan: Plan | NotExact


def added(total: Statistics | None, more: Statistics) -> Statistics:
    return more if total is None else {name: total[name] + more[name] for name in total}


class Planner:
    """Plans for one graph, whatever its parameters. Safe to share between threads."""

    def __init__(self, network: Network, most_bytes: int) -> None:
        self._network = network
        self._names = frozenset(network.nodes)
        self.most_bytes = most_bytes
        self._lock = threading.Lock()
        self._plans: LRUCache[Purpose, Plan | NotExact] = LRUCache(
            PLAN_CACHE_BYTES, getsizeof=self._weight
        )
        self._tabular = all(cpd.factors is not None for cpd in network.cpds.values())
        compact = (c for c in network.cpds.values() if c.variable.discrete and c.factors is None)
        self._compact = [cpd.members for cpd in compact]

    def __reduce__(self) -> tuple[type["Planner"], tuple[Network, int]]:
        """Another process makes its own plans."""
        return Planner, (self._network, self.most_bytes)

    def prefers_enumeration(self, batch: Batch) -> bool:
        """Whether one plan for all the rows would list many states of a compact CPD's family."""
        return any(
            configurations(v for v in members if v.name in batch.incomplete) > _FEW_STATES
            for members in self._compact
        )

    def _weight(self, plan: Plan | NotExact) -> int:
        size = plan.nbytes if isinstance(plan, Plan) else 100 * len(self._network.nodes)
        return min(size, PLAN_CACHE_BYTES // 2)

    def plan(self, purpose: Purpose) -> Plan | NotExact:
        with self._lock:
            found = self._plans.get(purpose)
        if found is None:
            try:
                found = Plan(self._network, purpose, self.most_bytes)
            except NotExact as error:
                found = error.with_traceback(None)
            with self._lock:
                self._plans[purpose] = found
        return found

    @property
    def _general_cost(self) -> float:
        plan = self.plan(Purpose(self._names))
        return plan.cost if isinstance(plan, Plan) else math.inf

    def groups(
        self,
        batch: Batch,
        targets: Sequence[str] = (),
        soft: Sequence[str] = (),
        learning: bool = False,
        maximising: bool = False,
    ) -> list[Group]:
        """One plan for all the rows if that is cheap, or one for each pattern of missing cells."""
        everything, planning = np.arange(batch.rows), PLANNING_COST * len(self._names)

        discrete_targets = [n for n in targets if self._network.nodes[n].variable.discrete]

        def plan_for(hidden: frozenset[str], absent: frozenset[str]) -> Plan | NotExact:
            hidden = hidden.union(discrete_targets, soft)
            asked = tuple(targets), tuple(soft)
            return self.plan(Purpose(hidden, absent, *asked, learning, maximising))

        # Small requests differ in what they miss; one plan that fits all saves planning each.
        small = self._tabular and not learning and batch.rows <= 256
        if (
            small
            and self._general_cost * max(batch.rows, _ROWS_IN_THE_TIME_OF_ONE) <= planning / 10
        ):
            general = plan_for(self._names, frozenset())
            if isinstance(general, Plan):
                return [Group(everything, general)]
        whole = plan_for(batch.incomplete, batch.absent)
        varying = sorted(batch.incomplete - batch.absent)
        if not varying or (isinstance(whole, Plan) and whole.cost <= planning):
            return [Group(everything, whole)]
        missing = np.array([batch.missing(name) for name in varying]).T
        patterns, which = np.unique(missing, axis=0, return_inverse=True)
        if isinstance(whole, Plan) and whole.cost * batch.rows <= planning * len(patterns):
            return [Group(everything, whole)]
        members = np.split(np.argsort(which, kind="stable"), np.bincount(which).cumsum()[:-1])
        hidden = (batch.absent.union(np.array(varying, object)[pattern]) for pattern in patterns)
        return [Group(rows, plan_for(h, h)) for rows, h in zip(members, hidden, strict=True)]


def _pieces(
    network: Network, groups: Sequence[Group], mixtures: bool = False
) -> Iterator[tuple[Plan, Floats, Ints]]:
    for rows, plan in groups:
        if isinstance(plan, NotExact):
            raise plan.anew()
        tables = plan.tables(network)
        at_once = plan.mixture_chunk_rows if mixtures else plan.chunk_rows
        for part in np.array_split(rows, max(-(-len(rows) // at_once), 1)):
            yield plan, tables, part


def _rows(batch: Batch, rows: Ints) -> Batch:
    if len(rows) == batch.rows:
        return batch
    contiguous = rows[-1] - rows[0] + 1 == len(rows)
    return batch.take(slice(rows[0], rows[-1] + 1) if contiguous else rows)


def beliefs(
    network: Network,
    batch: Batch,
    groups: Sequence[Group],
    soft: Mapping[str, Floats],
    mixtures: bool = False,
) -> Iterator[tuple[Ints, Beliefs]]:
    def run(piece: tuple[Plan, Floats, Ints]) -> tuple[Ints, Beliefs]:
        plan, tables, rows = piece
        return rows, plan.beliefs(network, tables, _rows(batch, rows), soft, mixtures)

    return ordered_map(run, _pieces(network, groups, mixtures))


def expectations(
    network: Network, batch: Batch, groups: Sequence[Group], families: Mapping[str, AnyFamily]
) -> tuple[Floats, Statistics]:
    """Each row's log-likelihood, and the rows' expected statistics."""

    def run(piece: tuple[Plan, Floats, Ints]) -> tuple[Ints, Floats, Statistics]:
        plan, tables, rows = piece
        return rows, *plan.expectations(network, tables, _rows(batch, rows), families)

    log_p, total = np.empty(batch.rows), None
    for rows, own, statistics in ordered_map(run, _pieces(network, groups)):
        log_p[rows], total = own, added(total, statistics)
    assert total is not None
    return log_p, total
