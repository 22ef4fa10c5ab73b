"""Compiles variable elimination into the flat program that `engine.kernels.exact.elimination` runs.

The size of everything is known, and checked, before any large array is made.
"""

from collections.abc import Callable
from dataclasses import dataclass
from operator import attrgetter

import numpy as np

from engine.arrays import Codes, Floats
from engine.cost import Cost, afford, checkpoint
from engine.inference.exact.numbering import Product
from engine.inference.exact.ordering import candidate_trees, cheap_program, too_wide
from engine.inference.rates import NS, TOO_WIDE
from engine.kernels.exact import elimination
from engine.kernels.exact.contraction_tree import NONE, STEPS_PER_CELL, Tree
from engine.kernels.exact.elimination import Program
from engine.kernels.exact.elimination_program import write_program
from engine.kernels.lanes import LANES

BYTES_PER_CELL = 16
"""A value and its derivative."""

_MOST_CELLS = 2**32 - 1
"""Whatever the memory limit, since offsets have 32 bits."""

_HOPELESS = 4
"""If one run of annealing leaves so many times the cells allowed, no other is tried."""

_USUAL_OFFSETS = 4096
"""A program with no more is written as it is measured."""

_BLOCK_BYTES = 16 * 2**20
_NO_COUNTS = np.empty(0)
_BYTES = attrgetter("nbytes")


@dataclass(frozen=True, eq=False)
class Elimination:
    """A compiled variable elimination, which runs over any number of rows.

    cost: multiplications for each row in the forward pass.
    longest_sum, terms: the terms of the longest sum, and of one sum of each step together.
    """

    program: Program
    cost: int
    longest_sum: int
    terms: int

    def run(
        self,
        tables: Floats,
        codes: Codes,
        given: Floats,
        weights: Floats,
        counts: Floats | None = None,
        log_tables: Callable[[], Floats] | None = None,
        slopes: bool = False,
    ) -> tuple[Floats, Floats]:
        """As `elimination.run`, with rows too improbable for floating point done in logarithms.

        log_tables: gives those of `tables`, where some entries may have underflowed to zero.
        """
        counts, lanes = _NO_COUNTS if counts is None else counts, self._lanes(len(weights))
        log_p, posterior = elimination.run(
            self.program, tables, codes, given, weights, counts, lanes, False, slopes
        )
        if len(rows := np.isnan(log_p).nonzero()[0]):
            with np.errstate(divide="ignore"):
                logs = log_tables() if log_tables else np.log(tables)
            log_p[rows], posterior[:, rows] = self.run_in_logs(
                logs, codes.take(rows, 1), given.take(rows, 1), weights[rows], counts, slopes
            )
        return log_p, posterior

    def run_in_logs(
        self,
        log_tables: Floats,
        codes: Codes,
        given: Floats,
        weights: Floats,
        counts: Floats = _NO_COUNTS,
        slopes: bool = False,
    ) -> tuple[Floats, Floats]:
        """Slower than `run`, but nothing underflows."""
        rows, counting = len(weights), len(counts) > 0
        afford(Cost(self.seconds(rows, counting, 1.0), self.bytes(rows, counting)), TOO_WIDE)
        lanes = self._lanes(rows)
        return elimination.run(
            self.program, log_tables, codes, given, weights, counts, lanes, True, slopes
        )

    @property
    def nbytes(self) -> int:
        *arrays, _ = self.program
        return sum(map(_BYTES, arrays))

    def seconds(self, rows: int, counting: bool, in_logs: float) -> float:
        """in_logs: the share of rows in logarithms. A block of others costs about one row."""
        passes = 3 if counting or len(self.program.watched) else 1
        blocks = -(-rows // self._lanes(rows))
        return passes * self.cost * (2.5 * blocks + (0.15 + 15 * in_logs) * rows) * NS

    def bytes(self, rows: int, counting: bool) -> int:
        arrays = 2 if counting or len(self.program.watched) else 1
        return 8 * arrays * self.program.cells * self._lanes(rows)

    def _lanes(self, rows: int) -> int:
        return max(min(_BLOCK_BYTES // (BYTES_PER_CELL * self.program.cells + 1), LANES, rows), 1)


def compile_elimination(
    product: Product, most_cells: int, passes: int = 1, reusable: bool = False
) -> Elimination:
    """Sum the hidden variables out of a product of factors.

    passes: about how many are expected, which decides how long a good order is sought.
    reusable: as in `afford`.
    """
    most_cells, factors, watched = min(most_cells, _MOST_CELLS), product.factors, product.watched
    checkpoint()
    cheap = cheap_program(factors, watched, most_cells, passes, _USUAL_OFFSETS)
    if cheap and cheap[0].cells <= most_cells and cheap[1].offsets <= _USUAL_OFFSETS:
        (program, sizes), tree = cheap, None
    else:
        best = _best_draft(product, most_cells, passes, reusable)
        program, sizes, tree = best.program, best.sizes, best.tree
    held = 12 * sizes.offsets + 16 * len(watched)
    afford(Cost(held * NS, held), TOO_WIDE, reusable)
    if tree and len(program.offsets) < sizes.offsets:
        program, _ = write_program(factors, tree, watched, sizes.offsets)
    else:  # A plan is kept, and should not hold on to the room that was to spare.
        program = Program(program.steps, program.offsets.copy(), *program[2:])
    cost = sizes.cost + program.cells
    return Elimination(program, cost, sizes.longest_sum, sizes.terms)


def _best_draft(product: Product, most_cells: int, passes: int, reusable: bool) -> "_Draft":
    def rank(draft: _Draft) -> tuple[int, int]:
        return max(draft.cells, most_cells), draft.sizes.cost + STEPS_PER_CELL * draft.cells

    trees = iter(candidate_trees(product.factors, product.name_of, most_cells, passes, reusable))
    best = _Draft(product, next(trees), _USUAL_OFFSETS)
    for tree in trees:
        best = min(best, _Draft(product, tree, 0), key=rank)
        if best.cells > _HOPELESS * most_cells:
            break
    if best.cells > most_cells:
        raise too_wide([*map(product.name_of, best.widest_clique())], best.cells, most_cells)
    return best


class _Draft:
    """A tree's program and its sizes, with only the first `room` of its offsets."""

    def __init__(self, product: Product, tree: Tree, room: int) -> None:
        self.tree = tree
        self.program, self.sizes = write_program(product.factors, tree, product.watched, room)
        self.cells = self.program.cells - 1
        """The constant 1 is not counted."""

    def widest_clique(self) -> list[int]:
        children, scopes, widths = self.tree
        operands = (child for child in children[self.sizes.widest_node] if child != NONE)
        return sorted({int(each) for child in operands for each in scopes[child, : widths[child]]})
