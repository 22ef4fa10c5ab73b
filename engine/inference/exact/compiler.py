"""Compiles variable elimination into the flat program that `engine.kernels.elimination` runs.

The size of everything is known, and checked, before any array is made.
"""

import math
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from engine.arrays import Codes, Floats
from engine.cost import Cost, afford, checkpoint
from engine.inference.exact.ordering import elimination_order, too_wide
from engine.inference.rates import NS, TOO_WIDE
from engine.kernels import elimination
from engine.kernels.elimination import Program
from engine.kernels.lanes import LANES
from engine.variables import Variable, configurations, strides

BYTES_PER_CELL = 16
"""A value and its derivative."""

_INNER_CELLS = 512
_BLOCK_BYTES = 16 * 2**20
_NO_COUNTS = np.empty(0)


class _Operand(NamedTuple):
    """A factor: where it starts, and its stride along each hidden variable."""

    address: int
    strides: dict[int, int]
    shared: bool = False
    watched: bool = False


@dataclass(frozen=True, eq=False)
class Elimination:
    """cost: multiplications for each row in the forward pass. widest: the largest clique."""

    program: Program
    cost: int
    widest: int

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
    watched_given: Collection[int],
    targets: Sequence[Variable],
    most_cells: int,
    reusable: bool = False,
) -> Elimination:
    """Sum `hidden` out of a product of factors.

    slots: the row of `codes` of each variable that has one; a hidden one's may hold evidence.
    tables: each shared table's address and variables. given: the scopes of the caller's factors.
    The watched cells are those of the given factors in `watched_given`, then the targets' states.
    reusable: as in `afford`.
    """
    builder = _Builder(hidden)
    factors = [builder.leaf(scope, at in watched_given) for at, scope in enumerate(given)]
    watched = [builder.cells_of(factor) for factor in factors if factor.watched]
    wanted = {target.name for target in targets}
    indicators = {v.name: builder.leaf([v], v.name in wanted) for v in hidden}
    watched += [builder.cells_of(indicators[v.name]) for v in targets]
    factors += indicators.values()
    factors += [builder.table(address, variables, slots) for address, variables in tables]

    names = [variable.name for variable in builder.variables]
    order = elimination_order(names, builder.sizes, [list(f.strides) for f in factors], most_cells)
    roots = builder.eliminate(factors, order)
    if builder.cells > most_cells:
        raise too_wide([names[each] for each in builder.widest], builder.cells, most_cells)
    held = 12 * builder.offsets + 16 * sum(map(len, watched))
    afford(Cost(held * NS, held), TOO_WIDE, reusable)

    def array(rows: Sequence[object], *shape: int) -> np.typing.NDArray[np.int64]:
        return np.array(rows, np.int64).reshape(-1, *shape)

    evidence = [(indicators[v.name].address, v.size, slots.get(v.name, -1)) for v in hidden]
    program = Program(
        steps=array(builder.steps, 9),
        offsets=elimination.expand(
            array(builder.dimensions, 4), array(builder.spans, 2), builder.offsets
        ),
        indicators=array(evidence, 3),
        slices=array(builder.slices, 6),
        axes=array(builder.axes, 2),
        roots=array(roots),
        watched=np.concatenate([array([]), *(np.arange(r.start, r.stop) for r in watched)]),
        cells=builder.cells,
    )
    widest = math.prod(builder.sizes[each] for each in builder.widest)
    return Elimination(program, builder.cost + builder.cells, widest)


