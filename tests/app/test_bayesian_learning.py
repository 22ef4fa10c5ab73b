"""Updates, credible intervals, hypotheses, and held-out likelihood."""

import math

import numpy as np
import pytest
from pytest import approx

from tests.app.examples import A_TO_B, AB, STUDENT, network, node
from tests.app.service import refused, table, warnings

pytestmark = pytest.mark.storage

FLAVOR = {"nodes": [{"name": "Flavor", "states": ["cherry", "lime"]}]}


def candies(api, cherries, limes):
    return api.upload("Flavor\n" + "cherry\n" * cherries + "lime\n" * limes)


def test_an_update_equals_one_fit_on_all_rows(api):
    first = api.fit(candies(api, 2, 0), "bayesian", graph=FLAVOR)
    second = api.fit(candies(api, 27, 9), "update", model=first["model"], base=1)
    whole = api.fit(candies(api, 29, 9), "bayesian", graph=FLAVOR)
    assert second["version"] == 2
    assert second["network"] == whole["network"]
    assert second.row("Flavor")["alpha"] == {"cherry": 30, "lime": 10}
    assert second.row("Flavor")["interval"]["cherry"] == approx([0.606738, 0.869623], abs=1e-6)


def test_an_update_of_gaussians_equals_one_fit(api):
    rng = np.random.default_rng(0)
    rows = [f"{'ab'[i % 2]},{x},{1e6 + x + e}" for i, (x, e) in enumerate(rng.normal(size=(60, 2)))]
    early, late, both = (
        api.upload("\n".join(["G,X,Y", *part])) for part in (rows[:25], rows[25:], rows)
    )
    graph = {"edges": [["G", "Y"], ["X", "Y"]]}
    updated = api.fit(late, "update", model=api.fit(early, "mle", graph=graph)["model"])
    whole = api.fit(both, "mle", graph=graph)
    for field in "intercept", "coefficients", "sd", "count":
        assert updated.row("Y", G="b")[field] == approx(whole.row("Y", G="b")[field], rel=1e-9)
    assert updated.nodes["X"]["range"] == whole.nodes["X"]["range"]


def test_decay_forgets_rows_and_keeps_the_prior(api):
    first = api.fit(candies(api, 8, 0), "bayesian", graph=FLAVOR)
    second = api.fit(candies(api, 0, 2), "update", model=first["model"], decay=0.25)
    assert second.row("Flavor")["alpha"] == {"cherry": 3, "lime": 3}


def test_an_update_adds_a_new_state_aloud(api):
    first = api.fit(api.upload(AB), "mle", graph=A_TO_B)
    second = api.fit(api.upload(table("A,B c,x")), "update", model=first["model"])
    assert second.p("A") == approx({"a": 3 / 6, "b": 2 / 6, "c": 1 / 6})
    assert second.p("B", A="c") == {"x": 1, "y": 0}
    assert "'c'" in warnings(second)["new_state"]


def test_a_compact_node_cannot_be_updated(api):
    graph = {"nodes": [{"name": "B", "family": "logistic"}]} | A_TO_B
    first = api.fit(dataset := api.upload(AB), "mle", graph=graph)
    refused(api.submit(dataset, "update", model=first["model"]), "'B'", "logistic")


def test_a_querys_interval_is_the_posteriors(api):
    version = api.fit(candies(api, 29, 9), "bayesian", graph=FLAVOR)
    answer = version.ask("query", intervals={"draws": 2000})
    assert answer["intervals"]["Flavor"]["cherry"] == approx([0.606738, 0.869623], abs=0.015)


def test_five_bags(api):
    shares, priors = [0, 0.25, 0.5, 0.75, 1], [0.1, 0.2, 0.4, 0.2, 0.1]
    bags = [network(node("Flavor", ["cherry", "lime"], rows=[(1 - p, p)])) for p in shares]
    body = {
        "hypotheses": [
            api.imported(bag).reference | {"prior": prior}
            for bag, prior in zip(bags, priors, strict=True)
        ],
        "rows": [{"Flavor": "lime"}] * 3,
        "predict": {"target": "Flavor", "evidence": {}},
        "trace": True,
    }
    answer = api.post("/compare", json=body).json()
    posterior = [0, 0.013158, 0.210526, 0.355263, 0.421053]
    assert [h["posterior"] for h in answer["hypotheses"]] == approx(posterior, abs=1e-6)
    assert [h["bits"] for h in answer["hypotheses"]][::2] == [
        None,
        approx(3 - math.log2(0.4)),
        approx(-math.log2(0.1)),
    ]
    assert answer["trace"][0] == approx([0, 0.1, 0.4, 0.3, 0.2])
    assert (answer["map"], answer["ml"], len(answer["trace"])) == (4, 4, 3)
    assert answer["prediction"]["bayesian"]["lime"] == approx(0.796053, abs=1e-6)
    assert answer["prediction"]["map"]["lime"] == 1


def test_leaving_one_out_scores_each_row_by_the_others(api):
    version = api.fit(candies(api, 3, 2), "bayesian", graph=FLAVOR, validate={"folds": 5})
    figures = version["metrics"]["validation"]
    expected = 3 * math.log(3 / 6) + 2 * math.log(2 / 6)
    assert (figures["log_likelihood"], figures["by_node"]["Flavor"]) == approx((expected,) * 2)
    held = api.fit(candies(api, 30, 20), "bayesian", graph=FLAVOR, validate={"holdout": 0.2})
    assert (held["metrics"]["validation"]["rows"], held["metrics"]["rows_used"]) == (10, 50)


def test_the_shares_of_nodes_add_up_when_cells_are_missing(api):
    student = api.imported(STUDENT)
    rows = [{"G": "A", "L": "weak", "w": 2}, {"I": "low", "S": "high", "L": "strong", "w": 0.5}]
    figures = student.ask("evaluate", rows=rows, weights="w")
    total = student.ask("likelihood", rows=rows, weights="w")["total"]
    assert (figures["log_likelihood"], sum(figures["by_node"].values())) == approx((total, total))


@pytest.mark.parametrize(("copies", "low", "high"), [(True, 0, 0.1), (False, 3, 1000)])
def test_an_automatic_strength_follows_the_data(api, copies, low, high):
    a, b = np.random.default_rng(0).integers(8, size=(2, 200))
    rows = (f"a{x},b{x if copies else y}" for x, y in zip(a, b, strict=True))
    prior = {"kind": "uniform", "alpha": "auto"}
    version = api.fit(api.upload("\n".join(["A,B", *rows])), "bayesian", graph=A_TO_B, prior=prior)
    assert low <= version["fit"]["prior"]["alpha"] <= high
