"""JSON in a file, whose long arrays are parsed a piece at a time.

The values, and the first fault with its place, are those of a whole parse.
"""

import codecs
import json
import re
import secrets
import tempfile
import weakref
from collections.abc import Iterator, Sequence
from itertools import chain, pairwise
from typing import Any, BinaryIO

from engine import json_scan, json_text
from engine.cost import checkpoint
from engine.errors import InvalidInput
from engine.json_text import JsonFault, Parser

EACH = None
"""In a path, every item of an array."""

_LONG_BYTES = 2**10
_MOST_LONG_ARRAYS = 2**15
"""Each has a cost of its own, so any further ones are parsed with the rest."""
_LONGEST_KEY_AND_COLON = 200
_READ_AT_ONCE = 2**20
_USUAL_PIECE_BYTES = 2**19
"""A longer piece is one long item, and has to be afforded."""

Path = Sequence[str | None]


class _Text:
    """The first `size` bytes of a file, as UTF-8."""

    def __init__(self, file: BinaryIO, size: int, most_depth: int, parse: Parser) -> None:
        self._file, self.size, self.most_depth, self.parse = file, size, most_depth, parse
        if (encoding := json.detect_encoding(self.read(0, 4))) == "utf-8":
            for _ in self._decoded(encoding):
                pass
            return
        copy = tempfile.TemporaryFile()  # noqa: SIM115
        weakref.finalize(self, copy.close)
        copy.writelines(text.encode() for text in self._decoded(encoding))
        self._file, self.size = copy, copy.tell()

    def read(self, start: int, stop: int) -> bytes:
        self._file.seek(start)
        return self._file.read(max(min(stop, self.size) - start, 0))

    def chunks(self, start: int, stop: int) -> Iterator[bytes]:
        for at in range(start, stop, _READ_AT_ONCE):
            checkpoint()
            yield self.read(at, min(at + _READ_AT_ONCE, stop))

    def refusal(self, fault: JsonFault, offset: int) -> InvalidInput:
        return fault.refusal(self.chunks(0, offset), self.read(offset, offset + 100))

    def _decoded(self, encoding: str) -> Iterator[str]:
        decoder, end = codecs.getincrementaldecoder(encoding)(), 0
        try:
            for chunk in self.chunks(0, self.size):
                end += len(chunk)
                yield decoder.decode(chunk, end == self.size)
        except UnicodeDecodeError as error:
            offset = end - len(error.object) + error.start
            raise json_text.not_unicode(offset, error.encoding) from None


class LongArray:
    """One that is still in its file, which must stay open.

    marks: the places of its `[`, of some commas between its items, and of its last byte.
    """

    def __init__(self, text: _Text, marks: list[int]) -> None:
        self._text, self._marks = text, marks
        self.start, self.stop = marks[0], marks[-1] + 1

    @property
    def size(self) -> int:
        return self.stop - self.start

    def pieces(self, held: float = 0) -> Iterator[list[Any]]:
        """Its items, some at a time. held: the bytes that the caller has in use."""
        text, last = self._text, len(self._marks) - 2
        for number, (start, end) in enumerate(pairwise(self._marks)):
            # An item stands in on the far side of each cut, so that a stray comma is noticed.
            before, after = b"[0" * (number > 0), b"0]" * (number < last)
            if end - start > _USUAL_PIECE_BYTES:
                chunks = chain([before], text.chunks(start, end))
                json_text.afford_parsing(chunks, text.most_depth, held)
            try:
                items = text.parse(b"".join([before, text.read(start, end + 1), after]))
            except JsonFault as fault:
                raise text.refusal(fault, start + fault.offset - len(before)) from None
            yield items[bool(before) : len(items) - bool(after)]

    def check(self) -> None:
        for _ in self.pieces():
            pass

    def whole(self) -> list[Any]:
        json_text.afford_parsing(self._text.chunks(self.start, self.stop), self._text.most_depth)
        return list(chain.from_iterable(self.pieces()))


