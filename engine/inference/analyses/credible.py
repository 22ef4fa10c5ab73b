"""Credible intervals for an answer, from the posterior over the parameters behind it.

CPDs with posteriors of their own are drawn. Those that share a joint posterior are differentiated
instead: its normal shape holds only near its centre, so whole draws would leave the curved ridge
on which missing cells leave the parameters, and unsettle answers that the data do settle.
"""

import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import islice
from typing import Any, NamedTuple

import numpy as np

from engine.arrays import Floats
from engine.cost import Cost, afford, checkpoint
from engine.cpd.base import CPD
from engine.cpd.gaussian import Gaussian
from engine.cpd.posterior import margins
from engine.cpd.posterior.chart import Chart
from engine.cpd.posterior.uncertainty import JointShare
from engine.data import Batch
from engine.errors import InvalidInput, Notice, listing
from engine.graph.dag import with_ancestors
from engine.inference.answers import Answers, Method, infer, inference_cost
from engine.inference.exact.planning import Planner
from engine.inference.rates import NS, US
from engine.network import Network

_PROBES_IN_A_STEP = 100
"""Central differences allow a longer step than forward ones, which keeps rounding out."""
_MIRRORED_DRAWS = 10
_UNIDENTIFIED_SHARE = 0.5

Ask = Callable[[Mapping[str, CPD]], Answers]
"""The answer under the network with some CPDs replaced."""
ByTarget = dict[str, Floats]


class _Behind(NamedTuple):
    """The CPDs that an answer rests on, those that are drawn, and those that are differentiated."""

    cpds: dict[str, CPD]
    own: dict[str, CPD]
    joint: dict[str, tuple[Chart[Any], JointShare]]


def credible_intervals(
    network: Network,
    planner: Planner,
    row: Batch,
    targets: Sequence[str],
    soft: Mapping[str, Floats],
    method: Method,
    draws: int,
    level: float,
) -> tuple[ByTarget, list[Notice]]:
    """Credible intervals for each target's posterior.

    (states, 2) for a discrete target, (2, 2) for another's mean and sd.

    They are equal-tailed, and widened where need be to hold the network's own answer.
    """
    cost = intervals_cost(network, planner, row, targets, soft, method, draws)
    afford(cost, "Lower `intervals.draws`, or name fewer `targets`.")
    cpds, own, joint = _behind(network, row, targets, soft)

    def ask(changed: Mapping[str, CPD], how: Method = method) -> Answers:
        return infer(network.with_cpds(changed), planner, row, targets, soft, how)

    estimates, parts = _values(ask({})), []
    unidentified: list[str] = []
    discrete = {name for name in targets if network.nodes[name].variable.discrete}
    if own:
        rng = np.random.default_rng(method.seed)
        parts.append(_drawn(ask, own, estimates, discrete, draws, level, rng))
    if joint:
        exactly = replace(method, kind="auto")
        found, unidentified = _linearised(lambda c: ask(c, exactly), joint, discrete, level)
        parts.append(found)
    intervals = {
        name: _combined([part[name] for part in parts], estimates[name], name in discrete)
        for name in targets
    }
    return intervals, list(_notices(network, cpds, [*own, *joint], unidentified))


def intervals_cost(
    network: Network,
    planner: Planner,
    row: Batch,
    targets: Sequence[str],
    soft: Mapping[str, Floats],
    method: Method,
    draws: int,
) -> Cost:
    """Of `credible_intervals`, and it refuses what has no posterior, as that does."""
    _, own, joint = _behind(network, row, targets, soft)
    figures = sum(network.layout.by_name[name].size or 2 for name in targets)

    def asking(changed: int, how: Method) -> Cost:
        copy = Cost((20 + len(network.nodes) / 10 + 15 * changed + 2 * len(targets)) * US)
        return inference_cost(network, planner, row, targets, soft, how) + copy

    cost = asking(0, method)
    if own:
        parameters = sum(cpd.parameter_count for cpd in own.values())
        drawing = Cost(len(own) * 60 * US + parameters * 150 * NS, 100 * parameters)
        loop = (asking(len(own), method) + drawing).repeated(draws + 2 * _MIRRORED_DRAWS)
        kept = Cost(draws * figures * 30 * NS + len(targets) * 150 * US, 16 * draws * figures)
        cost = cost.then(loop + kept)
    if joint:
        steps = sum(math.prod(chart.shape) for chart, _ in joint.values())
        moved = sum(math.prod(chart.shape) ** 2 for chart, _ in joint.values())
        loop = (asking(len(joint), replace(method, kind="auto")) + Cost(80 * US)).repeated(
            2 * steps + 2
        )
        rank = max(share.root.shape[1] for _, share in joint.values())
        slopes = Cost(
            moved * 60 * NS + steps * (len(targets) * 3 * US + figures * rank * NS / 5),
            steps * (200 * len(targets) + 24 * figures + 8 * rank),
        )
        cost = cost.then(loop + slopes + Cost(len(targets) * (500 + 60 * len(joint)) * US))
    return cost


