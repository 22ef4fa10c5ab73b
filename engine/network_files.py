"""Models from network files and documents, within limits, and models as files."""

import gzip
import hashlib
import io
import re
import zlib
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

from engine import json_text
from engine.cost import Cost, afford
from engine.errors import InvalidInput, Notice, TooLarge, abridged, quoted, suggestion
from engine.formats import registry
from engine.formats.assembly import Imported
from engine.formats.document import Graph, GraphDocument
from engine.formats.document_size import whole_size
from engine.formats.draft import BAD_FILE, FileFault, FileLimits
from engine.formats.indented import indented_pieces
from engine.formats.lazy_document import SMALLER_FORMS, lazy_network_document, writing_cost
from engine.formats.reading_cost import afford_bytes
from engine.formats.uncertainty import (
    lazy_posterior_field,
    posterior_cost,
    with_posterior,
)
from engine.formats.usage import Usage
from engine.graph.dag import edges
from engine.lazy_json import joined
from engine.limits import MIB, Limits
from engine.model import Model
from engine.network import Network
from engine.parts import in_parts
from engine.reports.expected_counts import with_expected_counts_marked
from engine.reports.report import Fit, Lineage, Metrics, Report, SavedModel
from engine.shapes import validated
from engine.text import CODE_PAGE, as_text, encoding_of

EXPORT_FORMATS = ("json", *registry.WRITERS)

_MARGIN_BYTES = 12
_GZIP = b"\x1f\x8b"
_JSON = re.compile(rb"(?:\xef\xbb\xbf|\xff\xfe|\xfe\xff)?[\s\0]*+[{\[]")
_XML_ENCODING = re.compile(rb"""(?i)\s*+<\?xml[^>]{0,80}encoding\s*=\s*["']([\w.-]{1,40})""")


def checked_graph(document: GraphDocument, limits: Limits) -> Graph:
    """Refuses what is wrong with a graph whatever the data."""
    graph = Graph(document)
    if len(graph.entries) > limits.max_columns:
        raise InvalidInput(
            "too_many_nodes",
            f"The graph has {len(graph.entries):,} nodes; the limit is {limits.max_columns:,} "
            "(max_columns).",
            option="max_columns",
        )
    for name, entry in graph.entries.items():
        if len(entry.stated_states) > limits.max_states:
            raise InvalidInput(
                "too_many_states",
                f"{quoted(name)} has {len(entry.stated_states):,} states; the limit is "
                f"{limits.max_states:,} (max_states).",
                node=name,
                option="max_states",
            )
    return graph


def read_model(
    content: bytes, limits: Limits, encoding: str | None = None
) -> tuple[Model, SavedModel | None]:
    """From a file of any format, perhaps gzipped, and what else it holds if Python saved it.

    The model's report is that of an import: a file's own figures cannot be checked. It keeps what
    an update, an intervention or `drift` needs of a saved report.
    """
    digest = hashlib.sha256(content).hexdigest()
    if content.startswith(_GZIP):
        content = _unpacked(content, limits.max_json_bytes)
    if not content or content.isspace():
        raise InvalidInput(BAD_FILE, "The file is empty.")
    notices: list[Notice] = []
    if _JSON.match(content):
        format = "json"
        imported, saved = _read_json(json_text.loads(content, limits.max_json_depth), limits)
    else:
        afford_bytes(len(content))
        text, saved = _text(content, encoding, notices), None
        own_limits = FileLimits(limits.max_table_cells, limits.max_states, limits.max_columns)
        del content
        format, imported = registry.recognised(text), registry.read(text, own_limits)
    how, metrics = Fit(method="import"), Metrics(parameters=imported.network.parameter_count)
    if before := saved and saved.report:
        how = _kept_of(before, imported.network)
        metrics.total_rows, metrics.total_weight = before.held_rows, before.held_weight
    report = Report(
        metrics=metrics,
        fit=how,
        lineage=Lineage(imported={"format": format, "sha256": digest}),
        warnings=abridged(notices + imported.notices),
        missing=list(imported.usage.missing),
        target=imported.usage.target,
        training=before.how_trained if before else None,
        reference=before.reference if before else None,
    )
    return Model(imported.network, report, limits), saved


