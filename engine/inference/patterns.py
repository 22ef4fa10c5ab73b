"""Patterns of missing cells."""

import numpy as np

from engine.arrays import Ints
from engine.data import Batch


def by_pattern(batch: Batch) -> list[Ints]:
    """The rows that lack the same cells, each group in rising order."""
    if not (varying := sorted(batch.incomplete - batch.absent)):
        return [np.arange(batch.rows)]
    missing = np.packbits([batch.missing(name) for name in varying], axis=0).T
    _, which = np.unique(missing, axis=0, return_inverse=True)
    return np.split(np.argsort(which, kind="stable"), np.bincount(which).cumsum()[:-1])
