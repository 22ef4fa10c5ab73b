"""Numbers that stand for a missing value are pointed out, and others are not."""

import numpy as np
import pandas as pd
import pytest

import dagfit
from engine.datasets import ingest
from tests.app.datasets.uploads import one_column

RANDOM = np.random.default_rng(0)
AGES = RANDOM.integers(18, 76, 300).tolist()
SCALE = RANDOM.integers(1, 6, 300).tolist()
READINGS = RANDOM.normal(1500, 300, 300).round(1).tolist()
CENTRED = RANDOM.normal(0, 5, 300).round(2).tolist()


def suspects(cells, **options):
    return one_column(cells, **options).columns["X"].possible_markers or []


@pytest.mark.parametrize(
    ("cells", "codes", "times"),
    [
        (READINGS, ["-200"], 2700),
        (READINGS, ["-200"], 5),
        (READINGS, ["9999"], 1),
        (READINGS, ["-999", "99999"], 4),
        (READINGS, ["-1"], 5),
        (READINGS, ["1e+20"], 2),
        (CENTRED, ["-200"], 5),
        (CENTRED, ["-999.25"], 1),
        (CENTRED, ["99.9"], 5),
        (CENTRED, ["-32768"], 5),
        (AGES, ["99"], 10),
        (AGES, ["999"], 1),
        (SCALE, ["9"], 10),
        (SCALE, ["-1"], 10),
        (SCALE, ["-9", "-8"], 10),
        (SCALE, ["97", "98", "99"], 3),
        ([0, 1] * 20, ["99"], 1),
        (["yes", "no"] * 20, ["-99"], 3),
    ],
    ids=lambda value: str(value)[:20],
)
def test_a_code_is_named_however_the_rows_are_cut(cells, codes, times, monkeypatch):
    assert suspects(cells + codes * times) == codes
    monkeypatch.setattr(ingest, "PARTITION_ROWS", 150)
    assert suspects(codes * times + cells) == codes


@pytest.mark.parametrize(
    "cells",
    [
        list(range(100)) * 3,
        list(range(-200, 50)) * 3,
        list(range(-1, 30)) * 5,
        [*AGES, 99],
        [-1, 0, 1] * 30,
        [-1, 1] * 30,
        [-2, -1, 0, 1, 2] * 30,
        [-100, 0, 100] * 30,
        [3, 6, 9] * 30,
        [1, 3, 5, 7, 9] * 30,
        [33, 66, 99] * 30,
        [199, 249, 299, 349, 399, 499, 999] * 30,
        [0.99, 1.99, 2.99, 4.99, 9.99] * 30,
        [*READINGS, 50_000, 50_000, 50_000],
    ],
    ids=lambda cells: str(cells[-4:]),
)
def test_ordinary_numbers_are_not(cells):
    assert suspects(cells) == []


def test_false_alarms_are_rare_in_random_columns():
    random, alarms = np.random.default_rng(1), 0
    for _ in range(40):
        size, scale = random.choice([20, 200]), random.choice([1, 3, 10, 30])
        drawn = random.normal(2, 1, size), random.lognormal(0, 1, size), random.poisson(2, size)
        alarms += sum(bool(suspects(np.rint(own * scale).astype(int))) for own in drawn)
    assert alarms <= 1


def test_the_warning_names_the_column_and_ends_once_the_code_is_a_marker():
    [warning] = one_column(READINGS + [-200] * 9).result.warnings
    assert (warning.code, warning.column) == ("possible_missing_marker", "X")
    assert warning.option == "missing" and "'-200'" in warning.message
    assert one_column(READINGS + [-200] * 9, missing=["-200"]).warnings == {}


@pytest.mark.filterwarnings("ignore::dagfit.DagfitWarning")
def test_a_fit_is_warned_of_its_own_columns_however_many_have_a_code():
    frame = pd.DataFrame({f"c{at}": READINGS + [-200] * 9 for at in range(13)})
    model = dagfit.fit(frame, "mle", graph={"nodes": [{"name": "c0"}, {"name": "c12"}]})
    found = [w["column"] for w in model.warnings if w["code"] == "possible_missing_marker"]
    assert found == ["c0", "c12"]
