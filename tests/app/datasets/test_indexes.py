"""The index of a DataFrame is no feature, however it was saved."""

import io

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

import dagfit
from tests.app.datasets.test_parquet import saved
from tests.app.datasets.uploads import Upload

pytestmark = pytest.mark.filterwarnings("ignore::dagfit.DagfitWarning")

RANDOM = np.random.default_rng(0)
COMMON = pd.DataFrame({"noise": RANDOM.choice(["a", "b"], 100), "y": "no"})
RARE = pd.DataFrame({"noise": ["a", "b"] * 5, "y": "yes"}, index=range(100, 110))
OVERSAMPLED = pd.concat([COMMON, *[RARE] * 10])
INDEXES = {
    "numbers": OVERSAMPLED,
    "labels": OVERSAMPLED.rename(index=lambda at: f"r{at // 10}"),
    "fractions": OVERSAMPLED.rename(index=lambda at: at / 8),
    "two levels": pd.concat({"first": COMMON, "second": pd.concat([RARE] * 10)}),
}
WAYS = {
    "parquet": lambda frame: frame.to_parquet(),
    "named in parquet": lambda frame: frame.rename_axis(
        ["p", "q"][: frame.index.nlevels]
    ).to_parquet(),
    "without metadata": lambda frame: saved(pa.table(frame).replace_schema_metadata()),
    "arrow": pa.table,
    "csv": lambda frame: frame.to_csv().encode(),
    "csv read back": lambda frame: pd.read_csv(io.StringIO(frame.to_csv())),
}


def modelled(data):
    return [column["name"] for column in dagfit.read(data).columns if column["kind"] != "ignored"]


@pytest.mark.parametrize("way", WAYS)
@pytest.mark.parametrize("index", INDEXES)
def test_an_index_that_repeats_is_ignored(index, way):
    assert modelled(WAYS[way](INDEXES[index])) == ["noise", "y"]


def test_noise_beside_an_index_predicts_nothing():
    fields = {"target": "y", "algorithm": "naive_bayes", "validate": {"folds": 2}}
    model = dagfit.fit(OVERSAMPLED.to_parquet(), "classifier", **fields)
    assert model.metrics["validation"]["accuracy"] < 0.6


def test_an_index_can_be_put_back():
    content = OVERSAMPLED.set_index("noise").to_parquet()
    assert dagfit.fit(content).nodes == ["y"]
    assert sorted(dagfit.fit(content, include=["noise"]).nodes) == ["noise", "y"]


def test_row_numbers_that_were_reset_are_told_from_a_measurement():
    assert modelled(OVERSAMPLED.reset_index()) == ["noise", "y"]
    assert "index" in modelled(pd.DataFrame({"index": np.arange(200) % 6, "y": "no"}))


def test_other_columns_without_a_name_are_modelled():
    assert Upload("A,,B\na,1,x\nb,1,y\na,2,x\n").columns["column_2"].kind == "categorical"
    assert Upload("1,2\n1,3\n2,2\n", header=False).columns["column_1"].kind == "categorical"


@pytest.mark.parametrize("metadata", ["{", "[1]", '{"index_columns": 1}', '{"columns": []}'])
def test_damaged_metadata_is_passed_over(metadata):
    table = pa.table({"A": ["a", "b"]}).replace_schema_metadata({"pandas": metadata})
    assert Upload(saved(table)).columns["A"].states == ["a", "b"]
