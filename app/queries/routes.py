from fastapi import Response

from app.http.answers import CSV_TOO, CsvIn, CsvWriter, json_answer
from app.http.requests import router
from app.models.loaded import VERSION, Ref, VersionsIn
from app.queries import analyses, answers, compare, evaluate, independence, query, schemas
from app.queries.anomalies import Anomalies
from app.queries.classify import Classification
from app.queries.impute import Imputation
from app.queries.per_row import Likelihood, PerRow
from app.queries.sample import Sample

routes = router("questions")


def _per_row(question: PerRow, csv: CsvWriter | None) -> Response:
    if csv is None:
        return json_answer(question.as_json())
    return csv.answer(question.as_tables(), question.version.headers, question.warnings)


@routes.post(VERSION + "/likelihood", response_model=answers.LikelihoodAnswer, responses=CSV_TOO)
def likelihood(
    versions: VersionsIn, name: str, ref: Ref, question: schemas.LikelihoodQuestion, csv: CsvIn
) -> Response:
    """Each row's log-likelihood, with its missing values summed out."""
    return _per_row(Likelihood(versions.store, versions.get(name, ref), question), csv)


@routes.post(VERSION + "/classify", response_model=answers.ClassifyAnswer, responses=CSV_TOO)
def classify(
    versions: VersionsIn, name: str, ref: Ref, question: schemas.ClassifyQuestion, csv: CsvIn
) -> Response:
    """The probabilities of a target's states in each row, and the most probable one."""
    return _per_row(Classification(versions.store, versions.get(name, ref), question), csv)


@routes.post(VERSION + "/impute", response_model=answers.ImputeAnswer, responses=CSV_TOO)
def impute(
    versions: VersionsIn, name: str, ref: Ref, question: schemas.ImputeQuestion, csv: CsvIn
) -> Response:
    """Each row with its missing cells filled in."""
    return _per_row(Imputation(versions.store, versions.get(name, ref), question), csv)


@routes.post(VERSION + "/anomalies", response_model=answers.AnomaliesAnswer, responses=CSV_TOO)
def anomalies(
    versions: VersionsIn, name: str, ref: Ref, question: schemas.AnomaliesQuestion, csv: CsvIn
) -> Response:
    """How surprising each row is, which cells are to blame, and what was expected there."""
    return _per_row(Anomalies(versions.store, versions.get(name, ref), question), csv)


@routes.post(VERSION + "/query", response_model=answers.QueryAnswer)
def query_network(
    versions: VersionsIn, name: str, ref: Ref, question: schemas.QueryQuestion
) -> Response:
    """Each target's posterior. Impossible evidence is a 422."""
    return json_answer(query.query(versions.get(name, ref), question))


@routes.post(VERSION + "/mpe", response_model=answers.MpeAnswer)
def most_probable_explanation(
    versions: VersionsIn, name: str, ref: Ref, question: schemas.MpeQuestion
) -> Response:
    """The most probable joint state of the nodes without evidence."""
    return json_answer(analyses.mpe(versions.get(name, ref), question))


@routes.post(VERSION + "/information", response_model=answers.InformationAnswer)
def information(
    versions: VersionsIn, name: str, ref: Ref, question: schemas.InformationQuestion
) -> Response:
    """What to observe next: the bits that each variable is expected to tell of the target."""
    return json_answer(analyses.information(versions.get(name, ref), question))


@routes.post(VERSION + "/sensitivity", response_model=answers.SensitivityAnswer)
def sensitivity(
    versions: VersionsIn, name: str, ref: Ref, question: schemas.SensitivityQuestion
) -> Response:
    """The table entries that move P(target = state | evidence) most."""
    return json_answer(analyses.sensitivity(versions.get(name, ref), question))


@routes.get(VERSION + "/markov-blanket/{node:path}")
def markov_blanket(versions: VersionsIn, name: str, ref: Ref, node: str) -> answers.BlanketAnswer:
    """The nodes that, once known, leave no other anything to tell of this one."""
    return independence.blanket(versions.get(name, ref), node)


@routes.post(VERSION + "/d-separation")
def d_separation(
    versions: VersionsIn, name: str, ref: Ref, question: schemas.SeparationQuestion
) -> answers.SeparationAnswer:
    """Whether the graph makes `x` independent of `y` once `given` is known."""
    return independence.separation(versions.get(name, ref), question)


@routes.post(VERSION + "/sample", response_model=answers.SampleAnswer, responses=CSV_TOO)
def sample_rows(
    versions: VersionsIn, name: str, ref: Ref, question: schemas.SampleQuestion, csv: CsvIn
) -> Response:
    """Independent rows from the joint distribution, given any evidence."""
    sample = Sample(version := versions.get(name, ref), question)
    if csv is None:
        return json_answer(sample.as_json(versions.store.settings))
    return csv.answer(sample.as_tables(), version.headers, sample.warnings)


@routes.post(VERSION + "/evaluate")
def evaluate_version(
    versions: VersionsIn, name: str, ref: Ref, question: schemas.EvaluateQuestion
) -> answers.EvaluateAnswer:
    """The log-likelihood of held-out rows, in total and by node, and a target's accuracy."""
    return evaluate.evaluate(versions.store, versions.get(name, ref), question)


@routes.post("/compare")
def compare_hypotheses(
    versions: VersionsIn, question: schemas.CompareQuestion
) -> answers.CompareAnswer:
    """The posterior over versions given rows, and Bayesian, MAP and ML predictions."""
    return compare.compare(versions, question)
