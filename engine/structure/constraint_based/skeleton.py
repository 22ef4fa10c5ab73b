"""The first half of PC-stable: part each pair of nodes that some set makes independent.

Sets of one size are all drawn from the neighbours that a node had before that size was tried,
so the result does not depend on the order of the tests.
"""

import math
from collections.abc import Iterator
from functools import partial

import numpy as np
from scipy.sparse import csr_array
from scipy.sparse.csgraph import connected_components

from engine.arrays import Flags
from engine.graph.pdag import Pair
from engine.steps import Steps
from engine.structure.constraint_based.independence import IndependenceTest, Trial
from engine.structure.constraint_based.near_determinism import NearDeterminism
from engine.structure.constraints import ParentSet
from engine.structure.problem import Problem

_MANY_SETS = 100


class Skeleton:
    """The undirected graph that is left as tests remove edges, and the separating sets.

    strengths: (n, n), the weakest dependence that any test of a pair has shown.

    levels: every set smaller than this has been tried.
    any_neighbour: causes may be hidden, so not only a node's possible parents can part it.
    """

    def __init__(
        self, problem: Problem, test: IndependenceTest, any_neighbour: bool = False
    ) -> None:
        self._any_neighbour = any_neighbour
        self._problem = problem
        self._test = test
        self._allowed = problem.constraints.allowed
        self._required = np.zeros_like(self._allowed)
        for child, parents in enumerate(problem.constraints.required):
            self._required[child, parents] = self._required[parents, child] = True
        # A forbidden pair is tested all the same: what parts it tells colliders from chains.
        self.unparted = ~np.eye(problem.nodes, dtype=np.bool_)
        aside, linked = problem.constraints.aside, self._allowed | self._allowed.T
        self.unparted &= linked | ~(aside | aside[:, None])
        self._near_determinism = NearDeterminism(test, problem.options.alpha, self.unparted)
        self.separators: dict[Pair, ParentSet] = {}
        """Those that are not empty, by the pair in order."""
        self.strengths = np.full(self._allowed.shape, np.inf, np.float32)
        self.levels = 0

    def pairs(self) -> list[Pair]:
        """Those that are still joined, the strongest first."""
        a, b = np.nonzero(np.triu(self.unparted & (self._allowed | self._allowed.T)))
        strongest = np.argsort(-self.strengths[a, b], kind="stable")
        return list(zip(a[strongest].tolist(), b[strongest].tolist(), strict=True))

    def separator(self, a: int, b: int) -> ParentSet | None:
        """The set that made the pair independent, if one did."""
        return None if self.unparted[a, b] else self.separators.get((min(a, b), max(a, b)), ())

    def thin(self) -> Steps[None]:
        problem, options = self._problem, self._problem.options
        # A pair that is not joined is parted by the parents of one of the two.
        largest = problem.nodes if self._any_neighbour else problem.constraints.max_parents
        if options.max_conditioning is not None:
            largest = min(largest, options.max_conditioning)
        while self.levels <= largest:
            # [z, x]: whether z may be a parent of x.
            candidates = self.unparted & self._may_part().T
            if candidates.sum(0).max() < self.levels:
                return
            crowded = math.comb(int(candidates.sum(0).max()), self.levels) > _MANY_SETS
            joined = csr_array(self.unparted) if self.levels >= 2 and crowded else None
            for x in np.flatnonzero(candidates.sum(0) >= self.levels).tolist():
                for among in self._branches(x, int(candidates[:, x].sum()), joined):
                    for tests in self._part(x, candidates, among):
                        if (yield from problem.spend(tests / problem.nodes + 1)):
                            return
            self.levels += 1

    def _may_part(self) -> Flags:
        """[x, z]. No search makes a number a label's parent, but it may be its cause."""
        constraints = self._problem.constraints
        if self._any_neighbour:
            return (self._allowed | self._allowed.T) & ~constraints.aside
        of_labels = constraints.discrete[:, None] & ~constraints.discrete & ~constraints.aside
        return self._allowed | (constraints.stated & of_labels)

    def part(self, x: int, y: int, separator: ParentSet) -> bool:
        """Unless the set only seems to part the two. Says whether it did."""
        if separator:
            if self.misleads(x, y, separator):
                return False
            self.separators[min(x, y), max(x, y)] = separator
        self.unparted[x, y] = self.unparted[y, x] = False
        return True

    def misleads(self, x: int, y: int, given: ParentSet) -> bool:
        return self._near_determinism.mislead(x, y, given)

    def _branches(self, x: int, neighbours: int, joined: csr_array | None) -> list[Flags]:
        """The parts that the graph falls into without x, if x has many sets to try.

        Only a node on some other path between two can help to part them, so a hub's leaves
        need not be tried in every combination.
        """
        others = np.arange(self._problem.nodes) != x
        if joined is None or math.comb(neighbours, self.levels) <= _MANY_SETS:
            return [others]
        branch_of = np.insert(connected_components(joined[others][:, others])[1], x, -1)
        return [branch_of == branch for branch in np.unique(branch_of[self.unparted[x]])]

    def _part(self, x: int, candidates: Flags, among: Flags) -> Iterator[int]:
        """Test x against its neighbours given each set, and yield the tests made now and then."""
        waiting = np.flatnonzero(self.unparted[x] & ~self._required[x] & among)
        own = np.flatnonzero(candidates[:, x] & among & (self.levels > 0))
        if not len(waiting) or len(own) < self.levels:
            return
        # The strongest neighbours are the likeliest to explain the others away.
        own = own[np.argsort(-self.strengths[x, own], kind="stable")]
        weakest = self.strengths[x, waiting].astype(np.float64)
        shared, alpha = candidates[own[:, None], waiting], self._problem.options.alpha
        yield from self._test.run(
            Trial(x, waiting, own, self.levels, shared, alpha, partial(self.part, x), weakest)
        )
        self.strengths[x, waiting] = self.strengths[waiting, x] = weakest
