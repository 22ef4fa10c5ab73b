"""Failures that have an HTTP status of their own.

Of the engine's refusals, `InvalidInput` is a 422 and `TooLarge` a 413.
"""

from collections.abc import Iterator
from contextlib import contextmanager

from engine.errors import InvalidInput


class HttpError(Exception):
    status = 400

    def __init__(
        self, code: str, message: str, retry_after: int = 2, option: str | None = None
    ) -> None:
        """retry_after: in seconds, for a 429 or a 503. option: the setting that would mend it."""
        super().__init__(code, message)
        self.retry_after, self.option = retry_after, option
        self.code = code
        self.message = message

    def __str__(self) -> str:
        return self.message


class Unauthorized(HttpError):
    status = 401


class Forbidden(HttpError):
    status = 403


class NotFound(HttpError):
    status = 404


class Conflict(HttpError):
    status = 409


class TooMany(HttpError):
    status = 429


class Failed(HttpError):
    status = 500


class Unavailable(HttpError):
    status = 503


class TimedOut(HttpError):
    status = 504


class CannotStart(Exception):
    """A setting or a store that the service cannot run with."""


@contextmanager
def as_invalid_input() -> Iterator[None]:
    """Around look-ups of what a body names. A 404 would say that the route's own URL is wrong."""
    try:
        yield
    except NotFound as error:
        raise InvalidInput(error.code, error.message) from None
