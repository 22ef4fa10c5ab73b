"""Columns that are functions of others, mostly one value, or in extreme units."""

import math

import numpy as np
import pandas as pd
import pytest
from pytest import approx

import dagfit
from engine.errors import InvalidInput
from engine.structure.search import ALGORITHMS
from tests.public_data import DATA

pytestmark = pytest.mark.filterwarnings("ignore::dagfit.DagfitWarning")
PRICES = {"basic": 1.5, "plus": 20.5, "top": 300.5}


def pairs(model):
    return {"-".join(sorted(edge)) for edge in model.edges}


def warned(model, code):
    return {w.get("column") or w.get("node") for w in model.warnings if w["code"] == code}


def rows_of(model, name):
    return next(node for node in model.network["nodes"] if node["name"] == name)["cpd"]["rows"]


def sds(model, name):
    return [row["sd"] for row in rows_of(model, name)]


def temperatures(rows=300):
    rng = np.random.default_rng(0)
    c = rng.normal(15, 8, rows)
    return pd.DataFrame({"C": c, "F": 1.8 * c + 32, "Sales": 2 * c + rng.normal(0, 10, rows)})


@pytest.mark.parametrize("missing", [0, 0.2])
def test_a_price_that_the_plan_fixes_is_its_child(missing):
    rng = np.random.default_rng(0)
    frame = pd.DataFrame({"plan": rng.choice([*PRICES], 120)})
    frame["price"] = frame["plan"].map(PRICES).mask(rng.random(120) < missing)
    model = dagfit.fit(frame, "structure")
    assert list(model.edges) == [("plan", "price")]
    assert warned(model, "derived_column") == {"price"}
    assert [row["intercept"] for row in rows_of(model, "price")] == approx([*PRICES.values()])
    assert sds(model, "price") == approx([1e-3 * frame["price"].std(ddof=0)] * 3)
    assert model.metrics["score"] == approx(model.metrics["bic"], abs=0.01)


@pytest.mark.parametrize("missing", [0, 0.15])
@pytest.mark.parametrize("algorithm", ["pc", "order"])
def test_a_copy_in_other_units_takes_no_edge_and_no_confidence(algorithm, missing):
    frame = temperatures()
    frame["F"] = frame["F"].mask(np.random.default_rng(1).random(len(frame)) < missing)
    model = dagfit.fit(frame, "structure", algorithm=algorithm, bootstrap=3)
    assert pairs(model) == {"C-F", "C-Sales"}
    assert warned(model, "derived_column") == {"F"}
    assert [entry["p"] for entry in model.document["fit"]["edge_confidence"]] == [1, 1]
    assert model.metrics["score"] == approx(model.metrics["bic"], abs=0.1)
    assert ["C", "F"] in model.document["fit"]["unoriented"]


@pytest.mark.parametrize(
    "change",
    [lambda f: (f + np.resize([0.02, -0.02], len(f))).round(1), lambda f: np.log(f + 500)],
    ids=["rounded", "monotone"],
)
def test_pc_keeps_an_edge_to_one_of_two_near_copies(change):
    frame = temperatures()
    frame["F"] = change(frame["F"])
    model = dagfit.fit(frame, "structure", algorithm="pc")
    assert pairs(model) in ({"C-F", "C-Sales"}, {"C-F", "F-Sales"})
    assert warned(model, "derived_column") in ({"C"}, {"F"})


def test_pc_keeps_the_child_of_a_logical_function():
    a, b, flip = np.random.default_rng(0).random((3, 600)) < [[0.3], [0.4], [0.1]]
    frame = pd.DataFrame({"a": a, "b": b, "either": a | b, "sign": (a | b) ^ flip})
    model = dagfit.fit(frame, "structure", algorithm="pc")
    assert set(model.edges) == {("a", "either"), ("b", "either"), ("either", "sign")}


@pytest.mark.parametrize(
    ("fields", "expected"),
    [
        ({"tiers": [["F"], ["C", "Sales"]]}, {"C-F", "F-Sales"}),
        ({"required": [["F", "Sales"]]}, {"C-F", "F-Sales"}),
        ({"forbidden": [["C", "Sales"], ["Sales", "C"]]}, {"C-F", "F-Sales"}),
        ({"graph": {"edges": [["Sales", "F"], ["F", "C"]]}}, {"C-F", "C-Sales"}),
        ({"max_parents": 0}, set()),
    ],
)
def test_constraints_come_before_the_choice_among_copies(fields, expected):
    model = dagfit.fit(temperatures(), "structure", **fields)
    assert pairs(model) == expected
    assert len(warned(model, "derived_column")) == 1


