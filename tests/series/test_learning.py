"""Fits of dynamic networks, against counts, least squares and their own laws."""

import copy

import numpy as np
import pandas as pd
import pytest
from pytest import approx

import dagfit
from engine.network_files import read_model
from engine.series.learning import chain
from engine.structure.search import ALGORITHMS
from tests.series.models import Unrolled, leaves, local_level, random_model, random_rows

pytestmark = pytest.mark.filterwarnings("ignore::dagfit.DagfitWarning")

VAR = [("x", "x", 1), ("x", "y", 2), ("y", "y", 1), ("x", "z"), ("z", "z", 1)]


def autoregression(steps=600, seed=0):
    rng = np.random.default_rng(seed)
    x, y, z = rng.normal(size=(3, steps))
    for t in range(2, steps):
        x[t] += 0.7 * x[t - 1]
        y[t] += 0.5 * y[t - 1] + 0.6 * x[t - 2]
        z[t] += 0.8 * x[t] + 0.4 * z[t - 1]
    return pd.DataFrame({"t": np.arange(steps), "x": x, "y": y, "z": z})


def panel(graph, series=60, steps=8, missing=0.0, seed=0):
    table = dagfit.load(graph).sample(steps, series=series, seed=seed)
    names = [node["name"] for node in graph["nodes"]]
    table[names] = table[names].mask(
        np.random.default_rng(seed).random((len(table), len(names))) < missing
    )
    return table


def unfitted(graph, latent=""):
    nodes = [{k: v for k, v in n.items() if k not in ("cpd", "initial")} for n in graph["nodes"]]
    nodes = [node | {"latent": node["name"] in latent} for node in nodes]
    return graph | {"nodes": nodes}


def values(model):
    table = model.parameters().astype(object).fillna("")
    return dict(
        zip(
            map(tuple, table[["node", "given", "parameter", "state", "parent"]].to_numpy()),
            table["value"],
            strict=True,
        )
    )


def codes(model):
    return {own["code"] for own in model.warnings}


def test_an_autoregression_is_least_squares_on_the_lags():
    table = autoregression()
    model = dagfit.fit(table.sample(frac=1, random_state=0), "mle", graph=VAR, time="t")
    design = np.column_stack([np.ones(598), table["x"][:-2], table["y"][1:-1]])
    slopes, [squares], *_ = np.linalg.lstsq(design, table["y"][2:])
    [row] = model.cpd("y")["rows"]
    assert [row["intercept"], *row["coefficients"].values(), row["sd"]] == approx(
        [*slopes, (squares / 598) ** 0.5]
    )
    # One series has one first step, so the start is what all the steps show.
    [first] = model.cpd("y")["initial"]["rows"]
    assert [first["intercept"], first["sd"]] == approx([table["y"].mean(), table["y"].std(ddof=0)])
    assert model.metrics["log_likelihood"] == approx(model.likelihood(table).sum())


def test_a_chain_counts_within_series_and_not_over_skipped_steps():
    rows = [
        ("a", 1, "u"),
        ("a", 2, "v"),
        ("a", 4, "u"),
        ("a", 5, "u"),
        ("b", 1, "v"),
        ("b", 2, "u"),
        ("c", 9, "v"),
    ]
    table = pd.DataFrame(rows, columns=["id", "t", "s"])
    model = dagfit.fit(table, "mle", graph=[("s", "s", 1)], time="t", sequence="id")
    cpd = model.cpd("s")
    assert [row["counts"] for row in cpd["rows"]] == [{"u": 1, "v": 1}, {"u": 1, "v": 0}]
    assert cpd["initial"]["rows"][0]["counts"] == {"u": 1, "v": 2}
    assert model.document["fit"]["series"] == {"count": 3, "steps": 8, "skipped": 1, "step": 1}
    assert codes(model) == {"skipped_steps", "missing_cells"}


