"""The correction of p-values for their number."""

import numpy as np

from engine.arrays import Floats


def holm(p: Floats) -> Floats:
    """p-values that hold the chance of any false rejection to their level."""
    order, found = p.argsort(kind="stable"), np.empty(len(p))
    found[order] = np.maximum.accumulate(p[order] * np.arange(len(p), 0, -1))
    return found.clip(0, 1)
