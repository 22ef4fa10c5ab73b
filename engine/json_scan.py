"""What UTF-8 JSON holds, found from its punctuation without building any of it.

Each kind of mark in a block becomes a mask of bits, 64 bytes to a word. The text need not be
valid: up to its first fault, the scan sees what a parser would.
"""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import numpy.typing as npt

from engine.arrays import Flags, Ints
from engine.cost import Cost
from engine.errors import InvalidInput

BLOCK_BYTES = 2**17

_LEAST_DEPTH = -(2**30)

Bits = npt.NDArray[np.uint64]


@dataclass
class Contents:
    """Counts of what a JSON text holds, which tell the cost of parsing it.

    strings: those that are not keys. text: the bytes within quotes.

    opening: the first byte that is no space.
    """

    size: int = 0
    objects: int = 0
    arrays: int = 0
    strings: int = 0
    keys: int = 0
    commas: int = 0
    text: int = 0
    ascii: bool = True
    opening: bytes = b""

    @property
    def values(self) -> int:
        """An empty array or object counts twice."""
        return 1 + self.commas + self.objects + self.arrays

    @property
    def cost(self) -> Cost:
        """Of parsing it whole: the text, the parser's copy and tree of it, and Python's values."""
        if self.opening not in b"[{":  # A parser stops after one value, as in CSV sent by mistake.
            return Cost(3e-9 * self.size, self.size * (3 if self.ascii else 6))
        containers = self.objects + self.arrays
        others = max(self.values - containers - self.strings, 0)
        parser = 2 * self.size + 16 * (self.values + self.keys)
        # One wide character makes all of its string wide.
        text = 64 * self.strings + self.text * (1 if self.ascii else 4)
        tables = 64 * containers + 120 * min(self.objects, self.keys) + 40 * self.keys
        memory = parser + text + tables + 32 * others + 8 * self.values
        return Cost(3e-9 * self.size + 1e-7 * (self.values + self.keys + containers), memory)


class TextBlock:
    """A stretch of a JSON text, with its quotes and brackets located.

    start: its place in the text. depth, in_string: at its start.

    content: its escaped quotes and backslashes are blanked.
    """

    def __init__(self, content: bytes, start: int, depth: int, in_string: bool) -> None:
        self.start, self.size, self.depth = start, len(content), depth
        self.content = content
        self._bytes = np.frombuffer(content + b" " * (-len(content) % 64), np.uint8)
        self._quotes = _bits(self._bytes == ord('"'))
        self._quoted = _after_odd_counts(self._quotes, in_string)
        braces = self._bytes | 0x20  # Makes `{` of `[`, and `}` of `]`.
        self._opening = _bits(braces == ord("{")) & ~self._quoted
        self._closing = _bits(braces == ord("}")) & ~self._quoted
        self.ends_in_string = bool(self._quoted[-1] >> 63)
        self.depth_at_end = depth + _count(self._opening) - _count(self._closing)

    @cached_property
    def brackets(self) -> tuple[Ints, npt.NDArray[np.int32]]:
        """Their places in the block, and the depth before each and after the last."""
        places = _places(self._opening | self._closing)
        steps = np.full(len(places) + 1, max(self.depth, _LEAST_DEPTH), np.int32)
        steps[1:] = (self._bytes.take(places) & 2).view(np.int8) - 1  # Set in `[` and `{`.
        return places, np.cumsum(steps, out=steps)

    def is_deeper_than(self, depth: int) -> bool:
        up, down = np.bitwise_count(self._opening), np.bitwise_count(self._closing)
        at_most = np.cumsum(up.astype(np.int64) - down) + down
        return bool(self.depth + at_most.max() > depth and self.brackets[1].max() > depth)

    def last_comma(self, depth: int) -> int | None:
        """The place of the last one at that depth."""
        places, depths = self.brackets
        if depths.min() > depth:
            return None
        commas = self._unquoted(",")
        for word in max(len(commas) - 64, 0), 0:  # There is mostly one near the end.
            some = 64 * word + _places(commas[word:])
            at_depth = depths[np.searchsorted(places, some)] == depth
            if at_depth.any():
                return int(some[at_depth][-1])
        return None

    def add_to(self, contents: Contents) -> None:
        objects, keys = _count(self._unquoted("{")), _count(self._unquoted(":"))
        contents.size += self.size
        contents.opening = contents.opening or self.content.lstrip()[:1]
        contents.objects += objects
        contents.arrays += _count(self._opening) - objects
        contents.keys += keys
        contents.strings += _count(self._quotes & self._quoted) - keys
        contents.commas += _count(self._unquoted(","))
        contents.text += _count(self._quoted & ~self._quotes)
        escapes = b"\\" in self.content and b"\\u" in self.content
        contents.ascii &= self.content.isascii() and not escapes

    def _unquoted(self, mark: str) -> Bits:
        return _bits(self._bytes == ord(mark)) & ~self._quoted


def blocks(chunks: Iterable[bytes], most_depth: int) -> Iterator[TextBlock]:
    """Scan a JSON text block by block.

    chunks: the text, cut anywhere. Refuses JSON that nests too deep.
    """
    start, depth, in_string, escaped = 0, 0, False, False
    for chunk in chunks:
        for at in range(0, len(chunk), BLOCK_BYTES):
            content = chunk[at : at + BLOCK_BYTES]
            if escaped and content.startswith((b'"', b"\\")):
                content = b"_" + content[1:]
            if b"\\" in content:
                content = content.replace(b"\\\\", b"__").replace(b'\\"', b"__")
            block = TextBlock(content, start, depth, in_string)
            if block.is_deeper_than(most_depth):
                message = f"The JSON nests more than {most_depth} levels deep (max_json_depth)."
                raise InvalidInput("json_too_deep", message, option="max_json_depth")
            yield block
            start, depth, in_string = start + block.size, block.depth_at_end, block.ends_in_string
            escaped = content.endswith(b"\\")


def contents_of(chunks: Iterable[bytes], most_depth: int) -> Contents:
    contents = Contents()
    for block in blocks(chunks, most_depth):
        block.add_to(contents)
    # Colons without keys are no JSON, but must not lower the estimate.
    contents.strings = max(contents.strings, 0)
    return contents


def _bits(flags: Flags) -> Bits:
    return np.packbits(flags, bitorder="little").view("<u8")


def _count(bits: Bits) -> int:
    return int(np.bitwise_count(bits).sum())


def _places(bits: Bits) -> Ints:
    return np.flatnonzero(np.unpackbits(bits.view(np.uint8), bitorder="little").view(np.bool_))


def _after_odd_counts(bits: Bits, odd: bool) -> Bits:
    """Set wherever the bits so far are odd in number. odd: those before the first are."""
    found = bits.copy()
    for shift in (1, 2, 4, 8, 16, 32):
        found ^= found << shift
    before = np.logical_xor.accumulate(np.append(odd, found[:-1] >> 63 == 1))
    return np.where(before, ~found, found)
