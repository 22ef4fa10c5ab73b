"""Runs a compiled elimination over blocks of rows, forwards and in reverse.

Every factor that differs between rows lies in `work` as (cells, lanes), a lane being a row of
the block, so the innermost loop is contiguous. A step is `C[c] += A[a] · B[b]` over the cells of
a clique; B is always in `work`, and A may be a table that all rows share. A full block keeps each
sum in registers, and any other goes through `_multiply_add`.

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
from engine.kernels.inner import inner
from engine.kernels.lanes import LANES, dot, plus_product, read, spread, write

SAFE = 1e-250

# Columns of `Program.steps`.
SHARED, A, B, C, SIZE, OUTER, INNER, END, WATCHED = range(9)


class Program(NamedTuple):
    """Addresses count cells.

    steps: (S, 9). Its clique's cells are every sum of a row of `offsets[OUTER:INNER]` and a row
        of `offsets[INNER:END]`. The cells that add up to one of C are neighbours. WATCHED
        is set if a watched cell feeds it.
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
        begin, end = np.uint64(steps[step, INNER]), np.uint64(steps[step, END])
        if lanes == 1 and not in_logs:
            # To enter a loop over the lanes would take longer than its one round.
            for at in range(begin, end):
                out[out_base + offsets[at, np.uint64(o)]] += (
                    left[left_base + offsets[at, np.uint64(x)]]
                    * right[right_base + offsets[at, np.uint64(y)]]
                )
            continue
        for at in range(begin, end):
            i = (out_base + offsets[at, np.uint64(o)]) * width
            j = left_base + offsets[at, np.uint64(x)]
            k = (right_base + offsets[at, np.uint64(y)]) * width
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


@inner
def _bases(program: Program, step: int, outer: int) -> tuple[np.uint64, np.uint64, np.uint64]:
    steps, offsets = program.steps, program.offsets
    return (
        np.uint64(steps[step, A] + offsets[outer, 0]),
        np.uint64(steps[step, B] + offsets[outer, 1]),
        np.uint64(steps[step, C] + offsets[outer, 2]),
    )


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
        a_base, b_base, c_base = _bases(program, step, outer)
        for at in range(np.uint64(steps[step, INNER]), np.uint64(steps[step, END])):
            a = a_base + offsets[at, 0]
            b = (b_base + offsets[at, 1]) * width
            c = (c_base + offsets[at, 2]) * width
            total = 0.0
            if in_logs:
                for lane in range(width):
                    total += math.exp(tables[a] + work[b + lane] + adjoint[c + lane])
                counts[a] += total
            elif tables[a] != 0.0:
                for lane in range(width):
                    total += work[b + lane] * adjoint[c + lane]
                counts[a] += total * tables[a]


