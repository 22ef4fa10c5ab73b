"""The model of whole series that predicts held-out steps best.

It learns each number's transform, selects parents among the lags and the calendar, and then tries
a hidden chain above all the columns, with those lags and without them.
"""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from engine.arrays import Floats
from engine.cpd.base import Node
from engine.cpd.options import NodeOptions, Prior
from engine.cpd.regression.scores import scores_of
from engine.data import Batch, Source
from engine.errors import InvalidInput, Notice
from engine.learn.iterative.em import EmOptions
from engine.learn.task import Fitted, Task
from engine.learn.transforming import unused_name
from engine.network import Network
from engine.series.inference.program import Compiled
from engine.series.inference.sweep import Sweep
from engine.series.learning.completion import (
    ROUGHLY,
    first_completion,
    fit_with_gaps,
    linked,
    with_gaps_drawn,
)
from engine.series.learning.em import excerpt, fit_by_em, started_from
from engine.series.learning.families import TiedFamilies
from engine.series.learning.selection import chosen_parents
from engine.series.learning.starts import interpolated, starting_network
from engine.series.learning.transforming import transformed
from engine.series.learning.validation import Fold, SeriesSplit, held_out_logs
from engine.series.learning.widening import needed_widening, widened
from engine.series.windows import positions_of
from engine.steps import Steps
from engine.structure.progress import Clock
from engine.variables import Variable

HIDDEN_STATE = "hidden state"

ParentVariables = Mapping[str, Sequence[Variable]]

_NEAR_LAGS, _LONGEST_SEASON, _SEASONS_TO_SHOW_ONE, _CLEAR_SEASON = 3, 170, 4, 0.2
_STATES = 2, 3, 4, 6, 8, 12
_STEPS_TO_CHOOSE, _FEWEST_TO_CHOOSE, _STEPS_FOR_A_PARAMETER = 20_000, 50, 3
_CLEAR_GAIN = 0.01
"""Nats for a held-out step."""
_MOST_SECONDS_A_STEP, _SECONDS_ALWAYS_AFFORDED = 6e-5, 0.05
_PRIOR = Prior("bdeu", 1.0)
_TRYING = EmOptions(max_iterations=40, tolerance=1e-4, restarts=2)
_FINALLY = EmOptions(max_iterations=30, tolerance=1e-4, restarts=1)
_OUT_OF_TIME = Notice(
    "time_limit", "The `time_limit` passed before every candidate was tried.", option="time_limit"
)


class TriedDynamics(NamedTuple):
    """A candidate of the model selection, and its score on held-out steps."""

    lags: list[int]
    states: int
    mean_log_likelihood: float


@dataclass(frozen=True, eq=False, kw_only=True)
class FittedSeries(Fitted):
    """A fitted joint model of series, with the candidates that it was chosen from."""

    tried: Sequence[TriedDynamics]
    chosen: TriedDynamics
    widening: float | None


class _Candidate(NamedTuple):
    """logs, weights: of the held-out steps."""

    tried: TriedDynamics
    task: Task
    network: Network
    logs: Floats
    weights: Floats

    def beats(self, other: "_Candidate") -> bool:
        """By a standard error, and by enough to matter."""
        gain = self.tried.mean_log_likelihood - other.tried.mean_log_likelihood
        if not math.isfinite(gain):
            return gain > 0
        error = math.sqrt(self.weights @ (self.logs - other.logs - gain) ** 2) / self.weights.sum()
        return gain > max(error, _CLEAR_GAIN)


