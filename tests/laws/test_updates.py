"""Updates in a row equal one fit on all their rows, or are refused."""

import numpy as np
import pandas as pd
import pytest
from pytest import approx

import dagfit
from engine.cpd.registry import FAMILIES
from engine.network_files import read_model
from tests.laws.fits import WAYS, codes, graph_with, or_refused, table

pytestmark = pytest.mark.filterwarnings("ignore::dagfit.DagfitWarning")

PROBES = table(30, seed=1).drop(columns="n")
A_TO_B = [("a", "b")]
ROWS = {
    "plain": {"exclude": ["n", "done"]},
    "counts": {"weights": "n", "exclude": ["done"]},
    "sampling": {"weights": "n", "weight_kind": "sampling", "exclude": ["done"]},
    "experiments": {"weights": "n", "interventions": {"column": "done"}},
}


def thirds(missing=0.0):
    """Later weights are larger, and the last third has no experiments."""
    frame = table(150, missing)
    frame["n"] *= 1 + frame.index // 50
    frame["done"] = np.where(frame.index < 100, np.resize(["b", "y", "-", "c"], 150), "-")
    return frame, frame[:50], frame[50:100], frame[100:]


def assert_same(updated, whole):
    assert updated.likelihood(PROBES).to_numpy() == approx(whole.likelihood(PROBES), abs=1e-7)
    assert updated.metrics["total_rows"] == whole.metrics["rows_used"]
    assert updated.metrics["total_weight"] == approx(whole.metrics["weight"])


@pytest.mark.parametrize("rows", ROWS)
@pytest.mark.parametrize("family", FAMILIES)
@pytest.mark.parametrize(
    ("method", "missing", "fields"),
    [
        ("mle", 0.1, {}),
        ("mle", 0.1, {"missing": "drop"}),
        ("bayesian", 0, {"prior": {"kind": "bdeu", "ess": 5}}),
        ("em", 0, {}),
    ],
)
def test_two_updates_equal_one_fit(method, missing, fields, family, rows):
    frame, first, second, third = thirds(missing)
    fields = fields | ROWS[rows] | {"graph": graph_with(family)}
    updated = or_refused(lambda: dagfit.fit(first, method, **fields).update(second).update(third))
    if isinstance(updated, str):
        assert family not in ("table", "gaussian")
    else:
        assert_same(updated, dagfit.fit(frame, method, **fields))


@pytest.mark.parametrize(
    "way", [way for way in WAYS if way != "classifier" and "update" not in way]
)
def test_whatever_made_a_model_an_update_adds_to_its_counts_or_is_refused(way):
    base, more = WAYS[way].fit(table(40)), table(20, seed=2)
    if isinstance(updated := or_refused(base.update, more), str):
        return
    added = more["n"].sum()
    assert updated.metrics["total_weight"] == approx(base.metrics["total_weight"] + added)
    if "hidden class" in base.nodes:  # It keeps no counts, and is fitted on its own draws.
        assert "update_approximate" in codes(updated)
        return
    before, after = (sum(row["count"] for row in m.cpd("a")["rows"]) for m in (base, updated))
    assert after == approx(before + added)


def counts():
    return pd.DataFrame({"a": list("ppqq"), "b": list("uvuv"), "n": [400, 100, 200, 300]})


def test_rows_without_the_base_s_weights_count_once_unless_another_column_could_hold_them():
    base = dagfit.fit(counts(), "mle", graph=A_TO_B, weights="n")
    raw = base.update(counts().drop(columns="n"))
    assert (raw.metrics["total_weight"], codes(raw)) == (1004, {"option_not_inherited"})
    renamed = counts().rename(columns={"n": "cases"})
    with pytest.raises(dagfit.InvalidInput, match="'cases'") as refusal:
        base.update(renamed)
    assert (refusal.value.code, refusal.value.subject["option"]) == ("cannot_update", "weights")
    assert base.update(renamed, weights="cases").metrics["total_weight"] == 2000
    assert base.update(renamed, weights=None).metrics["total_weight"] == 1004
    assert raw.update(counts()).metrics["total_weight"] == 2004