def _behind(
    network: Network, row: Batch, targets: Sequence[str], soft: Mapping[str, Floats]
) -> _Behind:
    asked = (network.nodes.keys() - row.absent).union(targets, soft)
    relevant = with_ancestors(network.parents, asked)
    cpds = {name: cpd for name, cpd in network.cpds.items() if name in relevant}
    own = {name: cpd for name, cpd in cpds.items() if cpd.has_posterior}
    joint = {
        name: (cpd.chart, cpd.uncertainty.joint)
        for name, cpd in cpds.items()
        if cpd.chart and cpd.uncertainty and cpd.uncertainty.joint
    }
    fitted = {name: cpd for name, cpd in cpds.items() if not network.nodes[name].options.fixed}
    _require_posterior(fitted, bool(own or joint))
    return _Behind(cpds, own, joint)


def _require_posterior(cpds: Mapping[str, CPD], any_has_one: bool) -> None:
    if unknown := [n for n, cpd in cpds.items() if cpd.uncertainty and not cpd.uncertainty.known]:
        raise InvalidInput(
            "no_posterior",
            f"The counts of {listing(unknown)} are expected ones, which overstate what was seen, "
            "and this model does not hold their posterior. Import the file that `export` or "
            "`save` writes, or fit it on all its rows with `intervals: true`, which needs a graph "
            "that `em` can fit.",
            node=unknown[0],
            option="intervals",
        )
    if not any_has_one:
        raise InvalidInput(
            "no_posterior",
            "Intervals need a posterior over the parameters, and the nodes behind this answer "
            "have none. Fit the model with the method `bayesian` or `em`.",
            option="intervals",
        )


def _values(answers: Answers) -> ByTarget:
    return {name: posterior[:, 0] for name, posterior in answers.posteriors.items()}


def _possible(answers: Answers) -> bool:
    return bool(answers.log_evidence[0] > -np.inf)


def _no_chance() -> InvalidInput:
    message = "No draw of the parameters gave the evidence any chance."
    return InvalidInput("impossible_evidence", message, option="evidence")


def _drawn(
    ask: Ask,
    cpds: Mapping[str, CPD],
    estimates: ByTarget,
    discrete: set[str],
    draws: int,
    level: float,
    rng: np.random.Generator,
) -> ByTarget:
    def drawn() -> Iterator[dict[str, CPD]]:
        while True:
            yield {name: cpd.draw_parameters(rng) for name, cpd in cpds.items()}

    found, count = {name: np.empty((draws, len(own))) for name, own in estimates.items()}, 0
    for answers in filter(_possible, map(ask, islice(drawn(), draws))):
        for name, values in _values(answers).items():
            found[name][count] = values
        count += 1
    if not count:
        raise _no_chance()
    points = [*margins.tails(level), 0.5]
    quantiles = {name: np.quantile(own[:count], points, axis=0).T for name, own in found.items()}
    if numbers := estimates.keys() - discrete:
        noisy = [cpd for each in islice(drawn(), _MIRRORED_DRAWS) for cpd in _mirrored(cpds, each)]
        variances = [_values(each) for each in map(ask, noisy) if _possible(each)]
        for name in numbers if variances else ():
            sd, (low, _, median) = estimates[name][1], quantiles[name][1]
            excess = np.mean([each[name][1] ** 2 for each in variances]) - sd**2
            if excess > 1e-6 * sd**2:
                # Noise in a mixture's means adds to its spread: once in the fit, again in a draw.
                centred = low * min(sd / median, 1.0)
                quantiles[name][1, 0] = np.sqrt(max(centred**2 - excess, centred**2 / 4))
    return {name: own[:, :2] for name, own in quantiles.items()}


def _mirrored(fitted: Mapping[str, CPD], drawn: Mapping[str, CPD]) -> Iterator[dict[str, CPD]]:
    """The fitted linear Gaussians with the drawn coefficients, and with their mirror image."""
    for sign in (1, -1):
        changed: dict[str, CPD] = {}
        for name, cpd in fitted.items():
            if (form := cpd.linear_gaussian) and (other := drawn[name].linear_gaussian):
                own = form.parameters
                moved = own + sign * (other.parameters - own)
                parts = moved[:, 0], moved[:, 1:-1], own[:, -1]
                changed[name] = Gaussian(cpd.variable, cpd.parents, *parts)
        yield changed


