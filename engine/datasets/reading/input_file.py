"""The bytes of an upload, decompressed and counted, and its text."""

import gzip
import io
import re
import shutil
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cached_property
from typing import IO, BinaryIO, NamedTuple, TextIO, Unpack, cast

import numpy as np

from engine.datasets.reading.declarations import STATES_LINE
from engine.datasets.schemas import UploadOptions
from engine.errors import InvalidInput, Notice, Subject, TooLarge, quoted
from engine.limits import Limits
from engine.text import CODE_PAGE, as_text, encoding_of

HEAD_BYTES = 2**20
BLOCK_CHARACTERS = 2**22
LONGEST_ROW = 2**24
_BEST_GZIP_RATIO = 1032


class TextBlock(NamedTuple):
    content: bytes
    """UTF-8."""
    first_line: int
    lines: int


class ReadingContext:
    """How a table is to be read, and what its reader has to warn of."""

    def __init__(self, options: UploadOptions, limits: Limits) -> None:
        self.options = options
        self.limits = limits
        self.warnings: list[Notice] = []

    def warn(self, code: str, message: str, **subject: Unpack[Subject]) -> None:
        self.warnings.append(Notice(code, message, **subject))


class InputFile(ReadingContext):
    """states_line: a first line that declares states. The file proper starts below it."""

    def __init__(
        self, file: BinaryIO, options: UploadOptions, limits: Limits, scratch: IO[bytes]
    ) -> None:
        super().__init__(options, limits)
        self._file, self._scratch = file, scratch
        self._limit = limits.max_upload_bytes
        self.check_size(file.seek(0, io.SEEK_END))
        file.seek(0)
        self.compression = "gzip" if file.read(2) == b"\x1f\x8b" else None
        self.states_line = b""
        if self.compression:
            self._check_decoded_size()
        self.head = self.open().read(HEAD_BYTES)
        if self.head.startswith(STATES_LINE):
            self.states_line = self.open().read(LONGEST_ROW).partition(b"\n")[0] + b"\n"
            self.head = self.open().read(HEAD_BYTES)

    def check_size(self, decoded: int) -> None:
        if decoded > self._limit:
            raise _too_large(self._limit)

    def seekable(self) -> IO[bytes]:
        """The decompressed bytes, for a format that is not read from start to end."""
        if not (self.compression or self.states_line):
            return self._file
        shutil.copyfileobj(self.open(), self._scratch)
        return self._scratch

    def open(self) -> BinaryIO:
        """The decompressed bytes from the start. Only the latest stream may be read."""
        self._file.seek(0)
        stream = gzip.GzipFile(fileobj=self._file, mode="rb") if self.compression else self._file
        counted = _Counted(stream, self._limit)
        counted.read(len(self.states_line))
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

    def text(self, characters: int) -> str:
        """The start of the file, up to this many characters."""
        with self._decoded() as text:
            return self._checked(text.read(characters).removeprefix("\ufeff"), 1)

    def blocks(self, size: int | None = None) -> Iterator[TextBlock]:
        """Runs of whole lines, each ending in `\\n` whatever the file's line ends are."""
        line = 1
        with self._decoded() as text:
            while block := text.read(size or BLOCK_CHARACTERS):
                rest = text.readline(LONGEST_ROW)
                # Files that were joined have a byte-order mark each, and DOS ended them with ^Z.
                block = self._checked(block + rest, line).replace("\ufeff", "").removesuffix("\x1a")
                if not block:
                    continue
                if len(rest) == LONGEST_ROW:
                    line += block.count("\n")
                    raise InvalidInput(
                        "row_too_long",
                        f"Line {line:,} is longer than {LONGEST_ROW:,} characters. Put each row "
                        "on a line of its own.",
                        line=line,
                    )
                content = (block if block.endswith("\n") else block + "\n").encode()
                lines = int(np.count_nonzero(np.frombuffer(content, np.uint8) == ord("\n")))
                yield TextBlock(content, line, lines)
                line += lines

    @contextmanager
    def _decoded(self) -> Iterator[TextIO]:
        try:
            yield as_text(self.open(), self.encoding, errors="surrogateescape")
        except UnicodeError:
            raise self._undecodable(None) from None

    def _checked(self, block: str, line: int) -> str:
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
            if not block.isascii():
                block.encode()
        except UnicodeEncodeError as error:
            line += block.count("\n", 0, error.start)
            raise self._undecodable(line) from None
        return block

    def _undecodable(self, line: int | None) -> InvalidInput:
        where = "The file" if line is None else f"Line {line:,}"
        return InvalidInput(
            "wrong_encoding",
            f"{where} is not valid {self.encoding}. Name the file's encoding with the option "
            "`encoding` (cp1252 is usual on Windows), or save it as UTF-8.",
            line=line,
            option="encoding",
        )

    def _check_decoded_size(self) -> None:
        """Decoding is far quicker than parsing, and gzip's own count wraps at 4 GiB."""
        if self._file.seek(0, io.SEEK_END) * _BEST_GZIP_RATIO > self._limit:
            stream = self.open()
            while stream.read(HEAD_BYTES):
                pass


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
