"""The one encoder: raw cells as a batch, whether they come from a dataset, records or Arrow."""

import math
from bisect import bisect_left
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from engine.arrays import CodedColumn, Flags, Floats, Ints
from engine.data.batch import MISSING, Batch, Layout, in_bins
from engine.data.nearest import nearest_state
from engine.data.states import is_missing, marked_numbers
from engine.errors import InvalidInput, quoted
from engine.kernels import counting
from engine.labels import Value, is_number, label_of
from engine.variables import Variable

UNKNOWN = -2
"""The code of a label that names no state."""
LARGEST = 1e60
"""Numbers and weights: their squares and products must stay finite."""

Cell = str | int | float | bool


def exact_state(variable: Variable, cell: Any) -> int | None:
    """The state that a cell of text spells, but for the space around it."""
    return variable.matcher.exact(cell.strip()) if type(cell) is str else None


def code_of(variable: Variable, value: Cell, markers: Collection[str]) -> int:
    """A declared state wins over a missing marker, and a marker over another spelling."""
    label = label_of(value)
    if (code := variable.matcher.exact(label)) is not None:
        return code
    if is_missing(label, markers):
        return MISSING
    if variable.binned and math.isfinite(number := number_of(label, markers)):
        return bisect_left(variable.cuts, number)
    return UNKNOWN if (code := variable.matcher.loose(value)) is None else code


def number_of(value: Cell, markers: Collection[str]) -> float:
    """NaN if it is missing, and infinite if it is no number or too large a one."""
    label = label_of(value)
    if is_missing(label, markers):
        return math.nan
    return float(label) if is_number(label) and abs(float(label)) <= LARGEST else math.inf


class RawColumn(NamedTuple):
    """A column before it is coded. Only `values` are looked at one by one.

    indices: (N,), each row's position in `values`. Without them, `values` has one for each row.
    numbers: (N,), if they are parsed already. NaN is a missing one.
    """

    values: Sequence[Value] | pa.Array
    indices: CodedColumn | None = None
    numbers: Floats | None = None

    @property
    def listed(self) -> list[Value]:
        return self.values.to_pylist() if isinstance(self.values, pa.Array) else list(self.values)

    def cell(self, row: int) -> Value:
        value: Any = self.values[row if self.indices is None else int(self.indices[row])]
        return value.as_py() if isinstance(value, pa.Scalar) else value

    def take(self, rows: Ints | slice) -> "RawColumn":
        """Only of one that has `indices`."""
        assert self.indices is not None
        indices = self.indices[rows]
        indices.flags.writeable = False  # As a partition's are, for which the kernel is compiled.
        return RawColumn(self.values, indices, None if self.numbers is None else self.numbers[rows])

    def by_row(self, by_value: CodedColumn) -> CodedColumn:
        return by_value if self.indices is None else by_value[self.indices]


class RawCell(NamedTuple):
    """`row` counts from 0 within its batch."""

    row: int
    variable: Variable
    value: Value


class MarkedCells(NamedTuple):
    """Some cells of one column, at one byte a row however many they are."""

    variable: Variable
    column: RawColumn
    rows: Flags

    def cells(self, start: int = 0, stop: int | None = None) -> Iterator[RawCell]:
        """Those among some rows, which are numbered from the first of these."""
        for row in np.flatnonzero(self.rows[start:stop]).tolist():
            yield RawCell(row, self.variable, self.column.cell(start + row))


