"""The order of an elimination's sums and products, sought with effort in proportion to its cost.

A greedy order is enough for most. A costly one is tried with other heuristics, and its contraction
tree is then annealed.
"""

import math
from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

import numpy as np

from engine.arrays import Ints
from engine.cost import Cost, afford, checkpoint
from engine.errors import InvalidInput, listing
from engine.inference.rates import NS, TOO_WIDE
from engine.kernels.exact import elimination_order
from engine.kernels.exact.contraction_tree import Tree, anneal, bucket_tree
from engine.kernels.exact.elimination import Program
from engine.kernels.exact.elimination_program import Factors, Sizes
from engine.kernels.exact.greedy_program import greedy_program

_WORTH_ANOTHER_HEURISTIC = 50_000
"""Multiplications, over the passes that are expected."""

_FEW_MEMBERS = 256
"""Of all factors together. With more, an order found in vain costs more than one call saves."""

_MOST_SHRINKAGE = 16
"""A greedy order's message of so many times the memory limit may yet be annealed away."""

_SPARE_WIDTH = 3
"""The variables by which annealing may widen the widest clique on its way."""

_MOVE_SECONDS, _MULTIPLICATIONS_PER_MOVE, _MOST_MOVES = 50 * NS, 50, 3_000_000
_LEAST_SWEEPS, _SWEEPS_PER_RUN = 50, 1000
_MOST_SWEEPS_PER_NODE = 20
_HOTTEST, _COLDEST = 1.5, 0.05


class NotExact(InvalidInput):
    """No exact plan exists, or none within the memory limit."""

    def anew(self) -> "NotExact":
        """A copy to raise: this one is cached, and would gather tracebacks."""
        return NotExact(self.code, self.message, **self.subject)


def too_wide(names: Sequence[str], cells: int, most_cells: int) -> NotExact:
    size = f"{cells:,}" if cells < 10**18 else f"over 2^{cells.bit_length() - 1}"
    return NotExact(
        "network_too_wide",
        f"Exact inference needs {size} cells at once around {listing(names, 6)}; the memory limit "
        f"(max_inference_bytes) allows {most_cells:,}. Observe more variables or remove edges.",
        option="max_inference_bytes",
    )


class _Order(NamedTuple):
    """cost: the cells of all its cliques. width: the most variables in one."""

    cost: float
    variables: Ints
    width: int


def cheap_program(
    factors: Factors, watched: Ints, most_cells: int, passes: int, offsets: int
) -> tuple[Program, Sizes] | None:
    """As `write_program` of the first of `candidate_trees`, if it is small and the only one."""
    if len(factors.members) > _FEW_MEMBERS:
        return None
    most, room = _greedy_limits(factors, most_cells)
    found = greedy_program(factors, watched, most, _WORTH_ANOTHER_HEURISTIC / passes, room, offsets)
    if found is None or _sweeps(found[2] * passes, found[3]) >= _LEAST_SWEEPS:
        return None
    return found[:2]


def _greedy_limits(factors: Factors, most_cells: int) -> tuple[float, int]:
    """The cells of a message, and the edges to begin with."""
    return float(max(_MOST_SHRINKAGE * most_cells, 1)), 1 << (2 * len(factors.members)).bit_length()


def _sweeps(multiplications: float, nodes: int) -> int:
    """Of annealing, that a tree is worth."""
    moves = int(min(multiplications / _MULTIPLICATIONS_PER_MOVE, _MOST_MOVES))
    return min(moves // (nodes or 1), _MOST_SWEEPS_PER_NODE * nodes)


def candidate_trees(
    factors: Factors, name_of: Callable[[int], str], most_cells: int, passes: int, reusable: bool
) -> Iterator[Tree]:
    """That of the best greedy order, and then any that are annealed."""
    sizes = factors.sizes.copy()
    sizes[factors.hidden :] = 1
    orders = _greedy_orders(factors, sizes, name_of, most_cells, passes, reusable)

    def tree_of(order: _Order, spare: int) -> Tree:
        scopes = factors.starts, factors.members, sizes
        return bucket_tree(*scopes, factors.kinds, order.variables, order.width + spare)

    yield (first := tree_of(orders[0], 0))
    nodes = len(first.children)
    if (sweeps := _sweeps(orders[0].cost * passes, nodes)) < _LEAST_SWEEPS:
        return
    held = 8 * nodes * (orders[0].width + _SPARE_WIDTH + 10)
    afford(Cost(sweeps * nodes * _MOVE_SECONDS, 3 * held), TOO_WIDE, reusable)
    runs = max(sweeps // _SWEEPS_PER_RUN, 1)
    # A short run has no time to recover from much heat.
    hottest = _HOTTEST * min(sweeps / _SWEEPS_PER_RUN + 0.1, 1.0)
    for run in range(runs):
        checkpoint()
        tree = tree_of(orders[run % len(orders)], _SPARE_WIDTH)
        anneal(tree, sizes, sweeps // runs, hottest, _COLDEST, run)
        yield tree


def _greedy_orders(
    factors: Factors,
    sizes: Ints,
    name_of: Callable[[int], str],
    most_cells: int,
    passes: int,
    reusable: bool,
) -> list[_Order]:
    """By weighted min-fill, min-fill and min-size, the cheapest first."""
    orders: list[_Order] = []
    cliques = []
    most, room = _greedy_limits(factors, most_cells)
    for weights in _edge_weights(sizes):
        while True:
            checkpoint()
            outcome, variables, cost, width = elimination_order.greedy_order(
                factors.starts, factors.members, sizes, weights, most, room
            )
            if outcome != elimination_order.OUT_OF_ROOM:
                break
            room *= 4
            afford(Cost(room * 500 * NS, room * 48), TOO_WIDE, reusable)
        if outcome == elimination_order.TOO_WIDE:
            cliques.append(variables.tolist())
            continue
        orders.append(_Order(cost, variables, width))
        if cost * passes < _WORTH_ANOTHER_HEURISTIC:
            break
    if not orders:
        *around, variable = cliques[0]
        cells = math.prod(sizes[around].tolist())
        raise too_wide([*map(name_of, (variable, *sorted(around)))], cells, most_cells)
    return sorted(orders, key=lambda order: order.cost)


def _edge_weights(sizes: Ints) -> Iterator[Ints]:
    yield sizes
    yield np.ones_like(sizes)
    yield np.zeros_like(sizes)
