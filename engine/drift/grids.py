"""The cells in which a column's values are counted, and rows as such cells."""

from collections.abc import Iterable, Mapping
from functools import cached_property
from typing import Self

import numpy as np
from pydantic import BaseModel, ConfigDict, Field, FiniteFloat

from engine.arrays import CodedColumn, Codes, Flags, Floats, Ints
from engine.data import MISSING, Batch, Layout
from engine.kernels.drift import bin_numbers
from engine.variables import MOST_STATES, Variable, lagged_name

MOST_CUTS = 64
_MOST_BINS = 20
_CASES_IN_A_BIN = 25


class Frozen(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid")


class ColumnGrid(Frozen):
    """A label has a cell for each state. A number's first and last bins lie beyond the range that
    it was seen in. One more cell, the last, holds what is neither a state nor a number.
    """

    node: str
    lag: int = Field(0, ge=0, le=10**9)
    states: tuple[str, ...] = Field((), max_length=MOST_STATES)
    cuts: tuple[FiniteFloat, ...] = Field((), max_length=MOST_CUTS)
    ordered: bool = True

    @classmethod
    def of(cls, variable: Variable, rows: Batch, cases: float) -> Self:
        if variable.discrete:
            return cls(node=variable.name, states=variable.states, ordered=is_ranked(variable))
        seen = ~rows.missing(variable.name)
        values = rows.column(variable.name)[seen]
        bins = int(np.clip(cases * seen.mean() / _CASES_IN_A_BIN, 2, _MOST_BINS))
        ends = np.nextafter(values.min(), -np.inf), values.max()
        cuts = np.union1d(quantile_cuts(values, rows.row_weights[seen], bins), ends)
        return cls(node=variable.name, cuts=tuple(cuts.tolist()))

    @property
    def name(self) -> str:
        return lagged_name(self.node, self.lag)

    @property
    def size(self) -> int:
        return (len(self.states) or len(self.cuts) + 1) + 1

    @property
    def centre(self) -> float:
        return self.cuts[len(self.cuts) // 2] if self.cuts else 0.0

    @cached_property
    def places(self) -> Mapping[str, int]:
        return {state: at for at, state in enumerate(self.states)}

    def fill(self, variable: Variable, column: CodedColumn, out: Codes) -> None:
        """A model that was updated may have states that the grid has not."""
        if not self.states:
            bin_numbers(column, np.array(self.cuts), out)
        elif variable.states == self.states:
            out[:] = column
        else:
            cells = [self.places.get(state, self.size - 1) for state in variable.states]
            out[:] = np.array([*cells, MISSING])[column]


def is_ranked(variable: Variable) -> bool:
    """Whether a later state is a higher one."""
    rising = variable.numbers and list(variable.numbers) == sorted(variable.numbers)
    return bool(variable.ordered or variable.binned or rising or variable.size == 2)


def quantile_cuts(values: Floats, weights: Floats, bins: int) -> Floats:
    """Upper ends of bins of equal weight. A value that fills one has it to itself."""
    if (weights == weights[0]).all():  # Sorting is several times quicker than finding the order.
        values, sums = np.sort(values), weights.cumsum()
    else:
        order = values.argsort()
        values, sums = values[order], weights[order].cumsum()
    marks = np.arange(1, bins) / bins * sums[-1] * (1 - 1e-12)
    cuts, repeats = np.unique(values[np.searchsorted(sums, marks)], return_counts=True)
    return np.union1d(cuts, np.nextafter(cuts[repeats > 1], -np.inf))


class GridCells:
    """Rows on some grids. codes: (grids, N), −1 where a value is missing.

    rows: with a column for each grid. misfits: by node, the rows whose value it cannot take.
    """

    def __init__(
        self, grids: Iterable[ColumnGrid], rows: Batch, misfits: Mapping[str, Flags] | None = None
    ) -> None:
        self.grids, self.rows = {grid.name: grid for grid in grids}, rows
        self.slots = {name: slot for slot, name in enumerate(self.grids)}
        self.codes = np.empty((len(self.grids), rows.rows), np.int16)
        for (name, grid), out in zip(self.grids.items(), self.codes, strict=True):
            grid.fill(rows.layout.by_name[name], rows.column(name), out)
            if misfits and name in misfits:
                out[misfits[name]] = grid.size - 1

    def __getitem__(self, name: str) -> Codes:
        return self.codes[self.slots[name]]

    def offsets(self, name: str, rows: Ints | slice = slice(None)) -> Floats:
        """(N,): a number less its grid's centre, which keeps large ones precise. Else empty."""
        grid = self.grids[name]
        return np.empty(0) if grid.states else self.rows.column(name)[rows] - grid.centre


def variables_of(grids: Iterable[ColumnGrid], layout: Layout) -> list[Variable] | None:
    """The model's variable for each grid, unless one is gone or of another kind."""
    pairs = [(grid, layout.by_name.get(grid.node)) for grid in grids]
    found = [own.lagged(g.lag) for g, own in pairs if own and own.discrete == bool(g.states)]
    return found if len(found) == len(pairs) else None
