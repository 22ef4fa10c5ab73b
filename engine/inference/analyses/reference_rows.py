"""The rows that a row is compared with: the model's own, with the same cells present.

They are listed if they are few, and drawn otherwise. How many are drawn, and which, follows from
the model, the pattern and the seed alone, so no row's answer depends on the others.
"""

import math
import zlib
from collections.abc import Collection, Sequence
from dataclasses import replace
from functools import cached_property
from itertools import compress
from typing import NamedTuple

import numpy as np

from engine.arrays import Codes, Flags, Floats, Ints
from engine.cost import Cost, afford
from engine.data import MISSING, Batch
from engine.graph.dag import with_ancestors
from engine.inference.answers import Method
from engine.inference.exact.ordering import NotExact
from engine.inference.exact.plan import Plan, Purpose
from engine.inference.exact.planning import PLANNING_COST, Planner
from engine.inference.given_evidence import PosteriorSampler, drawing_cost
from engine.inference.rates import NS, US, walk_cost
from engine.network import Network

_USUAL_WORK, _MOST_WORK = 2**22, 2**28
_FEWEST, _FEW, _MANY, _MOST = 32, 256, 2048, 32_768
_POOL_ROWS, _POOL_CELLS = 8192, 2**22
_WORK_BY_QUADRATURE, _WORK_BY_SAMPLING = 20_000, 1_500_000
"""For each node of a row that has no exact plan. Sampling first fits the row's proposal."""


class ReferenceDesign(NamedTuple):
    """How the reference rows of one pattern are made.

    shown: (variables,), the labels first. normal: (numbers,), those shown that are jointly normal
        given the labels shown.
    given: (labels,), the states that every reference row has, or −1.
    listed: the rows are all the joint states of the labels, and not draws.
    shared: the plan that fits every pattern is cheap, so patterns may be inferred together.
    work: for each row, as in `Plan.work`.
    """

    shown: Flags
    normal: Flags
    given: Codes
    rows: int
    listed: bool
    exact: bool
    shared: bool
    work: int


