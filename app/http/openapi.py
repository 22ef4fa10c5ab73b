"""The OpenAPI document, and its page, which loads nothing from other hosts."""

from collections.abc import Callable
from functools import cache
from typing import Any

import orjson
from fastapi import FastAPI, Request, Response
from fastapi.routing import iter_route_contexts
from fastapi_swagger import patch_fastapi
from starlette.routing import Route

from app.budgets.budget import declared_by
from app.http.problems import MEDIA_TYPE, ProblemDocument, ProtocolError, is_inference_protocol
from app.http.requests import CheckedRoute
from app.http.row_bodies import ARROW_BODY, ARROW_TYPES, OPTIONS_PARAMETER

_PROBLEM = {
    "description": "A problem, whose `detail` names the cause.",
    "content": {MEDIA_TYPE: {"schema": {"$ref": "#/components/schemas/Problem"}}},
}
_PROTOCOL_ERROR = {
    "description": "A failure, whose `error` names the cause.",
    "content": {"application/json": {"schema": ProtocolError.model_json_schema()}},
}
_KEY = {
    "type": "http",
    "scheme": "bearer",
    "description": "From `dagfit keys create`. It is needed once any key has been made.",
}
_LIMITS = {
    "408": "The request arrived too slowly.",
    "414": "The URL is too long.",
    "431": "The headers are too large, or too many.",
    "503": "The service is busy, starting or stopping, or its database is away.",
}
_BODY_LIMITS = {"413": "The body is too large."}
_COST_LIMITS = {
    "413": "The request is too large, or would take too much time or memory.",
    "504": "The request was stopped at its deadline.",
}
_RETRY_AFTER = {
    "Retry-After": {"description": "Seconds until another try.", "schema": {"type": "integer"}}
}


def _operations(app: FastAPI, chosen: Callable[[CheckedRoute], bool]) -> set[tuple[str, str]]:
    """Their paths and methods."""
    return {
        (route.path_format or "", method.lower())
        for route in iter_route_contexts(app.routes)
        if isinstance(own := route.original_route, CheckedRoute) and chosen(own)
        for method in route.methods or ()
    }


def document(app: FastAPI) -> None:
    generate = app.openapi

    @cache
    def with_problems() -> dict[str, Any]:
        found = generate()
        schemas = found["components"]["schemas"]
        for name in ("HTTPValidationError", "ValidationError"):
            schemas.pop(name, None)
        schemas["Problem"] = ProblemDocument.model_json_schema()
        found["components"]["securitySchemes"] = {"key": _KEY}
        found["security"] = [{"key": []}, {}]
        for path, method in _operations(app, lambda route: route.takes_rows):
            operation = found["paths"][path][method]
            operation["requestBody"]["content"] |= dict.fromkeys(ARROW_TYPES, ARROW_BODY)
            operation["parameters"] = [*operation.get("parameters", ()), OPTIONS_PARAMETER]
        costly = _operations(app, lambda route: declared_by(route.endpoint)[0].place != "api")
        for path, operations in found["paths"].items():
            failure = _PROTOCOL_ERROR if is_inference_protocol(path) else _PROBLEM
            for method, operation in operations.items():
                operation["responses"].pop("422", None)
                limits = _LIMITS | (_BODY_LIMITS if "requestBody" in operation else {})
                if (path, method) in costly:
                    limits |= _COST_LIMITS
                for status, description in sorted(limits.items()):
                    operation["responses"][status] = failure | {"description": description}
                operation["responses"]["503"]["headers"] = _RETRY_AFTER
                operation["responses"] |= {"4XX": failure, "5XX": failure}
        return found

    @cache
    def written(prefix: str) -> bytes:
        return orjson.dumps(with_problems() | ({"servers": [{"url": prefix}]} if prefix else {}))

    async def serve(request: Request) -> Response:
        """FastAPI's own route would write it anew for each request, and it needs no key."""
        prefix = request.scope.get("root_path", "").rstrip("/")
        return Response(written(prefix), media_type="application/json")

    app.openapi = with_problems  # type: ignore[method-assign]
    routes = app.router.routes
    routes[:] = [
        Route(app.openapi_url, serve, include_in_schema=False)
        if isinstance(route, Route) and route.path == app.openapi_url
        else route
        for route in routes
    ]
    patch_fastapi(
        app,
        redirect_from_root_to_docs=False,
        title="dagfit",
        swagger_ui_parameters={"validatorUrl": None},
    )
