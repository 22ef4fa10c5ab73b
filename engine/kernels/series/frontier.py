"""The frontier of a dynamic network: the hidden cells that a later CPD still needs.

A step's *window* is its own cells and the earlier ones that it, or a later step, depends on. What
is hidden there is worked out anew at each step, so an observed cell costs nothing. Hidden labels
are the axes of a table of log weights, the newest changing fastest. Each entry has a normal
distribution of the hidden numbers.

A step's *record* is all that its backward pass needs, in one run of floats: the table before each
operation, the last table, which the equations have multiplied, each entry's root, and then the
belief that the step hands on. A belief is a table and its roots.
"""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from engine.arrays import Flags, Floats, Ints
from engine.kernels.inner import fused

ABSENT = -2
"""In `Step.born`: the cell is no axis."""
UNUSED = -1
"""In `Cells.used`: no CPD applies to the cell."""


class Program(NamedTuple):
    """V nodes, each after its parents. Node v has the CPD 2v, and the initial one 2v + 1.

    sizes: (V,) states, 0 for a number. places: (V,) of each node's present cell in the window.
    window: (W, 3) node, lag and the steps for which the cell is still needed. Labels come first,
        the oldest first, and then numbers, those first that are needed least long.
    members: (M, 2) a place in the window and, for a label, its stride. Those of CPD m run from
        firsts[m], and its own cell is the last if it is one of them. widths: its numbers.
    parameters: from offsets[m], plus step_strides[m] for each step. A table holds logarithms. A
        row of an equation holds the intercept, the slopes, 1 / sd and −ln sd.
    """

    sizes: Ints
    places: Ints
    window: Ints
    firsts: Ints
    members: Ints
    is_equation: Flags
    widths: Ints
    offsets: Ints
    step_strides: Ints
    parameters: Floats


class Cells(NamedTuple):
    """T steps. values: (T, V) codes and scores, NaN where missing.

    used: (T, V) 0 for a node's CPD, 1 for its initial one, or `UNUSED`.
    positions: (T,) in the step's own series, from 0.
    """

    values: Floats
    used: NDArray[np.int8]
    positions: Ints


class Counts(NamedTuple):
    """Of one step. Entries are of the table that comes in, of the last, and of the one handed on.

    dropped: the first so many of its hidden `numbers`. entering: those that come in.
    table, roots, belief, end: where these begin in its record. widest: its largest table.
    """

    axes: int
    numbers: int
    dropped: int
    entering: int
    entries_in: int
    entries: int
    entries_out: int
    widest: int
    table: int
    roots: int
    belief: int
    end: int


class Step(NamedTuple):
    """Room for the step at hand. Operation v is node v's table, and operation V ends the step.

    seen, born, last, columns: by place in the window, its value; the operations that add it as an
        axis (−1 if it comes in) and that last need it; and its column among the hidden numbers.
    axes, numbers: the places of those. entering: the columns of the numbers that come in.
    cpds: (V,), or −1. starts: (V + 1,) where the table before each operation begins in the record.
    rows, targets: by entry, its place among a CPD's parameters and in the next table.
    """

    seen: Floats
    born: Ints
    last: Ints
    columns: Ints
    axes: Ints
    numbers: Ints
    entering: Ints
    cpds: Ints
    starts: Ints
    rows: Ints
    targets: Ints


def new_step(program: Program, widest: int) -> Step:
    places, nodes = len(program.window), len(program.sizes)
    sizes = *[places] * 6, nodes, nodes + 1, widest, widest
    return Step(np.empty(places), *(np.zeros(size, np.int64) for size in sizes))


_TOO_MANY = 2.0**40


