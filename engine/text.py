"""The one place where bytes become text: for tables, network files and requests alike."""

import codecs
import io
import json
from typing import BinaryIO, TextIO

import chardet

CODE_PAGE = "cp1252"
"""The only one that is guessed. A table has too little prose: French would pass for Russian."""

_ENCODINGS = ["ascii", "utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32"]


def encoding_of(content: bytes) -> str:
    """Python's name for the encoding of a file that starts with `content`."""
    found = chardet.detect(
        content,
        max_bytes=len(content) or 1,
        include_encodings=[*_ENCODINGS, CODE_PAGE],
        no_match_encoding="utf-8",
    )
    name = codecs.lookup(found["encoding"] or "utf-8").name
    return "utf-8" if name == "ascii" else name


def as_text(stream: BinaryIO, encoding: str, errors: str = "strict") -> TextIO:
    """Every line then ends in `\\n`."""
    return io.TextIOWrapper(stream, encoding, errors)


def json_as_utf8(content: bytes) -> bytes:
    """Nothing is guessed: JSON is always Unicode, and its first bytes say which form."""
    encoding = json.detect_encoding(content)
    return (
        content if encoding == "utf-8" and content.isascii() else content.decode(encoding).encode()
    )
