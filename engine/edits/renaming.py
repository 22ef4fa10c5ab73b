"""Other names for nodes and states, which change no distribution."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace

from engine.annotations import Annotations
from engine.cpd.base import Node
from engine.cpd.documents import Json
from engine.edits.changes import RenameNode, RenameState
from engine.edits.editing import Editing, about_field, position_of_state, require_own_states
from engine.edits.nodes import options_over, require_room, split_lag, with_family_options
from engine.network import Network
from engine.variables import Variable, lagged_name


@dataclass(frozen=True)
class Renaming:
    """New names by old ones. states: by the node's old name. What is not listed stays."""

    nodes: Mapping[str, str] = field(default_factory=dict)
    states: Mapping[str, Mapping[str, str]] = field(default_factory=dict)

    def __bool__(self) -> bool:
        return bool(self.nodes or self.states)

    def name(self, old: str) -> str:
        """Of a node, or of its value at a lag."""
        if old in self.nodes:
            return self.nodes[old]
        node, lag = split_lag(old)
        return lagged_name(self.nodes[node], lag) if node in self.nodes else old

    def state(self, node: str, old: str) -> str:
        return self.states.get(node, {}).get(old, old)

    def edge(self, edge: tuple[str, str]) -> tuple[str, str]:
        return self.name(edge[0]), self.name(edge[1])

    def variable(self, old: Variable) -> Variable:
        name = lagged_name(self.nodes.get(old.node, old.node), old.lag)
        states = tuple(self.state(old.node, state) for state in old.states)
        number = old.mass_of and self.name(old.mass_of)
        return replace(old, name=name, states=states, mass_of=number)

    def _options(self, node: Node) -> Json:
        members = {old.name: (old, self.variable(old)) for old in node.members}
        names = {name: new.name for name, (_, new) in members.items()}
        states = {
            name: dict(zip(old.states, new.states, strict=True))
            for name, (old, new) in members.items()
        }
        return options_over(node.options.of_family, names, states)

    def node(self, old: Node) -> Node:
        named = {old.options.missingness_of, old.variable.mass_of}
        named |= {name for own in old.members for name in (own.node, own.mass_of)}
        if not any(name in self.nodes or name in self.states for name in named):
            return old
        *parents, variable = map(self.variable, old.members)
        told = old.options.missingness_of
        new = Node(
            variable,
            tuple(parents),
            old.family,
            old.cpd and old.cpd.relabelled(variable, tuple(parents)),
            old.options.model_copy(update={"missingness_of": told and self.name(told)}),
            old.initial and self.node(old.initial),
        )
        return with_family_options(new, self._options(old))

    def annotations(self, old: Annotations) -> Annotations:
        nodes = {
            self.name(name): own.with_states({s: self.state(name, s) for s in own.annotated_states})
            for name, own in old.nodes.items()
        }
        return Annotations(network=old.network, nodes=nodes)

    def network(self, old: Network) -> Network:
        timing = old.timing
        if timing is not None:
            sequence = timing.sequence and self.name(timing.sequence)
            update = {"time": [*map(self.name, timing.time)], "sequence": sequence}
            timing = timing.model_copy(update=update)
        new = Network.unchecked(map(self.node, old.nodes.values())).timed(timing)
        return new.annotated(self.annotations(old.annotations))


def rename_node(editing: Editing, change: RenameNode) -> None:
    if (name := editing.node(change.node).name) == change.to:
        return
    editing.require_free(change.to, "to")
    _rename(editing, Renaming({name: change.to}), change.to)
    if name in editing.origins:
        editing.origins[change.to] = editing.origins.pop(name)


def rename_state(editing: Editing, change: RenameState) -> None:
    node = editing.node(change.node)
    state = node.variable.states[position_of_state(node.variable, change.state, "state")]
    require_own_states(node)
    _rename(editing, Renaming(states={node.name: {state: change.to}}), node.name)
    if origin := editing.origins.get(node.name):
        first = editing.base.network.nodes[origin].variable.states
        labels = editing.labels.get(origin) or {own: own for own in first}
        editing.labels[origin] = {k: change.to if v == state else v for k, v in labels.items()}


def _rename(editing: Editing, renaming: Renaming, name: str) -> None:
    with about_field("to"):
        editing.network = renaming.network(editing.network)
        editing.require_distinct_lags()
        for child in editing.children(name):
            require_room(editing, child)  # A parent may now be named like another's coefficient.
    editing.notices[:] = [
        replace(own, node=own.node and renaming.name(own.node)) for own in editing.notices
    ]
