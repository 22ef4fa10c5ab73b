"""How much each edge matters, by one measure for every family."""

import numpy as np

from engine.data import Layout
from engine.inference.sampling import sample
from engine.network import Network

SAMPLES = 4096


def influences(network: Network) -> dict[tuple[str, str], float]:
    """By (parent, child): E[TV(p, q)], from 0 to 1, with a standard error below 0.01.

    p is the child's distribution in a row drawn from the network, and q is what it becomes when
    the parent takes its value from another row. TV(p, q) = E over x ~ p of max(0, 1 − q(x)/p(x)),
    and the row's own x is such a draw, so densities are all that a family has to give.
    """
    rows, found = sample(network, SAMPLES, np.random.default_rng(0)), {}
    for child, cpd in network.cpds.items():
        family = rows.select(Layout(cpd.members))
        own = cpd.log_density(family)
        for parent in cpd.parent_names:
            family.column(parent)[:] = np.roll(rows.column(parent), 1)
            with np.errstate(invalid="ignore"):
                log_ratio = np.fmin(cpd.log_density(family) - own, 0)
            found[parent, child] = float(1 - np.exp(log_ratio).mean())
            family.column(parent)[:] = rows.column(parent)
    return found
