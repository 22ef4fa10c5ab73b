"""What a version says of how its joint model, or its regressor, was chosen."""

from typing import Any

from pydantic import BaseModel, Field

from engine.joint.blueprint import LabelGraph
from engine.joint.learner import HELD_OUT, FittedJoint
from engine.joint.regressor import FittedRegressor, Scale
from engine.joint.training import Transforms
from engine.reports.classifier import SelectionReport
from engine.shapes import Figure


class JointRecipe(BaseModel):
    transforms: Transforms = Field(
        description="`mixed`: straight or logarithmic, unless a column gains."
    )
    labels: LabelGraph = Field(description="The graph among the labels, within each class.")
    classes: int = Field(description="In each member.")


class JointCandidate(JointRecipe):
    mean_log_likelihood: Figure = Field(
        description="Held out. The most classes within a standard error of the greatest win."
    )
    chosen: bool


class JointReport(JointRecipe):
    members: int = Field(description="The mixtures that it is the average of.")


def joint_report(fitted: FittedJoint) -> dict[str, Any]:
    transforms, labels, classes, _ = fitted.chosen
    recipe = JointReport(
        transforms=transforms, labels=labels, classes=classes, members=fitted.members
    )
    if not fitted.tried:
        return {"joint": recipe}
    return {
        "joint": recipe,
        "candidates": [
            JointCandidate(**own._asdict(), chosen=own == fitted.chosen) for own in fitted.tried
        ],
        "selection": SelectionReport(rows=fitted.selection_rows, holdout=HELD_OUT),
    }


class RegressorReport(BaseModel):
    scale: Scale = Field(description="Of the target, on which its curves add up.")


class RegressorCandidate(RegressorReport):
    """Each row is predicted as if it were left out, though it helped to choose the smoothing."""

    rmse: Figure
    crps: Figure
    chosen: bool = Field(description="The least product of the two wins.")


def regressor_report(fitted: FittedRegressor) -> dict[str, Any]:
    tried = [
        RegressorCandidate(**own._asdict(), chosen=own.scale == fitted.scale)
        for own in fitted.tried
    ]
    return {"regressor": RegressorReport(scale=fitted.scale), "candidates": tried or None}
