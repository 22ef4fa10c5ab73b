"""Where a CPD's parameters go when its parents, or their states, change."""

from collections.abc import Mapping, Sequence

import numpy as np

from engine.arrays import Floats, Ints
from engine.variables import Variable, strides

Sources = Mapping[str, Sequence[int]]
"""For a parent whose states change: the old state that each of its new ones acts as."""


def source_rows(old: Sequence[Variable], new: Sequence[Variable], sources: Sources) -> Ints:
    """For each joint state of the labels `new`, one of `old`. A label that is gone is at 0."""
    steps = {label.name: step for label, step in zip(old, strides(old), strict=True)}
    rows = np.zeros(1, np.int64)
    for label in new:
        states = np.array(sources.get(label.name, range(label.size)))
        rows = np.add.outer(rows, states * steps.get(label.name, 0)).ravel()
    return rows


def moved_inputs(
    weights: Floats, old: Sequence[Variable], new: Sequence[Variable], sources: Sources
) -> Floats:
    """The first axis holds an intercept, each state of each label, and then the numbers.

    A new parent gets zeros.
    """
    blocks, start = {}, 1
    for parent in sorted(old, key=lambda own: not own.discrete):
        blocks[parent.name] = weights[start : (start := start + (parent.size or 1))]
    parts = [weights[:1]]
    for parent in sorted(new, key=lambda own: not own.discrete):
        block = blocks.get(parent.name, np.zeros((parent.size or 1, *weights.shape[1:])))
        parts.append(block[list(sources[parent.name])] if parent.name in sources else block)
    return np.concatenate(parts)
