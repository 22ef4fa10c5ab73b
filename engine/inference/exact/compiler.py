"""Compiles variable elimination into the flat program that `engine.kernels.elimination` runs.

The size of everything is known, and checked, before any large array is made.
"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from itertools import accumulate

import numpy as np

from engine.arrays import Codes, Floats, Ints
from engine.cost import Cost, afford
from engine.inference.exact.ordering import candidate_trees, too_wide
from engine.inference.rates import NS, TOO_WIDE
from engine.kernels import elimination
from engine.kernels.contraction_tree import STEPS_PER_CELL, Tree
from engine.kernels.elimination import Program
from engine.kernels.elimination_program import PLAIN, SHARED, WATCHED, Factors, Sizes, write_program
from engine.kernels.lanes import LANES
from engine.variables import Variable, configurations

BYTES_PER_CELL = 16
"""A value and its derivative."""

_MOST_CELLS = 2**32 - 1
"""Whatever the memory limit, since offsets have 32 bits."""

_HOPELESS = 4
"""If one run of annealing leaves so many times the cells allowed, no other is tried."""

_BLOCK_BYTES = 16 * 2**20
_NO_COUNTS = np.empty(0)
_NO_OFFSETS = np.empty((0, 3), np.uint32)


@dataclass(frozen=True, eq=False)
class Elimination:
    """cost: multiplications for each row in the forward pass. widest: the largest clique.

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
        if len(rows := np.flatnonzero(np.isnan(log_p))):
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
    hidden: Sequence[Variable],
    slots: Mapping[str, int],
    tables: Sequence[tuple[int, Sequence[Variable]]],
    given: Sequence[Sequence[Variable]],
    watch_given: bool,
    targets: Sequence[Variable],
    most_cells: int,
    passes: int = 1,
    reusable: bool = False,
) -> Elimination:
    """Sum `hidden` out of a product of factors.

    slots: the row of `codes` of each variable that has one; a hidden one's may hold evidence.
    tables: each shared table's address and variables. given: the scopes of the caller's factors.
    The watched cells are those of the given factors if `watch_given`, then the targets' states.
    passes: about how many are expected, which decides how long a good order is sought.
    reusable: as in `afford`.
    """
    most_cells, names = min(most_cells, _MOST_CELLS), [variable.name for variable in hidden]
    ids = {name: at for at, name in enumerate(names)}
    wanted = [ids[target.name] for target in targets]
    factors = _factors(hidden, ids, slots, tables, given, watch_given, wanted)
    count = len(factors.kinds)
    arrays = steps, slices, axes, roots = (
        np.empty((count + len(hidden), 9), np.int64),
        np.empty((count, 6), np.int64),
        np.empty((len(factors.members), 2), np.int64),
        np.empty(count, np.int64),
    )

    def rank(found: tuple[Tree, Sizes]) -> tuple[int, int]:
        sizes = found[1]
        return max(sizes.cells - 1, most_cells), sizes.cost + STEPS_PER_CELL * sizes.cells

    best = None
    for tree in candidate_trees(factors, names, most_cells, passes, reusable):
        found, annealed = (tree, write_program(factors, tree, *arrays, _NO_OFFSETS)), bool(best)
        best = min(best or found, found, key=rank)
        if annealed and best[1].cells > _HOPELESS * most_cells:
            break
    assert best is not None
    tree, sizes = best
    if (cells := sizes.cells - 1) > most_cells:  # The constant 1 is not counted.
        clique = _clique(tree, sizes.widest_node)
        raise too_wide([names[each] for each in clique], cells, most_cells)

    addresses = factors.addresses[len(given) : len(given) + len(hidden)]
    watched = [range(_given_cells(given) if watch_given else 0)]
    watched += [range(addresses[at], addresses[at] + hidden[at].size) for at in wanted]
    held = 12 * sizes.offsets + 16 * sum(map(len, watched))
    afford(Cost(held * NS, held), TOO_WIDE, reusable)
    offsets = np.zeros((sizes.offsets, 3), np.uint32)
    write_program(factors, tree, *arrays, offsets)
    # The constant 1 is the evidence on a variable that has one state and is never observed.
    indicators = np.empty((len(hidden) + 1, 3), np.int64)
    indicators[:-1, 0], indicators[-1] = addresses, (factors.one, 1, -1)
    indicators[:-1, 1], indicators[:-1, 2] = (
        factors.sizes[: len(hidden)],
        factors.slots[: len(hidden)],
    )
    program = Program(
        steps=steps[: sizes.steps].copy(),
        offsets=offsets,
        indicators=indicators,
        slices=slices[: sizes.slices].copy(),
        axes=axes[: sizes.axes].copy(),
        roots=roots[: sizes.roots].copy(),
        watched=np.concatenate([np.arange(each.start, each.stop) for each in watched]),
        cells=sizes.cells,
    )
    return Elimination(
        program, sizes.cost + sizes.cells, sizes.widest, sizes.longest_sum, sizes.terms
    )


def _given_cells(given: Sequence[Sequence[Variable]]) -> int:
    return sum(map(configurations, given))


def _clique(tree: Tree, node: int) -> list[int]:
    children = (child for child in tree.children[node] if child >= 0)
    return sorted({int(each) for c in children for each in tree.scopes[c, : tree.widths[c]]})


def _factors(
    hidden: Sequence[Variable],
    hidden_ids: Mapping[str, int],
    slots: Mapping[str, int],
    tables: Sequence[tuple[int, Sequence[Variable]]],
    given: Sequence[Sequence[Variable]],
    watch_given: bool,
    targets: Sequence[int],
) -> Factors:
    """The given factors, each hidden variable's evidence, and then the tables."""
    scopes = [*given, *zip(hidden), *[variables for _, variables in tables]]
    members = [variable for scope in scopes for variable in scope]
    observed = {v.name: v for v in members if v.name not in hidden_ids}
    ids = {**hidden_ids, **{name: at for at, name in enumerate(observed, len(hidden))}}
    sizes = [len(variable.states) for variable in (*hidden, *observed.values())]
    *own, one = accumulate([*map(configurations, given), *sizes[: len(hidden)]], initial=0)
    kinds = [WATCHED if watch_given else PLAIN] * len(given) + [PLAIN] * len(hidden)
    for target in targets:
        kinds[len(given) + target] = WATCHED
    return Factors(
        starts=_ints([*accumulate(map(len, scopes), initial=0)]),
        members=_ints([ids[variable.name] for variable in members]),
        addresses=_ints(own + [address for address, _ in tables]),
        kinds=_ints(kinds + [SHARED] * len(tables)),
        sizes=_ints(sizes),
        slots=_ints([slots.get(name, -1) for name in ids]),
        hidden=len(hidden),
        one=one,
    )


def _ints(numbers: Sequence[int]) -> Ints:
    return np.array(numbers, np.int64)