def _kept_of(saved: Report, network: Network) -> Fit:
    """What updates and causal questions go by. The file's nodes may have been changed by hand."""
    before = saved.fit
    kept = Fit(
        method="import", prior=before.prior, estimate=before.estimate, widening=before.widening
    )
    kept.unoriented = saved.unoriented(edges(network.parents)) or None
    if before.pag is not None:
        kept.pag = [own for own in before.pag if len(network.nodes.keys() & own.edge) == 2]
    return kept


def _unpacked(content: bytes, limit: int) -> bytes:
    """It is measured first, so that a small file that unpacks to too much takes no memory."""
    try:
        with gzip.GzipFile(fileobj=io.BytesIO(content)) as file:
            while file.tell() <= limit and file.read(MIB):
                pass
            if (size := file.tell()) <= limit:
                afford(Cost(memory=len(content) + size), "Send a smaller network.")
                file.seek(0)
                return file.read(size)
    except (OSError, EOFError, zlib.error) as error:
        raise InvalidInput(BAD_FILE, f"The gzip file is damaged: {error}.") from None
    message = f"The file unpacks to over {limit:,} bytes (max_json_bytes)."
    raise TooLarge("body_too_large", message, option="max_json_bytes")


def _text(content: bytes, encoding: str | None, notices: list[Notice]) -> str:
    if not encoding and (declared := _XML_ENCODING.match(content)):
        encoding = declared[1].decode()
    stated, encoding = encoding, encoding or encoding_of(content)
    # Hugin, Netica and Weka save in the Windows code page without saying so.
    if not stated and encoding == CODE_PAGE and not content.isascii():
        message = f"The file is not UTF-8 and was read as {encoding}. If its labels look wrong, "
        message += "name its `encoding`."
        notices.append(Notice("encoding_guessed", message, option="encoding"))
    try:
        return as_text(io.BytesIO(content), encoding).read().removeprefix("\ufeff")
    except UnicodeDecodeError as error:
        message = f"The file is not {encoding} text. Save it as UTF-8, or name its `encoding`."
        raise FileFault(content.count(b"\n", 0, error.start) + 1, message) from None
    except (LookupError, ValueError):
        message = f"The file cannot be read in the encoding {quoted(encoding)}. Save it as UTF-8."
        raise FileFault(1, message) from None


def _read_json(found: Any, limits: Limits) -> tuple[Imported, SavedModel | None]:
    if isinstance(found, dict) and {"network", "version"} <= found.keys():
        found = found["network"]  # A whole version, as a service answered it.
    document = validated(GraphDocument, found, "network")
    notices: list[Notice] = []
    network = checked_graph(document, limits).network(limits.max_table_cells, notices)
    if document.posterior is not None:
        network = with_posterior(network, document.posterior, notices)
    saved = document.saved_model and validated(SavedModel, document.saved_model, "`saved_model`")
    if saved:
        network = with_expected_counts_marked(network, saved.report)
    return Imported(network, Usage(document.missing or (), document.target), notices), saved or None


class NetworkFile(NamedTuple):
    """An exported network, ready to be streamed.

    pieces: they are made as they are read, and can be read once.
    """

    pieces: Iterator[bytes]
    media_type: str
    warnings: Sequence[Notice] = ()


def write_model(model: Model, format: str) -> NetworkFile:
    network, usage = model.network, model.report.usage
    if format == "json":
        afford(_indented_cost(network), SMALLER_FORMS)
        document = joined(lazy_network_document(network, usage), lazy_posterior_field(network))
        return NetworkFile(indented_pieces(document), "application/json")
    if format not in registry.WRITERS:
        message = f"There is no export format {quoted(format)}. "
        raise InvalidInput(
            "unknown_format", message + suggestion(format, EXPORT_FORMATS), option="format"
        )
    if network.timing is not None:
        message = (
            f"{quoted(format)} has no place for a dynamic network's time. Export it as `json`."
        )
        raise InvalidInput("dynamic_model", message, option="format")
    write = registry.WRITERS[format]
    exported = write(network, model.name or "network", usage, model.limits.max_table_cells)
    pieces = ("".join(part).encode() for part in in_parts(exported.pieces(), len))
    return NetworkFile(pieces, registry.FORMATS[format].media_type, exported.notices)


def _indented_cost(network: Network) -> Cost:
    margins = _MARGIN_BYTES * whole_size(network).values
    return writing_cost(network).then(posterior_cost(network)) + Cost(2e-9 * margins, 0, margins)
