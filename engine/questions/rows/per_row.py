"""What the questions with one result for each row share, and the simplest of them."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Sequence
from functools import cached_property
from typing import Any, ClassVar, NamedTuple

import numpy as np
import numpy.typing as npt
import pyarrow as pa

from engine.cost import Cost, afford, checkpoint
from engine.data import Batch
from engine.data.decoding import as_text, figures, plain, side_by_side
from engine.errors import Notice, counted
from engine.inference.analyses.leave_one_out import LeavingOut
from engine.inference.answers import Answers, Method, advice_for, infer, inference_cost
from engine.inference.approximate.precision import Precision, too_few_samples
from engine.inference.overflow import numbered
from engine.json_columns import Coded, written_objects
from engine.json_text import Json
from engine.lazy_json import LazyArray, LazyObject, whole
from engine.learn.experiments import Planners, by_regime, unknown_settings
from engine.learn.likelihood import weighted_sum
from engine.learn.validation.evaluation import target_and_indicators
from engine.model import Model
from engine.questions.options import LikelihoodOptions, PerRowOptions
from engine.questions.rows.coded_rows import FEWER_ROWS, CodedRows, Rows
from engine.questions.rows.parts import Part
from engine.questions.rows.row_warnings import summarised
from engine.questions.sampled import SampledRows
from engine.questions.widths import FIELD, JSON, TABLE, Form, Width, widths_of

Arrays = dict[str, npt.NDArray[Any]]

_FEW_ROWS = 64
_CSV_HAS_MORE = " With `Accept: text/csv` an answer streams, and may be longer and take longer."


class Found(NamedTuple):
    """Some rows with all their figures. more: the question's own, with rows as the last axis."""

    part: Part
    answers: Answers
    more: Arrays

    def take(self, rows: slice) -> "Found":
        if (part := self.part.take(rows)) is self.part:
            return self
        logs, sampled = self.answers.log_evidence[rows], self.answers.sampled
        places = enumerate(range(rows.start, rows.stop) if sampled else ())
        own = {at: sampled[row] for at, row in places if row in sampled}
        answers = Answers(logs, _taken(self.answers.posteriors, rows), own, self.answers.reason)
        return Found(part, answers, _taken(self.more, rows))


def _taken(arrays: Arrays, rows: slice) -> Arrays:
    return {name: array[..., rows] for name, array in arrays.items()}


