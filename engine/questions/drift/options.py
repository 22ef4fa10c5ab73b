"""The options of `drift`."""

from pydantic import Field

from engine.questions.options import Level, WeightedOptions
from engine.reports.training import WeightKind
from engine.shapes import Real
from engine.timing.options import TimeOptions


class DriftOptions(WeightedOptions, TimeOptions):
    weight_kind: WeightKind | None = Field(
        None, description="As in a fit. Default: the fit's own.", examples=[None]
    )
    alpha: Level = Field(0.01, description="The most chance of any alarm if nothing changed.")
    min_size: Real = Field(0.05, ge=0, le=1, description="A smaller change is no drift.")
