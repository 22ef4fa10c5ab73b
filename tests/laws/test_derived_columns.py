"""Copies, sums and functions of other columns are linked and named, and cut no other edge."""

import numpy as np
import pytest
from pytest import approx

from engine.steps import finish
from engine.structure.discover import discover
from engine.structure.options import SearchOptions
from engine.structure.screening.screen import Screen
from tests.engine.structure.gappy_tables import with_gaps
from tests.engine.structure.small_tables import edge_set, labelled, tangled
from tests.laws.searches import SEARCHES, fitted

ROWS = 400


def numbers(rng):
    a, b, *noise = rng.normal(size=(4, ROWS))
    plain = {"a": a, "b": b, "u": a + noise[0], "v": 2 * b + noise[1]}
    return plain, {"z": (1.8 * a + 32, "a"), "t": (a + 3 * b, "ab")}


def labels(rng):
    a, b = rng.integers(3, size=ROWS), rng.integers(2, size=ROWS)
    kept = rng.random((2, ROWS)) < 0.7
    u, v = np.where(kept, [a, b], rng.integers(2, size=(2, ROWS)))
    derived = {"z": (np.array(list("zxy"))[a], "a"), "t": ((a + b) % 3, "ab")}
    return {"a": a, "b": b, "u": u, "v": v}, derived


def both(rng):
    plain, _ = labels(rng)
    x = rng.normal(size=ROWS) + plain["a"]
    plain = {"a": plain["a"], "u": plain["u"], "x": x, "y": x + rng.normal(size=ROWS)}
    return plain, {"z": (1.8 * x + 32, "x"), "p": (np.array([20.5, 1.5, 300.5])[plain["a"]], "a")}


TABLES = {"continuous": numbers, "discrete": labels, "mixed": both}


def batch_of(columns):
    continuous = [name for name, cells in columns.items() if cells.dtype == float]
    return labelled({name: cells.astype(str) for name, cells in columns.items()}, continuous)


def pairs(parents):
    return {frozenset(edge) for edge in edge_set(parents)}


@pytest.mark.parametrize("search", SEARCHES)
def test_derived_columns_are_linked_and_named_and_cut_nothing(search):
    kind, options = SEARCHES[search]
    plain, derived = TABLES[kind](np.random.default_rng(0))
    batch = batch_of(plain | {name: cells for name, (cells, _) in derived.items()})
    before, found = (finish(discover(b, options)).found for b in (batch_of(plain), batch))

    real = {frozenset(pair) for pair in ("au", "bv", "ax", "xy") if set(pair) <= plain.keys()}
    assert real <= pairs(before.parents)
    assert real <= pairs(found.parents)
    for name, (_, sources) in derived.items():
        linked = {frozenset((name, source)) for source in sources} & pairs(found.parents)
        # A tree cannot hold a function of two columns.
        assert linked or (
            options.algorithm == "chow_liu" and len(sources) > 1 and kind == "discrete"
        )
    named = {notice.column for notice in found.notices if notice.code == "derived_column"}
    assert named == derived.keys()
    assert not [notice for notice in before.notices if notice.code == "derived_column"]

    scores = fitted(batch, found.parents)[1]
    assert found.score == approx(scores.get(f"{options.score}_standardised", scores[options.score]))


def test_a_few_rows_that_agree_among_gaps_make_no_copy():
    batch = with_gaps(tangled(14, 400, (3, 3, 2)), 0.85, 14)
    assert Screen(batch, SearchOptions(), {}).options == SearchOptions()