class _Builder:
    def __init__(self, hidden: Sequence[Variable]) -> None:
        self._hidden = {variable.name for variable in hidden}
        # A variable with one state links nothing.
        self.variables = [variable for variable in hidden if variable.size > 1]
        self._ids = {variable.name: at for at, variable in enumerate(self.variables)}
        self.sizes = [variable.size for variable in self.variables]
        self.cells = self.offsets = self.cost = 0
        self.widest: Sequence[int] = ()
        self.steps: list[tuple[int, ...]] = []
        self.slices: list[tuple[int, ...]] = []
        self.axes: list[tuple[int, int]] = []
        self.dimensions: list[tuple[int, ...]] = []
        self.spans: list[tuple[int, int]] = []

    def leaf(self, scope: Sequence[Variable], watched: bool = False) -> _Operand:
        address, self.cells = self.cells, self.cells + configurations(scope)
        return _Operand(address, self._strides(scope), watched=watched)

    def cells_of(self, factor: _Operand) -> range:
        return range(factor.address, factor.address + self._size(factor.strides))

    def table(
        self, address: int, variables: Sequence[Variable], slots: Mapping[str, int]
    ) -> _Operand:
        """The table itself if all its variables are hidden, or else each row's slice of it."""
        whole = _Operand(address, self._strides(variables), shared=True)
        observed = [
            (slots[variable.name], stride)
            for variable, stride in zip(variables, strides(variables), strict=True)
            if variable.name not in self._hidden
        ]
        if whole.strides and not observed:
            return whole
        part = self.leaf([self.variables[each] for each in whole.strides])
        begin = self._span(list(whole.strides), [whole, part, part])
        axes = (len(self.axes), len(self.axes) + len(observed))
        self.slices.append((part.address, address, begin, self.offsets, *axes))
        self.axes += observed
        return part

    def eliminate(self, factors: Sequence[_Operand], order: Sequence[int]) -> list[int]:
        """Bucket elimination, two factors at a time. Returns the addresses of the scalars left."""
        turn = {variable: at for at, variable in enumerate(order)}
        buckets: list[list[_Operand]] = [[] for _ in range(len(order) + 1)]

        def file(factor: _Operand) -> None:
            buckets[min(map(turn.__getitem__, factor.strides), default=-1)].append(factor)

        for factor in factors:
            file(factor)
        for variable, bucket in zip(order, buckets, strict=False):
            checkpoint()
            # The variable's own evidence sorts first, so the product always differs between rows.
            bucket.sort(key=lambda f: (self._size(f.strides), f.shared, f.watched))
            product = bucket[0]
            for factor in bucket[1:]:
                scope = sorted(product.strides | factor.strides, key=turn.__getitem__, reverse=True)
                kept = scope[:-1] if factor is bucket[-1] else scope
                product = self._step(factor, product, scope, kept)
            assert variable not in product.strides
            file(product)
        return [factor.address for factor in buckets[-1]]

    def _step(self, a: _Operand, b: _Operand, scope: list[int], kept: list[int]) -> _Operand:
        c = self.leaf([self.variables[each] for each in kept], a.watched or b.watched)
        cut = 0
        while cut < len(scope) - 1 and self._size(scope[cut:]) > _INNER_CELLS:
            cut += 1
        outer, inner = self._span(scope[:cut], [a, b, c]), self._span(scope[cut:], [a, b, c])
        addresses = (a.address, b.address, c.address)
        self.steps.append(
            (a.shared, *addresses, self._size(kept), outer, inner, self.offsets, c.watched)
        )
        self.cost += self._size(scope)
        self.widest = max(self.widest, scope, key=self._size)
        return c

    def _span(self, scope: Sequence[int], operands: Sequence[_Operand]) -> int:
        """Reserve the offsets of every cell of `scope`, and return where they begin."""
        self.spans.append((len(self.dimensions), len(self.dimensions) + len(scope)))
        self.dimensions += [
            (self.sizes[each], *(operand.strides.get(each, 0) for operand in operands))
            for each in scope
        ]
        begin, self.offsets = self.offsets, self.offsets + self._size(scope)
        return begin

    def _strides(self, variables: Sequence[Variable]) -> dict[int, int]:
        pairs = zip(variables, strides(variables), strict=True)
        return {self._ids[v.name]: stride for v, stride in pairs if v.name in self._ids}

    def _size(self, scope: Collection[int]) -> int:
        return math.prod(map(self.sizes.__getitem__, scope))
