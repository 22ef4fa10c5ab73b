"""The search over orderings for a table of numbers alone, wholly in compiled code.

Dense graphs have too many good parent sets to list, but a Gaussian family is cheap to refit, so
each node is moved to its best place until none gains. A run starts at a higher price for parents:
sparse graphs show the order sooner, and have fewer peaks.
"""

import math

import numpy as np

from engine.arrays import Flags, Floats, Ints
from engine.kernels.search.best_order import rebuild, sweep
from engine.kernels.search.gaussian_families import Families, Terms
from engine.steps import Steps
from engine.structure.constraints import ParentSets
from engine.structure.orderings.places import random_places
from engine.structure.problem import Problem
from engine.structure.scores.penalised import PenalisedLikelihood

_PRICES = (4.0, 2.0, 1.0), (2.0, 1.0), (8.0, 3.0, 1.0), (1.0,)
"""The factors of each run in turn."""
_FEWEST_NODES = 20
_PATIENCE = 3
_MOST_SWEEPS = 60
_NODES_IN_ALL_RUNS = 800
_TIE = 100
"""Tolerances. Equivalent orderings differ by the rounding of many small changes."""
_MOST_NUMBERS = 2**23
_READS_PER_REPORT = 2e7


def suits(problem: Problem) -> bool:
    sample = problem.sample
    is_plain = not (len(sample.sizes) or any(map(len, sample.skipped)))
    return is_plain and problem.nodes - len(problem.options.roots) >= _FEWEST_NODES


def is_dense(graph: ParentSets) -> bool:
    """Whether it has more than two edges for each node."""
    return sum(map(len, graph)) > 2 * len(graph)


def search_orders(problem: Problem) -> Steps[None]:
    """The first run starts from `problem.best`. Only a dense graph needs more."""
    run = _Run(problem)
    runs = math.ceil(problem.options.effort * min(_NODES_IN_ALL_RUNS / problem.nodes, 16))
    for number in range(runs):
        graph = problem.constraints.required if number else problem.best
        run.start(random_places(graph, problem.rng).argsort(), graph)
        for factor in _PRICES[number % len(_PRICES)]:
            yield from run.climb(factor)
            if problem.out_of_time:
                break
        graph = run.graph()
        problem.offer(graph, problem.score.total(graph))
        if problem.out_of_time or not is_dense(problem.best):
            return


class _Run:
    """Its score is BIC, or the search's own if that has a price. It only proposes graphs."""

    def __init__(self, problem: Problem) -> None:
        self._problem, nodes, constraints = problem, problem.nodes, problem.constraints
        self._rows, score = problem.sample.batch.total_weight, problem.score
        own = (
            score.price(self._rows) * score.penalty if isinstance(score, PenalisedLikelihood) else 0
        )
        self._price = own or math.log(max(self._rows, 2.0)) / 2
        self._correlations, _ = problem.sample.moments.correlations()
        self._required = self._flags(constraints.required)
        room = min(constraints.max_parents, constraints.max_cells - 2, nodes - 1)
        room = min(room, math.isqrt(_MOST_NUMBERS // nodes))
        room, slots = 1 + max(room, *map(len, constraints.start)), nodes + 2
        self._held = Families(
            np.zeros(slots, np.int64),
            np.zeros((slots, room), np.int64),
            np.zeros((slots, room, room)),
            np.zeros((slots, nodes)),
            np.zeros((slots, nodes)),
            np.zeros((2, max(nodes, room))),
        )

    def start(self, order: Ints, graph: ParentSets) -> None:
        self._order, self._chosen = order.copy(), self._flags(graph)

    def graph(self) -> ParentSets:
        return [tuple(np.flatnonzero(own).tolist()) for own in self._chosen]

    def climb(self, factor: float) -> Steps[None]:
        problem, price = self._problem, factor * self._price
        terms = Terms(
            self._correlations, problem.constraints.allowed, self._required,
            self._rows, price, -math.expm1(-2 * price / self._rows),
        )  # fmt: skip
        best, stale = self._rebuilt(terms), 0
        for _ in range(_MOST_SWEEPS):
            # A move refits about as many families as its node has neighbours.
            reads = problem.nodes * (self._held.sizes.mean() + 1) ** 2 * 20
            moved = problem.rng.permutation(problem.nodes)
            parts = math.ceil(problem.nodes * min(reads / _READS_PER_REPORT, 1))
            for some in np.array_split(moved, parts):
                draws = problem.rng.random(len(some))
                sweep(terms, self._held, self._order, some, draws, _TIE * problem.tolerance)
                if (yield from problem.report()):
                    break
            self._note_parents()
            if problem.out_of_time:
                return
            score = self._rebuilt(terms)
            stale = 0 if score > best + max(1.0, problem.nodes / 20) else stale + 1
            if stale == _PATIENCE:
                return
            best = max(best, score)

    def _rebuilt(self, terms: Terms) -> float:
        scores: Floats = np.empty(self._problem.nodes)
        rebuild(terms, self._held, self._order, self._chosen, scores)
        self._note_parents()
        return float(scores.sum())

    def _note_parents(self) -> None:
        held, nodes = self._held, self._problem.nodes
        children, at = np.nonzero(np.arange(held.parents.shape[1]) < held.sizes[:nodes, None])
        self._chosen = self._required.copy()
        self._chosen[children, held.parents[children, at]] = True

    def _flags(self, graph: ParentSets) -> Flags:
        found = np.zeros((len(graph), len(graph)), np.bool_)
        for child, parents in enumerate(graph):
            found[child, list(parents)] = True
        return found
