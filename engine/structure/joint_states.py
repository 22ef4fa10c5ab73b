"""Rows grouped by the joint state of some discrete columns."""

from collections.abc import Iterable

import numpy as np

from engine.arrays import CodedColumn, Ints


def joint_states(columns: Iterable[tuple[CodedColumn, int]], rows: int) -> Ints:
    """(rows,): a number for each row's joint state, below `rows` however many there could be.

    columns: each one's codes, none of them missing, and its number of states.
    """
    numbers, span = np.zeros(rows, np.int64), 1
    for codes, size in columns:
        numbers, span = numbers * size + codes, span * size
        if span > rows:
            seen, numbers = np.unique(numbers, return_inverse=True)
            span = len(seen)
    return numbers
