"""A DataFrame gives the same states in Python, through the client and as Parquet."""

import gzip

import numpy as np
import pandas as pd
import pytest

import dagfit
from app.settings import Settings
from dagfit_client.files import as_file
from tests.app.datasets.test_xlsx import saved
from tests.app.datasets.uploads import Upload, refusal

pytestmark = pytest.mark.filterwarnings("ignore::dagfit.DagfitWarning")


def through_the_client(frame, **options):
    with as_file(frame, options.get("columns")) as (file, known):
        return dagfit.read(file.read(), **known | options)


DOORS = {
    "python": dagfit.read,
    "client": through_the_client,
    "parquet": lambda frame, **options: dagfit.read(frame.to_parquet(row_group_size=2), **options),
}
SIZES = ["small", "medium", "large", "huge"]


def column_of(door, cells, **options):
    [column] = DOORS[door](pd.DataFrame({"X": cells}), **options).columns
    return column


@pytest.mark.parametrize("door", DOORS)
@pytest.mark.parametrize("gaps", [[], [None, None]])
def test_order_and_unused_levels_are_kept(door, gaps):
    column = column_of(door, pd.Categorical([*gaps, "large", "small", "large"], SIZES))
    assert list(column["counts"].items()) == list(zip(SIZES, [1, 0, 2, 0], strict=True))
    assert (column["states"], column["missing"]) == (SIZES, len(gaps))


@pytest.mark.parametrize("door", ["python", "client"])
@pytest.mark.parametrize(
    ("levels", "states"),
    [
        ([3, 1, 2], ["3", "1", "2"]),
        ([2.0, 0.5, 1e-5], None),
        (np.array([0.7, 0.1, 0.2], np.float32), ["0.7", "0.1", "0.2"]),
        ([True, False], ["True", "False"]),
        ([" b", "a ", "1,000"], ["b", "a", "1,000"]),
        (pd.IntervalIndex.from_breaks([5, 10, 20, 100]), ["(5, 10]", "(10, 20]", "(20, 100]"]),
    ],
)
def test_levels_of_any_type_are_spelt_as_their_cells_are(door, levels, states):
    column = column_of(door, pd.Categorical.from_codes([1, 0, -1, 1], pd.Index(levels)))
    assert list(column["counts"].values()) == [1, 2, 0][: len(levels)]
    assert states in (None, column["states"])


@pytest.mark.parametrize("door", DOORS)
def test_a_category_of_many_numbers_has_states(door):
    column = column_of(door, pd.Categorical(np.arange(60) % 20))
    assert column["states"] == list(map(str, range(20)))


@pytest.mark.parametrize("door", DOORS)
def test_markers_among_categories_are_still_missing(door):
    column = column_of(door, pd.Categorical(["b", "?", "a"], ["b", "?", "a"]))
    assert (column["states"], column["missing"]) == (["b", "a"], 1)
    column = column_of(door, pd.Categorical([1.0, -9.0, 2.0]), missing=[-9])
    assert (column["states"], column["missing"]) == (["1", "2"], 1)


@pytest.mark.parametrize("door", ["client", "parquet"])
def test_categories_follow_a_column_that_is_renamed(door):
    column = column_of(door, pd.Categorical(SIZES[:2], SIZES), columns=["size"])
    assert (column["name"], column["states"]) == ("size", SIZES)


def test_more_levels_than_may_be_states_give_way_to_those_in_use():
    content = pd.DataFrame({"X": pd.Categorical(["small", "large"], SIZES)}).to_parquet()
    assert Upload(content, Settings(max_states=3)).columns["X"].states == ["large", "small"]


def test_an_unused_level_is_a_state_of_the_model():
    frame = pd.DataFrame({"X": pd.Categorical(["large", "small"], SIZES)})
    model = dagfit.fit(
        frame.to_parquet(),
        "bayesian",
        graph={"nodes": [{"name": "X"}]},
        prior={"kind": "uniform", "alpha": 1},
    )
    found = model.query("X")["marginals"]["X"]
    assert list(found) == SIZES and list(found.values()) == pytest.approx(
        np.array([2, 1, 2, 1]) / 6
    )


