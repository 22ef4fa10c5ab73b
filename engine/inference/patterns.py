"""Patterns of missing cells."""

from collections.abc import Iterable, Iterator, Sequence

import numpy as np

from engine.arrays import Ints
from engine.data import Batch
from engine.inference.rates import a_few


def by_pattern(batch: Batch) -> list[Ints]:
    """The rows that lack the same cells, each group in rising order."""
    if not (varying := sorted(batch.incomplete - batch.absent)):
        return [np.arange(batch.rows)]
    missing = np.packbits([batch.missing(name) for name in varying], axis=0).T
    _, which = np.unique(missing, axis=0, return_inverse=True)
    return np.split(np.argsort(which, kind="stable"), np.bincount(which).cumsum()[:-1])


def probes(groups: Sequence[Ints]) -> Iterator[tuple[Ints, float]]:
    """A few groups to estimate all from, each with the number of its like that it stands for."""
    alike: dict[int, list[Ints]] = {}
    for rows in groups:
        alike.setdefault(len(rows).bit_length() // 2, []).append(rows)
    for own in alike.values():
        weight = sum(map(len, own)) / sum(map(len, chosen := a_few(own)))
        yield from ((rows, weight) for rows in chosen)


def as_if_observed(batch: Batch, names: Iterable[str]) -> Batch:
    """A copy with some value in all the cells of `names`, for an estimate of costs."""
    copy = batch.take(slice(None))
    for name in names:
        copy.column(name)[:] = 0
    return copy
