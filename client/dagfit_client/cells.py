"""Python's, numpy's and pandas' values as JSON. Uploads and questions spell a value alike."""

import math
import sys
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from typing import TYPE_CHECKING, Any, TypeGuard

from dagfit_client.shapes import Json, Row

if TYPE_CHECKING:
    import pandas as pd

_AS_THEY_ARE = {str, int, bool, type(None)}
_MOST_CATEGORIES = 32_767


def is_frame(data: object) -> "TypeGuard[pd.DataFrame]":
    """Whoever has a DataFrame has imported pandas."""
    return "pandas" in sys.modules and isinstance(data, sys.modules["pandas"].DataFrame)


def is_arrow(data: object) -> bool:
    """Whoever has a table of Arrow's has imported pyarrow."""
    arrow = sys.modules.get("pyarrow")
    return arrow is not None and isinstance(data, arrow.Table | arrow.RecordBatch)


def is_columns(data: object) -> TypeGuard[Mapping[Any, Any]]:
    """A mapping of nothing but lists, tuples, arrays or Series. Any other is one row."""
    if not (isinstance(data, Mapping) and data):
        return False
    return all(isinstance(own, list | tuple) or getattr(own, "ndim", 0) for own in data.values())


def plain(value: Any) -> Any:
    """For `json.dumps`: what a request's fields may hold beside JSON's own types."""
    if hasattr(value, "tolist"):
        return value.tolist()
    if isinstance(value, Mapping):
        return dict(value)
    if isinstance(value, set | frozenset):
        return sorted(value, key=str)
    raise TypeError(f"A {type(value).__name__} cannot be sent as JSON.")


def cell(value: Any) -> Any:
    """NaN, NaT and NA are null. What JSON has no type for, such as a date, is its text."""
    if type(value) in _AS_THEY_ARE:
        return value
    if isinstance(value, float):
        return float(value) if math.isfinite(value) else None if math.isnan(value) else str(value)
    if isinstance(value, list | tuple | dict):  # The service refuses these, with their place.
        return value
    if isinstance(value, bytes):
        return value.decode()
    if type(value).__name__ in ("NAType", "NaTType", "MaskedConstant"):
        return None
    match getattr(getattr(value, "dtype", None), "kind", None):
        case "f":  # By its shortest text, so that a float32's 0.1 stays 0.1.
            return cell(float(str(value)))
        case "b" | "i" | "u":
            return value.tolist()
    return None if value != value else str(value)


def record(row: Row) -> Json:
    if not hasattr(row, "items"):
        raise TypeError(f"A row maps columns to values, but this one is a {type(row).__name__}.")
    return {str(name): cell(value) for name, value in row.items()}


def names_of(frame: "pd.DataFrame") -> list[str]:
    return _checked_names(frame.columns, "DataFrame")


def _checked_names(columns: Iterable[Any], owner: str) -> list[str]:
    names = [str(name) for name in columns]
    if repeated := [name for name, count in Counter(names).items() if count > 1]:
        raise ValueError(f"The {owner} has more than one column named {repeated[0]!r}.")
    if not names:
        raise ValueError(f"The {owner} has no columns.")
    return names


def columns_of(frame: "pd.DataFrame") -> list[list[Any]]:
    return [_cells(column) for _, column in frame.items()]


def categories_of(column: "pd.Series[Any]") -> list[Any]:
    """In order, or none if they are too many to be states."""
    if len(column.cat.categories) > _MOST_CATEGORIES:
        return []
    return _cells(column.cat.categories.to_series())


def _cells(column: "pd.Series[Any]") -> list[Any]:
    if column.dtype.name == "category":  # Each is spelt once, as it is declared.
        values = [*_cells(column.cat.categories.to_series()), None]
        return [values[code] for code in column.cat.codes.tolist()]
    # `tolist` would widen a float32 and give it digits that it never had.
    narrow = column.dtype.kind == "f" and getattr(column.dtype, "itemsize", 8) < 8
    values = list(column.to_numpy(na_value=math.nan)) if narrow else column.tolist()
    return values if set(map(type, values)) <= _AS_THEY_ARE else list(map(cell, values))


def records_of(frame: "pd.DataFrame") -> list[Json]:
    names = names_of(frame)
    return [dict(zip(names, row, strict=True)) for row in zip(*columns_of(frame), strict=True)]


def lists_of(columns: Mapping[Any, Any]) -> dict[str, list[Any]]:
    """Cells are matched by position, whatever index a Series has."""
    found = {str(name): _listed(str(name), cells) for name, cells in columns.items()}
    if len(found) < len(columns):
        raise ValueError("More than one column has the same name.")
    if len(lengths := set(map(len, found.values()))) > 1:
        raise ValueError(f"The columns differ in length, from {min(lengths)} to {max(lengths)}.")
    return found


def _listed(name: str, cells: Any) -> list[Any]:
    if getattr(cells, "ndim", 1) > 1:
        raise ValueError(f"Column {name!r} has more than one dimension.")
    pandas = sys.modules.get("pandas")
    if pandas is not None and isinstance(cells, pandas.Series | pandas.Index):
        return _cells(pandas.Series(cells))
    return list(map(cell, cells))


def _arrow_cells(column: Any) -> list[Any]:
    """As the service reads them: a float32 by its shortest text, and a duration as its seconds."""
    types = sys.modules["pyarrow"].types
    kind = column.type.value_type if types.is_dictionary(column.type) else column.type
    if types.is_float32(kind):
        column = column.cast(kind).cast("string").cast("float64")
    values: list[Any] = column.to_pylist()
    if types.is_duration(kind):
        return [None if value is None else value.total_seconds() for value in values]
    return values


def records_in(table: Any) -> Iterator[Json]:
    """Of an Arrow table, a mapping of columns, or an iterable of rows."""
    rows: Iterable[Row] = table
    if is_arrow(table):
        names = _checked_names(table.column_names, "table")
        table = dict(zip(names, map(_arrow_cells, table.columns), strict=True))
    if is_columns(table):
        lists = lists_of(table)
        rows = (dict(zip(lists, row, strict=True)) for row in zip(*lists.values(), strict=True))
    return map(record, rows)


def with_index_columns(rows: Any, *options: Mapping[str, Any]) -> Any:
    """A DataFrame with the levels of its index that `time` or `sequence` names as columns."""
    if not is_frame(rows):
        return rows
    named = [own.get(option) for own in options for option in ("time", "sequence")]
    names = [name for own in named for name in (own if isinstance(own, list | tuple) else [own])]
    levels = [name for name in rows.index.names if name and name in names and name not in rows]
    return rows.reset_index(levels) if levels else rows
