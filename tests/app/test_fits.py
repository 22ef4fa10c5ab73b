"""Maximum likelihood and Bayesian fits of tables."""

import math

import pytest
from pytest import approx

from tests.app.examples import A_TO_B, AB, ABC, NUMBERED, network, node
from tests.app.service import ok, refused, table, warnings

pytestmark = pytest.mark.storage

GAPS = table("A,B a,x a,x b,x a,y b,y b,y ?,y ?,y ?,y")
DECLARED = {
    "nodes": [{"name": "A", "states": [*"abc"]}, {"name": "B", "states": [*"xyz"]}]
} | A_TO_B


def test_maximum_likelihood_and_its_scores(api):
    dataset = api.upload(AB)
    version = api.fit(dataset, "mle", graph=A_TO_B)
    assert version.p("A") == approx({"a": 0.6, "b": 0.4})
    assert version.p("B", A="a") == approx({"x": 2 / 3, "y": 1 / 3})
    assert version.row("B", A="b")["count"] == 2
    metrics = version["metrics"]
    assert (metrics["log_likelihood"], metrics["bic"]) == approx((-5.274601, -7.688758))
    assert (metrics["scores"]["k2"], metrics["scores"]["bdeu"]) == approx((-7.677864, -8.500088))
    assert (metrics["parameters"], metrics["rows"], metrics["rows_used"]) == (3, 5, 5)
    assert version["warnings"] == []
    assert version["lineage"]["dataset"] == dataset
    assert version["lineage"]["request"]["graph"] == A_TO_B


def test_bic_ignores_the_prior_and_the_likelihood_does_not(api):
    metrics = api.fit(api.upload(AB), "bayesian", graph=A_TO_B)["metrics"]
    smoothed = [4 / 7] * 3 + [3 / 7] * 2 + [3 / 5] * 2 + [2 / 5] + [3 / 4] * 2
    assert metrics["log_likelihood"] == approx(sum(map(math.log, smoothed)))
    assert metrics["bic"] == approx(-7.688758)


def test_a_node_without_edges_is_fitted(api):
    graph = {"nodes": [{"name": "C"}]} | A_TO_B
    version = api.fit(
        api.upload(ABC), "bayesian", graph=graph, prior={"kind": "uniform", "alpha": 1}
    )
    assert set(version.nodes) == {"A", "B", "C"}
    assert version.p("C")["u"] == approx(4 / 7)


def test_bdeu_counts_declared_states_that_no_row_shows(api):
    version = api.fit(api.upload(AB), "bayesian", graph=DECLARED, prior={"kind": "bdeu", "ess": 9})
    assert [*version.p("A").values()] == approx([6 / 14, 5 / 14, 3 / 14])
    assert [*version.p("B", A="a").values()] == approx([3 / 6, 2 / 6, 1 / 6])
    assert [*version.p("B", A="b").values()] == approx([1 / 5, 3 / 5, 1 / 5])
    assert [*version.p("B", A="c").values()] == approx([1 / 3] * 3)


def test_an_unseen_configuration_is_uniform_with_a_warning(api):
    version = api.fit(api.upload(AB), "mle", graph=DECLARED)
    assert [*version.p("B", A="c").values()] == approx([1 / 3] * 3)
    assert "A = 'c'" in warnings(version)["unseen_configuration"]


def test_the_posterior_has_counts_and_intervals(api):
    graph = {"nodes": [{"name": "Flavor", "states": ["cherry", "lime"]}]}
    version = api.fit(
        api.upload(table("Flavor cherry cherry"), header=True), "bayesian", graph=graph
    )
    row = ok(api.get(f"{version.path}/cpds/Flavor"))["rows"][0]
    assert (row["alpha"], row["p"]["cherry"]) == ({"cherry": 3, "lime": 1}, 0.75)
    assert row["interval"]["cherry"] == approx([0.292402, 0.991596], abs=1e-6)


def test_map_is_the_mode_and_says_when_it_clips(api):
    dataset = api.upload(AB)
    mode = {"graph": A_TO_B, "estimate": "map"}
    version = api.fit(dataset, "bayesian", prior={"kind": "uniform", "alpha": 2}, **mode)
    assert version.p("A")["a"] == approx(4 / 7)
    version = api.fit(dataset, "bayesian", prior={"kind": "uniform", "alpha": 0.5}, **mode)
    assert version.p("B", A="b") == {"x": 0, "y": 1}
    assert "map_clipped" in warnings(version)


