"""A node that an experiment set is not scored, not predicted, and no evidence about its causes."""

import numpy as np
import pandas as pd
import pytest
from pytest import approx
from scipy.stats import norm

import dagfit
from engine.errors import quoted
from tests.laws.test_experiments import CHAIN, DONE, chain

pytestmark = pytest.mark.filterwarnings("ignore::dagfit.DagfitWarning")

PRIOR = {"kind": "uniform", "alpha": 1}


def codes(answer):
    return {own["code"] for own in answer["warnings"]}


def chances(rows, training, added=0):
    """By node, P(its cell | its parent's), from the counts of the rows that did not set it."""
    found = {}
    for parent, node in [(None, "a"), *CHAIN]:
        seen = training[training["done"] != node]
        alike = rows[[parent]].to_numpy() == seen[parent].to_numpy() if parent else True
        same = rows[[node]].to_numpy() == seen[node].to_numpy()
        counts = (same & alike).sum(1), np.broadcast_to(alike, same.shape).sum(1)
        found[node] = np.where(
            rows["done"] == node, 1, (counts[0] + added) / (counts[1] + 2 * added)
        )
    return pd.DataFrame(found)


def log_loss_of_a(rows, training, added=0):
    own, other = (
        chances(each, training, added).prod(axis=1) for each in (rows, rows.assign(a=1 - rows["a"]))
    )
    return -np.log(own / (own + other)).mean()


def test_leaving_each_row_out_gives_the_closed_form():
    rows = chain(16)
    validate = {"folds": len(rows), "target": "a"}
    model = dagfit.fit(rows, "bayesian", graph=CHAIN, prior=PRIOR, validate=validate, **DONE)
    folds = [(rows.loc[[at]], rows.drop(at)) for at in rows.index]
    logs = np.log(pd.concat(chances(*fold, 1) for fold in folds)).sum()
    found = model.metrics["validation"]
    assert found["log_likelihood"] == approx(logs.sum())
    assert found["by_node"] == approx(logs.to_dict())
    assert found["log_loss"] == approx(np.mean([log_loss_of_a(*fold, 1) for fold in folds]))


@pytest.mark.parametrize("targets", [None, {"b": ["B"]}])
def test_evaluate_and_likelihood_read_the_column_of_experiments(targets):
    rows = chain()
    model = dagfit.fit(
        rows, "mle", graph=CHAIN, interventions={"column": "done", "targets": targets}
    )
    logs, found = np.log(chances(rows, rows)), model.evaluate(rows, target="a")
    assert found["by_node"] == approx(logs.sum().to_dict()) and not found["warnings"]
    assert found["log_loss"] == approx(log_loss_of_a(rows, rows))
    assert model.likelihood(rows).to_numpy() == approx(logs.sum(axis=1).to_numpy())
    of_b = model.evaluate(rows, target="b")
    assert (of_b["rows"], of_b["labelled_rows"], codes(of_b)) == (400, 200, {"target_was_set"})


def test_values_without_a_target_are_told():
    rows = chain().assign(flag=lambda own: own["done"] == "b")
    design = {"column": "flag", "targets": {"true": "b"}}
    model = dagfit.fit(rows, "mle", graph=CHAIN, interventions=design)
    respelt = rows.assign(flag=rows["flag"] * 1)
    misspelt = rows.assign(flag=np.resize(["true", "false", "ture"], len(rows)))
    for table, named in ((respelt, ["0", "1"]), (misspelt, ["ture"]), (rows, [])):
        for answer in (model.evaluate(table), model.effect("a", "c", table)):
            told = [own for own in answer["warnings"] if own["code"] == "rows_taken_as_observed"]
            assert [own["column"] for own in told] == ["flag"] * bool(named)
            assert all(quoted(value) in told[0]["message"] for value in named)
    with pytest.warns(dagfit.DagfitWarning, match="taken for observations"):
        model.likelihood(respelt.drop(columns="done"))


def test_with_missing_cells_they_agree_with_the_fit():
    rows = chain(missing=0.3)
    model = dagfit.fit(rows, "em", graph=CHAIN, **DONE)
    found = model.evaluate(rows)
    assert found["log_likelihood"] == approx(model.metrics["log_likelihood"])
    assert sum(found["by_node"].values()) == approx(found["log_likelihood"])
    rows.loc[0, "b"] = np.nan
    assert codes(model.evaluate(rows)) == {"settings_unknown"}


@pytest.mark.parametrize(
    ("transform", "setting"), [(None, 1e9), ("log", 1e9), ("log", 3), ("log", 0)]
)
def test_a_set_number_tells_nothing_of_its_cause(transform, setting):
    x, noise = np.random.default_rng(0).normal(size=(2, 100))
    rows = pd.DataFrame({"x": x, "y": np.exp(x + noise), "done": "nothing"})
    rows.loc[80:, ["y", "done"]] = setting, "y"
    rows.loc[:30, "y"] *= setting > 3
    graph = {"nodes": [{"name": "y", "transform": transform}], "edges": [["x", "y"]]}
    model = dagfit.fit(rows, "mle", graph=graph, **DONE)
    found, [own] = model.evaluate(rows[80:], target="x"), model.cpd("x")["rows"]
    assert found["log_likelihood"] == approx(norm.logpdf(x[80:], x.mean(), own["sd"]).sum())
    assert model.evaluate(rows[80:].assign(x=np.nan))["log_likelihood"] == approx(0, abs=1e-9)
    assert found["rmse"] == approx(np.sqrt(((x[80:] - x.mean()) ** 2).mean()))


def test_a_classifier_is_evaluated_on_observations():
    rows = chain()
    model = dagfit.fit(rows, "classifier", target="a", algorithm="naive_bayes", **DONE)
    found, alone = model.evaluate(rows), model.evaluate(rows[rows["done"] != "b"])
    assert found | {"warnings": []} == alone | {"warnings": []}
    assert (codes(found), codes(alone)) == ({"experiments_left_out"}, {"rows_taken_as_observed"})
    assert model.evaluate(rows[rows["done"] == "b"])["rows"] == 0


def test_a_set_step_of_a_series_is_not_scored():
    rows = chain(200).assign(t=range(200))
    model = dagfit.fit(rows, "mle", graph=[*CHAIN, ("c", "c", 1)], time="t", **DONE)
    found = model.evaluate(rows, target="b")
    assert found["by_node"]["b"] == approx(np.log(chances(rows, rows)["b"]).sum())
    assert found["log_likelihood"] == approx(model.likelihood(rows).sum())
    assert (found["labelled_rows"], codes(found)) == (100, {"target_was_set"})
