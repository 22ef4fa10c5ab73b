import math
from dataclasses import replace

import numpy as np
import pytest
from pytest import approx

from engine.cpd.regression.moments import Moments
from engine.data import Batch, Layout
from engine.errors import InvalidInput
from engine.structure.constraints import toggled
from engine.structure.scores import SCORES, score_graph, suitable_scores
from engine.structure.scores.bge import bge_of
from engine.structure.scores.qnml import regret
from engine.structure.scores.sample import ScoredRows
from engine.structure.subsets import members_of, with_gap
from engine.variables import Variable
from tests.engine.structure.plain_scores import local_score, plain_regret
from tests.engine.structure.small_tables import labelled, public_columns, tangled

FIVE_ROWS = labelled({"A": "aaabb", "B": "xxyyy"})
TABLES = {
    # One column has a single state, and one too many for bit sets.
    "discrete": tangled(0, 150, sizes=(2, 3, 1, 4, 40)),
    "gaussian": tangled(1, 60, continuous=5),
    "mixed": tangled(24, 400, sizes=(2, 2), continuous=3),
}
CASES = [(kind, name) for kind in TABLES for name in suitable_scores(TABLES[kind].variables)]


def with_rows_treated(batch, treatment, score):
    """The batch under some weights, and its interventions."""
    rng = np.random.default_rng(0)
    names = sorted(batch.layout.by_name)
    intervened = {name: rng.random(batch.rows) < 0.3 for name in (names[0], names[-1])}
    weights = None
    if "repeats" in treatment:
        weights = rng.integers(0, 4, batch.rows).astype(float)
    if "weights" in treatment:
        # The plain regret is of whole rows.
        weights = rng.uniform(0.1, 30, batch.rows)
        weights = weights.round() if score == "qnml" else weights
    return batch.weighted(weights), intervened if "interventions" in treatment else None


def test_every_score_has_a_case():
    assert {name for _, name in CASES} == set(SCORES)


@pytest.mark.parametrize(
    "treatment", ["plain", "interventions", "repeats", "weights+interventions"]
)
@pytest.mark.parametrize(("kind", "name"), CASES)
def test_families_sweeps_and_subsets_match_the_definition(kind, name, treatment):
    batch, intervened = with_rows_treated(TABLES[kind], treatment, name)
    sample = ScoredRows(batch, intervened)
    score, nodes = SCORES[name](sample, 2.5), len(sample.names)
    # Beyond a thousand rows qNML's regret is a series, good to a few digits.
    closeness = 0.01 if name == "qnml" and batch.total_weight > 1000 else 1e-6

    def defined(child, parents):
        named = [sample.names[parent] for parent in parents]
        return local_score(batch, sample.names[child], named, name, 2.5, intervened)

    for child in (0, nodes - 1):
        eligible = len(sample.sizes) if sample.variables[child].discrete else nodes
        sets = [members_of(with_gap(mask, child)) for mask in range(1 << (eligible - 1))]
        plain = {parents: defined(child, parents) for parents in sets}
        for parents in sets:
            assert score(child, parents) == approx(plain[parents], abs=closeness)
            sweep = score.sweep(child, parents, np.arange(nodes) < eligible)
            expected = [
                plain[parents if other == child else toggled(parents, other)]
                for other in range(eligible)
            ]
            assert sweep[:eligible] == approx(expected, abs=closeness)

        filled = np.full(1 << (nodes - 1), -np.inf)
        list(score.fill_subsets(child, np.arange(len(filled)) < len(sets), filled))
        for parents, value in zip(sets, filled, strict=False):
            if value == -np.inf:
                assert plain[parents] < max(plain[p] for p in sets if set(p) < set(parents))
            else:
                assert value == approx(plain[parents], abs=closeness)


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("bic", -7.688758),
        ("k2", -7.677864),
        ("bdeu", -8.500088),
        ("aic", -5.274601 - 3),
        ("mdl", -7.688758 / math.log(2)),
    ],
)
def test_five_rows(name, value):
    assert score_graph(FIVE_ROWS, {"B": ["A"]}, name).total == approx(value, abs=1e-6)


@pytest.mark.public_data
def test_discrete_scores_are_bnlearns():
    batch = labelled(public_columns("bnlearn-learning.test.csv"))
    graph = {"B": ["A"], "D": ["A", "C"], "E": ["B", "F"]}
    expected = {
        "aic": -23873.131772,
        "bic": -24006.734233,
        "k2": -23958.695338,
        "bdeu": -24028.094778,
        "qnml": -23964.143162,
    }
    assert {n: score_graph(batch, graph, n).total for n in expected} == approx(expected, abs=1e-6)


@pytest.mark.public_data
def test_gaussian_scores_are_bnlearns():
    batch = labelled(public_columns("bnlearn-gaussian.test.csv"), continuous="ABCDEFG")
    graph = {"C": "AB", "D": "B", "F": "ADEG"}
    families = {name: [batch.column(p) for p in (*graph.get(name, ""), name)] for name in "ABCDEFG"}
    statistics = [
        Moments(np.array([5000.0]), np.mean(x, 1)[None], np.atleast_2d(np.cov(x))[None] * 4999)
        for x in families.values()
    ]
    unscaled = sum(bge_of(each, standardised=False) for each in statistics)
    assert unscaled == approx(-53258.941618, abs=1e-6)
    assert score_graph(batch, graph, "bge").total == approx(sum(map(bge_of, statistics)), abs=1e-6)
    parameters = 7 + 7 + 7
    assert score_graph(batch, graph, "aic").total + parameters == approx(-53131.915159, abs=1e-6)


