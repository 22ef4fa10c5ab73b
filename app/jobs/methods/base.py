"""What every job's request has, and what preparing one gives."""

from abc import abstractmethod
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Annotated, Any, NamedTuple, Self

from pydantic import Discriminator, Field, Tag, model_validator

from app.datasets.coding import CodedDataset
from app.datasets.stored import StoredDataset
from app.http.shapes import Body, Real, Seed, Whole
from app.models.schemas import Name, Report, VersionReference
from app.settings import Settings
from engine.cpd.documents import Label
from engine.errors import InvalidInput, Notice, quoted, suggestion
from engine.formats.document import Graph, GraphDocument
from engine.labels import Matcher
from engine.learn.folds import Split
from engine.learn.task import Fitted, Learner, Task
from engine.network import Network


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

    def split(self, task: Task) -> Split:
        target = None
        if self.target is not None:
            names = [variable.name for variable in task.layout.discrete]
            if (at := Matcher(names).find(self.target)) is None:
                raise InvalidInput(
                    "unknown_node",
                    f"`validate.target` names {quoted(self.target)}, which is not a discrete node "
                    f"of the model. {suggestion(self.target, names)}",
                )
            target = names[at]
        return (
            Split(None, self.holdout, target) if self.holdout else Split(self.folds or 5, 0, target)
        )


class Base(NamedTuple):
    """The version that an update starts from."""

    network: Network
    report: Report


@dataclass(frozen=True, eq=False)
class Inputs:
    """What a request refers to, looked up when it was submitted."""

    settings: Settings
    dataset: StoredDataset
    graph: Graph | None = None
    base: Base | None = None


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
    validation: Validate | None = Field(None, alias="validate")

    @abstractmethod
    def prepare(self, inputs: Inputs) -> Prepared:
        """Called at submission, where its refusals are 422s, and again to run the job."""

    def check(self, prepared: Prepared) -> None:
        """Refusals that read the cells. Called at submission only."""
        prepared.source.refuse_bad_weights()
        prepared.source.refuse_misfits("Mend the node in the graph, or the dataset.")
