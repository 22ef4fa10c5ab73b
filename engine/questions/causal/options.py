"""The options of the questions about causes."""

from typing import Annotated, Literal

from pydantic import Field, SkipValidation

from engine.cpd.documents import Label
from engine.labels import Value
from engine.questions.options import Between, Evidence, Inference, Level, WeightedOptions
from engine.shapes import Body, Real, Whole

Bound = Annotated[Real, Field(ge=-1e100, le=1e100)]


class TreatmentAndOutcome(Body):
    treatment: Label = Field(examples=["Flavor"])
    outcome: Label = Field(examples=["Wrapper"])
    population: Literal["all", "treated"] = "all"


class IdentifyOptions(TreatmentAndOutcome):
    given: list[Label] = Field([], description="The nodes that describe a subgroup.")


class OnRows(WeightedOptions):
    weight_kind: Literal["frequency", "sampling"] | None = Field(
        None, description="As in a fit. Default: `frequency`.", examples=[None]
    )


class EffectOptions(TreatmentAndOutcome, OnRows):
    values: Annotated[list[SkipValidation[Value]], Field(min_length=2, max_length=2)] | None = (
        Field(
            None,
            description="The control, and the treated. Default: a label's two states, or a "
            "number's mean and one more.",
            examples=[None],
        )
    )
    state: SkipValidation[Value] = Field(
        None,
        description="Of a discrete outcome. Default: the second of two, or the states as numbers.",
        examples=[None],
    )
    given: dict[str, SkipValidation[Value | list[Value] | Between]] = Field(
        {}, description="A subgroup, in the form of a query's `evidence`.", examples=[{}]
    )
    level: Level = 0.95
    draws: Whole = Field(1000, ge=20, le=20_000, description="Networks drawn from the posterior.")
    outcome_range: tuple[Bound, Bound] | None = Field(
        None,
        description="The least and the most that a number can be, for `bounds`.",
        examples=[None],
    )


class CounterfactualOptions(Inference):
    evidence: Evidence = Field({}, description="What was seen.")
    do: Evidence = Field(min_length=1, description="What is set instead.")
    targets: list[Label] | None = Field(
        None, description="Default: the effects of the set nodes.", examples=[None]
    )


class CheckGraphOptions(OnRows):
    alpha: Level = Field(0.05, description="The chance that a true graph has any rejection.")
    limit: Whole = Field(100, ge=1, le=10_000, description="The most rejections to list.")
