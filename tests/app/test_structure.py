"""Structure search over HTTP."""

import csv
import gzip
import math
from itertools import combinations

import numpy as np
import pytest
from pytest import approx

from engine.formats import registry
from engine.structure.search import ALGORITHMS
from tests.app.examples import A_TO_B, AB, ABC
from tests.app.service import new_name, ok, refused, table, until, warnings
from tests.public_data import DATA

QUICK = {"mcmc": {"samples": 100}, "anneal": {"effort": 0.3}, "pc": {"alpha": 0.001}}
QUICK["fci"] = QUICK["pc"]


def as_csv(columns):
    rows = (",".join(map(str, row)) for row in zip(*columns.values(), strict=True))
    return "\n".join([",".join(columns), *rows]) + "\n"


def collider_and_pair(rows=600):
    """a → c ← b, d − e, and f alone."""
    a, b, c, d, e, f = np.random.default_rng(0).random((6, rows))
    a, b, d = a < 0.5, b < 0.5, d < 0.5
    return {"a": a, "b": b, "c": (a | b) ^ (c < 0.1), "d": d, "e": d ^ (e < 0.1), "f": f < 0.5}


def pairs(edges):
    return {"".join(sorted(edge)) for edge in edges}


def public(api, name):
    content = (DATA / "tables" / name).read_bytes()
    return api.upload(gzip.decompress(content) if name.endswith(".gz") else content)


@pytest.fixture(scope="module")
def six(api):
    return api.upload(as_csv(collider_and_pair()))


def test_the_answer_says_what_each_edge_is_worth_and_which_have_no_direction(api, six):
    version = api.fit(six, "structure")
    fit, metrics = version["fit"], version["metrics"]
    assert version.edges > {("a", "c"), ("b", "c")}
    assert (pairs(fit["unoriented"]), len(version.edges)) == ({"de"}, 3)
    assert (fit["algorithm"], fit["score"], fit["stopped"]) == ("order", "bic", "converged")
    assert metrics["score"] == approx(metrics["bic"]) == fit["trace"][-1]
    assert {tuple(entry["edge"]) for entry in fit["edge_strength"]} == version.edges
    strongest = fit["edge_strength"][0]
    rest = version.edges - {tuple(strongest["edge"])}
    graph = {"nodes": [{"name": name} for name in version.nodes], "edges": sorted(rest)}
    without = api.fit(six, "mle", graph=graph)["metrics"]["bic"]
    assert strongest["score"] == approx(metrics["bic"] - without)
    assert version["warnings"] == []


@pytest.mark.parametrize("algorithm", ALGORITHMS)
def test_every_algorithm_keeps_to_the_constraints(api, six, algorithm):
    version = api.fit(
        six, "structure", algorithm=algorithm, **QUICK.get(algorithm, {}),
        required=[["f", "a"]], forbidden=[["d", "e"]], tiers=[["c"], ["b"]], max_parents=1,
    )  # fmt: skip
    assert version.edges >= {("f", "a"), ("e", "d"), ("c", "b")}
    assert len({child for _, child in version.edges}) == len(version.edges)
    assert version["metrics"]["score"] == approx(version["metrics"]["bic"])


@pytest.mark.parametrize(
    ("score", "expected"),
    [("bic", -7.688758), ("mdl", -7.688758 / math.log(2)), ("k2", -7.677864), ("bdeu", -8.500088)],
)
def test_the_scores_of_a_small_table(api, score, expected):
    version = api.fit(
        api.upload(AB), "structure", score=score, required=A_TO_B["edges"], prior=None
    )
    metrics = version["metrics"]
    assert metrics["score"] == approx(expected) == metrics["scores"][score]
    assert metrics["log_likelihood"] == approx(-5.274601)


@pytest.mark.storage
def test_a_start_is_climbed_from_and_its_nodes_are_kept(api, six):
    start = {"nodes": [{"name": "f", "states": ["True", "False", "?!"]}], "edges": [["e", "d"]]}
    version = api.fit(six, "structure", algorithm="hill_climb", graph=start, restarts=2)
    assert ("e", "d") in version.edges
    assert version.nodes["f"]["states"] == ["True", "False", "?!"]
    again = api.fit(six, "structure", algorithm="tabu", graph=version.reference)
    assert again["fit"]["trace"][0] == approx(version["metrics"]["score"])


