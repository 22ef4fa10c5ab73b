"""What `drift` finds, and what it leaves alone."""

import json
from dataclasses import replace
from functools import cache

import numpy as np
import pandas as pd
import pytest
from pytest import approx

import dagfit
from engine.drift import reference
from engine.drift.counts import Counts
from tests.laws.fits import WAYS, copies, table

pytestmark = pytest.mark.filterwarnings("ignore::dagfit.DagfitWarning")

_ONE_OF_EACH = {way.method: name for name, way in reversed(WAYS.items())}
EDGES = [("a", "b"), ("a", "x"), ("x", "y"), ("b", "y"), ("y", "c")]


def world(rows, seed, a=0.4, b=0.2, x=0.0, y=0.0, c=0.0):
    """Each argument moves one mechanism. y is curved in x, which a Gaussian node misses."""
    rng = np.random.default_rng(seed)
    is_a = rng.random(rows) < a
    is_b = rng.random(rows) < np.where(is_a, 0.8, b)
    xs = rng.normal(x + is_a)
    ys = rng.normal(y + np.where(is_b, 2, -1) * xs + np.abs(xs), 0.5)
    is_c = rng.logistic(c + ys) > 0
    labels = {"a": is_a, "b": is_b, "c": is_c}
    return pd.DataFrame(
        {n: np.where(v, "yes", "no") for n, v in labels.items()} | {"x": xs, "y": ys}
    )


def fitted(rows, **fields):
    graph = {"nodes": [{"name": "c", "family": "logistic"}], "edges": EDGES}
    return dagfit.fit(rows, "bayesian", graph=graph, **fields)


@cache
def model():
    return fitted(world(6000, 0))


def drifted(answer, part):
    return [own["name"] for own in answer[part] if own["drifted"]]


def codes(answer):
    return {own["code"] for own in answer["warnings"]}


def figures(answer):
    parts = (sorted(answer[p], key=lambda own: own["name"]) for p in ("columns", "mechanisms"))
    return [own[figure] for part in parts for own in part for figure in ("p_value", "size")]


@pytest.mark.parametrize("change", [{"a": 0.7}, {"b": 0.5}, {"x": 0.7}, {"y": 0.5}, {"c": 1.0}])
def test_only_the_mechanism_that_changed_is_blamed(change):
    answer = model().drift(world(3000, 1, **change))
    assert drifted(answer, "mechanisms") == [*change]
    for column in (own for own in answer["columns"] if own["drifted"]):
        assert column["follows"] == ([] if column["name"] in change else [*change])


def test_columns_follow_and_a_table_names_its_changed_row():
    answer = model().drift(world(5000, 1, b=0.6))
    assert drifted(answer, "columns")[0] == "b"
    assert "y" in drifted(answer, "columns")
    (row,) = answer["mechanisms"][0]["where"]
    assert (row["given"], row["states"]) == ({"a": "no"}, ["no", "yes"])
    assert (row["reference"][1], row["new"][1]) == approx((0.2, 0.6), abs=0.03)


@pytest.mark.parametrize(
    ("name", "broken"),
    [
        ("x", lambda x: 0.3),
        ("x", lambda x: 2.54 * x),
        ("y", lambda y: 1000 * y),
        ("b", lambda b: "no"),
    ],
)
def test_a_broken_feed_comes_before_the_children_that_it_misleads(name, broken):
    rows = world(1000, 1)
    answer = model().drift(rows.assign(**{name: broken(rows[name])}))
    assert drifted(answer, "columns") == [name]
    assert drifted(answer, "mechanisms")[0] == name


def test_a_wrong_model_is_no_drift_and_nor_is_a_trifle_in_many_rows():
    assert not model().drift(world(200_000, 1))["drifted"]
    large = fitted(world(20_000, 0))
    answer = large.drift(rows := world(200_000, 1, a=0.425))
    column = next(own for own in answer["columns"] if own["name"] == "a")
    assert column["p_value"] < 1e-4
    assert not answer["drifted"]
    assert drifted(large.drift(rows, min_size=0.01), "mechanisms") == ["a"]


