"""Iterated search over orderings of the variables, the default.

An ordering fixes the best graph that it allows, and moving one variable in it can turn many
edges at once, which gets past the optima where searches by single edges stop. Each round has
two halves. Compiled code anneals the ordering over the families scored so far, and notes which
of them came nearest to being used. Sweeping those adds their neighbours for the next round.
"""

import math

import numpy as np
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from engine.arrays import Floats, Ints
from engine.kernels.search.iterated_local_search import iterate
from engine.kernels.search.orders import Menu, Ordering, Prices, first_fitting
from engine.steps import Steps
from engine.structure.constraints import NumberedFamily, ParentSets, toggled
from engine.structure.local.edge_moves import Walk
from engine.structure.options import SearchResult
from engine.structure.orderings import gaussian_orders
from engine.structure.orderings.places import random_places
from engine.structure.orderings.scored_parent_sets import ScoredParentSets, family_in
from engine.structure.problem import Problem
from engine.structure.scores.penalised import PenalisedLikelihood

_MOST_ROUNDS = 100
_SWEEPS_PER_NODE = 2
_KICKS_PER_NODE = 8
_QUICK_KICKS_PER_NODE = 2
"""While rounds still gain, new families are worth more than a longer search among the old."""
_HEAT = 0.3
_FEWEST_NODES = 32
"""A smaller problem gets the budget of one this large, which costs next to nothing."""
_READS_PER_REPORT = 10_000_000
_KEPT_PER_NODE = 200


def order(problem: Problem) -> Steps[SearchResult]:
    is_gaussian = gaussian_orders.suits(problem)
    if is_gaussian:
        yield from gaussian_orders.search_orders(problem)
    yield from _climb(problem)
    # That search goes by a penalised likelihood. On a sparse graph, rounds find a little more.
    is_done = is_gaussian and isinstance(problem.score, PenalisedLikelihood)
    if not (is_done and gaussian_orders.is_dense(problem.best)):
        yield from _rounds(problem)
        yield from _climb(problem)
    return problem.found()


def _rounds(problem: Problem) -> Steps[None]:
    nodes = problem.nodes
    # A round of a large problem tries more, so fewer fruitless ones are evidence enough.
    patience = problem.options.effort * min(max(1000 / nodes, 5), 12)
    # Edges from roots, such as the past of a series, are no matter of order.
    patience *= 1 - len(problem.options.roots) / nodes
    hopeless = problem.score.nat * problem.sample.batch.total_weight / 2
    pool = ScoredParentSets(np.arange(nodes), problem.tolerance, hopeless)
    graph = problem.best
    leads: list[NumberedFamily] = []
    stale, mark = 0, problem.trace[-1]
    for _ in range(math.ceil(problem.options.effort * _MOST_ROUNDS)):
        if stale >= patience or problem.out_of_time:
            break
        pool.places = places = random_places(graph, problem.rng)
        # The pool forgets, so each round starts by recalling the families it cannot do without.
        wanted = dict.fromkeys(
            [*enumerate(problem.constraints.required), *enumerate(graph), *leads]
        )
        if (yield from problem.sweep_all(wanted, pool.learn)):
            break
        menu, swept = pool.menu()
        start, end = _ordering(menu, places), _ordering(menu, places)
        kicks = nodes * (_KICKS_PER_NODE if stale else _QUICK_KICKS_PER_NODE)
        regrets = yield from _anneal(problem, menu, end, kicks)
        chosen = _recombined(menu, start.chosen, end.chosen, problem.tolerance)
        graph = [family_in(row, nodes) for row in menu.parents[chosen]]

        problem.offer(graph, menu.scores[chosen].sum())
        stale += 1
        if problem.trace[-1] > mark + _worthwhile_gain(problem):
            stale, mark = 0, problem.trace[-1]
        regrets[chosen] = np.minimum(regrets[chosen], 0.0)
        nearest = np.flatnonzero(regrets < np.inf)
        nearest = nearest[regrets[nearest].argsort(kind="stable")]
        leads = _leads(problem, pool, graph, menu, nearest[~swept[nearest]])
        # Families that no ordering came near to using would only slow every move down.
        pool.keep(np.isin(np.arange(len(regrets)), nearest[: _KEPT_PER_NODE * nodes]))


