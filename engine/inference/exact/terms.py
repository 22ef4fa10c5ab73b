"""Factors that each row brings of its own, over the discrete variables hidden in its batch."""

from abc import ABC, abstractmethod
from collections.abc import Collection, Mapping, Sequence
from typing import Any, cast

import numpy as np
from numpy.typing import NDArray

from engine.arrays import Floats, Ints
from engine.cpd.base import CPD, AnyFamily, Node
from engine.cpd.gaussian import Gaussian
from engine.cpd.moments import Moments
from engine.data import Batch, Layout
from engine.kernels import counting, gaussian
from engine.variables import Variable, configurations, strides

Cpds = Mapping[str, CPD]


class Term(ABC):
    """Arrays are (cells, N), a cell being a joint state of `scope`, the last changing fastest."""

    is_density = True
    floats_per_row = 0

    def __init__(self, nodes: Sequence[Node], hidden: Collection[str]) -> None:
        self.nodes = nodes
        members = {v.name: v for node in nodes for v in node.members if v.discrete}
        self.scope = tuple(members[name] for name in sorted(members) if name in hidden)

    @abstractmethod
    def add_logs(self, cpds: Cpds, batch: Batch, out: Floats) -> None: ...

    @abstractmethod
    def statistics(
        self, cpds: Cpds, batch: Batch, posterior: Floats, families: Mapping[str, AnyFamily]
    ) -> dict[str, Any]:
        """Each node's expected statistics, given the cells' posteriors times the rows' weights."""

    def _configurations(self, node: Node, batch: Batch) -> tuple[NDArray[np.int32], Ints]:
        """A row's configuration of the discrete parents is bases[row] + offsets[cell]."""
        axes = batch.layout.axes(node.discrete_parents)
        cells = np.arange(configurations(self.scope))
        steps = dict(zip(self.scope, strides(self.scope), strict=True))
        offsets = np.zeros(len(cells), np.int64)
        for parent, stride in zip(node.discrete_parents, axes[:, 1], strict=True):
            if parent in steps:
                offsets += cells // steps[parent] % parent.size * stride
        observed = np.array([parent not in steps for parent in node.discrete_parents], np.bool_)
        return counting.locate(batch.codes, axes[observed]), offsets


def _numbers(node: Node) -> tuple[Variable, ...]:
    return (*node.continuous_parents, node.variable)


class Density(Term):
    """A Gaussian whose continuous parents are observed. Where it is missing it says nothing."""

    def add_logs(self, cpds: Cpds, batch: Batch, out: Floats) -> None:
        [node] = self.nodes
        slots, cpd = batch.layout.slots_of(_numbers(node)), cast(Gaussian, cpds[node.name])
        bases, offsets = self._configurations(node, batch)
        gaussian.add_log_densities(batch.values, slots, bases, offsets, cpd.parameters, out)

    def statistics(
        self, cpds: Cpds, batch: Batch, posterior: Floats, families: Mapping[str, AnyFamily]
    ) -> dict[str, Any]:
        [node] = self.nodes
        bases, offsets = self._configurations(node, batch)
        if node.name in batch.incomplete:
            bases[batch.missing(node.name)] = -1
        slots = batch.layout.slots_of(_numbers(node))
        found = Moments.none(configurations(node.parents), len(slots))
        gaussian.add_moments(
            batch.values, slots, bases, offsets, posterior, found.n, found.mean, found.scatter
        )
        return {node.name: found}


