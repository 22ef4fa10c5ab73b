"""A greedy elimination order, on the graph that joins the variables of each factor.

The graph's edges are kept twice: in a hash table, to test one in constant time, and in a linked
list for each variable. So neither a hub nor a large sparse graph takes quadratic time or memory.
"""

from typing import NamedTuple

import numpy as np

from engine.arrays import Floats, Ints
from engine.kernels import kernel
from engine.kernels.inner import inner

DONE, TOO_WIDE, OUT_OF_ROOM = range(3)

MOST_NEIGHBOURS = 40
"""A hub is not scored until it has shrunk to this: that would take the square of its degree."""

_ELIMINATED = -1


class _Graph(NamedTuple):
    """first: (V + 1,), where each variable's list starts in `links`, then the last link in use.

    links: (L, 2), a neighbour and the next link. Link 0 ends a list.
    """

    degrees: Ints
    first: Ints
    links: Ints
    hashed: Ints


@inner
def _place(hashed: Ints, a: int, b: int) -> int:
    """Where the edge is, or else the empty place that it would take."""
    key, mask = _key(a, b), len(hashed) - 1
    at = (key * 0x2545F4914F6CDD1D >> 32) & mask
    while hashed[at] != 0 and hashed[at] != key:
        at = (at + 1) & mask
    return at


@inner
def _key(a: int, b: int) -> int:
    return (max(a, b) << 31) + min(a, b)


@inner
def _join(graph: _Graph, a: int, b: int) -> None:
    graph.hashed[_place(graph.hashed, a, b)] = _key(a, b)
    for _ in range(2):
        link = graph.first[-1] + 1
        graph.links[link, 0], graph.links[link, 1] = b, graph.first[a]
        graph.first[a] = graph.first[-1] = link
        graph.degrees[a] += 1
        a, b = b, a


@inner
def _list_neighbours(graph: _Graph, variable: int, out: Ints) -> None:
    """Eliminated ones are dropped from the list on the way."""
    link = graph.first[variable]
    for at in range(graph.degrees[variable]):
        while graph.degrees[graph.links[link, 0]] == _ELIMINATED:
            link = graph.links[link, 1]
        out[at], following = graph.links[link, 0], graph.links[link, 1]
        if at == 0:
            graph.first[variable] = last = link
        else:
            graph.links[last, 1] = last = link
        link = following


@inner
def _rank(ranks: Floats, winners: Ints, variable: int) -> None:
    """Replay the variable's matches in `winners`, a tournament whose root is the least rank."""
    at = (len(ranks) + variable) // 2
    while at:
        a, b = winners[2 * at], winners[2 * at + 1]
        if ranks[a, 0] != ranks[b, 0]:
            winners[at] = a if ranks[a, 0] < ranks[b, 0] else b
        elif ranks[a, 1] != ranks[b, 1]:
            winners[at] = a if ranks[a, 1] < ranks[b, 1] else b
        else:
            winners[at] = min(a, b)
        at //= 2


@inner
def _score(
    graph: _Graph,
    variable: int,
    sizes: Ints,
    weights: Ints,
    most_cells: float,
    around: Ints,
    ranks: Floats,
) -> None:
    """The weight of its fill edges, and the size of its clique; or ∞, and its degree."""
    degree = graph.degrees[variable]
    ranks[variable, 0], ranks[variable, 1] = np.inf, degree
    if degree > MOST_NEIGHBOURS:
        return
    _list_neighbours(graph, variable, around)
    cells, fill = 1.0, 0
    for at in range(degree):
        cells *= sizes[around[at]]
    if cells > most_cells:
        return
    for at in range(degree):
        for other in range(at):
            if not graph.hashed[_place(graph.hashed, around[at], around[other])]:
                fill += weights[around[at]] * weights[around[other]]
    ranks[variable, 0], ranks[variable, 1] = fill, cells * sizes[variable]


@kernel
def greedy_order(
    starts: Ints, members: Ints, sizes: Ints, weights: Ints, most_cells: float, room: int
) -> tuple[int, Ints, float, int]:
    """Eliminate, again and again, the variable whose fill edges weigh least.

    Factor f is over `members[starts[f]:starts[f + 1]]`. A variable of size 1 joins nothing.
    weights: (V,). An edge weighs the product of its ends'.
    most_cells: of any message. room: the most edges, a power of two.

    Returns DONE, the order, the cells of all cliques, and the most variables in one.
    With TOO_WIDE, the array is the clique that has the fewest variables of those left.
    """
    count = len(sizes)
    graph = _Graph(
        np.zeros(count, np.int64),
        np.zeros(count + 1, np.int64),
        np.zeros((2 * room + 1, 2), np.int64),
        np.zeros(2 * room, np.int64),
    )
    order, winners = np.zeros(count, np.int64), np.zeros(2 * count, np.int64)
    clique, around = np.zeros(count, np.int64), np.zeros(count, np.int64)
    ranks = np.zeros((count, 2), np.float64)
    for factor in range(len(starts) - 1):
        for at in range(starts[factor], starts[factor + 1]):
            for other in range(starts[factor], at):
                a, b = members[at], members[other]
                if sizes[a] > 1 and sizes[b] > 1 and not graph.hashed[_place(graph.hashed, a, b)]:
                    if graph.first[-1] == 2 * room:
                        return OUT_OF_ROOM, order, 0.0, 0
                    _join(graph, a, b)
    for variable in range(count):
        winners[count + variable] = variable
        _score(graph, variable, sizes, weights, most_cells, around, ranks)
    for variable in range(count):
        _rank(ranks, winners, variable)

    cost, widest = 0.0, 1
    for turn in range(count):
        order[turn] = variable = winners[1]
        degree = graph.degrees[variable]
        _list_neighbours(graph, variable, clique)
        if ranks[variable, 0] == np.inf:
            clique[degree] = variable
            return TOO_WIDE, clique[: degree + 1], cost, widest
        cost, widest = cost + ranks[variable, 1], max(widest, degree + 1)
        graph.degrees[variable] = _ELIMINATED
        ranks[variable, 0] = ranks[variable, 1] = np.inf
        _rank(ranks, winners, variable)
        for at in range(degree):
            graph.degrees[clique[at]] -= 1
        for at in range(degree):
            for other in range(at):
                a, b = clique[at], clique[other]
                if graph.hashed[_place(graph.hashed, a, b)]:
                    continue
                if graph.first[-1] == 2 * room:
                    return OUT_OF_ROOM, order, 0.0, 0
                if graph.degrees[a] > graph.degrees[b]:
                    a, b = b, a
                # Whatever is next to both ends has one fill edge less to make.
                _list_neighbours(graph, a, around)
                for each in range(graph.degrees[a]):
                    if graph.hashed[_place(graph.hashed, around[each], b)]:
                        ranks[around[each], 0] -= weights[a] * weights[b]
                        _rank(ranks, winners, around[each])
                _join(graph, a, b)
        for at in range(degree):
            _score(graph, clique[at], sizes, weights, most_cells, around, ranks)
            _rank(ranks, winners, clique[at])
    return DONE, order, cost, widest
