"""What every algorithm in the registry promises."""

import os
import subprocess
import sys

import numpy as np
import pytest
from pytest import approx

from engine import threads
from engine.data import Layout
from engine.graph.dag import topological_order
from engine.steps import finish
from engine.structure import problem
from engine.structure.scores import score_graph
from engine.structure.search import ALGORITHMS, SearchOptions, search
from tests.engine.structure.small_tables import edge_set, found, labelled, tangled
from tests.public_data import ROOT

each_algorithm = pytest.mark.parametrize("algorithm", ALGORITHMS)

DISCRETE = tangled(3, 600, sizes=(2, 3, 2, 2, 3, 2, 4))
GAUSSIAN = tangled(5, 200, continuous=6)
QUICKLY = {"effort": 0.1}


def random_constraints(batch, rng):
    """Constraints that go against the graph that the data favour."""
    favoured = sorted(edge_set(found(batch, algorithm="hill_climb").parents))
    names = rng.permutation(sorted(batch.layout.by_name)).tolist()
    required = [(names[0], names[3]), (names[3], names[-1])]
    forbidden = [favoured[at] for at in rng.permutation(len(favoured))[:3]]
    return {
        "required": required,
        "forbidden": [edge for edge in forbidden if edge not in required],
        "tiers": [names[:2], names[2:3], names[4:]],
        "max_parents": int(rng.integers(1, 3)),
    }


def assert_meets(parents, required, forbidden, tiers, max_parents):
    edges = edge_set(parents)
    tier = {name: at for at, names in enumerate(tiers) for name in names}
    assert len(topological_order(parents)) == len(parents)
    assert edges >= set(required)
    assert edges.isdisjoint(forbidden)
    assert all(tier[a] <= tier[b] for a, b in edges if a in tier and b in tier)
    assert max(map(len, parents.values())) <= max_parents


@pytest.fixture
def frequent_reports(monkeypatch):
    """Makes a small table behave as a large one: every sweep is a task and a report."""
    monkeypatch.setattr(problem, "_CELLS_PER_REPORT", 1)
    monkeypatch.setattr(problem, "_CELLS_PER_TASK", 1)


@each_algorithm
@pytest.mark.parametrize("seed", range(4))
def test_constraints_hold_at_the_end_and_in_every_family_on_the_way(algorithm, seed, monkeypatch):
    batch = (DISCRETE, GAUSSIAN)[seed % 2]
    constraints = random_constraints(batch, np.random.default_rng(seed))
    sweep, offer = problem.Problem._sweep, problem.Problem.offer

    def named(self, graph):
        names = self.sample.names
        return {names[child]: [names[parent] for parent in its] for child, its in enumerate(graph)}

    def checked_sweep(self, child, parents):
        graph = list(self.constraints.required)
        graph[child] = parents
        edges = edge_set(named(self, graph))
        assert edges >= set(constraints["required"])
        assert edges.isdisjoint(constraints["forbidden"])
        assert len(parents) <= constraints["max_parents"]
        return sweep(self, child, parents)

    def checked_offer(self, graph, score):
        assert_meets(named(self, graph), **constraints)
        return offer(self, graph, score)

    monkeypatch.setattr(problem.Problem, "_sweep", checked_sweep)
    monkeypatch.setattr(problem.Problem, "offer", checked_offer)
    result = found(batch, algorithm=algorithm, seed=seed, **QUICKLY, **constraints)
    assert_meets(result.parents, **constraints)
    assert result.score == approx(score_graph(batch, result.parents).total)


@each_algorithm
def test_column_order_and_threads_change_nothing(algorithm, frequent_reports, monkeypatch):
    # Copies make ties, which are where an order could show.
    columns = {v.name: DISCRETE.column(v.name) for v in DISCRETE.variables}
    batch = labelled({n: c.astype(str) for n, c in (columns | {"copy": columns["d0"]}).items()})
    monkeypatch.setattr(threads, "_threads", 1)
    expected = found(batch, algorithm=algorithm, **QUICKLY)
    monkeypatch.setattr(threads, "_threads", 4)
    result = found(batch.select(Layout(batch.variables[::-1])), algorithm=algorithm, **QUICKLY)
    assert edge_set(expected.parents)
    assert (result.parents, result.score) == (expected.parents, expected.score)


def every_graph():
    constraints = random_constraints(DISCRETE, np.random.default_rng(0))
    return [found(DISCRETE, algorithm=a, **QUICKLY, **constraints).parents for a in ALGORITHMS]


def test_the_hash_seed_changes_nothing():
    expected = f"{every_graph()}\n"
    program = "from tests.engine.structure.test_search_contract import *; print(every_graph())"
    other_seed = "2" if os.environ.get("PYTHONHASHSEED") == "1" else "1"
    printed = subprocess.check_output(
        [sys.executable, "-c", program],
        env=os.environ | {"PYTHONHASHSEED": other_seed},
        cwd=ROOT,
        text=True,
    )
    assert printed == expected


@each_algorithm
def test_a_time_limit_returns_the_best_graph_so_far(algorithm, frequent_reports):
    constraints = random_constraints(DISCRETE, np.random.default_rng(2))
    options = SearchOptions(algorithm=algorithm, **QUICKLY, **constraints)
    whole = []
    assert finish(search(DISCRETE, options), whole.append).stopped == "converged"
    for last in sorted({1, 2, len(whole) // 2, len(whole) - 1} - {0}):
        seen = []

        def out_of_time(progress, seen=seen, last=last):
            seen.append(progress.objective)
            return len(seen) >= last

        result = finish(search(DISCRETE, options), out_of_time)
        assert len(seen) == last
        assert result.stopped == "time_limit"
        assert "time_limit" in [notice.code for notice in result.notices]
        assert_meets(result.parents, **constraints)
        assert result.score == approx(score_graph(DISCRETE, result.parents).total)
        assert all(result.score >= score - 1e-6 for score in seen if score is not None)


@each_algorithm
@pytest.mark.parametrize(
    "batch",
    [
        labelled({"only": "aab"}),
        labelled({"a": "x", "b": "y"}),
        labelled({"flat": [1] * 9, "x": np.arange(9) ** 2}, ("flat", "x")),
    ],
    ids=["one column", "one row", "a constant"],
)
def test_a_table_with_nothing_to_find_gives_no_edges(algorithm, batch):
    result = found(batch, algorithm=algorithm, **QUICKLY)
    assert result.parents == dict.fromkeys(batch.layout.by_name, ())
    assert np.isfinite(result.score)
