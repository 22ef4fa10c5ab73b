"""Rows that come with a question, as raw columns. Unlike a dataset's, they are not profiled."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Mapping, Sequence
from itertools import chain
from typing import Any, NamedTuple, Protocol

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import types

from engine.data.decoding import AnswerCells
from engine.data.encoder import RawColumn
from engine.datasets.reading.arrow import is_nested, labels_of
from engine.datasets.reading.numbers.respelling import as_plain_numbers
from engine.errors import InvalidInput, counted, listing, quoted
from engine.labels import Value
from engine.variables import Variable

_ROWS_IN_CACHE = 128
TOO_FEW_ROWS_TO_REPEAT = 8
_SCALARS = {str, int, float, bool, type(None)}


class _Positions(dict[Value, int]):
    def __missing__(self, value: Value) -> int:
        position = self[value] = len(self)
        return position


class Records:
    """JSON objects. first_row: the number that messages give the first of them."""

    held_bytes = 0
    """Of a compact form that is kept while a question is answered."""

    def __init__(self, rows: Sequence[Any], first_row: int = 1) -> None:
        if set(map(type, rows)) - {dict}:
            at = next(at for at, row in enumerate(rows, first_row) if not isinstance(row, dict))
            message = f"Row {at:,} must be an object of values by column."
            raise InvalidInput("invalid_request", message, row=at)
        self._rows, self.first_row, self.count = rows, first_row, len(rows)
        self.keys: list[str] = list(dict.fromkeys(chain.from_iterable(rows)))

    @property
    def cell_count(self) -> int:
        """Those that were sent, which may be far fewer than rows × keys."""
        return sum(map(len, self._rows))

    def window(self, start: int, stop: int) -> "Records":
        if start == 0 and stop >= self.count:
            return self
        return Records(self._rows[start:stop], self.first_row + start)

    def objects(self) -> Sequence[dict[str, Any]]:
        """Each row with the keys that it has."""
        return self._rows

    def cells(self, key: str) -> list[Value]:
        """As they were sent."""
        cells = self._unchecked(key)
        if not _SCALARS.issuperset(map(type, cells)):
            at = next(at for at, cell in enumerate(cells) if type(cell) not in _SCALARS)
            raise _not_one_value(key, self.first_row + at)
        return cells

    def _unchecked(self, key: str) -> list[Any]:
        return [row.get(key) for row in self._rows]

    def columns(self, keys: Collection[str], numeric: Collection[str] = ()) -> dict[str, RawColumn]:
        """numeric: the keys whose columns may come with their `numbers`."""
        if self.count <= TOO_FEW_ROWS_TO_REPEAT:
            return {key: RawColumn(self.cells(key)) for key in keys}
        found = {key: (_Positions(), np.empty(self.count, np.int32)) for key in keys}
        for start in range(0, self.count, _ROWS_IN_CACHE):
            some = self._rows[start : start + _ROWS_IN_CACHE]
            for key, (positions, indices) in found.items():
                try:
                    indices[start : start + len(some)] = [positions[row.get(key)] for row in some]
                except TypeError:
                    self.cells(key)  # Names the row whose cell is a list or an object.
                    raise
        return {key: self._column(key, *own) for key, own in found.items()}

    def _column(self, key: str, positions: _Positions, indices: np.ndarray) -> RawColumn:
        if 0 in positions or 1 in positions:
            # As keys of a dict, True and 1 are one.
            kinds = set(map(type, cells := self.cells(key)))
            if bool in kinds and kinds & {int, float}:
                return RawColumn(cells)
        indices.flags.writeable = False  # As a partition's are, so one kernel serves both.
        return RawColumn(list(positions), indices)

    def merged(self, name: str, keys: list[str]) -> tuple["Records", list[str]]:
        """One column `name` from keys that all spell it, and the keys that some row passed over."""
        rows, known, passed_over = [], set(keys), dict[str, None]()
        for at, row in enumerate(self._rows, self.first_row):
            present = [key for key in row if key in known]
            chosen = _exact_spelling(name, present, at) if present else None
            passed_over |= {key: None for key in present if key != chosen}
            rows.append({name: row.get(chosen)})
        return Records(rows, self.first_row), list(passed_over)


class Column(Protocol):
    def __len__(self) -> int: ...

    def __getitem__(self, rows: slice, /) -> list[Any]: ...


class CompactColumn(ABC):
    """A `Column` that can be coded without a Python object for each cell."""

    @abstractmethod
    def __len__(self) -> int: ...

    @abstractmethod
    def __getitem__(self, rows: slice, /) -> list[Any]: ...

    @abstractmethod
    def raw(self, rows: slice, as_numbers: bool) -> RawColumn | None:
        """None if a cell is a list or an object."""


class Columns(NamedTuple):
    """held_bytes: of a compact form."""

    by_name: Mapping[str, Column]
    held_bytes: int = 0

    def records(self, first_row: int = 1) -> "ColumnRecords":
        lengths = {name: len(column) for name, column in self.by_name.items()}
        first, count = next(iter(lengths.items()), ("", 0))
        for name in (name for name, length in lengths.items() if length != count):
            message = (
                f"Column {quoted(name)} has {counted(lengths[name], 'cell')}, but {quoted(first)} "
                f"has {count:,}. Every column needs one for each row; a missing value is null."
            )
            raise InvalidInput("invalid_request", message, column=name, option="columns")
        return ColumnRecords(self, range(count), first_row)


class ColumnRecords(Records):
    """Records that came as columns of one length, of which these are the `rows`."""

    def __init__(self, columns: Columns, rows: range, first_row: int) -> None:
        self._columns, self.held_bytes = columns
        self._span, self.first_row, self.count = rows, first_row, len(rows)
        self.keys = list(self._columns)

    @property
    def cell_count(self) -> int:
        return self.count * len(self.keys)

    def window(self, start: int, stop: int) -> Records:
        columns = Columns(self._columns, self.held_bytes)
        return ColumnRecords(columns, self._span[start:stop], self.first_row + start)

    def objects(self) -> Sequence[dict[str, Any]]:
        rows = zip(*map(self._unchecked, self.keys), strict=True)
        return [dict(zip(self.keys, row, strict=True)) for row in rows]

    def _unchecked(self, key: str) -> list[Any]:
        return self._columns[key][self._span.start : self._span.stop]

    def columns(self, keys: Collection[str], numeric: Collection[str] = ()) -> dict[str, RawColumn]:
        if self.count <= TOO_FEW_ROWS_TO_REPEAT:
            return super().columns(keys)
        return {key: self._raw_column(key, key in numeric) for key in keys}

    def _raw_column(self, key: str, as_numbers: bool) -> RawColumn:
        column, rows = self._columns[key], slice(self._span.start, self._span.stop)
        if isinstance(column, CompactColumn) and (raw := column.raw(rows, as_numbers)):
            return raw
        positions = _Positions()
        indices = np.fromiter(map(positions.__getitem__, self.cells(key)), np.int32, self.count)
        return self._column(key, positions, indices)

    def merged(self, name: str, keys: list[str]) -> tuple[Records, list[str]]:
        chosen = _exact_spelling(name, keys, self.first_row) if self.count else keys[0]
        alone = ColumnRecords(Columns({name: self._columns[chosen]}), self._span, self.first_row)
        return alone, [key for key in keys if key != chosen]


class ArrowRecords:
    """An Arrow table, whose cells mean what they would as JSON, or else as in a fit's table.

    find: the variable of a column. Text such as `1,000` is a number unless it is a state there.
    """

    first_row = 1

    def __init__(self, table: pa.Table, find: Callable[[str], Variable | None]) -> None:
        self._table, self._find, self.count = table, find, table.num_rows
        self.keys: list[str] = table.column_names

    def cells(self, key: str) -> AnswerCells:
        return self._table[key].combine_chunks()

    def columns(self, keys: Collection[str], numeric: Collection[str] = ()) -> dict[str, RawColumn]:
        return {key: self._column(key) for key in keys}

    def _column(self, key: str) -> RawColumn:
        variable = self._find(key)
        as_numbers = variable is not None and not variable.discrete
        column = _arrow_column(self._table[key].combine_chunks(), key, as_numbers)
        labels = column.values
        if not (isinstance(labels, pa.StringArray) and variable):
            return column
        is_state = pc.is_in(pc.utf8_trim_whitespace(labels), pa.array(variable.states, pa.string()))
        return column._replace(values=pc.if_else(is_state, labels, as_plain_numbers(labels)))

    def merged(self, name: str, keys: list[str]) -> tuple["ArrowRecords", list[str]]:
        chosen = _exact_spelling(name, keys, 1)
        alone = ArrowRecords(pa.table({name: self._table[chosen]}), self._find)
        return alone, [key for key in keys if key != chosen]


def _arrow_column(cells: pa.Array, name: str, as_numbers: bool) -> RawColumn:
    """as_numbers: numbers will not be read as labels, so their distinct values are not needed."""
    if is_nested(cells.type):
        raise _not_one_value(name, 1)
    if types.is_dictionary(cells.type):
        cells = cells.dictionary_decode()
    numbers = None
    if types.is_floating(cells.type):
        cells = by_shortest_text(cells)
    if types.is_floating(cells.type) or types.is_integer(cells.type):
        numbers = cells.cast(pa.float64(), safe=False).to_numpy(zero_copy_only=False)
        if as_numbers:
            return RawColumn(cells, None, numbers)
    elif not types.is_boolean(cells.type):
        cells = labels_of(cells, name)
    coded = cells.dictionary_encode(null_encoding="encode")
    return RawColumn(coded.dictionary, coded.indices.to_numpy(), numbers)


def by_shortest_text(floats: pa.Array) -> pa.Array:
    """As doubles, such that a narrower 0.1 stays 0.1. NaN is null."""
    if not types.is_float64(floats.type):
        floats = floats.cast(pa.string()).cast(pa.float64())
    return pc.if_else(pc.is_nan(floats), None, floats)


def _exact_spelling(name: str, keys: list[str], row: int) -> str:
    """The exact name wins over other spellings of it in the same row."""
    exact = [key for key in keys if key.strip() == name] or keys
    if len(exact) > 1:
        message = f"Row {row:,} names {quoted(name)} twice: {listing(exact)}."
        raise InvalidInput("duplicate_column", message, column=name, row=row)
    return exact[0]


def _not_one_value(column: str, row: int) -> InvalidInput:
    message = f"Row {row:,} has a list or an object in {quoted(column)}. A cell is one value."
    return InvalidInput("invalid_request", message, column=column, row=row)