class ReferenceRows:
    """Enumerates or draws the model's own rows for a pattern of missing cells.

    given: the labels that only tell which cells are present. samples: overrides the choice.
    """

    def __init__(
        self,
        network: Network,
        planner: Planner,
        method: Method,
        given: Collection[str],
        samples: int | None,
    ) -> None:
        self._network, self._planner = network, planner
        self._method, self._samples, layout = method, samples, network.layout
        self._names, self._labels = list(layout.slots), len(layout.discrete)
        self._given = np.array([v.name in given for v in layout.discrete], np.bool_)
        self._sizes = np.array([v.size for v in layout.discrete], np.int64)
        self._recorded = np.array(
            [
                not (n.options.latent or n.variable.mass_of)
                for n in map(network.nodes.__getitem__, self._names)
            ]
        )
        self._by_name = sorted(range(len(self._names)), key=self._names.__getitem__)
        self._most_drawn = max(_POOL_CELLS // len(self._names), _FEW)
        self._pools: dict[int, Batch] = {}

    def design(self, shown: Flags, codes: Codes) -> ReferenceDesign:
        """codes: the labels of a row with this pattern."""
        names = frozenset(compress(self._names, shown))
        normal, states = self._normal(names), math.inf
        if (normal == shown[self._labels :]).all():
            states = math.prod(self._sizes[shown[: self._labels] & ~self._given].tolist())
        plan, shared = self._plan(frozenset(self._names) - names, int(min(states, _FEW)))
        if exact := isinstance(plan, Plan):
            work = plan.work + 1
        else:
            wide = plan.code == "network_too_wide"
            work = (_WORK_BY_SAMPLING if wide else _WORK_BY_QUADRATURE) * len(self._names)
        rows = int(min(states, self._samples or self._affordable(shown, work)))
        given = np.where(self._given, codes, MISSING)
        return ReferenceDesign(shown, normal, given, rows, rows == states, exact, shared, work)

    def rows(self, designs: Sequence[ReferenceDesign]) -> Batch:
        """Those of each design in turn, with its normal numbers at their means given the labels."""
        batch = self._network.layout.blank(sum(design.rows for design in designs))
        ends = np.cumsum([design.rows for design in designs])
        spans = [slice(end - design.rows, end) for design, end in zip(designs, ends, strict=True)]
        for design, span in zip(designs, spans, strict=True):
            batch.codes[:, span], batch.values[:, span] = (
                (self._listed(design), 0.0) if design.listed else self._drawn(design)
            )
        means = self._means(batch) if any(design.normal.any() for design in designs) else batch
        for design, span in zip(designs, spans, strict=True):
            batch.values[design.normal, span] = means.values[design.normal, span]
            batch.codes[~design.shown[: self._labels], span] = MISSING
            batch.values[~design.shown[self._labels :], span] = np.nan
        return batch

    def cost(self, design: ReferenceDesign) -> Cost:
        """Of the design and its rows, beside the pool that they may be taken from."""
        nodes = len(self._names)
        cost = Cost(nodes * (2 * US + design.rows * (12 if design.listed else 2) * NS))
        if design.listed:
            return cost + Cost(memory=24 * design.rows * self._labels)
        if not (design.given >= 0).any():
            return cost
        method = replace(self._method, kind="auto")
        row = self._given_row(design)
        return cost + drawing_cost(self._network, self._planner, row, method, design.rows)

    def pool_cost(self, design: ReferenceDesign) -> Cost:
        if design.listed or (design.given >= 0).any():
            return Cost()
        return walk_cost(self._network, self._pool_size(design)) + Cost(len(self._names) * 30 * US)

    def shared_plan(self) -> Plan | NotExact:
        return self._planner.plan(Purpose(frozenset(self._names)))

    def _pool_size(self, design: ReferenceDesign) -> int:
        return max(design.rows, min(_POOL_ROWS, self._most_drawn))

    def _given_row(self, design: ReferenceDesign) -> Batch:
        row = self._network.layout.blank(1)
        row.codes[:, 0] = design.given
        return row

    def _plan(self, missing: frozenset[str], rows: int) -> tuple[Plan | NotExact, bool]:
        """And whether it is that for every pattern, which is taken if planning would be slower."""
        if missing:
            plan = self.shared_plan()
            if isinstance(plan, Plan) and plan.work * rows <= PLANNING_COST * len(self._names):
                return plan, True
        return self._planner.plan(Purpose(missing, missing)), False

    def _affordable(self, shown: Flags, work: int) -> int:
        """About a millisecond's worth. More where few patterns have that many cells."""
        alike = math.comb(int(self._recorded.sum()), int((self._recorded & shown).sum()))
        rows = min(max(_USUAL_WORK // work, _FEW), _MANY) * max(_FEW // alike, 1)
        return max(min(rows, _MOST, _MOST_WORK // work, self._most_drawn), _FEWEST)

    @cached_property
    def _blocks(self) -> dict[str, str]:
        """For each number, one that stands for all those that edges among numbers link it to."""
        network, found = self._network, dict[str, str]()
        for first in network.layout.continuous:
            unvisited = [first.name]
            while unvisited:
                name = unvisited.pop()
                if name not in found and not network.layout.by_name[name].discrete:
                    found[name] = first.name
                    unvisited += [*network.parents[name], *network.children[name]]
        return found

    def _normal(self, shown: frozenset[str]) -> Flags:
        """A block is normal unless a missing label mixes it, or a nonlinear family holds it."""
        network, blocks, spoilt = self._network, self._blocks, set[str]()
        for name in with_ancestors(network.parents, shown) if blocks else ():
            cpd = network.cpds[name]
            if not cpd.linear_gaussian or any(p.name not in shown for p in cpd.discrete_parents):
                spoilt.update(blocks[v.name] for v in cpd.members if not v.discrete)
        numbers = self._names[self._labels :]
        return np.array(
            [name in shown and blocks[name] not in spoilt for name in numbers], np.bool_
        )

    def _listed(self, design: ReferenceDesign) -> Ints:
        sizes = np.where(design.shown[: self._labels] & ~self._given, self._sizes, 1)[:, None]
        states = np.arange(design.rows) // (sizes.cumprod(0) // sizes) % sizes
        return states + np.maximum(design.given, 0)[:, None]

    def _drawn(self, design: ReferenceDesign) -> tuple[Codes, Floats]:
        """Patterns take different parts of one pool, so that their errors are not all the same."""
        mark = zlib.crc32(design.shown[self._by_name].tobytes())
        if (design.given >= 0).any():
            row = self._given_row(design)
            method = replace(self._method, kind="auto", seed=self._method.seed ^ mark)
            drawn = PosteriorSampler(self._network, self._planner, row, method).draw(design.rows)
            return drawn.codes, drawn.values
        if (size := self._pool_size(design)) not in self._pools:
            afford(self.pool_cost(design), "Lower `tail_samples`.")
            self._pools[size] = self._pool(size)
        pool, start = self._pools[size], mark % (size - design.rows + 1)
        span = slice(start, start + design.rows)
        return pool.codes[:, span], pool.values[:, span]

    def _pool(self, rows: int) -> Batch:
        """Each node has a generator of its own, so the order of the nodes changes nothing."""
        pool = self._network.layout.blank(rows)
        for name in self._network.order:
            rng = np.random.default_rng([self._method.seed, zlib.crc32(name.encode())])
            pool.column(name)[:] = self._network.cpds[name].sample(pool, rng)
        return pool

    def _means(self, batch: Batch) -> Batch:
        means = replace(batch, values=batch.values.copy())
        for cpd in map(self._network.cpds.__getitem__, self._network.order):
            if cpd.linear_gaussian:
                means.column(cpd.name)[:] = cpd.mean_and_sd(means)[0]
        return means
