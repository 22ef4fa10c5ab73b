import math
from collections import Counter

import numpy as np
import pytest
from pytest import approx

from engine.errors import InvalidInput
from engine.structure.posterior import candidate_parents, chains, mcmc
from engine.structure.scores import score_graph
from engine.structure.search import SearchOptions, check
from tests.engine.structure.every_graph import every_graph, parents_of
from tests.engine.structure.small_tables import edge_set, found, tangled

TABLES = tangled(2, 60, sizes=(2, 3, 2, 2))
GAUSSIAN = tangled(1, 12, continuous=5)


def enumerated(batch, score, edge_odds=1.0, keep=lambda graph: True):
    """The posterior of every graph, by scoring each."""
    names = tuple(sorted(batch.layout.by_name))
    local, logs = {}, {}
    for graph in filter(keep, every_graph(names)):
        families = parents_of(graph, names).items()
        if not local.keys() >= set(families):
            scores = score_graph(batch, dict(families), score).nodes
            local |= {family: scores[family[0]] for family in families}
        logs[graph] = sum(map(local.get, families)) + len(graph) * math.log(edge_odds)
    weights = np.exp(np.array(list(logs.values())) - max(logs.values()))
    return dict(zip(logs, weights / weights.sum(), strict=True))


def assert_edges_match(result, posterior):
    expected = Counter()
    for graph, p in posterior.items():
        expected.update(dict.fromkeys(graph, p))
    assert sum(0.1 < p < 0.9 for p in expected.values()) >= 2
    assert result.posterior.edges.keys() <= expected.keys()
    sampled = {edge: result.posterior.edges.get(edge, 0.0) for edge in expected}
    assert sampled == approx(dict(expected), abs=0.025)
    assert posterior[frozenset(edge_set(result.parents))] == approx(max(posterior.values()))
    assert result.posterior.converged
    assert not result.notices


@pytest.mark.parametrize(("score", "edge_odds"), [("bdeu", 1.0), ("k2", 0.2), ("bic", 1.0)])
def test_four_variables_match_all_543_graphs(score, edge_odds):
    posterior = enumerated(TABLES, score, edge_odds)
    assert len(posterior) == 543
    result = found(TABLES, algorithm="mcmc", score=score, edge_odds=edge_odds)
    assert_edges_match(result, posterior)


def test_a_score_in_bits_gives_the_same_posterior():
    assert_edges_match(found(TABLES, algorithm="mcmc", score="mdl"), enumerated(TABLES, "bic"))


@pytest.mark.parametrize("block_size", [2, 3])
def test_smaller_blocks_draw_each_graph_as_often_as_they_should(block_size, monkeypatch):
    monkeypatch.setattr(chains, "BLOCK_SIZE", block_size)
    result = found(TABLES, algorithm="mcmc", score="k2", effort=4, kept_graphs=8000)
    drawn = Counter(map(frozenset, result.posterior.graphs))
    posterior = enumerated(TABLES, "k2")
    assert drawn.keys() <= posterior.keys()
    assert {graph: drawn[graph] / 8000 for graph in posterior} == approx(posterior, abs=0.012)


def test_families_found_by_exploring_give_the_posterior_under_constraints(monkeypatch):
    monkeypatch.setattr(candidate_parents, "FEW_NODES", 0)

    def obeys(graph):
        most = max(Counter(child for _, child in graph).values(), default=0)
        return ("x0", "x1") in graph and not graph & {("x2", "x3"), ("x4", "x2")} and most <= 2

    result = found(
        GAUSSIAN,
        algorithm="mcmc",
        score="bge",
        required=[("x0", "x1")],
        forbidden=[("x2", "x3")],
        tiers=[["x2"], ["x4"]],
        max_parents=2,
        effort=2,
    )
    assert_edges_match(result, enumerated(GAUSSIAN, "bge", keep=obeys))


def test_chains_from_the_empty_graph_agree_on_a_peaked_posterior():
    batch = tangled(4, 3000, sizes=(2, 3) * 8)
    first, second = (found(batch, algorithm="mcmc", seed=s, samples=500) for s in (0, 1))
    assert not first.notices + second.notices
    for edge in first.posterior.edges | second.posterior.edges:
        p, q = (result.posterior.edges.get(edge, 0.0) for result in (first, second))
        assert p == approx(q, abs=0.07)


def test_chains_that_cannot_turn_an_edge_are_reported(monkeypatch):
    monkeypatch.setattr(chains, "BLOCK_SIZE", 1)
    result = found(tangled(4, 3000, sizes=(2, 3) * 3), algorithm="mcmc", samples=300, chains=8)
    assert result.posterior.r_hat > 2
    assert (result.posterior.converged, result.stopped) == (False, "max_iterations")
    assert (
        {"not_converged", "shared_start"} >= {n.code for n in result.notices} >= {"not_converged"}
    )


def test_chains_that_never_reach_the_best_graph_are_reported(monkeypatch):
    monkeypatch.setattr(mcmc, "_COOLINGS", 0)
    [notice] = found(TABLES, algorithm="mcmc").notices
    assert notice.message.startswith("3 of the 4 chains did not reach the best graphs")


def test_a_posterior_wider_than_the_families_scored_is_reported(monkeypatch):
    monkeypatch.setattr(candidate_parents, "FEW_NODES", 0)
    monkeypatch.setattr(candidate_parents, "_MOST_FAMILIES", 20)
    result = found(GAUSSIAN, algorithm="mcmc", score="bge", samples=200)
    assert "diffuse_posterior" in [notice.code for notice in result.notices]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"chains": 1}, "chains must be at least 2"),
        ({"edge_odds": 0.0}, "edge_odds must be above 0"),
        ({"samples": 10**7}, "the limit is 20,000,000"),
    ],
)
def test_refusals(options, message):
    with pytest.raises(InvalidInput, match=message):
        check(TABLES.variables, SearchOptions(algorithm="mcmc", **options))
