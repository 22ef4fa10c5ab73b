"""A column's distinct cells, and where each occurs."""

from typing import NamedTuple

import numpy as np
import pyarrow as pa

from engine.arrays import CodedColumn, Ints
from engine.kernels import dictionary

_PADDING = pa.array([" " * (dictionary.WORD_BYTES + 1)])
# In shorter columns Arrow is done before the kernel's arguments are ready.
_KERNEL_ROWS = 2048


class Distinct(NamedTuple):
    labels: pa.StringArray
    """In order of appearance."""
    counts: Ints
    indices: CodedColumn
    """(rows,): each cell's position in `labels`."""


def distinct(column: pa.ChunkedArray) -> Distinct:
    if len(column) >= _KERNEL_ROWS and (few := _few(column)):
        return few
    coded = column.dictionary_encode().combine_chunks()
    indices = coded.indices.to_numpy()
    return Distinct(coded.dictionary, np.bincount(indices), indices)


def _few(column: pa.ChunkedArray) -> Distinct | None:
    cells = pa.concat_arrays([*column.chunks, _PADDING])
    _, ends, text = cells.buffers()
    offsets = np.frombuffer(ends, np.uint32, len(cells))
    words = np.ndarray(int(offsets[-1]) + 2, "<u8", text, strides=(1,))
    indices = np.empty(len(column), np.int8)
    firsts, counts = dictionary.encode(words, offsets, indices)
    return Distinct(cells.take(firsts), counts, indices) if len(firsts) else None


def warm() -> None:
    """Compile the kernel, so that no upload waits for it."""
    _few(pa.chunked_array([["a", "b"]]))
