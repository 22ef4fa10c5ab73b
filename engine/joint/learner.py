"""The joint model that does best on held-out rows.

It chooses, in turn: the transforms, the graph of labels, the number of classes and the smoothing.
Members of that kind are then fitted on all the rows, and averaged.
"""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, fields
from typing import Literal, NamedTuple

import numpy as np

from engine.data import Batch, Source
from engine.data.cases import as_cases, count_cases
from engine.errors import InvalidInput, Notice
from engine.inference.exact.ordering import NotExact
from engine.joint.blueprint import Blueprint, LabelGraph
from engine.joint.ensemble import Member, Trainer, mean_log_likelihood, network_of, spread_out
from engine.joint.member import Mixture, Smoothing, Statistics, listed
from engine.learn.bins import in_layout
from engine.learn.likelihood import likelihood_notices, log_likelihood
from engine.learn.task import Fitted, Task
from engine.learn.transforming import rows_for_transforms
from engine.learn.validation.folds import Split, sample_rows
from engine.network import Network
from engine.steps import Progress, Steps
from engine.structure.incomplete.apart import apart_notices, never_together, pairs_of
from engine.threads import ordered_map
from engine.transforms.fitting import Column
from engine.transforms.transform import Transform

Transforms = Literal["quantile", "parametric"]

HELD_OUT = 0.2

_ROWS_TO_CHOOSE, _ROWS_TO_FIT, _CELLS_TO_FIT = 12_000, 40_000, 2_000_000
_FEWEST_TO_CHOOSE = 25
_MOST_CLASSES_IN_A_MEMBER = 96
_MOST_PARAMETERS = 400_000
_MOST_LABEL_COST = 30_000
"""Multiplications for each class, with every label missing."""
_STEPS_ON_ALL_ROWS = 4


class Size(NamedTuple):
    """The most classes in all, members, and joint states of the links."""

    classes: int
    members: int
    link_states: int


WHOLE = Size(320, 10, 300)
BESIDE_A_TARGET = Size(128, 4, 32)
"""Smaller, since every prediction from an incomplete row draws from it."""


class Tried(NamedTuple):
    """classes: in each member. The figure is that of two members' average on the held-out rows."""

    transforms: Transforms
    labels: LabelGraph
    classes: int
    mean_log_likelihood: float


class _Candidate(NamedTuple):
    tried: Tried
    members: list[Member]


@dataclass(frozen=True, eq=False, kw_only=True)
class FittedJoint(Fitted):
    tried: Sequence[Tried]
    chosen: Tried
    members: int
    selection_rows: int


