"""Minibatch ascent on the marginal likelihood.

The gradient of that likelihood is the expected gradient of the complete one, given each row's
observed cells. Hidden values are drawn by likelihood weighting, or summed out where an exact
plan costs less than the draws. A `GradientFamily` follows Adam. Any other follows the natural
gradient, which is s ← (1 − η) s + η ŝ on its statistics.
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from scipy.special import logsumexp

from engine.cpd.base import CPD, AnyFamily
from engine.cpd.gradient import GradientFamily
from engine.cpd.optimising.examples import Examples
from engine.cpd.options import Prior
from engine.data import Batch, Source
from engine.data.cases import as_cases
from engine.errors import Notice, counted
from engine.inference.exact.plan import Plan, Purpose
from engine.inference.exact.planning import Group, Statistics, added
from engine.inference.sampling import weighted_completions
from engine.learn.experiments import Planners, Regime, by_regime
from engine.learn.iterative.floors import iterating_families
from engine.learn.iterative.starts import sample_of, start
from engine.learn.iterative.symmetry import tie_notice, tied_latents
from engine.learn.likelihood import likelihood_notices, log_likelihood
from engine.learn.task import Families, Filling, Fitted, Task, summarised, unused_priors
from engine.network import Network
from engine.steps import Progress, Steps

DEFAULT_SAMPLES = 64
_COST_OF_A_DRAW = 50
"""Multiplications of an exact plan that take as long as drawing one value."""
_CELLS_AT_ONCE = 2**22
_ADAM_SHARE = 0.1
_FIRST_GRADIENT = 0.05
_KEEP_POSSIBLE = Prior("uniform", 0.01)
_SETTLED_NATS, _SETTLED_NATS_A_ROW = 1.0, 1e-3
_LOST_NATS_A_ROW = 0.5
"""The start's figure is from a sample, so a smaller loss may be chance."""


@dataclass(frozen=True)
class SgdOptions:
    """The step at minibatch t is learning_rate · (1 + t / 10)^−0.6. samples: always draw."""

    epochs: int = 5
    batch_size: int = 512
    learning_rate: float = 0.5
    samples: int | None = None


class _Averager:
    """A running mean of statistics. The result is made from the last epoch's own sum."""

    def __init__(self, family: AnyFamily, first: Any) -> None:
        self.family, self._running = family, first
        self._smoothed = replace(family, prior=family.prior or _KEEP_POSSIBLE)
        self._epoch: Any = None

    def new_epoch(self) -> None:
        self._epoch = None

    def step(self, statistics: Any, scale: float, rate: float) -> CPD:
        self._epoch = statistics if self._epoch is None else self._epoch + statistics
        self._running = self._running * (1 - rate) + statistics * (rate * scale)
        return self._smoothed.estimate(self._running)

    def result(self, whole_epoch: bool, penalised: bool) -> tuple[CPD, list[Notice]]:
        statistics = self._epoch if whole_epoch else self._running
        family = self.family if whole_epoch else self._smoothed
        cpd = (family if penalised else self.family.unpenalised()).estimate(statistics)
        return cpd, family.notices(cpd, statistics) if penalised else []


class _Adam:
    """The result is the mean of the last epoch's steps."""

    def __init__(self, family: GradientFamily[Any], cpd: CPD, weight: float) -> None:
        self.family, self._weight = family, weight
        self._theta = np.clip(family.vector(cpd), *family.bounds)
        self._mean = np.zeros_like(self._theta)
        # The start may be the optimum, where scaling by the gradient alone would follow rounding.
        self._square = np.full_like(self._theta, _FIRST_GRADIENT**2)
        self._steps = 0
        self.new_epoch()

    def new_epoch(self) -> None:
        self._sum, self._summed = np.zeros_like(self._theta), 0

    def step(self, statistics: Examples, scale: float, rate: float) -> CPD:
        gradient = self.family.objective(self._theta, statistics * scale)[1] / self._weight
        # Near a bound a noisy-OR's slope has no limit, and would freeze the steps that follow.
        gradient = np.clip(gradient, -10, 10)
        self._steps += 1
        self._mean += 0.1 * (gradient - self._mean)
        self._square += 0.01 * (gradient**2 - self._square)
        size = np.sqrt(self._square) + 1e-8
        move = _ADAM_SHARE * rate * self._mean / (1 - 0.9**self._steps) / size
        self._theta = np.clip(self._theta + move, *self.family.bounds)
        self._sum, self._summed = self._sum + self._theta, self._summed + 1
        return self.family.cpd_at(self._theta)

    def result(self, whole_epoch: bool, penalised: bool) -> tuple[CPD, list[Notice]]:
        return self.family.cpd_at(self._sum / self._summed), []


