"""Joint states from a compiled elimination: the most probable one, or draws from the posterior.

The program runs forwards in logarithms. Its steps are then walked backwards, each choosing, for
the cell of its result that was chosen, a state of the variable that it removed. That variable
changes fastest in its clique, so the choices for result cell c are clique cells c·k to c·k + k − 1.
"""

from collections.abc import Callable

import numpy as np

from engine.arrays import Codes, Floats, Ints
from engine.inference.exact.compiler import Elimination
from engine.kernels import elimination
from engine.kernels.elimination import END, INNER, OUTER, SHARED, SIZE, A, B, C, Program

MOST_COST = 2**25
"""Of a plan that can be traced: the cells of a clique are listed."""


def best(plan: Elimination, tables: Floats, codes: Codes, given: Floats) -> tuple[Floats, Codes]:
    run = _Pass(plan.program, tables, codes, given, np.maximum)
    lanes = np.arange(codes.shape[1])
    return run.log_p, run.traced(codes.copy(), lanes, lambda logs: logs.argmax(0))


def draws(
    plan: Elimination,
    tables: Floats,
    codes: Codes,
    given: Floats,
    count: int,
    rng: np.random.Generator,
) -> Codes:
    """`codes` holds one row."""

    def choose(logs: Floats) -> Ints:
        sums = np.exp(logs - logs.max(0)).cumsum(0)
        return (sums <= rng.random(count) * sums[-1]).sum(0)

    run = _Pass(plan.program, tables, codes, given, np.logaddexp)
    return run.traced(codes.repeat(count, 1), np.zeros(count, np.int64), choose)


class _Pass:
    def __init__(
        self, program: Program, tables: Floats, codes: Codes, given: Floats, combine: np.ufunc
    ) -> None:
        self._program, rows = program, codes.shape[1]
        with np.errstate(divide="ignore"):
            self._tables = np.log(tables)
        self._work = work = np.empty((program.cells, rows))
        starts = np.empty(rows, np.int64)
        elimination.load(program, self._tables, codes, given, 0, starts, work, True)
        for step in program.steps:
            a, b = self._operands(step, np.arange(_clique_size(step)))
            logs = (self._tables[a, None] if step[SHARED] else work[a]) + work[b]
            work[step[C] : step[C] + step[SIZE]] = combine.reduce(
                logs.reshape(step[SIZE], -1, rows), 1
            )
        self.log_p: Floats = work[program.roots].sum(0)

    def _operands(self, step: Ints, cells: Ints) -> tuple[Ints, Ints]:
        outer, inner = np.divmod(cells, step[END] - step[INNER])
        offsets = self._program.offsets
        a, b = (
            offsets[step[OUTER] + outer, at] + offsets[step[INNER] + inner, at] for at in (0, 1)
        )
        return step[A] + a.astype(np.int64), step[B] + b.astype(np.int64)

    def traced(self, codes: Codes, lanes: Ints, choose: Callable[[Floats], Ints]) -> Codes:
        """Fills `codes`, whose column i follows the row `lanes[i]`."""
        chosen = {int(root): np.zeros(len(lanes), np.int64) for root in self._program.roots}
        work, each = self._work, np.arange(len(lanes))
        indicators = {int(address): slot for address, _, slot in self._program.indicators}
        for step in self._program.steps[::-1]:
            choices = _clique_size(step) // step[SIZE]
            a, b = self._operands(step, chosen.pop(step[C]) * choices + np.arange(choices)[:, None])
            at = choose((self._tables[a] if step[SHARED] else work[a, lanes]) + work[b, lanes])
            chosen[step[B]] = b[at, each] - step[B]
            if not step[SHARED]:
                chosen[step[A]] = a[at, each] - step[A]
        for address, slot in indicators.items():
            if slot >= 0:
                np.copyto(codes[slot], chosen[address], "unsafe", codes[slot] < 0)
        return codes


def _clique_size(step: Ints) -> int:
    return int((step[INNER] - step[OUTER]) * (step[END] - step[INNER]))
