"""The options of each question. Rows, where it takes them, come beside these."""

from typing import Annotated, Any, ClassVar, Literal

from pydantic import Field, SkipValidation, model_validator

from engine.cpd.documents import Amount, Label
from engine.inference.answers import Method
from engine.inference.approximate.rows import MOST_SAMPLED_CELLS
from engine.labels import Value
from engine.reports.training import WeightKind
from engine.shapes import Body, Real, Seed, Whole
from engine.timing.options import Short, StepSpelling, TimeOptions

Fill = Literal["joint", "marginal"]
Evidence = Annotated[dict[str, SkipValidation[Value]], Field(examples=[{"Wrapper": "red"}])]
OnUnknown = Annotated[
    Literal["error", "ignore"],
    Field(description="`ignore` takes an unknown state as missing, with a warning."),
]
Target = Annotated[
    Label | None, Field(description="Default: a classifier's own.", examples=["Flavor"])
]
Level = Annotated[Real, Field(gt=0, lt=1)]
Numbers = Annotated[
    bool | None,
    Field(
        description="Give a number for a bin, and for a state that is one. Models of the methods "
        "`joint` and `regressor` always do."
    ),
]


class Between(Body):
    """Both ends belong to the range. One may be left out."""

    min: Value = None
    max: Value = None


class Inference(Body):
    _BUDGET: ClassVar[int] = MOST_SAMPLED_CELLS

    method: Literal["auto", "exact", "likelihood_weighting"] = Field(
        "auto", description="`auto` is exact wherever it can be. `exact` refuses elsewhere."
    )
    samples: Whole = Field(
        Method.samples,
        ge=100,
        le=10_000_000,
        description="For each row. Unless it is given, very many rows get 1,000 each.",
    )
    seed: Seed = 0
    on_unknown: OnUnknown = "error"

    @property
    def how(self) -> Method:
        budget = None if "samples" in self.model_fields_set else self._BUDGET
        return Method(self.method, self.samples, self.seed, budget)


class WeightedOptions(Inference):
    weights: Label | None = Field(None, description="A column of row weights.", examples=[None])


class PerRowOptions(Inference):
    id_column: Label | None = Field(
        None, description="A column to repeat beside each result.", examples=[None]
    )


class LikelihoodOptions(PerRowOptions, WeightedOptions, TimeOptions):
    pass


class ClassifyOptions(PerRowOptions):
    """The target's value in a row is not evidence."""

    target: Target = None
    explain: bool = Field(False, description="Also give each column's contribution.")
    explain_class: Label | None = Field(
        None,
        description="Explain the odds of this state in every row, and not of each row's label.",
        examples=[None],
    )
    costs: dict[Label, dict[Label, Annotated[Real, Field(ge=-1e100, le=1e100)]]] | None = Field(
        None,
        description="By true state, then by decision. Unless given, an error costs 1.",
        examples=[None],
    )


class PredictOptions(PerRowOptions):
    """The target's value in a row is not evidence."""

    target: Label | None = Field(None, description="Default: a regressor's own.", examples=[None])
    level: Level = Field(0.9, description="The probability of `interval`, which is equal-tailed.")
    quantiles: list[Level] = Field([], max_length=1000, description="Levels to give as well.")


class ImputeOptions(PerRowOptions, TimeOptions):
    numbers: Numbers = None
    draws: Whole | None = Field(
        None,
        ge=1,
        le=1000,
        description="Also draw so many completions of each row, for multiple imputation.",
        examples=[None],
    )
    fill: Fill | None = Field(
        None,
        description="`joint` gives a row its most probable completion, `marginal` each cell its "
        "most probable state or its mean. Default: `joint` wherever it can be exact, and "
        "`marginal` under an auxiliary hidden class and along series.",
    )


class AnomaliesOptions(PerRowOptions, TimeOptions):
    cells: Whole = Field(3, ge=0, le=100, description="The most cells to blame in a row.")
    tail_samples: Annotated[Whole, Field(ge=100, le=100_000)] | None = Field(
        None,
        description="Rows drawn for each pattern of missing cells, where `tail_probability` is "
        "not exact. Default: 32 to 32,768, by their cost.",
        examples=[None],
    )


