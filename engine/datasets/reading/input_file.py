"""The bytes of an upload, decompressed and counted, and its text."""

import gzip
import io
import math
import re
import shutil
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cached_property
from typing import IO, BinaryIO, TextIO, Unpack, cast

from engine.datasets.reading.declarations import STATES_LINE
from engine.datasets.reading.effort import Effort
from engine.datasets.reading.text_block import TextBlock
from engine.datasets.schemas import UploadOptions
from engine.errors import InvalidInput, Notice, Subject, TooLarge, quoted
from engine.limits import Limits
from engine.text import CODE_PAGE, as_text, encoding_of

HEAD_BYTES = 2**20
BLOCK_CHARACTERS = 2**22
MOST_DECLARED_STATES = 1_000_000
MOST_STATE_CHARACTERS = 2**24
"""Of all a table's states, which bounds its description."""
BYTES_PER_STATE = 250
_SECONDS_PER_BYTE = 5e-9
_KERNEL_BYTES = 2**24
_END_MARKS = re.compile(r"^\x1a+$|\x1a\Z", re.MULTILINE)
"""A ^Z on a line of its own, or last in the file. Within a line it is a part of a cell."""


class ReadingContext:
    """How a table is to be read, and what its reader has to warn of. sent: a file's bytes."""

    def __init__(self, options: UploadOptions, limits: Limits, sent: float = math.inf) -> None:
        self.options = options
        self.limits = limits
        self.effort = Effort(limits, sent)
        self.warnings: list[Notice] = []
        self._declared = 0, 0

    def warn(self, code: str, message: str, **subject: Unpack[Subject]) -> None:
        self.warnings.append(Notice(code, message, **subject))

    def check_row(self, length: int, what: str, **subject: Unpack[Subject]) -> None:
        """what: the row, or the part of one, as the subject of a sentence."""
        if length > self.limits.max_row_length:
            raise InvalidInput(
                "row_too_long",
                f"{what} is longer than the {self.limits.max_row_length:,} characters that a row "
                "may have. Shorten it, or raise DAGFIT_MAX_ROW_LENGTH.",
                **subject | {"option": "max_row_length"},
            )

    def has_room_for_states(self, states: int, characters: int) -> bool:
        """If so they are counted. Declared ones are all held, and are a part of the description."""
        states, characters = self._declared[0] + states, self._declared[1] + characters
        if states > MOST_DECLARED_STATES or characters > MOST_STATE_CHARACTERS:
            return False
        self.effort.spend_once((states - self._declared[0]) * 8e-6)
        self.effort.need(states * BYTES_PER_STATE + characters * 8, "declared states")
        self._declared = states, characters
        return True

    def expect_states(self, states: int, characters: int) -> None:
        if not self.has_room_for_states(states, characters):
            raise InvalidInput(
                "too_many_states",
                f"The file declares over {MOST_DECLARED_STATES:,} states in all, or states of over "
                f"{MOST_STATE_CHARACTERS:,} characters. Declare such columns as text.",
            )


