"""Answers to questions about causes."""

from typing import Literal

from pydantic import BaseModel, Field

from app.queries.answers import Answer, ByState, MeanAndSd
from engine.causal.identification.verdict import Rule
from engine.cpd.documents import Interval
from engine.errors import Notice
from engine.reports.report import Served
from engine.shapes import Figure, optional


class Instrument(BaseModel):
    node: str
    given: list[str] = Field(description="What must be held for it to be one.")


class Identification(Served):
    treatment: str
    outcome: str
    identified: bool
    rule: Rule | None
    mediators: list[str] | None = Field(description="Those of the front door.")
    path: list[str] | None = Field(description="An open one, if it is not identified.")
    instruments: list[Instrument] = Field(description="If it is not identified.")
    warnings: list[Notice]


class IdentifyAnswer(Identification):
    adjustment: list[list[str]] = Field(description="Minimal sets, the smallest first.")
    efficient_adjustment: list[str] | None
    possible_parents: list[list[str] | None] = Field(
        description="The treatment's, in equivalent graphs that differ. Null: it has no effect."
    )
    formula: str | None


class PossibleEffect(BaseModel):
    parents: list[str] | None
    effect: float
    interval: Interval | None


class Overlap(BaseModel):
    outside: float = Field(description="The share with under a 2% chance of one of the values.")
    effective_rows: tuple[float, float] = Field(description="Of the control and the treated.")
    propensity: Interval | None = optional("The least and the greatest.")
    histograms: list[list[float]] | None = optional("Of the propensity in each arm, from 0 to 1.")


class Balance(BaseModel):
    """The treated less the controls, in standard deviations, before and after weighting."""

    variable: str
    state: str | None
    before: float
    after: float


class Sensitivity(BaseModel):
    e_value: Figure = Field(description="The risk ratio that a confounder would need with both.")
    robustness_value: float | None = optional("The share of both variances that it would explain.")
    robustness_value_of_interval: float | None = optional("The same, for the interval to hold 0.")


class EffectAnswer(Identification, Answer):
    values: tuple[str | float, str | float]
    state: str | None
    population: Literal["all", "treated"]
    level: float
    effect: float | None = Field(description="The treated less the control.")
    interval: Interval | None
    means: tuple[float, float] | None = Field(description="Under each of the `values`.")
    estimator: Literal["graph", "model", "doubly_robust", "plug_in"] | None
    adjustment: list[str] | None
    bounds: Interval | None = Field(description="If it is not identified.")
    possible_effects: list[PossibleEffect] | None = optional("By equivalent graph.")
    standard_error: float | None = optional()
    rows: float | None = optional("The weight of those that were used.")
    overlap: Overlap | None = optional()
    balance: list[Balance] | None = optional("The least balanced first.")
    sensitivity: Sensitivity | None = optional("What would explain the effect away.")


class Causation(BaseModel):
    """Bounds on the probabilities that `cause` is so for the outcome's `state`."""

    cause: str
    state: str
    necessity: Interval | None
    sufficiency: Interval | None
    necessity_and_sufficiency: Interval | None


class CounterfactualAnswer(Answer):
    marginals: dict[str, ByState]
    moments: dict[str, MeanAndSd]
    bounds: dict[str, dict[str, Interval] | None] = Field(description="Null for a number.")
    causation: dict[str, Causation] = Field(description="By outcome, for labels of two states.")


class Rejection(BaseModel):
    x: str
    y: str
    given: list[str]
    p_value: float
    adjusted_p_value: float = Field(description="By Holm's method.")
    correlation: float = Field(description="The size of the dependence, from 0 to 1.")
    rows: float


class CheckGraphAnswer(Served):
    consistent: bool = Field(description="Nothing was rejected.")
    tested: int
    rejections: int
    rejected: list[Rejection] = Field(description="The clearest first.")
    alpha: float
    warnings: list[Notice]
