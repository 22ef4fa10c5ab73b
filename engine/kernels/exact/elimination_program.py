"""Writes a contraction tree as the steps and offsets of an `elimination.Program`."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from engine.arrays import Ints
from engine.kernels import kernel
from engine.kernels.exact.contraction_tree import NONE, Tree
from engine.kernels.exact.elimination import Program
from engine.kernels.inner import inner

INNER_CELLS = 512
"""The most in a step's inner loop, and so in one of its sums, unless one variable has more."""

PLAIN, WATCHED, SHARED = range(3)
"""The kinds of factor, in the order in which those of one size are multiplied."""

# Columns of the scratch array with a row for each node.
_ADDRESS, _IN_PLACE, _WATCHED = range(3)
# Columns of the scratch array with a row for each axis of a clique. Strides come first.
_SIZE, _VARIABLE = 3, 4


class Factors(NamedTuple):
    """Factor f is over `members[starts[f]:starts[f + 1]]`, the last changing fastest.

    addresses, kinds: (F,). A SHARED factor lies in the tables, and any other in the work array.
    sizes, slots: (V,) of each variable. The first `hidden` are summed out, the rest observed.
    evidence: the first of the factors that are each hidden variable's evidence, in their order.
    one: the address of a cell that holds 1. All later cells are free.
    """

    starts: Ints
    members: Ints
    addresses: Ints
    kinds: Ints
    sizes: Ints
    slots: Ints
    hidden: int
    evidence: int
    one: int


class Sizes(NamedTuple):
    """Of a program. offsets: how many it needs. cost: its multiplications.

    widest_node: the node with the largest clique.
    longest_sum, terms: the terms of the longest sum, and of one sum of each step together.
    """

    offsets: int
    cost: int
    widest_node: int
    longest_sum: int
    terms: int


@inner
def _expand(axes: Ints, begin: int, end: int, offsets: NDArray[np.uint32], start: int) -> int:
    """Write the offsets of every cell of `axes[begin:end]` from `start`, and return their end."""
    filled = 1
    if start < len(offsets):
        offsets[start, 0] = offsets[start, 1] = offsets[start, 2] = 0
    for axis in range(end - 1, begin - 1, -1):
        for at in range(start + filled, min(start + filled * axes[axis, _SIZE], len(offsets))):
            for operand in range(3):
                offsets[at, operand] = offsets[at - filled, operand] + axes[axis, operand]
        filled *= axes[axis, _SIZE]
    return start + filled


@inner
def _sequence(tree: Tree, sequence: Ints, stack: Ints, done: Ints) -> None:
    """The nodes, children first, and otherwise in their own order."""
    count = 0
    for top in range(len(sequence)):
        stack[0], depth = top, 1 - done[top]
        while depth:
            node = stack[depth - 1]
            a, b = tree.children[node, 0], tree.children[node, 1]
            if a != NONE and not (done[a] and done[b]):
                stack[depth], depth = b if done[a] else a, depth + 1
            else:
                sequence[count], done[node] = node, 1
                count, depth = count + 1, depth - 1


@inner
def _slice_axes(
    factors: Factors, factor: int, clique: Ints, axes: Ints, at: int
) -> tuple[int, int]:
    """Put a factor's hidden axes in `clique`, the fastest first, and its others in `axes[at:]`."""
    stride, width = 1, 0
    for member in range(factors.starts[factor + 1] - 1, factors.starts[factor] - 1, -1):
        variable = factors.members[member]
        if variable >= factors.hidden:
            axes[at, 0], axes[at, 1] = factors.slots[variable], stride
            at += 1
        elif factors.sizes[variable] > 1:
            clique[width, 0], clique[width, _VARIABLE] = stride, variable
            width += 1
        stride *= factors.sizes[variable]
    return width, at


@inner
def _add_axis(clique: Ints, width: int, variable: int, turns: Ints) -> tuple[int, int]:
    """Its row and the new width. What is summed out sooner comes later, and so changes faster."""
    at = 0
    while at < width and turns[clique[at, _VARIABLE]] > turns[variable]:
        at += 1
    if at < width and clique[at, _VARIABLE] == variable:
        return at, width
    for row in range(width, at, -1):
        for column in range(5):
            clique[row, column] = clique[row - 1, column]
    clique[at, 0], clique[at, 1], clique[at, _VARIABLE] = 0, 0, variable
    return at, width + 1