def _linearised(
    ask: Ask, joint: Mapping[str, tuple[Chart[Any], JointShare]], discrete: set[str], level: float
) -> tuple[ByTarget, list[str]]:
    """By the delta method. Also the targets that the observed cells do not settle."""
    centres = {name: chart.centre for name, (chart, _) in joint.items()}
    if not _possible(central := ask(centres)):
        raise _no_chance()
    slopes = [
        _slopes(ask, centres, name, chart, bool(central.sampled))
        for name, (chart, _) in joint.items()
    ]
    root = np.vstack([share.root for _, share in joint.values()])
    extras = [chart.small_sample_variances(share, level) for chart, share in joint.values()]
    unbiased = _values(ask({name: chart.unbiased(share) for name, (chart, share) in joint.items()}))
    unsettled = next(iter(joint.values()))[1].unidentified

    intervals, unidentified = {}, []
    for name, values in _values(central).items():
        checkpoint()
        slope = np.array([step[name] for node in slopes for step in node]).T
        squares = (slope @ root) ** 2
        variance = squares.sum(1) + _small_sample_variance(slope, extras)
        if name in discrete:
            found = margins.of_probability(values, variance, level)
        else:
            sd = margins.of_sd(values[1:], unbiased[name][1:], variance[1:], level)
            found = np.vstack([margins.of_mean(values[:1], variance[:1], level), sd])
        intervals[name] = found
        loose = squares[:, :unsettled].sum(1) > _UNIDENTIFIED_SHARE * squares.sum(1)
        scale = 1.0 if name in discrete else values[1]
        if (loose & (np.sqrt(variance) > 1e-3 * scale)).any():
            unidentified.append(name)
    return intervals, unidentified


def _small_sample_variance(slope: Floats, extras: Sequence[tuple[Floats, Floats]]) -> Floats:
    """slope: (answers, steps). Heavy tails average out over configurations, as by Satterthwaite."""
    ends = np.cumsum([bias.size for bias, _ in extras])[:-1]
    by_node = zip(np.split(slope**2, ends, 1), extras, strict=True)
    parts = [[(own.reshape(-1, *e.shape) * e).sum(2) for e in extra] for own, extra in by_node]
    bias, tails = (np.hstack(each) for each in zip(*parts, strict=True))
    return bias.sum(1) + (tails**2).sum(1) / np.maximum(tails.sum(1), 1e-300)


def _slopes(
    ask: Ask, centres: Mapping[str, CPD], node: str, chart: Chart[Any], sampled: bool
) -> list[ByTarget]:
    """The answer's derivative in each step of one chart. Sampling hides all but long steps."""
    slopes = []
    for place in np.ndindex(chart.shape):
        steps = np.zeros(chart.shape)
        steps[place] = length = 1.0 if sampled else _PROBES_IN_A_STEP * chart.probe[place[0]]
        ahead, behind = (_values(ask({**centres, node: chart.at(s)})) for s in (steps, -steps))
        slopes.append({name: (ahead[name] - behind[name]) / (2 * length) for name in ahead})
    return slopes


def _combined(parts: Sequence[Floats], estimates: Floats, discrete: bool) -> Floats:
    """From intervals for independent causes of error: their arms add in squares."""
    held = [margins.holding(part, estimates) for part in parts]
    if len(held) == 1:
        return held[0]
    arms = np.hypot(*(part - estimates[:, None] for part in held))
    ends = estimates[:, None] + arms * [-1, 1]
    least = 0.0 if discrete else np.array([[-np.inf], [0.0]])
    return margins.holding(np.clip(ends, least, 1.0 if discrete else np.inf), estimates)


def _notices(
    network: Network, cpds: Mapping[str, CPD], uncertain: list[str], unidentified: list[str]
) -> Iterator[Notice]:
    # A child helped to fill in its parents' missing cells, so their intervals rest on it too.
    filled = (name for name in uncertain if cpds[name].has_expected_counts)
    behind = dict.fromkeys([*cpds, *(child for name in filled for child in network.children[name])])
    held = [
        name
        for name in behind
        if not (network.nodes[name].options.fixed or network.cpds[name].has_posterior)
        and network.cpds[name].chart is None
    ]
    if held:
        message = (
            f"The intervals take the CPDs of {listing(held)} as certain: they have no posterior."
        )
        yield Notice("parameters_held", message, node=held[0])
    if wide := [n for n, cpd in cpds.items() if cpd.uncertainty and cpd.uncertainty.conservative]:
        message = (
            f"The intervals are wider than they need be: for {listing(wide)} they credit only the "
            "rows that show the node and all its parents, and take those for a fair sample. A fit "
            "by `em` with `intervals: true` takes longer and credits every cell."
        )
        yield Notice("intervals_conservative", message, node=wide[0], option="intervals")
    for name in unidentified:
        message = (
            f"The observed cells say next to nothing about this answer for {listing([name])}: "
            "very different parameters fit them equally well. Its interval rests on the prior, "
            "and may be too narrow."
        )
        yield Notice("not_identified", message, node=name, option="intervals")
