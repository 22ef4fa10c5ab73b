"""What makes a network a mixture, and its parameters as the kernels take them.

Its body is one auxiliary hidden class, tables, and Gaussians that labels other than that class
only shift. Its head is every other node, such as a classifier's class, and all that lies below.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple, Self
from weakref import WeakKeyDictionary

import numpy as np

from engine.arrays import Floats
from engine.cpd.base import CPD
from engine.cpd.regression.scores import gate_of
from engine.cpd.score_gaussian import Regressors, ScoreGaussian
from engine.data import Batch, Layout
from engine.graph.dag import with_ancestors
from engine.kernels.mixture import Equations
from engine.network import Network
from engine.variables import Variable


class Parameters(NamedTuple):
    """A mixture's body: the network of its discrete nodes, and its Gaussians' equations."""

    labels: Network
    equations: Equations


@dataclass(frozen=True, eq=False)
class MixtureShape:
    """Which nodes of a mixture play which part.

    labels: the body's discrete nodes, with the class. numbers: its others, parents first.

    links: the labels that must be known before the numbers have a normal distribution.
    core: the numbers that another of them reads. gates: by number, its own companion.
    """

    hidden: Variable
    labels: Layout
    numbers: tuple[Variable, ...]
    links: tuple[Variable, ...]
    core: frozenset[str]
    gates: Mapping[str, Variable]
    head: frozenset[str]
    _parameters: WeakKeyDictionary[Network, Parameters] = field(default_factory=WeakKeyDictionary)

    @classmethod
    def of(cls, network: Network) -> Self | None:
        nodes = network.nodes.values()
        classes = [n.variable for n in nodes if n.options.auxiliary and n.options.latent]
        if len(classes) != 1 or network.cpds[classes[0].name].table is None:
            return None
        others = (cpd.name for cpd in network.cpds.values() if not _in_a_body(cpd, classes[0]))
        head = frozenset(with_ancestors(network.children, others))
        if classes[0].name in head or not head.isdisjoint(network.children[classes[0].name]):
            return None
        body = [network.cpds[name] for name in network.order if name not in head]
        numbers = [cpd for cpd in body if isinstance(cpd, ScoreGaussian)]
        core = frozenset(parent.name for cpd in numbers for parent in cpd.continuous_parents)
        links = {label.name: label for cpd in numbers for label in cpd.additive}
        gates = {cpd.name: gate for cpd in numbers if (gate := gate_of(cpd))}
        links |= {gate.name: gate for name, gate in gates.items() if name in core}
        return cls(
            classes[0],
            Layout(v for v in network.layout.discrete if v.name not in head),
            tuple(cpd.variable for cpd in numbers),
            tuple(links.values()),
            core,
            gates,
            head,
        )

    @cached_property
    def positions(self) -> dict[str, int]:
        return {number.name: at for at, number in enumerate(self.numbers)}

    def parameters(self, network: Network) -> Parameters:
        if (found := self._parameters.get(network)) is None:
            labels = Network.unchecked(network.nodes[name] for name in self.labels.by_name)
            cpds = [network.cpds[number.name] for number in self.numbers]
            gaussians = [
                (c.regressors, c.base.parameters) for c in cpds if isinstance(c, ScoreGaussian)
            ]
            equations = equations_of(gaussians, self.labels, self.hidden.size, self.core)
            found = self._parameters[network] = Parameters(labels, equations)
        return found

    def scores(self, batch: Batch) -> tuple[Floats, Floats]:
        """(N, F), and (N,) what their own units add to each row's log density.

        The companions must be filled in. They give a point mass its whole probability.
        """
        scores, logs = np.empty((batch.rows, len(self.numbers))), np.zeros(batch.rows)
        for at, number in enumerate(self.numbers):
            scores[:, at] = values = batch.column(number.name)
            if number.transform is None or number.name in batch.absent:
                continue
            scores[:, at], own = number.transform.score(values)
            if gate := self.gates.get(number.name):
                states = number.transform.mass_of(values)
                own[states > 0] = 0.0
                own[(states >= 0) & (states != batch.column(gate.name))] = -np.inf
            logs += own
        return scores, logs


def _in_a_body(cpd: CPD, hidden: Variable) -> bool:
    if isinstance(cpd, ScoreGaussian):
        return cpd.regressors.crossed in ((), (hidden,))
    return cpd.table is not None


def equations_of(
    regressions: Sequence[tuple[Regressors, Floats]],
    labels: Layout,
    classes: int,
    core: frozenset[str],
) -> Equations:
    """The Gaussians of a mixture's body, as the kernels take them.

    regressions: parents first, each with `Gaussian.parameters`. labels: the kernels' codes.
    """
    cpds = [cpd for cpd, _ in regressions]
    places = {cpd.name: at for at, cpd in enumerate(cpds)}
    none = np.empty((0, classes))
    members, weights, intercepts, sds = list[int](), [none], [none], [none]
    shifted, shifts, shift_rows = list[tuple[int, int]](), [none], 0
    for cpd, parameters in regressions:
        own = np.broadcast_to(parameters, (classes, parameters.shape[1])).T
        scaled, count = -own[:-1] / own[-1], len(cpd.continuous_parents)
        order = np.argsort([places[parent.name] for parent in cpd.continuous_parents]).astype(int)
        members += [*(places[cpd.continuous_parents[at].name] for at in order), places[cpd.name]]
        weights += [scaled[1 + order], 1 / own[-1:]]
        intercepts, sds, column = [*intercepts, scaled[:1]], [*sds, own[-1:]], 1 + count
        for label in cpd.additive:
            shifted.append((labels.slots[label.name], shift_rows))
            shifts += [np.zeros((1, classes)), scaled[column : column + label.size - 1]]
            shift_rows, column = shift_rows + label.size, column + label.size - 1
    gates = (gate_of(cpd) for cpd in cpds)
    return Equations(
        np.array(members, np.int64),
        np.cumsum([0, *(len(cpd.continuous_parents) + 1 for cpd in cpds)]),
        _stacked(weights),
        _stacked(intercepts),
        -np.log(_stacked(sds) * np.sqrt(2 * np.pi)),
        np.array(shifted, np.int64).reshape(-1, 2),
        np.cumsum([0, *(len(cpd.additive) for cpd in cpds)]),
        _stacked(shifts),
        np.array([labels.slots[gate.name] if gate else -1 for gate in gates], np.int64),
        np.array([cpd.name in core for cpd in cpds], np.int64),
    )


def _stacked(parts: list[Floats]) -> Floats:
    return np.ascontiguousarray(np.vstack(parts))