@inner
def _note_turns(tree: Tree, sequence: Ints, turns: Ints) -> None:
    """A number for each variable, which rises with the step that sums it out."""
    children, scopes, widths = tree
    for turn in range(len(sequence)):
        node = sequence[turn]
        for side in range(2 if children[node, 0] != NONE else 0):
            for at in range(widths[children[node, side]]):
                variable = scopes[children[node, side], at]
                turns[variable] = turn * len(turns) + variable


@inner
def _write_indicators(factors: Factors, indicators: Ints) -> None:
    for at in range(factors.hidden):
        indicators[at, 0] = factors.addresses[factors.evidence + at]
        indicators[at, 1], indicators[at, 2] = factors.sizes[at], factors.slots[at]
    # The constant 1 is the evidence on a variable that has one state and is never observed.
    indicators[-1, 0], indicators[-1, 1], indicators[-1, 2] = factors.one, 1, -1


@inner
def _place_factors(
    factors: Factors,
    tree: Tree,
    held: Ints,
    strides: Ints,
    clique: Ints,
    slices: Ints,
    axes: Ints,
    offsets: NDArray[np.uint32],
) -> tuple[int, int, int, int]:
    """Give each its address and strides. Returns the cells, slices, axes and offsets so far."""
    (children, scopes, widths), sizes = tree, factors.sizes
    # A table is read in place if it is whole, and is not multiplied by another such.
    for factor in range(len(factors.kinds)):
        whole = widths[factor] > 0 and factors.kinds[factor] == SHARED
        for at in range(factors.starts[factor], factors.starts[factor + 1]):
            whole &= factors.members[at] < factors.hidden
        held[factor, _IN_PLACE], held[factor, _WATCHED] = whole, factors.kinds[factor] == WATCHED
    for node in range(len(factors.kinds), len(children)):
        if held[children[node, 0], _IN_PLACE]:
            held[children[node, 1], _IN_PLACE] = 0

    sliced = observed = offset = 0
    cells = factors.one + 1
    for factor in range(len(factors.kinds)):
        width, end = _slice_axes(factors, factor, clique, axes, observed)
        held[factor, _ADDRESS] = factors.addresses[factor]
        copied, size = factors.kinds[factor] == SHARED and not held[factor, _IN_PLACE], 1
        for at in range(width):
            variable = clique[at, _VARIABLE]
            scopes[factor, at], strides[factor, at] = variable, size if copied else clique[at, 0]
            size *= sizes[variable]
        if copied:
            for at in range(width):
                clique[width + at, 0] = clique[width - 1 - at, 0]
                clique[width + at, _SIZE] = sizes[clique[width - 1 - at, _VARIABLE]]
            slices[sliced, 0], slices[sliced, 1] = cells, factors.addresses[factor]
            slices[sliced, 2], slices[sliced, 4], slices[sliced, 5] = offset, observed, end
            slices[sliced, 3] = offset = _expand(clique, width, 2 * width, offsets, offset)
            held[factor, _ADDRESS] = cells
            cells, sliced, observed = cells + size, sliced + 1, end
    return cells, sliced, observed, offset


@inner
def _join_axes(
    tree: Tree, a: int, b: int, sizes: Ints, strides: Ints, turns: Ints, clique: Ints
) -> int:
    """Put the axes of the product of two nodes in `clique`, and return their number."""
    _, scopes, widths = tree
    width = 0
    for operand in range(2):
        child = b if operand else a
        for axis in range(widths[child]):
            at, width = _add_axis(clique, width, scopes[child, axis], turns)
            clique[at, operand] = strides[child, axis]
            clique[at, _SIZE] = sizes[scopes[child, axis]]
    return width


