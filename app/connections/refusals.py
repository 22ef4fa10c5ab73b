"""What a client is told whose request never arrives whole."""

from http import HTTPStatus

from fastapi import Request
from starlette import types as asgi

from app.errors import HttpError, Unavailable
from app.http.problems import answer_to
from app.settings import Settings


class TooSlow(HttpError):
    status = 408


class UrlTooLong(HttpError):
    status = 414


class HeadersTooLarge(HttpError):
    status = 431


def malformed() -> HttpError:
    return HttpError("invalid_http", "That is not valid HTTP/1.1. This port does not speak TLS.")


def url_too_long(settings: Settings) -> HttpError:
    message = f"The URL is over {settings.max_url_bytes:,} bytes (max_url_bytes)."
    return UrlTooLong("url_too_long", message, option="max_url_bytes")


def headers_too_large(settings: Settings) -> HttpError:
    message = f"The headers are over {settings.max_header_bytes:,} bytes (max_header_bytes)."
    return HeadersTooLarge("headers_too_large", message, option="max_header_bytes")


def too_many_headers(settings: Settings) -> HttpError:
    message = f"There are over {settings.max_headers:,} headers (max_headers)."
    return HeadersTooLarge("too_many_headers", message, option="max_headers")


def head_too_slow(settings: Settings) -> HttpError:
    message = f"The headers took over {settings.max_head_seconds:g} seconds (max_head_seconds)."
    return TooSlow("head_too_slow", message, option="max_head_seconds")


def body_too_slow(settings: Settings) -> HttpError:
    message = (
        f"The body stopped for {settings.max_stall_seconds:g} seconds (max_stall_seconds), or fell "
        f"that far behind {settings.min_body_bytes_per_second:,} bytes a second "
        "(min_body_bytes_per_second). Nothing was stored."
    )
    return TooSlow("body_too_slow", message, option="max_stall_seconds")


def too_many_requests() -> HttpError:
    message = "Too many requests are under way (max_connections). Try again shortly."
    return Unavailable("busy", message, option="max_connections")


def as_last_answer(
    scope: asgi.Scope, error: HttpError, headers: list[tuple[bytes, bytes]]
) -> bytes:
    answer = answer_to(Request(scope), error)
    status = HTTPStatus(answer.status_code)
    lines = [f"HTTP/1.1 {status.value} {status.phrase}".encode(), b"connection: close"]
    lines += map(b": ".join, [*headers, *answer.raw_headers])
    return b"\r\n".join([*lines, b"", answer.body])
