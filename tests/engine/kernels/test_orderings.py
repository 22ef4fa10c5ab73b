"""The kernels that move nodes within an ordering, against choosing every family afresh."""

from itertools import combinations, permutations

import numpy as np
import pytest
from pytest import approx

from engine.kernels.search.iterated_local_search import iterate, tuck
from engine.kernels.search.orders import Ordering, Prices, first_fitting, move_node, price_places
from engine.structure.orderings.scored_parent_sets import ScoredParentSets

NODES = 6
each_seed = pytest.mark.parametrize("seed", range(4))


def random_menu(rng):
    """Random scores for families of up to two parents. Node 1 must have the parent 0."""
    pool = ScoredParentSets(np.arange(NODES), 1e-9, np.inf)
    for child in range(NODES):
        others = [node for node in range(NODES) if node != child]
        for parents in (p for size in range(3) for p in combinations(others, size)):
            if child != 1 or 0 in parents:
                sweep = np.full(NODES, -np.inf)
                sweep[child] = rng.normal() + len(parents) / 2
                pool.learn(child, parents, sweep)
    return pool.menu()[0]


def plain_choices(menu, nodes):
    """Each node's best family among those whose parents come before it; −1 if there is none."""
    chosen = [-1] * NODES
    for place, child in enumerate(nodes):
        earlier = {*nodes[:place], NODES}
        own = np.flatnonzero(menu.children == child).tolist()
        fitting = [at for at in own if earlier.issuperset(menu.parents[at].tolist())]
        chosen[child] = max(fitting, key=menu.scores.__getitem__, default=-1)
    return chosen


def plain_total(menu, nodes):
    chosen = plain_choices(menu, nodes)
    return -np.inf if -1 in chosen else menu.scores[chosen].sum()


def ordering_of(menu, nodes):
    places = np.append(np.argsort(nodes), -1)
    return Ordering(np.array(nodes), places, np.array(plain_choices(menu, nodes)))


def random_nodes(rng):
    nodes = rng.permutation(NODES).tolist()
    return nodes if nodes.index(0) < nodes.index(1) else nodes[::-1]


def blank_prices():
    return Prices(np.zeros(NODES), *np.zeros((3, NODES), np.int64))


def assert_consistent(menu, ordering):
    assert np.array_equal(
        np.hstack(ordering), np.hstack(ordering_of(menu, ordering.nodes.tolist()))
    )


@each_seed
def test_first_fitting(seed):
    rng = np.random.default_rng(seed)
    menu, nodes = random_menu(rng), random_nodes(rng)
    for arranged in (nodes, nodes[::-1]):
        _, places, chosen = ordering_of(menu, arranged)
        firsts = [first_fitting(menu, places, menu.first[n], n, NODES) for n in range(NODES)]
        assert firsts == chosen.tolist()


@each_seed
def test_pricing_and_moving_a_node(seed):
    rng = np.random.default_rng(seed)
    menu, nodes, prices = random_menu(rng), random_nodes(rng), blank_prices()
    for node in range(NODES):
        price_places(menu, ordering_of(menu, nodes), node, prices)
        for target in range(NODES):
            moved = [other for other in nodes if other != node]
            moved.insert(target, node)
            change = plain_total(menu, moved) - plain_total(menu, nodes)
            assert prices.totals[target] == approx(change)
            if change > -np.inf:
                ordering = ordering_of(menu, nodes)
                move_node(ordering, node, target, prices)
                assert ordering.nodes.tolist() == moved
                assert_consistent(menu, ordering)


@each_seed
@pytest.mark.parametrize("forward", [False, True])
def test_a_tuck_swaps_two_nodes(seed, forward):
    rng = np.random.default_rng(seed)
    menu, nodes = random_menu(rng), random_nodes(rng)
    for low, high in combinations(range(NODES), 2):
        ordering = ordering_of(menu, nodes)
        feasible = tuck(menu, ordering, low, high, forward, np.zeros(2 * NODES + 1, np.int64))
        assert ordering.places[nodes[high]] < ordering.places[nodes[low]]
        assert feasible == (ordering.places[0] < ordering.places[1])
        if feasible:
            assert_consistent(menu, ordering)


@each_seed
def test_kicks_reach_the_best_ordering(seed):
    rng = np.random.default_rng(seed)
    menu, nodes = random_menu(rng), random_nodes(rng)
    current, trial = ordering_of(menu, nodes), ordering_of(menu, nodes)
    awake, state = np.ones(NODES + 1, np.int64), np.array([seed], np.uint64)
    regrets = np.full(len(menu.scores), np.inf)
    kicks = iterate(
        menu, current, trial, blank_prices(), awake, np.zeros(300), 1e-9, state, regrets, 10**6
    )
    assert kicks == 300
    assert_consistent(menu, current)
    best = max(plain_total(menu, ordering) for ordering in permutations(range(NODES)))
    assert menu.scores[current.chosen].sum() == approx(best)
    assert (regrets[current.chosen] <= 1e-9).all()