def test_gaps_and_unseen_values_are_told_apart():
    rows = world(1000, 1).astype({"x": object})
    rows.loc[:199, "y"], rows.loc[:49, "a"], rows.loc[:99, "x"] = np.nan, "maybe", "error"
    columns = {own["name"]: own for own in model().drift(rows)["columns"]}
    assert {name for name, own in columns.items() if own["drifted"]} == {*"axy"}
    assert (columns["y"]["missing"]["reference"], columns["y"]["missing"]["new"]) == (0, 0.2)
    assert columns["a"]["unseen"]["share"] == approx(0.05)
    assert [columns[name]["unseen"]["examples"] for name in "ax"] == [["maybe"], ["error"]]
    assert not any(columns[name]["distribution"]["drifted"] for name in "axy")
    assert not any(columns[name]["missing"]["drifted"] for name in "ax")


def test_an_absent_column_is_drift_unless_it_is_the_target():
    classifier, rows = (
        dagfit.fit(world(500, 0), "classifier", target="c", algorithm="tan"),
        world(500, 1),
    )
    answer = classifier.drift(rows.drop(columns="c"))
    assert not answer["drifted"]
    assert "no_labelled_rows" in codes(answer)
    answer = classifier.drift(rows.drop(columns="x"))
    assert drifted(answer, "columns") == ["x"]
    assert "absent_columns" in codes(answer)


def odd_columns(rows, seed):
    rng = np.random.default_rng(seed)
    count, x = rng.poisson(1, rows), rng.normal(size=rows)
    columns = {"count": count, "rare": rng.zipf(1.6, rows) % 300, "far": 1e12 + x, "same": 3.5}
    columns |= {"copy": 2 * x + 1, "zeros": np.maximum(x + count - 2, 0) ** 3, "x": x}
    return pd.DataFrame(columns).assign(rare=lambda own: "r" + own["rare"].astype(str))


@pytest.mark.parametrize("sizes", [(40, 4000), (600, 600), (3000, 30)])
def test_ties_formulas_and_rare_labels_raise_no_alarm(sizes):
    edges = [("x", "copy"), ("count", "zeros"), ("x", "zeros"), ("rare", "x"), ("same", "far")]
    kinds = dict.fromkeys(["count", "same", "far"], "continuous") | {"rare": "categorical"}
    for seed in range(4):
        own = dagfit.fit(odd_columns(sizes[0], seed), "bayesian", graph=edges, kinds=kinds)
        assert not own.drift(odd_columns(sizes[1], 10 + seed))["drifted"]


@pytest.mark.parametrize("way", [*_ONE_OF_EACH.values(), "em-latent", "bins-mdl", "quantile"])
def test_every_method_keeps_a_reference(way):
    own = WAYS[way].fit(table(100, 0.05).drop(columns="n"))
    rows = table(150, 0.05, 1).drop(columns="n")
    assert not own.drift(rows)["drifted"]
    assert drifted(own.drift(rows.assign(y=rows["y"] + 50)), "columns") == ["y"] * (
        "y" in own.nodes
    )


def test_a_weight_is_so_many_rows_in_any_order():
    counts = np.random.default_rng(0).integers(0, 4, 400)
    old, new = world(400, 0).assign(n=counts), world(400, 1, y=0.3).assign(n=counts)
    expected = figures(fitted(copies(old)[::-1]).drift(copies(new)))
    assert figures(fitted(old, weights="n").drift(new)) == approx(expected, rel=1e-6)


def test_sampling_weights_count_by_their_ratios_on_both_sides():
    def survey(seed, scale):
        rows = world(3000, seed, a=0.8)
        return rows.assign(w=np.where(rows["a"] == "yes", 0.5, 3) * scale)

    own = fitted(survey(0, 1e4), weights="w", weight_kind="sampling")
    assert figures(own.drift(survey(1, 1e6))) == approx(figures(own.drift(survey(1, 1))))
    assert not own.drift(survey(1, 1e6))["drifted"]
    answer = own.drift(world(3000, 2))
    assert (answer["drifted"], codes(answer)) == (False, {"weights_absent"})


