"""Questions to a model, and their answers."""

from typing import Annotated, Any, Literal, Self

from pydantic import BaseModel, Field, SkipValidation, model_validator

from app.http.shapes import Body, Figure, Real, Seed, Whole, optional
from app.models.schemas import Served, VersionReference
from app.models.validation import Validation
from engine.cpd.documents import Amount, Interval, Label
from engine.errors import Notice
from engine.inference.answers import Method
from engine.labels import Value

Row = dict[str, Value]
"""Checked cell by cell as it is coded, which is many times faster than checking it here."""
ByState = dict[str, float]
MethodUsed = Literal["exact", "likelihood_weighting"]


class Inference(Body):
    method: Literal["auto", "exact", "likelihood_weighting"] = Field(
        "auto", description="`auto` is exact wherever it can be. `exact` refuses elsewhere."
    )
    samples: Whole = Field(Method.samples, ge=100, le=10_000_000, description="For each row.")
    seed: Seed = 0
    on_unknown: Literal["error", "ignore"] = Field(
        "error", description="`ignore` takes an unknown state as missing, with a warning."
    )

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


class ClassifyQuestion(RowsQuestion):
    target: Label = Field(description="Its value in a row is not evidence.", examples=["Wrapper"])


class EvaluateQuestion(WeightedQuestion):
    target: Label | None = Field(None, description="A node to classify.")
    samples: Whole = Field(1000, ge=100, le=10_000_000, description="For each sampled row.")


class Intervals(Body):
    draws: Whole = Field(1000, ge=20, le=20_000, description="Networks drawn from the posterior.")
    level: Real = Field(0.95, gt=0, lt=1)


class QueryQuestion(Inference):
    targets: list[Label] | None = Field(
        None, description="Default: every node without evidence.", examples=[["Flavor"]]
    )
    evidence: dict[str, SkipValidation[Value]] = Field({}, examples=[{"Wrapper": "red"}])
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


class SampleQuestion(Body):
    n: Whole = Field(ge=0, le=10**9, examples=[10])
    seed: Seed = 0


class Hypothesis(VersionReference):
    prior: Amount | None = Field(None, description="Give it for all, or for none to weigh equally.")


class Predict(Body):
    target: Label
    evidence: dict[str, SkipValidation[Value]] = {}


class CompareQuestion(WeightedQuestion):
    hypotheses: Annotated[list[Hypothesis], Field(min_length=1, max_length=1000)]
    predict: Predict | None = None
    trace: bool = Field(False, description="Also give the posterior after each row.")


class Answer(Served):
    method: MethodUsed = Field(description="`likelihood_weighting` if any part was sampled.")
    warnings: list[Notice]


class Result(BaseModel):
    impossible: bool = Field(description="The row has probability zero, and nulls for figures.")
    warnings: list[Notice] | None = optional()
    method: MethodUsed | None = optional("Given for a row that was sampled.")
    effective_sample_size: float | None = optional()


class LikelihoodResult(Result):
    log_likelihood: Figure = Field(examples=[-0.916])
    standard_error: float | None = optional()


class LikelihoodAnswer(Answer):
    results: list[LikelihoodResult]
    total: Figure = Field(description="Weighted; null if any row is impossible.", examples=[-0.916])


class ClassifyResult(Result):
    label: str | None = Field(examples=["red"])
    probabilities: ByState | None = Field(examples=[{"red": 0.75, "green": 0.25}])
    standard_error: ByState | None = optional()


class ClassifyAnswer(Answer):
    target: str
    results: list[ClassifyResult]


class Moments(BaseModel):
    mean: float
    sd: float


class StandardErrors(BaseModel):
    marginals: dict[str, ByState]
    moments: dict[str, dict[Literal["mean"], float]]
    log_evidence: float


class QueryAnswer(Answer):
    marginals: dict[str, ByState] = Field(examples=[{"Flavor": {"cherry": 0.8, "lime": 0.2}}])
    moments: dict[str, Moments]
    log_evidence: float = Field(examples=[-0.6])
    intervals: dict[str, dict[str, Interval]] | None = optional("By state, or for `mean` and `sd`.")
    standard_error: StandardErrors | None = optional()
    effective_sample_size: float | None = optional()


class SampleAnswer(Served):
    rows: list[dict[str, str | float]] = Field(examples=[[{"Flavor": "lime", "Wrapper": "red"}]])


class EvaluateAnswer(Validation, Served):
    warnings: list[Notice]


class HypothesisResult(Served):
    prior: float
    posterior: float
    log_likelihood: Figure = Field(description="Null if it rules the rows out.")
    bits: Figure = Field(description="−log₂ prior − log₂ likelihood.")
    standard_error: float | None = optional("Of `log_likelihood`, if rows were sampled.")


class Prediction(BaseModel):
    """`map` or `ml` is null if that hypothesis rules out the evidence."""

    bayesian: ByState
    map: ByState | None
    ml: ByState | None


class CompareAnswer(BaseModel):
    hypotheses: list[HypothesisResult]
    map: int = Field(description="The position, from 0, of the most probable hypothesis.")
    ml: int = Field(description="That of the one with the highest likelihood.")
    trace: list[list[float]] | None = optional("The posterior after each row.")
    prediction: Prediction | None = optional()
    method: MethodUsed
    warnings: list[Notice]
