"""The figures of validation, on any rows."""

from collections.abc import Iterator, Mapping

from app.db.store import Store
from app.models.loaded import Loaded
from app.models.validation import Validation
from app.queries.answers import EvaluateAnswer
from app.queries.row_warnings import summarised
from app.queries.rows import Rows
from app.queries.schemas import EvaluateQuestion
from engine.errors import Notice
from engine.learn.evaluation import Evaluation


def evaluate(store: Store, version: Loaded, question: EvaluateQuestion) -> EvaluateAnswer:
    target = (question.target or version.report.target) and version.target(question.target).name
    rows, found = Rows(store, version, question), Evaluation(target, question.how)

    def scored() -> Iterator[Mapping[int, list[Notice]]]:
        for batch, warnings, _ in rows:
            found.add(version.network, version.planner, batch)
            yield warnings

    warnings = [*rows.warnings, *summarised(scored()), *found.notices()]
    return EvaluateAnswer(**version.served, **dict(Validation.of(found)), warnings=warnings)
