"""Several datasets are the one table that a file with all their rows would be."""

import pickle

import numpy as np
import pandas as pd
import pytest

import dagfit
from dagfit.datasets import LIMITS
from engine.datasets import ingest
from engine.datasets.joining.join import joined
from engine.errors import InvalidInput

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")

GRAPH = [("c", "x"), ("c", "k"), ("x", "y")]
HIDDEN = {
    "nodes": [{"name": "h", "states": [0, 1], "latent": True}],
    "edges": [["h", "c"], ["h", "k"]],
}


def frame(rows=150):
    rng = np.random.default_rng(0)
    c = np.where(np.arange(rows) > 90, rng.choice(list("abc"), rows), rng.choice(list("ab"), rows))
    x = (rng.normal(size=rows) + (c == "a")).round(4)
    return pd.DataFrame(
        {
            "c": c,
            "x": x,
            "y": (2 * x + rng.normal(size=rows)).round(4),
            "k": rng.choice(["u", "v", "?"], rows, p=[0.5, 0.4, 0.1]),
            # Few integers in either half, and a quantity in the whole.
            "n": rng.integers(0, 10, rows) + 10 * (np.arange(rows) >= 70),
            "w": rng.integers(0, 4, rows),
            "set": rng.choice(["none", "x"], rows, p=[0.8, 0.2]),
        }
    )


def csv(table):
    return table.to_csv(index=False).encode()


def halves(table):
    return [csv(table[:70]), csv(table[70:].iloc[:, ::-1].rename(columns={"x": "X"}))]


def codes(model):
    return [warning["code"] for warning in model.warnings]


@pytest.fixture
def small_partitions(monkeypatch):
    monkeypatch.setattr(ingest, "PARTITION_ROWS", 64)


@pytest.mark.parametrize(
    ("method", "fields"),
    [
        ("mle", {"graph": GRAPH, "weights": "w", "interventions": {"column": "set"}}),
        ("bayesian", {"graph": GRAPH, "validate": {"folds": 3}, "discretize": {"bins": 3}}),
        ("em", {"graph": HIDDEN, "restarts": 1, "intervals": False}),
        ("sgd", {"graph": HIDDEN, "epochs": 2, "intervals": False}),
        ("structure", {}),
        ("classifier", {"target": "c", "algorithm": "tan"}),
        ("regressor", {"target": "y", "exclude": ["n", "w", "set", "k"]}),
        ("joint", {"exclude": ["n", "w", "set", "y"]}),
        ("mle", {"graph": [("x", "y"), ("y", "y", 1)], "time": True}),
    ],
)
def test_a_fit_equals_that_of_one_file(small_partitions, method, fields):
    one, two = (dagfit.fit(data, method, **fields) for data in (csv(frame()), halves(frame())))
    assert two.network == one.network
    assert two.metrics == one.metrics


@pytest.mark.parametrize(
    "parts",
    [
        [b"a,b\n1,x\n2,y\n", b"b,a\nx,3\ny,more\nx,1\n"],
        [b"a,b\n1.5,x\n2.5,y\n", b"a,b\nn.a.,x\n"],
        [b"a,b\n007,x\n010,y\n", b"a,b\n11,x\n12,NA\n"],
        [b"a,b\n,x\n,y\n", b"a,b\n0.5,x\n1,y\n"],
        halves(frame()),
    ],
)
def test_the_profile_and_cells_are_those_of_one_file(small_partitions, parts):
    tables = [pd.read_csv(pd.io.common.BytesIO(own), dtype=str, na_filter=False) for own in parts]
    one = dagfit.read(csv(pd.concat(own.rename(columns=str.lower) for own in tables))).stored
    two = joined({str(at): dagfit.read(own).stored for at, own in enumerate(parts)}, LIMITS)
    two = pickle.loads(pickle.dumps(two))
    assert two.columns == one.columns
    for first, second in zip(one, two, strict=True):
        for at in range(len(one.names)):
            assert second.labels(at) == first.labels(at)
            assert second.indices(at).tolist() == first.indices(at).tolist()


def test_labels_too_many_to_be_states_are_not_merged(small_partitions, monkeypatch):
    monkeypatch.setattr("engine.datasets.joining.table.MOST_STATES", 20)
    table = frame().assign(t=np.arange(150)[::-1])
    fields = {"graph": [("x", "y"), ("y", "y", 1)], "time": "t"}
    one, two = (dagfit.fit(data, "mle", **fields) for data in (csv(table), halves(table)))
    assert two.network == one.network


