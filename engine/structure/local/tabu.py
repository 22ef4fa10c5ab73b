"""Tabu search: always take the best move, even downhill, but do not undo a recent one."""

from collections import deque

from engine.steps import Steps
from engine.structure.local.edge_moves import Walk, with_restarts
from engine.structure.options import SearchResult
from engine.structure.problem import Problem

_LONGEST_TENURE = 40
_PATIENCE_PER_NODE = 5
_LEAST_PATIENCE = 100


def tabu(problem: Problem) -> Steps[SearchResult]:
    return with_restarts(problem, _run)


def _run(walk: Walk) -> Steps[None]:
    problem = walk.problem
    yield from walk.climb()
    patience = problem.options.effort * max(_PATIENCE_PER_NODE * problem.nodes, _LEAST_PATIENCE)
    barred: deque[tuple[int, int]] = deque(maxlen=min(problem.nodes - 1, _LONGEST_TENURE))
    peak = walk.score
    stale = 0
    while stale < patience and not (yield from problem.spend()):
        # A barred move is still taken if it reaches a new peak.
        move = walk.best_move(barred, aspiration=peak + problem.tolerance - walk.score)
        if move is None:
            return
        walk.apply(move)
        barred.append((move.parent, move.child))
        stale += 1
        if walk.score > peak + problem.tolerance:
            peak, stale = walk.score, 0
            problem.offer(walk.graph, peak)
