"""The request of a model's first fit, under the names that its nodes and states have now."""

from collections.abc import Callable
from typing import Any

from engine.cpd.documents import Json, Label
from engine.edits.renaming import Renaming
from engine.labels import label_of
from engine.model import Model

_NAMING = ("target", "include", "required", "forbidden", "tiers")
"""Fields in which every text is a node's name."""


def renamed_request(request: Json, base: Model, renaming: Renaming) -> Json:
    """Without its `graph`, in whose place a refit puts the edited network."""
    request = {name: value for name, value in request.items() if name != "graph"}

    def own_name(given: Label) -> str:
        variable = base.find(label_of(given))
        return variable.name if variable else label_of(given)

    def names(value: Any) -> Any:
        if isinstance(value, list | tuple):
            return [names(own) for own in value]
        return renaming.nodes.get(own_name(value), value) if isinstance(value, str) else value

    def exact(value: Any) -> Any:
        """The column t is not the node T, but a calendar node may bear its column's name."""
        if isinstance(value, list | tuple):
            return [exact(own) for own in value]
        return renaming.name(value) if isinstance(value, str) else value

    def keys(by_name: Json) -> Json:
        return {names(name): own for name, own in by_name.items()}

    def states(name: str, labels: list[Any]) -> list[Any]:
        renamed = renaming.states.get(own_name(name), {})
        return [renamed.get(label_of(label), label) for label in labels]

    def fields(of: Json, **how: Callable[[Any], Any]) -> Json:
        return of | {name: change(of[name]) for name, change in how.items() if of.get(name)}

    if excluded := request.get("exclude"):
        request["exclude"] = [name for name in excluded if name not in renaming.nodes.values()]
    return fields(
        request,
        **dict.fromkeys(_NAMING, names),
        time=exact,
        sequence=exact,
        kinds=lambda own: {n if its == "ignored" else names(n): its for n, its in own.items()},
        ordered=lambda own: {names(name): states(name, its) for name, its in own.items()},
        discretize=lambda own: fields(own, target=names, columns=names, cuts=keys),
        validate=lambda own: fields(own, target=names) if isinstance(own, dict) else own,
        interventions=lambda own: renamed_interventions(own, names),
    )


def renamed_interventions(interventions: Json, name: Callable[[str], str]) -> Json:
    renamed = dict(interventions)
    if targets := interventions.get("targets"):
        renamed["targets"] = {
            value: [*map(name, own)] if isinstance(own, list) else name(own)
            for value, own in targets.items()
        }
    return renamed
