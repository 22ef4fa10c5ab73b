"""The OpenAPI document, and its page, which loads nothing from other hosts."""

from typing import Any

from fastapi import FastAPI
from fastapi_swagger import patch_fastapi

from app.http.problems import MEDIA_TYPE, ProblemDocument

_PROBLEM = {
    "description": "A problem, whose `detail` names the cause.",
    "content": {MEDIA_TYPE: {"schema": {"$ref": "#/components/schemas/Problem"}}},
}


def document(app: FastAPI) -> None:
    generate = app.openapi

    def with_problems() -> dict[str, Any]:
        found = generate()
        schemas = found["components"]["schemas"]
        for name in ("HTTPValidationError", "ValidationError"):
            schemas.pop(name, None)
        schemas["Problem"] = ProblemDocument.model_json_schema()
        for path in found["paths"].values():
            for operation in path.values():
                operation["responses"].pop("422", None)
                operation["responses"] |= {"4XX": _PROBLEM, "5XX": _PROBLEM}
        return found

    app.openapi = with_problems  # type: ignore[method-assign]
    patch_fastapi(app, title="dagfit", swagger_ui_parameters={"validatorUrl": None})
