"""A search on incomplete rows never ends below a graph one edge away, as EM scores them."""

import math
from dataclasses import replace
from functools import cache
from graphlib import CycleError, TopologicalSorter
from itertools import permutations

import numpy as np
import pytest
from pytest import approx

from engine.data.regimes import Regimes
from engine.learn.iterative.em import EmOptions, fit_em
from engine.steps import finish
from engine.structure.discover import discover
from engine.structure.search import ALGORITHMS, SearchOptions
from tests.engine.structure.gappy_tables import task_of, with_gaps
from tests.engine.structure.small_tables import edge_set, tangled

SCORED = [name for name, algorithm in ALGORITHMS.items() if algorithm.scored]
TIE = 0.15


def experiment():
    batch, was_set = with_gaps(tangled(2, 300, continuous=3), 0.5), np.arange(300) < 100
    batch.column("x1")[was_set] = 1.0
    return replace(batch, regimes=Regimes((frozenset(), frozenset(["x1"])), was_set.astype(int)))


TABLES = {
    "discrete": lambda: with_gaps(tangled(2, 300, (2, 3, 2, 2)), 0.5),
    "discrete, 90% missing": lambda: with_gaps(tangled(2, 30_000, (2, 2, 2)), 0.9),
    "Gaussian, 90% missing": lambda: with_gaps(tangled(1, 800, continuous=3), 0.9),
    "mixed, 80% missing": lambda: with_gaps(tangled(1, 600, (2,), 2), 0.8),
    "weighted": lambda: with_gaps(tangled(3, 150, (2, 2), 1), 0.4).weighted(
        np.arange(150) % 3 + 0.5
    ),
    "experiment": experiment,
}


@cache
def table(name):
    return TABLES[name]()


@cache
def bic(name, edges, steps):
    batch = table(name)
    parents = {v.name: sorted(p for p, c in edges if c == v.name) for v in batch.variables}
    return finish(fit_em(task_of(batch, parents), [batch], EmOptions(steps, 1e-7))).bic


def neighbours(batch, edges, options):
    by_name = batch.layout.by_name
    most = min(options.max_parents or math.inf, ALGORITHMS[options.algorithm].most_parents)
    for parent, child in permutations(by_name, 2):
        other = (edges - {(child, parent)}) ^ {(parent, child)}
        parents = {name: [p for p, c in other if c == name] for name in by_name}
        try:
            TopologicalSorter(parents).prepare()
        except CycleError:
            continue
        if (
            other.issuperset(options.required)
            and other.isdisjoint(options.forbidden)
            and max(map(len, parents.values())) <= most
            and all(by_name[p].discrete or not by_name[c].discrete for p, c in other)
        ):
            yield other


def check_peak(name, **options):
    batch, options = table(name), SearchOptions(effort=0.1, samples=20, **options)
    regimes = batch.regimes
    intervened = regimes and {node: regimes.rows_setting(node) for node in regimes.names}
    found = finish(discover(replace(batch, regimes=None), options, intervened)).found
    edges = frozenset(edge_set(found.parents))
    assert edges
    assert found.score == approx(bic(name, edges, 1000), abs=TIE)
    assert max(bic(name, n, 100) for n in neighbours(batch, edges, options)) < found.score + TIE
    return edges


@pytest.mark.parametrize("name", TABLES)
def test_no_graph_one_edge_away_is_better(name):
    check_peak(name)


@pytest.mark.parametrize("name", ["discrete", "mixed, 80% missing"])
@pytest.mark.parametrize("algorithm", SCORED)
def test_no_algorithm_ends_below_a_neighbour(algorithm, name):
    check_peak(name, algorithm=algorithm)


def test_no_neighbour_within_the_constraints_is_better():
    first, *_ = sorted(check_peak("discrete"))
    forbidden, required = [first, first[::-1]], [("d0", "d1")]
    edges = check_peak("discrete", forbidden=forbidden, required=required, max_parents=1)
    assert edges.issuperset(required)
    assert edges.isdisjoint(forbidden)