def test_an_update_adds_its_rows_and_decay_forgets_the_old():
    def counted(seed, a):
        return world(2000, seed, a=a)[["a", "b"]]

    base = dagfit.fit(counted(0, 0.2), "bayesian", graph=[("a", "b")])
    whole = dagfit.fit(
        pd.concat([counted(0, 0.2), counted(1, 0.8)]), "bayesian", graph=[("a", "b")]
    )
    rows = counted(2, 0.8)
    assert figures(base.update(counted(1, 0.8)).drift(rows)) == approx(figures(whole.drift(rows)))
    assert whole.drift(rows)["drifted"]
    for decay in 0, 0.01:
        assert not base.update(counted(1, 0.8), decay=decay).drift(rows)["drifted"]


def test_a_sample_of_a_sorted_table_stands_for_all_of_it(monkeypatch):
    monkeypatch.setattr(reference, "MOST_ROWS", 2000)
    own = fitted(world(30_000, 0).sort_values("x"))
    assert not own.drift(world(5000, 1))["drifted"]
    assert drifted(own.drift(world(5000, 1, x=0.5)), "mechanisms") == ["x"]


def test_an_experiment_changes_no_mechanism():
    def with_experiments(seed, share):
        rows = world(3000, seed, b=0.2).assign(did="nothing")[["a", "b", "did"]]
        rows.loc[: int(3000 * share), ["b", "did"]] = "yes", "b"
        return rows

    design = {"column": "did"}
    own = dagfit.fit(with_experiments(0, 0.1), "mle", graph=[("a", "b")], interventions=design)
    assert not own.drift(with_experiments(1, 0.7))["drifted"]
    assert own.drift(with_experiments(1, 0.7).drop(columns="did"))["drifted"]


def test_a_series_is_judged_by_its_own_persistence():
    def series(steps, seed, slope=0.9):
        noise, x = np.random.default_rng(seed).normal(size=(2, steps)), [0.0]
        for shock in noise[0, 1:]:
            x.append(slope * x[-1] + shock)
        return pd.DataFrame({"x": x, "y": np.array(x) + noise[1]})

    own = dagfit.fit(series(3000, 0), "mle", graph=[("x", "x", 1), ("x", "y")], time=True)
    assert not any(own.drift(series(600, seed))["drifted"] for seed in range(1, 13))
    answer = own.drift(series(1500, 1, slope=0.4))
    assert drifted(answer, "mechanisms") == ["x"]
    assert answer["mechanisms"][0]["given"] == ["x[t-1]"]


def test_without_a_reference_of_its_own_a_model_takes_rows(tmp_path):
    rows, bare = world(1000, 1, x=0.5), dagfit.load(model().network)
    with pytest.raises(dagfit.InvalidInput, match="as `reference`"):
        bare.drift(rows)
    expected = figures(model().drift(rows))
    assert figures(bare.drift(rows, reference=world(6000, 0))) == approx(expected, rel=1e-6)
    model().save(tmp_path / "model.json")
    assert figures(dagfit.load(tmp_path / "model.json").drift(rows)) == expected


@pytest.mark.parametrize(
    "damage",
    [
        lambda own: own["columns"]["a"]["cells"].__setitem__(0, 10**6),
        lambda own: own["design"]["grids"].pop(),
        lambda own: [
            m["regression"]["coefficients"].pop() for m in own["design"]["mechanisms"][2:]
        ],
    ],
)
def test_a_reference_that_was_changed_by_hand_is_refused(damage):
    engine_model = model().engine_model
    damage(document := json.loads(engine_model.report.reference))
    report = engine_model.report.model_copy(update={"reference": json.dumps(document)})
    with pytest.raises(dagfit.InvalidInput, match="damaged"):
        dagfit.Model(replace(engine_model, report=report)).drift(world(50, 1))


