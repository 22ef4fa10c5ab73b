"""Rows drawn given one set of evidence: exactly if that can be done, and else by resampling."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np
from scipy.special import softmax

from engine.arrays import Floats, Ints
from engine.cost import Cost, afford
from engine.data import Batch, Layout, concatenate
from engine.errors import InvalidInput
from engine.inference.answers import Method, infer, inference_cost
from engine.inference.approximate.conditioning import Conditioning
from engine.inference.approximate.cutset import Cutset, choose_cutset
from engine.inference.approximate.importance import ImportanceSampler, importance_cost
from engine.inference.approximate.weights import effective_size
from engine.inference.exact.ordering import NotExact
from engine.inference.exact.plan import Purpose, required
from engine.inference.exact.planning import Planner
from engine.inference.mixture.averaging import DRAWN_ALIKE, STAGES, Averaging, rows_to_average
from engine.inference.posterior_sampling import draws_cost, exact_draws
from engine.inference.rates import DRAW_FEWER, NS, row_bytes, walk_cost
from engine.network import Network

_MOST_POOL_CELLS = 50 * 2**21


class Resampled(NamedTuple):
    """Says that draws come from importance resampling.

    reason: why the draws are not exact.
    """

    effective_sample_size: float
    reason: str


class PosteriorSampler:
    """Independent rows given the evidence in `row`, from `exact_draws` where that is possible.

    Elsewhere a cutset is resampled from `method.samples` weighted draws, the rest is drawn exactly
    given it, and `resampled` says so.
    """

    def __init__(self, network: Network, planner: Planner, row: Batch, method: Method) -> None:
        self._network, self._planner, self._row = network, planner, (row := row.with_companions())
        self._rng = np.random.default_rng(method.seed)
        self.resampled: Resampled | None = None
        if averaging := _averaging(network, planner, row, method):
            self._draw_bodies(averaging, method)
            return
        try:
            if method.kind == "likelihood_weighting":
                raise NotExact("no_exact_method", "")
            required(planner.plan(Purpose(row.absent, row.absent)))
            self.possible = infer(network, planner, row).log_evidence[0] > -np.inf
        except NotExact as error:
            if method.kind == "exact":
                raise
            self._draw_pool(method, error.message)

    def _draw_bodies(self, averaging: Averaging, method: Method) -> None:
        _require_small_pool(self._network, method, "")
        _, self._pool, _, logs = averaging.weighted_draws(self._row, method.samples)
        self._weigh(logs, DRAWN_ALIKE)

    def _weigh(self, logs: Floats, reason: str) -> None:
        self.possible = logs.max() > -np.inf
        self._shares = softmax(logs) if self.possible else np.zeros(1)
        self.resampled = Resampled(round(effective_size(self._shares), 6), reason)

    def _draw_pool(self, method: Method, reason: str) -> None:
        _require_small_pool(self._network, method, reason)
        row = self._row
        problem = Conditioning(self._network, row.absent, (), {}, self._planner.most_bytes)
        self._planner = Planner(self._network, problem.planner.most_bytes)
        cutset = choose_cutset(problem, method.kind == "likelihood_weighting")
        afford(_pool_cost(problem, cutset, row, method), DRAW_FEWER)
        sampler = ImportanceSampler(problem, cutset, problem.rows(row), method.samples, self._rng)
        drawn = Layout(v for v in row.variables if v.name in cutset.weighed)
        parts = [(rows.select(drawn), logs) for rows, logs in sampler.weighted_rows()]
        self._pool = concatenate(rows for rows, _ in parts)
        self._weigh(np.concatenate([logs for _, logs in parts]), reason)

    def draw(self, count: int) -> Batch:
        afford(walk_cost(self._network, count), "Ask for fewer rows.")
        rows, copies = self._row, np.array([count])
        if self.resampled is not None:
            chosen = self._pool.take(self._rng.choice(self._pool.rows, count, p=self._shares))
            rows, copies = rows.take(np.zeros(count, np.int64)), np.ones(count, np.int64)
            for name in chosen.layout.by_name:
                rows.column(name)[:] = chosen.column(name)
        return exact_draws(self._network, self._planner, rows, copies, self._rng)


def drawing_cost(
    network: Network, planner: Planner, row: Batch, method: Method, count: int
) -> Cost:
    """Of making a `PosteriorSampler`, and of one `draw`."""
    reason, row = "", row.with_companions()
    if averaging := _averaging(network, planner, row, method):
        return averaging.cost(row) + walk_cost(network, count)
    if method.kind != "likelihood_weighting":
        try:
            plan = required(planner.plan(Purpose(row.absent, row.absent)))
            possible = inference_cost(network, planner, row)
            return possible.then(draws_cost(network, plan, row, 1, count))
        except NotExact as error:
            if method.kind == "exact":
                raise
            reason = error.message
    _require_small_pool(network, method, reason)
    problem = Conditioning(network, row.absent, (), {}, planner.most_bytes)
    cutset = choose_cutset(problem, method.kind == "likelihood_weighting")
    draws = draws_cost(network, problem.plan(cutset.weighed), row, count, count)
    copies = Cost(memory=2 * count * row_bytes(row.layout))
    return _pool_cost(problem, cutset, row, method) + draws + copies


def _averaging(network: Network, planner: Planner, rows: Batch, method: Method) -> Averaging | None:
    """If a mixture's head is evidence, and lacks some input."""
    if method.kind != "auto" or not planner.mixture:
        return None
    if not rows_to_average(network, planner.mixture, rows, ()).any():
        return None
    return Averaging(network, planner, (), {}, [method.samples], method.seed, False, False)


