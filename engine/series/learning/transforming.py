"""Transforms for the numbers of series. They have no point masses."""

from collections.abc import Mapping
from dataclasses import dataclass, replace

import numpy as np

from engine.data import Batch, Source
from engine.errors import InvalidInput, quoted
from engine.learn.task import Fitted, Learner, Task
from engine.series.windows import positions_of
from engine.steps import Steps
from engine.transforms.fitting import Column, Kind
from engine.transforms.transform import Transform

_LAGS = 2
_FEWEST_STEPS = 20


def require_above_zero(steps: Batch, names: list[str]) -> None:
    for name in (name for name in names if (steps.column(name) <= 0).any()):
        message = (
            f"{quoted(name)} holds {np.nanmin(steps.column(name)):g}, which has no logarithm. Its "
            "`transform` can be `quantile` or `auto`."
        )
        raise InvalidInput("out_of_range", message, node=name, column=name, option="transform")


def learned_transform(steps: Batch, name: str, kind: Kind) -> Transform:
    """`auto` goes by the BIC of an autoregression: a trend's own histogram says little."""
    values, weights = steps.column(name), steps.row_weights
    column = Column.of(values, weights, "none")
    if kind != "auto":
        return column.logarithm() if kind == "log" else column.quantile()
    rows = np.flatnonzero(positions_of(steps) >= _LAGS)
    rows = rows[~np.isnan(values[rows[:, None] - np.arange(_LAGS + 1)]).any(1)]
    if len(rows) < _FEWEST_STEPS:
        return column.parametric()
    roots, total = np.sqrt(weights[rows]), weights[rows].sum()

    def bic(candidate: tuple[Transform, float]) -> float:
        z, logs = candidate[0].continuous_score(values)
        past = np.column_stack(
            [np.ones(len(rows)), *(z[rows - lag] for lag in range(1, _LAGS + 1))]
        )
        slopes = np.linalg.lstsq(past * roots[:, None], z[rows] * roots)[0]
        # What rounding hides is no better known for a transform that is steep there.
        errors = (z[rows] - past @ slopes) ** 2 + candidate[0].blur(values[rows])
        variance = weights[rows] @ errors / total + 1e-12
        return float(
            weights[rows] @ logs[rows]
            - (total * np.log(variance) + candidate[1] * np.log(total)) / 2
        )

    return max(column.candidates(), key=bic)[0]


def transformed(task: Task, steps: Batch, kinds: Mapping[str, Kind]) -> tuple[Task, Batch]:
    known = task.layout.by_name
    variables = {
        n: replace(known[n], transform=learned_transform(steps, n, kind))
        for n, kind in kinds.items()
    }
    task = replace(task, nodes=[node.over(variables) for node in task.nodes])
    for at, node in enumerate(nodes := list(task.nodes)):
        if node.cpd and node.cpd.members != node.members:
            nodes[at] = node.with_cpd(
                replace(node.cpd, variable=node.variable, parents=node.parents)
            )
    return replace(task, nodes=nodes), steps.select(task.layout)


@dataclass(frozen=True)
class TransformingSeriesLearner:
    """`learner`, with transforms from the steps that it is given. kinds: by node."""

    learner: Learner
    kinds: Mapping[str, Kind]

    def __call__(self, task: Task, source: Source) -> Steps[Fitted]:
        task, steps = transformed(task, source[0], self.kinds)
        return self.learner(task, [steps])
