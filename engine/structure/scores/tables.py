"""Counting for the families of discrete nodes. `engine.kernels.cells` defines a table's fit."""

import math
from collections.abc import Iterator
from functools import cached_property
from typing import ClassVar

import numpy as np
from numpy.typing import NDArray

from engine.arrays import Flags, Floats, Ints
from engine.kernels.bitsets import Words, count_slots, fit_with_bitsets, pack_rows
from engine.kernels.cells import Rows, fit_with_columns, fit_without_parents, group_rows, table_fit
from engine.kernels.histograms import fit_with_histograms
from engine.structure.constraints import Family
from engine.structure.scores.base import Score, Suits
from engine.structure.scores.cell_sums import CellSums
from engine.structure.scores.sample import Sample
from engine.structure.subsets import members_of, products, with_gap

_MOST_PACKED_STATES = 32
"""Past this a column's slots cost more than a histogram of its codes."""
_MOST_DENSE_CELLS = 2**20


class TableScore(Score):
    """A local score of the form fit(α) − penalty, both set by the table's shape.

    `configurations` is always an array with one entry for each family in question.
    """

    suits: ClassVar[Suits] = "discrete"
    prior = 0.0
    """The prior count α of each cell; zero for the maximised likelihood."""
    spreads_prior = False
    """Whether `prior` is instead the whole table's, shared among its cells."""

    def __init__(self, sample: Sample, ess: float) -> None:
        super().__init__(sample, ess)
        self._codes = sample.batch.codes
        self._sizes = sample.sizes
        packable = self._sizes <= _MOST_PACKED_STATES
        self._packed = np.flatnonzero(packable)
        self._unpacked = np.flatnonzero(~packable)
        positions = np.arange(len(self._packed), dtype=np.uint32)
        self._owners = np.concatenate([positions.repeat(self._sizes[self._packed] - 1), positions])
        self._starts = np.append(0, self._sizes[self._packed].cumsum()).astype(np.uint32)

    def penalties(self, child: int, configurations: Floats) -> Floats:
        return np.zeros(len(configurations))

    def local(self, child: int, parents: Family) -> float:
        states = int(self._sizes[child])
        configurations = math.prod(float(self._sizes[parent]) for parent in parents)
        if configurations * states <= _MOST_DENSE_CELLS:
            rows, keys, bounds = self._group(child, parents)
            counts = self._counts(rows, bounds)
        else:
            cells = self.sample.configurations(list(parents)) * states + self._codes[child]
            keys, cell_of = np.unique(cells, return_inverse=True)
            counts = np.bincount(cell_of, self.sample.weights_for(child)).astype(np.float64)
        shape = np.array([configurations])
        fit = table_fit(keys, counts, states, self._alphas(child, shape)[0])
        return float(fit - self.penalties(child, shape)[0]) * self.nat

    def sweep(self, child: int, parents: Family, wanted: Flags) -> Floats:
        sizes = self._sizes
        members = np.array((*parents, child))
        own = math.prod(float(sizes[parent]) for parent in parents)
        configurations = own * sizes.astype(np.float64)
        configurations[members] = own / sizes[members]
        configurations[child] = own
        alphas = self._alphas(child, configurations)

        fits = np.zeros(len(sizes))
        rows, keys, bounds = self._group(child, parents)
        if len(self._packed) and self.sample.batch.weights is not None:
            fit_with_histograms(
                self._by_row, self.sample.weights, self._packed, self._starts,
                rows, keys, bounds, sizes[child], alphas, fits,
            )  # fmt: skip
        elif len(self._packed):
            fit_with_bitsets(
                self._bits, self._slot_totals, self._packed, self._owners, rows, keys, bounds,
                sizes[child], self._n_log_n, alphas, fits,
            )  # fmt: skip
        if len(self._unpacked):
            fit_with_columns(
                self._codes, self.sample.weights, rows, keys, bounds,
                sizes, child, self._unpacked[wanted[self._unpacked]], alphas, fits,
            )  # fmt: skip
        fit_without_parents(keys, self._counts(rows, bounds), sizes, members, alphas, fits)
        return (fits - self.penalties(child, configurations)) * self.nat

    def fill_subsets(self, child: int, wanted: Flags, scores: Floats) -> Iterator[None]:
        states = int(self._sizes[child])
        # A discrete node's parents are discrete, and those are the low bits.
        sets = np.flatnonzero(wanted)
        configurations = products(np.delete(self._sizes, child))[sets]
        penalties = self.penalties(child, configurations)
        # No fit is above zero, so a penalty alone can rule a set out against the smallest one.
        smallest = self(child, members_of(with_gap(int(sets[0]), child)))
        hopeful = -penalties * self.nat >= smallest - self.tolerance
        sets, penalties = sets[hopeful], penalties[hopeful]

        sums = CellSums(self.sample, child) if len(self.sample.skipped[child]) else self._sums
        parents = with_gap(sets, child)
        in_cells = yield from sums.of(parents | 1 << child, self.prior, self.spreads_prior)
        in_rows = self.prior if self.spreads_prior else self.prior * states
        in_configurations = yield from sums.of(parents, in_rows, self.spreads_prior)
        scores[sets] = (in_cells - in_configurations - penalties) * self.nat

    def _alphas(self, child: int, configurations: Floats) -> Floats:
        if self.spreads_prior:
            return self.prior / (configurations * self._sizes[child])
        return np.full(len(configurations), self.prior)

    def _group(self, child: int, parents: Family) -> tuple[Rows, Ints, Ints]:
        members = np.array((*parents, child))
        return group_rows(self._codes, self._sizes, members, self.sample.skipped[child])

    def _counts(self, rows: Rows, bounds: Ints) -> Floats:
        if self.sample.batch.weights is None or len(bounds) == 1:
            return (bounds[1:] - bounds[:-1]).astype(np.float64)
        return np.add.reduceat(self.sample.weights[rows[: bounds[-1]]], bounds[:-1])

    @cached_property
    def _sums(self) -> CellSums:
        return CellSums(self.sample, None)

    @cached_property
    def _by_row(self) -> NDArray[np.uint8]:
        return self._codes[self._packed].T.astype(np.uint8, order="C")

    @cached_property
    def _bits(self) -> Words:
        words = (len(self._owners) - len(self._packed)) // 64 + 1
        bits = np.zeros((words, self.sample.batch.rows), np.uint64)
        pack_rows(self._codes, self._packed, self._sizes, bits)
        return np.ascontiguousarray(bits.T)

    @cached_property
    def _slot_totals(self) -> Rows:
        return count_slots(self._bits, len(self._owners) - len(self._packed))

    @cached_property
    def _n_log_n(self) -> Floats:
        counts = np.arange(self.sample.batch.rows + 1.0)
        return counts * np.log(np.maximum(counts, 1.0))
