"""pandas', Arrow's and numpy's values as the engine takes them."""

import datetime
import math
from collections import Counter
from collections.abc import Hashable, Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
from pandas.api.types import infer_dtype

from engine.datasets.reading.arrow import labels_of
from engine.datasets.records import Columns
from engine.errors import InvalidInput, quoted

_ARROW_HAS_THEM = {"string", "boolean", "integer", "floating", "mixed-integer-float", "empty"}
_ARROW_HAS_THEM |= {"datetime64", "datetime", "date", "time", "timedelta64", "unknown-array"}


def is_columns(data: object) -> bool:
    """A mapping of nothing but lists, tuples, arrays or Series. Any other is one row."""
    # A sparse matrix can be a mapping too.
    if not isinstance(data, Mapping) or hasattr(data, "shape") or not data:
        return False
    return all(isinstance(own, list | tuple) or getattr(own, "ndim", 0) for own in data.values())


def is_table(data: object) -> bool:
    if is_columns(data):
        return True
    return isinstance(data, pd.DataFrame | np.ndarray) or hasattr(data, "__arrow_c_stream__")


def as_frame(table: Any, names: Sequence[Hashable] | None = None) -> pd.DataFrame:
    """A DataFrame, an Arrow table or an array, as a DataFrame.

    names: those of a plain array's columns. Default: their positions.
    """
    if isinstance(table, pd.DataFrame):
        return table
    if is_columns(table):
        return _frame_of_columns(table)
    if isinstance(table, pd.Series):
        raise TypeError("A Series is no table. Use `to_frame()`, or `to_frame().T` for one row.")
    if not isinstance(table, np.ndarray):
        return _in_known_zones(pa.table(table)).to_pandas(types_mapper=_nullable)
    if table.dtype.names:
        return pd.DataFrame(table)
    if table.ndim != 2:
        message = f"An array of rows has 2 dimensions, but this one has {table.ndim}."
        raise InvalidInput("invalid_request", message)
    return pd.DataFrame(table, columns=None if names is None else list(names))


def _frame_of_columns(columns: Mapping[Hashable, Any]) -> pd.DataFrame:
    """Cells are matched by position, as in a request. An index is kept if every Series has it."""
    for name in (str(name) for name, own in columns.items() if getattr(own, "ndim", 1) > 1):
        message = f"Column {quoted(name)} has more than one dimension."
        raise InvalidInput("invalid_request", message, column=name)
    Columns({str(name): own for name, own in columns.items()}).records()  # It compares lengths.
    frame = pd.DataFrame({name: _without_index(own) for name, own in columns.items()})
    indexes = [own.index for own in columns.values() if isinstance(own, pd.Series)]
    shared = indexes and all(index.equals(indexes[0]) for index in indexes)
    return frame.set_axis(indexes[0]) if shared else frame


def _without_index(cells: Any) -> Any:
    if isinstance(cells, pd.Series):
        return cells.reset_index(drop=True)
    if isinstance(cells, list | tuple) and infer_dtype(cells, skipna=True) == "integer":
        # Beside a gap pandas makes them floats, which would change a long id.
        return pd.array(list(cells)) if pd.Series(cells).dtype.kind == "f" else cells
    return cells


def _in_known_zones(table: pa.Table) -> pa.Table:
    """Times in a zone that this system lacks are given in UTC, as those of a file are."""
    for at, field in enumerate(table.schema):
        if pa.types.is_timestamp(field.type) and field.type.tz:
            try:
                pa.array([0], field.type).cast(pa.string())
            except pa.ArrowInvalid:
                in_utc = table.column(at).cast(pa.timestamp(field.type.unit, "UTC"))
                table = table.set_column(at, field.name, in_utc)
    return table


def _nullable(kind: pa.DataType) -> Any:
    """So that whole numbers stay whole beside a null."""
    return pd.ArrowDtype(kind) if pa.types.is_integer(kind) or pa.types.is_boolean(kind) else None


def as_arrow(frame: pd.DataFrame) -> pa.Table:
    """Without its index."""
    names = [str(name) for name in frame.columns]
    for name in (name for name, count in Counter(names).items() if count > 1):
        message = f"More than one column is named {quoted(name)}. Rename them."
        raise InvalidInput("duplicate_columns", message, column=name)
    if not names:  # Rows without a column still count.
        return pa.table({"": pa.nulls(len(frame))}).select([])
    return pa.table([arrow_column(column) for _, column in frame.items()], names)


def arrow_column(column: "pd.Series[Any] | pd.Index[Any]") -> pa.Array:
    """What Arrow has no plain type for, such as intervals or mixed values, becomes its text."""
    if isinstance(column.dtype, pd.CategoricalDtype):
        codes = pd.Categorical(column).codes
        categories = arrow_column(column.dtype.categories)
        return pa.DictionaryArray.from_arrays(pa.array(codes, mask=codes < 0), categories)
    if isinstance(column.dtype, pd.SparseDtype):
        column = pd.Series(np.asarray(column))
    kind = infer_dtype(column, skipna=True)
    if kind == "bytes":
        return labels_of(pa.array(column, from_pandas=True), str(column.name))
    if column.dtype == np.float16:
        column = column.astype(np.float32)
    # Python's own integers may be too long for Arrow, and numpy's floats may be of mixed widths.
    if kind not in _ARROW_HAS_THEM or (
        column.dtype == object and kind not in ("string", "boolean")
    ):
        texts = (plain_cell(value) for value in column)
        return pa.array([None if text is None else str(text) for text in texts], pa.string())
    cells = pa.array(column, from_pandas=True)
    return cells.combine_chunks() if isinstance(cells, pa.ChunkedArray) else cells


def plain_cell(value: Any) -> Any:
    """NaN, NaT and NA are None. What JSON has no type for, such as a date, is its text.

    A duration is its seconds.
    """
    if value is None or value is pd.NA or value is pd.NaT:
        return None
    if isinstance(value, float | np.floating):
        number = float(str(value))  # By its shortest text, so that a float32's 0.1 stays 0.1.
        return number if math.isfinite(number) else None if math.isnan(number) else str(number)
    if isinstance(value, np.bool_ | np.integer | np.str_) and not isinstance(value, np.timedelta64):
        return value.item()
    if type(value) in (str, int, bool, list, dict):  # The engine refuses the last two by place.
        return value
    if pd.isna(value) is True:
        return None
    if isinstance(value, datetime.timedelta | np.timedelta64):
        return pd.Timedelta(value).total_seconds()
    if isinstance(value, datetime.datetime | bytes):  # As a column of them is spelt.
        return labels_of(pa.array([value]), repr(value))[0].as_py()
    return str(value)


def record(row: Any) -> Any:
    if not hasattr(row, "items"):
        return row  # The engine refuses it, with its number.
    return {str(name): plain_cell(value) for name, value in row.items()}


def plain_fields(value: Any) -> Any:
    """A request's fields as JSON's own types. A mapping's keys become text."""
    if isinstance(value, Mapping | pd.Series):
        return {str(plain_cell(key)): plain_fields(own) for key, own in value.items()}
    if isinstance(value, set | frozenset):
        value = sorted(value, key=str)
    if isinstance(value, list | tuple | range | np.ndarray | pd.Index):
        return [plain_fields(item) for item in value]
    return plain_cell(value)
