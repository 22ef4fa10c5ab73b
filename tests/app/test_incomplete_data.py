"""EM and SGD: missing cells, latent nodes, and cells that are not missing at random."""

from itertools import pairwise

import numpy as np
import pytest
from pytest import approx

from tests.app.examples import A_TO_B, CANDIES, CANDY_COUNTS, TWO_BAGS, mixture, node
from tests.app.service import refused, table, warnings
from tests.public_data import DATA

GAPS = table("A,B a,x a,x b,x a,y b,y b,y ?,y ?,y ?,y")


def climbs(version):
    return all(b >= a - 1e-9 * abs(a) for a, b in pairwise(version["fit"]["trace"]))


def test_em_takes_the_textbooks_steps(api):
    dataset = api.upload(CANDIES)
    one = api.fit(dataset, "em", graph=TWO_BAGS, max_iterations=1)
    assert one["fit"]["trace"] == approx([-2044.260365, -2021.026239])
    assert one.p("Bag")["1"] == approx(0.612431, abs=1e-6)
    looks = [("Flavor", "cherry"), ("Wrapper", "red"), ("Hole", "yes")]
    found = [one.p(name, Bag=bag)[state] for bag in "12" for name, state in looks]
    expected = [0.668408, 0.648312, 0.655848, 0.388695, 0.381748, 0.382741]
    assert found == approx(expected, abs=1e-6)
    ten = api.fit(dataset, "em", graph=TWO_BAGS, max_iterations=10)
    assert ten["metrics"]["log_likelihood"] == approx(-1982.017785)
    assert ten["fit"]["stopped"] == "max_iterations"
    assert "not_converged" in warnings(ten)


def test_weights_are_repeats_in_em(api):
    counted = "Flavor,Wrapper,Hole,n\n" + "".join(f"{row},{n}\n" for row, n in CANDY_COUNTS)
    version = api.fit(api.upload(counted), "em", graph=TWO_BAGS, max_iterations=10, weights="n")
    assert version["metrics"]["log_likelihood"] == approx(-1982.017785)


def test_em_drops_no_row(api):
    version = api.fit(api.upload(GAPS), "em", graph=A_TO_B)
    found = version.p("A")["a"], version.p("B", A="a")["x"], version.p("B", A="b")["x"]
    assert found == approx((4 / 9, 1 / 2, 1 / 5), abs=1e-5)
    assert version["metrics"]["log_likelihood"] == approx(-9.547713)
    assert (version["fit"]["stopped"], version["metrics"]["rows_used"]) == ("converged", 9)


@pytest.mark.parametrize("seed", range(3))
def test_em_leaves_a_symmetric_start_and_repeats_itself(api, seed):
    dataset = api.upload(table("X,Y,Z 0,0,0 0,0,0 0,0,0 1,1,1"))
    first, again = (api.fit(dataset, "em", graph=mixture("XYZ"), seed=seed) for _ in range(2))
    assert first["metrics"]["log_likelihood"] == approx(-2.249341, abs=1e-6)
    assert first["network"] == again["network"]


def test_a_prior_is_added_to_the_expected_counts(api):
    version = api.fit(api.upload(GAPS), "em", graph=A_TO_B, prior={"kind": "uniform", "alpha": 2})
    row = version.row("A")
    assert row["p"]["a"] == approx((row["counts"]["a"] + 2) / 13)
    assert climbs(version)


@pytest.mark.public_data
def test_old_faithful_is_a_mixture(api):
    dataset = api.upload((DATA / "tables" / "faithful.csv").read_bytes())
    alone = api.fit(dataset, "em", graph=mixture(["waiting"]))
    assert alone["metrics"]["log_likelihood"] == approx(-1034.00175, abs=1e-4)
    means = sorted(row["intercept"] for row in alone.nodes["waiting"]["cpd"]["rows"])
    assert means == approx([54.615, 80.091], abs=1e-3)
    graph = mixture(["waiting", "eruptions"], edges=[["eruptions", "waiting"]])
    both = api.fit(dataset, "em", graph=graph)
    assert both["metrics"]["log_likelihood"] == approx(-1130.26396, abs=1e-4)
    assert climbs(alone) and climbs(both)


def test_a_component_on_one_value_meets_the_variance_floor(api):
    dataset = api.upload(table("X 0.5 0.5 0.5 0.5 3.1 4.2 5.3 6.4"))
    version = api.fit(dataset, "em", graph=mixture(["X"]))
    assert "variance_floor" in warnings(version)
    assert min(row["sd"] for row in version.nodes["X"]["cpd"]["rows"]) > 0


