"""Changes to annotations."""

from engine.annotations import BY_STATE, Annotations, Described, NetworkAnnotation, NodeAnnotation
from engine.edits.changes import Describe
from engine.edits.editing import Editing, position_of_state
from engine.errors import InvalidInput

_SUBJECTS: list[tuple[str, type[Described]]] = [
    ("The network", NetworkAnnotation),
    ("A node", NodeAnnotation),
    ("A state", Described),
]


def describe(editing: Editing, change: Describe) -> None:
    before = editing.network.annotations
    stated = {name: getattr(change, name) for name in change.model_fields_set}
    stated = {name: own for name, own in stated.items() if name not in ("op", "node", "state")}
    if change.state is not None and change.node is None:
        raise InvalidInput("invalid_request", "A `state` needs its `node`.", option="node")
    what, shape = _SUBJECTS[(change.node is not None) + (change.state is not None)]
    if (foreign := sorted(stated.keys() - shape.model_fields.keys())) or not stated:
        message = f"{what} takes " + ", ".join(f"`{name}`" for name in shape.model_fields) + "."
        raise InvalidInput("invalid_request", message, option=foreign[0] if foreign else "title")
    if change.node is None:
        after = Annotations(network=before.network.model_copy(update=stated), nodes=before.nodes)
    else:
        variable = editing.node(change.node).variable
        old = before.of(variable.name)
        if change.state is not None:
            position_of_state(variable, change.state, "state")
            stated = {f"state_{name}s": {change.state: text} for name, text in stated.items()}
        for field in (field for field in BY_STATE if stated.get(field) is not None):
            texts = stated[field].items()
            given = {
                variable.states[position_of_state(variable, s, field)]: text for s, text in texts
            }
            stated[field] = (getattr(old, field) or {}) | given
        new = {variable.name: old.model_copy(update=stated)}
        after = Annotations(network=before.network, nodes=before.nodes | new)
    editing.network = editing.network.annotated(after)
