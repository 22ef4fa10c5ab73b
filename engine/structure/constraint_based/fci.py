"""FCI: a partial ancestral graph, for data in which causes may be hidden.

With hidden causes, two nodes may be parted only by nodes that are adjacent to neither. Such pairs
are found as in FCI+ (Claassen, Mooij and Heskes, 2013), which takes polynomial time on a sparse
graph, and gives the graph that a search of all the possible separators would.
"""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from itertools import chain, combinations, islice

import numpy as np

from engine.errors import Notice, counted, listing
from engine.graph.pag import ARROW, TAIL, Pag
from engine.graph.pdag import Pair, Pdag
from engine.steps import Steps
from engine.structure.constraint_based.independence import IndependenceTest
from engine.structure.constraint_based.pc import chosen_test, unfinished
from engine.structure.constraint_based.skeleton import Skeleton
from engine.structure.edge_assembly import assembled
from engine.structure.options import Found, MarkedEdge
from engine.structure.problem import Problem

_MOST_SETS = 2048
"""Of neighbours, for one edge. That is all of them up to eleven neighbours."""
_STRICTER = 0.02
"""Of `alpha`, for the many tests that only say which edges deserve a second look."""


def fci(problem: Problem) -> Steps[Found]:
    skeleton = Skeleton(problem, test := chosen_test(problem), any_neighbour=True)
    pag, cut_short = yield from partial_ancestral_graph(problem, test, skeleton)
    if problem.out_of_time:
        return unfinished(problem, skeleton)
    rank = {pair: at for at, pair in enumerate(skeleton.pairs())}
    arrows = sorted(pag.as_dag(), key=lambda edge: rank.get((min(edge), max(edge)), -1))
    graph, left_out = assembled(problem.constraints, arrows)
    problem.best, problem.trace = graph, [problem.trace[0], problem.score.total(graph)]
    names, notices = problem.sample.names, []
    if cut_short:
        shown = [f"{names[a]} − {names[b]}" for a, b in cut_short]
        message = (
            f"Not every set that might part {listing(shown, 5)} was tried: there are too many."
        )
        notices.append(Notice("separators_not_exhausted", message, option="max_conditioning"))
    if left_out:
        message = (
            f"The limits on parents keep {counted(len(left_out), 'edge')} of `pag` out of the "
            "network."
        )
        notices.append(Notice("edges_left_out", message))
    marked = (MarkedEdge.of(names[a], names[b], *pag.ends(a, b)) for a, b in pag.pairs())
    return replace(problem.found(), notices=tuple(notices), pag=tuple(sorted(marked)))


def partial_ancestral_graph(
    problem: Problem, test: IndependenceTest, skeleton: Skeleton
) -> Steps[tuple[Pag, list[Pair]]]:
    """And the edges for which not every set was tried."""
    yield from skeleton.thin()
    second_look, constraints = _SecondLook(problem, test, skeleton), problem.constraints
    yield from second_look.run()
    pag = Pag(problem.nodes, skeleton.pairs())
    for a, b in pag.pairs():
        for cause, effect in (a, b), (b, a):
            if cause in constraints.required[effect]:
                pag.mark(cause, effect, ARROW)
                pag.mark(effect, cause, TAIL)
            elif not constraints.stated[cause, effect]:
                pag.mark(cause, effect, ARROW)
    triples = [
        (a, b, (*separator, c))
        for c, around in enumerate(pag.adjacent)
        for a, b in combinations(sorted(around), 2)
        if (separator := skeleton.separator(a, b)) is not None and c not in separator
    ]
    for (a, b, (*_, c)), p in zip(triples, test.of_each(triples).p, strict=True):
        if p <= problem.options.alpha:
            pag.mark(a, c, ARROW)
            pag.mark(b, c, ARROW)
    pag.propagate(skeleton.separator)
    return pag, sorted(second_look.cut_short)


