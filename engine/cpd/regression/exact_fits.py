"""The variance of a regression that leaves no residual, where the likelihood has no maximum.

Fits and scores share this rule. A configuration of n rows and k slopes has s = n − k − 1 spare
rows, which could have missed the line and did not. With V the node's typical variance, it gets

    V               without spare rows, since it shows nothing;
    2V / (s + 2)    if another configuration has a residual, as though two rows had the usual one;
    FLOOR × V       if none has, since the node is then a function of its parents.

V is the pooled variance of the residuals, but at least FLOOR of the node's overall variance, lest
one configuration's rounding set the scale for all. Without residuals it is the overall variance.
"""

import numpy as np

from engine.arrays import Flags, Floats

FLOOR = 1e-6
"""The least variance where the data have none, as a share of the node's typical variance."""
EXPLAINED = 1e-13
"""A residual below this share of the child's sum of squares is rounding."""
COLLINEAR = 1e-11
"""A parent of which the others leave less than this share adds nothing to them."""
RESOLUTION = 4 * float(np.finfo(np.float64).eps)
"""A spread below this share of the mean is rounding."""


def spare_rows(rows: Floats, slopes: Floats | int) -> Floats:
    spare = rows - slopes - 1
    return np.where(spare > 1e-9, spare, 0.0)


def exact_fits(residuals: Floats, squares: Floats, varying: Flags, spare: Floats) -> Flags:
    """(…, Q): the residuals that are only rounding. squares, varying: (Q,), of the child.

    Nearly collinear parents magnify rounding. So where a slope fits one configuration exactly with
    rows to spare, the others are exact if they leave under FLOOR of their squares.
    """
    exact = ~varying | (residuals <= EXPLAINED * squares)
    shown = (exact & varying & (spare > 0)).any(-1, keepdims=True)
    return exact | (shown & (residuals <= FLOOR * squares))


def share_of_typical(spare: Floats) -> Floats:
    """Beside configurations that have a residual."""
    return 2 / (spare + 2)


def stand_in_variance(value: float) -> float:
    """The typical variance of a column that has one value, and so no scale of its own."""
    return max(1.0, (1e-6 * value) ** 2)
