"""Networks as files: import and export."""

import gzip
import hashlib
import io
import json
import re
import zlib
from collections.abc import Callable
from typing import NamedTuple

import orjson
from pydantic import ValidationError

from app.db.store import Store
from app.errors import TooLarge
from app.graphs.service import checked
from app.http.problems import invalid
from app.http.requests import parsed
from app.models import service
from app.models.loaded import Loaded
from app.models.schemas import Fit, Lineage, Metrics, Report
from app.settings import Settings
from engine.errors import InvalidInput, Notice, abridged, quoted, suggestion
from engine.formats import bif, stored
from engine.formats.document import GraphDocument, network_document
from engine.network import Network

_GZIP = b"\x1f\x8b"


class Read(NamedTuple):
    network: Network
    missing: list[str]


def _read_json(content: bytes, settings: Settings, notices: list[Notice]) -> Read:
    found = parsed(content)
    if isinstance(found, dict) and {"network", "version"} <= found.keys():
        found = found["network"]  # A whole version, as another service answered it.
    try:
        document = GraphDocument.model_validate(found)
    except ValidationError as error:
        raise invalid(error, "network") from None
    network = checked(document, settings).network(settings.max_table_cells, notices)
    return Read(network, document.missing or [])


def _read_bif(content: bytes, settings: Settings, notices: list[Notice]) -> Read:
    try:
        text = content.decode(json.detect_encoding(content))
    except UnicodeDecodeError as error:
        line = content.count(b"\n", 0, error.start) + 1
        message = f"Line {line} of the file is not {error.encoding} text. Save the file as UTF-8."
        raise InvalidInput("bad_network_file", message) from None
    return Read(bif.read(text, settings.max_table_cells, notices), [])


class Format(NamedTuple):
    """sign: what the start of such a file holds."""

    sign: re.Pattern[bytes]
    read: Callable[[bytes, Settings, list[Notice]], Read]


READERS = {
    "json": Format(re.compile(rb"\A(?:\xef\xbb\xbf|\xff\xfe|\xfe\xff)?\s*[{\[]"), _read_json),
    "bif": Format(re.compile(rb"\b(?:network|variable|probability)\b[^<>{}]{0,500}\{"), _read_bif),
}


def import_network(store: Store, name: str, content: bytes) -> int:
    digest = hashlib.sha256(content).hexdigest()
    if content.startswith(_GZIP):
        content = _unpacked(content, store.settings.max_json_bytes)
    start = content[: 2**16].replace(b"\0", b"")
    format = next((name for name, kind in READERS.items() if kind.sign.search(start)), None)
    if format is None:
        what = "is not a network in JSON or BIF" if content.strip() else "is empty"
        raise InvalidInput("bad_network_file", f"The file {what}.")
    notices: list[Notice] = []
    network, missing = READERS[format].read(content, store.settings, notices)
    report = Report(
        metrics=Metrics(parameters=network.parameter_count),
        fit=Fit(method="import"),
        lineage=Lineage(imported={"format": format, "sha256": digest}),
        warnings=abridged(notices),
        missing=missing,
    )
    packed = stored.dumps(network)
    with store.database.writing() as session:
        return service.publish(session, name, packed, report).number


def _unpacked(content: bytes, limit: int) -> bytes:
    try:
        unpacked = gzip.GzipFile(fileobj=io.BytesIO(content)).read(limit + 1)
    except (OSError, EOFError, zlib.error) as error:
        raise InvalidInput("bad_network_file", f"The gzip file is damaged: {error}.") from None
    if len(unpacked) > limit:
        raise TooLarge(
            "body_too_large", f"The file unpacks to over {limit:,} bytes (max_json_bytes)."
        )
    return unpacked


class Exported(NamedTuple):
    content: bytes
    media_type: str
    suffix: str


def _write_json(version: Loaded) -> Exported:
    document = network_document(version.network, version.report.missing)
    return Exported(orjson.dumps(document, option=orjson.OPT_INDENT_2), "application/json", "json")


WRITERS = {"json": _write_json}


def export_network(version: Loaded, format: str) -> Exported:
    if format not in WRITERS:
        message = f"There is no export format {quoted(format)}. {suggestion(format, WRITERS)}"
        raise InvalidInput("unknown_format", message)
    return WRITERS[format](version)