@dataclass(frozen=True, eq=False)
class Encoder:
    """markers: the labels that mean a missing value.

    indicators: for each variable that tells whether another is missing, that other.
    ranges: of the numbers that a model was fitted on.
    settled: by variable, the codes of labels that were judged among all those of their column.
    approximate: variables in which a number that is no state counts as the `nearest_state`.
    """

    layout: Layout
    markers: tuple[str, ...]
    indicators: Mapping[str, str] = field(default_factory=dict)
    ranges: Mapping[str, tuple[float, float]] = field(default_factory=dict)
    settled: Mapping[str, Mapping[Any, int]] = field(default_factory=dict)
    approximate: Collection[str] = ()

    def encode(
        self, rows: int, columns: Mapping[str, RawColumn], skipped: Collection[str] = ()
    ) -> tuple[Batch, list[str]]:
        """The batch, and the variables that have `misfits`, which are their `stand_in` in it.

        A variable without a column is missing throughout, but an indicator is derived wherever
        a row does not give it, unless it is `skipped`.
        """
        batch = self.layout.blank(rows)
        left = self._fill_exact_states(batch, columns) if rows == 1 else columns
        misfitting = [name for name, column in left.items() if self._fill(batch, name, column)]
        for name, other in self.indicators.items():
            if name not in skipped:
                states, own = self.layout.by_name[name].states, batch.column(name)
                codes = states.index("missing"), states.index("observed")
                np.copyto(own, np.where(batch.missing(other), *codes), where=own < 0)
        return batch, misfitting

    def _fill_exact_states(
        self, row: Batch, columns: Mapping[str, RawColumn]
    ) -> dict[str, RawColumn]:
        """For one record, whose answer takes less time than `_fill`. Returns the other columns."""
        variables, slots, codes, left = self.layout.by_name, self.layout.slots, row.codes, {}
        for name, column in columns.items():
            cell = column.values[0] if column.indices is None else None
            if (code := exact_state(variables[name], cell)) is not None:
                codes[slots[name], 0] = code
            else:
                left[name] = column
        return left

    def _fill(self, batch: Batch, name: str, column: RawColumn) -> bool:
        variable, out = self.layout.by_name[name], batch.column(name)
        if not _is_read_as_labels(variable, column):
            numbers = self.numbers(column)
            unfit = np.isinf(numbers)
            out[:] = in_bins(variable, numbers) if variable.binned else numbers
            out[unfit] = MISSING if variable.binned else np.nan
            return bool(unfit.any())
        codes = self._codes(variable, column)
        if unknown := UNKNOWN in codes:
            pairs = zip(codes, column.listed, strict=True)
            codes = [self.stand_in(variable, value) if c == UNKNOWN else c for c, value in pairs]
        if column.indices is None:
            out[:] = codes
        else:
            counting.recode(column.indices, np.array(codes, np.int16), out)
        return unknown

    def needs_only_numbers(self, name: str) -> bool:
        """Whether numbers would be coded alike by their labels, so that those need not be made."""
        variable = self.layout.by_name[name]
        if name in self.settled or name in self.approximate:
            return False
        return not variable.discrete or (
            variable.binned and not any(map(is_number, variable.states))
        )

    def stand_in(self, variable: Variable, value: Value) -> int:
        """The code of a value that is no state."""
        number = self._approximated(variable, value)
        return MISSING if number is None else nearest_state(variable, number)

    def tolerates(self, misfit: RawCell) -> bool:
        """Whether it needs only a warning."""
        return self._approximated(misfit.variable, misfit.value) is not None

    def _approximated(self, variable: Variable, value: Value) -> float | None:
        if value is None or variable.name not in self.approximate:
            return None
        return number if math.isfinite(number := number_of(value, ())) else None

    def _codes(self, variable: Variable, column: RawColumn) -> list[int]:
        known = self.settled.get(variable.name, {})
        return [
            known[value]
            if value in known
            else MISSING
            if value is None
            else code_of(variable, value, self.markers)
            for value in column.listed
        ]

    def numbers(self, column: RawColumn) -> Floats:
        """(N,): as `number_of`."""
        if (numbers := column.numbers) is None:
            values = column.listed
            if not set(map(type, values)) <= {float, type(None)}:
                found = [math.nan if v is None else number_of(v, self.markers) for v in values]
                return column.by_row(np.array(found, np.float64))
            numbers = column.by_row(np.array(values, np.float64))
        numbers = np.where(np.abs(numbers) > LARGEST, np.inf, numbers)
        for marked in marked_numbers(self.markers):
            numbers[numbers == marked] = np.nan
        return numbers

    def marked_misfits(self, name: str, column: RawColumn) -> list[MarkedCells]:
        """The cells that are no value of their variable, if there are any."""
        variable = self.layout.by_name[name]
        if not _is_read_as_labels(variable, column):
            return _marked(variable, column, np.isinf(self.numbers(column)))
        if UNKNOWN in (codes := self._codes(variable, column)):
            return _marked(variable, column, column.by_row(np.array(codes) == UNKNOWN))
        return []

    def marked_outliers(self, columns: Mapping[str, RawColumn]) -> list[MarkedCells]:
        """The numbers that lie beyond their variable's range by more than half its width."""
        found = []
        for name, (low, high) in self.ranges.items():
            if (column := columns.get(name)) is not None:
                distance = np.abs(self.numbers(column) - (low + high) / 2)
                far = (distance > high - low) & np.isfinite(distance)
                found += _marked(self.layout.by_name[name], column, far)
        return found

    def misfits(self, name: str, column: RawColumn) -> Iterator[RawCell]:
        return cells_of(self.marked_misfits(name, column))

    def outliers(self, columns: Mapping[str, RawColumn]) -> Iterator[RawCell]:
        return cells_of(self.marked_outliers(columns))

    def weights(self, name: str, column: RawColumn, first_row: int = 1) -> Floats:
        """(N,). Refuses any but a number from 0 to `LARGEST`."""
        weights = self.numbers(column)
        for row in np.flatnonzero(~(np.isfinite(weights) & (weights >= 0)))[:1].tolist():
            value = "null" if column.cell(row) is None else column.cell(row)
            raise InvalidInput(
                "invalid_weight",
                f"Row {first_row + row:,} has {quoted(value)} in the weights column "
                f"{quoted(name)}. Every weight must be a number from 0 to {LARGEST:g}.",
                column=name,
                row=first_row + row,
                option="weights",
            )
        return weights


def _is_read_as_labels(variable: Variable, column: RawColumn) -> bool:
    return variable.discrete and not (variable.binned and column.numbers is not None)


def _marked(variable: Variable, column: RawColumn, rows: Flags) -> list[MarkedCells]:
    return [MarkedCells(variable, column, rows)] if rows.any() else []


def cells_of(columns: Iterable[MarkedCells]) -> Iterator[RawCell]:
    return (cell for column in columns for cell in column.cells())
