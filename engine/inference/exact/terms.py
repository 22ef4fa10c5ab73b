"""Factors that each row brings of its own, over the discrete variables hidden in its batch."""

from abc import ABC, abstractmethod
from collections.abc import Collection, Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.special import ndtri

from engine.arrays import Floats, Ints
from engine.cost import checkpoint
from engine.cpd.base import CPD, AnyFamily, Node
from engine.cpd.regression.moments import Moments
from engine.cpd.regression.scores import own_scores, scores_of, values_of
from engine.data import Batch, Layout
from engine.inference.distributions import NormalMixture
from engine.inference.exact.tracing import Uniforms
from engine.kernels import conditionals, counting, gaussian
from engine.variables import Variable, configurations, strides

Cpds = Mapping[str, CPD]

_FLOATS_AT_ONCE = 2**21


class Term(ABC):
    """A factor that is computed for each row, from one CPD or several.

    Arrays are (cells, N), a cell being a joint state of `scope`, the last changing fastest.
    """

    is_density = True
    floats_per_row = 0

    def __init__(self, nodes: Sequence[Node], hidden: Collection[str]) -> None:
        self.nodes = nodes
        members = {v.name: v for node in nodes for v in node.members if v.discrete}
        self.scope = tuple(members[name] for name in sorted(members) if name in hidden)

    @property
    def work(self) -> int:
        """For each row, as the multiplications of an elimination that would take as long."""
        return 10 * (configurations(self.scope) + self.floats_per_row)

    @property
    def nbytes(self) -> int:
        return 500 + 100 * sum(len(node.members) for node in self.nodes)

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


def _parameters(cpd: CPD) -> Floats:
    return cpd.score_form.parameters


def _scored(node: Node, batch: Batch) -> tuple[Floats, Ints]:
    """Values that hold the scores of the node's numbers, and their slots there."""
    numbers = _numbers(node)
    if not any(variable.transform for variable in numbers):
        return batch.values, batch.layout.slots_of(numbers)
    return scores_of(batch, numbers), np.arange(len(numbers))


def _add_jacobians(nodes: Sequence[Node], batch: Batch, out: Floats) -> None:
    for node in (node for node in nodes if node.variable.transform):
        out += own_scores(node, batch)[1]


def _components(posterior: Floats) -> tuple[Ints, Ints, Ints, Floats]:
    """The row, cell and place in its row of each possible cell, and the (K, N) weights."""
    rows, cells = np.nonzero(posterior.T > 0)
    components = np.arange(len(rows)) - np.searchsorted(rows, rows)
    weights = np.zeros((components.max(initial=0) + 1, posterior.shape[1]))
    weights[components, rows] = posterior[cells, rows] / posterior.sum(0)[rows]
    return rows, cells, components, weights


class LoneGaussian(Term):
    """A linear Gaussian whose continuous parents are observed. Where it is missing it is 1."""

    def add_logs(self, cpds: Cpds, batch: Batch, out: Floats) -> None:
        [node] = self.nodes
        (values, slots), parameters = _scored(node, batch), _parameters(cpds[node.name])
        bases, offsets = self._configurations(node, batch)
        gaussian.add_log_densities(values, slots, bases, offsets, parameters, out)
        _add_jacobians(self.nodes, batch, out)

    def statistics(
        self, cpds: Cpds, batch: Batch, posterior: Floats, families: Mapping[str, AnyFamily]
    ) -> dict[str, Any]:
        [node] = self.nodes
        if node.name not in families:
            return {}
        bases, offsets = self._configurations(node, batch)
        if node.name in batch.incomplete:
            bases[batch.missing(node.name)] = -1
        values, slots = _scored(node, batch)
        found = Moments.none(configurations(node.parents), len(slots))
        gaussian.add_moments(
            values, slots, bases, offsets, posterior, found.n, found.mean, found.scatter
        )
        return {node.name: families[node.name].from_moments(cpds[node.name], found)}