@dataclass(frozen=True)
class JointSeriesLearner:
    """A task's edges are passed over. season: in steps, if the times suggest one."""

    max_lag: int | None = None
    season: int | None = None

    def __call__(self, task: Task, source: Source) -> Steps[Fitted]:
        kinds = {own.name: "auto" for own in task.layout.continuous}
        task, steps = transformed(replace(task, prior=_PRIOR), source[0], kinds)  # type: ignore[arg-type]
        clock, lags, tried = Clock(), self._lags(steps), list[_Candidate]()
        parents, filled = yield from _selected(task, steps, lags, clock)
        best, widening = None, None
        if steps.rows >= _FEWEST_TO_CHOOSE and positions_of(steps).any():
            [fold], [whole] = (
                SeriesSplit().of(excerpt(own, _STEPS_TO_CHOOSE), task.seed)
                for own in (steps, filled)
            )
            without_lags = chosen_parents(steps, filled, _calendar(task), [])
            tried = yield from _candidates(task, fold, whole.training, parents, without_lags, clock)
            best = tried[0]
            for other in tried:
                best = other if other.beats(best) else best
            if best.tried.states == 1 and math.isfinite(best.tried.mean_log_likelihood):
                widening = needed_widening(best.network, fold, max(lags), task.most_bytes)
        if best and best.tried.states > 1:
            final = started_from(best.task, best.network)
            fitting = fit_by_em(final, [steps.select(final.layout)], _FINALLY)
        else:
            fitting = fit_with_gaps(_task_of(task, parents, 1), steps, filled, _FINALLY)
        fitted = yield from clock.run(fitting, "fitting")
        if widening:
            fitted = widened(fitted, widening, task, [steps])
        notices = [own for own in fitted.notices if own.code not in _EXPECTED]
        if clock.out_of_time:
            fitted, notices = replace(fitted, stopped="time_limit"), [*notices, _OUT_OF_TIME]
        return FittedSeries(
            **replace(fitted, notices=notices, runs=()).common_fields,
            tried=[own.tried for own in tried],
            chosen=best.tried if best else TriedDynamics(_lags_in(parents), 1, math.nan),
            widening=widening,
        )

    def _lags(self, steps: Batch) -> list[int]:
        """Those that a good share of the steps can show."""
        longest = int(np.quantile(positions_of(steps), 0.75)) // 2 or int(positions_of(steps).any())
        if self.max_lag is not None:
            return list(range(1, min(self.max_lag, max(longest, 1), positions_of(steps).max()) + 1))
        lags = set(range(1, _NEAR_LAGS + 1))
        for season in filter(None, (self.season, _season_in(steps, longest))):
            if season <= _LONGEST_SEASON and steps.rows >= _SEASONS_TO_SHOW_ONE * season:
                lags |= {season - 1, season, season + 1}
        return sorted(lag for lag in lags if 0 < lag <= longest)


_EXPECTED = "unseen_configuration", "not_converged", "time_limit"
"""Smoothing is there for the first, and the steps of EM are no option of this method."""


def _season_in(steps: Batch, longest: int) -> int | None:
    """The lag at which the numbers' changes correlate best, if that is clear."""
    longest = min(longest - 1, _LONGEST_SEASON)
    if not steps.layout.continuous or longest <= _NEAR_LAGS:
        return None
    few = excerpt(interpolated(steps), _STEPS_TO_CHOOSE)
    changes = np.nan_to_num(np.diff(scores_of(few, few.layout.continuous))) * (
        positions_of(few)[1:] > 0
    )
    changes = (changes - changes.mean(1)[:, None]) / (changes.std(1)[:, None] + 1e-12)
    lags = np.arange(2, longest + 1)
    found = (
        np.array([(changes[:, lag:] * changes[:, :-lag]).sum(1).max() for lag in lags]) / few.rows
    )
    peaks = (found >= np.append(np.inf, found[:-1])) & (found >= np.append(found[1:], -np.inf))
    clear = peaks & (found >= max(_CLEAR_SEASON, 4 / math.sqrt(few.rows), 0.8 * found.max()))
    return int(lags[clear.argmax()]) if clear.any() else None


def _calendar(task: Task) -> list[Variable]:
    return [node.variable for node in task.nodes if node.options.calendar]


def _lags_in(parents: ParentVariables) -> list[int]:
    return sorted({parent.lag for own in parents.values() for parent in own} - {0})


