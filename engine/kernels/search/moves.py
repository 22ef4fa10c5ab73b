"""The best single change to a graph that keeps it acyclic.

A graph is `parents` (n, most) with each row filled up to `degrees` (n,).
"""

import numpy as np
from numpy.typing import NDArray

from engine.arrays import Floats, Ints
from engine.kernels import kernel
from engine.kernels.inner import inner, signed

Words = NDArray[np.uint64]
Ranks = NDArray[np.uint16]


@kernel
def ancestor_sets(parents: Ints, degrees: Ints) -> Words:
    """(n, ⌈n / 64⌉): bit a of row v is set if a is a proper ancestor of v."""
    nodes = len(degrees)
    children_left = np.zeros(nodes, np.int64)
    for child in range(nodes):
        for at in range(degrees[child]):
            children_left[parents[child, at]] += 1
    upward = np.zeros(nodes, np.int64)
    placed = 0
    for node in range(nodes):
        if children_left[node] == 0:
            upward[placed] = node
            placed += 1
    for position in range(nodes):
        child = upward[position]
        for at in range(degrees[child]):
            parent = parents[child, at]
            children_left[parent] -= 1
            if children_left[parent] == 0:
                upward[placed] = parent
                placed += 1

    ancestors = np.zeros((nodes, (nodes + 63) // 64), np.uint64)
    for position in range(nodes - 1, -1, -1):
        child = upward[position]
        for at in range(degrees[child]):
            parent = parents[child, at]
            for word in range(ancestors.shape[1]):
                ancestors[child, word] |= ancestors[parent, word]
            ancestors[child, parent >> 6] |= np.uint64(1) << np.uint64(parent & 63)
    return ancestors


@inner
def _descends(ancestors: Words, node: int, ancestor: int) -> bool:
    return bool(ancestors[node, ancestor >> 6] >> np.uint64(ancestor & 63) & np.uint64(1))


@kernel
def best_move(
    gains: Floats,
    ranked: Ranks,
    parents: Ints,
    degrees: Ints,
    barred: Ints,
    aspiration: float,
    tolerance: float,
) -> tuple[int, int, bool, float]:
    """(parent, child, whether the edge is reversed and not just toggled, gain); −1 for none.

    gains: (n, n), the change in score from toggling [child, parent], −∞ where that is not
    allowed. ranked: (n, n), each row's columns from the best down.
    barred: (pairs, 2), nodes whose edge may change
    only for a gain above `aspiration`. Of moves within `tolerance` of each other the first
    wins, so rounding does not choose between equivalent graphs.
    """
    ancestors = ancestor_sets(parents, degrees)
    best_parent, best_child, best_reversed, best_gain = -1, -1, False, -np.inf
    for kind in range(2):
        reverse = kind == 1
        for child in range(len(degrees)):
            for at in range(degrees[child] if reverse else len(degrees)):
                parent = parents[child, at] if reverse else signed(ranked[child, at])
                gain = gains[child, parent] + (gains[parent, child] if reverse else 0.0)
                if not gain > best_gain + tolerance:
                    if reverse:
                        continue
                    break
                blocked = _descends(ancestors, parent, child)
                if reverse:
                    for other in range(degrees[child]):
                        blocked |= _descends(ancestors, parents[child, other], parent)
                if not blocked and gain <= aspiration:
                    for pair in range(len(barred)):
                        one, another = barred[pair, 0], barred[pair, 1]
                        blocked |= one == parent and another == child
                        blocked |= one == child and another == parent
                if not blocked:
                    best_parent, best_child, best_reversed, best_gain = parent, child, reverse, gain
    return best_parent, best_child, best_reversed, best_gain
