"""A dynamic network as the flat arrays that the kernels run."""

import math
from collections import Counter
from collections.abc import Collection, Iterator, Mapping
from functools import cached_property
from typing import NamedTuple

import numpy as np

from engine.arrays import Flags, Floats
from engine.cost import Cost, afford, checkpoint
from engine.cpd.base import CPD
from engine.data import Batch, Layout
from engine.errors import quoted
from engine.inference.exact.ordering import NotExact
from engine.inference.rates import densities_cost
from engine.kernels.series.frontier import UNUSED, Cells, Program
from engine.network import Network
from engine.series.windows import as_floats, is_initial, is_scored, lagged, reaches
from engine.variables import Variable, configurations, strides

_MOST_NODES_ORDERED = 500
_LATENT_WEIGHT = 10


class Outline:
    """What depends on the graph alone.

    names: the nodes, each after its parents. window: the variables that a step can read.
    """

    def __init__(self, network: Network) -> None:
        self.reach, variables = reaches(network.nodes.values()), network.layout.by_name
        self.names = _ordered(network, self.reach)
        self.numbers = {name: at for at, name in enumerate(self.names)}
        afford(Cost(1e-5 * (size := sum(self.reach.values())), 500 * size), "Use shorter lags.")
        cells = [variables[n].lagged(lag) for n in self.names for lag in range(self.reach[n] + 1)]
        self.window = sorted(cells, key=self._rank)
        self.places = {variable.name: at for at, variable in enumerate(self.window)}
        self.past = max(*self.reach.values(), 1)
        self.childless = {n for n in self.names if not (self.reach[n] or network.children[n])}

    def _rank(self, cell: Variable) -> tuple[bool, int, int]:
        order = -cell.lag if cell.discrete else self.reach[cell.node] - cell.lag
        return not cell.discrete, order, self.numbers[cell.node]

    def hidden_before(self, steps: Batch, stop: int, length: int) -> list[Variable]:
        """What a belief is of, as the step `stop` names it. length: of the series so far."""
        return [
            cell
            for cell in self.window
            if 0 < cell.lag <= length
            and not (own := steps.column(cell.node)[stop - cell.lag])
            >= (0 if cell.discrete else own)
        ]


def _ordered(network: Network, reach: Mapping[str, int]) -> list[str]:
    """Greedily, so that few labels are needed at once. A latent one is sure to be hidden."""
    if len(network.nodes) > _MOST_NODES_ORDERED:
        return list(network.order)
    nodes, done = network.nodes, dict[str, None]()
    uses = Counter(parent.name for node in nodes.values() for parent in node.discrete_parents)

    def width(label: Variable) -> float:
        return math.log(label.size or 1) * (
            _LATENT_WEIGHT if nodes[label.node].options.latent else 1
        )

    def growth(name: str) -> tuple[float, str]:
        node = nodes[name]
        spent = (p for p in node.discrete_parents if uses[p.name] == 1 and p.lag == reach[p.node])
        own = width(node.variable) if uses[name] or reach[name] else 0.0
        return round(own - sum(map(width, spent)), 9), name

    while len(done) < len(nodes):
        checkpoint()
        ready = (n for n in nodes if n not in done and all(p in done for p in network.parents[n]))
        done[chosen := min(ready, key=growth)] = None
        uses.subtract(parent.name for parent in nodes[chosen].discrete_parents)
    return list(done)


class Slot(NamedTuple):
    """One CPD in the program. axes: its members, or of a table by step those that may be hidden."""

    number: int
    cpd: CPD
    axes: tuple[Variable, ...]
    by_step: bool

    @property
    def is_initial(self) -> bool:
        return bool(self.number % 2)


