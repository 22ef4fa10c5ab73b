"""Networks as files: import and export."""

import codecs
import gzip
import hashlib
import io
import re
import zlib
from collections.abc import Sequence
from functools import partial
from typing import NamedTuple

import chardet
import orjson
from pydantic import ValidationError

from app.db.retries import NO_RETRY, Retry
from app.db.store import Store
from app.graphs.service import checked
from app.http.problems import invalid
from app.http.requests import parsed
from app.models import service
from app.models.loaded import Loaded
from app.models.schemas import Fit, Lineage, Metrics, Report
from app.settings import Settings
from engine.errors import InvalidInput, Notice, TooLarge, abridged, quoted, suggestion
from engine.formats import registry, stored
from engine.formats.assembly import Imported
from engine.formats.document import GraphDocument, network_document
from engine.formats.draft import BAD_FILE, FileFault, FileLimits
from engine.formats.usage import Usage

EXPORT_FORMATS = ("json", *registry.WRITERS)

_GZIP = b"\x1f\x8b"
_JSON = re.compile(rb"(?:\xef\xbb\xbf|\xff\xfe|\xfe\xff)?[\s\0]*+[{\[]")
_XML_ENCODING = re.compile(rb"""\s*+<\?xml[^>]{0,80}encoding\s*=\s*["']([\w.-]{1,40})""")
_CODE_PAGE = "cp1252"
_ENCODINGS = ["ascii", "utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", _CODE_PAGE]


def import_network(
    store: Store, name: str, content: bytes, encoding: str | None = None, retry: Retry = NO_RETRY
) -> int:
    def made_before(number: str) -> int:
        with store.database.reading() as session:
            return service.resolve(session, name, number)

    digest = hashlib.sha256(content).hexdigest()
    make = partial(_import, store, name, content, encoding, digest)
    return retry.once(store.database, lambda: [digest, encoding], make, made_before)


def _import(
    store: Store, name: str, content: bytes, encoding: str | None, digest: str, retry: Retry
) -> int:
    settings = store.settings
    if content.startswith(_GZIP):
        content = _unpacked(content, settings.max_json_bytes)
    if not content.strip():
        raise InvalidInput(BAD_FILE, "The file is empty.")
    notices: list[Notice] = []
    if _JSON.match(content):
        format = "json"
        imported = _read_json(content, settings)
    else:
        text = _text(content, encoding or _encoding(content, notices))
        limits = FileLimits(settings.max_table_cells, settings.max_states, settings.max_columns)
        format, imported = registry.recognised(text), registry.read(text, limits)
    report = Report(
        metrics=Metrics(parameters=imported.network.parameter_count),
        fit=Fit(method="import"),
        lineage=Lineage(imported={"format": format, "sha256": digest}),
        warnings=abridged(notices + imported.notices),
        missing=list(imported.usage.missing),
        target=imported.usage.target,
    )
    packed = stored.dumps(imported.network)
    with store.database.writing() as session:
        number = service.publish(session, name, packed, report).number
        retry.record(session, str(number))
    return number


def _unpacked(content: bytes, limit: int) -> bytes:
    try:
        unpacked = gzip.GzipFile(fileobj=io.BytesIO(content)).read(limit + 1)
    except (OSError, EOFError, zlib.error) as error:
        raise InvalidInput(BAD_FILE, f"The gzip file is damaged: {error}.") from None
    if len(unpacked) > limit:
        raise TooLarge(
            "body_too_large", f"The file unpacks to over {limit:,} bytes (max_json_bytes)."
        )
    return unpacked


def _encoding(content: bytes, notices: list[Notice]) -> str:
    """Hugin, Netica and Weka save in the Windows code page without saying so."""
    if declared := _XML_ENCODING.match(content):
        return declared[1].decode()
    found = chardet.detect(
        content,
        max_bytes=len(content),
        include_encodings=_ENCODINGS,
        no_match_encoding="utf-8",
    )
    name = codecs.lookup(found["encoding"] or "utf-8").name
    if name == _CODE_PAGE and not content.isascii():
        message = f"The file is not UTF-8 and was read as {name}. If its labels look wrong, name "
        notices.append(Notice("encoding_guessed", message + "its `encoding`."))
    return name


def _text(content: bytes, encoding: str) -> str:
    try:
        text = io.TextIOWrapper(io.BytesIO(content), encoding).read()
    except UnicodeDecodeError as error:
        message = f"The file is not {encoding} text. Save it as UTF-8, or name its `encoding`."
        raise FileFault(content.count(b"\n", 0, error.start) + 1, message) from None
    except (LookupError, ValueError):
        message = f"The file cannot be read in the encoding {quoted(encoding)}. Save it as UTF-8."
        raise FileFault(1, message) from None
    return text.removeprefix("\ufeff")


def _read_json(content: bytes, settings: Settings) -> Imported:
    found = parsed(content, settings.max_json_depth)
    if isinstance(found, dict) and {"network", "version"} <= found.keys():
        found = found["network"]  # A whole version, as another service answered it.
    try:
        document = GraphDocument.model_validate(found)
    except ValidationError as error:
        raise invalid(error, "network") from None
    notices: list[Notice] = []
    network = checked(document, settings).network(settings.max_table_cells, notices)
    if document.target is not None and not network.nodes[document.target].variable.discrete:
        message = f"`target` is {quoted(document.target)}, which is continuous and has no classes."
        raise InvalidInput("invalid_node", message)
    return Imported(network, Usage(document.missing or (), document.target), notices)


class File(NamedTuple):
    content: bytes
    media_type: str
    warnings: Sequence[Notice] = ()


def export_network(version: Loaded, format: str, settings: Settings) -> File:
    network, usage = version.network, version.report.usage
    if format == "json":
        content = orjson.dumps(network_document(network, usage), option=orjson.OPT_INDENT_2)
        return File(content, "application/json")
    if format not in registry.WRITERS:
        message = f"There is no export format {quoted(format)}. "
        raise InvalidInput("unknown_format", message + suggestion(format, EXPORT_FORMATS))
    write = registry.WRITERS[format]
    text, notices = write(network, version.model, usage, settings.max_table_cells)
    return File(text.encode(), registry.FORMATS[format].media_type, notices)