class InputFile(ReadingContext):
    """states_line: a first line that declares states. The file proper starts below it.

    size: the bytes of the file proper, decompressed. scratch: an empty file for readers to add to.
    """

    def __init__(
        self, file: BinaryIO, options: UploadOptions, limits: Limits, scratch: IO[bytes]
    ) -> None:
        self.size = file.seek(0, io.SEEK_END)
        super().__init__(options, limits, self.size)
        self._file, self.scratch = file, scratch
        self._limit = limits.max_upload_bytes
        self.check_size(self.size)
        file.seek(0)
        self.compression = "gzip" if file.read(2) == b"\x1f\x8b" else None
        self.states_line = b""
        if self.compression:
            self.size = self._decoded_size()
        self.head = self.open().read(HEAD_BYTES)
        if STATES_LINE.match(self.head):
            start = self.open().read(min(self.size, limits.max_row_length + len(b"\r\n")))
            self.states_line = found[0] if (found := STATES_LINE.match(start)) else start
            line = self.states_line.rstrip(b"\r\n")
            self.check_row(len(line), "The line `#states=`")
            self.expect_states(line.count(b",") + 1, len(line))
            self.size -= len(self.states_line)
            self.head = self.open().read(HEAD_BYTES)

    @property
    def is_worth_kernels(self) -> bool:
        """A smaller file is read before they could compile, which on a first start they must."""
        return self.size >= _KERNEL_BYTES

    def check_size(self, decoded: int) -> None:
        if decoded > self._limit:
            raise _too_large(self._limit)

    def seekable(self) -> IO[bytes]:
        """The decompressed bytes, for a format that is not read from start to end."""
        if not (self.compression or self.states_line):
            return self._file
        self.effort.spend(self.size * _SECONDS_PER_BYTE)
        shutil.copyfileobj(self.open(), self.scratch)
        return self.scratch

    def open(self, start: int = 0) -> BinaryIO:
        """The decompressed bytes from `start`. Only the latest stream may be read."""
        start += len(self.states_line)
        self._file.seek(0 if self.compression else start)
        if not self.compression:
            return cast(BinaryIO, _Counted(self._file, self._limit))
        counted = _Counted(gzip.GzipFile(fileobj=self._file, mode="rb"), self._limit)
        counted.read(start)
        return cast(BinaryIO, counted)

    @cached_property
    def encoding(self) -> str:
        if self.options.encoding:
            return self.options.encoding
        name = encoding_of(self.head)
        if name == CODE_PAGE:
            word = re.search(rb"[A-Za-z]{0,20}[\x80-\xff][A-Za-z\x80-\xff]*", self.head)
            example = word[0].decode(name, "replace") if word else ""
            self.warn(
                "encoding_guessed",
                f"The file is not UTF-8 and was read as {name}. If {quoted(example)} looks wrong, "
                "name its encoding with the option `encoding`.",
                option="encoding",
            )
        return name

    @cached_property
    def opening(self) -> str:
        """The first text that is not blank, to recognise a format by."""
        return self.text(2**16).lstrip()

    @cached_property
    def expected_lines(self) -> float:
        """If the rest of the file is like the second half of its head, which is past any header."""
        sample = self.head[len(self.head) // 2 :]
        lines = max(sample.count(b"\n"), sample.count(b"\r"), 1)
        return lines * self.size / max(len(sample), 1)

    def text(self, characters: int) -> str:
        """The start of the file, up to this many characters."""
        with self._decoded() as text:
            return self._checked(text.read(characters).removeprefix("\ufeff"), 1)

    def blocks(self, size: int | None = None) -> Iterator[TextBlock]:
        """Runs of whole lines, each ending in `\\n` whatever the file's line ends are."""
        line, start, longest = 1, 0, self.limits.max_row_length
        size = min(size or BLOCK_CHARACTERS, longest)
        self.effort.begin_pass(self.size)
        while plain := self._ascii_lines(start, size, line):
            self._pass_over(plain.size)
            yield plain
            line, start = line + plain.lines, start + plain.size
        with self._decoded(start) as text:
            while block := text.read(size):
                begun = len(block) - block.rfind("\n") - 1
                rest = text.readline(longest - begun + 1)
                self._pass_over(len(block) + len(rest))
                if begun + len(rest.removesuffix("\n")) > longest:
                    line += self._checked(block, line).count("\n")
                    self.check_row(longest + 1, f"Line {line:,}", line=line)
                # Files that were joined have a byte-order mark each, and DOS ended them with ^Z.
                block = (block + rest).replace("\ufeff", "")
                if "\x1a" in block:
                    block = _END_MARKS.sub("", block)
                if not block:
                    continue
                content = self._as_utf8(block if block.endswith("\n") else block + "\n", line)
                yield (decoded := TextBlock.of(content, line))
                line += decoded.lines

    def _ascii_lines(self, start: int, size: int, line: int) -> TextBlock | None:
        """The block at that byte, if decoding would neither change nor refuse it."""
        if self.compression or self.encoding not in ("utf-8", CODE_PAGE) or start >= self.size:
            return None
        longest, left = self.limits.max_row_length, self.size - start
        start += len(self.states_line)
        self._file.seek(start + size)
        size = min(size + len(self._file.readline(longest + 1)), left)
        self._file.seek(start)
        block = TextBlock.if_ascii(self._file, size, line, self.is_worth_kernels)
        return block if block and block.ends_in_line_within(longest) else None

    def pieces(self, size: int) -> Iterator[str]:
        """The text, cut anywhere."""
        line = 1
        self.effort.begin_pass(self.size)
        with self._decoded() as text:
            piece = text.read(size + 1).removeprefix("\ufeff")
            while piece:
                self._pass_over(len(piece))
                yield self._checked(piece, line)
                line += piece.count("\n")
                piece = text.read(size)

    def _pass_over(self, characters: int) -> None:
        self.effort.spend(characters * _SECONDS_PER_BYTE, characters)

    @contextmanager
    def _decoded(self, start: int = 0) -> Iterator[TextIO]:
        try:
            yield as_text(self.open(start), self.encoding, errors="surrogateescape")
        except UnicodeError:
            raise self._undecodable(None) from None

    def _checked(self, block: str, line: int) -> str:
        self._as_utf8(block, line)
        return block

    def _as_utf8(self, block: str, line: int) -> bytes:
        """It refuses what is not text. line: the block's first."""
        if (at := block.find("\0")) >= 0:
            line += block.count("\n", 0, at)
            raise InvalidInput(
                "not_text",
                f"Line {line:,} holds a NUL character, so this is not text in {self.encoding}. "
                "Upload a table as CSV or JSON, or name its encoding with the option `encoding`.",
                line=line,
                option="encoding",
            )
        try:
            return block.encode()
        except UnicodeEncodeError as error:
            line += block.count("\n", 0, error.start)
            raise self._undecodable(line) from None

    def _undecodable(self, line: int | None) -> InvalidInput:
        where = "The file" if line is None else f"Line {line:,}"
        return InvalidInput(
            "wrong_encoding",
            f"{where} is not valid {self.encoding}. Name the file's encoding with the option "
            "`encoding` (cp1252 is usual on Windows), or save it as UTF-8.",
            line=line,
            option="encoding",
        )

    def _decoded_size(self) -> int:
        """Decoding is far quicker than parsing, and gzip's own count wraps at 4 GiB."""
        stream, size = self.open(), 0
        while content := stream.read(HEAD_BYTES):
            size += len(content)
            self.effort.expect(size * _SECONDS_PER_BYTE)
        return size


class _Counted(io.BufferedIOBase):
    def __init__(self, stream: BinaryIO | gzip.GzipFile, limit: int) -> None:
        self._stream = stream
        self._limit = limit
        self._count = 0

    def readable(self) -> bool:
        return True

    def read(self, size: int | None = -1) -> bytes:
        try:
            content = self._stream.read(self._limit + 1 if size is None or size < 0 else size)
        except (EOFError, gzip.BadGzipFile, zlib.error):
            raise InvalidInput(
                "damaged_gzip",
                "The gzip data is damaged or cut short. Upload it again; with curl, use "
                "--data-binary, because -d changes the bytes.",
            ) from None
        self._count += len(content)
        if self._count > self._limit:
            raise _too_large(self._limit)
        return content

    read1 = read


def _too_large(limit: int) -> TooLarge:
    return TooLarge(
        "upload_too_large",
        f"The file holds more than {limit:,} bytes, uncompressed. Upload fewer rows, or raise "
        "DAGFIT_MAX_UPLOAD_BYTES.",
        option="max_upload_bytes",
    )
