"""Questions to a model."""

from typing import Annotated, Any, Literal, Self

from pydantic import Field, SkipValidation, model_validator

from app.models.schemas import VersionReference
from engine.cpd.documents import Amount, Label
from engine.inference.answers import Method
from engine.labels import Value
from engine.shapes import Body, Real, Seed, Whole

Row = dict[str, Value]
"""Checked cell by cell as it is coded, which is many times faster than checking it here."""
Fill = Literal["joint", "marginal"]
Evidence = Annotated[dict[str, SkipValidation[Value]], Field(examples=[{"Wrapper": "red"}])]
OnUnknown = Annotated[
    Literal["error", "ignore"],
    Field(description="`ignore` takes an unknown state as missing, with a warning."),
]
Target = Annotated[
    Label | None, Field(description="Default: a classifier's own.", examples=["Flavor"])
]


class Inference(Body):
    method: Literal["auto", "exact", "likelihood_weighting"] = Field(
        "auto", description="`auto` is exact wherever it can be. `exact` refuses elsewhere."
    )
    samples: Whole = Field(Method.samples, ge=100, le=10_000_000, description="For each row.")
    seed: Seed = 0
    on_unknown: OnUnknown = "error"

    @property
    def how(self) -> Method:
        return Method(self.method, self.samples, self.seed)


class RowsQuestion(Inference):
    """It takes `rows` or `dataset`."""

    rows: list[SkipValidation[Row]] | None = Field(
        None, examples=[[{"Flavor": "cherry", "Wrapper": None}]]
    )
    dataset: str | None = Field(None, description="A dataset's id.", examples=[None])

    @model_validator(mode="after")
    def _one_source(self) -> Self:
        if (self.rows is None) == (self.dataset is None):
            raise ValueError("give either `rows` or `dataset`")
        return self


class WeightedQuestion(RowsQuestion):
    weights: Label | None = Field(None, description="A column of row weights.", examples=[None])


class PerRowQuestion(RowsQuestion):
    id_column: Label | None = Field(
        None, description="A column to repeat beside each result.", examples=[None]
    )


class LikelihoodQuestion(PerRowQuestion, WeightedQuestion):
    pass


class ClassifyQuestion(PerRowQuestion):
    """The target's value in a row is not evidence."""

    target: Target = None
    explain: bool = Field(False, description="Also give each column's contribution.")
    costs: dict[Label, dict[Label, Annotated[Real, Field(ge=-1e100, le=1e100)]]] | None = Field(
        None,
        description="By true state, then by decision. Unless given, an error costs 1.",
        examples=[None],
    )


class ImputeQuestion(PerRowQuestion):
    fill: Fill | None = Field(
        None,
        description="`joint` gives a row its most probable completion, `marginal` each cell its "
        "most probable state or its mean. Default: `joint` wherever it can be exact.",
    )


class AnomaliesQuestion(PerRowQuestion):
    cells: Whole = Field(3, ge=0, le=100, description="The most cells to blame in a row.")


class EvaluateQuestion(WeightedQuestion):
    target: Target = None
    samples: Whole = Field(1000, ge=100, le=10_000_000, description="For each sampled row.")


class Intervals(Body):
    draws: Whole = Field(1000, ge=20, le=20_000, description="Networks drawn from the posterior.")
    level: Real = Field(0.95, gt=0, lt=1)


class QueryQuestion(Inference):
    targets: list[Label] | None = Field(
        None, description="Default: every node without evidence.", examples=[["Flavor"]]
    )
    evidence: Evidence = {}
    do: Evidence = Field({}, description="Nodes set by intervention.", examples=[{}])
    joint: bool = Field(False, description="Also give the targets' joint table.")
    likelihoods: dict[Label, dict[Label, Amount]] = Field(
        {}, description="Soft evidence: weights by state.", examples=[{}]
    )
    intervals: Intervals | None = Field(
        None, description="Credible intervals, for a Bayesian fit. `true` takes the defaults."
    )

    @model_validator(mode="before")
    @classmethod
    def _switch(cls, body: Any) -> Any:
        if isinstance(body, dict) and isinstance(wanted := body.get("intervals"), bool):
            return body | {"intervals": {} if wanted else None}
        return body


class SampleQuestion(Inference):
    n: Whole = Field(ge=0, le=10**9, examples=[10])
    evidence: Evidence = {}
    samples: Whole = Field(
        100_000, ge=100, le=10_000_000, description="The pool to resample, if not exact."
    )


class MpeQuestion(Body):
    evidence: Evidence = {}
    on_unknown: OnUnknown = "error"


class InformationQuestion(Inference):
    target: Target = None
    evidence: Evidence = Field({}, examples=[{}])
    candidates: list[Label] | None = Field(
        None, description="Default: every node that is not latent.", examples=[None]
    )


class SensitivityQuestion(MpeQuestion):
    target: Target = None
    state: Label = Field(examples=["cherry"])
    limit: Whole = Field(50, ge=1, le=10_000, description="The most entries to give.")


class SeparationQuestion(Body):
    x: list[Label] = Field(min_length=1, examples=[["Flavor"]])
    y: list[Label] = Field(min_length=1, examples=[["Wrapper"]])
    given: list[Label] = []


class Hypothesis(VersionReference):
    prior: Amount | None = Field(None, description="Give it for all, or for none to weigh equally.")


class Predict(Body):
    target: Label
    evidence: Evidence = {}


class CompareQuestion(WeightedQuestion):
    hypotheses: Annotated[list[Hypothesis], Field(min_length=1, max_length=1000)]
    predict: Predict | None = None
    trace: bool = Field(False, description="Also give the posterior after each row.")
