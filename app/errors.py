"""Failures that have an HTTP status of their own. `engine.errors.InvalidInput` is a 422."""

from collections.abc import Iterator
from contextlib import contextmanager

from engine.errors import InvalidInput


class Problem(Exception):
    status = 400

    def __init__(self, code: str, message: str, retry_after: int = 2) -> None:
        """retry_after: in seconds, for a 429 or a 503."""
        super().__init__(code, message)
        self.retry_after = retry_after
        self.code = code
        self.message = message

    def __str__(self) -> str:
        return self.message


class Unauthorized(Problem):
    status = 401


class Forbidden(Problem):
    status = 403


class NotFound(Problem):
    status = 404


class Conflict(Problem):
    status = 409


class TooLarge(Problem):
    status = 413


class TooMany(Problem):
    status = 429


class Unavailable(Problem):
    status = 503


class CannotStart(Exception):
    """A setting or a store that the service cannot run with."""


@contextmanager
def as_invalid_input() -> Iterator[None]:
    """Around look-ups of what a body names. A 404 would say that the route's own URL is wrong."""
    try:
        yield
    except NotFound as error:
        raise InvalidInput(error.code, error.message) from None
