"""States, which are text in the engine, as the values that a DataFrame has for them."""

from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Self, TypeAlias

import numpy as np
import pandas as pd
import pyarrow as pa
from pandas.api.types import infer_dtype, pandas_dtype

from dagfit.frames import arrow_column, plain_cell
from engine.data import Layout
from engine.data.encoder import Encoder
from engine.datasets.records import ArrowRecords
from engine.errors import InvalidInput
from engine.json_text import Json
from engine.labels import Matcher, is_number
from engine.model import Model
from engine.variables import Variable

Labels: TypeAlias = "pd.Index[Any]"
"""A value for each state of a variable, in their order."""

_BOOLEANS = {"true": True, "false": False}


@dataclass(frozen=True, eq=False)
class LabelTypes:
    """The names and label types of a training DataFrame, so that answers come back in them.

    columns: its names. labels: by node.
    """

    columns: Sequence[Hashable] = ()
    labels: Mapping[str, Labels] = field(default_factory=dict)

    def after(self, model: Model, frame: pd.DataFrame | None) -> "LabelTypes":
        """For `model`, which was fitted on `frame`, and before that on the rows that these know."""
        columns = {} if frame is None else columns_by_node(model, frame)
        labels = {
            v.name: self.labels_of(v, None if frame is None else frame.get(columns.get(v.name)))
            for v in model.network.layout.discrete
            if v.name in columns or v.name in self.labels
        }
        return LabelTypes(self.columns or ([] if frame is None else list(frame.columns)), labels)

    def after_edit(self, base: Model, edited: Model) -> "LabelTypes":
        """Under the nodes' new names, and for their new states."""
        origins: dict[str, str | None] = {name: name for name in base.network.nodes}
        for change in edited.report.lineage.changes or ():
            if change["op"] == "add_node":
                origins[change["node"]] = None
            elif change["op"] in ("rename_node", "remove_node"):
                at = Matcher(names := list(origins)).find(change["node"])
                origin = None if at is None else origins.pop(names[at])
                origins |= {change["to"]: origin} if "to" in change else {}
        labels = {}
        for variable in edited.network.layout.discrete:
            if (own := self.labels.get(origin := origins[variable.name] or "")) is None:
                continue
            if variable.states != base.network.nodes[origin].variable.states:
                if isinstance(own, pd.CategoricalIndex):
                    own = pd.Index(list(own))  # Its categories are no longer the states.
                own = LabelTypes().labels_of(variable, own.to_series())
            labels[variable.name] = own
        renamed = {old: new for new, old in origins.items() if old and old != new}
        return LabelTypes([renamed.get(str(own).strip(), own) for own in self.columns], labels)

    def labels_of(self, variable: Variable, column: "pd.Series[Any] | None" = None) -> Labels:
        """As `column` has them, or else as the training data had them, or else as text."""
        trained = self.labels.get(variable.name, pd.Index([]))
        if column is None and len(trained) == variable.size:
            return trained
        values: list[Any] = [*trained, *variable.states[len(trained) :]]
        if variable.binned or (column is None and trained.empty):
            return pd.Index(values)
        # A column without a value has no type of its own, unless it declares categories.
        seen = _distinct(column) if column is not None else trained
        if isinstance(seen, pd.CategoricalIndex):
            seen = pd.CategoricalIndex(seen.categories, dtype=seen.dtype)
        like = trained if seen.empty else seen
        kind = infer_dtype(like.categories if isinstance(like, pd.CategoricalIndex) else like)
        values = [_converted(*pair, kind) for pair in zip(variable.states, values, strict=True)]
        for code, value in reversed(list(zip(_codes(variable, seen), seen, strict=True))):
            if code >= 0:
                values[code] = value
        return _typed(values, like.dtype)

    def column_name(self, node: str) -> Hashable:
        """A name such as the number 0 comes back as it was given."""
        return next((name for name in self.columns if str(name).strip() == node), node)

    def document(self) -> Json:
        labels = {name: _index_document(own) for name, own in self.labels.items()}
        return {"columns": [plain_cell(name) for name in self.columns], "labels": labels}

    @classmethod
    def from_document(cls, document: Json, model: Model) -> Self:
        try:
            labels = {name: _index_from(own) for name, own in document["labels"].items()}
            for name, own in labels.items():
                variable = model.network.layout.by_name[name]
                # The network may have been edited since.
                if _codes(variable, own) != list(range(variable.size)):
                    labels[name] = cls().labels_of(variable, own.to_series())
            return cls(list(document["columns"]), labels)
        except (LookupError, TypeError, ValueError, AttributeError) as error:
            message = f"`saved_model.frame` does not fit the network ({error!r}). Remove it."
            raise InvalidInput("invalid_request", message, option="saved_model.frame") from None


