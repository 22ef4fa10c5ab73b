"""One step forward: its tables, then its equations, and then the belief that it hands on.

That belief has one normal for each joint state of the labels that stay. Where different ones meet,
they are merged by their moments, which is the second-order generalised pseudo-Bayes filter (GPB2).
"""

import math
from typing import NamedTuple

import numpy as np

from engine.arrays import Floats, Ints
from engine.kernels.inner import fused
from engine.kernels.series.equations import System, clear, new_system, solve_into, width_of
from engine.kernels.series.frontier import (
    Counts,
    Program,
    Step,
    index,
    observed_row,
    own_axis,
    row_of,
)
from engine.kernels.series.roots import extend, log_determinant, pool, square, to_root

_HALF_LOG_TAU = 0.5 * math.log(2 * math.pi)
_LEAST_LOG = -700.0
_SAME = 1e-12


class Room(NamedTuple):
    """sums, shares: a float for each entry. chosen, moments, pooled: of a step's hidden numbers.

    gaps, columns: by member of an equation. counting: 0, 1, 2 and so on.
    """

    sums: Floats
    shares: Floats
    chosen: Floats
    moments: Floats
    pooled: Floats
    gaps: Floats
    columns: Ints
    counting: Ints
    system: System


def new_room(program: Program, widest: int, numbers: int) -> Room:
    of_moments, places = numbers * (numbers + 1), len(program.window)
    return Room(
        sums=np.zeros(widest),
        shares=np.zeros(widest),
        chosen=np.zeros(numbers + 1),
        moments=np.zeros(of_moments),
        pooled=np.zeros(of_moments),
        gaps=np.zeros(places),
        columns=np.zeros(places, np.int64),
        counting=np.arange(numbers),
        system=new_system(numbers, len(program.sizes)),
    )


class Advanced(NamedTuple):
    """log: ln p(the step's cells | the earlier ones). misfit: Σ residual², if it has one entry."""

    log: float
    misfit: float
    merged: bool


@fused
def advance(
    program: Program,
    t: int,
    step: Step,
    counts: Counts,
    belief: Floats,
    record: Floats,
    room: Room,
    best: bool,
) -> Advanced:
    """belief: the one that comes in. best: keep the best path, in place of the sum over paths.

    After a step that is impossible, the belief is that of its least impossible explanations.
    """
    log, misfit = 0.0, 0.0
    table, floor = record[counts.table : counts.roots], -math.inf
    while True:
        for entry in range(counts.entries_in):
            record[entry] = belief[entry] if counts.entries_in > 1 else 0.0
        log = _apply_tables(program, t, step, counts, record, room, best, floor)
        misfit = _apply_equations(program, t, step, counts, belief, record, room)
        largest = -math.inf
        for entry in range(len(table)):
            largest = max(largest, table[entry])
        if largest > -math.inf or floor > -math.inf:
            break
        floor = _LEAST_LOG
    total = largest
    if len(table) > 1 and not best:
        total += math.log(_sum_of_exponentials(table, largest))
    merged = _hand_on(program, step, counts, record, room, best, total)
    return Advanced(log + total if floor == -math.inf else -math.inf, misfit, merged)


@fused
def _sum_of_exponentials(logs: Floats, largest: float) -> float:
    total = 0.0
    for at in range(len(logs)):
        total += math.exp(logs[at] - largest)
    return total


@fused
def _apply_tables(
    program: Program,
    t: int,
    step: Step,
    counts: Counts,
    record: Floats,
    room: Room,
    best: bool,
    floor: float,
) -> float:
    """Returns the log probability of the families that are wholly observed."""
    known, logs = 0.0, program.parameters
    for node in range(len(program.sizes)):
        cpd, start, stop = step.cpds[node], step.starts[node], step.starts[node + 1]
        if cpd < 0 or program.is_equation[cpd]:
            continue
        if start == stop:
            known += logs[observed_row(program, cpd, t, step)]
            continue
        entries = index(program, step, counts.axes, node, cpd, t)
        states, stride = own_axis(program, step, node)
        size = step.targets[entries - 1] + stride * (states - 1) + 1
        before, after, sums = record[start:stop], record[stop : stop + size], room.sums[:size]
        for at in range(size):
            after[at], sums[at] = -math.inf, 0.0
        for entry in range(entries):
            row, target = step.rows[entry], step.targets[entry]
            for state in range(states):
                term = before[entry] + max(logs[row + state], floor)
                after[target + stride * state] = max(after[target + stride * state], term)
        if best or size == entries * states:
            continue
        for entry in range(entries):
            row, target = step.rows[entry], step.targets[entry]
            for state in range(states):
                term = before[entry] + max(logs[row + state], floor)
                if term > -math.inf:
                    at = target + stride * state
                    sums[at] += math.exp(term - after[at])
        for at in range(size):
            after[at] += math.log(sums[at])
    return known


