"""What the questions with one result for each row share, and the simplest of them."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Sequence

import numpy as np
import pyarrow as pa

from engine.data.decoding import as_text, figures, plain, side_by_side
from engine.errors import Notice, counted
from engine.inference.analyses.leave_one_out import LeavingOut
from engine.inference.answers import Answers, infer
from engine.inference.approximate.precision import Precision, too_few_samples
from engine.inference.overflow import numbered
from engine.json_text import Json
from engine.learn.likelihood import weighted_sum
from engine.learn.validation.evaluation import target_and_indicators
from engine.model import Model
from engine.questions.options import LikelihoodOptions, PerRowOptions
from engine.questions.rows.coded_rows import CodedRows, Part, Rows
from engine.questions.rows.row_warnings import summarised
from engine.questions.sampled import sampling_warnings


class PerRow(ABC):
    """warnings: those that concern every row; answering may add to them."""

    def __init__(
        self, model: Model, rows: Rows, options: PerRowOptions, targets: Sequence[str] = ()
    ) -> None:
        self.model, self._how, self._targets = model, options.how, targets
        skipped = [
            name for target in targets for name in target_and_indicators(model.network, target)
        ]
        self._rows = CodedRows(model, rows, options, skipped)
        self._leaving_out = LeavingOut(model.network, model.planner, self._how)
        self.warnings = self._rows.warnings

    @abstractmethod
    def _results(self, part: Part, answers: Answers) -> list[Json]: ...

    @abstractmethod
    def _columns(self, part: Part, answers: Answers) -> dict[str, pa.Array]: ...

    def _summary(self, answered: list[tuple[Part, Answers]], results: list[Json]) -> Json:
        return {}

    def _precision(self, precision: Precision) -> Json:
        return {"standard_error": precision.log_evidence}

    def _infer(self, part: Part) -> Answers:
        network, planner = self.model.network, self.model.planner
        return infer(network, planner, part.batch, self._targets, method=self._how)

    def _answered(self) -> Iterator[tuple[Part, Answers]]:
        start = self._rows.first_row - 1
        for part in self._rows:
            with numbered(range(start, start := start + part.batch.rows)):
                answers = self._infer(part)
            yield part, answers

    def _users_columns(self, part: Part) -> dict[str, pa.Array]:
        name = self._rows.id_column
        return {} if name is None else {name: as_text(part.sent(name))}

    def as_json(self) -> Json:
        self._rows.require_few("Ask with `Accept: text/csv`, which streams.")
        answered, results = [], []
        for part, answers in self._answered():
            answered.append((part, answers))
            own = self._results(part, answers)
            if self._rows.id_column is not None:
                for result, cell in zip(own, plain(part.sent(self._rows.id_column)), strict=True):
                    result["id"] = cell
            for row, warnings in part.warnings.items():
                own[row]["warnings"] = warnings
            for row, precision in answers.sampled.items():
                own[row] |= self._precision(precision)
                own[row]["method"] = "likelihood_weighting"
                own[row]["effective_sample_size"] = precision.effective_sample_size
            results += own
        sampling = self._sampling_warnings([answers for _, answers in answered])
        return {
            "method": "likelihood_weighting" if sampling else "exact",
            **self._summary(answered, results),
            "results": results,
            "warnings": [*self.warnings, *sampling],
        }

    def as_tables(self) -> Iterator[pa.RecordBatch]:
        """Part by part, in flat memory. Each row has its own warnings, as text."""
        for part, answers in self._answered():
            yield self._table(part, answers)

    def as_table(self) -> tuple[pa.Table, list[Notice]]:
        """All of `as_tables`, and every kind of warning."""
        tables: list[pa.RecordBatch] = []
        warnings = self._answer_all(lambda *answered: tables.append(self._table(*answered)))
        return pa.Table.from_batches(tables), warnings

    def _answer_all(self, use: Callable[[Part, Answers], None]) -> list[Notice]:
        """Returns the warnings, with those of single rows summarised."""
        answered, row_warnings, impossible = [], [], []
        first_row = 1
        for part, answers in self._answered():
            answered.append(answers)
            use(part, answers)
            row_warnings.append(part.warnings)
            impossible += (first_row + np.flatnonzero(answers.log_evidence == -np.inf)).tolist()
            first_row += part.batch.rows
        warnings = [*self.warnings, *summarised(row_warnings), *self._sampling_warnings(answered)]
        if impossible:
            message = (
                f"The model gives probability zero to {counted(len(impossible), 'row')}, starting "
                f"with row {impossible[0]:,}. A fit with a prior gives every row a chance."
            )
            warnings.append(Notice("impossible_rows", message, row=impossible[0]))
        return warnings

    def _table(self, part: Part, answers: Answers) -> pa.RecordBatch:
        rows = part.batch.rows
        sizes, warnings = np.full(rows, np.nan), np.full(rows, None, object)
        for row, precision in answers.sampled.items():
            sizes[row] = precision.effective_sample_size
        for row, notices in _row_warnings(part, answers).items():
            warnings[row] = " ".join(notice.message for notice in notices)
        shared = {
            "impossible": pa.array(answers.log_evidence == -np.inf),
            "effective_sample_size": figures(sizes),
            "warnings": pa.array(warnings, pa.string()),
        }
        return side_by_side(self._users_columns(part), self._columns(part, answers) | shared)

    def _sampling_warnings(self, answered: list[Answers]) -> list[Notice]:
        found = sampling_warnings(answered)
        if self._leaving_out.sampled and not found:
            message = "The rows' own figures are exact; those of single cells were sampled."
            found.append(Notice("sampled", message))
        return found


def _row_warnings(part: Part, answers: Answers) -> dict[int, list[Notice]]:
    """A table has no warnings of its own, so a row that rests on too few draws says so."""
    found = dict(part.warnings)
    for row, precision in answers.sampled.items():
        if doubts := too_few_samples(precision.effective_sample_size):
            found[row] = [*found.get(row, ()), *doubts]
    return found


class Likelihood(PerRow):
    def __init__(self, model: Model, rows: Rows, options: LikelihoodOptions) -> None:
        super().__init__(model, rows, options)

    def _results(self, part: Part, answers: Answers) -> list[Json]:
        logs = (answers.log_evidence + 0.0).tolist()
        return [{"log_likelihood": log, "impossible": log == -np.inf} for log in logs]

    def _columns(self, part: Part, answers: Answers) -> dict[str, pa.Array]:
        return {"log_likelihood": figures(answers.log_evidence)}

    def _summary(self, answered: list[tuple[Part, Answers]], results: list[Json]) -> Json:
        sums = (weighted_sum(a.log_evidence, part.batch.row_weights) for part, a in answered)
        return {"total": sum(sums)}
