"""Runs a compiled elimination over blocks of rows, forwards and in reverse.

Every factor that differs between rows lies in `work` as (cells, lanes), a lane being a row of
the block, so the innermost loop is contiguous. A step is `C[c] += A[a] · B[b]` over the cells of
a clique; B is always in `work`, and A may be a table that all rows share.

No factor exceeds 1 and every hidden variable brings its own distribution, so no derivative of
the result exceeds 1 either: all that underflow can lose is about 1e-308 for each cell. A result
above `SAFE` is therefore exact without rescaling. Other rows come back as NaN, to be run again
with `in_logs`, where the same steps add logarithms.
"""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from engine.arrays import Codes, Floats, Ints
from engine.kernels import kernel, summing_kernel

SAFE = 1e-250

# Columns of `Program.steps`.
SHARED, A, B, C, SIZE, OUTER, INNER, END, WATCHED = range(9)


class Program(NamedTuple):
    """Addresses count cells.

    steps: (S, 9). Its clique's cells are every sum of a row of `offsets[OUTER:INNER]` and a row
        of `offsets[INNER:END]`. WATCHED is set if a watched cell feeds it.
    offsets: (T, 3), into A, B and C.
    indicators: (I, 3): address, states, and slot in `codes` or −1.
    slices: (G, 6): address, table address, a span of `offsets` (its A column holds the cells'
        places in the table) and a span of `axes`. A slice is a table at a row's observed states.
    axes: (X, 2): slot in `codes` and stride.
    roots: (R,): the scalars whose product is the row's probability.
    watched: (W,): the cells whose posterior is wanted.
    cells: the size of `work`. The caller's own factors come first.
    """

    steps: Ints
    offsets: NDArray[np.uint32]
    indicators: Ints
    slices: Ints
    axes: Ints
    roots: Ints
    watched: Ints
    cells: int


@kernel
def expand(dimensions: Ints, spans: Ints, total: int) -> NDArray[np.uint32]:
    """The offsets of every cell of each span of `dimensions`: (size, three strides) rows."""
    offsets = np.zeros((total, 3), np.uint32)
    start = 0
    for span in range(len(spans)):
        filled = 1
        for axis in range(spans[span, 1] - 1, spans[span, 0] - 1, -1):
            for at in range(start + filled, start + filled * dimensions[axis, 0]):
                for operand in range(3):
                    stride = dimensions[axis, 1 + operand]
                    offsets[at, operand] = offsets[at - filled, operand] + stride
            filled *= dimensions[axis, 0]
        start += filled
    return offsets


@kernel
def _log_add(x: float, y: float) -> float:
    high, low = max(x, y), min(x, y)
    return high if low == -np.inf else high + math.log1p(math.exp(low - high))


@summing_kernel
def _multiply_add(
    program: Program,
    step: int,
    out: Floats,
    left: Floats,
    right: Floats,
    roles: tuple[np.int64, np.int64, np.int64],
    shared: bool,
    lanes: int,
    in_logs: bool,
) -> None:
    """out += left · right over a step's clique. `roles` says which of A, B, C each one is."""
    steps, offsets = program.steps, program.offsets
    o, x, y = roles
    width = np.uint64(lanes)
    for outer in range(steps[step, OUTER], steps[step, INNER]):
        out_base = np.uint64(steps[step, A + o] + offsets[outer, o])
        left_base = np.uint64(steps[step, A + x] + offsets[outer, x])
        right_base = np.uint64(steps[step, A + y] + offsets[outer, y])
        for inner in range(np.uint64(steps[step, INNER]), np.uint64(steps[step, END])):
            i = (out_base + offsets[inner, np.uint64(o)]) * width
            j = left_base + offsets[inner, np.uint64(x)]
            k = (right_base + offsets[inner, np.uint64(y)]) * width
            if in_logs:
                for lane in range(width):
                    factor = left[j] if shared else left[j * width + lane]
                    out[i + lane] = _log_add(out[i + lane], factor + right[k + lane])
            elif shared:
                entry = left[j]
                if entry != 0.0:
                    for lane in range(width):
                        out[i + lane] += entry * right[k + lane]
            else:
                j *= width
                for lane in range(width):
                    out[i + lane] += left[j + lane] * right[k + lane]


@summing_kernel
def _count_shared(
    program: Program,
    step: int,
    tables: Floats,
    work: Floats,
    adjoint: Floats,
    counts: Floats,
    lanes: int,
    in_logs: bool,
) -> None:
    """counts[a] += Σ over lanes of A[a] · B[b] · ∂/∂C[c]: a shared table's expected counts."""
    steps, offsets = program.steps, program.offsets
    width = np.uint64(lanes)
    for outer in range(steps[step, OUTER], steps[step, INNER]):
        a_base = np.uint64(steps[step, A] + offsets[outer, 0])
        b_base = np.uint64(steps[step, B] + offsets[outer, 1])
        c_base = np.uint64(steps[step, C] + offsets[outer, 2])
        for inner in range(np.uint64(steps[step, INNER]), np.uint64(steps[step, END])):
            a = a_base + offsets[inner, 0]
            b = (b_base + offsets[inner, 1]) * width
            c = (c_base + offsets[inner, 2]) * width
            total = 0.0
            if in_logs:
                for lane in range(width):
                    total += math.exp(tables[a] + work[b + lane] + adjoint[c + lane])
                counts[a] += total
            elif tables[a] != 0.0:
                for lane in range(width):
                    total += work[b + lane] * adjoint[c + lane]
                counts[a] += total * tables[a]


