"""Questions with one result for each row: likelihood and classify."""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from typing import Any

import numpy as np
import pyarrow as pa

from app.db.store import Store
from app.db.tables import Json
from app.models.loaded import Loaded
from app.queries.rows import Part, Rows
from app.queries.sampled import sampling_warnings
from app.queries.schemas import ClassifyQuestion, RowsQuestion, WeightedQuestion
from engine.inference.answers import Answers, infer
from engine.inference.sampling import Precision
from engine.learn.evaluation import telling_of
from engine.learn.likelihood import weighted_sum


class PerRow(ABC):
    def __init__(
        self, store: Store, version: Loaded, question: RowsQuestion, targets: list[str]
    ) -> None:
        self._version, self._how, self._targets = version, question.how, targets
        skipped = [name for target in targets for name in telling_of(version.network, target)]
        self.rows = Rows(store, version, question, skipped)

    @abstractmethod
    def _results(self, answers: Answers) -> list[Json]: ...

    @abstractmethod
    def _columns(self, answers: Answers) -> dict[str, pa.Array]: ...

    @abstractmethod
    def _standard_error(self, precision: Precision) -> Any: ...

    @abstractmethod
    def _summary(self, answered: list[tuple[Part, Answers]]) -> Json: ...

    def _answered(self) -> Iterator[tuple[Part, Answers]]:
        network, planner = self._version.network, self._version.planner
        for part in self.rows:
            yield part, infer(network, planner, part.batch, self._targets, method=self._how)

    def as_json(self) -> Json:
        self.rows.require_few("Ask with `Accept: text/csv`, which streams.")
        answered, results = list(self._answered()), []
        for part, answers in answered:
            own = self._results(answers)
            for row, warnings in part.warnings.items():
                own[row]["warnings"] = warnings
            for row, precision in answers.sampled.items():
                own[row]["method"] = "likelihood_weighting"
                own[row]["standard_error"] = self._standard_error(precision)
                own[row]["effective_sample_size"] = precision.effective_sample_size
            results += own
        sampling = sampling_warnings([answers for _, answers in answered])
        return {
            **self._version.served,
            "method": "likelihood_weighting" if sampling else "exact",
            **self._summary(answered),
            "results": results,
            "warnings": [*self.rows.warnings, *sampling],
        }

    def as_tables(self) -> Iterator[pa.RecordBatch]:
        for part, answers in self._answered():
            rows = len(answers.log_evidence)
            sizes, warnings = np.full(rows, np.nan), np.full(rows, None, object)
            for row, precision in answers.sampled.items():
                sizes[row] = precision.effective_sample_size
            for row, notices in part.warnings.items():
                warnings[row] = " ".join(notice.message for notice in notices)
            shared = {
                "impossible": pa.array(answers.log_evidence == -np.inf),
                "effective_sample_size": pa.array(sizes, mask=np.isnan(sizes)),
                "warnings": pa.array(warnings, pa.string()),
            }
            yield pa.record_batch(self._columns(answers) | shared)


class Likelihood(PerRow):
    def __init__(self, store: Store, version: Loaded, question: WeightedQuestion) -> None:
        super().__init__(store, version, question, [])

    def _results(self, answers: Answers) -> list[Json]:
        logs = (answers.log_evidence + 0.0).tolist()
        return [{"log_likelihood": log, "impossible": log == -np.inf} for log in logs]

    def _columns(self, answers: Answers) -> dict[str, pa.Array]:
        logs = answers.log_evidence
        return {"log_likelihood": pa.array(logs, mask=logs == -np.inf)}

    def _standard_error(self, precision: Precision) -> float:
        return precision.log_evidence

    def _summary(self, answered: list[tuple[Part, Answers]]) -> Json:
        sums = (weighted_sum(a.log_evidence, part.batch.row_weights) for part, a in answered)
        return {"total": sum(sums)}


class Classification(PerRow):
    def __init__(self, store: Store, version: Loaded, question: ClassifyQuestion) -> None:
        self._target = version.variable(question.target, "target", discrete=True)
        super().__init__(store, version, question, [self._target.name])

    def _results(self, answers: Answers) -> list[Json]:
        states, p = self._target.states, answers.posteriors[self._target.name]
        results: list[Json] = [
            {"label": states[best], "probabilities": dict(zip(states, own)), "impossible": False}  # noqa: B905
            for best, own in zip(p.argmax(0).tolist(), p.T.tolist(), strict=True)
        ]
        for row in np.flatnonzero(answers.log_evidence == -np.inf).tolist():
            results[row] = {"label": None, "probabilities": None, "impossible": True}
        return results

    def _columns(self, answers: Answers) -> dict[str, pa.Array]:
        states, p = self._target.states, answers.posteriors[self._target.name]
        impossible = answers.log_evidence == -np.inf
        labels = pa.DictionaryArray.from_arrays(
            pa.array(p.argmax(0), mask=impossible), list(states)
        )
        by_state = {
            f"p({s})": pa.array(own, mask=impossible) for s, own in zip(states, p, strict=True)
        }
        return {"label": labels, **by_state}

    def _standard_error(self, precision: Precision) -> dict[str, float]:
        errors = precision.posteriors[self._target.name].tolist()
        return dict(zip(self._target.states, errors, strict=True))

    def _summary(self, answered: list[tuple[Part, Answers]]) -> Json:
        return {"target": self._target.name}