class LinkedGaussians(Term):
    """Linear Gaussians, parents first, that share values which may be missing."""

    def __init__(self, nodes: Sequence[Node], hidden: Collection[str]) -> None:
        super().__init__(nodes, hidden)
        self._numbers = Layout({v: None for node in nodes for v in _numbers(node)})
        self.floats_per_row = 3 * len(self._numbers.variables) + len(nodes)
        self._widths = np.array([len(_numbers(node)) for node in nodes], np.int64)
        self._members = np.zeros((len(nodes), self._widths.max()), np.int64)
        for members, node, width in zip(self._members, nodes, self._widths, strict=True):
            members[:width] = self._numbers.slots_of(_numbers(node))
        self._starts = np.cumsum([0, *(configurations(node.parents) for node in nodes)])

    @property
    def work(self) -> int:
        return configurations(self.scope) * len(self.nodes) * (100 + len(self.nodes))

    @property
    def nbytes(self) -> int:
        return super().nbytes + self._members.nbytes

    def _block(self, cpds: Cpds, batch: Batch) -> tuple[gaussian.Block, int]:
        checkpoint()
        values = scores_of(batch, self._numbers.variables)
        parameters = np.zeros((self._starts[-1], self._widths.max() + 1))
        for node, start in zip(self.nodes, self._starts, strict=False):
            own = _parameters(cpds[node.name])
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
        _add_jacobians(self.nodes, batch, out)

    def statistics(
        self, cpds: Cpds, batch: Batch, posterior: Floats, families: Mapping[str, AnyFamily]
    ) -> dict[str, Any]:
        n, means, scatters, _, _ = gaussian.block_expectations(*self._block(cpds, batch), posterior)
        spans = zip(self.nodes, self._widths, self._starts, self._starts[1:], strict=False)
        found = {
            node.name: Moments(n[a:b], means[a:b, :width], scatters[a:b, :width, :width])
            for node, width, a, b in spans
            if node.name in families
        }
        return {name: families[name].from_moments(cpds[name], own) for name, own in found.items()}

    def moments(self, cpds: Cpds, batch: Batch, posterior: Floats) -> dict[str, Floats]:
        """(2, N): the posterior mean and standard deviation of each node's score."""
        *_, means, variances = gaussian.block_expectations(*self._block(cpds, batch), posterior)
        slots = ((node.name, self._numbers.slots[node.name]) for node in self.nodes)
        return {name: np.stack([means[at], np.sqrt(variances[at])]) for name, at in slots}

    def mixtures(
        self, cpds: Cpds, batch: Batch, posterior: Floats, names: Sequence[str]
    ) -> dict[str, NormalMixture]:
        """The posterior of each one's score: a normal for each cell that a row leaves possible."""
        block, most_missing = self._block(cpds, batch)
        rows, cells, components, weights = _components(posterior)
        means, sds = np.zeros((2, len(names), *weights.shape))
        slots = [self._numbers.slots[name] for name in names]
        at_once = max(_FLOATS_AT_ONCE // self.floats_per_row, 1)
        for start in range(0, len(rows), at_once):
            row, cell, component = (a[start : start + at_once] for a in (rows, cells, components))
            bases = block.bases.take(row, 1) + block.offsets.take(cell, 1)
            pairs = block._replace(values=block.values.take(row, 1), bases=bases)
            centres, variances = _conditioned(pairs, most_missing)
            means[:, component, row] = centres[slots]
            sds[:, component, row] = np.sqrt(variances[slots])
        return {name: NormalMixture(weights, means[at], sds[at]) for at, name in enumerate(names)}

    def conditionals(
        self, cpds: Cpds, batch: Batch, log_posterior: Floats, names: Sequence[str]
    ) -> Floats:
        """(4, names, N): each of `names` given the rest of its row, as in `block_conditionals`."""
        asked = np.array([self._numbers.slots[name] for name in names], np.int64)
        return conditionals.block_conditionals(*self._block(cpds, batch), log_posterior, asked)

    def draw(self, cpds: Cpds, batch: Batch, origins: Ints, uniforms: Uniforms) -> None:
        """Fill the missing values in `batch`, whose discrete states are all known, with a draw.

        With Normal(0, sd²) noise added to every family's intercept, the conditional mean of the
        missing values is itself an exact joint draw. The noise enters as one more parent.
        """
        block, most_missing = self._block(cpds, batch)
        if not most_missing:
            return
        cells = counting.locate(batch.codes, batch.layout.axes(self.scope))
        missing, noise = np.isnan(block.values), np.zeros(block.bases.shape)
        for own, members, width in zip(noise, self._members, self._widths, strict=True):
            rows = np.flatnonzero(missing[members[:width]].any(0))
            own[rows] = ndtri(uniforms(origins[rows]))
        parameters = block.parameters
        noisy = gaussian.Block(
            np.vstack([block.values, noise]),
            np.column_stack([len(block.values) + np.arange(len(noise)), self._members]),
            self._widths + 1,
            block.bases + block.offsets.take(cells, 1),
            block.offsets,
            np.ascontiguousarray(np.insert(parameters, 1, parameters[:, -1], 1)),
        )
        drawn = _conditioned(noisy, most_missing)[0]
        for node in self.nodes:
            at = self._numbers.slots[node.name]
            np.copyto(batch.column(node.name), values_of(node, batch, drawn[at]), where=missing[at])


def _conditioned(block: gaussian.Block, most_missing: int) -> tuple[Floats, Floats]:
    """(V, N) each: the values' means and variances, where `bases` are whole configurations."""
    families, rows = block.bases.shape
    one_cell = block._replace(offsets=np.zeros((families, 1), np.int64))
    *_, means, variances = gaussian.block_expectations(one_cell, most_missing, np.ones((1, rows)))
    return means, variances


class Completions(Term):
    """A node that offers only its density, evaluated at each completion of its family's states.

    Its continuous parents are observed. If it is a number, the factor is 1 where it is missing.
    """

    def __init__(self, nodes: Sequence[Node], hidden: Collection[str]) -> None:
        super().__init__(nodes, hidden)
        self.is_density = not nodes[0].variable.discrete
        self._family = Layout(nodes[0].members)
        self.floats_per_row = configurations(self.scope) * (len(self._family.variables) + 4)

    def _completed(
        self, batch: Batch, but: Variable | None = None
    ) -> tuple[Batch, tuple[Ints, Ints]]:
        """The completed rows, and the cell and the source row of each. `but` is not varied."""
        family = batch.select(self._family)
        rows = np.flatnonzero(~np.isnan(family.values).any(0))
        cells = np.zeros(len(rows), np.int64)
        for variable in self.scope:
            codes = family.column(variable.name)[rows] * (variable != but)
            copies = np.where(codes < 0, variable.size, 1)
            nth = np.arange(copies.sum()) - np.repeat(copies.cumsum() - copies, copies)
            rows = np.repeat(rows, copies)
            cells = np.repeat(cells * variable.size + np.maximum(codes, 0), copies) + nth
        completed = family.take(rows)
        for variable, stride in zip(self.scope, strides(self.scope), strict=True):
            completed.column(variable.name)[:] = cells // stride % variable.size
        return completed, (cells, rows)

    def add_logs(self, cpds: Cpds, batch: Batch, out: Floats) -> None:
        cpd, logs = cpds[self.nodes[0].name], np.full(out.shape, -np.inf)
        if cpd.variable in self.scope and batch.missing(cpd.name).all():
            # One evaluation gives all of its own states.
            completed, (cells, rows) = self._completed(batch, but=cpd.variable)
            stride = strides(self.scope)[self.scope.index(cpd.variable)]
            states = stride * np.arange(cpd.variable.size)[:, None]
            logs[cells + states, rows] = cpd.log_probabilities(completed).T
        else:
            completed, places = self._completed(batch)
            if self.is_density:
                logs[:, batch.missing(cpd.name)] = 0.0
            logs[places] = cpd.log_density(completed)
        out += logs

    def mixtures(
        self, cpds: Cpds, batch: Batch, posterior: Floats, names: Sequence[str]
    ) -> dict[str, NormalMixture]:
        """As `LinkedGaussians.mixtures`, for a node with `normal_scores` and no child."""
        rows, cells, components, weights = _components(posterior)
        completed, cpd = batch.select(self._family).take(rows), cpds[self.nodes[0].name]
        for variable, stride in zip(self.scope, strides(self.scope), strict=True):
            completed.column(variable.name)[:] = cells // stride % variable.size
        means, sds = np.zeros((2, *weights.shape))
        means[components, rows], sds[components, rows] = cpd.normal_scores(completed)
        return {cpd.name: NormalMixture(weights, means, sds)}

    def statistics(
        self, cpds: Cpds, batch: Batch, posterior: Floats, families: Mapping[str, AnyFamily]
    ) -> dict[str, Any]:
        name = self.nodes[0].name
        if name not in families:
            return {}
        completed, places = self._completed(batch)
        return {name: families[name].summarise(completed.weighted(posterior[places]))}
