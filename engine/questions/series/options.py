"""The options of the questions that only a dynamic model answers."""

from pydantic import Field, SkipValidation

from engine.cpd.documents import Label
from engine.labels import Value
from engine.questions.options import Inference, Level, PerRowOptions
from engine.questions.series.state import FilterState
from engine.shapes import Body, Whole
from engine.timing.options import TimeOptions


class DecodeOptions(PerRowOptions, TimeOptions):
    pass


class OfNodes(Body):
    targets: list[Label] | None = Field(
        None, description="Default: every node but the calendar's.", examples=[None]
    )
    state: FilterState | None = Field(
        None, description="From the `filter` of the earlier rows.", examples=[None]
    )


class FilterOptions(OfNodes, DecodeOptions):
    level: Level | None = Field(
        None, description="Also give numbers an interval of this probability.", examples=[None]
    )


class ForecastOptions(OfNodes, Inference, TimeOptions):
    steps: Whole = Field(1, ge=1, le=1_000_000, description="For each series.")
    level: Level = Field(0.9, description="The probability of `intervals`, which are equal-tailed.")
    future: list[SkipValidation[dict[str, Value]]] = Field(
        [], description="What is known of the steps ahead, as rows.", examples=[[]]
    )
