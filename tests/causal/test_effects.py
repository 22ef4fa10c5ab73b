"""Effects of simulated studies, from models and from rows, where options meet."""

import itertools

import numpy as np
import pandas as pd
import pytest
from pytest import approx
from scipy.special import expit

import dagfit
import dagfit_client
from engine.causal.data_based.nuisance import winsorised
from tests.app.service import new_name, ok, refused
from tests.causal.test_known_answers import STONES, STONES_GRAPH
from tests.causal.worlds import World, diagram

pytestmark = pytest.mark.filterwarnings(
    "ignore::dagfit.DagfitWarning", "ignore::dagfit_client.DagfitWarning"
)

GRAPH = [("z", "x"), ("z", "y"), ("x", "y"), ("g", "y")]


def study(rows=1500, seed=0):
    """The effect is 1 + g, and z² confounds it, which a linear model cannot see."""
    rng = np.random.default_rng(seed)
    z, g = rng.normal(size=rows), rng.integers(2, size=rows)
    x = rng.random(rows) < expit(np.minimum(z**2, 3) - 1)
    return pd.DataFrame(
        {"z": z, "g": g, "x": x * 1, "y": x * (1 + g) + 2 * z**2 + rng.normal(size=rows)}
    )


@pytest.fixture(scope="module")
def model():
    return dagfit.fit(study(), "bayesian", graph=GRAPH)


def codes(answer):
    return {own["code"] for own in answer["warnings"]}


def refusal(ask, *arguments, **fields):
    with pytest.raises(dagfit.InvalidInput) as raised:
        ask(*arguments, **fields)
    return raised.value.code


def covers(found, truth):
    return abs(found["effect"] - truth) < 3 * found["standard_error"] < 0.7


def test_rows_mend_a_wrong_functional_form(model):
    assert model.effect("x", "y", draws=20)["effect"] > 3
    found = model.effect("x", "y", study())
    assert covers(found, 1.5) and not found["warnings"]
    assert (
        0.2
        < found["sensitivity"]["robustness_value_of_interval"]
        < found["sensitivity"]["robustness_value"]
        < 1
    )
    assert covers(model.effect("x", "y", study(), given={"g": 1}), 2)
    assert covers(
        model.effect("x", "y", study(), given={"z": {"min": 0}}, population="treated"), 1.5
    )
    assert model.effect("x", "y", study()[::-1]) == found
    assert model.effect("x", "y", study(), values=[1, 0])["effect"] == approx(
        -found["effect"], abs=0.03
    )


def test_weights_are_copies_or_else_keep_their_rows_number(model):
    table = study(400).assign(n=np.arange(400) % 3)
    copies = model.effect("x", "y", table.loc[table.index.repeat(table["n"])].drop(columns="n"))
    assert model.effect("x", "y", table, weights="n") == copies
    plain = model.effect("x", "y", table.drop(columns="n"))
    sampled = model.effect("x", "y", table.assign(n=1000.0), weights="n", weight_kind="sampling")
    assert sampled["interval"] == approx(plain["interval"])


def test_missing_cells(model):
    table, rng = study(3000), np.random.default_rng(1)
    table["y"] = table["y"].mask(rng.random(3000) < 0.6 * table["g"] * table["x"])
    for population in ("all", "treated"):
        found = model.effect("x", "y", table, population=population)
        assert covers(found, 1.5) and "missing_outcomes" in codes(found)
    gappy = model.effect("x", "y", study().mask(rng.random((1500, 4)) < 0.03))
    assert {"rows_dropped", "missing_covariates"} <= codes(gappy)
    assert model.effect("x", "y", study().drop(columns="z"))["identified"] is False


def test_poor_overlap_is_told(model):
    table = study().assign(x=lambda own: own["x"].where(own["z"] < 0.5, 1))
    assert "poor_overlap" in codes(model.effect("x", "y", table))


@pytest.mark.parametrize("mostly_zero", [False, True])
def test_a_skewed_dose(mostly_zero):
    rng = np.random.default_rng(0)
    z, noise, more = rng.normal(size=(3, 2000))
    x = np.exp(1.5 * noise + z / 2) * (rng.random(2000) < (expit(z - 1) if mostly_zero else 1))
    table = pd.DataFrame({"z": z, "x": x, "y": 2 * (x > 0) + np.log1p(x) + z + more / 2})
    found = dagfit.fit(table, "mle", graph=GRAPH[:3]).effect(
        "x", "y", table, values=[0.5 * (not mostly_zero), 2]
    )
    assert covers(found, 2 + np.log(3) if mostly_zero else np.log(2))


