"""What the tests of edits share."""

import itertools
import warnings

import numpy as np
import pytest

import dagfit
from engine.edits.edit import edit
from engine.errors import InvalidInput


def edited(model, *changes):
    after = edit(model.engine_model, list(changes))
    return dagfit.Model(after, model.label_types.after_edit(model.engine_model, after))


def refusal(model, *changes):
    with pytest.raises(InvalidInput) as caught:
        edited(model, *changes)
    return caught.value


def change(op, node=None, **fields):
    return {"op": op, **({"node": node} if node else {}), **fields}


def edge(op, parent, child, **fields):
    return {"op": f"{op}_edge", "parent": parent, "child": child, **fields}


def quietly(call, *arguments, **fields):
    with warnings.catch_warnings(action="ignore", category=dagfit.DagfitWarning):
        return call(*arguments, **fields)


def log_density(model, batch):
    return sum(cpd.log_density(batch) for cpd in model.engine_model.network.cpds.values())


def joint(model):
    """Of a network of labels, with an axis for each node."""
    layout = model.engine_model.network.layout
    states = np.array([*itertools.product(*(range(own.size) for own in layout.variables))])
    batch = layout.blank(len(states))
    batch.codes[:] = states.T
    return np.exp(log_density(model, batch)).reshape([own.size for own in layout.variables])
