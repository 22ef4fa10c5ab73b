"""A network at rest: JSON that reads back to the same bits.

Format 2 is `{"format": 2, "nodes": [...]}`. A node is its public entry with `parents`, and then
either `table` or the public `cpd`. `table` holds `p`, `counts` and `alpha` as flat lists, the
node's state changing fastest and then the last parent's: rows keyed by label would be many
times the size. A node's `uncertainty` is what intervals rest on where its counts do not tell.
`annotations` stands beside `nodes` if there are any.

Format 1 is the same, with fewer optional fields.
"""

from dataclasses import replace

import numpy as np
import orjson

from engine.annotations import Annotations
from engine.cpd.base import CPD, Node
from engine.cpd.documents import Json
from engine.cpd.options import NodeOptions
from engine.cpd.registry import family_of
from engine.formats.document import cpd_document, node_document
from engine.formats.uncertainty import UncertaintyDocument, uncertainty_document, with_uncertainty
from engine.network import Network
from engine.variables import Variable

FORMAT = 2

_NOT_OPTIONS = frozenset(
    {"name", "states", "bins", "family", "parents", "table", "cpd", "uncertainty"}
)


def dumps(network: Network) -> bytes:
    nodes = [
        {**node_document(node), "parents": node.parent_names, **_parameters(network.cpds[name])}
        for name, node in network.nodes.items()
    ]
    stored = {"format": FORMAT, "nodes": nodes}
    if annotations := network.annotations.model_dump(exclude_defaults=True):
        stored["annotations"] = annotations
    return orjson.dumps(stored, option=orjson.OPT_SERIALIZE_NUMPY)


def _parameters(cpd: CPD) -> Json:
    own = {"uncertainty": uncertainty_document(cpd)} if cpd.uncertainty else {}
    if (arrays := cpd.stored_arrays) is None:
        return {"cpd": cpd_document(cpd), **own}
    return {"table": {name: array.ravel() for name, array in arrays.items()}, **own}


def loads(content: bytes) -> Network:
    stored = orjson.loads(content)
    if not 1 <= stored["format"] <= FORMAT:
        raise ValueError(f"The stored network has format {stored['format']}: upgrade dagfit.")
    entries = stored["nodes"]
    variables = {
        e["name"]: Variable(e["name"], tuple(e.get("states", ())), tuple(e.get("bins", ())))
        for e in entries
    }
    network = Network.unchecked(_node(entry, variables) for entry in entries)
    return network.annotated(Annotations.model_validate(stored.get("annotations", {})))


def _node(entry: Json, variables: dict[str, Variable]) -> Node:
    variable, parents = variables[entry["name"]], tuple(variables[p] for p in entry["parents"])
    options = NodeOptions(**{name: entry[name] for name in entry if name not in _NOT_OPTIONS})
    node = Node(variable, parents, entry["family"], options=options)
    family = family_of(node)
    if stated := options.of_family:
        parsed = {name: value for name, value in family.options_of(node) if name in stated}
        node = replace(node, options=options.model_copy(update=parsed))
    if "table" in entry:
        shape = (-1, variable.size)
        arrays: Json = {
            k: np.array(v, np.float64).reshape(shape) for k, v in entry["table"].items()
        }
        cpd = family.cpd_type(variable, parents, **arrays)
    else:
        document = family.cpd_type.document_type().model_validate(entry["cpd"])
        cpd = family.cpd_type.from_document(node, document, [])
    if "uncertainty" in entry:
        cpd = with_uncertainty(cpd, UncertaintyDocument(**entry["uncertainty"]))
    return node.with_cpd(cpd)
