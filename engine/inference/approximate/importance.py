"""Adaptive importance sampling of a cutset, for one row, with all the rest summed out exactly.

Pilot rounds fit the proposal and are then discarded, so the draws that count are independent.
"""

import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from scipy.special import logsumexp

from engine.arrays import Floats, Ints
from engine.data import Batch
from engine.inference.approximate.conditioning import Conditioning
from engine.inference.approximate.cutset import Cutset
from engine.inference.approximate.number_proposal import NumberProposal
from engine.inference.approximate.precision import Estimate
from engine.inference.approximate.state_proposal import StateProposal
from engine.inference.approximate.tally import Tally
from engine.inference.approximate.weights import effective_size, tempered
from engine.inference.posterior_sampling import draws_given

_CELLS_AT_ONCE = 2**22
_PILOT_DRAWS = 300, 4000
_ROUNDS = 2, 12
"""The bounds of both, between which `samples` decides."""
_PATIENCE = 3
_GOOD_SHARE = 0.5
"""Of the draws, as the effective sample size: a proposal that reaches it needs no more fitting."""
_TEMPERED_SHARE = 0.1


class _Draws(NamedTuple):
    """of_states, of_numbers: (components, N), the parts of the proposal's log density."""

    rows: Batch
    of_states: Floats
    of_numbers: Floats

    @property
    def log_proposal(self) -> Floats:
        return np.logaddexp.reduce(self.of_states) + np.logaddexp.reduce(self.of_numbers)


class ImportanceSampler:
    """row: as `problem.rows` gives it."""

    def __init__(
        self,
        problem: Conditioning,
        cutset: Cutset,
        row: Batch,
        samples: int,
        rng: np.random.Generator,
    ) -> None:
        self._problem, self._cutset, self._row = problem, cutset, row
        self._samples, self._rng = samples, rng
        self._states = StateProposal(problem, row, cutset)
        self._numbers = NumberProposal(problem, cutset)
        if cutset.weighed and problem.above_evidence:
            self._adapt()

    def _adapt(self) -> None:
        count = min(max(self._samples // 5, _PILOT_DRAWS[0]), _PILOT_DRAWS[1])
        best_size, best_level, idle = 0.0, -math.inf, 0
        for done in range(min(max(self._samples // 250, _ROUNDS[0]), _ROUNDS[1])):
            draws = self._draw(count)
            logs = self._log_weights(draws)
            size, level = 0.0, float(logsumexp(logs))
            if level > -math.inf:
                size = effective_size(np.exp(logs - level))
                # The numbers' tails are searched only from the second round.
                if size >= _GOOD_SHARE * count and (done or not self._cutset.numbers):
                    return
                weights = tempered(logs, _TEMPERED_SHARE * count)
                self._states.adapt(draws.rows, draws.of_states, weights)
                self._numbers.adapt(draws.rows, draws.of_numbers, weights)
            idle = 0 if size > 1.2 * best_size or level > best_level + 1 else idle + 1
            best_size, best_level = max(size, best_size), max(level, best_level)
            if idle >= _PATIENCE and not 0 < size < _TEMPERED_SHARE * count:
                return

    def _draw(self, count: int) -> _Draws:
        rows = self._row.take(np.zeros(count, np.int64))
        of_states = self._states.draw(rows, self._rng)
        return _Draws(rows, of_states, self._numbers.draw(rows, self._rng))

    def _log_weights(self, draws: _Draws) -> Floats:
        return self._problem.log_joint(draws.rows, self._cutset.weighed) - draws.log_proposal

    def _pieces(self, width: int) -> Iterator[_Draws]:
        at_once = max(_CELLS_AT_ONCE // (width + 1), 256)
        for start in range(0, self._samples, at_once):
            yield self._draw(min(at_once, self._samples - start))

    def weighted_rows(self) -> Iterator[tuple[Batch, Floats]]:
        """All the draws, with the weighed cells filled, and the logarithms of their weights."""
        for draws in self._pieces(len(self._problem.network.nodes)):
            yield draws.rows, self._log_weights(draws)

    def estimate(self, stream: int, most_components: int | None) -> Estimate:
        problem, cutset = self._problem, self._cutset
        targets = [problem.network.layout.by_name[name] for name in problem.targets]
        tally = Tally(targets, cutset.whole, most_components)
        width = len(problem.network.nodes) + 2 * sum(target.size or 2 for target in targets)
        for draws in self._pieces(width):
            rows, logs = draws.rows, -draws.log_proposal
            if cutset.late:
                logs += self._draw_late(rows)
            distinct, which = _distinct(rows, cutset)
            beliefs = problem.beliefs(distinct, cutset.whole, most_components is not None)
            if not cutset.late:
                logs += beliefs.log_evidence[which]
            tally.add(logs, which, beliefs)
        return tally.estimate(problem.log_offset, stream)

    def _draw_late(self, rows: Batch) -> Floats:
        """Fills `rows`, and returns ln p(the evidence and the weighed cells)."""
        problem, varied = self._problem, bool(self._cutset.weighed)
        logs, drawn = draws_given(problem.network, problem.planner, rows, varied, self._rng)
        for name in self._cutset.late:
            rows.column(name)[:] = np.where(logs > -np.inf, drawn.column(name), 0)
        return logs


def _distinct(rows: Batch, cutset: Cutset) -> tuple[Batch, Ints]:
    """Each different draw once, and which of them each draw is. Numbers never repeat."""
    variables = [rows.layout.by_name[name] for name in sorted(cutset.whole)]
    if not all(v.discrete for v in variables) or math.prod(v.size for v in variables) > 2**62:
        return rows, np.arange(rows.rows)
    keys = np.zeros(rows.rows, np.int64)
    for variable in variables:
        keys = keys * variable.size + rows.column(variable.name)
    _, firsts, which = np.unique(keys, return_index=True, return_inverse=True)
    return rows.take(firsts), which
