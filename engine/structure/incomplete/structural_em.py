"""A search over rows with missing cells.

Structural EM fits the current graph, draws the gaps from that fit, and searches the filled rows,
which turns many edges at once. But filled cells repeat the graph that they came from, hiding what
it lacks and confirming what it has. So the rounds start from the forest that the available cases
show, and alternate with a climb by single edges on the score of the observed cells.
"""

from dataclasses import dataclass, field, replace

import numpy as np

from engine.data import Batch
from engine.errors import InvalidInput, Notice, counted
from engine.steps import Steps
from engine.structure.equivalence import hamming_distance
from engine.structure.incomplete.climb import Climb
from engine.structure.incomplete.rows import IncompleteRows
from engine.structure.incomplete.unobserved_pairs import (
    apart_notices,
    kept_apart,
    never_together,
    pairs_of,
)
from engine.structure.options import Edge, SearchOptions, SearchResult
from engine.structure.progress import Clock
from engine.structure.scores.sample import Intervened, ScoredRows
from engine.structure.search import ALGORITHMS, cap_notices, cap_on_parents, search

_MOST_ROUNDS = 15
_PATIENCE = 2
_MOST_CLIMBS = 4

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
    strengths: if they were, the score on the observed cells that is lost with each edge.
    """

    found: SearchResult
    batch: Batch
    intervened: Intervened
    filled: bool = False
    correction: float = 0.0
    strengths: dict[Edge, float] = field(default_factory=dict)


def structural_em(
    batch: Batch,
    options: SearchOptions,
    intervened: Intervened,
    clock: Clock,
    main: bool,
    replicate: bool,
) -> Steps[Searched]:
    """`batch` is in search order. main: this is the search whose score progress shows.

    replicate: it is one of many, so it gets a small budget and gives no strengths.
    """
    rows, algorithm = IncompleteRows(batch, intervened), ALGORITHMS[options.algorithm]
    apart = never_together(rows.table, rows.names)
    pairs = pairs_of(apart, rows.names)
    options = kept_apart(options, pairs)
    # Filled several times over, the rows would pass for more than they are.
    once = ScoredRows(rows.guessed(np.random.default_rng(options.seed)).table)
    if (cap := cap_on_parents(once, options)) is not None:
        options = replace(options, max_parents=cap)
    inner = options if algorithm.maximises else replace(options, algorithm="order")
    climb = Climb(rows, apart, inner, clock, main, replicate)
    yield from climb.begin()
    yield from climb.plant_forest()

    rounds = _Rounds(climb, inner, clock)
    yield from rounds.run()
    for left in reversed(range(_MOST_CLIMBS)):
        before = climb.best
        if before.cpds is None:
            break
        yield from climb.to_a_peak()
        peak = climb.best
        same = hamming_distance(climb.named(before.graph), climb.named(peak.graph)) == 0
        if same or rounds.too_wide or not left:
            break
        yield from rounds.run()
        if climb.best is peak:
            break

    stopped = "max_iterations" if rounds.too_wide or rounds.unsettled else "converged"
    found = SearchResult(climb.named(climb.best.graph), climb.best.score, stopped, climb.trace)
    notices = [*rounds.notices, *climb.notices()]
    filled = yield from climb.filled()
    if not algorithm.maximises and not clock.out_of_time:
        own = yield from clock.run(search(filled.table, options, filled.intervened))
        if not algorithm.scored:
            first = climb.trace[0]
            yield from climb.move_to(own.parents)
            notices, climb.trace = [], [first, climb.best.score]
        found = replace(own, parents=climb.named(climb.best.graph), score=climb.best.score)
        found, notices = replace(found, trace=climb.trace), [*notices, *own.notices]
    notices = [_filled_notice(batch, options), *apart_notices(pairs, rows.table), *notices]
    notices += cap_notices(once, cap, found)
    return (yield from _searched(replace(found, notices=tuple(notices)), rows, climb))


def rescored(
    batch: Batch, options: SearchOptions, intervened: Intervened, clock: Clock, found: SearchResult
) -> Steps[Searched]:
    """`found`'s graph, which no search of these rows gave, with its score on the observed cells."""
    rows = IncompleteRows(batch, intervened)
    climb = Climb(rows, never_together(rows.table, rows.names), options, clock)
    yield from climb.begin()
    yield from climb.move_to(found.parents)
    return (yield from _searched(replace(found, score=climb.best.score), rows, climb))


def _searched(found: SearchResult, rows: IncompleteRows, climb: Climb) -> Steps[Searched]:
    strengths = {} if climb.replicate else (yield from climb.strengths())
    filled = yield from climb.filled()
    correction = (climb.best.score - climb.score_when_filled(climb.best.graph, filled)) / climb.nat
    return Searched(found, rows.as_given(filled), filled.intervened, True, correction, strengths)


class _Rounds:
    """Rounds of structural EM, whose better graphs become the climb's best."""

    def __init__(self, climb: Climb, options: SearchOptions, clock: Clock) -> None:
        self._climb, self._options, self._clock = climb, options, clock
        self._number = 0
        self.too_wide = self.unsettled = False
        self.notices: list[Notice] = []

    def run(self) -> Steps[None]:
        climb, options = self._climb, self._options
        current, stale = climb.best, 0
        while not self._clock.out_of_time:
            if self._number == _MOST_ROUNDS:
                self.notices += [] if self.unsettled else [_UNSETTLED]
                self.unsettled = True
                return
            self._number += 1
            parents, filled = climb.named(current.graph), (yield from climb.filled(current))
            if ALGORITHMS[options.algorithm].takes_start:
                options = replace(options, start=parents)
            steps = search(filled.table, options, filled.intervened)
            found = yield from self._clock.run(steps, f"round {self._number}")
            self.notices = [notice for notice in found.notices if notice.code != "not_proven"]
            current, refusal = yield from climb.fitted(found.parents, current)
            if refusal:
                self.too_wide = True
                self.notices.append(_too_wide(self._number, refusal))
            stale = 0 if climb.offer(current) else stale + 1
            if refusal or stale >= _PATIENCE or hamming_distance(found.parents, parents) == 0:
                return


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
