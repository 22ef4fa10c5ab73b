"""Structural EM: a search over rows with missing cells.

A round fits the current graph by EM, draws the missing cells from that fit, and searches the
filled rows, so every family is scored on the same rows: all of them. Graphs of different rounds
are compared by an estimate of their score on the observed cells alone. With θ the graph's fit,

    score(observed) ≈ score(filled) + ln p(observed | θ) − ln p(filled | θ),

which is Cheeseman and Stutz's approximation.
"""

from dataclasses import dataclass, replace

import numpy as np

from engine.arrays import Ints
from engine.cpd.base import Node
from engine.cpd.options import Prior
from engine.cpd.registry import default_family
from engine.data import Batch, Layout, concatenate
from engine.errors import InvalidInput, Notice, counted
from engine.graph.dag import Parents
from engine.inference.exact.planning import Planner
from engine.inference.posterior_sampling import exact_draws
from engine.learn.em import EmOptions, fit_em
from engine.learn.task import Task, estimated, summarised
from engine.network import Network
from engine.steps import Progress, Steps, finish
from engine.structure.constraints import Constraints
from engine.structure.equivalence import hamming_distance
from engine.structure.options import Found, SearchOptions
from engine.structure.progress import Clock
from engine.structure.scores import SCORES, score_graph
from engine.structure.scores.sample import Intervened
from engine.structure.search import ALGORITHMS, search
from engine.variables import Variable

_MOST_ROUNDS = 15
_PATIENCE = 2
_EM = EmOptions(max_iterations=25, tolerance=1e-5)
_SMOOTHING = Prior("bdeu", 1.0)
_MOST_DRAWS = 10
_ENOUGH_DRAWS = 20_000
"""A table with fewer rows has each of them filled several times."""
_MOST_COPIES = 200_000
_CELLS_AT_ONCE = 2**21

_UNSETTLED = Notice(
    "not_converged",
    f"Structural EM was still changing the graph after {_MOST_ROUNDS} rounds. To go on, send "
    "this version as the `graph` of another search.",
    option="graph",
)


@dataclass(frozen=True)
class Searched:
    """A result, and the complete rows that it was found on.

    filled: some of their cells were drawn. correction: from their log-likelihood to the data's.
    """

    found: Found
    batch: Batch
    intervened: Intervened
    filled: bool = False
    correction: float = 0.0


@dataclass(frozen=True)
class _Filled:
    """Rows filled under one graph's fit. correction: from their score to the data's."""

    parents: Parents
    batch: Batch
    correction: float


def structural_em(
    batch: Batch, options: SearchOptions, intervened: Intervened, clock: Clock, main: bool
) -> Steps[Searched]:
    """`batch` is in search order. main: this is the search whose score progress shows."""
    rows = _Rows(batch, options, intervened)
    algorithm = ALGORITHMS[options.algorithm]
    inner = options if algorithm.maximises else replace(options, algorithm="order")
    start = Constraints(batch.variables, options).start
    names = [variable.name for variable in batch.variables]
    parents = {names[c]: tuple(names[p] for p in its) for c, its in enumerate(start)}
    best = yield from rows.filled(parents, None, clock)
    assert best is not None
    trace = [rows.score(best)]

    notices: list[Notice] = []
    current, stale, stopped = best, 0, "max_iterations"
    for number in range(1, _MOST_ROUNDS + 1):
        clock.objective = trace[-1] if main else clock.objective
        resumed = replace(inner, start=current.parents) if algorithm.takes_start else inner
        steps = search(current.batch, resumed, rows.intervened)
        found = yield from clock.run(steps, f"round {number}")
        notices = [notice for notice in found.notices if notice.code != "not_proven"]
        following = None
        try:
            if not clock.out_of_time:
                following = yield from rows.filled(found.parents, current.batch, clock)
        except InvalidInput as refusal:
            notices.append(_too_wide(number, refusal))
        # Without a fit of its own, the graph's score on the last filling is a lower bound.
        candidate = following or replace(current, parents=found.parents)
        settled = hamming_distance(found.parents, current.parents) == 0
        stale += 1
        if (score := rows.score(candidate)) > trace[-1]:
            best, stale = candidate, 0
            trace.append(score)
        if following is None or settled or stale >= _PATIENCE:
            stopped = "converged" if following else stopped
            break
        current = following
    else:
        notices.append(_UNSETTLED)

    clock.objective = trace[-1] if main else clock.objective
    found = Found(
        {name: tuple(sorted(best.parents[name])) for name in names}, trace[-1], stopped, trace
    )
    if not algorithm.maximises and not clock.out_of_time:
        found = yield from clock.run(search(best.batch, options, rows.intervened))
        scores = [score + best.correction for score in (found.score, *found.trace)]
        found, notices = replace(found, score=scores[0], trace=scores[1:]), list(found.notices)
    found = replace(found, notices=(_filled_notice(batch, options), *notices))
    nats = best.correction / SCORES[options.score].nat
    return Searched(found, best.batch, rows.intervened, filled=True, correction=nats)


