"""The compiled search among numbers, against least squares."""

import numpy as np
import pytest
from pytest import approx

from engine.data import Batch
from engine.graph.dag import edges, topological_order
from engine.kernels.search.best_order import move, rebuild
from engine.kernels.search.gaussian_families import Families, Terms, score_of
from engine.steps import finish
from engine.structure.options import SearchOptions
from engine.structure.search import search
from engine.variables import Variable
from tests.engine.structure.dense_graphs import bic, dense_gaussian


def searched(table, weights=None, **options):
    columns = {f"{at:02}": own for at, own in enumerate(table.T)}
    batch = Batch.of(map(Variable, columns), columns, weights)
    parents = finish(search(batch, SearchOptions(**options))).parents
    topological_order(parents)
    return sorted((int(a), int(b)) for a, b in edges(parents))


def test_a_move_gains_what_it_says_and_leaves_families_that_fit_the_order():
    nodes, rng = 12, np.random.default_rng(0)
    table, price = dense_gaussian(0, nodes, 6, 300)[0], np.log(300) / 2
    table, none = table - table.mean(0), np.zeros((nodes, nodes), np.bool_)
    allowed, threshold = ~np.eye(nodes, dtype=np.bool_), -np.expm1(-2 * price / 300)
    terms = Terms(table.T @ table / 300, allowed, none, 300.0, price, threshold)
    sizes, parents = np.zeros(14, np.int64), np.zeros((14, nodes), np.int64)
    held = Families(
        sizes,
        parents,
        np.zeros((14, nodes, nodes)),
        *np.zeros((2, 14, nodes)),
        np.zeros((2, nodes)),
    )
    order, scores = rng.permutation(nodes), np.empty(nodes)
    rebuild(terms, held, order, none, scores)
    total = first = scores.sum()
    for node in rng.integers(nodes, size=30):
        total += move(terms, held, order, node, 1e-6, rng.random())
        found = [(a, b) for b in range(nodes) for a in parents[b, : sizes[b]]]
        assert total == approx(bic(table, found))
        assert total == approx(sum(score_of(terms, held, at, at) for at in range(nodes)))
        assert all(order.argsort()[a] < order.argsort()[b] for a, b in found)
    assert total > first + 10


@pytest.mark.parametrize("penalty", [1, 2])
def test_a_dense_graph_scores_at_least_as_the_true_one(penalty):
    table, true = dense_gaussian(1, 40, 12, 1000)
    found = searched(table, penalty=penalty, effort=0.2)
    assert bic(table, found, penalty) >= bic(table, true, penalty)
    assert len({*map(frozenset, found)} & {*map(frozenset, true)}) >= 0.93 * len(found)


def test_constraints_hold():
    table, true = dense_gaussian(2, 24, 10, 500)
    named = [(f"{a:02}", f"{b:02}") for a, b in true if min(a, b) > 5]
    required, forbidden = [named[0][::-1], named[-1]], named[3:9]
    fields = {"required": required, "forbidden": forbidden, "tiers": [["00", "01"], ["02", "03"]]}
    found = searched(table, max_parents=4, effort=0.1, **fields)
    assert {(int(a), int(b)) for a, b in required} <= {*found}
    assert not {*found} & {(int(a), int(b)) for a, b in forbidden}
    assert not {*found} & {(a, b) for a in (2, 3) for b in (0, 1)}
    assert np.bincount([b for _, b in found]).max() == 4


def test_weights_order_and_units_change_nothing():
    table, rng = dense_gaussian(3, 24, 8, 300)[0], np.random.default_rng(0)
    counts, order = rng.integers(1, 3, 300), rng.permutation(24)
    other = (table.repeat(counts, 0) * rng.uniform(0.01, 100, 24) + 1000)[::-1, order]
    found = sorted((int(order[a]), int(order[b])) for a, b in searched(other, effort=0.1))
    assert found == searched(table, counts * 1.0, effort=0.1)


def test_constant_and_copied_columns_and_few_rows_end_well():
    table = dense_gaussian(4, 24, 8, 200)[0]
    table[:, 0], table[:, 1] = 7, 2 * table[:, 2]
    found = searched(table, effort=0.1)
    assert not [edge for edge in found if 0 in edge]
    assert {(1, 2), (2, 1)} & {*found}
    assert np.bincount([b for _, b in searched(table[:15], effort=0.1)]).max() <= 2
