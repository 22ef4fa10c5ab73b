"""Coded rows. Labels are decoded only at the edge."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import compress
from typing import Any, Self

import numpy as np

from engine.arrays import CodedColumn, Codes, Flags, Floats, Ints
from engine.data.checks import checked_columns, checked_weights
from engine.data.regimes import Regimes
from engine.variables import Variable, configurations, strides

MISSING = -1


class Layout:
    """Where each variable's cells lie in a batch: its slot in `codes` or in `values`."""

    def __init__(self, variables: Iterable[Variable]) -> None:
        self.variables = tuple(variables)
        self.by_name = {variable.name: variable for variable in self.variables}
        self.discrete = tuple(v for v in self.variables if v.discrete)
        self.continuous = tuple(v for v in self.variables if not v.discrete)
        self.slots = {
            variable.name: slot
            for kind in (self.discrete, self.continuous)
            for slot, variable in enumerate(kind)
        }

    @cached_property
    def companions(self) -> list[tuple[Variable, Variable]]:
        """Each companion, and the number whose point masses it tells of."""
        told = (v for v in self.discrete if v.mass_of in self.by_name)
        return [(variable, self.by_name[variable.mass_of or ""]) for variable in told]

    def axes(self, variables: Sequence[Variable]) -> Ints:
        """(A, 2): the slot and the stride of each axis of a table over `variables`."""
        axes = np.empty((len(variables), 2), np.int64)
        for at, stride in enumerate(strides(variables)):
            axes[at, 0], axes[at, 1] = self.slots[variables[at].name], stride
        return axes

    def slots_of(self, variables: Iterable[Variable]) -> Ints:
        return np.array([self.slots[variable.name] for variable in variables], np.int64)

    def blank(self, rows: int) -> "Batch":
        """A batch in which every cell is missing, to be filled through `Batch.column`."""
        codes = np.full((len(self.discrete), rows), MISSING, np.int16)
        return Batch(self, codes, np.full((len(self.continuous), rows), np.nan))

    def every_row(self) -> "Batch":
        """Each joint state of the discrete variables once, the last changing fastest."""
        batch = self.blank(configurations(self.discrete))
        cells = np.arange(batch.rows)
        for variable, stride in zip(self.discrete, strides(self.discrete), strict=True):
            batch.column(variable.name)[:] = cells // stride % variable.size
        return batch


