"""Rows ranked by how unusual they are, with the cells to blame."""

import math
from collections import deque
from collections.abc import Iterator
from functools import cached_property
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from engine.arrays import Floats, Ints
from engine.cost import Cost
from engine.data import Batch
from engine.data.decoding import as_text, figures
from engine.errors import Notice
from engine.inference.analyses.conditionals import TIE
from engine.inference.analyses.tails import TailProbabilities
from engine.inference.answers import Answers, Method
from engine.json_text import Json
from engine.model import Model
from engine.questions.options import AnomaliesOptions
from engine.questions.rows.coded_rows import Rows
from engine.questions.rows.parts import Part
from engine.questions.rows.per_row import Arrays, Found, PerRow
from engine.questions.widths import FIELD, Form, Width

_CELLS_AT_ONCE = 2**21
_FIGURES = "score", "tail_probability", "log_tail_probability", "tail_standard_error"
_TAIL_COLUMNS = 3
_BYTES_OF_A_BLAMED_CELL = 150


class Blame(NamedTuple):
    """(places, N) each: every row's most surprising cells, the worst first.

    column: the position among the network's variables, or −1 where no further cell is to blame.
    value, expected: a number, or a state's code. The rest is as in `Conditionals`.
    """

    column: Ints
    value: Floats
    expected: Floats
    surprise: Floats
    spread: Floats


def ranking(logs: Floats) -> Ints:
    """Positions along the last axis, the lowest first. Ties up to rounding keep their order."""
    with np.errstate(over="ignore"):
        return np.argsort(np.rint(logs / TIE), kind="stable")


