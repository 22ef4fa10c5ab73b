"""What the updates of families that keep statistics by configuration share."""

from collections.abc import Sequence

import numpy as np

from engine.arrays import Floats
from engine.variables import Variable

NO_STATISTICS = (
    "has no counts, since it was imported or edited. Fit it again, on all the rows or by the "
    "method `bayesian` with a `graph` prior"
)


def padded(array: Floats, old: Sequence[Variable], new: Sequence[Variable]) -> Floats:
    """The first axis runs over the joint states of `old`; add zeros for those of `new`."""
    # Axes of one state are left out, as numpy allows only so many.
    sizes = [(a.size, b.size) for a, b in zip(old, new, strict=True) if b.size > 1]
    rest = array.shape[1:]
    grown = np.zeros((*(size for _, size in sizes), *rest))
    shape = tuple(size for size, _ in sizes)
    grown[tuple(map(slice, shape))] = array.reshape(shape + rest)
    return grown.reshape(-1, *rest)
