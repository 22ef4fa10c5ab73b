"""Draws of the missing cells of rows from their joint posterior.

Discrete states are traced back through the elimination. Given them, linked Gaussians are drawn
together. What is left has no evidence below it, and is drawn from its parents.
"""

from collections.abc import Iterator
from functools import partial
from typing import NamedTuple

import numpy as np
from scipy.special import ndtri, softmax

from engine.arrays import CodedColumn, Floats, Ints
from engine.cpd.base import CPD
from engine.data import Batch, Layout
from engine.errors import InvalidInput
from engine.graph.dag import with_ancestors
from engine.inference.answers import Method, infer
from engine.inference.exact.ordering import NotExact
from engine.inference.exact.plan import Plan, Purpose, traceable
from engine.inference.exact.planning import Group, Planner
from engine.inference.exact.tracing import Uniforms
from engine.inference.sampling import weighted_completions
from engine.network import Network

_FLOATS_AT_ONCE = 2**22
_MOST_POOL_CELLS = 50 * 2**21


def exact_draws(
    network: Network,
    planner: Planner,
    batch: Batch,
    copies: Ints,
    rng: np.random.Generator,
    stratified: bool = False,
) -> Batch:
    """Row i `copies[i]` times over, in order, with its missing cells drawn anew each time.

    Copies are independent, unless `stratified`: then each is still an exact draw, but together
    they cover their row's posterior evenly. Raises `NotExact` where there is no exact plan.
    """
    origins, firsts = np.arange(batch.rows).repeat(copies), copies.cumsum() - copies
    filled = batch.take(origins)
    uniforms = partial(_stratified if stratified else _independent, rng=rng)
    for group in _groups(planner, batch) if batch.incomplete and filled.rows else ():
        plan = traceable(group.plan)
        rows = group.rows[copies[group.rows] > 0]
        for own, counts, places in _pieces(plan, rows, copies, firsts):
            lanes = np.arange(len(own)).repeat(counts)
            log_p, drawn = plan.draws(network, batch.take(own), lanes, uniforms)
            if (log_p == -np.inf).any():
                row = int(own[log_p.argmin()]) + 1
                message = f"Row {row:,} is impossible under the model, so it cannot be completed."
                raise InvalidInput("impossible_evidence", message, row=row)
            filled.codes[:, places], filled.values[:, places] = drawn.codes, drawn.values
    for name in (name for name in network.order if name in batch.incomplete):
        missing, cpd = filled.missing(name), network.cpds[name]
        if missing.all() and not stratified:
            filled.column(name)[:] = cpd.sample(filled, rng)
        elif missing.any():
            family = filled.select(Layout(cpd.members)).take(missing)
            filled.column(name)[missing] = _from_parents(
                cpd, family, origins[missing], uniforms, rng
            )
    return filled


def _groups(planner: Planner, batch: Batch) -> list[Group]:
    if batch.incomplete != batch.absent:
        return planner.groups(batch)
    # Each draw walks the whole plan, so the smallest one pays for its planning.
    return [Group(np.arange(batch.rows), planner.plan(Purpose(batch.absent, batch.absent)))]


