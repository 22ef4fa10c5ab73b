import hashlib
from typing import Annotated, Any, Literal

from fastapi import Query, Request, Response

from app.budgets.budget import DOCUMENT, FIELDS, NETWORK_FILE, READING, budget
from app.db.pages import Page
from app.http.answers import (
    CSV_TOO,
    CsvIn,
    CsvWriter,
    EscapeFormulas,
    json_answer,
    spooled,
    streamed,
    warning_header,
)
from app.http.etags import UNCHANGED_TOO, tagged
from app.http.requests import StoreIn, file_body, router
from app.http.retries import RetryIn
from app.http.uploads import UploadIn
from app.models import aliases, deleting, documents, notes, parameter_table, publishing, summaries
from app.models.diff import Diff, diff, graph_side, side
from app.models.loaded import VERSION, Loaded, Ref, VersionsIn
from app.models.schemas import (
    Alias,
    AliasChange,
    AliasTarget,
    HistoryListing,
    Influences,
    ModelFilter,
    ModelSummary,
    Name,
    NodeCpd,
    NotesChange,
    Version,
    VersionFilter,
    VersionSummary,
)
from engine.errors import InvalidInput
from engine.formats.document import GraphDocument
from engine.formats.registry import FORMATS
from engine.model import Model
from engine.network_files import EXPORT_FORMATS, read_model, write_model

routes = router("models")