def test_bootstrap_gives_confidence_direction_and_an_averaged_graph(api, six):
    fit = api.fit(six, "structure", algorithm="exact", bootstrap=8)["fit"]
    sure = {"".join(sorted(e["edge"])): e for e in fit["edge_confidence"] if e["p"] > 0.5}
    assert (sure.keys(), fit["replicates"]) == ({"ac", "bc", "de"}, 8)
    assert sure["ac"] == {"edge": ["a", "c"], "p": 1, "direction": approx(1, abs=0.2)}
    assert sure["de"]["direction"] < 0.7
    averaged = api.fit(six, "mle", graph=fit["averaged_graph"])
    assert (pairs(averaged.edges), len(averaged.nodes)) == (sure.keys(), 6)

    loose = {"algorithm": "hill_climb", "score": "aic", "bootstrap": 8, "min_confidence": 0.1}
    version = api.fit(six, "structure", use_averaged=True, **loose)
    assert version.edges == set(map(tuple, version["fit"]["averaged_graph"]["edges"]))
    assert pairs(version.edges) > sure.keys()


def test_mcmc_gives_the_posterior_of_the_three_graphs_on_two_nodes(api):
    dataset = api.upload(AB)
    graphs = [{"nodes": [{"name": "A"}, {"name": "B"}]}, A_TO_B, {"edges": [["B", "A"]]}]
    k2 = [api.fit(dataset, "mle", graph=graph)["metrics"]["scores"]["k2"] for graph in graphs]
    weights = np.exp(k2) * [1, 0.5, 0.5]
    _, forward, backward = weights / weights.sum()
    options = {"score": "k2", "edge_odds": 0.5, "chains": 3, "kept_graphs": 5}
    fit = api.fit(dataset, "structure", algorithm="mcmc", **options)["fit"]
    posterior = fit["posterior"]
    found = {"".join(entry["edge"]): entry["p"] for entry in posterior["edges"]}
    assert found == approx({"AB": forward, "BA": backward}, abs=0.02)
    assert fit["edge_confidence"][0]["p"] == approx(forward + backward, abs=0.02)
    assert (posterior["chains"], len(posterior["graphs"]), posterior["converged"]) == (3, 5, True)


def test_missing_cells_are_fitted_by_em(api):
    dataset = api.upload(table("A,B a,x a,x b,x a,y b,y b,y ?,y ?,y ?,y"))
    version = api.fit(dataset, "structure", required=A_TO_B["edges"], prior=None)
    assert version.p("A")["a"] == approx(4 / 9, abs=1e-4)
    assert version["metrics"]["log_likelihood"] == approx(-9.547713)
    assert version["metrics"]["rows_used"] == 9
    assert "3 of 9 rows" in warnings(version)["structural_em"]


def experiment(gaps=False):
    """y copies x but for a tenth of the rows, unless it was set to True."""
    x, flips = np.random.default_rng(0).random((2, 600)) < [[0.5], [0.1]]
    done = np.where(np.arange(600) < 200, "y", "none")
    columns = {"x": x.astype(str), "y": np.where(done == "y", True, x ^ flips), "do": done}
    columns["x"][:: 7 if gaps else 10**6][1:] = "?"
    return as_csv(columns), (x ^ flips)[200:][~x[200:]].mean()


@pytest.mark.parametrize("gaps", [False, True])
def test_an_experiment_orients_an_edge_and_leaves_its_target_s_table_alone(api, gaps):
    content, share = experiment(gaps)
    version = api.fit(api.upload(content), "structure", interventions={"column": "do"}, prior=None)
    assert (list(version.nodes), version.edges) == (["x", "y"], {("x", "y")})
    assert version["fit"]["unoriented"] == []
    assert version.p("y", x="False")["True"] == approx(share, abs=0.02 if gaps else 1e-12)
    assert "fitted_on_filled_rows" not in warnings(version)


def test_a_search_is_validated_with_its_weights_and_experiments(api):
    counts = table("x,y,do,n a,u,0,40 a,v,0,4 b,v,0,40 b,u,0,4 a,v,1,30 b,v,1,30 a,u,2,9 b,v,0,9")
    interventions = {"column": "do", "targets": {"1.0": ["Y"], "3": "x"}}
    options = {"weights": "n", "validate": {"folds": 2, "target": "y"}, "algorithm": "exact"}
    version = api.fit(api.upload(counts), "structure", interventions=interventions, **options)
    assert version.row("y", x="a")["count"] == 53
    assert version["metrics"]["validation"]["rows"] == 8
    expected = {"case_matched", "intervention_not_seen", "rows_taken_as_observed"}
    assert warnings(version).keys() >= expected


@pytest.mark.storage
def test_progress_shows_the_best_score_and_a_time_limit_returns_it(api, six):
    endless = {"algorithm": "anneal", "effort": 1000, "time_limit": 1}
    job = ok(api.submit(six, "structure", **endless), 202)
    shown = until(lambda: ok(api.get(f"/jobs/{job['id']}"))["progress"]["objective"])
    version = ok(api.get("/models/{model}/versions/{version}".format(**api.ended(job)["result"])))
    assert version["fit"]["stopped"] == "time_limit"
    assert "time_limit" in warnings(version)
    assert shown in version["fit"]["trace"]
    assert version["metrics"]["score"] >= shown - 1e-6