class Anomalies(PerRow):
    def __init__(self, model: Model, rows: Rows, options: AnomaliesOptions) -> None:
        super().__init__(model, rows, options)
        self._strict = options.on_unknown == "error"
        self._most = min(options.cells, len(model.network.nodes))
        self._tail_samples, self._order = options.tail_samples, np.empty(0, np.int64)

    @cached_property
    def _tails(self) -> TailProbabilities:
        model = self.model
        return TailProbabilities(
            model.network, model.planner, self._how, model.encoder.indicators, self._tail_samples
        )

    @property
    def _floats(self) -> float:
        """A pattern of missing cells takes a few bytes a node. Cells are blamed in small runs."""
        return len(_FIGURES) + len(Blame._fields) * self._most + len(self.model.network.nodes) / 2

    @property
    def _is_one_inference(self) -> bool:
        return False

    def _width(self, form: Form) -> Width:
        cell = self._widths.one_name + self._widths.one_cell * 2 + FIELD * 3
        made_as_objects = Width(longest=_BYTES_OF_A_BLAMED_CELL)
        return FIELD * 7 + (cell + made_as_objects) * self._most

    def as_figures(self) -> tuple[dict[str, Floats], Blame, list[Notice]]:
        """Each row's figures by name, its cells to blame, and every kind of warning."""
        parts: list[Arrays] = []
        warnings = self._answer_all(lambda found: parts.append(found.more))
        whole = {name: np.hstack([part[name] for part in parts]) for name in parts[0]}
        return {name: whole[name] for name in _FIGURES}, _blame_in(whole), warnings

    def _find(self, part: Part, how: Method) -> Found:
        return self._blamed(self._scored(part, how))

    def _finding_cost(self, batch: Batch, how: Method) -> Cost:
        cost = super()._finding_cost(batch, how)
        if not batch.rows:
            return cost
        cost = cost.then(self._tails.cost(batch))
        if self._most:
            some = batch.take(slice(self._blamed_at_once))
            cost = cost.then(
                self._leaving_out.surprises_cost(some).repeated(batch.rows / some.rows)
            )
        return cost

    @property
    def _blamed_at_once(self) -> int:
        return max(
            _CELLS_AT_ONCE // max(len(self.model.network.nodes), self._widths.most_states), 1
        )

    def _scored(self, part: Part, how: Method) -> Found:
        answers = super()._find(part, how).answers
        return Found(part, answers, self._figures(part, answers))

    def _blamed(self, found: Found) -> Found:
        blame = self._blame(found.part.batch, found.answers)
        return found._replace(more=found.more | blame._asdict())

    def _found_for_json(self) -> Iterator[Found]:
        """A rank needs every row's tail, so those come first, and each part's cells after them."""
        scored = deque(self._scored(*each)[1:] for each in self._rows.parts(self._floats))
        self._order = ranking(np.hstack([more["log_tail_probability"] for _, more in scored]))
        ranks, start = np.argsort(self._order) + 1, 0
        for part, _ in self._rows.parts(self._floats):
            answers, more = scored.popleft()
            self._sampled.add(answers)
            more["rank"] = ranks[start : (start := start + part.batch.rows)]
            yield self._blamed(Found(part, answers, more))

    def _beyond_states(self, part: Part) -> list[int]:
        """Rows with a number so far from its guessed states that it was left out."""
        return [
            row
            for warnings in (part.warnings_by_piece() if self._strict else ())
            for row, notices in warnings.items()
            if any(notice.code == "unknown_state" for notice in notices)
        ]

    def _figures(self, part: Part, answers: Answers) -> dict[str, Floats]:
        logs = answers.log_evidence.copy()
        logs[self._beyond_states(part)] = -np.inf
        warned, tails = self._tails.doubtful, self._tails.of(part.batch, logs)
        if self._tails.doubtful and not warned:
            message = (
                "The rows that these are compared with rest on few effective samples, so "
                "`tail_probability` may be further off than its standard error. Raise `samples`."
            )
            self.warnings.append(Notice("few_effective_samples", message, option="samples"))
        return {
            "score": 0.0 - answers.log_evidence,
            "tail_probability": np.exp(tails.log_probability),
            "log_tail_probability": tails.log_probability + 0.0,
            "tail_standard_error": tails.standard_error,
        }

    def _blame(self, batch: Batch, answers: Answers) -> Blame:
        shape = self._most, batch.rows
        blame = Blame(np.full(shape, -1), *np.full((4, *shape), np.nan))
        exact = np.ones(batch.rows, np.bool_)
        exact[list(answers.sampled)] = False
        at_once = self._blamed_at_once
        for start in range(0, batch.rows if self._most else 0, at_once):
            own = batch.take(rows := slice(start, start + at_once))
            cells = self._leaving_out.surprises(own, answers.log_evidence[rows], exact[rows])
            worst = ranking(-cells.surprise.T)[:, : self._most].T
            blamed = np.take_along_axis(cells.surprise, worst, 0) > TIE
            values = np.array([own.column(variable.name) for variable in own.variables], np.float64)
            blame.column[:, rows] = np.where(blamed, worst, -1)
            found = values, cells.expected, cells.surprise, cells.spread
            for out, of_cells in zip(blame[1:], found, strict=True):
                out[:, rows] = np.where(blamed, np.take_along_axis(of_cells, worst, 0), np.nan)
        return blame

    def _cells(self, batch: Batch, blame: Blame) -> list[list[Json]]:
        variables = batch.variables
        found: list[list[Json]] = [[] for _ in range(batch.rows)]
        at = np.nonzero(blame.column >= 0)
        lists = (each[at].tolist() for each in blame)
        for row, column, value, expected, surprise, spread in zip(at[1], *lists, strict=True):
            cell = {"column": variables[column].name, "value": value, "expected": expected}
            if states := variables[column].states:
                cell |= {"value": states[int(value)], "expected": states[int(expected)]}
            found[row].append(
                cell | {"surprise": surprise, "probability" if states else "sd": spread}
            )
        return found

    def _results(self, found: Found) -> list[Json]:
        blamed = self._cells(found.part.batch, _blame_in(found.more))
        results: list[Json] = [{"cells": cells} for cells in blamed]
        for name in (*_FIGURES, "rank"):
            for result, figure in zip(results, found.more[name].tolist(), strict=True):
                if not math.isnan(figure):
                    result[name] = figure
        return [result | {"impossible": result["score"] == np.inf} for result in results]

    def _columns(self, found: Found) -> dict[str, pa.Array]:
        columns = {name: figures(found.more[name]) for name in _FIGURES}
        blamed = self._cells(found.part.batch, _blame_in(found.more))
        for place in range(self._most):
            cells = [own[place] if place < len(own) else {} for own in blamed]
            for field in ("column", "value", "expected"):
                columns[f"{field}_{place + 1}"] = as_text([cell.get(field) for cell in cells])
            surprises = np.array([cell.get("surprise", np.nan) for cell in cells])
            columns[f"surprise_{place + 1}"] = figures(surprises)
        return columns

    def _table(self, found: Found) -> pa.RecordBatch:
        """The tail's columns come last, since clients may read the others by position."""
        table = super()._table(found)
        after_score = 1 + (self._rows.id_column is not None)
        tail = range(after_score, after_score + _TAIL_COLUMNS)
        return table.select([*(at for at in range(table.num_columns) if at not in tail), *tail])

    def _summary(self) -> Json:
        return {"ranking": self._order.tolist()}


def _blame_in(arrays: Arrays) -> Blame:
    return Blame(*(arrays[name] for name in Blame._fields))