@inner
def _terms(steps: Ints, step: int) -> np.uint64:
    outers = steps[step, INNER] - steps[step, OUTER]
    return np.uint64(outers * (steps[step, END] - steps[step, INNER]) // steps[step, SIZE])


@inner
def _forward_block(program: Program, tables: Floats, work: Floats) -> None:
    steps, offsets = program.steps, program.offsets
    for step in range(len(steps)):
        shared, terms = steps[step, SHARED], _terms(steps, step)
        for outer in range(steps[step, OUTER], steps[step, INNER]):
            a, b, c = _bases(program, step, outer)
            at, end = np.uint64(steps[step, INNER]), np.uint64(steps[step, END])
            while at < end:
                total, cell, stop = spread(0.0), c + offsets[at, 2], at + terms
                while at < stop:
                    i = a + offsets[at, 0]
                    left = spread(tables[i]) if shared else read(work, i)
                    total = plus_product(total, left, read(work, b + offsets[at, 1]))
                    at += np.uint64(1)
                write(work, cell, total)


@inner
def _reverse_block(
    program: Program, tables: Floats, work: Floats, adjoint: Floats, counts: Floats
) -> None:
    steps, offsets, counting = program.steps, program.offsets, len(counts) > 0
    for step in range(len(steps) - 1, -1, -1):
        if not (counting or steps[step, WATCHED]):
            continue
        shared = steps[step, SHARED]
        for outer in range(steps[step, OUTER], steps[step, INNER]):
            a, b, c = _bases(program, step, outer)
            for at in range(np.uint64(steps[step, INNER]), np.uint64(steps[step, END])):
                i, j = a + offsets[at, 0], b + offsets[at, 1]
                slope = read(adjoint, c + offsets[at, 2])
                if shared:
                    entry = tables[i]
                    write(adjoint, j, plus_product(read(adjoint, j), spread(entry), slope))
                    if counting:
                        counts[i] += entry * dot(read(work, j), slope)
                else:
                    write(adjoint, j, plus_product(read(adjoint, j), read(work, i), slope))
                    write(adjoint, i, plus_product(read(adjoint, i), read(work, j), slope))


@inner
def _forward(program: Program, tables: Floats, work: Floats, lanes: int, in_logs: bool) -> None:
    steps, roles = program.steps, (np.int64(2), np.int64(0), np.int64(1))
    for step in range(len(steps)):
        for at in range(steps[step, C] * lanes, (steps[step, C] + steps[step, SIZE]) * lanes):
            work[np.uint64(at)] = -np.inf if in_logs else 0.0
        shared = steps[step, SHARED] != 0
        left = tables if shared else work
        _multiply_add(program, step, work, left, work, roles, shared, lanes, in_logs)


@inner
def _reverse(
    program: Program,
    tables: Floats,
    work: Floats,
    adjoint: Floats,
    counts: Floats,
    lanes: int,
    in_logs: bool,
) -> None:
    steps, counting = program.steps, len(counts) > 0
    a, b, c = np.int64(0), np.int64(1), np.int64(2)
    for step in range(len(steps) - 1, -1, -1):
        if not (counting or steps[step, WATCHED]):
            continue
        shared = steps[step, SHARED] != 0
        left = tables if shared else work
        _multiply_add(program, step, adjoint, left, adjoint, (b, a, c), shared, lanes, in_logs)
        if not shared:
            _multiply_add(program, step, adjoint, work, adjoint, (a, b, c), shared, lanes, in_logs)
        elif counting:
            _count_shared(program, step, tables, work, adjoint, counts, lanes, in_logs)


@inner
def _slice_starts(program: Program, at: int, codes: Codes, first: int, starts: Ints) -> None:
    lanes, row = np.uint64(len(starts)), np.uint64(first)
    for lane in range(lanes):
        starts[lane] = program.slices[at, 1]
    for axis in range(program.slices[at, 4], program.slices[at, 5]):
        slot, stride = np.uint64(program.axes[axis, 0]), program.axes[axis, 1]
        for lane in range(lanes):
            starts[lane] += codes[slot, row + lane] * stride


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
    lanes, row = np.uint64(len(starts)), np.uint64(first)
    zero, one = (-np.inf, 0.0) if in_logs else (0.0, 1.0)
    for cell in range(len(given)):
        for lane in range(lanes):
            value = given[cell, row + lane]
            work[cell, lane] = value if in_logs else math.exp(value)
    for at in range(len(program.indicators)):
        address, slot = program.indicators[at, 0], program.indicators[at, 2]
        for lane in range(lanes):
            starts[lane] = -1 if slot < 0 else codes[np.uint64(slot), row + lane]
        for state in range(program.indicators[at, 1]):
            place = np.uint64(address + state)
            for lane in range(lanes):
                work[place, lane] = one if (starts[lane] < 0) | (starts[lane] == state) else zero
    for at in range(len(program.slices)):
        _slice_starts(program, at, codes, first, starts)
        address, begin = program.slices[at, 0], program.slices[at, 2]
        for cell in range(program.slices[at, 3] - begin):
            place, offset = np.uint64(address + cell), program.offsets[begin + cell, 0]
            for lane in range(lanes):
                work[place, lane] = tables[np.uint64(starts[lane] + offset)]


@kernel
def _aligned(size: int) -> Floats:
    """Empty, and starting on a cache line, so that no vector straddles two."""
    spare = np.empty(size + 8)
    start = (8 - np.int64(spare.ctypes.data) // 8 % 8) % 8
    return spare[start : start + size]


@kernel
def _share(value: float, derivative: float, in_logs: bool) -> float:
    return math.exp(value + derivative) if in_logs else value * derivative


@kernel
def _seed_impossible(roots: Ints, values: Floats, derivatives: Floats, lane: int) -> None:
    """In logarithms. A product of zero changes only with a factor that is its one zero."""
    zero, others = -1, 0.0
    for root in roots:
        if zero < 0 and values[root, lane] == -np.inf:
            zero = root
        else:
            others += values[root, lane]
    if zero >= 0:
        derivatives[zero, lane] = others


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
    slopes: bool,
) -> tuple[Floats, Floats]:
    """Each row's log-probability (N,), and each watched cell's posterior times its weight (W, N).

    tables: every shared table, flat; logarithms if `in_logs`.
    given: (G, N), the logarithms of the caller's factors, none above zero.
    counts: like `tables`, gains the expected counts; empty to skip them.
    slopes: in place of a cell's posterior, give the logarithm of the derivative by it of the
        row's log-probability, or if the row is impossible, of its probability.
    """
    rows = codes.shape[1]
    counting = len(counts) > 0
    reverse = counting or len(program.watched) > 0
    zero = -np.inf if in_logs else 0.0
    log_p = np.zeros(rows)
    posterior = np.zeros((len(program.watched), rows))
    work = _aligned(program.cells * most_lanes)
    adjoint = _aligned(len(work) if reverse else 0)
    all_starts = np.empty(most_lanes, np.int64)

    for first in range(0, rows, most_lanes):
        lanes = min(most_lanes, rows - first)
        starts = all_starts[:lanes]
        values = work[: program.cells * lanes].reshape(program.cells, lanes)
        load(program, tables, codes, given, first, starts, values, in_logs)
        full = lanes == LANES and not in_logs
        if full:
            _forward_block(program, tables, work)
        else:
            _forward(program, tables, work, lanes, in_logs)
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
            elif slopes and in_logs:
                _seed_impossible(program.roots, values, derivatives, lane)
        if full:
            _reverse_block(program, tables, work, adjoint, counts)
        else:
            _reverse(program, tables, work, adjoint, counts, lanes, in_logs)

        for at in range(len(program.watched)):
            cell = program.watched[at]
            if slopes:
                for lane in range(lanes):
                    slope = derivatives[cell, lane]
                    posterior[at, first + lane] = slope if in_logs else math.log(slope)
                continue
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
