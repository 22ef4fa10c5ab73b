"""Series through the service, the client and files."""

import copy
import io

import numpy as np
import pandas as pd
import pytest
from pytest import approx
from scipy.stats import chi2

import dagfit
import dagfit_client
from engine.questions.registry import QUESTIONS
from tests.app.examples import STUDENT
from tests.app.service import new_name, ok, refused
from tests.public_data import ROOT
from tests.question_kinds import ABOUT_SERIES
from tests.series.models import SEEN, UMBRELLAS, leaves, local_level, normal

pytestmark = pytest.mark.filterwarnings(
    "ignore::dagfit.DagfitWarning", "ignore::dagfit_client.DagfitWarning"
)


def shops():
    """Two series of days, shuffled, with skipped days and missing cells."""
    rng, days = np.random.default_rng(0), pd.date_range("2024-02-01", periods=60)
    parts = [
        pd.DataFrame({"day": days, "shop": shop, "sales": rng.normal(size=60).cumsum().round(2)})
        for shop in ("north", "=south")
    ]
    table = pd.concat(parts).sample(110, random_state=0).reset_index(drop=True)
    table["sales"] = table["sales"].mask(rng.random(110) < 0.1)
    return table.assign(busy=np.where(rng.random(110) < 0.4, "yes", "no"))


TABLE = shops()
CSV = TABLE.to_csv(index=False)
GRAPH = {"edges": [["busy", "sales"]], "lagged_edges": [["sales", "sales", 1]]}
HOW = {"graph": GRAPH, "time": "day", "sequence": "shop", "max_iterations": 3, "restarts": 1}


@pytest.fixture(scope="module")
def served(api):
    dataset = api.upload(CSV)
    return dataset, api.fit(dataset, "em", **HOW)


@pytest.fixture(scope="module")
def model():
    return dagfit.fit(CSV.encode(), "em", **HOW)


@pytest.mark.parametrize("route", [*ABOUT_SERIES, "likelihood", "impute", "anomalies", "evaluate"])
def test_both_doors_give_the_same_answer(served, model, route):
    dataset, version = served
    rows = pd.read_csv(io.StringIO(CSV)).replace(np.nan, None).to_dict("records")
    expected = {"model": version["model"], "version": 1} | model.ask(route, rows=rows)
    assert version.ask(route, rows=rows) == expected
    if route != "impute":  # A dataset's other columns come back as text.
        assert leaves(version.ask(route, dataset=dataset)) == approx(leaves(expected))


def test_answers_as_tables(served, model):
    dataset, version = served
    found = pd.read_csv(io.StringIO(version.csv("smooth", dataset=dataset)))
    assert found["mean(sales)"].tolist() == approx(model.smooth(TABLE)["mean(sales)"].tolist())
    ahead = pd.read_csv(io.StringIO(version.csv("forecast", dataset=dataset, steps=2)))
    assert ahead["step"].tolist() == [1, 2, 1, 2]
    last = TABLE.groupby("shop")["day"].max()[ahead["sequence"].str.lstrip("'")].to_numpy()
    assert (pd.to_datetime(ahead["time"]) - last).dt.days.tolist() == [1, 2, 1, 2]


def test_a_question_without_meaning_names_the_one_to_ask(api, served):
    dataset, version = served
    offered = {"dataset": dataset, "target": "busy", "state": "yes", "x": ["busy"], "y": ["sales"]}
    offered |= {"treatment": "busy", "outcome": "sales", "do": {"busy": "no"}}
    answered = {*ABOUT_SERIES, "likelihood", "impute", "anomalies", "evaluate", "sample", "drift"}
    for route in QUESTIONS.keys() - answered:
        known = {*QUESTIONS[route].options.model_fields, *["dataset"] * QUESTIONS[route].takes_rows}
        answer = version.post(route, **{name: offered[name] for name in known & offered.keys()})
        assert (answer.status_code, answer.json()["code"]) == (422, "dynamic_model"), route
        assert "`" in answer.json()["detail"]
    refused(api.get(f"{version.path}/export?format=bif"), "json")
    student = api.imported(STUDENT)
    for route in ABOUT_SERIES:
        assert student.post(route, rows=[{"G": "A"}]).json()["code"] == "static_model"


