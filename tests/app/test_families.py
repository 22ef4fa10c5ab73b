"""Gaussian and compact CPDs, from a file to an answer."""

import math

import numpy as np
import pytest
from pytest import approx
from scipy import stats

from tests.app.service import refused, table, warnings
from tests.public_data import DATA

LINE = table("X,Y 0,-1 0,5 4,7 4,13")


def gaussians(*names, edges=(), **more):
    return {"nodes": [{"name": n, "family": "gaussian", **more} for n in names], "edges": [*edges]}


def as_csv(names, *columns):
    rows = (",".join(map(str, row)) for row in zip(*columns, strict=True))
    return "\n".join([",".join(names), *rows])


def test_a_linear_gaussian_and_its_posterior(api):
    version = api.fit(api.upload(LINE), "mle", graph=gaussians("X", "Y", edges=[["X", "Y"]]))
    x, y = version.row("X"), version.row("Y")
    assert (x["intercept"], x["sd"]) == approx((2, 2))
    assert (y["intercept"], y["coefficients"]["X"], y["sd"]) == approx((2, 2, 3))
    assert version.ask("likelihood", rows=[{"X": 2, "Y": 6}])["total"] == approx(-3.629637)
    answer = version.ask("query", targets=["X"], evidence={"Y": 11})
    assert (answer["moments"]["X"], answer["method"]) == (approx({"mean": 3.6, "sd": 1.2}), "exact")
    refused(version.post("likelihood", rows=[{"X": "1,5"}]), "Row 1", "'1,5'", "'X'")


@pytest.mark.public_data
def test_a_gaussian_network_agrees_with_bnlearn(api):
    dataset = api.upload((DATA / "tables" / "bnlearn-gaussian.test.csv").read_bytes())
    edges = [list(edge) for edge in ["AC", "BC", "BD", "AF", "DF", "EF", "GF"]]
    version = api.fit(dataset, "mle", graph={"edges": edges})
    assert version["metrics"]["log_likelihood"] == approx(-53131.915159, abs=1e-5)
    slopes = {"A": 1.994853, "D": 1.005637, "E": 1.002577, "G": 1.494373}
    assert version.row("F")["coefficients"] == approx(slopes, abs=1e-6)
    assert version.row("F")["intercept"] == approx(-0.006047, abs=1e-6)


@pytest.mark.storage
def test_a_huge_mean_costs_no_precision(api):
    noise = np.random.default_rng(0).normal(size=(2, 500)).round(3)
    x, y = 1e9 + noise[0], 1e9 + 2 * noise[0] + noise[1]
    version = api.fit(api.upload(as_csv("XY", x, y)), "mle", graph={"edges": [["X", "Y"]]})
    slope = np.polyfit(x - 1e9, y - 1e9, 1)[0]
    assert version.row("X")["sd"] == approx(noise[0].std(), rel=1e-6)
    assert version.row("Y")["coefficients"]["X"] == approx(slope, rel=1e-6)


@pytest.mark.parametrize(
    ("rows", "parents", "code"),
    [
        ("X,Z,Y 1,2,1.5 2,4,2.1 3,6,3.7 4,8,3.9 5,10,5.2", "XZ", "collinear_parents"),
        ("X,Z,Y 1,7,1.5 2,7,2.1 3,7,3.7 4,7,3.9 5,7,5.2", "XZ", "collinear_parents"),
        ("X,Y 1,2.5 2,2.5 3,2.5 4,2.5", "X", "variance_floor"),
        ("G,Y a,1.5 a,2.5 a,4 b,9", "G", "too_few_rows"),
    ],
)
def test_degenerate_regressions_are_sound_and_say_what_was_assumed(api, rows, parents, code):
    dataset = api.upload(table(rows))
    graph = gaussians(*parents.replace("G", ""), "Y", edges=[[p, "Y"] for p in parents])
    version = api.fit(dataset, "mle", graph=graph)
    assert code in warnings(version)
    assert all(row["sd"] > 0 for row in version.nodes["Y"]["cpd"]["rows"])
    assert math.isfinite(version.ask("likelihood", dataset=dataset)["total"])


def test_a_normal_inverse_gamma_prior_gives_students_interval(api):
    prior = {"intercept": 1, "precision": 2, "shape": 3, "scale": 4}
    version = api.fit(api.upload(LINE), "bayesian", graph=gaussians("Y", prior=prior))
    mean, shape = (2 * 1 + 24) / 6, 3 + 4 / 2
    scale = 4 + (100 + 2 * 4 / 6 * (6 - 1) ** 2) / 2
    spread = math.sqrt(scale / shape / 6)
    assert version.row("Y")["intercept"] == approx(mean)
    expected = stats.t.interval(0.95, 2 * shape, mean, spread)
    assert version.row("Y")["interval"]["intercept"] == approx(expected)


@pytest.mark.public_data
def test_a_logistic_node_agrees_with_glm(api):
    dataset = api.upload((DATA / "tables" / "titanic_train.csv").read_bytes())
    parents = ["Sex", "Pclass", "Fare"]
    graph = {
        "nodes": [{"name": "Survived", "family": "logistic"}],
        "edges": [[parent, "Survived"] for parent in parents],
    }
    version = api.fit(dataset, "mle", graph=graph)
    row = {"Sex": "female", "Pclass": 3, "Fare": 10}
    [result] = version.ask("classify", target="Survived", rows=[row])["results"]
    assert result["probabilities"]["1"] == approx(0.592758, abs=1e-6)
    assert version.ask("evaluate", dataset=dataset)["by_node"]["Survived"] == approx(-413.060105)
    [unsure] = version.ask("classify", target="Survived", rows=[{"Sex": "male"}])["results"]
    assert unsure["method"] == "likelihood_weighting"
    assert 0 < unsure["standard_error"]["1"] < 0.01


@pytest.fixture(scope="module")
def forty_causes(api):
    rng = np.random.default_rng(0)
    causes = rng.random((40, 4000)) < 0.05
    effect = rng.random(4000) < 1 - 0.95 * 0.5 ** causes.sum(0)
    names = [f"C{i}" for i in range(40)]
    return names, api.upload(as_csv([*names, "Y"], *causes.astype(int), effect.astype(int)))


@pytest.mark.parametrize("family", ["logistic", "noisy_or", "neural"])
def test_forty_parents_fit(api, forty_causes, family):
    names, dataset = forty_causes
    graph = {"nodes": [{"name": "Y", "family": family}], "edges": [[n, "Y"] for n in names]}
    version = api.fit(dataset, "mle", graph=graph)
    assert version["metrics"]["parameters"] < 1000
    figures = version.ask("evaluate", dataset=dataset, target="Y")
    assert figures["log_loss"] < 0.58


def test_a_wide_noisy_or_stays_exact(api, forty_causes):
    names, dataset = forty_causes
    graph = {"nodes": [{"name": "Y", "family": "noisy_or"}], "edges": [[n, "Y"] for n in names]}
    version = api.fit(dataset, "mle", graph=graph)
    nothing = dict.fromkeys(names, 0)
    rows = [nothing, *(nothing | {name: 1} for name in names)]
    results = version.ask("classify", target="Y", rows=rows)["results"]
    quiet, *each = (result["probabilities"]["0"] for result in results)
    expected = quiet * math.prod(
        version.p(name)["0"] + version.p(name)["1"] * own / quiet
        for name, own in zip(names, each, strict=True)
    )
    answer = version.ask("query", targets=["Y"])
    assert (answer["marginals"]["Y"]["0"], answer["method"]) == (approx(expected), "exact")
