"""What a version says of how its joint model was chosen."""

from typing import Any

from pydantic import BaseModel, Field

from engine.joint.blueprint import LabelGraph
from engine.joint.learner import HELD_OUT, FittedJoint, Transforms
from engine.reports.classifier import SelectionReport
from engine.shapes import Figure


class JointRecipe(BaseModel):
    transforms: Transforms = Field(description="`parametric`: straight or logarithmic.")
    labels: LabelGraph = Field(description="The graph among the labels, within each class.")
    classes: int = Field(description="In each member.")


class JointCandidate(JointRecipe):
    mean_log_likelihood: Figure = Field(description="Held out. The greatest wins.")
    chosen: bool


class JointReport(JointRecipe):
    members: int = Field(description="The mixtures that it is the average of.")


def joint_report(fitted: FittedJoint) -> dict[str, Any]:
    transforms, labels, classes, _ = fitted.chosen
    recipe = JointReport(transforms=transforms, labels=labels, classes=classes, members=fitted.members)
    if not fitted.tried:
        return {"joint": recipe}
    return {
        "joint": recipe,
        "candidates": [
            JointCandidate(**own._asdict(), chosen=own == fitted.chosen) for own in fitted.tried
        ],
        "selection": SelectionReport(rows=fitted.selection_rows, holdout=HELD_OUT),
    }
