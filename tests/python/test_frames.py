"""pandas in, pandas out, with the input's index and label types."""

import datetime
import math
import warnings
from decimal import Decimal

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from pandas.testing import assert_frame_equal, assert_index_equal, assert_series_equal

import dagfit
from tests.app.examples import STUDENT
from tests.python.tables import EDGES, patients

pytestmark = pytest.mark.filterwarnings("ignore::dagfit.DagfitWarning")

FRAME = patients()
LABELS = {
    "int": pd.Series([10, 2]),
    "int8": pd.Series([10, 2], dtype="int8"),
    "nullable int": pd.Series([10, 2], dtype="Int64"),
    "float": pd.Series([10.0, 2.0]),
    "bool": pd.Series([True, False]),
    "object bool": pd.Series([True, False], dtype=object),
    "padded text": pd.Series([" >50K", "<=50K "]),
    "digits as text": pd.Series(["10", "02"]),
    "mixed": pd.Series([1, "more"]),
    "ordered": pd.Series(pd.Categorical(["low", "high"], ["low", "mid", "high"], ordered=True)),
    "int category": pd.Series([10, 2], dtype="category"),
    "arrow": pd.Series([10, 2], dtype="int64[pyarrow]"),
    "time": pd.Series(pd.to_datetime(["2020-01-02", "2021-03-04"])),
    "zoned": pd.Series(pd.to_datetime(["2020-01-02", "2021-03-04"]).tz_localize("Europe/Paris")),
    "duration": pd.Series(pd.to_timedelta(["1h", "2s"])),
    "thousands": pd.Series(["500", "1,000"]),
}
AS_TEXT_IN_A_FILE = {
    "interval": pd.Series(pd.cut([1, 7], [0, 5, 10])),
    "date": pd.Series([datetime.date(2020, 1, 2), datetime.date(2021, 3, 4)]),
}


@pytest.fixture(scope="module")
def model():
    return dagfit.fit(FRAME, "bayesian", graph=EDGES)


def copies(labels):
    """`y` follows from `x`."""
    rows = np.arange(8) % 2
    frame = pd.DataFrame({"x": np.array(["a", "b"])[rows], "y": labels.take(rows).array})
    return frame.astype({"y": labels.dtype}).set_axis(list("hgfedcba"))


@pytest.mark.parametrize("kind", LABELS | AS_TEXT_IN_A_FILE)
def test_labels_come_back_as_they_were_given(kind, tmp_path):
    frame = copies((LABELS | AS_TEXT_IN_A_FILE)[kind])
    fitted = dagfit.fit(frame, "mle", graph=[("x", "y")])
    fitted.save(tmp_path / "model.json")
    loaded = dagfit.load(tmp_path / "model.json")
    for model in (fitted, loaded) if kind in LABELS else (fitted,):
        assert_series_equal(model.predict(frame[["x"]], target="y"), frame["y"])
        p = model.predict_proba(frame, target="y")
        assert [p.iloc[row][label] for row, label in enumerate(frame["y"])] == [1] * 8
        assert model.sample(20).dtypes["y"] == frame.dtypes["y"]
    assert loaded.predict(frame, target="x").tolist() == frame["x"].tolist()
    with_a_gap = frame.assign(y=frame["y"].mask(frame.index == "h"))
    filled = fitted.impute(with_a_gap)
    assert filled["y"].tolist() == frame["y"].tolist()
    assert filled["y"].dtype == with_a_gap["y"].dtype


def test_a_loaded_network_answers_in_the_types_of_the_question():
    network = dagfit.fit(b"x,y\na,TRUE\nb,FALSE\n", "mle", graph=[("x", "y")]).network
    frame = pd.DataFrame({"x": ["a", "b"], "y": [False, False]})
    assert dagfit.load(network).predict(frame, target="y").tolist() == [True, False]
    assert dagfit.load(network).predict(frame[["x"]], target="y").tolist() == ["TRUE", "FALSE"]


