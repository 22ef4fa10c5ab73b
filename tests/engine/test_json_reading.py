"""The scan of JSON and its parse in pieces, against a whole parse."""

import io
import json
import tracemalloc
from collections import Counter

import orjson
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from engine import json_pieces, json_scan, json_text
from engine.errors import InvalidInput
from engine.json_pieces import EACH, LongArray

TEXT = st.text('[]{}",:\\aé😀\n', max_size=5) | st.just("rows")
SCALARS = TEXT | st.none() | st.booleans() | st.integers() | st.floats(-1e9, 1e9)
VALUES = st.recursive(
    SCALARS, lambda inner: st.lists(inner) | st.dictionaries(TEXT, inner), max_leaves=12
)
BLOCKS = st.sampled_from([1, 3, 7, 64, 100, 10_000])


def depth_of(value):
    members = list(value.values()) if isinstance(value, dict) else value
    return 1 + max(map(depth_of, members), default=0) if isinstance(members, list) else 0


def parts_of(value):
    found = Counter([type(value)])
    if isinstance(value, dict | list):
        found["keys"] = len(value) * isinstance(value, dict)
        found["empty"] = not value
        for member in value.values() if isinstance(value, dict) else value:
            found.update(parts_of(member))
    found["values"] += 1
    return found


@given(st.lists(VALUES), BLOCKS, st.booleans())
def test_the_scan_finds_what_the_parsed_document_holds(document, size, escaped):
    content, depth = json.dumps(document, ensure_ascii=escaped).encode(), depth_of(document)
    chunks = [content[at : at + size] for at in range(0, len(content), size)]
    found, parts = json_scan.contents_of(chunks, depth), parts_of(document)
    assert (found.objects, found.arrays) == (parts[dict], parts[list])
    assert (found.keys, found.strings) == (parts["keys"], parts[str])
    assert found.values == parts["values"] + parts["empty"]
    with pytest.raises(InvalidInput, match="max_json_depth"):
        json_scan.contents_of(chunks, depth - 1)


@pytest.mark.parametrize(
    "item",
    ["{}", "[]", "[[[]]]", "0.5", "1000", '"ab"', '{"a":1}', '{"a":"xy","b":{"c":0.5}}',
     f'"{"x" * 100}"', f'"{"x" * 100}😀"', f'"{"x" * 100}\\ud83d\\ude00"'],
)  # fmt: skip
def test_the_estimate_of_memory_covers_the_parsed_values(item):
    content = f"[{','.join([item] * 20_000)}]".encode()
    tracemalloc.start()
    try:
        document = orjson.loads(content)
        taken = tracemalloc.get_traced_memory()[0] + len(content)
    finally:
        tracemalloc.stop()
    assert len(document) == 20_000
    assert taken < json_scan.contents_of([content], 64).cost.memory < 3 * taken


def outcome(read):
    try:
        return repr(read())
    except InvalidInput as refusal:
        return refusal.code, refusal.message, refusal.line


def filled(value):
    if isinstance(value, LongArray):
        return [item for piece in value.pieces() for item in piece]
    if isinstance(value, dict):
        return {key: filled(member) for key, member in value.items()}
    return list(map(filled, value)) if isinstance(value, list) else value


def assert_read_alike(content, block, path=("rows",), parse=json_text.strictly):
    whole = outcome(lambda: json_text.loads(content, 16, parse))
    file, size = io.BytesIO(content + b"]]} what follows"), len(content)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(json_scan, "BLOCK_BYTES", block)
        patch.setattr(json_pieces, "_READ_AT_ONCE", 5 * block)
        patch.setattr(json_pieces, "_LONG_BYTES", 4)
        assert outcome(lambda: filled(json_pieces.outline(file, size, 16, path, parse))) == whole


@st.composite
def bodies(draw):
    """With keys that may repeat."""
    style = {"ensure_ascii": draw(st.booleans()), "indent": draw(st.sampled_from([None, 1]))}
    pairs = draw(st.lists(st.tuples(TEXT, VALUES), max_size=2))
    pairs.insert(draw(st.integers(0, 2)), ("rows", draw(st.lists(VALUES, min_size=2, max_size=5))))
    members = (f"{json.dumps(key)}: {json.dumps(value, **style)}" for key, value in pairs)
    return "{" + ",".join(members) + "}"


@given(bodies(), BLOCKS, st.sampled_from(["utf-8", "utf-8-sig", "utf-16", "utf-16-be", "utf-32"]))
def test_pieces_hold_the_values_of_a_whole_parse(text, block, encoding):
    assert_read_alike(text.encode(encoding), block)


@settings(max_examples=200)
@given(bodies(), BLOCKS.filter(lambda size: size > 3), st.data())
def test_pieces_give_the_refusal_of_a_whole_parse(text, block, data):
    content = bytearray(text.encode())
    marks = st.sampled_from([b"", b"NaN", b"\xff", *(bytes([mark]) for mark in b'[]{}",:\\')])
    for _ in range(data.draw(st.integers(1, 2))):
        at = data.draw(st.integers(0, len(content)))
        content[at : at + data.draw(st.sampled_from([0, 1, 1000]))] = data.draw(marks)
    assert_read_alike(bytes(content), block)


@pytest.mark.parametrize("block", [1, 2, 5, 1000])
@pytest.mark.parametrize(
    "text",
    [
        '{"rows": [1, 2, 3,]}',
        '{"rows": [1, 2,, 3]}',
        '{"rows": [, 1, 2]}',
        '{"rows": [1, 2, 3}}',
        '{"rows": [1, 2, 3,',
        '{"rows": [1, 2 3], "rows": [4, 5, 6]}',
        '{"rows": [1, 2, 3], "rows": null}',
        '{"rows": [1, 2 3], oops}',
        '{"rows": [1, 2, 3],\n oops}',
        '{oops, "rows": [1, 2 3]}',
        '{"a\\"rows": [1, 2, 3], "\\u0072ows": [4, 5, 6]}',
        '{"rows": [{"a": 1, "a": 2}, {"a": 18446744073709551616}]} 1',
    ],
)
def test_faults_at_the_cuts_are_those_of_a_whole_parse(text, block):
    assert_read_alike(text.encode(), block)


def test_only_the_arrays_at_the_path_are_left_in_the_file():
    long = [0.5, float("inf"), *range(1000)]
    sent = {"in": [{"data": long}, {"data": [1]}], "out": [{"data": long}], "data": long}
    content, path = json.dumps(sent).encode(), ("in", EACH, "data")
    found = json_pieces.outline(io.BytesIO(content), len(content), 16, path, json_text.with_nan)
    assert filled(found) == sent
    assert isinstance(found["in"][0].pop("data"), LongArray)
    assert found == sent | {"in": [{}, {"data": [1]}]}
    assert_read_alike(content.replace(b"500,", b"500\n", 1), 100, path, json_text.with_nan)


def test_a_fault_is_placed_by_line_and_character():
    with pytest.raises(InvalidInput, match="line 2, column 8, near 'NaN]'; write a missing"):
        json_text.loads('[1,\n"ééé", NaN]'.encode(), 16)
    with pytest.raises(InvalidInput, match="line 2, column 8, near 'oops]'"):
        json_text.loads('[1,\n"ééé", oops]'.encode(), 16, json_text.with_nan)


def test_the_commas_of_text_that_is_no_json_are_not_taken_for_values():
    content = b"A,B\n" + b"1,2\n" * 100_000
    assert json_scan.contents_of([content], 16).cost.memory < 4 * len(content)
    assert json_scan.contents_of([b" ", b"[", content], 16).cost.memory > 10 * len(content)
