import math

import numpy as np
import pytest
from pytest import approx
from scipy.stats import entropy

from engine.cpd.base import Node
from engine.data import Batch
from engine.learn.bins import Binning, BinningLearner
from engine.learn.complete import fit_complete
from engine.learn.task import Task
from engine.steps import finish
from engine.variables import Variable
from tests.engine.learn.plain_learning import in_parts
from tests.engine.networks import discrete

X, LABEL = Variable("x"), discrete("label", 3)


def cuts(binning, x, weights=None, **columns):
    batch = Batch.of([X, LABEL], {"x": np.array(x, np.float64), **columns}, weights)
    return list(binning.variables(in_parts(batch), ["x"], 0)["x"].cuts)


@pytest.mark.parametrize("bins", [2, 5, 7])
def test_quantile_cuts_are_numpys_of_the_rows_written_out(bins):
    rng = np.random.default_rng(bins)
    x, repeats = rng.lognormal(size=90), rng.integers(4, size=90)
    x[:9], levels = np.nan, np.arange(1, bins) / bins
    assert cuts(Binning("quantile", bins), x) == approx(np.nanquantile(x, levels))
    expected = np.nanquantile(x.repeat(repeats), levels)
    assert cuts(Binning("quantile", bins), x, repeats.astype(float)) == approx(expected)


@pytest.mark.parametrize("common", [0, 2, 4])
def test_a_value_that_fills_several_quantiles_leaves_no_bin_empty(common):
    x = [0, 1, 2, 3, 4] + [common] * 30
    sizes = np.bincount(np.searchsorted(found := cuts(Binning("quantile", 5), x), x))
    assert len(sizes) == len(found) + 1 > 1 and sizes.all()


def test_equal_widths_span_the_rows_that_have_weight_without_rounding_noise():
    x, weights = [0.2, np.nan, 0.5, 99, 0.0, 0.1], np.array([1.0, 1, 1, 0, 1, 1])
    assert cuts(Binning("width", 5), x, weights) == [0.1, 0.2, 0.3, 0.4]


@pytest.mark.parametrize("method", ["quantile", "width", "mdl"])
def test_a_constant_column_has_one_bin(method):
    assert cuts(Binning(method, 5, "label"), [3, 3, np.nan, 3], label=np.array([0, 1, 0, 1])) == []


def fayyad_irani(x, labels):
    """The recursion of their paper, on sorted distinct values."""
    rows = len(x)
    if rows < 2:
        return []

    def bits(own):
        return entropy(np.bincount(own), base=2)

    left = np.eye(3)[labels].cumsum(0)
    sides = left[:-1], left[-1] - left[:-1]
    remaining = sum(side.sum(1) * entropy(side, base=2, axis=1) for side in sides) / rows
    at = remaining.argmin() + 1
    whole, low, high = (len(set(own)) * bits(own) for own in (labels, labels[:at], labels[at:]))
    cost = math.log2(rows - 1) + math.log2(3 ** len(set(labels)) - 2) - whole + low + high
    if bits(labels) - remaining.min() <= cost / rows:
        return []
    below, above = fayyad_irani(x[:at], labels[:at]), fayyad_irani(x[at:], labels[at:])
    return [*below, (x[at - 1] + x[at]) / 2, *above]


def test_supervised_cuts_are_those_of_fayyad_and_irani():
    rng, sizes = np.random.default_rng(0), set()
    for spread in np.linspace(0.2, 2, 40):
        labels = rng.integers(3, size=50)
        x = rng.normal(labels, spread)
        expected = fayyad_irani(np.sort(x), labels[x.argsort()])
        assert cuts(Binning("mdl", 16, "label"), x, label=labels) == approx(expected)
        sizes.add(len(expected))
    assert sizes >= {0, 1, 2}


def test_a_limit_on_supervised_bins_keeps_the_most_telling_cut():
    labels = np.repeat([0, 1, 2], [10, 30, 40])
    assert cuts(Binning("mdl", 3, "label"), range(80), label=labels) == [9.5, 39.5]
    assert cuts(Binning("mdl", 2, "label"), range(80), label=labels) == [39.5]


def test_a_learner_counts_in_the_bins_of_the_rows_that_it_is_given():
    task = Task([Node(binned := Variable.of_bins("x", []), ()), Node(LABEL, (binned,))])
    columns = {"x": np.array([5.0, 1, 3, 4, 2]), "label": np.array([2, 0, 1, 2, 0])}
    batch = Batch.of([X, LABEL], columns)
    network = finish(BinningLearner(fit_complete, Binning("quantile", 2))(task, [batch])).network
    assert network.layout.by_name["x"].cuts == (3,)
    assert network.cpds["label"].counts.tolist() == [[2, 1, 0], [0, 0, 2]]
