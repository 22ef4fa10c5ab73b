"""The most probable completion of rows with missing cells."""

import numpy as np

from engine.arrays import Floats
from engine.data import Batch
from engine.inference.answers import Method, infer
from engine.inference.exact.plan import traceable
from engine.inference.exact.planning import Planner
from engine.inference.overflow import require_log_probabilities
from engine.network import Network

_FLOATS_AT_ONCE = 2**21


def most_probable(network: Network, planner: Planner, batch: Batch) -> tuple[Floats, Batch]:
    """The best joint state of each row's missing discrete cells, and ln P(it, the evidence).

    Missing numbers are integrated out in finding it, and then filled with their means given it.
    An impossible row stays as it is.
    """
    log_p, filled = np.empty(batch.rows), batch.take(slice(None))
    for rows, found in planner.groups(batch, maximising=True) if batch.rows else ():
        plan = traceable(found)
        at_once = max(min(plan.chunk_rows, _FLOATS_AT_ONCE // (plan.cost + 1)), 1)
        for own in np.array_split(rows, -(-len(rows) // at_once)):
            log_p[own], best = plan.best(network, batch.take(own))
            possible = log_p[own] > -np.inf
            filled.codes[:, own[possible]] = best.codes[:, possible]
    require_log_probabilities(log_p, np.arange(batch.rows))
    numbers = [v.name for v in batch.layout.continuous if v.name in batch.incomplete]
    # Without numbers to fill, this still tells a density that underflowed from a true zero.
    if numbers or (len(batch.values) and (log_p == -np.inf).any()):
        answers = infer(network, planner, filled.take(slice(None)), numbers, method=Method("exact"))
        for name in numbers:
            missing = batch.missing(name) & (log_p > -np.inf)
            filled.column(name)[missing] = answers.posteriors[name][0, missing]
    return log_p, filled.take(slice(None))
