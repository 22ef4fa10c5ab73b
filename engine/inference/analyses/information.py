"""What to observe next: I(target; X | evidence) = Σₜ P(t | e) KL(p(X | t, e) ‖ p(X | e))."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy.special import entr, rel_entr

from engine.arrays import Floats
from engine.cost import Cost, afford
from engine.data import Batch
from engine.inference.answers import (
    Answers,
    Method,
    Routes,
    infer,
    infer_distributions,
    inference_cost,
)
from engine.inference.exact.planning import Planner
from engine.inference.patterns import as_if_observed
from engine.inference.ranges import Range, points_in
from engine.inference.rates import NS, US, over, row_bytes
from engine.network import Network

_GRID = np.linspace(-8, 8, 257)
_COARSE_GRID = np.linspace(-4, 4, 33)
_MOST_POINTS = 4096
_QUANTILES = 96


class Gains(NamedTuple):
    """Each candidate's mutual information with the target, given the evidence.

    In bits. entropy: the target's, given the evidence. answers: all that were used.
    """

    entropy: float
    bits: dict[str, float]
    answers: list[Answers]


def gains(
    network: Network,
    planner: Planner,
    row: Batch,
    target: str,
    prior: Floats,
    candidates: Sequence[str],
    method: Method,
) -> Gains:
    """The mutual information of the target with each candidate, given the evidence in `row`.

    prior: P(target | evidence).
    """
    afford(gains_cost(network, planner, row, target, candidates, method), "Name fewer candidates.")
    states = np.flatnonzero(prior > 0)
    shares, rows = prior[states], row.take(np.zeros(len(states), np.int64))
    rows.column(target)[:] = states
    transformed = [name for name in candidates if network.nodes[name].variable.transform]
    others = [name for name in candidates if name not in transformed]
    answers = [given := infer(network, planner, rows, others, None, method)]
    nats = dict.fromkeys(candidates, 0.0)
    for name in transformed:
        # Its density may be heaped, so its integral is taken over its own quantiles.
        answers.append(own := infer_distributions(network, planner, row, [name], None, method))
        number, everywhere = network.nodes[name].variable, Range(-np.inf, np.inf)
        values, weights = points_in(own.distributions[name], number, everywhere, _QUANTILES)
        distinct, which = np.unique(values, return_inverse=True)
        grid = row.take(np.zeros(len(distinct), np.int64))
        grid.column(name)[:] = distinct
        answers.append(found := infer(network, planner, grid, [target], None, method))
        p, mass = found.posteriors[target][states], np.bincount(which.ravel(), weights.ravel())
        nats[name] = rel_entr(p, (p @ mass)[:, None]).sum(0) @ mass
    for name, by_state in given.posteriors.items():
        if network.nodes[name].variable.discrete:
            mixed = by_state @ shares
            nats[name] = rel_entr(by_state, mixed[:, None]).sum(0) @ shares
            continue
        # A number's integral is taken on points around its mean under each state.
        points = np.unique(
            by_state[0] + by_state[1] * (_COARSE_GRID if given.sampled else _GRID)[:, None]
        )
        points = points[:: -(-len(points) // _MOST_POINTS)]
        grid = row.take(np.zeros(len(points), np.int64))
        grid.column(name)[:] = points
        answers.append(found := infer(network, planner, grid, [target], None, method))
        density = np.exp(found.log_evidence - found.log_evidence.max())
        divergence = rel_entr(found.posteriors[target][states], shares[:, None]).sum(0)
        nats[name] = np.trapezoid(density * divergence, points) / np.trapezoid(density, points)
    bits = {name: max(round(float(own / np.log(2)), 14), 0.0) for name, own in nats.items()}
    return Gains(float(entr(prior).sum() / np.log(2)), bits, answers)


def gains_cost(
    network: Network,
    planner: Planner,
    row: Batch,
    target: str,
    candidates: Sequence[str],
    method: Method,
) -> Cost:
    variables = network.layout.by_name
    states, like = variables[target].size, as_if_observed(row, [target])
    given = Routes(network, planner, like, candidates, None, method, copies=states)
    points = min(states * len(_COARSE_GRID if given.approximate else _GRID), _MOST_POINTS)

    def of_number(name: str) -> Cost:
        count = _QUANTILES if variables[name].transform else points
        grid = inference_cost(
            network, planner, as_if_observed(row, [name]), [target], None, method, count
        )
        own = Cost(200 * US + states * (points + len(_GRID)) * 40 * NS, 24 * states * points)
        return grid + own + planner.planning_cost

    numbers = [name for name in candidates if not variables[name].discrete]
    figures = states * sum(variables[name].size for name in candidates)
    widest = states * max((variables[name].size for name in candidates), default=0)
    kept = len(numbers) * points * (8 * states + 700 * given.approximate)
    rows = max(states, points * bool(numbers)) * row_bytes(row.layout)
    own = Cost(len(candidates) * 15 * US + figures * 20 * NS, 8 * widest + kept + rows)
    return given.cost.then(over(numbers, of_number) + Cost(memory=8 * figures)) + own
