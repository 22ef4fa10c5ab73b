"""The questions that a model answers as their routes do, in JSON's own types."""

from collections.abc import Hashable, Mapping
from typing import Any

import numpy as np
import orjson
import pandas as pd

from dagfit.datasets import fingerprints
from dagfit.frames import is_table, plain_fields
from dagfit.label_types import LabelTypes
from dagfit.rows import rows_for, with_times
from dagfit.warnings import warn
from engine import json_text
from engine import model as engine_model
from engine.errors import InvalidInput, quoted, suggestion
from engine.json_text import Json
from engine.questions.challenge import Contender
from engine.questions.registry import QUESTIONS, Question
from engine.questions.rows.coded_rows import Rows
from engine.questions.rows.row_warnings import summarised
from engine.shapes import M, validated
from engine.threads import single_threaded_blas

Evidence = Mapping[Any, Any]


class Questions:
    """The part of a `Model` that asks the questions of `engine.questions.registry`."""

    engine_model: engine_model.Model
    label_types: LabelTypes

    def ask(self, route: str, /, **fields: Any) -> Json:
        """Any question. One about rows takes them as `rows`."""
        if (question := QUESTIONS.get(route)) is None:
            message = f"There is no question {quoted(route)}. {suggestion(route, QUESTIONS)}"
            raise InvalidInput("unknown_route", message)
        data = fields.pop("rows", None) if question.takes_rows else None
        if data is None and question.resumes_from and fields.get(question.resumes_from):
            data = []
        if data is None and question.takes_rows and question.needs_rows:
            raise InvalidInput("invalid_request", "`rows` is required.", option="rows")
        if question.against and (other := fields.pop("against", None)) is not None:
            answer = self._against(question, other, data, fields)
        else:
            answer = self._alone(question, data, fields)
        of_rows = {
            row: r["warnings"] for row, r in enumerate(answer.get("results", ())) if "warnings" in r
        }
        warn([*answer.get("warnings", ()), *summarised([of_rows])])
        return as_client_reads(answer)

    def _alone(self, question: Question, data: Any, fields: Json) -> Json:
        rows = [None if data is None else self._rows(data, fields)[0]] * question.takes_rows
        given = {name: fields.pop(name, None) for name in question.other_rows}
        others = {n: self._rows(own, fields)[0] for n, own in given.items() if own is not None}
        with single_threaded_blas():
            how = options_of(question.options, fields)
            return question.answer(self.engine_model, *rows, how, **others)

    def _against(self, question: Question, other: Any, data: Any, fields: Json) -> Json:
        assert question.against is not None
        if not isinstance(other, Questions):
            raise InvalidInput("invalid_request", "`against` must be a Model.", option="against")
        (rows, frame), how = self._rows(data, fields), options_of(question.options, fields)
        others, tables = rows, []
        if frame is not None and is_table(data):
            others = other._rows(frame, fields)[0]
            tables = fingerprints(with_times(self.engine_model, frame, fields))
        this, that = Contender(self.engine_model, rows), Contender(other.engine_model, others)
        with single_threaded_blas():
            return question.against(this, that, how, tables)

    def _rows(self, data: Any, fields: Json) -> tuple[Rows, pd.DataFrame | None]:
        return rows_for(self.engine_model, self.label_types, data, fields)

    def query(self, targets: Any = None, evidence: Evidence | None = None, **fields: Any) -> Json:
        targets = [targets] if isinstance(targets, str | int | np.integer) else targets
        return self.ask("query", targets=targets, evidence=evidence, **fields)

    def mpe(self, evidence: Evidence | None = None, **fields: Any) -> Json:
        return self.ask("mpe", evidence=evidence, **fields)

    def identify(self, treatment: Hashable, outcome: Hashable, **fields: Any) -> Json:
        """Whether the graph lets the effect be known, and by which rule."""
        return self.ask("identify", treatment=str(treatment), outcome=str(outcome), **fields)

    def effect(
        self, treatment: Hashable, outcome: Hashable, data: Any = None, **fields: Any
    ) -> Json:
        """From the model, or with `data` a doubly robust estimate from those rows."""
        return self.ask(
            "effect", treatment=str(treatment), outcome=str(outcome), rows=data, **fields
        )

    def counterfactual(self, evidence: Evidence, do: Evidence, **fields: Any) -> Json:
        """What would have been, in the case that showed `evidence`."""
        return self.ask("counterfactual", evidence=evidence, do=do, **fields)

    def check_graph(self, data: Any, **fields: Any) -> Json:
        """The independences that the graph implies and `data` rejects."""
        return self.ask("check-graph", rows=data, **fields)

    def information(
        self, target: Hashable = None, evidence: Evidence | None = None, **fields: Any
    ) -> Json:
        return self.ask("information", target=target, evidence=evidence, **fields)

    def sensitivity(
        self, target: Hashable, state: Any, evidence: Evidence | None = None, **fields: Any
    ) -> Json:
        return self.ask("sensitivity", target=target, state=state, evidence=evidence, **fields)

    def classify(self, data: Any, **fields: Any) -> Json:
        return self.ask("classify", rows=data, **fields)

    def evaluate(self, data: Any, against: "Questions | None" = None, **fields: Any) -> Json:
        """With `against`, also the `difference`: this model's figures minus that one's."""
        return self.ask("evaluate", rows=data, against=against, **fields)

    def fidelity(self, data: Any, **fields: Any) -> Json:
        """How faithful samples are to `data`, and how near they come. No privacy guarantee."""
        return self.ask("fidelity", rows=data, **fields)

    def drift(self, data: Any, reference: Any = None, **fields: Any) -> Json:
        """Whether `data` differs from the training rows, or from a `reference`, and where."""
        return self.ask("drift", rows=data, reference=reference, **fields)


def options_of(shape: type[M], fields: Json) -> M:
    """A field that is None was not given."""
    return validated(shape, plain_fields({k: v for k, v in fields.items() if v is not None}))


def as_client_reads(answer: Json) -> Json:
    return orjson.loads(json_text.dumps(answer))
