"""Which columns a fit models, and as what."""

from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import cached_property

import numpy as np

from engine.arrays import Floats
from engine.cpd.base import Node
from engine.cpd.lags import calendar_node
from engine.cpd.options import Prior
from engine.cpd.registry import FAMILIES, can_model, default_family
from engine.data import Layout
from engine.data.encoder import Encoder
from engine.data.nearest import may_be_quantity
from engine.datasets.coding import CodedDataset
from engine.datasets.profiling.column_warnings import possible_marker_notice
from engine.datasets.variables import variable_of
from engine.errors import InvalidInput, Notice, counted, field_name, listing, quoted
from engine.formats.document import Graph
from engine.learn.task import Task
from engine.specs.base import Discretize, FitInputs, FitSpec
from engine.specs.inputs.inheritance import passed_over
from engine.specs.inputs.interventions import ExperimentDesign, design_of
from engine.specs.inputs.names import Names
from engine.specs.inputs.series import PlacedRows, timing_of
from engine.specs.inputs.training_rows import RowsUsed, TrainingRows
from engine.specs.inputs.weighting import WeightSummary, weightless_states
from engine.specs.unused import unused_option
from engine.timing.times import Calendar
from engine.variables import Variable

_ABOUT_CELLS = {"stray_words", "case_merged", "possible_missing_marker"}
_ABOUT_ROWS = {"total_row", "repeated_header"}


