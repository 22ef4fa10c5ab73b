import numpy as np
import pandas as pd
import pytest
from pytest import approx
from scipy import stats
from scipy.special import expit

import dagfit
from tests.real_tables.tables import fitted, households

pytestmark = pytest.mark.filterwarnings("ignore::dagfit.DagfitWarning")


def inputs(rows, seed=0):
    rng = np.random.default_rng(seed)
    return pd.DataFrame(rng.uniform(-2, 2, (rows, 3)), columns=[*"abc"]), rng


def additive(frame, **node):
    nodes, edges = [{"name": "y", "family": "additive", **node}], [[own, "y"] for own in "abc"]
    return dagfit.fit(frame, "mle", graph={"nodes": nodes, "edges": edges})


def test_curves_a_pair_and_a_varying_spread_are_recovered_and_readable():
    def mean(x):
        return np.sin(2 * x["a"]) + x["b"] * x["c"]

    (frame, rng), new = inputs(2500), inputs(300, 1)[0]
    model = additive(frame.assign(y=rng.normal(mean(frame), 0.3 * np.exp(frame["a"] / 3))))
    found = model.predict_interval(new, target="y")
    assert (found["mean"] - mean(new)).abs().mean() < 0.06
    assert (found["sd"] / (0.3 * np.exp(new["a"] / 3))).between(0.8, 1.25).all()
    own = model.cpd("y")["mean"]
    assert ["b", "c"] in [sorted(pair["parents"]) for pair in own["pairs"]]
    x, y = (np.array(own["curves"]["a"][axis]) for axis in "xy")
    assert np.corrcoef(y[1:-1], np.sin(2 * x[1:-1]))[0, 1] > 0.99
    rows = model.parameters().query("node == 'y' and parameter == 'curve' and parent == 'a'")
    assert rows["value"].tolist() == y.tolist()


def test_a_written_node_is_the_sum_of_its_curves():
    normal = {"family": "gaussian", "rows": [{"intercept": 0, "sd": 1}]}
    score = {"intercept": 0.5, "curves": {"x": {"x": [-1, 0, 2], "y": [1, -1, 3]}}}
    cpd = {"family": "additive", "parents": ["x"], "scores": {"yes": score}}
    nodes = [{"name": "x", "cpd": normal}, {"name": "y", "states": ["no", "yes"], "cpd": cpd}]
    model = dagfit.load({"nodes": nodes, "edges": [["x", "y"]]})
    found = model.predict_proba(pd.DataFrame({"x": [-2, -0.5, 1, 3]}), target="y")["yes"]
    assert found.to_numpy() == approx(expit(0.5 + np.array([3, 0, 1, 5])))


def test_an_ordered_label_has_one_curve_and_thresholds():
    frame, rng = inputs(3000)
    states = ["low", "middle", "high"]
    levels = np.digitize(frame["a"] ** 2 + rng.logistic(size=3000), [0.5, 2.5])
    model = additive(frame.assign(y=np.array(states)[levels]), states=states, ordered=True)
    assert np.diff(model.cpd("y")["thresholds"]) == approx([2], abs=0.2)
    p = model.predict_proba(frame[:200], target="y")
    assert (p["low"] - expit(0.5 - frame["a"][:200] ** 2)).abs().mean() < 0.03


def test_a_regressor_s_intervals_cover_and_its_figures_are_their_definitions():
    model, new = fitted("regressor"), households(1500, seed=1, missing=0.1).dropna(subset="income")
    found, truth = model.predict_interval(new, quantiles=[0.05, 0.5]), new["income"]
    covered = truth.between(found["low"], found["high"]).mean()
    assert 0.86 < covered < 0.94 and found["low"].min() > 0
    assert found[["quantile(0.05)", "quantile(0.5)"]].to_numpy() == approx(found[["low", "median"]])
    errors, figures = found["mean"] - truth, model.evaluate(new)
    expected = {
        "rmse": np.sqrt((errors**2).mean()),
        "mae": errors.abs().mean(),
        "r2": 1 - (errors**2).mean() / truth.var(ddof=0),
        "coverage": covered,
    }
    assert {name: figures[name] for name in expected} == approx(expected, rel=0.02)