@inner
def _lay_out_result(clique: Ints, width: int, fewest: int) -> tuple[int, int, int]:
    """Set the result's strides, summing out as many of the axes past `fewest` as one step may.

    Returns the axes that are kept, the terms of each sum, and the result's cells.
    """
    kept, terms, size = width, 1, 1
    for at in range(width - 1, -1, -1):
        fits = terms == 1 or terms * clique[at, _SIZE] <= INNER_CELLS
        if at >= fewest and at == kept - 1 and fits:
            kept, terms, clique[at, 2] = at, terms * clique[at, _SIZE], 0
        else:
            clique[at, 2], size = size, size * clique[at, _SIZE]
    return kept, terms, size


@inner
def _outer_axes(clique: Ints, width: int) -> int:
    """How many are left to the outer loop."""
    cut, loop = width - 1, clique[width - 1, _SIZE]
    while cut and loop * clique[cut - 1, _SIZE] <= INNER_CELLS:
        cut, loop = cut - 1, loop * clique[cut - 1, _SIZE]
    return cut


@kernel
def write_program(factors: Factors, tree: Tree, watched: Ints, room: int) -> tuple[Program, Sizes]:
    """The program, with only the first `room` of its offsets, and its sizes with them all.

    It puts each scope of `tree` in the order of that node's cells.
    """
    leaves = len(factors.kinds)
    steps = np.zeros((leaves + factors.hidden, 9), np.int64)
    indicators = np.zeros((factors.hidden + 1, 3), np.int64)
    slices, axes = np.zeros((leaves, 6), np.int64), np.zeros((len(factors.members), 2), np.int64)
    roots, offsets = np.zeros(leaves, np.int64), np.empty((room, 3), np.uint32)
    children, scopes, widths = tree
    nodes, sizes = len(children), factors.sizes
    sequence, turns = np.zeros(nodes, np.int64), np.zeros(len(sizes), np.int64)
    _sequence(tree, sequence, np.zeros(nodes, np.int64), np.zeros(nodes, np.int64))
    held, strides = np.zeros((nodes, 3), np.int64), np.zeros(scopes.shape, np.int64)
    clique = np.zeros((2 * scopes.shape[1], 5), np.int64)
    _note_turns(tree, sequence, turns)
    _write_indicators(factors, indicators)
    cells, sliced, observed, offset = _place_factors(
        factors, tree, held, strides, clique, slices, axes, offsets
    )

    step = rooted = cost = widest = widest_node = longest_sum = all_terms = 0
    for turn in range(nodes):
        node = sequence[turn]
        a, b = children[node, 0], children[node, 1]
        if a != NONE:
            if held[b, _IN_PLACE]:
                a, b = b, a
            width = _join_axes(tree, a, b, sizes, strides, turns, clique)
            held[node, _WATCHED] = held[a, _WATCHED] | held[b, _WATCHED]
            shared, left, right = held[a, _IN_PLACE], held[a, _ADDRESS], held[b, _ADDRESS]
            while True:
                kept, terms, size = _lay_out_result(clique, width, widths[node])
                cut = _outer_axes(clique, width)
                middle = _expand(clique, 0, cut, offsets, offset)
                end = _expand(clique, cut, width, offsets, middle)
                row = (shared, left, right, cells, size, offset, middle, end, held[node, _WATCHED])
                for column in range(len(row)):
                    steps[step, column] = row[column]
                if size * terms > widest:
                    widest, widest_node = size * terms, node
                held[node, _ADDRESS], cells, offset, step = cells, cells + size, end, step + 1
                cost, all_terms = cost + size * terms, all_terms + terms
                longest_sum = max(longest_sum, terms)
                if kept == widths[node]:
                    break
                # Too long a sum goes on in another step, as a product with 1.
                shared, left, right, width = 0, factors.one, held[node, _ADDRESS], kept
                for at in range(width):
                    clique[at, 0], clique[at, 1] = 0, clique[at, 2]
            for at in range(widths[node]):
                scopes[node, at], strides[node, at] = clique[at, _VARIABLE], clique[at, 2]
        if not widths[node]:
            roots[rooted], rooted = held[node, _ADDRESS], rooted + 1
    program = Program(
        steps[:step],
        offsets[:offset],
        indicators,
        slices[:sliced],
        axes[:observed],
        roots[:rooted],
        watched,
        cells,
    )
    return program, Sizes(offset, cost, widest_node, longest_sum, all_terms)
