"""What every specification of a fit has, and what preparing one gives."""

from abc import abstractmethod
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from typing import Annotated, Any, ClassVar, Literal, NamedTuple, Self

from pydantic import Field, StrictBool, model_validator

from engine.cpd.documents import Label
from engine.data import Source
from engine.datasets.dataset import Dataset, weights_from_file
from engine.errors import InvalidInput, Notice, quoted, suggestion
from engine.formats.document import Graph
from engine.labels import Matcher
from engine.learn.bins import Binning, BinningLearner
from engine.learn.task import Fitted, Learner, Task
from engine.learn.transforming import require_positive
from engine.learn.validation.folds import Split
from engine.limits import Limits
from engine.model import Model
from engine.reports.report import Report
from engine.reports.training import Interventions, MissingPolicy, WeightKind
from engine.series.learning.transforming import require_above_zero
from engine.series.learning.validation import HeldOutPart, SeriesSplit
from engine.shapes import Body, Real, Seed, Whole
from engine.specs.inputs.training_rows import Series, TrainingRows
from engine.timing.options import TimeOptions
from engine.transforms.fitting import Kind


class Validate(Body):
    """Five folds unless told otherwise. The stored model is still fitted on every row."""

    folds: Whole | None = Field(None, ge=2, le=1000)
    holdout: Real | None = Field(None, gt=0, lt=1, description="The share of rows held out.")
    target: Label | None = Field(
        None, description="A node to predict. Folds are stratified by a class."
    )
    by: HeldOutPart | None = Field(
        None,
        description="With `time`: hold out the `future` of each series, or whole `series`. "
        "Default: whole ones, if there are at least ten.",
    )

    @model_validator(mode="after")
    def _one_way(self) -> Self:
        if self.folds and self.holdout:
            raise ValueError("give `folds` or `holdout`, not both")
        return self

    def series_split(self) -> SeriesSplit:
        return (
            SeriesSplit(None, self.holdout, self.by)
            if self.holdout
            else SeriesSplit(self.folds or 5, 0, self.by)
        )

    def split(self, prepared: "Prepared") -> Split:
        if self.by and prepared.series is None:
            message = "`validate.by` is for series. Give `time`, or leave it out."
            raise InvalidInput("invalid_request", message, option="validate.by")
        target = prepared.target
        if self.target is not None:
            numbers = [v.name for v in prepared.task.layout.continuous]
            at = Matcher(numbers).find(self.target)
            target = (
                prepared.with_states(self.target, "validate.target") if at is None else numbers[at]
            )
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


@dataclass(frozen=True, eq=False)
class FitInputs:
    """What a fit works on. graph: the specification's, checked. base: what an update adds to.

    origin: the report of the model that `graph` was taken from.
    """

    limits: Limits
    dataset: Dataset
    graph: Graph | None = None
    base: Model | None = None
    origin: Report | None = None

    @property
    def earlier(self) -> Report | None:
        return self.base.report if self.base else self.origin


class Extras(NamedTuple):
    """Fields that a method adds to, or changes in, a version's `metrics` and `fit`."""

    metrics: dict[str, Any]
    fit: dict[str, Any]


@dataclass(frozen=True, eq=False)
class Prepared:
    """`learner(task, rows)` is the fit. Validation calls it again on parts of `rows`.

    missing: how it treats missing cells, if an update can do the same.
    earlier_weight: that of the rows which it does not read, but whose statistics it keeps.
    transforms: those that it learns, by node.
    """

    task: Task
    source: TrainingRows
    learner: Learner
    notices: list[Notice] = field(default_factory=list)
    extras: Callable[[Fitted], Extras] = lambda _: Extras({}, {})
    target: str | None = None
    missing: MissingPolicy | None = None
    earlier_weight: float | None = 0.0
    transforms: Mapping[str, Kind] = field(default_factory=dict)

    @property
    def series(self) -> Series | None:
        return self.source.series

    @property
    def rows(self) -> Source:
        """What the learner is given."""
        return [self.series.steps] if self.series else self.source

    def with_states(self, name: str, option: str) -> str:
        """The node that `name` means, which must have the same states on any rows."""
        names = [variable.name for variable in self.source.layout.discrete]
        if (at := Matcher(names).find(name)) is None:
            raise InvalidInput(
                "unknown_node",
                f"`{option}` names {quoted(name)}, which is not a node of the model with states or "
                f"given cuts. {suggestion(name, names)}",
                node=name,
                option=option,
            )
        return names[at]


