"""A column's distinct cells, and where each occurs."""

from collections.abc import Iterable, Sequence
from itertools import groupby
from typing import NamedTuple

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from engine.arrays import CodedColumn, Ints
from engine.datasets.reading.raw_table import as_strings, is_coded
from engine.datasets.reading.string_buffers import pooled, read_only, text_and_starts
from engine.kernels.text import dictionary
from engine.kernels.text.text_bytes import PADDING

_PADDING = pa.array([" " * PADDING])
# In shorter columns Arrow is done before the kernel's arguments are ready.
KERNEL_ROWS = 2048


class Distinct(NamedTuple):
    labels: pa.StringArray
    """In order of appearance."""
    counts: Ints
    indices: CodedColumn
    """(rows,): each cell's position in `labels`."""


class Encoded(NamedTuple):
    """What `dictionary.encode` finds, with a row for each column."""

    codes: NDArray[np.int8]
    firsts: Ints
    counts: Ints
    found: Ints


def encoded(
    text: NDArray[np.uint8], starts: NDArray[np.uint32], gap: int, rows: int, width: int
) -> Encoded:
    firsts, counts = np.zeros((2, width, dictionary.MOST_LABELS), np.int64)
    codes = pooled(width * rows, np.int8).reshape(width, rows)
    result = Encoded(codes, firsts, counts, np.zeros(width, np.int64))
    dictionary.encode(read_only(text), read_only(starts), gap, *result)
    return result


def distinct(chunks: Sequence[pa.Array], with_kernel: bool) -> Distinct:
    """chunks: strings, or dictionaries of them, whose labels may repeat or be in no row.

    with_kernel: whether the table is large enough to wait for a kernel to compile.
    """
    if any(map(is_coded, chunks)) and (found := _merged(chunks)):
        return found
    strings = list(map(as_strings, chunks))
    if with_kernel and sum(map(len, strings)) >= KERNEL_ROWS:
        cells = _padded(strings)
        if found := _of_few(cells) or _of_many(cells):
            return found
    coded = pa.chunked_array(strings).dictionary_encode().combine_chunks()
    indices = coded.indices.to_numpy()
    return Distinct(coded.dictionary, np.bincount(indices), indices)


def _padded(chunks: Iterable[pa.StringArray]) -> pa.StringArray:
    """In one piece, and with bytes after the last cell that a kernel may read."""
    return pa.concat_arrays([*chunks, _PADDING])[:-1]


def _of_few(cells: pa.StringArray) -> Distinct | None:
    codes, firsts, counts, [found] = encoded(*text_and_starts(cells), 0, len(cells), 1)
    if found == dictionary.TOO_MANY:
        return None
    return Distinct(cells.take(firsts[0, :found]), counts[0, :found], codes[0])


def _of_many(cells: pa.StringArray) -> Distinct | None:
    slots = np.zeros(2 << (len(cells) - 1).bit_length(), np.uint64)
    codes, firsts = (np.empty(len(cells), np.int32) for _ in range(2))
    if not (found := dictionary.encode_many(*text_and_starts(cells), slots, codes, firsts)):
        return None
    labels = cells if found == len(cells) else cells.take(firsts[:found])
    return Distinct(labels, np.bincount(codes), codes)


def _merged(chunks: Sequence[pa.Array]) -> Distinct | None:
    """None unless the labels are few."""
    parts: list[tuple[pa.StringArray, CodedColumn]] = []
    for coded, run in groupby(chunks, is_coded):
        if coded:
            parts += [(chunk.dictionary, chunk.indices.to_numpy()) for chunk in run]
        elif few := _of_few(_padded(run)):
            parts.append((few.labels, few.indices))
        else:
            return None
    unified = pa.concat_arrays([labels for labels, _ in parts]).dictionary_encode()
    if (size := len(unified.dictionary)) > dictionary.MOST_LABELS:
        return None
    ranks, counts = np.full(size, -1, np.int8), np.zeros(size, np.int64)
    indices = pooled(sum(map(len, chunks)), np.int8)
    moved, unfilled = read_only(unified.indices.to_numpy()), indices
    for labels, codes in parts:
        dictionary.renumber(read_only(codes), moved[: len(labels)], ranks, counts, unfilled)
        moved, unfilled = moved[len(labels) :], unfilled[len(codes) :]
    used = np.count_nonzero(counts)
    in_order = np.argsort(ranks)[size - used :]
    return Distinct(unified.dictionary.take(in_order), counts[:used], indices)
