"""Series in pandas: times in an index, and answers whose times are pandas' own."""

from collections.abc import Mapping, Sequence
from typing import Any

import pandas as pd
import pyarrow as pa

from dagfit.frames import record
from engine.json_text import Json
from engine.model import Model

_OF_ANY_ROW = "impossible", "effective_sample_size", "warnings"


def with_index_columns(
    frame: pd.DataFrame, fields: Mapping[str, Any], kept: Sequence[str]
) -> pd.DataFrame:
    """With the levels of its index that place its rows as columns. kept: a model's own names."""
    time = fields.get("time")
    named = [*kept, fields.get("sequence"), *(time if isinstance(time, list | tuple) else [time])]
    levels = [
        name
        for name in frame.index.names
        if name is not None and name in named and name not in frame
    ]
    return frame.reset_index(levels) if levels else frame


def zone_of(frame: pd.DataFrame, fields: Mapping[str, Any]) -> dict[str, str]:
    """The `time_zone` that the time column's type names, which its cells as text would lose."""
    time = fields.get("time")
    dtype = frame.dtypes.to_dict().get(time) if isinstance(time, str) else None
    zone = getattr(dtype, "tz", None)
    name = getattr(zone, "key", None) or getattr(zone, "zone", None)
    return {"time_zone": name} if name else {}


def as_rows(frame: pd.DataFrame) -> list[Json]:
    return [record(row) for row in frame.to_dict("records")]


def placed(cells: pa.ChunkedArray, field: str, model: Model) -> Any:
    """A column of `time` or `sequence`, which an answer spells as text."""
    texts = cells.to_pandas()
    if field == "sequence" or not len(texts):
        return texts.to_numpy()
    if "T" not in texts[0]:
        return pd.to_numeric(texts).to_numpy()
    offsets = set(texts.str.extract(r"([-+]\d\d:\d\d)$")[0].dropna())
    times = pd.to_datetime(texts, format="ISO8601", utc=len(offsets) > 1)
    zone = model.network.timing.time_zone if model.network.timing else None
    return (times.dt.tz_convert(zone) if zone and offsets else times).array


def answer_frame(
    table: pa.Table, index: "pd.Index[Any] | None", model: Model, attrs: Json
) -> pd.DataFrame:
    """An answer along series. attrs: what the route's answer holds beside its results."""
    columns = {}
    for name in (
        name
        for name in table.column_names
        if name not in _OF_ANY_ROW or name in model.network.nodes
    ):
        is_placing = name in ("time", "sequence") and pa.types.is_string(table[name].type)
        columns[name] = (
            placed(table[name], name, model) if is_placing else table[name].to_pandas().array
        )
    frame = pd.DataFrame(columns, index)
    frame.attrs.update(attrs)
    return frame
