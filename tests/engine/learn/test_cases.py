"""A weight is so many copies, and neither order nor names decide what is drawn."""

import numpy as np
import pytest

from engine.data import Batch
from engine.data.cases import MOST_CASES, as_cases
from engine.learn.validation.folds import Split
from engine.variables import Variable

A, B, X = Variable("a", ("p", "q")), Variable("b", ("u", "v", "w")), Variable("x")
SPLITS = [Split(4), Split(3, target="a"), Split(None, 0.3, "a")]


def table(seed):
    """Both states of `a` are equally common, so counts alone cannot tell them apart."""
    rng = np.random.default_rng(seed)
    columns = {
        "a": np.arange(30) % 2,
        "b": rng.integers(-1, 3, 30),
        "x": rng.integers(0, 4, 30) / 2,
    }
    columns["x"][:3] = np.nan
    return Batch.of([A, B, X], columns, np.repeat(rng.integers(0, 4, 15), 2).astype(float))


def held_out(split, source):
    return [own[0] for _, own in split.of(source, 5)]


@pytest.mark.parametrize("split", SPLITS)
@pytest.mark.parametrize("seed", range(3))
def test_folds_are_those_of_the_copies_in_any_order_names_and_units(split, seed):
    weighted = table(seed)
    rows = np.repeat(np.arange(30), weighted.weights.astype(int))
    copies = weighted.take(np.random.default_rng(1).permutation(rows))
    changed = {
        "x": copies.column("x") * 1e-3 + 7,
        "b": copies.column("b"),
        "a": 1 - copies.column("a"),
    }
    parts = list(Batch.of([X, B, A], changed).chunks(17))
    for ours, theirs in zip(held_out(split, [weighted]), held_out(split, parts), strict=True):
        assert ours.weights is None
        assert np.array_equal(ours.column("a"), 1 - theirs.column("a"))
        assert np.array_equal(ours.column("b"), theirs.column("b"))
        assert np.array_equal(ours.column("x") * 1e-3 + 7, theirs.column("x"), equal_nan=True)


def test_what_is_left_of_a_weight_is_a_case_of_its_own():
    [cases] = as_cases([Batch.of([B], {"b": np.arange(3)}, np.array([2.5, 0, 0.25]))])
    assert sorted(zip(cases.column("b"), cases.weights, strict=True)) == [
        (0, 0.5),
        (0, 1),
        (0, 1),
        (2, 0.25),
    ]


@pytest.mark.parametrize("split", SPLITS)
def test_counts_too_large_to_write_out_are_shared_as_their_copies_would_be(split):
    counts = np.array([MOST_CASES * 5.0, 40_000.5, 1e30])
    batch = Batch.of([A, B], {"a": np.array([0, 1, 1]), "b": np.arange(3)}, counts)
    share, totals = 1 / split.folds if split.folds else split.holdout, []
    for sides in split.of([batch], 0):
        training, held = (np.bincount(own[0].column("b"), own[0].weights) for own in sides)
        assert training + held == pytest.approx(counts, rel=1e-15)
        z = (held - share * counts) / np.sqrt(share * (1 - share) * counts)
        assert np.abs(z[:2]).max() < 4
        totals.append(held)
    assert sum(totals) == pytest.approx(
        counts * share * split.count, rel=1e-12 if split.folds else 0.05
    )
