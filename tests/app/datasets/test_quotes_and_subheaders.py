"""Single quotes, and lines between the header and the rows."""

import pytest

from engine.datasets.reading.text import delimited
from tests.app.datasets.uploads import Upload


@pytest.mark.parametrize(
    "text",
    [
        "size,grade\n'big','1'\n'small','2'\n",
        "'size';'grade'\n'big';'1'\n'small';'2'\n",
        "size, grade\n'big', 1\n'small', 2\n",
        "\"size\"\t\"grade\"\n'big'\t'1'\n'small'\t'2'\n",
        "size grade\n'big' '1'\n'small' '2'\n",
    ],
)
def test_single_quotes_are_taken_off(text):
    upload = Upload(text)
    assert upload.cells == {"size": ["big", "small"], "grade": ["1", "2"]}
    assert "single_quotes" in upload.warnings


@pytest.mark.parametrize("block", [9, 2**22])
def test_what_single_quotes_may_hold(block, monkeypatch):
    monkeypatch.setattr(delimited, "BLOCK_CHARACTERS", block)
    written = ["'a, b'", "'it''s'", r"'it\'s'", "'O'Hara'", "'5\" nail'", "\"a,'b',c\"", "''", "d"]
    upload = Upload("A,B\n" + "".join(f"{cell},x\n" for cell in written))
    assert upload.labels("A") == ["a, b", "it's", "it's", "O'Hara", '5" nail', "a,'b',c", "", "d"]


def test_quotes_only_where_they_are_needed_as_weka_writes_them():
    upload = Upload("A,B\n'no checking',1\n" + "none,2\n" * 9)
    assert upload.columns["A"].states == ["no checking", "none"]


@pytest.mark.parametrize(
    "rows",
    [
        [["'90s", "kids'"], ["'80s", "x"]],
        [["'90s", "kids'"]] * 3,
        [["'007", "'008"], ["5'", "6'"]],
        [["'em'", "x"]] + [["em", "y"]] * 9,
    ],
)
def test_apostrophes_stay(rows):
    upload = Upload("A,B\n" + "".join(",".join(row) + "\n" for row in rows))
    assert list(map(list, zip(*upload.cells.values(), strict=True))) == rows


@pytest.mark.parametrize(
    ("options", "label"),
    [
        ({"quote": "double"}, "'a'"),
        ({"delimiter": ",", "header": True, "skip_rows": 0}, "'a'"),
        ({"delimiter": ",", "header": True, "skip_rows": 0, "quote": "single"}, "a"),
    ],
)
def test_options_settle_the_quotes(options, label):
    upload = Upload("A,B\n'a','b'\n", **options)
    assert (upload.labels("A"), upload.warnings) == ([label], {})


CODES = "0 1 0\n1 0 1\n0 0 1\n1 1 0\n"


@pytest.mark.parametrize("delimiter", " ,")
def test_a_line_of_state_counts_is_skipped(delimiter):
    upload = Upload(f"A B C\n2 3 2\n{CODES}".replace(" ", delimiter))
    assert [column.states for column in upload.columns.values()] == [["0", "1"]] * 3
    assert upload.result.rows == 4 and "state_counts_skipped" in upload.warnings


def test_codes_under_a_state_count_are_states_however_many():
    upload = Upload("A,B\n2,15\n" + "".join(f"{at % 2},{at % 15}\n" for at in range(60)))
    assert upload.columns["B"].states == list(map(str, range(15)))


@pytest.mark.parametrize(
    ("text", "options"),
    [
        (f"A B C\n2 1 2\n{CODES}", {}),
        (f"A B C\n7 9 5\n{CODES}", {}),
        ("A,B\n4,4\n3,3\n2,2\n1,1\n0,0\n", {}),
        (f"A B C\n2 3 2\n{CODES}", {"skip_rows": 0}),
    ],
)
def test_a_first_row_of_large_codes_is_data(text, options):
    assert Upload(text, **options).result.rows == 5


ROWS = "a,1.5,2\nb,2.5,3\na,3.5,4\n"


@pytest.mark.parametrize(
    "lines",
    [
        "-,cm,kg",
        "-,-,kg",
        "--,m/s,–",
        "[-],[cm],[-]",
        ",cm,cm",
        "-,1/s,%",
        "-,-,-",
        "\n-,cm,kg",
        "-,cm,kg\n---,---,---",
        "---,---,---\n-,cm,kg",
    ],
)
def test_units_and_dashes_are_skipped(lines):
    upload = Upload(f"A,X,Y\n{lines}\n{ROWS}")
    assert upload.cells == Upload(f"A,X,Y\n{ROWS}").cells
    assert upload.warnings.keys() & {"units_skipped", "rule_skipped"}


def test_units_are_skipped_where_a_dash_is_also_a_gap():
    assert Upload(f"A,X,Y\n-,-,kg\n{ROWS}b,-,5\n", missing=["-"]).result.rows == 4


@pytest.mark.parametrize("first", ["-,-,-", "-,1,-", "c,-,-"])
def test_a_first_row_with_dashes_for_gaps_is_data(first):
    assert Upload(f"A,X,Y\n{first}\n{ROWS}b,-,5\n").result.rows == 5


def test_state_counts_above_very_few_rows_are_skipped_or_doubted():
    three = Upload("A B C\n2 3 2\n0 0 0\n1 1 1\n0 2 1\n")
    assert three.result.rows == 3 and "state_counts_skipped" in three.warnings
    two = Upload("A B C\n2 3 2\n0 1 0\n1 0 1\n")
    assert two.result.rows == 3 and "possible_state_counts" in two.warnings
