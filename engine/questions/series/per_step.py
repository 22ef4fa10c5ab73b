"""Questions with a result for each row, where a row's result depends on the others.

So all the rows are inferred at once, and each part of the answer is then cut from that.
"""

from abc import abstractmethod
from functools import cached_property
from typing import ClassVar

import numpy as np
import pyarrow as pa

from engine.arrays import Floats, Ints
from engine.cost import Cost
from engine.data import Batch
from engine.data.decoding import as_text, decoded, figures, listed
from engine.inference.answers import Answers, Method
from engine.inference.overflow import require_finite_draws
from engine.json_text import Json
from engine.learn.likelihood import weighted_sum
from engine.model import Model
from engine.questions.rows.coded_rows import Rows
from engine.questions.rows.parts import Part
from engine.questions.rows.per_row import Arrays, Found, Likelihood, PerRow
from engine.questions.series.figures import NodeFigures
from engine.questions.series.options import DecodeOptions, FilterOptions
from engine.questions.series.rows import SeriesRows, require_dynamic
from engine.questions.widths import FIELD, Form, Width
from engine.series.inference.answers import MERGED
from engine.series.inference.marginals import Given, Inferred, Marginals
from engine.series.inference.sweep import Sweep


class PerStep(PerRow):
    """The base of these questions: `_infer` runs once, and `_more` cuts a part from it."""

    @cached_property
    def series(self) -> SeriesRows:
        found = SeriesRows(
            self.model, self._rows, self._options, getattr(self._options, "state", None)
        )
        self.warnings += found.warnings
        found.warnings = self.warnings
        return found

    @abstractmethod
    def _infer(self) -> Inferred: ...

    def _more(self, rows: slice, steps: Ints) -> Arrays:
        """The question's own figures for some rows, which are at those steps."""
        return {}

    @cached_property
    def inferred(self) -> Inferred:
        return self._infer()

    def _swept(self, sweep: Sweep, possible: bool = True) -> Inferred:
        found = Inferred(sweep.logs, Marginals(sweep.compiled.steps, {}, {}), {})
        found = found._replace(method="gpb2", reason=MERGED) if sweep.merged else found
        return self.series.note(found, possible)

    @property
    def _is_one_inference(self) -> bool:
        return False

    def _finding_cost(self, batch: Batch, how: Method) -> Cost:
        """Inference states its own."""
        return Cost()

    def _afford(self, form: Form) -> None:
        super()._afford(form)
        self.inferred  # noqa: B018 - what it refuses must come before any of the answer.

    def _find(self, part: Part, how: Method) -> Found:
        start = part.first_row - self.series.first_row
        steps = self.series.places[rows := slice(start, start + part.batch.rows)]
        return Found(part, Answers(self.inferred.logs[steps], {}), self._more(rows, steps))

    def _summary(self) -> Json:
        return super()._summary() | {"method": self.inferred.method}

    @property
    def _log_likelihood(self) -> float:
        return weighted_sum(self.inferred.logs[self.series.places], self.series.weights)


class SeriesLikelihood(PerStep, Likelihood):
    """Each row's log-likelihood, given the earlier rows of its series."""

    def _infer(self) -> Inferred:
        return self.series.note(self.series.evidence.infer(), possible=False)

    def _summary(self) -> Json:
        return {"total": self._log_likelihood, "method": self.inferred.method}


class _Placed(PerStep):
    """Its results say where each row fell."""

    def _placing(self, found: Found) -> dict[str, list[object]]:
        start = found.part.first_row - self.series.first_row
        return self.series.placing(self.series.places[start : start + found.part.batch.rows])

    def _placed(self, found: Found, results: list[Json]) -> list[Json]:
        for field, cells in self._placing(found).items():
            for result, cell in zip(results, cells, strict=True):
                result[field] = cell
        return results

    def _placing_columns(self, found: Found) -> dict[str, pa.Array]:
        return {field: as_text(cells) for field, cells in self._placing(found).items()}


class Filter(_Placed):
    _route: ClassVar[str] = "filter"
    _given: ClassVar[Given] = "so far"

    def __init__(self, model: Model, rows: Rows, options: FilterOptions) -> None:
        require_dynamic(model, self._route, "classify")
        self._figures = NodeFigures(model, options.targets, options.level)
        super().__init__(model, rows, options)

    @property
    def _floats(self) -> float:
        return 3 * self._figures.floats

    def _width(self, form: Form) -> Width:
        return self._figures.width

    def _infer(self) -> Inferred:
        names, shaped = self._figures.names, self._figures.level is not None
        return self.series.note(
            self.series.evidence.infer(self._given, names, shaped, self._given != "all")
        )

    def _more(self, rows: slice, steps: Ints) -> Arrays:
        return self._figures.at(self.inferred.marginals, steps)

    def _results(self, found: Found) -> list[Json]:
        logs: Floats = found.answers.log_evidence + 0.0
        results = self._figures.results(found.more, len(logs))
        for result, log in zip(results, logs.tolist(), strict=True):
            result["log_likelihood"] = log
        return self._placed(found, results)

    def _columns(self, found: Found) -> dict[str, pa.Array]:
        logs = {"log_likelihood": figures(found.answers.log_evidence + 0.0)}
        return self._placing_columns(found) | self._figures.columns(found.more) | logs

    def totals(self) -> Json:
        """What the answer holds beside its results."""
        state = {} if self._given == "all" else {"state": self.series.state(self.inferred)}
        return {
            "method": self.inferred.method,
            "log_likelihood": self._log_likelihood + 0.0,
            **state,
        }

    def _summary(self) -> Json:
        return self.totals()


class Smooth(Filter):
    """Each step's marginals, given the whole of its series."""

    _route, _given = "smooth", "all"


class Decode(_Placed):
    """The most probable joint state of all the hidden labels, and the numbers' modes given it."""

    def __init__(self, model: Model, rows: Rows, options: DecodeOptions) -> None:
        require_dynamic(model, "decode", "mpe")
        super().__init__(model, rows, options)
        self.variables = [
            n.variable for n in model.network.nodes.values() if not n.options.calendar
        ]

    def _width(self, form: Form) -> Width:
        return self._widths.row + FIELD * 4

    def _infer(self) -> Inferred:
        evidence = self.series.evidence
        found = self._swept(evidence.sweep())
        best = evidence.sweep(best=True)
        self._path, self._log_joint = best.path(), float(best.logs.sum())
        require_finite_draws(self._path.take(self.series.places))
        return found

    def _more(self, rows: slice, steps: Ints) -> Arrays:
        return {own.name: self._path.column(own.name)[steps] for own in self.variables}

    def _results(self, found: Found) -> list[Json]:
        names, columns = [*found.more], (listed(v, found.more[v.name]) for v in self.variables)
        rows = (dict(zip(names, row, strict=True)) for row in zip(*columns, strict=True))
        return self._placed(found, [{"assignment": row} for row in rows])

    def _columns(self, found: Found) -> dict[str, pa.Array]:
        own = {v.name: decoded(v, found.more[v.name]) for v in self.variables}
        return {
            name: cells for name, cells in self._placing_columns(found).items() if name not in own
        } | own

    def totals(self) -> Json:
        total = float(self.inferred.logs.sum())
        path = float(np.minimum(self._log_joint - total, 0.0)) + 0.0
        return {
            "method": self.inferred.method,
            "log_likelihood": total + 0.0,
            "log_probability": path,
        }

    def _summary(self) -> Json:
        return self.totals()
