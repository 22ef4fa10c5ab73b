"""Counting for discrete nodes. `engine.kernels.scoring.cells` defines a table's fit."""

import math
from collections.abc import Iterator
from functools import cached_property
from typing import ClassVar

import numpy as np
from numpy.typing import NDArray

from engine.arrays import Flags, Floats, Ints
from engine.kernels.counting import count
from engine.kernels.scoring.bitsets import Words, count_slots, fit_with_bitsets, pack_rows
from engine.kernels.scoring.cells import (
    Rows,
    fit_with_columns,
    fit_without_parents,
    group_rows,
    table_fit,
)
from engine.kernels.scoring.histograms import fit_with_histograms
from engine.kernels.scoring.state_sets import count_with_state_sets, fit_from_counts
from engine.structure.constraints import ParentSet
from engine.structure.scores.base import Score, Suits
from engine.structure.scores.cell_sums import CellSums
from engine.structure.scores.sample import ScoredRows
from engine.structure.subsets import members_of, products, with_gap

_MOST_SET_CELLS = 32
"""A table up to this size is counted sooner with a bit set for each state than for each row."""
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

    def __init__(self, sample: ScoredRows, ess: float, penalty: float = 1.0) -> None:
        super().__init__(sample, ess, penalty)
        self._codes = sample.batch.codes
        self._sizes = sample.sizes
        self._packed = np.flatnonzero(sample.packed)
        self._unpacked = np.flatnonzero(~sample.packed)
        positions = np.arange(len(self._packed), dtype=np.uint32)
        self._owners = np.concatenate([positions.repeat(self._sizes[self._packed] - 1), positions])
        self._starts = np.append(0, self._sizes[self._packed].cumsum()).astype(np.uint32)

    def penalties(self, child: int, configurations: Floats) -> Floats:
        return np.zeros(len(configurations))

    def local(self, child: int, parents: ParentSet) -> float:
        shape = np.array([math.prod(float(self._sizes[parent]) for parent in parents)])
        states, alpha = int(self._sizes[child]), self._alphas(child, shape)[0]
        fit = table_fit(*self._cells(child, parents), states, alpha)
        return float(fit - self.penalties(child, shape)[0]) * self.nat

    def sweep(self, child: int, parents: ParentSet, wanted: Flags) -> Floats:
        sizes = self._sizes
        members = np.array((*parents, child))
        own = math.prod(float(sizes[parent]) for parent in parents)
        configurations = own * sizes.astype(np.float64)
        configurations[members] = own / sizes[members]
        configurations[child] = own
        alphas = self._alphas(child, configurations)

        fits = np.zeros(len(sizes))
        grows = np.count_nonzero(wanted) > np.count_nonzero(wanted[members])
        if grows or own * sizes[child] > _MOST_DENSE_CELLS:
            keys, counts = self._fit_additions(members, wanted, alphas, fits)
        else:
            keys, counts = self._cells(child, parents)
        fit_without_parents(keys, counts, sizes, members, alphas, fits)
        return (fits - self.penalties(child, configurations)) * self.nat

    def _fit_additions(
        self, members: Ints, wanted: Flags, alphas: Floats, fits: Floats
    ) -> tuple[Ints, Floats]:
        """Fill in `fits` for one more parent, and return the family's own `_cells`."""
        sizes, child = self._sizes, int(members[-1])
        if self._suits_state_sets(members) and not wanted[self._unpacked].any():
            others = self._packed[wanted[self._packed]]
            keys, counts, joint = self._with_state_sets(members, others)
            first = self.sample.state_sets.first
            fit_from_counts(joint, first, others, sizes[child], self._n_log_n, alphas, fits)
            return keys, counts
        rows, keys, bounds = group_rows(self._codes, sizes, members, self.sample.skipped[child])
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
        if self.sample.batch.weights is None or len(bounds) == 1:
            return keys, (bounds[1:] - bounds[:-1]).astype(np.float64)
        return keys, np.add.reduceat(self.sample.weights[rows[: bounds[-1]]], bounds[:-1])

    def _suits_state_sets(self, members: Ints) -> bool:
        unweighted = self.sample.batch.weights is None
        return unweighted and math.prod(self._sizes[members].tolist()) <= _MOST_SET_CELLS

    def _with_state_sets(self, members: Ints, others: Ints) -> tuple[Ints, Floats, Ints]:
        """The family's own `_cells`, and its counts with each state of the `others`."""
        sets = self.sample.state_sets
        usable = sets.rows_without(self.sample.skipped[members[-1]])
        counts, joint = count_with_state_sets(sets.bits, sets.first, usable, members, others)
        (keys,) = counts.nonzero()
        return keys, counts[keys].astype(np.float64), joint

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

    def _cells(self, child: int, parents: ParentSet) -> tuple[Ints, Floats]:
        """The keys of the occupied cells, ascending, and their weights.

        Past `_MOST_DENSE_CELLS`, the keys number only the configurations that occur.
        """
        sample = self.sample
        if self._suits_state_sets(family := np.array((*parents, child))):
            return self._with_state_sets(family, family[:0])[:2]
        members = [sample.variables[member] for member in (*parents, child)]
        if (cells := math.prod(member.size for member in members)) > _MOST_DENSE_CELLS:
            of_rows = sample.configurations(list(parents)) * members[-1].size + self._codes[child]
            keys, cell_of = np.unique(of_rows, return_inverse=True)
            return keys, np.bincount(cell_of, sample.weights_for(child)).astype(np.float64)
        plain = sample.batch.weights is None and not len(sample.skipped[child])
        weights = np.zeros(0) if plain else sample.weights_for(child)
        counts = count(self._codes, sample.batch.layout.axes(members), weights, cells)
        keys = np.flatnonzero(counts)
        return keys, counts[keys]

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
