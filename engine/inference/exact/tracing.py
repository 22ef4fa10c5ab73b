"""Joint states from a compiled elimination: the most probable one, or draws from the posterior.

The program runs forwards, once for each row. Its steps are then walked backwards, each choosing,
for the cell of its result that was chosen, a state of the variable that it removed. That variable
changes fastest in its clique, so the choices for result cell c are clique cells c·k to c·k + k − 1.
"""

from collections.abc import Callable

import numpy as np

from engine.arrays import Codes, Floats, Ints
from engine.inference.exact.compiler import Elimination
from engine.kernels.exact import elimination
from engine.kernels.exact.elimination import (
    END,
    INNER,
    OUTER,
    SAFE,
    SHARED,
    SIZE,
    A,
    B,
    C,
    Program,
    _multiply_add,
)
from engine.kernels.exact.maximising import maximise

_FORWARD = (np.int64(2), np.int64(0), np.int64(1))
"""The roles of a step's operands in the kernel: C += A · B."""

Uniforms = Callable[[Ints], Floats]
"""Gives a number in (0, 1) for each draw, from the rising numbers of the rows they belong to."""


def best(plan: Elimination, logs: Floats, codes: Codes, given: Floats) -> tuple[Floats, Codes]:
    """Each row's most probable states, after their log-probability. logs: of the tables."""
    run = _Pass(plan.program, logs, codes, given, np.maximum)
    rows = np.arange(codes.shape[1])
    return run.roots.sum(0), run.traced(codes.copy(), rows, lambda logs: logs.argmax(0))


def draws(
    plan: Elimination,
    tables: Floats,
    log_tables: Callable[[], Floats],
    codes: Codes,
    given: Floats,
    origins: Ints,
    uniforms: Uniforms,
) -> tuple[Floats, Codes]:
    """Each row's log-probability, and a draw of the states of each row in `origins`."""
    run = _Pass(plan.program, tables, codes, given, np.add)
    # As in the kernel, plain numbers are exact unless a result comes near underflow.
    if in_logs := not (run.roots > SAFE).all():
        run = _Pass(plan.program, log_tables(), codes, given, np.logaddexp)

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
        self._tables = tables
        self._work = work = np.empty((program.cells, rows))
        starts = np.empty(rows, np.int64)
        elimination.load(program, self._tables, codes, given, 0, starts, work, in_logs)
        flat = work.ravel()
        if combine is np.maximum:
            maximise(program, tables, flat, rows)
        else:
            for number, step in enumerate(program.steps.tolist()):
                work[step[C] : step[C] + step[SIZE]] = -np.inf if in_logs else 0.0
                shared = bool(step[SHARED])
                left = tables if shared else flat
                _multiply_add(program, number, flat, left, flat, _FORWARD, shared, rows, in_logs)
        self.roots: Floats = work[program.roots]

    def _operands(self, step: list[int], cells: Ints) -> tuple[Ints, Ints]:
        """The addresses in A and in B of some cells of the step's clique."""
        if cells.size > _clique_size(step):
            a, b = self._operands(step, np.arange(_clique_size(step)))
            return a[cells], b[cells]
        offsets = self._program.offsets
        outer, inner = np.divmod(cells, step[END] - step[INNER])
        both = offsets[step[OUTER] :].take(outer, 0) + offsets[step[INNER] :].take(inner, 0)
        return both[..., 0] + np.int64(step[A]), both[..., 1] + np.int64(step[B])

    def traced(self, codes: Codes, origins: Ints, choose: Callable[[Floats], Ints]) -> Codes:
        """Fills `codes`, whose column i follows the row `origins[i]`."""
        chosen = {int(root): np.zeros(len(origins), np.int64) for root in self._program.roots}
        work, rows, each = self._work.ravel(), self._work.shape[1], np.arange(len(origins))
        for step in self._program.steps[::-1].tolist():
            choices = _clique_size(step) // step[SIZE]
            a, b = self._operands(step, chosen.pop(step[C]) * choices + np.arange(choices)[:, None])
            at: Ints | slice = slice(None)
            if choices > 1:
                left = self._tables[a] if step[SHARED] else work[a * rows + origins]
                at = choose(self._times(left, work[b * rows + origins])) * len(origins) + each
            chosen[step[B]] = b.ravel()[at] - step[B]
            if not step[SHARED]:
                chosen[step[A]] = a.ravel()[at] - step[A]
        for address, _, slot in self._program.indicators.tolist():
            if slot >= 0:
                np.copyto(codes[slot], chosen[address], "unsafe", codes[slot] < 0)
        return codes


def _clique_size(step: list[int]) -> int:
    return (step[INNER] - step[OUTER]) * (step[END] - step[INNER])
