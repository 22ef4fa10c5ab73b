"""From the names in a search's options to its nodes, constraints and experiments."""

from collections.abc import Iterable

from pydantic import Field

from engine.cpd.base import Node
from engine.cpd.documents import Label
from engine.cpd.registry import DEFAULT_FAMILIES
from engine.errors import InvalidInput, Notice, Subject, listing, quoted, suggestion
from engine.formats.document import Graph, GraphDocument, NodeDocument
from engine.labels import Matcher
from engine.shapes import Body
from engine.specs.base import FitInputs
from engine.specs.columns import Columns
from engine.structure.learner import Experiments
from engine.structure.options import Edge
from engine.variables import Variable


class Interventions(Body):
    """A row in which a variable was set does not count toward that variable's own family."""

    column: Label = Field(description="Says what was done in each row.", examples=["INT"])
    targets: dict[Label, Label | list[Label]] | None = Field(
        None,
        description="For values of that column, the variable or variables that were set. Other "
        "rows are observations. Default: each value that is a variable's name.",
        examples=[{"2": "Mek"}],
    )


class Names:
    """Finds the searched variable that a constraint or an experiment names."""

    def __init__(self, names: list[str], inputs: FitInputs, notices: list[Notice]) -> None:
        self.names, self._dataset, self._notices = names, inputs.dataset, notices
        self.matcher = Matcher(names)

    def find(self, name: str, option: str) -> str:
        at = self.matcher.exact(name)
        if at is None and self._dataset.matcher.exact(name) is not None:
            raise InvalidInput(
                "unknown_node",
                f"`{option}` names {quoted(name)}, a column that takes no part in the search: it "
                "is ignored, excluded or put to another use. Remove the name, or put an ignored "
                "column back with `include`.",
                column=name,
                option=option,
            )
        if at is None and (at := self.matcher.loose(name)) is not None:
            message = f"{quoted(name)} is the node {quoted(self.names[at])}."
            notice = Notice("case_matched", message, node=self.names[at])
            if notice not in self._notices:
                self._notices.append(notice)
        if at is None:
            raise InvalidInput(
                "unknown_node",
                f"`{option}` names {quoted(name)}, which is not one of the search's variables. "
                + suggestion(name, self.names),
                node=name,
                option=option,
            )
        return self.names[at]

    def each(self, names: Iterable[str], option: str) -> list[str]:
        return [self.find(name, option) for name in names]

    def edges(self, edges: Iterable[Edge], option: str) -> list[Edge]:
        return [(self.find(parent, option), self.find(child, option)) for parent, child in edges]


def unlinked_nodes(columns: Columns, inputs: FitInputs) -> list[Node]:
    """A node for each variable, with the options that the starting graph gives it."""
    entries = {name: NodeDocument(name=name) for name in columns.variables}
    for name, entry in (inputs.graph.entries if inputs.graph else {}).items():
        family = entry.stated_family
        if entry.latent or entry.fixed or family not in (None, *DEFAULT_FAMILIES):
            what = "`latent`" if entry.latent else "`fixed`" if entry.fixed else family
            raise InvalidInput(
                "unsupported_option",
                f"{quoted(name)} is {what}, but a search chooses the parents of observed table "
                "and gaussian nodes only. Search without that, then fit the graph found with it.",
                node=name,
                option="graph",
            )
        states = list(entry.stated_states) or None
        entries[name] = entry.model_copy(update={"cpd": None, "family": family, "states": states})
    graph = Graph(GraphDocument(nodes=list(entries.values())))
    return list(graph.nodes(columns.variables, inputs.limits.max_table_cells, columns.notices))


def experiments_of(
    asked: Interventions, column: Variable, names: Names, notices: list[Notice]
) -> Experiments:
    given = asked.targets
    if given is None:
        given = {state: state for state in column.states if names.matcher.find(state) is not None}
    targets: dict[str, list[str]] = {}
    absent = []
    for value, named in given.items():
        found = names.each([named] if isinstance(named, str) else named, "interventions.targets")
        if (at := column.matcher.find(value)) is None:
            absent.append(value)
        else:
            targets.setdefault(column.states[at], []).extend(found)
    where = f"the column {quoted(column.name)}"
    subject = Subject(column=column.name, option="interventions.targets")
    if not targets:
        raise InvalidInput(
            "no_interventions",
            f"No value of {where} has a target. Key `interventions.targets` by its values, which "
            f"are {listing(column.states)}.",
            **subject,
        )
    if absent:
        message = f"`interventions.targets` has {listing(absent)}, which no row of {where} shows."
        notices.append(Notice("intervention_not_seen", message, **subject))
    # One value without a target is the control group; more may be an oversight.
    if len(others := [state for state in column.states if state not in targets]) > 1:
        message = f"Rows with {listing(others)} in {where} have no target: they are observations."
        notices.append(Notice("rows_taken_as_observed", message, **subject))
    return Experiments(column.name, targets)
