"""What a query takes in all: its posteriors, their shapes, the joint table and the intervals."""

from collections.abc import Mapping, Sequence

from engine.arrays import Floats
from engine.cost import Cost, afford, is_limited
from engine.data import Batch
from engine.inference.analyses.credible import intervals_cost
from engine.inference.answers import MOST_COMPONENTS, Routes
from engine.inference.curves import USUAL_POINTS, curve_cost
from engine.inference.distributions import quantiles_cost
from engine.inference.exact.planning import Planner
from engine.inference.joint import joint_cost
from engine.inference.rates import NS, US
from engine.network import Network
from engine.questions.options import QueryOptions
from engine.variables import Variable, configurations

_NUMBER_BYTES = 24
_ON_A_WIDE_NETWORK = (
    "Name fewer `targets`, give more `evidence`, or ask with `method: likelihood_weighting`."
)


def afford_query(
    network: Network,
    planner: Planner,
    routes: Routes,
    row: Batch,
    targets: Sequence[Variable],
    soft: Mapping[str, Floats],
    options: QueryOptions,
    shapes: bool,
) -> None:
    """A refusal's advice is about the part that takes longest."""
    # The estimates of those two refuse too many draws, with an allowance or without.
    if not (is_limited() or options.joint or options.intervals):
        return
    names, how = [target.name for target in targets], options.how
    sampling = " Or lower `samples`." if routes.approximate else ""
    figures = _figures(targets).repeated(1 + routes.approximate)
    advice = routes.advice if routes.approximate else _ON_A_WIDE_NETWORK
    parts = [(routes.cost + figures, advice)]
    if shapes:
        cost = _shapes(network, row, targets, options, routes.approximate)
        parts.append((cost, "Name fewer `targets` or `quantiles`, or set `density` to false."))
    if options.joint:
        cost = joint_cost(network, planner, row, targets, soft, how) + _joint_rows(targets)
        parts.append((cost, f"Name fewer `targets` for `joint`.{sampling}"))
    if options.intervals:
        cost = intervals_cost(network, planner, row, names, soft, how, options.intervals.draws)
        advice = (
            f"Lower `intervals.draws`, name fewer `targets`, or leave out `intervals`.{sampling}"
        )
        parts.append((cost + _figures(targets).repeated(2), advice))
    total = Cost()
    for cost, _ in parts:
        total = total.then(cost)
    # The answer is held as objects, and then as text.
    total += Cost(memory=4 * total.answer)
    afford(total, max(parts, key=lambda part: part[0].seconds)[1])


def _figures(targets: Sequence[Variable]) -> Cost:
    count = sum(target.size or 2 for target in targets)
    text = sum(len(target.name) + sum(map(len, target.states)) for target in targets)
    return Cost(len(targets) * 4 * US + count * 200 * NS, answer=text + _NUMBER_BYTES * count)


def _joint_rows(targets: Sequence[Variable]) -> Cost:
    text = sum(len(t.name) + 6 + sum(map(len, t.states)) / t.size for t in targets)
    return Cost(US + len(targets) * 100 * NS, answer=text + 100).repeated(configurations(targets))


def _shapes(
    network: Network, row: Batch, targets: Sequence[Variable], options: QueryOptions, sampled: bool
) -> Cost:
    numbers = (cpd for cpd in network.cpds.values() if not cpd.variable.discrete)
    mixing = {p for cpd in numbers for p in cpd.discrete_parents if p.name in row.absent}
    components = MOST_COMPONENTS if sampled else min(configurations(mixing), MOST_COMPONENTS)
    levels = len(options.quantiles)
    each = quantiles_cost(levels, components) + Cost(levels * US, answer=levels * 2 * _NUMBER_BYTES)
    if options.density:
        each += curve_cost(components) + Cost(answer=USUAL_POINTS * 2 * _NUMBER_BYTES)
    return each.repeated(sum(not target.discrete for target in targets))
