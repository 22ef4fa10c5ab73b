import numpy as np
import pandas as pd
import pytest
from pytest import approx
from scipy import stats

import dagfit
from tests.real_tables.tables import households

pytestmark = pytest.mark.filterwarnings("ignore::dagfit.DagfitWarning")

FRAME = households()


def one_column(values, transform):
    graph = {"nodes": [{"name": "x", "transform": transform}]}
    return dagfit.fit(pd.DataFrame({"x": values}), "mle", graph=graph, kinds={"x": "continuous"})


def test_a_logarithm_gives_the_lognormal_in_the_data_s_own_units():
    x = FRAME["income"].to_numpy()
    model, truth = one_column(x, "log"), stats.lognorm(np.log(x).std(), 0, stats.gmean(x))
    assert model.metrics["log_likelihood"] == approx(truth.logpdf(x).sum())
    answer = model.query("x", quantiles=[0.1, 0.99])
    assert answer["moments"]["x"] == approx({"mean": truth.mean(), "sd": truth.std()})
    assert list(answer["quantiles"]["x"].values()) == approx(truth.ppf([0.1, 0.99]))


def test_under_a_logarithm_zero_is_a_point_mass_and_less_is_refused():
    assert list(one_column(FRAME["savings"], "log").query("x")["masses"]["x"]) == ["0"]
    with pytest.raises(dagfit.InvalidInput, match="'x'"):
        one_column(FRAME["savings"] - 1, "log")


@pytest.mark.parametrize("transform", ["quantile", "auto"])
def test_a_density_and_its_point_masses_add_up_to_one(transform):
    model = one_column(FRAME["savings"], transform)
    [(value, mass)] = model.query("x")["masses"]["x"].items()
    assert (value, mass) == ("0", approx((FRAME["savings"] == 0).mean()))
    assert model.likelihood([{"x": 0}])["total"] == approx(np.log(mass))
    grid = np.linspace(-200, 1500, 200_000)
    density = np.exp(model.likelihood(pd.DataFrame({"x": grid})))
    assert mass + np.trapezoid(density, grid) == approx(1, abs=2e-3)


@pytest.mark.parametrize("column", ["savings", "visits", "age", "income"])
@pytest.mark.parametrize("transform", ["quantile", "auto"])
def test_samples_stay_in_the_support_and_have_the_stated_moments(column, transform):
    model, real = one_column(FRAME[column], transform), FRAME[column]
    drawn, answer = model.sample(400_000)["x"], model.query("x", quantiles=[0.01, 0.9])
    assert drawn.min() >= 0 and drawn.dtype == real.dtype
    assert stats.ks_2samp(drawn, real).statistic < 0.06
    moments = answer["moments"]["x"]
    assert (drawn.mean(), drawn.std()) == approx((moments["mean"], moments["sd"]), rel=0.02)
    low, high = answer["quantiles"]["x"].values()
    assert low >= 0 and (drawn < high).mean() - 0.01 < 0.9 < (drawn <= high).mean() + 0.01


def test_values_beyond_the_training_range_are_ever_less_likely():
    model, top = one_column(FRAME["income"], "quantile"), FRAME["income"].max()
    logs = model.likelihood(pd.DataFrame({"x": top * np.array([1.1, 2, 10, 1000])}))
    assert np.isfinite(logs).all() and (np.diff(logs) < 0).all()


def test_inference_through_transforms_is_bayes_rule_on_a_grid():
    nodes = [{"name": "income", "transform": "quantile"}, {"name": "age", "transform": "auto"}]
    graph = {"nodes": nodes, "edges": [["area", "income"], ["income", "age"]]}
    model, grid = dagfit.fit(FRAME, "mle", graph=graph), np.linspace(-60, 400, 100_000)
    p = np.exp(model.likelihood(pd.DataFrame({"income": grid, "age": 30})))
    answer = model.query("income", {"age": 30})
    assert answer["method"] == "exact"
    assert answer["log_evidence"] == approx(np.log(np.trapezoid(p, grid)), abs=1e-3)
    assert answer["moments"]["income"]["mean"] == approx(p @ grid / p.sum(), rel=2e-3)