def completed_draws(
    network: Network,
    planner: Planner,
    batch: Batch,
    count: int,
    method: Method,
    rng: np.random.Generator,
) -> Batch:
    """Each row `count` times over, with its gaps drawn. An impossible row keeps them."""
    batch = batch.with_companions()
    answers, filled = (
        infer(network, planner, batch, method=method),
        batch.take(np.arange(batch.rows).repeat(count)),
    )
    left = answers.log_evidence > -np.inf

    def fill(rows: Ints, drawn: Batch) -> None:
        places = (rows[:, None] * count + np.arange(count)).ravel()
        filled.codes[:, places], filled.values[:, places], left[rows] = (
            drawn.codes,
            drawn.values,
            False,
        )

    if planner.mixture and planner.mixture.head and method.kind != "likelihood_weighting":
        pool = max(STAGES[-1], 10 * count) if method.budget is not None else method.samples
        averaging = Averaging(network, planner, (), {}, [pool], method.seed, False, False)
        if len(rows := np.flatnonzero(left & rows_to_average(network, planner.mixture, batch, ()))):
            bodies = averaging.resampled(batch.take(rows), count, rng)
            fill(rows, exact_draws(network, planner, bodies, np.ones(bodies.rows, np.int64), rng))
    for row in (row for row in sorted(answers.sampled) if left[row]):
        own = replace(method, seed=int(rng.integers(2**63)))
        sampler = PosteriorSampler(network, planner, batch.take(slice(row, row + 1)), own)
        if sampler.possible:
            fill(np.array([row]), sampler.draw(count))
        left[row] = False
    if len(rows := np.flatnonzero(left)):
        fill(rows, exact_draws(network, planner, batch.take(rows), np.full(len(rows), count), rng))
    return filled.take(slice(None))


def completed_draws_cost(
    network: Network, planner: Planner, batch: Batch, count: int, method: Method
) -> Cost:
    """A row that is not exact is sampled once more, for its pool."""
    cost = inference_cost(network, planner, batch, method=method).repeated(3)
    copies = Cost(memory=3 * batch.rows * count * row_bytes(batch.layout))
    return cost.then(walk_cost(network, batch.rows * count).repeated(4)) + copies


def _pool_cost(problem: Conditioning, cutset: Cutset, row: Batch, method: Method) -> Cost:
    kept = row_bytes(Layout(v for v in row.variables if v.name in cutset.weighed))
    pool = Cost(method.samples * 50 * NS, method.samples * (2 * kept + 40))
    return importance_cost(problem, cutset, problem.rows(row), method.samples, False) + pool


def _require_small_pool(network: Network, method: Method, reason: str) -> None:
    if method.samples * len(network.nodes) > _MOST_POOL_CELLS:
        message = f"`samples` times the nodes may be at most {_MOST_POOL_CELLS:,} here. {reason}"
        raise InvalidInput("too_much_sampling", message.strip(), option="samples")