def test_an_experts_tables_and_virtual_counts_are_priors(api):
    expert = network(
        node("A", ["a", "b"], rows=[(0.2, 0.8)]),
        node("B", ["x", "y"], ["A"], [("a", 0.5, 0.5), ("b", 0.9, 0.1)]),
    )
    expert["nodes"][1]["cpd"]["rows"][0] = {"given": {"A": "a"}, "alpha": {"x": 30, "y": 1}}
    prior = {"kind": "graph", "ess": 10}
    for graph in (expert, api.imported(expert).reference):
        version = api.fit(api.upload(AB), "bayesian", graph=graph, prior=prior)
        assert version.row("A")["alpha"] == approx({"a": 5, "b": 10})
        assert version.row("B", A="a")["alpha"] == approx({"x": 32, "y": 2})
        assert version.row("B", A="b")["alpha"] == approx({"x": 9, "y": 3})
    refused(api.submit(api.upload(AB), "bayesian", graph=A_TO_B, prior=prior), "cpd")


def test_a_fixed_node_keeps_its_cpd(api):
    graph = {"nodes": [node("A", ["a", "b"], rows=[(0.1, 0.9)], fixed=True)]} | A_TO_B
    version = api.fit(api.upload(AB), "mle", graph=graph)
    assert version.p("A") == {"a": 0.1, "b": 0.9}
    assert version["metrics"]["log_likelihood"] == approx(math.log(0.1**3 * 0.9**2 * 4 / 27))


@pytest.mark.parametrize(
    ("missing", "code"), [("available", "missing_cells"), ("drop", "rows_dropped")]
)
def test_missing_cells_are_never_passed_over_in_silence(api, missing, code):
    version = api.fit(api.upload(GAPS + "a,?\n"), "mle", graph=A_TO_B, missing=missing)
    assert version.p("A")["a"] == approx(1 / 2 if missing == "drop" else 4 / 7)
    assert (version.p("B", A="a")["x"], version.p("B", A="b")["x"]) == approx((2 / 3, 1 / 3))
    assert "4 of 10 rows" in warnings(version)[code] and "`em`" in warnings(version)[code]
    assert version["metrics"]["rows_used"] == (6 if missing == "drop" else 7)


def test_the_likelihood_of_a_fit_with_gaps_is_that_of_its_rows(api):
    dataset = api.upload(GAPS)
    version = api.fit(dataset, "mle", graph=A_TO_B)
    total = version.ask("likelihood", dataset=dataset)["total"]
    assert version["metrics"]["log_likelihood"] == approx(total)


@pytest.mark.parametrize("method", ["mle", "bayesian", "em", "sgd"])
def test_weights_are_repeats(api, method):
    weighted = api.upload(table("A,B,n a,x,2 a,y,1 b,y,2 b,x,0"))
    plain = api.fit(api.upload(AB), method, graph=A_TO_B)
    version = api.fit(weighted, method, graph=A_TO_B, weights="n")
    assert version.p("B", A="a") == approx(plain.p("B", A="a"))
    for figure in ("log_likelihood", "bic"):
        assert version["metrics"][figure] == approx(plain["metrics"][figure])


def test_a_declared_state_wins_over_a_missing_marker(api):
    dataset = api.upload(table("Region,Y NA,1 NA,2 EU,1 ?,2"))
    graph = {"nodes": [{"name": "Region", "states": ["EU", "NA"]}]}
    version = api.fit(dataset, "mle", graph=graph)
    assert version.p("Region")["NA"] == approx(2 / 3)
    assert version.ask("likelihood", rows=[{"Region": "NA"}])["total"] == approx(math.log(2 / 3))


def test_a_graph_overrules_the_kind_of_a_column(api):
    rows = [f"{at},{at % 20 / 2},same" for at in range(40)]
    dataset = api.upload(table(" ".join(["id,size,constant", *rows])))
    graph = {"nodes": [{"name": "size", "family": "table"}, {"name": "constant"}]}
    version = api.fit(dataset, "mle", graph=graph)
    assert version.nodes["size"]["states"][:3] == ["0", "0.5", "1"]
    assert version.p("constant") == {"same": 1}


