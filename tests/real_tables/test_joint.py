import numpy as np
import pandas as pd
import pytest
from pytest import approx

import dagfit
from tests.real_tables.tables import fitted, households

pytestmark = pytest.mark.filterwarnings("ignore::dagfit.DagfitWarning")


def test_the_mixture_s_own_plan_equals_the_general_one():
    """A hidden class that is not `auxiliary` is planned like any other node."""
    model, rows = fitted("joint"), households(40, seed=1, missing=0.35)
    document = model.network
    [hidden] = [node for node in document["nodes"] if node.get("latent")]
    del hidden["auxiliary"]
    plain = dagfit.load(document)
    assert model.engine_model.planner.mixture and not plain.engine_model.planner.mixture
    for ask in (
        lambda own: own.likelihood(rows, method="exact"),
        lambda own: own.predict_proba(rows, target="owns", method="exact"),
        lambda own: own.predict_interval(rows, target="savings", method="exact")[["mean", "sd"]],
    ):
        assert ask(model).to_numpy() == approx(ask(plain).to_numpy(), rel=1e-5)


def test_it_reports_what_it_tried_and_beats_a_search_on_new_rows():
    model, new = fitted("joint"), households(1000, seed=1)
    fit = model.document["fit"]
    [chosen] = [own for own in fit["candidates"] if own["chosen"]]
    assert chosen["classes"] == fit["joint"]["classes"] > 1
    searched = dagfit.fit(households(), transform="quantile")
    assert model.likelihood(new).mean() > searched.likelihood(new).mean() + 0.1


def test_other_columns_tell_of_a_tail_that_is_missing():
    x, noise = np.random.default_rng(0).normal(size=(2, 1500))
    frame = pd.DataFrame({"x": np.where(2 * x + noise > 1, np.nan, x), "y": 2 * x + noise})
    mean = dagfit.fit(frame, "joint").query("x")["moments"]["x"]["mean"]
    assert frame["x"].mean() / 2 < mean < 0.1


def test_rows_beyond_the_sample_count_too(monkeypatch):
    monkeypatch.setattr("engine.joint.training._ROWS_TO_FIT", 2000)
    frame = pd.DataFrame({"a": np.resize(["p", "q", "q"], 9000), "b": ["x"] * 8999 + ["y"]})
    p = dagfit.fit(frame, "joint").query()["marginals"]
    assert p["a"]["p"] == approx(1 / 3, abs=1e-3) and p["b"]["y"] == approx(1 / 9000, abs=2e-4)


def test_out_of_time_it_gives_what_it_has_and_says_so():
    model = dagfit.fit(households(), "joint", time_limit=1e-6)
    assert model.document["fit"]["stopped"] == "time_limit"
    assert "time_limit" in {warning["code"] for warning in model.warnings}
    assert np.isfinite(model.likelihood(households(5))).all()


@pytest.mark.parametrize("count", [1, 3])
def test_the_number_of_hidden_classes_is_found_and_each_is_described(count):
    rng = np.random.default_rng(0)
    classes = rng.choice(count, 500, p=[[1], None, [0.5, 0.3, 0.2]][count - 1])
    frame = pd.DataFrame({"x": rng.normal(8 * classes), "noise": rng.normal(size=500)})
    nodes = [{"name": "kind", "latent": True, "states": "auto"}]
    graph = {"nodes": nodes, "edges": [["kind", "x"], ["kind", "noise"]]}
    fit = dagfit.fit(frame, "em", graph=graph).document["fit"]
    best = max(fit["candidates"], key=lambda own: own["bic"])
    assert best["chosen"] and best["states"] == {"kind": count}
    if count > 1:
        profiles = sorted(fit["classes"]["kind"], key=lambda own: -own["share"])
        assert [own["rows"] for own in profiles] == approx(np.bincount(classes), abs=0.5)
        firsts = [own["traits"][0] for own in profiles]
        assert [own["column"] for own in firsts] == ["x"] * 3
        assert [own["in_class"] for own in firsts] == approx([0, 8, 16], abs=0.3)


def test_a_point_mass_survives_the_merging_of_components(monkeypatch):
    monkeypatch.setattr("engine.inference.mixture.plan.MOST_COMPONENTS", 64)
    answer = dagfit.load(fitted("joint").network).query("savings")
    assert answer["masses"]["savings"]["0"] == approx(0.7, abs=0.05)
    assert answer["quantiles"]["savings"]["0.5"] == 0
