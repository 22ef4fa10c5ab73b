"""A network while it is edited, and what has become of the parts of its base."""

from collections.abc import Collection, Iterable, Iterator
from contextlib import contextmanager

from engine.cpd.base import Node
from engine.cpd.documents import state_position
from engine.errors import InvalidInput, Notice, Refusal, quoted, suggestion
from engine.labels import Matcher
from engine.model import Model
from engine.network import Network, check_nodes
from engine.variables import Variable


class Editing:
    """The state that one edit's changes work on in turn.

    origins: the base's name for each of its nodes that is left, by the present one.

    The others go by the base's names. labels: each state's present label, where any was renamed.
    touched: nodes whose CPD changed, or that are gone. restated: those whose states changed, or
    that are gone. cut: the edges that were removed, even if they were added again.
    """

    def __init__(self, base: Model) -> None:
        self.base, self.network, self.limits = base, base.network, base.limits
        self.origins = {name: name for name in base.network.nodes}
        self.labels: dict[str, dict[str, str]] = {}
        self.touched: set[str] = set()
        self.restated: set[str] = set()
        self.cut: set[tuple[str, str]] = set()
        self.notices: list[Notice] = []
        self.same_distribution = True

    def node(self, name: str, option: str = "node") -> Node:
        nodes = self.network.nodes
        if name in nodes:
            return nodes[name]
        if (at := Matcher(names := list(nodes)).find(name)) is None:
            message = f"There is no node {quoted(name)}. {suggestion(name, names)}"
            raise InvalidInput("unknown_node", message, node=name, option=option)
        return nodes[names[at]]

    def children(self, name: str) -> list[Node]:
        """At any lag, so a node may be among its own."""
        nodes = self.network.nodes.values()
        return [node for node in nodes if any(own.node == name for own in node.parents)]

    def companion(self, node: Node) -> Node | None:
        gates = (own.name for own in node.parents if own.mass_of == node.name)
        return next((self.network.nodes[name] for name in gates), None)

    def require_free(self, name: str, option: str) -> None:
        """Refuses a name that a node has, or a column that says how rows are read."""
        trained, timing = self.base.report.how_trained, self.network.timing
        columns = [trained.weights, trained.interventions and trained.interventions.column]
        columns += timing.columns if timing else []
        if name in self.network.nodes:
            message = f"There is already a node {quoted(name)}."
        elif name in columns and name not in self.base.network.nodes:
            message = f"{quoted(name)} is the column of its rows' weights, times or experiments."
        else:
            return
        raise InvalidInput("duplicate_node", f"{message} Choose another name.", option=option)

    def _lagged(self) -> Iterator[Variable]:
        nodes = self.network.nodes
        return (own for name in self.network.initials for own in nodes[name].parents if own.lag)

    def put(self, changed: Iterable[Node], removed: Collection[str] = ()) -> None:
        """New nodes, or others with new CPDs."""
        before, after = self.network.nodes, {node.name: node for node in changed}
        nodes = {name: node for name, node in {**before, **after}.items() if name not in removed}
        variables = {name: node.variable for name, node in nodes.items()}
        # Parents stand in by their variables alone, so that only what changed is checked.
        above = {own.node for node in after.values() for own in node.parents} - after.keys()
        check_nodes([*after.values(), *(Node(variables[name], ()) for name in sorted(above))])
        network = Network.unchecked(nodes.values()).timed(self.network.timing)
        self.network = network.annotated(self.network.annotations)
        self.require_distinct_lags()
        self.same_distribution = False
        for name in self.origins.keys() & {*after, *removed}:
            self.touched.add(origin := self.origins[name])
            if name in removed or variables[name] != before[name].variable:
                self.restated.add(origin)
            lost = {*before[name].parent_names} - {*after.get(name, before[name]).parent_names}
            self.cut |= {(self.origins[own], origin) for own in lost if own in self.origins}
        for name in removed:
            self.origins.pop(name, None)

    def require_distinct_lags(self) -> None:
        for name in (own.name for own in self._lagged() if own.name in self.network.nodes):
            message = f"{quoted(name)} is how a lagged parent is named, so no node can be."
            raise InvalidInput("duplicate_node", message, node=name)

    def warn(self, code: str, message: str, node: str) -> None:
        self.notices.append(Notice(code, message, node=node))


@contextmanager
def about_field(option: str) -> Iterator[None]:
    """Gives this field of the change to any refusal."""
    try:
        yield
    except Refusal as error:
        error.option = option
        raise


def require_states(variable: Variable, option: str) -> None:
    if not variable.discrete:
        message = f"{quoted(variable.name)} is continuous, so it has no states."
        raise InvalidInput("not_discrete", message, node=variable.name, option=option)


def position_of_state(variable: Variable, label: str, option: str) -> int:
    require_states(variable, option)
    with about_field(option):
        return state_position(variable, label, f"`{option}`")


def require_own_states(node: Node) -> None:
    """Refuses a node whose states follow from something else."""
    derived = {
        "missingness_of": node.options.missingness_of,
        "mass_of": node.variable.mass_of,
        "calendar": node.options.calendar,
    }
    for field in (field for field, value in derived.items() if value):
        message = f"{quoted(node.name)} has `{field}`, which settles its states. `describe` can "
        raise InvalidInput("cannot_edit", message + "give them titles.", node=node.name)
