"""Exact answers for a batch: picks the plans that suit its rows, and runs them on threads."""

import math
import threading
from collections.abc import Callable, Hashable, Iterable, Iterator, Mapping, Sequence
from functools import cached_property, partial
from typing import Any, NamedTuple, TypeVar

import numpy as np
from cachetools import LRUCache

from engine.arrays import Floats, Ints
from engine.cost import Cost, afford
from engine.cpd.base import AnyFamily
from engine.data import Batch
from engine.inference.exact.compiler import BYTES_PER_CELL
from engine.inference.exact.ordering import NotExact
from engine.inference.exact.pass_cost import Pass
from engine.inference.exact.plan import Beliefs, Plan, Purpose, required
from engine.inference.mixture.plan import MixturePlan
from engine.inference.mixture.shape import MixtureShape
from engine.inference.patterns import by_pattern, probes
from engine.inference.rates import TOO_WIDE, US
from engine.network import Network
from engine.threads import ordered_map
from engine.variables import configurations

PLAN_CACHE_BYTES = 16 * 2**20

PLANNING_COST = 100_000
"""For each node, a plan of its own for a row takes about as long as this many multiplications in
a pass over many rows."""

_ROWS_IN_THE_TIME_OF_ONE = 32
"""A lone row gains nothing from the processor's vectors."""

_FEW_STATES = 64
_LARGE_FAMILY = 5
_NO_COST = Cost()

Statistics = dict[str, Any]
K = TypeVar("K", bound=Hashable)
V = TypeVar("V")


class Group(NamedTuple):
    """Rows of a batch and their plan, or the reason that they have none."""

    rows: Ints
    plan: Plan | NotExact


class Grouping:
    """The groups of a batch. Each is planned as it is read, since many plans would fill memory.

    planning: the cost of each plan that is still to be made.
    """

    def __init__(
        self, members: Sequence[Ints], plan_of: Callable[[Ints], Plan | NotExact], planning: Cost
    ) -> None:
        self._members, self._plan_of, self._planning = members, plan_of, planning

    @classmethod
    def single(cls, rows: int, plan: Plan | NotExact) -> "Grouping":
        return cls([np.arange(rows)], lambda _: plan, _NO_COST)

    def __len__(self) -> int:
        return len(self._members)

    def __iter__(self) -> Iterator[Group]:
        return (Group(rows, self._plan_of(rows)) for rows in self._members)

    def probes(self) -> Iterator[tuple[Group, float]]:
        """A few groups, each with the number that it stands for."""
        chosen = probes(self._members) if len(self) > 1 else [(self._members[0], 1.0)]
        return ((Group(rows, self._plan_of(rows)), count) for rows, count in chosen)

    @property
    def planning(self) -> Cost:
        """Of all the plans, and of the cache that they fill."""
        held = min(self._planning.memory * len(self), PLAN_CACHE_BYTES)
        return self._planning.repeated(len(self)) + Cost(memory=held)


def added(total: Statistics | None, more: Statistics) -> Statistics:
    """The sum of two sets of sufficient statistics."""
    return more if total is None else {name: total[name] + more[name] for name in total}


class _Kept(NamedTuple):
    value: Any
    nbytes: int


