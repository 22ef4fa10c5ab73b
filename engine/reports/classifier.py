"""What a version says of how its classifier was chosen."""

from typing import Any, Literal

from pydantic import BaseModel, Field

from engine.classifiers.learner import FittedClassifier
from engine.classifiers.recipe import Algorithm
from engine.shapes import Figure, optional


class RecipeReport(BaseModel):
    algorithm: Algorithm
    bins: Literal["quantile", "mdl"] | None = Field(description="Null: it cut no column itself.")
    smoothing: float = Field(description="Virtual counts, or a class node's L2 penalty.")


class Candidate(RecipeReport):
    """Inner figures flatter the winner. `metrics.validation` does not."""

    accuracy: float
    log_loss: Figure = Field(
        description="The first candidate wins, unless another's is clearly less."
    )
    brier: float
    chosen: bool
    rows: int | None = optional("The held-out rows that it was scored on, if it was dropped early.")


class SelectionReport(BaseModel):
    rows: int
    folds: int | None = optional()
    holdout: float | None = optional()


class ClassifierReport(BaseModel):
    classifier: RecipeReport | None = optional("The one that was fitted.")
    selection: SelectionReport | None = optional("How `candidates` were tried.")


def classifier_report(fitted: FittedClassifier) -> dict[str, Any]:
    recipe = RecipeReport(**fitted.recipe._asdict())
    if fitted.prior is not None:
        recipe.smoothing = fitted.prior.strength
    if (selection := fitted.selection) is None:
        return {"classifier": recipe}
    candidates = [
        Candidate(
            **tried._asdict(),
            accuracy=card.accuracy,
            log_loss=card.log_loss,
            brier=card.brier,
            chosen=tried == fitted.recipe,
            rows=len(losses) if len(losses) < len(selection.weights) else None,
        )
        for tried, card, losses in selection.tried
    ]
    split = selection.split
    how = SelectionReport(rows=selection.rows, folds=split.folds, holdout=split.holdout or None)
    return {"classifier": recipe, "candidates": candidates, "selection": how}