def test_every_answer_has_the_index_and_the_figures_of_the_route(model):
    frame = patients(30, seed=1, missing=0.2).set_index(pd.RangeIndex(30, 0, -1), append=True)
    answers = {
        "p": model.predict_proba(frame, target="stage"),
        "why": model.explain(frame, target="stage"),
        "log": model.likelihood(frame),
        "odd": model.anomalies(frame),
        "filled": model.impute(frame),
    }
    for answer in answers.values():
        assert_index_equal(answer.index, frame.index)

    def of_route(route, field, **fields):
        return [own[field] for own in model.ask(route, rows=frame, **fields)["results"]]

    assert answers["log"].tolist() == of_route("likelihood", "log_likelihood")
    assert answers["odd"]["rank"].tolist() == of_route("anomalies", "rank")
    contributions = of_route("classify", "contributions", target="stage", explain=True)
    assert [row.dropna().to_dict() for _, row in answers["why"].iterrows()] == contributions
    volumes = [row["volume"] for row in of_route("impute", "row")]
    assert answers["filled"]["volume"].tolist() == volumes


def test_imputing_changes_only_missing_cells(model):
    frame = patients(60, seed=2, missing=0.3).assign(note=np.nan)
    before = frame.copy()
    with pytest.warns(dagfit.DagfitWarning, match="'note'"):
        filled = model.impute(frame)
    assert_frame_equal(frame, before)
    assert filled.drop(columns="note").notna().all(axis=None)
    assert_frame_equal(filled.mask(frame.isna().to_numpy()), frame)


def test_imputing_adds_absent_nodes_and_widens_a_dtype_only_if_it_must(model):
    frame = pd.DataFrame({"volume": pd.array([3, None], "Int64"), "stage": np.nan})
    filled = model.impute(frame)
    assert list(filled) == ["volume", "stage", "smokes", "cough", "ward", "pulse"]
    assert filled["volume"].tolist() == [3, model.impute({})["results"][0]["row"]["volume"]]
    assert filled.dtypes[["stage", "smokes", "cough"]].equals(
        FRAME.dtypes[["stage", "smokes", "cough"]]
    )


def test_a_file_is_imputed_as_it_was_read(model):
    filled = model.impute(b"stage,volume\n3,?\nNA,4.1\n3,2.5\n", fill="marginal")
    assert filled["stage"].tolist() == [3, 1, 3]
    assert filled["volume"][0] == model.query("volume", {"stage": 3})["moments"]["volume"]["mean"]


def test_arrays_have_the_training_columns_by_position():
    table = FRAME[["volume", "stage", "pulse"]].to_numpy()
    model = dagfit.fit(table, "classifier", target=1, algorithm="naive_bayes")
    whole = model.predict(table)
    assert whole.name == 1
    assert (whole == table[:, 1]).mean() > 0.7
    assert_series_equal(model.predict(table[:, [0, 2]]), whole)
    assert sorted(model.sample(1)) == [0, 1, 2]
    with pytest.raises(dagfit.InvalidInput) as caught:
        model.predict(table[:, :1])
    assert caught.value.code == "wrong_column_count"


def test_an_impossible_row_is_marked_and_warned_of():
    model = dagfit.fit(
        copies(LABELS["int"]).assign(z=["u", "v"] * 4), "mle", graph=[("x", "y"), ("x", "z")]
    )
    rows = pd.DataFrame({"x": ["a", "a"], "z": ["u", "v"]})
    with pytest.warns(dagfit.DagfitWarning) as caught:
        assert model.likelihood(rows).tolist() == [math.log(0.5), -math.inf]
        assert model.predict(rows, target="y").isna().tolist() == [False, True]
        assert model.predict_proba(rows, target="y").isna().all(axis=1).tolist() == [False, True]
        assert model.impute(rows)["y"].isna().tolist() == [False, True]
    assert {(w.message.code, w.message.row, w.filename) for w in caught} == {
        ("impossible_rows", 2, __file__)
    }


def test_a_table_without_rows_has_an_answer_without_rows(model):
    assert model.predict_proba(FRAME[:0], target="stage").shape == (0, 3)
    assert model.predict(FRAME[:0], target="stage").empty
    assert_frame_equal(model.impute(FRAME[:0]), FRAME[:0])
    assert model.sample(0).shape == (0, 6)


