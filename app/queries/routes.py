from collections.abc import Callable
from dataclasses import replace
from typing import Any

from fastapi import Request, Response
from fastapi.concurrency import run_in_threadpool

from app.budgets.budget import QUESTION, READING, budget
from app.budgets.quick import NEEDS_A_PROCESS
from app.errors import as_invalid_input
from app.http.answers import CSV_TOO, CsvIn, CsvWriter, json_answer
from app.http.requests import router
from app.models.loaded import VERSION, Loaded, Ref, Versions, VersionsIn
from app.models.schemas import VersionReference
from app.queries import answers, causal_answers, schemas
from app.queries.micro_batching import can_be_batched
from engine.cost import Cost, afford
from engine.json_text import Json
from engine.lazy_json import joined
from engine.model import Model
from engine.questions import analyses, independence, options, query
from engine.questions.causal.options import CounterfactualOptions, IdentifyOptions
from engine.questions.challenge import Contender, evaluate_against
from engine.questions.fidelity.question import fidelity
from engine.questions.registry import PER_ROW, QUESTIONS, sample_of
from engine.questions.rows import compare
from engine.questions.rows.classify import Classification
from engine.questions.rows.coded_rows import Rows
from engine.questions.rows.per_row import PerRow
from engine.questions.rows.predict import Prediction
from engine.questions.sample import Sample
from engine.questions.series.forecast import Forecast
from engine.questions.series.sample import SeriesSample
from engine.questions.widths import JSON, TABLE

_SECONDS_TO_FIND_A_VERSION = 0.001

routes = router("questions")


def _answer(ask: Callable[..., Json], version: Loaded, *arguments: Any) -> Response:
    return json_answer(version.served | ask(version, *arguments))


def rows_of(versions: Versions, question: schemas.RowsQuestion) -> Rows:
    if question.dataset is not None:
        # Its size says nothing of how long its cells are, or how far away they are stored.
        afford(NEEDS_A_PROCESS, "Send `rows`.")
    return question.table(versions.store)


def _per_row(
    kind: Callable[[Model, Rows, Any], PerRow],
    versions: Versions,
    name: str,
    ref: str,
    question: schemas.RowsQuestion,
    csv: CsvWriter | None,
) -> Response:
    version = versions.get(name, ref)
    return _written(kind(version, rows_of(versions, question), question), version, csv)


def _written(
    asked: PerRow | Forecast | Sample | SeriesSample, version: Loaded, csv: CsvWriter | None
) -> Response:
    if csv is None:
        return json_answer(joined(version.served, asked.as_lazy_json()))
    return csv.answer(asked.as_tables(), version.headers, asked.warnings)


@routes.post(VERSION + "/likelihood", response_model=answers.LikelihoodAnswer, responses=CSV_TOO)
@budget(QUESTION)
def likelihood(
    versions: VersionsIn, name: str, ref: Ref, question: schemas.LikelihoodQuestion, csv: CsvIn
) -> Response:
    """Each row's log-likelihood, with its missing values summed out."""
    return _per_row(PER_ROW["likelihood"], versions, name, ref, question, csv)


@routes.post(VERSION + "/classify", response_model=answers.ClassifyAnswer, responses=CSV_TOO)
@budget(replace(QUESTION, takes_turns=False))
async def classify(
    request: Request,
    versions: VersionsIn,
    name: str,
    ref: Ref,
    question: schemas.ClassifyQuestion,
    csv: CsvIn,
) -> Response:
    """The probabilities of a target's states in each row, and the most probable one."""
    state = request.app.state
    if state.micro_batcher and csv is None and can_be_batched(question):
        answer = await state.micro_batcher.answer(name, ref, question)
        if answer is not None:
            return json_answer(answer)
    async with state.quick_turns:
        return await run_in_threadpool(_per_row, Classification, versions, name, ref, question, csv)


@routes.post(VERSION + "/predict", response_model=answers.PredictAnswer, responses=CSV_TOO)
@budget(QUESTION)
def predict(
    versions: VersionsIn, name: str, ref: Ref, question: schemas.PredictQuestion, csv: CsvIn
) -> Response:
    """A number's mean, median, interval and quantiles in each row."""
    return _per_row(Prediction, versions, name, ref, question, csv)


@routes.post(VERSION + "/impute", response_model=answers.ImputeAnswer, responses=CSV_TOO)
@budget(QUESTION)
def impute(
    versions: VersionsIn, name: str, ref: Ref, question: schemas.ImputeQuestion, csv: CsvIn
) -> Response:
    """Each row with its missing cells filled in."""
    return _per_row(PER_ROW["impute"], versions, name, ref, question, csv)


