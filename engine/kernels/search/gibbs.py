"""Gibbs sampling of graphs: redraw the parents of a few nodes at once, given all the others'.

Take away the parents of the k nodes of a block. Every node then descends from some of them, its
*reach*, and a family's reach is the union of its parents'. The new graph is acyclic exactly when
the members' reaches form an acyclic graph on the block. So summing each member's families by
reach, and then over those small graphs, gives an exact draw. One step can turn several edges.
"""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from engine.arrays import Floats, Ints
from engine.kernels import kernel
from engine.kernels.inner import inner, signed
from engine.kernels.scoring.popcount import popcount

Numbers = NDArray[np.uint32]
Words = NDArray[np.uint64]
Masks = NDArray[np.uint8]

_NEGLIGIBLE = 16.0
"""A term this many nats below another is left out of their sum."""
_TRIES = 6


class Choices(NamedTuple):
    """The M families that n nodes may take, by node and then from the heaviest down."""

    first: Ints
    """(n + 1,): where each node's families start."""
    parents: Numbers
    """(M, width), padded with n."""
    logs: Floats
    """(M,): log weights."""
    first_word: Ints
    """(n + 1,): where each node's words start in `holders`."""
    holders: Words
    """(n + 1, words): for each parent, a bit for each family that has it; last, for every one."""


class Blocks(NamedTuple):
    partners: Ints
    """(n, any): a block grows by a random entry in the row of a random member."""
    graphs: Masks
    """(D, k): each member's parents in every acyclic graph on a block, as bit masks."""
    ranks: Masks
    """(D, 2ᵏ): for each reach, the last place, from 1, of its members in that graph's order."""


class State(NamedTuple):
    chosen: Ints
    """(n,): each node's family."""
    order: Ints
    """(n,): the nodes, parents first."""


@inner
def _reach_of(choices: Choices, family: int, reaches: Masks) -> int:
    reach = np.uint8(0)
    for at in range(choices.parents.shape[1]):
        reach |= reaches[choices.parents[np.uint64(family), at]]
    return signed(reach)


@inner
def _mark(choices: Choices, node: int, reaches: Masks, reaching: Words) -> None:
    """Set `reaching` (k, words) to the node's families that reach each member."""
    first, end = choices.first_word[node], choices.first_word[node + 1]
    for member in range(len(reaching)):
        marks = reaching[member]
        for word in range(end - first):
            marks[word] = 0
        for parent in range(len(reaches)):
            # A family that reaches its own node is out, whatever else it reaches.
            reach = reaches[node] if reaches[parent] & reaches[node] else reaches[parent]
            if reach >> member & 1:
                holders = choices.holders[parent, first:end]
                for word in range(len(holders)):
                    marks[word] |= holders[word]


@inner
def _gather(
    choices: Choices, node: int, reaching: Words, reach: int, beta: float, floor: float, goal: float
) -> tuple[float, float, int]:
    """Sum the node's families that have this reach, from the top down to `floor` or up to `goal`.

    Returns the top log weight, the sum relative to it, and the last family in the sum.
    """
    top, total, last = -np.inf, 0.0, -1
    every = choices.holders[-1, choices.first_word[node] : choices.first_word[node + 1]]
    for word in range(len(every)):
        first = choices.first[node] + 64 * word
        if beta * choices.logs[first] < floor:
            break
        left = every[word]
        for member in range(len(reaching)):
            left &= reaching[member, word] if reach >> member & 1 else ~reaching[member, word]
        while left:
            family = first + signed(popcount(~left & (left - np.uint64(1))))
            left &= left - np.uint64(1)
            log = beta * choices.logs[family]
            if log < floor or total > goal:
                return top, total, last
            top, floor = max(top, log), max(floor, log - _NEGLIGIBLE)
            total, last = total + math.exp(log - top), family
    return top, total, last


@inner
def _pick_graph(graphs: Masks, logs: Floats, uniform: float, room: Floats) -> int:
    """logs: (k, 2ᵏ), each member's log weight by reach."""
    top, total = -np.inf, 0.0
    for graph in range(len(graphs)):
        log = 0.0
        for member in range(graphs.shape[1]):
            log += logs[member, graphs[graph, member]]
        room[graph] = log
        top = max(top, log)
    for graph in range(len(graphs)):
        if room[graph] > top - _NEGLIGIBLE:
            total += math.exp(room[graph] - top)
        room[graph] = total
    graph = 0
    while room[graph] <= uniform * total:
        graph += 1
    return graph


@kernel
def redraw(
    choices: Choices,
    blocks: Blocks,
    state: State,
    beta: float,
    steps: int,
    rng: np.random.Generator,
) -> float:
    """Take `steps` steps under the weights to the power `beta`. Returns the graph's log weight."""
    nodes, size = len(state.chosen), blocks.graphs.shape[1]
    block = np.zeros(size, np.int64)
    reaches = np.zeros(nodes + 1, np.uint8)
    reaching = np.zeros((size, size, np.diff(choices.first_word).max()), np.uint64)
    sums, logs = np.zeros((2, size, 1 << size), np.float64)
    room = np.zeros(len(blocks.graphs), np.float64)
    starts = np.zeros(size + 2, np.int64)
    former = np.zeros(nodes, np.int64)
    for _ in range(steps):
        for node in range(nodes):
            reaches[node] = 0
        # The block does not depend on the graph, which keeps each step exact.
        for member in range(size):
            tries = 0 if member else _TRIES
            while True:
                node = int(rng.random() * nodes)
                if tries < _TRIES:
                    row = blocks.partners[block[int(rng.random() * member)]]
                    node = row[int(rng.random() * len(row))]
                if not reaches[node]:
                    break
                tries += 1
            block[member], reaches[node] = node, 1 << member
        for node in state.order:
            if not reaches[node]:
                reaches[node] = _reach_of(choices, state.chosen[node], reaches)

        for member in range(size):
            node, floor = block[member], -np.inf
            _mark(choices, node, reaches, reaching[member])
            for reach in range(1 << size):
                if not reach >> member & 1:
                    top, total, _ = _gather(
                        choices, node, reaching[member], reach, beta, floor, np.inf
                    )
                    sums[member, reach], logs[member, reach] = total, top + math.log(max(total, 1))
                    # A family that reaches no member fits wherever another does.
                    floor = floor if reach else top - _NEGLIGIBLE
        graph = _pick_graph(blocks.graphs, logs, rng.random(), room)
        for member in range(size):
            reach, node = signed(blocks.graphs[graph, member]), block[member]
            goal = rng.random() * sums[member, reach]
            state.chosen[node] = _gather(
                choices, node, reaching[member], reach, beta, -np.inf, goal
            )[2]

        # A stable sort by the last member reached puts parents first again.
        ranks = blocks.ranks[graph]
        for rank in range(len(starts)):
            starts[rank] = 0
        for at in range(nodes):
            former[at] = state.order[at]
            starts[ranks[reaches[at]] + 1] += 1
        for rank in range(size):
            starts[rank + 1] += starts[rank]
        for at in range(nodes):
            rank = ranks[reaches[former[at]]]
            state.order[starts[rank]] = former[at]
            starts[rank] += 1

    log = 0.0
    for family in state.chosen:
        log += choices.logs[family]
    return log
