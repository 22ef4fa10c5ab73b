import datetime
import gzip
import io
import math
import uuid
from decimal import Decimal

import pyarrow as pa
import pytest
from pyarrow import parquet

import dagfit
from app.settings import Settings
from engine.datasets.reading.formats import parquet as reader
from engine.errors import TooLarge
from tests.app.datasets.uploads import Upload, refusal


def saved(columns, **options):
    parquet.write_table(pa.table(columns), file := io.BytesIO(), **options)
    return file.getvalue()


@pytest.mark.parametrize("pack", [bytes, gzip.compress])
@pytest.mark.parametrize(
    "options",
    [
        {},
        {"row_group_size": 2, "compression": "zstd"},
        {"use_dictionary": False},
        {"use_dictionary": False, "column_encoding": {"A": "DELTA_BYTE_ARRAY"}},
    ],
)
def test_it_gives_the_dataset_of_the_same_text(pack, options):
    columns = {"A": ["é ", None, "NA", "b"], "X": [1.234, 2, math.nan, None], "N": [1, 2, 1, None]}
    upload = Upload(pack(saved(columns, **options)))
    text = Upload("A,X,N\né,1.234,1\n,2,2\nNA,,1\nb,,\n")
    assert (upload.cells, upload.columns) == (text.cells, text.columns)
    assert (upload.read.format, upload.warnings) == ("parquet", {})


@pytest.mark.parametrize(
    ("column", "label"),
    [
        (pa.array([True]), "true"),
        (pa.array([0.1], pa.float32()), "0.1"),
        (pa.array([0.1 + 0.2]), "0.30000000000000004"),
        (pa.array([123456789012.0]), "123456789012"),
        (pa.array([2**64 - 1], pa.uint64()), "18446744073709551615"),
        (pa.array([Decimal("12.50")]), "12.50"),
        (pa.array([datetime.date(2024, 2, 1)]), "2024-02-01"),
        (pa.array([datetime.datetime(2024, 2, 1, 9, 30)]), "2024-02-01 09:30:00"),
        (pa.array([0], pa.timestamp("ms", "UTC")), "1970-01-01 00:00:00Z"),
        (pa.array([datetime.time(9, 30)]), "09:30:00"),
        (pa.array([datetime.timedelta(minutes=1.5)]), "90"),
        (pa.array(["a"]).dictionary_encode(), "a"),
        (pa.array(["a"], pa.large_string()), "a"),
        (pa.array(["a"], pa.string_view()), "a"),
        (pa.array([b"a"]), "a"),
        (pa.array([uuid.UUID(int=1).bytes], pa.uuid()), str(uuid.UUID(int=1))),
        (pa.nulls(1), ""),
    ],
    ids=lambda value: str(getattr(value, "type", "")),
)
def test_types(column, label):
    with_gap = pa.concat_arrays([column, pa.nulls(1, column.type)])
    assert Upload(saved({"X": with_gap})).labels("X") == [label, ""]


def test_nested_columns_are_left_out_and_named():
    upload = Upload(saved({"S": [{"a": 1, "b": 2}], "S.a": ["x"], "L": [[1]], "N": [3]}))
    assert upload.cells == {"S.a": ["x"], "N": ["3"]}
    assert "'S', 'L'" in upload.warnings["nested_columns"]


def test_an_index_of_pandas_is_ignored():
    upload = Upload(saved({"A": list("aba"), "__index_level_0__": [4, 9, 2]}))
    assert upload.columns["__index_level_0__"].reason == "row numbers"


def test_names_that_repeat_need_columns():
    content = saved(pa.table([["a"], [1]], names=["A", "A"]))
    assert "`columns`" in refusal(content, "duplicate_columns")
    assert Upload(content, columns=["A,B"]).cells == {"A": ["a"], "B": ["1"]}


def test_refusals():
    sound = saved({"A": ["a"]})
    refusal(sound[:-20], "damaged_parquet")
    refusal("A\na\n", "damaged_parquet", format="parquet")
    refusal(sound, "wrong_format", format="csv")
    refusal(sound, "option_not_for_format", sheet="1")
    refusal(saved({"A": pa.array([], pa.string())}), "no_rows")
    assert "'B'" in refusal(saved({"B": [b"\xff"]}), "not_text")
    assert "'B'" in refusal(saved({"B": ["a\0"]}), "not_text")


@pytest.mark.parametrize("cells", [[7] * 200_000, ["x" * 1000] * 2000], ids=["rows", "text"])
def test_the_limit_counts_decoded_cells(cells):
    content = saved({"A": cells})
    assert len(content) < 10_000
    with pytest.raises(TooLarge):
        Upload(content, Settings(max_upload_bytes=1_000_000))
    assert Upload(content, Settings(max_upload_bytes=2_100_000)).result.rows == len(cells)


def test_long_text_is_decoded_a_part_at_a_time(monkeypatch):
    monkeypatch.setattr(reader, "_BYTES_PER_BATCH", 3000)
    cells = [letter * 1000 for letter in "abc" * 50]
    assert Upload(saved({"A": cells})).labels("A") == cells


def test_times_in_a_zone_that_the_system_lacks_are_given_in_utc():
    times = pa.array([90_000, None], pa.timestamp("ms", "Atlantis/Capital"))
    assert Upload(saved({"T": times})).labels("T") == ["1970-01-01 00:01:30Z", ""]
    assert dagfit.read(pa.table({"T": times})).columns[0]["examples"] == ["1970-01-01 00:01:30Z"]
