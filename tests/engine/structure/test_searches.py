"""What each search by score reaches."""

import gzip
from itertools import pairwise, permutations, product

import numpy as np
import pytest
from pytest import approx

from engine.errors import InvalidInput
from engine.formats import registry
from engine.graph.dag import topological_order
from engine.structure import problem
from engine.structure.chow_liu import best_arborescence
from engine.structure.orderings import iterated_search
from engine.structure.scores import score_graph, suitable_scores
from engine.structure.scores.sample import ScoredRows
from engine.structure.search import SearchOptions
from tests.engine.structure.plain_scores import best_by_enumeration, local_score
from tests.engine.structure.small_tables import edge_set, found, labelled, public_columns, tangled
from tests.public_data import DATA

SMALL = {
    "discrete": tangled(7, 250, sizes=(2, 3, 2, 2, 3)),
    "gaussian": tangled(8, 40, continuous=5),
    "mixed": tangled(24, 400, sizes=(2, 2), continuous=3),
}
RUGGED = tangled(2, 2000, sizes=(2, 3) * 6)


def is_acyclic(parents):
    try:
        topological_order(parents)
    except InvalidInput:
        return False
    return True


@pytest.mark.parametrize(
    ("kind", "score"), [(k, s) for k in SMALL for s in suitable_scores(SMALL[k].variables)]
)
def test_exact_and_order_match_enumeration(kind, score):
    best = best_by_enumeration(SMALL[kind], score)
    assert found(SMALL[kind], algorithm="exact", score=score).score == approx(best, abs=1e-6)
    assert found(SMALL[kind], score=score).score == approx(best, abs=1e-6)


@pytest.mark.parametrize("kind", SMALL)
@pytest.mark.parametrize("algorithm", ["exact", "order"])
def test_the_optimum_under_constraints_weights_and_interventions(kind, algorithm):
    rng = np.random.default_rng(0)
    batch = SMALL[kind].weighted(rng.uniform(0.5, 3, SMALL[kind].rows))
    a, b, c, _, e = sorted(batch.layout.by_name)
    intervened = {name: rng.random(batch.rows) < 0.2 for name in (a, e)}

    def permits(child, parents):
        return (
            len(parents) <= 2 and (child != e or b in parents) and (child != c or a not in parents)
        )

    options = {"required": [(b, e)], "forbidden": [(a, c)], "max_parents": 2}
    result = found(batch, intervened, algorithm=algorithm, **options)
    assert result.score == approx(best_by_enumeration(batch, "bic", permits, intervened), abs=1e-6)


def test_exact_proves_twenty_variables():
    # Edges between the blocks are forbidden, so the optimum is the sum of theirs.
    blocks = [tangled(seed, 120, sizes=(2,) * 5) for seed in range(4)]
    batch = labelled(
        {
            f"{at}{variable.name}": block.column(variable.name).astype(str)
            for at, block in enumerate(blocks)
            for variable in block.variables
        }
    )
    across = [(a, b) for a, b in permutations(batch.layout.by_name, 2) if a[0] != b[0]]
    result = found(batch, algorithm="exact", forbidden=across, effort=0.01)
    assert result.stopped == "converged"
    assert result.score == approx(sum(best_by_enumeration(block, "bic") for block in blocks))


@pytest.mark.parametrize("seed", range(3))
def test_order_reaches_the_optimum_that_climbing_misses(seed):
    batch = tangled(seed + 20, 1500, sizes=(2, 3) * 6)
    best = found(batch, algorithm="exact", effort=0.01).score
    assert found(batch, algorithm="hill_climb").score < best - 1
    assert found(batch, seed=seed).score == approx(best, abs=1e-6)


def test_order_finds_parents_that_only_matter_together():
    coins = np.random.default_rng(0).integers(2, size=(7, 500))
    columns = {f"coin{at}": coin for at, coin in enumerate(coins)} | {"odd": coins[0] ^ coins[5]}
    batch = labelled({name: column.astype(str) for name, column in columns.items()})
    assert found(batch).score >= score_graph(batch, {"odd": ["coin0", "coin5"]}).total - 1e-6


def test_order_goes_on_when_its_pool_is_full(monkeypatch):
    monkeypatch.setattr(iterated_search, "_KEPT_PER_NODE", 1)
    assert found(RUGGED).score > found(RUGGED, algorithm="hill_climb").score + 1


def test_the_cache_of_sweeps_is_bounded(monkeypatch):
    monkeypatch.setattr(problem, "_CACHE_BYTES", 5000)
    small = problem.Problem(ScoredRows(RUGGED), SearchOptions())
    for child, parent in permutations(range(small.nodes), 2):
        small.sweep(child, (parent,))
    assert 0 < small.sweep.cache_info().currsize * 8 * small.nodes <= 5000


