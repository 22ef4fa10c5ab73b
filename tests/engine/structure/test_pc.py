import numpy as np
import pytest

from engine.errors import InvalidInput
from engine.graph.dag import topological_order
from engine.structure.constraint_based.fisher_z import FisherZ
from engine.structure.equivalence import hamming_distance
from engine.structure.search import SearchOptions, check
from tests.engine.structure.every_graph import every_graph, parents_of, skeleton
from tests.engine.structure.small_tables import edge_set, found, labelled, tangled


def linear(graph, names, rows, seed=0, set_in=None):
    """Gaussian columns along `graph`. `set_in[name]` marks rows that ignore its parents."""
    rng, parents, columns = np.random.default_rng(seed), parents_of(graph, names), {}
    for name in topological_order(parents):
        driven = sum(rng.uniform(0.5, 1) * columns[parent] for parent in parents[name])
        columns[name] = rng.normal(size=rows) + np.where((set_in or {}).get(name, False), 0, driven)
    return labelled(columns, names)


def codes(result):
    return [notice.code for notice in result.notices]


@pytest.mark.parametrize(("names", "step"), [("abcd", 3), ("abcde", 151)])
def test_perfect_tests_give_the_true_class(names, step, monkeypatch):
    batch = linear((), names, 10)
    for graph in every_graph(names)[::step]:
        slopes = np.zeros((len(names), len(names)))
        for at, (parent, child) in enumerate(sorted(graph)):
            slopes[names.index(child), names.index(parent)] = 0.4 + np.sqrt(at + 2) / 10
        mixing = np.linalg.inv(np.eye(len(names)) - slopes)

        def exact(test, _, mixing=mixing):
            own = mixing[[names.index(name) for name in test.sample.names]]
            return own @ own.T, 1e15

        monkeypatch.setattr(FisherZ, "_correlate", exact)
        result = found(batch, algorithm="pc")
        assert hamming_distance(result.parents, parents_of(graph, names)) == 0
        assert not result.notices


@pytest.mark.parametrize("test", ["g2", "chi2"])
def test_a_collider_and_its_child_are_found_in_tables(test):
    rng = np.random.default_rng(0)
    a, b, noise, flips = rng.random((4, 3000)) < [[0.5], [0.5], [0.1], [0.1]]
    c = (a | b) ^ noise
    batch = labelled(
        {"a": a.astype(str), "b": b.astype(str), "c": c.astype(str), "d": (c ^ flips).astype(str)}
    )
    expected = {("a", "c"), ("b", "c"), ("c", "d")}
    assert edge_set(found(batch, algorithm="pc", test=test).parents) == expected
    # So light, the same rows are no evidence of anything.
    light = batch.weighted(np.full(batch.rows, 0.0005))
    assert not edge_set(found(light, algorithm="pc", test=test).parents)


def test_alpha_and_the_largest_set_decide_which_edges_stay():
    chain = linear({("a", "b"), ("b", "c")}, "abc", 200)
    assert len(edge_set(found(chain, algorithm="pc").parents)) == 2
    assert len(edge_set(found(chain, algorithm="pc", alpha=1e-100).parents)) == 0
    assert len(edge_set(found(chain, algorithm="pc", max_conditioning=0).parents)) == 3


@pytest.mark.parametrize("chain", [{("a", "b"), ("b", "c")}, {("c", "b"), ("b", "a")}])
def test_an_experiment_directs_a_chain(chain):
    set_in = {"b": np.arange(2000) < 1000}
    batch = linear(chain, "abc", 2000, set_in=set_in)
    assert edge_set(found(batch, set_in, algorithm="pc").parents) == chain


def test_colliders_that_contradict_each_other_are_reported():
    graph = {("a", "b"), ("hidden", "b"), ("hidden", "c"), ("d", "c")}
    whole = linear(graph, ["a", "b", "c", "d", "hidden"], 3000)
    result = found(labelled({name: whole.column(name) for name in "abcd"}, "abcd"), algorithm="pc")
    assert skeleton(edge_set(result.parents)) == skeleton(["ab", "bc", "cd"])
    assert codes(result) == ["conflicting_orientations"]


def test_a_ring_that_no_graph_can_draw_is_reported():
    ring = np.roll(np.eye(4), 1, axis=0)
    covariance = np.linalg.inv(np.eye(4) - 0.4 * (ring + ring.T))
    cells = np.random.default_rng(0).multivariate_normal(np.zeros(4), covariance, 3000)
    result = found(labelled(dict(zip("abcd", cells.T, strict=True)), "abcd"), algorithm="pc")
    assert skeleton(edge_set(result.parents)) == skeleton(["ab", "bc", "cd", "da"])
    assert codes(result) == ["untested_colliders"]


def test_an_edge_that_max_parents_has_no_room_for_is_reported():
    triangle = linear({("a", "b"), ("a", "c"), ("b", "c")}, "abc", 2000)
    result = found(triangle, algorithm="pc", max_parents=1)
    assert len(edge_set(result.parents)) == 2
    assert "edges_left_out" in codes(result)


def test_a_forbidden_pair_still_shows_its_collider():
    graph = {("a", "c"), ("b", "c")}
    result = found(linear(graph, "abc", 1000), algorithm="pc", forbidden=[("a", "b"), ("b", "a")])
    assert edge_set(result.parents) == graph


@pytest.mark.parametrize(
    ("shape", "options", "message"),
    [
        ({"sizes": (2, 2), "continuous": 1}, {"test": "g2"}, "not for mixed columns. Use 'mixed'"),
        ({"sizes": (2, 2)}, {"test": "fisher_z"}, "not for discrete columns. Use 'g2', 'chi2'"),
        ({"continuous": 2}, {"test": "g2"}, "not for continuous columns. Use 'fisher_z'"),
        ({"continuous": 2}, {"test": "fisher"}, "Did you mean 'fisher_z'"),
        ({"continuous": 2}, {"alpha": 1.0}, "alpha must be between 0 and 1"),
        ({"continuous": 2}, {"start": {"x0": ["x1"]}}, "takes no starting graph"),
    ],
)
def test_refusals(shape, options, message):
    with pytest.raises(InvalidInput, match=message):
        check(tangled(0, 5, **shape).variables, SearchOptions(algorithm="pc", **options))