def _selected(
    task: Task, steps: Batch, lags: list[int], clock: Clock
) -> Steps[tuple[ParentVariables, Batch]]:
    """With gaps, twice: the second time on cells that were drawn with the first choice."""
    filled = first_completion(task, steps, 2)
    parents = chosen_parents(steps, filled, _calendar(task), lags)
    if steps.incomplete:
        fitting = fit_with_gaps(
            _task_of(task, parents, 1), steps, filled, replace(ROUGHLY, max_iterations=2)
        )
        filled = with_gaps_drawn((yield from clock.run(fitting, "filling")).network, steps, task, 1)
        parents = chosen_parents(steps, filled, _calendar(task), lags)
    return parents, filled


def _task_of(task: Task, parents: ParentVariables, states: int) -> Task:
    """With a hidden chain above every column, if it has more than one state."""
    nodes = []
    for node in task.nodes:
        labels = [own.name for own in parents.get(node.name, ()) if own.discrete]
        if not node.variable.discrete:
            options = NodeOptions(
                additive_labels=labels or None, prior="pooled" if states > 1 else None
            )
            node = replace(node, options=options)
        nodes.append(node)
    if states > 1:
        name = unused_name(HIDDEN_STATE, task.layout.by_name)
        hidden = Variable(name, tuple(f"state {number}" for number in range(1, states + 1)))
        nodes.append(Node(hidden, (), options=NodeOptions(latent=True, auxiliary=True)))
        parents = {n: [hidden, *own] for n, own in parents.items()} | {name: [hidden.lagged(1)]}
    return linked(replace(task, nodes=nodes), parents)


def _candidates(
    task: Task,
    fold: Fold,
    filled: Batch,
    parents: ParentVariables,
    without_lags: ParentVariables,
    clock: Clock,
) -> Steps[list[_Candidate]]:
    """filled: the fold's training steps, with their gaps drawn."""

    def scored(
        own: Task, graph: ParentVariables, states: int, fitting: Steps[Fitted]
    ) -> Steps[_Candidate]:
        network = (yield from clock.run(fitting, "choosing")).network
        logs = held_out_logs(network, fold, task.most_bytes)
        tried = TriedDynamics(
            _lags_in(graph), states, float(np.average(logs, weights=fold.weights))
        )
        return _Candidate(tried, own, network, logs, fold.weights)

    plain = _task_of(task, parents, 1)
    fitting = fit_with_gaps(plain, fold.training, filled, replace(ROUGHLY, max_iterations=3))
    found = [(yield from scored(plain, parents, 1, fitting))]
    for graph in [without_lags, *[parents] * bool(_lags_in(parents))]:
        reached = -math.inf
        for states in _STATES:
            own = _task_of(task, graph, states)
            if clock.out_of_time or not _is_affordable(own, fold):
                break
            fitting = fit_by_em(own, [fold.training.select(own.layout)], _TRYING)
            found.append(last := (yield from scored(own, graph, states, fitting)))
            gain, reached = last.tried.mean_log_likelihood - reached, last.tried.mean_log_likelihood
            behind = max(other.tried.mean_log_likelihood for other in found) - reached
            if not gain > max(_CLEAR_GAIN, behind / len(_STATES)):
                break
    return found


def _is_affordable(task: Task, fold: Fold) -> bool:
    """Whether the steps can fit so many parameters, and a pass over them is quick."""
    steps = fold.steps.select(task.layout)
    network = starting_network(TiedFamilies(task, excerpt(steps, 2000)), 0)[0]
    if (
        _STEPS_FOR_A_PARAMETER * max(cpd.parameter_count for cpd in network.cpds.values())
        > steps.rows
    ):
        return False
    try:
        seconds = Sweep(Compiled(network, steps, task.most_bytes, pruned=True), network).seconds
    except InvalidInput:
        return False
    return seconds <= max(_MOST_SECONDS_A_STEP * steps.rows, _SECONDS_ALWAYS_AFFORDED)
