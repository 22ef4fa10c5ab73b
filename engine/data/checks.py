"""Checks of coded columns and weights that come from outside the engine."""

from collections import Counter
from collections.abc import Mapping, Sequence
from typing import Unpack

import numpy as np
from numpy.typing import ArrayLike

from engine.arrays import CodedColumn, Floats
from engine.errors import InvalidInput, Subject, counted, listing, quoted, suggestion
from engine.variables import Variable


def checked_columns(
    variables: Sequence[Variable], columns: Mapping[str, ArrayLike]
) -> dict[str, CodedColumn]:
    """One or more columns of one length, each holding valid cells of its variable."""
    by_name = {variable.name: variable for variable in variables}
    if len(by_name) < len(variables):
        [(name, _)] = Counter(variable.name for variable in variables).most_common(1)
        message = f"Two variables are named {quoted(name)}."
        raise InvalidInput("duplicate_column", message, column=name)
    if not columns:
        raise InvalidInput("no_columns", "A batch needs at least one column, to count its rows.")
    checked: dict[str, CodedColumn] = {}
    for name, cells in columns.items():
        if name not in by_name:
            message = f"The column {quoted(name)} has no variable. "
            raise InvalidInput(
                "unknown_column", message + suggestion(str(name), by_name), column=name
            )
        checked[name] = column = _numbers(cells, f"The column {quoted(name)}", column=name)
        first = next(iter(checked))
        if len(column) != len(checked[first]):
            raise InvalidInput(
                "unequal_columns",
                f"The column {quoted(name)} has {counted(len(column), 'row')}, but "
                f"{quoted(first)} has {len(checked[first]):,}.",
                column=name,
            )
        _check_cells(by_name[name], column)
    return checked


def checked_weights(weights: ArrayLike, rows: int) -> Floats:
    found = np.ascontiguousarray(_numbers(weights, "`weights`", option="weights"), np.float64)
    if len(found) != rows:
        message = f"`weights` has {counted(len(found), 'number')} for {counted(rows, 'row')}."
        raise InvalidInput("bad_weights", message, option="weights")
    if (wrong := ~((found >= 0) & (found < np.inf))).any():
        at = int(wrong.argmax())
        message = f"Row {at + 1:,} has the weight {found[at]:g}. A weight is finite and at least 0."
        raise InvalidInput("bad_weights", message, row=at + 1, option="weights")
    return found


def _numbers(cells: ArrayLike, what: str, **subject: Unpack[Subject]) -> CodedColumn:
    array = np.asarray(cells)
    if array.ndim != 1 or array.dtype.kind not in "biuf" or np.ma.is_masked(cells):
        message = f"{what} must be a plain array of numbers, with one dimension."
        raise InvalidInput("not_numbers", message, **subject)
    return array


def _check_cells(variable: Variable, column: CodedColumn) -> None:
    if variable.discrete:
        wrong = (column < -1) | (column >= variable.size)
        if column.dtype.kind == "f":
            wrong |= column != np.floor(column)
        code = "bad_code"
        rule = (
            f"Its codes are 0 to {variable.size - 1:,}, for {listing(variable.states)}, "
            "and -1 where it is missing."
        )
    else:
        wrong, code, rule = np.isinf(column), "not_finite", "A number is finite, or NaN if missing."
    if wrong.any():
        at = int(wrong.argmax())
        message = f"Row {at + 1:,} of {quoted(variable.name)} holds {column[at]}. {rule}"
        raise InvalidInput(code, message, column=variable.name, row=at + 1)