class PerRow(ABC):
    """It is answered once, by one of its `as_…`.

    warnings: those that concern every row; answering may add to them.
    """

    _heeds_experiments: ClassVar[bool] = False

    def __init__(
        self, model: Model, rows: Rows, options: PerRowOptions, targets: Sequence[str] = ()
    ) -> None:
        self.model, self._how, self._targets = model, options.how, targets
        skipped = [
            name for target in targets for name in target_and_indicators(model.network, target)
        ]
        experiments = self._heeds_experiments and model.report.has_causes
        self._rows = CodedRows(model, rows, options, skipped, experiments=experiments)
        self._widths = widths_of(model.network)
        self._options, self._sampled = options, SampledRows()
        self.warnings = self._rows.warnings

    @cached_property
    def _leaving_out(self) -> LeavingOut:
        return LeavingOut(self.model.network, self.model.planner, self._how)

    # What each question says of itself.

    @abstractmethod
    def _results(self, found: Found) -> list[Json]: ...

    def _results_by_column(self, found: Found) -> Json | None:
        """The same as a shape for `written_objects`, where that is much quicker."""
        return None

    @abstractmethod
    def _columns(self, found: Found) -> dict[str, pa.Array]: ...

    @abstractmethod
    def _width(self, form: Form) -> Width:
        """Of a result, less its warnings and the text of its `_repeated` cells."""

    @property
    def _floats(self) -> float:
        """How many it keeps for each row of a part."""
        return 0

    @property
    def _repeated(self) -> Sequence[str]:
        """The columns that every result gives as they were sent."""
        return () if self._rows.id_column is None else [self._rows.id_column]

    @property
    def _is_one_inference(self) -> bool:
        """Whether `_find` is that and no more."""
        return True

    def _inferred_in(self, batch: Batch) -> Sequence[str]:
        return self._targets

    def _find(self, part: Part, how: Method) -> Found:
        network, planner = self.model.network, self.model.planner
        with numbered(range(part.first_row - 1, part.first_row - 1 + part.batch.rows)):
            return Found(part, infer(network, planner, part.batch, self._targets, None, how), {})

    def _finding_cost(self, batch: Batch, how: Method) -> Cost:
        network, planner = self.model.network, self.model.planner
        return inference_cost(network, planner, batch, self._targets, None, how)

    def _summary(self) -> Json:
        """Once every row is answered."""
        return {}

    def _precision(self, precision: Precision) -> Json:
        return {"standard_error": precision.log_evidence}

    def _users_columns(self, found: Found) -> dict[str, pa.Array]:
        return {name: as_text(cells) for name, cells in found.part.sent(self._repeated).items()}

    # The forms of an answer.

    def as_json(self) -> Json:
        answer: Json = whole(self._lazy_json(self._whole_results))
        return answer

    def as_lazy_json(self) -> LazyObject:
        """To be written. Whatever can be refused before the first row is answered has been."""
        return self._lazy_json(self._results_to_write)

    def _lazy_json(self, results: Callable[[Found], list[Any]]) -> LazyObject:
        self._rows.require_few("Ask with `Accept: text/csv`, which streams.")
        self._afford(JSON)
        return LazyObject(self._fields(results))

    def as_tables(self) -> Iterator[pa.RecordBatch]:
        """Piece by piece, in flat memory. Each row has its own warnings, as text."""
        self._afford(TABLE)
        self._rows.require_single_values(self._repeated)
        for found in self._found():
            yield from map(self._table, self._pieces(found, TABLE))

    def as_table(self) -> tuple[pa.Table, list[Notice]]:
        """All of `as_tables`, and every kind of warning."""
        tables: list[pa.RecordBatch] = []
        warnings = self._answer_all(
            lambda found: tables.extend(map(self._table, self._pieces(found, TABLE)))
        )
        return pa.Table.from_batches(tables), warnings

    def _afford(self, form: Form) -> None:
        rows = self._rows
        writing = form.cost(self._width(form), rows.count)
        if rows.count <= _FEW_ROWS and self._is_one_inference:  # That states its own cost.
            afford(rows.coding + writing, FEWER_ROWS)
            return

        def work(part: Part, how: Method) -> Cost:
            more = part.more_bytes(self._repeated, most=False)
            size = 0 if more is None else float(more.sum())
            text = form.cost(Width(0, 0, size, size), 1)
            piece = Cost(text.seconds, min(text.memory, 2 * form.piece_bytes), text.answer)
            return self._finding_cost(part.batch, how).then(piece)

        advice = f"{FEWER_ROWS} {advice_for(self._how)}" + _CSV_HAS_MORE * (form is JSON)
        afford(rows.cost(self._floats, work, self._inferred_in) + writing, advice)

    def _found(self) -> Iterator[Found]:
        for part, how in self._rows.parts(self._floats, self._inferred_in):
            self._sampled.add((found := self._find(part, how)).answers)
            yield found

    def _found_for_json(self) -> Iterator[Found]:
        return self._found()

    def _pieces(self, found: Found, form: Form) -> Iterator[Found]:
        if (rows := found.part.batch.rows) == 1:
            yield found
            return
        for span in form.spans(rows, self._width(form), found.part.more_bytes(self._repeated)):
            checkpoint()
            yield found.take(span)

    def _fields(self, results: Callable[[Found], list[Any]]) -> Iterator[Json]:
        pieces = (piece for found in self._found_for_json() for piece in self._pieces(found, JSON))
        yield {"results": LazyArray(map(results, pieces))}
        sampling = self._sampling_warnings()
        method = "likelihood_weighting" if sampling else "exact"
        yield {"method": method, **self._summary(), "warnings": [*self.warnings, *sampling]}

    def _results_to_write(self, found: Found) -> list[Any]:
        """Results that all have the same fields are written straight from their columns."""
        part, answers, _ = found
        if part.batch.rows <= _FEW_ROWS or part.warning_count or answers.sampled:
            return self._whole_results(found)
        if (shape := self._results_by_column(found)) is None:
            return self._whole_results(found)
        if (name := self._rows.id_column) is not None:
            shape["id"] = Coded(plain(part.sent([name])[name]), np.arange(part.batch.rows))
        return written_objects(shape)

    def _whole_results(self, found: Found) -> list[Json]:
        part, results = found.part, self._results(found)
        if (name := self._rows.id_column) is not None:
            for result, cell in zip(results, plain(part.sent([name])[name]), strict=True):
                result["id"] = cell
        for row, warnings in part.warnings.items():
            results[row]["warnings"] = warnings
        for row, precision in found.answers.sampled.items():
            results[row] |= self._precision(precision)
            results[row]["method"] = "likelihood_weighting"
            results[row]["effective_sample_size"] = precision.effective_sample_size
        return results

    def _answer_all(self, use: Callable[[Found], None]) -> list[Notice]:
        """Returns the warnings, with those of single rows summarised."""
        impossible: list[int] = []

        def row_warnings() -> Iterator[dict[int, list[Notice]]]:
            for found in self._found():
                use(found)
                rows = np.flatnonzero(found.answers.log_evidence == -np.inf)
                impossible.extend((found.part.first_row + rows).tolist())
                yield from found.part.warnings_by_piece()

        of_rows = summarised(row_warnings())
        warnings = [*self.warnings, *of_rows, *self._sampling_warnings()]
        if impossible:
            message = (
                f"The model gives probability zero to {counted(len(impossible), 'row')}, starting "
                f"with row {impossible[0]:,}. A fit with a prior gives every row a chance."
            )
            warnings.append(Notice("impossible_rows", message, row=impossible[0]))
        return warnings

    def _table(self, found: Found) -> pa.RecordBatch:
        part, answers, _ = found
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
        return side_by_side(self._users_columns(found), self._columns(found) | shared)

    def _sampling_warnings(self) -> list[Notice]:
        found = self._sampled.warnings()
        if not (found or self.model.is_dynamic) and self._leaving_out.sampled:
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
    """Of a row from an experiment: that of its other cells, given what was set."""

    _heeds_experiments = True

    def __init__(self, model: Model, rows: Rows, options: LikelihoodOptions) -> None:
        super().__init__(model, rows, options)
        self._total, self._unknown_settings = 0.0, 0

    @cached_property
    def _planners(self) -> Planners:
        return Planners(self.model.network, self.model.planner.most_bytes, self.model.planner)

    def _width(self, form: Form) -> Width:
        return FIELD * 3

    def _find(self, part: Part, how: Method) -> Found:
        find = super()._find if part.batch.regimes is None else self._find_by_regime
        found = find(part, how)
        self._total += weighted_sum(found.answers.log_evidence, part.batch.row_weights)
        return found

    def _find_by_regime(self, part: Part, how: Method) -> Found:
        logs, reason = np.zeros(part.batch.rows), None
        sampled: dict[int, Precision] = {}
        for regime in by_regime(part.batch):
            network = regime.mutilated(self.model.network)
            with numbered(regime.rows + part.first_row - 1):
                own = infer(network, self._planners[regime], regime.batch, method=how)
            logs[regime.rows], reason = own.log_evidence - regime.offsets, reason or own.reason
            sampled |= {int(regime.rows[at]): precision for at, precision in own.sampled.items()}
            self._unknown_settings += regime.unknown_settings
        return Found(part, Answers(logs, {}, sampled, reason), {})

    def _found(self) -> Iterator[Found]:
        yield from super()._found()
        self.warnings += unknown_settings(self._unknown_settings)

    def _finding_cost(self, batch: Batch, how: Method) -> Cost:
        if batch.regimes is None:
            return super()._finding_cost(batch, how)
        total = Cost()
        for regime in by_regime(batch):
            network, planner = regime.mutilated(self.model.network), self._planners[regime]
            total = total.then(inference_cost(network, planner, regime.batch, method=how))
        return total

    def _results(self, found: Found) -> list[Json]:
        logs = (found.answers.log_evidence + 0.0).tolist()
        return [{"log_likelihood": log, "impossible": log == -np.inf} for log in logs]

    def _columns(self, found: Found) -> dict[str, pa.Array]:
        return {"log_likelihood": figures(found.answers.log_evidence)}

    def _summary(self) -> Json:
        return {"total": self._total}
