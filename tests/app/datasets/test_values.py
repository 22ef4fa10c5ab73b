import unicodedata

import pytest
from pydantic import ValidationError

import dagfit
from app.settings import Settings
from engine.datasets import ingest
from engine.datasets.schemas import UploadOptions
from tests.app.datasets.uploads import Upload, one_column, refusal

MEASURED = [f"{at}.5" for at in range(40)]


@pytest.mark.parametrize(
    ("cells", "options", "numbers"),
    [
        (["1e3", "+2", ".5", "3.", "−4"], {}, [1000, 2, 0.5, 3, -4]),
        (["1,234", "2.5"], {}, [1234, 2.5]),
        (["1,234", "2,5"], {}, [1.234, 2.5]),
        (["1,234", "0,125"], {}, [1.234, 0.125]),
        (["1,234", "1,234,567"], {}, [1234, 1234567]),
        (["1.234", "1.234.567"], {}, [1234, 1234567]),
        (["1.234", "5.678"], {}, [1.234, 5.678]),
        (["1 234,5", "1'000"], {}, [1234.5, 1000]),
        (["1,234", "12"], {"decimal": "comma"}, [1.234, 12]),
        (["1,234", "12"], {"decimal": "."}, [1234, 12]),
        (["1.5", "1e999", "inf", "2.5", "3.5"], {}, [1.5, None, None, 2.5, 3.5]),
        (["-200", "-200,0", "1,5", "-200,00"], {"missing": ["-200"]}, [None, None, 1.5, None]),
        (["-99,90", "9", "2,5"], {"missing": ["-99,9"], "decimal": ","}, [None, 9, 2.5]),
    ],
)
def test_numbers(cells, options, numbers):
    assert one_column(cells, **options).numbers("X") == numbers


@pytest.mark.parametrize("text", ['X,Y\n"1,234",a\n12,b\n', "X;Y\n1.234;a\n12;b\n"])
def test_a_separator_that_could_be_either_is_refused(text):
    message = refusal(text, "ambiguous_number")
    assert "'X'" in message and "decimal=comma" in message and "decimal=point" in message


def test_other_columns_show_the_decimal_mark():
    assert Upload("X;Y\n1.234;0,5\n12;1\n").numbers("X") == [1234, 12]
    assert Upload("X;Y\n1,234;0,5\n12;1\n").numbers("X") == [1.234, 12]


def test_a_mark_may_first_show_in_a_later_partition(monkeypatch):
    monkeypatch.setattr(ingest, "PARTITION_ROWS", 2)
    upload = one_column(["", "", "1", "2", "2,5", "3", "1,234", "4", "n/a"])
    assert upload.numbers("X") == [None, None, 1, 2, 2.5, 3, 1.234, 4, None]
    assert "'n/a' in row 9" in upload.warnings["stray_words"]


@pytest.mark.parametrize(
    ("cells", "holds", "states"),
    [
        ([30, 10, 20], "few_integers", ["10", "20", "30"]),
        (list(range(12)) * 2, "few_integers", [str(n) for n in range(12)]),
        (list(range(13)) * 2, "numbers", None),
        ([0.5, 1.5] * 9, "numbers", None),
        (["1.0", "2.0", ""], "few_integers", ["1", "2"]),
        (["02", "01", "03"], "text", ["01", "02", "03"]),
        (["2", "3", "5more"] * 9, "text", ["2", "3", "5more"]),
        (["0.5", "1", "more"] * 9, "text", ["0.5", "1", "more"]),
        (["1,2", "1,2,3", "3"], "text", ["3", "1,2", "1,2,3"]),
        (["None", "a", "NA", "null"], "text", ["None", "a"]),
        (MEASURED + ["unknown"] * 30, "numbers", None),
    ],
)
def test_kinds(cells, holds, states):
    column = one_column(cells).columns["X"]
    assert (column.holds, column.states) == (holds, states)
    assert column.kind == ("categorical" if states else "continuous")


