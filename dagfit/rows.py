"""Whatever a question is given as `data`, as the rows that the engine takes."""

from collections.abc import Hashable, Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from dagfit.datasets import Dataset, holds_tables, is_file, read
from dagfit.frames import as_arrow, as_frame, is_table, record
from dagfit.label_types import LabelTypes, columns_by_node
from dagfit.series import with_index_columns
from engine.datasets.records import ArrowRecords, Records
from engine.errors import InvalidInput, listing
from engine.json_text import Json
from engine.model import Model
from engine.questions.rows.coded_rows import Rows


def rows_for(
    model: Model, label_types: LabelTypes, data: Any, fields: Json
) -> tuple[Rows, pd.DataFrame | None]:
    """For the engine, and as a DataFrame if they are a table in memory."""
    if holds_tables(data):
        message = "A question takes one table, not a list of them. Join them first."
        raise InvalidInput("invalid_request", message, option="rows")
    if is_file(data):
        data = read(data, limits=model.limits)
    if isinstance(data, Dataset):
        return data.stored, data.frame
    if is_records(data):
        rows = [data] if isinstance(data, Mapping | pd.Series) else data
        return Records([record(row) for row in rows]), None
    target = fields.get("target", model.report.target)
    frame = as_frame(data, _names_of_array(data, label_types.columns, target))
    if len(frame.columns) and not columns_by_node(model, frame):
        # Every row would get the same answer, from no evidence.
        nodes = listing(model.network.nodes)
        message = f"The table has no column of this model, which has {nodes}."
        raise InvalidInput("unknown_column", message)
    return ArrowRecords(as_arrow(with_times(model, frame, fields)), model.find), frame


def is_records(data: Any) -> bool:
    """Whether it is a row or a list of rows, which get a route's own answer."""
    tabular = is_table(data) or is_file(data) or isinstance(data, Dataset)
    return isinstance(data, pd.Series) or not tabular


def with_times(model: Model, frame: pd.DataFrame, fields: Json) -> pd.DataFrame:
    """With the levels of its index that place its rows in time as columns."""
    timing = model.network.timing
    return with_index_columns(frame, fields, timing.columns if timing else ())


def _names_of_array(
    data: Any, names: Sequence[Hashable], target: Hashable
) -> Sequence[Hashable] | None:
    """A plain array has the training data's `names`, or all of them but the target."""
    if not isinstance(data, np.ndarray) or data.ndim != 2:
        return None
    features = [name for name in names if str(name).strip() != str(target)]
    for choice in (names, features):
        if len(choice) == data.shape[1]:
            return choice
    fitted_on = f"one of {len(names):,}" if names else "none"
    raise InvalidInput(
        "wrong_column_count",
        f"The array has {data.shape[1]:,} columns without names, and the model knows "
        f"{fitted_on} as its training table. Name them in a DataFrame.",
    )
