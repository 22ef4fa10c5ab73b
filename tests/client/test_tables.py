"""What is uploaded, and what is asked about, arrives as it was."""

import datetime
import io
import os

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

from dagfit_client import DagfitWarning, InvalidRequest, NotFound
from dagfit_client.row_sources import all_records
from tests.app.examples import A_TO_B, AB
from tests.app.service import new_name

pytestmark = pytest.mark.filterwarnings("ignore::dagfit_client.DagfitWarning")

ROWS = [dict(zip("AB", line.split(","), strict=True)) for line in AB.split()[1:]]
AWKWARD = pd.DataFrame(
    {
        "text": ['a,"b"', "two\nlines", "é;ü", "=1+1", "None", None],
        "code": ["01", "1", "01", "1", "01", "1"],
        "whole": pd.array([1, 2, None, 1, 2, 1], "Int64"),
        "gaps": [1.0, 2.0, np.nan, 1.0, 2.0, 2.0],
        "narrow": np.array([0.1, 0.7, 0.1, np.nan, 0.7, 0.1], np.float32),
        "flag": pd.array([True, False, None, True, True, False], "boolean"),
        "kind": pd.Categorical(["x", "y", None, "x", "y", "x"]),
        "day": pd.to_datetime(["2020-01-02", None, "2020-01-03"] * 2),
        "raw": [b"p", b"q"] * 3,
        7: [datetime.date(2020, 1, 1), datetime.date(2021, 1, 1)] * 3,
    },
    index=list("uvwxyz"),
)


def piped(content):
    out, into = os.pipe()
    os.write(into, content)
    os.close(into)
    return os.fdopen(out, "rb")


def test_every_kind_of_table_gives_the_same_rows(client, tmp_path):
    (path := tmp_path / "ab.csv").write_text(AB)
    begun = io.BytesIO(b"skipped" + AB.encode())
    begun.seek(7)
    with piped(AB.encode()) as pipe:
        for data in path, str(path), AB.encode(), begun, pipe, ROWS, iter(ROWS), pd.DataFrame(ROWS):
            assert list(client.upload(data).records()) == ROWS, data
    assert client.upload(path).name == "ab.csv"
    for data in pa.Table.from_pylist(ROWS), pd.DataFrame(ROWS).to_dict("list"):
        assert list(client.upload(data).records()) == ROWS, data


@pytest.mark.parametrize("empty_row", [False, True])
def test_a_frames_cells_mean_the_same_in_a_fit_and_in_a_question(client, empty_row):
    frame = AWKWARD.reindex([*AWKWARD.index, "none"]) if empty_row else AWKWARD
    dataset = client.upload(frame)
    stored = list(dataset.records())
    assert len(stored) == len(frame)
    assert [row["text"] for row in stored[:6]] == [*AWKWARD["text"][:5], None]
    assert [row["narrow"] for row in stored[:4]] == ["0.1", "0.7", "0.1", None]
    assert [row["raw"] for row in stored[:2]] == ["p", "q"]
    assert dataset.columns["code"]["states"] == ["1", "01"]
    nodes = [{"name": str(name), "family": "table"} for name in frame]
    model = client.fit(new_name(), dataset, "mle", graph={"nodes": nodes, "edges": []})
    expected = sum(
        np.log(frame[c].map(frame[c].value_counts(True)).astype(float)).sum() for c in frame
    )
    scalars = [{name: frame.loc[at, name] for name in frame} for at in frame.index]
    for data in dataset, frame, scalars:
        assert model.likelihood(data)["total"] == pytest.approx(expected)


def test_an_arrow_tables_cells_mean_the_same_in_a_fit_and_in_a_question(client):
    table = pa.table(
        {
            "narrow": pa.array([0.1, 0.7], pa.float32()),
            "wait": pa.array([5, 60], pa.duration("s")),
            "zoned": pa.array([0, 86_400], pa.timestamp("s", "UTC")),
            "fine": pa.array([500, 1500], pa.timestamp("ms")),
            "level": pa.DictionaryArray.from_arrays([2, 0], ["low", "mid", "high"]),
        }
    )
    nodes = [{"name": name, "family": "table"} for name in table.column_names]
    model = client.fit(new_name(), [table[:1], table[1:]], "mle", graph={"nodes": nodes})
    assert model.cpd("level")["states"] == ["low", "mid", "high"]
    assert model.likelihood(table)["total"] == pytest.approx(10 * np.log(0.5))
    assert all_records(table.select(["narrow", "wait"]))[0] == {"narrow": 0.1, "wait": 5}
    with pytest.raises(InvalidRequest, match="More than one column"):
        client.upload(pa.table([[1], [2]], ["A", "A"]))


def test_a_mapping_of_columns_is_spelt_as_their_frame_is():
    assert all_records(dict(AWKWARD.items())) == all_records(AWKWARD)
    assert all_records({"A": np.ma.array([1, 2], mask=[0, 1])}) == [{"A": 1}, {"A": None}]


def test_upload_options(client):
    dataset = client.upload(b"NA;a,b\nx;-\n", columns=["P", "Q"], delimiter=";", missing=["a,b"])
    assert [column["missing"] for column in dataset.columns.values()] == [0, 1]
    assert client.upload(b"P\nNA\nx\n", missing=[]).columns["P"]["states"] == ["NA", "x"]
    with pytest.raises(InvalidRequest, match="Did you mean 'delimiter'"):
        client.upload(AB.encode(), delimter=";")


@pytest.mark.parametrize(
    "data, error, cause",
    [
        (io.StringIO(AB), TypeError, "binary mode"),
        ({"A": "a"}, TypeError, "not one row"),
        ({"A": ["a"], "B": []}, ValueError, "differ in length"),
        ({"A": np.ones((2, 1))}, ValueError, "more than one dimension"),
        ([["a", "x"]], TypeError, "this one is a list"),
        (pd.DataFrame([[1, 2]], columns=["A", "A"]), ValueError, "more than one column named 'A'"),
        ("absent.csv", FileNotFoundError, "absent.csv"),
        (pd.DataFrame({"A": []}), InvalidRequest, "no"),
    ],
)
def test_what_is_no_table(client, data, error, cause):
    with pytest.raises(error, match=cause):
        client.upload(data)


def test_lists_are_followed_to_their_end(client):
    numbers = [{"N": str(n)} for n in range(2500)]
    dataset = client.upload(numbers)
    assert list(dataset.records()) == numbers
    client.upload(ROWS)
    by_ones = [item["id"] for item in client.items("/datasets", limit=1)]
    assert by_ones == [each.id for each in client.datasets()] and dataset.id in by_ones
    dataset.delete()
    with pytest.raises(NotFound, match="no dataset with the id"):
        client.dataset(dataset.id)


def test_uploads_made_on_the_way_are_not_left_behind(client, student):
    before = [dataset.id for dataset in client.datasets()]
    student.classify(b"G\nA\n", target="I")
    with pytest.raises(InvalidRequest, match="'F'"):
        student.classify(b"G\nF\n", target="I")
    with pytest.raises(InvalidRequest, match="not a column"):
        client.fit(new_name(), [{"A": "a"}], "mle", graph=A_TO_B)
    assert [dataset.id for dataset in client.datasets()] == before


def test_warnings_point_at_the_callers_line(student):
    with pytest.warns(DagfitWarning, match="'Name'") as caught:
        student.classify(b"G,D,S,L,Name\nA,,,,x\n", target="I")
    assert [(w.filename, w.message.code) for w in caught] == [(__file__, "unused_columns")]
