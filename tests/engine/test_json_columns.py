"""Objects that are written from their columns, against the same ones written one by one."""

import numpy as np
import pytest

import dagfit
from engine import lazy_json
from engine.datasets.records import Records
from engine.json_columns import Coded, written_objects
from engine.json_text import dumps
from engine.questions.options import ClassifyOptions
from engine.questions.rows.classify import Classification
from tests.app.examples import network, node


def test_the_text_is_that_of_the_objects():
    rng, labels = np.random.default_rng(0), ['a,"b"', "é\n", None, 2**63, 1.0]
    numbers = rng.integers(2**63, size=500).view(np.float64)
    numbers[:7] = 0.0, -0.0, 1.0, 1e16, 1e-7, np.nan, -np.inf
    codes, flags = rng.integers(len(labels), size=250), rng.random(250) < 0.5
    shape = {"l": Coded(labels, codes), 'p"': {"a,": numbers[::2], "b": numbers[1::2]}, "f": flags}
    objects = [
        {"l": labels[code], 'p"': {"a,": a, "b": b}, "f": flag}
        for code, (a, b), flag in zip(
            codes, numbers.reshape(-1, 2).tolist(), flags.tolist(), strict=True
        )
    ]
    assert dumps(written_objects(shape)) == dumps(objects)


@pytest.mark.parametrize("last", [{"B": "y"}, {"B": "z"}, {"B": "unknown"}])
@pytest.mark.parametrize(
    "fields", [{}, {"id_column": "id", "costs": {"a": {'"b"': 5}}}, {"explain": True}]
)
def test_a_written_classification_is_the_plain_one(fields, last):
    cause = node("A", ["a", '"b"'], rows=[(0.3, 0.7)])
    effect = node("B", ["x", "y", "z"], ["A"], [("a", 0.9, 0.1, 0), ('"b"', 0.2, 0.8, 0)])
    model = dagfit.load(network(cause, effect)).engine_model
    rows = Records([{"B": "x", "id": 1}, {"B": "y", "id": "é"}, {}] * 30 + [last])
    options = ClassifyOptions(target="A", on_unknown="ignore", **fields)
    written = lazy_json.pieces(Classification(model, rows, options).as_lazy_json())
    assert b"".join(written) == dumps(Classification(model, rows, options).as_json())