def _worthwhile_gain(problem: Problem) -> float:
    """Less than this does not prolong the search: noise always has a little more to give."""
    gained = problem.trace[-1] - problem.trace[0]
    return max(problem.score.nat * max(1.0, problem.nodes / 20), gained / 10_000)


def _climb(problem: Problem) -> Steps[None]:
    walk = Walk(problem)
    if not problem.out_of_time and not (yield from walk.go_to(problem.best)):
        yield from walk.climb()


def _ordering(menu: Menu, places: Ints) -> Ordering:
    nodes = len(places)
    marked = np.append(places, -1)
    chosen = [first_fitting(menu, marked, menu.first[node], node, nodes) for node in range(nodes)]
    return Ordering(places.argsort(), marked, np.array(chosen))


def _anneal(problem: Problem, menu: Menu, ordering: Ordering, kicks: int) -> Steps[Floats]:
    """Kick the ordering while the temperature falls to zero. Returns each family's regret."""
    nodes, rng = problem.nodes, problem.rng
    # Scores of rival graphs differ by chance on the scale of √N.
    hottest = _HEAT * math.sqrt(problem.sample.batch.total_weight) * problem.score.nat
    allowances = np.linspace(hottest, -hottest / 2, kicks).clip(0) * rng.exponential(size=kicks)
    seed = rng.integers(2**63, size=1).astype(np.uint64)
    trial = Ordering(*(array.copy() for array in ordering))
    prices = Prices(np.zeros(nodes), *np.zeros((3, nodes), np.int64))
    awake = np.ones(nodes + 1, np.int64)
    regrets = np.full(len(menu.scores), np.inf)
    # A move reads every place, and its node's share of the menu.
    moves = 1 + _READS_PER_REPORT // (nodes + 2 * len(menu.uses) // nodes)
    while len(allowances):
        made = iterate(
            menu,
            ordering,
            trial,
            prices,
            awake,
            allowances,
            problem.tolerance,
            seed,
            regrets,
            moves,
        )
        allowances = allowances[made:]
        if (yield from problem.report()):
            break
    return regrets


def _recombined(menu: Menu, old: Ints, new: Ints, tolerance: float) -> Ints:
    """The better of two graphs' families, chosen apart for each strong component of their union.

    Any cycle of the union lies within one component, and there the result follows one graph.
    So a gain in one corner of a large graph is not lost to a loss in another.
    """
    nodes = len(old)
    parents = np.hstack([menu.parents[old], menu.parents[new]])
    children, column = np.nonzero(parents < nodes)
    union = coo_array(
        (np.ones(len(children)), (children, parents[children, column])), (nodes, nodes)
    )
    _, component = connected_components(union, connection="strong")
    gains = np.bincount(component, menu.scores[new] - menu.scores[old])
    return np.where(gains[component] >= -tolerance, new, old)


def _leads(
    problem: Problem, pool: ScoredParentSets, graph: ParentSets, menu: Menu, misses: Ints
) -> list[NumberedFamily]:
    """What to sweep next: the graph's families and their neighbours, and the nearest misses."""
    nodes = problem.nodes
    leads = []
    for child, parents in enumerate(graph):
        optional = [p for p in parents if p not in problem.constraints.required[child]]
        near = [parents, *(toggled(parents, parent) for parent in optional)]
        near += pool.second_looks(child, parents, max(1, _FEWEST_NODES // nodes))
        leads += [(child, family) for family in near]
    for at in misses[: _SWEEPS_PER_NODE * max(nodes, _FEWEST_NODES)]:
        leads.append((int(menu.children[at]), family_in(menu.parents[at], nodes)))
    return [lead for lead in dict.fromkeys(leads) if not pool.has_swept(lead)]