@pytest.mark.parametrize(
    ("cells", "holds", "reason"),
    [
        (range(1, 31), "numbers", "a different value in every row"),
        ([f"p{at}" for at in range(30)], "text", "a different value in every row"),
        ([f"note {at % 40}" for at in range(50)], "text", "free text"),
        (["2024-01-05", "2024-02-11T10:00:00Z", "5 Jan 2024"], "text", "dates"),
        (["10:30", "11:45:10"], "text", "times"),
        (["a", "a", ""], "text", "one value"),
        (["1", "1.0"], "few_integers", "one value"),
        (["", "?"], "nothing", "empty"),
        (["a", "b"] + [""] * 60, "text", "nearly empty"),
        ([f"${at}.50" for at in range(30)] * 9, "text", "units"),
        ((MEASURED + list("abcdefghij")) * 9, "text", "mix"),
    ],
)
def test_ignored_columns_say_why(cells, holds, reason):
    column = one_column(cells).columns["X"]
    assert (column.kind, column.holds, column.states) == ("ignored", holds, None)
    assert reason in column.reason


def test_scattered_integers_are_ids_only_by_name():
    cells = [at**3 for at in range(30)]
    assert one_column(cells).columns["X"].kind == "continuous"
    assert one_column(cells, "patient_id").columns["patient_id"].reason == "an id"


def test_too_many_states():
    upload = one_column(list("abcd") * 2, settings=Settings(max_states=3))
    assert upload.columns["X"].reason == "more than 3 states"


def test_stray_words_count_as_missing_and_keep_their_text():
    upload = one_column(["oops", *MEASURED, "?", "<5"])
    assert (upload.columns["X"].kind, upload.columns["X"].missing) == ("continuous", 3)
    assert "'oops' in row 1, '<5' in row 43" in upload.warnings["stray_words"]
    assert upload.labels("X")[-2:] == ["?", "<5"]
    assert upload.numbers("X")[:2] == [None, 0.5]


def test_case():
    kept, folded = (one_column(["AA", "Aa", "aa", "b"], fold_case=fold) for fold in (False, True))
    assert kept.columns["X"].states == ["AA", "Aa", "aa", "b"]
    assert "'AA', 'Aa', 'aa'" in kept.warnings["case_variants"]
    assert folded.columns["X"].states == ["aa", "b"]
    assert "'AA', 'Aa', 'aa'" in folded.warnings["case_merged"]


@pytest.mark.parametrize(
    ("cells", "code", "words"),
    [
        (["1", "1.0", "2"], "numbers_merged", "'1.0'"),
        (["a", "nan", "NULL", "n/a"], "possible_missing_marker", "'NULL', 'n/a', 'nan'"),
        (["kg", *"121212"], "stray_states", "'kg' in row 1"),
        (["\u00e9", "e\u0301"], "accent_variants", "e\u0301"),
    ],
)
def test_doubtful_labels_are_named(cells, code, words):
    assert words in one_column(cells).warnings[code]


def test_missing_replaces_the_default_markers():
    column = one_column(["NA", "EU", "unknown", "?", ""], missing=["?,unknown"]).columns["X"]
    assert (column.states, column.missing) == (["EU", "NA"], 3)


def test_warnings_are_bounded():
    rows = [[f"c{at}" for at in range(300)], ["a" * 5000] * 300, ["A" * 5000] * 300]
    upload = Upload("\n".join(map(",".join, rows)))
    assert len(upload.result.warnings) == 11
    assert max(len(notice.message) for notice in upload.result.warnings) < 400
    assert "290 more columns" in upload.result.warnings[-1].message


@pytest.mark.parametrize(
    "options",
    [
        {"delimiter": "ab"},
        {"delimiter": '"'},
        {"encoding": "zip"},
        {"encoding": "no-such"},
        {"missing": ["-200,0"]},
        {"name": "a\0"},
        {"sheet_name": "x"},
    ],
)
def test_bad_options(options):
    with pytest.raises(ValidationError):
        UploadOptions(**options)


def test_accents_that_a_file_has_as_separate_marks_match_a_question_that_has_letters():
    text = unicodedata.normalize("NFD", "città,B\nKöln,x\nOslo,y\n")
    model = dagfit.fit(text.encode(), "mle", graph=[(text.partition(",")[0], "B")])
    assert model.query("B", {"città": "Köln"})["marginals"]["B"]["x"] == 1


@pytest.mark.filterwarnings("ignore::dagfit.DagfitWarning")
def test_a_fit_is_told_of_a_row_that_is_probably_a_total():
    model = dagfit.fit(
        b"A,X\na,1.5\nb,2.5\na,1\nTotal,5\n", "mle", graph={"nodes": [{"name": "X"}]}
    )
    assert [warning["code"] for warning in model.warnings] == ["total_row"]
