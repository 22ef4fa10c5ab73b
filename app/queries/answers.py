"""Answers to questions."""

from typing import Literal

from pydantic import BaseModel, Field

from engine.cpd.documents import Interval
from engine.errors import Notice
from engine.labels import Value
from engine.questions.options import Fill
from engine.questions.series.state import FilterState
from engine.reports.difference import Difference
from engine.reports.fidelity import Fidelity
from engine.reports.report import Served
from engine.reports.validation import MethodUsed, Validation
from engine.shapes import Figure, optional

ByState = dict[str, float]


class Answer(Served):
    method: MethodUsed = Field(
        description="`likelihood_weighting` if any part is approximate, or along series `gpb2` or "
        "`particle_filter`."
    )
    warnings: list[Notice]


class Result(BaseModel):
    id: Value = optional("The row's cell in `id_column`.")
    impossible: bool = Field(description="The row has probability zero, and nulls for figures.")
    warnings: list[Notice] | None = optional()
    method: MethodUsed | None = optional("Given for a row that is approximate.")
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
    contributions: dict[str, Figure] | None = optional(
        "By column, with `explain`. Null for a cell that alone makes the label certain."
    )
    decision: str | None = optional("With `costs`, the state of least expected cost.")
    expected_cost: float | None = optional()
    standard_error: ByState | None = optional()


class ClassifyAnswer(Answer):
    target: str
    results: list[ClassifyResult]
    explanation: str | None = optional("What `contributions` mean.")


class PredictResult(Result):
    mean: Figure = Field(examples=[31.4])
    sd: Figure
    median: Figure
    interval: Interval | None = Field(description="Equal-tailed, of the probability `level`.")
    quantiles: dict[str, float] | None = optional("By level, for those that were asked.")
    standard_error: float | None = optional("Of `mean`.")


class PredictAnswer(Answer):
    target: str
    level: float
    results: list[PredictResult]


class ImputeResult(Result):
    row: dict[str, Value] | None = Field(examples=[{"Flavor": "cherry", "Wrapper": "red"}])
    filled: list[str] = Field(examples=[["Wrapper"]])
    fill: Fill
    draws: list[dict[str, Value]] | None = optional("With `draws`, so many drawn completions.")


class ImputeAnswer(Answer):
    results: list[ImputeResult]


class SurprisingCell(BaseModel):
    column: str
    value: str | float
    expected: str | float = Field(description="The likeliest state or number, given the rest.")
    surprise: Figure = Field(description="ln p(expected | rest) − ln p(value | rest).")
    probability: float | None = optional("Of a state, given the rest of the row.")
    sd: float | None = optional("Of a number, given the rest of the row.")


class AnomalyResult(Result):
    score: Figure = Field(description="Minus the row's log-likelihood.", examples=[0.916])
    tail_probability: float = Field(
        description="Of a row that is no likelier, among the model's with the same cells present.",
        examples=[0.4],
    )
    log_tail_probability: Figure = Field(
        description="Its logarithm, which does not round to zero.", examples=[-0.916]
    )
    tail_standard_error: float | None = optional("Of `tail_probability`, if that is estimated.")
    rank: int = Field(description="1 for the row of the lowest `tail_probability`.")
    cells: list[SurprisingCell]
    standard_error: float | None = optional()


class AnomaliesAnswer(Answer):
    results: list[AnomalyResult]
    ranking: list[int] = Field(description="Positions of rows, from 0, the most surprising first.")


class MeanAndSd(BaseModel):
    mean: float
    sd: float


class StepResult(BaseModel):
    sequence: str | None = optional("The name of its series.")
    time: str | float | None = optional("In ISO 8601, if the times are dates.")


class StepMarginals(StepResult):
    marginals: dict[str, ByState] = Field(examples=[{"Rain": {"yes": 0.82, "no": 0.18}}])
    moments: dict[str, MeanAndSd]
    intervals: dict[str, Interval] | None = optional("By number, of the probability `level`.")


class RowOfSeries(StepResult):
    id: Value = optional("The row's cell in `id_column`.")
    warnings: list[Notice] | None = optional()


class FilterResult(StepMarginals, RowOfSeries):
    log_likelihood: float = Field(description="Of the row, given the earlier ones.")


class SmoothAnswer(Answer):
    results: list[FilterResult]
    log_likelihood: float = Field(description="Of the rows, given any `state`.", examples=[-3.37])


class FilterAnswer(SmoothAnswer):
    state: FilterState


class DecodeResult(RowOfSeries):
    assignment: dict[str, str | float] = Field(examples=[{"Rain": "yes", "Umbrella": "yes"}])


class DecodeAnswer(Answer):
    results: list[DecodeResult]
    log_likelihood: float
    log_probability: float = Field(description="Of the path's states, given the rows.")


class ForecastResult(StepMarginals):
    step: int = Field(description="How far ahead, from 1.")


class ForecastAnswer(Answer):
    results: list[ForecastResult] = Field(description="Series after series.")
    level: float


class StandardErrors(BaseModel):
    marginals: dict[str, ByState]
    moments: dict[str, dict[Literal["mean"], float]]
    log_evidence: float


class JointState(BaseModel):
    states: dict[str, str]
    p: float


class Curve(BaseModel):
    x: list[float] = Field(description="Rising, over all but a thousandth of the probability.")
    y: list[float] = Field(description="The density at each.")


class QueryAnswer(Answer):
    marginals: dict[str, ByState] = Field(examples=[{"Flavor": {"cherry": 0.8, "lime": 0.2}}])
    moments: dict[str, MeanAndSd]
    quantiles: dict[str, dict[str, float]] | None = optional("By continuous target, then level.")
    density: dict[str, Curve | None] | None = optional("Null for a value that is certain.")
    masses: dict[str, ByState] | None = optional("The point masses, which `density` leaves out.")
    log_evidence: float = Field(examples=[-0.6])
    joint: list[JointState] | None = optional("The last target changes fastest.")
    intervals: dict[str, dict[str, Interval]] | None = optional("By state, or for `mean` and `sd`.")
    standard_error: StandardErrors | None = optional()
    effective_sample_size: float | None = optional()


class MpeAnswer(Answer):
    assignment: dict[str, str | float] = Field(examples=[{"Flavor": "cherry"}])
    probability: float = Field(description="Of the assignment's states, given the evidence.")
    log_probability: float


class Gain(BaseModel):
    variable: str
    bits: float


class InformationAnswer(Answer):
    target: str
    entropy_bits: float = Field(description="What is left to learn of the target.")
    results: list[Gain]


class Entry(BaseModel):
    node: str
    given: dict[str, str]
    state: str
    p: float
    derivative: float = Field(description="The rest of the entry's row moves in proportion.")


class SensitivityAnswer(Answer):
    target: str
    state: str
    probability: float
    results: list[Entry]


class BlanketAnswer(Served):
    node: str
    blanket: list[str]
    parents: list[str]
    children: list[str]
    spouses: list[str] = Field(description="The children's other parents.")


class SeparationAnswer(Served):
    separated: bool
    path: list[str] | None = Field(description="An open path from `x` to `y`, if there is one.")


class SampleAnswer(Answer):
    rows: list[dict[str, str | float]] = Field(examples=[[{"Flavor": "lime", "Wrapper": "red"}]])
    effective_sample_size: float | None = optional("Of the pool, if rows were resampled.")


class DifferenceAnswer(Difference):
    against: Served


class EvaluateAnswer(Validation, Served):
    difference: DifferenceAnswer | None = optional("With `against`: this version minus that one.")
    warnings: list[Notice]


class FidelityAnswer(Fidelity, Served):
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
