"""Compiles variable elimination into the flat program that `engine.kernels.exact.elimination` runs.

The size of everything is known, and checked, before any large array is made.
"""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from itertools import accumulate, chain, count, repeat

import numpy as np

from engine.arrays import Codes, Floats, Ints
from engine.cost import Cost, afford
from engine.inference.exact.ordering import candidate_trees, too_wide
from engine.inference.rates import NS, TOO_WIDE
from engine.kernels.exact import elimination
from engine.kernels.exact.contraction_tree import NONE, STEPS_PER_CELL, Tree
from engine.kernels.exact.elimination import Program
from engine.kernels.exact.elimination_program import PLAIN, SHARED, WATCHED, Factors, write_program
from engine.kernels.lanes import LANES
from engine.variables import Variable, configurations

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


@dataclass(frozen=True, eq=False)
class Elimination:
    """A compiled variable elimination, which runs over any number of rows.

    cost: multiplications for each row in the forward pass. widest: the largest clique.

    longest_sum, terms: the terms of the longest sum, and of one sum of each step together.
    """

    program: Program
    cost: int
    widest: int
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
    hidden: Sequence[str],
    variables: Mapping[str, Variable],
    slots: Mapping[str, int],
    tables: Mapping[int, Sequence[str]],
    given: Sequence[Sequence[Variable]],
    watch_given: bool,
    targets: Sequence[str],
    most_cells: int,
    passes: int = 1,
    reusable: bool = False,
) -> Elimination:
    """Sum `hidden` out of a product of factors.

    slots: the row of `codes` of each variable that has one; a hidden one's may hold evidence.
    tables: by address, each shared table's variables. given: the scopes of the caller's factors.
    The watched cells are those of the given factors if `watch_given`, then the targets' states.
    passes: about how many are expected, which decides how long a good order is sought.
    reusable: as in `afford`.
    """
    most_cells = min(most_cells, _MOST_CELLS)
    factors, watched = _factors(hidden, variables, slots, tables, given, watch_given, targets)

    def rank(draft: _Draft) -> tuple[int, int]:
        return max(draft.cells, most_cells), draft.sizes.cost + STEPS_PER_CELL * draft.cells

    trees = iter(candidate_trees(factors, hidden, most_cells, passes, reusable))
    best = _Draft(factors, next(trees), _USUAL_OFFSETS)
    for tree in trees:
        best = min(best, _Draft(factors, tree, 0), key=rank)
        if best.cells > _HOPELESS * most_cells:
            break
    if best.cells > most_cells:
        raise too_wide([hidden[each] for each in best.widest_clique()], best.cells, most_cells)
    sizes = best.sizes
    held = 12 * sizes.offsets + 16 * sum(map(len, watched))
    afford(Cost(held * NS, held), TOO_WIDE, reusable)
    program = best.program(np.concatenate([np.arange(r.start, r.stop) for r in watched]))
    cost = sizes.cost + sizes.cells
    return Elimination(program, cost, sizes.widest, sizes.longest_sum, sizes.terms)


class _Draft:
    """A tree's program and its sizes, with only the first `room` of its offsets."""

    def __init__(self, factors: Factors, tree: Tree, room: int) -> None:
        self._factors, self._tree, leaves = factors, tree, len(factors.kinds)
        self._arrays = (
            np.empty((leaves + factors.hidden, 9), np.int64),
            np.empty((factors.hidden + 1, 3), np.int64),
            np.empty((leaves, 6), np.int64),
            np.empty((len(factors.members), 2), np.int64),
            np.empty(leaves, np.int64),
        )
        self._offsets = np.zeros((room, 3), np.uint32)
        self.sizes = write_program(factors, tree, *self._arrays, self._offsets)
        self.cells = self.sizes.cells - 1
        """The constant 1 is not counted."""

    def widest_clique(self) -> list[int]:
        children, scopes, widths = self._tree
        operands = (child for child in children[self.sizes.widest_node] if child != NONE)
        return sorted({int(each) for child in operands for each in scopes[child, : widths[child]]})

    def program(self, watched: Ints) -> Program:
        sizes, (steps, indicators, slices, axes, roots) = self.sizes, self._arrays
        if sizes.offsets <= len(self._offsets):
            offsets = self._offsets[: sizes.offsets].copy()
        else:
            offsets = np.zeros((sizes.offsets, 3), np.uint32)
            write_program(self._factors, self._tree, *self._arrays, offsets)
        return Program(
            steps[: sizes.steps].copy(),
            offsets,
            indicators,
            slices[: sizes.slices].copy(),
            axes[: sizes.axes].copy(),
            roots[: sizes.roots].copy(),
            watched,
            sizes.cells,
        )


def _factors(
    hidden: Sequence[str],
    variables: Mapping[str, Variable],
    slots: Mapping[str, int],
    tables: Mapping[int, Sequence[str]],
    given: Sequence[Sequence[Variable]],
    watch_given: bool,
    targets: Sequence[str],
) -> tuple[Factors, list[range]]:
    """The given factors, each hidden variable's evidence and the tables; and the watched cells."""
    scopes = [*([v.name for v in scope] for scope in given), *zip(hidden), *tables.values()]
    members = [*chain.from_iterable(scopes)]
    ids = dict(zip(dict.fromkeys([*hidden, *members]), count()))
    sizes = [len(variables[name].states) for name in ids]
    own = [*accumulate([*map(configurations, given), *sizes[: len(hidden)]], initial=0)]
    kinds = [WATCHED if watch_given else PLAIN] * len(given)
    kinds += [PLAIN] * len(hidden) + [SHARED] * len(tables)
    watched = [range(own[len(given)] if watch_given else 0)]
    for evidence in (len(given) + ids[name] for name in targets):
        kinds[evidence] = WATCHED
        watched.append(range(own[evidence], own[evidence + 1]))
    factors = Factors(
        starts=_ints(accumulate(map(len, scopes), initial=0)),
        members=_ints(map(ids.__getitem__, members)),
        addresses=_ints([*own[:-1], *tables]),
        kinds=_ints(kinds),
        sizes=_ints(sizes),
        slots=_ints(map(slots.get, ids, repeat(-1))),
        hidden=len(hidden),
        evidence=len(given),
        one=own[-1],
    )
    return factors, watched


def _ints(numbers: Iterable[int]) -> Ints:
    return np.fromiter(numbers, np.int64)