@routes.post(VERSION + "/anomalies", response_model=answers.AnomaliesAnswer, responses=CSV_TOO)
@budget(QUESTION)
def anomalies(
    versions: VersionsIn, name: str, ref: Ref, question: schemas.AnomaliesQuestion, csv: CsvIn
) -> Response:
    """How surprising each row is, which cells are to blame, and what was expected there."""
    return _per_row(PER_ROW["anomalies"], versions, name, ref, question, csv)


@routes.post(VERSION + "/filter", response_model=answers.FilterAnswer, responses=CSV_TOO)
@budget(QUESTION)
def filter_series(
    versions: VersionsIn, name: str, ref: Ref, question: schemas.FilterQuestion, csv: CsvIn
) -> Response:
    """Each step's marginals given the rows so far, and a `state` to send with the next rows."""
    return _per_row(PER_ROW["filter"], versions, name, ref, question, csv)


@routes.post(VERSION + "/smooth", response_model=answers.SmoothAnswer, responses=CSV_TOO)
@budget(QUESTION)
def smooth_series(
    versions: VersionsIn, name: str, ref: Ref, question: schemas.FilterQuestion, csv: CsvIn
) -> Response:
    """Each step's marginals given the whole of its series."""
    return _per_row(PER_ROW["smooth"], versions, name, ref, question, csv)


@routes.post(VERSION + "/decode", response_model=answers.DecodeAnswer, responses=CSV_TOO)
@budget(QUESTION)
def decode_series(
    versions: VersionsIn, name: str, ref: Ref, question: schemas.DecodeQuestion, csv: CsvIn
) -> Response:
    """Each step's assignment on the most probable path."""
    return _per_row(PER_ROW["decode"], versions, name, ref, question, csv)


@routes.post(VERSION + "/forecast", response_model=answers.ForecastAnswer, responses=CSV_TOO)
@budget(QUESTION)
def forecast_series(
    versions: VersionsIn, name: str, ref: Ref, question: schemas.ForecastQuestion, csv: CsvIn
) -> Response:
    """Marginals and intervals for the steps after the rows, or after a `state`."""
    version = versions.get(name, ref)
    found = Forecast(version, rows_of(versions, question), question, JSON if csv is None else TABLE)
    return _written(found, version, csv)


@routes.post(VERSION + "/query", response_model=answers.QueryAnswer)
@budget(QUESTION)
def query_network(
    versions: VersionsIn, name: str, ref: Ref, question: options.QueryOptions
) -> Response:
    """Each target's posterior. Impossible evidence is a 422."""
    return _answer(query.query, versions.get(name, ref), question)


@routes.post(VERSION + "/mpe", response_model=answers.MpeAnswer)
@budget(QUESTION)
def most_probable_explanation(
    versions: VersionsIn, name: str, ref: Ref, question: options.MpeOptions
) -> Response:
    """The most probable joint state of the nodes without evidence."""
    return _answer(analyses.mpe, versions.get(name, ref), question)


@routes.post(VERSION + "/information", response_model=answers.InformationAnswer)
@budget(QUESTION)
def information(
    versions: VersionsIn, name: str, ref: Ref, question: options.InformationOptions
) -> Response:
    """What to observe next: the bits that each variable is expected to tell of the target."""
    return _answer(analyses.information, versions.get(name, ref), question)


@routes.post(VERSION + "/sensitivity", response_model=answers.SensitivityAnswer)
@budget(QUESTION)
def sensitivity(
    versions: VersionsIn, name: str, ref: Ref, question: options.SensitivityOptions
) -> Response:
    """The table entries that move P(target = state | evidence) most."""
    return _answer(analyses.sensitivity, versions.get(name, ref), question)


@routes.get(VERSION + "/markov-blanket/{node:path}", response_model=answers.BlanketAnswer)
@budget(READING)
def markov_blanket(versions: VersionsIn, name: str, ref: Ref, node: str) -> Response:
    """The nodes given which this one is independent of all the others."""
    version = versions.get(name, ref)
    return _answer(independence.blanket, version, version.node_in_path(node).name)


@routes.post(VERSION + "/d-separation", response_model=answers.SeparationAnswer)
@budget(QUESTION)
def d_separation(
    versions: VersionsIn, name: str, ref: Ref, question: options.SeparationOptions
) -> Response:
    """Whether the graph makes `x` independent of `y` once `given` is known."""
    return _answer(independence.separation, versions.get(name, ref), question)