def test_functions_that_only_the_graph_shows_are_named():
    rng = np.random.default_rng(0)
    items = rng.integers(2, size=(3, 800))
    frame = pd.DataFrame({f"q{at}": item == 1 for at, item in enumerate(items)})
    frame["passed"] = items.sum(0) >= 2
    frame["x"], frame["age"], frame["units"] = rng.uniform(1, 9, (3, 800))
    frame["ln x"], frame["adult"] = np.log(frame["x"]), frame["age"] > 4
    frame["plan"] = rng.choice([*PRICES], 800)
    frame["bill"] = frame["units"] * frame["plan"].map({"basic": 1, "plus": 2, "top": 4})
    named = warned(dagfit.fit(frame, "structure"), "derived_column")
    groups = [{"passed"}, {"x", "ln x"}, {"adult"}, {"bill", "units"}]
    assert [len(named & group) for group in groups] == [1] * 4
    assert len(named) == 4


def test_a_function_whose_table_outweighs_its_rows_is_still_linked():
    town = np.random.default_rng(0).integers(40, size=200)
    frame = pd.DataFrame({"town": [f"t{t}" for t in town], "county": [f"c{t % 12}" for t in town]})
    assert pairs(dagfit.fit(frame, "structure")) == {"county-town"}


@pytest.mark.parametrize("factor", [0.001, 1e6])
def test_bge_finds_the_same_graph_in_any_units(factor):
    noise = np.random.default_rng(0).normal(size=(200, 4))
    frame = pd.DataFrame(np.column_stack([noise[:, :3].cumsum(1), noise[:, 3]]), columns=[*"abcd"])
    first, second = (dagfit.fit(f, "structure", score="bge") for f in (frame, frame * factor))
    assert pairs(first) == pairs(second) == {"a-b", "b-c"}
    assert second.metrics["score"] == second.metrics["scores"]["bge"]
    shifted = first.metrics["scores"]["bge_standardised"] - 800 * math.log(factor)
    assert second.metrics["scores"]["bge_standardised"] == approx(shifted)


@pytest.mark.parametrize("algorithm", sorted(ALGORITHMS.keys() - {"pc", "fci"}))
def test_a_column_that_is_mostly_zero_buys_no_edge(algorithm):
    rng = np.random.default_rng(0)
    frame = pd.DataFrame({name: rng.choice([*"abc"], 200) for name in "gh"})
    frame["claim"] = rng.exponential(size=200) * (rng.random(200) < 0.05)
    frame["fee"] = rng.normal(50, 5, 200) * ((frame["g"] == "a") & (rng.random(200) < 0.9))
    frame["stray"], frame["twin"] = np.outer([1.5, 7.5], np.arange(200) == 3)
    brief = {"samples": 20} if algorithm == "mcmc" else {}
    model = dagfit.fit(frame, "structure", algorithm=algorithm, **brief)
    assert pairs(model) == {"fee-g"}
    assert warned(model, "mostly_one_value") == {"claim", "fee"}
    assert warned(model, "constant_column") == {"stray", "twin"}


@pytest.mark.parametrize("missing", [0, 5])
@pytest.mark.parametrize("method", ["mle", "em", "sgd"])
def test_a_constant_group_borrows_its_spread_from_the_others(method, missing):
    x = np.concatenate([np.zeros(19), [4.0], np.tile([1.0, 5.0], 20), [np.nan] * missing])
    frame = pd.DataFrame({"g": ["a"] * 19 + ["b"] + ["c"] * 40 + ["a"] * missing, "x": x + 0.5})
    model = dagfit.fit(frame, method, graph={"edges": [["g", "x"]]})
    # The others' variance is 4. It counts as 2 rows beside 18 spare ones, or stands alone.
    assert sds(model, "x") == approx([math.sqrt(4 * 2 / 20), 2, 2], rel=0.02)
    assert warned(model, "variance_floor") == warned(model, "too_few_rows") == {"x"}


