"""A number that no row had, where a few integers were only guessed to be states."""

import pandas as pd
import pytest

import dagfit

pytestmark = pytest.mark.filterwarnings("ignore::dagfit.DagfitWarning")

FRAME = pd.DataFrame(
    {"temp": [64, 68, 70, 80, 83, 85], "grade": [1, 1, 2, 2, 3, 3], "wet": [0, 1] * 3}
)
GRAPH = [("temp", "grade"), ("grade", "wet")]


@pytest.fixture(scope="module")
def model():
    return dagfit.fit(FRAME, "bayesian", graph=GRAPH)


def codes(answer):
    return [(warning["code"], warning["node"]) for warning in answer.get("warnings", ())]


def refused(call, *arguments, **fields):
    with pytest.raises(dagfit.InvalidInput) as caught:
        call(*arguments, **fields)
    return caught.value.code


@pytest.mark.parametrize(("new", "nearest"), [(66, 64), ("69.5", 70), (79, 80), (90, 85), (55, 64)])
def test_it_counts_as_the_nearest_state_by_every_route(model, new, nearest):
    expected = model.query("grade", {"temp": nearest})["marginals"]["grade"]
    answer = model.query("grade", {"temp": new})
    assert (answer["marginals"]["grade"], codes(answer)) == (expected, [("nearest_state", "temp")])
    for rows in [{"temp": new}], pd.DataFrame({"temp": [new]}), f"temp\n{new}\n".encode():
        [result] = model.ask("classify", rows=rows, target="grade")["results"]
        assert result["probabilities"] == pytest.approx(expected)
        assert codes(result) == [("nearest_state", "temp")]


@pytest.mark.parametrize(("new", "fields"), [(999, {}), (66, {"on_unknown": "ignore"})])
def test_it_counts_as_missing_if_it_is_far_or_that_is_asked_for(model, new, fields):
    answer = model.query("grade", {"temp": new}, **fields)
    assert answer["marginals"] == model.query("grade")["marginals"]
    assert codes(answer) == [("unknown_state", "temp")]


def test_words_flags_classes_and_interventions_are_still_refused(model):
    assert refused(model.query, "grade", {"temp": "warm"}) == "unknown_state"
    assert refused(model.likelihood, b"temp\n66\nwarm\n") == "unknown_state"
    assert refused(model.query, "grade", {"wet": 2}) == "unknown_state"
    assert refused(model.query, "grade", do={"temp": 66}) == "unknown_state"
    assert refused(model.evaluate, FRAME.assign(grade=4), target="grade") == "unknown_state"


def test_states_that_were_stated_are_not_stretched():
    for frame, fields in (
        (FRAME, {"kinds": {"temp": "categorical"}}),
        (FRAME.astype("category"), {}),
    ):
        model = dagfit.fit(frame, "bayesian", graph=GRAPH, **fields)
        assert refused(model.query, "grade", {"temp": 66}) == "unknown_state"


def test_imputing_keeps_the_number(model):
    results = model.ask("impute", rows=[{"temp": 66}, {"temp": 64}])["results"]
    assert [result["row"]["temp"] for result in results] == ["66", "64"]
    assert model.impute(pd.DataFrame({"temp": [66]}))["temp"].tolist() == [66]


def test_an_update_makes_it_a_state_and_a_saved_model_remembers_the_guess(model, tmp_path):
    model.update(FRAME.assign(temp=66)).save(tmp_path / "model.json")
    loaded = dagfit.load(tmp_path / "model.json")
    assert loaded.query("temp")["marginals"]["temp"]["66"] == pytest.approx(7 / 19)
    answer = loaded.query("grade", {"temp": 66.4})
    assert answer["marginals"] == loaded.query("grade", {"temp": 66})["marginals"]


def test_a_far_number_makes_its_row_the_most_unusual(model):
    rows = [{"temp": 64, "grade": 3}, {"temp": 6400, "grade": 1}]
    answer = model.anomalies(rows)
    assert (answer["ranking"], answer["results"][1]["tail_probability"]) == ([1, 0], 0)
    assert model.anomalies(pd.DataFrame(rows))["rank"].tolist() == [2, 1]
    assert model.anomalies(rows, on_unknown="ignore")["ranking"] == [0, 1]


@pytest.mark.parametrize("new", [66, 999])
def test_no_hypothesis_wins_by_replacing_a_number_that_it_cannot_explain(model, new):
    wider = model.update(FRAME.assign(temp=new))
    rows = [{"temp": 64}, {"temp": new}]
    assert refused(dagfit.compare, [model, wider], rows) == "unknown_state"
