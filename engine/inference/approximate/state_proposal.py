"""A proposal for discrete cells: parents first, each leaning towards the evidence below it.

It is a mixture of three walks, so that a draw's weight stays moderate if any one of them is good.
Each takes one of the lookaheads' views. The first also learns from weighted draws, and the second
follows belief propagation. The third takes rare causes for common ones. The first and the third
also stray from their advice, about once in two draws, to find what the advice overlooks.

Where the relaxed network has a plan, its exact posterior is a fourth component.
"""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
from scipy.special import logsumexp

from engine.arrays import Flags, Floats, Ints
from engine.cost import checkpoint
from engine.cpd.base import CPD
from engine.data import Batch, Layout
from engine.inference.approximate.conditioning import Conditioning
from engine.inference.approximate.cutset import Cutset
from engine.inference.approximate.propagation import VIEWS, lookaheads
from engine.inference.approximate.weights import effective_size, mixture_shares
from engine.inference.posterior_sampling import draws_given
from engine.kernels import counting
from engine.variables import Variable, configurations

_LEARNED, _GUARDS = 0, [0, 2]
_MOST_LISTED_CELLS = 4096
_FLOATS_AT_ONCE = 2**21
_SIGNIFICANT = 3.0
_SCALING_STEPS = 8


class _Step(NamedTuple):
    """context: the earlier variables that matter. listed: (VIEWS, states, their configurations)."""

    cpd: CPD
    context: Layout
    listed: Floats | None


class StateProposal:
    """The importance distribution of a cutset's discrete variables."""

    def __init__(self, problem: Conditioning, row: Batch, cutset: Cutset) -> None:
        names, self._exact = cutset.states, cutset.plannable
        self._problem, self._row, self._missing = problem, row, problem.missing
        self._straying = 0.7 / (len(names) + 1)
        self._lookaheads = lookaheads(problem, row, names) if names else {}
        self._shares = np.array([0.15, 0.15, 0.15, 0.55] if self._exact else [0.25, 0.45, 0.3])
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
        """(VIEWS, states, N): each walk's distribution, given the rows' earlier cells."""
        checkpoint()
        own = cpd.log_probabilities(rows).T
        possible = own > -np.inf
        even = possible / possible.sum(0)
        with np.errstate(divide="ignore"):
            logs = np.stack([own, own, np.log(np.exp(own) + self._straying * even)])
        for lookahead in self._lookaheads.get(cpd.name, ()):
            logs += lookahead.logs(rows)
        logs[_LEARNED] += self._tilts[cpd.name][:, None]
        p = np.exp(logs - logs.max(1, keepdims=True))
        p /= p.sum(1, keepdims=True)
        p[_GUARDS] += self._straying * (even - p[_GUARDS])
        return p

    def _tables(self, step: _Step, rows: Batch) -> Iterator[tuple[slice, Floats, Ints]]:
        """Some of the rows, distributions (VIEWS, states, Q), and which of the Q each row has."""
        if step.listed is not None:
            yield slice(None), step.listed, _configuration(rows, step.context.variables)
            return
        near = rows.select(Layout(dict.fromkeys([*step.cpd.members, *step.context.variables])))
        at_once = max(_FLOATS_AT_ONCE // (VIEWS * step.cpd.variable.size), 1)
        for own in (slice(at, at + at_once) for at in range(0, rows.rows, at_once)):
            part = near.take(own)
            yield own, self._probabilities(step.cpd, part), np.arange(part.rows)

    def draw(self, rows: Batch, rng: np.random.Generator) -> Floats:
        """Fills `rows`. Returns (components, N), their parts of the probability, as logarithms."""
        if not self._steps:
            return np.zeros((1, rows.rows))
        components = rng.choice(len(self._shares), rows.rows, p=self._shares)
        exact, log_evidence = self._draw_exactly(rows, components == VIEWS, rng)
        walks, logs = components % VIEWS, np.log(self._shares)[:, None].repeat(rows.rows, 1)
        for name, step in self._steps.items():
            for own, p, which in self._tables(step, rows):
                _, states, contexts = p.shape
                sums = np.ascontiguousarray(p.cumsum(1).transpose(0, 2, 1)).reshape(-1, states)
                chosen = (walks[own] * contexts + which).astype(np.int32)
                drawn = rows.column(name)[own]
                np.copyto(
                    drawn, counting.draw(sums, chosen, rng.random(len(which))), where=~exact[own]
                )
                with np.errstate(divide="ignore"):
                    cells = drawn.astype(np.int64) * contexts + which
                    logs[:VIEWS, own] += np.log(p).reshape(VIEWS, -1).take(cells, 1)
        if log_evidence > -np.inf:
            logs[VIEWS] += self._problem.log_joint(rows, self._steps, relaxed=True) - log_evidence
        return logs

    def _draw_exactly(
        self, rows: Batch, chosen: Flags, rng: np.random.Generator
    ) -> tuple[Flags, float]:
        """Returns the rows that it filled, and the relaxed network's log-evidence, or else −∞."""
        if not self._exact:
            return chosen, -np.inf
        problem, count = self._problem, int(chosen.sum())
        copies = self._row.take(np.zeros(count + 1, np.int64))
        logs, drawn = draws_given(problem.relaxed, problem.relaxed_planner, copies, False, rng)
        for name in self._steps:
            rows.column(name)[chosen] = drawn.column(name)[:count]
        return chosen & (logs[0] > -np.inf), float(logs[0])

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
