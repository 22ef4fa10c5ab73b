"""A fit's figures mean what they say, and what it stores loads again and answers."""

import math
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from pytest import approx

import dagfit
from engine.cpd.registry import FAMILIES
from tests.laws.fits import WAYS, codes, or_refused, table

pytestmark = pytest.mark.filterwarnings("ignore::dagfit.DagfitWarning")


def tied(children, p=0.5):
    def rows(parents):
        given = [{}] if not parents else [{"H": "u"}, {"H": "v"}]
        return {
            "parents": parents,
            "rows": [{"given": g, "p": {"0": 0.5, "1": 0.5}} for g in given],
        }

    prior = {"rows": [{"given": {}, "p": {"u": p, "v": 1 - p}}]}
    nodes = [{"name": "H", "states": ["u", "v"], "latent": True, "cpd": prior}]
    nodes += [{"name": name, "states": ["0", "1"], "cpd": rows(["H"])} for name in children]
    return {"nodes": nodes, "edges": [["H", name] for name in children]}


@pytest.mark.parametrize("p", [0.5, 0.3])
@pytest.mark.parametrize(("method", "fields"), [("em", {}), ("sgd", {"epochs": 60})])
def test_a_start_whose_latent_states_are_tied_is_left(method, fields, p):
    frame = pd.DataFrame([[0, 0, 0], [1, 1, 1]] * 50, columns=[*"XYZ"])
    model = dagfit.fit(frame, method, graph=tied("XYZ", p), **fields)
    assert model.metrics["log_likelihood"] == approx(100 * math.log(0.5), abs=0.05)
    assert [w["node"] for w in model.warnings if w["code"] == "tie_broken"] == ["H"]


def test_equal_gaussians_under_a_latent_class_are_a_tie_too():
    rng = np.random.default_rng(0)
    frame = pd.DataFrame({"x": rng.normal(size=200) + np.resize([-5, 5], 200)})
    graph = tied("")
    rows = [{"given": {"H": state}, "intercept": 0, "sd": 1} for state in "uv"]
    graph["nodes"] += [{"name": "x", "cpd": {"family": "gaussian", "parents": ["H"], "rows": rows}}]
    model = dagfit.fit(frame, "em", graph=graph | {"edges": [["H", "x"]]})
    assert sorted(row["intercept"] for row in model.cpd("x")["rows"]) == approx([-5, 5], abs=0.3)


@pytest.mark.parametrize("way", [way for way in WAYS if way != "classifier"])
def test_in_extreme_units_a_fit_is_refused_or_loads_again_and_answers(way, tmp_path):
    frame = table(30)
    frame = frame.assign(x=frame["x"] * 1e-90, y=frame["y"] * 1e50)
    try:
        model = WAYS[way].fit(frame)
    except dagfit.InvalidInput as refusal:
        assert refusal.code in {"unusable_model", "cannot_update", "out_of_range"}
        return
    model.save(tmp_path / "model.json")
    logs = dagfit.load(tmp_path / "model.json").likelihood(frame[frame["n"] > 0])
    assert np.isfinite(logs).all()


@pytest.mark.parametrize("method", ["mle", "em"])
def test_a_fit_that_could_not_be_read_back_is_refused(method, monkeypatch):
    """No known table gets so far, so a family is made to give a number that no document holds."""
    sound = FAMILIES["gaussian"].estimate

    def estimate(family, *arguments):
        cpd = sound(family, *arguments)
        return replace(cpd, intercept=cpd.intercept + 1e151, sd=cpd.sd * 1e149)

    monkeypatch.setattr(FAMILIES["gaussian"], "estimate", estimate)
    with pytest.raises(dagfit.InvalidInput) as refusal:
        dagfit.fit(table(), method, graph=[("a", "x")])
    assert (refusal.value.code, refusal.value.subject["node"]) == ("unusable_model", "x")


@pytest.mark.parametrize("way", [way for way in WAYS if not way.startswith("update")])
def test_the_reported_likelihood_is_the_one_that_evaluate_gives(way):
    frame = table(40, missing=0.05).dropna(subset=["c", "x"] if way != "drop" else None)
    frame = frame.dropna(subset="y") if way == "regressor" else frame
    if isinstance(model := or_refused(WAYS[way].fit, frame), str):
        return
    evaluated = model.evaluate(frame, weights="n")["log_likelihood"]
    own = model.metrics["log_likelihood"]
    assert own == (None if "likelihood_not_computed" in codes(model) else approx(evaluated))


def test_rows_without_a_label_are_told_apart_from_those_that_were_classified():
    frame = table(missing=0.2).drop(columns="n")
    model = dagfit.fit(frame, "bayesian", graph=[("b", "c")], validate={"target": "c"})
    evaluated = model.evaluate(frame, target="c")
    for found, warnings in (
        (evaluated, evaluated["warnings"]),
        (model.metrics["validation"], model.warnings),
    ):
        assert (found["rows"], found["labelled_rows"]) == (len(frame), frame["c"].count())
        assert "unlabelled_rows" in {warning["code"] for warning in warnings}


def test_a_held_out_likelihood_over_other_bins_than_the_model_s_is_null():
    """x tells so little of c that only all the rows pay for a cut."""
    x = np.arange(80) + 0.5
    frame = pd.DataFrame({"x": x, "c": np.where((x > 40) ^ (x // 1 % 4 == 1), "yes", "no")})

    def validated(bins):
        fields = {"graph": [("c", "x")], "validate": {"folds": 2, "target": "c"}}
        return dagfit.fit(frame, "bayesian", discretize=bins, **fields)

    chosen = validated({"method": "mdl"})
    held_out = chosen.metrics["validation"]
    assert (held_out["log_likelihood"], held_out["by_node"]["x"]) == (None, None)
    assert held_out["by_node"]["c"] < 0 and held_out["accuracy"] > 0
    assert "likelihood_not_comparable" in codes(chosen)
    for bins in ({"cuts": {"x": [40]}}, {"bins": 3}):
        metrics = validated(bins).metrics
        assert metrics["validation"]["log_likelihood"] < metrics["log_likelihood"]
