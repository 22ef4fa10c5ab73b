"""The figures of validation, on any rows."""

from collections.abc import Iterator, Mapping

from app.db.store import Store
from app.models.loaded import Loaded
from app.models.validation import Validation
from app.queries.rows import Rows, ignored_cells
from app.queries.schemas import EvaluateAnswer, EvaluateQuestion
from engine.errors import Notice
from engine.learn.evaluation import Evaluation


def evaluate(store: Store, version: Loaded, question: EvaluateQuestion) -> EvaluateAnswer:
    target = question.target and version.variable(question.target, "target", discrete=True).name
    rows, found = Rows(store, version, question), Evaluation(target, question.how)

    def scored() -> Iterator[Mapping[int, list[Notice]]]:
        for batch, warnings in rows:
            found.add(version.network, version.planner, batch)
            yield warnings

    warnings = [*rows.warnings, *ignored_cells(scored()), *found.notices()]
    return EvaluateAnswer(**version.served, **dict(Validation.of(found)), warnings=warnings)
