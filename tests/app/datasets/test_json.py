import gzip

import pandas as pd
import pytest

from tests.app.datasets.uploads import Upload, refusal

ROWS = [
    '{"A": " é", "N": 1.0, "T": true}',
    '{"N": 2.5, "A": null, "late": "01"}',
    "{}",
]
LIST = "[" + ",\n".join(ROWS) + "]"


@pytest.mark.parametrize(
    ("content", "format"),
    [
        (LIST, "json"),
        (f'\n{{"rows": {LIST}}}', "json"),
        (f'{{\n  "records": {LIST}\n}}'.encode("utf-16"), "json"),
        ("\r\n".join(ROWS), "jsonl"),
        (gzip.compress("\n".join(ROWS).encode("utf-8-sig")), "jsonl"),
    ],
)
def test_records(content, format):
    upload = Upload(content)
    assert upload.read.format == format
    assert upload.cells == {
        "A": ["é", "", ""],
        "N": ["1", "2.5", ""],
        "T": ["true", "", ""],
        "late": ["", "01", ""],
    }
    assert upload.numbers("N") == [1, 2.5, None]
    assert upload.warnings == {}


def test_one_line_is_one_row():
    assert Upload('{"A": "a"}\n').cells == {"A": ["a"]}


def test_what_is_passed_over_is_named():
    assert "line 2" in Upload('{"A": 1}\n\n{"A": 2}\n').warnings["blank_lines"]
    assert "'name'" in Upload('{"name": "x", "rows": [{"A": 1}]}').warnings["keys_passed_over"]


@pytest.mark.parametrize(
    ("text", "code", "words"),
    [
        ('[{"A": 1}, {"A": [1]}]', "nested_value", "Row 2 has a list or an object under 'A'"),
        ('{"A": 1}\n{"B": {"C": 1}}', "nested_value", "Row 2 has a list or an object under 'B'"),
        ('[{"A": 1}, {"A": 1, "A": 2}]', "duplicate_key", "Row 2 has the key 'A'"),
        ('[{"A": 1, "A ": 2}]', "duplicate_key", "Row 1"),
        ('[{"A": "a\\u0000"}]', "not_text", "'A'"),
        ('[{"A\\ud800": 1}]', "not_text", "Row 1"),
        ('[["A"], [1]]', "not_records", "Row 1"),
        ('{"A": [1, 2], "B": [3, 4]}', "not_records", "'A', 'B'"),
        ('[{"A": 1},\n{"A": 2', "invalid_json", "line 2"),
        ('{"A": 1}\n{"A": 2}\n{"A"}', "invalid_json", "line 3"),
        ("[" * 100_000, "invalid_json", "nested"),
        ("[]", "no_rows", "no rows"),
    ],
    ids=lambda value: value[:20] if isinstance(value, str) else None,
)
def test_refusals_name_the_cause(text, code, words):
    assert words in refusal(text, code)


def test_options_for_delimited_text_are_not_passed_over():
    assert "`decimal`" in refusal(LIST, "option_not_for_format", decimal=",")


@pytest.mark.parametrize(
    "text",
    [
        '{"url": "…"}',
        '{"name": "cars", "source": "s3://bucket/cars"}',
        '{"dataset": "/data/cars.csv"}',
        '{"csv": "A,B\\na,x\\n"}',
        "https://example.com/cars\n",
        "@cars.csv",
    ],
)
def test_a_request_for_a_table_is_not_taken_for_one(text):
    assert "own bytes" in refusal(text, "not_a_table")


def test_a_list_may_hold_one_address():
    assert Upload('[{"url": "https://example.com"}]').cells == {"url": ["https://example.com"]}


def test_the_schema_that_pandas_writes_gives_the_index_and_the_categories():
    frame = pd.DataFrame({"A": pd.Categorical([1, 3, 1], [3, 2, 1]), "B": list("xyx")}, list("ppq"))
    columns = Upload(frame.to_json(orient="table")).columns
    assert [(c.kind, c.states) for c in columns.values()] == [
        ("ignored", None),
        ("categorical", ["3", "2", "1"]),
        ("categorical", ["x", "y"]),
    ]