def test_min_sd_is_the_spread_of_a_constant_group():
    frame = pd.DataFrame({"g": [*"aaabb"], "x": [0.5, 0.5, 0.5, 1.5, 5.5]})
    graph = {"nodes": [{"name": "x", "min_sd": 0.01}], "edges": [["g", "x"]]}
    assert sds(dagfit.fit(frame, "mle", graph=graph), "x") == approx([0.01, 2])


def test_em_puts_no_floor_under_a_regression_that_is_merely_good():
    rng = np.random.default_rng(0)
    y = rng.normal(size=200) + 1e6 * (np.arange(200) % 2)
    frame = pd.DataFrame(
        {"y": y, "z": np.where(np.arange(200) < 40, np.nan, y + rng.normal(size=200))}
    )
    em, mle = (dagfit.fit(frame, method, graph={"edges": [["y", "z"]]}) for method in ("em", "mle"))
    assert sds(em, "z") == approx(sds(mle, "z"), rel=0.01)


def test_a_configuration_without_rows_is_as_wide_as_the_column():
    plans = pd.Categorical(["basic", "plus"] * 20, categories=[*PRICES])
    price = np.tile([1.5, 20.5], 20) + np.random.default_rng(0).normal(0, 0.01, 40)
    graph = {"nodes": [{"name": "plan", "states": [*PRICES]}], "edges": [["plan", "price"]]}
    model = dagfit.fit(pd.DataFrame({"plan": plans, "price": price}), "bayesian", graph=graph)
    assert sds(model, "price")[2] == approx(price.std())


def test_the_pooled_prior_lends_rows_with_the_common_slope():
    rng = np.random.default_rng(0)
    groups = np.repeat([0, 1], [120, 5])
    x, y = rng.normal(size=(2, 125))
    frame = pd.DataFrame({"g": np.array([*"ab"])[groups], "x": x, "y": y + x})
    graph = {"nodes": [{"name": "y", "prior": "pooled"}], "edges": [["g", "y"], ["x", "y"]]}
    centred = (frame[["x", "y"]] - frame.groupby("g").transform("mean")).to_numpy()
    large, thin = (centred[groups == at].T @ centred[groups == at] for at in (0, 1))
    thin = thin + 30 * (1 - 5 / 100) * (large + thin) / 125
    whole = dagfit.fit(frame, "bayesian", graph=graph)
    updated = dagfit.fit(frame[::2], "bayesian", graph=graph).update(frame[1::2])
    for model in (whole, updated):
        slopes = [row["coefficients"]["x"] for row in rows_of(model, "y")]
        assert slopes == approx([s[0, 1] / s[0, 0] for s in (large, thin)], rel=2e-3)


@pytest.mark.public_data
@pytest.mark.parametrize("seed", range(2))
def test_a_search_on_glass_beats_no_edges_on_held_out_rows(seed):
    glass, fields = DATA / "tables" / "glass.arff", {"validate": {"folds": 3}, "seed": seed}
    found, apart = (dagfit.fit(glass, "structure", max_parents=k, **fields) for k in (None, 0))
    held_out = [model.metrics["validation"]["log_likelihood"] for model in (found, apart)]
    assert held_out[0] > held_out[1]
    assert found.metrics["score"] == approx(found.metrics["bic"])
    assert "Ba" in warned(found, "pooled_regression")
    assert not any(node.get("prior") for node in found.network["nodes"])


