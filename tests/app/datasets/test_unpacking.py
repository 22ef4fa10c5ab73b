"""A small file cannot stand for much work, memory or storage, and a large one says so first."""

import io
import json
import random
import zipfile

import numpy as np
import pyarrow as pa
import pytest

from app.settings import Settings
from engine import cost
from engine.datasets import ingest, storing_costs
from engine.datasets.reading import effort, input_file
from engine.datasets.reading.formats import json_stream, parquet
from engine.datasets.reading.raw_table import CELLS_PER_BATCH
from engine.datasets.schemas import UploadOptions
from engine.errors import TooLarge
from tests.app.datasets.packed import as_parquet, gzipped, swollen, with_styles
from tests.app.datasets.test_xlsx import CLEAN, ROWS, SHEET, edited, repacked, saved
from tests.app.datasets.uploads import Upload, refusal

ARFF = b"@relation r\n@attribute A {a,b}\n@data\n"
IN_THE_SHEET = SHEET, b"</sheetData>"


@pytest.fixture
def impatient(monkeypatch):
    """The same verdicts after a twentieth of the work."""
    monkeypatch.setattr(effort, "_SECONDS_FOR_ANY_FILE", 0.5)
    monkeypatch.setattr(effort, "_SECONDS_TO_PREDICT_FROM", 0.05)
    return Settings(max_seconds_per_upload_mib=2)


FLOODS = {
    "rows": lambda: gzipped(b"A,B\n", b"a,b\n", 100),
    "short rows": lambda: gzipped(b"A,B\na,b\n", b"a\n", 20),
    "blank lines": lambda: gzipped(b"A,B\na,b\n", b"\n", 4),
    "arff": lambda: gzipped(ARFF, b"a\n", 20),
    "arff comments": lambda: gzipped(ARFF, b"%\n", 20),
    "json": lambda: gzipped(b"[", b'{"A":1},', 20, b"{}]"),
    "json beside the rows": lambda: gzipped(b'{"other": [', b"1,", 20, b'1], "rows": []}'),
    "json lines": lambda: gzipped(b"", b'{"A":1}\n', 20),
    "styles": lambda: with_styles(3_000_000),
    "empty cells": lambda: swollen(*IN_THE_SHEET, b"<row><c/><c/></row>", 500_000),
    "far cells": lambda: swollen(*IN_THE_SHEET, b'<row><c r="XFD9"><v>1</v></c></row>', 3000),
    "parquet": lambda: as_parquet({"A": pa.nulls(30_000_000, pa.int8())}),
}


@pytest.mark.parametrize("flood", FLOODS)
def test_work_is_bounded_by_the_bytes_sent(flood, impatient):
    with pytest.raises(TooLarge, match="DAGFIT_MAX_SECONDS_PER_UPLOAD_MIB"):
        Upload(FLOODS[flood](), impatient)


def test_storage_is_bounded_by_the_bytes_sent(monkeypatch):
    monkeypatch.setattr(effort, "_STORED_FOR_ANY_FILE", 0)
    content = as_parquet({"A": np.zeros(500_000)})
    with pytest.raises(TooLarge, match="DAGFIT_MAX_STORED_PER_UPLOAD_BYTE"):
        Upload(content)
    assert Upload(content, Settings(max_stored_per_upload_byte=10_000)).result.rows == 500_000


WITH_A_CELL = {
    "csv": lambda cell: f"A,B\na,b\n{cell},b\n",
    "arff": lambda cell: f"@relation r\n@attribute A string\n@data\na\n{cell}\n",
    "json": lambda cell: json.dumps([{"A": "a"}, {"A": cell}, {"A": "b"}]),
    "jsonl": lambda cell: f'{{"A": "a"}}\n{{"A": "{cell}"}}\n',
    "xlsx": lambda cell: saved([["A"], ["a"], [cell]]),
    "parquet": lambda cell: as_parquet({"A": ["a", cell, "b"]}),
    "plain parquet": lambda cell: as_parquet({"A": ["a", cell]}, use_dictionary=False),
}


@pytest.mark.parametrize("format", WITH_A_CELL)
def test_a_row_has_one_limit_in_every_format(format):
    settings, write = Settings(max_row_length=1000), WITH_A_CELL[format]
    assert Upload(write("x" * 980), settings).labels("A")[1] == "x" * 980
    assert "MAX_ROW_LENGTH" in refusal(write("x" * 1001), "row_too_long", settings=settings)


@pytest.mark.parametrize("above", ["", "A,B\na,b\n"])
def test_a_line_of_commas_has_too_many_columns(above):
    assert "MAX_COLUMNS" in refusal(above + "," * 100_000 + "x\n", "too_many_columns")