@kernel
def _slice_starts(program: Program, at: int, codes: Codes, first: int, starts: Ints) -> None:
    starts[:] = program.slices[at, 1]
    for axis in range(program.slices[at, 4], program.slices[at, 5]):
        column = codes[program.axes[axis, 0], first : first + len(starts)]
        for lane in range(len(starts)):
            starts[lane] += column[lane] * program.axes[axis, 1]


@kernel
def load(
    program: Program,
    tables: Floats,
    codes: Codes,
    given: Floats,
    first: int,
    starts: Ints,
    work: Floats,
    in_logs: bool,
) -> None:
    """Fill the leaves of `work`, (cells, lanes), from the rows that begin at `first`."""
    lanes = len(starts)
    zero, one = (-np.inf, 0.0) if in_logs else (0.0, 1.0)
    for cell in range(len(given)):
        for lane in range(lanes):
            value = given[cell, first + lane]
            work[cell, lane] = value if in_logs else math.exp(value)
    for at in range(len(program.indicators)):
        address, slot = program.indicators[at, 0], program.indicators[at, 2]
        for state in range(program.indicators[at, 1]):
            cells = work[address + state]
            if slot < 0:
                cells[:] = one
                continue
            column = codes[slot, first : first + lanes]
            for lane in range(lanes):
                cells[lane] = one if (column[lane] < 0) | (column[lane] == state) else zero
    for at in range(len(program.slices)):
        _slice_starts(program, at, codes, first, starts)
        address, begin = program.slices[at, 0], program.slices[at, 2]
        for cell in range(program.slices[at, 3] - begin):
            cells, offset = work[address + cell], program.offsets[begin + cell, 0]
            for lane in range(lanes):
                cells[lane] = tables[np.uint64(starts[lane] + offset)]


@kernel
def _share(value: float, derivative: float, in_logs: bool) -> float:
    return math.exp(value + derivative) if in_logs else value * derivative


@kernel
def run(
    program: Program,
    tables: Floats,
    codes: Codes,
    given: Floats,
    weights: Floats,
    counts: Floats,
    most_lanes: int,
    in_logs: bool,
) -> tuple[Floats, Floats]:
    """Each row's log-probability (N,), and each watched cell's posterior times its weight (W, N).

    tables: every shared table, flat; logarithms if `in_logs`.
    given: (G, N), the logarithms of the caller's factors, none above zero.
    counts: like `tables`, gains the expected counts; empty to skip them.
    """
    rows, steps = codes.shape[1], program.steps
    counting = len(counts) > 0
    reverse = counting or len(program.watched) > 0
    zero = -np.inf if in_logs else 0.0
    log_p = np.zeros(rows)
    posterior = np.zeros((len(program.watched), rows))
    work = np.empty(program.cells * most_lanes)
    adjoint = np.empty(len(work) if reverse else 0)
    all_starts = np.empty(most_lanes, np.int64)
    a, b, c = np.int64(0), np.int64(1), np.int64(2)

    for first in range(0, rows, most_lanes):
        lanes = min(most_lanes, rows - first)
        starts = all_starts[:lanes]
        values = work[: program.cells * lanes].reshape(program.cells, lanes)
        load(program, tables, codes, given, first, starts, values, in_logs)
        for step in range(len(steps)):
            work[steps[step, C] * lanes : (steps[step, C] + steps[step, SIZE]) * lanes] = zero
            shared = steps[step, SHARED] != 0
            left = tables if shared else work
            _multiply_add(program, step, work, left, work, (c, a, b), shared, lanes, in_logs)
        for root in program.roots:
            for lane in range(lanes):
                value = values[root, lane]
                if not in_logs:
                    value = math.log(value) if value > SAFE else np.nan
                log_p[first + lane] += value
        if not reverse:
            continue

        adjoint[: program.cells * lanes] = zero
        derivatives = adjoint[: program.cells * lanes].reshape(program.cells, lanes)
        for lane in range(lanes):
            weight = weights[first + lane]
            if log_p[first + lane] > -np.inf:
                for root in program.roots:
                    value = values[root, lane]
                    seed = math.log(weight) - value if in_logs else weight / value
                    derivatives[root, lane] = seed
        for step in range(len(steps) - 1, -1, -1):
            if not (counting or steps[step, WATCHED]):
                continue
            shared = steps[step, SHARED] != 0
            left = tables if shared else work
            _multiply_add(program, step, adjoint, left, adjoint, (b, a, c), shared, lanes, in_logs)
            if not shared:
                roles = (a, b, c)
                _multiply_add(program, step, adjoint, work, adjoint, roles, shared, lanes, in_logs)
            elif counting:
                _count_shared(program, step, tables, work, adjoint, counts, lanes, in_logs)

        for at in range(len(program.watched)):
            cell = program.watched[at]
            for lane in range(lanes):
                share = _share(values[cell, lane], derivatives[cell, lane], in_logs)
                posterior[at, first + lane] = share
        for at in range(len(program.slices) if counting else 0):
            _slice_starts(program, at, codes, first, starts)
            address, begin = program.slices[at, 0], program.slices[at, 2]
            for cell in range(address, address + program.slices[at, 3] - begin):
                offset = program.offsets[begin + cell - address, 0]
                for lane in range(lanes):
                    share = _share(values[cell, lane], derivatives[cell, lane], in_logs)
                    counts[np.uint64(starts[lane] + offset)] += share
    return log_p, posterior