class _Rows:
    """The table, with the complete rows first. Each target of an experiment gets one more parent,
    which says whether it was set; so those rows shape neither its CPD nor draws of its parents.
    """

    def __init__(self, batch: Batch, options: SearchOptions, intervened: Intervened) -> None:
        self._options, self._layout = options, batch.layout
        self._rng = np.random.default_rng(options.seed)
        self._switches = {
            name: Variable(f"\0{name}", ("free", "set")) for name in sorted(intervened)
        }
        table = batch.select(Layout([*batch.variables, *self._switches.values()]))
        for name, switch in self._switches.items():
            table.column(switch.name)[:] = intervened[name]
        complete = batch.observed(batch.incomplete)
        self._table, self._whole, self._incomplete = (
            table,
            table.take(complete),
            table.take(~complete),
        )
        self._copies = _copies(self._incomplete, batch.total_weight)
        origins = np.append(
            np.flatnonzero(complete), np.flatnonzero(~complete).repeat(self._copies)
        )
        self.intervened = {name: flags[origins] for name, flags in intervened.items()}
        """For the filled rows."""

    def filled(
        self, parents: Parents, earlier: Batch | None, clock: Clock
    ) -> Steps[_Filled | None]:
        """EM starts from an `earlier` filling. Only if there is one may time cut this short."""
        task = self._task(parents, earlier)
        fitted = yield from clock.run(fit_em(task, [self._table], _EM), "fitting")
        network = fitted.network
        steps = completions(network, self._incomplete, self._copies, task.most_bytes, self._rng)
        if earlier is None:
            drawn = finish(steps)
        else:
            drawn = None if clock.out_of_time else (yield from clock.run(steps))
        if drawn is None:
            return None
        whole = concatenate([self._whole, drawn])
        logs = sum(cpd.log_density(whole) for cpd in network.cpds.values())
        nats = fitted.log_likelihood - float((logs * whole.row_weights).sum())
        return _Filled(parents, whole.select(self._layout), nats * SCORES[self._options.score].nat)

    def score(self, filled: _Filled) -> float:
        score, ess = self._options.score, self._options.ess
        own = score_graph(filled.batch, filled.parents, score, ess, self.intervened)
        return own.total + filled.correction

    def _task(self, parents: Parents, earlier: Batch | None) -> Task:
        by_name, nodes = self._table.layout.by_name, []
        for name, variable in by_name.items():
            own = [by_name[parent] for parent in parents.get(name, ())]
            own += [self._switches[name]] if name in self._switches else []
            nodes.append(Node(variable, tuple(own), default_family(variable)))
        task = Task(nodes, _SMOOTHING, self._options.seed, self._options.max_plan_bytes)
        if earlier is None:
            return task
        rows = earlier.select(task.layout)
        for name, switch in self._switches.items():
            rows.column(switch.name)[:] = self.intervened[name]
        cpds = estimated(task.families, summarised(task.families, rows))
        return replace(task, nodes=[node.with_cpd(cpds[node.name]) for node in nodes])


def completions(
    network: Network, batch: Batch, copies: Ints, most_bytes: int, rng: np.random.Generator
) -> Steps[Batch | None]:
    """Row i `copies[i]` times over, each filled apart and with an equal share of its weight.

    None if time runs out.
    """
    planner = Planner(network, most_bytes)
    parts: list[Batch] = []
    chunk_of = copies.cumsum() * len(batch.variables) // _CELLS_AT_ONCE
    for rows in np.split(np.arange(batch.rows), np.flatnonzero(np.diff(chunk_of)) + 1):
        if parts and (yield Progress(len(parts), phase="filling cells")):
            return None
        shares = batch.take(rows).weighted(batch.row_weights[rows] / copies[rows].clip(1))
        parts.append(exact_draws(network, planner, shares, copies[rows], rng, stratified=True))
    return concatenate(parts)


def _copies(incomplete: Batch, total_weight: float) -> Ints:
    """(N,): how often each row is filled. A row that stands for many is filled more often."""
    draws = min(max(_ENOUGH_DRAWS // total_weight, 1.0), _MOST_DRAWS)
    draws = min(draws, max(_MOST_COPIES, incomplete.rows) / incomplete.total_weight)
    return np.ceil(incomplete.row_weights * draws).astype(np.int64)


def _filled_notice(batch: Batch, options: SearchOptions) -> Notice:
    incomplete = int((~batch.observed(batch.incomplete)).sum())
    message = (
        f"{incomplete:,} of {counted(batch.rows, 'row')} had a missing cell. The search used them "
        "all, by structural EM, which assumes that cells are missing at random."
    )
    if not ALGORITHMS[options.algorithm].maximises:
        message += (
            f" {options.algorithm} then took the filled cells as data, so it is surer than it "
            "should be of edges at columns with many gaps; `bootstrap` allows for that."
        )
    return Notice("structural_em", message)


def _too_wide(number: int, refusal: InvalidInput) -> Notice:
    message = (
        f"Structural EM stopped in round {number}, as its graph could not be fitted to the "
        f"rows with gaps. A lower max_parents may help. {refusal.message}"
    )
    return Notice("structural_em_stopped", message, node=refusal.node, option="max_parents")
