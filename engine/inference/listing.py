"""Rows listed once for each joint state of the labels that they lack."""

from collections.abc import Sequence

import numpy as np

from engine.arrays import Ints
from engine.data import Batch
from engine.variables import Variable

_MOST = 2.0**40


def completion_counts(batch: Batch, labels: Sequence[Variable]) -> Ints:
    """(N,): the joint states of the `labels` that each row lacks."""
    counts = np.ones(batch.rows)
    for label in (label for label in labels if label.name in batch.incomplete):
        counts = np.minimum(counts * np.where(batch.missing(label.name), label.size, 1), _MOST)
    return counts.astype(np.int64)


def completions(batch: Batch, labels: Sequence[Variable]) -> tuple[Batch, Ints]:
    """Each row's completions in turn, and how many each row has."""
    counts = completion_counts(batch, labels)
    source = np.repeat(np.arange(batch.rows), counts)
    nth = (np.arange(len(source)) - (counts.cumsum() - counts)[source]).astype(np.int32)
    completed = batch.take(source)
    for label in (label for label in labels if label.name in batch.incomplete):
        column = completed.column(label.name)
        nth, state = np.divmod(nth, np.where(column < 0, np.int32(label.size), np.int32(1)))
        np.copyto(column, state, "unsafe", column < 0)
    return completed, counts
