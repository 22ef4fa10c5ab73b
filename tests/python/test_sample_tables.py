"""The sample tables as DataFrames."""

import pandas as pd
import pytest
from pandas.testing import assert_frame_equal

import dagfit
from engine.sample_tables import SAMPLE_TABLES


@pytest.mark.parametrize("name", SAMPLE_TABLES)
def test_it_has_the_rows_that_the_service_stores(name, tmp_path):
    (file := tmp_path / "table.csv").write_bytes(SAMPLE_TABLES[name].csv())
    stored = pd.read_csv(file, parse_dates=["Day"] if name == "sales" else None)
    assert_frame_equal(dagfit.sample_table(name), stored, check_dtype=False)


def test_other_rows_follow_the_seed():
    first, again, other = (dagfit.sample_table("homes", rows=7, seed=seed) for seed in (1, 1, 2))
    assert len(first) == 7 and first.equals(again) and not first.equals(other)


@pytest.mark.parametrize(
    ("name", "fields", "named"),
    [("home", {}, "'homes'"), ("homes", {"rows": 0}, "rows"), ("homes", {"seed": -1}, "seed")],
)
def test_a_refusal_names_its_cause(name, fields, named):
    with pytest.raises(dagfit.InvalidInput, match=named):
        dagfit.sample_table(name, **fields)
