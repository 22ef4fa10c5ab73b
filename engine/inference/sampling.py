"""Forward sampling."""

import numpy as np

from engine.data import Batch
from engine.network import Network


def sample(network: Network, rows: int, rng: np.random.Generator) -> Batch:
    """Independent rows from the network's joint distribution."""
    batch = network.layout.blank(rows)
    for name in network.order:
        batch.column(name)[:] = network.cpds[name].sample(batch, rng)
    return batch
