"""A proposal for discrete cells: parents first, each leaning towards the evidence below it.

It is a mixture of three walks, so that a draw's weight stays moderate if any one of them is good.
One follows belief propagation. One looks only at observed children, and learns the rest from
weighted draws. One strays into rare states, about once a draw, to find what the others miss.
"""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
from scipy.special import logsumexp

from engine.arrays import Floats, Ints
from engine.cpd.base import CPD
from engine.data import Batch, Layout
from engine.inference.approximate.conditioning import Conditioning
from engine.inference.approximate.propagation import lookaheads
from engine.inference.approximate.weights import effective_size, mixture_shares
from engine.kernels import counting
from engine.variables import Variable, configurations

_PROPAGATED, _LEARNED, _STRAYING = range(3)
_MOST_LISTED_CELLS = 4096
_FLOATS_AT_ONCE = 2**21
_SIGNIFICANT = 3.0
_SCALING_STEPS = 8


class _Step(NamedTuple):
    """context: the earlier variables that matter. listed: (3, states, their configurations)."""

    cpd: CPD
    context: Layout
    listed: Floats | None


class StateProposal:
    def __init__(self, problem: Conditioning, row: Batch, names: Sequence[str]) -> None:
        self._row, self._missing = row, problem.missing
        self._lookaheads = lookaheads(problem, row, names) if names else {}
        self._straying = 1 / (len(names) + 1)
        self._shares = np.array([0.5, 0.3, 0.2])
        self._tilts = {name: np.zeros(row.layout.by_name[name].size) for name in names}
        self._steps = {name: self._step(problem.relaxed.cpds[name]) for name in names}

    def _step(self, cpd: CPD) -> _Step:
        earlier = [parent for parent in cpd.parents if parent.name in self._missing]
        earlier += [v for each in self._lookaheads.get(cpd.name, ()) for v in each.earlier]
        context = Layout(dict.fromkeys(earlier))
        if configurations(context.variables) * cpd.variable.size > _MOST_LISTED_CELLS:
            return _Step(cpd, context, None)
        states, layout = context.every_row(), Layout(dict.fromkeys([*cpd.members, *earlier]))
        rows = self._row.select(layout).take(np.zeros(states.rows, np.int64))
        for name in context.by_name:
            rows.column(name)[:] = states.column(name)
        return _Step(cpd, context, self._probabilities(cpd, rows))

    def _probabilities(self, cpd: CPD, rows: Batch) -> Floats:
        """(3, states, N): each walk's distribution, given the rows' earlier cells."""
        own = cpd.log_probabilities(rows).T
        logs = np.stack([own, own])
        for earlier, ahead in self._lookaheads.get(cpd.name, ()):
            logs += ahead.take(_configuration(rows, earlier), 2)
        local, propagated = logs
        found = np.stack([propagated, local + self._tilts[cpd.name][:, None], local])
        found = np.exp(found - found.max(1, keepdims=True))
        found /= found.sum(1, keepdims=True)
        possible = own > -np.inf
        found[_STRAYING] += self._straying * (possible / possible.sum(0) - found[_STRAYING])
        return found

    def _tables(self, step: _Step, rows: Batch) -> Iterator[tuple[slice, Floats, Ints]]:
        """Some of the rows, distributions (3, states, Q), and which of the Q each row has."""
        if step.listed is not None:
            yield slice(None), step.listed, _configuration(rows, step.context.variables)
            return
        near = rows.select(Layout(dict.fromkeys([*step.cpd.members, *step.context.variables])))
        at_once = max(_FLOATS_AT_ONCE // (3 * step.cpd.variable.size), 1)
        for own in (slice(at, at + at_once) for at in range(0, rows.rows, at_once)):
            part = near.take(own)
            yield own, self._probabilities(step.cpd, part), np.arange(part.rows)

    def draw(self, rows: Batch, rng: np.random.Generator) -> Floats:
        """Fills `rows`. Returns (3, N), each walk's part of the probability, as logarithms."""
        if not self._steps:
            return np.zeros((1, rows.rows))
        walks = rng.choice(3, rows.rows, p=self._shares)
        logs = np.log(self._shares)[:, None].repeat(rows.rows, 1)
        for name, step in self._steps.items():
            for own, p, which in self._tables(step, rows):
                _, states, contexts = p.shape
                sums = np.ascontiguousarray(p.cumsum(1).transpose(0, 2, 1)).reshape(-1, states)
                chosen = (walks[own] * contexts + which).astype(np.int32)
                rows.column(name)[own] = drawn = counting.draw(sums, chosen, rng.random(len(which)))
                with np.errstate(divide="ignore"):
                    cells = drawn.astype(np.int64) * contexts + which
                    logs[:, own] += np.log(p).reshape(3, -1).take(cells, 1)
        return logs

    def adapt(self, rows: Batch, parts: Floats, weights: Floats) -> None:
        """Move towards the draws `rows` under `weights`, which sum to 1. parts: from `draw`."""
        if not self._steps:
            return
        self._shares = mixture_shares(parts - logsumexp(parts, 0), weights)
        size = effective_size(weights)
        for name, step in self._steps.items():
            tables = [
                (p[_LEARNED], np.bincount(which, size * weights[own], p.shape[2]))
                for own, p, which in self._tables(step, rows)
            ]
            p, counts = (np.concatenate(each, -1) for each in zip(*tables, strict=True))
            seen = np.bincount(rows.column(name), size * weights, len(p)).astype(np.float64)
            if (tilt := _tilt(p, counts, seen)) is not None:
                self._tilts[name] += tilt
                self._steps[name] = self._step(step.cpd)


def _configuration(rows: Batch, variables: Sequence[Variable]) -> Ints:
    return counting.locate(rows.codes, rows.layout.axes(variables)).astype(np.int64)


def _tilt(p: Floats, counts: Floats, seen: Floats) -> Floats | None:
    """Iterative scaling of p, (states, Q), used `counts` times, to give the states `seen`.

    None if chance explains the difference: over many variables, fitted noise would add up.
    """
    expected = p @ counts
    if (abs(seen - expected) <= _SIGNIFICANT * np.sqrt((p * (1 - p)) @ counts) + 1).all():
        return None
    tilt = np.zeros(len(p))
    for _ in range(_SCALING_STEPS):
        step = (seen + 1) / (expected + 1)
        tilt += np.log(step)
        p = p * step[:, None]
        p /= p.sum(0)
        expected = p @ counts
    return tilt