def test_an_option_of_another_algorithm_is_pointed_out(api, six):
    version = api.fit(six, "structure", algorithm="chow_liu", chains=3)
    assert (
        "`chains` has no effect on the algorithm 'chow_liu'" in warnings(version)["option_unused"]
    )
    version = api.fit(six, "classifier", target=next(iter(version.nodes)), algorithm="tan", k=3)
    assert "`k` has no effect on the algorithm 'tan'" in warnings(version)["option_unused"]


@pytest.mark.storage
def test_the_diff_counts_edges_that_differ_between_equivalence_classes(api):
    dataset, model = api.upload(ABC), new_name()
    for edges in (["AB", "BC"], ["CB", "BA"], ["AB", "CB"]):
        api.fit(dataset, "mle", model=model, graph={"edges": [list(edge) for edge in edges]})
    diffs = [ok(api.get(f"/models/{model}/diff?from=1&to={to}")) for to in (2, 3)]
    assert [(diff["shd"], len(diff["edges"]["reversed"])) for diff in diffs] == [(0, 2), (2, 1)]


@pytest.mark.parametrize("algorithm", ["order", "hill_climb", "pc"])
def test_the_order_of_the_columns_changes_nothing(api, six, algorithm):
    turned = api.upload(as_csv(dict(reversed(collider_and_pair().items()))))
    first, second = (api.fit(each, "structure", algorithm=algorithm) for each in (six, turned))
    assert (first.edges, first["fit"]) == (second.edges, second["fit"])


MIXED = table("Smoker,Cancer,Age,Id y,y,61.5,p n,n,33.2,q y,n,47.9,r")


@pytest.mark.parametrize(
    ("fields", "code", "words"),
    [
        ({"forbidden": [["Smokr", "Cancer"]]}, "unknown_node", "Did you mean 'Smoker'?"),
        ({"tiers": [["Age"], ["Cancr"]]}, "unknown_node", "Did you mean 'Cancer'?"),
        ({"required": [["Id", "Cancer"]], "exclude": ["Id"]}, "unknown_node", "takes no part"),
        (
            {"required": [["Smoker", "Cancer"]], "forbidden": [["smoker", "cancer"]]},
            "conflicting_constraints",
            "also forbidden",
        ),
        (
            {"required": [["Smoker", "Cancer"]], "tiers": [["Cancer"], ["Smoker"]]},
            "conflicting_constraints",
            "from tier 2 back to tier 1",
        ),
        ({"required": [["Smoker", "Cancer"], ["Cancer", "Smoker"]]}, "cycle", "required edges"),
        ({"required": [["Age", "Cancer"]]}, "conflicting_constraints", "no continuous parent"),
        ({"algorithm": "hillclimb"}, "unknown_algorithm", "'hill_climb'"),
        ({"score": "bdeu"}, "unsuitable_score", "'Age'"),
        ({"algorithm": "pc", "test": "g2"}, "unsuitable_test", "'mixed'"),
        ({"algorithm": "pc", "test": "fisher"}, "unknown_test", "'fisher_z'"),
        ({"prior": {"kind": "graph"}}, "unsupported_option", "`bdeu`"),
        ({"use_averaged": True}, "unsupported_option", "`bootstrap`"),
        (
            {"graph": {"nodes": [{"name": "H", "states": [1, 2], "latent": True}]}},
            "unsupported_option",
            "'H' is `latent`",
        ),
        ({"interventions": {"column": "Smokr"}}, "unknown_column", "'Smoker'"),
        ({"interventions": {"column": "Smoker"}}, "no_interventions", "'n', 'y'"),
        ({"interventions": {"column": "Smoker", "targets": {"y": "Ag"}}}, "unknown_node", "'Age'"),
    ],
)
def test_refusals_come_at_submission(api, fields, code, words):
    assert refused(api.submit(api.upload(MIXED), "structure", **fields), words) == code


def test_the_exact_search_refuses_many_variables(api):
    dataset = api.upload(as_csv({f"v{at}": "xyx" for at in range(23)}))
    answer = api.submit(dataset, "structure", algorithm="exact")
    assert refused(answer, "at most 22", "23") == "too_many_variables"


