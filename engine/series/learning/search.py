"""A search for edges within and across steps: the usual one, on each step beside its past."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from engine.cpd.base import Node
from engine.cpd.regression.scores import scores_of
from engine.data import Batch, Source
from engine.errors import InvalidInput, Notice, counted
from engine.learn.iterative.em import EmOptions
from engine.learn.task import Fitted, Learner, Task
from engine.series.learning.completion import (
    ROUGHLY,
    first_completion,
    fit_with_gaps,
    linked,
    with_gaps_drawn,
)
from engine.series.learning.seasons import Seasons
from engine.series.learning.starts import interpolated
from engine.series.windows import lagged, positions_of
from engine.steps import Steps
from engine.structure.discover import Bootstrap, Discovery, discover
from engine.structure.learner import Learned
from engine.structure.options import SearchOptions
from engine.structure.progress import Clock
from engine.variables import Variable

_MOSTLY_COMPLETE, _LEAST_WORTH = 0.7, 0.1
_ROUNDS = 3
_FINALLY = EmOptions(max_iterations=200, tolerance=1e-7, restarts=1)


def window_variables(task: Task, max_lag: int) -> list[Variable]:
    """The nodes, and then each but the calendar's at every lag."""
    varying = [node.variable for node in task.nodes if not node.options.calendar]
    return [
        *task.layout.variables,
        *(v.lagged(lag) for lag in range(1, max_lag + 1) for v in varying),
    ]


def extended_bic(lagged_columns: int, steps: int) -> float:
    """The factor on BIC's penalty that charges ln N + ln m for a slope (Chen and Chen, 2008).

    Among m lagged columns, BIC's own price lets in false edges in proportion to m.
    """
    return 1 + math.log(max(lagged_columns, 1)) / math.log(max(steps, lagged_columns, 2))


@dataclass(frozen=True)
class SeriesSearch:
    """A `Learner` that searches for a dynamic graph, and then fits it.

    options: its `roots` are the lagged columns and the calendar. around: wraps the final fit.

    If most windows are complete, those are searched. Otherwise gaps are drawn from the last model,
    and searching and fitting take turns, as in stochastic structural EM.
    """

    options: SearchOptions
    max_lag: int
    resampling: Bootstrap | None = None
    around: Callable[[Learner], Learner] | None = None

    def __call__(self, task: Task, source: Source) -> Steps[Learned]:
        steps, clock, notices = source[0], Clock(), list[Notice]()
        rows = self._windows(task, steps)
        if (whole := rows.observed(rows.incomplete)).mean() >= _MOSTLY_COMPLETE:
            rows, filled = rows.take(whole), interpolated(steps)
            how = f"the {whole.sum():,} that are complete"
        else:
            filled = first_completion(task, steps, self.max_lag)
            how = "all of them, with gaps drawn"
            for turn in range(1, _ROUNDS):
                rows = self._discounted(task, filled, steps)
                _, so_far = yield from self._discover(task, rows, None, clock)
                rough = yield from clock.run(
                    fit_with_gaps(so_far, steps, filled, ROUGHLY), "filling"
                )
                filled = with_gaps_drawn(rough.network, steps, task, turn)
            rows = self._discounted(task, filled, steps)
        if not whole.all():
            message = (
                f"Some of {counted(len(whole), 'step')} lack a cell or a past one. "
                f"The search used {how}."
            )
            notices.append(Notice("searched_with_gaps", message))
        discovery, final = yield from self._discover(task, rows, self.resampling, clock)
        learner: Learner = partial(_fitted, filled)
        fitting = (self.around(learner) if self.around else learner)(
            final, [steps.select(final.layout)]
        )
        fitted, found = (yield from clock.run(fitting, "fitting")), discovery.found
        fitted = replace(
            fitted,
            trace=found.trace,
            stopped="time_limit" if fitted.stopped == "time_limit" else found.stopped,
            runs=(),
            notices=[*notices, *self._about_the_present(found.notices, rows), *fitted.notices],
        )
        return Learned(**fitted.common_fields, discovery=discovery)

    def _windows(self, task: Task, steps: Batch) -> Batch:
        rows = lagged(steps, window_variables(task, self.max_lag))
        if not (kept := positions_of(steps) >= self.max_lag).any():
            message = f"No series has over {counted(self.max_lag, 'step')}, so none shows that lag."
            raise InvalidInput("too_few_rows", message, option="max_lag")
        return rows.take(kept)

    def _discounted(self, task: Task, filled: Batch, steps: Batch) -> Batch:
        """Drawn cells are no evidence. A step counts by the chance that it shows a child and two
        parents, or edges that chance made would confirm themselves."""
        shown = np.mean([~steps.missing(node.name) for node in task.nodes if node.is_a_column])
        rows = self._windows(task, filled)
        return replace(rows, weights=rows.row_weights * max(shown**3, _LEAST_WORTH), sampling=True)

    def _discover(
        self, task: Task, rows: Batch, resampling: Bootstrap | None, clock: Clock
    ) -> Steps[tuple[Discovery, Task]]:
        """And the task with the edges that were found. Numbers are searched as their scores."""
        regimes, scores = rows.regimes, scores_of(rows, rows.layout.continuous)
        intervened = regimes and {name: regimes.rows_setting(name) for name in regimes.names}
        seasons = Seasons.of(
            replace(rows, values=scores, regimes=None, positions=None), self.options
        )
        discovery = yield from discover(*seasons.taken_out(), intervened or None, resampling, clock)
        known, found = rows.layout.by_name, discovery.found.parents
        parents = {node.name: [known[name] for name in found[node.name]] for node in task.nodes}
        nodes = {node.name: node for node in task.nodes}
        for name, parts in seasons.chosen(found).items():
            if parts:
                parents[name] += parts
                nodes[name] = _shifted_by(nodes[name], parts)
        return discovery, linked(replace(task, nodes=[*nodes.values()]), parents)

    @staticmethod
    def _about_the_present(notices: tuple[Notice, ...], rows: Batch) -> list[Notice]:
        """What holds of a column holds of its lags, and need not be said again."""
        lags = {variable.name for variable in rows.variables if variable.lag}
        return [notice for notice in notices if notice.column not in lags]


def _shifted_by(node: Node, parts: list[Variable]) -> Node:
    if node.family != "gaussian" or node.options.additive_labels is True:
        return node
    labels = [*(node.options.additive_labels or ()), *(part.name for part in parts)]
    options = node.options.model_copy(update={"additive_labels": [*dict.fromkeys(labels)]})
    return replace(node, options=options)


def _fitted(filled: Batch, task: Task, source: Source) -> Steps[Fitted]:
    start = filled if filled.rows == source[0].rows else interpolated(source[0])
    return fit_with_gaps(task, source[0], start, _FINALLY)
