"""Sampling with no proposal to fit, for a row whose nonlinear evidence is no surprise.

All the missing cells are drawn at once from their exact posterior in the relaxed network. A draw's
weight is the probability of the labels that were left out of it, and so at most 1. If the weights'
mean is not small, nothing that was never drawn can matter much.
"""

import math
from dataclasses import replace

import numpy as np

from engine.cost import Cost, afford
from engine.data import Batch
from engine.inference.approximate.conditioning import Conditioning
from engine.inference.approximate.precision import Estimate
from engine.inference.approximate.tally import WeightedMeans
from engine.inference.exact.plan import Beliefs
from engine.inference.overflow import require_log_probabilities
from engine.inference.posterior_sampling import draws_cost, draws_given
from engine.inference.rates import DRAW_FEWER, NS, US, densities_cost, row_bytes

_CELLS_AT_ONCE = 2**22
_LEAST_MEAN_WEIGHT = 0.05


def is_direct(problem: Conditioning) -> bool:
    """Whether the weights are bounded, and each target is a label that follows from a draw."""
    network = problem.network
    return (
        bool(problem.numbers)
        and all(c.variable.discrete and c.name not in problem.missing for c in problem.stand_ins)
        and all(network.layout.by_name[n].discrete for n in problem.targets)
        and not any(network.children[name] for name in problem.targets)
        and problem.affords(problem.plan((), relaxed=True), 1)
    )


def direct_estimate(
    problem: Conditioning, row: Batch, samples: int, rng: np.random.Generator, stream: int
) -> Estimate | None:
    """One row's answer by likelihood weighting from the relaxed network's posterior.

    None if the row needs a fitted proposal. row: as `problem.rows` gives it.
    """
    afford(direct_cost(problem, row, samples), DRAW_FEWER)
    cpds = problem.network.cpds
    targets = [cpds[name].variable for name in problem.targets]
    tally, total = WeightedMeans(targets, (), None), 0.0
    # The stand-ins gave each of their states the same probability.
    flat = -sum(math.log(cpd.variable.size) for cpd in problem.stand_ins)
    at_once = _at_once(problem)
    for start in range(0, samples, at_once):
        copies = row.take(np.zeros(count := min(at_once, samples - start), np.int64))
        relaxed, drawn = draws_given(problem.relaxed, problem.relaxed_planner, copies, False, rng)
        if relaxed[0] == -np.inf:
            return None
        logs = sum((cpds[c.name].log_density(drawn) for c in problem.stand_ins), np.zeros(count))
        require_log_probabilities(logs)
        total += float(np.exp(logs).sum())
        if total < _LEAST_MEAN_WEIGHT * (start + count):
            return None
        logs += relaxed - flat
        posteriors = {t.name: np.exp(cpds[t.name].log_probabilities(drawn)).T for t in targets}
        tally.add(logs, np.arange(count), Beliefs(logs, posteriors))
    found = tally.estimate(problem.log_offset, stream)
    # One more draw might have had the weight 1, however light all of these were.
    unseen, precision = 1 / total - 1 / samples, found.precision
    errors = {name: np.hypot(own, unseen) for name, own in precision.posteriors.items()}
    error = math.hypot(precision.log_evidence, unseen)
    return found._replace(precision=replace(precision, log_evidence=error, posteriors=errors))


def direct_cost(problem: Conditioning, row: Batch, samples: int) -> Cost:
    count, cpds = min(samples, _at_once(problem)), problem.network.cpds
    states = sum(cpds[name].variable.size for name in problem.targets)
    evaluated = [*problem.targets, *(cpd.name for cpd in problem.stand_ins)]
    piece = draws_cost(problem.relaxed, problem.plan((), relaxed=True), row, 1, count)
    piece += densities_cost([cpds[name] for name in evaluated], count)
    piece += Cost(
        500 * US + count * (60 + 30 * states) * NS,
        count * (2 * row_bytes(row.layout) + 32 * states + 60),
    )
    return piece.repeated(samples / count)


def _at_once(problem: Conditioning) -> int:
    variables = problem.network.layout.by_name
    width = len(variables) + 2 * sum(variables[name].size for name in problem.targets)
    return max(_CELLS_AT_ONCE // width, 256)
