"""Orders, trees and programs, against plain sets and `einsum`."""

import itertools
import math

import numpy as np
import pytest
from pytest import approx

from engine.inference.exact import compiler, ordering, tracing
from engine.inference.exact.compiler import compile_elimination
from engine.inference.exact.ordering import NotExact
from engine.kernels.exact.contraction_tree import NONE, Tree
from engine.kernels.exact.elimination_order import DONE, OUT_OF_ROOM, TOO_WIDE, greedy_order
from engine.kernels.lanes import LANES
from engine.variables import Variable


def random_families(rng, count, most_parents=3):
    return [
        [*rng.choice(child, min(child, rng.integers(most_parents + 1)), False).tolist(), child]
        for child in range(count)
    ]


def grid_families(side):
    return [
        [*([at - side] if at >= side else []), *([at - 1] if at % side else []), at]
        for at in range(side * side)
    ]


def flat(scopes):
    return np.cumsum([0, *map(len, scopes)]), np.concatenate(scopes)


def plain_order(scopes, sizes, weights):
    around = {variable: set() for variable in range(len(sizes))}
    for scope in scopes:
        for a, b in itertools.permutations([each for each in scope if sizes[each] > 1], 2):
            around[a].add(b)

    def rank(v):
        fill = [(a, b) for a, b in itertools.combinations(around[v], 2) if b not in around[a]]
        cells = math.prod(sizes[each] for each in (v, *around[v]))
        return sum(weights[a] * weights[b] for a, b in fill), cells, v

    order, cost = [], 0
    while around:
        _, cells, variable = min(map(rank, around))
        for other in (clique := around.pop(variable)):
            around[other] = (around[other] | clique) - {other, variable}
        order, cost = [*order, variable], cost + cells
    return order, cost


@pytest.mark.parametrize("seed", range(6))
def test_the_greedy_order_is_the_plain_one(seed):
    rng = np.random.default_rng(seed)
    scopes, sizes = random_families(rng, 40, 4), rng.integers(1, 5, 40)
    for weights in sizes, np.ones_like(sizes), np.zeros_like(sizes):
        outcome, order, cost, _ = greedy_order(*flat(scopes), sizes, weights, 1e15, 1024)
        assert outcome == DONE
        assert (order.tolist(), cost) == plain_order(scopes, sizes.tolist(), weights.tolist())


def test_the_greedy_order_stops_at_its_limits():
    scopes, sizes = flat(grid_families(6)), np.full(36, 2)
    assert greedy_order(*scopes, sizes, sizes, 1e9, 16)[0] == OUT_OF_ROOM
    outcome, clique, *_ = greedy_order(*scopes, sizes, sizes, 8.0, 256)
    assert outcome == TOO_WIDE and 2 ** (len(clique) - 1) > 8


def compiled(families, sizes, most_cells=2**25, passes=1, observed=()):
    variables = {
        f"v{at}": Variable(f"v{at}", tuple(map(str, range(n)))) for at, n in enumerate(sizes)
    }
    slots = {name: at for at, name in enumerate(variables)}
    hidden = [name for name, at in slots.items() if at not in observed]
    cells = [math.prod(sizes[each] for each in family) for family in families]
    scopes = [[f"v{each}" for each in family] for family in families]
    tables = dict(zip(itertools.accumulate(cells, initial=0), scopes, strict=False))
    return compile_elimination(
        hidden, variables, slots, tables, [], False, hidden, most_cells, passes
    )


@pytest.fixture
def any_tree(monkeypatch):
    """Annealing that stays hot, whose result is taken however bad it is."""
    monkeypatch.setattr(ordering, "_HOTTEST", 1000.0)
    monkeypatch.setattr(ordering, "_COLDEST", 1000.0)
    monkeypatch.setattr(
        compiler, "candidate_trees", lambda *asked: [*ordering.candidate_trees(*asked)][-1:]
    )


