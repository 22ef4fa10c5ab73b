"""Intervals rest on the observed cells, and hold their estimates."""

import json

import numpy as np
import pandas as pd
import pytest
from pytest import approx
from scipy import stats

import dagfit
from engine.errors import InvalidInput
from engine.formats import stored
from engine.learn.posterior import fitted
from engine.model import Model

pytestmark = pytest.mark.filterwarnings("ignore::dagfit.DagfitWarning")

A_TO_B, UNIFORM = [("A", "B")], {"kind": "uniform"}


def counts(**rows):
    """`yn=3` is three rows of A = y and B = n, and `_` is a missing cell."""
    cells = [[None if c == "_" else c for c in row] for row, n in rows.items() for _ in range(n)]
    return pd.DataFrame(cells, columns=["A", "B"])


B_MOSTLY_MISSING = counts(yy=35, yn=15, ny=15, nn=35, y_=450, n_=450)


def asked(model, target="B", **fields):
    answer = model.query([target], **{"intervals": True} | fields)
    return answer["intervals"][target], [warning["code"] for warning in answer["warnings"]]


def refusal(model):
    with pytest.raises(InvalidInput) as refused:
        asked(model)
    assert model.parameters().query("node == 'B'")["low"].isna().all()
    return refused.value.code, refused.value.node


def ends(model):
    return model.parameters()[["low", "high"]].to_numpy()


def em(frame=B_MOSTLY_MISSING, **fields):
    return dagfit.fit(frame, "em", **{"graph": A_TO_B, "prior": UNIFORM} | fields)


@pytest.mark.parametrize(
    "method, fields",
    [
        ("em", {"graph": A_TO_B, "prior": UNIFORM}),
        ("em", {"graph": A_TO_B}),
        ("sgd", {"graph": A_TO_B}),
        ("structure", {"required": A_TO_B}),
    ],
)
def test_a_hundred_observed_cells_of_a_thousand_give_the_width_of_a_hundred(method, fields):
    found, warnings = asked(dagfit.fit(B_MOSTLY_MISSING, method, **fields), intervals={"draws": 20})
    assert found["y"] == approx([0.5 - 0.09, 0.5 + 0.09], abs=0.006)
    assert warnings == []


def test_a_missing_leaf_has_the_beta_posterior_of_its_observed_cells():
    found, _ = asked(em(), evidence={"A": "y"}, intervals={"level": 0.8, "draws": 20})
    assert found["y"] == approx(stats.beta(36, 16).interval(0.8), abs=0.002)


def test_a_missing_parent_ties_the_families_together():
    """The oracle weighs draws from the complete rows' posterior by the other rows' likelihood."""
    model, rng = em(counts(yy=24, yn=6, ny=9, nn=21, _y=300, _n=300)), np.random.default_rng(0)
    a, given_y, given_n = (rng.beta(*ab, 200_000) for ab in [(31, 31), (25, 7), (10, 22)])
    b = a * given_y + (1 - a) * given_n
    weights = (4 * b * (1 - b)) ** 300
    for target, evidence, values in [
        ("B", {}, b),
        ("A", {}, a),
        ("B", {"A": "y"}, given_y),
        ("A", {"B": "y"}, a * given_y / b),
    ]:
        expected = np.quantile(values, [0.025, 0.975], weights=weights, method="inverted_cdf")
        found, _ = asked(model, target, evidence=evidence)
        assert found["y"] == approx(expected, abs=0.06 * np.ptp(expected))


@pytest.mark.parametrize("method", ["em", "bayesian"])
def test_a_regression_has_students_intervals_on_the_rows_that_show_it(method):
    rng = np.random.default_rng(0)
    x = rng.normal(size=200)
    y = np.where(np.arange(200) < 12, 2 * x + rng.normal(size=200), np.nan)
    model = dagfit.fit(pd.DataFrame({"A": x, "B": y}), method, graph=A_TO_B)
    line, [row] = stats.linregress(x[:12], y[:12]), model.cpd("B")["rows"]
    expected = stats.t(10, line.slope, line.stderr).interval(0.95)
    assert row["interval"]["coefficients"]["A"] == approx(expected, 1e-4)
    squares = ((y - line.intercept - line.slope * x)[:12] ** 2).sum()
    assert row["interval"]["sd"][1] == approx(np.sqrt(squares / stats.chi2(10).ppf(0.025)), 1e-4)


def test_many_thin_configurations_leave_an_interval_around_the_true_spread():
    rng = np.random.default_rng(0)
    frame = pd.DataFrame({name: rng.choice(list("abcdef"), 300) for name in "FGH"})
    frame["X"] = rng.normal(size=300)
    frame["Y"] = 16 * frame["X"] + rng.normal(0, 12, 300)
    model = dagfit.fit(frame, "bayesian", graph=[(parent, "Y") for parent in "FGHX"])
    answer = model.query(["Y"], intervals={"draws": 200})
    low, high = answer["intervals"]["Y"]["sd"]
    assert 10 < low <= min(20, answer["moments"]["Y"]["sd"])
    assert max(20, answer["moments"]["Y"]["sd"]) <= high < 45


def test_a_skewed_posterior_still_holds_its_estimate():
    model = dagfit.fit(
        counts(yy=50, nn=50), "bayesian", graph=A_TO_B, prior=UNIFORM | {"alpha": 1e-4}
    )
    assert model.parameters().eval("low <= value <= high").all()
    answer = model.query(["B"], evidence={"A": "y"}, intervals={"draws": 50})
    assert answer["intervals"]["B"]["n"][1] >= answer["marginals"]["B"]["n"] > 0


