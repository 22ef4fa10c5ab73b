"""Splitting delimited text into cells by bit masks, as simdjson does (Langdale and Lemire, 2019).

The text ends in `\\n` and then `PADDING` NULs. Cells are numbered row by row, and cell i is the
bytes from starts[i] to starts[i + 1] − 1, with its quotes.
"""

import numpy as np
from numpy.typing import NDArray

from engine.kernels import kernel
from engine.kernels.text.text_bytes import (
    MASK_BYTES,
    PADDING,
    WORD_BYTES,
    lowest_bit,
    mask_of,
    read_word,
    write_word,
)

_QUOTE, _NEWLINE = np.uint8(ord('"')), np.uint8(ord("\n"))
_ZERO, _ONE, _LAST_BIT = np.uint64(0), np.uint64(1), np.uint64(MASK_BYTES - 1)


@kernel
def split(
    text: NDArray[np.uint8], separator: int, rows: int, width: int, starts: NDArray[np.uint32]
) -> bool:
    """Whether each of the text's `rows` lines has `width` cells, and quotes only around cells.

    Inside such a cell a quote is doubled. Fills `starts` (rows · width + 1 + `MASK_BYTES`,).
    """
    cells, found = np.uint64(rows * width), _ZERO
    starts[0] = 0
    # What the last byte of the previous mask was. The text starts as if after a cell's end.
    was_quoted, was_closing, was_end = _ZERO, _ZERO, _ONE
    for step in range((len(text) - PADDING + MASK_BYTES - 1) // MASK_BYTES):
        at = np.uint64(step * MASK_BYTES)
        ends = mask_of(text, at, np.uint8(separator)) | mask_of(text, at, _NEWLINE)
        quotes = mask_of(text, at, _QUOTE)
        if quotes | was_quoted | was_closing:
            quoted = quotes ^ was_quoted
            for power in range(6):  # Each bit becomes the parity of those up to it.
                quoted ^= quoted << np.uint64(1 << power)
            ends &= ~quoted
            opening, closing = quotes & quoted, quotes & ~quoted
            after_closing = (closing << _ONE) | was_closing
            after_end = (ends << _ONE) | was_end
            if opening & ~(after_end | after_closing) or after_closing & ~(ends | opening):
                return False
            was_quoted, was_closing = quoted >> _LAST_BIT, closing >> _LAST_BIT
        was_end = ends >> _LAST_BIT
        while ends:
            found += _ONE
            starts[found] = at + lowest_bit(ends) + _ONE
            ends &= ends - _ONE
        if found > cells:
            return False
    if found < cells:
        return False
    for row in range(1, rows + 1):  # noqa: SIM110  numba compiles no generator.
        if text[starts[row * width] - 1] != _NEWLINE:
            return False
    return True


@kernel
def copy_cells(
    text: NDArray[np.uint8],
    starts: NDArray[np.uint32],
    nexts: NDArray[np.uint32],
    offsets: NDArray[np.int32],
    copied: NDArray[np.uint8],
) -> None:
    """Some cells without their quotes, as the two buffers of an Arrow array of strings.

    starts (N,): theirs. nexts (N,): those of the cells that follow them in the text.
    Fills `offsets` (N + 1,) and `copied`, which needs `WORD_BYTES` to spare.
    """
    size = _ZERO
    offsets[0] = 0
    for cell in range(len(starts)):
        at, end = np.uint64(starts[cell]), np.uint64(nexts[cell]) - _ONE
        if text[at] == _QUOTE:
            at += _ONE
            while at + _ONE < end:
                copied[size] = text[at]
                size += _ONE
                at += _ONE + np.uint64(text[at] == _QUOTE)
        else:
            done = _ZERO
            while at + done < end:
                write_word(copied, size + done, read_word(text, at + done))
                done += np.uint64(WORD_BYTES)
            size += end - at
        offsets[cell + 1] = size
