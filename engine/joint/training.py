"""A table, and the members that are fitted to all of it."""

import math
from collections.abc import Iterator, Mapping, Sequence
from functools import partial
from typing import Literal, NamedTuple

import numpy as np

from engine.data import Batch, Source
from engine.data.cases import as_cases, count_cases
from engine.errors import InvalidInput, Notice
from engine.joint.blueprint import Blueprint, LabelGraph
from engine.joint.ensemble import Ensemble, Member, Trainer
from engine.joint.margins import matched_transforms, with_better_transforms
from engine.joint.member import CompletedRows, MixtureStatistics, Smoothing, with_links_completed
from engine.learn.bins import in_layout
from engine.learn.likelihood import likelihood_notices, log_likelihood
from engine.learn.task import Fitted, Task
from engine.learn.transforming import rows_for_transforms
from engine.learn.validation.folds import sample_rows
from engine.network import Network
from engine.steps import Progress, Steps
from engine.structure.incomplete.unobserved_pairs import apart_notices, never_together, pairs_of
from engine.threads import ordered_map
from engine.transforms.fitting import Column
from engine.transforms.transform import Transform

Transforms = Literal["quantile", "mixed"]

_ROWS_TO_FIT, _CELLS_TO_FIT = 40_000, 2_000_000
_MOST_CLASSES_IN_A_MEMBER = 96
_MOST_PARAMETERS = 400_000
_STEPS_ON_ALL_ROWS = 4
_OUTLYING_ROWS, _MOST_OUTLYING = 0.2, 1e-3


class Size(NamedTuple):
    """The most classes in all, members, and joint states of the links."""

    classes: int
    members: int
    link_states: int


class TrainingTable:
    """The rows that members are fitted on, and the transforms of their numbers."""

    def __init__(self, task: Task, source: Source, size: Size, guide: str | None) -> None:
        if not count_cases(source, 1):
            raise InvalidInput(
                "no_usable_rows", "No row has a weight above zero.", option="weights"
            )
        self.task, self.size, self.guide, self.source = task, size, guide, as_cases(source)
        wide = rows_for_transforms(self.source, task.seed)
        self._columns = {
            v.name: Column.of(wide.column(v.name), wide.row_weights) for v in wide.layout.continuous
        }
        self._quantiles = {name: column.quantile() for name, column in self._columns.items()}
        most = max(min(_ROWS_TO_FIT, _CELLS_TO_FIT // len(wide.variables)), 2000)
        self.rows = sample_rows(self.source, task.seed, most)
        self.outlying = min(_OUTLYING_ROWS / self.rows.total_weight, _MOST_OUTLYING)
        self.is_whole = count_cases(self.source, most) <= most

    def transforms(self, kind: Transforms) -> Mapping[str, Transform]:
        if kind == "quantile":
            return self._quantiles
        return {name: column.parametric() for name, column in self._columns.items()}

    def blueprint(self, rows: Batch, kind: Transforms, labels: LabelGraph) -> Blueprint:
        draft = Blueprint.of(rows, self.transforms(kind), self.size.link_states, self.guide)
        return draft.with_label_graph(rows, labels, self.task.seed)

    def trainer(self, blueprint: Blueprint, rows: Batch) -> Trainer:
        return Trainer(blueprint, blueprint.scored(rows), self.task.seed, self.task.most_bytes)

    def member_count(self, blueprint: Blueprint, classes: int) -> int:
        most = min(self.size.members, self.most_classes(blueprint) // classes)
        return max(most, 1) if classes > 1 else 1

    def most_classes(self, blueprint: Blueprint) -> int:
        return max(min(self.size.classes, _MOST_PARAMETERS // blueprint.parameters_in_a_class), 1)

    def ladder(self, blueprint: Blueprint) -> list[int]:
        """Rising counts of classes, each about twice the last, up to the root of the rows."""
        top = math.sqrt(min(self.rows.rows, self.rows.total_weight))
        top = min(top, _MOST_CLASSES_IN_A_MEMBER, self.most_classes(blueprint) / 2)
        return sorted({round(top / 2**halvings) for halvings in range(7)} - {0, 1})

    def finished(
        self,
        blueprint: Blueprint,
        count: int,
        smoothing: Smoothing,
        kept: Sequence[Member] = (),
        matching: bool = True,
    ) -> Steps[Ensemble]:
        """Members of `count` classes, on every row. The first go on from those `kept`.

        matching: transforms may be bent to the members' own margins.
        """
        trainer = self.trainer(blueprint, self.rows)
        trainer.single  # noqa: B018 - once, before threads ask for it.

        def fitted(number: int) -> Member:
            if number < len(kept) and count > 1:
                mixture, parameters, _ = kept[number].smoothed(smoothing)
                return trainer.climbed(mixture, parameters, smoothing, _STEPS_ON_ALL_ROWS)
            return trainer.fitted(count, number, smoothing)

        members: list[Member] = []
        for member in ordered_map(fitted, range(self.member_count(blueprint, count))):
            members.append(member)
            if (yield Progress(len(members), phase="fitting")):
                return Ensemble(members)
        if matching and count > 1 and blueprint.numbers:
            offered = matched_transforms(members, self._columns, self.task.seed)
            if (
                bent := with_better_transforms(members[0], offered, self.rows, smoothing)
            ) is not blueprint:
                trainer = self.trainer(bent, self.rows)
                again = partial(
                    trainer.climbed,
                    trainer.mixture(count),
                    smoothing=smoothing,
                    steps=_STEPS_ON_ALL_ROWS,
                )
                members = list(ordered_map(again, [member.parameters for member in members]))
        if not self.is_whole:
            members = yield from self._on_every_row(members, smoothing)
        return Ensemble(members, trainer.for_outliers(), self.outlying)

    def _on_every_row(self, members: list[Member], smoothing: Smoothing) -> Steps[list[Member]]:
        """One more step of EM, a part at a time."""
        blueprint, totals = members[0].mixture.blueprint, list[MixtureStatistics]()
        for part, batch in enumerate(self._pieces()):
            rows = with_links_completed(blueprint, blueprint.scored(batch))
            found = ordered_map(partial(_statistics, rows=rows), members)
            totals = [a + b for a, b in zip(totals, found, strict=True)] if totals else list(found)
            if (yield Progress(part + 1, phase="fitting on every row")):
                return members
        pairs = zip(members, totals, strict=True)
        return [member._replace(statistics=own).smoothed(smoothing) for member, own in pairs]

    def _pieces(self) -> Iterator[Batch]:
        for batch in self.source:
            if (counted := batch.take(batch.row_weights > 0)).rows:
                yield from counted.chunks(self.rows.rows)


def _statistics(member: Member, rows: Sequence[CompletedRows]) -> MixtureStatistics:
    return member.mixture.expect(member.parameters, rows)


def measured(network: Network, source: Source, task: Task) -> Steps[Fitted]:
    own = yield from log_likelihood(network, in_layout(source, network.layout), task.most_bytes)
    sizes = np.sum([((batch.row_weights > 0).sum(), batch.total_weight) for batch in source], 0)
    return Fitted(
        network, own, own, int(sizes[0]), float(sizes[1]), notices=likelihood_notices(own)
    )


def unlearned(rows: Batch) -> list[Notice]:
    names = sorted(rows.layout.by_name)
    return apart_notices(pairs_of(never_together(rows, names), names), rows)
