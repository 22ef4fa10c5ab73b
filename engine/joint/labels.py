"""The tables of a mixture's labels, and the part of EM that reads and counts them.

All the tables of K classes are one array of (cells, K). A label's cells go by its parents' states,
and then by its own.
"""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from engine.arrays import Floats, Ints
from engine.cpd.base import Node
from engine.cpd.table import Table
from engine.data import Batch
from engine.graph.dag import topological_order
from engine.inference.exact.plan import Plan, Purpose
from engine.joint.blueprint import Blueprint
from engine.kernels import label_forest
from engine.kernels.lanes import LANES
from engine.network import Network
from engine.variables import Variable, configurations

HIDDEN = "\0class"
"""No name of a user's holds a NUL."""

_ROWS_WITH_PARENTS = 8.0
"""Times the smoothing of a label without any."""


class LabelTables:
    """Where each label's table lies among the cells, and how counts become probabilities."""

    def __init__(self, blueprint: Blueprint, classes: int, most_bytes: int) -> None:
        self._blueprint, self._most_bytes = blueprint, most_bytes
        self.hidden = Variable(HIDDEN, tuple(map(str, range(classes))))
        labels = blueprint.labels.variables
        sizes = np.array([label.size for label in labels], np.int64)
        heights = np.array([configurations(blueprint.parents_of(v)) for v in labels], np.int64)
        cells = sizes * heights
        self.spans = {
            label.name: slice(end - count, end)
            for label, count, end in zip(labels, cells, cells.cumsum(), strict=True)
        }
        # Of each cell: its label, its row among all the tables' rows, its state among all states.
        self._labels = np.arange(len(labels)).repeat(cells)
        self._rows = np.arange(heights.sum()).repeat(sizes.repeat(heights))
        self._row_starts = np.flatnonzero(np.diff(self._rows, prepend=-1))
        own = np.arange(cells.sum()) - self._row_starts[self._rows]
        self._states = (sizes.cumsum() - sizes)[self._labels] + own
        self._uniform = 1 / sizes[self._labels]
        self._strengths = np.where(heights > 1, _ROWS_WITH_PARENTS, 1.0)[self._labels]
        self._forest = self._as_forest()
        self._plans: dict[frozenset[str], Plan] = {}

    def _as_forest(self) -> Ints | None:
        """As the kernels take it, unless a label has two parents."""
        blueprint, layout = self._blueprint, self._blueprint.labels
        parents = {name: blueprint.label_parents.get(name, ()) for name in layout.by_name}
        if any(len(own) > 1 for own in parents.values()):
            return None
        found, place = dict[str, tuple[int, ...]](), 1
        for name in topological_order(parents):
            size = layout.by_name[name].size
            above = found[parents[name][0]][:3] if parents[name] else (-1, 1, 0)
            found[name] = layout.slots[name], size, place, *above, self.spans[name].start
            place += size
        return np.array(list(found.values()), np.int64).reshape(-1, 7)

    def uniform(self) -> Floats:
        return self._uniform[:, None].repeat(self.hidden.size, 1)

    def estimated(self, counts: Floats, smoothing: float) -> Floats:
        """Each row is drawn toward that of all classes by `smoothing` virtual rows."""
        if not len(counts):
            return counts
        together = counts.sum(1)
        overall = np.bincount(self._states, together)[self._states] + self._uniform
        whole = together + self._in_rows(overall)
        prior = smoothing * self._strengths * self._in_rows(whole)
        return self._in_rows(counts + prior[:, None])

    def _in_rows(self, cells: Floats) -> Floats:
        """As shares of their table's row."""
        return cells / np.add.reduceat(cells, self._row_starts)[self._rows]

    def cpds(self, hidden: Variable, tables: Floats) -> Iterator[Table]:
        for label in self._blueprint.labels.variables:
            p = tables[self.spans[label.name]].T.reshape(-1, label.size)
            parents = hidden, *self._blueprint.parents_of(label)
            yield Table(label, parents, np.ascontiguousarray(p))

    def network(self, shares: Floats, tables: Floats) -> Network:
        cpds = [Table(self.hidden, (), shares[None]), *self.cpds(self.hidden, tables)]
        return Network.unchecked(map(Node.of, cpds))

    def even_network(self, tables: Floats) -> Network:
        """With equally likely classes."""
        return self.network(np.full(self.hidden.size, 1 / self.hidden.size), tables)

    def plan(self, incomplete: frozenset[str]) -> Plan:
        if incomplete not in self._plans:
            purpose = Purpose(incomplete | {HIDDEN}, frozenset({HIDDEN}), (HIDDEN,), (HIDDEN,))
            network = self.even_network(self.uniform())
            self._plans[incomplete] = Plan(network, purpose, self._most_bytes)
        return self._plans[incomplete]

    def step(self, tables: Floats) -> "LabelStep":
        if self._forest is None:
            return PlannedStep(self, tables)
        return ForestStep(self._forest, tables)


