"""Whole lines of a file, in memory that both Arrow and the kernels read where it lies."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import BinaryIO, Self

import numpy as np
from numpy.typing import NDArray

from engine.datasets.reading.string_buffers import pooled, read_only
from engine.kernels.text.text_bytes import PADDING

_NEWLINE, _RETURN, _END_MARK = b"\n\r\x1a"
_SCANNED_AT_ONCE = 2**18
"""So few bytes stay in the cache from one test to the next, and their flags take no fresh pages."""


@dataclass(frozen=True)
class TextBlock:
    """padded: UTF-8, and then `PADDING` NULs."""

    padded: NDArray[np.uint8]
    first_line: int
    lines: int

    @classmethod
    def of(cls, content: bytes, first_line: int) -> Self:
        padded = _with_padding(len(content))
        padded[:-PADDING] = np.frombuffer(content, np.uint8)
        return cls(read_only(padded), first_line, sum(map(_newlines, _pieces(padded))))

    @classmethod
    def if_ascii(cls, file: BinaryIO, size: int, first_line: int) -> Self | None:
        """The file's next bytes, if all are ASCII and none is a NUL, a carriage return or a ^Z."""
        padded, lines = _with_padding(size), 0
        for piece in _pieces(padded[:-PADDING]):
            whole = file.readinto(piece.data) == len(piece)  # type: ignore[attr-defined]
            # With a sign, the bytes beyond ASCII are negative.
            if not whole or piece.view(np.int8).min() <= 0:
                return None
            if (piece == _RETURN).any() or (piece == _END_MARK).any():
                return None
            lines += _newlines(piece)
        return cls(read_only(padded), first_line, lines)

    @property
    def size(self) -> int:
        return len(self.padded) - PADDING

    @property
    def text(self) -> NDArray[np.uint8]:
        return self.padded[:-PADDING]

    @property
    def content(self) -> bytes:
        """A copy."""
        return self.text.tobytes()

    @property
    def opening_line(self) -> bytes:
        """With its line end."""
        size = 2**10
        while size < self.size and not _newlines(self.padded[:size]):
            size *= 4
        return self.text[:size].tobytes().partition(b"\n")[0] + b"\n"

    def ends_in_line_within(self, longest: int) -> bool:
        """Whether its last line has an end, and at most `longest` bytes before that."""
        short = self.size <= longest + 1 or _newlines(self.text[-longest - 2 : -1]) > 0
        return short and self.text[-1] == _NEWLINE


def _with_padding(size: int) -> NDArray[np.uint8]:
    padded = pooled(size + PADDING, np.uint8)
    padded[size:] = 0
    return padded


def _pieces(text: NDArray[np.uint8]) -> Iterator[NDArray[np.uint8]]:
    return (text[at : at + _SCANNED_AT_ONCE] for at in range(0, len(text), _SCANNED_AT_ONCE))


def _newlines(text: NDArray[np.uint8]) -> int:
    """Several times faster than `bytes.count`."""
    return int(np.count_nonzero(text == _NEWLINE))
