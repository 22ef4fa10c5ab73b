"""A compiled elimination with maxima in place of sums, in logarithms (max-sum)."""

import numpy as np

from engine.arrays import Floats
from engine.kernels import kernel
from engine.kernels.exact.elimination import END, INNER, OUTER, SHARED, SIZE, C, Program, _bases


@kernel
def maximise(program: Program, logs: Floats, work: Floats, rows: int) -> None:
    """Every step, as C[c] = max(A[a] + B[b]).

    logs: of the shared tables. work: (cells · rows,), with its leaves loaded.
    """
    steps, offsets, width = program.steps, program.offsets, np.uint64(rows)
    for step in range(len(steps)):
        for at in range(steps[step, C] * rows, (steps[step, C] + steps[step, SIZE]) * rows):
            work[np.uint64(at)] = -np.inf
        shared = steps[step, SHARED] != 0
        left, left_width = (logs, np.uint64(1)) if shared else (work, width)
        begin, end = np.uint64(steps[step, INNER]), np.uint64(steps[step, END])
        for outer in range(steps[step, OUTER], steps[step, INNER]):
            a_base, b_base, c_base = _bases(program, step, outer)
            for cell in range(begin, end):
                a = (a_base + offsets[cell, 0]) * left_width
                b, c = (b_base + offsets[cell, 1]) * width, (c_base + offsets[cell, 2]) * width
                if rows == 1:  # To enter a loop would take longer than its one round.
                    work[c] = max(work[c], left[a] + work[b])
                    continue
                for row in range(width):
                    term = (left[a] if shared else left[a + row]) + work[b + row]
                    work[c + row] = max(work[c + row], term)
