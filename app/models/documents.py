"""The lazy JSON responses that describe a version. Each checks its cost before it starts."""

from app.models.loaded import Loaded
from app.models.schemas import Notes
from engine.cost import Cost, afford
from engine.formats.lazy_document import (
    SMALLER_FORMS,
    cpd_writing_cost,
    lazy_cpd_document,
    lazy_network_document,
    writing_cost,
)
from engine.lazy_json import LazyArray, LazyObject, joined
from engine.parts import edge_bytes, in_parts
from engine.reports.report import UNSHOWN
from engine.series.descriptions import edge_influences
from engine.variables import Variable

_BYTES_OF_AN_INFLUENCE = 40


def of_version(version: Loaded, cpds: bool, notes: Notes) -> LazyObject:
    """A `Version`, with or without its CPDs."""
    held = version.report_bytes
    afford(
        writing_cost(version.network, cpds).then(Cost(5e-9 * held, 2 * held, held / 4)),
        SMALLER_FORMS,
    )
    network = lazy_network_document(version.network, version.report.usage, cpds)
    own = {"created_at": version.created_at, **dict(notes), "network": network}
    return joined(version.served, own, version.report.model_dump(exclude=UNSHOWN))


def of_node(version: Loaded, variable: Variable) -> LazyObject:
    cpd = version.network.cpds[variable.name]
    afford(cpd_writing_cost(cpd), SMALLER_FORMS)
    own = {"node": variable.name, "states": variable.states or None}
    if first := version.network.initials.get(variable.name):
        afford(cpd_writing_cost(first), SMALLER_FORMS)
    more = {"initial": lazy_cpd_document(first)} if first else {}
    return joined(version.served | own, lazy_cpd_document(cpd), more)


def ranked_edges(version: Loaded) -> LazyObject:
    def size_of(edge: tuple[str, str]) -> int:
        return edge_bytes(edge) + _BYTES_OF_AN_INFLUENCE

    size = sum(
        size_of((one, child)) for child, its in version.network.parents.items() for one in its
    )
    afford(Cost(2e-9 * size, answer=size), "Give the nodes shorter names.")
    found = edge_influences(version.network, version.limits.max_inference_bytes)
    ranked = in_parts(sorted(found, key=lambda edge: -found[edge]), size_of)
    edges = ([{"edge": edge, "influence": found[edge]} for edge in part] for part in ranked)
    return joined(version.served, {"edges": LazyArray(edges)})