@fused
def lay_out(program: Program, cells: Cells, t: int, now: Floats, alone: bool, step: Step) -> Counts:
    """now: (V,), the step's own cells. alone: no step follows, so nothing is handed on."""
    window, nodes = program.window, len(program.sizes)
    axes = numbers = dropped = entering = 0
    entries_in = 1.0
    for place in range(len(window)):
        node, lag, kept = window[place, 0], window[place, 1], window[place, 2] > 0 and not alone
        step.born[place], step.columns[place] = ABSENT, -1
        if lag > cells.positions[t]:
            continue
        step.seen[place] = value = cells.values[t - lag, node] if lag else now[node]
        if not math.isnan(value) or cells.used[t - lag, node] == UNUSED:
            continue
        if program.sizes[node]:
            step.born[place] = -1 if lag else node
            step.last[place] = nodes + 1 if kept else step.born[place]
            step.axes[axes], axes = place, axes + 1
            entries_in *= program.sizes[node] if lag else 1
        else:
            step.columns[place], step.numbers[numbers] = numbers, place
            if lag:
                step.entering[entering], entering = numbers, entering + 1
            numbers, dropped = numbers + 1, dropped + (not kept)

    for node in range(nodes):
        used = cells.used[t, node]
        step.cpds[node] = cpd = -1 if used == UNUSED else 2 * node + used
        if cpd >= 0 and axes:
            needed = nodes if program.is_equation[cpd] else node
            for member in range(program.firsts[cpd], program.firsts[cpd + 1]):
                place = program.members[member, 0]
                step.last[place] = max(step.last[place], needed)
    for place in step.axes[:axes]:
        # Numbers that come in depend on the labels that come with them.
        if step.born[place] < 0 and (entering or step.last[place] < 0):
            step.last[place] = max(step.last[place], nodes)

    size = widest = entries_in
    end = 0.0
    for node in range(nodes):
        step.starts[node] = _whole(end)
        if axes and _has_axes(program, step.cpds[node], step):
            end, size = end + size, _entries(program, step, axes, node + 1)
            widest = max(widest, size)
    entries_out, kept_numbers = _entries(program, step, axes, nodes + 1), numbers - dropped
    roots = end + 2 * size
    belief = roots + size * numbers * (numbers + 1)
    total = belief + entries_out * (1 + kept_numbers * (kept_numbers + 1))
    step.starts[nodes] = _whole(end)
    sizes = _whole(entries_in), _whole(size), _whole(entries_out), _whole(widest)
    places = _whole(end + size), _whole(roots), _whole(belief), _whole(total)
    return Counts(axes, numbers, dropped, entering, *sizes, *places)


@fused
def _whole(count: float) -> int:
    return int(min(count, _TOO_MANY))


@fused
def _has_axes(program: Program, cpd: int, step: Step) -> bool:
    """Whether it is a table with a hidden member."""
    if cpd < 0 or program.is_equation[cpd]:
        return False
    for member in range(program.firsts[cpd], program.firsts[cpd + 1]):
        if step.born[program.members[member, 0]] != ABSENT:
            return True
    return False


@fused
def _entries(program: Program, step: Step, axes: int, operation: int) -> float:
    """Of the table before an operation."""
    size = 1.0
    for place in step.axes[:axes]:
        if step.born[place] < operation <= step.last[place]:
            size *= program.sizes[program.window[place, 0]]
    return size


@fused
def observed_row(program: Program, cpd: int, t: int, step: Step) -> int:
    """Where a CPD's parameters begin, with every hidden label in its first state."""
    row = program.offsets[cpd] + program.step_strides[cpd] * t
    for member in range(program.firsts[cpd], program.firsts[cpd + 1]):
        place, stride = program.members[member, 0], program.members[member, 1]
        if stride and step.born[place] == ABSENT:
            row += stride * int(step.seen[place])
    return row


@fused
def index(program: Program, step: Step, axes: int, operation: int, cpd: int, t: int) -> int:
    """Fill `rows` and `targets` for the table before an operation, and count its entries.

    A label that the operation adds is in neither. cpd: −1 for none.
    """
    step.rows[0], step.targets[0] = 0 if cpd < 0 else observed_row(program, cpd, t, step), 0
    size = kept = 1
    for at in range(axes - 1, -1, -1):
        place = step.axes[at]
        states, stays = program.sizes[program.window[place, 0]], step.last[place] > operation
        if step.born[place] == operation and stays:
            kept = states
        if not step.born[place] < operation <= step.last[place]:
            continue
        stride = 0
        for member in range(program.firsts[max(cpd, 0)], program.firsts[cpd + 1]):
            stride += program.members[member, 1] * (program.members[member, 0] == place)
        for entry in range(size, states * size):
            step.rows[entry] = step.rows[entry - size] + stride
            step.targets[entry] = step.targets[entry - size] + kept * stays
        size, kept = size * states, kept * states if stays else kept
    return size


@fused
def own_axis(program: Program, step: Step, node: int) -> tuple[int, int]:
    """The states that a node's table runs over, and their stride in the next table."""
    place = program.places[node]
    if step.born[place] == ABSENT:
        return 1, 0
    return program.sizes[node], 1 if step.last[place] > node else 0


@fused
def row_of(program: Program, step: Step, axes: int, cpd: int, entry: int) -> int:
    """What `index` gives one entry of a step's last table."""
    row = observed_row(program, cpd, 0, step)
    for at in range(axes - 1, -1, -1):
        place = step.axes[at]
        if step.last[place] >= len(program.sizes):
            entry, state = divmod(entry, program.sizes[program.window[place, 0]])
            for member in range(program.firsts[cpd], program.firsts[cpd + 1]):
                row += state * program.members[member, 1] * (program.members[member, 0] == place)
    return row