def test_missing_numbers_give_the_closed_form(api):
    """With Y always seen, the likelihood factors as p(Y) p(X | Y)."""
    rng = np.random.default_rng(0)
    x = rng.normal(3, 2, 300)
    y = 1 + x + rng.normal(size=300)
    seen = y < 5
    cells = [f"{a if shown else ''},{b}" for a, b, shown in zip(x, y, seen, strict=True)]
    version = api.fit(api.upload("\n".join(["X,Y", *cells])), "em", graph={"edges": [["X", "Y"]]})
    line = np.polyfit(y[seen], x[seen], 1)
    variance = np.var(x[seen] - np.polyval(line, y[seen])) + line[0] ** 2 * y.var()
    found = version.row("X")["intercept"], version.row("X")["sd"] ** 2
    assert found == approx((np.polyval(line, y.mean()), variance), rel=1e-4)
    assert climbs(version)


@pytest.mark.parametrize("family", ["logistic", "noisy_or", "neural"])
def test_em_climbs_with_compact_families(api, family):
    rng = np.random.default_rng(1)
    causes = rng.random((300, 3)) < 0.4
    effect = rng.random(300) < 1 - 0.9 * 0.3 ** causes.sum(1)
    cells = np.column_stack([causes, effect]).astype(int).astype(str)
    cells[rng.random(cells.shape) < 0.2] = "?"
    graph = {"nodes": [{"name": "Y", "family": family}], "edges": [[x, "Y"] for x in "ABC"]}
    dataset = api.upload("\n".join(["A,B,C,Y", *map(",".join, cells)]))
    version = api.fit(dataset, "em", graph=graph, max_iterations=20)
    assert climbs(version)
    rows = [dict.fromkeys("ABC", 0), dict.fromkeys("ABC", 1)]
    none, every = version.ask("classify", target="Y", rows=rows)["results"]
    assert none["probabilities"]["1"] < 0.3 < 0.8 < every["probabilities"]["1"]


def test_an_indicator_recovers_a_rate_that_plain_em_gets_wrong(api):
    """Half are ill, but 60% of the ill and 10% of the well do not say. A test tells of illness."""
    rows = "ill,+,160 ill,-,40 well,+,45 well,-,405 ?,+,245 ?,-,105"
    dataset, edges = api.upload(table(f"Health,Test,n {rows}")), [["Health", "Test"]]
    plain = api.fit(dataset, "em", graph={"edges": edges}, weights="n")
    assert plain.p("Health")["ill"] < 0.42
    graph = {
        "nodes": [{"name": "Told", "missingness_of": "Health"}],
        "edges": [*edges, ["Health", "Told"]],
    }
    version = api.fit(dataset, "em", graph=graph, weights="n")
    assert version.p("Health")["ill"] == approx(0.5, abs=1e-3)
    assert version.p("Told", Health="ill")["missing"] == approx(0.6, abs=1e-3)


def test_a_fixed_node_stays_through_em(api):
    graph = {"nodes": [node("A", ["a", "b"], rows=[(0.9, 0.1)], fixed=True)]} | A_TO_B
    assert api.fit(api.upload(GAPS), "em", graph=graph).p("A") == {"a": 0.9, "b": 0.1}


def test_em_refuses_what_it_cannot_do_exactly_and_sgd_does_it(api):
    rng = np.random.default_rng(2)
    x = rng.normal(size=3000)
    y = rng.random(3000) < 1 / (1 + np.exp(-2 * x))
    cells = [f"{a if at % 4 else ''},{b}" for at, (a, b) in enumerate(zip(x, y, strict=True))]
    dataset, graph = api.upload("\n".join(["X,Y", *cells])), {"edges": [["X", "Y"]]}
    refused(api.submit(dataset, "em", graph=graph), "'Y'", "'X'", "sgd")
    version = api.fit(dataset, "sgd", graph=graph)
    [result] = version.ask("classify", target="Y", rows=[{"X": 0.5}])["results"]
    assert result["probabilities"]["True"] == approx(1 / (1 + np.exp(-1)), abs=0.04)


@pytest.mark.public_data
def test_sgd_ends_near_em_on_alarm(api):
    alarm = api.imported((DATA / "benchmark" / "alarm.bif.gz").read_bytes())
    head, *lines = alarm.csv("sample", n=10_000).splitlines()
    cells = np.array([line.split(",") for line in lines])
    cells[np.random.default_rng(0).random(cells.shape) < 0.2] = ""
    training = api.upload("\n".join([head, *map(",".join, cells)]))
    held_out = api.upload(alarm.csv("sample", n=10_000, seed=1))
    fields = {"graph": {"edges": sorted(alarm.edges)}, "prior": {"kind": "bdeu", "ess": 1}}

    def figure(method, **more):
        version = api.fit(training, method, **fields, **more)
        return version.ask("evaluate", dataset=held_out)["log_likelihood"]

    best = figure("em")
    assert figure("sgd") == approx(best, rel=0.005)
    assert figure("sgd", samples=64) == approx(best, rel=0.005)