def test_an_update_takes_several_and_knows_each_again():
    table = frame()
    a, b, c = table[:40], table[40:100], table[100:]
    base = dagfit.fit([a, b], "bayesian", graph=GRAPH)
    assert "dataset_repeated" not in codes(base.update(c))
    assert "dataset_repeated" in codes(base.update([c, b]))
    first = dagfit.fit(a, "bayesian", graph=GRAPH)
    assert first.update([b, c]).network == first.update(table[40:]).network
    assert first.refit([a, b]).network == base.network


def test_a_list_of_rows_is_one_table_and_frames_keep_their_types():
    rows = [{"a": 1, "b": True}, {"a": 2, "b": False}]
    assert dagfit.fit(rows, "mle", graph=[("a", "b")]).metrics["rows"] == 2
    model = dagfit.fit([rows, pd.DataFrame({"b": [True], "a": [3]})], "mle", graph=[("a", "b")])
    assert sorted(set(model.sample(50)["a"])) == [1, 2, 3]


def test_each_file_keeps_its_own_reading():
    european = dagfit.read(b"x;c\n1,5;a\n-999;b\n2,5;b\n", missing=["-999"])
    declared = b'#states={"c": ["b", "a", "z"]}\nc,x,more\na,5.0,1\nb,NA,2\n'
    model = dagfit.fit([european, declared], "mle", graph={"nodes": [{"name": n} for n in "xc"]})
    assert model.query("x")["moments"]["x"]["mean"] == pytest.approx(3)
    assert model.cpd("c")["states"] == ["b", "a", "z"]
    [absent] = [own for own in model.warnings if own["code"] == "absent_columns"]
    assert absent["column"] == "more" and "dataset 1" in absent["message"]


ARFF = b"@relation r\n@attribute a {x,NA}\n@attribute b {u,v}\n@data\nx,u%b\nNA,v\n"


@pytest.mark.parametrize(
    ("first", "options", "second", "column", "example"),
    [
        (b"a,b\n0,u\n1,v\n", {}, b"a,b\nno,u\nyes,v\n", "a", "'no'"),
        (b"a,b\n0.5,u\n1.5,v\n", {}, b"a,b\nlow,u\nhigh,v\n", "a", "'low'"),
        (b"a,b\n1,u\n2,v\n", {"missing": ["-9"]}, b"a,b\n-9.0,u\n1,v\n", "a", "'-9.0'"),
        (b"a,b\nNA,u\nDE,v\n", {"missing": []}, b"a,b\nFR,u\nDE,v\n", "a", "'NA'"),
        (ARFF % b"", {}, b"a,b\nNA,u\nx,v\n", "a", "'NA'"),
        (b"a;b\n0,5;u\n1,5;v\n", {}, b'a,b\n"0,5",u\nbig,v\nbig,u\n', "a", "'0,5'"),
        (b"a,b\nx,u\ny,v\n", {"fold_case": True}, b"a,b\nx,u\nX,v\n", "a", "'X'"),
        (ARFF % b"", {}, b'#states={"a": ["y", "x"]}\na,b\nx,u\ny,v\n', "a", "'y', 'x'"),
        (ARFF % b",{2}", {}, b"a,b\nx,u\nx,v\n", "instance_weight", "`weights`"),
        (b"a,b\nx,u\ny,v\n", {}, b"c,d\nx,u\ny,v\n", None, "'c', 'd'"),
    ],
)
def test_conflicts_are_named(first, options, second, column, example):
    both = [dagfit.read(first, **options), dagfit.read(second)]
    with pytest.raises(InvalidInput) as refusal:
        dagfit.fit(both)
    assert (refusal.value.code, refusal.value.column) == ("datasets_conflict", column)
    assert all(words in str(refusal.value) for words in ("dataset 1", "dataset 2", example))
    if column:
        assert dagfit.fit(both, exclude=[column]).metrics["rows"] >= 4


def test_the_same_table_twice():
    table = frame(20)
    with pytest.raises(InvalidInput, match="dataset 1 again as dataset 2"):
        dagfit.fit([table, table])
    assert "dataset_repeated" in codes(dagfit.fit([table, table.copy()], "mle", graph=GRAPH))


def test_a_refusal_says_whose_row_it_is():
    parts = [b"a,w\nx,1\ny,2\n", b"a,w\nx,1\ny,-1\n"]
    with pytest.raises(InvalidInput, match="is row 2 of dataset 2") as refusal:
        dagfit.fit(parts, weights="w")
    assert refusal.value.row == 4


def test_a_question_refuses_a_list_of_tables():
    rows = pd.DataFrame({"a": ["x", "y"] * 5})
    with pytest.raises(dagfit.InvalidInput, match="one table"):
        dagfit.fit(rows).drift([rows, rows])
