"""What must not change a fit: how its rows are written, ordered, labelled or scaled."""

import numpy as np
import pytest
from pytest import approx

from tests.laws.fits import NUMBERS, WAYS, copies, or_refused, table

PROBES = table(30, seed=1).drop(columns="n")
RENAMED = {"no": "off", "yes": "active", "none": "off", "some": "mid", "very": "full"}
SCALE, ORIGIN = {"x": 0.001, "y": 3000.0}, {"x": 0.7, "y": -1e5}

pytestmark = pytest.mark.parametrize("way", WAYS)


def shuffled(frame):
    return frame.sample(frac=1, random_state=0).iloc[:, ::-1]


def written_out(frame):
    return copies(frame) if "n" in frame else frame


def relabelled(frame):
    return frame.replace(RENAMED)


def in_other_units(frame):
    return frame.assign(**{name: frame[name] * SCALE[name] + ORIGIN[name] for name in NUMBERS})


CHANGES = [written_out, shuffled, relabelled, in_other_units]


def figures(way, frame, changes=(), **fields):
    """What a user would see of the fit, with densities in the first units."""
    probes = PROBES
    for change in changes:
        frame, probes = change(frame), change(probes)
    # The choice of a classifier is a validation already.
    validate = None if way == "classifier" else {"holdout": 0.4, "target": "c"}
    model = or_refused(WAYS[way].fit, frame, validate=validate, **fields)
    if isinstance(model, str):
        return {"refusal": model}
    rows = model.likelihood(probes).sort_index().to_numpy()
    if in_other_units in changes:
        rows = rows + sum(
            np.log(SCALE[v.name]) for v in model.engine_model.network.layout.continuous
        )
    held_out = model.metrics["validation"] or {}
    numbers = [model.metrics["total_weight"], held_out.get("brier"), held_out.get("auc"), *rows]
    return {
        "edges": sorted(model.edges),
        "prior": model.document["fit"]["prior"],
        "numbers": numbers,
    }


def nearly(found, way):
    # A neural node is trained for a set number of steps, each of which amplifies rounding.
    close = 0.02 if "neural" in way else 1e-4
    return found | {"numbers": approx(found["numbers"], abs=close)} if "numbers" in found else found


@pytest.mark.parametrize("missing", [0, 0.1])
def test_copies_for_weights_and_other_orders_labels_and_units_change_nothing(way, missing):
    frame = table(missing=missing)
    expected = nearly(figures(way, frame), way)
    # One fit tries them all. Only a failure is worth a fit for each.
    assert figures(way, frame, CHANGES) == expected, [
        change.__name__ for change in CHANGES if figures(way, frame, [change]) != expected
    ]


def test_only_the_ratios_of_sampling_weights_matter(way):
    frame = table(missing=0.03)
    first, second = (
        figures(way, frame.assign(n=frame["n"] * factor), weight_kind="sampling")
        for factor in (1e-3, 170)
    )
    assert first == nearly(second, way)
