"""What every method's intervals obey, on rows with missing cells."""

import json
from functools import cache

import numpy as np
import pytest
from pytest import approx

import dagfit
from benchmarks.coverage import CASES, MIXED, blanked, coverage
from engine.specs.registry import SPECS

pytestmark = pytest.mark.filterwarnings("ignore::dagfit.DagfitWarning")

EDGES = [tuple(edge) for edge in MIXED["edges"]]
WITHOUT_POSTERIOR = {"joint": {}, "regressor": {"target": "C"}}
METHODS = [method for method in SPECS if method not in WITHOUT_POSTERIOR]
OWN_FIELDS = {
    "graph": EDGES,
    "required": EDGES,
    "target": "A",
    "tolerance": 1e-12,
}


@cache
def rows():
    complete = dagfit.load(MIXED).sample(200, seed=0)
    return blanked(complete, np.random.default_rng(0), B=0.2, C=0.7)


def fit(method, frame, **fields):
    own = {name: value for name, value in OWN_FIELDS.items() if name in SPECS[method].model_fields}
    own |= {"algorithm": "naive_bayes"} if "target" in own else {}
    own |= {"base": fit("em", rows())} if method == "update" else {}
    return dagfit.fit(frame, method, intervals=True, **own, **fields)


@cache
def fitted(method):
    return fit(method, rows())


def table(model):
    return model.parameters().set_index(["node", "given", "parameter"]).sort_index()


@pytest.mark.parametrize("method", METHODS)
def test_the_table_and_a_query_agree_and_hold_their_estimates(method):
    model = fitted(method)
    assert model.parameters().eval("low <= value <= high").all()
    evidence = {"A": "y"} | ({"B": 0} if "B" in model.cpd("C")["parents"] else {})
    answer = model.query(["C"], do=evidence, intervals={"draws": 600})
    for name, parameter in ("mean", "intercept"), ("sd", "sd"):
        row = table(model).loc["C", '{"A":"y"}', parameter].squeeze()
        low, high = answer["intervals"]["C"][name]
        assert low <= answer["moments"]["C"][name] <= high
        assert [low, high] == approx([row.low, row.high], abs=0.12 * (high - low))


@pytest.mark.parametrize("method", METHODS)
def test_an_interval_is_no_narrower_than_the_observed_cells_allow(method):
    times = 2 if method == "update" else 1
    for state in "ny":
        seen = times * (rows()["C"].notna() & (rows()["A"] == state)).sum()
        row = table(fitted(method)).loc["C", json.dumps({"A": state}).replace(" ", ""), "sd"]
        assert np.log(row.high / row.low).item() > 0.95 * 2 * 1.96 / np.sqrt(2 * seen)


@pytest.mark.parametrize("method", METHODS)
def test_a_weight_of_k_gives_the_intervals_of_k_copies(method):
    weights = 1 + np.arange(200) % 3
    weighted = fit(method, rows().assign(w=weights), weights="w")
    copied = fit(method, rows().loc[rows().index.repeat(weights)].reset_index(drop=True))
    one, other = (table(model)[["low", "high"]].to_numpy() for model in (weighted, copied))
    assert one == approx(other, abs=2e-3)


@pytest.mark.parametrize("method", [method for method in METHODS if method != "update"])
def test_units_and_origin_change_nothing(method):
    moved = fit(method, rows().assign(B=rows()["B"] * 1e-3, C=rows()["C"] * 1e3 + 1e10))
    one, other = (
        model.query(["C"], intervals={"draws": 20})["intervals"]["C"]
        for model in (fitted(method), moved)
    )
    assert (np.array(other["mean"]) - 1e10) / 1e3 == approx(one["mean"], abs=0.02)
    assert np.array(other["sd"]) / 1e3 == approx(one["sd"], abs=0.02)


@pytest.mark.parametrize("case", ["small", "linear"])
def test_intervals_cover_the_truth_about_as_often_as_they_say(case):
    found = coverage(CASES[case], replicates=25, draws=20)
    assert found.holding == 1
    assert 0.89 <= found.parameters <= 0.99
    assert found.answers >= 0.84


@pytest.mark.parametrize("method", WITHOUT_POSTERIOR)
def test_a_method_without_a_posterior_gives_no_interval(method):
    with pytest.raises(dagfit.InvalidInput, match="no posterior"):
        dagfit.fit(rows(), method, intervals=True, **WITHOUT_POSTERIOR[method])
    model = dagfit.fit(rows(), method, **WITHOUT_POSTERIOR[method])
    assert model.parameters()["low"].isna().all()
    with pytest.raises(dagfit.InvalidInput, match="posterior"):
        model.query("C", intervals=True)


def test_a_classifier_that_is_asked_for_intervals_chooses_among_those_that_have_them():
    model = dagfit.fit(rows(), "classifier", target="A", intervals=True)
    assert model.parameters().eval("low <= value <= high").all()