@pytest.mark.parametrize("algorithm", ["hill_climb", "tabu", "anneal", "order"])
def test_no_single_edge_improves_the_result(algorithm):
    batch = tangled(3, 600, sizes=(2, 3, 2, 2, 3, 2))
    result = found(batch, algorithm=algorithm, effort=0.2)
    edges, names = edge_set(result.parents), list(result.parents)
    neighbours = [edges ^ {edge} for edge in permutations(names, 2)]
    neighbours += [edges ^ {edge, edge[::-1]} for edge in edges]
    graphs = [{name: [a for a, b in its if b == name] for name in names} for its in neighbours]
    assert max(score_graph(batch, g).total for g in graphs if is_acyclic(g)) < result.score + 1e-6
    assert result.trace[0] == approx(score_graph(batch, {}).total)
    assert result.trace[-1] == approx(result.score)
    assert all(before < after for before, after in pairwise(result.trace))


@pytest.mark.parametrize(
    "options",
    [{"algorithm": "tabu"}, {"algorithm": "anneal"}, {"algorithm": "hill_climb", "restarts": 20}],
)
def test_tabu_annealing_and_restarts_get_past_a_climb(options):
    assert found(RUGGED, **options).score > found(RUGGED, algorithm="hill_climb").score + 1


@pytest.mark.parametrize("algorithm", ["hill_climb", "tabu", "anneal"])
def test_restarts_keep_the_constraints(algorithm):
    options = {"required": [("d0", "d1")], "forbidden": [("d2", "d0")], "max_parents": 1}
    parents = found(RUGGED, algorithm=algorithm, restarts=4, effort=0.05, **options).parents
    assert parents["d1"] == ("d0",)
    assert "d2" not in parents["d0"]
    assert max(map(len, parents.values())) == 1


@pytest.mark.parametrize("algorithm", ["hill_climb", "tabu", "anneal", "order"])
def test_a_search_starts_from_the_given_graph(algorithm):
    best = found(RUGGED)
    result = found(RUGGED, algorithm=algorithm, start=best.parents, effort=0.05)
    assert result.trace == approx([best.score])
    assert result.parents == best.parents


@pytest.mark.parametrize(("kind", "score"), [("discrete", "k2"), ("mixed", "bic")])
def test_chow_liu_finds_the_best_forest(kind, score):
    best = best_by_enumeration(SMALL[kind], score, lambda child, parents: len(parents) <= 1)
    assert found(SMALL[kind], algorithm="chow_liu", score=score).score == approx(best, abs=1e-6)


def test_the_best_arborescence_matches_enumeration():
    trees = [
        parents
        for parents in product(range(5), repeat=4)
        if is_acyclic({str(child): [str(parent)] for child, parent in enumerate(parents)})
    ]
    for seed in range(100):
        weights = np.random.default_rng(seed).integers(1, 9, (5, 5)).astype(float)
        weights[:, 4] = 0.0
        best = weights[range(4), trees].sum(1).max()
        parents = best_arborescence(weights.copy())
        assert tuple(parents) in trees
        assert weights[range(4), parents].sum() == best


def test_few_rows_of_many_continuous_columns_cap_the_parents():
    result = found(tangled(0, 10, continuous=20), effort=0.1)
    assert max(map(len, result.parents.values())) == 1
    assert [notice.code for notice in result.notices] == ["few_rows"]


@pytest.mark.public_data
@pytest.mark.parametrize("algorithm", ["exact", "order"])
def test_the_proven_bdeu_and_bge_optima(algorithm):
    discrete = labelled(public_columns("bnlearn-learning.test.csv"))
    gaussian = labelled(public_columns("bnlearn-gaussian.test.csv"), continuous="ABCDEFG")
    assert found(discrete, algorithm=algorithm, score="bdeu").score == approx(
        -24028.094778, abs=1e-6
    )
    truth = {"C": "AB", "D": "B", "F": "ADEG"}
    best = sum(local_score(gaussian, name, [*truth.get(name, "")], "bge") for name in "ABCDEFG")
    assert found(gaussian, algorithm=algorithm, score="bge").score == approx(best, abs=1e-6)


@pytest.mark.public_data
@pytest.mark.parametrize(
    ("table", "optimum"),
    [("alarm", -218632.316), ("insurance", -264708.860), ("hailfinder", -990162.805)],
)
def test_the_default_search_reaches_the_proven_bic_optima(table, optimum):
    batch = labelled(public_columns(f"bnlearn-{table}.csv.gz"))
    assert found(batch).score >= optimum - 1e-3


@pytest.mark.public_data
@pytest.mark.parametrize("algorithm", ["exact", "order"])
def test_experiments_orient_the_sachs_network(algorithm):
    columns = public_columns("sachs.interventional.txt", "\t")
    targets = np.array(columns.pop("INT"), int)
    intervened = {name: targets == at for at, name in enumerate(columns, 1)}
    result = found(labelled(columns), intervened, algorithm=algorithm, score="bdeu", max_parents=4)
    text = gzip.decompress((DATA / "benchmark" / "sachs.bif.gz").read_bytes()).decode()
    known = registry.read(text).network
    assert result.score == approx(-31696.937993, abs=1e-6)
    assert len(edge_set(result.parents)) == 26
    assert len(edge_set(known.parents) & edge_set(result.parents)) == 17
