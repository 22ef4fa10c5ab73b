"""Forward sampling, and likelihood weighting: the same walk with observed values held."""

from collections.abc import Collection

import numpy as np

from engine.arrays import Floats
from engine.cost import afford
from engine.data import Batch
from engine.inference.rates import DRAW_FEWER, walk_cost
from engine.network import Network


def sample(network: Network, rows: int, rng: np.random.Generator) -> Batch:
    """Independent rows from the network's joint distribution."""
    afford(walk_cost(network, rows), "Ask for fewer rows.")
    batch = network.layout.blank(rows)
    for name in network.order:
        batch.column(name)[:] = network.cpds[name].sample(batch, rng)
    return batch


def weighted_completions(
    network: Network, batch: Batch, draws: int, rng: np.random.Generator, only: Collection[str]
) -> tuple[Batch, Floats]:
    """Each row `draws` times over, its missing values among `only` drawn from their parents.

    Also returns (N, draws): ln Π p(observed value | parents), the weight of each completion.
    """
    afford(walk_cost(network, batch.rows * draws), DRAW_FEWER)
    filled = batch.weighted(None).take(np.repeat(np.arange(batch.rows), draws))
    log_weights = np.zeros(filled.rows)
    for name in (name for name in network.order if name in only):
        cpd, missing = network.cpds[name], np.repeat(batch.missing(name), draws)
        if name in batch.incomplete:
            np.copyto(filled.column(name), cpd.sample(filled, rng), where=missing)
        if name not in batch.absent:
            log_weights += np.where(missing, 0.0, cpd.log_density(filled))
    return filled, log_weights.reshape(batch.rows, draws)
