"""The statistics of families that have no sufficient ones: the weighted rows themselves."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import chain
from typing import NamedTuple, Self, TypeVar

import numpy as np

from engine.arrays import Codes, Floats, Ints
from engine.cpd.base import Conditional
from engine.cpd.optimising.spill import SpilledBlock
from engine.data import Batch, Layout, concatenate
from engine.kernels import counting
from engine.kernels.families import affine
from engine.threads import ordered_map
from engine.variables import configurations

R = TypeVar("R")

_MOST_MERGED = 2**16
"""The joint states of a discrete family, up to which equal rows are one with their total weight."""
_HELD_BYTES = 4 * 2**20
_BLOCK_BYTES, _BLOCK_ROWS = 2**20, (512, 8192)


class ParentInputs(NamedTuple):
    """Parents, row by row, as `engine.kernels.families.affine` takes them."""

    codes: Codes
    values: Floats
    starts: Ints

    @classmethod
    def of(cls, node: Conditional, batch: Batch) -> Self:
        codes = batch.codes[batch.layout.slots_of(node.discrete_parents)]
        values = batch.values[batch.layout.slots_of(node.continuous_parents)]
        return cls(np.ascontiguousarray(codes.T), np.ascontiguousarray(values.T), starts(node)[:-1])

    def times(self, weights: Floats) -> Floats:
        return affine.affine(*self, np.ascontiguousarray(weights))


def starts(node: Conditional) -> Ints:
    """The input at which each discrete parent's states begin, and then the continuous parents."""
    return np.cumsum([1, *(parent.size for parent in node.discrete_parents)], dtype=np.int64)


def input_count(node: Conditional) -> int:
    return int(starts(node)[-1]) + len(node.continuous_parents)


@dataclass(frozen=True, eq=False)
class Examples:
    """Weighted rows in which a node and its parents are observed, all in memory.

    parts: in the layout of the node's `members`.
    trials: (inputs, 2), how often an input alone was expected to fail and to succeed.
    """

    node: Conditional
    parts: tuple[Batch, ...] = ()
    trials: Floats | float = 0.0

    @classmethod
    def of(cls, node: Conditional, batch: Batch) -> Self:
        observed = batch.observed(node.member_names) & (batch.row_weights > 0)
        return cls(node, (batch.select(Layout(node.members)).take(observed),))

    def __add__(self, other: Self) -> Self:
        return replace(self, parts=self.parts + other.parts, trials=self.trials + other.trials)

    def __mul__(self, weight: float) -> Self:
        parts = tuple(part.weighted(part.row_weights * weight) for part in self.parts)
        return replace(self, parts=parts, trials=self.trials * weight)

    def by_block(self, function: "Callable[[Examples], R]") -> Iterator[R]:
        """`function` of each of the blocks that these add up from. There is at least one."""
        yield function(self)

    @cached_property
    def batch(self) -> Batch:
        return concatenate(self.parts) if self.parts else Layout(self.node.members).blank(0)

    @cached_property
    def weight(self) -> float:
        return self.batch.total_weight + float(np.sum(self.trials))


@dataclass(frozen=True, eq=False)
class StreamedExamples(Examples):
    """Examples whose sum takes bounded memory, as long as it is read `by_block`.

    A family of few joint states merges its equal rows. Any other moves whole blocks of rows to
    `spilled`, which come before `parts`. A block has a fixed number of rows wherever it lies, so
    no result depends on how the rows were cut into batches.
    """

    spilled: tuple[SpilledBlock, ...] = ()

    @classmethod
    def of(cls, node: Conditional, batch: Batch) -> Self:
        return super().of(node, batch)._merged()

    def __add__(self, other: Self) -> Self:
        total = replace(self, trials=self.trials + other.trials)
        for part in other._every_part():
            total = replace(total, parts=(*total.parts, part))._merged()._within_memory()
        return total

    def __mul__(self, weight: float) -> Self:
        spilled = tuple(block * weight for block in self.spilled)
        return replace(super().__mul__(weight), spilled=spilled)

    def by_block(self, function: Callable[[Examples], R]) -> Iterator[R]:
        def of_block(block: SpilledBlock | Examples) -> R:
            if isinstance(block, SpilledBlock):
                block = Examples(self.node, (block.read(),))
            return function(block)

        blocks: list[SpilledBlock | Examples] = [*self.spilled, *self._held_blocks]
        return ordered_map(of_block, blocks)

    @cached_property
    def batch(self) -> Batch:
        return Examples(self.node, tuple(self._every_part())).batch

    @cached_property
    def weight(self) -> float:
        spilled = [block.weight * block.scale for block in self.spilled]
        return sum([*spilled, *(block.weight for block in self._held_blocks)])

    def _every_part(self) -> Iterator[Batch]:
        return chain((block.read() for block in self.spilled), self.parts)

    @cached_property
    def _held_blocks(self) -> list[Examples]:
        *full, last = Examples(self.node, self.parts).batch.chunks(self._block_rows)
        blocks = [Examples(self.node, (own,)) for own in full]
        return [*blocks, Examples(self.node, (last,), self.trials)]

    @property
    def _row_bytes(self) -> int:
        return 8 + sum(2 if member.discrete else 8 for member in self.node.members)

    @property
    def _block_rows(self) -> int:
        return min(max(_BLOCK_BYTES // self._row_bytes, _BLOCK_ROWS[0]), _BLOCK_ROWS[1])

    def _merged(self) -> Self:
        members = self.node.members
        if not all(own.discrete for own in members) or configurations(members) > _MOST_MERGED:
            return self
        rows = concatenate(self.parts)
        cells = counting.locate(rows.codes, rows.layout.axes(members))
        _, firsts, which = np.unique(cells, return_index=True, return_inverse=True)
        totals = np.bincount(which, rows.row_weights).astype(np.float64, copy=False)
        return replace(self, parts=(rows.take(firsts).weighted(totals),))

    def _within_memory(self) -> Self:
        held = sum(part.rows for part in self.parts) * self._row_bytes
        if held <= (_BLOCK_BYTES if self.spilled else _HELD_BYTES):
            return self
        blocks, spilled = concatenate(self.parts).chunks(self._block_rows), list(self.spilled)
        last = next(blocks)
        for block in blocks:
            spilled.append(SpilledBlock.of(last))
            last = block
        return replace(self, parts=(last,), spilled=tuple(spilled))
