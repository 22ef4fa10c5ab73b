import gzip
import math

import pytest

import dagfit
from tests.app.datasets.uploads import Upload, refusal

pytestmark = pytest.mark.filterwarnings("ignore::dagfit.DagfitWarning")

HEAD = """% A comment, with 'a quote
@RELATION 'some weather'

@attribute 'the sky'\t{sun, 'light rain', snow}
@ATTRIBUTE heat integer [0,40] % degrees
@attribute windy{no,
   yes}
@data
"""
DENSE = "sun,21.5,yes\n% between rows\n'light rain', 0, no\n\n?,?,no\n"
BODIES = {
    "dense": DENSE,
    "double quotes": DENSE.replace("'", '"').replace("sun", '"sun"'),
    "tabs": DENSE.replace(",", "\t"),
    "comments": DENSE.replace("yes", "yes % it's so"),
    "trailing commas": DENSE.replace("no", "no,"),
    "sparse": "{1 21.5, 2 yes}\n{0 'light rain'}\n{ 0 ?,1 ? }\n",
    "both": "{1 21.5, 2 yes}\n'light rain',0,no\n?,?,no",
}


@pytest.mark.parametrize("body", BODIES)
def test_every_spelling_gives_the_same_rows(body):
    upload = Upload(HEAD + BODIES[body])
    assert upload.cells == {
        "the sky": ["sun", "light rain", ""],
        "heat": ["21.5", "0", ""],
        "windy": ["yes", "no", "no"],
    }
    assert (upload.read.format, upload.warnings) == ("arff", {})


def test_it_is_decoded_as_other_text_is():
    content = gzip.compress((HEAD + DENSE).replace("\n", "\r\n").encode("utf-16"))
    assert Upload(content).cells == Upload(HEAD + DENSE).cells


def test_declared_states_keep_their_order_and_need_no_rows():
    sky = Upload(HEAD + DENSE).columns["the sky"]
    assert sky.states == ["sun", "light rain", "snow"]
    assert (sky.counts, sky.missing) == ({"sun": 1, "light rain": 1, "snow": 0}, 1)


def one(kind, *rows, **options):
    return Upload(f"@relation r\n@attribute A {kind}\n@data\n" + "\n".join(rows), **options)


def test_an_ignored_column_keeps_its_declared_states():
    column = one("{b,a}", "a", "a").columns["A"]
    assert (column.reason, column.states) == ("only one value", ["b", "a"])


def test_a_declared_state_wins_over_a_marker():
    upload = one("{NA,EU,'?',-1}", "NA", "'?'", "?", "-1", missing=["NA", "?", "-1"])
    assert upload.labels("A") == ["NA", "?", "", "-1"]
    assert upload.columns["A"].counts == {"NA": 1, "EU": 0, "?": 1, "-1": 1}
    assert upload.columns["A"].missing == 1
    assert list(upload.warnings) == ["declared_marker"]


@pytest.mark.parametrize(
    "states", [["0.5", "1.5"], ["1,234", "1 234"], ["2024-01-01", "2024-01-02"], range(20, 0, -1)]
)
def test_declared_states_are_not_guessed_at(states):
    written = [f"'{state}'" for state in states]
    column = one("{" + ",".join(written) + "}", *written).columns["A"]
    assert (column.kind, column.states) == ("categorical", list(map(str, states)))


def test_quotes_and_escapes():
    upload = one("string", r"'it\'s, {so} %'", r'"a\tb\\"', r"'\u00e9'", "o'clock", "5%", r"'c:\x'")
    assert upload.labels("A") == ["it's, {so} %", "a\tb\\", "é", "o'clock", "5%", r"c:\x"]


def test_dates_are_ignored_whatever_their_form():
    assert one("date 'yyyyMMdd'", "20240101", "20240102").columns["A"].reason == "dates or times"


def test_weights_become_a_column():
    upload = one("{a,b}", "a", "b, {2.5}", "{0 b},{3}", "{}")
    assert upload.labels("A") == ["a", "b", "b", "a"]
    assert upload.numbers("instance_weight") == [1, 2.5, 3, 1]
    assert upload.columns["instance_weight"].kind == "ignored"
    assert "`weights`" in upload.warnings["row_weights"]


