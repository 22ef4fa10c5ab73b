from typing import Annotated, Any

from fastapi import Query, Request, Response
from fastapi.concurrency import run_in_threadpool

from app.db.pages import Page, Paging
from app.errors import NotFound
from app.http.answers import json_answer, warning_header
from app.http.requests import StoreIn, file_body, router
from app.http.uploads import uploaded
from app.models import files, service
from app.models.diff import diff
from app.models.loaded import VERSION, Loaded, Ref, VersionsIn
from app.models.schemas import (
    Alias,
    AliasTarget,
    Diff,
    Model,
    Name,
    NodeCpd,
    Version,
    VersionSummary,
)
from engine.errors import quoted, suggestion
from engine.formats.document import GraphDocument, cpd_document, network_document
from engine.formats.registry import FORMATS

routes = router("models")

_COIN = {"name": "Coin", "cpd": {"rows": [{"given": {}, "p": {"heads": 0.5, "tails": 0.5}}]}}
_NETWORK = {"schema": {"$ref": "#/components/schemas/GraphDocument"}, "example": {"nodes": [_COIN]}}
_FILE = file_body(
    "A network as JSON, BIF, XMLBIF, XDSL, NET, DNE or UAI, perhaps gzipped.",
    {"application/json": _NETWORK},
)
_TEXT = {"schema": {"type": "string"}}
_EXPORTED: dict[int | str, dict[str, Any]] = {
    200: {
        "content": {format.media_type: _TEXT for format in FORMATS.values()},
        "headers": {"Dagfit-Warnings": {"description": "The codes of the warnings."} | _TEXT},
    }
}
Cpds = Annotated[bool, Query(description="False leaves out the nodes' `cpd`.")]


@routes.get("/models")
def list_models(store: StoreIn, paging: Annotated[Paging, Query()]) -> Page[Model]:
    return service.page(store, paging)


@routes.get("/models/{name}")
def get_model(store: StoreIn, name: str) -> Model:
    return service.get(store, name)


@routes.get("/models/{name}/versions")
def list_versions(
    store: StoreIn, name: str, paging: Annotated[Paging, Query()]
) -> Page[VersionSummary]:
    return service.versions(store, name, paging)


@routes.post(
    "/models/{name}/versions", status_code=201, response_model=Version, openapi_extra=_FILE
)
async def import_network(
    request: Request,
    versions: VersionsIn,
    name: Name,
    encoding: Annotated[
        str | None, Query(description="Of a file that is not JSON. Default: from the content.")
    ] = None,
    cpds: Cpds = True,
) -> Response:
    """Store a network as the model's next version. The format is recognised from the content."""

    def store(content: bytes) -> Response:
        number = files.import_network(versions.store, name, content, encoding)
        answer = _whole(versions.get(name, number), 201, cpds)
        answer.headers["Location"] = routes.prefix + VERSION.format(name=name, ref=number)
        return answer

    async with uploaded(request, versions.store, "max_json_bytes") as upload:
        return await run_in_threadpool(lambda: store(upload.file.read()))


def _whole(version: Loaded, status: int = 200, cpds: bool = True) -> Response:
    network = network_document(version.network, version.report.missing, cpds)
    report = version.report.model_dump(exclude={"missing"})
    own = {"created_at": version.created_at, "network": network}
    return json_answer(version.served | own | report, status)


@routes.get(VERSION, response_model=Version)
def get_version(
    versions: VersionsIn,
    name: str,
    ref: Ref,
    cpds: Cpds = True,
) -> Response:
    return _whole(versions.get(name, ref), cpds=cpds)


@routes.delete(VERSION, status_code=204)
def delete_version(store: StoreIn, name: str, ref: Ref) -> None:
    """Its number is never given again. A version that has an alias is a 409."""
    service.delete_version(store, name, ref)


@routes.get(VERSION + "/cpds/{node:path}", response_model=NodeCpd)
def get_cpd(versions: VersionsIn, name: str, ref: Ref, node: str) -> Response:
    version = versions.get(name, ref)
    if (variable := version.find(node)) is None:
        message = f"There is no node {quoted(node)}. {suggestion(node, version.network.nodes)}"
        raise NotFound("unknown_node", message)
    own = {"node": variable.name, "states": variable.states or None}
    return json_answer(version.served | own | cpd_document(version.network.cpds[variable.name]))


@routes.get(VERSION + "/export", response_model=GraphDocument, responses=_EXPORTED)
def export_network(
    versions: VersionsIn,
    name: str,
    ref: Ref,
    format: Annotated[str, Query(description=f"{', '.join(files.EXPORT_FORMATS)}.")] = "json",
) -> Response:
    """The network alone, as a file. Its comments hold the warnings that the header names."""
    version = versions.get(name, ref)
    content, media_type, warnings = files.export_network(version, format, versions.store.settings)
    saved = {"Content-Disposition": f'attachment; filename="{name}-{version.version}.{format}"'}
    return Response(content, 200, version.headers | saved | warning_header(warnings), media_type)


@routes.put("/models/{name}/aliases/{alias}")
def set_alias(store: StoreIn, name: str, alias: Name, target: AliasTarget) -> Alias:
    """Make or move an alias. Production clients should ask for one, not for `latest`."""
    return service.set_alias(store, name, alias, target.version)


@routes.delete("/models/{name}/aliases/{alias}", status_code=204)
def delete_alias(store: StoreIn, name: str, alias: str) -> None:
    service.delete_alias(store, name, alias)


@routes.get("/models/{name}/diff")
def diff_versions(
    versions: VersionsIn, name: str, old: Annotated[str, Query(alias="from")], to: str = "latest"
) -> Diff:
    return diff(versions.get(name, old), versions.get(name, to))