@dataclass(frozen=True, eq=False)
class Batch:
    """N rows, column by column, in C-contiguous arrays.

    codes: (discrete variables, N), positions in `Variable.states`, −1 where missing.
    values: (continuous variables, N), NaN where missing.
    weights: (N,), or None when every row counts once.
    sampling: the weights are no counts, so a row is one case and is never split or repeated.
    regimes: what was set in each row, or None when all are observations.
    positions: (N,), if the rows are the steps of series: each one's place in its own, from 0.
    """

    layout: Layout
    codes: Codes
    values: Floats
    weights: Floats | None = None
    sampling: bool = False
    regimes: Regimes | None = None
    positions: Ints | None = None

    @classmethod
    def of(
        cls,
        variables: Iterable[Variable],
        columns: Mapping[str, CodedColumn],
        weights: Floats | None = None,
    ) -> "Batch":
        """From coded columns by name. A variable without a column is missing throughout.

        It refuses what kernels would misread. The plain constructor checks nothing.
        """
        layout = Layout(variables)
        checked = checked_columns(layout.variables, columns)
        rows = len(next(iter(checked.values())))
        batch = layout.blank(rows)
        for name, column in checked.items():
            batch.column(name)[:] = column
        return batch.weighted(None if weights is None else checked_weights(weights, rows))

    @property
    def variables(self) -> tuple[Variable, ...]:
        return self.layout.variables

    @property
    def rows(self) -> int:
        return self.codes.shape[1]

    @cached_property
    def row_weights(self) -> Floats:
        return np.ones(self.rows) if self.weights is None else self.weights

    @property
    def total_weight(self) -> float:
        return float(self.rows if self.weights is None else self.weights.sum())

    def column(self, name: str) -> CodedColumn:
        cells = self.codes if self.layout.by_name[name].discrete else self.values
        return cells[self.layout.slots[name]]

    def missing(self, name: str) -> Flags:
        column = self.column(name)
        return column < 0 if self.layout.by_name[name].discrete else np.isnan(column)

    @cached_property
    def incomplete(self) -> frozenset[str]:
        """The variables that are missing in at least one row."""
        return self._names(self.codes.min(1, initial=0) < 0, np.isnan(self.values).any(1))

    @cached_property
    def absent(self) -> frozenset[str]:
        """The variables that are missing in every row."""
        return self._names(self.codes.max(1, initial=MISSING) < 0, np.isnan(self.values).all(1))

    def observed(self, names: Iterable[str]) -> Flags:
        """(N,): the rows in which all of `names` are observed."""
        observed = np.ones(self.rows, np.bool_)
        for name in self.incomplete.intersection(names):
            observed &= ~self.missing(name)
        return observed

    def take(self, rows: Ints | Flags | slice) -> Self:
        """A copy of some rows."""
        weights = None if self.weights is None else self.weights[rows].copy()
        if isinstance(rows, slice):
            codes, values = self.codes[:, rows].copy(), self.values[:, rows].copy()
        else:
            index = np.flatnonzero(rows) if rows.dtype == np.bool_ else rows
            codes, values = self.codes.take(index, 1), self.values.take(index, 1)
        regimes = self.regimes and self.regimes.take(rows)
        positions = None if self.positions is None else self.positions[rows]
        return type(self)(self.layout, codes, values, weights, self.sampling, regimes, positions)

    def informing(self, name: str) -> Self:
        """The rows that a variable's own family learns from: those in which it was not set."""
        if self.regimes is None:
            return self
        if not (
            was_set := self.regimes.rows_setting(self.layout.by_name[name].mass_of or name)
        ).any():
            return self
        return self.take(~was_set)

    def select(self, layout: Layout) -> "Batch":
        """A copy with `layout`'s variables, numbers put in its bins. Any others are missing."""
        selected = layout.blank(self.rows)
        for name in layout.by_name.keys() & self.layout.by_name.keys():
            column, variable = self.column(name), layout.by_name[name]
            raw = variable.discrete and not self.layout.by_name[name].discrete
            selected.column(name)[:] = in_bins(variable, column) if raw else column
        return replace(self, layout=layout, codes=selected.codes, values=selected.values)

    def with_companions(self) -> Self:
        """With each companion's missing cells filled in where its number is observed."""
        if not self.layout.companions:
            return self
        filled = replace(self, codes=self.codes.copy())
        for companion, number in self.layout.companions:
            assert number.transform is not None
            own = filled.column(companion.name)
            np.copyto(own, number.transform.mass_of(self.column(number.name)), "unsafe", own < 0)
        return filled

    def weighted(self, weights: Floats | None) -> Self:
        return replace(self, weights=weights)

    def chunks(self, rows: int) -> Iterator[Self]:
        if self.rows <= rows:
            yield self
        else:
            yield from (self.take(slice(at, at + rows)) for at in range(0, self.rows, rows))

    def _names(self, discrete: Flags, continuous: Flags | np.bool_) -> frozenset[str]:
        flags = np.append(discrete, continuous).tolist()
        return frozenset(compress(self.layout.slots, flags))


def in_bins(variable: Variable, numbers: CodedColumn) -> Ints:
    return np.where(np.isfinite(numbers), np.searchsorted(variable.cuts, numbers), MISSING)


Source = Sequence[Batch]
"""A table in parts with one layout. A stored one reads each part when it is indexed."""


@dataclass(frozen=True, eq=False)
class Mapped(Sequence[Batch]):
    """A source whose parts pass through `change` as they are indexed."""

    source: Source
    change: Callable[[Batch], Batch]

    def __len__(self) -> int:
        return len(self.source)

    def __getitem__(self, part: Any) -> Any:
        return self.change(self.source[part])


def concatenate(source: Iterable[Batch]) -> Batch:
    parts = list(source)
    if len(parts) == 1:
        return parts[0]
    weighted = any(part.weights is not None for part in parts)
    if regimes := parts[0].regimes:
        each = [part.regimes.of_rows for part in parts if part.regimes]
        regimes = replace(regimes, of_rows=np.concatenate(each))
    return Batch(
        parts[0].layout,
        np.concatenate([part.codes for part in parts], axis=1),
        np.concatenate([part.values for part in parts], axis=1),
        np.concatenate([part.row_weights for part in parts]) if weighted else None,
        any(part.sampling for part in parts),
        regimes,
    )
