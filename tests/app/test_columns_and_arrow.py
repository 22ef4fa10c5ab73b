"""A question's rows as `columns` or as an Arrow body get the answer that `rows` get."""

import json

import pyarrow as pa
import pytest

from app.budgets.bodies import SMALL_BYTES
from app.http.row_bodies import ARROW_TYPES
from tests.app.service import AS_CSV, ok, refused, table
from tests.engine.test_arrow_bodies import written

COLUMNS = {
    "Y": ["é", "o", None, "o"] * 12,
    "N": [1, 2, 2, None] * 12,
    "X": [1.5, None, 4.0, 900.0] * 12,
    "id": [f"r{at}" for at in range(48)],
}
ARROW = written(pa.table(COLUMNS))


@pytest.fixture(scope="module")
def version(api):
    rows = "Y,N,X é,1,1.5 é,1,2.5 é,2,2 o,2,4.5 o,2,3.5 o,1,5"
    graph = {"nodes": [{"name": "X", "family": "gaussian"}], "edges": [["Y", "N"], ["Y", "X"]]}
    return api.fit(api.upload(table(rows)), "bayesian", graph=graph)


def in_each_form(api, path, columns, fields, headers=None):
    rows, by_column = pa.table(columns).to_pylist(), json.dumps(fields | {"columns": columns})
    bodies = json.dumps(fields | {"rows": rows}), by_column, by_column + " " * SMALL_BYTES
    answers = [api.post(path, content=body, headers=headers) for body in bodies]
    arrow, params = written(pa.table(columns), rows=5), {"options": json.dumps(fields)}
    return [*answers, api.post(path, content=arrow, params=params, headers=headers)]


@pytest.mark.parametrize(
    ("route", "fields"),
    [
        ("classify", {"target": "Y", "id_column": "id", "costs": {"o": {"é": 3}}, "first_row": 9}),
        ("predict", {"target": "X"}),
        ("impute", {}),
        ("anomalies", {}),
        ("evaluate", {"target": "Y"}),
        ("effect", {"treatment": "Y", "outcome": "X"}),
        ("drift", {}),
    ],
)
def test_each_form_gets_the_same_answer(api, version, route, fields):
    first, *others = in_each_form(api, f"{version.path}/{route}", COLUMNS, fields)
    assert first.status_code == 200, first.text
    assert [own.text for own in others] == [first.text] * 3


def test_each_form_gets_the_same_csv_and_the_same_refusal(api, version):
    first, *others = in_each_form(api, f"{version.path}/impute", COLUMNS, {}, AS_CSV)
    assert first.text.count("\n") == 49
    assert [own.text for own in others] == [first.text] * 3
    columns = COLUMNS | {"Y": ["o"] * 47 + ["z"]}
    for answer in in_each_form(api, f"{version.path}/likelihood", columns, {"first_row": 101}):
        assert (ok(answer, 422)["row"], answer.json()["column"]) == (148, "Y")


def test_an_arrow_file_needs_no_options(api, version):
    content = written(pa.table(COLUMNS), pa.ipc.new_file, compression="lz4")
    answer = api.post(f"{version.path}/likelihood", content=content)
    assert ok(answer) == ok(version.post("likelihood", columns=COLUMNS))


def test_columns_must_be_lists_of_one_length_and_come_alone(version):
    uneven = ok(version.post("likelihood", columns={"Y": ["o"], "N": [1, 2]}), 422)
    assert (uneven["column"], uneven["option"]) == ("N", "columns")
    assert ok(version.post("likelihood", columns={"Y": "o"}), 422)["option"] == "columns.Y"
    assert ok(version.post("likelihood", columns={"Y": ["o", ["o"]]}), 422)["row"] == 2
    assert refused(version.post("likelihood", columns=COLUMNS, rows=[]), "either")
    assert ok(version.post("likelihood", columns={}))["results"] == []


@pytest.mark.parametrize(
    ("content", "params", "cause"),
    [
        (ARROW, {"options": "target=Y"}, "must be a JSON object"),
        (ARROW, {"options": ["{}", "{}"]}, "more than once"),
        (ARROW, {"options": '{"dataset": "d"}'}, "the body has the rows"),
        (ARROW, {"options": '{"taget": "Y"}'}, "`taget` is not a field"),
        (ARROW, {"target": "Y"}, "go in `options`"),
        (ARROW[:-20], {}, "no valid Arrow"),
        (b'{"rows": []}', {"options": "{}"}, "is for an Arrow body"),
    ],
    ids=range(7),
)
def test_a_refusal_names_its_cause(api, version, content, params, cause):
    assert refused(api.post(f"{version.path}/classify", content=content, params=params), cause)


def test_every_route_that_takes_rows_says_that_it_takes_arrow(api):
    document, taking = ok(api.get(f"{api.root}/openapi.json")), set()
    for path, operations in document["paths"].items():
        content = operations.get("post", {}).get("requestBody", {}).get("content", {})
        name = content.get("application/json", {}).get("schema", {}).get("$ref", "").split("/")[-1]
        fields = document["components"]["schemas"].get(name, {}).get("properties", {})
        assert ("first_row" in fields) == (set(ARROW_TYPES) <= content.keys()), path
        if "first_row" in fields:
            assert "options" in [own["name"] for own in operations["post"]["parameters"]]
            taking.add(path.rpartition("/")[2])
    assert taking >= {"classify", "filter", "compare", "drift"}
