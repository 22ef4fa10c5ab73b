"""The questions beyond likelihood and classification, against enumeration."""

import csv
import io
import itertools
import json
import math
from collections import Counter
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from engine.formats.document import network_document
from tests.app.examples import A_TO_B, STUDENT, network, node
from tests.app.service import ok, refused, table, warnings
from tests.engine.networks import enumerated, random_network


def joint(document, evidence=None, do=None):
    """[(states, P(states | evidence))], straight from the document."""
    nodes, given = document["nodes"], (evidence or {}) | (do or {})
    found = []
    for values in itertools.product(*(each["states"] for each in nodes)):
        states = dict(zip((each["name"] for each in nodes), values, strict=True))
        rows = ((n["name"], row) for n in nodes for row in n["cpd"]["rows"])
        p = math.prod(
            row["p"][states[name]]
            for name, row in rows
            if row["given"].items() <= states.items() and name not in (do or {})
        )
        found.append((states, p * (given.items() <= states.items())))
    total = sum(p for _, p in found)
    return [(states, p / total) for states, p in found]


def chance(table, **wanted):
    return sum(p for states, p in table if wanted.items() <= states.items())


def entropy(table, *names):
    margin = Counter()
    for states, p in table:
        margin[tuple(states[name] for name in names)] += p
    return -sum(p * math.log2(p) for p in margin.values() if p)


def parsed(text):
    return list(csv.DictReader(io.StringIO(text)))


@pytest.fixture(scope="module")
def student(api):
    return api.imported(STUDENT)


def test_a_joint_table(student):
    answer = student.ask("query", targets=["I", "G"], evidence={"L": "weak"}, joint=True)
    oracle = joint(STUDENT, {"L": "weak"})
    assert len(answer["joint"]) == 6
    for entry in answer["joint"]:
        assert entry["p"] == pytest.approx(chance(oracle, **entry["states"]))


def test_an_intervention_tells_nothing_of_its_causes(student):
    answer = student.ask("query", do={"G": "A"}, evidence={"S": "high"})
    oracle = joint(STUDENT, {"S": "high"}, {"G": "A"})
    assert set(answer["marginals"]) == {"D", "I", "L"}
    for name, marginal in answer["marginals"].items():
        assert marginal == pytest.approx({s: chance(oracle, **{name: s}) for s in marginal})
    assert answer["log_evidence"] == pytest.approx(math.log(0.7 * 0.05 + 0.3 * 0.8))
    refused(student.post("query", do={"G": "A"}, evidence={"G": "B"}), "seen or set")
    refused(student.post("query", do={"G": "Z"}), "`do`", "Z")


def test_the_best_explanation_is_not_each_best_state(api):
    dataset = api.upload(table("A,B" + " a,x" * 4 + " b,x b,y" * 3))
    fitted = api.fit(dataset, "mle", graph=A_TO_B)
    [result] = fitted.ask("classify", target="A", rows=[{}])["results"]
    assert (result["label"], result["probabilities"]["b"]) == ("b", pytest.approx(0.6))
    answer = fitted.ask("mpe")
    assert answer["assignment"] == {"A": "a", "B": "x"}
    assert answer["probability"] == pytest.approx(0.4)
    for fill, row in ("joint", {"A": "a", "B": "x"}), ("marginal", {"A": "b", "B": "x"}):
        assert fitted.ask("impute", rows=[{}], fill=fill)["results"][0]["row"] == row
    for route, more in ("mpe", {}), ("sample", {"n": 1}):
        answer = fitted.post(route, evidence={"A": "a", "B": "y"}, **more)
        assert refused(answer) == "impossible_evidence"
    results = fitted.ask("impute", rows=[{"A": "a", "B": "y"}, {"B": "y"}])["results"]
    assert [result["row"] for result in results] == [None, {"A": "b", "B": "y"}]