@pytest.mark.parametrize("shape", [(2, 0, True), (0, 2, True), (1, 2, False)])
def test_a_step_of_em_counts_what_the_unrolled_network_expects(shape):
    graph = random_model(3, *shape, most_lag=1)
    series = [random_rows(graph, 4, seed, most_hidden_labels=3) for seed in range(6)]
    table = pd.DataFrame([row | {"id": at} for at, rows in enumerate(series) for row in rows])
    model = dagfit.fit(
        table.assign(w=100), "em", graph=graph, sequence="id", weights="w", max_iterations=1
    )
    for node in (
        node
        for node in graph["nodes"]
        if any(edge[0] == node["name"] for edge in graph["lagged_edges"])
    ):
        name, expected = node["name"], {}
        for whole in (Unrolled(graph, rows) for rows in series):
            for t in range("initial" in node, 4):
                for path, weight, mean in zip(whole.paths, whole.weights, whole.means, strict=True):
                    given = tuple(sorted(whole.row(path, t, name)["given"].items()))
                    own = (
                        path[t, name] == "0"
                        if "states" in node
                        else mean[whole.numbers.index((t, name))]
                    )
                    expected[given] = expected.get(given, 0) + weight * np.array([1, own])
        for row in model.cpd(name)["rows"]:
            count, total = expected[tuple(sorted(row["given"].items()))]
            assert row["count"] == approx(100 * count)
            assert (row["p"]["0"] if "p" in row else row["moments"]["mean"][-1]) == approx(
                total / count
            )


@pytest.mark.parametrize(
    ("seed", "shape", "latent"), [(0, (3, 0), "a"), (1, (0, 3), "x"), (2, (2, 2, False), "a")]
)
def test_em_climbs_past_the_truth(seed, shape, latent):
    graph = random_model(seed, *shape)
    table = panel(graph, missing=0.2).drop(columns=latent)
    started = copy.deepcopy(graph)
    started["nodes"][0]["latent"] = True
    model = dagfit.fit(table, "em", graph=started, sequence="series", max_iterations=30)
    trace = model.document["fit"]["trace"]
    assert np.diff(trace).min() > -1e-8 and trace[-1] > trace[0] + 1
    assert trace[0] == approx(dagfit.load(graph).likelihood(table, sequence="series").sum())
    assert model.metrics["log_likelihood"] == approx(model.likelihood(table).sum())
    assert model.parameters().query("node == node")["low"].isna().all()


def test_the_dense_chain_is_the_general_pass(monkeypatch):
    """Two chains, a label and a number with gaps, and a transformed autoregression."""
    rng = np.random.default_rng(0)
    table = pd.DataFrame(
        {
            "c": rng.choice([*"uvw", None], 300),
            "x": rng.normal(size=300),
            "y": rng.lognormal(size=300),
        }
    )
    table = table.assign(
        x=table["x"].mask(rng.random(300) < 0.2),
        id=np.arange(300) // 70,
        w=1 + np.arange(300) // 70,
    )
    hidden = [
        {"name": name, "latent": True, "states": [*"012"][:size]}
        for name, size in (("a", 2), ("b", 3))
    ]
    graph = {
        "nodes": [*hidden, {"name": "y", "transform": "log"}],
        "edges": [["a", "b"], ["a", "c"], ["a", "x"], ["b", "x"], ["b", "y"]],
        "lagged_edges": [["a", "a", 1], ["b", "b", 1], ["y", "y", 2]],
    }
    how = {"graph": graph, "sequence": "id", "weights": "w", "restarts": 1, "max_iterations": 4}
    calls, real = [], chain.forward_backward
    monkeypatch.setattr(chain, "forward_backward", lambda *own: calls.append(1) or real(*own))
    dense = dagfit.fit(table, "em", **how)
    assert len(calls) == 5
    monkeypatch.setattr(chain, "_MOST_STATES", 0)
    general = dagfit.fit(table, "em", **how)
    assert len(calls) == 5 and values(dense) == approx(values(general))
    assert dense.document["fit"]["trace"] == approx(general.document["fit"]["trace"])


def test_regimes_that_differ_only_in_how_they_move_are_found():
    rng = np.random.default_rng(0)
    regime, x = np.cumsum(rng.random(1500) < 0.02) % 2, rng.normal(size=1500)
    for t in range(1, 1500):
        x[t] += (0.7 - 1.4 * regime[t]) * x[t - 1]
    graph = {
        "nodes": [{"name": "s", "latent": True, "states": "auto"}],
        "edges": [["s", "x"]],
        "lagged_edges": [["s", "s", 1], ["x", "x", 1]],
    }
    model = dagfit.fit(
        pd.DataFrame({"x": x}), "em", graph=graph, time=True, restarts=2, tolerance=1e-4
    )
    assert sorted(row["coefficients"]["x[t-1]"] for row in model.cpd("x")["rows"]) == approx(
        [-0.7, 0.7], abs=0.1
    )
    agrees = ((model.decode(pd.DataFrame({"x": x}))["s"] == "class 1") == regime).mean()
    assert max(agrees, 1 - agrees) > 0.9 and len(model.document["fit"]["classes"]["s"]) == 2