def columns_by_node(model: Model, frame: pd.DataFrame) -> dict[str, Any]:
    """The name of each node's column. The exact name wins over other spellings."""
    found: dict[str, Any] = {}
    for name in frame.columns:
        variable = model.find(str(name))
        if variable and (variable.name not in found or str(name).strip() == variable.name):
            found[variable.name] = name
    return found


def taken(labels: Labels, codes: pa.Array, index: "pd.Index[Any] | None") -> "pd.Series[Any]":
    """A column of an answer as a Series of the user's own labels.

    codes: a column of the engine's answer, whose dictionary is the states.
    """
    positions = codes.indices.fill_null(-1).to_numpy().astype(np.intp)
    values = labels.array.take(positions, allow_fill=bool(codes.null_count))
    return pd.Series(values, index, object if labels.dtype == object else None)


def _distinct(column: "pd.Series[Any]") -> Labels:
    if isinstance(column.dtype, pd.SparseDtype):
        column = column.astype(column.dtype.subtype)
    if column.dtype == np.float16:  # No index holds these.
        column = column.astype(np.float32)
    # An index of every cell would make a Python object of each.
    return pd.Index(column.drop_duplicates()).dropna().unique()


def _codes(variable: Variable, values: Labels) -> list[int]:
    table = pa.table({variable.name: arrow_column(values)})
    columns = ArrowRecords(table, lambda _: variable).columns([variable.name])
    batch, _ = Encoder(Layout([variable]), ()).encode(len(values), columns)
    return batch.column(variable.name).tolist()


def _converted(state: str, otherwise: Any, kind: str) -> Any:
    """A state as a value of a column that does not show it."""
    if kind == "boolean":
        return _BOOLEANS.get(state.casefold(), otherwise)
    if kind in ("integer", "floating", "mixed-integer-float") and is_number(state):
        return int(state) if state.lstrip("-").isdecimal() else float(state)
    return state if kind == "string" and not isinstance(otherwise, str) else otherwise


def _typed(values: list[Any], dtype: Any) -> Labels:
    """In `dtype`, if that holds every one of them as it is."""
    as_objects = pd.Index(values, dtype=object, tupleize_cols=False)
    if isinstance(dtype, pd.CategoricalDtype):
        more = [value for value in values if value not in dtype.categories]
        categories = [*dtype.categories, *more] if more else dtype.categories
        return pd.CategoricalIndex(as_objects, categories, ordered=dtype.ordered)
    try:
        typed = as_objects.astype(dtype)
    except (TypeError, ValueError, OverflowError, NotImplementedError):
        return as_objects
    return typed if list(typed) == values else as_objects


def _index_document(values: Labels) -> Json:
    document = {"dtype": str(values.dtype), "values": [plain_cell(value) for value in values]}
    if isinstance(values, pd.CategoricalIndex):
        return {
            "categories": _index_document(values.categories),
            "ordered": bool(values.ordered),
            "codes": values.codes.tolist(),
        }
    if values.dtype.kind == "f":
        document["values"] = values.tolist()
    if values.dtype.kind == "m":
        document["values"] = list(map(str, values))
    # An interval, a period or whatever else pandas cannot rebuild comes back as its text.
    if isinstance(values.dtype, pd.IntervalDtype | pd.PeriodDtype) or not _rebuilds(document):
        document["dtype"] = "object"
    return document


def _rebuilds(document: Json) -> bool:
    try:
        _index_from(document)
    except (TypeError, ValueError, NotImplementedError):
        return False
    return True


def _index_from(document: Json) -> Labels:
    if "categories" not in document:
        return pd.Index(document["values"], dtype=pandas_dtype(document["dtype"]))
    dtype = pd.CategoricalDtype(_index_from(document["categories"]), document["ordered"])
    return pd.CategoricalIndex(pd.Categorical.from_codes(document["codes"], dtype=dtype))