def _pieces(
    plan: Plan, rows: Ints, copies: Ints, firsts: Ints
) -> Iterator[tuple[Ints, Ints, Ints | slice]]:
    """Work of bounded size: some rows, the draws of each, and those draws' places in the result."""
    most_draws = max(_FLOATS_AT_ONCE // plan.floats_per_draw, 1)
    sizes = (plan.floats_per_row + copies[rows] * plan.floats_per_draw).cumsum() // _FLOATS_AT_ONCE
    for piece in np.split(rows, np.flatnonzero(np.diff(sizes)) + 1) if len(rows) else ():
        ends = copies[piece].cumsum()
        starts = ends - copies[piece]
        for start in range(0, ends[-1], most_draws):
            stop = min(start + most_draws, ends[-1])
            counts = ends.clip(start, stop) - starts.clip(start, stop)
            places = np.arange(start, stop) + (firsts[piece] - starts).repeat(counts)
            unbroken = places[-1] - places[0] + 1 == len(places)
            span = slice(places[0], places[-1] + 1) if unbroken else places
            yield piece[counts > 0], counts[counts > 0], span


def _from_parents(
    cpd: CPD, family: Batch, origins: Ints, uniforms: Uniforms, rng: np.random.Generator
) -> CodedColumn:
    """By the inverse of its distribution function where that is known, to keep the strata."""
    if cpd.density_only or cpd.variable.size * family.rows > _FLOATS_AT_ONCE:
        return cpd.sample(family, rng)
    if not cpd.variable.discrete:
        mean, sd = cpd.mean_and_sd(family)
        return mean + sd * ndtri(uniforms(origins))
    sums = np.exp(cpd.log_probabilities(family)).T.cumsum(0)
    return (sums[:-1] <= uniforms(origins) * sums[-1]).sum(0)


def _independent(origins: Ints, rng: np.random.Generator) -> Floats:
    return rng.random(len(origins)).clip(1e-16, 1 - 1e-15)


def _stratified(origins: Ints, rng: np.random.Generator) -> Floats:
    """The c copies of one row get one number in each c-th of (0, 1), in random order."""
    firsts = np.flatnonzero(np.diff(origins, prepend=-1))
    if len(firsts) == len(origins):
        return _independent(origins, rng)
    counts = np.diff(firsts, append=len(origins))
    strata = np.argsort(origins + rng.random(len(origins)) / 2) - firsts.repeat(counts)
    return ((strata + rng.random(len(origins))) / counts.repeat(counts)).clip(1e-16, 1 - 1e-15)


class Resampled(NamedTuple):
    """reason: why the draws are not exact."""

    effective_sample_size: float
    reason: str


class PosteriorSampler:
    """Independent rows given the evidence in `row`, from `exact_draws` where that is possible.

    Elsewhere the evidence's ancestors are resampled from `method.samples` weighted draws, and
    `resampled` says so.
    """

    def __init__(self, network: Network, planner: Planner, row: Batch, method: Method) -> None:
        self._network, self._planner, self._row = network, planner, row
        self._rng = np.random.default_rng(method.seed)
        self._ancestors = with_ancestors(network.parents, network.nodes.keys() - row.absent)
        self.resampled: Resampled | None = None
        try:
            if method.kind == "likelihood_weighting":
                raise NotExact("no_exact_method", "")
            traceable(planner.plan(Purpose(row.absent, row.absent)))
            self.possible = infer(network, planner, row).log_evidence[0] > -np.inf
        except NotExact as error:
            if method.kind == "exact":
                raise
            self._draw_pool(method.samples, error.message)

    def _draw_pool(self, samples: int, reason: str) -> None:
        if samples * len(self._network.nodes) > _MOST_POOL_CELLS:
            message = (
                f"`samples` times the nodes may be at most {_MOST_POOL_CELLS:,} here. {reason}"
            )
            raise InvalidInput("too_much_sampling", message.strip(), option="samples")
        self._pool, [logs] = weighted_completions(
            self._network, self._row, samples, self._rng, self._ancestors
        )
        self.possible = logs.max() > -np.inf
        self._shares = softmax(logs) if self.possible else np.ones(1)
        self.resampled = Resampled(1 / float(self._shares @ self._shares), reason)

    def draw(self, count: int) -> Batch:
        if self.resampled is None:
            return exact_draws(
                self._network, self._planner, self._row, np.array([count]), self._rng
            )
        rows = self._pool.take(self._rng.choice(self._pool.rows, count, p=self._shares))
        for name in self._network.order:
            if name not in self._ancestors:
                rows.column(name)[:] = self._network.cpds[name].sample(rows, self._rng)
        return rows
