"""A graph from any table, with what can be said about each of its edges.

The table may have missing cells, weights and rows from experiments, whatever the algorithm.
"""

from collections.abc import Iterable
from dataclasses import dataclass, field, replace

import numpy as np

from engine.cluster import each
from engine.data import Batch, Layout
from engine.errors import InvalidInput, Notice, counted, listing
from engine.graph.dag import Parents
from engine.steps import Steps
from engine.structure import bootstrap
from engine.structure.bootstrap import Confidence
from engine.structure.constraints import Constraints
from engine.structure.equivalence import EquivalenceClass, equivalence_class
from engine.structure.incomplete.structural_em import Searched, rescored, structural_em
from engine.structure.options import Edge, SearchOptions, SearchResult
from engine.structure.progress import Clock
from engine.structure.resampling import Cases
from engine.structure.scores import SCORES
from engine.structure.scores.sample import Intervened, ScoredRows, in_search_order
from engine.structure.screening.screen import Screen
from engine.structure.search import TIME_LIMIT, check, search


@dataclass(frozen=True)
class Bootstrap:
    """How many resampled tables are searched, and how their graphs are averaged."""

    replicates: int
    min_confidence: float = 0.5
    """The averaged graph joins the pairs that at least this share of the replicates do."""
    use_averaged: bool = False
    """The result is the averaged graph, and not the one found on all the rows."""


@dataclass(frozen=True)
class Discovery:
    """A search's graph, with each edge's strength, confidence and orientation."""

    found: SearchResult
    unoriented: tuple[Edge, ...]
    """The edges that some equivalent graph has the other way round."""
    strengths: dict[Edge, float]
    """The score that is lost with each edge, the largest first."""
    searched: Searched = field(compare=False, repr=False)
    confidence: list[Confidence] | None = None
    """From the replicates; without them, from mcmc's samples."""
    averaged: Parents | None = None
    replicates: int = 0
    """Those that were finished in time."""


def discover(
    batch: Batch,
    options: SearchOptions,
    intervened: Intervened | None = None,
    resampling: Bootstrap | None = None,
    clock: Clock | None = None,
) -> Steps[Discovery]:
    """Screen the columns, search, and repeat that on any bootstrap samples.

    clock: that of the larger work which this is a part of.
    """
    check(batch.variables, options)
    names, clock = list(batch.layout.by_name), clock or Clock()
    batch, intervened = _weighed(batch.select(Layout(in_search_order(batch.variables))), intervened)
    # Only the user's constraints orient an edge. The screen's choose among equals.
    constraints, screen = Constraints(batch.variables, options), Screen(batch, options, intervened)
    searched = yield from _search(batch, screen.options, intervened, clock, main=True)
    if not clock.out_of_time and screen.link_what_is_missing(searched.found.parents):
        again = yield from _search(batch, screen.options, intervened, clock, main=False)
        searched = searched if clock.out_of_time else again
    found, clock.objective, options = searched.found, searched.found.score, screen.options
    found = replace(found, notices=(*found.notices, *screen.notices(found.parents)))
    if clock.out_of_time and TIME_LIMIT not in found.notices:
        found = replace(found, stopped="time_limit", notices=(*found.notices, TIME_LIMIT))

    shares = found.posterior.edges if found.posterior else None
    classes: list[EquivalenceClass] = []
    averaged = None
    if resampling:
        cases, count = Cases(batch, intervened), resampling.replicates
        classes = yield from _replicates(cases, options, constraints, count, clock)
        shares = bootstrap.edge_shares(classes) if classes else shares
        found = _with_shortfall(found, len(classes), resampling.replicates)
    confidence = None if shares is None else bootstrap.confidences(shares)
    scorer = _Scorer(searched, options)
    if resampling and classes:
        averaged, left_out = bootstrap.averaged_graph(
            confidence or [], Constraints(batch.variables, options), resampling.min_confidence
        )
        found = _with_left_out(found, left_out)
        if resampling.use_averaged and searched.filled:
            found = replace(found, parents=averaged)
            searched = yield from rescored(batch, options, intervened, clock, found)
            found = searched.found
        elif resampling.use_averaged:
            score = found.score + scorer.total(averaged) - scorer.total(found.parents)
            found = replace(found, parents=averaged, score=score)

    return Discovery(
        replace(found, parents={name: found.parents[name] for name in names}),
        equivalence_class(found.parents, constraints, _experiments(intervened)).unoriented,
        searched.strengths if searched.filled else scorer.strengths(found.parents),
        searched,
        confidence,
        averaged,
        len(classes),
    )


