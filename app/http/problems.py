"""Every failure as an RFC 9457 problem document."""

import errno
import logging
from collections.abc import Mapping
from http import HTTPStatus
from typing import Self, Unpack

from fastapi import FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from fastapi.routing import iter_route_contexts
from pydantic import BaseModel, Field
from sqlalchemy.exc import DBAPIError
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect

from app.db.outages import is_full, is_outage
from app.errors import HttpError
from app.http.etags import Unchanged
from engine.errors import Refusal, Subject, TooLarge, quoted
from engine.shapes import optional, refusal_of

MEDIA_TYPE = "application/problem+json"
_LONGEST_TEXT = 10_000

log = logging.getLogger("dagfit")


class ProblemDocument(BaseModel):
    type: str = Field("about:blank", description="Always `about:blank`; `code` tells the kind.")
    title: str = Field(examples=["Unprocessable Entity"])
    status: int = Field(examples=[422])
    detail: str = Field(
        description="The cause, and the way out.",
        examples=["The graph has a cycle: A → B → A. Remove or reverse one of those edges."],
    )
    code: str = Field(description="A stable name for the kind of problem.", examples=["cycle"])
    node: str | None = optional("The node that it is about.")
    column: str | None = optional("The column that it is about.")
    row: int | None = optional("The row that it is about, from 1.")
    line: int | None = optional("The line of the file, from 1.")
    option: str | None = optional("The request's field, or the setting, that would mend it.")

    @classmethod
    def of(cls, status: int, code: str, detail: str, **subject: Unpack[Subject]) -> Self:
        """It stays small whatever it is about, since a job stores it and the API reads that."""
        if len(detail) > _LONGEST_TEXT:
            detail = f"{detail[: _LONGEST_TEXT // 2]} … {detail[-_LONGEST_TEXT // 2 :]}"
        named = {k: value for k, value in subject.items() if len(str(value)) <= _LONGEST_TEXT}
        own = {"detail": detail, **named}
        # A lone surrogate, from a user's JSON, has no UTF-8.
        texts = {name: value for name, value in own.items() if isinstance(value, str)}
        own |= {k: text.encode(errors="backslashreplace").decode() for k, text in texts.items()}
        title = HTTPStatus(status).phrase
        return cls.model_validate({"title": title, "status": status, "code": code, **own})

    @classmethod
    def of_refusal(cls, refusal: Refusal) -> Self:
        status = 413 if isinstance(refusal, TooLarge) else 422
        return cls.of(status, refusal.code, refusal.message, **refusal.subject)

    @classmethod
    def of_error(cls, error: HttpError) -> Self:
        return cls.of(error.status, error.code, error.message, option=error.option)

    def response(self, headers: Mapping[str, str] | None = None) -> Response:
        return Response(self.model_dump_json(), self.status, headers, MEDIA_TYPE)


def problem(
    status: int, code: str, detail: str, headers: Mapping[str, str] | None = None
) -> Response:
    return ProblemDocument.of(status, code, detail).response(headers)


class ProtocolError(BaseModel):
    """A failure as the Open Inference Protocol words it."""

    error: str = Field(description="A problem's `detail`.")
    code: str


def is_inference_protocol(path: str) -> bool:
    return path == "/v2" or path.startswith("/v2/")


def answer_to(request: Request, error: Exception) -> Response:
    answer = _problem_for(request, error)
    path = request.scope["path"].removeprefix(request.scope.get("root_path", ""))
    if not is_inference_protocol(path):
        return answer
    found = ProblemDocument.model_validate_json(bytes(answer.body))
    content = ProtocolError(error=found.detail, code=found.code).model_dump_json()
    headers = {k: v for k, v in answer.headers.items() if not k.startswith("content-")}
    status = 400 if found.status == 422 else found.status
    return Response(content, status, headers, "application/json")


def _problem_for(request: Request, error: Exception) -> Response:
    match error:
        case Unchanged():
            return Response(None, 304, error.headers)
        case Refusal():
            return ProblemDocument.of_refusal(error).response()
        case HttpError(status=429 | 503):
            return ProblemDocument.of_error(error).response({"Retry-After": str(error.retry_after)})
        case HttpError(status=401):
            return ProblemDocument.of_error(error).response({"WWW-Authenticate": "Bearer"})
        case HttpError():
            return ProblemDocument.of_error(error).response()
        case MemoryError():
            detail = "The machine refused the memory that this request needs. Ask for less at once."
            return problem(413, "too_costly", detail)
        case RequestValidationError():
            refusal = refusal_of(error.errors(), lambda _: "/docs lists those that are.")
            return ProblemDocument.of_refusal(refusal).response()
        case HTTPException(status_code=405):
            allowed = _allowed_methods(request)
            detail = (
                f"There is no route {request.method} {quoted(request.url.path)}. "
                f"That path takes {allowed}. See /docs."
            )
            return problem(405, "unknown_route", detail, {"Allow": allowed})
        case HTTPException(status_code=404):
            detail = f"There is no route {request.method} {quoted(request.url.path)}. See /docs."
            return problem(404, "unknown_route", detail, error.headers)
        case HTTPException():
            return problem(error.status_code, "bad_request", error.detail, error.headers)
        case ClientDisconnect():
            return problem(400, "incomplete_body", "The connection closed before the body's end.")
        case DBAPIError() if is_full(error):
            return problem(507, "disk_full", "The database's disk is full. Nothing was stored.")
        case DBAPIError() if is_outage(error):
            log.warning("The database failed: %s", error.orig)
            detail = "The database cannot be used just now. Try again shortly."
            return problem(503, "database_unavailable", detail, {"Retry-After": "2"})
        case OSError(errno=errno.ENOSPC | errno.EDQUOT):
            return problem(507, "disk_full", "The data folder's disk is full. Nothing was stored.")
        case OSError() | DBAPIError():
            log.error("A file or database operation failed", exc_info=error)
    return problem(500, "internal_error", "The service failed; its log has the cause.")


def _allowed_methods(request: Request) -> str:
    """The router names only those of the first route that matches."""
    scope = request.scope
    path = scope["path"].removeprefix(scope.get("app_root_path", scope.get("root_path", "")))
    methods: set[str] = set()
    for route in iter_route_contexts(request.app.routes):
        if route.methods and route.path_regex.match(path):
            methods |= route.methods
    methods = methods or {"GET"}  # A folder of files.
    return ", ".join(sorted(methods | {"HEAD"} if "GET" in methods else methods))


def answer_with_problems(app: FastAPI) -> None:
    expected = Refusal, HttpError, RequestValidationError, HTTPException, ClientDisconnect
    for kind in (*expected, Unchanged, DBAPIError, OSError, MemoryError, Exception):
        app.add_exception_handler(kind, answer_to)