@routes.post(VERSION + "/sample", response_model=answers.SampleAnswer, responses=CSV_TOO)
@budget(QUESTION)
def sample_rows(
    versions: VersionsIn, name: str, ref: Ref, question: options.SampleOptions, csv: CsvIn
) -> Response:
    """Independent rows from the joint distribution, given any evidence, or series of `n` steps."""
    version = versions.get(name, ref)
    sample = sample_of(version, question, JSON if csv is None else TABLE)
    return _written(sample, version, csv)


@routes.post(VERSION + "/identify", response_model=causal_answers.IdentifyAnswer)
@budget(QUESTION)
def identify(versions: VersionsIn, name: str, ref: Ref, question: IdentifyOptions) -> Response:
    """Whether the graph lets an effect be known, with latent nodes as unmeasured causes."""
    return _answer(QUESTIONS["identify"].answer, versions.get(name, ref), question)


@routes.post(VERSION + "/effect", response_model=causal_answers.EffectAnswer)
@budget(QUESTION)
def effect(versions: VersionsIn, name: str, ref: Ref, question: schemas.EffectQuestion) -> Response:
    """An average effect with its interval, or bounds if it is not identified."""
    version = versions.get(name, ref)
    rows = rows_of(versions, question) if question.source_count else None
    return _answer(QUESTIONS["effect"].answer, version, rows, question)


@routes.post(VERSION + "/counterfactual", response_model=causal_answers.CounterfactualAnswer)
@budget(QUESTION)
def counterfactual(
    versions: VersionsIn, name: str, ref: Ref, question: CounterfactualOptions
) -> Response:
    """What would have been in one case, had some nodes been set."""
    return _answer(QUESTIONS["counterfactual"].answer, versions.get(name, ref), question)


@routes.post(VERSION + "/check-graph", response_model=causal_answers.CheckGraphAnswer)
@budget(QUESTION)
def check_graph(
    versions: VersionsIn, name: str, ref: Ref, question: schemas.CheckGraphQuestion
) -> Response:
    """The independences that the graph implies and the rows reject."""
    version = versions.get(name, ref)
    return _answer(QUESTIONS["check-graph"].answer, version, rows_of(versions, question), question)


@routes.post(VERSION + "/evaluate", response_model=answers.EvaluateAnswer)
@budget(QUESTION)
def evaluate_version(
    versions: VersionsIn, name: str, ref: Ref, question: schemas.EvaluateQuestion
) -> Response:
    """The log-likelihood of held-out rows, in total and by node, and a target's accuracy.

    With `against`, also how they differ from another version's on the same rows, with intervals.
    """
    version, rows = versions.get(name, ref), rows_of(versions, question)
    if (against := question.against) is None:
        return _answer(QUESTIONS["evaluate"].answer, version, rows, question)
    if not isinstance(against, VersionReference):
        against = VersionReference(model=name, version=against)
    with as_invalid_input():
        other = versions.get(against.model, against.version)
    ids = [question.dataset] if question.dataset else []
    answer = evaluate_against(Contender(version, rows), Contender(other, rows), question, ids)
    answer["difference"] = {"against": other.served} | answer["difference"]
    return json_answer(version.served | answer)


@routes.post(VERSION + "/fidelity", response_model=answers.FidelityAnswer)
@budget(QUESTION)
def compare_samples(
    versions: VersionsIn, name: str, ref: Ref, question: schemas.FidelityQuestion
) -> Response:
    """How faithful samples are to real rows, and how near they come. No privacy guarantee."""
    version = versions.get(name, ref)
    return _answer(fidelity, version, rows_of(versions, question), question)


@routes.post("/compare", response_model=answers.CompareAnswer)
@budget(QUESTION)
def compare_hypotheses(versions: VersionsIn, question: schemas.CompareQuestion) -> Response:
    """The posterior over versions given rows, and Bayesian, MAP and ML predictions."""
    references = [(each.model, each.version) for each in question.hypotheses]
    afford(Cost(len(set(references)) * _SECONDS_TO_FIND_A_VERSION), "Compare fewer hypotheses.")
    with as_invalid_input():
        found = {reference: versions.get(*reference) for reference in dict.fromkeys(references)}
    models = [found[reference] for reference in references]
    priors = [each.prior for each in question.hypotheses]
    answer = compare.compare(models, priors, rows_of(versions, question), question)
    pairs = zip(models, answer["hypotheses"], strict=True)
    named = [model.served | own for model, own in pairs]
    return json_answer(joined(answer | {"hypotheses": named}))
