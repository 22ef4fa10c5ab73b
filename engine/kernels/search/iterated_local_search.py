"""Iterated local search over orderings: kick the ordering, let it settle, keep it or go back."""

import numpy as np
from numpy.typing import NDArray

from engine.arrays import Floats, Ints
from engine.kernels import kernel
from engine.kernels.inner import inner, signed
from engine.kernels.search.orders import (
    Menu,
    Ordering,
    Prices,
    first_fitting,
    move_node,
    note_regrets,
    price_places,
)

Seed = NDArray[np.uint64]
"""(1,): the state of a linear congruential generator."""

_LONGEST_KICK = 10
_MOST_MOVES_PER_NODE = 50
"""Far more than settling takes. Near-ties could otherwise keep it going."""
_RIVAL_ODDS = 5
"""One tuck in this many is with a parent that the node would like, not a neighbour that it has."""
_SETTLED_DISCOUNT = 0.1
"""A family of a settled ordering is a better lead than its loss says, as its rivals are spent."""


@inner
def _below(seed: Seed, bound: int) -> int:
    seed[0] = seed[0] * np.uint64(6364136223846793005) + np.uint64(1442695040888963407)
    return signed(seed[0] >> np.uint64(33)) * bound >> 31


@inner
def _copy(source: Ordering, target: Ordering) -> None:
    for at in range(len(source.nodes)):
        target.nodes[at] = source.nodes[at]
        target.places[at] = source.places[at]
        target.chosen[at] = source.chosen[at]


@inner
def _has_parent(menu: Menu, family: int, parent: int) -> bool:
    found = False
    for at in range(menu.parents.shape[1]):
        found |= menu.parents[family, at] == parent
    return found


@inner
def _neighbour(menu: Menu, chosen: Ints, node: int, seed: Seed) -> int:
    """A random parent or child of the node; itself if it has none."""
    picked, seen = node, 0
    for at in range(menu.parents.shape[1]):
        parent = signed(menu.parents[chosen[node], at])
        if parent < len(chosen):
            seen += 1
            if _below(seed, seen) == 0:
                picked = parent
    use = menu.first_use[node]
    while use < menu.first_use[node + 1]:
        child = signed(menu.children[menu.uses[use]])
        if _has_parent(menu, chosen[child], node):
            seen += 1
            if _below(seed, seen) == 0:
                picked = child
        use = signed(menu.next_child[use])
    return picked


@inner
def _rival(menu: Menu, chosen: Ints, node: int, seed: Seed) -> int:
    """A random parent from a family that beats the node's own; itself if there is none."""
    family = menu.first[node] + _below(seed, chosen[node] - menu.first[node])
    size = 0
    while menu.parents[family, size] < len(chosen):
        size += 1
    return signed(menu.parents[family, _below(seed, size)]) if size else node


@inner
def tuck(menu: Menu, ordering: Ordering, low: int, high: int, forward: bool, spare: Ints) -> bool:
    """Swap the order of the nodes at two places while keeping the other edges' directions.

    Forward, the later node goes ahead of the earlier with its ancestors; else the earlier goes
    behind the later with its descendants. False if a node is left without a family.
    spare: (2n + 1,), room to work in.
    """
    nodes, places, chosen = ordering
    count = len(nodes)
    leads, arranged = spare[: count + 1], spare[count + 1 :]
    for node in range(count + 1):
        leads[node] = 0 if forward else 1
    leads[nodes[high]], leads[nodes[low]] = 1, 0
    for offset in range(1, high - low + forward):
        node = nodes[high + 1 - offset if forward else low + offset]
        for at in range(menu.parents.shape[1]):
            parent = menu.parents[chosen[node], at]
            if forward:
                leads[parent] |= leads[node]
            else:
                leads[node] &= leads[parent]
    leads[nodes[low]] = 0

    filled = low
    for group in (1, 0):
        for place in range(low, high + 1):
            if leads[nodes[place]] == group:
                arranged[filled] = nodes[place]
                filled += 1
    for place in range(low, high + 1):
        nodes[place] = arranged[place]
        places[arranged[place]] = place
    for place in range(low, high + 1):
        node = nodes[place]
        # A leading node has only lost possible parents, so no better family can fit it.
        start = chosen[node] if leads[node] else menu.first[node]
        chosen[node] = first_fitting(menu, places, start, node, count)
        if chosen[node] < 0:
            return False
    return True