class FitSpec(TimeOptions):
    """The options that every method has."""

    method: str
    seed: Seed = 0
    time_limit: Real | None = Field(
        None, gt=0, le=1e7, description="Seconds. An iterative fit then gives its best so far."
    )
    weights: Label | None = Field(None, description="A column of row weights.")
    weight_kind: WeightKind | None = Field(
        None,
        description="`frequency`, the default: a weight of 2 is the row twice. `sampling`: only "
        "their ratios matter, and the evidence is that of the effective sample size.",
    )
    interventions: Interventions | None = None
    exclude: list[Label] = Field([], description="Columns to leave out.")
    include: list[Label] = Field([], description="Ignored columns to put back.")
    kinds: dict[Label, Literal["categorical", "continuous", "ignored"]] = Field(
        {}, description="By column, in place of the dataset's guess.", examples=[{}]
    )
    ordered: dict[Label, Annotated[list[Label], Field(min_length=1)]] = Field(
        {}, description="By column, its states from the lowest to the highest.", examples=[{}]
    )
    discretize: Discretize | None = None
    validation: Validate | None = Field(None, alias="validate")
    intervals: StrictBool | Literal["auto"] = Field(
        "auto",
        description="What is kept for credible intervals after missing cells. `auto`: the joint "
        "posterior if it costs little beside the fit, and else a wider one. `true`: the joint "
        "one, however long it takes; `mle` then has intervals too. `false`: nothing.",
    )

    intervals_without_prior: ClassVar[bool] = False

    @property
    def predicted(self) -> str | None:
        return self.validation.target if self.validation else None

    def resolved(self, inputs: FitInputs, notices: list[Notice]) -> Self:
        """With the options that it takes over from its file, or from an earlier model."""
        dataset, column = inputs.dataset, inputs.dataset.about.read.weights
        if column is None or "weights" in self.model_fields_set:
            return self
        other_uses = map(dataset.matcher.find, [*self.exclude, *self.include, *self.kinds])
        if dataset.position(column, "weights") in other_uses:
            return self
        notices.append(weights_from_file(column))
        return self.model_copy(update={"weights": column})

    def ready(self, inputs: FitInputs) -> Prepared:
        """`prepare`, with the learning of bins before each fit."""
        prepared, asked = self.prepare(inputs), self.discretize
        if asked is None or not asked.learns:
            return prepared
        target = None
        if asked.method == "mdl":
            if (named := asked.target or self.predicted) is None:
                message = "`mdl` bins separate the states of a class: name it `discretize.target`."
                raise InvalidInput("no_target", message, option="discretize.target")
            target = prepared.with_states(named, "discretize.target")
        binning = Binning(asked.method or "quantile", asked.most_bins, target)
        return replace(prepared, learner=BinningLearner(prepared.learner, binning))

    def refuse_time(self, instead: str) -> None:
        for option in self.about_time:
            message = (
                f"The method `{self.method}` takes each row by itself. For series, use {instead}."
            )
            raise InvalidInput("unsupported_option", message, option=option)

    def refuse_intervals(self, whose: str) -> None:
        if self.intervals is True:
            message = f"{whose} parameters have no posterior, so it takes no `intervals`."
            raise InvalidInput("unsupported_option", message, option="intervals")

    @abstractmethod
    def prepare(self, inputs: FitInputs) -> Prepared:
        """Quick, so that a service can refuse a request before it queues it."""

    def check(self, prepared: Prepared) -> None:
        """The refusals that have to read the cells."""
        prepared.source.refuse_misfits("Mend the node in the graph, or the dataset.")
        self._require_logarithms(prepared)

    def _require_logarithms(self, prepared: Prepared) -> None:
        logged = [name for name, kind in prepared.transforms.items() if kind == "log"]
        stated = (v for v in prepared.source.layout.continuous if v.transform)
        logged += [v.name for v in stated if v.transform and v.transform.logarithmic]
        if prepared.series:
            require_above_zero(prepared.series.steps, logged)
        require_positive(prepared.source if logged else (), logged)