@pytest.mark.parametrize(("kind", "name"), [c for c in CASES if c[0] != "mixed" and c[1] != "k2"])
def test_equivalent_graphs_score_alike(kind, name):
    batch = TABLES[kind]
    a, b, _, c, _ = sorted(batch.layout.by_name)
    chain, fork, collider = ({b: [a], c: [b]}, {a: [b], c: [b]}, {b: [a, c]})
    chain, fork, collider = (score_graph(batch, g, name).total for g in (chain, fork, collider))
    assert chain == approx(fork, abs=1e-8)
    assert chain != approx(collider, abs=1e-3)


@pytest.mark.parametrize(
    ("rows", "cells", "closeness"),
    [
        (1, 2, 1e-9),
        (5, 4, 1e-9),
        (900, 3, 1e-8),
        (40, 5000, 1e-7),
        (5000, 200, 1e-7),
        (5000, 9, 1e-3),
    ],
)
def test_regret(rows, cells, closeness):
    assert regret(rows, cells) == approx(plain_regret(rows, cells), abs=closeness)


def test_regret_has_no_step_where_tables_become_huge():
    assert regret(500, 1e8 + 1) == approx(regret(500, 1e8), abs=1e-3)


def test_a_table_too_large_to_hold_is_still_scored():
    batch = tangled(0, 50, sizes=[4] * 20)
    parents = [f"d{at}" for at in range(1, 20)]
    scored = score_graph(batch, {"d0": parents}, "bdeu").nodes["d0"]
    assert scored == approx(local_score(batch, "d0", parents, "bdeu"))


@pytest.mark.parametrize("name", ["bic", "bge"])
def test_a_large_mean_costs_no_digits(name):
    batch = TABLES["gaussian"]
    shifted = Batch(batch.layout, batch.codes, batch.values + 1e9)
    graph = {"x0": ["x1", "x2"]}
    expected = score_graph(batch, graph, name).total
    assert score_graph(shifted, graph, name).total == approx(expected, abs=1e-4)


def test_constant_and_copied_columns_score_finitely():
    x = np.random.default_rng(0).normal(size=30)
    batch = labelled({"x": x, "twice": 2 * x, "flat": [3] * 30}, ("x", "twice", "flat"))
    alone, copied = (score_graph(batch, graph).total for graph in ({}, {"twice": ["x"]}))
    assert alone < copied < math.inf
    assert score_graph(batch, {"flat": ["x"]}).total < alone
    assert score_graph(batch, {"x": ["flat"]}).total < alone


def test_a_configuration_of_one_row_is_no_perfect_fit():
    x = np.random.default_rng(0).normal(size=30)
    batch = labelled({"group": "a" * 29 + "b", "x": x}, "x")
    assert score_graph(batch, {"x": ["group"]}).total < score_graph(batch, {}).total


@pytest.mark.parametrize(("kind", "name"), CASES)
def test_a_node_set_in_every_row_gains_nothing_from_parents(kind, name):
    batch = TABLES[kind]
    parent, *_, child = sorted(batch.layout.by_name)
    always = {child: np.ones(batch.rows, bool)}
    alone, fed = (score_graph(batch, g, name, intervened=always) for g in ({}, {child: [parent]}))
    assert -math.inf < fed.total <= alone.total


@pytest.mark.parametrize(
    ("batch", "graph", "options", "words"),
    [
        (FIVE_ROWS, {}, {"score": "bdue"}, "Did you mean 'bdeu'"),
        (FIVE_ROWS, {}, {"score": "bge"}, "continuous variables only.*'A', 'B'"),
        (TABLES["mixed"], {}, {"score": "k2"}, "'x0'.*Discretize.*'bic'"),
        (FIVE_ROWS, {}, {"ess": 0}, "ess must be between"),
        (FIVE_ROWS, {"B": ["a"]}, {}, "Did you mean 'A'"),
        (FIVE_ROWS, {}, {"intervened": {"b": np.ones(5, bool)}}, "Did you mean 'B'"),
        (TABLES["mixed"], {"d0": ["x1"]}, {}, "continuous parent.*'d0'.*'x1'"),
        (FIVE_ROWS.weighted(np.zeros(5)), {}, {}, "positive weight"),
        (Batch.of([Variable("x")], {"x": np.array([1, np.nan])}), {}, {}, "missing in 'x'"),
        (
            replace(Layout([Variable("x")]).blank(2), values=np.array([[1, np.inf]])),
            {},
            {},
            "infinite values in 'x'",
        ),
    ],
)
def test_refusals_name_the_cause(batch, graph, options, words):
    with pytest.raises(InvalidInput, match=words):
        score_graph(batch, graph, **options)
