"""Simulated annealing over single edges.

A random move is kept with probability min(1, exp(gain / T)) while T falls geometrically. Each
run ends with a climb from where it stands.
"""

import math

import numpy as np

from engine.steps import Steps
from engine.structure.local.edge_moves import Move, Walk, with_restarts
from engine.structure.options import SearchResult
from engine.structure.problem import Problem

_STEPS_PER_NODE = 300
_COLDEST = 0.5


def anneal(problem: Problem) -> Steps[SearchResult]:
    found = yield from with_restarts(problem, _run)
    if problem.out_of_time:
        return found
    # The best graph may have been passed while hot, short of its own peak.
    walk = Walk(problem)
    if not (yield from walk.go_to(problem.best)):
        yield from walk.climb()
    return problem.found()


def _run(walk: Walk) -> Steps[None]:
    problem = walk.problem
    steps = math.ceil(problem.options.effort * _STEPS_PER_NODE * problem.nodes)
    # Scores of rival graphs differ by chance on the scale of √N.
    hottest = max(math.sqrt(problem.sample.batch.total_weight), _COLDEST)
    for step in range(steps):
        temperature = problem.score.nat * hottest * (_COLDEST / hottest) ** (step / steps)
        # Deletions are proposed as often as additions. Drawn evenly from all pairs, additions
        # would swamp them and fill a hot graph with edges.
        kind = int(3 * problem.rng.random())
        move = _addition(walk, temperature) if kind == 0 else walk.random_change(kind == 1)
        if move and move.gain > -temperature * problem.rng.exponential():
            walk.apply(move)
            problem.offer(walk.graph, walk.score)
        if (yield from problem.spend(0.5)):
            return
    yield from walk.climb()


def _addition(walk: Walk, temperature: float) -> Move | None:
    """A new parent for a random node, drawn with probability ∝ exp(gain / T)."""
    rng = walk.problem.rng
    child = int(rng.random() * walk.problem.nodes)
    candidates = np.flatnonzero(walk.additions(child))
    if not len(candidates):
        return None
    gains = walk.gains[child, candidates]
    at = (gains + temperature * rng.gumbel(size=len(gains))).argmax()
    return Move(int(candidates[at]), child, False, gains[at])
