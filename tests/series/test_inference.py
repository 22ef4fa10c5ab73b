"""Along a series, every answer is that of the unrolled network."""

import json

import numpy as np
import pandas as pd
import pytest
from pytest import approx
from scipy import optimize, stats

import dagfit
from engine.series.inference import sweep
from tests.series.models import (
    Unrolled,
    figures,
    leaves,
    local_level,
    normal,
    random_model,
    random_rows,
)

pytestmark = pytest.mark.filterwarnings("ignore::dagfit.DagfitWarning")

KINDS = {
    "labels": ({"labels": 3, "numbers": 0}, ""),
    "numbers": ({"labels": 0, "numbers": 3}, ""),
    "numbers below hidden labels": ({"labels": 2, "numbers": 2, "switching": False}, ""),
    "observed labels switch": ({"labels": 2, "numbers": 2}, "ab"),
    "observed numbers carry on": ({"labels": 2, "numbers": 2}, "xy"),
}
exact_cases = pytest.mark.parametrize(("kind", "seed"), [(k, s) for k in KINDS for s in range(6)])


def case(kind, seed, steps=5):
    shape, always = KINDS[kind]
    graph = random_model(seed, **shape)
    return (
        graph,
        dagfit.load(graph),
        random_rows(graph, steps, seed, most_hidden_labels=5, always=always),
    )


def assert_like(result, unrolled, t, tolerance=1e-7):
    for name, found in figures(result).items():
        assert found == approx(unrolled.marginal(t, name), abs=tolerance), (t, name)


@exact_cases
def test_filtering_and_smoothing(kind, seed):
    graph, model, rows = case(kind, seed)
    whole, smoothed, filtered = Unrolled(graph, rows), model.smooth(rows), model.filter(rows)
    assert smoothed["method"] == filtered["method"] == "exact"
    for answer in (
        smoothed["log_likelihood"],
        filtered["log_likelihood"],
        model.likelihood(rows)["total"],
    ):
        assert answer == approx(whole.log_likelihood, abs=1e-9)
    for t in range(len(rows)):
        assert_like(smoothed["results"][t], whole, t)
        assert_like(filtered["results"][t], Unrolled(graph, rows[: t + 1]), t)


@exact_cases
def test_the_decoded_path_is_the_likeliest(kind, seed):
    graph, model, rows = case(kind, seed)
    whole, answer = Unrolled(graph, rows), model.decode(rows)
    found, best = [own["assignment"] for own in answer["results"]], whole.weights.argmax()
    assert {cell: found[cell[0]][cell[1]] for cell in whole.paths[best]} == whole.paths[best]
    assert [found[t][name] for t, name in whole.numbers] == approx(whole.means[best].tolist())
    assert answer["log_probability"] == approx(np.log(whole.weights[best]), abs=1e-9)


@exact_cases
def test_a_state_carries_on_as_the_rows_would(kind, seed):
    _, model, rows = case(kind, seed, steps=9)
    whole, state, results = model.filter(rows), None, []
    for part in (rows[:1], rows[1:2], [], rows[2:6], rows[6:]):
        answer = model.filter(part, state=state)
        state, results = json.loads(json.dumps(answer["state"])), results + answer["results"]
    for own, theirs in zip(results, whole["results"], strict=True):
        assert own["log_likelihood"] == approx(theirs["log_likelihood"], abs=1e-9)
        assert pd.json_normalize(own).iloc[0].to_dict() == approx(
            pd.json_normalize(theirs).iloc[0].to_dict()
        )


@pytest.mark.parametrize(("kind", "seed"), [(k, s) for k in [*KINDS][:3] for s in range(4)])
def test_a_forecast_is_given_all_that_is_known_of_the_future(kind, seed):
    graph, model, rows = case(kind, seed, steps=3)
    known = {name: cell for name, cell in rows[2].items() if cell is not None}
    for future in ([], [{}, known]):
        answer = model.forecast(rows[:2], steps=2, future=future)
        whole = (
            Unrolled(graph, [*rows[:2], *(future or [{}, {}])])
            if future or "a" not in rows[0]
            else None
        )
        if whole is None:
            whole, answer["results"] = Unrolled(graph, [*rows[:2], {}]), answer["results"][:1]
        for ahead, result in enumerate(answer["results"]):
            assert result["step"] == ahead + 1
            assert_like(result, whole, 2 + ahead)


