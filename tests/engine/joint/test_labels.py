"""A step of EM over a forest of labels: the kernels against variable elimination."""

import numpy as np
import pytest
from pytest import approx

from engine.data import Batch, Layout
from engine.joint.blueprint import Blueprint
from engine.joint.labels import ForestStep, LabelTables, PlannedStep
from engine.variables import Variable


def tables_over(parents, classes, rng):
    """parents: of each label, by number."""
    labels = [Variable(f"v{at}", tuple("abcd"[: rng.integers(2, 5)])) for at in range(len(parents))]
    graph = {f"v{at}": tuple(f"v{p}" for p in own) for at, own in enumerate(parents)}
    layout = LabelTables(Blueprint(Layout(labels[::-1]), (), label_parents=graph), classes, 2**26)
    return labels[::-1], layout, rng.gamma(0.1, 1000, layout.uniform().shape)


@pytest.mark.parametrize("classes", [1, 19])
@pytest.mark.parametrize("copies", [1, 3])
@pytest.mark.parametrize(
    "parents",
    [[(), (0,), (0,), (1,), (3,), (), (5,), ()], [(), (0,), *[(1,)] * 400]],
    ids=["forest", "star whose product underflows"],
)
def test_the_kernels_count_as_variable_elimination_does(parents, copies, classes):
    rng, rows = np.random.default_rng(0), 24
    labels, layout, counts = tables_over(parents, classes, rng)
    gaps = np.linspace(0, 1, rows)
    cells = {
        v.name: np.where(rng.random(rows) < gaps, -1, rng.integers(v.size, size=rows))
        for v in labels
    }
    cells["v1"][1::2] = -1
    batch = Batch.of(labels, cells).weighted(rng.uniform(0.1, 3, rows // copies).repeat(copies))
    tables, firsts = layout.estimated(counts, 1.0), np.arange(0, rows, copies)
    logs = rng.normal(0, 3, (rows, classes))
    logs[::5, 1:] = -np.inf

    fast, plain = layout.step(tables), PlannedStep(layout, tables)
    assert isinstance(fast, ForestStep)
    expected = plain.expectations(batch, logs, firsts)
    for found, wanted in zip(fast.expectations(batch, logs.copy(), firsts), expected, strict=True):
        assert found == approx(wanted, rel=1e-9)
    for step in plain, fast:
        assert step.log_likelihoods(batch, logs.copy(), firsts) == approx(expected.logs)


def test_each_row_of_a_table_is_drawn_toward_that_of_all_classes():
    labels, layout, counts = tables_over([(), (0,), (0, 1)], 3, np.random.default_rng(0))
    found = layout.estimated(counts, 2.0)
    assert isinstance(layout.step(found), PlannedStep)
    for label, strength in zip(labels, [16, 16, 2], strict=True):
        own = counts[layout.spans[label.name]].T.reshape(3, -1, label.size)
        overall = own.sum((0, 1)) + 1 / label.size
        whole = own.sum(0) + overall / overall.sum()
        own = own + strength * whole / whole.sum(1, keepdims=True)
        wanted = own / own.sum(2, keepdims=True)
        assert approx(wanted.reshape(3, -1)) == found[layout.spans[label.name]].T
