"""An inference request's body: JSON, which binary tensors may follow, and perhaps compressed."""

import tempfile
import zlib
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager
from typing import Any, BinaryIO, NamedTuple

from app.budgets.bodies import Body
from app.http.documents import PARSED_WHOLE_BYTES
from app.oip.schemas import InferRequest
from app.settings import Settings
from engine import json_pieces, json_text
from engine.errors import InvalidInput, TooLarge, quoted
from engine.shapes import validated

JSON_LENGTH = "Inference-Header-Content-Length"

_GZIP_OR_ZLIB = 32 + zlib.MAX_WBITS
_BYTES_AT_ONCE = 2**20
_DATA = "inputs", json_pieces.EACH, "data"


class Stretch(NamedTuple):
    """Of a file."""

    file: BinaryIO
    start: int
    size: int

    def part(self, start: int, size: int) -> "Stretch":
        return Stretch(self.file, self.start + start, size)

    def read(self, start: int, most: int) -> bytes:
        self.file.seek(self.start + start)
        return self.file.read(min(most, self.size - start))


@contextmanager
def read(
    sent: Body, headers: Mapping[str, str], settings: Settings
) -> Iterator[tuple[InferRequest, Stretch]]:
    """The request, and the bytes that follow it. Long tensors are left in their file."""
    with ExitStack() as until:
        file, size = sent
        if (encoding := headers.get("content-encoding", "identity").lower()) != "identity":
            file = until.enter_context(tempfile.TemporaryFile())
            file.writelines(_inflated(sent.file, encoding, settings.max_json_bytes))
            size = file.tell()
        content, length = Stretch(file, 0, size), _json_length(headers, size)
        document = _document(content.part(0, length), settings.max_json_depth)
        yield validated(InferRequest, document, "body"), content.part(length, size - length)


def _document(text: Stretch, most_depth: int) -> Any:
    parse = json_text.with_nan  # Triton's client writes NaN.
    try:
        if text.size <= PARSED_WHOLE_BYTES:
            return json_text.loads(text.read(0, text.size), most_depth, parse)
        return json_pieces.outline(text.file, text.size, most_depth, _DATA, parse)
    except InvalidInput as refusal:  # The protocol's routes have one code for all such faults.
        raise InvalidInput("invalid_json", refusal.message, **refusal.subject) from None


def _json_length(headers: Mapping[str, str], size: int) -> int:
    length = headers.get(JSON_LENGTH, str(size))
    if not (length.isdecimal() and len(length) < 19 and int(length) <= size):
        message = f"{JSON_LENGTH} is {quoted(length)}, but the body has {size:,} bytes."
        raise InvalidInput("invalid_request", message)
    return int(length)


def _inflated(file: BinaryIO, encoding: str, limit: int) -> Iterator[bytes]:
    if encoding not in ("gzip", "deflate"):
        message = f"Content-Encoding may be gzip or deflate, not {quoted(encoding)}."
        raise InvalidInput("invalid_request", message)
    stream, size = zlib.decompressobj(_GZIP_OR_ZLIB), 0
    damaged = InvalidInput("invalid_request", f"The body is not one {encoding} stream.")
    while not stream.eof:
        packed = stream.unconsumed_tail or file.read(_BYTES_AT_ONCE)
        try:
            piece = stream.decompress(packed, _BYTES_AT_ONCE)
        except zlib.error:
            raise damaged from None
        if not (packed or piece or stream.eof):
            raise damaged
        if (size := size + len(piece)) > limit:
            message = f"Decompressed, the body is over {limit:,} bytes (max_json_bytes)."
            raise TooLarge("body_too_large", message, option="max_json_bytes")
        yield piece
    if stream.unused_data or file.read(1):
        raise damaged