def test_crps_is_the_normal_s_closed_form():
    frame = households()
    model = dagfit.fit(frame, "mle", graph=[("age", "income")])
    found = model.predict_interval(frame, target="income")
    z = (frame["income"] - found["mean"]) / found["sd"]
    each = z * (2 * stats.norm.cdf(z) - 1) + 2 * stats.norm.pdf(z) - 1 / np.sqrt(np.pi)
    crps = model.evaluate(frame, target="income")["crps"]
    assert crps == approx((found["sd"] * each).mean(), rel=0.01)


def test_a_target_of_mostly_zeros_has_a_point_mass():
    model = dagfit.fit(households(), "regressor", target="savings", validate={"holdout": 0.3})
    found = model.predict_interval(households(50, seed=1))
    assert (found["low"] == 0).all() and (found["median"] == 0).all() and (found["high"] > 0).all()
    assert model.metrics["validation"]["coverage"] > 0.85


def test_a_label_is_no_regressor_s_target_and_a_number_no_classifier_s():
    with pytest.raises(dagfit.InvalidInput, match="classifier"):
        dagfit.fit(households(), "regressor", target="area")
    with pytest.raises(dagfit.InvalidInput, match="predict"):
        fitted("regressor").classify([{"age": 30}])


def test_an_explanation_of_a_fixed_class_does_not_turn_with_the_label():
    model, rows = fitted("classifier"), households(30, seed=1)
    signs = np.where(model.predict(rows) == "yes", 1, -1)[:, None]
    fixed = model.explain(rows, explain_class="yes")
    assert set(fixed) == set(rows) - {"owns"} and len(set(signs.flat)) == 2
    assert fixed.to_numpy() == approx(signs * model.explain(rows).to_numpy())
    assert np.corrcoef(fixed["age"], rows["age"])[0, 1] > 0.5


@pytest.mark.parametrize("values", [(0, 1), (0, 10.5), (-3, 7)])
def test_a_target_of_two_values_gets_its_mean(values):
    frame, rng = inputs(400)
    frame["y"] = np.where(frame["a"] + rng.logistic(size=400) / 4 > 0, values[1], values[0])
    model = dagfit.fit(frame, "regressor", target="y")
    found = model.predict(pd.DataFrame({"a": [-1.8, 1.8], "b": 0, "c": 0}))
    assert found.tolist() == approx(values, abs=0.03 * np.ptp(values))
    assert set(model.sample(500)["y"]) == set(values)


def test_an_exact_function_beside_a_point_mass_is_no_point_mass():
    frame, _ = inputs(400)
    frame["y"] = np.where(frame["b"] > 0, 10 + 2 * frame["a"], 0)
    model = dagfit.fit(frame, "regressor", target="y")
    found = model.predict(pd.DataFrame({"a": [-1, 1, 1], "b": [1.5, 1.5, -1.5], "c": 0}))
    assert found.tolist() == approx([8, 12, 0], abs=0.3)


@pytest.mark.parametrize("node", [{}, {"transform": "log"}])
@pytest.mark.parametrize("name", ["income", "savings"])
def test_sgd_on_a_number_ends_near_the_best_fit(name, node):
    nodes = [{"name": name, "family": "additive"} | node]
    graph = {"nodes": nodes, "edges": [["age", name], ["area", name]]}
    best, found = (dagfit.fit(households(), method, graph=graph) for method in ("mle", "sgd"))
    assert found.metrics["log_likelihood"] == approx(best.metrics["log_likelihood"], abs=15)
    assert "unseen_configuration" not in {warning["code"] for warning in best.warnings}


def test_an_update_keeps_a_stated_scale():
    model = dagfit.fit(households(200), "regressor", target="income", scale="linear")
    found = model.update(households(200, seed=1)).predict_interval(households(20, seed=2))
    own = found[found["low"] > 0]
    assert len(own) and (own["low"] + own["high"]).to_numpy() == approx(2 * own["median"])
