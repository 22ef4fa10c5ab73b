"""A search for a graph, and then a fit of it."""

from collections.abc import Collection, Iterator, Mapping
from dataclasses import replace
from functools import partial
from typing import Annotated, Any, Literal

from pydantic import Discriminator, Field, Tag

from engine.cpd.base import Node
from engine.cpd.documents import Label
from engine.cpd.registry import DEFAULT_FAMILIES
from engine.errors import InvalidInput, Notice, listing, quoted
from engine.formats.document import Graph, GraphDocument, NodeDocument
from engine.learn.canonical import CanonicalLearner
from engine.learn.task import Fitted, Learner, Task
from engine.reports.search import search_report
from engine.series.learning.search import SeriesSearch, extended_bic, window_variables
from engine.series.learning.transforming import TransformingSeriesLearner
from engine.shapes import Real, Whole
from engine.specs.base import Extras, FitInputs, FitSpec, Prepared
from engine.specs.inputs.columns import Columns
from engine.specs.inputs.names import Names
from engine.specs.inputs.series import LagOptions, require_no_lagged_names, with_calendar
from engine.specs.priors import PriorChoice
from engine.specs.unused import unused_option
from engine.structure import search
from engine.structure.constraint_based.registry import TESTS
from engine.structure.discover import Bootstrap
from engine.structure.fitted_scores import reported_score
from engine.structure.learner import Learned, StructureLearner
from engine.structure.options import SearchOptions
from engine.structure.scores import PENALISED, SCORES
from engine.structure.search import ALGORITHMS
from engine.structure.transformed import TransformedSearch
from engine.timing.options import MOST_LAG
from engine.transforms.fitting import Kind
from engine.variables import lagged_name

_OWN_OPTIONS = {option for algorithm in ALGORITHMS.values() for option in algorithm.options}


Constraint = Annotated[
    Annotated[tuple[Label, Label], Tag("<pair>")]
    | Annotated[tuple[Label, Label, Annotated[Whole, Field(ge=0, le=MOST_LAG)]], Tag("<lagged>")],
    Discriminator(
        lambda own: "<lagged>" if isinstance(own, list | tuple) and len(own) == 3 else "<pair>"
    ),
]
_ABOUT_CONSTRAINTS = "Pairs of parent and child. With `time`, a lag may follow."


def _one_of(default: str | None, choices: Collection[str], description: str) -> Any:
    """The engine refuses any other name, and offers the nearest."""
    listed = [*choices, None] if default is None else [*choices]
    return Field(default, description=description, json_schema_extra={"enum": [*listed]})