def test_what_a_latent_node_leaves_open_is_named_and_does_not_blur_the_rest():
    nodes = [{"name": "H", "latent": True, "states": ["0", "1"]}]
    graph = {"nodes": nodes, "edges": [["H", "A"], ["H", "B"]]}
    model = em(counts(yy=350, yn=150, ny=150, nn=350), graph=graph, restarts=2)
    hidden, warnings = asked(model, "H")
    assert warnings == ["not_identified"]
    assert hidden["0"][0] < 0.2 and hidden["0"][1] > 0.8
    seen, warnings = asked(model, "B")
    assert warnings == []
    assert seen["y"] == approx(stats.beta(501, 501).interval(0.95), abs=0.003)


def test_past_its_budget_a_fit_credits_whole_families_and_says_so(monkeypatch):
    monkeypatch.setattr(fitted, "_SPARE_WORK", 0)
    frame = counts(yy=40, yn=10, ny=10, nn=40, _y=10, _n=10)
    _, warnings = asked(model := em(frame), evidence={"A": "y"}, intervals={"draws": 20})
    assert warnings == ["intervals_conservative"]
    assert ends(model) == approx(ends(dagfit.fit(frame, "bayesian", graph=A_TO_B)), abs=0.003)
    assert asked(em(frame, intervals=True))[1] == []
    unfinished = em(frame, max_iterations=1)
    assert ends(unfinished) == approx(ends(dagfit.fit(frame, "bayesian", graph=A_TO_B)))


def test_intervals_can_be_turned_off_or_on():
    assert refusal(em(intervals=False)) == ("no_posterior", "B")
    model = dagfit.fit(B_MOSTLY_MISSING, "mle", graph=A_TO_B, intervals=True)
    assert ends(model)[-1] == approx(stats.beta(35.5, 15.5).interval(0.95))


def test_folds_work_out_no_posterior():
    def steps(**fields):
        phases = []
        em(progress=lambda step: phases.append(step.phase), **fields)
        return phases.count("intervals")

    assert steps(validate={"folds": 2}) == steps() > 0


def test_an_update_carries_its_bases_uncertainty():
    base = em()
    twice = base.update(B_MOSTLY_MISSING, missing="available")
    # The estimate weighs 500 expected rows, which are worth 50, beside 50 real ones.
    sd = np.sqrt(0.21 * (500 * 10 + 50)) / 550
    assert np.ptp(ends(twice)[-1]) == approx(2 * 1.96 * sd, 0.05)
    forgotten = base.update(counts(yy=35, yn=15, ny=15, nn=35), decay=0)
    assert ends(forgotten)[-1] == approx(stats.beta(36, 16).interval(0.95))
    grown = base.update(counts(yx=1, ny=1))
    found, warnings = asked(grown, evidence={"A": "y"}, intervals={"draws": 200})
    assert warnings == ["intervals_conservative"]
    assert np.ptp(found["y"]) == approx(0.25, abs=0.04)


def test_rows_in_which_a_node_was_set_do_not_narrow_its_interval():
    frame = pd.concat([B_MOSTLY_MISSING.assign(done="no"), counts(yy=900).assign(done="B")])
    model = em(frame.reset_index(drop=True), interventions={"column": "done"})
    assert ends(model)[2:] == approx(ends(em())[2:], abs=1e-3)


def test_a_file_keeps_the_posterior_and_a_bare_document_keeps_its_intervals(tmp_path):
    model = em(counts(yy=24, yn=6, ny=9, nn=21, _y=300, _n=300))
    model.save(tmp_path / "model.json")
    own = model.engine_model
    at_rest = dagfit.Model(Model(stored.loads(stored.dumps(own.network)), own.report))
    for again in (at_rest, dagfit.load(tmp_path / "model.json"), dagfit.load(model.export())):
        assert asked(again) == asked(model)
        assert again.network == model.network

    bare = dagfit.load(model.network)
    assert bare.network == model.network
    with pytest.raises(InvalidInput) as refused:
        asked(bare)
    assert refused.value.code == "no_posterior"

    edited = json.loads(model.export())
    edited["nodes"][0]["cpd"]["rows"][0]["p"] = {"y": 0.5, "n": 0.5}
    assert [warning["code"] for warning in dagfit.load(edited).warnings] == ["posterior_dropped"]
    damaged = json.loads(model.export())
    damaged["posterior"]["nodes"]["B"]["joint"]["loadings"] = "AAAAAA=="
    with pytest.raises(InvalidInput) as refused:
        dagfit.load(damaged)
    assert refused.value.subject == {"node": "B", "option": "posterior"}


def as_first_released(model):
    own = model.engine_model
    at_rest = json.loads(stored.dumps(own.network))
    nodes = [{k: v for k, v in node.items() if k != "uncertainty"} for node in at_rest["nodes"]]
    network = stored.loads(json.dumps({"format": 1, "nodes": nodes}).encode())
    return dagfit.Model(Model(network, own.report.model_copy(update={"training": None})))


def test_expected_counts_of_the_first_release_give_no_intervals():
    old = as_first_released(em())
    assert refusal(old) == refusal(old.update(counts(yy=1, nn=1))) == ("no_posterior", "B")
    assert ends(old)[0] == approx(stats.beta(501, 501).interval(0.95))
    decayed = as_first_released(em().update(counts(yy=1, nn=1), decay=0.5))
    assert asked(decayed, intervals={"draws": 20})[1] == ["counts_may_be_expected"]


def test_a_prior_made_of_expected_counts_gives_no_intervals():
    model = dagfit.fit(counts(yy=1, nn=1), "bayesian", graph=em(), prior={"kind": "graph"})
    assert refusal(model) == ("no_posterior", "B")
