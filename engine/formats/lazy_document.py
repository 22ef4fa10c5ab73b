"""A network's JSON form part by part, in flat memory however many rows its tables have."""

from collections.abc import Iterator
from itertools import groupby

from engine.annotations import stated
from engine.cost import Cost
from engine.cpd.base import CPD, Node
from engine.cpd.documents import Json
from engine.formats.document import FORMAT, cpd_fields, dynamic_fields, node_entry, usage_fields
from engine.formats.document_size import entry_size, outline_size
from engine.formats.usage import Usage
from engine.lazy_json import LazyArray, LazyObject, joined
from engine.network import Network
from engine.parts import PART_BYTES, edge_bytes, in_parts

SMALLER_FORMS = (
    "`cpds=false` leaves out the CPDs, and an export as `xmlbif` or `uai` does not repeat the "
    "labels in each row."
)

_WORKING_BYTES = 16 * PART_BYTES


def lazy_cpd_document(cpd: CPD) -> LazyObject:
    return joined({"family": cpd.family, "parents": list(cpd.parent_names)}, cpd.lazy_document())


def lazy_network_document(network: Network, usage: Usage, cpds: bool = True) -> LazyObject:
    """The same JSON as `network_document`, generated part by part."""
    edges = ((parent, child) for child, its in network.parents.items() for parent in its)
    return joined(
        {"format_version": FORMAT, **stated(network.annotations.network)},
        {"nodes": LazyArray(_nodes(network, cpds))},
        {"edges": LazyArray([*map(list, part)] for part in in_parts(edges, edge_bytes))},
        dynamic_fields(network),
        usage_fields(usage),
    )


def _nodes(network: Network, cpds: bool) -> Iterator[list[Json] | LazyObject]:
    """Small nodes go several to a part, and a large one has parts of its own."""

    def own_cpds(node: Node) -> dict[str, CPD]:
        own = {"cpd": node.cpd, "initial": network.initials.get(node.name)}
        return {field: cpd for field, cpd in own.items() if cpd and cpds}

    def cpd_bytes(node: Node) -> float:
        return sum(cpd.document_size.text for cpd in own_cpds(node).values())

    def size_of(node: Node) -> float:
        return cpd_bytes(node) + entry_size(network, node).text

    def entry(node: Node) -> Json:
        own = cpd_fields(network, node.name) if cpds else {}
        return node_entry(network, node) | own

    def is_large(node: Node) -> bool:
        return cpd_bytes(node) > PART_BYTES

    for large, nodes in groupby(network.nodes.values(), is_large):
        if large:
            for node in nodes:
                own = {field: lazy_cpd_document(cpd) for field, cpd in own_cpds(node).items()}
                yield joined(node_entry(network, node), own)
        else:
            yield from ([*map(entry, part)] for part in in_parts(nodes, size_of))


def cpd_writing_cost(cpd: CPD) -> Cost:
    """The cost of writing a CPD. Only tables go in parts: other CPDs are stored as JSON anyway."""
    size = cpd.document_size
    memory = size.as_text.memory
    if cpd.table:
        memory = min(memory, _WORKING_BYTES + 100 * size.intervals)
    return Cost(size.seconds, memory, size.text)


def writing_cost(network: Network, cpds: bool = True) -> Cost:
    outline = outline_size(network)
    cost = Cost(outline.seconds, min(outline.as_text.memory, _WORKING_BYTES), outline.text)
    for cpd in network.every_cpd if cpds else ():
        cost = cost.then(cpd_writing_cost(cpd))
    return cost
