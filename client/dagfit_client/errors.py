"""The service's problems as exceptions, and its warnings as Python's."""

import inspect
import warnings
from collections.abc import Iterable

import httpx

from dagfit_client.shapes import Notice


class DagfitError(Exception):
    """`detail` names the cause and the way out. `code` is a stable name for its kind."""

    def __init__(self, detail: str, code: str, status: int | None = None) -> None:
        super().__init__(detail, code, status)
        self.detail, self.code, self.status = detail, code, status

    def __str__(self) -> str:
        return self.detail


class ConnectionFailed(DagfitError):
    """No answer came, even after the retries."""


class JobFailed(DagfitError):
    """A job failed or was cancelled."""


class ApiError(DagfitError):
    """The service refused a request."""


class NotFound(ApiError):
    """Status 404."""


class TooLarge(ApiError):
    """Status 413."""


class InvalidRequest(ApiError):
    """Status 422."""


_BY_STATUS = {404: NotFound, 413: TooLarge, 422: InvalidRequest}


def error_of(response: httpx.Response) -> ApiError:
    status = response.status_code
    try:
        problem = response.json()
        detail, code = str(problem["detail"]), str(problem["code"])
    except (ValueError, LookupError, TypeError):  # A proxy's page, or another program's.
        said = response.headers.get("location") or response.text[:200]
        detail, code = f"{response.url} answered {status}: {said}", "unexpected_answer"
    return _BY_STATUS.get(status, ApiError)(detail, code, status)


class DagfitWarning(UserWarning):
    """Something was dropped, merged or guessed."""

    def __init__(self, message: str, code: str = "") -> None:
        super().__init__(message)
        self.code = code


def warn(notices: Iterable[Notice]) -> None:
    """Each is attributed to the line that called into this package."""
    level, frame = 1, inspect.currentframe()
    while frame and frame.f_globals.get("__name__", "").startswith(
        ("dagfit_client.", "contextlib")
    ):
        level, frame = level + 1, frame.f_back
    for notice in notices:
        warnings.warn(DagfitWarning(notice["message"], notice["code"]), stacklevel=level)
