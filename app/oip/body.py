"""An inference request's body: JSON, which binary tensors may follow, and perhaps compressed."""

import zlib
from collections.abc import Mapping

from pydantic_core import from_json

from app.oip.schemas import InferRequest
from engine.errors import InvalidInput, TooLarge, quoted
from engine.shapes import validated

JSON_LENGTH = "Inference-Header-Content-Length"

_GZIP_OR_ZLIB = 32 + zlib.MAX_WBITS


def read(content: bytes, headers: Mapping[str, str], limit: int) -> tuple[InferRequest, bytes]:
    """The request, and the bytes that follow it."""
    content = _inflated(content, headers.get("content-encoding", "identity").lower(), limit)
    length = headers.get(JSON_LENGTH, str(len(content)))
    if not (length.isdecimal() and len(length) < 19 and int(length) <= len(content)):
        message = f"{JSON_LENGTH} is {quoted(length)}, but the body has {len(content):,} bytes."
        raise InvalidInput("invalid_request", message)
    try:
        # Unlike the API's parser, this one takes NaN, which Triton's client writes.
        document = from_json(content[: int(length)])
    except ValueError as error:
        raise InvalidInput("invalid_json", f"The body is not valid JSON: {error}.") from None
    return validated(InferRequest, document, "body"), content[int(length) :]


def _inflated(content: bytes, encoding: str, limit: int) -> bytes:
    if encoding == "identity":
        return content
    if encoding not in ("gzip", "deflate"):
        message = f"Content-Encoding may be gzip or deflate, not {quoted(encoding)}."
        raise InvalidInput("invalid_request", message)
    stream, damaged = zlib.decompressobj(_GZIP_OR_ZLIB), f"The body is not one {encoding} stream."
    try:
        content = stream.decompress(content, limit + 1)
    except zlib.error:
        raise InvalidInput("invalid_request", damaged) from None
    if len(content) > limit:
        message = f"Decompressed, the body is over {limit:,} bytes (max_json_bytes)."
        raise TooLarge("body_too_large", message, option="max_json_bytes")
    if not stream.eof or stream.unused_data:
        raise InvalidInput("invalid_request", damaged)
    return content
