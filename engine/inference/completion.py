"""The most probable completion of rows with missing cells."""

import numpy as np

from engine.arrays import Floats
from engine.cost import Cost, afford
from engine.data import Batch
from engine.inference.answers import Method, infer
from engine.inference.exact.pass_cost import Pass
from engine.inference.exact.plan import Plan, Purpose, required
from engine.inference.exact.planning import Group, Grouping, Planner
from engine.inference.overflow import require_log_probabilities
from engine.inference.rates import row_bytes, side_by_side
from engine.network import Network

ADVICE = "Send fewer rows, or observe more variables."

_FLOATS_AT_ONCE = 2**21


def most_probable(network: Network, planner: Planner, batch: Batch) -> tuple[Floats, Batch]:
    """The best joint state of each row's missing discrete cells, and ln P(it, the evidence).

    Missing numbers are integrated out in finding it, and then filled with their means given it.
    An impossible row stays as it is.
    """
    if not batch.rows:
        return np.empty(0), batch.take(slice(None))
    grouping = planner.grouping(batch := batch.with_companions(), maximising=True)
    afford(_cost(planner, batch, grouping), ADVICE)
    log_p, filled = np.empty(batch.rows), batch.take(slice(None))
    for rows, found in grouping:
        plan = required(found)
        for own in np.array_split(rows, _piece_count(plan, len(rows))):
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


def completion_cost(network: Network, planner: Planner, batch: Batch) -> Cost:
    """Of `most_probable`. Rows that it would refuse count for nothing."""
    return _cost(planner, batch, planner.grouping(batch, maximising=True)) if batch.rows else Cost()


def _cost(planner: Planner, batch: Batch, grouping: Grouping) -> Cost:
    def of_group(group: Group) -> Cost:
        rows, plan = group
        if not isinstance(plan, Plan):
            return Cost()
        pieces = _piece_count(plan, len(rows))
        return plan.pass_cost(batch, -(-len(rows) // pieces), Pass.BEST).repeated(pieces)

    cost = grouping.planning + side_by_side((of_group(own), n) for own, n in grouping.probes())
    if numbers := tuple(v.name for v in batch.layout.continuous if v.name in batch.incomplete):
        means = planner.plan(Purpose(frozenset(numbers), batch.absent & {*numbers}, numbers))
        if isinstance(means, Plan):
            results = Cost(memory=16 * len(numbers) * batch.rows)
            cost = cost.then(means.cost_of(batch, batch.rows) + results)
    return cost + Cost(memory=3 * batch.rows * row_bytes(batch.layout))


def _piece_count(plan: Plan, rows: int) -> int:
    return -(-rows // max(min(plan.chunk_rows, _FLOATS_AT_ONCE // (plan.cost + 1)), 1))