def test_a_forecast_s_interval_is_that_of_the_mixture():
    graph, model, rows = case("numbers below hidden labels", 3, steps=2)
    whole, [result] = Unrolled(graph, [*rows, {}]), model.forecast(rows, level=0.8)["results"]
    at = whole.numbers.index((2, "y"))
    parts = stats.norm(whole.means[:, at], whole.covariances[:, at, at] ** 0.5)
    ends = [
        optimize.brentq(lambda x, p=p: whole.weights @ parts.cdf(x) - p, -50, 50)
        for p in (0.1, 0.9)
    ]
    assert result["intervals"]["y"] == approx(ends)


@pytest.mark.parametrize("kind", KINDS)
def test_drawn_paths_follow_the_posterior(kind):
    graph, model, rows = case(kind, 1)
    whole, results = Unrolled(graph, rows), model.impute(rows, draws=1000)["results"]
    for t, result in enumerate(results):
        for name in result["filled"]:
            drawn, expected = (
                pd.Series([own[name] for own in result["draws"]]),
                whole.marginal(t, name),
            )
            if "mean" in expected:
                assert result["row"][name] == approx(expected["mean"])
                assert [drawn.mean(), drawn.std()] == approx(
                    [*expected.values()], abs=0.13 * expected["sd"]
                )
            else:
                assert {s: (drawn == s).mean() for s in expected} == approx(expected, abs=0.06)


