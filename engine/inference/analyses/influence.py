"""How much each edge matters, by one measure for every family."""

import numpy as np

from engine.cost import Cost, afford
from engine.data import Batch, Layout
from engine.inference.rates import NS, US, densities_cost, walk_cost
from engine.inference.sampling import sample
from engine.network import Network

SAMPLES = 4096


def influences(network: Network, rows: Batch | None = None) -> dict[tuple[str, str], float]:
    """By (parent, child): E[TV(p, q)], from 0 to 1, with a standard error below 0.01.

    p is the child's distribution in a row drawn from the network, and q is what it becomes when
    the parent takes its value from another row. TV(p, q) = E over x ~ p of max(0, 1 − q(x)/p(x)),
    and the row's own x is such a draw, so densities are all that a family has to give.
    rows: draws of every parent and child, where they are not simply the network's.
    """
    afford(_cost(network), "Ask about a network with fewer edges.")
    rows, found = rows or sample(network, SAMPLES, np.random.default_rng(0)), {}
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


def _cost(network: Network) -> Cost:
    cost = walk_cost(network, SAMPLES)
    for cpd in network.cpds.values():
        each = densities_cost([cpd], SAMPLES).seconds + 25 * US + SAMPLES * 10 * NS
        names = sum(len(name) + len(cpd.name) + 70 for name in cpd.parent_names)
        cost += Cost(each * len(cpd.members), 600 * len(cpd.parents), names)
    widest = max((len(cpd.members) for cpd in network.cpds.values()), default=0)
    return cost + Cost(memory=16 * SAMPLES * widest)