@fused
def _apply_equations(
    program: Program,
    t: int,
    step: Step,
    counts: Counts,
    belief: Floats,
    record: Floats,
    room: Room,
) -> float:
    """Each entry's root starts as that of the entry that it came from."""
    n, entering, system, misfit = counts.numbers, counts.entering, room.system, 0.0
    table, roots = record[counts.table : counts.roots], record[counts.roots : counts.belief]
    width, stacked, right = width_of(n), system.stacked, system.right
    for entry in range(counts.entries):
        log, rows, misfit = record[step.starts[len(program.sizes)] + entry], n, 0.0
        if n:
            clear(system, n, 0, n)
        if entering:
            came_from = entry // (counts.entries // counts.entries_in) if counts.axes else 0
            old = square(belief[counts.entries_in :], came_from, entering)
            for i in range(entering):
                source, row = old[i * (entering + 1) :], stacked[step.entering[i] * width :]
                for j in range(i, entering):
                    row[step.entering[j]] = source[j]
                right[step.entering[i]] = source[entering]
            log += log_determinant(old, entering, 0)
        for cpd in step.cpds:
            if cpd < 0 or not program.is_equation[cpd]:
                continue
            members = program.members[program.firsts[cpd] : program.firsts[cpd + 1]]
            start, numbers = program.offsets[cpd], program.widths[cpd]
            if len(members) > numbers:
                start = row_of(program, step, counts.axes, cpd, entry)
            own, at, hidden = program.parameters[start : start + numbers + 2], 0, False
            inverse_sd, known = own[numbers], own[0]
            for member in range(len(members)):
                if members[member, 1]:
                    continue
                at += 1
                place, slope = members[member, 0], own[at] if at < numbers else -1.0
                column = step.columns[place]
                if column < 0:
                    known += slope * step.seen[place]
                    log -= _HALF_LOG_TAU * (at == numbers)
                    continue
                if not hidden:
                    clear(system, n, rows, rows + 1)
                stacked[rows * width + column], hidden = -slope * inverse_sd, True
            log += own[numbers + 1]
            if hidden:
                right[rows], rows = known * inverse_sd, rows + 1
            else:
                misfit += (known * inverse_sd) ** 2
        if n:
            misfit += solve_into(system, n, rows, square(roots, entry, n))
            log -= log_determinant(square(roots, entry, n), n, 0)
        table[entry] = log - 0.5 * misfit
    return misfit


@fused
def _hand_on(
    program: Program, step: Step, counts: Counts, record: Floats, room: Room, best: bool, log: float
) -> bool:
    """Normalise the last table by `log`, and write the belief. Says if normals were merged."""
    nodes, n, kept = len(program.sizes), counts.numbers, counts.numbers - counts.dropped
    table, roots = record[counts.table : counts.roots], record[counts.roots : counts.belief]
    out, sums = record[counts.belief : counts.belief + counts.entries_out], room.sums
    step.targets[0] = 0
    if counts.axes:
        index(program, step, counts.axes, nodes, -1, 0)
    for target in range(len(out)):
        out[target], sums[target] = -math.inf, 0.0
    likeliest = step.rows
    for entry in range(len(table) - 1, -1, -1):
        table[entry] -= log
        target = step.targets[entry]
        if not table[entry] < out[target]:
            out[target], likeliest[target] = table[entry], entry
    summing = len(out) < len(table) and not best
    for entry in range(len(table) if summing else 0):
        if table[entry] > -math.inf:
            sums[step.targets[entry]] += math.exp(table[entry] - out[step.targets[entry]])
    for target in range(len(out) if summing else 0):
        out[target] += math.log(sums[target])

    merged = False
    for target in range(len(out) if kept else 0):
        handed = square(record[counts.belief + len(out) :], target, kept)
        root = square(roots, likeliest[target], n)
        for i in range(kept):
            row = root[(counts.dropped + i) * (n + 1) + counts.dropped :]
            for j in range(kept + 1):
                handed[i * (kept + 1) + j] = row[j]
        if not summing or not _differ(step, counts, table, roots, target, likeliest[target]):
            continue
        merged, weight = True, 0.0
        for entry in range(len(table)):
            own = math.exp(table[entry] - out[target]) if step.targets[entry] == target else 0.0
            if own > 0:
                weight += own
                extend(square(roots, entry, n), n, counts.dropped, n, room.moments)
                pool(room.pooled, own / weight, room.moments, n, room.counting[counts.dropped : n])
        to_root(room.pooled, kept, handed)
    return merged


@fused
def _differ(
    step: Step, counts: Counts, table: Floats, roots: Floats, target: int, one: int
) -> bool:
    """Whether the possible entries that meet in `target` differ in the numbers that stay."""
    n = counts.numbers
    first = square(roots, one, n)
    for entry in range(len(table)):
        if step.targets[entry] == target and table[entry] > -math.inf and entry != one:
            other = square(roots, entry, n)
            for at in range(counts.dropped * (n + 1), n * (n + 1)):
                if abs(other[at] - first[at]) > _SAME * abs(first[at]):
                    return True
    return False
