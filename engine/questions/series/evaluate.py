"""The figures of validation on any series, each step given the earlier ones."""

from dataclasses import replace

import numpy as np

from engine.json_text import Json
from engine.model import Model
from engine.questions.options import EvaluateOptions
from engine.questions.rows.coded_rows import CodedRows, Rows
from engine.questions.rows.row_warnings import summarised
from engine.questions.series.rows import SeriesRows
from engine.reports.validation import Validation
from engine.series.learning.validation import SeriesEvaluation


def evaluate_series(model: Model, rows: Rows, options: EvaluateOptions) -> Json:
    target = options.target and model.variable(options.target, "target").name
    coded = CodedRows(model, rows, options, experiments=True)
    series = SeriesRows(model, coded, options, None)
    weights, found = np.zeros(series.timeline.steps), SeriesEvaluation(target)
    weights[series.places] = series.weights
    found.add_steps(
        replace(series.evidence, steps=series.evidence.steps.weighted(weights)), weights > 0
    )
    of_rows = summarised(own for part, _ in coded.parts(0) for own in part.warnings_by_piece())
    warnings = [*coded.warnings, *of_rows, *series.warnings, *found.notices()]
    return Validation.of(found).model_dump() | {"warnings": warnings}
