"""What other people's dashboards read: the table of parameters, edges, ETags and lists."""

import csv
import io
import json
import math

import pytest

from tests.app.examples import A_TO_B, AB, network, node
from tests.app.service import new_name, ok, refused, table

pytestmark = pytest.mark.storage

MIXED = table(
    "G,X,Y,Z "
    + " ".join(f"{'ab'[i % 2]},{i}.5,{i * i % 7}.25,{'ny'[i % 3 > 0]}" for i in range(30))
)


def parameters(api, version):
    return ok(api.get(f"{version.path}/cpds"))


def test_a_table_has_a_line_for_each_cell(api):
    version = api.fit(api.upload(AB), "bayesian", graph=A_TO_B)
    lines = parameters(api, version)
    assert len(lines) == 6
    low, high = version.row("B", A="a")["interval"]["x"]
    assert lines[2] == version.reference | {
        "node": "B",
        "family": "table",
        "given": '{"A":"a"}',
        "parameter": "p",
        "state": "x",
        "parent": None,
        "value": pytest.approx(3 / 5),
        "low": low,
        "high": high,
        "count": 2,
    }


def test_a_regression_has_its_intercepts_slopes_and_spreads(api):
    version = api.fit(api.upload(MIXED), "bayesian", graph={"edges": [["G", "Y"], ["X", "Y"]]})
    row = version.row("Y", G="b")
    lines = [each for each in parameters(api, version) if each["given"] == '{"G":"b"}']
    assert [(e["parameter"], e["parent"], e["value"], [e["low"], e["high"]]) for e in lines] == [
        ("intercept", None, row["intercept"], row["interval"]["intercept"]),
        ("coefficient", "X", row["coefficients"]["X"], row["interval"]["coefficients"]["X"]),
        ("sd", None, row["sd"], row["interval"]["sd"]),
    ]


def numbers_in(part):
    if isinstance(part, dict | list):
        inner = part.values() if isinstance(part, dict) else part
        return [number for each in inner for number in numbers_in(each)]
    return [part] if isinstance(part, float) else []


@pytest.mark.parametrize("family", ["logistic", "noisy_or", "neural"])
def test_every_number_of_a_gradient_family_has_a_line_of_its_own(api, family):
    edges = [["G", "Z"]] if family == "noisy_or" else [["G", "Z"], ["X", "Z"]]
    graph = {"nodes": [{"name": "Z", "family": family}], "edges": edges}
    version = api.fit(api.upload(MIXED), "mle", graph=graph)
    lines = [each for each in parameters(api, version) if each["node"] == "Z"]
    assert sorted(e["value"] for e in lines) == sorted(numbers_in(version.nodes["Z"]["cpd"]))
    keys = {(e["given"], e["parameter"], e["state"], e["parent"]) for e in lines}
    assert len(keys) == len(lines)


def test_csv_holds_the_same_lines_and_no_formula(api):
    states = ["=1+1", 'say "a, b"']
    parent = node("P", states, rows=[(0.25, 0.75)])
    version = api.imported(network(parent, node("C", ["x"], ["P"], [(s, 1.0) for s in states])))
    text = api.get(f"{version.path}/cpds", params={"format": "csv"}).text
    assert text == api.get(f"{version.path}/cpds", headers={"Accept": "text/csv"}).text
    lines = list(csv.DictReader(io.StringIO(text)))
    assert [(e["state"], e["value"]) for e in lines[:2]] == [("'=1+1", "0.25"), (states[1], "0.75")]
    assert [json.loads(each["given"]) for each in lines[2:]] == [{"P": s} for s in states]
    assert list(lines[0]) == list(parameters(api, version)[0])
    plain = api.get(f"{version.path}/cpds", params={"format": "csv", "escape_formulas": False})
    assert "'=" not in plain.text


def test_a_long_table_is_one_array(api):
    states = [f"s{at}" for at in range(110)]
    even = [1 / len(states)] * len(states)
    rows = [(state, *even) for state in states]
    version = api.imported(network(node("A", states, rows=[even]), node("B", states, ["A"], rows)))
    assert len(parameters(api, version)) == 110 * 111


def test_influence_is_the_mean_total_variation(api):
    roots = [node(name, ["0", "1"], rows=[(0.3, 0.7)]) for name in "AB"]
    rows = [(a, b, *p) for a, p in (("0", (1.0, 0.0)), ("1", (0.2, 0.8))) for b in "01"]
    line = {"given": {}, "intercept": 0.0, "sd": 1.0}
    normal = {"name": "X", "cpd": {"family": "gaussian", "rows": [line]}}
    sloped = {"family": "gaussian", "parents": ["X"], "rows": [line | {"coefficients": {"X": 2.0}}]}
    child = node("C", ["0", "1"], ["A", "B"], rows)
    version = api.imported(network(*roots, child, normal, {"name": "Y", "cpd": sloped}))
    found = [(*e["edge"], e["influence"]) for e in ok(api.get(f"{version.path}/edges"))["edges"]]
    # The means differ by d ~ N(0, 8), and E[2Φ(|d|/2) − 1] = (2/π) arctan √2.
    assert found == [
        ("X", "Y", pytest.approx(2 / math.pi * math.atan(math.sqrt(2)), abs=0.025)),
        ("A", "C", pytest.approx(2 * 0.3 * 0.7 * 0.8, abs=0.025)),
        ("B", "C", 0),
    ]


def test_what_never_changes_is_not_sent_twice(api):
    dataset = api.upload(AB)
    version, graph = (
        api.fit(dataset, "mle", graph=A_TO_B),
        ok(api.post("/graphs", json=A_TO_B), 201),
    )
    parts = (
        "",
        "?cpds=false",
        "/cpds",
        "/cpds?format=csv",
        "/cpds/B",
        "/edges",
        "/export?format=bif",
    )
    paths = [f"/datasets/{dataset}", f"/datasets/{dataset}/rows", f"/graphs/{graph['id']}"]
    tags = {
        path: api.get(path).headers["ETag"] for path in paths + [version.path + p for p in parts]
    }
    assert len(set(tags.values())) == len(tags)
    for path, tag in tags.items():
        again = api.get(path, headers={"If-None-Match": f'"other", W/{tag}'})
        assert (again.status_code, again.content, again.headers["ETag"]) == (304, b"", tag)
        assert api.get(path, headers={"If-None-Match": '"other"'}).status_code == 200
    as_csv = {"Accept": "text/csv", "If-None-Match": tags[f"{version.path}/cpds"]}
    assert api.get(f"{version.path}/cpds", headers=as_csv).status_code == 200
    api.delete(paths[0])
    refused(api.get(paths[0], headers={"If-None-Match": tags[paths[0]]}), status=404)


def test_the_tag_of_latest_moves_with_it(api):
    name, coin = new_name(), network(node("Coin", ["h", "t"], rows=[(0.5, 0.5)]))
    api.imported(coin, name)
    held = {"If-None-Match": api.get(f"/models/{name}/versions/latest").headers["ETag"]}
    api.imported(coin, name)
    assert ok(api.get(f"/models/{name}/versions/latest", headers=held))["version"] == 2


def test_a_list_can_start_with_the_newest(api):
    name, coin = new_name(), network(node("Coin", ["h", "t"], rows=[(0.5, 0.5)]))
    for _ in range(3):
        api.imported(coin, name)
    path, asked = f"/models/{name}/versions", {"order": "newest", "limit": 2}
    first = ok(api.get(path, params=asked))
    last = ok(api.get(path, params=asked | {"cursor": first["next"]}))
    assert [each["version"] for each in first["items"] + last["items"]] == [3, 2, 1]
    assert last["next"] is None
