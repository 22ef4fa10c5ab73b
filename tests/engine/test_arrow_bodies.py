"""A user's Arrow IPC: its cells against the same ones as JSON, its limits, and damage."""

import datetime
import decimal
import io
import random
import struct
from dataclasses import replace

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

from engine.datasets.packed import arrow_ipc
from engine.datasets.packed.arrow_columns import columns_of
from engine.datasets.records import Records
from engine.errors import InvalidInput, Refusal, TooLarge
from engine.limits import MIB, Limits
from tests.engine.test_packed_records import outcome

SMALL = Limits(max_json_bytes=MIB, max_request_rows=100_000, max_columns=50)
FORMS = pa.ipc.new_stream, pa.ipc.new_file


def written(table, form=pa.ipc.new_stream, rows=None, **options):
    with form(sink := io.BytesIO(), table.schema, options=pa.ipc.IpcWriteOptions(**options)) as to:
        to.write_table(table, rows)
    return sink.getvalue()


def read(content, limits=SMALL):
    table = arrow_ipc.read_table(io.BytesIO(content), len(content), limits)
    return columns_of(table, limits).records(5)


def coded(indices, values):
    return pa.DictionaryArray.from_arrays(pa.array(indices, pa.int8()), values)


CELLS = [
    (pa.array(["a", None, " é\0"]), ["a", None, " é\0"]),
    (pa.array(["a", None, "b" * 20], pa.string_view()), ["a", None, "b" * 20]),
    (pa.array(["a", None, ""], pa.large_string()), ["a", None, ""]),
    (pa.array([b"a", None, b"b"]), ["a", None, "b"]),
    (pa.array([True, None, False]), [True, None, False]),
    (pa.array([1, None, 2**64 - 1], pa.uint64()), [1, None, 2**64 - 1]),
    (pa.array([0.1, np.nan, 1.0], pa.float32()), [0.1, None, 1.0]),
    (pa.array(np.array([0.5, np.nan, 1], np.float16)), [0.5, None, 1.0]),
    (pa.array([np.inf, None, -np.inf]), ["inf", None, "-inf"]),
    (pa.array([decimal.Decimal("1.50"), None, 2]), ["1.50", None, "2"]),
    (pa.array([datetime.date(2020, 1, 2), None, None]), ["2020-01-02", None, None]),
    (pa.array([0, None, None], pa.timestamp("ns")), ["1970-01-01 00:00:00", None, None]),
    (pa.array(pd.array(["2020-01", None, "1969-12"], "period[M]")), ["2020-01", None, "1969-12"]),
    (pa.nulls(3), [None] * 3),
    (coded([2, None, 0], pa.array(["a", "unused", "c"])), ["c", None, "a"]),
    (coded([0, 1, 2], pa.array([np.nan, None, 1.5])), [None, None, 1.5]),
    (coded([None] * 3, pa.array([], pa.string())), [None] * 3),
    (coded([0, None, 0], pa.array(["a"], pa.string_view())), ["a", None, "a"]),
    (pa.array([None, [1], None]), [None, [], None]),
    (pa.array([None, None, {"min": 1}]), [None, None, []]),
]


@pytest.mark.parametrize(("cells", "meant"), CELLS, ids=[str(own.type) for own, _ in CELLS])
def test_a_cell_means_what_it_would_in_json(cells, meant):
    def seen(records):
        def raw(numeric):
            return list(map(records.columns(["A"], numeric)["A"].cell, range(records.count)))

        return outcome(records.cells, "A"), outcome(raw, []), outcome(raw, ["A"])

    table, plain = (
        pa.table({"A": pa.chunked_array([cells] * 5)}),
        Records([{"A": own} for own in meant * 5], 5),
    )
    for form, compression in zip(FORMS * 2, [None, "zstd", "lz4", None], strict=True):
        ours = read(written(table, form, 2, compression=compression))
        assert seen(ours) == seen(plain)
        assert seen(ours.window(2, 14)) == seen(plain.window(2, 14))


