from itertools import permutations

import numpy as np
import pytest
from scipy.sparse.csgraph import connected_components, shortest_path

from engine.kernels.search.moves import ancestor_sets, best_move


def random_graph(rng, nodes, density):
    """Whether [child, parent] is an edge; and the same as the kernels read it."""
    shuffled = rng.permutation(nodes)
    edges = np.tril(rng.random((nodes, nodes)) < density, -1)[shuffled][:, shuffled]
    return edges, np.ascontiguousarray(np.argsort(~edges, axis=1)), edges.sum(1)


@pytest.mark.parametrize("nodes", [1, 9, 64, 130])
def test_ancestor_sets(nodes):
    edges, parents, degrees = random_graph(np.random.default_rng(nodes), nodes, 3 / nodes)
    bits = np.unpackbits(ancestor_sets(parents, degrees).view(np.uint8), 1, bitorder="little")
    distances = shortest_path(np.ascontiguousarray(edges))
    assert (bits[:, :nodes] == (distances > 0) & (distances < np.inf)).all()


@pytest.mark.parametrize("seed", range(20))
def test_best_move(seed):
    rng = np.random.default_rng(seed)
    edges, parents, degrees = random_graph(rng, 6, 0.6)
    gains = np.where(rng.random((6, 6)) < 0.2, -np.inf, rng.normal(size=(6, 6)))
    np.fill_diagonal(gains, -np.inf)
    barred, aspiration = rng.integers(6, size=(8, 2)), 1.5

    legal = []
    for parent, child in permutations(range(6), 2):
        for reverse in {False, bool(edges[child, parent])}:
            after = edges.copy()
            after[child, parent] ^= True
            after[parent, child] ^= reverse
            gain = gains[child, parent] + (gains[parent, child] if reverse else 0.0)
            is_barred = {parent, child} in map(set, barred.tolist()) and gain <= aspiration
            if connected_components(after, connection="strong")[0] == 6 and not is_barred:
                legal.append((parent, child, reverse, gain))

    ranked = np.argsort(-gains).astype(np.uint16)
    move = best_move(gains, ranked, parents, degrees, barred, aspiration, 1e-9)
    assert move == max(legal, key=lambda move: move[-1])
