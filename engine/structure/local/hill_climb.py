"""Greedy search: add, delete or reverse the edge that gains most, until none gains."""

from engine.steps import Steps
from engine.structure.local.edge_moves import Walk, with_restarts
from engine.structure.options import SearchResult
from engine.structure.problem import Problem


def hill_climb(problem: Problem) -> Steps[SearchResult]:
    return with_restarts(problem, Walk.climb)
