"""The exact distribution of every cell given the rest of its row, for about one reverse pass.

A cell whose Markov blanket is observed needs only the CPDs that hold it. The others are made
variables of one plan, whose derivatives give all their distributions at once.
"""

from collections.abc import Iterator, Mapping, Sequence
from itertools import compress

import numpy as np

from engine.arrays import Flags, Floats, Ints
from engine.cost import Cost, afford, checkpoint
from engine.cpd.base import CPD
from engine.data import Batch, Layout
from engine.inference.exact.ordering import NotExact
from engine.inference.exact.pass_cost import Pass
from engine.inference.exact.plan import Plan, Purpose
from engine.inference.exact.planning import PLANNING_COST, Group, Grouping, Planner
from engine.inference.patterns import by_pattern
from engine.inference.rates import ASK_FOR_LESS, NS, US, densities_cost, row_bytes, side_by_side
from engine.kernels import conditionals, counting
from engine.kernels.lanes import LANES
from engine.network import Network
from engine.threads import ordered_map

TIE = 1e-9
"""Logarithms that differ by no more than this differ by rounding."""

_HALF_LOG_TAU = np.log(2 * np.pi) / 2
_FLOATS_AT_ONCE = 2**22
_MOST_SLOWDOWN = 4


class Conditionals:
    """What is known so far of each cell's distribution given the rest of its row.

    Arrays are (variables, N), in the order of the batch's variables, and NaN until found.

    surprise: ln p(expected) − ln p(value), given the row's other cells. Infinite if the value is
        impossible, NaN if the other cells are.
    expected: the most probable state, or the number of the highest density.
    spread: a state's own probability, or a number's sd.
    log_rest: the log-likelihood of the other cells.
    pending: the observed cells that have no figures yet.
    """

    def __init__(self, batch: Batch, logs: Floats) -> None:
        """logs: each row's log-likelihood."""
        self._batch, self._logs = batch, logs
        self.positions = {variable.name: at for at, variable in enumerate(batch.variables)}
        self.pending: Flags = ~np.array([batch.missing(name) for name in self.positions])
        figures = np.full((4, *self.pending.shape), np.nan)
        self.surprise, self.expected, self.spread, self.log_rest = figures

    def pending_rows(self, name: str) -> Ints:
        return np.flatnonzero(self.pending[self.positions[name]])

    def set(
        self, name: str, rows: Ints, surprise: Floats, expected: Floats, spread: Floats
    ) -> None:
        at = self.positions[name], rows
        self.surprise[at], self.expected[at], self.spread[at] = surprise, expected, spread
        self.pending[at] = False

    def set_label(self, name: str, rows: Ints, by_state: Floats) -> None:
        """by_state: (states, rows), ln P(state, rest), less any constant in a possible row."""
        own = by_state[self._batch.column(name)[rows], np.arange(len(rows))]
        best, total, logs = by_state.max(0), np.logaddexp.reduce(by_state), self._logs[rows]
        with np.errstate(invalid="ignore"):
            self.set(
                name, rows, best - own, (by_state >= best - TIE).argmax(0), np.exp(own - total)
            )
            rest = np.where(logs > -np.inf, logs - (own - total), total)
        self.log_rest[self.positions[name], rows] = rest

    def set_number(self, name: str, rows: Ints, found: Floats) -> None:
        """found: (4, rows), as from `block_conditionals`. A cell with NaN stays pending."""
        known = np.isfinite(found).all(0)
        rows, found = rows[known], found[:, known]
        own, best = found[conditionals.LOG_DENSITY], found[conditionals.LOG_DENSITY_AT_MODE]
        self.set(name, rows, best - own, found[conditionals.MODE], found[conditionals.SD])
        self.log_rest[self.positions[name], rows] = self._logs[rows] - own


