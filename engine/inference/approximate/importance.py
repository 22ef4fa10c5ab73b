"""Adaptive importance sampling of a cutset, for one row, with all the rest summed out exactly.

Pilot rounds fit the proposal and are then discarded, so the draws that count are independent.
"""

import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from scipy.special import logsumexp

from engine.arrays import Floats, Ints
from engine.cost import Cost, afford
from engine.data import Batch
from engine.inference.approximate.conditioning import Conditioning
from engine.inference.approximate.cutset import Cutset
from engine.inference.approximate.number_proposal import NumberProposal
from engine.inference.approximate.precision import Estimate
from engine.inference.approximate.state_proposal import StateProposal
from engine.inference.approximate.tally import WeightedMeans
from engine.inference.approximate.weights import effective_size, tempered
from engine.inference.exact.ordering import NotExact
from engine.inference.exact.plan import Plan
from engine.inference.posterior_sampling import draws_cost, draws_given
from engine.inference.rates import DRAW_FEWER, NS, US, density_seconds, row_bytes
from engine.variables import configurations

_CELLS_AT_ONCE = 2**22
_PILOT_DRAWS = 300, 4000
_ROUNDS = 2, 12
"""The bounds of both, between which `samples` decides."""
_PATIENCE = 3
_USUAL_ROUNDS = 3
_MOST_LISTED = 4096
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
    """Weighted draws of a cutset for one row, from a proposal that it fits first.

    row: as `problem.rows` gives it.
    """

    def __init__(
        self,
        problem: Conditioning,
        cutset: Cutset,
        row: Batch,
        samples: int,
        rng: np.random.Generator,
    ) -> None:
        afford(importance_cost(problem, cutset, row, samples, False), DRAW_FEWER)
        self._problem, self._cutset, self._row = problem, cutset, row
        self._samples, self._rng = samples, rng
        self._states = StateProposal(problem, row, cutset)
        self._numbers = NumberProposal(problem, cutset)
        if cutset.weighed and problem.above_evidence:
            self._adapt()

    def _adapt(self) -> None:
        rounds, count = _pilot(self._samples)
        best_size, best_level, idle = 0.0, -math.inf, 0
        for done in range(rounds):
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
        at_once = _at_once(width)
        for start in range(0, self._samples, at_once):
            yield self._draw(min(at_once, self._samples - start))

    def weighted_rows(self) -> Iterator[tuple[Batch, Floats]]:
        """All the draws, with the weighed cells filled, and the logarithms of their weights."""
        for draws in self._pieces(len(self._problem.network.nodes)):
            yield draws.rows, self._log_weights(draws)

    def estimate(self, stream: int, most_components: int | None) -> Estimate:
        problem, cutset = self._problem, self._cutset
        targets = [problem.network.layout.by_name[name] for name in problem.targets]
        tally = WeightedMeans(targets, cutset.whole, most_components)
        for draws in self._pieces(_width(problem)):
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


def importance_cost(
    problem: Conditioning, cutset: Cutset, row: Batch, samples: int, mixtures: bool
) -> Cost:
    """Of an `ImportanceSampler` and its estimate. Any row with the problem's gaps will do."""
    at_once = min(samples, _at_once(_width(problem)))
    piece = _proposal_cost(problem, cutset, row, at_once)
    held = Cost(memory=at_once * (2 * row_bytes(row.layout) + 150))
    if cutset.late:
        rows = at_once if cutset.weighed else 1
        plan = problem.plan(cutset.weighed)
        late = _passes(plan, row, rows).then(draws_cost(problem.network, plan, row, rows, at_once))
        piece = piece.then(late)
    drawn = [row.layout.by_name[name] for name in cutset.whole]
    distinct = min(at_once, configurations(drawn)) if all(v.discrete for v in drawn) else at_once
    piece = piece.then(
        _passes(problem.plan(cutset.whole, problem.targets), row, distinct, mixtures)
    )
    figures = distinct * (_width(problem) - len(problem.network.nodes))
    piece += Cost(
        at_once * 100 * NS + figures * 8 * NS + len(problem.targets) * 60 * US, 16 * figures
    )
    cost = piece.repeated(pieces := samples / at_once)
    held += Cost(memory=pieces * (12 * figures / distinct + 300 * len(problem.targets)))
    if mixtures:
        kept = samples * sum(not v.discrete and v.name in problem.targets for v in drawn)
        cost += Cost(kept * 250 * NS, 24 * kept + 80 * min(kept, samples))
    cost += Cost(len(cutset.states) * 300 * US)
    if cutset.weighed and problem.above_evidence:
        rounds, count = _pilot(samples)
        pilot = _proposal_cost(problem, cutset, row, count)
        pilot = pilot.then(_passes(problem.plan(cutset.weighed), row, count) + Cost(500 * US))
        propagation = Cost(len(problem.above_evidence) * 500 * US * bool(cutset.states))
        cost = cost.then(pilot.repeated(min(rounds, _USUAL_ROUNDS))).then(propagation)
    return cost + held


def _proposal_cost(problem: Conditioning, cutset: Cutset, row: Batch, count: int) -> Cost:
    cost = Cost(100 * US + count * 80 * NS)
    for cpd in map(problem.network.cpds.__getitem__, cutset.states):
        each = 25 * NS
        if cpd.parameter_count > _MOST_LISTED or cpd.table is None:
            each += cpd.variable.size * (density_seconds(cpd)[1] + 60 * NS)
        cost += Cost(80 * US + count * each)
    # The share of the states, and of the numbers, that is drawn from an exact posterior.
    for share, varied in (cutset.plannable / 2, False), (bool(cutset.numbers), bool(cutset.states)):
        if share:
            plan = problem.plan(cutset.states if varied else (), relaxed=True)
            rows, draws = count if varied else 1, round(count * share)
            cost = cost.then(_passes(plan, row, rows))
            cost = cost.then(draws_cost(problem.relaxed, plan, row, rows, draws))
            cost = cost.then(_passes(problem.plan(cutset.weighed, relaxed=True), row, count))
    numbers = len(cutset.numbers)
    return cost + Cost(count * numbers * (60 + numbers) * NS, 48 * numbers * (count + numbers))


def _passes(plan: Plan | NotExact, row: Batch, rows: int, mixtures: bool = False) -> Cost:
    return plan.cost_of(row, rows, mixtures=mixtures) if isinstance(plan, Plan) else Cost()


def _pilot(samples: int) -> tuple[int, int]:
    """The most rounds, and the draws of each."""
    rounds = min(max(samples // 250, _ROUNDS[0]), _ROUNDS[1])
    return rounds, min(max(samples // 5, _PILOT_DRAWS[0]), _PILOT_DRAWS[1])


def _width(problem: Conditioning) -> int:
    variables = problem.network.layout.by_name
    return len(variables) + 2 * sum(variables[name].size or 2 for name in problem.targets)


def _at_once(width: int) -> int:
    return max(_CELLS_AT_ONCE // (width + 1), 256)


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