@pytest.mark.parametrize("kind", KINDS)
def test_blocks_change_nothing(kind, monkeypatch):
    _, model, rows = case(kind, 2, steps=40)
    rows = [row | {"id": t // 13} for t, row in enumerate(rows)]

    def answers():
        asked = (
            model.smooth,
            model.filter,
            model.decode,
            lambda *a, **k: model.impute(*a, **k, draws=2),
        )
        return [ask(rows, sequence="id") for ask in asked]

    whole = answers()
    monkeypatch.setattr(sweep, "_TAPE_FLOATS", 30)
    for own, theirs in zip(answers(), whole, strict=True):
        assert leaves(own) == approx(leaves(theirs))


@pytest.mark.parametrize("seed", range(6))
def test_a_switching_model_is_near_and_says_that_it_is_not_exact(seed):
    graph = random_model(seed, labels=1, numbers=2, most_lag=1)
    graph["nodes"][0]["latent"] = graph["nodes"][1]["latent"] = True
    rows = [{"y": y} for y in np.random.default_rng(seed).normal(size=5)]
    model, whole = dagfit.load(graph), Unrolled(graph, rows)
    answer = model.smooth(rows)
    if answer["method"] == "exact":
        assert_like(answer["results"][2], whole, 2)
        return
    assert answer["method"] == "gpb2" and [own["code"] for own in answer["warnings"]] == [
        "approximate"
    ]
    assert answer["log_likelihood"] == approx(whole.log_likelihood, abs=0.05)
    for t, result in enumerate(answer["results"]):
        assert_like(result, whole, t, 0.25)
    with pytest.raises(dagfit.InvalidInput, match="GPB2"):
        model.smooth(rows, method="exact")


@pytest.mark.parametrize("kind", KINDS)
def test_particles_come_near_the_exact_answers(kind):
    _, model, rows = case(kind, 4, steps=6)
    sampled = {"method": "likelihood_weighting", "samples": 50_000}
    state = model.filter(rows[:2])["state"]
    state = model.filter(rows[2:4], state=state, **sampled)["state"]
    for exact, near in [
        (model.smooth(rows), model.smooth(rows, **sampled)),
        (
            model.filter(rows)["results"][4:],
            model.filter(rows[4:], state=state, **sampled)["results"],
        ),
    ]:
        if isinstance(exact, dict):
            assert near["method"] == "particle_filter"
            assert near["log_likelihood"] == approx(exact["log_likelihood"], abs=0.1)
            exact, near = exact["results"], near["results"]
        assert pd.json_normalize(near).to_numpy() == approx(
            pd.json_normalize(exact).to_numpy(), abs=0.1
        )


def test_series_are_apart_whatever_the_order_of_their_rows():
    _, model, rows = case("numbers below hidden labels", 5, steps=9)
    parts = {"one": rows[:1], "few": rows[1:4], "more": rows[4:]}
    table = [row | {"id": n, "t": 2 * t} for n, own in parts.items() for t, row in enumerate(own)]
    alone = [figures(r) for own in parts.values() for r in model.smooth(own)["results"]]
    order = np.random.default_rng(0).permutation(len(table))
    found = model.smooth([table[at] for at in order], time="t", sequence="id")["results"]
    assert [figures(own) for own in found] == [alone[at] for at in order]
    assert [(own["sequence"], own["time"]) for own in found] == [
        (table[at]["id"], table[at]["t"]) for at in order
    ]


def test_a_skipped_step_is_a_row_of_missing_cells():
    _, model, rows = case("numbers", 1, steps=6)
    timed = [row | {"t": t} for t, row in enumerate(rows)]
    skipping = model.smooth(timed[:2] + timed[4:], time="t")
    blank = model.smooth([*timed[:2], {"t": 2}, {"t": 3}, *timed[4:]], time="t")
    assert skipping["results"] == blank["results"][:2] + blank["results"][4:]
    assert [own["code"] for own in skipping["warnings"]] == ["skipped_steps"]


def test_a_state_that_was_all_but_ruled_out_can_still_win():
    """Its weight falls to e^-2000, far below the least float."""
    stay = [{"given": {"s[t-1]": s}, "p": {s: 1}} for s in "ab"]
    means = [{"given": {"s": s}, "intercept": mean, "sd": 1} for s, mean in (("a", 0), ("b", 10))]
    hidden = {"name": "s", "states": ["a", "b"], "latent": True, "cpd": {"rows": stay}}
    graph = {
        "nodes": [
            hidden | {"initial": {"rows": [{"p": {"a": 0.5, "b": 0.5}}]}, "fixed": True},
            {"name": "x", "cpd": {"family": "gaussian", "rows": means}, "fixed": True},
        ],
        "edges": [["s", "x"]],
        "lagged_edges": [["s", "s", 1]],
    }
    table = pd.DataFrame({"x": [0.1] * 40 + [10.0] * 41})
    truth = np.log(0.5) + stats.norm(10).logpdf(table["x"]).sum()
    assert dagfit.load(graph).smooth(table)["p(s=b)"].min() == approx(1)
    assert dagfit.fit(table, "em", graph=graph, time=True).metrics["log_likelihood"] == approx(
        truth
    )


def test_a_million_steps_neither_underflow_nor_drift():
    model, flows = dagfit.load(local_level(1.0, 2.0)), np.full(1_000_000, 1e9)
    found = model.likelihood(pd.DataFrame({"flow": flows}))
    variance = (1 + 17**0.5) / 2 + 4
    assert found.iloc[-1] == approx(-np.log(2 * np.pi * variance) / 2, abs=1e-9)


def test_an_impossible_row_is_marked_or_named_and_the_others_go_on():
    moves = [
        {"given": {"s[t-1]": "a"}, "p": {"a": 0.5, "b": 0.5}},
        {"given": {"s[t-1]": "b"}, "p": {"b": 1}},
    ]
    node = {"name": "s", "initial": {"rows": [{"p": {"a": 1, "b": 0}}]}, "cpd": {"rows": moves}}
    model = dagfit.load({"nodes": [node], "lagged_edges": [["s", "s", 1]]})
    rows = [{"s": cell} for cell in ["a", "b", None, "a", None, "a"]]
    found = model.likelihood(rows)["results"]
    assert [own["impossible"] for own in found] == [False, False, False, True, False, False]
    assert found[-1]["log_likelihood"] == approx(np.log(0.25))
    for ask in (model.filter, model.smooth, model.decode, model.forecast, model.impute):
        with pytest.raises(dagfit.InvalidInput) as refused:
            ask(rows)
        assert (refused.value.code, refused.value.row) == ("impossible_evidence", 4)


def test_a_forecast_that_explodes_is_refused():
    node = {"name": "x", "initial": normal(0, 1), "cpd": normal(0, 1, x_1=10)}
    model = dagfit.load({"nodes": [node], "lagged_edges": [["x", "x", 1]]})
    assert model.forecast([{"x": 1}], steps=3)["results"][2]["moments"]["x"]["mean"] == approx(1000)
    with pytest.raises(dagfit.InvalidInput):
        model.forecast([{"x": 1}], steps=500)
