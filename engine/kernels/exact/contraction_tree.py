"""The order of an elimination's products, as a binary tree whose leaves are the factors.

A node multiplies its two children, and sums out every variable that occurs nowhere outside it.
Bucket elimination gives one such tree, and rotations reach all the others.
"""

from typing import NamedTuple

import numpy as np

from engine.arrays import Ints
from engine.kernels import kernel
from engine.kernels.inner import inner

NONE = -1

STEPS_PER_CELL = 4
"""To hold a cell of a result is counted as so many multiplications."""


class Tree(NamedTuple):
    """The factors are its first nodes. A node with an empty scope is a root.

    children: (nodes, 2). scopes: (nodes, W), of which the first `widths` are a node's variables.
    """

    children: Ints
    scopes: Ints
    widths: Ints


@inner
def _cells(tree: Tree, node: int, sizes: Ints) -> float:
    cells = 1.0
    for at in range(tree.widths[node]):
        cells *= sizes[tree.scopes[node, at]]
    return cells


@inner
def _mark(tree: Tree, node: int, marks: Ints, mark: int) -> None:
    for at in range(tree.widths[node]):
        marks[tree.scopes[node, at]] = mark


@kernel
def bucket_tree(
    starts: Ints, members: Ints, sizes: Ints, kinds: Ints, order: Ints, width: int
) -> Tree:
    """Bucket elimination along `order`, which multiplies each bucket's smallest factors first.

    kinds: (F,) from 0 to 3, which breaks ties of size. A product has its children's lowest bit.
    width: at least the most variables in a clique. The others are as in `greedy_order`.
    """
    factors, count = len(starts) - 1, len(sizes)
    tree = Tree(
        np.zeros((2 * factors, 2), np.int64),
        np.zeros((2 * factors, width), np.int64),
        np.zeros(2 * factors, np.int64),
    )
    turns, marks = np.zeros(count, np.int64), np.zeros(count, np.int64)
    keys = np.zeros(2 * factors, np.int64)
    # A bucket is a linked list. Its head is kept after the nodes' own links.
    following, last = np.zeros(2 * factors + count, np.int64), np.zeros(count, np.int64)
    for turn in range(count):
        turns[order[turn]], last[turn] = turn, 2 * factors + turn
        following[last[turn]] = NONE
    for node in range(factors):
        tree.children[node, 0] = tree.children[node, 1] = NONE
        for at in range(starts[node], starts[node + 1]):
            if sizes[members[at]] > 1:
                tree.scopes[node, tree.widths[node]] = members[at]
                tree.widths[node] += 1
        keys[node] = 4 * int(_cells(tree, node, sizes)) + kinds[node]
        _file(tree, node, turns, following, last)

    nodes = factors
    for turn in range(count):
        product, key, head = NONE, 0, following[2 * factors + turn]
        while head != NONE and key != NONE:
            node, next_key = head, NONE
            while node != NONE:
                if keys[node] == key and product == NONE:
                    product = node
                elif keys[node] == key:
                    _multiply(tree, node, product, nodes, marks)
                    keys[nodes] = (keys[node] | keys[product]) & 1
                    product, nodes = nodes, nodes + 1
                elif keys[node] > key and (next_key == NONE or keys[node] < next_key):
                    next_key = keys[node]
                node = following[node]
            key = next_key
        if product != NONE:
            tree.widths[product] -= 1
            for at in range(tree.widths[product]):
                if tree.scopes[product, at] == order[turn]:
                    tree.scopes[product, at] = tree.scopes[product, tree.widths[product]]
            keys[product] += 4 * int(_cells(tree, product, sizes))
            _file(tree, product, turns, following, last)
    return Tree(tree.children[:nodes], tree.scopes[:nodes], tree.widths[:nodes])


@inner
def _file(tree: Tree, node: int, turns: Ints, following: Ints, last: Ints) -> None:
    """Into the bucket of its variable that is eliminated first."""
    turn = len(turns)
    for at in range(tree.widths[node]):
        turn = min(turn, turns[tree.scopes[node, at]])
    if turn < len(turns):
        following[last[turn]], following[node] = node, NONE
        last[turn] = node


