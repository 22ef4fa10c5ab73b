"""How two models differ on the same rows, as `evaluate` answers it."""

from typing import Literal

from pydantic import BaseModel, Field

from engine.cpd.documents import Interval
from engine.shapes import Figure, optional


class Paired(BaseModel):
    """One figure of both. A value is null if a row that is impossible makes it infinite."""

    this: Figure = Field(examples=[0.86])
    other: Figure = Field(examples=[0.83])
    difference: Figure = Field(None, description="`this` − `other`.", examples=[0.03])
    interval: Interval | None = Field(None, description="Null if the rows cannot tell its width.")
    p_value: Figure = Field(None, description="Two-sided, of no difference.", examples=[0.002])
    better: Literal["this", "other"] | None = Field(None, description="Null if that is in doubt.")
    rows: int = Field(description="Those that both could be scored on for this figure.")


class Difference(BaseModel):
    """Figures are those of `evaluate`, over the rows that both models could be scored on."""

    level: float = Field(examples=[0.95])
    target: str | None = optional()
    rows: int = Field(description="Those compared: on `target`, or without one by likelihood.")
    rows_left_out: int = Field(description="The other rows with weight.")
    mean_log_likelihood: Paired | None = Field(None, description="Null if it is not comparable.")
    accuracy: Paired | None = optional()
    log_loss: Paired | None = optional()
    brier: Paired | None = optional()
    auc: Paired | None = optional()
    rmse: Paired | None = optional()
    mae: Paired | None = optional()
    crps: Paired | None = optional()
    coverage: Paired | None = optional("Of the 90% interval. The nearer to 0.9 is the better.")