@pytest.mark.parametrize("seed", range(8))
def test_any_tree_gives_the_sums_counts_and_maxima_of_the_joint_table(seed, any_tree):
    rng, count, rows = np.random.default_rng(seed), 11, LANES + 1
    families, sizes = random_families(rng, count, 5), rng.integers(1 + seed % 2, 5, count).tolist()
    plan = compiled(families, sizes, passes=10**6, observed=[3])
    tables = [rng.dirichlet(np.ones(sizes[f[-1]]), [sizes[p] for p in f[:-1]]) for f in families]
    joint = np.einsum(*itertools.chain(*zip(tables, families, strict=True)), range(count))
    codes = np.array([rng.integers(size, size=rows) for size in sizes], np.int16)
    codes[(rng.random(codes.shape) < 0.7) & (np.arange(count) != 3)[:, None]] = -1

    entries, given = np.concatenate(tables, axis=None), np.empty((0, rows))
    counts, expected = np.zeros(len(entries)), np.zeros(joint.shape)
    log_p, posteriors = plan.run(entries, codes, given, np.ones(rows), counts)
    best, states = tracing.best(plan, np.log(entries), codes, given)
    for row, seen in enumerate(codes.T):
        own, cells = np.zeros(joint.shape), tuple(slice(None) if c < 0 else c for c in seen)
        own[cells] = joint[cells]
        assert log_p[row] == approx(math.log(own.sum()), abs=1e-12)
        assert math.exp(best[row]) == approx(own.max()) == own[tuple(states[:, row])]
        own /= own.sum()
        margins = [np.einsum(own, range(count), [at]) for at in range(count) if at != 3]
        assert posteriors[:, row] == approx(np.concatenate(margins))
        expected += own
    by_family = [np.einsum(expected, range(count), family) for family in families]
    assert counts == approx(np.concatenate(by_family, axis=None))


def test_a_long_sum_is_split_into_steps(monkeypatch):
    # The evidence and the priors, then the two large tables. The last product sums out everything.
    children = [*[(NONE, NONE)] * 8, (0, 3), (1, 4), (2, 5), (8, 9), (11, 10), (6, 12), (7, 13)]
    scopes = [[0], [1], [2]] * 2 + [[0, 1, 2]] * 2 + [[0], [1], [2], [0, 1], *[[0, 1, 2]] * 2, []]
    padded = np.array([(scope + [0] * 3)[:3] for scope in scopes])
    tree = Tree(np.array(children), padded, np.array([*map(len, scopes)]))
    monkeypatch.setattr(compiler, "candidate_trees", lambda *_: [tree])
    families, sizes = [[0], [1], [2], [0, 1, 2, 3], [0, 1, 2, 4]], [30, 30, 30, 2, 2]
    plan, rng = compiled(families, sizes, observed=[3, 4]), np.random.default_rng(0)
    assert (len(plan.program.steps), plan.longest_sum) == (9, 30)
    tables = [rng.dirichlet(np.ones(sizes[f[-1]]), [sizes[p] for p in f[:-1]]) for f in families]
    codes = np.array([[-1], [-1], [-1], [0], [1]], np.int16).repeat(LANES + 1, 1)
    entries, given = np.concatenate(tables, axis=None), np.empty((0, LANES + 1))
    log_p, posteriors = plan.run(entries, codes, given, np.ones(LANES + 1))
    joint = np.einsum("a,b,c,abc,abc->abc", *tables[:3], tables[3][..., 0], tables[4][..., 1])
    assert np.exp(log_p) == approx(joint.sum())
    assert posteriors[:30, 0] == approx(joint.sum((1, 2)) / joint.sum()) == posteriors[:30, -1]
    states = tracing.best(plan, np.log(entries), codes, given)[1]
    assert joint[tuple(states[:3, 0])] == joint.max()


def test_annealing_fits_what_no_greedy_order_does_and_is_repeatable(monkeypatch):
    families, sizes = grid_families(10), [3] * 100
    with monkeypatch.context() as patch:
        patch.setattr(ordering, "_MOST_MOVES", 0)
        most_cells = compiled(families, sizes).program.cells // 3
        with pytest.raises(NotExact, match="max_inference_bytes"):
            compiled(families, sizes, most_cells)
    first, second = (compiled(families, sizes, most_cells).program for _ in range(2))
    assert first.cells <= most_cells + 1
    assert all(np.array_equal(a, b) for a, b in zip(first, second, strict=True))
