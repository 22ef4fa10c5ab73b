"""Every question states its whole cost before it works, and no part later states much more."""

import warnings

import pytest

import dagfit
from engine.questions.registry import QUESTIONS
from tests.engine.stated_costs import most, stated
from tests.laws.fits import graph_with, table
from tests.laws.questions import CASES, model_and_options, rows_with_gaps
from tests.question_kinds import ABOUT_SERIES
from tests.series.models import random_model, random_rows

ROWS = rows_with_gaps(12)
SEEN = {"evidence": {"c": "yes"}}
ASKED = [
    ("query", SEEN),
    ("query", {"do": {"a": "yes"}, "likelihoods": {"b": {"none": 1, "some": 2, "very": 3}}}),
    ("query", SEEN | {"targets": ["a", "b"], "joint": True}),
    ("query", SEEN | {"targets": ["a", "x"], "intervals": {"draws": 20}}),
    ("mpe", {"evidence": {"x": 1.0}}),
    ("information", {"target": "a", "candidates": ["b", "c", "x"]}),
    ("sensitivity", {"target": "a", "state": "yes", "evidence": {"b": "some"}}),
    ("d-separation", {"x": ["a"], "y": ["c"]}),
    ("identify", {"treatment": "x", "outcome": "y"}),
    ("effect", {"treatment": "a", "outcome": "b", "state": "some", "draws": 20}),
    ("counterfactual", {"evidence": {"a": "yes", "x": 1.0}, "do": {"a": "no"}, "targets": ["x"]}),
    ("check-graph", {"rows": ROWS}),
    ("sample", {"n": 3000}),
    ("sample", SEEN | {"n": 3000}),
    ("likelihood", {"rows": ROWS}),
    ("classify", {"rows": ROWS, "target": "a"}),
    ("classify", {"rows": ROWS[:4], "target": "a", "explain": True}),
    ("predict", {"rows": ROWS, "target": "x"}),
    ("drift", {"rows": ROWS, "reference": ROWS}),
    ("fidelity", {"rows": ROWS, "n": 500}),
    ("impute", {"rows": ROWS}),
    ("impute", {"rows": ROWS, "draws": 3}),
    ("anomalies", {"rows": ROWS[:3], "tail_samples": 100}),
    ("evaluate", {"rows": ROWS, "target": "a"}),
]
_A_FEW_STAND_FOR_ALL = 2
"""The patterns of missing cells, and a loop's rounds, are estimated from some of them."""


def assert_covered(found):
    whole, part = found.whole, most(found.later)
    assert whole.seconds > 0
    assert part.seconds <= _A_FEW_STAND_FOR_ALL * whole.seconds
    assert found.passes <= _A_FEW_STAND_FOR_ALL * whole.seconds
    assert part.memory <= _A_FEW_STAND_FOR_ALL * whole.memory + 2**19
    assert part.answer <= whole.answer


def test_every_question_is_asked():
    assert {route for route, _ in ASKED} == QUESTIONS.keys() - {*ABOUT_SERIES}


@pytest.mark.parametrize(("family", "way"), CASES)
@pytest.mark.parametrize(("route", "fields"), ASKED, ids=[route for route, _ in ASKED])
def test_what_is_stated_first_covers_what_is_stated_later(family, way, route, fields):
    model, options = model_and_options(family, way)
    known = QUESTIONS[route].options.model_fields
    options = {name: value for name, value in options.items() if name in known}
    with warnings.catch_warnings(action="ignore"), stated() as found:
        try:
            model.ask(route, **fields, **options)
        except dagfit.InvalidInput as refusal:
            assert route in ("mpe", "sensitivity"), refusal
            assert refusal.code == "network_too_wide"
            return
    assert_covered(found)


@pytest.mark.parametrize("route", [*ABOUT_SERIES, "likelihood", "impute", "anomalies", "evaluate"])
@pytest.mark.parametrize("shape", [(3, 0), (0, 3), (2, 2)], ids=["labels", "numbers", "switching"])
def test_so_it_does_for_series(route, shape):
    graph = random_model(1, *shape, most_lag=1)
    rows = random_rows(graph, 30, 0, most_hidden_labels=30)
    with warnings.catch_warnings(action="ignore"), stated() as found:
        dagfit.load(graph).ask(route, rows=rows)
    assert_covered(found)


@pytest.mark.parametrize(("family", "way"), CASES)
def test_so_it_does_in_a_comparison(family, way):
    model, options = model_and_options(family, way)
    with warnings.catch_warnings(action="ignore"), stated() as found:
        dagfit.compare([model] * 8, ROWS[:4], predict={"target": "c"}, trace=True, **options)
    assert_covered(found)


def test_so_it_does_for_intervals_from_a_joint_posterior():
    rows = table(200, 0.3).drop(columns="n")
    with warnings.catch_warnings(action="ignore"):
        model = dagfit.fit(rows, "em", graph=graph_with("gaussian"), intervals=True)
        with stated() as found:
            model.query(["b", "y"], {"c": "yes"}, intervals=True)
    assert any(cpd.uncertainty.joint for cpd in model.engine_model.network.cpds.values())
    assert_covered(found)
