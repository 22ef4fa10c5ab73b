"""All the acyclic graphs on a few nodes, as an oracle."""

from functools import cache
from itertools import combinations, permutations


@cache
def every_graph(names):
    """Each graph as a frozen set of (parent, child), in a fixed order."""
    graphs = set()
    for order in permutations(names):
        pairs = list(combinations(order, 2))
        for size in range(len(pairs) + 1):
            graphs.update(map(frozenset, combinations(pairs, size)))
    return sorted(graphs, key=sorted)


def parents_of(graph, names):
    return {name: tuple(sorted(a for a, b in graph if b == name)) for name in names}


def skeleton(graph):
    return frozenset(map(frozenset, graph))


def colliders(graph):
    joined = skeleton(graph)
    return frozenset(
        (frozenset((a, b)), c)
        for (a, c), (b, d) in combinations(graph, 2)
        if c == d and frozenset((a, b)) not in joined
    )