def test_labels_that_differ_in_case_never_merge_unasked(api):
    genes = table("G,Y AA,1 Aa,1 aa,2 aa,2")
    assert len(api.fit(api.upload(genes), "mle", graph={"edges": [["G", "Y"]]}).p("G")) == 3
    graph = {"nodes": [{"name": "G", "states": ["AA"]}]}
    refused(api.submit(api.upload(genes), "mle", graph=graph), "'Aa'")
    assert api.fit(api.upload(genes, fold_case=True), "mle", graph=graph).row("G")["count"] == 4


@pytest.mark.parametrize(
    ("fields", "words"),
    [
        ({"graph": {"edges": [["A", "B"], ["B", "C"], ["C", "A"]]}}, ["cycle", "A → B → C → A"]),
        ({"graph": {"edges": [["A", "A"]]}}, ["cycle"]),
        ({"graph": {"edges": [["A", "Bb"]]}}, ["'Bb'", "Did you mean 'B'"]),
        ({"graph": {"edges": [["A", "B"], ["a", "C"]]}}, ["'A'", "'a'"]),
        ({"graph": {"nodes": [{"name": "B", "states": ["x"]}]}}, ["Row 3", "'y'", "'B'", "'x'"]),
        ({"graph": {"nodes": [{"name": "A", "family": "gaussian"}]}}, ["Row 1", "'a'", "numbers"]),
        ({"graph": {"nodes": [{"name": "A", "family": "tabel"}]}}, ["'table'"]),
        ({"graph": {"nodes": [{"name": "A", "l2": 1}]}}, ["table node", "'l2'"]),
        ({"graph": {"nodes": [{"name": "A", "fixed": True}]}}, ["`cpd`"]),
        ({"graph": {"nodes": [{"name": "H", "latent": True}]}}, ["'H'", "`states`"]),
        ({"graph": {"nodes": [{"name": "H", "latent": True, "states": [1, 2]}]}}, ["'H'", "`em`"]),
        ({"graph": {"nodes": [{"name": "A"}, {"name": " A "}]}}, ["'A'", "twice"]),
        ({"graph": {"nodes": [node("A", ["a", "b"], rows=[(0.5, 0.3)])]}}, ["'A'", "sums to 0.8"]),
        ({"graph": {}}, ["no nodes"]),
        ({"graph": "nothing"}, ["no graph", "'nothing'"]),
        ({"graph": {"model": "nobody", "version": 1}}, ["no model 'nobody'"]),
        ({}, ["`graph` is required"]),
        ({"graph": A_TO_B, "restarts": 2}, ["`restarts`"]),
        ({"graph": A_TO_B, "model": "1st"}, ["`model`", "letter"]),
        ({"graph": A_TO_B, "seed": -1}, ["`seed`"]),
        ({"graph": A_TO_B, "exclude": ["B"]}, ["'B'", "`exclude`"]),
        ({"graph": A_TO_B, "exclude": ["Z"]}, ["'Z'", "`exclude`"]),
        ({"graph": A_TO_B, "weights": "C"}, ["Row 1", "'u'", "'C'"]),
        ({"graph": A_TO_B, "validate": {"folds": 6}}, ["5 rows"]),
        ({"graph": A_TO_B, "validate": {"folds": 2, "target": "C"}}, ["'C'"]),
    ],
)
def test_bad_jobs_are_refused_at_submission(api, fields, words):
    dataset = api.upload(ABC)
    refused(api.submit(dataset, "mle", **{"model": "refused"} | fields), *words)
    assert ok(api.get("/jobs", params={"model": "refused"}))["items"] == []
    assert api.get("/models/refused").status_code == 404


def test_an_unknown_method_or_dataset_is_refused(api):
    refused(api.submit(api.upload(NUMBERED), "magic"), "`method`", "bayesian")
    refused(api.submit("nothing", "mle", graph=A_TO_B), "no dataset", "'nothing'")


def test_an_oversized_table_is_refused_with_the_way_out(api):
    names = [f"P{at}" for at in range(40)]
    dataset = api.upload(
        table(" ".join(",".join(row) for row in ([*names, "Y"], "a" * 41, "b" * 41)))
    )
    answer = api.submit(dataset, "mle", graph={"edges": [[name, "Y"] for name in names]})
    refused(answer, "'Y'", "2,199,023,255,552", "1,000,000", "logistic, noisy_or or neural")
