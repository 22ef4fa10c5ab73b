from itertools import product

import numpy as np
import pytest
from pytest import approx

from engine.cpd.options import Prior
from engine.data import MISSING
from engine.learn.complete import fit_complete
from engine.learn.iterative.em import fit_em
from engine.steps import finish
from engine.structure.discover import discover
from engine.structure.equivalence import hamming_distance
from engine.structure.incomplete import rows as incomplete_rows
from engine.structure.incomplete.rows import drawn_completions
from engine.structure.search import ALGORITHMS, SearchOptions
from tests.engine.structure.gappy_tables import task_of, with_gaps
from tests.engine.structure.small_tables import edge_set, found, labelled, tangled


@pytest.fixture(autouse=True)
def few_draws(monkeypatch):
    monkeypatch.setattr(incomplete_rows, "_MOST_DRAWS", 3)


def discovered(batch, intervened=None, **options):
    return finish(discover(batch, SearchOptions(**options), intervened)).found


def filled(network, row, copies):
    steps = drawn_completions(network, row, np.array([copies]), 2**28, np.random.default_rng(0))
    return finish(steps)


def test_discrete_gaps_are_drawn_from_their_joint_posterior():
    batch = tangled(3, 200, sizes=(2, 3, 2, 2, 2))
    parents = {"d2": ["d0", "d1"], "d3": ["d1"], "d4": ["d3"]}
    network = finish(fit_complete(task_of(batch, parents, Prior("uniform", 1)), [batch])).network
    row = batch.layout.blank(1).weighted(np.array([2.0]))
    row.column("d2")[:] = 1
    drawn, every = filled(network, row, 20_000), batch.layout.every_row()
    joint = np.exp(sum(cpd.log_density(every) for cpd in network.cpds.values()))
    joint *= every.column("d2") == 1
    counts = [(drawn.codes == state[:, None]).all(0).mean() for state in every.codes.T]
    assert counts == approx(joint / joint.sum(), abs=0.006)
    assert drawn.total_weight == approx(2.0)


def test_continuous_gaps_keep_their_covariance_and_their_group():
    batch = tangled(2, 500, sizes=(2,), continuous=2)
    parents = {"x0": ["d0"], "x1": ["d0", "x0"]}
    network = finish(fit_complete(task_of(batch, parents), [batch])).network
    drawn = filled(network, batch.layout.blank(1), 20_000)
    for state in (0, 1):
        own, theirs = (b.values[:, b.column("d0") == state] for b in (drawn, batch))
        assert own.mean(1) == approx(theirs.mean(1), abs=0.1)
        assert np.cov(own) == approx(np.cov(theirs, ddof=0), rel=0.1)


@pytest.mark.parametrize(
    "shape", [{"sizes": (2, 3, 2, 2)}, {"continuous": 4}, {"sizes": (2, 2), "continuous": 2}]
)
def test_the_graph_of_the_whole_table_is_found_and_scored_on_the_observed_cells(shape):
    whole = tangled(1, 3000, **shape)
    gappy = with_gaps(whole, 0.2)
    result = discovered(gappy, effort=0.2)
    assert hamming_distance(result.parents, found(whole).parents) == 0
    assert result.score == approx(
        finish(fit_em(task_of(gappy, result.parents), [gappy])).bic, abs=0.1
    )
    assert result.trace == sorted(result.trace)
    assert [notice.code for notice in result.notices] == ["structural_em"]


def noisy_copy(rows, seed=0):
    rng = np.random.default_rng(seed)
    a, flips, c, d = rng.random((4, rows)) < [[0.5], [0.1], [0.5], [0.5]]
    return labelled({n: x.astype(str) for n, x in zip("abcd", (a, a ^ flips, c, d), strict=True)})


@pytest.mark.parametrize("algorithm", ALGORITHMS)
def test_a_column_with_few_cells_attracts_no_edges(algorithm):
    """Scored on the rows that show it, any family would do better with that column in it."""
    batch = noisy_copy(600)
    batch.column("c")[150:] = MISSING
    batch.column("b")[:100] = MISSING
    result = discovered(batch, algorithm=algorithm, effort=0.1, samples=200, alpha=0.001)
    assert edge_set(result.parents) in ({("a", "b")}, {("b", "a")})


def test_a_column_without_any_cell_stays_apart():
    batch = noisy_copy(300)
    batch.column("c")[:] = MISSING
    assert hamming_distance(discovered(batch, effort=0.1).parents, {"b": ["a"]}) == 0


def test_a_row_that_stands_for_many_is_filled_many_times():
    cells = list(product("xy", "xy", "uv"))
    batch = labelled(dict(zip("abc", zip(*2 * cells, strict=True), strict=True)))
    batch.column("c")[8:] = MISSING
    counts = np.array([900.0 if a == b else 100.0 for a, b, _ in 2 * cells])
    assert hamming_distance(discovered(batch.weighted(counts)).parents, {"b": ["a"]}) == 0


@pytest.mark.parametrize(("cause", "effect"), ["ab", "ba"])
def test_experiments_direct_an_edge_despite_gaps(cause, effect):
    rng, rows = np.random.default_rng(0), 1500
    set_in = np.arange(rows) < 500
    x = rng.normal(size=rows)
    y = np.where(set_in, 0, x) + rng.normal(size=rows)
    batch = with_gaps(labelled({cause: x, effect: y}, "ab"), 0.2)
    result = finish(discover(batch, SearchOptions(effort=0.1), {effect: set_in}))
    assert (edge_set(result.found.parents), result.unoriented) == ({(cause, effect)}, ())


def test_a_graph_too_wide_to_fit_ends_the_rounds_with_a_warning():
    gappy = with_gaps(tangled(1, 4000, sizes=(6, 6, 6)), 0.2)
    result = discovered(gappy, algorithm="hill_climb", max_plan_bytes=400)
    assert edge_set(result.parents)
    assert result.stopped == "max_iterations"
    assert "structural_em_stopped" in [notice.code for notice in result.notices]