class LinkedGaussians(Term):
    """Gaussians, parents first, that share values which may be missing and are integrated out."""

    def __init__(self, nodes: Sequence[Node], hidden: Collection[str]) -> None:
        super().__init__(nodes, hidden)
        self._numbers = Layout({v: None for node in nodes for v in _numbers(node)})
        self.floats_per_row = 3 * len(self._numbers.variables) + len(nodes)
        self._widths = np.array([len(_numbers(node)) for node in nodes], np.int64)
        self._members = np.zeros((len(nodes), self._widths.max()), np.int64)
        for members, node, width in zip(self._members, nodes, self._widths, strict=True):
            members[:width] = self._numbers.slots_of(_numbers(node))
        self._starts = np.cumsum([0, *(configurations(node.parents) for node in nodes)])

    def _block(self, cpds: Cpds, batch: Batch) -> tuple[gaussian.Block, int]:
        values = batch.values[batch.layout.slots_of(self._numbers.variables)]
        parameters = np.zeros((self._starts[-1], self._widths.max() + 1))
        for node, start in zip(self.nodes, self._starts, strict=False):
            own = cast(Gaussian, cpds[node.name]).parameters
            rows = parameters[start : start + len(own)]
            rows[:, : own.shape[1] - 1], rows[:, -1] = own[:, :-1], own[:, -1]
        bases, offsets = zip(*(self._configurations(n, batch) for n in self.nodes), strict=True)
        stacked = np.array(bases, np.int64) + self._starts[:-1, None]
        block = gaussian.Block(
            values, self._members, self._widths, stacked, np.array(offsets), parameters
        )
        return block, int(np.isnan(values).sum(0).max(initial=0))

    def add_logs(self, cpds: Cpds, batch: Batch, out: Floats) -> None:
        gaussian.add_block_log_densities(*self._block(cpds, batch), out)

    def statistics(
        self, cpds: Cpds, batch: Batch, posterior: Floats, families: Mapping[str, AnyFamily]
    ) -> dict[str, Any]:
        n, means, scatters, _, _ = gaussian.block_expectations(*self._block(cpds, batch), posterior)
        spans = zip(self.nodes, self._widths, self._starts, self._starts[1:], strict=False)
        return {
            node.name: Moments(n[a:b], means[a:b, :width], scatters[a:b, :width, :width])
            for node, width, a, b in spans
        }

    def moments(self, cpds: Cpds, batch: Batch, posterior: Floats) -> dict[str, Floats]:
        """(2, N): each node's posterior mean and standard deviation."""
        *_, means, variances = gaussian.block_expectations(*self._block(cpds, batch), posterior)
        slots = ((node.name, self._numbers.slots[node.name]) for node in self.nodes)
        return {name: np.stack([means[at], np.sqrt(variances[at])]) for name, at in slots}


class Completions(Term):
    """A discrete node without small tables, evaluated at each way to complete its family's row."""

    is_density = False

    def __init__(self, nodes: Sequence[Node], hidden: Collection[str]) -> None:
        super().__init__(nodes, hidden)
        self._family = Layout(nodes[0].members)
        self.floats_per_row = configurations(self.scope) * (len(self._family.variables) + 4)

    def _completed(self, batch: Batch) -> tuple[Batch, tuple[Ints, Ints]]:
        """The completed rows, and the cell and the source row of each."""
        family = batch.select(self._family)
        rows, cells = np.arange(batch.rows), np.zeros(batch.rows, np.int64)
        for variable in self.scope:
            codes = family.column(variable.name)[rows]
            copies = np.where(codes < 0, variable.size, 1)
            nth = np.arange(copies.sum()) - np.repeat(copies.cumsum() - copies, copies)
            rows = np.repeat(rows, copies)
            cells = np.repeat(cells * variable.size + np.maximum(codes, 0), copies) + nth
        completed = family.take(rows)
        for variable, stride in zip(self.scope, strides(self.scope), strict=True):
            completed.column(variable.name)[:] = cells // stride % variable.size
        return completed, (cells, rows)

    def add_logs(self, cpds: Cpds, batch: Batch, out: Floats) -> None:
        completed, places = self._completed(batch)
        logs = np.full(out.shape, -np.inf)
        logs[places] = cpds[self.nodes[0].name].log_density(completed)
        out += logs

    def statistics(
        self, cpds: Cpds, batch: Batch, posterior: Floats, families: Mapping[str, AnyFamily]
    ) -> dict[str, Any]:
        name = self.nodes[0].name
        if name not in families:
            return {}
        completed, places = self._completed(batch)
        return {name: families[name].summarise(completed.weighted(posterior[places]))}
