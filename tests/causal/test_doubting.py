"""Tests of a graph, and the search for one with hidden causes."""

import itertools
import json

import numpy as np
import pandas as pd
import pytest
from pytest import approx
from scipy.stats import chi2_contingency

import dagfit
from engine.causal.data_based.implications import implied
from engine.causal.identification.criteria import Criteria
from engine.causal.identification.diagram import Diagram
from engine.causal.identification.verdict import in_ancestral_graph
from engine.data import Batch
from engine.multiple_tests import holm
from engine.network_files import read_model
from engine.steps import finish
from engine.structure.constraint_based.fci import partial_ancestral_graph
from engine.structure.constraint_based.independence import IndependenceTest
from engine.structure.constraint_based.mixed import mixed_test
from engine.structure.constraint_based.skeleton import Skeleton
from engine.structure.options import MarkedEdge, SearchOptions
from engine.structure.problem import Problem
from engine.structure.scores.sample import ScoredRows
from engine.variables import Variable
from tests.causal.worlds import diagram, random_diagram, separated

pytestmark = pytest.mark.filterwarnings("ignore::dagfit.DagfitWarning")

BEYOND_NEIGHBOURS = "Ua Ub Vd Ve cb cd be da"
"""Spirtes's example: only a set with c, which is adjacent to neither, parts a from e."""
SIGNS = {"circle": "o", "tail": "-", "arrow": ">"}


class Oracle(IndependenceTest):
    def __init__(self, sample, graph):
        super().__init__(sample)
        self._graph = graph

    def nearly_determined(self, x, given):
        return False

    def _statistics(self, x, others, given, regimes):
        names = self.sample.names
        held = {names[at] for at in given}
        return np.array(
            [[1e3 * (not separated(self._graph, names[x], names[y], held)), 1] for y in others]
        )


def by_an_oracle(graph):
    noise = np.random.default_rng(0).normal(size=(len(graph.order), 30))
    sample = ScoredRows(
        Batch.of(map(Variable, graph.order), dict(zip(graph.order, noise, strict=True)))
    )
    problem, test = Problem(sample, SearchOptions(algorithm="fci")), Oracle(sample, graph)
    pag, _ = finish(partial_ancestral_graph(problem, test, Skeleton(problem, test, True)))
    return sorted(
        MarkedEdge.of(sample.names[a], sample.names[b], *pag.ends(a, b)) for a, b in pag.pairs()
    )


def by_enumeration(graph, hints=()):
    """The marks that all the ancestral graphs with these independences share.

    hints: by edge, the marks to take for granted, which spares trying the others.
    """
    apart = {frozenset(own[:2]): own for own in implied(graph)}
    pairs = [
        pair
        for pair in itertools.combinations(sorted(graph.order), 2)
        if frozenset(pair) not in apart
    ]
    hints, members, kinds = (
        dict(hints),
        [],
        [("tail", "arrow"), ("arrow", "tail"), ("arrow", "arrow")],
    )
    choices = [
        [(p, q) for p, q in kinds if hints.get((b, a), p) == p and hints.get((a, b), q) == q]
        for a, b in pairs
    ]
    for marks in itertools.product(*choices):
        parents, heads = {name: [] for name in graph.order}, []
        for (a, b), (at_a, at_b) in zip(pairs, marks, strict=True):
            parents[a + b] = []
            for near, far, mark, other in (a, b, at_a, at_b), (b, a, at_b, at_a):
                if mark == "arrow":
                    parents[near].append(far if other == "tail" else a + b)
                    heads.append((near, far))
        own = Diagram(parents)
        if not any(a in own.ancestors([b]) for a, b in heads) and all(
            separated(own, *test) for test in apart.values()
        ):
            members.append(marks)
    shared = (
        [end[0] if len({*end}) == 1 else "circle" for end in zip(*own, strict=True)]
        for own in zip(*members, strict=True)
    )
    return sorted(MarkedEdge.of(*pair, *ends) for pair, ends in zip(pairs, shared, strict=True))