def test_an_export_and_a_saved_model_answer_alike(api, served, model, tmp_path):
    dataset, version = served
    again = api.imported(ok(api.get(f"{version.path}/export?format=json")))
    expected = version.ask("forecast", dataset=dataset, steps=3)["results"]
    assert leaves(again.ask("forecast", dataset=dataset, steps=3)["results"]) == approx(
        leaves(expected)
    )
    model.save(tmp_path / "model.json")
    assert dagfit.load(tmp_path / "model.json").smooth(TABLE).equals(model.smooth(TABLE))


def test_a_model_saved_in_format_4_keeps_its_lags_and_reads_a_state_of_format_1():
    model = dagfit.load(ROOT / "tests" / "stores" / "saved-model-4.json")
    assert model.lagged_edges == [("sales", "sales", 1)]
    past = {"sequence": "north", "time": "2024-04-01", "steps": 1, "recent": {"sales": [2.0]}}
    timing = {"time": ["day"], "sequence": "shop", "step": "1 day"}
    series = [past | {"hidden": [], "log_weights": [0.0]}]
    state = {"format": 1, "parameters": "12e0f4ecd822fcdb", "timing": timing, "series": series}
    [result] = model.ask("forecast", state=state)["results"]
    assert result["time"].startswith("2024-04-02")
    assert result["moments"]["sales"] == approx({"mean": 2.059667, "sd": 0.948881}, abs=1e-5)


def test_a_stream_of_rows_equals_them_all_at_once(api):
    version, state = api.imported(UMBRELLAS), None
    for row, expected in zip(SEEN, version.ask("filter", rows=SEEN)["results"], strict=True):
        answer = version.ask("filter", rows=[row], state=state)
        assert answer["results"][0]["marginals"]["Rain"] == approx(expected["marginals"]["Rain"])
        state = answer["state"]


@pytest.mark.parametrize(
    "change",
    [
        {"roots": []},
        {"roots": [0.0, 1.0]},
        {"log_weights": [-3.0]},
        {"hidden": ["flow[t-1]"]},
        {"steps": 2},
        {"recent": {"level": ["high"]}},
        {"particles": [[], []]},
    ],
)
def test_an_altered_state_is_refused(change):
    model = dagfit.load(local_level(1, 1))
    state = copy.deepcopy(model.ask("filter", rows=[{"flow": 1}])["state"])
    state["series"][0] |= change
    with pytest.raises(dagfit.InvalidInput) as raised:
        model.ask("filter", rows=[{"flow": 2}], state=state)
    assert raised.value.code == "invalid_state"


def test_an_anomaly_is_judged_by_its_past():
    nodes = [{"name": "x", "initial": normal(0, 10), "cpd": normal(0, 1, x_1=1)}]
    model = dagfit.load({"nodes": nodes, "lagged_edges": [["x", "x", 1]]})
    results = model.ask("anomalies", rows=[{"x": x} for x in (10, 11, None, 5)])["results"]
    assert [own["tail_probability"] for own in results] == approx(chi2.sf([1, 1, 0, 18], 1))
    assert results[3]["cells"][0]["expected"] == approx(11)


def test_the_client_takes_times_from_an_index_and_sends_a_series_whole(service, model):
    indexed = TABLE.set_index(["shop", "day"])
    with dagfit_client.Client(service.url) as client:
        version = client.fit(new_name(), indexed, "em", **HOW)
        assert version.lagged_edges == model.lagged_edges
        assert version.likelihood(indexed, batch_rows=7)["total"] == approx(
            model.likelihood(indexed).sum()
        )
        assert version.evaluate(indexed)["log_likelihood"] == approx(
            version.metrics["log_likelihood"]
        )
        ahead = version.forecast(state=version.filter(indexed)["state"], steps=2)["results"]
        expected = model.forecast(indexed, steps=2)["mean(sales)"].tolist()
        assert [own["moments"]["sales"]["mean"] for own in ahead] == approx(expected)
