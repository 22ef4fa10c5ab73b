"""What weights mean: counts of cases, or ratios with the evidence of their effective size."""

import numpy as np
import pandas as pd
import pytest
from pytest import approx

import dagfit
from tests.laws.fits import codes, copies, table

pytestmark = pytest.mark.filterwarnings("ignore::dagfit.DagfitWarning")

SAMPLING = {"weights": "n", "weight_kind": "sampling"}
TESTS = pd.DataFrame(
    {"test": ["pos", "pos", "neg", "neg"], "ill": ["yes", "no"] * 2, "n": [90, 10, 10, 90]}
)


def test_a_table_of_counts_is_validated_as_its_cases():
    fields = {"target": "ill", "algorithm": "naive_bayes", "validate": {"folds": 2}}
    model = dagfit.fit(TESTS, "classifier", weights="n", **fields)
    assert model.metrics["validation"]["accuracy"] == approx(0.9)


def test_a_table_of_counts_gets_the_prior_that_its_cases_would():
    prior = {"kind": "uniform", "alpha": "auto"}
    model = dagfit.fit(TESTS, "bayesian", graph=[("ill", "test")], weights="n", prior=prior)
    assert model.query(["test"], {"ill": "yes"})["marginals"]["test"]["pos"] == approx(
        0.89, abs=0.02
    )


@pytest.mark.parametrize("weight", [1 / 300, 1e-200, 2500])
def test_equal_sampling_weights_are_no_weights_and_as_counts_they_are_doubted(weight):
    frame = pd.DataFrame(np.random.default_rng(0).choice(["u", "v"], (300, 4)), columns=[*"abcd"])
    plain, sampled = dagfit.fit(frame), dagfit.fit(frame.assign(n=weight), **SAMPLING)
    assert (sampled.edges, sampled.metrics, sampled.warnings) == ([], plain.metrics, [])
    doubted = dagfit.fit(frame.assign(n=weight), weights="n")
    assert {"code": "weights_as_counts", "option": "weight_kind"}.items() <= doubted.warnings[
        0
    ].items()
    confirmed = dagfit.fit(frame.assign(n=weight), weights="n", weight_kind="frequency")
    assert "weights_as_counts" not in codes(confirmed)


def test_sampling_weights_give_the_weighted_estimate_and_the_evidence_of_kish_s_size():
    row = dagfit.fit(TESTS[:2], "mle", graph={"nodes": [{"name": "ill"}]}, **SAMPLING).cpd("ill")
    assert row["rows"][0]["p"]["yes"] == approx(0.9)
    assert row["rows"][0]["count"] == approx(100**2 / (90**2 + 10**2))


def test_a_row_with_a_large_sampling_weight_is_never_held_out_from_itself():
    rng = np.random.default_rng(0)
    frame = pd.DataFrame({"key": np.arange(200), "ill": rng.choice(["yes", "no"], 200)})
    frame = frame.assign(n=np.where(frame.index < 30, 1000, 1))
    graph = {"nodes": [{"name": "key", "family": "table"}], "edges": [["key", "ill"]]}
    model = dagfit.fit(frame, "bayesian", graph=graph, validate={"target": "ill"}, **SAMPLING)
    assert model.metrics["validation"]["auc"] == approx(0.5)


def test_a_label_that_only_rows_of_weight_zero_show_is_no_state():
    frame = table(40)
    frame.loc[:1, ["b", "n"]] = "never", 0
    weighted = dagfit.fit(frame, "bayesian", graph=[("a", "b")], weights="n")
    written = dagfit.fit(copies(frame), "bayesian", graph=[("a", "b")])
    assert weighted.cpd("b") == written.cpd("b")
    assert "state_without_weight" in codes(weighted)
    assert weighted.update(frame).cpd("b") == written.update(copies(frame)).cpd("b")
