"""Checks of a CPD's parameters, with the refusals that all families word alike."""

import math
from collections.abc import Iterator, Sequence
from contextlib import contextmanager

import numpy as np
from pydantic import ValidationError

from engine.arrays import Floats
from engine.cpd.documents import row_name
from engine.errors import InvalidInput, quoted
from engine.variables import Variable

_ROW_SUM_TOLERANCE = 1e-6


def invalid_cpd(node: str, fault: str) -> InvalidInput:
    return InvalidInput("invalid_cpd", f"The CPD of {quoted(node)} {fault}.", node=node)


def require_array(
    node: str,
    field: str,
    array: object,
    shape: tuple[int, ...],
    least: float = -math.inf,
    most: float = math.inf,
    positive: bool = False,
) -> None:
    """Refuse anything but finite numbers of this shape, within these bounds."""
    if type(array) is not np.ndarray or array.dtype.kind not in "fiu":
        raise invalid_cpd(node, f"needs a plain numpy array of numbers for `{field}`")
    if array.shape != shape:
        raise invalid_cpd(node, f"needs the shape {shape} for `{field}`, not {array.shape}")
    for value in (array.min(), array.max()) if array.size else ():
        if not math.isfinite(value):
            wanted = "finite"
        elif positive and value <= 0:
            wanted = "above 0"
        elif not least <= value <= most:
            wanted = f"at least {least:g}" if value < least else f"at most {most:g}"
        else:
            continue
        raise invalid_cpd(node, f"holds {value:g} in `{field}`, which must be {wanted}")


def require_rows_sum_to_one(node: str, parents: Sequence[Variable], p: Floats) -> None:
    """p: (configurations, states)."""
    sums = p.sum(1)
    worst = int(np.abs(sums - 1).argmax())
    if abs(sums[worst] - 1) > _ROW_SUM_TOLERANCE:
        raise InvalidInput(
            "row_sum",
            f"The row of {quoted(node)} {row_name(parents, worst)} sums to {sums[worst]:.9g}. "
            "Each row of probabilities must sum to 1.",
            node=node,
        )


def first_fault(error: ValidationError) -> str:
    """`rows.0.scale: Input should be greater than 0`."""
    fault = error.errors()[0]
    return f"`{'.'.join(map(str, fault['loc']))}`: {fault['msg']}"


@contextmanager
def about_node(name: str) -> Iterator[None]:
    """Gives this node to any refusal that names none."""
    try:
        yield
    except InvalidInput as error:
        error.node = error.node or name
        raise