class Blanket:
    """The CPDs that hold a variable, its own first, and all that they hold."""

    def __init__(self, network: Network, name: str) -> None:
        self.name = name
        self.cpds = [network.cpds[each] for each in (name, *network.children[name])]
        self.layout = Layout({member: None for cpd in self.cpds for member in cpd.members})
        self.linear = all(cpd.linear_gaussian for cpd in self.cpds)
        self._states = self.cpds[0].variable.size or 2
        self.rows_at_once = max(_FLOATS_AT_ONCE // 2 // self._states, 1)

    def cost(self, rows: int) -> Cost:
        """Of the variable's distribution in rows that show all of the blanket."""
        if not rows:
            return Cost(40 * US)
        pieces, at_once = -(-rows // self.rows_at_once), min(rows, self.rows_at_once)
        densities = densities_cost(self.cpds, at_once).seconds + at_once * 30 * NS
        held = at_once * (20 * self._states + 2 * row_bytes(self.layout) + 100)
        return Cost(150 * US + self._states * densities, held).repeated(pieces)

    def log_density(self, batch: Batch) -> Floats:
        """A row's log-likelihood, less what does not depend on the variable."""
        out = np.zeros(batch.rows)
        for cpd in self.cpds:
            cpd.add_log_density(batch, out)
        return out


def exact_conditionals(
    network: Network, planner: Planner | None, batch: Batch, logs: Floats, names: Sequence[str]
) -> Conditionals:
    """Of the cells of `names`. Without a planner, only of those whose blanket is observed.

    Left pending are numbers with a neighbour that is no linear Gaussian, and cells without a plan.
    """
    afford(table_cost(batch, 1), ASK_FOR_LESS)
    found = Conditionals(batch, logs)
    labels, numbers = list[str](), list[str]()
    for name in names:
        blanket, discrete = Blanket(network, name), batch.layout.by_name[name].discrete
        if not (discrete or blanket.linear):
            continue
        (labels if discrete else numbers).append(name)
        local = np.flatnonzero(batch.observed(blanket.layout.by_name) & (logs > -np.inf))
        afford(blanket.cost(len(local)), ASK_FOR_LESS)
        for start in range(0, len(local), blanket.rows_at_once):
            rows = local[start : start + blanket.rows_at_once]
            near = batch.select(blanket.layout).take(rows)
            if discrete:
                found.set_label(name, rows, _label_in_blanket(blanket, near))
            else:
                found.set_number(name, rows, _number_in_blanket(blanket, near))
    if planner and _has_reverse_passes(planner, batch):
        _by_reverse_passes(network, planner, batch, labels, found)
        _by_reverse_passes(network, planner, batch, numbers, found)
    return found


def conditionals_cost(
    network: Network, planner: Planner | None, batch: Batch, names: Sequence[str], copies: int = 1
) -> tuple[Cost, dict[str, Flags]]:
    """Of `exact_conditionals` beside its `table_cost`, and about which cells it leaves pending.

    copies: each row stands for so many that lack the same cells.
    """
    cost, left = Cost(), dict[str, Flags]()
    labels, numbers = dict[str, Flags](), dict[str, Flags]()
    for name in names:
        checkpoint()
        blanket, discrete = Blanket(network, name), batch.layout.by_name[name].discrete
        if not (discrete or blanket.linear):
            left[name] = ~batch.missing(name)
            continue
        local = batch.observed(blanket.layout.by_name)
        cost = cost.then(blanket.cost(int(local.sum()) * copies))
        if (pending := ~local & ~batch.missing(name)).any():
            (labels if discrete else numbers)[name] = pending
    for open_cells in filter(None, (labels, numbers)):
        unplanned = 1.0
        if planner and _has_reverse_passes(planner, batch):
            passes, unplanned = _reverse_cost(network, planner, batch, open_cells, copies)
            cost = cost.then(passes)
        if unplanned:
            some = np.arange(batch.rows) < np.ceil(unplanned * batch.rows)
            left |= {name: rows & some for name, rows in open_cells.items()}
    return cost, {n: own for n, own in left.items() if own.any()}


def _has_reverse_passes(planner: Planner, batch: Batch) -> bool:
    return not (planner.mixture or planner.prefers_enumeration(batch))


def table_cost(batch: Batch, copies: int) -> Cost:
    """Of holding the `Conditionals` of a batch."""
    cells = batch.rows * copies * len(batch.variables)
    return Cost(cells * 15 * NS + len(batch.variables) * 3 * US, 36 * cells)


def _reverse_cost(
    network: Network, planner: Planner, batch: Batch, pending: Mapping[str, Flags], copies: int
) -> tuple[Cost, float]:
    """Of `_by_reverse_passes`, and the share of its rows that have no plan."""
    needed = np.flatnonzero(np.any(list(pending.values()), 0))
    batch, parts, unplanned = batch.take(needed), [], 0.0
    kind = Pass.SUMS if batch.layout.by_name[next(iter(pending))].discrete else Pass.CONDITIONALS
    grouping = planner.grouping(batch, copies=copies)
    planning = grouping.planning
    for group, weight in grouping.probes():
        finer = _parted(network, planner, batch, group, copies)
        planning += finer.planning.repeated(weight)
        for (rows, base), count in finer.probes():
            if not isinstance(base, Plan):
                unplanned += weight * count * len(rows)
                continue
            asked = [name for name, own in pending.items() if own[needed[rows]].any()]
            for plan, some in _plans(network, planner, base, asked, len(rows) * copies):
                figures = len(rows) * copies * sum(batch.layout.by_name[n].size or 4 for n in some)
                own = Cost(len(some) * 60 * US + figures * 40 * NS) + planner.planning_cost
                parts.append((plan.cost_of(batch, len(rows) * copies, kind) + own, weight * count))
    return planning + side_by_side(parts), min(unplanned / batch.rows, 1.0)


def _label_in_blanket(blanket: Blanket, near: Batch) -> Floats:
    by_state = np.empty((near.layout.by_name[blanket.name].size, near.rows))
    for state in range(len(by_state)):
        near.column(blanket.name)[:] = state
        by_state[state] = blanket.log_density(near)
    return by_state


def _number_in_blanket(blanket: Blanket, near: Batch) -> Floats:
    """Each family's z-score is linear in the number, so their product is one normal."""
    own, *children = blanket.cpds
    values, (mean, unit) = near.column(own.name), own.mean_and_sd(near)
    slope, precision = (values - mean) / unit, np.ones(near.rows)
    for child in children:
        mean, sd = child.mean_and_sd(near)
        pull = _coefficients(child, own.name, near) * unit / sd
        slope -= pull * (near.column(child.name) - mean) / sd
        precision += pull**2
    z, sd = slope / np.sqrt(precision), unit / np.sqrt(precision)
    at_mode = -np.log(sd) - _HALF_LOG_TAU
    return np.stack([at_mode - z**2 / 2, at_mode, values - z * sd, sd])


def _coefficients(cpd: CPD, parent: str, batch: Batch) -> Floats:
    assert cpd.linear_gaussian is not None
    rows = counting.locate(batch.codes, batch.layout.axes(cpd.discrete_parents))
    at = [each.name for each in cpd.continuous_parents].index(parent)
    return cpd.linear_gaussian.parameters[rows, 1 + at]


def _by_reverse_passes(
    network: Network, planner: Planner, batch: Batch, names: Sequence[str], found: Conditionals
) -> None:
    """names: all labels, or all numbers."""
    pending = found.pending[[found.positions[name] for name in names]]
    if not len(needed := np.flatnonzero(pending.any(0))):
        return
    discrete = batch.layout.by_name[names[0]].discrete

    def pieces() -> Iterator[tuple[Plan, Floats, list[str], Ints]]:
        for rows, base in _groups(network, planner, batch.take(needed)):
            if not isinstance(base, Plan):
                continue
            rows = needed[rows]
            asked = list(compress(names, np.ravel(pending[:, rows].any(1))))
            for plan, some in _plans(network, planner, base, asked, len(rows)):
                floats = sum(batch.layout.by_name[name].size or 4 for name in plan.purpose.targets)
                at_once = max(min(plan.chunk_rows, _FLOATS_AT_ONCE // floats), 1)
                tables = plan.tables(network)
                for start in range(0, len(rows), at_once):
                    yield plan, tables, some, rows[start : start + at_once]

    def run(piece: tuple[Plan, Floats, list[str], Ints]) -> tuple[Ints, dict[str, Floats]]:
        plan, tables, some, rows = piece
        if discrete:
            return rows, plan.label_conditionals(network, tables, batch.take(rows), some)
        return rows, plan.number_conditionals(network, batch.take(rows))

    def bytes_of(piece: tuple[Plan, Floats, list[str], Ints]) -> float:
        plan, *_, rows = piece
        return plan.pass_cost(batch, len(rows), Pass.SUMS if discrete else Pass.CONDITIONALS).memory

    for rows, by_name in ordered_map(run, pieces(), bytes_of):
        for name, own in by_name.items():
            wanted = found.pending[found.positions[name], rows]
            (found.set_label if discrete else found.set_number)(name, rows[wanted], own[:, wanted])


def _groups(network: Network, planner: Planner, batch: Batch) -> Iterator[Group]:
    for group in planner.grouping(batch):
        yield from _parted(network, planner, batch, group)


def _parted(
    network: Network, planner: Planner, batch: Batch, group: Group, copies: int = 1
) -> Grouping:
    """A group of the planner's is parted by pattern sooner: the plans here cost several of its."""

    def plan_of(rows: Ints) -> Plan | NotExact:
        missing = batch.take(rows[:1]).absent
        return planner.plan(Purpose(missing, missing))

    rows, plan = group
    work = plan.work * max(len(rows) * copies, LANES) if isinstance(plan, Plan) else 0
    plans_worth = _MOST_SLOWDOWN * work / (PLANNING_COST * len(network.nodes))
    if plans_worth > 1 and plans_worth > len(patterns := by_pattern(batch.take(rows))):
        return Grouping([rows[own] for own in patterns], plan_of, planner.planning_cost)
    return Grouping([rows], lambda _: plan, Cost())


def _plans(
    network: Network, planner: Planner, base: Plan, names: list[str], rows: int
) -> Iterator[tuple[Plan, list[str]]]:
    """Plans that extend the rows' own, `base`, and the names that each one serves.

    Observed cells cut a graph apart. Where making all of them variables would join it into
    something much wider, each half of them gets a pass in which the other half still cuts.
    """
    variables, purpose = network.layout.by_name, base.purpose
    lanes = max(rows, LANES)  # Fewer rows take about as long.
    most_work = _MOST_SLOWDOWN * (PLANNING_COST * len(variables) / lanes + base.work)

    def extended(some: list[str]) -> Plan | NotExact:
        hidden = purpose.hidden.union(some)
        if variables[some[0]].discrete:
            # More targets cost nothing, and let requests that differ in their gaps share the plan.
            shown = hidden - purpose.absent
            some = [v.name for v in network.layout.discrete if v.name in shown]
        return planner.plan(purpose._replace(hidden=hidden, targets=tuple(some)))

    def halves(some: list[str]) -> list[list[str]]:
        return [some[::2], some[1::2]] if len(some) > 1 else []

    # A wide plan is slow even to make, and the one for all patterns, which is kept, foretells it.
    general = planner.plan(Purpose(frozenset(variables)))
    wide = isinstance(general, Plan) and general.work > most_work
    groups = (wide and halves(names)) or [names]
    while groups:
        plan = extended(some := groups.pop())
        if isinstance(plan, Plan) and (len(some) == 1 or plan.work <= most_work):
            yield plan, some
        else:
            groups += halves(some)
