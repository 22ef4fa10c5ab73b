"""Passes over the steps from `first` on. Earlier ones are only the past that those depend on.

A *tape* holds the belief that comes in, and then each step's record, from `starts[t − first]`.
"""

import math

import numpy as np

from engine.arrays import Floats, Ints
from engine.kernels import kernel
from engine.kernels.inner import inlined, inner
from engine.kernels.series.backward import Wanted, retreat
from engine.kernels.series.forward import Room, advance
from engine.kernels.series.frontier import UNUSED, Cells, Counts, Program, Step, lay_out
from engine.kernels.series.paths import Stream, choose, gumbel, normal

RECORD, BELIEF, WIDEST, NUMBERS, ENTRIES = range(5)
"""The columns of `measure`."""
LOG, MISFIT, MERGED = range(3)
"""The rows of a forward pass's figures."""


@kernel
def measure(
    program: Program, cells: Cells, first: int, now: Floats, alone: bool, step: Step
) -> Ints:
    """(T − first, 5), column by column. now: (T, V), each step's own cells."""
    found = np.empty((5, len(now) - first), np.int64).T
    for t in range(first, len(now)):
        own, counts = found[t - first], lay_out(program, cells, t, now[t], alone, step)
        own[RECORD], own[BELIEF], own[WIDEST] = (
            counts.end,
            counts.end - counts.belief,
            counts.widest,
        )
        own[NUMBERS], own[ENTRIES] = counts.numbers, counts.entries
    return found


@inlined
def _coming_in(tape: Floats, start: int, counts: Counts) -> Floats:
    return tape[start - counts.entries_in * (1 + counts.entering * (counts.entering + 1)) : start]


@inner
def _ends_a_series(cells: Cells, t: int, continued: bool) -> bool:
    return cells.positions[t + 1] == 0 if t + 1 < len(cells.positions) else not continued


@kernel
def forward(
    program: Program,
    cells: Cells,
    first: int,
    tape: Floats,
    starts: Ints,
    step: Step,
    room: Room,
    best: bool,
    figures: Floats,
) -> None:
    for t in range(first, len(cells.positions)):
        counts, at = lay_out(program, cells, t, cells.values[t], False, step), t - first
        belief, record = _coming_in(tape, starts[at], counts), tape[starts[at] :]
        found = advance(program, t, step, counts, belief, record, room, best)
        figures[LOG, at], figures[MISFIT, at], figures[MERGED, at] = found


@kernel
def backward(
    program: Program,
    cells: Cells,
    first: int,
    tape: Floats,
    starts: Ints,
    step: Step,
    room: Room,
    posteriors: Floats,
    continued: bool,
    wanted: Wanted,
) -> None:
    """posteriors: (2, the largest belief). Row 0 is of what the last step hands on if it is
    `continued`, and at the end of what came in to the first."""
    side = 0
    for t in range(len(cells.positions) - 1, first - 1, -1):
        counts, record = lay_out(program, cells, t, cells.values[t], False, step), starts[t - first]
        later, earlier, is_last = (
            posteriors[side],
            posteriors[1 - side],
            _ends_a_series(cells, t, continued),
        )
        retreat(program, t, step, counts, tape[record:], later, is_last, earlier, room, wanted)
        side = 1 - side
    for at in range(posteriors.shape[1] * side):
        posteriors[0, at] = posteriors[1, at]


@kernel
def trace(
    program: Program,
    cells: Cells,
    first: int,
    tape: Floats,
    starts: Ints,
    step: Step,
    room: Room,
    handed_on: int,
    filled: Floats,
    stream: Stream,
) -> int:
    """Fill in one path, as `choose` does. Returns the entry that came in to the first step."""
    for t in range(len(cells.positions) - 1, first - 1, -1):
        counts, record = lay_out(program, cells, t, cells.values[t], False, step), starts[t - first]
        handed_on = -1 if _ends_a_series(cells, t, True) else handed_on
        handed_on = choose(
            program, t, step, counts, tape[record:], handed_on, filled, t, room, stream
        )
    return handed_on


@kernel
def probe(
    program: Program,
    cells: Cells,
    first: int,
    tape: Floats,
    starts: Ints,
    step: Step,
    room: Room,
    now: Floats,
    scratch: Floats,
    figures: Floats,
    wanted: Wanted,
    drawn: Floats,
    stream: Stream,
) -> None:
    """Each step with the cells `now` in place of its own, given the earlier steps as they were.

    scratch: (2, the largest record). drawn: (T, V), filled with a draw of each step, or empty.
    """
    past = program.window[:, 1].max()
    window, record = np.empty((past + 1, len(program.sizes))), scratch[0]
    for t in range(first, len(now)):
        counts, at = lay_out(program, cells, t, now[t], True, step), t - first
        belief = _coming_in(tape, starts[at], counts)
        found = advance(program, t, step, counts, belief, record, room, False)
        figures[LOG, at], figures[MISFIT, at], figures[MERGED, at] = found
        if found.log == -math.inf:
            continue
        if wanted.labels.size or wanted.numbers.size:
            retreat(program, t, step, counts, record, record, True, scratch[1], room, wanted)
        if drawn.size:
            for node in range(len(program.sizes)):
                window[past, node] = now[t, node]
            choose(program, t, step, counts, record, -1, window, past, room, stream)
            for node in range(len(program.sizes)):
                drawn[t, node] = window[past, node]


@kernel
def simulate(program: Program, cells: Cells, first: int, order: Ints, stream: Stream) -> None:
    """Draw every cell that a CPD applies to, each from its parents."""
    values = cells.values
    for t in range(first, len(values)):
        for node in order:
            if cells.used[t, node] == UNUSED:
                continue
            cpd = 2 * node + cells.used[t, node]
            parents = program.members[program.firsts[cpd] : program.firsts[cpd + 1] - 1]
            row = program.offsets[cpd]
            for place, stride in parents:
                if stride:
                    row += stride * int(
                        values[t - program.window[place, 1], program.window[place, 0]]
                    )
            if program.is_equation[cpd]:
                mean = program.parameters[row]
                for place, stride in parents:
                    if not stride:
                        row += 1
                        value = values[t - program.window[place, 1], program.window[place, 0]]
                        mean += program.parameters[row] * value
                values[t, node] = mean + normal(stream) / program.parameters[row + 1]
                continue
            highest = -math.inf
            for state in range(program.sizes[node]):
                log = program.parameters[row + state] + gumbel(stream)
                if log > highest:
                    values[t, node], highest = state, log