@pytest.mark.public_data
def test_bnlearn_s_scores_and_test_on_its_discrete_table(api):
    dataset = public(api, "bnlearn-learning.test.csv")
    edges = ["AB", "AD", "CD", "BE", "FE"]
    version = api.fit(dataset, "structure", score="bdeu", tiers=[["A"], ["B"]], prior=None)
    assert version.edges == set(map(tuple, edges))
    metrics = version["metrics"]
    expected = {"aic": -23873.131772, "bic": -24006.734233, "k2": -23958.695338}
    expected |= {"bdeu": -24028.094778, "qnml": -23964.143162}
    assert {name: metrics["scores"][name] for name in expected} == approx(expected, abs=1e-5)
    assert metrics["log_likelihood"] == approx(-23832.131772, abs=1e-5)
    exact = api.fit(dataset, "structure", score="bdeu", algorithm="exact")["metrics"]
    assert (metrics["score"], exact["score"]) == approx([-24028.094778] * 2, abs=1e-5)

    # The G² test of A and E given B has p = .816783.
    three = {"algorithm": "pc", "exclude": ["C", "D", "F"]}
    found = [api.fit(dataset, "structure", alpha=a, **three).edges for a in (0.816782, 0.816784)]
    assert list(map(pairs, found)) == [{"AB", "BE"}, pairs(combinations("ABE", 2))]


@pytest.mark.public_data
@pytest.mark.parametrize("algorithm", ["order", "exact"])
def test_the_bge_optimum_of_bnlearn_s_gaussian_table(api, algorithm):
    dataset = public(api, "bnlearn-gaussian.test.csv")
    version = api.fit(dataset, "structure", score="bge", algorithm=algorithm, prior=None)
    assert pairs(version.edges) == {"AC", "BC", "BD", "AF", "DF", "EF", "FG"}
    metrics, f = version["metrics"], version.row("F")
    assert (metrics["score"], metrics["scores"]["bge"]) == approx([-53258.941618] * 2, abs=1e-5)
    assert version["fit"]["trace"][-1] == approx(metrics["scores"]["bge_standardised"], abs=1e-5)
    assert metrics["log_likelihood"] == approx(-53131.915159, abs=1e-5)
    slopes = {"A": 1.994853, "D": 1.005637, "E": 1.002577, "G": 1.494373}
    assert f["coefficients"] == approx(slopes, abs=1e-6)
    assert f["intercept"] == approx(-0.006047, abs=1e-6)


@pytest.mark.public_data
@pytest.mark.parametrize("algorithm", ["order", "exact"])
def test_experiments_give_every_edge_of_the_sachs_network_its_direction(api, algorithm):
    name = "sachs.interventional.txt"
    header = (DATA / "tables" / name).read_text().splitlines()[0].replace('"', "").split()
    interventions = {"column": "INT", "targets": dict(enumerate(header[:-1], 1))}
    options = {"score": "bdeu", "max_parents": 4, "algorithm": algorithm}
    version = api.fit(public(api, name), "structure", interventions=interventions, **options)
    metrics = version["metrics"]
    assert (metrics["score"], metrics["scores"]["bdeu"]) == approx([-31696.937993] * 2, abs=1e-5)
    text = gzip.decompress((DATA / "benchmark" / "sachs.bif.gz").read_bytes()).decode()
    truth = registry.read(text).network
    known = {(parent, child) for child, its in truth.parents.items() for parent in its}
    assert (len(version.edges), len(known), known - version.edges) == (26, 17, set())


@pytest.mark.public_data
def test_a_raw_mixed_table_with_missing_cells_needs_no_options(api):
    version = api.fit(public(api, "titanic_train.csv"), "structure")
    assert version.nodes.keys().isdisjoint({"PassengerId", "Name"})
    assert len(version.edges) < 2 * len(version.nodes)
    assert {frozenset(("Sex", "Survived")), frozenset(("Age", "Pclass"))} <= set(
        map(frozenset, version.edges)
    )
    assert version["metrics"]["rows_used"] == 891
    assert "179 of 891 rows" in warnings(version)["structural_em"]


@pytest.mark.public_data
def test_alarm_is_uploaded_searched_fitted_and_classified(api):
    name = "bnlearn-alarm.csv.gz"
    dataset = public(api, name)
    searched = api.fit(dataset, "structure")
    assert searched["metrics"]["score"] >= -218632.316 - 1e-3
    fitted = api.fit(dataset, "bayesian", graph=searched.reference)
    assert fitted["metrics"]["bic"] == approx(searched["metrics"]["score"])
    with gzip.open(DATA / "tables" / name, "rt") as file:
        rows = list(csv.DictReader(file))[:300]
    results = fitted.ask("classify", rows=rows, target="HYP")["results"]
    right = [result["label"] == row["HYP"] for result, row in zip(results, rows, strict=True)]
    assert np.mean(right) > 0.9 > np.mean([row["HYP"] == "FALSE" for row in rows])
