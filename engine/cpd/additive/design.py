"""The terms of a sum, and how rows are laid over them."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np

from engine.arrays import Floats, Ints
from engine.data import Batch
from engine.kernels.families import sparse_rows
from engine.variables import Variable

_ENTRIES_AT_ONCE, _KEPT_ENTRIES = 2**20, 2**24


@dataclass(frozen=True, eq=False)
class Axis:
    """knots: a number's, rising; or for each state of a label, the place of its value."""

    parent: Variable
    knots: Floats

    @classmethod
    def of_label(cls, parent: Variable) -> Self:
        return cls(parent, np.arange(float(parent.size)))

    @cached_property
    def size(self) -> int:
        return int(self.knots.max()) + 1 if self.parent.discrete else len(self.knots)

    @property
    def places(self) -> Ints:
        """Of the values that a document lists: one for each state or knot."""
        return self.knots.astype(np.int64) if self.parent.discrete else np.arange(self.size)


Term = tuple[Axis, ...]
"""A curve goes on straight past its ends. The surface of a pair stays level there."""


class Rows(NamedTuple):
    """A design matrix, as `engine.kernels.families.sparse_rows` takes it."""

    columns: sparse_rows.Columns
    values: Floats

    def times(self, weights: Floats) -> Floats:
        return sparse_rows.times(*self, np.ascontiguousarray(weights))


@dataclass(frozen=True, eq=False)
class Design:
    terms: Sequence[Term] = ()

    @cached_property
    def starts(self) -> list[int]:
        """The first column of each term, and then the number of columns."""
        sizes = (math.prod(axis.size for axis in term) for term in self.terms)
        return np.cumsum([1, *sizes]).tolist()

    @property
    def columns(self) -> int:
        return self.starts[-1]

    @cached_property
    def spans(self) -> list[slice]:
        return [slice(a, b) for a, b in zip(self.starts, self.starts[1:], strict=False)]

    @cached_property
    def entry_starts(self) -> Ints:
        """Among a row's entries: the intercept's, each term's first, and then their number."""
        counts = (2 ** sum(not axis.parent.discrete for axis in term) for term in self.terms)
        return np.cumsum([0, 1, *counts], dtype=np.int64)

    @cached_property
    def width(self) -> int:
        """The entries in a row."""
        return int(self.entry_starts[-1])

    @cached_property
    def term_entries(self) -> Ints:
        """(2, width): for each of a row's entries, where those of its term start and stop."""
        starts = self.entry_starts
        return np.stack([starts[:-1], starts[1:]]).repeat(np.diff(starts), 1)

    @cached_property
    def cells_within_terms(self) -> Ints:
        """Of a flat (columns, columns) matrix, with the intercept as a term."""
        ranges = (np.arange(span.start, span.stop) for span in (slice(0, 1), *self.spans))
        return np.concatenate([own[:, None] * self.columns + own for own in ranges], axis=None)

    @cached_property
    def _arrays(self) -> tuple[list[Variable], Ints, Floats, Ints]:
        every, start = [axis for term in self.terms for axis in term], 0
        axes, terms = list[tuple[int, ...]](), list[tuple[int, ...]]()
        for term, first in zip(self.terms, self.starts, strict=False):
            paired = len(term) > 1
            terms.append(
                (first, len(axes), len(axes) + 1 if paired else -1, term[1].size if paired else 1)
            )
            for axis in term:
                axes.append((not axis.parent.discrete, 0, start, len(axis.knots), paired))
                start += len(axis.knots)
        knots = np.concatenate([np.empty(0), *(axis.knots for axis in every)])
        parents = [axis.parent for axis in every]
        return (
            parents,
            np.array(axes, np.int64).reshape(-1, 5),
            knots,
            np.array(terms, np.int64).reshape(-1, 4),
        )

    def rows(self, batch: Batch) -> Rows:
        """Every parent must be observed."""
        parents, axes, knots, terms = self._arrays
        axes = axes.copy()
        axes[:, 1] = batch.layout.slots_of(parents)
        return Rows(*sparse_rows.entries(batch.codes, batch.values, axes, knots, terms, self.width))

    def pieces(self, batch: Batch) -> Iterator[tuple[slice, Rows]]:
        start = 0
        for own in batch.chunks(max(_ENTRIES_AT_ONCE // self.width, 1)):
            yield slice(start, start := start + own.rows), self.rows(own)


class Pieces:
    """A batch's `Design.pieces`, to go over many times. They are kept unless they are large."""

    def __init__(self, design: Design, batch: Batch) -> None:
        self.design, self._batch = design, batch
        fits = batch.rows * design.width <= _KEPT_ENTRIES
        self._kept = list(design.pieces(batch)) if fits else None

    def __iter__(self) -> Iterator[tuple[slice, Rows]]:
        return iter(self._kept or self.design.pieces(self._batch))


@dataclass(frozen=True, eq=False)
class Sums:
    """O sums over one design. values: (O, columns)."""

    design: Design
    values: Floats

    @classmethod
    def constant(cls, values: Sequence[float] | Floats) -> Self:
        return cls(Design(), np.array(values, np.float64).reshape(-1, 1))

    def at(self, batch: Batch) -> Floats:
        """(O, N)."""
        return np.hstack([rows.times(self.values) for _, rows in self.design.pieces(batch)])

    def of_term(self, at: int) -> Floats:
        """(O, states or knots, …)."""
        term = self.design.terms[at]
        own = self.values[:, self.design.spans[at]].reshape(-1, *(axis.size for axis in term))
        return own[np.ix_(np.arange(len(own)), *(axis.places for axis in term))]
