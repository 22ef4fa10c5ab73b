"""The pairs that only nodes adjacent to neither can part, which hidden causes make possible.

They are found as in FCI+ (Claassen, Mooij and Heskes, 2013), which takes polynomial time on a
sparse graph, and gives the graph that a search of all the possible separators would. Such a pair
x, y lies in a chain u ↔ x ↔ y ↔ v.
"""

from collections.abc import Iterator
from functools import cache
from itertools import chain, combinations, islice

import numpy as np

from engine.arrays import Ints
from engine.graph.pdag import Pair
from engine.steps import Steps
from engine.structure.constraint_based.independence import IndependenceTest, padded
from engine.structure.constraint_based.skeleton import Skeleton
from engine.structure.constraints import ParentSet
from engine.structure.problem import Problem

_MOST_SETS = 2048
"""Of neighbours, for one edge. That is all of them up to eleven neighbours."""
_STRICTER = 0.02
"""Of `alpha`, for the many tests that only say which edges deserve a second look."""
_CELLS_AT_ONCE = 2**20


class DSepLinks:
    """Removes the edges of a skeleton that only a set beyond their neighbours separates.

    cut_short: the edges for which not every set was tried.
    """

    def __init__(self, problem: Problem, test: IndependenceTest, skeleton: Skeleton) -> None:
        self._problem, self._test, self._skeleton = problem, test, skeleton
        # The last row stands for an unused place in a set.
        self._adjacent = np.zeros((problem.nodes + 1, problem.nodes), np.bool_)
        for a, b in skeleton.pairs():
            self._adjacent[a, b] = self._adjacent[b, a] = True
        self._not_before = np.zeros((problem.nodes, problem.nodes + 1), np.bool_)
        """[w, v]: w is no ancestor of v."""
        self._parted_by: list[dict[int, frozenset[int]]] = [{} for _ in range(problem.nodes)]
        for (a, b), separator in skeleton.separators.items():
            self._parted_by[a][b] = self._parted_by[b][a] = frozenset(separator)
        self._grown = cache(self._with_separators)
        self._tried: dict[Pair, set[frozenset[int]]] = {}
        self.cut_short: set[Pair] = set()

    def run(self) -> Steps[None]:
        problem, skeleton, done = self._problem, self._skeleton, set[Pair]()
        parted = np.argwhere(np.triu(~skeleton.unparted, 1)).tolist()
        step = 1 + _CELLS_AT_ONCE // problem.nodes
        for some in (parted[at : at + step] for at in range(0, len(parted), step)):
            self._note_arrowheads([(a, b, *skeleton.separators.get((a, b), ())) for a, b in some])
        while not problem.out_of_time and (edge := next(self._suspects(done), None)):
            x, y = edge
            done.add(edge)
            if (yield from problem.spend(problem.nodes)):
                return
            if (separator := self._separator(x, y)) and skeleton.part(x, y, separator):
                self._adjacent[x, y] = self._adjacent[y, x] = False
                self._parted_by[x][y] = self._parted_by[y][x] = frozenset(separator)
                self._note_arrowheads([(x, y, *separator)])
                self._grown.cache_clear()
                done.clear()

    def _note_arrowheads(self, parted: list[ParentSet]) -> None:
        """A node that joins a parted pair again is no ancestor of it or of its separator."""
        members = padded(parted)
        beside = np.logical_or.reduce(self._adjacent[members], 1)
        rows, places = np.nonzero(members >= 0)
        beside[rows, members[rows, places]] = False
        rows, nodes = np.nonzero(beside)
        tests = np.column_stack([members[rows], nodes])
        joining = tests[self._test.of_each(tests).p <= _STRICTER * self._problem.options.alpha]
        self._not_before[joining[:, -1:], joining[:, :-1]] = True

    def _suspects(self, done: set[Pair]) -> Iterator[Pair]:
        required, known = self._problem.constraints.required, self._not_before[:, :-1]
        spouses = self._adjacent[:-1] & known & known.T
        for x, y in np.argwhere(np.triu(spouses)).tolist():
            if (x, y) in done or x in required[y] or y in required[x]:
                continue
            us, vs = np.flatnonzero(spouses[x]), np.flatnonzero(spouses[y])
            us, vs = us[us != y, None], vs[vs != x]
            if (~self._adjacent[us, vs] & (us != vs)).any():
                yield x, y

    def _with_separators(self, closed: frozenset[int], node: int) -> frozenset[int]:
        """Add the node, whatever parts it from another, and so on."""
        found, waiting = set(closed), {node}
        while waiting := waiting - found:
            parted_by = self._parted_by[node := waiting.pop()]
            waiting.update(*(parted_by[other] for other in found & parted_by.keys()))
            found.add(node)
        return frozenset(found)

    def _untried_sets(self, x: int, y: int) -> list[ParentSet]:
        """Each subset of the pair's neighbours, with its separators. The smallest subsets first."""
        known = self._not_before
        around = (self._adjacent[x] | self._adjacent[y]) & ~(known[:, x] & known[:, y])
        neighbours = [w for w in np.flatnonzero(around).tolist() if w not in (x, y)]
        if 2 ** len(neighbours) > _MOST_SETS:
            self.cut_short.add((x, y))
        subsets = chain.from_iterable(
            combinations(neighbours, size) for size in range(1, len(neighbours) + 1)
        )
        grown: dict[ParentSet, frozenset[int]] = {(): (pair := frozenset((x, y)))}
        for own in islice(subsets, _MOST_SETS):
            grown[own] = self._grown(grown[own[:-1]], own[-1])
        tried, most = self._tried.setdefault((x, y), {pair}), self._problem.options.max_conditioning
        fresh = [own for own in dict.fromkeys(grown.values()) if own not in tried]
        tried.update(fresh)
        return [(*sorted(own - pair),) for own in fresh if most is None or len(own) - 2 <= most]

    def _separator(self, x: int, y: int) -> ParentSet | None:
        """A set that parts the two, and from which no member can be dropped."""
        found, sets = None, self._untried_sets(x, y)
        while sets:
            sound = (
                sets[at]
                for at in self._parting(x, y, sets)
                if not self._skeleton.misleads(x, y, sets[at])
            )
            if (smaller := next(sound, None)) is None:
                break
            found, sets = smaller, [own for own in combinations(smaller, len(smaller) - 1) if own]
        return found

    def _parting(self, x: int, y: int, sets: list[ParentSet]) -> Ints:
        outcomes = self._test.of_each(padded([(x, y, *own) for own in sets]))
        return np.flatnonzero(outcomes.p > self._problem.options.alpha)
