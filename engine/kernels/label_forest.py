"""Labels that each have a hidden class and at most one other parent, in all classes at once.

The classes are the contiguous axis, padded to whole `LANES`. A family that a row shows whole is one
cell of the tables. Missing labels are summed out by messages up the forest, and counted on the way
back down.

forest: (labels, 7), parents first, with the columns named below. tables: (cells, padded classes),
with no zero. A label's cells go by its parent's state, and then by its own.
"""

import math

import numpy as np

from engine.arrays import Codes, Floats, Ints
from engine.kernels import summing_kernel
from engine.kernels.exponential import exp
from engine.kernels.inner import fused, inner
from engine.kernels.lanes import LANES, plus_product, read, spread, write

_SLOT, _STATES, _PLACE, _PARENT_SLOT, _PARENT_STATES, _PARENT_PLACE, _FIRST_CELL = range(7)
"""A place numbers a first state among all states, from 1. A root's parent has the slot −1."""

_RESCALED_BELOW = 1e-60
_NEGLIGIBLE_LOG = -300.0
"""A smaller share is zero, so that its products are never subnormal, which is slow."""


@fused
def _states(forest: Ints, codes: Codes, label: int, row: int) -> tuple[int, int]:
    """Its parent's and its own."""
    parent = forest[label, _PARENT_SLOT]
    return codes[parent, row] if parent >= 0 else 0, codes[forest[label, _SLOT], row]


@fused
def _shown_cells(forest: Ints, codes: Codes, row: int, cells: Ints) -> int:
    """Lists those of the families that the row shows whole, and returns how many they are."""
    count = 0
    for label in range(len(forest)):
        given, state = _states(forest, codes, label, row)
        cells[count] = forest[label, _FIRST_CELL] + given * forest[label, _STATES] + state
        count += (given | state) >= 0
    return count


@fused
def _inner_product(
    tables: Floats, cell: int, below: Floats, place: int, states: int, out: Floats
) -> None:
    """out[k] = Σ tables[cell + state, k] · below[place + state, k]."""
    parts = len(out) // LANES
    for part in range(parts):
        total = spread(0.0)
        for state in range(states):
            p = read(tables, np.uint64((cell + state) * parts + part))
            total = plus_product(total, p, read(below, np.uint64((place + state) * parts + part)))
        write(out, np.uint64(part), total)


@inner
def _pass_up(
    forest: Ints, tables: Floats, codes: Codes, row: int, below: Floats, work: Floats, logs: Floats
) -> None:
    """below: (places, classes), the likelihood of what lies below each state of a missing label.

    Place 0 gets that of all the families with a gap. Factors taken out of them go to `logs`.
    """
    classes, message, totals = len(logs), work[0], work[1]
    for k in range(classes):
        below[0, k] = 1.0
    for label in range(len(forest)):
        if codes[forest[label, _SLOT], row] < 0:
            for state in range(forest[label, _STATES]):
                for k in range(classes):
                    below[forest[label, _PLACE] + state, k] = 1.0
    for label in range(len(forest) - 1, -1, -1):
        given, state = _states(forest, codes, label, row)
        if (given | state) >= 0:
            continue
        states, place = forest[label, _STATES], forest[label, _PLACE]
        above = forest[label, _PARENT_PLACE] if given < 0 else 0
        options = forest[label, _PARENT_STATES] if given < 0 else 1
        for k in range(classes):
            totals[k] = 0.0
        for option in range(options):
            cell = forest[label, _FIRST_CELL] + (max(given, 0) + option) * states
            if state < 0:
                _inner_product(tables, cell, below, place, states, message)
            factors, line = message if state < 0 else tables[cell + state], below[above + option]
            for k in range(classes):
                line[k] *= factors[k]
                totals[k] += line[k]
        small = 0
        for k in range(classes):
            small += totals[k] < _RESCALED_BELOW
        for k in range(classes if small else 0):
            logs[k] += math.log(totals[k])
            for option in range(options):
                below[above + option, k] /= totals[k]


