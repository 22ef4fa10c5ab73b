"""Whole lines of a file, in memory that both Arrow and the kernels read where it lies."""

from dataclasses import dataclass
from typing import BinaryIO, Self

import numpy as np
from numpy.typing import NDArray

from engine.datasets.reading.string_buffers import pooled, read_only
from engine.kernels.text.lines import ascii_lines
from engine.kernels.text.text_bytes import PADDING

_NEWLINE = ord("\n")
_COUNTED_AT_ONCE = 2**18
"""Flags for a whole block would take fresh pages, which cost more than the counting."""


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
        return cls(read_only(padded), first_line, _count(padded, _NEWLINE))

    @classmethod
    def if_ascii(cls, file: BinaryIO, size: int, first_line: int, with_kernel: bool) -> Self | None:
        """The file's next bytes, if all are ASCII and none is a NUL, a carriage return or a ^Z."""
        if not with_kernel:
            content = file.read(size)
            plain = content.isascii() and not any(byte in content for byte in b"\0\r\x1a")
            return cls.of(content, first_line) if plain and len(content) == size else None
        padded = _with_padding(size)
        whole = file.readinto(padded[:size].data) == size  # type: ignore[attr-defined]
        lines = ascii_lines(read_only(padded[:size])) if whole else -1
        return cls(read_only(padded), first_line, lines) if lines >= 0 else None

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
        while size < self.size and not _count(self.padded[:size], _NEWLINE):
            size *= 4
        return self.text[:size].tobytes().partition(b"\n")[0] + b"\n"

    @property
    def has_quotes(self) -> bool:
        return _count(self.text, ord('"')) > 0

    def ends_in_line_within(self, longest: int) -> bool:
        """Whether its last line has an end, and at most `longest` bytes before that."""
        short = self.size <= longest + 1 or _count(self.text[-longest - 2 : -1], _NEWLINE) > 0
        return short and self.text[-1] == _NEWLINE


def _with_padding(size: int) -> NDArray[np.uint8]:
    padded = pooled(size + PADDING, np.uint8)
    padded[size:] = 0
    return padded


def _count(text: NDArray[np.uint8], byte: int) -> int:
    """Several times faster than `bytes.count`."""
    pieces = (text[at : at + _COUNTED_AT_ONCE] for at in range(0, len(text), _COUNTED_AT_ONCE))
    return sum(int(np.count_nonzero(piece == byte)) for piece in pieces)
