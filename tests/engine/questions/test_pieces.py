"""Answers are made in pieces: these change no figure, and keep memory and sizes in proportion."""

import csv
import io
import json
import tracemalloc
from collections import deque

import numpy as np
import pandas as pd
import pytest
from pytest import approx

import dagfit
from engine import lazy_json
from engine.cpd.optimising import softmax
from engine.csv_text import csv_text
from engine.datasets import ingest
from engine.datasets.records import Records
from engine.questions import options, widths
from engine.questions.registry import PER_ROW, QUESTIONS
from engine.questions.rows import coded_rows, record_blocks
from engine.questions.sample import Sample
from tests.app.examples import STUDENT, network, node
from tests.engine.stated_costs import stated
from tests.laws.questions import model_and_options, rows_with_gaps
from tests.question_kinds import ABOUT_SERIES

pytestmark = pytest.mark.filterwarnings("ignore::dagfit.DagfitWarning")

ODD = [{"b": "unheard of", "x": 40}, {"A": "yes", "a": "no"}, {"A": "yes", "note": "=1"}]
ROWS = [row | {"id": at, "w": 1 + at % 3} for at, row in enumerate(rows_with_gaps(11) + ODD)]
ASKED = [
    ("likelihood", {"id_column": "id", "weights": "w"}),
    ("classify", {"target": "c", "id_column": "id", "costs": {"yes": {"no": 5}}}),
    ("classify", {"target": "c", "explain": True}),
    ("impute", {}),
    ("impute", {"fill": "marginal"}),
    ("anomalies", {"id_column": "id", "tail_samples": 100}),
    ("evaluate", {"target": "c", "weights": "w"}),
]


def cut_small(monkeypatch):
    """Blocks of a few rows, of which one is kept, in parts of fewer, written one at a time."""
    monkeypatch.setattr(record_blocks, "BLOCK_CELLS", 30)
    monkeypatch.setattr(record_blocks, "KEPT_BYTES", 1)
    monkeypatch.setattr(coded_rows, "PART_BYTES", 500)
    monkeypatch.setattr(widths.Form, "held", lambda form, _: form.piece_bytes)


def up_to_rounding(answer):
    return json.loads(
        json.dumps(answer), parse_float=lambda x: approx(float(x), rel=1e-9, abs=1e-9)
    )


def question(model, route, rows, **fields):
    rows = Records(rows) if isinstance(rows, list) else rows.stored
    return PER_ROW[route](model.engine_model, rows, QUESTIONS[route].options(**fields))


def as_csv(asked):
    def cell(text):
        try:
            return float(text)
        except ValueError:
            return text

    text = b"".join(csv_text(asked.as_tables(), True)).decode()
    return [[*map(cell, row)] for row in csv.reader(io.StringIO(text))]


@pytest.mark.parametrize("stored", [False, True], ids=["records", "dataset"])
@pytest.mark.parametrize("family", ["table", "logistic"])
@pytest.mark.parametrize(("route", "fields"), ASKED, ids=[route for route, _ in ASKED])
def test_pieces_change_nothing(monkeypatch, route, fields, family, stored):
    model, how = model_and_options(family, "auto")
    fields = fields | how | {"on_unknown": "ignore"}
    table = pd.DataFrame(ROWS).drop(columns="A").to_csv(index=False).encode()

    def answers():
        rows = dagfit.read(table) if stored else ROWS
        found = [model.ask(route, rows=rows, **fields)]
        return found + (
            [as_csv(question(model, route, rows, **fields))] if route in PER_ROW else []
        )

    at_once = answers()
    cut_small(monkeypatch)
    monkeypatch.setattr(ingest, "PARTITION_ROWS", 5)
    assert answers() == up_to_rounding(at_once)


def test_nor_do_they_change_a_comparison_or_a_sample(monkeypatch):
    models = [model_and_options(family, "auto")[0] for family in ("table", "logistic")]

    def answers():
        return [
            dagfit.compare(models, ROWS, trace=True, on_unknown="ignore", samples=500),
            models[1].ask("sample", n=9),
            models[1].ask("sample", n=9, evidence={"c": "yes"}, samples=500),
        ]

    at_once = answers()
    cut_small(monkeypatch)
    monkeypatch.setattr(softmax, "_FLOATS_AT_ONCE", 4)
    assert answers() == up_to_rounding(at_once)


@pytest.mark.parametrize(("distinct", "draws"), [(3, 10_000), (4, 1000)])
def test_rows_get_fewer_draws_by_their_number_in_all_the_parts(monkeypatch, distinct, draws):
    model = dagfit.load(STUDENT)
    monkeypatch.setattr(options.Inference, "_BUDGET", 3 * 10_000 * len(model.nodes))
    rows = [{}, {"D": "easy"}, {"D": "hard"}, {"I": "low"}][:distinct] * 4
    fields = {"target": "L", "method": "likelihood_weighting"}
    at_once = model.classify(rows, **fields)
    cut_small(monkeypatch)
    assert model.classify(rows, **fields) == at_once
    assert at_once["results"][0]["effective_sample_size"] == approx(draws, rel=0.1)


@pytest.mark.parametrize(
    ("last", "code"), [({"G": "F"}, "unknown_state"), ({"note": [1]}, "invalid_request")]
)
def test_a_fault_in_the_last_block_is_refused_before_the_first_piece(monkeypatch, last, code):
    cut_small(monkeypatch)
    with pytest.raises(dagfit.InvalidInput) as caught:
        next(question(dagfit.load(STUDENT), "impute", [{"G": "A"}] * 20 + [last]).as_tables())
    assert (caught.value.code, caught.value.row) == (code, 21)