@summing_kernel
def add_logs(forest: Ints, tables: Floats, log_tables: Floats, codes: Codes, out: Floats) -> None:
    """out, (N, K), += ln P(the labels that a row shows | class)."""
    width, places = tables.shape[1], 1 + forest[:, _STATES].sum()
    parts, cells = width // LANES, np.empty(len(forest), np.int64)
    below, work, logs = np.empty((places, width)), np.empty((2, width)), np.empty(width)
    for row in range(len(out)):
        count = _shown_cells(forest, codes, row, cells)
        for part in range(parts):
            total = spread(0.0)
            for at in range(count):
                own = read(log_tables, np.uint64(cells[at] * parts + part))
                total = plus_product(total, spread(1.0), own)
            write(logs, np.uint64(part), total)
        if count < len(forest):
            _pass_up(forest, tables, codes, row, below, work, logs)
            for k in range(out.shape[1]):
                logs[k] += math.log(below[0, k])
        for k in range(out.shape[1]):
            out[row, k] += logs[k]


@summing_kernel
def add_counts(
    forest: Ints, tables: Floats, codes: Codes, shares: Floats, weights: Floats, out: Floats
) -> None:
    """out, like `tables`, += the expected counts of rows that have these (N, K) shares."""
    width, places = tables.shape[1], 1 + forest[:, _STATES].sum()
    parts, cells = width // LANES, np.empty(len(forest), np.int64)
    below, work, unused = np.empty((places, width)), np.empty((2, width)), np.zeros(width)
    masses, ratios = np.zeros((places, width)), work[0]
    for row in range(len(shares)):
        for k in range(shares.shape[1]):
            masses[0, k] = shares[row, k] * weights[row]
        count = _shown_cells(forest, codes, row, cells)
        for part in range(parts):
            mass = read(masses, np.uint64(part))
            for at in range(count):
                own = np.uint64(cells[at] * parts + part)
                write(out, own, plus_product(read(out, own), spread(1.0), mass))
        if count == len(forest):
            continue
        _pass_up(forest, tables, codes, row, below, work, unused)
        for label in range(len(forest)):
            given, state = _states(forest, codes, label, row)
            if (given | state) >= 0:
                continue
            states, place = forest[label, _STATES], forest[label, _PLACE]
            for option in range(forest[label, _PARENT_STATES] if given < 0 else 1):
                cell = forest[label, _FIRST_CELL] + (max(given, 0) + option) * states
                above = forest[label, _PARENT_PLACE] + option if given < 0 else 0
                if state >= 0:
                    for k in range(width):
                        out[cell + state, k] += masses[above, k]
                    continue
                _inner_product(tables, cell, below, place, states, ratios)
                for k in range(width):
                    ratios[k] = masses[above, k] / ratios[k]
                for at in range(states * parts):
                    here, there = np.uint64(cell * parts + at), np.uint64(place * parts + at)
                    joint = plus_product(spread(0.0), read(tables, here), read(below, there))
                    ratio = read(ratios, np.uint64(at % parts))
                    earlier = read(masses, there) if option else spread(0.0)
                    write(masses, there, plus_product(earlier, ratio, joint))
                    write(out, here, plus_product(read(out, here), ratio, joint))


@summing_kernel
def normalise(logs: Floats, ends: Ints) -> Floats:
    """Turns flat `logs` into shares, which sum to 1 up to each of `ends`. Returns each ln Σ exp."""
    totals, start = np.empty(len(ends)), 0
    for run in range(len(ends)):
        own, largest, start = logs[start : ends[run]], -math.inf, ends[run]
        for at in range(len(own)):
            largest = own[at] if own[at] > largest else largest
        for at in range(len(own)):
            own[at] -= largest
        totals[run] = largest
    for at in range(len(logs)):
        logs[at] = 0.0 if logs[at] < _NEGLIGIBLE_LOG else exp(logs[at])
    start = 0
    for run in range(len(ends)):
        own, whole, start = logs[start : ends[run]], 0.0, ends[run]
        for at in range(len(own)):
            whole += own[at]
        scale = 1 / whole
        for at in range(len(own)):
            own[at] *= scale
        totals[run] += math.log(whole)
    return totals
