"""The two fast parsers of a block of lines. Each gives None unless every line is one full row."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray
from pyarrow import csv

from engine.datasets.reading.distinct import encoded
from engine.datasets.reading.raw_table import ArrowRows, coded_rows, positions
from engine.datasets.reading.string_buffers import pooled
from engine.datasets.reading.text_block import TextBlock
from engine.kernels.text import delimited, dictionary
from engine.kernels.text.text_bytes import MASK_BYTES, WORD_BYTES


def parsed_by_arrow(block: TextBlock, separator: str, width: int) -> ArrowRows | None:
    names = positions(width)
    if block.has_quotes and not _is_plainly_quoted(block.content, separator):
        return None
    size = max(2**19, width * 2**12, 4 * len(block.opening_line))
    # Arrow would build a table of its own missing markers, of kilobytes, for every column.
    types = dict.fromkeys(names, pa.string())
    try:
        table = csv.read_csv(
            pa.py_buffer(block.text),
            csv.ReadOptions(column_names=names, block_size=size, use_threads=False),
            csv.ParseOptions(delimiter=separator, ignore_empty_lines=False),
            csv.ConvertOptions(column_types=types, check_utf8=False, null_values=[]),
        )
    except pa.ArrowInvalid:
        return None
    return table if table.num_rows == block.lines else None


def _is_plainly_quoted(content: bytes, separator: str) -> bool:
    """Arrow accepts an open quote and text after a closed one, and keeps a quote after a space."""
    end = rf"\n\x{ord(separator):02x}"
    cell = rf'"(?:[^"\n]|"")*" *| *(?:[^ "{end}][^{end}]*)?'
    return pc.match_substring_regex(pa.scalar(content), f"^(?:(?:{cell})[{end}])*$").as_py()


def parsed_by_kernel(block: TextBlock, separator: str, width: int) -> ArrowRows | None:
    """It codes a column of few labels where the cells lie, and copies only the other columns.

    It leaves to Arrow a block with blank lines, or with quotes that are not tight around a cell.
    """
    text, rows = block.padded, block.lines
    starts = pooled(rows * width + 1 + MASK_BYTES, np.uint32)
    if not delimited.split(text, ord(separator), rows, width, starts):
        return None
    codes, firsts, counts, found = encoded(text, starts, 1, rows, width)
    coded = found < dictionary.TOO_MANY
    is_label = np.arange(dictionary.MOST_LABELS) < (found * coded)[:, None]
    labels = _strings(text, starts[firsts[is_label]], starts[firsts[is_label] + 1])
    counts[is_label] *= pc.binary_length(labels).to_numpy()
    text_bytes = counts.sum(axis=1)
    columns = []
    for at, size in enumerate(found.tolist()):
        if coded[at]:
            own, labels = labels[:size], labels[size:]
            indices = pa.Array.from_buffers(pa.int8(), rows, [None, pa.py_buffer(codes[at])])
            columns.append(pa.DictionaryArray.from_arrays(indices, own, safe=False))
        else:
            begin, follow = (starts[first::width][:rows].copy() for first in (at, at + 1))
            columns.append(_strings(text, begin, follow))
    return coded_rows(columns, text_bytes)


def _strings(
    text: NDArray[np.uint8], starts: NDArray[np.uint32], nexts: NDArray[np.uint32]
) -> pa.StringArray:
    """The arguments are as for `delimited.copy_cells`."""
    room = int((nexts - starts).sum()) - len(starts) + WORD_BYTES
    offsets, copied = np.empty(len(starts) + 1, np.int32), pa.allocate_buffer(room)
    delimited.copy_cells(text, starts, nexts, offsets, np.frombuffer(copied, np.uint8))
    return pa.StringArray.from_buffers(len(starts), pa.py_buffer(offsets), copied[: offsets[-1]])
