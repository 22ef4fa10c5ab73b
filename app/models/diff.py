"""What changed between two versions."""

from collections.abc import Iterator
from typing import Any

from app.models.loaded import Loaded
from app.models.schemas import CpdChange, Diff, EdgeChanges, NodeChanges
from engine.cpd.base import CPD
from engine.graph.dag import edges
from engine.structure.equivalence import hamming_distance

_NOT_PARAMETERS = {"given", "count", "counts", "alpha", "interval", "moments", "prior", "off"}


def diff(old: Loaded, new: Loaded) -> Diff:
    before, after = old.network, new.network
    had, has = set(edges(before.parents)), set(edges(after.parents))
    turned = {(a, b) for a, b in has if (b, a) in had}
    shared = [name for name in after.nodes if name in before.nodes]
    changes = filter(None, (_change(before.cpds[name], after.cpds[name]) for name in shared))
    return Diff(
        model=old.model,
        from_=old.version,
        to=new.version,
        nodes=NodeChanges(
            added=sorted(after.nodes.keys() - shared), removed=sorted(before.nodes.keys() - shared)
        ),
        edges=EdgeChanges(
            added=sorted(has - had - turned),
            removed=sorted(had - has - {(b, a) for a, b in turned}),
            reversed=sorted(turned),
        ),
        shd=hamming_distance(before.parents, after.parents),
        cpds=sorted(changes, key=lambda change: -(change.largest_difference or float("inf"))),
    )


def _change(old: CPD, new: CPD) -> CpdChange | None:
    if set(old.parent_names) != set(new.parent_names):
        return CpdChange(node=new.name, change="parents", largest_difference=None)
    if _states(old) != _states(new):
        return CpdChange(node=new.name, change="states", largest_difference=None)
    before, after = (dict(_parameters(cpd.document(), ())) for cpd in (old, new))
    if old.family != new.family or before.keys() != after.keys():
        return CpdChange(node=new.name, change="family", largest_difference=None)
    largest = max(abs(after[key] - value) for key, value in before.items())
    change = CpdChange(node=new.name, change="parameters", largest_difference=largest)
    return change if largest else None


def _states(cpd: CPD) -> dict[str, set[str]]:
    return {member.name: set(member.states) for member in cpd.members}


def _parameters(part: Any, path: tuple[object, ...]) -> Iterator[tuple[object, float]]:
    """Each parameter by its labels, so that the order of states and parents does not matter."""
    if isinstance(part, dict):
        fields = not path or (path[0] == "rows" and len(path) == 2)
        for key in part.keys() - _NOT_PARAMETERS if fields else part:
            yield from _parameters(part[key], (*path, key))
    elif isinstance(part, list):
        for at, item in enumerate(part):
            key = frozenset(item["given"].items()) if path == ("rows",) else at
            yield from _parameters(item, (*path, key))
    else:
        yield path, part