def outline(
    file: BinaryIO, size: int, most_depth: int, path: Path, parse: Parser = json_text.strictly
) -> Any:
    """The document, with a `LongArray` for each long array at `path`, which ends in a key.

    A fault within such an array is found when it is read.
    """
    text = _Text(file, size, most_depth, parse)
    arrays = _long_arrays(text, path)
    label = secrets.token_hex(16)
    unplaced = {f"{label}{number:08}": array for number, array in enumerate(arrays)}
    document = _parsed_without(text, unplaced)
    if unplaced:
        _put_back(document, path, unplaced, True)
    for array in unplaced.values():  # A later key of the same name has replaced it.
        array.check()
    return document


def _parsed_without(text: _Text, arrays: dict[str, LongArray]) -> Any:
    """Each of the arrays is replaced by one that holds only its name."""
    starts = [0, *(array.stop for array in arrays.values())]
    stops = [*(array.start for array in arrays.values()), text.size]
    stand_ins = [*(f'["{name}"]'.encode() for name in arrays), b""]
    stretches = list(zip(starts, stops, stand_ins, strict=True))

    def chunks() -> Iterator[bytes]:
        pending = bytearray()
        for start, stop, stand_in in stretches:
            for chunk in chain(text.chunks(start, stop), [stand_in]):
                pending += chunk
                if len(pending) >= _READ_AT_ONCE:
                    yield bytes(pending)
                    pending.clear()
        yield bytes(pending)

    json_text.afford_parsing(chunks(), text.most_depth)
    try:
        return text.parse(b"".join(chunks()))
    except JsonFault as fault:
        offset = fault.offset
        for array, stand_in in zip(arrays.values(), stand_ins, strict=False):
            if offset > array.start:
                array.check()
                offset += array.size - len(stand_in)
        raise text.refusal(fault, offset) from None


def _put_back(parent: Any, path: Path, unplaced: dict[str, LongArray], on_path: bool) -> None:
    step, *rest = path
    for key, value in parent.items() if type(parent) is dict else enumerate(parent):
        if type(value) not in (dict, list) or not value:
            continue
        wanted = on_path and (type(parent) is list if step is EACH else key == step)
        if rest:
            _put_back(value, rest, unplaced, wanted)
        elif type(value) is list and type(value[0]) is str and value[0] in unplaced:
            array = unplaced.pop(value[0])
            parent[key] = array if wanted else array.whole()


def _long_arrays(text: _Text, path: Path) -> list[LongArray]:
    """Those that are as deep as `path`, and under its last key."""
    if not text.read(0, _READ_AT_ONCE).lstrip().startswith(b"[" if path[0] is EACH else b"{"):
        return []
    key = re.compile(rb'(?<!\\)"%b"\s*:\s*\[\Z' % re.escape(str(path[-1]).encode()))
    found: list[LongArray] = []
    for marks in _long_containers(text, len(path) + 1):
        opening = text.read(max(marks[0] - _LONGEST_KEY_AND_COLON, 0), marks[0] + 1)
        if len(found) < _MOST_LONG_ARRAYS and key.search(opening, 1):
            found.append(LongArray(text, marks))
    return found


def _long_containers(text: _Text, depth: int) -> Iterator[list[int]]:
    """The marks, as `LongArray` takes them, of the arrays and objects at that depth."""
    marks: list[int] = []
    for block in json_scan.blocks(text.chunks(0, text.size), text.most_depth):
        places, depths = block.brackets
        inside = depths >= depth
        edges = block.start + places[inside[1:] != inside[:-1]]
        if marks and len(edges):
            if edges[0] - marks[0] >= _LONG_BYTES:
                yield [*marks, int(edges[0])]
            marks, edges = [], edges[1:]
        if len(edges) % 2:
            marks, edges = [int(edges[-1])], edges[:-1]
        pairs = edges.reshape(-1, 2)
        yield from pairs[pairs[:, 1] - pairs[:, 0] >= _LONG_BYTES].tolist()
        comma = block.last_comma(depth) if marks else None
        if comma is not None and block.start + comma > marks[-1]:
            marks.append(block.start + comma)
    if marks:  # The text ends before it does.
        yield [*marks, text.size - 1]
