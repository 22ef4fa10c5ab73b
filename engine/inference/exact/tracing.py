"""Joint states from a compiled elimination: the most probable one, or draws from the posterior.

The program runs forwards, once for each row. Its steps are then walked backwards, each choosing,
for the cell of its result that was chosen, a state of the variable that it removed. That variable
changes fastest in its clique, so the choices for result cell c are clique cells c·k to c·k + k − 1.
"""

from collections.abc import Callable

import numpy as np

from engine.arrays import Codes, Floats, Ints
from engine.inference.exact.compiler import Elimination
from engine.kernels import elimination
from engine.kernels.elimination import END, INNER, OUTER, SAFE, SHARED, SIZE, A, B, C, Program

MOST_COST = 2**25
"""Of a plan that can be traced: the cells of a clique are listed."""

Uniforms = Callable[[Ints], Floats]
"""Gives a number in (0, 1) for each draw, from the rising numbers of the rows they belong to."""


def best(plan: Elimination, tables: Floats, codes: Codes, given: Floats) -> tuple[Floats, Codes]:
    """Each row's most probable states, after their log-probability."""
    run = _Pass(plan.program, tables, codes, given, np.maximum)
    rows = np.arange(codes.shape[1])
    return run.roots.sum(0), run.traced(codes.copy(), rows, lambda logs: logs.argmax(0))


def draws(
    plan: Elimination,
    tables: Floats,
    codes: Codes,
    given: Floats,
    origins: Ints,
    uniforms: Uniforms,
) -> tuple[Floats, Codes]:
    """Each row's log-probability, and a draw of the states of each row in `origins`."""
    run = _Pass(plan.program, tables, codes, given, np.add)
    # As in the kernel, plain numbers are exact unless a result comes near underflow.
    if in_logs := not (run.roots > SAFE).all():
        run = _Pass(plan.program, tables, codes, given, np.logaddexp)

    def choose(terms: Floats) -> Ints:
        if in_logs:
            with np.errstate(invalid="ignore"):
                terms = np.exp(terms - terms.max(0))
        uncertain = np.flatnonzero((terms > 0).sum(0) > 1)
        fractions = np.full(len(origins), 0.5)
        fractions[uncertain] = uniforms(origins[uncertain])
        sums = terms.cumsum(0)
        return (sums[:-1] <= fractions * sums[-1]).sum(0)

    log_p = (run.roots if in_logs else np.log(run.roots)).sum(0)
    return log_p, run.traced(codes.take(origins, 1), origins, choose)


class _Pass:
    """The forward pass. `combine` removes a variable; unless it is `np.add`, all is in logarithms.

    roots: (R, N), the factors of each row's result.
    """

    def __init__(
        self, program: Program, tables: Floats, codes: Codes, given: Floats, combine: np.ufunc
    ) -> None:
        self._program, rows, in_logs = program, codes.shape[1], combine is not np.add
        self._times: np.ufunc = np.add if in_logs else np.multiply
        with np.errstate(divide="ignore"):
            self._tables = np.log(tables) if in_logs else tables
        self._work = work = np.empty((program.cells, rows))
        starts = np.empty(rows, np.int64)
        elimination.load(program, self._tables, codes, given, 0, starts, work, in_logs)
        for step in program.steps.tolist():
            a, b = self._operands(step)
            terms = work[b]
            self._times(terms, self._tables[a, None] if step[SHARED] else work[a], out=terms)
            result = work[step[C] : step[C] + step[SIZE]]
            combine.reduce(terms.reshape(step[SIZE], -1, rows), 1, out=result)
        self.roots: Floats = work[program.roots]

    def _operands(self, step: list[int]) -> tuple[Ints, Ints]:
        """The addresses in A and in B of every cell of the step's clique."""
        offsets = self._program.offsets
        outer = offsets[step[OUTER] : step[INNER]].astype(np.int64)
        inner = offsets[step[INNER] : step[END]]
        a, b = ((step[A + at] + outer[:, at, None] + inner[:, at]).ravel() for at in (0, 1))
        return a, b

    def traced(self, codes: Codes, origins: Ints, choose: Callable[[Floats], Ints]) -> Codes:
        """Fills `codes`, whose column i follows the row `origins[i]`."""
        chosen = {int(root): np.zeros(len(origins), np.int64) for root in self._program.roots}
        work, rows = self._work.ravel(), self._work.shape[1]
        for step in self._program.steps[::-1].tolist():
            a, b = self._operands(step)
            choices = len(a) // step[SIZE]
            cells = chosen.pop(step[C]) * choices
            if choices > 1:
                each = cells + np.arange(choices)[:, None]
                left = self._tables[a][each] if step[SHARED] else work[(a * rows)[each] + origins]
                cells += choose(self._times(left, work[(b * rows)[each] + origins]))
            chosen[step[B]] = (b - step[B])[cells]
            if not step[SHARED]:
                chosen[step[A]] = (a - step[A])[cells]
        for address, _, slot in self._program.indicators.tolist():
            if slot >= 0:
                np.copyto(codes[slot], chosen[address], "unsafe", codes[slot] < 0)
        return codes
