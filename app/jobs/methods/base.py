"""What every job's request has, and what preparing one gives."""

from abc import abstractmethod
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import Annotated, Any, Literal, NamedTuple, Self

from pydantic import Discriminator, Field, Tag, model_validator

from app.datasets.stored import StoredDataset
from app.models.schemas import Name, Report, VersionReference
from app.settings import Settings
from engine.cpd.documents import Label
from engine.datasets.coding import CodedDataset
from engine.errors import InvalidInput, Notice, quoted, suggestion
from engine.formats.document import Graph, GraphDocument
from engine.labels import Matcher
from engine.learn.bins import Binning, BinningLearner
from engine.learn.folds import Split
from engine.learn.task import Fitted, Learner, Task
from engine.network import Network
from engine.shapes import Body, Real, Seed, Whole


def _kind_of_graph(value: Any) -> str:
    if isinstance(value, str):
        return "<id>"
    named = isinstance(value, dict) and "model" in value
    return "<version>" if named or isinstance(value, VersionReference) else "<document>"


GraphChoice = Annotated[
    Annotated[GraphDocument, Tag("<document>")]
    | Annotated[str, Tag("<id>")]
    | Annotated[VersionReference, Tag("<version>")],
    Discriminator(_kind_of_graph),
    Field(description="A document, a stored graph's id, or a model's version."),
]


class Validate(Body):
    """Five folds unless told otherwise. The stored model is still fitted on every row."""

    folds: Whole | None = Field(None, ge=2, le=1000)
    holdout: Real | None = Field(None, gt=0, lt=1, description="The share of rows held out.")
    target: Label | None = Field(None, description="A node to classify, and to stratify by.")

    @model_validator(mode="after")
    def _one_way(self) -> Self:
        if self.folds and self.holdout:
            raise ValueError("give `folds` or `holdout`, not both")
        return self

    def split(self, prepared: "Prepared") -> Split:
        target = prepared.target
        if self.target is not None:
            target = prepared.with_states(self.target, "`validate.target`")
        return (
            Split(None, self.holdout, target) if self.holdout else Split(self.folds or 5, 0, target)
        )


class Discretize(Body):
    """Bins for continuous columns. They are stored, so questions still take raw numbers."""

    method: Literal["quantile", "width", "mdl"] | None = Field(
        None, description="Default: `quantile`, or, if `cuts` is all that is given, none."
    )
    bins: Whole | None = Field(None, ge=2, le=1000, description="At most. Default: 5; `mdl`: 10.")
    target: Label | None = Field(None, description="mdl: the class. Default: the job's target.")
    columns: list[Label] | None = Field(
        None, description="Default: each continuous one that the graph gives no family."
    )
    cuts: dict[Label, Annotated[list[Real], Field(max_length=1000)]] = Field(
        {}, description="Given cut points by column.", examples=[{"Age": [12, 30]}]
    )

    @property
    def learns(self) -> bool:
        return self.model_fields_set != {"cuts"}

    @property
    def most_bins(self) -> int:
        return self.bins or (10 if self.method == "mdl" else 5)


class BaseVersion(NamedTuple):
    """The version that an update starts from."""

    network: Network
    report: Report


@dataclass(frozen=True, eq=False)
class FitInputs:
    """What a request refers to, looked up when it was submitted."""

    settings: Settings
    dataset: StoredDataset
    graph: Graph | None = None
    base: BaseVersion | None = None


class Extras(NamedTuple):
    """Fields that a method adds to, or changes in, a version's `metrics` and `fit`."""

    metrics: dict[str, Any]
    fit: dict[str, Any]


@dataclass(frozen=True, eq=False)
class Prepared:
    """`learner(task, source)` is the fit. Validation calls it again on parts of `source`."""

    task: Task
    source: CodedDataset
    learner: Learner
    notices: list[Notice] = field(default_factory=list)
    extras: Callable[[Fitted], Extras] = lambda _: Extras({}, {})
    target: str | None = None

    def with_states(self, name: str, who: str) -> str:
        """The node that `name` means, which must have the same states on any rows."""
        names = [variable.name for variable in self.source.layout.discrete]
        if (at := Matcher(names).find(name)) is None:
            raise InvalidInput(
                "unknown_node",
                f"{who} names {quoted(name)}, which is not a node of the model with states or "
                f"given cuts. {suggestion(name, names)}",
            )
        return names[at]


class JobFields(Body):
    model: Name = Field(description="The result is this model's next version.")
    dataset: str = Field(description="A dataset's id.")
    method: str
    seed: Seed = 0
    time_limit: Real | None = Field(
        None, gt=0, le=1e7, description="Seconds. An iterative fit then gives its best so far."
    )
    weights: Label | None = Field(None, description="A column of row weights.")
    exclude: list[Label] = Field([], description="Columns to leave out.")
    include: list[Label] = Field([], description="Ignored columns to put back.")
    kinds: dict[Label, Literal["categorical", "continuous", "ignored"]] = Field(
        {}, description="By column, in place of the dataset's guess.", examples=[{}]
    )
    discretize: Discretize | None = None
    validation: Validate | None = Field(None, alias="validate")

    @property
    def predicted(self) -> str | None:
        return self.validation.target if self.validation else None

    def ready(self, inputs: FitInputs) -> Prepared:
        """`prepare`, with the learning of bins before each fit."""
        prepared, asked = self.prepare(inputs), self.discretize
        if asked is None or not asked.learns:
            return prepared
        target = None
        if asked.method == "mdl":
            if (named := asked.target or self.predicted) is None:
                message = "`mdl` bins separate the states of a class: name it `discretize.target`."
                raise InvalidInput("no_target", message)
            target = prepared.with_states(named, "`discretize.target`")
        binning = Binning(asked.method or "quantile", asked.most_bins, target)
        return replace(prepared, learner=BinningLearner(prepared.learner, binning))

    @abstractmethod
    def prepare(self, inputs: FitInputs) -> Prepared:
        """Called at submission, where its refusals are 422s, and again to run the job."""

    def check(self, prepared: Prepared) -> None:
        """Refusals that read the cells. Called at submission only."""
        prepared.source.refuse_bad_weights()
        prepared.source.refuse_misfits("Mend the node in the graph, or the dataset.")
