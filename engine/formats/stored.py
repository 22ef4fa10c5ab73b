"""A network at rest: JSON that reads back to the same bits.

Format 4 is `{"format": 4, "nodes": [...]}`. A node is its public entry with `parents`, and then
either `table` or the public `cpd`. `table` holds `p`, `counts` and `alpha` as flat lists, the
node's state changing fastest and then the last parent's: rows keyed by label would be many
times the size. A node's `uncertainty` is what intervals rest on where its counts do not tell.
`annotations` stands beside `nodes` if there are any.

A dynamic network has `timing` there too. Its nodes may have `lags`, one for each of `parents`, and
`initial`, which holds a `family`, `parents` and parameters as a node does.

Earlier formats are the same with fewer optional fields: 3 added transforms, and 4 time.
"""

import io
from collections.abc import Iterator
from dataclasses import replace

import numpy as np
import orjson

from engine.annotations import Annotations
from engine.cost import Cost, afford, checkpoint
from engine.cpd.base import CPD, Node
from engine.cpd.documents import Json
from engine.cpd.lags import initial_node
from engine.cpd.options import NodeOptions
from engine.cpd.registry import family_of
from engine.cpd.sizes import NUMBER_BYTES, DocumentSize, array_bytes
from engine.formats.document import cpd_document, node_document
from engine.formats.document_size import outline_size
from engine.formats.transform_document import transform_in
from engine.formats.uncertainty import UncertaintyDocument, uncertainty_document, with_uncertainty
from engine.network import Network
from engine.timing.options import Timing
from engine.variables import Variable

FORMAT = 4

TOO_LARGE = "The version is too large to be loaded here. It can still be listed and deleted."

_PIECE_BYTES = 2**18
_NEXT_NODE = b'},{"name":"'
"""No string can hold this, because its quotes would be escaped."""

_NOT_OPTIONS = frozenset(
    {"name", "states", "bins", "family", "parents", "table", "cpd", "uncertainty"}
) | {"ordered", "transform", "mass_of", "lags", "initial"}


def dumps(network: Network) -> bytes:
    afford(_storing_cost(network), "The network is too large to be stored. Use shorter labels.")
    text = io.BytesIO()
    text.write(b'{"format":%d,"nodes":[' % FORMAT)
    for at, (name, node) in enumerate(network.nodes.items()):
        own = {"parents": [p.node for p in node.parents], **_parameters(network.cpds[name])}
        if first := network.initials.get(name):
            own["lags"] = [parent.lag for parent in node.parents]
            own["initial"] = {"family": first.family, "parents": first.parent_names}
            own["initial"] |= _parameters(first)
        text.write(b"," * (at > 0))
        text.write(orjson.dumps(node_document(node) | own, option=orjson.OPT_SERIALIZE_NUMPY))
    text.write(b"]")
    if annotations := network.annotations.model_dump(exclude_defaults=True):
        text.write(b',"annotations":' + orjson.dumps(annotations))
    if network.timing is not None:
        text.write(b',"timing":' + orjson.dumps(network.timing.model_dump(exclude_defaults=True)))
    text.write(b"}")
    return text.getvalue()


def _storing_cost(network: Network) -> Cost:
    """The cost of serialising and storing a network. The database copies the text twice."""
    outline = outline_size(network)
    seconds, text, held, passing = outline.seconds, outline.text, 0, 0.0
    for cpd in network.every_cpd:
        held += array_bytes(cpd)
        if (arrays := cpd.stored_arrays) is None:
            size = cpd.document_size
        else:
            short = sum(int(np.count_nonzero(own == np.round(own, 2))) for own in arrays.values())
            cells = sum(own.size for own in arrays.values())
            size = DocumentSize(5 * short + NUMBER_BYTES * (cells - short), cells / 8)
        seconds, text = seconds + size.seconds, text + size.text
        passing = max(passing, size.as_text.memory)
    return Cost(seconds, held + max(3 * text, text + passing))


def _parameters(cpd: CPD) -> Json:
    own = {"uncertainty": uncertainty_document(cpd)} if cpd.uncertainty else {}
    if (arrays := cpd.stored_arrays) is None:
        return {"cpd": cpd_document(cpd), **own}
    return {"table": {name: array.ravel() for name, array in arrays.items()}, **own}


def least_loading_cost(size: int) -> Cost:
    """A lower bound on `loading_cost`, from the stored size alone."""
    return Cost(1e-8 * size, 4 * size)


