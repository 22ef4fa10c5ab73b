"""Loopy belief propagation for one row, to tell a sampler where the evidence points.

It is only a guide: a factor too large to list is left out, and no message is ever quite zero.
"""

from collections import Counter, defaultdict
from collections.abc import Collection, Iterator, Mapping, Sequence
from typing import NamedTuple, Protocol

import numpy as np

from engine.arrays import Floats
from engine.cost import checkpoint
from engine.cpd.base import CPD
from engine.data import Batch
from engine.graph.dag import with_ancestors
from engine.inference.approximate.conditioning import Conditioning, linked_gaussians
from engine.inference.exact.terms import Completions, Term
from engine.kernels import counting
from engine.variables import Variable, configurations

VIEWS = 3
"""Of the variables not yet drawn: at their priors, at their posteriors, and nearly free.

The first charges a rare cause's whole price to each of its effects, and the second may settle on
one explanation of several. The third counts on later variables to explain whatever they can.
"""

_TINY = 1e-300
_MOST_LISTED = 4096
_MOST_ROUNDS = 4
_SETTLED = 0.05


class _Factor(NamedTuple):
    """p: an axis for each of `scope`. child: the variable whose distribution it is, if any.

    chain: the node whose CPD is the product of this factor and others, if there is one.
    """

    scope: tuple[Variable, ...]
    p: Floats
    child: str | None
    chain: str | None


class Lookahead(Protocol):
    """What one family says of a variable, given its members that were drawn `earlier`."""

    @property
    def earlier(self) -> Sequence[Variable]: ...

    def logs(self, rows: Batch) -> Floats:
        """(VIEWS, states, N)."""


class _Listed(NamedTuple):
    """table: (VIEWS, states, configurations of `earlier`)."""

    earlier: Sequence[Variable]
    table: Floats

    def logs(self, rows: Batch) -> Floats:
        return self.table.take(counting.locate(rows.codes, rows.layout.axes(self.earlier)), 2)


class _Cause(NamedTuple):
    """Of a noisy-OR node, which an earlier cause may have explained already.

    fails: by cause and state, ln P(it leaves the node off). rest: (VIEWS, states), the same
    for this cause with the leak and those not yet drawn. heard: (2, VIEWS), the likelihoods of
    off and on.
    """

    earlier: Sequence[Variable]
    fails: Mapping[str, Floats]
    rest: Floats
    heard: Floats

    def logs(self, rows: Batch) -> Floats:
        drawn = np.zeros(rows.rows)
        for cause in self.earlier:
            drawn += self.fails[cause.name].take(rows.column(cause.name))
        off, (if_off, if_on) = self.rest[..., None] + drawn, self.heard[..., None, None]
        return np.log(if_off * np.exp(off) - if_on * np.expm1(off) + _TINY)


def lookaheads(
    problem: Conditioning, row: Batch, order: Sequence[str]
) -> dict[str, list[Lookahead]]:
    """For each variable in `order`, from every family that holds it but its own."""
    factors = list(_factors(problem, row))
    graph = _FactorGraph(factors)
    priors, posteriors = graph.incoming(), graph.settled()
    uses = Counter(v.name for factor in factors for v in factor.scope if v.name != factor.child)
    free = [
        [p ** max(uses[v.name], 1) ** -2.0 for v, p in zip(factor.scope, own, strict=True)]
        for factor, own in zip(factors, priors, strict=True)
    ]
    turns = {name: at for at, name in enumerate(order)}
    found: dict[str, list[Lookahead]] = defaultdict(list)
    to_noisy_ors: dict[str, dict[str, Floats]] = defaultdict(dict)
    for factor, *messages in zip(factors, priors, posteriors, free, strict=True):
        checkpoint()
        names = [variable.name for variable in factor.scope]
        if factor.chain and problem.relaxed.cpds[factor.chain].noisy_or:
            for name, *each in zip(names, *messages, strict=True):
                to_noisy_ors[factor.chain][name] = np.array(each)
            continue
        axes = sorted((turns[name], axis) for axis, name in enumerate(names) if name in turns)
        earlier: list[int] = []
        for _, axis in axes:
            if names[axis] != factor.child:
                sums = [_summed(factor.p, own, [axis, *earlier]) for own in messages]
                logs = np.log(np.reshape(sums, (VIEWS, factor.scope[axis].size, -1)) + _TINY)
                found[names[axis]].append(_Listed([factor.scope[a] for a in earlier], logs))
            earlier.append(axis)
    for name, received in to_noisy_ors.items():
        for cause, lookahead in _causes(problem.relaxed.cpds[name], row, received, turns):
            found[cause].append(lookahead)
    return found


