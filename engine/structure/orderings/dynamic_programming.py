"""The proven optimum, by dynamic programming over sets of nodes.

With best(v, S) the top score of v with parents within S, the best graph on a set S scores
G(S) = max over v in S of G(S − v) + best(v, S − v), since some node is a sink.
"""

from dataclasses import replace

import numpy as np

from engine.arrays import Floats
from engine.errors import InvalidInput, Notice
from engine.steps import Steps
from engine.structure.constraints import Constraints, ParentSets
from engine.structure.options import SearchOptions, SearchResult
from engine.structure.orderings.iterated_search import order
from engine.structure.problem import Problem
from engine.structure.subsets import members_of, with_gap, without_gap

MOST_VARIABLES = 22
"""The tables take 4n × 2ⁿ bytes."""
_FEW_VARIABLES = 10

_UNPROVEN = Notice(
    "not_proven",
    "The exact search did not finish, so this graph is not proven to be the best. "
    "A lower max_parents shortens the proof.",
    option="max_parents",
)


def check_size(constraints: Constraints, options: SearchOptions) -> None:
    if len(constraints.names) > MOST_VARIABLES:
        raise InvalidInput(
            "too_many_variables",
            f"The exact search takes at most {MOST_VARIABLES} variables, not "
            f"{len(constraints.names):,}: its work doubles with each. Exclude some columns, "
            "or use the algorithm 'order'.",
            option="algorithm",
        )


def exact(problem: Problem) -> Steps[SearchResult]:
    if problem.nodes > _FEW_VARIABLES:
        # The proof yields no graph until its end, so have a good one in hand for a time limit.
        yield from order(problem)
    best = yield from _best_families(problem)
    totals = yield from _best_graphs(problem, best)
    if problem.out_of_time:
        return replace(problem.found(), notices=(_UNPROVEN,))
    graph = _read_back(best, totals, problem.tolerance)
    problem.offer(graph, problem.score.total(graph))
    return problem.found()


def _best_families(problem: Problem) -> Steps[list[Floats]]:
    """best(v, S) for each v, by S without v's bit."""
    best: list[Floats] = []
    for child in range(problem.nodes):
        if (yield from problem.report("families")):
            break
        wanted = problem.constraints.subsets(child)
        scores = np.full(len(wanted), -np.inf)
        for _ in problem.score.fill_subsets(child, wanted, scores):
            if (yield from problem.report("families")):
                return best
        for bit in range(problem.nodes - 1):
            halves = scores.reshape(-1, 2, 1 << bit)
            np.maximum(halves[:, 0], halves[:, 1], out=halves[:, 1])
        best.append(scores)
    return best


def _best_graphs(problem: Problem, best: list[Floats]) -> Steps[Floats]:
    """G(S) for each S, the sets of one size at a time."""
    totals = np.full(1 << problem.nodes, -np.inf)
    totals[0] = 0.0
    sizes = np.bitwise_count(np.arange(len(totals)))
    for size in range(problem.nodes):
        if (yield from problem.report("graphs")):
            break
        layer = np.flatnonzero(sizes == size)
        for sink in range(problem.nodes):
            rest = layer[layer >> sink & 1 == 0]
            grown = rest | 1 << sink
            with_sink = totals[rest] + best[sink][without_gap(rest, sink)]
            totals[grown] = np.maximum(totals[grown], with_sink)
    return totals


def _read_back(best: list[Floats], totals: Floats, tolerance: float) -> ParentSets:
    """The graph that reaches G(all). Among ties, the last sink and the fewest parents."""
    graph: ParentSets = [()] * len(best)
    left = len(totals) - 1
    while left:
        sink = max(
            node
            for node in members_of(left)
            if totals[left ^ 1 << node] + best[node][without_gap(left, node)]
            >= totals[left] - tolerance
        )
        left ^= 1 << sink
        parents = without_gap(left, sink)
        enough = best[sink][parents] - tolerance
        for bit in reversed(members_of(parents)):
            if best[sink][parents ^ 1 << bit] >= enough:
                parents ^= 1 << bit
        graph[sink] = members_of(with_gap(parents, sink))
    return graph