@inner
def _multiply(tree: Tree, a: int, b: int, node: int, marks: Ints) -> None:
    tree.children[node, 0], tree.children[node, 1] = a, b
    for side in range(2):
        child = tree.children[node, side]
        for at in range(tree.widths[child]):
            variable = tree.scopes[child, at]
            if marks[variable] != node:
                marks[variable], tree.scopes[node, tree.widths[node]] = node, variable
                tree.widths[node] += 1


@inner
def _clique(tree: Tree, a: int, b: int, sizes: Ints, marks: Ints, mark: int) -> float:
    """The cells of the product of two nodes."""
    cells = 1.0
    for at in range(tree.widths[a]):
        marks[tree.scopes[a, at]] = mark
        cells *= sizes[tree.scopes[a, at]]
    for at in range(tree.widths[b]):
        if marks[tree.scopes[b, at]] != mark:
            cells *= sizes[tree.scopes[b, at]]
    return cells


@kernel
def anneal(tree: Tree, sizes: Ints, sweeps: int, hottest: float, coldest: float, seed: int) -> None:
    """Simulated annealing of the tree, in place (Kalachev, Panteleev and Yung, 2021).

    A move turns (A · B) · C into (A · C) · B, which changes the scope of one node and the cost of
    two. It is taken if their cost grows by less than a random share, whose mean falls from
    `hottest` to `coldest`. Only arithmetic is used, so that every machine finds the same tree.
    No scope grows past the width of `tree.scopes`.
    """
    children, scopes, widths = tree
    nodes, width = scopes.shape
    needed, seen = np.zeros(len(sizes), np.int64), np.zeros(len(sizes), np.int64)
    scope, costs = np.zeros(2 * width, np.int64), np.zeros((nodes, 2), np.float64)
    mark, state = 0, seed
    for node in range(nodes):
        if children[node, 0] != NONE:
            mark += 1
            costs[node, 0] = _clique(tree, children[node, 0], children[node, 1], sizes, seen, mark)
            costs[node, 1] = STEPS_PER_CELL * _cells(tree, node, sizes)
    for sweep in range(sweeps):
        temperature = 1 / (1 / hottest + (1 / coldest - 1 / hottest) * sweep / sweeps)
        for node in range(nodes):
            if children[node, 0] == NONE:
                continue
            state = state * 6364136223846793005 + 1442695040888963407
            side, grand = (state >> 62) & 1, (state >> 61) & 1
            if children[children[node, side], 0] == NONE:
                side = 1 - side
            below, c = children[node, side], children[node, 1 - side]
            if children[below, 0] == NONE:
                continue
            a, b = children[below, grand], children[below, 1 - grand]
            mark += 2
            _mark(tree, node, needed, mark - 1)
            _mark(tree, b, needed, mark)
            lower, result, upper, kept = 1.0, 1.0, _cells(tree, b, sizes), 0
            for child in (a, c):
                for at in range(widths[child]):
                    variable = scopes[child, at]
                    if seen[variable] != mark:
                        seen[variable], size = mark, sizes[variable]
                        lower *= size
                        if needed[variable] >= mark - 1:
                            scope[kept], kept, result = variable, kept + 1, result * size
                            upper *= size if needed[variable] != mark else 1
            before = costs[node, 0] + costs[below, 0] + costs[below, 1]
            chance = (((state >> 30) & 0xFFFFFF) + 0.5) / 2**24
            allowed = 1 + temperature * _exponential(chance)
            if kept > width or upper + lower + STEPS_PER_CELL * result > before * allowed:
                continue
            children[below, 1 - grand], children[node, 1 - side] = c, b
            widths[below] = kept
            for at in range(kept):
                scopes[below, at] = scope[at]
            costs[node, 0], costs[below, 0] = upper, lower
            costs[below, 1] = STEPS_PER_CELL * result


@inner
def _exponential(chance: float) -> float:
    """Close to −ln(chance)."""
    return 8 * (1 / np.sqrt(np.sqrt(np.sqrt(chance))) - 1)
