"""Moving one node to its best place in an ordering.

Under an ordering, each node takes the best family in a list whose parents all come before it.
Moving a node changes only its own choice and those of the nodes that could have it as a parent,
so one pass over their lists prices every place at once.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from engine.arrays import Floats, Ints
from engine.kernels import kernel
from engine.kernels.inner import inner, signed

Indices = NDArray[np.uint32]


class Menu(NamedTuple):
    """F families, by child and then from the best score down."""

    first: Ints
    """(n + 1,): where each child's families start."""
    children: Indices
    scores: Floats
    parents: Indices
    """(F, most + 1), each row ended by the number n."""
    first_use: Ints
    """(n + 1,): where each node's entries start in `uses`."""
    uses: Indices
    """The families in which a node is a parent, ascending."""
    next_child: Indices
    """For each of `uses`, where the same parent's uses by the next child start."""


class Ordering(NamedTuple):
    nodes: Ints
    places: Ints
    """(n + 1,): the inverse of `nodes`, and then −1."""
    chosen: Ints
    """(n,): each node's best family under this ordering."""


class Prices(NamedTuple):
    """For one node, by each place that it could take. The others are counted without it."""

    totals: Floats
    """The change in score."""
    own: Ints
    """The node's family."""
    ahead: Ints
    """The family of the other node at this place, if the node is ahead of it."""
    behind: Ints
    """And if the node is behind it; −1 if it then has none."""


@kernel
def first_fitting(menu: Menu, places: Ints, start: int, child: int, barred: int) -> int:
    """The child's first family from `start` on that fits the ordering and lacks `barred`."""
    parents, end_mark, place = menu.parents, len(places) - 1, places[child]
    for family in range(start, menu.first[child + 1]):
        row, at = np.uint64(family), np.uint64(0)
        while True:
            parent = parents[row, at]
            if parent == end_mark:
                return family
            if places[parent] > place or parent == barred:
                break
            at += np.uint64(1)
    return -1


@inner
def price_places(menu: Menu, ordering: Ordering, node: int, prices: Prices) -> None:
    nodes, places, chosen = ordering
    totals, own, ahead, behind = prices
    parents, scores, uses = menu.parents, menu.scores, menu.uses
    count, here = len(nodes), places[node]

    for place in range(count - 1):
        ahead[place] = behind[place] = chosen[nodes[place + (place >= here)]]
    use = menu.first_use[node]
    while use < menu.first_use[node + 1]:
        child = menu.children[uses[use]]
        place, current, end = places[child], chosen[child], signed(menu.next_child[use])
        for at in range(use, end):
            family = uses[np.uint64(at)]
            if family >= current:
                if family == current:
                    behind[place - 1] = first_fitting(
                        menu, places, current + 1, signed(child), node
                    )
                break
            if place < here:
                column = np.uint64(0)
                while True:
                    parent = parents[family, column]
                    if parent == count or (places[parent] > place and parent != node):
                        break
                    column += np.uint64(1)
                if parent == count:
                    ahead[place] = family
                    break
        use = end

    unfilled = count
    for candidate in range(menu.first[node], menu.first[node + 1]):
        row, column, last = np.uint64(candidate), np.uint64(0), -1
        while parents[row, column] != count:
            last = max(last, places[parents[row, column]])
            column += np.uint64(1)
        earliest = last + (last < here)
        for place in range(earliest, unfilled):
            own[place] = candidate
        unfilled = min(unfilled, earliest)
        if unfilled == 0:
            break

    before = scores[chosen[node]]
    others = 0.0
    for place in range(here, -1, -1):
        totals[place] = others + scores[own[place]] - before if place >= unfilled else -np.inf
        if place and ahead[place - 1] != behind[place - 1]:
            others += scores[ahead[place - 1]] - scores[behind[place - 1]]
    others = 0.0
    for place in range(here + 1, count):
        if behind[place - 1] < 0:
            others = -np.inf
        elif ahead[place - 1] != behind[place - 1]:
            others += scores[behind[place - 1]] - scores[ahead[place - 1]]
        totals[place] = others + scores[own[place]] - before


@inner
def move_node(ordering: Ordering, node: int, target: int, prices: Prices) -> None:
    """Put a priced node at `target`."""
    nodes, places, chosen = ordering
    step = 1 if target > places[node] else -1
    for place in range(places[node], target, step):
        other = nodes[place + step]
        nodes[place], places[other] = other, place
        chosen[other] = prices.behind[place] if step > 0 else prices.ahead[place - 1]
    nodes[target], places[node], chosen[node] = node, target, prices.own[target]


@inner
def note_regrets(prices: Prices, deficit: float, regrets: Floats) -> None:
    """Lower each priced family's regret to the least loss of any place at which it is chosen."""
    totals, own, ahead, behind = prices
    count = len(totals)
    best = -np.inf
    for place in range(count):
        if totals[place] > -np.inf:
            regrets[own[place]] = min(regrets[own[place]], deficit - totals[place])
            best = max(best, totals[place])
        if place < count - 1 and ahead[place] != behind[place]:
            regrets[ahead[place]] = min(regrets[ahead[place]], deficit - best)
    best = -np.inf
    for place in range(count - 2, -1, -1):
        best = max(best, totals[place + 1])
        if ahead[place] != behind[place] and behind[place] >= 0:
            regrets[behind[place]] = min(regrets[behind[place]], deficit - best)
