"""One step back: from the posterior of what a step hands on, to that of what came in.

What a step drops is independent of the later steps given what it hands on. So this is exact unless
normals were merged on the way forward, and then it is Kim's smoother.
"""

import math
from typing import NamedTuple

from engine.arrays import Floats, Ints
from engine.kernels.inner import fused
from engine.kernels.series.forward import Room
from engine.kernels.series.frontier import ABSENT, Counts, Program, Step, index, own_axis, row_of
from engine.kernels.series.roots import extend, pool, square


class Wanted(NamedTuple):
    """What a backward pass adds to. Arrays that are not wanted are empty.

    columns: (V,) where a node's marginal goes, or −1. labels: (T, states in all).
    numbers: (T, numbers, components, 3), a weight, a mean and a variance.
    weights: (T,), with which the families that have a hidden member are counted.
    counts: like the program's parameters. moments: from `moment_offsets[cpd]`, for each row of
        an equation, a weight and then the moments of its numbers.
    """

    columns: Ints
    labels: Floats
    numbers: Floats
    weights: Floats
    counts: Floats
    moment_offsets: Ints
    moments: Floats


@fused
def retreat(
    program: Program,
    t: int,
    step: Step,
    counts: Counts,
    record: Floats,
    later: Floats,
    is_last: bool,
    earlier: Floats,
    room: Room,
    wanted: Wanted,
) -> None:
    """later, earlier: posteriors, shaped like beliefs, of probabilities and then moments.

    is_last: no step follows, so `later` is not read.
    """
    nodes, n, entering = len(program.sizes), counts.numbers, counts.entering
    table, roots = record[counts.table : counts.roots], record[counts.roots : counts.belief]
    shares, before, kept = room.shares, room.sums, n - counts.dropped
    index(program, step, counts.axes, nodes, -1, 0)
    earlier[: counts.entries_in] = 0.0
    for entry in range(counts.entries):
        target = step.targets[entry]
        share = math.exp(table[entry]) if is_last else later[target]
        if share > 0 and not is_last and counts.entries > counts.entries_out:
            share *= math.exp(table[entry] - record[counts.belief + target])
        shares[entry] = share
        if not share > 0:
            continue
        if n:
            if not is_last:
                _place(square(later[counts.entries_out :], target, kept), kept, room.moments, n)
            extend(square(roots, entry, n), n, 0, n if is_last else counts.dropped, room.moments)
        if entering:
            came_from = entry // (counts.entries // counts.entries_in)
            earlier[came_from] += share
            pooled = square(earlier[counts.entries_in :], came_from, entering)
            pool(pooled, share / earlier[came_from], room.moments, n, step.entering[:entering])
        if n and wanted.numbers.size:
            _add_marginals(program, t, step, n, entry, share, room.moments, wanted)
        if wanted.moments.size:
            _add_moments(program, step, counts, entry, share * wanted.weights[t], room, wanted)

    for node in range(nodes - 1, -1, -1):
        start, stop = step.starts[node], step.starts[node + 1]
        if start == stop:
            continue
        entries = index(program, step, counts.axes, node, step.cpds[node], t)
        states, stride = own_axis(program, step, node)
        column = wanted.columns[node] if step.born[program.places[node]] != ABSENT else -1
        for entry in range(entries):
            row, before[entry] = step.rows[entry], 0.0
            for state in range(states):
                at = step.targets[entry] + stride * state
                if shares[at] > 0:
                    log = record[start + entry] + program.parameters[row + state]
                    share = shares[at] * math.exp(log - record[stop + at])
                    before[entry] += share
                    if column >= 0:
                        wanted.labels[t, column + state] += share
                    if wanted.counts.size:
                        wanted.counts[row + state] += share * wanted.weights[t]
        shares, before = before, shares
    for entry in range(counts.entries_in):
        earlier[entry] = shares[entry]


@fused
def _place(last: Floats, kept: int, moments: Floats, n: int) -> None:
    """The moments of the last numbers, among those of all n."""
    first = n - kept
    for i in range(kept + 1):
        source, row = last[i * kept :], moments[(first + i) * n + first :]
        for j in range(kept):
            row[j] = source[j]


@fused
def _add_marginals(
    program: Program,
    t: int,
    step: Step,
    n: int,
    entry: int,
    share: float,
    moments: Floats,
    wanted: Wanted,
) -> None:
    for node in range(len(program.sizes)):
        at = step.columns[program.places[node]]
        if at >= 0 and wanted.columns[node] >= 0:
            own = wanted.numbers[t, wanted.columns[node], entry % wanted.numbers.shape[2]]
            own[0] += share
            part, gap = share / own[0], moments[n * n + at] - own[1]
            own[1] += part * gap
            own[2] = (1 - part) * (own[2] + part * gap * gap) + part * moments[at * (n + 1)]


@fused
def _add_moments(
    program: Program,
    step: Step,
    counts: Counts,
    entry: int,
    weight: float,
    room: Room,
    wanted: Wanted,
) -> None:
    """Of each equation with a hidden member: a weight, the mean, and the scatter about it."""
    n, gaps, columns = counts.numbers, room.gaps, room.columns
    for cpd in step.cpds:
        if cpd < 0 or not program.is_equation[cpd] or not weight > 0:
            continue
        width, hidden = 0, False
        for member in range(program.firsts[cpd], program.firsts[cpd + 1]):
            place = program.members[member, 0]
            hidden |= step.born[place] != ABSENT or step.columns[place] >= 0
            if not program.members[member, 1]:
                columns[width] = column = step.columns[place]
                gaps[width] = step.seen[place] if column < 0 else room.moments[n * n + column]
                width += 1
        if not hidden:
            continue
        row = (row_of(program, step, counts.axes, cpd, entry) - program.offsets[cpd]) // (width + 2)
        own = wanted.moments[wanted.moment_offsets[cpd] + row * (1 + width * (width + 1)) :]
        own[0] += weight
        part = weight / own[0]
        for i in range(width):
            gaps[i] -= own[1 + i]
            own[1 + i] += part * gaps[i]
        for i in range(width):
            scatter, scaled = own[1 + (i + 1) * width :], weight * (1 - part) * gaps[i]
            for j in range(width):
                scatter[j] += scaled * gaps[j]
            for j in range(width if columns[i] >= 0 else 0):
                if columns[j] >= 0:
                    scatter[j] += weight * room.moments[columns[i] * n + columns[j]]
