"""The questions that are asked with a body of options, by the name of their route."""

from collections.abc import Callable, Collection
from typing import Any, NamedTuple, TypeVar

from engine.json_text import Json
from engine.model import Model
from engine.questions import analyses, independence, options, query
from engine.questions.causal.check_graph import check_graph
from engine.questions.causal.counterfactual import counterfactual
from engine.questions.causal.effect import effect
from engine.questions.causal.identify import identify
from engine.questions.causal.options import (
    CheckGraphOptions,
    CounterfactualOptions,
    EffectOptions,
    IdentifyOptions,
)
from engine.questions.challenge import Contender, evaluate_against
from engine.questions.drift.options import DriftOptions
from engine.questions.drift.question import drift
from engine.questions.fidelity.question import fidelity
from engine.questions.rows.anomalies import Anomalies
from engine.questions.rows.classify import Classification
from engine.questions.rows.coded_rows import Rows
from engine.questions.rows.evaluate import evaluate
from engine.questions.rows.impute import Imputation
from engine.questions.rows.per_row import Likelihood, PerRow
from engine.questions.rows.predict import Prediction
from engine.questions.sample import Sample
from engine.questions.series.anomalies import SeriesAnomalies
from engine.questions.series.evaluate import evaluate_series
from engine.questions.series.forecast import Forecast
from engine.questions.series.impute import SeriesImputation
from engine.questions.series.options import DecodeOptions, FilterOptions, ForecastOptions
from engine.questions.series.per_step import Decode, Filter, SeriesLikelihood, Smooth
from engine.questions.series.sample import SeriesSample
from engine.questions.widths import JSON
from engine.shapes import Body

T = TypeVar("T")


class Question(NamedTuple):
    """All that a door needs in order to ask it.

    answer: takes the model, then the rows if it `takes_rows`, then the options.
    needs_rows: if not, None may stand for them.
    resumes_from: an option that stands for earlier rows, so that none need be sent.
    other_rows: further fields that hold rows, which `answer` takes by name.
    against: answers in its place where the field `against` gives a second model.
    """

    options: type[Body]
    answer: Callable[..., Json]
    takes_rows: bool = False
    needs_rows: bool = True
    resumes_from: str | None = None
    other_rows: tuple[str, ...] = ()
    against: Callable[[Contender, Contender, Any, Collection[str]], Json] | None = None


def _either(static: Callable[..., T], dynamic: Callable[..., T]) -> Callable[..., T]:
    return lambda model, *arguments: (dynamic if model.is_dynamic else static)(model, *arguments)


sample_of: Callable[..., Sample | SeriesSample] = _either(Sample, SeriesSample)

PER_ROW: dict[str, Callable[[Model, Rows, Any], PerRow]] = {
    "likelihood": _either(Likelihood, SeriesLikelihood),
    "classify": Classification,
    "predict": Prediction,
    "impute": _either(Imputation, SeriesImputation),
    "anomalies": _either(Anomalies, SeriesAnomalies),
    "filter": Filter,
    "smooth": Smooth,
    "decode": Decode,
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
        options.SampleOptions, lambda model, how: sample_of(model, how, JSON).as_json()
    ),
    "likelihood": _per_row(options.LikelihoodOptions, "likelihood"),
    "classify": _per_row(options.ClassifyOptions, "classify"),
    "predict": _per_row(options.PredictOptions, "predict"),
    "impute": _per_row(options.ImputeOptions, "impute"),
    "anomalies": _per_row(options.AnomaliesOptions, "anomalies"),
    "evaluate": Question(
        options.EvaluateOptions,
        _either(evaluate, evaluate_series),
        takes_rows=True,
        against=evaluate_against,
    ),
    "fidelity": Question(options.FidelityOptions, fidelity, takes_rows=True),
    "drift": Question(DriftOptions, drift, takes_rows=True, other_rows=("reference",)),
    "identify": Question(IdentifyOptions, identify),
    "effect": Question(EffectOptions, effect, takes_rows=True, needs_rows=False),
    "counterfactual": Question(CounterfactualOptions, counterfactual),
    "check-graph": Question(CheckGraphOptions, check_graph, takes_rows=True),
    "filter": _per_row(FilterOptions, "filter"),
    "smooth": _per_row(FilterOptions, "smooth"),
    "decode": _per_row(DecodeOptions, "decode"),
    "forecast": Question(
        ForecastOptions,
        lambda model, rows, own: Forecast(model, rows, own, JSON).as_json(),
        takes_rows=True,
        resumes_from="state",
    ),
}
