"""One step back along a single path: the best one, or one that is drawn from the posterior."""

import math

import numpy as np
from numpy.typing import NDArray

from engine.arrays import Floats
from engine.kernels.inner import inner
from engine.kernels.series.forward import Room
from engine.kernels.series.frontier import ABSENT, Counts, Program, Step, index, own_axis
from engine.kernels.series.roots import log_determinant, solve, square

Stream = NDArray[np.uint64]
"""The one counter of a SplitMix64 generator. Empty for the best path, which draws nothing."""


@inner
def uniform(stream: Stream) -> float:
    """Strictly between 0 and 1."""
    stream[0] = bits = stream[0] + np.uint64(0x9E3779B97F4A7C15)
    bits = (bits ^ (bits >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    bits = (bits ^ (bits >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return (float((bits ^ (bits >> np.uint64(31))) >> np.uint64(12)) + 0.5) * 2.0**-52


@inner
def normal(stream: Stream) -> float:
    if not len(stream):
        return 0.0
    return math.sqrt(-2 * math.log(uniform(stream))) * math.cos(2 * math.pi * uniform(stream))


@inner
def gumbel(stream: Stream) -> float:
    """The greatest of log weights with this noise added is a draw by those weights."""
    return -math.log(-math.log(uniform(stream))) if len(stream) else 0.0


@inner
def choose(
    program: Program,
    t: int,
    step: Step,
    counts: Counts,
    record: Floats,
    handed_on: int,
    filled: Floats,
    at: int,
    room: Room,
    stream: Stream,
) -> int:
    """Fill in the step's labels, and the numbers that it drops. Returns the entry that came in.

    handed_on: the entry that the later steps chose, or −1 if none follows.
    filled: (steps, V), in which this step is row `at` and the numbers that it hands on are filled.
    """
    nodes, n, x = len(program.sizes), counts.numbers, room.chosen
    table, roots = record[counts.table : counts.roots], record[counts.roots : counts.belief]
    known = n if handed_on < 0 else counts.dropped
    for i in range(known, n):
        x[i] = filled[at - program.window[step.numbers[i], 1], program.window[step.numbers[i], 0]]
    index(program, step, counts.axes, nodes, -1, 0)
    chosen, highest = 0, -math.inf
    for entry in range(counts.entries):
        if handed_on >= 0 and step.targets[entry] != handed_on:
            continue
        log, root = table[entry] + gumbel(stream), square(roots, entry, n)
        if len(stream) and counts.entries > counts.entries_out:
            log += log_determinant(root, n, known)
            for i in range(known, n):
                log -= 0.5 * ((x[i] - solve(root, n, i, x, 0.0)) * root[i * (n + 2)]) ** 2
        if log > highest:
            chosen, highest = entry, log
    for i in range(known - 1, -1, -1):
        x[i] = solve(square(roots, chosen, n), n, i, x, normal(stream))
        filled[at - program.window[step.numbers[i], 1], program.window[step.numbers[i], 0]] = x[i]

    for node in range(nodes - 1, -1, -1):
        start = step.starts[node]
        if start == step.starts[node + 1]:
            continue
        entries = index(program, step, counts.axes, node, step.cpds[node], t)
        states, stride = own_axis(program, step, node)
        target, highest = chosen, -math.inf
        for entry in range(entries):
            for state in range(states):
                if step.targets[entry] + stride * state != target:
                    continue
                log = record[start + entry] + program.parameters[step.rows[entry] + state]
                log = log + gumbel(stream)
                if log > highest:
                    chosen, highest = entry, log
                    if step.born[program.places[node]] != ABSENT:
                        filled[at, node] = state
    return min(chosen, counts.entries_in - 1)