@pytest.mark.parametrize(("control", "effect"), [(0, -1), (0.1, 0.9)])
def test_a_small_heap_of_doses_is_not_blended_with_those_around_it(control, effect):
    rng = np.random.default_rng(0)
    z, noise, more = rng.normal(size=(3, 2000))
    x = (z / 2 + noise) * (rng.random(2000) > 0.05)
    table = pd.DataFrame({"z": z, "x": x, "y": x + 2 * (x == 0) + z + more / 2})
    found = dagfit.fit(table, "mle", graph=GRAPH[:3]).effect("x", "y", table, values=[control, 1])
    assert found["effect"] == approx(effect, abs=0.15)


def test_a_curved_response_is_not_flattened_by_the_bands():
    """The values are a trough and a crest, whose bands' own means are 0.13 closer together."""
    rng = np.random.default_rng(0)
    z, noise = rng.normal(size=(2, 1000))
    x = rng.uniform(-2.5, 2.5, 1000) + np.tanh(z) / 2
    table = pd.DataFrame({"z": z, "x": x, "y": 2 * np.sin(np.pi * x / 3) + z + noise / 20})
    found = dagfit.fit(table, "mle", graph=GRAPH[:3]).effect("x", "y", table, values=[-1.5, 1.5])
    assert found["interval"][0] < 4 < found["interval"][1] < found["interval"][0] + 0.05


def dosed(dose, response, values, first_z=None):
    z, noise, more = np.random.default_rng(0).normal(size=(3, 2000))
    x = dose(z / 2 + noise)
    table = pd.DataFrame({"z": z, "x": x, "y": response(x) + z + more / 10})
    if first_z is not None:
        table.loc[0, "z"] = first_z
    return dagfit.fit(table, "mle", graph=GRAPH[:3]).effect("x", "y", table, values=values)


@pytest.mark.parametrize("response", [np.log, np.positive])
def test_a_dose_over_orders_of_magnitude_needs_no_logarithm(response):
    found = dosed(lambda own: np.exp(2 * own), response, [0.1, 20])
    assert found["effect"] == approx(response(20) - response(0.1), abs=0.04)
    assert found["standard_error"] < 0.04


def test_a_kink_widens_the_interval_and_is_told():
    found = dosed(np.positive, lambda x: 3 * abs(x), [0, 1.5])
    assert found["interval"][0] < 4.5 < found["interval"][1] and "sharp_bend" in codes(found)


def test_a_wild_covariate_is_drawn_in_and_told():
    found = dosed(np.positive, np.positive, [0, 1], first_z=99999)
    assert found["effect"] == approx(1, abs=0.04) and found["standard_error"] < 0.04
    assert [own["column"] for own in found["warnings"] if own["code"] == "wild_covariates"] == ["z"]


def test_only_wild_cells_are_drawn_in():
    cells = np.array([*range(41), np.nan, -1e6, 999, 1e9])
    assert winsorised(cells) == approx([*range(41), np.nan, -8, 43.75, 47.5], nan_ok=True, abs=0.5)
    long_tail = np.random.default_rng(0).lognormal(0, 2, 3000)
    assert (winsorised(long_tail) == long_tail).all()


def test_rows_of_experiments_are_no_observations():
    table = study().assign(done=np.resize(["y", "nothing"], 1500))
    table["y"] *= table["done"] != "y"
    found = dagfit.fit(table, "mle", graph=GRAPH, interventions={"column": "done"}).effect(
        "x", "y", table
    )
    assert covers(found, 1.5) and "experiments_left_out" in codes(found)


def test_what_weakens_an_answer_is_told(model):
    binned = dagfit.fit(study(), "mle", graph=GRAPH, discretize={"columns": ["z"]})
    assert "binned_covariates" in codes(binned.effect("x", "y", draws=20))
    rare = model.effect("x", "y", given={"z": {"min": 3.7}}, draws=20)
    assert rare["interval"] is None and "no_interval" in codes(rare)


