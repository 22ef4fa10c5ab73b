"""Loopy belief propagation for one row, to tell a sampler where the evidence points.

It is only a guide: a factor too large to list is left out, and no message is ever quite zero.
"""

from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence
from typing import NamedTuple

import numpy as np

from engine.arrays import Floats
from engine.data import Batch
from engine.graph.dag import with_ancestors
from engine.inference.approximate.conditioning import Conditioning, linked_gaussians
from engine.inference.exact.terms import Completions, Term
from engine.variables import Variable, configurations

_TINY = 1e-300
_MOST_LISTED = 4096
_MOST_ROUNDS = 4
_SETTLED = 0.05


class _Factor(NamedTuple):
    """p: an axis for each of `scope`. child: the variable whose distribution it is, if any."""

    scope: tuple[Variable, ...]
    p: Floats
    child: str | None


class Lookahead(NamedTuple):
    """What one factor says of a variable, given those of its scope that were drawn before.

    logs: (2, states, configurations of `earlier`). The first takes all else at its prior, and
    the second at its posterior.
    """

    earlier: tuple[Variable, ...]
    logs: Floats


def lookaheads(
    problem: Conditioning, row: Batch, order: Sequence[str]
) -> dict[str, list[Lookahead]]:
    """For each variable in `order`, from every factor that holds it but its own distribution."""
    graph = _FactorGraph(list(_factors(problem, row)))
    graph.send_down()
    priors = graph.incoming()
    for _ in range(_MOST_ROUNDS):
        if graph.sweep() < _SETTLED:
            break
    turns = {name: at for at, name in enumerate(order)}
    found = defaultdict(list)
    for factor, *messages in zip(graph.factors, priors, graph.incoming(), strict=True):
        names = [variable.name for variable in factor.scope]
        axes = sorted((turns[name], axis) for axis, name in enumerate(names) if name in turns)
        earlier: list[int] = []
        for _, axis in axes:
            if names[axis] != factor.child:
                sums = [_summed(factor.p, own, [axis, *earlier]) for own in messages]
                logs = np.log(np.reshape(sums, (2, factor.scope[axis].size, -1)) + _TINY)
                found[names[axis]].append(Lookahead(tuple(factor.scope[a] for a in earlier), logs))
            earlier.append(axis)
    return found


def _summed(p: Floats, messages: Sequence[Floats], kept: Sequence[int]) -> Floats:
    """Σ p Π messages, over the axes that are not `kept`."""
    for axis in range(p.ndim - 1, -1, -1):
        if axis not in kept:
            p = p.swapaxes(axis, -1) @ messages[axis]
            p = p[..., None].swapaxes(axis, -1)
    others = [axis for axis in range(p.ndim) if axis not in kept]
    return p.transpose([*kept, *others]).ravel()


class _FactorGraph:
    """factors: parents' first. Messages to variables, and their sums, are kept as logarithms."""

    def __init__(self, factors: Sequence[_Factor]) -> None:
        self.factors = factors
        self._sent = [[np.zeros(v.size) for v in factor.scope] for factor in factors]
        self._beliefs = {v.name: np.zeros(v.size) for factor in factors for v in factor.scope}

    def incoming(self) -> list[list[Floats]]:
        return [self._received(at) for at in range(len(self.factors))]

    def send_down(self) -> None:
        """Leaves each variable with about its distribution given the evidence above it."""
        for at, factor in enumerate(self.factors):
            self._send(at, [axis for axis, v in enumerate(factor.scope) if v.name == factor.child])

    def sweep(self) -> float:
        """Up and down again. Returns the largest change in a logarithm."""
        down = range(len(self.factors))
        changes = (self._send(at, range(len(self._sent[at]))) for at in (*down[::-1], *down))
        return max(changes, default=0.0)

    def _received(self, at: int) -> list[Floats]:
        pairs = zip(self.factors[at].scope, self._sent[at], strict=True)
        others = (self._beliefs[variable.name] - sent for variable, sent in pairs)
        return [np.exp(logs - logs.max()) for logs in others]

    def _send(self, at: int, axes: Collection[int]) -> float:
        factor, received, largest = self.factors[at], self._received(at), 0.0
        for axis in axes:
            logs = np.log(_summed(factor.p, received, [axis]) + _TINY)
            logs -= logs.max()
            change, self._sent[at][axis] = logs - self._sent[at][axis], logs
            self._beliefs[factor.scope[axis].name] += change
            largest = max(largest, abs(change).max())
        return largest


def _factors(problem: Conditioning, row: Batch) -> Iterator[_Factor]:
    """Those of the relaxed network that have evidence at or below them, at the row's cells."""
    network, hidden = problem.relaxed, problem.missing
    observed = network.nodes.keys() - hidden
    informed = with_ancestors(network.parents, observed)
    for name in (name for name in network.order if name in informed):
        cpd = network.cpds[name]
        if cpd.linear_gaussian:
            continue
        term, factors = Completions([network.nodes[name]], hidden), cpd.factors or ()
        if len(factors) != 1 and configurations(term.scope) <= _MOST_LISTED:
            yield from _listed(term, problem, row, name)
            continue
        for variables, p in factors:
            at = [row.column(v.name)[0] if v.name in observed else slice(None) for v in variables]
            scope = [v for v in variables if v.name not in observed]
            yield from _factor(
                scope, p.reshape([v.size for v in variables])[tuple(at)], variables[-1].name
            )
    for gaussians in linked_gaussians(network, informed, hidden):
        if configurations(gaussians.scope) <= _MOST_LISTED:
            yield from _listed(gaussians, problem, row, None)


def _listed(term: Term, problem: Conditioning, row: Batch, child: str | None) -> Iterator[_Factor]:
    if term.scope:
        logs = np.zeros((configurations(term.scope), 1))
        term.add_logs(problem.relaxed.cpds, row, logs)
        if np.isfinite(logs.max()):
            yield from _factor(term.scope, np.exp(logs - logs.max()), child)


def _factor(scope: Sequence[Variable], p: Floats, child: str | None) -> Iterator[_Factor]:
    if kept := tuple(variable for variable in scope if variable.size > 1):
        yield _Factor(kept, p.reshape([v.size for v in kept]) / (p.max() or 1.0), child)
