"""A graph that changes one edge at a time, for the local searches."""

from collections.abc import Callable, Collection
from typing import NamedTuple

import numpy as np

from engine.arrays import Flags, Floats
from engine.kernels.search.moves import ancestor_sets, best_move
from engine.steps import Steps
from engine.structure.constraints import ParentSet, ParentSets, toggled
from engine.structure.options import SearchResult
from engine.structure.problem import Problem


class Move(NamedTuple):
    """Reverse the edge parent → child; or else add it if it is absent and delete it if not."""

    parent: int
    child: int
    reverse: bool
    gain: float


class Walk:
    """A graph and, in `gains[child, parent]`, what toggling each edge would add to its score."""

    def __init__(self, problem: Problem) -> None:
        nodes = problem.nodes
        self.problem = problem
        self.graph: ParentSets = [()] * nodes
        self.gains = np.zeros((nodes, nodes))
        self._scores = np.zeros(nodes)
        self._ranked = np.zeros((nodes, nodes), np.uint16)
        self._parents = np.zeros((nodes, 1), np.int64)
        self._degrees = np.zeros(nodes, np.int64)

    def go_to(self, graph: ParentSets) -> Steps[bool]:
        """Start from `graph`. True if time runs out first, which leaves the walk unusable."""
        return self.problem.sweep_all(
            enumerate(graph), lambda child, its, sweep: self._set(child, its, sweep, sweep[child])
        )

    @property
    def score(self) -> float:
        return float(self._scores.sum())

    def best_move(
        self, barred: Collection[tuple[int, int]] = (), aspiration: float = np.inf
    ) -> Move | None:
        """The best legal move. One between a `barred` pair must gain more than `aspiration`."""
        pairs = np.array(barred, np.int64).reshape(-1, 2)
        move = Move(
            *best_move(
                self.gains, self._ranked, self._parents, self._degrees,
                pairs, aspiration, self.problem.tolerance,
            )
        )  # fmt: skip
        return move if move.child >= 0 else None

    def additions(self, child: int) -> Flags:
        """(n,): the nodes that may become a parent of `child`."""
        ancestors = ancestor_sets(self._parents, self._degrees)
        legal = (ancestors[:, child // 64] >> np.uint64(child % 64)) & np.uint64(1) == 0
        legal[list(self.graph[child])] = False
        return legal & (self.gains[child] > -np.inf)

    def random_change(self, reverse: bool) -> Move | None:
        """The deletion or reversal of a random edge, unless that is not allowed."""
        ends = self._degrees.cumsum()
        if not ends[-1]:
            return None
        edge = int(self.problem.rng.random() * ends[-1])
        child = int(ends.searchsorted(edge, side="right"))
        parent = self.graph[child][edge - ends[child]]
        gain = self.gains[child, parent] + (self.gains[parent, child] if reverse else 0.0)
        if gain == -np.inf or (reverse and self._has_detour(parent, child)):
            return None
        return Move(parent, child, reverse, gain)

    def apply(self, move: Move) -> None:
        self._toggle(move.parent, move.child)
        if move.reverse:
            self._toggle(move.child, move.parent)

    def climb(self) -> Steps[None]:
        """Take the best move until none improves the score."""
        problem = self.problem
        problem.offer(self.graph, self.score)
        while (move := self.best_move()) and move.gain > problem.tolerance:
            self.apply(move)
            problem.offer(self.graph, self.score)
            if (yield from problem.spend()):
                return

    def shake(self) -> Steps[None]:
        """Delete or reverse about as many random edges as half the nodes."""
        for _ in range(max(4, self.problem.nodes // 2)):
            if move := self.random_change(reverse=self.problem.rng.random() < 0.75):
                self.apply(move)
                if (yield from self.problem.spend()):
                    return

    def _has_detour(self, parent: int, child: int) -> bool:
        """Whether a longer path also leads from `parent` to `child`."""
        ancestors = ancestor_sets(self._parents, self._degrees)
        words = ancestors[list(self.graph[child]), parent // 64]
        return bool((words >> np.uint64(parent % 64) & np.uint64(1)).any())

    def _toggle(self, parent: int, child: int) -> None:
        # The new family keeps the score that it was chosen for. Its own sweep may round
        # differently, and a climb that believed both could circle for ever.
        score = self._scores[child] + self.gains[child, parent]
        parents = toggled(self.graph[child], parent)
        self._set(child, parents, self.problem.sweep(child, parents), score)

    def _set(self, child: int, parents: ParentSet, sweep: Floats, score: float) -> None:
        self.graph[child] = parents
        self._scores[child] = score
        if len(parents) > self._parents.shape[1]:
            self._parents = np.pad(self._parents, ((0, 0), (0, len(parents))))
        self._parents[child, : len(parents)] = parents
        self._degrees[child] = len(parents)
        gains = np.subtract(sweep, score, out=self.gains[child])
        gains[child] = -np.inf
        self._ranked[child] = np.rint(gains / -self.problem.tolerance).argsort(kind="stable")


def with_restarts(problem: Problem, run: Callable[[Walk], Steps[None]]) -> Steps[SearchResult]:
    """Run from the start, and then again and again from a shaken copy of the best graph."""
    walk = Walk(problem)
    for restart in range(problem.options.restarts):
        if not (yield from walk.go_to(problem.best)) and restart:
            yield from walk.shake()
        if problem.out_of_time:
            break
        yield from run(walk)
    return problem.found()