def test_json_of_empty_objects_is_refused_near_its_start():
    assert "first 100,000 rows" in refusal("[" + "{}," * 300_000 + "not even JSON", "no_rows")


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ((b"</sheetData>", b"<a>" * 200 + b"</a>" * 200 + b"</sheetData>"), "nests"),
        ((b"<sheetData>", b'<sheetData a="' + b"x" * 2**21 + b'">'), "a tag is over"),
        ((b"<worksheet", b'<!DOCTYPE w [<!ENTITY a "b">]><worksheet'), "document type"),
        ((b'<row r="3"', b'<row r="2"'), "out of order"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_xml_that_no_spreadsheet_writes(change, cause):
    assert cause in refusal(edited(saved(ROWS), *change), "damaged_xlsx")


def test_only_deflate_is_unpacked():
    def as_bzip2(name, part):
        return name, part, zipfile.ZIP_BZIP2

    assert "deflate" in refusal(repacked(saved(ROWS), as_bzip2), "damaged_xlsx")


def test_text_in_runs_is_joined_without_its_pronunciation():
    runs = "<r><t>Kö</t></r><r><t>ln</t></r><rPh><t>kerun</t></rPh>"
    row = f'<row><c t="inlineStr"><is>{runs}</is></c><c/><c><v>2</v></c></row></sheetData>'
    assert Upload(edited(saved(ROWS[:3]), b"</sheetData>", row.encode())).cells == CLEAN.cells


@pytest.mark.parametrize("piece", [1, 7, 50, 1000])
@pytest.mark.parametrize("wrapper", ["%s", '{"n": 1.25e1, "data": [1, {}], "rows": %s, "z": "}"}'])
def test_json_is_the_same_however_it_is_cut(piece, wrapper, monkeypatch):
    chance = random.Random(piece)
    values = ["},{", '"}]', "é\\😀", "x" * 70, "123456789012345678901234567890", None]
    rows = [{key: chance.choice(values) for key in chance.sample("ABC}", 3)} for _ in range(60)]
    monkeypatch.setattr(json_stream, "PIECE_CHARACTERS", piece)
    text = wrapper % json.dumps(rows, indent=piece % 2 or None)
    assert Upload(text).cells == {key: [row.get(key) or "" for row in rows] for key in "ABC}"}
    at = text.rindex('":', 0, text.rindex("]")) + 1
    with pytest.raises(json.JSONDecodeError) as fault:
        json.loads(damaged := f"{text[:at]};{text[at + 1 :]}")
    place = f"line {fault.value.lineno:,}, character {fault.value.colno:,}"
    assert place in refusal(damaged, "invalid_json")


def test_a_column_that_first_appears_after_rows_were_set_aside():
    upload = Upload("[" + '{"A":"a","B":1},' * CELLS_PER_BATCH + '{"C":true,"A":"z"}]')
    assert upload.labels("A") == ["a"] * CELLS_PER_BATCH + ["z"]
    assert upload.labels("C") == [""] * CELLS_PER_BATCH + ["true"]


def test_parquet_is_the_same_in_strips(monkeypatch):
    chance = np.random.default_rng(0)
    columns = {f"x{at}": chance.normal(size=500) for at in range(5)}
    columns |= {"A": pa.array(chance.choice(list("cab"), 500)).dictionary_encode()}
    content = as_parquet(columns | {"B": list(map(str, range(500)))}, row_group_size=300)
    whole = Upload(content)
    monkeypatch.setattr(parquet, "_BYTES_PER_STRIP", 30_000)
    monkeypatch.setattr(parquet, "_CELLS_PER_BATCH", 500)
    in_strips = Upload(content)
    assert (in_strips.cells, in_strips.columns) == (whole.cells, whole.columns)


def test_long_text_ends_a_partition_sooner(monkeypatch):
    monkeypatch.setattr(storing_costs, "_PARTITION_LONG_TEXT", 100_000)
    monkeypatch.setattr(parquet, "_CELLS_PER_BATCH", 50)
    cells = [f"{at:x>1000}" for at in range(400)]
    upload = Upload(as_parquet({"A": cells}))
    assert (upload.labels("A"), len(upload.partitions)) == (cells, 3)


def test_many_columns_in_short_batches_end_a_partition_sooner(monkeypatch):
    monkeypatch.setattr(storing_costs, "_PARTITION_CHUNKS", 9)
    upload = Upload(as_parquet({"A": list("abcab" * 20), "N": range(100)}, row_group_size=10))
    assert (upload.labels("A"), len(upload.partitions)) == (list("abcab" * 20), 2)


def test_the_longest_labels_are_left_out_of_a_description_that_is_too_large(monkeypatch):
    monkeypatch.setattr(ingest, "MOST_STATE_CHARACTERS", 300)
    rows = "".join(f"{mark * 100},{mark * 200},{mark}\n" for mark in "abab")
    columns = Upload("A,B,C\n" + rows).columns
    assert [column.kind for column in columns.values()] == ["categorical", "ignored", "categorical"]
    assert "very long" in columns["B"].reason


def test_declared_states_are_bounded_in_all(monkeypatch):
    monkeypatch.setattr(input_file, "MOST_DECLARED_STATES", 5)
    refusal(ARFF.replace(b"a,b", b"a,b,c,d,e,f") + b"a\n", "too_many_states")
    column = pa.DictionaryArray.from_arrays([0, 1, 0], list("zyxw"))
    columns = Upload(as_parquet({"A": column, "B": column})).columns
    assert (columns["A"].states, columns["B"].states) == (list("zyxw"), ["y", "z"])


class Recorded:
    def __init__(self):
        self.events = []

    def afford(self, cost, advice, reusable):
        self.events.append(cost)

    def checkpoint(self):
        pass


def costs_and_writes(content):
    """In their order. A write is None."""
    options, limits = UploadOptions(), Settings().limits
    with cost.within(allowance := Recorded()):
        file = input_file.InputFile(io.BytesIO(content), options, limits, io.BytesIO())
        ingest.ingest_file(file, lambda _: allowance.events.append(None))
    return allowance.events


def test_a_large_upload_reserves_its_memory_before_it_writes():
    events = costs_and_writes(b"A,B,C,D\n" + b"a,b,1,2\nb,a,2,1\n" * 1_000_000)
    first, last = events[events.index(None) - 1], next(filter(None, reversed(events)))
    assert first.memory == last.memory > 2**24
    assert first.seconds > last.seconds / 2


@pytest.mark.parametrize("format", WITH_A_CELL)
def test_a_small_upload_asks_for_little(format):
    content = WITH_A_CELL[format]("b")
    events = costs_and_writes(content.encode() if isinstance(content, str) else content)
    last = next(filter(None, reversed(events)))
    assert last.seconds < 0.02
    assert last.memory < 2**24
