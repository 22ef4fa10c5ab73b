"""Bayesian learning over a finite set of hypotheses, each of them a stored version."""

import math
from collections.abc import Sequence

import numpy as np

from app.errors import as_invalid_input
from app.models.loaded import Loaded, Versions
from app.queries.answers import CompareAnswer, HypothesisResult, Prediction
from app.queries.evidence import evidence_row
from app.queries.row_warnings import summarised
from app.queries.rows import Rows
from app.queries.sampled import sampling_warnings
from app.queries.schemas import CompareQuestion, Predict
from engine.arrays import Floats
from engine.errors import InvalidInput, Notice, TooLarge, listing, quoted
from engine.inference.answers import Answers, infer, without
from engine.learn.hypotheses import Comparison

MOST_CELLS = 20_000_000
"""Hypotheses × rows."""


class _Comparer:
    def __init__(self, versions: Versions, question: CompareQuestion) -> None:
        self._store, self._question = versions.store, question
        with as_invalid_input():
            self.models = [versions.get(each.model, each.version) for each in question.hypotheses]
        self.warnings: list[Notice] = []
        self.answered: list[Answers] = []
        self._observed: dict[str, bool] | None = None

    def prior(self) -> Floats:
        given = [each.prior for each in self._question.hypotheses if each.prior is not None]
        if not given:
            return np.full(len(self.models), 1 / len(self.models))
        if len(given) < len(self.models) or not (total := math.fsum(given)):
            message = "Give every hypothesis a `prior`, not all of them zero, or give none one."
            raise InvalidInput("invalid_prior", message)
        if abs(total - 1) > 1e-6:
            message = f"The priors sum to {total:g}, and were scaled to sum to 1."
            self.warnings.append(Notice("priors_normalised", message))
        return np.array(given) / total

    def row_logs(self, model: Loaded) -> tuple[Floats, float | None]:
        """Each row's weighted log-likelihood, and the standard error of their sum."""
        rows = Rows(self._store, model, self._question)
        if rows.count * len(self.models) > MOST_CELLS:
            message = f"Hypotheses times rows may be at most {MOST_CELLS:,}."
            raise TooLarge("too_many_rows", message)
        logs, variances, ignored = [], [], []
        observed: dict[str, bool] = {}
        for batch, warnings, _ in rows:
            answers = infer(model.network, model.planner, batch, method=self._question.how)
            weights = batch.row_weights
            logs.append(np.where(weights > 0, answers.log_evidence, 0.0) * weights)
            variances += [(weights[r] * p.log_evidence) ** 2 for r, p in answers.sampled.items()]
            ignored.append(warnings)
            observed |= {v.name: v.discrete for v in batch.variables if v.name not in batch.absent}
            self.answered += [answers] if answers.sampled else []
        self._require_same_columns(
            model, {name.casefold(): kind for name, kind in observed.items()}
        )
        self.warnings += [*rows.warnings, *summarised(ignored)]
        return np.concatenate(logs), math.sqrt(sum(variances)) if variances else None

    def _require_same_columns(self, model: Loaded, observed: dict[str, bool]) -> None:
        """A hypothesis that passed over a column would win by explaining less."""
        if self._observed is None:
            self._observed = observed
        if differing := sorted({name for name, _ in observed.items() ^ self._observed.items()}):
            raise InvalidInput(
                "incomparable_hypotheses",
                f"Version {model.version} of {quoted(model.model)} and the first hypothesis do "
                f"not both model {listing(differing)}, or not as the same kind, so their "
                "likelihoods cannot be compared. Leave those columns out of the rows.",
            )

    def prediction(self, comparison: Comparison, predict: Predict) -> Prediction:
        targets = [model.variable(predict.target, "predict.target", True) for model in self.models]
        states = list(dict.fromkeys(state for target in targets for state in target.states))
        places = {state: at for at, state in enumerate(states)}
        p, logs = np.zeros((len(targets), len(states))), np.empty(len(targets))
        for at, (model, target) in enumerate(zip(self.models, targets, strict=True)):
            ignore = self._question.on_unknown == "ignore"
            row, warnings = evidence_row(model, predict.evidence, ignore)
            row = without(row, [target.name])
            answers = infer(
                model.network, model.planner, row, [target.name], None, self._question.how
            )
            p[at, [places[state] for state in target.states]] = answers.posteriors[target.name][
                :, 0
            ]
            logs[at] = answers.log_evidence[0]
            self.warnings += warnings
            self.answered.append(answers)

        def named(values: Sequence[float]) -> dict[str, float]:
            return dict(zip(states, values, strict=True))

        def under(at: int) -> dict[str, float] | None:
            return named(p[at].tolist()) if logs[at] > -np.inf else None

        mixed = named(comparison.predict(logs, p).tolist())
        return Prediction(bayesian=mixed, map=under(comparison.map), ml=under(comparison.ml))


def compare(versions: Versions, question: CompareQuestion) -> CompareAnswer:
    comparer = _Comparer(versions, question)
    prior = comparer.prior()
    logs, errors = zip(*map(comparer.row_logs, comparer.models), strict=True)
    comparison = Comparison(prior, np.array(logs))
    posterior, bits = comparison.posterior, comparison.bits
    hypotheses = [
        HypothesisResult(
            **model.served,
            prior=prior[at],
            posterior=posterior[at],
            log_likelihood=comparison.log_likelihood[at],
            bits=bits[at],
            standard_error=errors[at],
        )
        for at, model in enumerate(comparer.models)
    ]
    prediction = question.predict and comparer.prediction(comparison, question.predict)
    sampling = sampling_warnings(comparer.answered)
    return CompareAnswer(
        hypotheses=hypotheses,
        map=comparison.map,
        ml=comparison.ml,
        trace=comparison.trace.tolist() if question.trace else None,
        prediction=prediction,
        method="likelihood_weighting" if sampling else "exact",
        warnings=[*dict.fromkeys(comparer.warnings), *sampling],
    )
