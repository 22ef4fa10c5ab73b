"""Draws of the missing cells of rows from their joint posterior.

Discrete states are traced back through the elimination. Given them, linked Gaussians are drawn
together. What is left has no evidence below it, and is drawn from its parents.
"""

from collections.abc import Iterator
from functools import partial

import numpy as np
from scipy.special import ndtri

from engine.arrays import CodedColumn, Floats, Ints
from engine.cost import Cost, afford
from engine.cpd.base import CPD
from engine.data import Batch, Layout
from engine.errors import InvalidInput
from engine.inference.exact import planning
from engine.inference.exact.ordering import NotExact
from engine.inference.exact.pass_cost import Pass
from engine.inference.exact.plan import Plan, Purpose, required
from engine.inference.exact.planning import Grouping, Planner
from engine.inference.exact.tracing import Uniforms
from engine.inference.overflow import require_finite_draws, require_log_probabilities
from engine.inference.rates import DRAW_FEWER, walk_cost
from engine.network import Network

_FLOATS_AT_ONCE = 2**22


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
    afford(walk_cost(network, int(copies.sum())), DRAW_FEWER)
    batch = batch.with_companions()
    origins, firsts = np.arange(batch.rows).repeat(copies), copies.cumsum() - copies
    filled = batch.take(origins)
    uniforms = partial(_stratified if stratified else _independent, rng=rng)
    for group in _groups(planner, batch) if batch.incomplete and filled.rows else ():
        plan = required(group.plan)
        rows = group.rows[copies[group.rows] > 0]
        for own, counts, places in _pieces(plan, rows, copies, firsts):
            lanes = np.arange(len(own)).repeat(counts)
            log_p, drawn = plan.draws(network, batch.take(own), lanes, uniforms)
            require_log_probabilities(log_p, own)
            if (log_p == -np.inf).any():
                row = int(own[log_p.argmin()]) + 1
                message = f"Row {row:,} is impossible under the model, so it cannot be completed."
                raise InvalidInput("impossible_evidence", message, row=row)
            filled.codes[:, places], filled.values[:, places] = drawn.codes, drawn.values
    with np.errstate(over="ignore", invalid="ignore"):
        for name in (name for name in network.order if name in batch.incomplete):
            missing, cpd = filled.missing(name), network.cpds[name]
            if missing.all() and not stratified:
                filled.column(name)[:] = cpd.sample(filled, rng)
            elif missing.any():
                family = filled.select(Layout(cpd.members)).take(missing)
                filled.column(name)[missing] = _from_parents(
                    cpd, family, origins[missing], uniforms, rng
                )
    require_finite_draws(filled)
    return filled


def draws_given(
    network: Network, planner: Planner, rows: Batch, varied: bool, rng: np.random.Generator
) -> tuple[Floats, Batch]:
    """Each row's log-probability, and the row with a draw in its gaps unless it is impossible.

    The rows all lack the same cells. Unless `varied`, they are copies of one.
    """
    distinct = rows.take(slice(None if varied else 1))
    parts = planning.beliefs(network, distinct, _groups(planner, distinct), {})
    logs = np.concatenate([found.log_evidence for _, found in parts])
    require_log_probabilities(logs)
    copies = (logs > -np.inf) * (rows.rows // distinct.rows)
    logs, filled = np.resize(logs, rows.rows), rows.take(slice(None))
    drawn = exact_draws(network, planner, distinct, copies, rng)
    filled.codes[:, logs > -np.inf], filled.values[:, logs > -np.inf] = drawn.codes, drawn.values
    return logs, filled


def draws_cost(network: Network, plan: Plan | NotExact, like: Batch, rows: int, draws: int) -> Cost:
    """Of `exact_draws`, for so many draws in all from so many rows that share the plan."""
    cost = walk_cost(network, draws)
    if isinstance(plan, NotExact):
        return cost
    floats = draws * plan.floats_per_draw + (rows * plan.floats_per_row if rows > 1 else 0)
    pieces = min(floats // _FLOATS_AT_ONCE + 1, max(draws, 1))
    piece = plan.pass_cost(like, -(-rows // pieces), Pass.DRAWS, -(-draws // pieces))
    return cost + piece.repeated(pieces)


def _groups(planner: Planner, batch: Batch) -> Grouping:
    if batch.incomplete != batch.absent:
        return planner.grouping(batch)
    # Each draw walks the whole plan, so the smallest one pays for its planning.
    return Grouping.single(batch.rows, planner.plan(Purpose(batch.absent, batch.absent)))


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
    if cpd.has_normal_scores:
        return cpd.value_at(family, ndtri(uniforms(origins)))
    if not cpd.variable.discrete or cpd.variable.size * family.rows > _FLOATS_AT_ONCE:
        return cpd.sample(family, rng)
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