@pytest.mark.parametrize("seed", range(8))
def test_explanations_and_draws_agree_with_enumeration(api, seed):
    rng = np.random.default_rng(seed)
    made = random_network(rng, 6, gaussians=seed % 2 * 2, compact=seed % 4 == 2, zeros=seed == 4)
    version, row = api.imported(network_document(made)), made.layout.blank(1)
    [drawn] = version.ask("sample", n=1, seed=seed)["rows"]
    evidence = {name: drawn[name] for name in ("d1", "d5", "x7") if name in drawn}
    for name, value in evidence.items():
        variable = made.layout.by_name[name]
        row.column(name)[:] = variable.states.index(value) if variable.discrete else value
    _, oracle = enumerated(made, row, 0)

    answer = version.ask("mpe", evidence=evidence)
    assert answer["probability"] == pytest.approx(max(p for _, p, *_ in oracle))
    [result] = version.ask("impute", rows=[evidence])["results"]
    assert result["row"] == pytest.approx(evidence | answer["assignment"])

    rows = version.ask("sample", n=4000, evidence=evidence)["rows"]
    assert all(evidence.items() <= each.items() for each in rows)
    for variable in made.layout.discrete:
        p = sum(p for states, p, *_ in oracle if states[variable.name] == 0)
        share = np.mean([each[variable.name] == variable.states[0] for each in rows])
        assert share == pytest.approx(p, abs=0.035)
    for at, variable in enumerate(made.layout.continuous):
        values = np.array([each[variable.name] for each in rows])
        mean = sum(p * means[at] for _, p, means, _ in oracle)
        assert values.mean() == pytest.approx(mean, abs=1e-9 + 0.08 * values.std())


def test_information_is_the_mutual_information(student):
    answer = student.ask("information", target="I", evidence={"L": "weak"})
    oracle = joint(STUDENT, {"L": "weak"})
    before = entropy(oracle, "I")
    expected = {n: before + entropy(oracle, n) - entropy(oracle, "I", n) for n in "DGS"}
    assert answer["entropy_bits"] == pytest.approx(before)
    assert {r["variable"]: r["bits"] for r in answer["results"]} == pytest.approx(expected)
    assert [r["variable"] for r in answer["results"]] == sorted(expected, key=expected.get)[::-1]


def test_sensitivities_match_finite_differences(student):
    evidence = {"L": "weak", "S": "high"}
    answer = student.ask("sensitivity", target="I", state="high", evidence=evidence)
    base = chance(joint(STUDENT, evidence), I="high")
    assert answer["probability"] == pytest.approx(base)
    sizes = [round(abs(entry["derivative"]), 9) for entry in answer["results"]]
    assert len(sizes) > 20
    assert sizes == sorted(sizes, reverse=True)
    for entry in answer["results"]:
        moved = student["network"]
        p = student.p(entry["node"], **entry["given"])
        kept, step = dict(p), 1e-7
        p.update({state: own * (1 - step / (1 - entry["p"])) for state, own in kept.items()})
        p[entry["state"]] = entry["p"] + step
        slope = (chance(joint(moved, evidence), I="high") - base) / step
        p.update(kept)
        assert entry["derivative"] == pytest.approx(slope, abs=1e-4)


def test_anomalies_rank_rows_and_blame_the_odd_cell(student):
    usual = {"D": "hard", "I": "low", "G": "C", "S": "low", "L": "weak"}
    rows = [usual, usual | {"S": "high"}, {"D": "easy"}]
    answer = student.ask("anomalies", rows=rows)
    oracle = joint(STUDENT)
    scores = [-math.log(chance(oracle, **row)) for row in rows]
    assert [result["score"] for result in answer["results"]] == pytest.approx(scores)
    assert answer["ranking"] == [1, 0, 2]
    assert answer["results"][0]["cells"] == []
    cell = answer["results"][1]["cells"][0]
    assert (cell["column"], cell["value"], cell["expected"]) == ("S", "high", "low")
    assert (cell["surprise"], cell["probability"]) == pytest.approx((math.log(19), 0.05))
    assert parsed(student.csv("anomalies", rows=rows))[1]["column_1"] == "S"


