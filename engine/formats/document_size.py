"""How large a network's JSON form is, without making it."""

from engine.annotations import Described, stated
from engine.cost import checkpoint
from engine.cpd.base import Node
from engine.cpd.sizes import NUMBER_BYTES, DocumentSize, label_bytes
from engine.json_text import dumps
from engine.network import Network

_VALUES_OF_AN_ENTRY = 60
"""It has fewer, but they are slow to gather."""


def entry_size(network: Network, node: Node) -> DocumentSize:
    """The size of a node's entry, without its `cpd`."""
    variable = node.variable
    numbers = sum(map(len, node.options.within_bins or ()))
    if transform := variable.transform:
        numbers += 10 + 2 * len(transform.values) + len(transform.heaps) + len(transform.masses)
    text = 40 + label_bytes([variable]) + NUMBER_BYTES * (len(variable.cuts) + numbers)
    own = DocumentSize(text, _VALUES_OF_AN_ENTRY + (variable.size + numbers) / 10)
    return own + _annotation_size(network.annotations.of(node.name))


def outline_size(network: Network) -> DocumentSize:
    """The size of a network's document, without its CPDs."""
    total = _annotation_size(network.annotations.network)
    for node in network.nodes.values():
        checkpoint()
        names = sum(own.name_bytes + node.variable.name_bytes + 4 for own in node.parents)
        total += entry_size(network, node) + DocumentSize(names, 5 * len(node.parents))
    return total


def whole_size(network: Network, cpds: bool = True) -> DocumentSize:
    sizes = (cpd.document_size for cpd in network.every_cpd if cpds)
    return sum(sizes, outline_size(network))


def _annotation_size(annotation: Described) -> DocumentSize:
    if not (fields := stated(annotation)):
        return DocumentSize()
    text = dumps(fields)
    return DocumentSize(len(text), _VALUES_OF_AN_ENTRY + 2 * text.count(b'":'))