@pytest.mark.parametrize("method", ["mle", "bayesian", "em", "structure"])
@pytest.mark.parametrize(
    ("x_unit", "y_unit", "fits"),
    [
        (1e-120, 1, True),
        (1e55, 1e-100, True),
        (1e-125, 1e-125, True),
        (1e55, 1e58, True),
        (1e-152, 1, False),
        (1, 1e-200, False),
        (1e-100, 1e55, False),
    ],
)
def test_extreme_units_are_fitted_rightly_or_refused(method, x_unit, y_unit, fits):
    plain = pd.DataFrame({"X": [1.5, 2.5, 4.5, 7.5], "Y": [1.5, 3.5, 2.5, 9.5]})
    edges = [["X", "Y"]]
    nodes = [{"name": name, "family": "gaussian"} for name in "XY"]
    fields = {"graph": {"nodes": nodes, "edges": edges}}
    fields |= {"required": edges} if method == "structure" else {}
    if not fits:
        with pytest.raises(InvalidInput) as refusal:
            dagfit.fit(plain * [x_unit, y_unit], method, **fields)
        assert refusal.value.code == "out_of_range"
        return
    expected, model = (dagfit.fit(f, method, **fields) for f in (plain, plain * [x_unit, y_unit]))
    (row,), (plain_row,) = rows_of(model, "Y"), rows_of(expected, "Y")
    assert row["coefficients"]["X"] * x_unit / y_unit == approx(plain_row["coefficients"]["X"])
    assert row["sd"] / y_unit == approx(plain_row["sd"])
    assert model.metrics["bic"] + 4 * math.log(x_unit * y_unit) == approx(expected.metrics["bic"])


@pytest.mark.parametrize(("together", "named"), [(3, set()), (20, {"b"})])
def test_coarse_numbers_on_a_line_among_gaps_are_a_copy_only_beyond_chance(together, named):
    a, b = np.random.default_rng(0).integers(6, size=(2, 60)) + 0.5
    a[:together] = b[:together] = np.arange(together) % 6 + 0.5
    a[together::2] = b[together + 1 :: 2] = np.nan
    model = dagfit.fit(pd.DataFrame({"a": a, "b": b}), "structure", algorithm="chow_liu")
    assert warned(model, "derived_column") == named


def test_stray_values_do_not_outvote_the_evidence_in_naive_bayes():
    rng = np.random.default_rng(0)
    ill = np.arange(400) % 2
    frame = pd.DataFrame({"ill": ill, "x": rng.normal(2.5 * ill), "stray": 0.0, "dose": 0.0})
    frame.loc[[0, 2], "stray"] = [3.5, 9.5]
    frame.loc[1:59:2, "dose"] = rng.exponential(size=30)
    model = dagfit.fit(frame, "classifier", target="ill", algorithm="naive_bayes")
    assert pairs(model) == {"ill-x", "dose-ill"}
    assert warned(model, "mostly_one_value") == {"stray", "dose"}


def test_log_loss_holds_a_probability_too_small_for_a_float():
    frame = pd.DataFrame({"y": list("aabb"), "x": [-1.5, 0.5, 99.5, 101.5]})
    model = dagfit.fit(frame, "mle", graph=[("y", "x")])
    figures = model.evaluate([{"y": "b", "x": -0.5}], target="y")
    assert figures["log_loss"] == approx(101**2 / 2)


def test_lines_through_a_few_repeated_points_leave_room_for_another_point():
    rng = np.random.default_rng(0)
    points = pd.DataFrame({"g": np.repeat([*"abcdef"], 2), "x": rng.normal(size=12)})
    points["y"] = rng.normal(size=12)
    frame = points.loc[points.index.repeat([150, 1, 150, 1, 60, 60, 60, 60, 1, 1, 30, 1])]
    model = dagfit.fit(frame, "structure", required=[("g", "y"), ("x", "y")])
    assert warned(model, "pooled_regression") == {"y"}
    assert min(sds(model, "y")) > 0.01 * frame["y"].std()


@pytest.mark.public_data
def test_a_search_on_monthly_indicators_beats_no_edges_on_held_out_rows():
    bank = pd.read_csv(DATA / "tables" / "bank-additional.csv", sep=";")
    frame = bank.filter(regex=r"\.|euribor|month|contact|day_of_week|poutcome")
    found, apart = (
        dagfit.fit(frame, "structure", max_parents=k, validate={"folds": 3}) for k in (None, 0)
    )
    held_out = [model.metrics["validation"]["log_likelihood"] for model in (found, apart)]
    assert held_out[0] > held_out[1]
    assert found.document["fit"]["trace"][-1] == approx(found.metrics["score"], rel=0.05)


def test_a_search_with_gaps_reports_the_score_of_its_fit_when_a_line_is_exact():
    frame = pd.DataFrame({"x": [3.25, 1.75, 3.25], "y": [np.nan, -1.77, 0.28]})
    metrics = dagfit.fit(frame, "structure", prior=None, required=[("x", "y")]).metrics
    assert metrics["score"] == approx(metrics["scores"]["bic"])
