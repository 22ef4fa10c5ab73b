"""JSON that is parsed a value at a time. Numbers become labels, and objects tuples of pairs."""

import json
import re
from collections.abc import Iterator
from typing import Any

from engine.datasets.reading.input_file import InputFile
from engine.errors import InvalidInput
from engine.labels import label_of

Record = tuple[tuple[str, Any], ...]
"""An object, with any keys that repeat."""

PIECE_CHARACTERS = 2**18
_SPACE = re.compile(r"[ \t\n\r]*")
# A value that ends or fails this near to the end of the text may only have been cut short.
_NEAR_THE_END = 16
_BYTES_PER_VALUE = 130

_DECODER = json.JSONDecoder(
    object_pairs_hook=tuple,
    parse_int=str,
    parse_float=lambda text: label_of(float(text)),
    parse_constant=str,
)


def expect_parsing(text: str, source: InputFile) -> None:
    values = sum(map(text.count, ",[{"))
    source.effort.spend(values * 8e-7 + len(text) * 1e-8)
    source.effort.need(values * _BYTES_PER_VALUE + 8 * len(text), "parsed text")


def parsed_line(text: str, line: int) -> Any:
    try:
        return _DECODER.decode(text)
    except json.JSONDecodeError as error:
        raise _invalid(error.msg, line, error.colno) from None
    except RecursionError:
        raise _too_deep() from None


class JsonStream:
    """After `items` or `keys` is begun, it must be read to its end."""

    def __init__(self, source: InputFile) -> None:
        self._source, self._pieces = source, source.pieces(PIECE_CHARACTERS)
        self._text, self._at, self._ended = "", 0, False
        # What has been dropped from the front of the text.
        self._dropped = self._dropped_lines = self._dropped_of_line = 0

    @property
    def position(self) -> int:
        return self._dropped + self._at

    def peek(self) -> str:
        """The next character that is not a space, or nothing at the end."""
        while True:
            self._at = _SPACE.match(self._text, self._at).end()  # type: ignore[union-attr]
            if self._at < len(self._text) or self._ended:
                return self._text[self._at : self._at + 1]
            self._read_more()

    def value(self) -> Any:
        self.peek()
        while True:
            try:
                value, end = _DECODER.raw_decode(self._text, self._at)
            except json.JSONDecodeError as error:
                cut = error.msg.startswith("Unterminated") or self._is_near_the_end(error.pos)
                if self._ended or not cut:
                    raise self._invalid(error.msg, error.pos) from None
            except RecursionError:
                raise _too_deep() from None
            else:
                if self._ended or not self._is_near_the_end(end):
                    self._check_length(end - self._at)
                    self._at = end
                    return value
            self._check_length(len(self._text) - self._at - _NEAR_THE_END)
            self._read_more()

    def items(self) -> Iterator[list[Any]]:
        """Those of the list that starts here, a run at a time."""
        self._take("[")
        if self.peek() == "]":
            self._take("]")
            return
        one_by_one_until = 0
        while True:
            run = None
            if self.position >= one_by_one_until and not (run := self._run_of_objects()):
                one_by_one_until = self._dropped + len(self._text)
            yield run or [self.value()]
            if self._take(",]") == "]":
                return

    def keys(self) -> Iterator[str]:
        """Those of the object that starts here. The caller reads the value after each."""
        self._take("{")
        if self.peek() == "}":
            self._take("}")
            return
        while True:
            if self.peek() != '"':
                raise self._invalid("Expecting property name enclosed in double quotes", self._at)
            key = self.value()
            self._take(":")
            yield key
            if self._take(",}") == "}":
                return

    def finish(self) -> None:
        if self.peek():
            raise self._invalid("Extra data", self._at)

    def _run_of_objects(self) -> list[Any] | None:
        """At once up to the last `}`. Unless that ends an item of this list, they do not parse."""
        most = min(2 * PIECE_CHARACTERS, self._source.limits.max_row_length)
        if not (end := self._text.rfind("}", self._at, self._at + most) + 1):
            return None
        try:
            run: list[Any] = _DECODER.decode(f"[{self._text[self._at : end]}]")
        except (json.JSONDecodeError, RecursionError):
            return None
        self._at = end
        return run

    def _take(self, marks: str) -> str:
        if not (mark := self.peek()) or mark not in marks:
            raise self._invalid(f"Expecting {marks[0]!r} delimiter", self._at)
        self._at += 1
        return mark

    def _is_near_the_end(self, at: int) -> bool:
        return at > len(self._text) - _NEAR_THE_END

    def _check_length(self, length: int) -> None:
        if length > self._source.limits.max_row_length:
            line = self._place(self._at)[0]
            self._source.check_row(length, f"The value that starts on line {line:,}", line=line)

    def _read_more(self) -> None:
        """As much again as is unread, so that a long value is parsed only a few times over."""
        line, character = self._place(self._at)
        self._dropped_lines, self._dropped_of_line = line - 1, character - 1
        self._dropped += self._at
        parts = [self._text[self._at :]]
        wanted = min(len(parts[0]), self._source.limits.max_row_length - len(parts[0]))
        for _ in range(max(wanted // PIECE_CHARACTERS, 0) + 1):
            parts.append(next(self._pieces, ""))
        self._text, self._at, self._ended = "".join(parts), 0, not parts[-1]
        expect_parsing(self._text, self._source)

    def _place(self, at: int) -> tuple[int, int]:
        """The line and the character in it, from 1."""
        lines = self._text.count("\n", 0, at)
        character = at - self._text.rfind("\n", 0, at) + (0 if lines else self._dropped_of_line)
        return self._dropped_lines + lines + 1, character

    def _invalid(self, fault: str, at: int) -> InvalidInput:
        return _invalid(fault, *self._place(at))


def _invalid(fault: str, line: int, character: int) -> InvalidInput:
    return _not_json(f"{fault.removesuffix(' at')} at line {line:,}, character {character:,}")


def _too_deep() -> InvalidInput:
    return _not_json("it is nested too deeply")


def _not_json(cause: str) -> InvalidInput:
    return InvalidInput(
        "invalid_json",
        f"The file is not valid JSON: {cause}. If it is delimited text, give `format=csv`.",
        option="format",
    )