@pytest.mark.parametrize("seed", range(25))
def test_with_an_oracle_fci_finds_every_mark_that_equivalent_graphs_share(seed):
    graph = random_diagram(seed, 5, 2, 0.3)
    assert by_an_oracle(graph) == by_enumeration(graph)


def drawn(pag):
    return " ".join(
        f"{a}{SIGNS[at_a].replace('>', '<')}{SIGNS[at_b]}{b}" for a, b, at_a, at_b in pag
    )


@pytest.mark.parametrize("seed", [*range(30), BEYOND_NEIGHBOURS])
def test_with_an_oracle_fci_joins_the_inseparable_pairs_and_every_mark_is_true(seed):
    graph = diagram(seed) if isinstance(seed, str) else random_diagram(seed, 7, 4, 0.25)
    pag = by_an_oracle(graph)
    inseparable = {
        frozenset(pair)
        for pair in itertools.combinations(graph.order, 2)
        if not separated(graph, *pair, graph.ancestors(pair) - graph.hidden - {*pair})
    }
    assert {frozenset(edge[:2]) for edge in pag} == inseparable
    for a, b, at_a, at_b in pag:
        for near, far, mark in (a, b, at_a), (b, a, at_b):
            assert mark in ("circle", "tail" if far in graph.descendants([near]) else "arrow")
    for x, y in itertools.permutations(graph.order, 2):
        found, rules = in_ancestral_graph(pag, x, y, (), ()), Criteria(graph, x, y, ())
        assert found.rule != "no_causal_path" or not rules.mediators
        if found.rule == "backdoor" and rules.mediators:
            assert separated(graph.cut(out_of=[x]), x, y, found.efficient)
    assert {frozenset(own[:2]) for own in implied(graph)} == {
        *map(frozenset, itertools.combinations(graph.order, 2))
    } - inseparable
    assert all(separated(graph, *own) for own in implied(graph))


@pytest.mark.parametrize(
    ("graph", "pag"),
    [
        ("ac bc cd", "ao>c bo>c c->d"),
        ("ab Ub Uc dc", "ao>b b<>c do>c"),
        ("ab bc", "aoob booc"),
        ("ab Ub Uc bd cd", "ao>b b->d c->d co>b"),
        ("ab ac bd cd", "aoob aooc b->d c->d"),
    ],
)
def test_known_partial_ancestral_graphs(graph, pag):
    assert sorted(drawn(by_an_oracle(diagram(graph))).split()) == sorted(pag.split())


def mixed_table(rows=3000, seed=0):
    """a and the number b cause the label c, which causes d. A hidden cause joins d and e."""
    rng = np.random.default_rng(seed)
    a, (b, u, f) = rng.integers(3, size=rows), rng.normal(size=(3, rows))
    c = a - 1 + b + rng.normal(size=rows) > 0
    d, e = 2 * c + u + rng.normal(size=rows), u + f + rng.normal(size=rows)
    return pd.DataFrame({"a": np.array([*"pqr"])[a], "b": b, "c": c, "d": d, "e": e, "f": f})


def test_fci_and_pc_on_a_mixed_table():
    model = dagfit.fit(mixed_table(), algorithm="fci", alpha=0.005)
    pag = [(*own["edge"], *own["marks"]) for own in model.document["fit"]["pag"]]
    assert drawn(pag) == "ao>c bo>c c->d d<>e fo>e"
    assert model.effect("c", "d", mixed_table())["effect"] == approx(2, abs=0.2)
    assert model.effect("d", "e")["effect"] == 0 and not model.effect("f", "e")["identified"]
    assert "effect_not_identified" in {
        own["code"] for own in model.query("e", do={"f": 1})["warnings"]
    }
    for later in model.update(mixed_table(50)), dagfit.fit(mixed_table(), "mle", graph=model):
        assert not later.identify("f", "e")["identified"]
    cause, effect = next(edge for edge in model.edges if {*edge} == {"d", "e"})
    assert "effect_not_identified" in {
        own["code"] for own in model.query(effect, do={cause: 1})["warnings"]
    }
    by_pc = dagfit.fit(mixed_table(), algorithm="pc", alpha=0.005)
    assert {*map(frozenset, by_pc.edges)} == {frozenset(own[:2]) for own in pag}


