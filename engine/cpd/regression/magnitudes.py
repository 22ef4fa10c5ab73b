"""The sizes of number that a regression can be fitted to, given that it sums their squares."""

import numpy as np

from engine.arrays import Floats
from engine.cpd.base import Conditional
from engine.cpd.regression.moments import Moments
from engine.data import Batch
from engine.errors import InvalidInput, quoted

_SMALLEST = 1e-130
"""Below it, the squares of differences that are well above rounding can vanish."""
_LARGEST = 1e150


def require_visible_spread(node: Conditional, moments: Moments, batch: Batch) -> None:
    """Refuse a column that varies, but on a scale at which it would pass for a constant."""
    if (np.abs(moments.mean).max(0) >= _SMALLEST).all():
        return
    for member in (*node.continuous_parents, node.variable):
        values = batch.column(member.name)[~batch.missing(member.name)]
        if len(values) and np.ptp(values) > 0 and np.abs(values).max() < _SMALLEST:
            raise InvalidInput(
                "out_of_range",
                f"Every number in {quoted(member.name)} is smaller than {_SMALLEST:g}, which is "
                "too small to square. Give it in other units.",
                node=member.name,
                column=member.name,
            )


def require_storable(node: Conditional, *parameters: Floats) -> None:
    if not all(np.abs(each).max(initial=0) <= _LARGEST for each in parameters):
        raise InvalidInput(
            "out_of_range",
            f"The regression of {quoted(node.name)} has coefficients above {_LARGEST:g}. Give it "
            "and its parents in units that bring them nearer to 1.",
            node=node.name,
            column=node.name,
        )
