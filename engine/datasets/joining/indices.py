"""Work on a column's indices, by single bytes where they are. NumPy would first widen each."""

import numpy as np
import pyarrow as pa

from engine.arrays import CodedColumn, Ints

_FEW_LABELS = 24
_MANY_ROWS = 2**12


def _pass_for_each_label(indices: CodedColumn, labels: int) -> bool:
    return labels <= _FEW_LABELS and len(indices) >= _MANY_ROWS


def counts_of(indices: CodedColumn, labels: int) -> Ints:
    if _pass_for_each_label(indices, labels):
        return np.array([np.count_nonzero(indices == label) for label in range(labels)])
    return np.bincount(indices, minlength=labels)


def in_order_of_appearance(indices: CodedColumn, labels: int) -> CodedColumn:
    """The distinct indices."""
    if not _pass_for_each_label(indices, labels):
        return pa.array(indices).unique().to_numpy()
    firsts = np.unique([np.argmax(indices == label) for label in range(labels)])
    return indices[firsts]  # An absent label gives row 0, which is a first appearance anyway.


def looked_up(table: CodedColumn, indices: CodedColumn) -> CodedColumn:
    """`table[indices]`."""
    if table.itemsize == indices.itemsize == 1:
        return np.frombuffer(indices.tobytes().translate(table.tobytes().ljust(256)), table.dtype)
    return table[indices]