def test_counts_of_millions():
    model = dagfit.fit(STONES, "mle", graph=STONES_GRAPH, weights="n")
    found = model.effect("Treatment", "Cure", STONES.assign(n=STONES["n"] * 10**4), weights="n")
    assert found["effect"] == approx(0.053671, abs=1e-3) and found["standard_error"] < 1e-3


def test_missing_outcomes_only_widen_bounds():
    model = dagfit.load(World(diagram("xy Ux Uy")).document)
    table = pd.DataFrame({"x": np.arange(40) // 20, "y": np.arange(40) % 2})
    for population in ("all", "treated"):
        whole, gappy = (
            model.effect("x", "y", own, population=population)["bounds"]
            for own in (table, table.assign(y=table["y"].mask(table.index % 4 == 0)))
        )
        assert gappy[0] <= whole[0] < whole[1] <= gappy[1]


def test_a_dose():
    rng = np.random.default_rng(0)
    z = rng.normal(size=2000)
    x = np.cos(2 * z) + rng.normal(size=2000)
    table = pd.DataFrame({"z": z, "x": x, "y": x**2 + 3 * np.cos(2 * z) + rng.normal(size=2000)})
    model = dagfit.fit(table, "mle", graph=GRAPH[:3])
    assert covers(model.effect("x", "y", table, values=[0, 1.5]), 2.25)
    slope = model.cpd("y")["rows"][0]["coefficients"]["x"]
    found = model.effect("x", "y", draws=400)
    assert found["effect"] == approx(slope)
    design = np.column_stack([x, z, np.ones(2000)])
    error = model.cpd("y")["rows"][0]["sd"] * np.linalg.inv(design.T @ design)[0, 0] ** 0.5
    assert np.diff(found["interval"]) == approx(2 * 1.96 * error, rel=0.15)


def test_the_front_door_among_numbers():
    u, x, m, y = np.random.default_rng(0).normal(size=(4, 4000))
    x = x + 2 * (u > 0)
    table = pd.DataFrame({"x": x, "m": 0.5 * x + m, "y": 2 * (0.5 * x + m) + 3 * (u > 0) + y})
    graph = {
        "nodes": [{"name": "u", "latent": True, "states": ["1", "2"]}],
        "edges": [[*e] for e in ("ux", "uy", "xm", "my")],
    }
    fits = [
        dagfit.fit(table, "em", graph=graph, seed=seed, restarts=1, max_iterations=2)
        for seed in (0, 1)
    ]
    first, second = (own.effect("x", "y", values=[0, 1], draws=40) for own in fits)
    assert first == second and first["effect"] == approx(1, abs=0.1)
    assert np.diff(first["interval"]) < 0.3


def test_an_interval_after_missing_cells_is_wider():
    table = STONES.loc[STONES.index.repeat(STONES["n"])].drop(columns="n")
    gappy = table.mask(np.random.default_rng(0).random(table.shape) < 0.3)
    whole, partly = (
        np.diff(
            dagfit.fit(own, "em", graph=STONES_GRAPH, intervals=True).effect(
                "Treatment", "Cure", draws=300
            )["interval"]
        )
        for own in (table, gappy)
    )
    assert 1.15 < partly / whole < 2.2


def test_an_edge_without_a_direction_gives_a_range():
    world = World(diagram("ab bc"), 3)
    model = dagfit.fit(world.rows(10**5), weights="n", prior=None)
    found = model.effect("b", "c", draws=20)
    assert (found["identified"], found["effect"]) == (False, None)
    assert found["bounds"] == approx(sorted([0, world.effect("b", "c")]))
    assert "direction_not_identified" in codes(found)
    settled = dagfit.fit(world.rows(10**5), weights="n", prior=None, tiers=[["a"], ["b", "c"]])
    assert settled.effect("b", "c", draws=20)["effect"] == approx(world.effect("b", "c"))


def test_an_instrument_narrows_the_bounds():
    world = World(diagram("zx xy Ux Uy"))
    world.chances["x"] = np.array([[0.02, 0.1], [0.9, 0.97]]).transpose(
        np.argsort(world.graph.parents["x"])[::-1]
    )
    found = dagfit.load(world.document).effect("x", "y")
    assert found["instruments"] == [{"node": "z", "given": []}]
    assert (
        found["bounds"][0] < world.effect("x", "y") < found["bounds"][1] < found["bounds"][0] + 0.15
    )


def test_what_has_no_meaning_is_refused(model):
    assert refusal(model.effect, "z", "y", given={"x": 1}) == "post_treatment"
    assert (
        refusal(model.effect, "x", "x")
        == refusal(model.effect, "x", "y", values=[1, 1])
        == "invalid_request"
    )
    assert refusal(model.effect, "x", "y", study(12)) == "too_few_rows"
    assert (
        refusal(
            dagfit.fit(STONES, "classifier", target="Cure", algorithm="tan").effect, "Size", "Cure"
        )
        == "no_causal_graph"
    )


@pytest.mark.parametrize("seed", range(5))
def test_counterfactual_bounds_are_the_extremes_over_every_kind_of_case(seed):
    """Given z, a table leaves one share free: that of the cases whose y is 1 either way."""
    world = World(diagram("zx zy xy"), seed)
    found = dagfit.load(world.document).counterfactual({"x": 1, "y": 1}, {"x": 0})
    shares = np.array([1 - world.chances["z"], world.chances["z"]]) * world.chances["x"]
    without, having = ([world.mean("y", {"x": x}, z=z) for z in (0, 1)] for x in (0, 1))
    free = ([max(a + b - 1, 0), min(a, b)] for a, b in zip(without, having, strict=True))
    still = [shares @ both / (shares @ having) for both in itertools.product(*free)]
    assert found["bounds"]["y"]["1"] == approx([min(still), max(still)])
    assert found["causation"]["y"]["necessity"] == approx([1 - max(still), 1 - min(still)])
    unseen = dagfit.load(world.document).counterfactual({"x": 1}, {"x": 0})
    assert unseen["marginals"]["y"]["1"] == approx(world.mean("y", {"x": 0}, x=1))


def test_a_case_keeps_its_noise_through_a_curve_and_a_logarithm():
    rng = np.random.default_rng(0)
    x = rng.uniform(-2, 2, 800)
    table = pd.DataFrame({"x": x, "y": np.exp(np.sin(x) + rng.normal(0, 0.1, 800))})
    nodes = [{"name": "y", "family": "additive", "transform": "log"}]
    model = dagfit.fit(table, "mle", graph={"nodes": nodes, "edges": [["x", "y"]]})
    found = model.counterfactual({"x": 0, "y": 1.1}, {"x": 1})
    assert (found["moments"]["y"], found["method"]) == (
        approx({"mean": 1.1 * np.exp(np.sin(1)), "sd": 0}, rel=0.04),
        "exact",
    )


def test_samples_under_an_intervention():
    model = dagfit.fit(STONES, "mle", graph=STONES_GRAPH, weights="n")
    rows = model.sample(20_000, do={"Treatment": "surgery"})
    assert {*rows["Treatment"]} == {"surgery"} and (rows["Cure"] == "yes").mean() == approx(
        0.8325, abs=0.01
    )


def test_the_service_and_the_client(service, model):
    with dagfit_client.Client(service.url) as client:
        version = client.fit(new_name(), study(), "bayesian", graph={"edges": GRAPH})
        assert version.identify("x", "y")["adjustment"] == [["z"]]
        assert version.effect("x", "y", study())["interval"] == approx(
            model.effect("x", "y", study())["interval"]
        )
        assert version.check_graph(study(seed=1))["consistent"]
        assert version.counterfactual({"x": 1, "y": 2}, {"x": 0})["moments"]["y"]["sd"] > 0
    api, path = service.api, f"/models/{version.model}/diff"
    ok(
        api.post(
            f"/models/{version.model}/versions/1/effect",
            json={"treatment": "x", "outcome": "y", "rows": study(200).to_dict("records")},
        )
    )
    graph = ok(api.post("/graphs", json={"edges": [["x", "z"], ["x", "y"], ["z", "y"]]}), 201)["id"]
    found = ok(api.get(path, params={"graph": graph}))
    assert (found["from"], found["edges"]) == (
        graph,
        {"added": [["g", "y"]], "removed": [], "reversed": [["z", "x"]]},
    )
    back = ok(api.get(path, params={"from": 1, "graph": graph}))
    assert back["edges"] == model.diff([("x", "z"), ("x", "y"), ("z", "y")])["edges"] and back[
        "nodes"
    ]["removed"] == ["g"]
    refused(api.get(path), "from")