class _SecondLook:
    """A pair that only nodes beyond its neighbours can part lies in a chain u ↔ x ↔ y ↔ v."""

    def __init__(self, problem: Problem, test: IndependenceTest, skeleton: Skeleton) -> None:
        self._problem, self._test, self._skeleton = problem, test, skeleton
        self._adjacent = Pdag(problem.nodes, skeleton.pairs()).adjacent
        self._not_before: set[Pair] = set()
        """(w, v): w is no ancestor of v."""
        self.cut_short: set[Pair] = set()

    def run(self) -> Steps[None]:
        problem, tried = self._problem, set[Pair]()
        self._note_arrowheads(combinations(range(problem.nodes), 2))
        while not problem.out_of_time and (
            waiting := [e for e in self._suspects() if e not in tried]
        ):
            for x, y in waiting:
                tried.add((x, y))
                if (yield from problem.spend(problem.nodes)):
                    return
                if (separator := self._separator(x, y)) is not None:
                    self._skeleton.part(x, y, separator)
                    self._adjacent[x].remove(y)
                    self._adjacent[y].remove(x)
                    self._note_arrowheads([(x, y)])
                    tried.clear()
                    break

    def _note_arrowheads(self, pairs: Iterable[Pair]) -> None:
        """A node that joins a parted pair again is no ancestor of it or of its separator."""
        tests = [
            (a, b, (*separator, w))
            for a, b in pairs
            if (separator := self._skeleton.separator(a, b)) is not None
            for w in set().union(*(self._adjacent[v] for v in (a, b, *separator)))
            - {a, b, *separator}
        ]
        for at in np.flatnonzero(
            self._test.of_each(tests).p <= _STRICTER * self._problem.options.alpha
        ):
            a, b, given = tests[int(at)]
            self._not_before.update((given[-1], v) for v in (a, b, *given[:-1]))

    def _suspects(self) -> Iterator[Pair]:
        required, known = self._problem.constraints.required, self._not_before
        spouses = [
            {w for w in own if {(w, v), (v, w)} <= known} for v, own in enumerate(self._adjacent)
        ]
        for x, own in enumerate(spouses):
            for y in (
                y for y in sorted(own) if x < y and x not in required[y] and y not in required[x]
            ):
                if any(spouses[y] - self._adjacent[u] - {x, u} for u in own - {y}):
                    yield x, y

    def _with_separators(self, nodes: set[int]) -> set[int]:
        """The nodes, whatever parts two of them, and so on."""
        found, waiting = list[int](), sorted(nodes)
        while waiting:
            node = waiting.pop()
            fresh = {
                v for other in found for v in self._skeleton.separator(node, other) or ()
            } - nodes
            found.append(node)
            nodes, waiting = nodes | fresh, waiting + sorted(fresh)
        return nodes

    def _separator(self, x: int, y: int) -> tuple[int, ...] | None:
        options, known = self._problem.options, self._not_before
        around = (self._adjacent[x] | self._adjacent[y]) - {x, y}
        around = {w for w in around if not {(w, x), (w, y)} <= known}
        subsets = chain.from_iterable(
            combinations(sorted(around), n) for n in range(1, len(around) + 1)
        )
        if 2 ** len(around) > _MOST_SETS:
            self.cut_short.add((x, y))
        grown = (
            self._with_separators({x, y, *own}) - {x, y} for own in islice(subsets, _MOST_SETS)
        )
        most = self._problem.nodes if options.max_conditioning is None else options.max_conditioning
        sets = [own for own in dict.fromkeys((*sorted(own),) for own in grown) if len(own) <= most]
        parting = self._test.of_each([(x, y, own) for own in sets]).p > options.alpha
        sound = (
            sets[at]
            for at in np.flatnonzero(parting)
            if not self._skeleton.misleads(x, y, sets[at])
        )
        if (found := next(sound, None)) is None:
            return None
        while smaller := [own for own in combinations(found, len(found) - 1) if own]:
            if not (
                parting := self._test.of_each([(x, y, own) for own in smaller]).p > options.alpha
            ).any():
                break
            found = smaller[parting.argmax()]
        return found
