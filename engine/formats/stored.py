"""A network at rest: JSON that reads back to the same bits.

Format 1 is `{"format": 1, "nodes": [...]}`. A node is its public entry with `parents`, and then
either `table` or the public `cpd`. `table` holds `p`, `counts` and `alpha` as flat lists, the
node's state changing fastest and then the last parent's: rows keyed by label would be many
times the size.
"""

import numpy as np
import orjson
from pydantic import TypeAdapter

from engine.cpd.base import CPD, Node
from engine.cpd.documents import Json
from engine.cpd.options import NodeOptions
from engine.cpd.registry import FAMILIES, AnyCpdDocument
from engine.cpd.table import Table
from engine.formats.document import cpd_document, node_document
from engine.network import Network
from engine.variables import Variable

FORMAT = 1

_CPD: TypeAdapter[AnyCpdDocument] = TypeAdapter(AnyCpdDocument)


def dumps(network: Network) -> bytes:
    nodes = [
        {**node_document(node), "parents": node.parent_names, **_parameters(network.cpds[name])}
        for name, node in network.nodes.items()
    ]
    return orjson.dumps({"format": FORMAT, "nodes": nodes}, option=orjson.OPT_SERIALIZE_NUMPY)


def _parameters(cpd: CPD) -> Json:
    if not isinstance(cpd, Table):
        return {"cpd": cpd_document(cpd)}
    arrays = {"p": cpd.p, "counts": cpd.counts, "alpha": cpd.alpha}
    return {"table": {name: array.ravel() for name, array in arrays.items() if array is not None}}


def loads(content: bytes) -> Network:
    stored = orjson.loads(content)
    if stored["format"] != FORMAT:
        raise ValueError(f"The stored network has format {stored['format']}: upgrade dagfit.")
    entries = stored["nodes"]
    variables = {
        e["name"]: Variable(e["name"], tuple(e.get("states", ())), tuple(e.get("bins", ())))
        for e in entries
    }
    return Network(_node(entry, variables) for entry in entries)


def _node(entry: Json, variables: dict[str, Variable]) -> Node:
    variable, parents = variables[entry["name"]], tuple(variables[p] for p in entry["parents"])
    options = NodeOptions(
        **{name: entry[name] for name in NodeOptions.model_fields if name in entry}
    )
    node = Node(variable, parents, entry["family"], options=options)
    if "table" in entry:
        shape = (-1, variable.size)
        arrays = {k: np.array(v, np.float64).reshape(shape) for k, v in entry["table"].items()}
        return node.with_cpd(Table(variable, parents, **arrays))
    document = _CPD.validate_python(entry["cpd"])
    return node.with_cpd(FAMILIES[node.family].cpd_type.from_document(node, document, []))