def test_a_state_space_model_is_found_without_a_start():
    truth = dagfit.load(local_level(1.0, 2.0, 1.0))
    table = truth.sample(800)[["flow"]] + 500
    graph = unfitted(local_level(1, 1), ["level"])
    graph["nodes"][0]["family"] = "gaussian"
    model = dagfit.fit(table, "em", graph=graph, time=True, restarts=1, max_iterations=200)
    assert model.likelihood(table)[5:].sum() > truth.likelihood(table - 500)[5:].sum() - 3


@pytest.mark.parametrize(("method", "missing"), [("mle", 0), ("bayesian", 0.2), ("em", 0.2)])
def test_a_weight_is_copies_of_a_series_and_zero_is_no_row(method, missing):
    graph = random_model(2, 1, 2, False)
    table = panel(graph, missing=missing).assign(t=lambda own: own.groupby("series").cumcount())
    twice, idle = table["series"].astype(int) <= 20, table.index % 37 == 5
    copies = pd.concat(
        [table[~idle], table[twice & ~idle].assign(series=lambda own: "x" + own["series"])]
    )
    how = {"graph": graph, "time": "t", "sequence": "series"} | (
        {"max_iterations": 3} if method == "em" else {}
    )
    weighted = dagfit.fit(table.assign(w=(1 + twice) * ~idle), method, weights="w", **how)
    plain = dagfit.fit(copies.sample(frac=1, random_state=0), method, **how)
    assert values(weighted) == approx(values(plain))
    assert weighted.metrics["bic"] == approx(plain.metrics["bic"])
    with pytest.raises(dagfit.InvalidInput, match="differ in weight"):
        dagfit.fit(table.assign(w=1 + table["t"]), method, weights="w", **how)