_COIN = {"name": "Coin", "cpd": {"rows": [{"given": {}, "p": {"heads": 0.5, "tails": 0.5}}]}}
_NETWORK = {"schema": {"$ref": "#/components/schemas/GraphDocument"}, "example": {"nodes": [_COIN]}}
_FILE = file_body(
    "A network as JSON, BIF, XMLBIF, XDSL, NET, DNE, DSC or UAI, perhaps gzipped.",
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
def list_models(store: StoreIn, wanted: Annotated[ModelFilter, Query()]) -> Page[ModelSummary]:
    return summaries.models(store, wanted)


@routes.get("/models/{name}")
def get_model(store: StoreIn, name: str) -> ModelSummary:
    return summaries.model(store, name)


@routes.patch("/models/{name}")
@budget(DOCUMENT)
def describe_model(store: StoreIn, name: str, change: NotesChange) -> ModelSummary:
    """Set its description or its tags."""
    notes.describe_model(store, name, change)
    return summaries.model(store, name)


@routes.delete("/models/{name}", status_code=204)
def delete_model(
    request: Request,
    store: StoreIn,
    name: str,
    force: Annotated[bool, Query(description="Delete its aliases too.")] = False,
) -> None:
    """With all its versions, whose numbers are not given again. Aliases or live jobs are a 409."""
    deleting.delete_model(store, name, force, request.state.caller.key)


@routes.get("/models/{name}/versions")
def list_versions(
    store: StoreIn, name: str, wanted: Annotated[VersionFilter, Query()]
) -> Page[VersionSummary]:
    return summaries.versions(store, name, wanted)


@routes.post(
    "/models/{name}/versions", status_code=201, response_model=Version, openapi_extra=_FILE
)
@budget(NETWORK_FILE)
def import_network(
    upload: UploadIn,
    versions: VersionsIn,
    name: Name,
    retry: RetryIn,
    encoding: Annotated[
        str | None, Query(description="Of a file that is not JSON. Default: from the content.")
    ] = None,
    cpds: Cpds = True,
) -> Response:
    """Store a network as the model's next version. The format is recognised from the content."""

    def content() -> bytes:
        upload.file.seek(0)
        return upload.file.read()

    def imported() -> Model:
        return read_model(content(), versions.store.settings.limits, encoding)[0]

    def fingerprint() -> list[str | None]:
        return [hashlib.sha256(content()).hexdigest(), encoding]

    database = versions.store.database
    number = publishing.publish_once(database, name, imported, retry, fingerprint, cpds)
    return publishing.created(versions, name, number, cpds, routes.prefix)


def _tagged(request: Request, version: Loaded, *more: object) -> dict[str, str]:
    return tagged(request, version.version, version.created_at.timestamp(), *more)


@routes.get(VERSION, response_model=Version, responses=UNCHANGED_TOO)
@budget(READING)
def get_version(
    request: Request,
    versions: VersionsIn,
    name: str,
    ref: Ref,
    cpds: Cpds = True,
) -> Response:
    version = versions.get(name, ref)
    noted = notes.of_version(versions.store, name, version.version)
    headers = _tagged(request, version, noted.description, noted.tags)
    return json_answer(documents.of_version(version, cpds, noted), headers=headers)


@routes.patch(VERSION)
@budget(DOCUMENT)
def describe_version(store: StoreIn, name: str, ref: Ref, change: NotesChange) -> VersionSummary:
    """Set its description or its tags. It stays the same version."""
    return summaries.version(store, name, notes.describe_version(store, name, ref, change))


@routes.delete(VERSION, status_code=204)
def delete_version(store: StoreIn, name: str, ref: Ref) -> None:
    """Its number is never given again. A version that has an alias is a 409."""
    deleting.delete_version(store, name, ref)


@routes.get(
    VERSION + "/cpds",
    response_model=list[parameter_table.Parameter],
    responses=CSV_TOO | UNCHANGED_TOO,
)
@budget(READING)
def list_parameters(
    request: Request,
    versions: VersionsIn,
    name: str,
    ref: Ref,
    accepted: CsvIn,
    format: Annotated[
        Literal["json", "csv"] | None, Query(description="For clients that cannot set `Accept`.")
    ] = None,
    escape_formulas: EscapeFormulas = True,
) -> Response:
    """Every CPD as one flat table, with a row for each parameter."""
    version = versions.get(name, ref)
    as_csv = format == "csv" if format else accepted is not None
    headers = version.headers | _tagged(request, version, as_csv)
    if as_csv:
        return CsvWriter(escape_formulas).answer(parameter_table.as_tables(version), headers)
    return streamed(parameter_table.as_json(version), headers, "application/json")


@routes.get(VERSION + "/edges", response_model=Influences, responses=UNCHANGED_TOO)
@budget(READING)
def list_edges(request: Request, versions: VersionsIn, name: str, ref: Ref) -> Response:
    """Each edge's influence on its child, however the network was made."""
    version = versions.get(name, ref)
    headers = _tagged(request, version)
    return json_answer(documents.ranked_edges(version), headers=headers)


@routes.get(VERSION + "/cpds/{node:path}", response_model=NodeCpd, responses=UNCHANGED_TOO)
@budget(READING)
def get_cpd(request: Request, versions: VersionsIn, name: str, ref: Ref, node: str) -> Response:
    version = versions.get(name, ref)
    variable = version.node_in_path(node)
    headers = _tagged(request, version)
    return json_answer(documents.of_node(version, variable), headers=headers)


@routes.get(VERSION + "/export", response_model=GraphDocument, responses=_EXPORTED | UNCHANGED_TOO)
@budget(READING)
def export_network(
    request: Request,
    versions: VersionsIn,
    name: str,
    ref: Ref,
    format: Annotated[str, Query(description=f"{', '.join(EXPORT_FORMATS)}.")] = "json",
) -> Response:
    """The network alone, as a file. Its comments hold the warnings that the header names."""
    version = versions.get(name, ref)
    headers = version.headers | _tagged(request, version)
    pieces, media_type, warnings = write_model(version, format)
    saved = {"Content-Disposition": f'attachment; filename="{name}-{version.version}.{format}"'}
    return spooled(pieces, 200, headers | saved | warning_header(warnings), media_type)


@routes.put("/models/{name}/aliases/{alias}")
@budget(FIELDS)
def set_alias(
    request: Request, store: StoreIn, name: str, alias: Name, target: AliasTarget
) -> Alias:
    """Make or move an alias. Production clients should ask for one, not for `latest`."""
    expected = target.expected if "expected" in target.model_fields_set else ...
    return aliases.point(store, name, alias, target.version, expected, request.state.caller.key)


@routes.delete("/models/{name}/aliases/{alias}", status_code=204)
def delete_alias(
    request: Request,
    store: StoreIn,
    name: str,
    alias: str,
    expected: Annotated[
        int | None, Query(ge=1, description="The version that it must point to, or else a 409.")
    ] = None,
) -> None:
    aliases.remove(store, name, alias, expected or ..., request.state.caller.key)


@routes.get("/models/{name}/aliases/{alias}/history")
def list_alias_changes(
    store: StoreIn, name: str, alias: str, paging: Annotated[HistoryListing, Query()]
) -> Page[AliasChange]:
    """Who changed the alias, and when. It outlives the alias, its versions and its model."""
    return aliases.history(store, name, alias, paging)


@routes.get("/models/{name}/diff", response_model=Diff)
@budget(READING)
def diff_versions(
    versions: VersionsIn,
    name: str,
    old: Annotated[str | None, Query(alias="from")] = None,
    to: str = "latest",
    graph: Annotated[
        str | None, Query(description="A stored graph's id, for the side that is not given.")
    ] = None,
) -> Response:
    """From one version to another, from a `graph` to `to`, or from `from` to a `graph`."""
    if (old is None and graph is None) or (old and graph and to != "latest"):
        message = "Give `from`, or else `graph` with one of `from` and `to`."
        raise InvalidInput("invalid_request", message, option="from")
    if graph is None:
        before, after = side(versions, name, old or ""), side(versions, name, to)
    elif old is None:
        after, before = side(versions, name, to), graph_side(versions.store, graph)
    else:
        before, after = side(versions, name, old), graph_side(versions.store, graph)
    return json_answer(diff(name, before, after))