class Compiled:
    """The cells of some steps, and a program for any parameters of the network.

    A family that is neither a table nor linear gets a table for each step, over its labels that
    may be hidden. It cannot have a hidden number.

    pruned: a missing cell that nothing depends on is left out, so it gets no posterior.
    masked: nodes whose present cell a probe may hide.
    """

    def __init__(
        self,
        network: Network,
        steps: Batch,
        most_bytes: int,
        pruned: bool = False,
        masked: Collection[str] = (),
    ) -> None:
        self.outline, self.steps, self.most_bytes = Outline(network), steps, most_bytes
        self._variables, self._masked = network.layout.by_name, frozenset(masked)
        names = self.outline.names
        afford(
            Cost(3e-8 * steps.rows * len(names), 30 * steps.rows * len(names)), "Send fewer rows."
        )
        used = np.empty((steps.rows, len(names)), np.int8)
        for at, name in enumerate(names):
            scored = is_scored(node := network.nodes[name], steps)
            if pruned and name in self.outline.childless:
                scored = scored & ~steps.missing(name)
            used[:, at] = np.where(scored, is_initial(node, steps), UNUSED)
        self._used = used
        self._linear = {slot.number for slot in self.slots(network) if slot.cpd.linear_in_scores}

    @cached_property
    def cells(self) -> Cells:
        assert self.steps.positions is not None
        return Cells(self.scores(self.steps), self._used, self.steps.positions)

    def scores(self, steps: Batch) -> Floats:
        """(T, V)."""
        found = np.empty((steps.rows, len(self.outline.names)))
        for at, name in enumerate(self.outline.names):
            own, transform = as_floats(steps, name), self._variables[name].transform
            found[:, at] = transform.score(own)[0] if transform else own
        return found

    def jacobians(self, steps: Batch) -> Floats:
        """(T,): what turns the log density of the scores into that of the numbers."""
        found = np.zeros(steps.rows)
        for number in self._linear:
            name = self.outline.names[number // 2]
            if transform := self._variables[name].transform:
                found += np.where(self.applies(number), transform.score(steps.column(name))[1], 0)
        return found

    def applies(self, number: int) -> Flags:
        return self._used[:, number // 2] == number % 2

    def slots(self, network: Network) -> Iterator[Slot]:
        hidden = self.steps.incomplete | self._masked
        for at, name in enumerate(self.outline.names):
            for number, cpd in enumerate((network.cpds[name], network.initials.get(name)), 2 * at):
                if cpd is None:
                    continue
                if cpd.table or cpd.linear_in_scores:
                    yield Slot(number, cpd, cpd.members, False)
                else:
                    axes = (own for own in cpd.members if own.discrete and own.node in hidden)
                    yield Slot(number, cpd, tuple(axes), True)

    def program(self, network: Network) -> Program:
        outline, count = self.outline, 2 * len(self.outline.names)
        members: list[list[tuple[int, int]]] = [[] for _ in range(count)]
        parameters, (offsets, step_strides) = [np.zeros(0)] * count, np.zeros((2, count), np.int64)
        for slot in self.slots(network):
            labels = [axis for axis in slot.axes if axis.discrete]
            if slot.cpd.linear_in_scores:
                rows = slot.cpd.score_form.parameters
                own = np.column_stack([rows[:, :-1], 1 / rows[:, -1], -np.log(rows[:, -1])])
                unit = own.shape[1]
            elif slot.by_step:
                own, unit = self._by_step(slot), 1
                step_strides[slot.number] = own.shape[1]
            else:
                assert slot.cpd.table is not None
                with np.errstate(divide="ignore"):
                    own, unit = np.log(slot.cpd.table.p), 1
            steps = dict(zip(labels, strides(labels), strict=True))
            members[slot.number] = [
                (outline.places[a.name], unit * steps.get(a, 0)) for a in slot.axes
            ]
            parameters[slot.number] = own.ravel()
        offsets[1:] = np.cumsum([len(own) for own in parameters[:-1]])
        window = [
            (outline.numbers[c.node], c.lag, outline.reach[c.node] - c.lag) for c in outline.window
        ]
        return Program(
            np.array([self._variables[name].size for name in outline.names], np.int64),
            np.array([outline.places[name] for name in outline.names], np.int64),
            np.array(window, np.int64),
            np.cumsum([0, *map(len, members)]),
            np.array([member for own in members for member in own], np.int64).reshape(-1, 2),
            np.isin(np.arange(count), list(self._linear)),
            np.array([sum(not stride for _, stride in own) for own in members], np.int64),
            offsets,
            step_strides,
            np.concatenate(parameters),
        )

    def listed(self, slot: Slot) -> Iterator[Batch]:
        """The steps at which a table by step applies, once for each joint state of its axes."""
        rows, every = lagged(self.steps, slot.cpd.members), Layout(slot.axes).every_row()
        rows = rows.take(self.applies(slot.number))
        for number in (own for own in slot.cpd.members if not own.discrete):
            if number.name in rows.incomplete or number.name in self._masked:
                raise NotExact(
                    "no_exact_method",
                    f"The {slot.cpd.family} node {quoted(slot.cpd.name)} has no exact step where "
                    f"the number {quoted(number.name)} is not known.",
                    node=slot.cpd.name,
                )
        for states in every.codes.T:
            rows = rows.take(slice(None))
            rows.codes[rows.layout.slots_of(slot.axes)] = states[:, None]
            yield rows

    def _by_step(self, slot: Slot) -> Floats:
        """(T, joint states of its axes)."""
        size, steps = configurations(slot.axes), self.steps.rows
        if 24 * size * steps > self.most_bytes:
            message = f"{quoted(slot.cpd.name)} has too many hidden labels to list at every step."
            raise NotExact("too_wide", message, node=slot.cpd.name)
        cost = densities_cost([slot.cpd], steps).repeated(size) + Cost(memory=24 * size * steps)
        afford(cost, "Send fewer rows.")
        found, applies = np.zeros((steps, size)), self.applies(slot.number)
        for state, rows in enumerate(self.listed(slot)):
            found[applies, state] = slot.cpd.log_density(rows) if rows.rows else 0.0
        return found
