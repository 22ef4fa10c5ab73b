"""Figures on held-out rows, as `validate` and `evaluate` answer them."""

import math
from typing import Any, Literal, Self

from pydantic import BaseModel, Field

from engine.learn.validation.evaluation import Evaluation
from engine.learn.validation.scorecard import CALIBRATION_BINS, Scorecard
from engine.series.learning.validation import HeldOutPart, SeriesEvaluation
from engine.shapes import Figure, optional

MethodUsed = Literal["exact", "likelihood_weighting", "gpb2", "particle_filter"]

_MOST_STATES_IN_FULL = 50


class Sampling(BaseModel):
    rows: int = Field(description="The rows that had no exact answer.")
    standard_error: Figure = Field(description="Of `log_likelihood`.")
    effective_sample_size: float = Field(description="The least among those rows.")


class CalibrationBin(BaseModel):
    low: float
    high: float
    rows: float = Field(description="Their weight.")
    predicted: float = Field(description="Their mean probability.")
    observed: float = Field(description="The share of them in which it came true.")


class Validation(BaseModel):
    """One in logarithms is null if a row is impossible. Predictions need a `target`."""

    rows: int
    log_likelihood: Figure = Field(examples=[-1990.4])
    mean_log_likelihood: Figure = Field(description="For each row, or each unit of weight.")
    by_node: dict[str, Figure] = Field(description="Shares that add up to `log_likelihood`.")
    impossible_rows: int
    method: MethodUsed
    held_out: HeldOutPart | None = optional("Of series: their `future`, or whole `series`.")
    sampling: Sampling | None = optional()
    target: str | None = optional()
    labelled_rows: int | None = optional("Those of `rows` that show `target`.")
    accuracy: float | None = Field(None, description="Over the rows that show `target`.")
    baseline: float | None = optional("The accuracy of always naming their commonest state.")
    log_loss: Figure = Field(None, description="The mean of −ln P(the true state).")
    brier: float | None = optional("The mean of Σ (p − outcome)², halved for two states.")
    auc: float | None = optional("The mean over the states, each against the rest.")
    rmse: Figure = optional("Of a numeric target's predicted mean.")
    mae: Figure = optional("Of that mean.")
    r2: Figure = optional("1 − its squared error over the variance of these rows.")
    crps: Figure = optional("The mean continuous ranked probability score, in the target's units.")
    coverage: Figure = optional("The share of rows inside their 90% interval.")
    confusion: dict[str, dict[str, float]] | None = optional(
        "Rows by true and then predicted state. Past 50 states, zeros are left out."
    )
    calibration: list[CalibrationBin] | None = optional(
        "Of `calibration_of`, or with more than two states, of the predicted one."
    )
    calibration_of: str | None = optional()
    roc: dict[str, list[tuple[float, float]]] | None = optional(
        "By state, up to 50: pairs of false and true positive rates."
    )

    @classmethod
    def of(cls, found: Evaluation) -> Self:
        sampling = Sampling(
            rows=found.sampled_rows,
            standard_error=found.error.total,
            effective_sample_size=found.least_effective_samples,
        )
        method: MethodUsed = "likelihood_weighting" if found.sampled_rows else "exact"
        of_series = found if isinstance(found, SeriesEvaluation) else None
        total = math.nan if found.incomparable else found.log_likelihood
        return cls(
            rows=found.rows,
            log_likelihood=total,
            mean_log_likelihood=total / found.weight if found.weight else None,
            by_node=found.by_node | dict.fromkeys(found.incomparable, math.nan),
            impossible_rows=found.impossible_rows,
            method=of_series.way if of_series else method,
            held_out=of_series.held_out if of_series else None,
            sampling=sampling if found.sampled_rows else None,
            target=found.target,
            labelled_rows=found.labelled_rows if found.target else None,
            **(_of_class(found.card) if found.card else {}),
            **(found.errors.figures() if found.errors else {}),
        )


def _of_class(card: Scorecard) -> dict[str, Any]:
    states = card.states
    few = len(states) <= _MOST_STATES_IN_FULL
    confusion = {true: dict.fromkeys(states if few else (), 0.0) for true in states}
    for (true, predicted), weight in card.confusion.items():
        confusion[states[true]][states[predicted]] = weight
    calibration = [
        CalibrationBin(
            low=at / CALIBRATION_BINS,
            high=(at + 1) / CALIBRATION_BINS,
            rows=weight,
            predicted=stated / weight,
            observed=happened / weight,
        )
        for at, (weight, stated, happened) in enumerate(card.calibration.tolist())
        if weight
    ]
    return {
        "accuracy": card.accuracy,
        "baseline": card.baseline,
        "log_loss": card.log_loss,
        "brier": card.brier,
        "auc": card.auc,
        "confusion": confusion,
        "calibration": calibration,
        "calibration_of": states[1] if len(states) == 2 else None,
        "roc": {state: curve.tolist() for state, curve in card.roc().items()} if few else None,
    }
