"""Posteriors for one set of evidence."""

import numpy as np

from app.db.tables import Json
from app.models.loaded import Loaded
from app.queries.rows import evidence_row
from app.queries.sampled import sampling_warnings
from app.queries.schemas import QueryQuestion
from engine.arrays import Floats
from engine.cpd.documents import by_state
from engine.errors import InvalidInput, Notice, listing, quoted
from engine.inference.answers import infer
from engine.inference.credible import credible_intervals
from engine.variables import Variable


def query(version: Loaded, question: QueryQuestion) -> Json:
    network, planner = version.network, version.planner
    row, warnings = evidence_row(version, question.evidence, question.on_unknown == "ignore")
    soft = _soft_evidence(version, question, warnings)
    if question.targets is None:
        targets = [variable for variable in row.variables if variable.name in row.absent]
    else:
        targets = list(
            dict.fromkeys(version.variable(name, "targets") for name in question.targets)
        )
    names = [target.name for target in targets]
    answers = infer(network, planner, row, names, soft, question.how)
    if answers.log_evidence[0] == -np.inf:
        given = listing([*question.evidence, *soft])
        message = f"The evidence on {given} is impossible: the model gives it probability zero."
        if answers.sampled:
            message = f"No sample fitted the evidence on {given}: it is impossible, or too rare "
            message += "for so few `samples`."
        raise InvalidInput("impossible_evidence", message)

    answer = {
        **version.served,
        **_by_kind(targets, {name: p[:, 0] for name, p in answers.posteriors.items()}),
        "log_evidence": float(answers.log_evidence[0]) + 0.0,
        "method": "likelihood_weighting" if answers.sampled else "exact",
    }
    for precision in answers.sampled.values():
        errors = _by_kind(targets, precision.posteriors)
        answer["standard_error"] = errors | {"log_evidence": precision.log_evidence}
        answer["effective_sample_size"] = precision.effective_sample_size
    if wanted := question.intervals:
        intervals, notices = credible_intervals(
            network, planner, row, names, soft, question.how, wanted.draws, wanted.level
        )
        answer["intervals"] = {t.name: _named(t, intervals[t.name]) for t in targets}
        warnings += notices
    return answer | {"warnings": warnings + sampling_warnings([answers])}


def _named(target: Variable, values: Floats) -> Json:
    return dict(zip(target.states or ("mean", "sd"), values.tolist(), strict=False))


def _by_kind(targets: list[Variable], values: dict[str, Floats]) -> Json:
    return {
        "marginals": {t.name: _named(t, values[t.name]) for t in targets if t.discrete},
        "moments": {t.name: _named(t, values[t.name]) for t in targets if not t.discrete},
    }


def _soft_evidence(
    version: Loaded, question: QueryQuestion, warnings: list[Notice]
) -> dict[str, Floats]:
    soft = {}
    for name, weights in question.likelihoods.items():
        variable = version.variable(name, "likelihoods", discrete=True)
        if variable.name in soft:
            raise InvalidInput("duplicate_column", f"`likelihoods` repeats {quoted(name)}.")
        soft[variable.name] = np.array(by_state(variable, weights, "`likelihoods`"))
        if len(weights) < variable.size:
            message = f"`likelihoods` leaves out states of {quoted(name)}, which rules them out."
            warnings.append(Notice("states_ruled_out", message))
    return soft
