"""The joint model that does best on held-out rows.

It chooses, in turn: the transforms, the graph of labels, the number of classes and the smoothing.
Members of that kind are then fitted on all the rows, and averaged.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from engine.arrays import Floats
from engine.data import Source
from engine.errors import Notice
from engine.inference.exact.ordering import NotExact
from engine.joint.blueprint import Blueprint, LabelGraph, RowsAsScores
from engine.joint.ensemble import Ensemble, Member, Trainer, log_likelihoods, network_of
from engine.joint.labels import LabelTables
from engine.joint.margins import Offer, with_better_transforms
from engine.joint.member import Smoothing
from engine.joint.training import Size, TrainingTable, Transforms, measured, unlearned
from engine.learn.task import Fitted, Task
from engine.learn.validation.folds import Split, sample_rows
from engine.steps import Progress, Steps
from engine.threads import ordered_map

HELD_OUT = 0.2

_ROWS_TO_CHOOSE = 12_000
_FEWEST_TO_CHOOSE = 25
_MOST_LABEL_COST = 30_000
"""Multiplications for each class, with every label missing."""
_CLEAR_GAIN = 0.002
"""Nats for a held-out row."""


WHOLE = Size(320, 10, 300)


class TriedMixture(NamedTuple):
    """A candidate of the model selection, and its score.

    classes: in each member. The figure is on held-out rows, from two members.
    """

    transforms: Transforms
    labels: LabelGraph
    classes: int
    mean_log_likelihood: float


class _Candidate(NamedTuple):
    tried: TriedMixture
    members: list[Member]
    smoothing: Smoothing
    logs: Floats


@dataclass(frozen=True, eq=False, kw_only=True)
class FittedJoint(Fitted):
    """A fitted joint model, with the candidates that it was chosen from."""

    tried: Sequence[TriedMixture]
    chosen: TriedMixture
    members: int
    selection_rows: int


class _Choice:
    """Candidates, each fitted on most of a sample and scored on the rest."""

    def __init__(self, table: TrainingTable) -> None:
        self._table, seed = table, table.task.seed
        self.sample = sample_rows([table.rows], seed, _ROWS_TO_CHOOSE)
        [(training, held_out)] = Split(None, HELD_OUT).of([self.sample], seed)
        self._training, self._held_out = training[0], held_out[0]
        self.tried: list[_Candidate] = []
        self.out_of_time = False
        self._scored: dict[Trainer, tuple[RowsAsScores, Floats | float]] = {}

    @property
    def best(self) -> _Candidate:
        return max(self.tried, key=lambda own: round(own.tried.mean_log_likelihood, 9))

    def _held_out_for(self, trainer: Trainer) -> tuple[RowsAsScores, Floats | float]:
        """And what the classes for outliers will add, without which one row decides."""
        if trainer not in self._scored:
            rows, outliers = trainer.blueprint.scored(self._held_out), trainer.for_outliers()
            floor = log_likelihoods(outliers, rows, len(outliers)) if outliers else -np.inf
            self._scored[trainer] = rows, floor + math.log(self._table.outlying)
        return self._scored[trainer]

    def _try(
        self, trainer: Trainer, kind: tuple[Transforms, LabelGraph], count: int
    ) -> Steps[_Candidate]:
        """Its smoothing starts from the last candidate's."""
        (held_out, floor), smoothing = self._held_out_for(trainer), Smoothing()
        wanted = self._table.member_count(trainer.blueprint, count)
        if self.tried and self.tried[-1].tried.classes > 1 < count:
            smoothing = self.tried[-1].smoothing
        numbers = range(1 + (count > 1))
        members = list(ordered_map(lambda at: trainer.fitted(count, at, smoothing), numbers))

        def scored(smoothing: Smoothing) -> _Candidate:
            own = [member.smoothed(smoothing) for member in members]
            logs = np.logaddexp(log_likelihoods(own, held_out, wanted), floor)
            return _Candidate(TriedMixture(*kind, count, self._mean(logs)), own, smoothing, logs)

        found = scored(smoothing)
        names = Smoothing._fields if trainer.blueprint.numbers else ["tables"]
        for name in names if count > 1 else ():
            start = found.smoothing
            others = [
                start._replace(**{name: getattr(start, name) * factor}) for factor in (3, 1 / 3)
            ]
            for other in ordered_map(scored, others):
                found = other if self._mean(other.logs - found.logs) > _CLEAR_GAIN else found
        self.tried.append(found)
        best = self.best.tried.mean_log_likelihood
        self.out_of_time |= bool((yield Progress(len(self.tried), best, "choosing")))
        return found

    def _mean(self, logs: Floats) -> float:
        return float(np.average(logs, weights=self._held_out.row_weights))

    def _errors_behind(self, candidate: _Candidate, best: _Candidate) -> float:
        """In standard errors of their difference on the same rows."""
        gaps = best.logs - candidate.logs
        variance = self._mean((gaps - self._mean(gaps)) ** 2) / self._held_out.total_weight
        return round(self._mean(gaps) / math.sqrt(variance + 1e-18), 6)

    @property
    def chosen(self) -> _Candidate:
        """The most classes within a standard error of the best: they follow curves more closely."""
        near = (own for own in self.tried if self._errors_behind(own, self.best) <= 1)
        return max(
            near, key=lambda own: (own.tried.classes, round(own.tried.mean_log_likelihood, 9))
        )

    def _climb(
        self, trainer: Trainer, kind: tuple[Transforms, LabelGraph], best: _Candidate
    ) -> Steps[None]:
        """Up the ladder, until counts do clearly worse than an earlier one."""
        worse = 0
        for count in self._table.ladder(trainer.blueprint):
            if self.out_of_time or worse == (2 if kind[1] == "tree" else 1):
                return
            found = yield from self._try(trainer, kind, count)
            behind = self._errors_behind(found, best)
            best, worse = found if behind < 0 else best, worse + 1 if behind > 1 else 0

    def search(self) -> Steps[None]:
        table, rows = self._table, self._training
        kinds: list[Transforms] = ["quantile", "mixed"] if rows.layout.continuous else ["quantile"]
        trainers = {
            kind: table.trainer(table.blueprint(rows, kind, "tree"), rows) for kind in kinds
        }
        if plain := trainers.get("mixed"):
            offers = {name: Offer(own) for name, own in table.transforms("quantile").items()}
            mixed = with_better_transforms(plain.single, offers, rows, Smoothing())
            trainers["mixed"] = plain if mixed is plain.blueprint else table.trainer(mixed, rows)
        for kind, trainer in trainers.items():
            yield from self._try(trainer, (kind, "tree"), 1)
        kind, _, _, single = self.best.tried
        yield from self._climb(trainer := trainers[kind], (kind, "tree"), self.best)
        if self.out_of_time:
            return
        searched = trainer.blueprint.with_label_graph(rows, "searched", table.task.seed)
        if any(len(own) > 1 for own in searched.label_parents.values()) and self._is_narrow(
            searched
        ):
            gained, trainer = (
                self.best.tried.mean_log_likelihood - single,
                table.trainer(searched, rows),
            )
            found = yield from self._try(trainer, (kind, "searched"), 1)
            if found.tried.mean_log_likelihood - single > gained / 3:
                yield from self._climb(trainer, (kind, "searched"), found)

    def _is_narrow(self, blueprint: Blueprint) -> bool:
        try:
            tables = LabelTables(blueprint, 1, self._table.task.most_bytes)
            return tables.plan(frozenset(blueprint.labels.by_name)).cost <= _MOST_LABEL_COST
        except NotExact:
            return False


