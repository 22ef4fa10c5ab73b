"""A model of the whole table, with no graph and no target."""

from typing import Literal

from engine.errors import InvalidInput
from engine.joint.learner import FittedJoint, fit_joint
from engine.learn.canonical import CanonicalLearner
from engine.learn.task import Fitted, Learner
from engine.reports.joint import joint_report
from engine.reports.series import series_candidates
from engine.series.learning.joint import FittedSeries, JointSeriesLearner
from engine.specs.base import Extras, FitInputs, FitSpec, Prepared
from engine.specs.inputs.columns import Columns
from engine.specs.inputs.series import LagOptions, require_no_lagged_names


class JointSpec(FitSpec, LagOptions):
    """The model of every column that does best on held-out rows, with hidden classes."""

    method: Literal["joint"]

    def prepare(self, inputs: FitInputs) -> Prepared:
        self.refuse_intervals("A joint model's")
        columns = Columns(self, inputs)
        columns.observations_only = True
        columns.add_the_rest()
        if not columns.variables:
            message = "No column is left to model. `include` puts ignored ones back."
            raise InvalidInput("no_columns", message, option="include")
        learner: Learner = CanonicalLearner(fit_joint)
        if columns.timing:
            if self.interventions:
                message = (
                    "A joint model's edges are no causes. For experiments along series, use "
                    "`structure`."
                )
                raise InvalidInput("unsupported_option", message, option="interventions")
            require_no_lagged_names(columns.variables)
            columns.add_calendar(self.calendar)
            learner = JointSeriesLearner(self.max_lag, columns.placed.season)
        task = columns.task_without_edges()
        source = columns.source(task)
        return Prepared(task, source, learner, columns.warnings(source), _extras)


def _extras(fitted: Fitted) -> Extras:
    if isinstance(fitted, FittedSeries):
        return Extras({}, series_candidates(fitted))
    assert isinstance(fitted, FittedJoint)
    return Extras({}, joint_report(fitted))
