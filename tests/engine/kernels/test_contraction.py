"""Orders, trees and programs, against plain sets and `einsum`."""

import itertools
import math

import numpy as np
import pytest
from pytest import approx

from engine.graph.dag import with_ancestors
from engine.inference.exact import compiler, ordering, tracing
from engine.inference.exact.compiler import compile_elimination
from engine.inference.exact.numbering import Numbering, Product
from engine.inference.exact.ordering import NotExact
from engine.kernels.exact.contraction_tree import NONE, Tree
from engine.kernels.exact.elimination_order import DONE, OUT_OF_ROOM, TOO_WIDE, greedy_order
from engine.kernels.exact.elimination_program import PLAIN, SHARED, WATCHED, Factors
from engine.kernels.lanes import LANES
from engine.variables import Variable
from tests.engine.networks import random_network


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


def plain_product(hidden, variables, slots, tables, given, watch_given, targets):
    """hidden, targets: names. tables, given: scopes of names."""
    scopes = [*given, *([name] for name in hidden), *tables]
    names = list(dict.fromkeys([*hidden, *itertools.chain(*scopes)]))
    cells = [math.prod(variables[name].size for name in scope) for scope in scopes]
    own = [0, *itertools.accumulate(cells[: len(given) + len(hidden)])]
    shared = [0, *itertools.accumulate(cells[len(given) + len(hidden) :])]
    kinds = [WATCHED if watch_given else PLAIN] * len(given)
    kinds += [WATCHED if name in targets else PLAIN for name in hidden] + [SHARED] * len(tables)
    watched = [*range(own[len(given)] if watch_given else 0)]
    for at in (len(given) + hidden.index(name) for name in targets):
        watched += range(own[at], own[at + 1])
    lists = (
        [0, *itertools.accumulate(map(len, scopes))],
        [names.index(name) for name in itertools.chain(*scopes)],
        own[:-1] + shared[:-1],
        kinds,
        [variables[name].size for name in names],
        [slots.get(name, -1) for name in names],
    )
    factors = Factors(*(np.array(own, np.int64) for own in lists), len(hidden), len(given), own[-1])
    return Product(factors, np.arange(len(names)), np.array(watched, np.int64), shared[-1], names)


@pytest.mark.parametrize("seed", range(30))
def test_a_question_has_the_factors_that_plain_sets_give(seed):
    rng = np.random.default_rng(seed)
    network = random_network(rng, 12, gaussians=seed % 3, compact=True)
    cpds, numbering, labels = network.cpds, Numbering.of(network), network.layout.discrete
    targets = [labels[at].name for at in rng.permutation(len(labels))[: seed % 3]]
    hidden = {name for name in cpds if rng.random() < 0.6}.union(targets)
    absent = {name for name in cpds if name in hidden and rng.random() < 0.8}
    flags = numbering.flags(hidden)
    observed, open_nodes = numbering.relevant(flags, numbering.flags(absent), targets)

    needed = with_ancestors(network.parents, [*cpds.keys() - absent, *targets])
    needed = [name for name in network.order if name in needed]
    opened = [name for name in needed if hidden.intersection(cpds[name].member_names)]
    assert numbering.named(open_nodes) == opened
    assert numbering.named(observed) == [name for name in needed if name not in opened]

    tabled = [name for name in opened if cpds[name].factors]
    tables = [factor.variables for name in tabled for factor in cpds[name].factors]
    variables = {v.name: v for scope in (labels, *tables) for v in scope}
    summed = [name for name in opened if name in hidden and name in variables]
    given = [summed[:2], summed[-1:]] if summed and seed % 2 else []
    summed += [name for name in variables if name not in cpds]
    scopes, watch = [[variables[name] for name in own] for own in given], seed % 4 == 1
    found = numbering.product(flags, open_nodes, numbering.numbers(tabled), scopes, watch, targets)
    tables = [[variable.name for variable in scope] for scope in tables]
    plain = plain_product(summed, variables, network.layout.slots, tables, given, watch, targets)
    np.testing.assert_equal(tuple(found.factors), tuple(plain.factors))
    assert (found.watched.tolist(), found.table_cells) == (
        plain.watched.tolist(),
        plain.table_cells,
    )
    assert [*map(found.name_of, range(len(found.factors.sizes)))] == plain.names


def compiled(families, sizes, most_cells=2**25, passes=1, observed=()):
    variables = {
        f"v{at}": Variable(f"v{at}", tuple(map(str, range(n)))) for at, n in enumerate(sizes)
    }
    slots = {name: at for at, name in enumerate(variables)}
    hidden = [name for name, at in slots.items() if at not in observed]
    tables = [[f"v{each}" for each in family] for family in families]
    product = plain_product(hidden, variables, slots, tables, [], False, hidden)
    return compile_elimination(product, most_cells, passes)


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


def test_a_cheap_program_is_the_one_that_the_search_finds(monkeypatch):
    taken, rng = [], np.random.default_rng(0)

    def noted(*asked):
        taken.append(ordering.cheap_program(*asked))
        return taken[-1]

    for _ in range(40):
        count, passes = rng.integers(2, 25), int(rng.choice([1, 16]))
        asked = random_families(rng, count), rng.integers(1, 7, count).tolist(), 2**25, passes, [1]
        monkeypatch.setattr(compiler, "cheap_program", noted)
        found = compiled(*asked)
        monkeypatch.setattr(compiler, "cheap_program", lambda *_: None)
        np.testing.assert_equal(vars(found), vars(compiled(*asked)))
    assert any(taken) and not all(taken)


def test_a_long_sum_is_split_into_steps(monkeypatch):
    # The evidence and the priors, then the two large tables. The last product sums out everything.
    children = [*[(NONE, NONE)] * 8, (0, 3), (1, 4), (2, 5), (8, 9), (11, 10), (6, 12), (7, 13)]
    scopes = [[0], [1], [2]] * 2 + [[0, 1, 2]] * 2 + [[0], [1], [2], [0, 1], *[[0, 1, 2]] * 2, []]
    padded = np.array([(scope + [0] * 3)[:3] for scope in scopes])
    tree = Tree(np.array(children), padded, np.array([*map(len, scopes)]))
    monkeypatch.setattr(compiler, "candidate_trees", lambda *_: [tree])
    families, sizes = [[0], [1], [2], [0, 1, 2, 3], [0, 1, 2, 4]], [30, 30, 30, 2, 2]
    plan, rng = compiled(families, sizes, passes=16, observed=[3, 4]), np.random.default_rng(0)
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
