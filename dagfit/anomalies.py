"""The answer of `anomalies` as a DataFrame, with names and values as the input has them."""

from collections.abc import Mapping

import numpy as np
import pandas as pd

from dagfit.label_types import LabelTypes, columns_by_node
from engine.arrays import Floats
from engine.model import Model
from engine.questions.rows.anomalies import Blame, ranking


def anomalies_frame(
    figures: Mapping[str, Floats],
    blame: Blame,
    model: Model,
    label_types: LabelTypes,
    frame: pd.DataFrame | None,
) -> pd.DataFrame:
    """Each row blames other columns, so names and values are objects, and None where none is."""
    names, values, expected = np.full((3, *blame.column.shape), None, object)
    own_names = {} if frame is None else columns_by_node(model, frame)
    for position in np.unique(blame.column[blame.column >= 0]):
        variable, at = model.network.layout.variables[position], blame.column == position
        name = own_names.get(variable.name, label_types.column_name(variable.name))
        names[at] = pd.Series([name], dtype=object).to_numpy()
        sent = None
        if frame is not None and variable.name in own_names:
            sent = frame[name].iloc[np.nonzero(at)[1]]
        if variable.discrete:
            labels = label_types.labels_of(variable, sent).astype(object).to_numpy()
            values[at] = labels[blame.value[at].astype(np.intp)]
            expected[at] = labels[blame.expected[at].astype(np.intp)]
        else:
            values[at], expected[at] = blame.value[at], blame.expected[at]
        if sent is not None and pd.api.types.is_numeric_dtype(sent):
            values[at] = sent.astype(object).to_numpy()  # A number stays whole, and unbinned.

    answer = pd.DataFrame(figures)
    answer.insert(1, "rank", ranking(figures["log_tail_probability"]).argsort() + 1)
    columns = {}
    for place, surprises in enumerate(blame.surprise):
        for field, cells in (("column", names), ("value", values), ("expected", expected)):
            columns[f"{field}_{place + 1}"] = pd.Series(cells[place], dtype=object)
        columns[f"surprise_{place + 1}"] = pd.Series(surprises)
    answer = pd.concat([answer, pd.DataFrame(columns, answer.index)], axis="columns")
    return answer if frame is None else answer.set_axis(frame.index)