def _weighed(batch: Batch, intervened: Intervened | None) -> tuple[Batch, Intervened]:
    """Without the rows of no weight, whose missing cells and experiments must not count either."""
    kept = batch.row_weights > 0
    if not kept.any():
        raise InvalidInput(
            "no_rows", "A search needs at least one row of positive weight.", option="weights"
        )
    flags = {name: own[kept] for name, own in (intervened or {}).items() if own[kept].any()}
    return (batch if kept.all() else batch.take(kept)), flags


def _search(
    batch: Batch,
    options: SearchOptions,
    intervened: Intervened,
    clock: Clock,
    main: bool,
    replicate: bool = False,
) -> Steps[Searched]:
    if batch.incomplete:
        return (yield from structural_em(batch, options, intervened, clock, main, replicate))
    found = yield from clock.run(search(batch, options, intervened), scored=main)
    return Searched(found, batch, intervened)


def _replicates(
    cases: Cases, options: SearchOptions, constraints: Constraints, count: int, clock: Clock
) -> Steps[list[EquivalenceClass]]:
    # A replicate needs only mcmc's most probable graph, not its samples.
    options = replace(options, algorithm="order") if options.algorithm == "mcmc" else options

    def replicate(number: int) -> Steps[EquivalenceClass]:
        rng = np.random.default_rng([options.seed, number])
        rows, flags = _weighed(cases.sample(rng), cases.intervened)
        own = replace(options, seed=int(rng.integers(2**63)))
        searched = yield from _search(rows, own, flags, Clock(), main=False, replicate=True)
        return equivalence_class(searched.found.parents, constraints, _experiments(flags))

    classes: list[EquivalenceClass] = []
    for searching in each(replicate, 0 if clock.out_of_time else count):
        found = yield from clock.run(searching, f"replicate {len(classes) + 1} of {count}")
        if clock.out_of_time:
            break
        classes.append(found)
    return classes


def _experiments(intervened: Intervened) -> Iterable[list[str]]:
    """The sets of variables that were set together."""
    if not intervened:
        return []
    packed = np.packbits(np.column_stack(list(intervened.values())), axis=1)
    _, rows = np.unique(np.ascontiguousarray(packed).view(f"V{packed.shape[1]}"), return_index=True)
    return [[name for name, flags in intervened.items() if flags[row]] for row in rows]


class _Scorer:
    """Scores by name, on the complete rows that a search ended with."""

    def __init__(self, searched: Searched, options: SearchOptions) -> None:
        sample = ScoredRows(searched.batch, searched.intervened)
        self._score = SCORES[options.score](sample, options.ess, options.penalty)
        self._number = {name: at for at, name in enumerate(sample.names)}

    def _family(self, names: Iterable[str]) -> tuple[int, ...]:
        return tuple(sorted(self._number[name] for name in names))

    def total(self, parents: Parents) -> float:
        return self._score.total([self._family(parents[name]) for name in self._number])

    def strengths(self, parents: Parents) -> dict[Edge, float]:
        lost: dict[Edge, float] = {}
        for child in (name for name, its in parents.items() if its):
            node, family = self._number[child], self._family(parents[child])
            wanted = np.zeros(len(self._number), np.bool_)
            wanted[list(family)] = True
            scores = self._score.sweep(node, family, wanted).tolist()
            lost |= {(p, child): scores[node] - scores[self._number[p]] for p in parents[child]}
        return dict(sorted(lost.items(), key=lambda item: (-item[1], item[0])))


def _with_shortfall(found: SearchResult, done: int, wanted: int) -> SearchResult:
    if done == wanted:
        return found
    rest = "Edge confidence rests on those alone." if done else "There is no averaged graph."
    message = f"The time limit came after {done:,} of {counted(wanted, 'replicate')}. {rest}"
    notice = Notice("bootstrap_incomplete", message, option="time_limit")
    return replace(found, stopped="time_limit", notices=(*found.notices, notice))


def _with_left_out(found: SearchResult, left_out: list[Edge]) -> SearchResult:
    if not left_out:
        return found
    message = (
        f"The averaged graph leaves out {listing([' − '.join(pair) for pair in left_out], 5)}: "
        "beside surer edges, no direction fits the constraints and the limits on parents."
    )
    return replace(found, notices=(*found.notices, Notice("edges_left_out", message)))
