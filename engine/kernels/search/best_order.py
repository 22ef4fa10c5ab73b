"""Moves of one Gaussian node to its best place in an ordering, refitting families on the way.

This is the move of BOSS (Andrews and others, 2023). A node that passes another changes only their
two families, and each of those starts from the parents that it had.
"""

import numpy as np

from engine.arrays import Flags, Floats, Ints
from engine.kernels import kernel
from engine.kernels.search.gaussian_families import (
    Families,
    Terms,
    add,
    clear,
    copy,
    gains_from,
    place_of,
    remove,
    score_of,
    settle,
)


@kernel
def _offer(
    terms: Terms, held: Families, source: int, slot: int, child: int, other: int, earlier: Ints
) -> float:
    """The child's gain once `other` comes before it too. A changed family goes to `slot`."""
    if not gains_from(terms, held, source, child, other):
        return 0.0
    before = score_of(terms, held, source, child)
    if slot != source:
        copy(held, source, slot)
    add(terms, held, slot, child, other)
    settle(terms, held, slot, child, earlier, child)
    return score_of(terms, held, slot, child) - before


@kernel
def _withdraw(
    terms: Terms, held: Families, source: int, slot: int, child: int, other: int, earlier: Ints
) -> float:
    """The same, once `other` no longer does."""
    at = place_of(held, source, other)
    if at < 0:
        return 0.0
    before = score_of(terms, held, source, child)
    if slot != source:
        copy(held, source, slot)
    remove(terms, held, slot, child, at)
    settle(terms, held, slot, child, earlier, other)
    return score_of(terms, held, slot, child) - before


@kernel
def _walk(
    terms: Terms, held: Families, order: Ints, start: int, end: int, for_good: bool, gains: Floats
) -> None:
    """Take the node at `start` toward `end`, as far as required edges let it.

    gains: (n,), written at each place that it reaches. Unless `for_good`, nothing else changes.
    """
    nodes, node, step, total = len(order), order[start], 1 if end > start else -1, 0.0
    own = node if for_good else nodes + 1
    if not for_good:
        copy(held, node, own)
    for at in range(start + step, end + step, step):
        other = order[at]
        slot = other if for_good else nodes
        if terms.required[other, node] or terms.required[node, other]:
            return
        if step > 0:
            total += _withdraw(terms, held, other, slot, other, node, order[:at])
            total += _offer(terms, held, own, own, node, other, order[: at + 1])
        else:
            total += _withdraw(terms, held, own, own, node, other, order[:at])
            total += _offer(terms, held, other, slot, other, node, order[:at])
        gains[at] = total
        if for_good:
            order[at - step], order[at] = other, node


@kernel
def move(
    terms: Terms, held: Families, order: Ints, node: int, tolerance: float, draw: float
) -> float:
    """To the best place, or to one that is as good, by a uniform `draw`. Returns the gain."""
    start, gains = int((order == node).argmax()), np.full(len(order), -np.inf)
    gains[start] = 0.0
    for end in (0, len(order) - 1):
        if end != start:
            _walk(terms, held, order, start, end, False, gains)
    ties = np.flatnonzero(gains >= gains.max() - tolerance)
    end = ties[int(draw * len(ties))]
    if end != start:
        _walk(terms, held, order, start, end, True, gains)
    return float(gains[end])


@kernel
def sweep(
    terms: Terms, held: Families, order: Ints, moved: Ints, draws: Floats, tolerance: float
) -> None:
    for at in range(len(moved)):
        move(terms, held, order, moved[at], tolerance, draws[at])


@kernel
def rebuild(terms: Terms, held: Families, order: Ints, chosen: Flags, scores: Floats) -> None:
    """Each family anew: from its `chosen` parents (n, n) or from none, whichever ends better.

    That also clears the rounding that its changes have gathered.
    """
    nodes = len(order)
    for at, child in enumerate(order):
        clear(terms, held, child, child)
        copy(held, child, nodes)
        for parent in order[:at]:
            if chosen[child, parent] and held.variances[child, parent] > 1e-9:
                add(terms, held, child, child, parent)
        settle(terms, held, child, child, order[:at], child)
        settle(terms, held, nodes, child, order[:at], child)
        if score_of(terms, held, nodes, child) > score_of(terms, held, child, child):
            copy(held, nodes, child)
        scores[child] = score_of(terms, held, child, child)
