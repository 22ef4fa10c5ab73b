"""An option that changes nothing is pointed out."""

import pandas as pd
import pytest

import dagfit

ROWS = pd.DataFrame({"a": list("xy") * 10, "b": list("pqqp") * 5, "n": range(20)})
GRAPH = {"nodes": [{"name": "a"}, {"name": "b"}], "edges": [["a", "b"]]}


@pytest.mark.parametrize(
    ("options", "message", "place"),
    [
        (
            {"weight_kind": "frequency"},
            "`weight_kind` has no effect without `weights`.",
            {"option": "weight_kind"},
        ),
        (
            {"kinds": {"n": "continuous"}},
            "`kinds` has no effect on 'n', which is no node.",
            {"option": "kinds", "column": "n"},
        ),
    ],
)
def test_the_warning_names_the_option(options, message, place):
    with pytest.warns(dagfit.DagfitWarning):
        model = dagfit.fit(ROWS, "mle", graph=GRAPH, **options)
    unused = [own for own in model.warnings if own["code"] == "option_unused"]
    assert unused == [{"code": "option_unused", "message": message, **place}]