def test_an_import_of_a_saved_model_still_allows_for_hidden_causes(tmp_path):
    model = dagfit.fit(mixed_table(), algorithm="fci", alpha=0.005)
    model.save(path := tmp_path / "model.json")
    saved = json.loads(path.read_text())
    by_hand = [{"edge": edge, "marks": ["arrow", "arrow"]} for edge in (["c", "c"], ["c", "gone"])]
    saved["saved_model"]["report"]["fit"]["pag"] += by_hand
    imported = dagfit.Model(read_model(json.dumps(saved).encode(), dagfit.Limits())[0])
    assert imported.document["fit"]["pag"] == model.document["fit"]["pag"]
    assert not imported.identify("f", "e")["identified"]
    for pair in itertools.permutations(model.nodes, 2):
        assert imported.identify(*pair) == model.identify(*pair)


def test_the_mixed_test_is_pearsons_for_labels_and_a_correlation_for_numbers():
    rng = np.random.default_rng(0)
    columns = {
        "a": rng.integers(3, size=200),
        "b": rng.integers(2, size=200),
        "x": rng.normal(size=200),
        "y": rng.normal(size=200),
    }
    rows = Batch.of(
        [Variable("a", (*"012",)), Variable("b", (*"01",)), Variable("x"), Variable("y")], columns
    )
    pearson = chi2_contingency(pd.crosstab(columns["a"], columns["b"]), correction=False)
    ratio = chi2_contingency(pd.crosstab(columns["a"], columns["b"]), False, "log-likelihood")
    least = min(pearson.statistic * 199 / 200, ratio.statistic)
    assert mixed_test(rows, "a", "b", ())[:2] == approx((least, 2))
    assert mixed_test(rows, "x", "y", ())[:2] == approx(
        (199 * np.corrcoef(columns["x"], columns["y"])[0, 1] ** 2, 1)
    )
    twice = rows.take(np.arange(200).repeat(2))
    assert mixed_test(rows.weighted(np.full(200, 2.0)), "a", "x", "by") == approx(
        mixed_test(twice, "a", "x", "by")
    )


def test_a_true_graph_is_seldom_rejected_and_a_missing_edge_is_named():
    edges, hidden = (
        [[*e] for e in ("ac", "bc", "cd", "fe")],
        {"name": "u", "latent": True, "states": ["1", "2"]},
    )
    graph = {"nodes": [hidden], "edges": [*edges, ["u", "d"], ["u", "e"]]}
    true_one = dagfit.fit(mixed_table(200), "em", graph=graph, max_iterations=1, restarts=1)
    assert (
        sum(not true_one.check_graph(mixed_table(400, seed))["consistent"] for seed in range(30))
        <= 4
    )
    found = dagfit.fit(mixed_table(), "mle", graph=edges).check_graph(
        mixed_table().mask(np.eye(3000, 6) > 0)
    )
    assert {found["rejected"][0][end] for end in "xy"} == {"d", "e"} and not found["consistent"]
    assert holm(np.array([0.03, 0.01, 0.02])) == approx([0.04, 0.03, 0.04])


@pytest.mark.parametrize("with_a_number", [False, True])
def test_two_rare_states_that_meet_once_reject_nothing(with_a_number):
    rare = np.where(np.arange(500) < 1, "yes", "no")
    table = pd.DataFrame({"a": rare, "b": rare, "z": np.cos(np.arange(500))})
    graph = {
        "nodes": [{"name": name} for name in "abz"],
        "edges": [["z", "a"], ["z", "b"]] * with_a_number,
    }
    found = dagfit.fit(table, "mle", graph=graph).check_graph(table, alpha=1e-4)
    assert found["consistent"]
