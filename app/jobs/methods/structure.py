"""The job that searches for a graph, and then fits it."""

from dataclasses import dataclass, fields, replace
from typing import Literal

from pydantic import Field

from app.http.shapes import Real, Whole
from app.jobs.methods.base import Extras, GraphChoice, Inputs, JobFields, Prepared
from app.jobs.methods.columns import Columns
from app.jobs.methods.priors import PriorChoice
from engine.cpd.base import Node
from engine.cpd.documents import Label
from engine.data import Source, concatenate
from engine.learn.complete import fit_complete
from engine.learn.task import Fitted, Task
from engine.steps import Steps
from engine.structure import search
from engine.structure.options import Found, SearchOptions


@dataclass(frozen=True, eq=False, kw_only=True)
class Searched(Fitted):
    found: Found


class StructureJob(JobFields):
    """Search for a graph over every column that is not ignored or excluded, and fit it."""

    method: Literal["structure"]
    algorithm: str = "order"
    score: str = "bic"
    ess: Real = Field(1.0, description="BDeu's equivalent sample size.")
    required: list[tuple[Label, Label]] = []
    forbidden: list[tuple[Label, Label]] = []
    tiers: list[list[Label]] = []
    max_parents: Whole | None = None
    graph: GraphChoice | None = Field(None, description="The graph to start from.")
    prior: PriorChoice = Field(PriorChoice(kind="bdeu", ess=1), description="For the final fit.")

    def prepare(self, inputs: Inputs) -> Prepared:
        columns = Columns(self, inputs)
        if inputs.graph is not None:
            columns.add_graph(inputs.graph)
        columns.add_the_rest()
        variables = columns.variables
        options = SearchOptions(
            algorithm=self.algorithm,
            score=self.score,
            ess=self.ess,
            seed=self.seed,
            required=self.required,
            forbidden=self.forbidden,
            tiers=self.tiers,
            max_parents=self.max_parents,
            start=inputs.graph.parents if inputs.graph else None,
            max_table_cells=inputs.settings.max_table_cells,
        )
        search.check(variables.values(), options)
        nodes = [Node(v, (), "table" if v.discrete else "gaussian") for v in variables.values()]
        task = columns.task(nodes, self.prior.prior())
        source = columns.source(task)

        def learn(task: Task, source: Source) -> Steps[Fitted]:
            found = yield from search.search(concatenate(source), options)
            linked = [
                replace(node, parents=tuple(variables[p] for p in found.parents[node.name]))
                for node in task.nodes
            ]
            fitted = yield from self.prior.around(fit_complete)(replace(task, nodes=linked), source)
            fitted = replace(
                fitted,
                trace=found.trace,
                stopped=found.stopped,
                notices=[*found.notices, *fitted.notices],
            )
            return Searched(
                **{f.name: getattr(fitted, f.name) for f in fields(fitted)}, found=found
            )

        return Prepared(task, source, learn, columns.warnings(source), _extras)


def _extras(fitted: Fitted) -> Extras:
    assert isinstance(fitted, Searched)
    return Extras(metrics={"score": fitted.found.score}, fit={})