class Expectations(NamedTuple):
    """logs: of each case. shares: (N, K), of a case among its rows and the classes.

    counts: like the tables.
    """

    logs: Floats
    shares: Floats
    counts: Floats


class LabelStep(ABC):
    """One step of expectation under some tables, over any number of batches."""

    @abstractmethod
    def log_likelihoods(self, labels: Batch, logs: Floats, firsts: Ints) -> Floats:
        """Of each case, which is the rows from one of `firsts` to the next.

        logs: (N, K), of a row's class and all else but its labels. They may be overwritten.
        """

    @abstractmethod
    def expectations(self, labels: Batch, logs: Floats, firsts: Ints) -> Expectations: ...


class ForestStep(LabelStep):
    """By kernels, for labels that have one parent at most."""

    def __init__(self, forest: Ints, tables: Floats) -> None:
        self._forest, self._classes = forest, tables.shape[1]
        self._tables = np.ones((len(tables), -(-self._classes // LANES) * LANES))
        self._tables[:, : self._classes] = tables
        self._logs = np.log(self._tables)

    def log_likelihoods(self, labels: Batch, logs: Floats, firsts: Ints) -> Floats:
        """It leaves the shares in `logs`."""
        label_forest.add_logs(self._forest, self._tables, self._logs, labels.codes, logs)
        ends = np.append(firsts[1:], labels.rows) * self._classes
        return label_forest.normalise(logs.reshape(-1), ends)

    def expectations(self, labels: Batch, logs: Floats, firsts: Ints) -> Expectations:
        totals, counts = self.log_likelihoods(labels, logs, firsts), np.zeros(self._tables.shape)
        rows = labels.codes, logs, labels.row_weights
        label_forest.add_counts(self._forest, self._tables, *rows, counts)
        return Expectations(totals, logs, counts[:, : self._classes])


class PlannedStep(LabelStep):
    """By variable elimination, for any graph."""

    def __init__(self, layout: LabelTables, tables: Floats) -> None:
        self._layout, self._network = layout, layout.even_network(tables)

    def _given(self, logs: Floats) -> tuple[dict[str, Floats], Floats]:
        """The class's likelihood, and what that and the even prior leave out of each row's log."""
        largest = logs.max(1)
        return {HIDDEN: np.exp(logs - largest[:, None]).T}, largest + np.log(logs.shape[1])

    def _of_rows(self, labels: Batch, logs: Floats) -> Floats:
        network, plan = self._network, self._layout.plan(labels.incomplete)
        (given, rest), rows = self._given(logs), labels.select(network.layout)
        return plan.beliefs(network, plan.tables(network), rows, given).log_evidence + rest

    def log_likelihoods(self, labels: Batch, logs: Floats, firsts: Ints) -> Floats:
        return np.logaddexp.reduceat(self._of_rows(labels, logs), firsts)

    def expectations(self, labels: Batch, logs: Floats, firsts: Ints) -> Expectations:
        network, plan = self._network, self._layout.plan(labels.incomplete)
        weights, totals = labels.row_weights, None
        if len(firsts) < labels.rows:
            totals = np.logaddexp.reduceat(each := self._of_rows(labels, logs), firsts)
            weights = weights * np.exp(each - totals.repeat(np.diff(firsts, append=labels.rows)))
        (given, rest), rows = self._given(logs), labels.select(network.layout).weighted(weights)
        each, masses, counts = plan.counts(network, plan.tables(network), rows, given)
        by_label = [counts[name].reshape(len(masses), -1) for name in self._layout.spans]
        return Expectations(
            each + rest if totals is None else totals,
            np.ascontiguousarray(masses.T) / np.maximum(labels.row_weights, 1e-300)[:, None],
            np.hstack(by_label).T,
        )
