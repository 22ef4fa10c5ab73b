"""The protocol's REST routes. `app.http.problems` gives their failures its shape."""

from typing import Annotated, Any

from fastapi import APIRouter, Query, Request, Response
from sqlalchemy import select

from app import health
from app.budgets.bodies import BodyIn
from app.budgets.budget import LOCAL, QUESTION, budget
from app.db.tables import VersionRow
from app.http.requests import CheckedRoute
from app.models.loaded import Ref, VersionsIn
from app.oip import body, schemas, signature
from app.oip.infer import infer

routes = APIRouter(prefix="/v2", tags=["inference protocol"], route_class=CheckedRoute)

TargetIn = Annotated[str | None, Query(description="Default: a classifier's own.")]


def _inlined(part: Any, definitions: dict[str, Any]) -> Any:
    """FastAPI lists among its components only the bodies that it parses itself."""
    if isinstance(part, list):
        return [_inlined(each, definitions) for each in part]
    if not isinstance(part, dict):
        return part
    if "$ref" in part:
        return _inlined(definitions[part["$ref"].rpartition("/")[2]], definitions)
    return {name: _inlined(each, definitions) for name, each in part.items() if name != "$defs"}


_SCHEMA = schemas.InferRequest.model_json_schema()
_EXAMPLE = {
    "parameters": {"target": "Intelligence"},
    "inputs": [{"name": "Grade", "shape": [2], "datatype": "BYTES", "data": ["A", None]}],
}
_JSON = {"application/json": {"schema": _inlined(_SCHEMA, _SCHEMA["$defs"]), "example": _EXAMPLE}}
_BINARY = {"application/octet-stream": {"schema": {"type": "string", "format": "binary"}}}
_INFER: dict[str, Any] = {
    "response_model": schemas.InferAnswer,
    "responses": {200: {"content": _BINARY}},
    "openapi_extra": {"requestBody": {"required": True, "content": _JSON | _BINARY}},
}


@routes.get("")
@budget(LOCAL)
async def server_metadata(request: Request) -> schemas.ServerMetadata:
    return schemas.ServerMetadata(version=request.app.version)


@routes.get("/health/live")
@budget(LOCAL)
async def server_live() -> schemas.Live:
    return schemas.Live()


@routes.get("/health/ready")
@budget(LOCAL)
async def server_ready(request: Request) -> schemas.Ready:
    """As `/readyz`."""
    await health.ready(request)
    return schemas.Ready()


@routes.get("/models/{name}/versions/{ref}")
def version_metadata(
    versions: VersionsIn, name: str, ref: Ref, target: TargetIn = None
) -> schemas.ModelMetadata:
    """The tensors of one version."""
    version = versions.get(name, ref)
    variable = version.target(target) if target or version.report.target else None
    return schemas.ModelMetadata(
        name=version.model,
        versions=[str(version.version)],
        inputs=signature.inputs(version, variable),
        outputs=signature.outputs(version, variable),
    )


@routes.get("/models/{name}")
def model_metadata(
    versions: VersionsIn, name: str, target: TargetIn = None
) -> schemas.ModelMetadata:
    """The tensors of the latest version, and the number of every version."""
    metadata = version_metadata(versions, name, "latest", target)
    with versions.store.database.reading() as session:
        numbers = select(VersionRow.number).filter_by(model=name).order_by(VersionRow.number)
        metadata.versions = list(map(str, session.scalars(numbers)))
    return metadata


@routes.get("/models/{name}/versions/{ref}/ready")
def version_ready(versions: VersionsIn, name: str, ref: Ref) -> schemas.ModelReady:
    """Loads the version. One that does not exist is a 404."""
    return schemas.ModelReady(name=versions.get(name, ref).model)


@routes.get("/models/{name}/ready")
def model_ready(versions: VersionsIn, name: str) -> schemas.ModelReady:
    return version_ready(versions, name, "latest")


@routes.post("/models/{name}/versions/{ref}/infer", **_INFER)
@budget(QUESTION)
def version_infer(
    request: Request,
    versions: VersionsIn,
    name: str,
    ref: Ref,
    sent: BodyIn,
    target: TargetIn = None,
) -> Response:
    """Classifies rows, which come as one tensor for each column."""
    version, store = versions.get(name, ref), versions.store
    with body.read(sent, request.headers, store.settings) as (asked, binary):
        return infer(store, version, asked, binary, target)


@routes.post("/models/{name}/infer", **_INFER)
@budget(QUESTION)
def model_infer(
    request: Request, versions: VersionsIn, name: str, sent: BodyIn, target: TargetIn = None
) -> Response:
    """Classifies rows with the latest version."""
    return version_infer(request, versions, name, "latest", sent, target)
