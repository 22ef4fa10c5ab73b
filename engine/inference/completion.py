"""Whole rows from partial ones: the most probable completion, and draws given evidence."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from scipy.special import softmax

from engine.arrays import Floats
from engine.data import Batch, concatenate
from engine.errors import InvalidInput
from engine.graph.dag import with_ancestors
from engine.inference.answers import Method, infer
from engine.inference.exact import tracing
from engine.inference.exact.ordering import NotExact
from engine.inference.exact.plan import Plan, Purpose
from engine.inference.exact.planning import Planner
from engine.inference.sampling import weighted_completions
from engine.network import Network

_FLOATS_AT_ONCE = 2**21


def _traceable(plan: Plan | NotExact) -> Plan:
    if isinstance(plan, NotExact):
        raise NotExact(plan.code, plan.message)
    if plan.cost > tracing.MOST_COST:
        raise NotExact(
            "network_too_wide",
            f"A joint state would take {plan.cost:,} steps to find; the limit is "
            f"{tracing.MOST_COST:,}. Observe more variables or remove edges.",
        )
    return plan


def most_probable(network: Network, planner: Planner, batch: Batch) -> tuple[Floats, Batch]:
    """The best joint state of each row's missing discrete cells, and ln P(it, the evidence).

    Missing numbers are integrated out in finding it, and then filled with their means given it.
    An impossible row stays as it is.
    """
    log_p, filled = np.empty(batch.rows), batch.take(slice(None))
    for rows, found in planner.groups(batch, maximising=True) if batch.rows else ():
        plan = _traceable(found)
        at_once = max(min(plan.chunk_rows, _FLOATS_AT_ONCE // (plan.cost + 1)), 1)
        for own in np.array_split(rows, -(-len(rows) // at_once)):
            log_p[own], best = plan.best(network, batch.take(own))
            possible = log_p[own] > -np.inf
            filled.codes[:, own[possible]] = best.codes[:, possible]
    numbers = [v.name for v in batch.layout.continuous if v.name in batch.incomplete]
    if numbers:
        answers = infer(network, planner, filled.take(slice(None)), numbers, method=Method("exact"))
        for name in numbers:
            gaps = batch.missing(name) & (log_p > -np.inf)
            filled.column(name)[gaps] = answers.posteriors[name][0, gaps]
    return log_p, filled.take(slice(None))


class Resampled(NamedTuple):
    """reason: why the draws are not exact."""

    effective_sample_size: float
    reason: str


class PosteriorSampler:
    """Independent rows given the evidence in `row`.

    Where no exact plan exists, the evidence's ancestors are resampled from `method.samples`
    weighted draws, and `resampled` says so.
    """

    def __init__(self, network: Network, planner: Planner, row: Batch, method: Method) -> None:
        self._network, self._planner, self._row = network, planner, row
        self._rng = np.random.default_rng(method.seed)
        self._behind = with_ancestors(network.parents, network.nodes.keys() - row.absent)
        self._plan: Plan | None = None
        self.resampled: Resampled | None = None
        try:
            if method.kind == "likelihood_weighting":
                raise NotExact("no_exact_method", "")
            self._plan = _traceable(planner.plan(Purpose(row.absent, row.absent)))
            self.possible = infer(network, planner, row).log_evidence[0] > -np.inf
        except NotExact as error:
            if method.kind == "exact":
                raise
            self._draw_pool(method.samples, error.message)

    def _draw_pool(self, samples: int, reason: str) -> None:
        if samples * len(self._network.nodes) > (most := 50 * _FLOATS_AT_ONCE):
            message = f"`samples` times the nodes may be at most {most:,} here. {reason}"
            raise InvalidInput("too_much_sampling", message.strip())
        self._pool, [logs] = weighted_completions(
            self._network, self._row, samples, self._rng, self._behind
        )
        self.possible = logs.max() > -np.inf
        self._shares = softmax(logs) if self.possible else np.ones(1)
        self.resampled = Resampled(1 / float(self._shares @ self._shares), reason)

    def draw(self, count: int) -> Batch:
        if self._plan is None:
            rows = self._pool.take(self._rng.choice(self._pool.rows, count, p=self._shares))
        elif count and len(self._row.absent) < len(self._network.nodes):
            rows = concatenate(self._exact(self._plan, count))
        else:
            rows = self._row.layout.blank(count)
        for name in self._network.order:
            if name not in self._behind:
                rows.column(name)[:] = self._network.cpds[name].sample(rows, self._rng)
        return rows

    def _exact(self, plan: Plan, count: int) -> Iterator[Batch]:
        """Given every discrete state the numbers are jointly normal, so each is drawn in turn."""
        widest = max((v.size for v in self._row.layout.discrete), default=1)
        at_once = max(_FLOATS_AT_ONCE // (widest + len(self._behind)), 1)
        for start in range(0, count, at_once):
            rows = plan.draws(self._network, self._row, min(at_once, count - start), self._rng)
            for name in (v.name for v in rows.layout.continuous):
                if name in self._behind and name in self._row.absent:
                    found = infer(self._network, self._planner, rows.take(slice(None)), [name])
                    rows.column(name)[:] = self._rng.normal(*found.posteriors[name])
            yield rows