@pytest.mark.parametrize("deltas", [False, True])
def test_each_batch_may_have_a_dictionary_of_its_own(deltas):
    chunks = [coded([0, 1], ["a", "b"]), coded([2, 0], ["a", "b", "c"]), coded([0, None], ["z"])]
    content = written(pa.table({"A": pa.chunked_array(chunks)}), emit_dictionary_deltas=deltas)
    assert read(content).cells("A") == ["a", "b", "c", "a", "z", None]


def test_a_long_label_is_held_once_however_many_rows_have_it():
    cells = coded([0] * 50_000, ["x" * 100_000])
    assert len(read(written(pa.table({"A": cells}))).columns(["A"])["A"].values) == 1


def views_of_one_text():
    views = pa.py_buffer(struct.pack("<i4sii", 1000, b"xxxx", 0, 0) * 2000)
    return pa.Array.from_buffers(pa.string_view(), 2000, [None, views, pa.py_buffer(b"x" * 1000)])


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize(
    ("columns", "setting"),
    [
        ({"A": ["x" * 2 * MIB]}, "max_json_bytes"),
        ({"A": coded([0], ["x" * 2 * MIB])}, "max_json_bytes"),
        ({"A": views_of_one_text()}, "max_json_bytes"),
        ({f"A{at}": pa.nulls(50_000) for at in range(20)}, "max_json_bytes"),
        ({"A": pa.nulls(100_001)}, "max_request_rows"),
        ({f"A{at}": [1] for at in range(51)}, "max_columns"),
    ],
)
def test_a_small_body_that_holds_much_is_refused(form, columns, setting):
    content = written(pa.table(columns), form, compression="zstd")
    assert len(content) < 2**16
    with pytest.raises(TooLarge) as caught:
        read(content)
    assert caught.value.subject == {"option": setting}


def test_sizes_are_checked_before_anything_is_decompressed():
    content = written(pa.table({"A": ["x" * 12_345]}), compression="zstd")
    with pytest.raises(TooLarge, match="Decompressed"):
        read(content.replace(struct.pack("<q", 12_345), struct.pack("<q", 2**50)))


@pytest.mark.parametrize(
    ("content", "code"),
    [
        (written(pa.table({"A": [1]})) * 2, "invalid_arrow"),
        (written(pa.table({"A": [1, 2]}))[:-12], "invalid_arrow"),
        (written(pa.table({"A": [1]}), pa.ipc.new_file)[:-1], "invalid_arrow"),
        (written(pa.table({"A": ["zzz"]})).replace(b"zzz", b"z\xffz"), "invalid_arrow"),
        (written(pa.table({"zzz": [1]})).replace(b"zzz", b"z\xffz"), "invalid_arrow"),
        (written(pa.table({"A": pa.compute.run_end_encode([1, 1])})), "invalid_arrow"),
        (b'{"rows": []}', "invalid_arrow"),
        (written(pa.table({"A": [b"\xff"]})), "not_text"),
        (written(pa.table([[1], [2]], ["A", "A"])), "duplicate_columns"),
        (written(pa.table({"A": [1]}).select([])), "invalid_request"),
    ],
    ids=range(10),
)
def test_what_cannot_be_read_is_refused(content, code):
    with pytest.raises(InvalidInput) as caught:
        read(content).objects()
    assert caught.value.code == code


@pytest.mark.parametrize("form", FORMS)
def test_damage_is_refused_or_harmless(form):
    table = pa.table({f"A{at}": CELLS[at][0] for at in (0, 1, 5, 6, 11, 13, 17)})
    rng, refused = random.Random(0), 0
    for compression in None, "zstd":
        whole = written(table, form, 2, compression=compression)
        for _ in range(400):
            content = bytearray(whole)
            content[rng.randrange(len(content))] = rng.choice([0, 1, 127, 255, rng.randrange(256)])
            try:
                read(bytes(content), replace(SMALL, max_request_rows=100)).objects()
            except Refusal:
                refused += 1
    assert 100 < refused < 800


@pytest.mark.parametrize("about", ["{", "{}", "[]"])
def test_an_extension_type_with_damaged_metadata_is_refused(about):
    metadata = {"ARROW:extension:name": "pandas.period", "ARROW:extension:metadata": about}
    table = pa.table([[1]], schema=pa.schema([pa.field("A", pa.int64(), metadata=metadata)]))
    with pytest.raises(InvalidInput, match="no valid Arrow"):
        read(written(table))
