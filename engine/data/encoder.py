"""What one cell means for one variable, whether it comes from a dataset or a request."""

import math
from bisect import bisect_left
from collections.abc import Collection

import numpy as np

from engine.arrays import Floats
from engine.cpd.base import Node
from engine.data.batch import MISSING
from engine.data.states import is_missing
from engine.errors import InvalidInput, listing, quoted
from engine.labels import is_number, label_of
from engine.variables import Variable

UNKNOWN = -2
"""The code of a label that names no state."""
LARGEST = 1e60
"""Numbers and weights: their squares and products must stay finite."""

Cell = str | int | float | bool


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


def far_outside(node: Node, numbers: Floats) -> list[int]:
    """The rows that lie beyond the node's range by more than half its width."""
    assert node.options.range is not None
    low, high = node.options.range
    distance = np.abs(numbers - (low + high) / 2)
    return np.flatnonzero((distance > high - low) & np.isfinite(distance)).tolist()


def misfit(where: str, variable: Variable, value: object) -> str:
    """`where` is such as "Row 3"."""
    has = f"{where} has {quoted(value)} in {quoted(variable.name)}"
    if variable.binned:
        return f"{has}, which is no number and none of its bins: {listing(variable.states, 30)}."
    if variable.discrete:
        return f"{has}, which is not one of its states: {listing(variable.states, 30)}."
    return f"{has}, which takes numbers with a decimal point, up to {LARGEST:g} in size."


def refusal(where: str, variable: Variable, value: object, advice: str) -> InvalidInput:
    code = "unknown_state" if variable.discrete else "not_a_number"
    return InvalidInput(code, f"{misfit(where, variable, value)} {advice}".strip())


def bad_weight(row: int, column: str, value: object) -> InvalidInput:
    return InvalidInput(
        "invalid_weight",
        f"Row {row:,} has {quoted(value)} in the weights column {quoted(column)}. Every weight "
        f"must be a number from 0 to {LARGEST:g}.",
    )
