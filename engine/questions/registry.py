"""The questions that are asked with a body of options, by the name of their route."""

from collections.abc import Callable
from typing import Any, NamedTuple

from engine.json_text import Json
from engine.model import Model
from engine.questions import analyses, independence, options, query
from engine.questions.fidelity.question import fidelity
from engine.questions.rows.anomalies import Anomalies
from engine.questions.rows.classify import Classification
from engine.questions.rows.coded_rows import Rows
from engine.questions.rows.evaluate import evaluate
from engine.questions.rows.impute import Imputation
from engine.questions.rows.per_row import Likelihood, PerRow
from engine.questions.rows.predict import Prediction
from engine.questions.sample import Sample
from engine.questions.widths import JSON
from engine.shapes import Body


class Question(NamedTuple):
    """answer: takes the model, then the rows if it `takes_rows`, then the options."""

    options: type[Body]
    answer: Callable[..., Json]
    takes_rows: bool = False


PER_ROW: dict[str, Callable[[Model, Rows, Any], PerRow]] = {
    "likelihood": Likelihood,
    "classify": Classification,
    "predict": Prediction,
    "impute": Imputation,
    "anomalies": Anomalies,
}
"""Those that can also be answered as a table, with one result for each row."""


def _per_row(shape: type[Body], route: str) -> Question:
    return Question(shape, lambda *arguments: PER_ROW[route](*arguments).as_json(), True)


QUESTIONS = {
    "query": Question(options.QueryOptions, query.query),
    "mpe": Question(options.MpeOptions, analyses.mpe),
    "information": Question(options.InformationOptions, analyses.information),
    "sensitivity": Question(options.SensitivityOptions, analyses.sensitivity),
    "d-separation": Question(options.SeparationOptions, independence.separation),
    "sample": Question(
        options.SampleOptions, lambda model, how: Sample(model, how, JSON).as_json()
    ),
    "likelihood": _per_row(options.LikelihoodOptions, "likelihood"),
    "classify": _per_row(options.ClassifyOptions, "classify"),
    "predict": _per_row(options.PredictOptions, "predict"),
    "impute": _per_row(options.ImputeOptions, "impute"),
    "anomalies": _per_row(options.AnomaliesOptions, "anomalies"),
    "evaluate": Question(options.EvaluateOptions, evaluate, takes_rows=True),
    "fidelity": Question(options.FidelityOptions, fidelity, takes_rows=True),
}
