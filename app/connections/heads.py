"""Gathers a request's head. The parser has no limits, so it sees only one that is within ours."""

import re

from app.connections import refusals
from app.settings import Settings

_END = b"\r\n\r\n"
_AROUND_URL = len(b"OPTIONS  HTTP/1.1\r\n")
_UPGRADE = re.compile(rb"\r\nupgrade:[^\r\n]*", re.IGNORECASE)


class HeadReader:
    def __init__(self, settings: Settings) -> None:
        self._settings, self._held = settings, bytearray()

    @property
    def begun(self) -> bool:
        return bool(self._held)

    @property
    def first_words(self) -> list[bytes]:
        """The method and the start of the URL, as far as they have come."""
        return bytes(self._held[:1024]).split(maxsplit=2)[:2]

    def clear(self) -> None:
        self._held = bytearray()

    def read(self, data: bytes) -> tuple[bytes, bytes] | None:
        """The head, and what follows it, once it is whole. Raises an `HttpError`."""
        held = self._held
        new_from = max(len(held) - len(_END), 0)
        held += data if held else data.lstrip(b"\r\n")
        if not held:
            return None
        if (end := held.find(_END, new_from)) < 0:
            self._require_within_limits(len(held))
            # Neither would ever come to an end that the parser accepts.
            if not held[:1].isupper() or held.find(b"\n\n", new_from) >= 0:
                raise refusals.malformed()
            return None
        self._require_within_limits(end := end + len(_END))
        if held.count(b"\n", 0, end) - 2 > self._settings.max_headers:
            raise refusals.too_many_headers(self._settings)
        self.clear()
        # The parser would take the body of a request that offers an upgrade for the next request.
        return _UPGRADE.sub(b"", held[:end]), bytes(held[end:])

    def _require_within_limits(self, size: int) -> None:
        settings = self._settings
        line = self._held.find(b"\n", 0, size) + 1 or size
        if line > settings.max_url_bytes:
            longest = max(map(len, self._held[:line].split(b" ", 2)))
            if longest > settings.max_url_bytes or line > settings.max_url_bytes + _AROUND_URL:
                raise refusals.url_too_long(settings)
        if size - line > settings.max_header_bytes + len(b"\r\n"):
            raise refusals.headers_too_large(settings)