def test_true_is_not_the_state_1():
    model = dagfit.fit(copies(pd.Series([1, 0])), "mle", graph=[("x", "y")])
    for rows in (2, 20):
        with pytest.raises(dagfit.InvalidInput) as caught:
            model.likelihood([{"y": 1}] * rows + [{"y": True}])
        assert caught.value.row == rows + 1


def test_a_category_of_many_numbers_has_states_unless_kinds_says_otherwise():
    frame = FRAME.assign(code=pd.Categorical(np.arange(400) % 20, range(19, -1, -1)))
    with warnings.catch_warnings(action="error"):
        model = dagfit.fit(frame, "mle", graph=[("ward", "code")])
    assert list(model.query("code")["marginals"]["code"]) == list(map(str, range(19, -1, -1)))
    model = dagfit.fit(frame, "mle", graph=[("ward", "code")], kinds={"code": "continuous"})
    assert model.query("code")["moments"]["code"]["mean"] == pytest.approx(9.5)


def test_markers_are_those_that_the_table_was_read_with():
    frame = pd.DataFrame({"x": ["NA", "EU", "NA", "EU"], "y": [-9, 1, 2, 2]})
    dataset = dagfit.read(frame, missing=[-9])
    assert [(c["states"], c["missing"]) for c in dataset.columns] == [
        (["EU", "NA"], 0),
        (["1", "2"], 1),
    ]
    assert dagfit.fit(dataset, "mle", graph=[("x", "y")]).impute(frame)["y"].tolist() == [
        2,
        1,
        2,
        2,
    ]


@pytest.mark.parametrize(
    ("call", "code", "subject"),
    [
        (lambda _: dagfit.fit(FRAME, "structur"), "invalid_request", {"option": "method"}),
        (lambda _: dagfit.fit(FRAME, max_parent=2), "invalid_request", {"option": "max_parent"}),
        (lambda _: dagfit.fit(FRAME, "update"), "invalid_request", {"option": "base"}),
        (lambda _: dagfit.fit(FRAME[:0]), "no_rows", {}),
        (lambda _: dagfit.fit(FRAME[["ward", "ward"]]), "duplicate_columns", {"column": "ward"}),
        (lambda _: dagfit.read(FRAME, decimal=","), "option_not_for_format", {"option": "decimal"}),
        (
            lambda _: dagfit.fit(FRAME, exclude=["bed"]),
            "unknown_column",
            {"column": "bed", "option": "exclude"},
        ),
        (
            lambda model: model.likelihood(FRAME.assign(volume=np.inf)),
            "not_a_number",
            {"node": "volume", "column": "volume", "row": 1},
        ),
        (
            lambda model: model.query("Smoke"),
            "unknown_node",
            {"node": "Smoke", "option": "targets"},
        ),
        (lambda model: model.predict(FRAME), "invalid_request", {"option": "target"}),
        (lambda _: dagfit.load(STUDENT).predict(FRAME, target="G"), "unknown_column", {}),
    ],
)
def test_a_refusal_says_what_it_is_about(model, call, code, subject):
    with pytest.raises(dagfit.DagfitError) as caught:
        call(model)
    assert (caught.value.code, caught.value.subject) == (code, subject)


@pytest.mark.parametrize("kind", ["zoned", "duration"])
def test_a_cell_of_the_training_table_is_evidence(kind):
    frame = copies(LABELS[kind])
    model = dagfit.fit(frame, "mle", graph=[("x", "y")])
    assert model.query("x", {"y": frame["y"].iloc[1]})["marginals"]["x"]["b"] == 1


@pytest.mark.parametrize(
    "labels",
    [
        pd.Series([10, 2], dtype="float16"),
        pd.Series([10.0, 0.0], dtype="Sparse[float64]"),
        pd.Series(["u", "v"], dtype=pd.ArrowDtype(pa.dictionary(pa.int8(), pa.string()))),
        pd.Series([Decimal("1.50"), Decimal(2)], dtype=pd.ArrowDtype(pa.decimal128(22, 2))),
    ],
    ids=lambda labels: str(labels.dtype)[:9],
)
def test_labels_of_a_rare_dtype_are_fitted_filled_and_saved(labels, tmp_path):
    frame = copies(labels)
    model = dagfit.fit(frame, "mle", graph=[("x", "y")])
    lacking = frame.assign(y=frame["y"].where(np.arange(8) > 1))
    assert model.impute(lacking)["y"].tolist() == frame["y"].tolist()
    model.save(tmp_path / "model.json")
    assert dagfit.load(tmp_path / "model.json").predict(frame, target="x").equals(frame["x"])


