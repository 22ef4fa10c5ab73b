"""A question's rows as one of two models reads and scores them."""

from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from engine.arrays import Flags, Ints
from engine.cost import Cost
from engine.errors import InvalidInput
from engine.inference.answers import Method
from engine.learn.experiments import Planners
from engine.learn.validation.evaluation import Evaluation
from engine.learn.validation.paired.row_scores import APPROXIMATED, SHOWN, RowScores, score_rows
from engine.model import Model
from engine.questions.options import EvaluateOptions
from engine.questions.rows.coded_rows import CodedRows, Rows
from engine.questions.rows.parts import Part
from engine.questions.series.rows import SeriesRows
from engine.series.learning.step_scores import score_steps

_COPIES_OF_SCORES = 12
_ABOUT_A_CELL = "unknown_state", "not_a_number"


class Contender(NamedTuple):
    """One of two models that are compared, with its rows.

    rows: the same for both, though a table in memory is matched to each model's nodes.
    """

    model: Model
    rows: Rows


class Scoring:
    """Scores one contender's rows one by one, so that they can be paired with another's.

    refusal: of a cell that it cannot read. Rows with such cells are then not scored.
    """

    def __init__(self, contender: Contender, options: EvaluateOptions, target: str | None) -> None:
        self.model, self.target = contender.model, target
        self._options = options.model_copy(update={"target": target})
        self.refusal: InvalidInput | None = None
        try:
            self.coded = CodedRows(*contender, self._options, experiments=True)
        except InvalidInput as error:
            if error.code not in _ABOUT_A_CELL or options.on_unknown == "ignore":
                raise
            lenient, self.refusal = self._options.model_copy(update={"on_unknown": "ignore"}), error
            self.coded = CodedRows(*contender, lenient, experiments=True)

    def _floats(self, columns: list[str]) -> float:
        states = self.model.network.layout.by_name[self.target].size if self.target else 0
        return _COPIES_OF_SCORES * (states + 2) + len(columns)

    def _planners(self) -> Planners:
        return Planners(self.model.network, self.model.planner.most_bytes, self.model.planner)

    def cost(self, columns: list[str]) -> Cost:
        """Of `of_rows`."""
        planners = self._planners()

        def work(part: Part, how: Method) -> Cost:
            batch = (
                part.batch if self.model.report.has_causes else replace(part.batch, regimes=None)
            )
            return Evaluation(self.target, how).cost(self.model.network, planners, batch)

        return self.coded.cost(self._floats(columns), work)

    def of_rows(self, columns: list[str]) -> Iterator[RowScores]:
        """columns: the nodes of `RowScores.cells`."""
        planners = self._planners()
        for part, how in self.coded.parts(self._floats(columns)):
            batch = part.batch
            found = RowScores.blank(batch, self.target, columns)
            usable = self._mark_misfits(part, found, columns) & (batch.row_weights > 0)
            if batch.regimes is not None and not self.model.report.has_causes:
                usable &= ~batch.regimes.experimental
                batch = replace(batch, regimes=None)
            rows = batch if usable.all() else batch.take(usable)
            places = np.flatnonzero(usable)
            score_rows(self.model.network, planners, rows, places, self.target, how, found)
            yield found

    def of_series(self, columns: list[str]) -> tuple[RowScores, Ints, Ints]:
        """By row: the scores, the step and the series."""
        series = SeriesRows(self.model, self.coded, self._options, None)
        found = score_steps(series.evidence, self.target, columns).take(series.places)
        start = 0
        for part, _ in self.coded.parts(0):
            own = found.take(slice(start, start := start + part.batch.rows))
            own.scored[:] &= self._mark_misfits(part, own, columns)
        found = found._replace(weights=series.weights)
        return found, series.places, series.timeline.series[series.places]

    def _mark_misfits(self, part: Part, scores: RowScores, columns: list[str]) -> Flags:
        """Marks the cells that count as a nearby state. Returns the rows that can be scored."""
        readable, span = np.ones(scores.rows, np.bool_), slice(part.start, part.start + scores.rows)
        for cells in part.block.misfits:
            if self.refusal:
                readable &= ~cells.rows[span]
            elif cells.variable.name in columns:
                own = scores.cells[columns.index(cells.variable.name)]
                own[cells.rows[span] & (own == SHOWN)] = APPROXIMATED
        return readable
