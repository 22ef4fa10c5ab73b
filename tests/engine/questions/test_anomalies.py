import math

import numpy as np
import pandas as pd
import pytest
from pytest import approx
from scipy import stats

import dagfit
from engine.formats.document import network_document
from engine.network import Network
from engine.variables import Variable
from tests.engine.inference.plain_inference import table
from tests.engine.inference.small_networks import chain, normal
from tests.engine.networks import discrete
from tests.public_data import DATA

pytestmark = pytest.mark.filterwarnings("ignore::dagfit.DagfitWarning")


def loaded(network):
    return dagfit.load(network_document(network))


def test_a_number_is_blamed_between_the_modes_of_a_mixture_and_not_at_one():
    h, x = discrete("H"), Variable("X")
    model = loaded(Network.of([table(h, [], [0.5, 0.5]), normal(x, [h], [-10, 10], [1, 1])]))
    answer = model.anomalies([{"X": 10}, {"X": 0}, {"X": 13}])
    at_mode, between, beyond = answer["results"]
    assert answer["ranking"] == [1, 2, 0]
    assert (at_mode["cells"], at_mode["tail_probability"]) == ([], approx(1))
    [cell] = between["cells"]
    assert (abs(cell["expected"]), cell["surprise"]) == approx((10, 50 - math.log(2)))
    assert between["tail_probability"] < 1e-20
    assert beyond["cells"][0]["expected"] == approx(10)


@pytest.mark.parametrize("unit", [1e-9, 1, 1e9])
def test_rank_and_blame_follow_neither_the_number_of_cells_nor_their_units(unit):
    numbers = [normal(Variable(f"x{at}"), [], [0], [unit]) for at in range(8)]
    model = loaded(Network.of([table(discrete("g"), [], [0.98, 0.02]), *numbers]))
    usual = {f"x{at}": unit for at in range(8)} | {"g": "no"}
    rows = [usual, {"x0": 3 * unit}, {"g": "yes", "x0": 2 * unit, "x1": 3 * unit}, {}]
    answer = model.anomalies([*rows, {"x1": 50 * unit}, {"x0": 0, "x1": 60 * unit}])
    assert answer["ranking"] == [5, 4, 2, 1, 0, 3]
    assert answer["results"][1]["tail_probability"] == approx(2 * stats.norm.sf(3))
    assert "tail_standard_error" not in answer["results"][1]
    cells = {cell["column"]: cell["surprise"] for cell in answer["results"][2]["cells"]}
    assert list(cells) == ["x1", "g", "x0"]
    assert cells == approx({"x1": 4.5, "g": math.log(49), "x0": 2})


def test_json_csv_and_frames_give_the_same_figures(tmp_path):
    model = loaded(chain(40))
    frame = model.sample(5).mask(np.random.default_rng(0).random((5, 40)) < 0.2)
    model.save_csv("anomalies", frame, tmp_path / "found.csv")
    results = pd.DataFrame(model.ask("anomalies", rows=frame)["results"])
    names = ["score", "tail_probability", "log_tail_probability", "tail_standard_error"]
    for other in (model.anomalies(frame), pd.read_csv(tmp_path / "found.csv")):
        assert other[names].to_numpy() == approx(results[names].to_numpy())
    assert model.anomalies(frame[:0]).columns.equals(model.anomalies(frame).columns)


def test_a_frame_gets_names_and_values_in_its_own_types():
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(
        {
            0: rng.random(400) < 0.02,
            1: np.where(rng.random(400) < 0.02, 7, 3),
            2: rng.normal(1000, 100, 400).astype(int),
        }
    )
    model = dagfit.fit(frame, "structure")
    odd = pd.DataFrame({0: [True, False, False], 1: [3, 7, 3], 2: [1000, 1000, 5000]}, list("abc"))
    found = model.anomalies(odd, cells=1)
    for name, right in [("column_1", [0, 1, 2]), ("value_1", [True, 7, 5000])]:
        assert [(own, type(own)) for own in found[name]] == [(own, type(own)) for own in right]
    assert found["expected_1"].tolist() == [False, 3, approx(frame[2].mean())]
    assert [type(own) for own in found["expected_1"]] == [bool, int, float]
    assert model.anomalies(odd[[0]][1:], cells=1)["column_1"].tolist() == [None, None]


@pytest.mark.public_data
def test_a_raised_reading_ranks_high_in_rows_that_have_few_readings():
    air = pd.read_csv(DATA / "tables" / "AirQualityUCI.csv", sep=";", decimal=",")
    air = air.iloc[:, 2:15].dropna(how="all").replace(-200, np.nan)
    model = dagfit.fit(air.drop(columns="NMHC(GT)").dropna(), "structure")
    few = air.index[(air.notna().sum(axis="columns") <= 4) & air["CO(GT)"].notna()][::8]
    air.loc[few, "CO(GT)"] += 3 * air["CO(GT)"].std()
    found = model.anomalies(air).loc[few]
    assert found["rank"].median() < 0.03 * len(air)
    assert (found["column_1"] == "CO(GT)").mean() > 0.9


@pytest.mark.parametrize("id_column", [[], ["ref"]])
def test_the_tail_comes_after_the_columns_that_clients_read_by_position(tmp_path, id_column):
    fields = {"cells": 1, "id_column": next(iter(id_column), None)}
    path = tmp_path / "anomalies.csv"
    loaded(chain(2)).save_csv("anomalies", [{"n0": "yes", "ref": 1}], path, **fields)
    assert list(pd.read_csv(path)) == [
        *id_column,
        *("score", "column_1", "value_1", "expected_1", "surprise_1"),
        *("impossible", "effective_sample_size", "warnings"),
        *("tail_probability", "log_tail_probability", "tail_standard_error"),
    ]