@inner
def _wake(menu: Menu, chosen: Ints, seen: Ints, awake: Ints) -> float:
    """Wake the members of each family that has changed since `seen`; return the score's change."""
    change = 0.0
    for node in range(len(chosen)):
        if chosen[node] != seen[node]:
            change += menu.scores[chosen[node]] - menu.scores[seen[node]]
            awake[node] = 1
            for at in range(menu.parents.shape[1]):
                awake[menu.parents[chosen[node], at]] = 1
                awake[menu.parents[seen[node], at]] = 1
            seen[node] = chosen[node]
    return change


@inner
def _kick(menu: Menu, ordering: Ordering, seed: Seed, spare: Ints) -> bool:
    """Tuck a few edges around a random node, or along a random path from it."""
    node = _below(seed, len(ordering.nodes))
    wanders = _below(seed, 2) == 0
    for _ in range(1 + _below(seed, _LONGEST_KICK)):
        if _below(seed, _RIVAL_ODDS) == 0:
            other = _rival(menu, ordering.chosen, node, seed)
        else:
            other = _neighbour(menu, ordering.chosen, node, seed)
        low = min(ordering.places[node], ordering.places[other])
        high = max(ordering.places[node], ordering.places[other])
        if low < high and not tuck(menu, ordering, low, high, _below(seed, 2) == 0, spare):
            return False
        if wanders:
            node = other
    return True


@inner
def _best_place(totals: Floats, tolerance: float, seed: Seed, spare: Ints) -> int:
    """A random one of the best places: drifting across ties is what opens up new moves."""
    top = 0.0
    for total in totals:
        top = max(top, total)
    ties = 0
    for place in range(len(totals)):
        spare[ties] = place
        ties += totals[place] >= top - tolerance
    return spare[_below(seed, ties)]


@kernel
def iterate(
    menu: Menu,
    current: Ordering,
    trial: Ordering,
    prices: Prices,
    awake: Ints,
    allowances: Floats,
    tolerance: float,
    seed: Seed,
    regrets: Floats,
    moves: int,
) -> int:
    """Kick `current` once for each of `allowances`, keeping the result if it loses no more.

    After a kick, each node whose surroundings changed moves to its best place, until none gains.
    awake: (n + 1,), 1 for nodes to move before the first kick. `trial` and `prices` are room to
    work in. regrets: (F,), lowered to the least loss of any ordering seen that uses each family.
    Returns the number of kicks made, which is short if they have used up `moves` moves.
    """
    count = len(current.nodes)
    seen = np.zeros(count, np.int64)
    waiting = np.zeros(count + 1, np.int64)
    spare = np.zeros(2 * count + 1, np.int64)
    for kick in range(-1, len(allowances)):
        _copy(current, trial)
        for node in range(count):
            seen[node] = trial.chosen[node]
        if kick >= 0 and not _kick(menu, trial, seed, spare):
            continue
        change = _wake(menu, trial.chosen, seen, awake)

        left = 0
        for _ in range(_MOST_MOVES_PER_NODE * count):
            if not left:
                for node in range(count):
                    waiting[left] = node
                    left += awake[node]
                if not left:
                    break
            at = _below(seed, left)
            left -= 1
            moves -= 1
            node, waiting[at] = waiting[at], waiting[left]
            price_places(menu, trial, node, prices)
            note_regrets(prices, -change, regrets)
            target = _best_place(prices.totals, tolerance, seed, spare)
            move_node(trial, node, target, prices)
            if prices.totals[target] > 2 * tolerance:
                change += _wake(menu, trial.chosen, seen, awake)
            awake[node] = 0

        for family in trial.chosen:
            regrets[family] = min(regrets[family], -change * _SETTLED_DISCOUNT)
        if kick < 0 or change >= -allowances[kick] - tolerance:
            _copy(trial, current)
        if moves <= 0:
            return kick + 1
    return len(allowances)