def _causes(
    cpd: CPD, row: Batch, received: Mapping[str, Floats], turns: Mapping[str, int]
) -> Iterator[tuple[str, _Cause]]:
    """received: (VIEWS, states) from each missing member of the noisy-OR node's family."""
    assert cpd.noisy_or is not None

    def belief(variable: Variable) -> Floats:
        shown = np.arange(variable.size) == max(row.column(variable.name)[0], 0)
        weights = received.get(variable.name, np.array([shown] * VIEWS))
        return weights / weights.sum(1, keepdims=True)

    logs = np.log1p(-cpd.noisy_or.p.clip(0, 1 - 1e-16))
    leak, *own = np.split(logs, np.cumsum([1, *(parent.size for parent in cpd.parents[:-1])]))
    fails = dict(zip(cpd.parent_names, own, strict=True))
    expected = {p.name: np.log1p(belief(p) @ np.expm1(fails[p.name])) for p in cpd.parents}
    off = cpd.noisy_or.off[-1]
    heard = belief(cpd.variable).T[[off, 1 - off]]
    drawn = sorted((p for p in cpd.parents if p.name in turns), key=lambda p: turns[p.name])
    rest = sum((expected[name] for name in fails if name not in turns), leak + np.zeros(VIEWS))
    for at, cause in reversed(list(enumerate(drawn))):
        yield cause.name, _Cause(drawn[:at], fails, rest[:, None] + fails[cause.name], heard)
        rest = rest + expected[cause.name]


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
        # Each variable starts at about its distribution given the evidence above it.
        for at, factor in enumerate(factors):
            self._send(at, [axis for axis, v in enumerate(factor.scope) if v.name == factor.child])

    def incoming(self) -> list[list[Floats]]:
        """By factor, the message from each variable of its scope."""
        return [self._received(at) for at in range(len(self.factors))]

    def settled(self) -> list[list[Floats]]:
        """`incoming`, after a few sweeps up and down."""
        down = range(len(self.factors))
        for _ in range(_MOST_ROUNDS):
            changes = [self._send(at, range(len(self._sent[at]))) for at in (*down[::-1], *down)]
            if max(changes, default=0.0) < _SETTLED:
                break
        return self.incoming()

    def _received(self, at: int) -> list[Floats]:
        pairs = zip(self.factors[at].scope, self._sent[at], strict=True)
        others = (self._beliefs[variable.name] - sent for variable, sent in pairs)
        return [np.exp(logs - logs.max()) for logs in others]

    def _send(self, at: int, axes: Collection[int]) -> float:
        checkpoint()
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
            p = p.reshape([v.size for v in variables])[tuple(at)]
            yield from _factor(scope, p, variables[-1].name, name if len(factors) > 1 else None)
    for gaussians in linked_gaussians(network, informed, hidden):
        if configurations(gaussians.scope) <= _MOST_LISTED:
            yield from _listed(gaussians, problem, row, None)


def _listed(term: Term, problem: Conditioning, row: Batch, child: str | None) -> Iterator[_Factor]:
    if term.scope:
        logs = np.zeros((configurations(term.scope), 1))
        term.add_logs(problem.relaxed.cpds, row, logs)
        if np.isfinite(logs.max()):
            yield from _factor(term.scope, np.exp(logs - logs.max()), child)


def _factor(
    scope: Sequence[Variable], p: Floats, child: str | None, chain: str | None = None
) -> Iterator[_Factor]:
    if kept := tuple(variable for variable in scope if variable.size > 1):
        yield _Factor(kept, p.reshape([v.size for v in kept]) / (p.max() or 1.0), child, chain)