@pytest.mark.parametrize("method", ["mle", "bayesian"])
@pytest.mark.parametrize("series", [4, 200])
def test_an_update_with_new_series_is_one_fit(method, series):
    graph = unfitted(random_model(5, 1, 2))
    table = panel(random_model(5, 1, 2), series, 1600 // series)
    first, how = table["series"].astype(int) <= series / 2, {"graph": graph, "sequence": "series"}
    updated = dagfit.fit(table[first], method, **how).update(table[~first])
    assert values(updated) == approx(values(dagfit.fit(table, method, **how)))


def test_steps_that_an_experiment_set_do_not_teach_their_own_node():
    table = autoregression().assign(done=lambda own: np.where(own["t"] % 3, "nothing", "y"))
    table.loc[table["done"] == "y", "y"] = 50.0
    model = dagfit.fit(table, "mle", graph=VAR, time="t", interventions={"column": "done"})
    [row] = model.cpd("y")["rows"]
    assert row["count"] == 399 and row["sd"] < 1.5


def test_the_calendar_is_given_and_not_scored():
    times = pd.date_range("2024-01-01", periods=24 * 20, freq="h", name="when")
    load = 3 * (times.hour == 8) + np.random.default_rng(0).normal(0, 0.1, len(times))
    table = pd.DataFrame({"load": load}, times)
    model = dagfit.fit(table, "mle", graph=[("hour", "load")], time="when")
    ahead = model.forecast(table[:-20], steps=5)
    assert [*ahead["time"]] == [*times[-20:-15]] and [*ahead["mean(load)"]] == approx(
        [0, 0, 0, 0, 3], abs=0.1
    )
    by_hand = dagfit.fit(
        table.assign(hour=times.hour),
        "mle",
        graph=[("hour", "load")],
        kinds={"hour": "categorical"},
    )
    assert model.metrics["log_likelihood"] == approx(
        by_hand.metrics["log_likelihood"] + len(table) * np.log(24)
    )
    drawn = model.sample(48, start="2030-05-05T06:00")
    assert [*drawn["when"].dt.hour[drawn["load"] > 2]] == [8, 8]
    with pytest.raises(dagfit.InvalidInput, match="needs a date"):
        model.filter([{"load": 1}])


def test_another_family_is_exact_while_its_numbers_are_known():
    rng, x = np.random.default_rng(0), np.zeros(800)
    for t in range(1, len(x)):
        x[t] = 2 * np.cos(x[t - 1]) + rng.normal(0, 0.4)
    table = pd.DataFrame({"x": x, "c": np.where(rng.logistic(size=800) < 2 * x, "hi", "lo")})
    table["c"] = table["c"].mask(rng.random(800) < 0.2)
    nodes = [{"name": "x", "family": "additive"}, {"name": "c", "family": "logistic"}]
    graph = {"nodes": nodes, "edges": [["x", "c"]], "lagged_edges": [["x", "x", 1], ["c", "c", 1]]}
    model = dagfit.fit(table, "em", graph=graph, time=True, max_iterations=2)
    exact, near = (
        model.smooth(table[:30], method=own) for own in ("exact", "likelihood_weighting")
    )
    assert near["p(c=hi)"].to_numpy() == approx(exact["p(c=hi)"].to_numpy(), abs=0.06)
    ahead = model.forecast([{"x": 0, "c": "hi"}], steps=2)
    assert ahead["method"] == "particle_filter"
    assert ahead["results"][0]["moments"]["x"] == approx({"mean": 2, "sd": 0.4}, abs=0.15)
    assert model.sample(300)["x"].std() == approx(x.std(), rel=0.2)


def test_validation_holds_out_the_future_and_forecasts_it():
    table = autoregression()
    table.loc[[100, 500, 501], "x"] = np.nan
    how = {"graph": VAR, "time": "t"}
    found = dagfit.fit(table, "mle", validate={"holdout": 0.25, "target": "z"}, **how).metrics[
        "validation"
    ]
    earlier = dagfit.fit(table[:450], "mle", **how)
    assert (found["held_out"], found["rows"]) == ("future", 150)
    assert found["log_likelihood"] == approx(earlier.likelihood(table)[450:].sum())
    assert sum(found["by_node"].values()) == approx(found["log_likelihood"])
    assert found["rmse"] == approx(1.64**0.5, rel=0.15) and found["coverage"] == approx(
        0.9, abs=0.06
    )
    assert (
        dagfit.fit(table, "mle", validate={"folds": 3}, **how).metrics["validation"]["rows"] == 300
    )


def test_validation_holds_out_whole_series():
    graph = random_model(0, 2, 0)
    table = panel(graph, series=20)
    how = {"graph": unfitted(graph), "sequence": "series", "prior": {"kind": "uniform"}}
    found = dagfit.fit(table, "bayesian", validate={"folds": 20, "target": "b"}, **how).metrics[
        "validation"
    ]
    by_hand = sum(
        dagfit.fit(table.drop(own.index), "bayesian", **how).evaluate(own)["log_likelihood"]
        for _, own in table.groupby("series")
    )
    assert (found["held_out"], found["log_likelihood"]) == ("series", approx(by_hand))
    chosen = dagfit.fit(table, "bayesian", **how | {"prior": {"kind": "uniform", "alpha": "auto"}})
    assert "strength_not_chosen" not in codes(chosen)


@pytest.mark.parametrize("algorithm", ALGORITHMS)
def test_every_search_finds_lagged_edges(algorithm):
    how = (
        {"samples": 200}
        if algorithm == "mcmc"
        else {"alpha": 0.005}
        if "alpha" in ALGORITHMS[algorithm].options
        else {}
    )
    model = dagfit.fit(autoregression(), time="t", max_lag=2, algorithm=algorithm, **how)
    found = {*model.edges, *model.lagged_edges}
    if algorithm == "chow_liu":
        best = dagfit.fit(autoregression(), time="t", max_lag=2, algorithm="exact", max_parents=1)
        assert found == {*best.edges, *best.lagged_edges}
    else:
        assert found == set(VAR)
    assert found and model.nodes == ["x", "y", "z"]


def test_a_search_obeys_constraints_and_bears_gaps():
    table = autoregression(1500)
    how = {"time": "t", "max_lag": 2}
    model = dagfit.fit(
        table, required=[("z", "y", 2)], forbidden=[("x[t-2]", "y"), ("x", "z")], bootstrap=3, **how
    )
    assert ("z", "y", 2) in model.lagged_edges and ("x", "y", 2) not in model.lagged_edges
    assert ("x", "z") not in model.edges
    averaged = dagfit.fit(table, "mle", graph=model.document["fit"]["averaged_graph"], time="t")
    assert ("z", "y", 2) in averaged.lagged_edges
    table[[*"xyz"]] = table[[*"xyz"]].mask(np.random.default_rng(0).random((1500, 3)) < 0.2)
    gappy = dagfit.fit(table, **how)
    assert {*gappy.edges, *gappy.lagged_edges} == set(VAR) and "searched_with_gaps" in codes(gappy)
    assert gappy.cpd("x")["rows"][0]["coefficients"]["x[t-1]"] == approx(0.7, abs=0.05)


def test_joint_learns_a_season_and_a_transform():
    rng, months = np.random.default_rng(0), pd.date_range("1990-01-01", periods=360, freq="MS")
    level = np.zeros(360)
    for t in range(1, 360):
        level[t] = 0.8 * level[t - 1] + rng.normal(0, 0.15)
    table = pd.DataFrame({"month": months, "sales": np.exp(3 + level + np.sin(months.month))})
    model = dagfit.fit(
        table[:348], "joint", time="month", validate={"holdout": 0.3, "target": "sales"}
    )
    ahead = model.forecast(table[:348], steps=12)
    assert np.log(ahead["mean(sales)"].to_numpy()) == approx(3 + np.sin(np.arange(1, 13)), abs=0.4)
    assert model.metrics["validation"]["coverage"] == approx(0.9, abs=0.08)
    assert model.sample(2000)["sales"].min() > 0
    assert leaves(dagfit.fit(table[:348][::-1], "joint", time="month").network) == leaves(
        model.network
    )


def test_joint_finds_hidden_states():
    rng = np.random.default_rng(0)
    state = np.cumsum(rng.random(1200) < 0.05) % 2
    table = pd.DataFrame(
        {"x": rng.normal(size=1200) * (1 + 3 * state), "c": rng.random(1200) < 0.2 + 0.5 * state}
    )
    model = dagfit.fit(table, "joint", time=True)
    assert next(own["states"] for own in model.document["fit"]["candidates"] if own["chosen"]) > 1
    found = model.smooth(table, targets=["hidden state"]).to_numpy()
    assert np.corrcoef(found @ np.linalg.lstsq(found, state)[0], state)[0, 1] > 0.9
    assert list(model.impute(table.mask(table > 5))) == ["x", "c"]
    assert model.update(table[:300]).metrics["total_rows"] == 1500


def test_joint_widens_its_spreads_only_if_the_future_is_wilder(tmp_path):
    table = autoregression(1000)[["t", "x"]]
    assert "widening" not in dagfit.fit(table, "joint", time="t").document["fit"]
    table.loc[800:, "x"] *= 1.5
    model = dagfit.fit(table, "joint", time="t")
    factor = model.document["fit"]["widening"]
    assert 1.15 < factor < 2
    assert model.metrics["log_likelihood"] == approx(model.likelihood(table).sum())
    model.save(path := tmp_path / "model.json")
    imported = dagfit.Model(read_model(path.read_bytes(), dagfit.Limits())[0])
    sd = model.cpd("x")["rows"][0]["sd"]
    for base in model, imported:
        again = base.update(table, decay=0)
        assert again.document["fit"]["widening"] == factor
        assert again.cpd("x")["rows"][0]["sd"] == approx(sd, rel=0.01)


def test_a_penalty_scales_the_price_of_a_parameter():
    table = autoregression(200)[[*"xyz"]]
    for rows in (table, table.mask(table > 3)):
        assert dagfit.fit(rows).edges and not dagfit.fit(rows, penalty=100).edges
    model = dagfit.fit(table, penalty=2, prior=None)
    price = model.metrics["parameters"] * np.log(200)
    assert model.metrics["score"] == approx(model.metrics["log_likelihood"] - price)
    assert model.metrics["score"] == approx(model.document["fit"]["trace"][-1])
    assert dagfit.fit(table, time=True).document["fit"]["penalty"] > 1
    assert "penalty" not in dagfit.fit(table, time=True, score="bic").document["fit"]


def test_a_shared_daily_cycle_is_no_edge_between_columns():
    table, hours = autoregression(700, 1), pd.date_range("2024-01-01", periods=700, freq="h")
    other = autoregression(700, 2)["x"]
    cycle = 4 * np.sin(hours.hour.to_numpy() * np.pi / 12)
    table = pd.DataFrame({"t": hours, "x": table["x"] + cycle, "w": other + np.roll(cycle, 2)})
    model = dagfit.fit(table, time="t", max_lag=2)
    assert {*model.edges} == {("hour", "x"), ("hour", "w")}
    assert {*model.lagged_edges} == {("x", "x", 1), ("w", "w", 1)}
    assert [node.get("additive_labels") for node in model.network["nodes"]][:2] == [["hour"]] * 2
    assert ("hour", "w") not in dagfit.fit(table, time="t", forbidden=[("hour", "w")]).edges
    assert ("hour", "w") in dagfit.fit(table, time="t", required=[("hour", "w")]).edges
    assert {*dagfit.fit(table, time="t", max_lag=2, graph=model).edges} == {*model.edges}


def test_a_search_sees_numbers_through_their_transforms():
    table = autoregression()
    table[[*"xyz"]] = np.exp(2 * table[[*"xyz"]])
    model = dagfit.fit(table, time="t", max_lag=2, transform="log")
    assert {*model.edges, *model.lagged_edges} == set(VAR)