def test_numbers_as_text_mean_in_a_question_what_they_meant_in_the_fit():
    prices = np.random.default_rng(0).normal(0, 3000, 50).round(2)
    texts = [f"{price:,.2f}" if price > 0 else f"({-price:,.2f})" for price in prices]
    model = dagfit.fit(frame := pd.DataFrame({"price": texts}))
    assert model.likelihood(frame).equals(model.likelihood(pd.DataFrame({"price": prices})))


def test_a_dataset_is_not_changed_with_its_frame():
    dataset = dagfit.read(frame := copies(LABELS["int"]))
    model, expected = dagfit.fit(dataset, "mle", graph=[("x", "y")]), frame["x"].copy()
    frame.index = frame.index[::-1]
    assert model.predict(dataset, target="x").equals(expected)


def test_filling_keeps_durations_and_long_integers():
    seconds = pd.Series([*range(1, 40, 2), None], dtype="Int64")
    frame = pd.DataFrame({"wait": pd.to_timedelta(seconds, unit="s"), "id": seconds + 2**60})
    kinds = dict.fromkeys(frame, "continuous")
    filled = dagfit.fit(
        frame, "mle", graph={"nodes": [{"name": "wait"}, {"name": "id"}]}, kinds=kinds
    ).impute(frame)
    assert filled["wait"].iloc[-1] == pd.Timedelta(seconds=20)
    assert filled["id"].tolist()[:-1] == frame["id"].tolist()[:-1]


def test_bytes_that_are_no_text_are_refused():
    with pytest.raises(dagfit.InvalidInput) as refusal:
        dagfit.read(pd.DataFrame({"raw": [b"a", b"\xe9"]}))
    assert (refusal.value.code, refusal.value.column) == ("not_text", "raw")


def test_a_mapping_of_columns_is_the_table_of_those_rows():
    model = dagfit.load(STUDENT)
    grades = [*model.query("G")["marginals"]["G"], None]
    as_rows = model.classify([{"G": grade} for grade in grades], target="I")
    assert model.classify({"G": grades}, target="I") == as_rows


def test_columns_are_matched_by_position_and_keep_their_whole_numbers():
    model = dagfit.load(STUDENT)
    grades = [*model.query("G")["marginals"]["G"]][:2]
    ids, own = [2**53 + 1, None], pd.Series(grades, ["x", "y"])
    rows = [{"G": grade, "id": number} for grade, number in zip(grades, ids, strict=True)]
    expected = model.classify(rows, target="I", id_column="id")
    for column in ids, pd.Series(ids, ["y", "z"], "Int64"):
        assert model.classify({"G": own, "id": column}, target="I", id_column="id") == expected
    assert model.likelihood({"G": own, "id": ids}).index.tolist() == ["x", "y"]
    for column, cause in ([1], "has 1 cell"), (np.ones((2, 1)), "more than one dimension"):
        with pytest.raises(dagfit.InvalidInput, match=cause) as refusal:
            model.likelihood({"G": grades, "id": column})
        assert refusal.value.column == "id"


@pytest.mark.parametrize("unit", ["us", "ns"])
def test_times_and_durations_are_repeated_in_a_routes_answer(unit):
    model = dagfit.load(STUDENT)
    when = pd.to_datetime(["2020-01-02 03:04", None]).as_unit(unit)
    frame = pd.DataFrame({"G": None, "when": when, "wait": when - when[0].normalize()})
    for name, first in ("when", "2020-01-02T03:04:00"), ("wait", 11_040):
        classified = model.classify(frame, target="I", id_column=name)["results"]
        assert [result["id"] for result in classified] == [first, None]
        imputed = model.ask("impute", rows=frame)["results"]
        assert [result["row"][name] for result in imputed] == [first, None]