@pytest.mark.parametrize("door", DOORS)
@pytest.mark.parametrize("cells", [[True, False], pd.array([True, None, False], "boolean")])
def test_booleans_are_spelt_as_pandas_writes_them_to_csv(door, cells):
    as_text = dagfit.read(pd.DataFrame({"X": cells}).to_csv(index=False).encode())
    assert column_of(door, cells)["states"] == as_text.columns[0]["states"] == ["False", "True"]


def test_a_model_with_the_other_spelling_reads_and_adds_booleans():
    model = dagfit.fit(b"X\ntrue\nfalse\n", "mle", graph={"nodes": [{"name": "X"}]})
    content = pd.DataFrame({"X": [True, True]}).to_parquet()
    updated = dagfit.fit(content, "update", base=model)
    assert updated.query("X")["marginals"]["X"] == {"false": 0.25, "true": 0.75}


@pytest.mark.parametrize("pack", [bytes, gzip.compress])
@pytest.mark.parametrize("table", ["A,B\nb,1\nc,2\n", '{"A": "b", "B": 1}\n{"A": "c", "B": 2}'])
@pytest.mark.parametrize(
    ("mark", "end"), [("", "\r\n"), ("", "\n"), ("", "\r"), ("\ufeff", "\r\n")]
)
def test_a_first_line_declares_states_and_rows_may_add_to_them(pack, table, mark, end):
    text = mark + '#states={"A": ["z", "b"], "B": [2, 1]}\n' + table
    upload = Upload(pack(text.replace("\n", end).encode()))
    assert [column.states for column in upload.columns.values()] == [["z", "b", "c"], ["2", "1"]]
    assert upload.warnings == {}


@pytest.mark.parametrize("states", ["{", "[]", '{"A": "a"}', '{"A": [[]]}', '{"A": ["\\ud800"]}'])
def test_a_wrong_line_of_states_is_refused(states):
    refusal(f"#states={states}\nA\na\n", "invalid_states")


STATES = '#states={"A": ["z", "b"]}\n'


@pytest.mark.parametrize("table", ["A,B\nb,x\nc,y\n", "A\nb\nc\n"])
@pytest.mark.parametrize(
    ("line", "encoding"),
    [
        (STATES, "utf-16"),
        (STATES, "utf-32"),
        ("\n" + STATES, "utf-8"),
        (" " + STATES, "utf-8"),
        (STATES.replace("#s", "# S"), "utf-8"),
        ('"#states={""A"": [""z"""," ""b""]}"\r\n', "utf-8-sig"),
    ],
)
def test_a_line_of_states_that_is_not_read_is_refused_unless_it_is_skipped(table, line, encoding):
    content = (line + table).encode(encoding)
    assert "very first line" in refusal(content, "invalid_states")
    assert Upload(content, skip_rows=line.count("\n")).columns["A"].states == ["b", "c"]


def test_a_second_line_of_states_is_refused():
    refusal(STATES * 2 + "A,B\nb,x\nc,y\n", "invalid_states")


def test_a_line_of_states_is_not_the_header_of_a_workbook():
    content = saved([row.split(",") for row in (STATES.strip(), "A,B", "b,x", "c,y")])
    refusal(content, "invalid_states")
    assert Upload(content, skip_rows=1).columns["A"].states == ["b", "c"]


def test_a_column_may_be_called_states():
    assert list(Upload("#states,B\n3,x\n4,y\n").columns) == ["#states", "B"]


def test_states_of_an_unknown_column_are_refused():
    assert "'size'" in refusal('#states={"sise": []}\nsize\na\n', "unknown_column")


@pytest.mark.parametrize("door", ["python", "client"])
def test_levels_that_are_pairs_are_their_text(door):
    assert column_of(door, pd.Categorical([(2, 1), (1, 2)]))["states"] == ["(1, 2)", "(2, 1)"]