def fit_joint(task: Task, source: Source) -> Steps[Fitted]:
    """A `Learner` over the task's variables, whose edges are passed over."""
    table, notices = TrainingTable(task, source, WHOLE, None), list[Notice]()
    tried, rows, stopped = list[TriedMixture](), 0, None
    if table.rows.rows < _FEWEST_TO_CHOOSE:
        trainer = table.trainer(table.blueprint(table.rows, "mixed", "tree"), table.rows)
        chosen, ensemble = TriedMixture("mixed", "tree", 1, math.nan), Ensemble([trainer.single])
    else:
        yield from (choice := _Choice(table)).search()
        tried, rows = [own.tried for own in choice.tried], choice.sample.rows
        chosen, members, smoothing, _ = choice.chosen
        if choice.out_of_time:
            ensemble, notices, stopped = Ensemble(members), [_OUT_OF_TIME], "time_limit"
        else:
            blueprint = members[0].mixture.blueprint
            ensemble = yield from table.finished(blueprint, chosen.classes, smoothing, members)
    network = network_of(ensemble, list(task.layout.by_name))
    fitted = yield from measured(network, source, task)
    notices += [*unlearned(table.rows), *fitted.notices]
    own = replace(fitted, notices=notices, stopped=stopped).common_fields
    return FittedJoint(
        **own, tried=tried, chosen=chosen, members=len(ensemble.members), selection_rows=rows
    )


_OUT_OF_TIME = Notice(
    "time_limit",
    "The `time_limit` passed while candidates were tried, so the best of them was kept as it was, "
    "fitted on a part of the rows.",
    option="time_limit",
)
