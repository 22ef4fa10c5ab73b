"""Which columns a job models, and as what."""

from collections.abc import Collection, Iterable

from app.datasets.coding import CodedDataset
from app.datasets.variables import variable_of
from app.jobs.methods.base import Inputs, JobFields
from engine.cpd.base import Node
from engine.cpd.options import Prior
from engine.errors import InvalidInput, Notice, counted, listing, quoted
from engine.formats.document import Graph
from engine.learn.task import Task
from engine.variables import Variable

_ABOUT_CELLS = {"stray_words", "case_merged", "possible_missing_marker"}


class Columns:
    """Collects a job's variables. positions: each one's column, if it has one."""

    def __init__(self, request: JobFields, inputs: Inputs) -> None:
        self._request, self._dataset, self._settings = request, inputs.dataset, inputs.settings
        self.variables: dict[str, Variable] = {}
        self.positions: dict[str, int] = {}
        self.notices: list[Notice] = []
        self._uses = {
            self._dataset.position(name, "`exclude`"): "`exclude`" for name in request.exclude
        }
        self._weights = None
        if request.weights is not None:
            self._weights = self._dataset.position(request.weights, "`weights`")
            self._uses[self._weights] = "`weights`"

    def claim(self, name: str, who: str) -> int:
        """The position of a column, which may serve only one purpose."""
        at = self._dataset.position(name, who)
        column = quoted(self._dataset.names[at])
        if at in self._uses:
            raise InvalidInput(
                "column_used_twice",
                f"{who} names {quoted(name)}, but the column {column} is taken by "
                f"{self._uses[at]}. Remove one of them.",
            )
        self._uses[at] = f"the name {quoted(name)}"
        if self._dataset.matcher.exact(name) is None:
            self.notices.append(Notice("case_matched", f"{quoted(name)} is the column {column}."))
        return at

    def add(self, variable: Variable, observed: bool, who: str) -> None:
        self.variables[variable.name] = variable
        if observed:
            self.positions[variable.name] = self.claim(variable.name, who)
        elif self._dataset.matcher.exact(variable.name) is not None:
            message = (
                f"The column {quoted(variable.name)} was passed over: its node is latent or has "
                "`missingness_of`."
            )
            self.notices.append(Notice("column_passed_over", message))

    def add_graph(self, graph: Graph) -> None:
        stated = graph.stated_variables
        for name, entry in graph.entries.items():
            if name in stated:
                self.add(stated[name], not (entry.latent or entry.missingness_of), "The graph")
            else:
                self.add_column(name, "The graph", discrete=entry.stated_family is not None)

    def add_column(self, name: str, who: str, discrete: bool = False) -> None:
        at = self.positions[name] = self.claim(name, who)
        most = self._settings.max_states
        self.variables[name] = variable_of(self._dataset, at, name, discrete, most)

    def add_the_rest(self) -> None:
        """Every column that has no use yet and is not ignored."""
        ignored = []
        for at, column in enumerate(self._dataset.columns):
            if at not in self._uses and column.kind == "ignored":
                ignored.append(column.name)
            elif at not in self._uses:
                self.add_column(column.name, "The job")
        if ignored:
            message = (
                f"{counted(len(ignored), 'ignored column')} took no part: {listing(ignored)}. The "
                "dataset gives the reasons; naming one in `graph` puts it back."
            )
            self.notices.append(Notice("columns_ignored", message))

    def task(self, nodes: Iterable[Node], prior: Prior | None) -> Task:
        return Task(list(nodes), prior, self._request.seed, self._settings.max_inference_bytes)

    def source(self, task: Task, markers: Collection[str] = ()) -> CodedDataset:
        indicators = [node for node in task.nodes if node.options.missingness_of]
        return CodedDataset(
            self._dataset, task.layout, self.positions, self._weights, indicators, markers
        )

    def warnings(self, source: CodedDataset) -> list[Notice]:
        """With those of the upload that change what a modelled column's cells mean."""
        subjects = tuple(
            f"Column {quoted(self._dataset.names[at])} " for at in self.positions.values()
        )
        of_upload = (w for w in self._dataset.about.warnings if w.code in _ABOUT_CELLS)
        return [
            *self.notices,
            *source.notices,
            *(w for w in of_upload if w.message.startswith(subjects)),
        ]