@pytest.mark.parametrize(
    ("text", "code", "words"),
    [
        (HEAD + "fog,1,no", "undeclared_state", "Line 9 has 'fog' in 'the sky'"),
        (HEAD + "sun,1", "invalid_arff", "2 values for 3 attributes"),
        (HEAD + "sun,,1,no", "invalid_arff", "Line 9"),
        (HEAD + "sun, ,1,no", "invalid_arff", "Line 9"),
        (HEAD + "light rain,1,no", "invalid_arff", "4 values"),
        (HEAD + "'light rain,1,no", "invalid_arff", "quote"),
        (HEAD + "{3 1}", "invalid_arff", "from 0 to 2"),
        (HEAD + "{1 1, 1 2}", "invalid_arff", "at most once"),
        (HEAD + "{1 1", "invalid_arff", "Line 9"),
        (HEAD, "no_rows", "no rows"),
        (HEAD.replace("@data", ""), "invalid_arff", "no @data"),
        (HEAD.replace("yes}", "yes"), "invalid_arff", "Line 6"),
        (HEAD.replace("integer", "relational"), "invalid_arff", "Line 5"),
        (HEAD.replace("windy", "heat"), "duplicate_columns", "'heat'"),
    ],
    ids=lambda value: value[-20:],
)
def test_refusals_name_the_cause(text, code, words):
    assert words in refusal(text, code)


@pytest.mark.parametrize("kind", ["numeric", "REAL", "integer [60,90]"])
def test_a_few_integers_that_are_declared_as_numbers_are_numbers(kind):
    column = one(kind, "64", "68", "70", "080", "83", "85").columns["A"]
    assert (column.kind, column.min, column.max) == ("continuous", 64, 85)


def test_a_number_that_no_row_had_is_classified():
    rows = "64,yes\n68,yes\n70,yes\n80,no\n83,no\n85,no\n"
    text = f"@relation r\n@attribute temp numeric\n@attribute play {{yes,no}}\n@data\n{rows}"
    model = dagfit.fit(text.encode(), "classifier", target="play", algorithm="naive_bayes")
    [result] = model.ask("classify", rows=[{"temp": 66}])["results"]
    assert result["label"] == "yes" and "warnings" not in result


def test_numbers_that_are_declared_as_strings_are_text():
    column = one("string", "1.5", "'1,234'", "1.5", "?", "NA").columns["A"]
    assert (column.counts, column.missing) == ({"1.5": 2, "1,234": 1}, 2)


@pytest.mark.parametrize(
    ("kind", "row", "states"),
    [
        ("{x,y}", "x", ["x", "y"]),
        ("{x,\ny}", "x", ["x", "y"]),
        ("{1}", "1", ["1"]),
        ("numeric", "1", None),
    ],
)
def test_an_attributes_weight_is_no_state(kind, row, states):
    weighted, plain = one(kind + " {0.5}", row), one(kind, row)
    assert weighted.columns["A"].states == plain.columns["A"].states == states
    assert (list(weighted.warnings), plain.warnings) == (["attribute_weights"], {})


@pytest.mark.parametrize("kind", ["{x,y} {z}", "{x,y} {1,2}", "{x,{y}}"])
def test_other_braces_are_refused(kind):
    refusal(f"@relation r\n@attribute A {kind}\n@data\nx\n", "invalid_arff")


def test_a_class_that_is_declared_as_numeric_is_still_classified():
    text = "@relation r\n@attribute x {a,b}\n@attribute y numeric\n@data\n" + "a,0\nb,1\n" * 3
    model = dagfit.fit(text.encode(), "classifier", target="y", algorithm="naive_bayes")
    assert model.ask("classify", rows=[{"x": "b"}])["results"][0]["label"] == "1"


WEIGHTED = b"@relation r\n@attribute A {a,b}\n@data\na\nb,{3}\n"
ALONE = {"nodes": [{"name": "A"}]}


@pytest.mark.parametrize(
    ("fields", "share", "told"),
    [
        ({}, 0.75, True),
        ({"weights": "instance_weight"}, 0.75, False),
        ({"weights": None}, 0.5, False),
        ({"exclude": ["instance_weight"]}, 0.5, False),
    ],
)
def test_a_fit_uses_the_rows_weights_unless_it_is_told_otherwise(fields, share, told):
    model = dagfit.fit(WEIGHTED, "mle", graph=ALONE, **fields)
    assert model.query("A")["marginals"]["A"]["b"] == share
    assert [warning["code"] for warning in model.warnings] == ["weights_from_file"] * told


def test_updates_and_questions_use_the_rows_weights():
    base = dagfit.fit(b"A\na\na\na\nb\n", "mle", graph=ALONE)
    assert base.update(WEIGHTED).query("A")["marginals"]["A"]["b"] == 0.5
    total = base.ask("likelihood", rows=WEIGHTED)["total"]
    assert total == pytest.approx(math.log(0.75) + 3 * math.log(0.25))
