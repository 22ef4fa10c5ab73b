"""Figures on held-out steps. Each is predicted from the earlier ones, which are never shuffled."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import pairwise
from typing import Literal, NamedTuple

import numpy as np

from engine.arrays import Flags, Floats
from engine.data import Batch, Source
from engine.errors import InvalidInput, Notice, counted
from engine.inference.exact.ordering import NotExact
from engine.learn.likelihood import weighted_sum
from engine.learn.strength import with_chosen_strength
from engine.learn.task import Learner, Task, estimated
from engine.learn.validation.comparability import coded_differently
from engine.learn.validation.errors import Errors
from engine.learn.validation.evaluation import Classified, Evaluation, Scored
from engine.network import Network
from engine.series.inference.answers import Evidence, approximation_notices
from engine.series.inference.marginals import Inferred, SeriesMethod
from engine.series.learning.families import KeyedNetwork, TiedFamilies
from engine.series.windows import (
    blanked,
    is_initial,
    is_scored,
    lagged,
    positions_of,
    shows_any_column,
)
from engine.steps import Progress, Steps, in_phase

HeldOutPart = Literal["future", "series"]

_MANY_SERIES = 10
_FIRST_ORIGIN = 0.5


class Fold(NamedTuple):
    """One split of series into training steps and held-out ones.

    steps: the held-out ones after their past. held_out: which of them count.
    """

    training: Batch
    steps: Batch
    held_out: Flags

    @property
    def weights(self) -> Floats:
        return self.steps.row_weights[self.held_out]


@dataclass(frozen=True)
class SeriesSplit:
    """Whole series, or the future of each: `folds` stretches of its second half, each fitted on
    all that came before it, or else its last `holdout`. by: None goes by the number of series."""

    folds: int | None = None
    holdout: float = 0.2
    by: HeldOutPart | None = None

    def kind(self, steps: Batch) -> HeldOutPart:
        many = np.count_nonzero(positions_of(steps) == 0) >= max(_MANY_SERIES, self.folds or 0)
        return self.by or ("series" if many else "future")

    def of(self, steps: Batch, seed: int) -> Iterator[Fold]:
        positions = positions_of(steps)
        series = (positions == 0).cumsum() - 1
        lengths, count = np.bincount(series), self.folds or 1
        if whole := self.kind(steps) == "series":
            places = (np.random.default_rng(seed).permutation(len(lengths))[series] + 0.5) / len(
                lengths
            )
            share = min(max(self.holdout, 1 / len(lengths)), 1 - 1 / len(lengths))
            cuts = np.linspace(0, 1, count + 1) if self.folds else np.array([1 - share, 1])
        else:
            places = (positions + 0.5) / lengths[series] * (positions > 0)
            cuts = np.linspace(_FIRST_ORIGIN if self.folds else 1 - self.holdout, 1, count + 1)
        for low, high in pairwise(cuts):
            held_out = (low <= places) & (places < high)
            training, scored = (~held_out, held_out) if whole else (places < low, places < high)
            if not (held_out.any() and training.any()):
                message = (
                    f"{len(lengths):,} series of {counted(steps.rows, 'step')} in all are too few "
                    f"to hold out {'whole series' if whole else 'the future'} in "
                    f"{counted(count, 'fold')}."
                )
                raise InvalidInput("too_few_rows", message, option="validate")
            yield Fold(steps.take(training), steps.take(scored), held_out[scored])


@dataclass
class SeriesEvaluation(Evaluation):
    """A target is forecast one step ahead: no other cell of its own row is evidence."""

    held_out: HeldOutPart | None = None
    way: SeriesMethod = "exact"
    approximations: tuple[Notice, ...] = ()

    def add_steps(self, evidence: Evidence, held_out: Flags) -> None:
        network, steps = evidence.network, evidence.steps
        held_out = held_out & shows_any_column(network.nodes.values(), steps)
        found = evidence.infer("past", [self.target], True) if self.target else evidence.infer()
        weights = steps.row_weights * held_out
        if found.method != "exact":
            self.way, self.approximations = found.method, tuple(approximation_notices(found))
        impossible = int((found.logs[held_out] == -np.inf).sum())
        figures = int(held_out.sum()), float(weights.sum()), weighted_sum(found.logs, weights)
        shares = dict(_shares(evidence, weights))
        if self.target:
            weights = weights * is_scored(network.nodes[self.target], steps)
        if self.target and steps.regimes:
            was_set = steps.regimes.rows_setting(self.target) & ~steps.missing(self.target)
            self.set_targets += int((held_out & was_set).sum())
        self.include(
            Scored(*figures, impossible, shares, [], *self._of_target(steps, found, weights))
        )

    def _of_target(
        self, steps: Batch, found: Inferred, weights: np.ndarray
    ) -> tuple[Classified | None, tuple[int, Errors] | None]:
        if (name := self.target) is None or not len(
            rows := np.flatnonzero(weights * ~steps.missing(name))
        ):
            return None, None
        truth, states = steps.column(name)[rows], steps.layout.by_name[name].states
        if not states:
            posterior = found.marginals.distribution(name, rows)
            return None, (len(rows), Errors.of(posterior.mean, posterior, truth, weights[rows]))
        p = np.nan_to_num(found.marginals.probabilities(name, rows))
        with np.errstate(divide="ignore"):
            logs = np.log(p[truth, np.arange(len(rows))])
        return Classified(states, p, truth, weights[rows], logs), None

    def notices(self) -> Iterator[Notice]:
        yield from super().notices()
        yield from self.approximations


def _shares(evidence: Evidence, weights: np.ndarray) -> Iterator[tuple[str, float]]:
    """Σ ln p(node | the past, and the nodes before it in its step)."""
    network, steps = evidence.network, evidence.steps
    names = [
        name for name in network.order if name in evidence.modelled and name not in steps.absent
    ]
    if not steps.incomplete:
        for name in names:
            node, logs = network.nodes[name], np.zeros(steps.rows)
            for first, cpd in enumerate((network.cpds[name], network.initials.get(name))):
                if (
                    cpd
                    and (own := is_scored(node, steps) & (is_initial(node, steps) == first)).any()
                ):
                    logs[own] = cpd.log_density(lagged(steps, cpd.members).take(own))
            yield name, weighted_sum(logs, weights)
        return
    try:
        sweep, reached = evidence.sweep(masked=names[1:]), [0.0]
        for at in range(1, len(names) + 1):
            shown = steps.take(slice(None))
            for name in names[at:]:
                shown = blanked(shown, [name], is_scored(network.nodes[name], steps))
            logs = sweep.probed(sweep.compiled.scores(shown), shown)[0]
            reached.append(weighted_sum(logs + sweep.compiled.jacobians(shown), weights))
    except NotExact:
        reached = [math.nan] * (len(names) + 1)
    for name, before, after in zip(names, reached, reached[1:], strict=False):
        yield name, after - before if before != -math.inf else -math.inf


def validate_series(
    learner: Learner,
    task: Task,
    steps: Batch,
    split: SeriesSplit,
    target: str | None,
    final: Network,
) -> Steps[SeriesEvaluation]:
    found = SeriesEvaluation(target, held_out=split.kind(steps))
    for number, fold in enumerate(split.of(steps, task.seed), 1):
        phase = f"validation {number} of {split.folds or 1}"
        network = (yield from in_phase(learner(task, [fold.training]), phase)).network
        found.incomparable.update(coded_differently(final.layout, network.layout, steps))
        found.add_steps(
            Evidence(network, fold.steps.select(network.layout), task.most_bytes), fold.held_out
        )
        yield Progress(number, phase=phase)
    return found


def held_out_logs(network: Network, fold: Fold, most_bytes: int) -> Floats:
    """Of each held-out step. −∞ if only particles could tell."""
    try:
        sweep = Evidence(network, fold.steps.select(network.layout), most_bytes).sweep(pruned=True)
    except NotExact:
        return np.full(len(fold.weights), -np.inf)
    return sweep.logs[fold.held_out]


def with_strength_by_the_future(learner: Learner) -> Learner:
    """`with_chosen_strength`, on one held-out part of the series."""

    def totals(
        learner: Learner, task: Task, candidates: list[Task], source: Source
    ) -> Steps[list[float]]:
        [fold] = SeriesSplit().of(source[0], task.seed)
        fitted = (yield from learner(task, [fold.training])).network
        network, found = KeyedNetwork.of_network(fitted), []
        counts = {key: cpd.statistics for key, cpd in network.cpds.items() if cpd.table}
        for candidate in candidates:
            free = TiedFamilies(candidate, fold.training).free
            tables = estimated({key: free[key] for key in free.keys() & counts.keys()}, counts)
            logs = held_out_logs(network.with_cpds(tables), fold, task.most_bytes)
            found.append(weighted_sum(logs, fold.weights))
        return found

    return with_chosen_strength(learner, totals)