def test_additive_labels_are_least_squares_on_indicators():
    nodes = [{"name": "income", "additive_labels": ["area", "owns"]}]
    edges = [[parent, "income"] for parent in ("area", "owns", "age")]
    model = dagfit.fit(FRAME, "mle", graph={"nodes": nodes, "edges": edges})
    design = np.column_stack(
        [np.ones(600), FRAME["area"] == "town", FRAME["owns"] == "yes", FRAME["age"]]
    )
    expected = design @ np.linalg.lstsq(design, FRAME["income"])[0]
    assert model.predict(FRAME, target="income").to_numpy() == approx(expected)
    assert (model.parameters()["node"] == "income").sum() == 5


def test_a_search_with_transforms_is_likelier_on_new_rows_and_samples_nothing_negative():
    plain, transformed = dagfit.fit(FRAME), dagfit.fit(FRAME, transform="auto")
    assert "mostly_one_value" not in {warning["code"] for warning in transformed.warnings}
    new = households(seed=1)[["area", "age", "income", "visits", "owns"]]
    assert transformed.likelihood(new).mean() > plain.likelihood(new).mean() + 0.1
    assert (transformed.sample(5000)[["income", "savings"]] >= 0).all().all()


def test_a_range_is_the_truncated_normal_and_a_list_the_sum_of_its_states():
    model = dagfit.fit(FRAME, "mle", graph=[("area", "income"), ("area", "owns")])
    prior = model.query("area")["marginals"]["area"]
    normals = {
        row["given"]["area"]: stats.norm(row["intercept"], row["sd"])
        for row in model.cpd("income")["rows"]
    }
    joint = {state: prior[state] * np.diff(own.cdf([20, 40]))[0] for state, own in normals.items()}
    total, answer = sum(joint.values()), model.query(None, {"income": {"min": 20, "max": 40}})
    assert answer["log_evidence"] == approx(np.log(total), abs=1e-4)
    assert answer["marginals"]["area"]["town"] == approx(joint["town"] / total, abs=1e-4)
    either = model.query("owns", {"area": ["town", "country"]})
    assert either["marginals"]["owns"] == approx(model.query("owns")["marginals"]["owns"])
    with pytest.raises(dagfit.InvalidInput, match="min"):
        model.query("area", {"income": {"min": 2, "max": 1}})


def test_a_binned_node_gives_numbers_from_its_bins():
    model = dagfit.fit(FRAME, "mle", graph=[("area", "income")], discretize={"bins": 4})
    drawn = model.sample(20_000, numbers=True)["income"]
    assert stats.ks_2samp(drawn, FRAME["income"]).statistic < 0.04
    means = model.predict_interval(pd.DataFrame({"area": ["country", "town"]}), target="income")
    assert means["mean"].to_numpy() == approx(FRAME.groupby("area")["income"].mean(), rel=0.1)
    [result] = model.impute([{"area": "town"}], numbers=True, fill="marginal")["results"]
    assert result["row"]["income"] == approx(means["mean"][1])


@pytest.mark.parametrize("evidence", [{}, {"c": "yes"}])
def test_a_sampled_answer_keeps_its_point_mass_out_of_its_density(evidence):
    rng = np.random.default_rng(0)
    x = np.where(rng.random(600) < 0.4, 0, rng.lognormal(3, 0.3, 600))
    rows = pd.DataFrame({"x": x, "c": np.where(rng.logistic(x / 20) > 0.5, "yes", "no")})
    nodes = [{"name": "x", "transform": "log"}, {"name": "c", "family": "logistic"}]
    model = dagfit.fit(rows, "mle", graph={"nodes": nodes, "edges": [["x", "c"]]})
    answer = model.query(["x", "c"][: 2 - len(evidence)], evidence, method="likelihood_weighting")
    drawn = model.sample(20_000).query("c == 'yes'" if evidence else "x >= 0")
    assert (mass := answer["masses"]["x"]["0"]) == approx((drawn["x"] == 0).mean(), abs=0.03)
    curve = answer["density"]["x"]
    assert min(curve["x"]) > 5
    assert np.trapezoid(curve["y"], curve["x"]) == approx(1 - mass, abs=0.02)