def _weight(kept: _Kept) -> int:
    return min(kept.nbytes, PLAN_CACHE_BYTES // 2)


class Planner:
    """Plans for one graph, whatever its parameters. Safe to share between threads.

    lasting: it outlives the question, as a model's own does, so its planning is reusable.
    nbytes: what its plans hold now. A plan over half of `PLAN_CACHE_BYTES` takes only that much
        of the cache's room, so this may be more.
    """

    def __init__(self, network: Network, most_bytes: int, lasting: bool = False) -> None:
        self._lasting, self.nbytes = lasting, 0
        self._network = network
        self._names = network.names
        self.most_bytes = most_bytes
        self._lock = threading.Lock()
        self._kept: LRUCache[Hashable, _Kept] = LRUCache(PLAN_CACHE_BYTES, getsizeof=_weight)
        self._oversize: dict[Hashable, int] = {}
        others = [c for c in network.cpds.values() if c.table is None and c.factors is None]
        self._tabular, compact = not others, (cpd for cpd in others if cpd.variable.discrete)
        self.mixture = MixtureShape.of(network)
        self._compact = [] if self.mixture else [cpd.members for cpd in compact]

    def __reduce__(self) -> tuple[type["Planner"], tuple[Network, int, bool]]:
        """Another process makes its own plans."""
        return Planner, (self._network, self.most_bytes, self._lasting)

    def prefers_enumeration(self, batch: Batch) -> bool:
        """Whether one plan for all the rows would list many states of a compact CPD's family."""
        return any(
            configurations(v for v in members if v.name in batch.incomplete) > _FEW_STATES
            for members in self._compact
        )

    @cached_property
    def planning_cost(self) -> Cost:
        """Of one plan. A wide graph takes longer, which only planning it shows."""
        sizes = [len(parents) + 1 for parents in self._network.parents.values()]
        # A large family is no table, and little of it enters the elimination.
        steps, members = sum(min(size, _LARGE_FAMILY) for size in sizes), sum(sizes)
        return Cost((300 + 10 * steps + members) * US, 20_000 + 2000 * steps + 100 * members)

    def plan(self, purpose: Purpose) -> Plan | NotExact:
        return self.remembered(purpose, self._planned)

    def _planned(self, purpose: Purpose) -> Plan | NotExact:
        try:
            if self.mixture and not purpose.learning:
                return MixturePlan(
                    self._network, self.mixture, purpose, self.most_bytes, self._lasting
                )
        except NotExact as error:
            if not purpose.maximising:  # Nothing else finds a best state through the head.
                return error.with_traceback(None)
        try:
            return Plan(self._network, purpose, self.most_bytes, self._lasting)
        except NotExact as error:
            return error.with_traceback(None)

    def remembered(self, key: K, make: Callable[[K], V]) -> V:
        """What follows from the graph and `key` alone, and takes about as long as a plan."""
        with self._lock:
            kept = self._kept.get(key)
        if kept is None:
            afford(self.planning_cost, "Ask a smaller network.", self._lasting)
            value = make(key)
            # A key holds sets of names.
            size = getattr(value, "nbytes", 1000) + 150 * len(self._names)
            self._keep(key, kept := _Kept(value, size))
        return kept.value

    def _keep(self, key: Hashable, kept: _Kept) -> None:
        with self._lock:
            self._kept[key] = kept
            if excess := kept.nbytes - _weight(kept):
                self._oversize[key] = excess
            if self._oversize:
                self._oversize = {k: size for k, size in self._oversize.items() if k in self._kept}
            self.nbytes = int(self._kept.currsize) + sum(self._oversize.values())

    @property
    def _general_cost(self) -> float:
        """Of a plan in which any node may be missing, or ∞ if that is too much for one row."""

        def cost(_: str) -> float:
            purpose = Purpose(self._names)
            # Under so low a limit, a wide graph is refused with no search for a better order.
            cells = PLANNING_COST * len(self._names) // (10 * _ROWS_IN_THE_TIME_OF_ONE)
            try:
                return Plan(self._network, purpose, cells * BYTES_PER_CELL, self._lasting).cost
            except NotExact:
                return math.inf

        return self.remembered("general cost", cost)

    def groups(
        self, batch: Batch, targets: Sequence[str] = (), *, learning: bool = False
    ) -> list[Group]:
        """With all their plans made, for rows that are gone over many times."""
        grouping = self.grouping(batch, targets, learning=learning)
        if len(grouping) > 1:
            afford(grouping.planning, "Send fewer rows with different cells missing.")
        return list(grouping)

    def grouping(
        self,
        batch: Batch,
        targets: Sequence[str] = (),
        soft: Sequence[str] = (),
        learning: bool = False,
        maximising: bool = False,
        copies: int = 1,
    ) -> Grouping:
        """One plan for all the rows if that is cheap, or one for each pattern of missing cells.

        copies: for an estimate, the rows that each of these stands for.
        """
        count, planning = batch.rows * copies, PLANNING_COST * len(self._names)

        discrete_targets = [n for n in targets if self._network.nodes[n].variable.discrete]

        def plan_for(hidden: frozenset[str], absent: frozenset[str]) -> Plan | NotExact:
            # A mixture's plan adds them itself, for all but its head.
            added = {*discrete_targets, *soft}
            if self.mixture and not learning:
                added &= self.mixture.head
            if not added <= hidden:
                hidden |= added
            asked = tuple(targets), tuple(soft)
            return self.plan(Purpose(hidden, absent, *asked, learning, maximising))

        # Small requests differ in what they miss; one plan that fits all saves planning each.
        small = self._tabular and not (learning or self.mixture) and count <= 256
        # A lone row that concerns few nodes gains more from a plan that prunes the barren ones.
        concerned = len(self._names) - len(batch.absent) + len(targets) + len(soft)
        small = small and (count > 1 or 2 * concerned >= len(self._names))
        if small and self._general_cost * max(count, _ROWS_IN_THE_TIME_OF_ONE) <= planning / 10:
            general = plan_for(self._names, frozenset())
            if isinstance(general, Plan):
                return Grouping.single(batch.rows, general)
        incomplete = batch.absent if batch.rows == 1 else batch.incomplete
        whole = plan_for(incomplete, batch.absent)
        if isinstance(whole, MixturePlan):
            return Grouping.single(batch.rows, whole)
        varying = len(incomplete) != len(batch.absent)
        if not varying or (isinstance(whole, Plan) and whole.cost <= planning):
            return Grouping.single(batch.rows, whole)
        patterns = by_pattern(batch)
        if isinstance(whole, Plan) and whole.cost * count <= planning * len(patterns):
            return Grouping.single(batch.rows, whole)

        def plan_of(rows: Ints) -> Plan | NotExact:
            missing = batch.take(rows[:1]).absent
            return plan_for(missing, missing)

        return Grouping(patterns, plan_of, self.planning_cost)


class _Piece(NamedTuple):
    plan: Plan
    tables: Floats
    rows: Ints
    cost: Callable[[], Cost]
    """Only pieces that run side by side are weighed."""


def _pieces(
    network: Network, batch: Batch, groups: Iterable[Group], kind: Pass, mixtures: bool = False
) -> Iterator[_Piece]:
    for rows, found in groups:
        plan = required(found)
        at_once = plan.mixture_chunk_rows if mixtures else plan.chunk_rows
        parts = [rows]
        if len(rows) > at_once:
            afford(plan.cost_of(batch, len(rows), kind, mixtures), TOO_WIDE)
            parts = np.array_split(rows, -(-len(rows) // at_once))
        cost = partial(plan.pass_cost, batch, len(parts[0]), kind, 0, mixtures)
        tables = plan.tables(network)
        for part in parts:
            yield _Piece(plan, tables, part, cost)


def _bytes_of(piece: _Piece) -> float:
    return piece.cost().memory


def _rows(batch: Batch, rows: Ints) -> Batch:
    if len(rows) == batch.rows:
        return batch
    contiguous = rows[-1] - rows[0] + 1 == len(rows)
    return batch.take(slice(rows[0], rows[-1] + 1) if contiguous else rows)


def beliefs(
    network: Network,
    batch: Batch,
    groups: Iterable[Group],
    soft: Mapping[str, Floats],
    mixtures: bool = False,
) -> Iterator[tuple[Ints, Beliefs]]:
    """Each group's exact beliefs, chunk by chunk, with the rows that they are of."""

    def run(piece: _Piece) -> tuple[Ints, Beliefs]:
        plan, tables, rows, _ = piece
        return rows, plan.beliefs(network, tables, _rows(batch, rows), soft, mixtures)

    return ordered_map(run, _pieces(network, batch, groups, Pass.SUMS, mixtures), _bytes_of)


def expectations(
    network: Network, batch: Batch, groups: Sequence[Group], families: Mapping[str, AnyFamily]
) -> tuple[Floats, Statistics]:
    """Each row's log-likelihood, and the rows' expected statistics."""

    def run(piece: _Piece) -> tuple[Ints, Floats, Statistics]:
        plan, tables, rows, _ = piece
        return rows, *plan.expectations(network, tables, _rows(batch, rows), families)

    log_p, total = np.empty(batch.rows), None
    pieces = _pieces(network, batch, groups, Pass.COUNTS)
    for rows, own, statistics in ordered_map(run, pieces, _bytes_of):
        log_p[rows], total = own, added(total, statistics)
    assert total is not None
    return log_p, total
