"""The families of a dynamic task. Each is tied over time, and a node's initial CPD has its own."""

import copy
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from engine.arrays import Flags
from engine.cpd.base import CPD, Node
from engine.cpd.registry import family_of
from engine.data import Batch
from engine.errors import InvalidInput, Notice, listing
from engine.inference.exact.planning import Statistics
from engine.learn.task import Families, Task, initial_key
from engine.network import Network
from engine.series.windows import is_initial, is_scored, lagged, positions_of, shows_any_column

_SERIES_FOR_A_PARAMETER = 5
_FEW_SERIES = 10


class KeyedNetwork(Network):
    """A network whose `cpds` also hold the initial ones, by `initial_key`, as EM handles them."""

    @classmethod
    def of_task(cls, task: Task, cpds: Mapping[str, CPD]) -> "KeyedNetwork":
        """With `cpds`. Other nodes keep their own."""
        network = cls.unchecked(
            replace(
                node,
                cpd=cpds.get(node.name, node.cpd),
                initial=(first := node.initial)
                and first.with_cpd(cpds.get(initial_key(node.name), first.cpd)),
            )
            for node in task.nodes
        )
        assert isinstance(network, cls)
        network.cpds = {**network.cpds, **{initial_key(n): c for n, c in network.initials.items()}}
        return network

    @classmethod
    def of_network(cls, network: Network) -> "KeyedNetwork":
        return cls.of_task(Task(list(network.nodes.values())), {})

    def with_cpds(self, cpds: Mapping[str, CPD]) -> "KeyedNetwork":
        changed = copy.copy(self)
        changed.cpds = {**self.cpds, **cpds}
        changed.initials = {name: changed.cpds[initial_key(name)] for name in self.initials}
        return changed

    def plain(self) -> Network:
        nodes = KeyedNetwork.of_task(Task(list(self.nodes.values())), self.cpds).nodes
        return Network.unchecked(nodes.values())


class TiedFamilies:
    """The families that a dynamic task fits, and the steps at which each applies.

    every: the family of each CPD, by its key. free: those that are fitted where they apply.

    A few first steps cannot fit a regression. So with few series an initial CPD that is no table
    is `pooled`: it is fitted on all the steps, or kept as given if it involves a latent node.
    """

    def __init__(self, task: Task, steps: Batch) -> None:
        self.task, self.steps, self._nodes = task, steps, {node.name: node for node in task.nodes}
        every, free, self.pooled = dict(task.every_family), dict(task.families), {}
        self.series = float(steps.row_weights[positions_of(steps) == 0].sum())
        for node in task.nodes:
            if (first := node.initial) is None:
                continue
            key = initial_key(node.name)
            every[key] = family_of(first)(first, task.prior, task.earlier.get(key), task.seed)
            if node.options.fixed and first.cpd:
                continue
            if not self._has_few_series(node, first):
                free[key] = every[key]
            elif not (first.cpd and set(task.latent).intersection(first.member_names)):
                self.pooled[key] = every[key]
        self.every: Families = every
        self.free: Families = free

    def _has_few_series(self, node: Node, first: Node) -> bool:
        if first.variable.discrete and not first.continuous_parents:
            return False
        earlier, of_later_steps = (
            _rows_in(self.task.earlier.get(key)) for key in (initial_key(node.name), node.name)
        )
        parameters = 2 + len(first.continuous_parents) + sum(p.size for p in first.parents)
        shown = self.steps.observed(set(first.member_names) - {*self.task.latent})
        series = self.steps.row_weights[shown & is_initial(node, self.steps)].sum()
        # More rows than its node's CPD has had: the base pooled it.
        return earlier > of_later_steps or series + earlier < _SERIES_FOR_A_PARAMETER * parameters

    def applies(self, key: str) -> Flags:
        node = self._nodes[self.every[key].node.name]
        return is_scored(node, self.steps) & (is_initial(node, self.steps) == (key != node.name))

    def statistics(self, steps: Batch, among: Flags | bool = True) -> Statistics:
        """Of the steps at which each CPD applies and its family is observed.

        steps: its own, perhaps with cells filled in.
        """
        return {
            key: family.summarise(
                lagged(steps, family.node.members).take(self.applies(key) & among)
            )
            for key, family in self.every.items()
        }

    def pooled_cpds(self, guessed: Batch) -> dict[str, CPD]:
        """guessed: steps whose latent nodes have values. Those of a parent tell nothing yet."""
        found, order = {}, np.random.default_rng(0).permutation(guessed.rows)
        for key, family in self.pooled.items():
            rows = lagged(guessed, family.node.members)
            for name in set(self.task.latent).intersection(family.node.parent_names):
                rows.column(name)[:] = rows.column(name)[order]
            found[key] = family.estimate(family.summarise(rows.informing(family.node.name)))
        return found

    def used(self) -> tuple[int, float]:
        """The steps that show anything, and their weight."""
        shown = shows_any_column(self.task.nodes, self.steps)
        if not shown.any():
            raise InvalidInput("no_usable_rows", "No row shows any of the graph's nodes.")
        return int(shown.sum()), float(self.steps.row_weights[shown].sum())

    def notices(self, network: Network, found: list[Notice]) -> list[Notice]:
        """found: those of all its families. One line says what the initial ones would."""
        kept = [notice for notice in found if notice.node in (None, *self._nodes)]
        tables = {n: c.table for n, c in network.initials.items() if initial_key(n) in self.free}
        certain = [n for n, own in tables.items() if own and own.p.min() < 1e-6]
        if not certain or self.series >= _FEW_SERIES:
            return kept
        message = (
            f"The `initial` table of {listing(certain)} rests on the first step of "
            f"{self.series:.0f} series, so it rules out a series that begins otherwise. A `prior` "
            "keeps that possible."
        )
        return [*kept, Notice("few_series", message, node=certain[0], option="prior")]


def _rows_in(statistics: Any) -> float:
    moments = getattr(statistics, "moments", statistics)
    return float(moments.n.sum()) if hasattr(moments, "n") else 0.0