class StructureSpec(FitSpec, LagOptions):
    """Search for a graph over every column that is not ignored or excluded, and fit it."""

    intervals_without_prior = True

    method: Literal["structure"]
    algorithm: str = _one_of(SearchOptions.algorithm, ALGORITHMS, "How to search.")
    score: str = _one_of(SearchOptions.score, SCORES, "What to maximise.")
    ess: Real = Field(SearchOptions.ess, description="BDeu's equivalent sample size.")
    penalty: Real | None = Field(
        None,
        ge=0.01,
        le=1000,
        description="A factor on what bic, mdl and aic charge for a parameter. Default: 1, but "
        "that of the extended BIC for a series of numbers, unless `score` is given.",
    )
    required: list[Constraint] = Field([], description=_ABOUT_CONSTRAINTS)
    forbidden: list[Constraint] = Field([], description=_ABOUT_CONSTRAINTS)
    tiers: list[list[Label]] = Field([], description="No edge runs back to an earlier tier.")
    max_parents: Whole | None = Field(None, ge=0, le=1_000_000)
    graph: GraphDocument | None = Field(None, description="The graph to start from.")
    prior: PriorChoice | None = Field(
        PriorChoice(kind="bdeu", ess=1), description="For the final fit. Null: maximum likelihood."
    )

    transform: Kind | None = Field(
        None, description="For every number that the starting graph gives none."
    )

    bootstrap: Whole = Field(0, ge=0, le=10_000, description="Searches of resampled rows.")
    min_confidence: Real = Field(
        Bootstrap.min_confidence, gt=0, le=1, description="Of an edge of the averaged graph."
    )
    use_averaged: bool = Field(False, description="Make the averaged graph the model's.")

    effort: Real = Field(
        SearchOptions.effort, gt=0, le=1000, description="Scales how long a search goes on."
    )
    restarts: Whole = Field(
        SearchOptions.restarts, ge=1, le=10_000, description="hill_climb, tabu, anneal: all runs."
    )
    test: str | None = _one_of(
        None, TESTS, "pc, fci. Default: g2, fisher_z or mixed, by the columns."
    )
    alpha: Real = Field(
        SearchOptions.alpha, gt=0, lt=1, description="pc, fci: the significance level."
    )
    max_conditioning: Whole | None = Field(
        None, ge=0, le=1_000_000, description="pc, fci: the most variables that a test is given."
    )
    chains: Whole = Field(SearchOptions.chains, ge=2, le=64, description="mcmc.")
    samples: Whole = Field(
        SearchOptions.samples, ge=4, le=1_000_000, description="mcmc: graphs from each chain."
    )
    edge_odds: Real = Field(
        SearchOptions.edge_odds, gt=0, le=1, description="mcmc: the prior's factor for each edge."
    )
    kept_graphs: Whole = Field(
        SearchOptions.kept_graphs, ge=0, le=1000, description="mcmc: the draws to return."
    )

    def prepare(self, inputs: FitInputs) -> Prepared:
        self._refuse_combinations()
        inputs = replace(inputs, graph=inputs.graph and _without_companions(inputs.graph))
        columns = Columns(self, inputs)
        if inputs.graph is not None:
            if columns.timing:
                inputs = replace(
                    inputs, graph=with_calendar(inputs.graph, inputs.dataset, columns.timing)
                )
            columns.add_graph(inputs.graph)  # type: ignore[arg-type]
        columns.add_the_rest()
        resampling = (
            Bootstrap(self.bootstrap, self.min_confidence, self.use_averaged)
            if self.bootstrap
            else None
        )
        if columns.timing:
            return self._for_series(inputs, columns, resampling)
        names = Names(list(columns.variables), inputs.dataset, columns.notices)
        options = self._options(inputs, names)
        search.check((columns.variables[name] for name in names.names), options)
        searcher = StructureLearner(options, resampling, self.prior.around if self.prior else None)
        prior = self.prior.prior() if self.prior else None
        task = columns.task(_unlinked_nodes(columns, inputs), prior)
        source = columns.source(task)
        kinds = self._transforms(task, inputs, source.ranges, columns.notices)
        learner: Learner = searcher
        if kinds or any(variable.transform for variable in task.layout.continuous):
            learner = TransformedSearch(searcher, kinds)
        if source.incomplete:
            learner = CanonicalLearner(learner)
        notices = [*columns.warnings(source), *self._notices()]
        return Prepared(task, source, learner, notices, partial(_extras, options), transforms=kinds)

    def _for_series(
        self, inputs: FitInputs, columns: Columns, resampling: Bootstrap | None
    ) -> Prepared:
        columns.add_calendar(self.calendar)
        task = columns.task(
            _unlinked_nodes(columns, inputs), self.prior.prior() if self.prior else None
        )
        given = (
            [lag for own in inputs.graph.families.values() for _, lag in own]
            if inputs.graph
            else []
        )
        max_lag = self.max_lag or max(
            [1, *given, *(own[2] for own in self.required if len(own) > 2)]
        )
        if (count := len(task.nodes) * (max_lag + 1)) > search.MOST_VARIABLES:
            message = (
                f"With their lags there are {count:,} columns; a search takes "
                f"{search.MOST_VARIABLES:,}."
            )
            raise InvalidInput("too_many_variables", message, option="max_lag")
        variables = window_variables(task, max_lag)
        require_no_lagged_names(columns.variables)
        names = Names([own.name for own in variables], inputs.dataset, columns.notices)
        roots = [*columns.calendar, *(own.name for own in variables if own.lag)]
        search.check(variables, options := replace(self._options(inputs, names), roots=roots))
        source = columns.source(task)
        kinds = self._transforms(task, inputs, source.ranges, columns.notices, zeros=False)
        only_numbers = {own.name for own in task.layout.discrete} <= {*columns.calendar}
        if only_numbers and self.penalty is None and "score" not in self.model_fields_set:
            lagged = len(variables) - len(task.nodes)
            options = replace(options, penalty=extended_bic(lagged, columns.placed.timeline.steps))
        searcher = SeriesSearch(
            options, max_lag, resampling, self.prior.around_series if self.prior else None
        )
        notices, extras = [*columns.warnings(source), *self._notices()], partial(_extras, options)
        return Prepared(
            task,
            source,
            TransformingSeriesLearner(searcher, kinds),
            notices,
            extras,
            transforms=kinds,
        )

    def _transforms(
        self,
        task: Task,
        inputs: FitInputs,
        ranges: Mapping[str, tuple[float, float]],
        notices: list[Notice],
        zeros: bool = True,
    ) -> dict[str, Kind]:
        """zeros: a logarithm takes them, as a point mass."""
        own = inputs.graph.transforms_to_learn if inputs.graph else {}
        if self.transform is None:
            return own
        names = [v.name for v in task.layout.continuous if not v.transform and v.name not in own]
        least = {name: ranges.get(name, (0,))[0] for name in names}
        left = [name for name, own in least.items() if own < 0 or not (own or zeros)]
        if self.transform == "log" and left:
            message = (
                f"{listing(left)} has {'' if zeros else 'zero or '}negative values, so it was left "
                "without a logarithm."
            )
            notices.append(Notice("transform_skipped", message, node=left[0], option="transform"))
            names = [name for name in names if name not in left]
        return own | dict.fromkeys(names, self.transform)

    def _options(self, inputs: FitInputs, names: Names) -> SearchOptions:
        same = {"algorithm", "score", "ess", "seed", "max_parents", *_OWN_OPTIONS}
        start = None
        if inputs.graph:
            families = inputs.graph.families.items()
            start = {name: [lagged_name(*parent) for parent in own] for name, own in families}
        return SearchOptions(
            required=names.edges(self.required, "required"),
            forbidden=names.edges(self.forbidden, "forbidden"),
            tiers=[names.each(tier, "tiers") for tier in self.tiers],
            start=start,
            penalty=self.penalty or 1.0,
            max_table_cells=inputs.limits.max_table_cells,
            max_plan_bytes=inputs.limits.max_inference_bytes,
            **self.model_dump(include=same),
        )

    def _refuse_combinations(self) -> None:
        option = "prior"
        if self.prior and self.prior.kind == "graph":
            message = "A search changes the graph's tables, so its prior is `uniform` or `bdeu`."
        elif self.use_averaged and not self.bootstrap:
            option = "bootstrap"
            message = "`use_averaged` needs `bootstrap`, the number of replicates to average."
        else:
            return
        raise InvalidInput("unsupported_option", message, option=option)

    def _notices(self) -> Iterator[Notice]:
        others = _OWN_OPTIONS.difference(ALGORITHMS[self.algorithm].options)
        unused = dict.fromkeys(others, f"on the algorithm {quoted(self.algorithm)}")
        if self.score != "bdeu":
            unused["ess"] = f"on the score {quoted(self.score)}"
        if self.score not in PENALISED:
            unused["penalty"] = f"on the score {quoted(self.score)}"
        if not self.bootstrap:
            unused["min_confidence"] = "without `bootstrap`"
        for option in sorted(unused):
            if getattr(self, option) != StructureSpec.model_fields[option].default:
                yield unused_option(option, unused[option])


