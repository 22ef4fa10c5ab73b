"""What a version says of the series that it was fitted on, and of how a joint model was chosen."""

from typing import Any

from pydantic import BaseModel, Field

from engine.series.learning.joint import FittedSeries
from engine.shapes import Figure, optional


class SeriesReport(BaseModel):
    count: int = Field(description="The series.")
    steps: int = Field(description="In all of them.")
    skipped: int = Field(description="The steps that had no row.")
    step: str | float | None = optional("From one to the next.")


class SeriesCandidate(BaseModel):
    lags: list[int] = Field(description="Those at which some column has a parent.")
    states: int = Field(description="Of the hidden chain; 1 is none.")
    mean_log_likelihood: Figure = Field(description="Of a held-out step, given the earlier ones.")
    chosen: bool


def series_candidates(fitted: FittedSeries) -> dict[str, Any]:
    tried = [SeriesCandidate(**own._asdict(), chosen=own is fitted.chosen) for own in fitted.tried]
    return {"candidates": tried or None, "widening": fitted.widening}