def test_blankets_and_separation(api, student):
    blanket = ok(api.get(f"{student.path}/markov-blanket/I"))
    assert (sorted(blanket["blanket"]), blanket["spouses"]) == (["D", "G", "S"], ["D"])
    refused(api.get(f"{student.path}/markov-blanket/X"), "X", status=404)
    oracle = joint(STUDENT)
    for x, y in itertools.combinations("DIGSL", 2):
        for given in [[], *([name] for name in "DIGSL" if name not in (x, y))]:
            bits = entropy(oracle, x, *given) + entropy(oracle, y, *given)
            bits -= entropy(oracle, x, y, *given) + entropy(oracle, *given)
            answer = student.ask("d-separation", x=[x], y=[y], given=given)
            assert answer["separated"] == (bits < 1e-12)
    assert student.ask("d-separation", x=["D"], y=["S"], given=["L"])["path"][::3] == ["D", "S"]


@pytest.mark.parametrize("route", ["likelihood", "classify", "impute", "anomalies"])
def test_a_dataset_streams_with_its_ids(api, student, route):
    dataset = api.upload(table("Ref,G,L 007,A,? =1+1,?,weak -5,C,weak"))
    question = {"dataset": dataset, "id_column": "Ref"}
    question |= {"target": "I"} if route == "classify" else {}
    answer = student.ask(route, **question)
    assert [result["id"] for result in answer["results"]] == ["007", "=1+1", "-5"]
    assert "unused_columns" not in warnings(answer)
    assert [row["Ref"] for row in parsed(student.csv(route, **question))] == ["007", "'=1+1", "-5"]
    untouched = student.csv(f"{route}?escape_formulas=false", **question)
    assert parsed(untouched)[1]["Ref"] == "=1+1"
    refused(student.post(route, **question | {"id_column": "Rev"}), "Rev", "Ref")


def test_imputing_keeps_what_was_sent(api):
    version = api.imported(
        network(
            node("Age", ["young", "old"], rows=[(0.5, 0.5)], bins=[30]),
            node("Job", ["no", "yes"], ["Age"], [("young", 0.9, 0.1), ("old", 0.2, 0.8)]),
        )
    )
    rows = [{"Note": "x", "Age": 41.5}, {"Job": "no"}]
    first, second = version.ask("impute", rows=rows)["results"]
    assert (first["row"], first["filled"]) == ({"Note": "x", "Age": 41.5, "Job": "yes"}, ["Job"])
    assert second["row"] == {"Note": None, "Age": "young", "Job": "no"}
    assert [row["Age"] for row in parsed(version.csv("impute", rows=rows))] == ["41.5", "young"]


def test_only_a_classifier_has_a_default_target(student):
    refused(student.post("classify", rows=[{}]), "`target`", "G")


def test_rows_asked_at_once_get_the_answers_that_they_get_alone(student):
    rows = [{"G": "A"}, {"G": "C", "S": "high"}, {"G": "Z"}, {"g": "A"}, {"g": "A", "G": "B"}]
    rows += [{"Note": 1, "L": "weak"}, {"Other": 1}, {"G": [1]}, {}]
    questions = [
        {"rows": [row], "target": target, "on_unknown": mode}
        for row, target, mode in itertools.product(rows, "ID", ["error", "ignore"])
    ]
    # A `seed` keeps a request out of a shared pass.
    alone = [student.post("classify", **question, seed=0).json() for question in questions]
    with ThreadPoolExecutor(len(questions)) as pool:
        together = list(pool.map(lambda each: student.post("classify", **each), questions * 4))
    for answer, expected in zip(together, alone * 4, strict=True):
        assert json.loads(answer.text, parse_float=lambda x: pytest.approx(float(x))) == expected
