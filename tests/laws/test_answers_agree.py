"""Routes that report one quantity agree, and no row's answer depends on the rows beside it."""

import math
from collections import Counter

import numpy as np
import pandas as pd
import pytest
from pytest import approx

import dagfit
from engine.cpd.registry import FAMILIES
from engine.questions.registry import PER_ROW, QUESTIONS
from tests.laws.fits import LABELS, graph_with, table
from tests.laws.questions import CASES, model_and_options, rows_with_gaps, without
from tests.public_data import DATA
from tests.question_kinds import ABOUT_SERIES

pytestmark = pytest.mark.filterwarnings("ignore::dagfit.DagfitWarning")
every_case = pytest.mark.parametrize(("family", "way"), CASES)

ROWS = rows_with_gaps(5)
_AMONG_ROWS = {"rank"}


def flat(value, path=()):
    if not isinstance(value, dict | list):
        return {path: value}
    parts = value.items() if isinstance(value, dict) else enumerate(value)
    own = (flat(part, (*path, key)) for key, part in parts if key not in _AMONG_ROWS)
    return {key: leaf for leaves in own for key, leaf in leaves.items()}


@pytest.mark.parametrize("route", [route for route in PER_ROW if route not in ABOUT_SERIES])
@every_case
def test_a_row_gets_the_same_answer_alone_and_in_any_company(family, way, route):
    model, options = model_and_options(family, way)
    if "target" in QUESTIONS[route].options.model_fields:
        options = options | {"target": "y" if route == "predict" else "c"}

    def results(rows):
        return [flat(each) for each in model.ask(route, rows=rows, **options)["results"]]

    together = results(ROWS[:3])
    assert results([ROWS[2], ROWS[0]]) == [approx(together[2]), approx(together[0])]
    assert results(ROWS[1:2]) == [approx(together[1])]


@every_case
def test_a_class_has_one_probability_by_every_route(family, way):
    model, options = model_and_options(family, way)
    rows = [{"c": "yes"} | row for row in ROWS]
    results = model.classify(rows, target="c", **options)["results"]
    p = np.array([list(result["probabilities"].values()) for result in results])
    assert model.predict_proba(pd.DataFrame(rows), target="c", **options).to_numpy() == approx(p)
    queried = model.query("c", without(rows[1], "c"), **options)
    assert queried["marginals"]["c"] == approx(results[1]["probabilities"])

    found, pairs = (
        model.evaluate(rows, target="c", **options),
        list(zip(rows, results, strict=True)),
    )
    confusion = Counter(
        {(t, own): n for t, r in found["confusion"].items() for own, n in r.items()}
    )
    assert confusion == Counter((row["c"], result["label"]) for row, result in pairs)
    losses = [-math.log(result["probabilities"][row["c"]]) for row, result in pairs]
    assert found["log_loss"] == approx(np.mean(losses))


@every_case
def test_rows_have_one_log_likelihood_by_every_route(family, way):
    model, options = model_and_options(family, way)
    answer, evaluated = model.likelihood(ROWS, **options), model.evaluate(ROWS, **options)
    logs = [result["log_likelihood"] for result in answer["results"]]
    [compared] = dagfit.compare([model], ROWS, **options)["hypotheses"]
    totals = [answer["total"], evaluated["log_likelihood"], compared["log_likelihood"]]
    assert totals == approx([sum(logs)] * 3)
    error = evaluated.get("sampling", {}).get("standard_error")
    assert compared.get("standard_error") == approx(error)
    assert model.query([], ROWS[1], **options)["log_evidence"] == approx(logs[1])
    scored = model.anomalies(ROWS[1:2], cells=0, **options)["results"][0]
    assert scored["score"] == approx(-logs[1])


@every_case
def test_fills_and_drawn_rows_follow_the_posterior(family, way):
    model, options = model_and_options(family, way)
    evidence, options = {"c": "yes", "y": 2.5}, options | {"samples": 2000}
    answer = model.query(None, evidence, quantiles=[0.25], density=False, **options)
    x, b = answer["moments"]["x"], answer["marginals"]["b"]
    [filled] = model.impute([evidence], fill="marginal", **options)["results"]
    assert filled["row"]["x"] == approx(x["mean"], abs=0.1 * x["sd"])
    assert b[filled["row"]["b"]] == approx(max(b.values()), abs=0.05)
    drawn = model.sample(4000, evidence, **options)
    assert drawn["b"].value_counts(normalize=True).to_dict() == approx(b, abs=0.06)
    expected = x["mean"], x["sd"], answer["quantiles"]["x"]["0.25"]
    found = drawn["x"].mean(), drawn["x"].std(), drawn["x"].quantile(0.25)
    assert found == approx(expected, abs=0.15 * x["sd"])


def test_every_route_that_scores_rows_draws_as_often_by_default():
    shapes = (question.options for question in QUESTIONS.values() if question.takes_rows)
    assert len({shape.model_fields["samples"].default for shape in shapes}) == 1


@pytest.mark.public_data
def test_a_classifier_of_real_rows_with_missing_ages_is_evaluated_as_it_classifies():
    frame = pd.read_csv(DATA / "tables" / "titanic_train.csv")
    frame = frame[["Survived", "Pclass", "Sex", "Age", "Fare"]]
    graph = {"nodes": [{"name": "Survived", "family": "neural"}]}
    graph["edges"] = [[column, "Survived"] for column in frame.columns[1:]]
    model = dagfit.fit(frame, "bayesian", graph=graph)
    counts = pd.crosstab(frame["Survived"], model.predict(frame, target="Survived"))
    confusion = model.evaluate(frame, target="Survived")["confusion"]
    assert counts.rename(index=str, columns=str).to_dict("index") == confusion


@pytest.mark.parametrize("family", FAMILIES)
def test_validation_is_each_row_evaluated_by_a_fit_without_it(family):
    frame, fields = table(6).drop(columns="n"), {"graph": graph_with(family)}
    frame.loc[:1, "x"] = np.nan
    for node in fields["graph"]["nodes"]:
        node |= {"states": LABELS[node["name"]]} if node["name"] in LABELS else {}
    found = dagfit.fit(frame, "bayesian", validate={"folds": 6, "target": "c"}, **fields).metrics
    each = [
        dagfit.fit(frame.drop(row), "bayesian", **fields).evaluate(frame.loc[[row]], target="c")
        for row in frame.index
    ]
    found = found["validation"]
    assert found["log_likelihood"] == approx(sum(own["log_likelihood"] for own in each), abs=0.01)
    assert found["log_loss"] == approx(np.mean([own["log_loss"] for own in each]), abs=0.001)
