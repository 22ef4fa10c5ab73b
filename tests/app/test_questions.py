"""Likelihoods, classifications, queries and samples of discrete networks."""

import csv
import io
import math

import pytest
from pytest import approx

from tests.app.examples import A_TO_B, AB, ABC, NUMBERED, STUDENT, network, node
from tests.app.service import refused, table, warnings
from tests.public_data import DATA


@pytest.fixture(scope="module")
def ab(api):
    return api.fit(api.upload(AB), "mle", graph=A_TO_B)


@pytest.fixture(scope="module")
def student(api):
    return api.imported(STUDENT)


def test_the_likelihood_of_a_whole_row(student):
    row = {"I": "high", "D": "easy", "G": "B", "S": "high", "L": "weak"}
    answer = student.ask("likelihood", rows=[row])
    assert answer["total"] == approx(-5.379961)
    assert (answer["model"], answer["version"]) == (student["model"], 1)


def test_missing_values_are_summed_out_and_an_impossible_row_is_marked(ab):
    rows = [{"A": "?", "B": "x"}, {"A": None}, {"A": "b", "B": "x"}]
    answer = ab.ask("likelihood", rows=rows)
    assert [r["log_likelihood"] for r in answer["results"]] == [approx(-0.916291), 0, None]
    assert [r["impossible"] for r in answer["results"]] == [False, False, True]
    assert answer["total"] is None


def test_rows_are_classified_in_order(ab):
    rows = [{"B": "y"}, {"B": None}, {"B": "x"}, {"B": "y", "A": "a"}]
    results = ab.ask("classify", target="A", rows=rows)["results"]
    assert [r["probabilities"]["a"] for r in results] == approx([1 / 3, 0.6, 1, 1 / 3])
    assert [r["label"] for r in results] == [*"baab"]


def test_an_unknown_state_is_refused_or_ignored_aloud(ab):
    question = {"target": "A", "rows": [{"B": "x"}, {"B": "z"}]}
    refused(ab.post("classify", **question), "Row 2", "'B'", "'z'", "'x'", "'y'")
    first, second = ab.ask("classify", on_unknown="ignore", **question)["results"]
    assert second["probabilities"]["a"] == approx(0.6)
    assert (set(warnings(first)), set(warnings(second))) == (set(), {"unknown_state"})


@pytest.mark.storage
def test_a_state_is_a_label_through_export_and_import(api):
    graph = {"nodes": [{"name": "N", "family": "table"}], "edges": [["N", "Y"]]}
    fitted = api.fit(api.upload(NUMBERED), "mle", graph=graph)
    copy = api.imported(api.get(f"{fitted.path}/export", params={"format": "json"}).content)
    assert copy["network"] == fitted["network"]
    for version in fitted, copy:
        rows = [{"N": 20}, {"N": "20"}, {"N": 20.0}, {" n ": " 20 "}]
        results = version.ask("classify", target="Y", rows=rows)["results"]
        assert [r["probabilities"]["yes"] for r in results] == [1, 1, 1, 1]
        assert refused(version.post("classify", target="Y", rows=[{"N": 1}])) == "unknown_state"


@pytest.mark.parametrize("edge", [["B", "C"], ["C", "B"]])
def test_impossible_evidence_is_refused(api, edge):
    version = api.fit(api.upload(ABC), "mle", graph={"edges": [["A", "B"], edge]})
    answer = version.post("query", targets=["C"], evidence={"A": "b", "B": "x"})
    assert refused(answer, "impossible") == "impossible_evidence"
    [result] = version.ask("classify", target="C", rows=[{"A": "b", "B": "x"}])["results"]
    assert result == {"label": None, "probabilities": None, "impossible": True}


def test_soft_evidence_is_a_likelihood(ab):
    answer = ab.ask("query", targets=["A"], likelihoods={"B": {"x": 0.8, "y": 0.2}})
    assert answer["marginals"]["A"]["a"] == approx(9 / 11)


def test_unused_columns_are_named_once(ab):
    answer = ab.ask("likelihood", rows=[{"B": "x", "Note": 1}, {"Note": 2}])
    assert [w["code"] for w in answer["warnings"]] == ["unused_columns"]
    assert "'Note'" in answer["warnings"][0]["message"]


@pytest.mark.storage
def test_a_dataset_gives_the_same_answers_as_its_rows_and_streams(api, ab):
    dataset = api.upload(table("B,A y,a ?,b x,?"))
    rows = [{"B": "y"}, {}, {"B": "x"}]
    results = ab.ask("classify", target="A", rows=rows)["results"]
    assert ab.ask("classify", target="A", dataset=dataset)["results"] == results
    lines = list(csv.DictReader(io.StringIO(ab.csv("classify", target="A", dataset=dataset))))
    assert [float(line["p(a)"]) for line in lines] == [r["probabilities"]["a"] for r in results]