@pytest.mark.parametrize(
    ("before", "after"),
    [
        ({"weight_kind": "sampling"}, {"weight_kind": "frequency"}),
        ({"weight_kind": "sampling"}, {"weights": None}),
        ({}, {"weight_kind": "sampling"}),
    ],
)
def test_weights_of_two_kinds_are_not_mixed(before, after):
    base = dagfit.fit(counts(), "mle", graph=A_TO_B, weights="n", **before)
    assert or_refused(base.update, counts(), **after) == "cannot_update"


def test_a_table_that_is_already_held_is_warned_of_and_counted_in_the_total():
    first, second = table(30), table(20, seed=1)
    once = dagfit.fit(first, "mle", graph=A_TO_B).update(second)
    assert "dataset_repeated" not in codes(once)
    for again in (first, second):
        twice = once.update(again)
        assert "dataset_repeated" in codes(twice)
        assert (twice.metrics["rows"], twice.metrics["total_rows"]) == (len(again), 50 + len(again))
    afresh = once.update(second, decay=0)
    assert afresh.metrics["total_rows"] == 20 and "dataset_repeated" not in codes(afresh)
    assert once.update(first, decay=0.5).metrics["total_weight"] == 55


def test_an_update_over_expected_counts_says_that_it_is_not_the_one_fit():
    base = dagfit.fit(table(missing=0.2), "em", graph=A_TO_B)
    assert "update_approximate" in codes(base.update(table(seed=1)))
    whole = dagfit.fit(table(), "em", graph=A_TO_B)
    assert "update_approximate" not in codes(whole.update(table(seed=1)))


def test_an_update_folds_case_as_its_base_did():
    rows = pd.DataFrame({"a": ["Yes", "yes", "no", "YES"]})
    base = dagfit.fit(dagfit.read(rows, fold_case=True), "mle", graph={"nodes": [{"name": "a"}]})
    assert base.update(rows).cpd("a")["rows"][0]["counts"] == {"no": 2, "yes": 6}


def test_a_refit_of_a_graph_says_that_it_does_not_use_the_earlier_weights():
    base = dagfit.fit(counts(), "mle", graph=A_TO_B, weights="n")
    assert "option_not_inherited" in codes(dagfit.fit(counts(), "mle", graph=base))
    assert not codes(dagfit.fit(counts(), "mle", graph=base, weights="n"))


def test_a_saved_model_that_is_imported_is_updated_as_it_would_have_been(tmp_path):
    frame, first, second, _ = thirds()
    base = dagfit.fit(first, "bayesian", graph=graph_with("table"), **ROWS["sampling"])
    base.save(path := tmp_path / "model.json")
    imported = dagfit.Model(read_model(path.read_bytes(), dagfit.Limits())[0])
    whole = dagfit.fit(frame[:100], "bayesian", graph=graph_with("table"), **ROWS["sampling"])
    assert imported.update(second).cpd("c") == base.update(second).cpd("c")
    assert imported.update(second).metrics["total_weight"] == approx(whole.metrics["weight"])


def missing_at_random():
    """x is lost wherever its child is high, so its observed cells have too low a mean."""
    x, noise = np.random.default_rng(0).normal(size=(2, 400))
    return pd.DataFrame({"x": np.where(2 * x + noise > 0, np.nan, x), "y": 2 * x + noise})


@pytest.mark.parametrize(
    ("method", "options"),
    [("structure", {"required": [("x", "y")]}), ("sgd", {"graph": [("x", "y")]})],
)
def test_an_update_fills_gaps_as_its_base_did(method, options):
    frame = missing_at_random()
    updated = dagfit.fit(frame, method, **options).update(frame, decay=0)
    best = dagfit.fit(frame, "em", graph=[("x", "y")])
    assert updated.metrics["log_likelihood"] == approx(best.metrics["log_likelihood"], abs=0.01)


@pytest.mark.parametrize(("epochs", "settled"), [(5, False), (150, True)])
def test_sgd_says_when_it_stops_short_of_the_best_fit(epochs, settled):
    frame, graph = missing_at_random(), [("x", "y")]
    model, best = (
        dagfit.fit(frame, "sgd", graph=graph, epochs=epochs),
        dagfit.fit(frame, "em", graph=graph),
    )
    assert (best.metrics["log_likelihood"] - model.metrics["log_likelihood"] < 2) == settled
    assert ("not_converged" not in codes(model)) == settled
