"""However much of a request is wrong, finding fault with it takes little."""

import difflib

import pytest
from hypothesis import given
from hypothesis import strategies as st
from pydantic import ValidationError

from engine.errors import InvalidInput, quoted, suggestion
from engine.formats.document import GraphDocument
from engine.questions.options import ClassifyOptions, QueryOptions
from engine.shapes import validated

MANY = 5000
UNKNOWN = {f"field{number}": None for number in range(MANY)}


def with_rows(rows):
    return {"nodes": [{"name": "A", "cpd": {"family": "table", "rows": rows}}]}


@pytest.mark.parametrize(
    ("shape", "body", "option"),
    [
        (QueryOptions, {"targets": ["A", *[{}] * MANY]}, "targets[1]"),
        (QueryOptions, UNKNOWN, "field0"),
        (QueryOptions, UNKNOWN | {"seed": -1}, "seed"),
        (QueryOptions, {"intervals": UNKNOWN}, "intervals.field0"),
        (QueryOptions, {"likelihoods": UNKNOWN}, "likelihoods.field0"),
        (ClassifyOptions, {"costs": {"a": UNKNOWN}}, "costs.a.field0"),
        (GraphDocument, {"nodes": [{}] * MANY}, "nodes[0].name"),
        (GraphDocument, {"nodes": [{"name": "A"} | UNKNOWN]}, "nodes[0].field0"),
        (GraphDocument, {"edges": [[]] * MANY}, "edges[0][0]"),
        (GraphDocument, with_rows([{"p": 1}] * MANY), "nodes[0].cpd.rows[0].p"),
        (GraphDocument, with_rows([{"p": UNKNOWN}]), "nodes[0].cpd.rows[0].p.field0"),
    ],
)
def test_only_the_first_faults_are_noted(shape, body, option):
    with pytest.raises(ValidationError) as faults:
        shape.model_validate(body)
    assert faults.value.error_count() < 25
    with pytest.raises(InvalidInput) as refusal:
        validated(shape, body)
    assert refusal.value.option == option
    assert len(refusal.value.message) < 2000


_NAMES = st.text("abcd", min_size=1, max_size=7)


@given(_NAMES, st.lists(_NAMES, max_size=30))
def test_the_suggestion_is_the_closest_match(name, choices):
    closest = difflib.get_close_matches(name, choices, n=1)
    if closest:
        assert suggestion(name, choices) == f"Did you mean {quoted(closest[0])}?"
    else:
        assert "Did you mean" not in suggestion(name, choices)


def test_few_of_many_long_names_are_compared_in_full(monkeypatch):
    compared, ratio = [], difflib.SequenceMatcher.ratio
    monkeypatch.setattr(
        difflib.SequenceMatcher, "ratio", lambda self: compared.append(self.a) or ratio(self)
    )
    names = [f"{number:013b}" * 6 for number in range(MANY)]
    assert "Did you mean" in suggestion("01" * 39, names)
    assert len(compared) < 10
