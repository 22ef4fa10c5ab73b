"""The service's problems as exceptions, and its warnings as Python's."""

import inspect
import warnings
from collections.abc import Iterable, Mapping
from typing import Any, Self

import httpx

from dagfit_client.shapes import Notice


class _HasSubject:
    """What the service said it is about. option: the field or the setting that would mend it."""

    node: str | None = None
    column: str | None = None
    row: int | None = None
    line: int | None = None
    option: str | None = None

    def about(self, document: Mapping[str, Any]) -> Self:
        for field in ("node", "column", "row", "line", "option"):
            setattr(self, field, document.get(field))
        return self


class DagfitError(_HasSubject, Exception):
    """`detail` names the cause and the way out. `code` is a stable name for its kind."""

    def __init__(self, detail: str, code: str, status: int | None = None) -> None:
        super().__init__(detail, code, status)
        self.detail, self.code, self.status = detail, code, status

    def __str__(self) -> str:
        return self.detail


class ConnectionFailed(DagfitError):
    """No whole answer came, even after the retries."""


class JobFailed(DagfitError):
    """A job failed or was cancelled."""


class ApiError(DagfitError):
    """The service refused a request."""


class NotFound(ApiError):
    """Status 404."""


class Conflict(ApiError):
    """Status 409."""


class TooLarge(ApiError):
    """Status 413."""


class InvalidRequest(ApiError):
    """Status 422."""


_BY_STATUS = {404: NotFound, 409: Conflict, 413: TooLarge, 422: InvalidRequest}


def error_of(response: httpx.Response) -> ApiError:
    status = response.status_code
    try:
        problem = response.json()
        detail, code = str(problem["detail"]), str(problem["code"])
    except (ValueError, LookupError, TypeError):  # A proxy's page, or another program's.
        said = response.headers.get("location") or response.text[:200]
        detail, code = f"{response.url} answered {status}: {said}", "unexpected_answer"
        problem = {}
    return _BY_STATUS.get(status, ApiError)(detail, code, status).about(problem)


class DagfitWarning(_HasSubject, UserWarning):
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
        warning = DagfitWarning(notice["message"], notice["code"]).about(notice)
        warnings.warn(warning, stacklevel=level)
