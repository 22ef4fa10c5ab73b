from fastapi import Response

from app.http.answers import CSV_TOO, CsvIn, CsvWriter, json_answer
from app.http.requests import router
from app.models.loaded import VERSION, Loaded, Ref, VersionsIn
from app.queries import compare, evaluate, query, sample, schemas
from app.queries.per_row import Classification, Likelihood, PerRow

routes = router("questions")


def _per_row(version: Loaded, question: PerRow, csv: CsvWriter | None) -> Response:
    if csv is None:
        return json_answer(question.as_json())
    return csv.answer(question.as_tables(), version.headers, question.rows.warnings)


@routes.post(VERSION + "/likelihood", response_model=schemas.LikelihoodAnswer, responses=CSV_TOO)
def likelihood(
    versions: VersionsIn, name: str, ref: Ref, question: schemas.WeightedQuestion, csv: CsvIn
) -> Response:
    """Each row's log-likelihood, with its missing values summed out."""
    version = versions.get(name, ref)
    return _per_row(version, Likelihood(versions.store, version, question), csv)


@routes.post(VERSION + "/classify", response_model=schemas.ClassifyAnswer, responses=CSV_TOO)
def classify(
    versions: VersionsIn, name: str, ref: Ref, question: schemas.ClassifyQuestion, csv: CsvIn
) -> Response:
    """The probabilities of a target's states in each row, and the most probable one."""
    version = versions.get(name, ref)
    return _per_row(version, Classification(versions.store, version, question), csv)


@routes.post(VERSION + "/query", response_model=schemas.QueryAnswer)
def query_network(
    versions: VersionsIn, name: str, ref: Ref, question: schemas.QueryQuestion
) -> Response:
    """Each target's posterior. Impossible evidence is a 422."""
    return json_answer(query.query(versions.get(name, ref), question))


@routes.post(VERSION + "/sample", response_model=schemas.SampleAnswer, responses=CSV_TOO)
def sample_rows(
    versions: VersionsIn, name: str, ref: Ref, question: schemas.SampleQuestion, csv: CsvIn
) -> Response:
    """Independent rows from the joint distribution."""
    version = versions.get(name, ref)
    if csv is not None:
        return csv.answer(sample.sampled_tables(version.network, question), version.headers)
    rows = sample.sampled_rows(version.network, question, versions.store.settings)
    return json_answer(version.served | {"rows": rows})


@routes.post(VERSION + "/evaluate")
def evaluate_version(
    versions: VersionsIn, name: str, ref: Ref, question: schemas.EvaluateQuestion
) -> schemas.EvaluateAnswer:
    """The log-likelihood of held-out rows, in total and by node, and a target's accuracy."""
    return evaluate.evaluate(versions.store, versions.get(name, ref), question)


@routes.post("/compare")
def compare_hypotheses(
    versions: VersionsIn, question: schemas.CompareQuestion
) -> schemas.CompareAnswer:
    """The posterior over versions given rows, and Bayesian, MAP and ML predictions."""
    return compare.compare(versions, question)