class _Table:
    """The rows that members are fitted on, and the transforms of their numbers."""

    def __init__(self, task: Task, source: Source, size: Size, guide: str | None) -> None:
        if not count_cases(source, 1):
            raise InvalidInput("no_usable_rows", "No row has a weight above zero.", option="weights")
        self.task, self.size, self.guide, self.source = task, size, guide, as_cases(source)
        wide = rows_for_transforms(self.source, task.seed)
        self._columns = {
            v.name: Column.of(wide.column(v.name), wide.row_weights) for v in wide.layout.continuous
        }
        self._quantiles = {name: column.quantile() for name, column in self._columns.items()}
        most = max(min(_ROWS_TO_FIT, _CELLS_TO_FIT // len(wide.variables)), 2000)
        self.rows = sample_rows(self.source, task.seed, most)
        self.is_whole = count_cases(self.source, most) <= most

    def transforms(self, kind: Transforms) -> Mapping[str, Transform]:
        if kind == "quantile":
            return self._quantiles
        return {name: column.parametric() for name, column in self._columns.items()}

    def blueprint(self, rows: Batch, kind: Transforms, labels: LabelGraph) -> Blueprint:
        draft = Blueprint.of(rows, self.transforms(kind), self.size.link_states, self.guide)
        return draft.with_label_graph(rows, labels, self.task.seed)

    def trainer(self, blueprint: Blueprint, rows: Batch, part: int = 0) -> Trainer:
        spread = spread_out(rows, self._quantiles, self.task.seed + part)
        return Trainer(blueprint, blueprint.scored(rows, spread), self.task.seed, self.task.most_bytes)

    def most_classes(self, blueprint: Blueprint) -> int:
        return max(min(self.size.classes, _MOST_PARAMETERS // blueprint.parameters_in_a_class), 1)

    def ladder(self, blueprint: Blueprint) -> list[int]:
        """Rising counts of classes, each about twice the last, up to the root of the rows."""
        top = math.sqrt(min(self.rows.rows, self.rows.total_weight))
        top = min(top, _MOST_CLASSES_IN_A_MEMBER, self.most_classes(blueprint) / 2)
        return sorted({round(top / 2**halvings) for halvings in range(7)} - {0, 1})

    def finished(
        self, blueprint: Blueprint, count: int, smoothing: Smoothing, kept: Sequence[Member] = ()
    ) -> Steps[list[Member]]:
        """Members of `count` classes, on every row. The first go on from those `kept`."""
        trainer = self.trainer(blueprint, self.rows)
        wanted = min(self.size.members, self.most_classes(blueprint) // count) if count > 1 else 1
        trainer.single  # noqa: B018 - once, before threads ask for it.

        def fitted(number: int) -> Member:
            if number < len(kept) and count > 1:
                mixture, parameters, _ = kept[number].smoothed(smoothing)
                return trainer.climbed(mixture, parameters, smoothing, _STEPS_ON_ALL_ROWS)
            return trainer.fitted(count, number, smoothing)

        members: list[Member] = []
        for member in ordered_map(fitted, range(max(wanted, 1))):
            members.append(member)
            if (yield Progress(len(members), phase="fitting")):
                return members
        return members if self.is_whole else (yield from self._on_every_row(members, smoothing))

    def _on_every_row(self, members: list[Member], smoothing: Smoothing) -> Steps[list[Member]]:
        """One more step of EM, a part at a time."""
        blueprint, totals = members[0].mixture.blueprint, list[Statistics]()
        for part, batch in enumerate(self._pieces()):
            rows = listed(blueprint, self.trainer(blueprint, batch, part).rows)
            found = ordered_map(lambda own, rows=rows: own.mixture.expect(own.parameters, rows), members)
            totals = [a + b for a, b in zip(totals, found, strict=True)] if totals else list(found)
            if (yield Progress(part + 1, phase="fitting on every row")):
                return members
        pairs = zip(members, totals, strict=True)
        return [member._replace(statistics=own).smoothed(smoothing) for member, own in pairs]

    def _pieces(self) -> Iterator[Batch]:
        for batch in self.source:
            if (counted := batch.take(batch.row_weights > 0)).rows:
                yield from counted.chunks(self.rows.rows)


class _Choice:
    """Candidates, each fitted on most of a sample and scored on the rest."""

    def __init__(self, table: _Table) -> None:
        self._table, seed = table, table.task.seed
        self.sample = sample_rows([table.rows], seed, _ROWS_TO_CHOOSE)
        [(training, held_out)] = Split(None, HELD_OUT).of([self.sample], seed)
        self._training, self._held_out = training[0], held_out[0]
        self.tried: list[_Candidate] = []
        self.out_of_time = False

    @property
    def best(self) -> _Candidate:
        return max(self.tried, key=lambda own: round(own.tried.mean_log_likelihood, 9))

    def _score(self, members: Sequence[Member]) -> float:
        rows = self._table.trainer(members[0].mixture.blueprint, self._held_out, 1).rows
        return mean_log_likelihood(members, rows)

    def _try(self, trainer: Trainer, kind: tuple[Transforms, LabelGraph], count: int) -> Steps[float]:
        numbers = range(1 + (count > 1))
        members = list(ordered_map(lambda at: trainer.fitted(count, at, Smoothing()), numbers))
        self.tried.append(_Candidate(Tried(*kind, count, score := self._score(members)), members))
        best = self.best.tried.mean_log_likelihood
        self.out_of_time |= bool((yield Progress(len(self.tried), best, "choosing")))
        return score

    def _climb(self, trainer: Trainer, kind: tuple[Transforms, LabelGraph], best: float) -> Steps[None]:
        """Up the ladder, until two counts in a row do worse than an earlier one."""
        worse = 0
        for count in self._table.ladder(trainer.blueprint):
            if self.out_of_time or worse == (2 if kind[1] == "tree" else 1):
                return
            score = yield from self._try(trainer, kind, count)
            best, worse = max(best, score), 0 if score > best else worse + 1

    def search(self) -> Steps[None]:
        table, rows = self._table, self._training
        kinds: list[Transforms] = ["quantile", "parametric"][: 1 + bool(rows.layout.continuous)]
        trainers = {kind: table.trainer(table.blueprint(rows, kind, "tree"), rows) for kind in kinds}
        for kind, trainer in trainers.items():
            yield from self._try(trainer, (kind, "tree"), 1)
        kind, _, _, plain = self.best.tried
        yield from self._climb(trainer := trainers[kind], (kind, "tree"), plain)
        if self.out_of_time:
            return
        searched = trainer.blueprint.with_label_graph(rows, "searched", table.task.seed)
        if any(len(own) > 1 for own in searched.label_parents.values()) and self._is_narrow(searched):
            gained, trainer = self.best.tried.mean_log_likelihood - plain, table.trainer(searched, rows)
            score = yield from self._try(trainer, (kind, "searched"), 1)
            if score - plain > gained / 3:
                yield from self._climb(trainer, (kind, "searched"), score)

    def _is_narrow(self, blueprint: Blueprint) -> bool:
        try:
            mixture = Mixture(blueprint, 1, self._table.task.most_bytes)
            return mixture.plan(frozenset(blueprint.labels.by_name)).cost <= _MOST_LABEL_COST
        except NotExact:
            return False

    def smoothing(self) -> Smoothing:
        """Each strength in turn is tripled, or cut to a third, for as long as that helps."""
        (tried, members), found = self.best, Smoothing()
        best, numbers = tried.mean_log_likelihood, bool(members[0].mixture.blueprint.numbers)
        for name in Smoothing._fields if numbers else ["tables"]:
            for factor in (3.0, 1 / 3):
                start = found
                for _ in range(3):
                    other = found._replace(**{name: getattr(found, name) * factor})
                    score = self._score(list(ordered_map(lambda own, other=other: own.smoothed(other), members)))
                    if not score > best + 1e-4:
                        break
                    best, found = score, other
                if found != start:
                    break
        return found


def fit_joint(task: Task, source: Source) -> Steps[Fitted]:
    """A `Learner` over the task's variables, whose edges are passed over."""
    table, notices = _Table(task, source, WHOLE, None), list[Notice]()
    tried, rows, stopped = list[Tried](), 0, None
    if table.rows.rows < _FEWEST_TO_CHOOSE:
        trainer = table.trainer(table.blueprint(table.rows, "parametric", "tree"), table.rows)
        chosen, members = Tried("parametric", "tree", 1, math.nan), [trainer.single]
    else:
        yield from (choice := _Choice(table)).search()
        tried, rows = [own.tried for own in choice.tried], choice.sample.rows
        chosen, members = choice.best
        if choice.out_of_time:
            notices, stopped = [_OUT_OF_TIME], "time_limit"
        else:
            blueprint, smoothing = members[0].mixture.blueprint, choice.smoothing()
            members = yield from table.finished(blueprint, chosen.classes, smoothing, members)
    network = network_of(members, list(task.layout.by_name))
    fitted = yield from measured(network, source, task)
    notices += [*unlearned(table.rows), *fitted.notices]
    own = {field.name: getattr(fitted, field.name) for field in fields(Fitted)}
    own |= {"notices": notices, "stopped": stopped}
    return FittedJoint(**own, tried=tried, chosen=chosen, members=len(members), selection_rows=rows)


_OUT_OF_TIME = Notice(
    "time_limit",
    "The `time_limit` passed while candidates were tried, so the best of them was kept as it was, "
    "fitted on a part of the rows.",
    option="time_limit",
)


class Columns(NamedTuple):
    """with_target: the same classes, in which the target is one more column."""

    network: Network
    with_target: Network


def fit_columns(task: Task, source: Source, target: str) -> Steps[Columns]:
    """A joint model of every column but `target`, whose classes that target has steered.

    Nothing is chosen by holding rows out, since the target's own CPD does most of the predicting.
    """
    table = _Table(task, source, BESIDE_A_TARGET, target)
    blueprint = table.blueprint(table.rows, "quantile", "tree")
    count = max(table.ladder(blueprint)[-2:][:1], default=1)
    if (states := task.layout.by_name[target].size) and table.rows.rows >= 10 * states:
        count = min(max(count, 2 * states), max(table.most_classes(blueprint) // 2, 1))
    count = min(count, BESIDE_A_TARGET.classes // 2)
    members = yield from table.finished(blueprint, count, Smoothing())
    names = list(task.layout.by_name)
    return Columns(network_of(members, names, target), network_of(members, names))


def measured(network: Network, source: Source, task: Task) -> Steps[Fitted]:
    own = yield from log_likelihood(network, in_layout(source, network.layout), task.most_bytes)
    sizes = np.sum([((batch.row_weights > 0).sum(), batch.total_weight) for batch in source], 0)
    return Fitted(network, own, own, int(sizes[0]), float(sizes[1]), notices=likelihood_notices(own))


def unlearned(rows: Batch) -> list[Notice]:
    names = sorted(rows.layout.by_name)
    return apart_notices(pairs_of(never_together(rows, names), names), rows)