class _Expecter:
    def __init__(self, task: Task, families: Families, network: Network, draws: int | None) -> None:
        self._families, self._planners = families, Planners(network, task.most_bytes)
        self._may_sum, self._draws = draws is None, draws or DEFAULT_SAMPLES
        self._nodes = network.nodes.keys()
        self._rng = np.random.default_rng([task.seed, 1])

    def _plan(self, regime: Regime, purpose: Purpose) -> Plan | None:
        """None if drawing is cheaper or was asked for."""
        if purpose.hidden and not self._may_sum:
            return None
        plan = self._planners[regime].plan(purpose)
        budget = _COST_OF_A_DRAW * self._draws * len(self._nodes)
        return plan if isinstance(plan, Plan) and plan.cost <= budget else None

    def __call__(self, network: Network, batch: Batch, whole: Batch) -> tuple[float, Statistics]:
        """The log-likelihood of the rows that are possible, and their statistics.

        whole: the part that `batch` is from, so that one plan serves all of its minibatches.
        """
        total, statistics = 0.0, None
        for regime in by_regime(batch):
            plan = self._plan(regime, Purpose(whole.incomplete, whole.absent, learning=True))
            if plan is None:
                logs, own = self._sampled(network, regime)
            else:
                groups = [Group(np.arange(regime.batch.rows), plan)]
                logs, own = regime.expectations(network, groups, self._families)
            total += float(np.where(logs > -np.inf, logs, 0.0) @ regime.batch.row_weights)
            statistics = added(statistics, own)
        assert statistics is not None
        return total, statistics

    def _sampled(self, network: Network, regime: Regime) -> tuple[np.ndarray, Statistics]:
        network, families = regime.mutilated(network), regime.informed(self._families)
        rows = max(_CELLS_AT_ONCE // (self._draws * len(self._nodes)), 1)
        logs, statistics = [], None
        for chunk in regime.batch.chunks(rows):
            own, more = self._drawn(network, chunk, families)
            logs.append(own)
            statistics = added(statistics, more)
        assert statistics is not None
        return np.concatenate(logs) - regime.offsets, regime.for_all(self._families, statistics)

    def _drawn(
        self, network: Network, batch: Batch, families: Families
    ) -> tuple[np.ndarray, Statistics]:
        filled, logs = weighted_completions(network, batch, self._draws, self._rng, self._nodes)
        totals = logsumexp(logs, axis=1, keepdims=True)
        shares = np.exp(logs - np.where(totals > -np.inf, totals, 0.0))
        weights = (shares * batch.row_weights[:, None]).ravel()
        found = summarised(families, filled.weighted(weights))
        return totals[:, 0] - math.log(self._draws), found


def fit_sgd(task: Task, source: Source, options: SgdOptions | None = None) -> Steps[Fitted]:
    options = options or SgdOptions()
    rows_used = sum(int((batch.row_weights > 0).sum()) for batch in source)
    source, sample = as_cases(source), sample_of(source, task.seed)
    network, guessed = start(task, sample, 0)
    if tied := tied_latents(task, network, sample):
        network, guessed = start(task, sample, 1)
    families = iterating_families(task, source, guessed)
    sizes = [(int((batch.row_weights > 0).sum()), batch.total_weight) for batch in source]
    rows, weight = sum(size[0] for size in sizes), sum(size[1] for size in sizes)

    expect = _Expecter(task, families, network, options.samples)
    objective, first = expect(network, sample, sample)
    trace = [objective * weight / sample.total_weight]
    climbers: dict[str, _Adam | _Averager] = {
        name: _Adam(family, network.cpds[name], weight)
        if isinstance(family, GradientFamily)
        else _Averager(family, first[name] * (weight / sample.total_weight))
        for name, family in families.items()
    }

    def minibatches(rng: np.random.Generator) -> Iterator[tuple[Batch, Batch]]:
        for part in rng.permutation(len(source)):
            batch = source[part]
            order = rng.permutation(np.flatnonzero(batch.row_weights > 0))
            pieces = -(-len(order) // options.batch_size)
            yield from ((batch.take(own), batch) for own in np.array_split(order, pieces or 1))

    step, seen, stopped = 0, 0, "epochs"
    for epoch in range(options.epochs):
        for climber in climbers.values():
            climber.new_epoch()
        total, seen = 0.0, 0
        for batch, whole in minibatches(np.random.default_rng([task.seed, 2, epoch])):
            if not batch.rows:
                continue
            objective, statistics = expect(network, batch, whole)
            total, seen, step = total + objective, seen + batch.rows, step + 1
            rate = options.learning_rate * (1 + (step - 1) / 10) ** -0.6
            scale = rows / batch.rows
            moved = {name: c.step(statistics[name], scale, rate) for name, c in climbers.items()}
            network = network.with_cpds(moved)
            if (yield Progress(step, total * rows / seen, f"epoch {epoch + 1}")):
                stopped = "time_limit"
                break
        trace.append(total * rows / seen)
        if stopped == "time_limit":
            break

    results = {name: climber.result(seen == rows, True) for name, climber in climbers.items()}
    network = network.with_cpds({name: cpd for name, (cpd, _) in results.items()})
    own = best = yield from log_likelihood(network, source, task.most_bytes)
    if any(family.penalised for family in families.values()) and not math.isnan(own):
        plain = {name: climber.result(seen == rows, False)[0] for name, climber in climbers.items()}
        best = max(own, (yield from log_likelihood(task.network(plain), source, task.most_bytes)))
    notices = [replace(each, node=name) for name, (_, found) in results.items() for each in found]
    notices += [*unused_priors(task.families), *([tie_notice(tied)] if tied else [])]
    if stopped == "time_limit":
        notices.append(
            Notice(
                stopped,
                f"SGD reached its `time_limit` in {counted(step, 'step')}.",
                option="time_limit",
            )
        )
    else:
        notices += _unsettled(trace, weight)
    notices += likelihood_notices(own)
    used = rows_used if len(trace) > 2 else math.ceil(rows_used * seen / rows)
    figures = own, best, used, weight, task.prior, trace, stopped
    return Fitted(
        network, *figures, notices=notices, filling=Filling(len(trace), False, seen == rows)
    )


def _unsettled(trace: list[float], weight: float) -> Iterator[Notice]:
    """A small table gives few steps to an epoch, so the default epochs can end far from the top."""
    if (gain := trace[-1] - trace[-2]) > max(_SETTLED_NATS, _SETTLED_NATS_A_ROW * weight):
        message = (
            f"The log-likelihood still rose by {gain:,.1f} in SGD's last epoch, so the parameters "
            "may be far from the best. Give more `epochs`, or use the method `em`."
        )
        yield Notice("not_converged", message, option="epochs")
    elif (loss := trace[0] - trace[-1]) > _LOST_NATS_A_ROW * weight + _SETTLED_NATS:
        message = f"SGD lowered the log-likelihood by {loss:,.1f}. Give a lower `learning_rate`."
        yield Notice("not_converged", message, option="learning_rate")
