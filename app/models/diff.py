"""What changed between two versions."""

from pydantic import BaseModel, Field

from app.models.loaded import Loaded
from engine.cost import Cost, afford
from engine.lazy_json import LazyArray, LazyObject, joined
from engine.parts import edge_bytes, in_parts
from engine.questions import diff as networks


class _Versions(BaseModel, validate_by_name=True):
    model: str
    from_: int = Field(validation_alias="from", serialization_alias="from")
    to: int


class Diff(networks.NetworkDiff, _Versions):
    pass


def diff(old: Loaded, new: Loaded) -> LazyObject:
    """A `Diff`. Each edge repeats two names, so edges are written in parts."""
    changes = networks.diff(old.network, new.network)
    edges = dict(changes.edges)
    size = sum(edge_bytes(edge) for listed in edges.values() for edge in listed)
    afford(Cost(2e-9 * size, answer=size), "Compare versions that are more alike.")
    return joined(
        {"model": old.model, "from": old.version, "to": new.version},
        changes.model_dump(include={"nodes"}),
        {"edges": joined({kind: LazyArray(in_parts(edges[kind], edge_bytes)) for kind in edges})},
        changes.model_dump(include={"shd", "cpds"}),
    )