def _without_companions(graph: Graph) -> Graph:
    """The search adds them again, where the graph that it finds needs them."""
    kept = {name: entry for name, entry in graph.entries.items() if not entry.mass_of}
    if len(kept) == len(graph.entries):
        return graph
    edges = [(parent, name) for name in kept for parent in graph.parents[name] if parent in kept]
    bare = (
        entry.model_copy(update={"cpd": None, "family": entry.stated_family})
        for entry in kept.values()
    )
    return Graph(GraphDocument(nodes=list(bare), edges=edges))


def _unlinked_nodes(columns: Columns, inputs: FitInputs) -> list[Node]:
    """A node for each variable, with the options that the starting graph gives it."""
    entries = {name: NodeDocument(name=name) for name in columns.variables}
    for name, entry in (inputs.graph.entries if inputs.graph else {}).items():
        family = entry.stated_family
        if entry.calendar:
            continue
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
        changes: dict[str, Any] = {"cpd": None, "initial": None, "family": family, "states": states}
        if getattr(entry, "additive_labels", None):
            changes["additive_labels"] = True  # Its parents are yet to be found.
        entries[name] = entry.model_copy(update=changes)
    graph = Graph(GraphDocument(nodes=list(entries.values())))
    nodes = graph.nodes(columns.variables, inputs.limits.max_table_cells, columns.notices)
    return [columns.calendar.get(node.name, node) for node in nodes]


def _extras(options: SearchOptions, fitted: Fitted) -> Extras:
    assert isinstance(fitted, Learned)
    report = search_report(fitted.discovery, options)
    score = reported_score(fitted, options, fitted.discovery.found.score)
    return Extras(metrics={"score": score}, fit=dict(report))