def loads(content: bytes) -> Network:
    afford(loading_cost(content), TOO_LARGE, reusable=True)
    stored = _parsed(content)
    if not 1 <= stored["format"] <= FORMAT:
        raise ValueError(f"The stored network has format {stored['format']}: upgrade dagfit.")
    entries = stored["nodes"]
    variables = {entry["name"]: _variable(entry) for entry in entries}
    network = Network.unchecked(_node(entry, variables) for entry in entries)
    if "timing" in stored:
        network = network.timed(Timing(**stored["timing"]))
    return network.annotated(Annotations.model_validate(stored.get("annotations", {})))


def _variable(entry: Json) -> Variable:
    states, cuts = (tuple(entry.get(field, ())) for field in ("states", "bins"))
    more = entry.get("ordered", False), transform_in(entry.get("transform")), entry.get("mass_of")
    return Variable(entry["name"], states, cuts, *more)


def _pieces(content: bytes) -> Iterator[tuple[int, int]]:
    """The start and end of each run of nodes. A comma stands between two runs."""
    start = 0
    while (end := content.find(_NEXT_NODE, start + _PIECE_BYTES) + 1) > 0:
        yield start, end
        start = end + 1
    yield start, len(content)


def loading_cost(content: bytes) -> Cost:
    seconds, kept, passing = 0.0, 0, 0
    for start, end in _pieces(content):
        values, quotes, objects = (content.count(mark, start, end) for mark in (b",", b'"', b"{"))
        nodes, size = content.count(_NEXT_NODE, start, end) + 1, end - start
        seconds += 5e-9 * size + 1e-7 * values + 1e-6 * quotes + 3e-6 * objects + 6e-5 * nodes
        kept += 8 * values + 40 * quotes + 3000 * nodes
        passing = max(passing, 3 * size + 56 * values + 40 * quotes + 700 * objects)
    return Cost(seconds, 2 * len(content) + kept + passing)


def _parsed(content: bytes) -> Json:
    """Parse a few nodes at a time, since numbers take ten times the memory outside arrays."""
    stored: Json = {}
    entries: list[Json] = []
    for start, end in _pieces(content):
        opening, closing = b'{"nodes":[' * (start > 0), b"]}" * (end < len(content))
        try:
            stored |= orjson.loads(b"".join([opening, memoryview(content)[start:end], closing]))
        except orjson.JSONDecodeError:
            return orjson.loads(content)  # A family's own document looks like a list of nodes.
        entries += map(_compacted, stored.pop("nodes", ()))
    return stored | {"nodes": entries}


def _compacted(entry: Json) -> Json:
    checkpoint()
    if "table" in entry:
        entry["table"] = {name: np.array(own, np.float64) for name, own in entry["table"].items()}
    for field in entry.keys() & {"cpd", "uncertainty"}:
        entry[field] = orjson.dumps(entry[field])
    return entry


def _expanded(field: Json | bytes) -> Json:
    return orjson.loads(field) if isinstance(field, bytes) else field


def _node(entry: Json, variables: dict[str, Variable]) -> Node:
    checkpoint()
    variable, parents = variables[entry["name"]], tuple(variables[p] for p in entry["parents"])
    if "lags" in entry:
        parents = tuple(map(Variable.lagged, parents, entry["lags"]))
    options = NodeOptions(**{name: entry[name] for name in entry if name not in _NOT_OPTIONS})
    node = Node(variable, parents, entry["family"], options=options)
    family = family_of(node)
    if stated := options.of_family:
        parsed = {name: value for name, value in family.options_of(node) if name in stated}
        node = replace(node, options=options.model_copy(update=parsed))
    if first := entry.get("initial"):
        own = initial_node(node, first["family"], [variables[p] for p in first["parents"]])
        node = replace(node, initial=_with_cpd(own, first))
    return _with_cpd(node, entry)


def _with_cpd(node: Node, entry: Json) -> Node:
    variable, parents, family = node.variable, node.parents, family_of(node)
    if "table" in entry:
        shape = (-1, variable.size)
        arrays: Json = {
            k: np.asarray(v, np.float64).reshape(shape) for k, v in entry["table"].items()
        }
        cpd = family.cpd_type(variable, parents, **arrays)
    else:
        document = family.cpd_type.document_type().model_validate(_expanded(entry.pop("cpd")))
        cpd = family.cpd_type.from_document(node, document, [])
    if "uncertainty" in entry:
        cpd = with_uncertainty(cpd, UncertaintyDocument(**_expanded(entry.pop("uncertainty"))))
    return node.with_cpd(cpd)
