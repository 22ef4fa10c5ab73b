"""What changed between two versions, or a stored graph and a version."""

from typing import NamedTuple

from pydantic import BaseModel, Field

from app.db.store import Store
from app.graphs import service as graphs
from app.models.loaded import Versions
from engine.cost import Cost, afford
from engine.formats.document import Graph
from engine.lazy_json import LazyArray, LazyObject, joined
from engine.network import Network
from engine.parts import edge_bytes, in_parts
from engine.questions import diff as networks


class _Versions(BaseModel, validate_by_name=True):
    model: str
    from_: int | str = Field(validation_alias="from", serialization_alias="from")
    to: int | str = Field(description="A version's number, or a graph's id.")


class Diff(networks.NetworkDiff, _Versions):
    pass


class Side(NamedTuple):
    name: int | str
    compared: Network | Graph


def side(versions: Versions, model: str, ref: str) -> Side:
    version = versions.get(model, ref)
    return Side(version.version, version.network)


def graph_side(store: Store, id: str) -> Side:
    return Side(id, Graph(graphs.document(store, id)))


def diff(model: str, old: Side, new: Side) -> LazyObject:
    """A `Diff` as a lazy document. Each edge repeats two names, so edges are written in parts."""
    changes = networks.diff(old.compared, new.compared)
    edges = dict(changes.edges)
    size = sum(edge_bytes(edge) for listed in edges.values() for edge in listed)
    afford(Cost(2e-9 * size, answer=size), "Compare versions that are more alike.")
    return joined(
        {"model": model, "from": old.name, "to": new.name},
        changes.model_dump(include={"nodes"}),
        {"edges": joined({kind: LazyArray(in_parts(edges[kind], edge_bytes)) for kind in edges})},
        changes.model_dump(include={"shd", "cpds"}),
    )
