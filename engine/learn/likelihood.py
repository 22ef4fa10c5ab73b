"""The exact log-likelihood of a whole table, with its missing values summed out."""

import math

import numpy as np

from engine.arrays import Floats
from engine.cluster import over_parts
from engine.data import Batch, Source
from engine.errors import Notice
from engine.inference.exact import planning
from engine.inference.exact.ordering import NotExact
from engine.inference.exact.planning import Planner
from engine.learn.experiments import Planners, by_regime
from engine.network import Network
from engine.steps import Progress, Steps

_MOST_COST_PER_ROW = 2**22
_MOST_COST = 2**34
"""Multiplications: beyond both of these, a figure beside a fit is not worth the wait."""


def weighted_sum(logs: Floats, weights: Floats) -> float:
    """A row without weight adds nothing, even if it is impossible."""
    counted = weights > 0
    return float((logs[counted] * weights[counted]).sum())


def _of_batch(network: Network, planners: Planners, batch: Batch) -> float:
    return sum(
        _of_observations(regime.mutilated(network), planners[regime], regime.batch)
        - float(np.sum(regime.offsets * regime.batch.row_weights))
        for regime in by_regime(batch)
    )


def _of_observations(network: Network, planner: Planner, batch: Batch) -> float:
    if not batch.rows:
        return 0.0
    groups = planner.groups(batch)
    cost = 0
    for rows, plan in groups:
        if isinstance(plan, NotExact):
            return math.nan
        cost += plan.cost * len(rows)
    if cost > max(_MOST_COST, _MOST_COST_PER_ROW * batch.rows):
        return math.nan
    found = planning.beliefs(network, batch, groups, {})
    return sum(weighted_sum(own.log_evidence, batch.row_weights[rows]) for rows, own in found)


def log_likelihood(network: Network, source: Source, most_bytes: int) -> Steps[float]:
    """NaN if it has no exact value at a reasonable cost, or if time runs out."""
    planners, total = Planners(network, most_bytes), 0.0
    parts = over_parts(lambda part: _of_batch(network, planners, source[part]), len(source))
    for done, own in enumerate(parts, 1):
        total += own
        if math.isnan(total):
            break
        if done < len(source) and (yield Progress(done, phase="scoring")):
            return math.nan
    return total


def likelihood_notices(value: float) -> list[Notice]:
    if math.isnan(value):
        message = (
            "The log-likelihood is null: the missing values have no exact sum, or none in the time "
            "and memory at hand. The `evaluate` route can estimate it by sampling."
        )
        return [Notice("likelihood_not_computed", message)]
    if value == -math.inf:
        message = "The log-likelihood is null: the model gives some of its own rows no chance."
        return [Notice("impossible_rows", message)]
    return []
