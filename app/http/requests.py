"""Reading requests: within a budget, JSON under any content type, and no unknown parameters."""

from collections.abc import Callable, Coroutine
from typing import Annotated, Any

from fastapi import APIRouter, Depends, Request, Response
from fastapi.dependencies.utils import get_flat_params
from fastapi.params import Header, Path
from fastapi.routing import APIRoute

from app.budgets.budget import declared_by
from app.budgets.handling import within_budget
from app.db.store import Store
from app.http.documents import document_of
from app.http.row_bodies import OPTIONS, RowsBody, rows_document
from engine.errors import InvalidInput, quoted, suggestion


async def _store(request: Request) -> Store:
    return request.app.state.store


StoreIn = Annotated[Store, Depends(_store)]


class _JsonRequest(Request):
    """It gives FastAPI a body that has been parsed already."""

    document: Any = None

    async def body(self) -> bytes:
        return b"parsed" if self.state.body.size else b""

    async def json(self) -> Any:
        return self.document


class CheckedRoute(APIRoute):
    @property
    def takes_rows(self) -> bool:
        shape = self.body_field and self.body_field.field_info.annotation
        return isinstance(shape, type) and issubclass(shape, RowsBody)

    def get_route_handler(self) -> Callable[[Request], Coroutine[Any, Any, Response]]:
        handle = super().get_route_handler()
        budget, around = declared_by(self.endpoint)
        if self.body_field and not budget.body:
            raise TypeError(f"{self.path} takes a body, so it must declare a `budget` for one.")
        parameters = get_flat_params(self.dependant)
        known = [p.alias for p in parameters if not isinstance(p.field_info, Path | Header)]
        if takes_rows := self.takes_rows:
            known.append(OPTIONS)

        async def with_json(request: Request) -> Response:
            return await handle(_parsed(request, takes_rows))

        budgeted = within_budget(with_json if self.body_field else handle, budget, around)

        async def checked(request: Request) -> Response:
            for name in request.query_params.keys() - known:
                message = f"There is no query parameter {quoted(name)}. {suggestion(name, known)}"
                if takes_rows:
                    message += f" The fields of an Arrow body go in `{OPTIONS}`, as a JSON object."
                raise InvalidInput("invalid_request", message, option=name)
            return await budgeted(request)

        return checked


def _parsed(sent: Request, takes_rows: bool) -> _JsonRequest:
    body, settings, document = sent.state.body, sent.app.state.store.settings, None
    if body.size:
        document = (
            rows_document(sent, body, settings) if takes_rows else document_of(body.file, settings)
        )
    # `curl -d` calls its body a form, so the type that was sent does not say that it is no JSON.
    others = [pair for pair in sent.scope["headers"] if pair[0] != b"content-type"]
    sent.scope["headers"] = [*others, (b"content-type", b"application/json")]
    request = _JsonRequest(sent.scope, sent.receive)
    request.document = document
    return request


def router(tag: str) -> APIRouter:
    return APIRouter(prefix="/api/v1", tags=[tag], route_class=CheckedRoute)


def file_body(description: str, examples: dict[str, Any]) -> dict[str, Any]:
    """The OpenAPI description of a route that takes a file, raw or as multipart."""
    file = {"type": "string", "format": "binary"}
    form = {"type": "object", "properties": {"file": file}, "required": ["file"]}
    content = {
        "multipart/form-data": {"schema": form},
        "application/octet-stream": {"schema": file},
    }
    body = {"required": True, "description": description, "content": content | examples}
    return {"requestBody": body}