def test_over_http_it_outlives_its_dataset(api):
    old, new = (api.upload(own.to_csv(index=False)) for own in (world(500, 0), world(500, 1, x=1)))
    version = api.fit(old, "structure")
    assert not version.ask("drift", dataset=new, reference=new)["drifted"]
    assert api.delete(f"/datasets/{old}").status_code == 204
    assert "x" in drifted(version.ask("drift", dataset=new), "columns")
    assert version.post("drift", dataset=new, reference=old).status_code == 422


def test_a_state_that_an_update_added_is_not_any_other_label():
    def rows(seed, third=None):
        found = world(1500, seed)
        if third:
            found.loc[::3, "b"] = third
        return found

    edges = [("a", "b"), ("b", "y"), ("x", "y")]
    base = dagfit.fit(rows(0), "bayesian", graph=edges)
    own = base.update(rows(1, "maybe"), decay=0.01)
    assert not own.drift(rows(2, "maybe"))["drifted"]
    column = own.drift(rows(2, "broken"))["columns"][0]
    assert (column["name"], column["drifted"]) == ("b", True)
    assert column["unseen"]["share"] == approx(1 / 3)
    moved = rows(2, "maybe").assign(y=lambda own: own["y"] + 1.5 * (own["b"] == "maybe"))
    assert drifted(own.drift(moved), "mechanisms") == ["y"]
    # The old counts and regressions went with their states.
    nearly_base = base.update(rows(1, "maybe")[:1])
    sizes = [figures(each.drift(world(1500, 3, y=0.5)))[1::2] for each in (base, nearly_base)]
    assert sizes[0] == approx(sizes[1], abs=0.01)


def test_an_update_with_new_states_counts_as_one_fit_does():
    old, more, rows = (world(600, seed)[["a", "b"]] for seed in range(3))
    more.loc[::3, "a"], more.loc[::4, "b"], rows.loc[::5, "b"] = "maybe", "other", "other"
    base, whole = (dagfit.fit(own, "bayesian", graph=[("a", "b")]) for own in (old, [old, more]))
    found, expected = (figures(own.drift(rows))[1::2] for own in (base.update(more), whole))
    assert found == approx(expected, abs=0.005)


def test_a_reference_that_outgrew_its_bins_says_so():
    base = dagfit.fit(world(500, 0), "bayesian", graph=[("x", "y")])
    for shift in 0, 20:
        answer = base.update(world(500, 1, x=shift)).drift(world(500, 2))
        assert ("reference_out_of_range" in codes(answer)) == bool(shift)


def test_each_stratum_of_a_survey_has_the_evidence_of_its_own_rows():
    rows = np.array([30.0, 10, 500, 400])
    weights = np.array([50.0, 50, 1, 1])
    counts = Counts(rows * weights, rows * weights**2)
    assert counts.cases_by_stratum(2).ravel() == approx(rows)
    shares = counts.weights / counts.weights.sum()
    contrasts = np.eye(4) - np.sqrt(np.outer(shares, shares))
    effects = np.linalg.eigvalsh(contrasts @ np.diag(weights) @ contrasts)
    assert counts.cases == approx(counts.weights * effects.sum() / (effects**2).sum())


def test_removing_a_node_that_experiments_set_drops_the_reference():
    rows = world(200, 0).assign(did=["none", "b"] * 100)
    for design in {"column": "did"}, {"column": "did", "targets": {"b": "b"}}:
        own = dagfit.fit(rows, "mle", graph=[("a", "b"), ("a", "c")], interventions=design)
        with pytest.raises(dagfit.InvalidInput, match="as `reference`"):
            own.edit([{"op": "remove_node", "node": "b"}]).drift(rows)
    assert not own.edit([{"op": "remove_node", "node": "c"}]).drift(rows)["drifted"]


def test_a_rename_leaves_columns_alone_that_differ_from_the_node_in_case():
    rows = world(200, 0).assign(X=range(200), Y=1.5)
    own = dagfit.fit(rows, "mle", graph=[("x", "x", 1), ("x", "y")], time="X", exclude=["Y"])
    names = {"x": "u", "y": "v"}
    edited = own.edit([{"op": "rename_node", "node": old, "to": to} for old, to in names.items()])
    rows = rows.rename(columns=names)
    assert not edited.refit(rows).drift(rows)["drifted"]
