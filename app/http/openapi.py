"""The OpenAPI document, and its page, which loads nothing from other hosts."""

from typing import Any

from fastapi import FastAPI
from fastapi_swagger import patch_fastapi

from app.http.problems import MEDIA_TYPE, ProblemDocument, ProtocolError, is_inference_protocol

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


def document(app: FastAPI) -> None:
    generate = app.openapi

    def with_problems() -> dict[str, Any]:
        found = generate()
        schemas = found["components"]["schemas"]
        for name in ("HTTPValidationError", "ValidationError"):
            schemas.pop(name, None)
        schemas["Problem"] = ProblemDocument.model_json_schema()
        found["components"]["securitySchemes"] = {"key": _KEY}
        found["security"] = [{"key": []}, {}]
        for path, operations in found["paths"].items():
            failure = _PROTOCOL_ERROR if is_inference_protocol(path) else _PROBLEM
            for operation in operations.values():
                operation["responses"].pop("422", None)
                operation["responses"] |= {"4XX": failure, "5XX": failure}
        return found

    app.openapi = with_problems  # type: ignore[method-assign]
    patch_fastapi(
        app,
        redirect_from_root_to_docs=False,
        title="dagfit",
        swagger_ui_parameters={"validatorUrl": None},
    )