class Columns:
    """Collects a job's variables. positions: each one's column, if it has one.

    timing: None unless its rows are series. calendar: the nodes that their times give.
    """

    observations_only = False
    """For a model whose edges are no causes, and which so learns nothing from an experiment."""

    def __init__(self, request: FitSpec, inputs: FitInputs) -> None:
        self.notices: list[Notice] = []
        request = request.resolved(inputs, self.notices)
        self._request, self._dataset, self._limits = request, inputs.dataset, inputs.limits
        self.variables: dict[str, Variable] = {}
        self.positions: dict[str, int] = {}
        self._guessed: list[str] = []
        self._inputs = inputs
        self._uses = {
            self._dataset.position(name, "exclude"): "`exclude`" for name in request.exclude
        }
        self._weights = None
        if request.weights is not None:
            self._weights = self._dataset.position(request.weights, "weights")
            self._uses[self._weights] = "`weights`"
        self._log = None
        if request.interventions is not None:
            self._log = self.claim(request.interventions.column, "interventions.column")
            self._uses[self._log] = "`interventions`"
        self.timing, self.calendar = timing_of(request, inputs), dict[str, Node]()
        for at, name in enumerate(self.timing.columns if self.timing else ()):
            option = "time" if self.timing and at < len(self.timing.time) else "sequence"
            self._uses[self.claim(name, option)] = f"`{option}`"
        position = self._dataset.position
        self._kinds = {position(name, "kinds"): kind for name, kind in request.kinds.items()}
        self._uses |= {at: "`kinds`" for at, kind in self._kinds.items() if kind == "ignored"}
        self._ordered = {position(name, "ordered"): own for name, own in request.ordered.items()}
        self._included = {position(name, "include") for name in request.include}
        asked = request.discretize or Discretize(cuts={})
        self._cuts = {position(name, "discretize"): cuts for name, cuts in asked.cuts.items()}
        self._listed = {position(name, "discretize") for name in asked.columns or ()}
        self._bins_all, self._most_bins = asked.learns and asked.columns is None, asked.most_bins
        self._raw: set[str] = set()

    def claim(self, name: str, option: str) -> int:
        """The position of a column, which may serve only one purpose."""
        at = self._dataset.position(name, option)
        column = quoted(self._dataset.names[at])
        if at in self._uses:
            raise InvalidInput(
                "column_used_twice",
                f"{field_name(option)} names {quoted(name)}, but the column {column} is taken by "
                f"{self._uses[at]}. Remove one of them.",
                column=self._dataset.names[at],
                option=option,
            )
        self._uses[at] = f"the name {quoted(name)}"
        if self._dataset.matcher.exact(name) is None:
            message, its_own = f"{quoted(name)} is the column {column}.", self._dataset.names[at]
            self.notices.append(Notice("case_matched", message, node=name, column=its_own))
        return at

    def add(self, variable: Variable, observed: bool, option: str) -> None:
        self.variables[variable.name] = variable
        if observed:
            self.positions[variable.name] = self.claim(variable.name, option)
        elif self._dataset.matcher.exact(variable.name) is not None:
            message = (
                f"The column {quoted(variable.name)} was passed over: its node is latent or has "
                "`missingness_of`."
            )
            self.notices.append(Notice("column_passed_over", message, column=variable.name))

    @cached_property
    def placed(self) -> PlacedRows:
        assert self.timing is not None
        weights = None if self._weights is None else np.concatenate([*self._row_weights()])
        placed = PlacedRows.of(self._dataset, self.timing, weights)
        self.notices += placed.timeline.notices
        if not self.timing.time and "blank_lines" in {n.code for n in self._dataset.about.warnings}:
            message = (
                "The file's blank lines were dropped, so the rows around one are taken as "
                "consecutive steps. If it stands for a step without values, write NA there."
            )
            self.notices.append(Notice("blank_lines", message, option="time"))
        return placed

    def add_calendar(self, parts: Sequence[Calendar] | None) -> None:
        """Each under its own name, unless a variable has that. None: those that the times vary."""
        taken = {name.casefold() for name in self.variables}
        taken |= {node.options.calendar or "" for node in self.calendar.values()}
        for part in dict.fromkeys(self.placed.calendar() if parts is None else parts):
            if part not in taken:
                self.calendar[part] = calendar_node(part, part)
                self.variables[part] = self.calendar[part].variable

    def add_graph(self, graph: Graph) -> None:
        stated = graph.stated_variables
        for name, entry in graph.entries.items():
            if entry.calendar:
                self.calendar[name] = calendar_node(name, entry.calendar)
                self.variables[name] = stated[name]
            elif name in stated:
                self._refuse_second_opinion(stated[name])
                self.add(stated[name], entry.is_a_column, "graph")
            else:
                family = entry.stated_family and FAMILIES[entry.stated_family]
                self.add_column(
                    name, "graph", discrete=bool(family and not can_model(family, False))
                )

    def _refuse_second_opinion(self, stated: Variable) -> None:
        if (at := self._dataset.matcher.find(stated.name)) is None:
            return
        kind = "categorical" if stated.discrete and not stated.binned else "continuous"
        if at in {*self._cuts, *self._listed, *self._ordered} or self._kinds.get(at, kind) != kind:
            raise InvalidInput(
                "column_used_twice",
                f"The graph settles what {quoted(stated.name)} is, and `kinds`, `ordered` or "
                "`discretize` says otherwise. Remove one of them.",
                node=stated.name,
                option="kinds" if at in self._kinds else "discretize",
            )

    def add_column(
        self, name: str, option: str, discrete: bool = False, may_bin: bool = True
    ) -> None:
        at = self.positions[name] = self.claim(name, option)
        if at in self._cuts:
            self.variables[name] = Variable.of_bins(name, self._cuts[at])
            return
        kind = "continuous" if at in self._listed else self._kinds.get(at)
        variable = Variable(name)
        if kind != "continuous":
            discrete = discrete or kind == "categorical" or at in self._ordered
            variable = variable_of(self._dataset, at, name, discrete, self._limits.max_states)
            variable = self.states_with_weight(variable, at)
            if at in self._ordered:
                variable = self._in_order(variable, self._ordered[at])
            guessed = not discrete and self._dataset.columns[at].holds == "few_integers"
            if guessed and may_be_quantity(variable):
                self._guessed.append(name)
        if not variable.discrete and may_bin and (self._bins_all or at in self._listed):
            # These cuts only hold the place, at its greatest size, until the fit finds its own.
            variable = Variable.of_bins(name, range(self._most_bins - 1))
            self._raw.add(name)
        self.variables[name] = variable

    def add_number(self, name: str, option: str) -> str:
        """A column that stays continuous, however few its values. Returns the column's own name."""
        at = self._dataset.position(name, option)
        about = self._dataset.columns[at]
        if about.holds not in ("numbers", "few_integers") and self._kinds.get(at) != "continuous":
            message = (
                f"{quoted(about.name)} holds no numbers. The method `classifier` predicts labels."
            )
            raise InvalidInput("not_numeric", message, column=about.name, option=option)
        if (
            at in self._cuts
            or at in self._listed
            or at in self._ordered
            or self._kinds.get(at) == "categorical"
        ):
            message = (
                f"{field_name(option)} is predicted as a number, so it takes no bins or states."
            )
            raise InvalidInput("column_used_twice", message, column=about.name, option=option)
        self._kinds.setdefault(at, "continuous")
        self.add_column(about.name, option, may_bin=False)
        return about.name

    def _in_order(self, variable: Variable, listed: Sequence[str]) -> Variable:
        ordered = Variable(variable.name, tuple(listed), ordered=True)
        if others := [state for state in variable.states if ordered.matcher.find(state) is None]:
            message = (
                f"`ordered` leaves out {listing(others)}, which {quoted(variable.name)} holds."
            )
            raise InvalidInput("unknown_state", message, node=variable.name, option="ordered")
        return ordered

    def add_the_rest(self) -> None:
        """Every column that has no use yet and is not ignored."""
        ignored = []
        for at, column in enumerate(self._dataset.columns):
            if at not in self._uses and column.kind == "ignored" and not self._asked_for(at):
                ignored.append(column.name)
            elif at not in self._uses:
                self.add_column(column.name, "dataset")
        if ignored:
            message = (
                f"{counted(len(ignored), 'ignored column')} took no part: {listing(ignored)}. The "
                "dataset gives the reasons; `include` puts one back."
            )
            self.notices.append(
                Notice("columns_ignored", message, column=ignored[0], option="include")
            )

    def _asked_for(self, at: int) -> bool:
        as_number = at in self._cuts or at in self._listed
        return (
            as_number
            or at in self._included
            or at in self._ordered
            or self._kinds.get(at, "ignored") != "ignored"
        )

    def _unheeded(self) -> Iterator[Notice]:
        named = {
            "include": self._included,
            "kinds": {at for at, kind in self._kinds.items() if kind != "ignored"},
            "ordered": set(self._ordered),
            "discretize": {*self._cuts, *self._listed},
        }
        for option, asked in named.items():
            if unused := sorted(asked - {*self.positions.values(), self._log}):
                names = [self._dataset.names[at] for at in unused]
                which = "is no node" if len(names) == 1 else "are no nodes"
                yield unused_option(option, f"on {listing(names)}, which {which}", names[0])

    def task_without_edges(
        self, prior: Prior | None = None, grown: Mapping[str, Variable] | None = None
    ) -> Task:
        """For a learner that finds its own graph. grown: variables that have gained states."""
        variables = {**self.variables, **(grown or {})}.values()
        nodes = (self.calendar.get(v.name) or Node(v, (), default_family(v)) for v in variables)
        return self.task(nodes, prior)

    def task(self, nodes: Iterable[Node], prior: Prior | None) -> Task:
        return Task(list(nodes), prior, self._request.seed, self._limits.max_inference_bytes)

    def _row_weights(self) -> Iterable[Floats]:
        """Of each partition, without coding any other column."""
        alone = CodedDataset(self._dataset, Encoder(Layout(()), ()), {}, self._weights)
        return alone.checked_weights()

    @cached_property
    def _weight_summary(self) -> WeightSummary | None:
        return None if self._weights is None else WeightSummary.of(self._row_weights())

    def states_with_weight(
        self, variable: Variable, at: int, kept: Collection[str] = ()
    ) -> Variable:
        """Less the states that the column shows only in rows of weight 0, but for `kept`."""
        weights = self._weight_summary
        if not variable.discrete or weights is None or weights.rows == self._dataset.about.rows:
            return variable
        encoder = Encoder(Layout([variable]), ())
        idle = weightless_states(
            CodedDataset(self._dataset, encoder, {variable.name: at}, self._weights)
        )
        idle = [state for state in idle if state not in kept]
        if not idle or len(idle) == variable.size:
            return variable
        message = (
            f"Only rows of weight 0 show {listing(idle)} in {quoted(variable.name)}, so that is no "
            "state. A graph that lists the node's `states` keeps it."
        )
        self.notices.append(Notice("state_without_weight", message, node=variable.name))
        return replace(variable, states=tuple(s for s in variable.states if s not in idle))

    @cached_property
    def _experiments(self) -> tuple[CodedDataset, ExperimentDesign] | None:
        asked, at, dataset = self._request.interventions, self._log, self._dataset
        inherited = self._inputs.base is not None and (
            asked == self._inputs.base.report.how_trained.interventions
        )
        if asked is None or at is None or (inherited and dataset.columns[at].holds == "nothing"):
            return None
        column = variable_of(dataset, at, asked.column, True, self._limits.max_states)
        names = Names(list(self.variables), dataset, self.notices)
        design = design_of(asked, column, names, self.notices, inherited)
        return CodedDataset(dataset, Encoder(Layout([column]), ()), {column.name: at}), design

    def source(
        self,
        task: Task,
        markers: Collection[str] = (),
        used: RowsUsed | None = None,
        earlier: tuple[float, float] = (0.0, 1.0),
    ) -> TrainingRows:
        """Sampling weights need the rows `used`, and an update's `earlier` weight and scale."""
        indicators = {
            n.name: n.options.missingness_of for n in task.nodes if n.options.missingness_of
        }
        layout = task.layout
        if self._raw:
            layout = Layout(
                Variable(v.name) if v.name in self._raw else v for v in layout.variables
            )
        encoder = Encoder(layout, tuple(markers), indicators)
        coding = self._dataset, encoder, self.positions, self._weights
        rows = TrainingRows(*coding, experiments=self._experiments, guessed_states=self._guessed)
        if self.observations_only and self._experiments:
            left_out = rows.leave_out_experiments()
            self.notices += [left_out] * (left_out not in self.notices)
        if self._weight_summary and self._request.weight_kind == "sampling":
            rows.rescale(None if self.timing else used, *earlier)
        if self.timing:
            rows.series = self.placed.series(rows, task.nodes)
        return rows

    def _about_rows(self) -> Iterator[Notice]:
        request, weights = self._request, self._weight_summary
        if request.weights is None and request.weight_kind is not None:
            yield unused_option("weight_kind", "without `weights`")
        if weights and request.weights and request.weight_kind is None:
            yield from weights.doubts(request.weights)
        yield from passed_over(request, self._inputs)

    def warnings(self, source: CodedDataset) -> list[Notice]:
        """With those of the upload that change what a modelled column's cells mean."""
        of_upload = [w for w in self._dataset.about.warnings if w.code in _ABOUT_CELLS]
        # Those of a dataset from 0.1.0 name no column, so any of them may apply.
        if any(warning.column for warning in of_upload):
            modelled = {self._dataset.names[at] for at in self.positions.values()}
            of_upload = [warning for warning in of_upload if warning.column in modelled]
        # The upload's warnings are abridged, and its columns are not.
        columns = (self._dataset.columns[at] for at in self.positions.values())
        suspect = [possible_marker_notice(column) for column in columns if column.possible_markers]
        of_rows = [w for w in self._dataset.about.warnings if w.code in _ABOUT_ROWS]
        of_upload = list(dict.fromkeys([*of_upload, *suspect, *of_rows]))
        found = [*self.notices, *self._unheeded(), *self._about_rows(), *source.notices, *of_upload]
        located = (replace(n, message=self._dataset.located(n.message, n.row)) for n in found)
        return [*self._dataset.joining_notices, *located]
