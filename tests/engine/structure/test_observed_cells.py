"""What a search finds where few rows, or none, show two columns together."""

import math
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from pytest import approx

import dagfit
from engine.data import MISSING, Batch, Layout
from engine.steps import finish
from engine.structure.discover import Bootstrap, discover
from engine.structure.incomplete import climb
from engine.structure.scores import SCORES, suitable_scores
from engine.structure.search import ALGORITHMS, SearchOptions
from engine.variables import Variable
from tests.engine.structure.gappy_tables import (
    binary,
    never_together,
    pairs_of,
    seldom_together,
    with_gaps,
)
from tests.engine.structure.small_tables import edge_set, labelled, tangled

JOINED_BIC = 640 * math.log(0.5) - 1.5 * math.log(640)
APART_BIC = 680 * math.log(0.5) - math.log(640)


def discovered(batch, resampling=None, **options):
    options = SearchOptions(**{"effort": 0.1, "samples": 100} | options)
    return finish(discover(batch, options, resampling=resampling))


def subjects(found, code):
    return [notice.subject for notice in found.notices if notice.code == code]


@pytest.mark.parametrize("algorithm", ALGORITHMS)
def test_a_dependence_that_few_rows_show_is_found(algorithm):
    result = discovered(binary(**seldom_together()), algorithm=algorithm)
    assert pairs_of(result.found.parents) == {"AB"}
    assert result.found.score == approx(JOINED_BIC, abs=0.01)
    assert list(result.strengths.values()) == approx([JOINED_BIC - APART_BIC], abs=0.01)


@pytest.mark.parametrize("score", SCORES)
def test_every_score_finds_what_the_observed_cells_show_and_no_more(score):
    if score in suitable_scores((seldom := binary(**seldom_together())).variables):
        assert pairs_of(discovered(seldom, score=score).found.parents) == {"AB"}
    if score in suitable_scores((never := never_together()).variables):
        assert len(discovered(never, score=score).unoriented) == 2


def test_replicates_find_it_too_and_their_average_is_scored_on_the_observed_cells():
    result = discovered(binary(**seldom_together()), Bootstrap(5, use_averaged=True))
    assert [entry.p for entry in result.confidence] == [1.0]
    assert result.found.score == approx(JOINED_BIC, abs=0.01)


@pytest.mark.parametrize("algorithm", ALGORITHMS)
def test_columns_that_never_occur_together_are_neither_joined_nor_made_a_collider(algorithm):
    found = discovered(never_together(), algorithm=algorithm).found
    assert pairs_of(found.parents) == {"AZ", "BZ"}
    assert len(found.parents["Z"]) < 2
    assert subjects(found, "never_together") == [{"column": "A", "node": "B"}]


def test_two_readings_that_never_occur_together_combine_as_independent_ones():
    frame = pd.DataFrame(dict(zip("ABZ", never_together().values, strict=True)))
    with pytest.warns(dagfit.DagfitWarning):
        model = dagfit.fit(frame, "structure")
    z = model.query("Z", {"A": 2, "B": 2})["moments"]["Z"]
    assert (z["mean"], z["sd"]) == (approx(4 / 3, abs=0.12), approx(3**-0.5, abs=0.04))


def test_constraints_may_still_join_columns_that_never_occur_together():
    batch = never_together()
    assert ("A", "B") in edge_set(discovered(batch, required=[("A", "B")]).found.parents)
    assert discovered(batch, tiers=[["A", "B"], ["Z"]]).found.parents["Z"] == ("A", "B")
    assert "AB" not in pairs_of(discovered(batch, start={"B": ("A",)}).found.parents)


def test_a_label_that_is_never_seen_beside_a_number_does_not_stand_in_for_its_clusters():
    rng = np.random.default_rng(0)
    batch = labelled({"a": rng.choice(["p", "q"], 200), "x": rng.normal([-5, 5] * 100)}, "x")
    batch.column("a")[:100], batch.column("x")[100:] = MISSING, np.nan
    assert not edge_set(discovered(batch).found.parents)


def test_parents_that_matter_only_together_are_found_from_the_few_rows_that_show_them():
    a, b, d = np.random.default_rng(0).integers(2, size=(3, 1500))
    batch = with_gaps(binary(a=a, b=b, c=a ^ b, d=d), 0.7)
    [(child, parents)] = [item for item in discovered(batch).found.parents.items() if item[1]]
    assert {child, *parents} == {"a", "b", "c"}


def test_every_hidden_pair_of_a_wide_table_is_found_even_with_no_work_to_spare(monkeypatch):
    monkeypatch.setattr(climb, "_WORK_AT_LEAST", 0)
    monkeypatch.setattr(climb, "_SHARE_OF_WORK", 0)
    coins = np.random.default_rng(0).integers(2, size=(10, 1500))
    columns = {f"{at}{side}": coin for at, coin in enumerate(coins) for side in "ab"}
    found = discovered(with_gaps(binary(**columns), 0.85), algorithm="tabu").found
    assert {p[0] for p, c in edge_set(found.parents) if p[0] == c[0]} == set("0123456789")
    assert subjects(found, "edges_unchecked") == [{"option": "effort"}]


def test_a_line_through_the_only_two_rows_that_show_a_pair_is_no_dependence():
    batch = labelled(
        dict(zip("xy", np.random.default_rng(0).normal(size=(2, 60)), strict=True)), "xy"
    )
    batch.column("x")[31:] = batch.column("y")[:29] = np.nan
    assert not edge_set(discovered(batch).found.parents)


def test_a_number_that_a_label_decides_is_linked_to_it_despite_gaps():
    plan = np.arange(90) % 3
    batch = labelled(
        {"plan": plan.astype(str), "price": np.take([1.5, 20.5, 300.5], plan)}, ["price"]
    )
    assert edge_set(discovered(with_gaps(batch, 0.5)).found.parents) == {("plan", "price")}


def test_one_gap_does_not_lift_the_limit_on_parents_for_few_rows():
    batch = tangled(0, 12, continuous=10)
    batch.values[0, 0] = np.nan
    found = discovered(batch, algorithm="hill_climb").found
    assert max(map(len, found.parents.values())) == int(12 / (2 * math.log(10)))
    assert subjects(found, "few_rows")


def test_weights_copies_order_and_the_names_of_labels_change_nothing():
    rng = np.random.default_rng(0)
    batch, counts = with_gaps(tangled(1, 80, (2, 3), 1), 0.5), rng.integers(4, size=80)
    copies = batch.take(rng.permutation(np.arange(80).repeat(counts)))
    sizes = np.array([[2], [3]])[[int(v.name[1]) for v in batch.layout.discrete]]
    codes = np.where(copies.codes < 0, MISSING, sizes - 1 - copies.codes).astype(np.int16)
    renamed = Layout(Variable(v.name, v.states[::-1]) if v.discrete else v for v in batch.variables)
    tables = batch.weighted(counts.astype(float)), Batch(renamed, codes, copies.values)
    first, second = (discovered(table) for table in tables)
    assert edge_set(first.found.parents)
    assert replace(first, found=first.found.parents) == replace(second, found=second.found.parents)


def test_every_edge_has_its_strength_beside_a_copied_column():
    batch = tangled(1, 300, continuous=3)
    columns = dict(zip((v.name for v in batch.variables), batch.values, strict=True))
    columns["copy"] = 1.8 * columns["x0"] + 32
    result = discovered(with_gaps(labelled(columns, list(columns)), 0.4))
    assert {"x0", "copy"} in [set(edge) for edge in result.strengths]
    assert result.strengths.keys() == edge_set(result.found.parents)
