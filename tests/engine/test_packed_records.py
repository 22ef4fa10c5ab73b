"""Rows in the compact table, against the same rows as plain objects."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from engine.datasets.packed import records as packed_records
from engine.datasets.packed.records import PackedRecords, ParsedRows
from engine.datasets.records import Records
from engine.errors import InvalidInput

KEYS = ["A", "a", " A", "B", "é"]
ALIKE = [None, True, False, 0, 1, 0.0, -0.0, 1.0, "1", "", "x", 10**16, 1e16, 2**64 - 1, 0.1]
CELLS = st.sampled_from(ALIKE) | st.text(max_size=3) | st.floats(allow_nan=False)


def tables(cells):
    row = st.dictionaries(st.sampled_from(KEYS), cells)
    return st.lists(row, min_size=12, max_size=24) | st.lists(row, max_size=3)


def packed(rows, at_once=1000, first_row=1):
    table = ParsedRows()
    for start in range(0, len(rows), at_once):
        table.extend(rows[start : start + at_once])
    return PackedRecords(table, first_row)


def outcome(read, *arguments):
    """As text, in which 1, 1.0 and True differ."""
    try:
        return repr(read(*arguments))
    except InvalidInput as refusal:
        return refusal.code, refusal.message, refusal.subject


def reading(records):
    def columns():
        found = records.columns([*KEYS, "absent"])
        return {key: list(map(own.cell, range(records.count))) for key, own in found.items()}

    def merged():
        alone, passed_over = records.merged("A", ["a", "A", " A"])
        return alone.first_row, alone.cells("A"), passed_over

    return [
        (records.count, records.first_row, records.cell_count, records.keys),
        [outcome(read) for read in (records.objects, columns, merged)],
        [outcome(records.cells, key) for key in KEYS],
    ]


@settings(max_examples=60)
@given(
    tables(CELLS) | tables(st.sampled_from([*ALIKE, [], {"a": [1.0]}])),
    st.sampled_from([1, 5, 1000]),
    st.integers(0, 3),
    st.sampled_from([0, 1000]),
)
def test_packed_rows_read_as_plain_ones(rows, at_once, start, indexed):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(packed_records, "_MOST_CELLS_INDEXED", indexed)
        ours, plain = packed(rows, at_once, 7), Records(rows, 7)
        assert reading(ours) == reading(plain)
        ours, plain = ours.window(start, 20), plain.window(start, 20)
        assert reading(ours) == reading(plain)
        assert reading(ours.window(1, 11)) == reading(plain.window(1, 11))


def test_the_first_row_that_is_no_object_is_named():
    rows = [{"A": 1}] * 7 + [None, {"A": 2}, 3]
    assert outcome(packed, rows, 3, 11) == outcome(Records, rows, 11)
    assert outcome(packed, rows, 3, 11)[2] == {"row": 18}


def test_each_row_may_have_a_key_of_its_own():
    rows = [{"A": "a", f"key{number}": number} for number in range(70_000)]
    records = packed(rows)
    assert records.objects() == rows
    assert records.window(69_998, 70_000).cells("key69999") == [None, 69_999]
    assert records.held_bytes < 300 * len(rows)


def test_a_label_that_repeats_takes_six_bytes():
    rows = [{f"X{at}": f"state{(row * at) % 5}" for at in range(50)} for row in range(2000)]
    assert packed(rows).held_bytes < 6.5 * 50 * 2000
