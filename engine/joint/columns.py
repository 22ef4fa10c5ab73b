"""The joint model that a classifier or a regressor keeps of its other columns."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from engine.cpd.base import CPD, Node
from engine.cpd.options import NodeOptions
from engine.data import Batch, Source, concatenate
from engine.inference.answers import without
from engine.inference.exact.planning import Planner
from engine.inference.posterior_sampling import exact_draws
from engine.joint.ensemble import network_of
from engine.joint.member import Smoothing
from engine.joint.training import Size, TrainingTable
from engine.learn.task import Task
from engine.network import Network
from engine.steps import Steps, in_phase

_SIZE = Size(128, 4, 32)
"""Smaller than a model of its own, since every prediction from an incomplete row draws from it."""
_ROWS_AT_ONCE = 4096


@dataclass(frozen=True, eq=False)
class ColumnModel:
    """A joint model of a predictor's features, which supplies those that a row lacks.

    network: of every column but the target. with_target: the same classes, with the target.
    """

    network: Network
    with_target: Network
    target: str
    most_bytes: int

    @cached_property
    def _planner(self) -> Planner:
        return Planner(self.with_target, self.most_bytes)

    def drawn(self, rows: Batch, copies: int, seed: int, guided: bool = True) -> Batch:
        """Each row so many times, with its gaps drawn. guided: given its target too."""
        rng, parts = np.random.default_rng(seed), []
        for own in rows.weighted(None).chunks(max(_ROWS_AT_ONCE // copies, 1)):
            given = (own if guided else without(own, [self.target])).select(self.with_target.layout)
            counts = np.full(own.rows, copies)
            drawn = exact_draws(
                self.with_target, self._planner, given, counts, rng, stratified=True
            )
            parts.append(drawn.select(rows.layout))
        return concatenate(parts)

    def completed(self, rows: Batch, copies: int, seed: int) -> Batch:
        """The complete rows, and then the others, whose copies share their weight."""
        if (whole := rows.observed(rows.incomplete)).all():
            return rows
        gappy = rows.take(~whole)
        drawn = self.drawn(gappy, copies, seed).weighted(
            (gappy.row_weights / copies).repeat(copies)
        )
        return concatenate([rows.take(whole), drawn])

    def beside(self, *head: Node) -> Network:
        """The whole network, with the nodes that predict the target."""
        nodes = {**self.network.nodes, **{node.name: node for node in head}}
        names = dict.fromkeys([*(name for name in self.with_target.nodes if name in nodes), *nodes])
        return Network.unchecked(nodes[name] for name in names)

    def node_of(self, cpd: CPD, options: NodeOptions | None = None) -> Node:
        """That CPD over this model's variables, which have transforms that its rows had not."""
        known = self.network.layout.by_name
        parents = tuple(known.get(parent.name, parent) for parent in cpd.parents)
        return Node(
            cpd.variable,
            parents,
            cpd.family,
            replace(cpd, parents=parents),
            options or NodeOptions(),
        )


def fit_columns(task: Task, source: Source, target: str) -> Steps[ColumnModel]:
    """The target steers the classes, so that they keep apart what predicts it.

    Nothing is chosen by holding rows out, since the target's own CPD does most of the predicting.
    """
    table = TrainingTable(task, source, _SIZE, target)
    blueprint = table.blueprint(table.rows, "quantile", "tree")
    count = max(table.ladder(blueprint)[-2:][:1], default=1)
    if (states := task.layout.by_name[target].size) and table.rows.rows >= 10 * states:
        count = max(count, 2 * states)
    count = max(min(count, table.most_classes(blueprint) // 2), 1)
    ensemble = yield from in_phase(
        table.finished(blueprint, count, Smoothing(), matching=False), "columns"
    )
    names = list(task.layout.by_name)
    return ColumnModel(
        network_of(ensemble, names, target), network_of(ensemble, names), target, task.most_bytes
    )