def test_formulas_stay_text_in_csv_unless_asked_for(api):
    version = api.imported(network(node("=A", ["=1+1", "-2"], rows=[(0.5, 0.5)])))
    lines = list(csv.reader(io.StringIO(version.csv("sample", n=50))))
    assert {cell for [cell] in lines} == {"'=A", "'=1+1", "-2"}
    plain = api.post(
        f"{version.path}/sample?escape_formulas=false",
        json={"n": 50},
        headers={"Accept": "text/csv"},
    )
    assert {cell for [cell] in csv.reader(io.StringIO(plain.text))} == {"=A", "=1+1", "-2"}


def test_samples_are_seeded_and_follow_the_network(student):
    rows = student.ask("sample", n=20_000, seed=3)["rows"]
    assert rows == student.ask("sample", n=20_000, seed=3)["rows"]
    assert rows != student.ask("sample", n=20_000, seed=4)["rows"]
    for name, p in student.ask("query")["marginals"].items():
        for state, share in p.items():
            assert sum(row[name] == state for row in rows) / len(rows) == approx(share, abs=0.015)


def test_thousands_of_variables_do_not_underflow(api):
    faint = [("a", 0.01, 0.99), ("b", 0.02, 0.98)]
    children = [node(f"X{i}", ["on", "off"], ["A"], faint) for i in range(2000)]
    version = api.imported(network(node("A", ["a", "b"], rows=[(0.5, 0.5)]), *children))
    answer = version.ask("query", targets=["A"], evidence={c["name"]: "on" for c in children})
    assert answer["log_evidence"] == approx(math.log(0.5) + 2000 * math.log(0.02))
    assert answer["marginals"]["A"]["b"] == 1


def test_a_network_too_wide_is_sampled_or_refused(api):
    both = [(a, b, 0.3 + 0.4 * (a == b), 0.7 - 0.4 * (a == b)) for a in "01" for b in "01"]
    roots = [node(f"R{i}", ["0", "1"], rows=[(0.5, 0.5)]) for i in range(30)]
    pairs = [
        node(f"P{i}_{j}", ["0", "1"], [f"R{i}", f"R{j}"], both) for i in range(30) for j in range(i)
    ]
    version = api.imported(network(*roots, *pairs))
    question = {"targets": ["R0"], "evidence": {pair["name"]: "0" for pair in pairs}}
    refused(version.post("query", method="exact", **question), "max_inference_bytes")
    answer = version.ask("query", samples=1000, **question)
    assert answer["method"] == "likelihood_weighting"
    # The roots all agree, on either state alike.
    error = answer["standard_error"]["marginals"]["R0"]["0"]
    assert answer["marginals"]["R0"]["0"] == approx(0.5, abs=4 * error) and error < 0.05
    assert warnings(answer).keys() == {"sampled"}


@pytest.mark.parametrize(
    ("route", "body", "words"),
    [
        ("classify", {"target": "AA", "rows": []}, ["'AA'", "'A'"]),
        ("classify", {"target": "A"}, ["rows", "dataset"]),
        ("classify", {"target": "A", "rows": [["x"]]}, ["Row 1"]),
        ("classify", {"target": "A", "rows": [{"B": ["x"]}]}, ["Row 1", "'B'"]),
        ("likelihood", {"dataset": "nothing"}, ["'nothing'"]),
        ("likelihood", {"rows": [], "colour": 1}, ["colour"]),
        ("query", {"evidence": {"Bb": "x"}}, ["'Bb'", "'B'"]),
        ("query", {"likelihoods": {"B": {"z": 1}}}, ["'z'"]),
        ("query", {"intervals": True}, ["bayesian"]),
        ("sample", {"n": 10**8}, ["text/csv"]),
    ],
)
def test_bad_questions_name_their_cause(ab, route, body, words):
    refused(ab.post(route, **body), *words)


@pytest.mark.public_data
def test_votes_with_gaps_are_fitted_by_em_and_classified(api):
    head, rows = (DATA / "tables" / "vote.arff").read_text().split("@data")
    names = [line.split("'")[1] for line in head.splitlines() if line.startswith("@attribute")]
    lines = [line.replace("'", "") for line in rows.splitlines() if line.startswith(("'", "?"))]
    dataset = api.upload("\n".join([",".join(names), *lines]))
    version = api.fit(dataset, "em", graph={"edges": [["Class", name] for name in names[:-1]]})
    assert version["metrics"]["rows_used"] == 435
    results = version.ask("classify", target="Class", dataset=dataset)["results"]
    right = sum(line.endswith(r["label"]) for line, r in zip(lines, results, strict=True))
    assert right == 393
