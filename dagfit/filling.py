"""A DataFrame with the cells that an imputation filled, and all others as they were."""

from typing import Any

import numpy as np
import pandas as pd
from pandas.api.types import is_float_dtype, is_integer_dtype

from dagfit.label_types import Labels, LabelTypes, columns_by_node
from engine.arrays import Flags
from engine.data import Batch
from engine.model import Model
from engine.variables import Variable

_EXACT_IN_A_FLOAT = 2**53


def filled_frame(
    frame: pd.DataFrame, model: Model, types: LabelTypes, before: Batch, after: Batch
) -> pd.DataFrame:
    """Nodes that have no column, such as latent ones, are added on the right."""
    columns, names = dict(frame.reset_index(drop=True).items()), columns_by_node(model, frame)
    for variable in after.variables:
        name = names.get(variable.name, types.column_name(variable.name))
        column, cells = columns.get(name), after.column(variable.name)
        # A derived indicator is not missing, though it has no column.
        rows = ~after.missing(variable.name) & (column is None or before.missing(variable.name))
        if column is not None and not rows.any():
            continue
        values = pd.Index(cells[rows])
        if variable.discrete:
            values = types.labels_of(variable, column).take(cells[rows])
        elif column is not None and (own := before.layout.by_name[variable.name]).numbers:
            values = _as_labels(values, own, types.labels_of(own, column))
        elif variable.whole and column is not None and is_integer_dtype(column.dtype):
            values = values.astype(column.dtype) if (cells[rows] % 1 == 0).all() else values
        if column is None or column.isna().all():
            columns[name] = pd.Series(values, np.flatnonzero(rows)).reindex(range(len(frame)))
        else:
            columns[name] = _with_values(column, rows, values)
    filled = pd.concat(columns.values(), axis="columns").set_axis(frame.index)
    same_columns = len(columns) == len(frame.columns)
    return filled.set_axis(frame.columns if same_columns else list(columns), axis="columns")


def _as_labels(values: "pd.Index[Any]", variable: Variable, labels: Labels) -> "pd.Index[Any]":
    """Numbers that are all states get the type that the column gives those states."""
    codes = pd.Index(variable.numbers).get_indexer(values)
    return labels.take(codes) if (codes >= 0).all() else values


def _with_values(column: "pd.Series[Any]", rows: Flags, values: "pd.Index[Any]") -> Any:
    """It keeps its dtype if that can hold `values`, and else takes one that can."""
    if isinstance(column.dtype, pd.SparseDtype):
        column = column.astype(column.dtype.subtype)
    numbers = is_float_dtype(values.dtype)
    if numbers and is_float_dtype(column.dtype):
        column = column.copy()
        column[rows] = pd.array(values.to_numpy()).astype(column.dtype)
        return column
    if numbers and column.dtype.kind == "m":
        values = pd.to_timedelta(values, unit="s").as_unit(column.dt.unit).astype(column.dtype)
    elif numbers and is_integer_dtype(column.dtype) and column.abs().max() <= _EXACT_IN_A_FLOAT:
        column = column.astype(float if isinstance(column.dtype, np.dtype) else "Float64")
    elif isinstance(values, pd.CategoricalIndex) and isinstance(column.dtype, pd.CategoricalDtype):
        column = column.astype(values.dtype)
    elif values.dtype != column.dtype:
        column, values = column.astype(object), values.astype(object)
    column = column.copy()
    column[rows] = values.array
    return column