class EvaluateOptions(WeightedOptions, TimeOptions):
    # Its figures are sums, in which the errors of many rows average out.
    _BUDGET: ClassVar[int] = 3 * 10**7

    target: Label | None = Field(
        None, description="A class or a number. Default: the model's own.", examples=["Flavor"]
    )
    level: Level = Field(0.95, description="Of the intervals in `difference`.")
    weight_kind: WeightKind | None = Field(
        None,
        description="How much evidence `weights` are in `difference`. Default: as in the model's "
        "fit if that took the same column, and else `frequency`.",
        examples=[None],
    )


class FidelityOptions(WeightedOptions):
    n: Whole = Field(
        10_000, ge=100, le=100_000, description="The samples, and the most real rows to compare."
    )


class Intervals(Body):
    draws: Whole = Field(1000, ge=20, le=20_000, description="Networks drawn from the posterior.")
    level: Real = Field(0.95, gt=0, lt=1)


class QueryOptions(Inference):
    targets: list[Label] | None = Field(
        None, description="Default: every node without evidence.", examples=[["Flavor"]]
    )
    evidence: dict[str, SkipValidation[Value | list[Value] | Between]] = Field(
        {},
        description="By node: a value, a list of the states that are allowed, or a range.",
        examples=[{"Wrapper": "red"}],
    )
    do: Evidence = Field({}, description="Nodes set by intervention.", examples=[{}])
    joint: bool = Field(False, description="Also give the targets' joint table.")
    likelihoods: dict[Label, dict[Label, Amount]] = Field(
        {}, description="Soft evidence: weights by state.", examples=[{}]
    )
    quantiles: list[Level] = Field(
        [0.05, 0.25, 0.5, 0.75, 0.95], max_length=1000, description="For continuous targets."
    )
    density: bool = Field(True, description="Give each continuous target's density as a curve.")
    intervals: Intervals | None = Field(
        None, description="Credible intervals for the answer. `true` takes the defaults."
    )

    @model_validator(mode="before")
    @classmethod
    def _switch(cls, body: Any) -> Any:
        if isinstance(body, dict) and isinstance(wanted := body.get("intervals"), bool):
            return body | {"intervals": {} if wanted else None}
        return body


class SampleOptions(Inference):
    n: Whole = Field(ge=0, le=10**9, examples=[10])
    numbers: Numbers = None
    evidence: Evidence = {}
    do: Evidence = Field({}, description="Nodes set by intervention.", examples=[{}])
    samples: Whole = Field(
        100_000, ge=100, le=10_000_000, description="The pool to resample, if not exact."
    )
    series: Annotated[Whole, Field(ge=1, le=10**7)] | None = Field(
        None, description="Dynamic: so many series, of `n` steps each.", examples=[None]
    )
    start: Short | Real | None = Field(
        None, description="Dynamic: the first time. Default: the training data's.", examples=[None]
    )
    step: StepSpelling | None = Field(
        None, description="Dynamic. Default: the model's.", examples=[None]
    )


class MpeOptions(Body):
    evidence: Evidence = {}
    on_unknown: OnUnknown = "error"


class InformationOptions(Inference):
    target: Target = None
    evidence: Evidence = Field({}, examples=[{}])
    candidates: list[Label] | None = Field(
        None, description="Default: every node that is not latent.", examples=[None]
    )


class SensitivityOptions(MpeOptions):
    target: Target = None
    state: Label = Field(examples=["cherry"])
    limit: Whole = Field(50, ge=1, le=10_000, description="The most entries to give.")


class SeparationOptions(Body):
    x: list[Label] = Field(min_length=1, examples=[["Flavor"]])
    y: list[Label] = Field(min_length=1, examples=[["Wrapper"]])
    given: list[Label] = []


class Predict(Body):
    target: Label
    evidence: Evidence = {}


class Priors(Body):
    priors: list[Amount] | None = None


class CompareOptions(WeightedOptions):
    predict: Predict | None = None
    trace: bool = Field(False, description="Also give the posterior after each row.")