def one_node(states):
    p = np.random.default_rng(0).dirichlet(np.ones(len(states))).tolist()
    return dagfit.load(network(node("T", states, rows=[p]), node("U", ["u"], rows=[[1]])))


def test_costs_among_many_states_need_no_matrix_of_them():
    states = [f"s{at}" for at in range(600)]
    model, costs = one_node(states), 1 - np.eye(600)
    p = np.array([*model.query("T")["marginals"]["T"].values()])
    costs[[5, 7, 9], [9, 9, 9]] = -40, 3, 0.5
    given = {"s5": {"s9": -40}, "s7": {"s9": 3}, "s9": {"s9": 0.5}}
    [found] = model.classify([{}], target="T", costs=given)["results"]
    assert (found["decision"], (p @ costs).argmin()) == ("s9", 9)
    assert found["expected_cost"] == approx((p @ costs).min())


LONG = ["x" * 5000 + str(at) for at in range(3)]
WIDE = {
    "states": ([f"s{at}" for at in range(1000)], "classify", {}, {"target": "T"}),
    "labels": (LONG, "classify", {}, {"target": "T"}),
    "filled labels": (LONG, "impute", {}, {}),
    "blamed labels": (LONG, "anomalies", {"T": LONG[2]}, {"cells": 1}),
    "ids": (["a"], "likelihood", {"id": LONG[0]}, {"id_column": "id"}),
    "warnings": (
        [f"{at:080}" for at in range(30)],
        "likelihood",
        {"T": "z"},
        {"on_unknown": "ignore"},
    ),
}


@pytest.mark.parametrize("case", WIDE)
def test_memory_is_flat_however_wide_a_result_is(monkeypatch, case):
    monkeypatch.setattr(coded_rows, "PART_BYTES", 2**20)
    states, route, row, fields = WIDE[case]
    model = one_node(states)
    size_of_one = len(json.dumps(model.ask(route, rows=[row] * 2, **fields)["results"][0]))
    rows = [row] * (40_000_000 // size_of_one)
    tracemalloc.start()
    try:
        pieces = lazy_json.pieces(question(model, route, rows, **fields).as_lazy_json())
        size, (_, peak) = sum(map(len, pieces)), tracemalloc.get_traced_memory()
    finally:
        tracemalloc.stop()
    assert peak < size / 2 > 15_000_000


@pytest.mark.parametrize("case", WIDE)
def test_tables_are_cut_by_their_text_and_sizes_are_stated_first(monkeypatch, case):
    states, route, row, fields = WIDE[case]
    model, small = one_node(states), widths.TABLE._replace(piece_bytes=2**18)
    monkeypatch.setattr("engine.questions.rows.per_row.TABLE", small)
    for form in ("json", "csv"):
        with stated() as found:
            asked = question(model, route, [row] * 300, **fields)
            lazy = form == "json" and lazy_json.pieces(asked.as_lazy_json())
            sizes = [*map(len, lazy or csv_text(asked.as_tables(), True))]
        assert sum(sizes) / 3 < found.whole.answer < 3 * sum(sizes)
    assert max(sizes) < 1.2 * small.piece_bytes < sum(sizes)


def test_a_sample_of_long_labels_is_cut_by_their_text():
    with stated() as found:
        sample = Sample(one_node(LONG).engine_model, options.SampleOptions(n=12_000))
        sizes = [*map(len, csv_text(sample.as_tables(), True))]
    assert max(sizes) <= widths.TABLE.piece_bytes < sum(sizes) / 2
    assert found.whole.answer == approx(sum(sizes), rel=0.05)


def own_keys(count):
    return [{"G": "A", f"key{at}": at} | ({"note": "n"} if at % 2 else {}) for at in range(count)]


@pytest.mark.parametrize(
    "route", [n for n, own in QUESTIONS.items() if own.takes_rows and own.needs_rows]
)
def test_no_answer_grows_with_rows_times_keys(route):
    score = {"name": "score", "cpd": {"family": "gaussian", "rows": [{"intercept": 0, "sd": 1}]}}
    timing = {"timing": {}} if route in ABOUT_SERIES else {}
    model = dagfit.load(STUDENT | {"nodes": [*STUDENT["nodes"], score]} | timing)
    fields = {"classify": {"target": "I"}, "predict": {"target": "score"}}.get(route, {})
    fields |= {"reference": own_keys(9)} if route == "drift" else {}
    some, more = (
        len(json.dumps(model.ask(route, rows=own_keys(n), **fields))) for n in (400, 1600)
    )
    assert more < 4.2 * some


def test_a_rare_key_comes_back_only_in_the_rows_that_had_it(monkeypatch):
    model, sent = dagfit.load(STUDENT), own_keys(400)
    filled = model.impute([{"G": "A"}])["results"][0]["row"]
    expected = [filled | {"note": None} | row for row in sent]
    assert [result["row"] for result in model.impute(sent)["results"]] == expected
    cut_small(monkeypatch)
    assert [result["row"] for result in model.impute(sent)["results"]] == expected
    with pytest.raises(dagfit.InvalidInput, match="Row 401 has a list"):
        model.impute([*sent, {"odd": []}])


def test_a_table_of_rare_keys_is_given_while_it_is_small():
    model = dagfit.load(STUDENT)
    header, *rows = as_csv(question(model, "impute", own_keys(400)))
    assert [row[header.index("key7")] for row in rows[6:9]] == ["", 7, ""]
    with pytest.raises(dagfit.InvalidInput, match="ask for JSON") as caught:
        deque(question(model, "impute", own_keys(3000)).as_tables())
    assert caught.value.code == "too_sparse"
