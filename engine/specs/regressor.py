"""A regressor from a raw table."""

from typing import Literal

from pydantic import Field

from engine.cpd.additive.fitting import PAIRS
from engine.cpd.documents import Label
from engine.errors import InvalidInput, quoted
from engine.joint.regressor import FittedRegressor, RegressorLearner, Scale
from engine.learn.canonical import CanonicalLearner
from engine.learn.task import Fitted
from engine.reports.joint import regressor_report
from engine.shapes import Whole
from engine.specs.base import Extras, FitInputs, FitSpec, Prepared
from engine.specs.inputs.columns import Columns


class RegressorSpec(FitSpec):
    """Predict the number `target` from every column that is not ignored or excluded."""

    method: Literal["regressor"]
    target: Label = Field(examples=["Fare"])
    scale: Literal["auto"] | Scale = Field(
        "auto", description="On which the curves add up. `auto` chooses by rows left out."
    )
    pairs: Whole = Field(
        PAIRS, ge=0, le=50, description="The most pairs of columns with a surface."
    )

    def prepare(self, inputs: FitInputs) -> Prepared:
        self.refuse_time("`joint`, and ask its `forecast`")
        self.refuse_intervals("A regressor's")
        columns = Columns(self, inputs)
        columns.observations_only = True
        name = columns.add_number(self.target, "target")
        columns.add_the_rest()
        if len(columns.variables) < 2:
            message = f"No column is left to predict {quoted(name)} from."
            message += " `include` puts ignored ones back."
            raise InvalidInput("no_columns", message, option="include")
        task = columns.task_without_edges()
        source = columns.source(task, used=lambda batch: ~batch.missing(name))
        learner = CanonicalLearner(RegressorLearner(name, self.scale, self.pairs))
        return Prepared(task, source, learner, columns.warnings(source), _extras, target=name)


def _extras(fitted: Fitted) -> Extras:
    assert isinstance(fitted, FittedRegressor)
    return Extras({}, regressor_report(fitted))
