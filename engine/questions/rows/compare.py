"""Bayesian learning over a finite set of hypotheses, each of them a model."""

import math
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import partial

import numpy as np

from engine.arrays import Floats
from engine.cost import Cost, afford, checkpoint
from engine.data import Batch
from engine.datasets.dataset import Dataset
from engine.errors import InvalidInput, Notice, TooLarge, listing
from engine.inference.answers import Method, advice_for, infer, inference_cost, without
from engine.inference.approximate.precision import SumError
from engine.json_text import Json
from engine.lazy_json import LazyArray
from engine.learn.hypotheses import Comparison
from engine.model import Model
from engine.questions.evidence import evidence_row
from engine.questions.options import CompareOptions, Predict
from engine.questions.rows.coded_rows import CodedRows, Rows, coding_cost
from engine.questions.rows.parts import Part
from engine.questions.rows.row_warnings import summarised
from engine.questions.sampled import SampledRows
from engine.questions.widths import JSON, NUMBER
from engine.variables import Variable

MOST_CELLS = 20_000_000
"""Hypotheses × rows."""

_FLOATS = 2
_KEPT_BYTES = 2**27
"""Of rows that were coded for an estimate. The others are coded again."""


def _scoring_cost(model: Model, part: Part, how: Method) -> Cost:
    return inference_cost(model.network, model.planner, part.batch, method=how)


class _Comparer:
    def __init__(self, models: Sequence[Model], rows: Rows, options: CompareOptions) -> None:
        self.models, self._rows, self._options = models, rows, options
        self.warnings: dict[Notice, None] = {}
        self.sampled = SampledRows()
        self._kept: dict[Model, CodedRows] = {}
        self._kept_bytes = 0.0
        self._observed: dict[str, bool] | None = None

    def _warn(self, notices: Iterable[Notice]) -> None:
        self.warnings |= dict.fromkeys(notices)

    def prior(self, priors: Sequence[float | None]) -> Floats:
        given = [prior for prior in priors if prior is not None]
        if not given:
            return np.full(len(self.models), 1 / len(self.models))
        if len(given) < len(self.models) or not (total := math.fsum(given)):
            message = "Give every hypothesis a `prior`, not all of them zero, or give none one."
            raise InvalidInput("invalid_prior", message, option="hypotheses")
        if abs(total - 1) > 1e-6:
            message = f"The priors sum to {total:g}, and were scaled to sum to 1."
            self._warn([Notice("priors_normalised", message, option="hypotheses")])
        return np.array(given) / total

    def _coded(self, model: Model) -> CodedRows:
        if rows := self._kept.get(model):
            return rows
        # A hypothesis that replaced a cell which it cannot explain would gain by that.
        rows = CodedRows(model, self._rows, self._options, strict=True)
        if self._kept_bytes + rows.coding.memory <= _KEPT_BYTES:
            self._kept[model], self._kept_bytes = rows, self._kept_bytes + rows.coding.memory
        return rows

    def afford_all(self, count: int) -> None:
        """After each hypothesis's estimate, which takes planning, so that too many end early."""
        options, times = self._options, Counter(self.models)
        held = Cost(memory=8 * count * len(self.models))
        held += JSON.cost(NUMBER * len(self.models), count) if options.trace else Cost()
        advice, total = f"Compare fewer hypotheses. {advice_for(options.how)}", Cost()
        for model in times:
            total = total.then(coding_cost(model, self._rows).repeated(times[model]))
        afford(held + total, advice)
        total, states = Cost(), 0
        for model in times:
            own = self._coded(model).cost(_FLOATS, partial(_scoring_cost, model))
            if predict := options.predict:
                target = model.variable(predict.target, "predict.target", True)
                row, states = self._evidence(model, predict, target)[0], states + target.size
                network, planner, how = model.network, model.planner, options.how
                own = own.then(inference_cost(network, planner, row, [target.name], None, how))
            total = total.then(own.repeated(times[model]))
            kept = Cost(memory=self._kept_bytes + 8 * states * len(self.models))
            afford(held + kept + total, advice)

    def _evidence(
        self, model: Model, predict: Predict, target: Variable
    ) -> tuple[Batch, list[Notice]]:
        row, warnings = evidence_row(model, predict.evidence, self._options.on_unknown == "ignore")
        return without(row, [target.name]), warnings

    def row_logs(self, at: int, out: Floats) -> float | None:
        """Writes each row's weighted log-likelihood. Returns the standard error of their sum."""
        rows = self._coded(model := self.models[at])
        error, observed = SumError(), dict[str, bool]()
        sampled = False

        def scored() -> Iterator[Mapping[int, list[Notice]]]:
            nonlocal sampled
            start = 0
            for part, how in rows.parts(_FLOATS):
                batch, weights = part.batch, part.batch.row_weights
                answers = infer(model.network, model.planner, batch, method=how)
                logs = np.where(weights > 0, answers.log_evidence, 0.0) * weights
                out[start : (start := start + batch.rows)] = logs
                error.add((weights[row], precision) for row, precision in answers.sampled.items())
                present = (v for v in batch.variables if v.name not in batch.absent)
                observed.update({v.name.casefold(): v.discrete for v in present})
                if answers.sampled:
                    sampled = True
                    self.sampled.add(answers)
                yield from part.warnings_by_piece()

        self._warn([*rows.warnings, *summarised(scored())])
        self._require_same_columns(at, observed)
        return error.total if sampled else None

    def _require_same_columns(self, at: int, observed: dict[str, bool]) -> None:
        """A hypothesis that passed over a column would win by explaining less."""
        if self._observed is None:
            self._observed = observed
        if differing := sorted({name for name, _ in observed.items() ^ self._observed.items()}):
            raise InvalidInput(
                "incomparable_hypotheses",
                f"Hypothesis {at + 1} ({self.models[at].title}) and the first do not both model "
                f"{listing(differing)}, or not as the same kind, so their likelihoods cannot be "
                "compared. Leave those columns out of the rows.",
                column=differing[0],
                option=f"hypotheses[{at}]",
            )

    def prediction(self, comparison: Comparison, predict: Predict) -> Json:
        targets = [model.variable(predict.target, "predict.target", True) for model in self.models]
        states = list(dict.fromkeys(state for target in targets for state in target.states))
        places = {state: at for at, state in enumerate(states)}
        p, logs = np.zeros((len(targets), len(states))), np.empty(len(targets))
        for at, (model, target) in enumerate(zip(self.models, targets, strict=True)):
            checkpoint()
            row, warnings = self._evidence(model, predict, target)
            answers = infer(
                model.network, model.planner, row, [target.name], None, self._options.how
            )
            p[at, [places[state] for state in target.states]] = answers.posteriors[target.name][
                :, 0
            ]
            logs[at] = answers.log_evidence[0]
            self._warn(warnings)
            self.sampled.add(answers)

        def named(values: Sequence[float]) -> dict[str, float]:
            return dict(zip(states, values, strict=True))

        def under(at: int) -> dict[str, float] | None:
            return named(p[at].tolist()) if logs[at] > -np.inf else None

        mixed = named(comparison.predict(logs, p).tolist())
        return {"bayesian": mixed, "map": under(comparison.map), "ml": under(comparison.ml)}


def compare(
    models: Sequence[Model], priors: Sequence[float | None], rows: Rows, options: CompareOptions
) -> Json:
    """priors: one for each model, or None throughout to weigh them equally. `trace` is lazy."""
    for model in models:
        model.refuse_if_dynamic("`compare`", "Ask each version's `evaluate`.")
    comparer = _Comparer(models, rows, options)
    prior = comparer.prior(priors)
    count = rows.about.rows if isinstance(rows, Dataset) else rows.count
    if count * len(models) > MOST_CELLS:
        raise TooLarge("too_many_rows", f"Hypotheses times rows may be at most {MOST_CELLS:,}.")
    comparer.afford_all(count)
    logs = np.empty((len(models), count))
    errors = [comparer.row_logs(at, own) for at, own in enumerate(logs)]
    comparison = Comparison(prior, logs)
    figures = prior, comparison.posterior, comparison.log_likelihood, comparison.bits
    hypotheses = [
        dict(zip(("prior", "posterior", "log_likelihood", "bits"), own, strict=True))
        | ({} if error is None else {"standard_error": error})
        for own, error in zip(np.column_stack(figures).tolist(), errors, strict=True)
    ]
    answer: Json = {"hypotheses": hypotheses, "map": comparison.map, "ml": comparison.ml}
    if options.trace:
        spans = JSON.spans(count, NUMBER * len(models))
        answer["trace"] = LazyArray(piece.tolist() for piece in comparison.traces(spans))
    if options.predict:
        answer["prediction"] = comparer.prediction(comparison, options.predict)
    sampling = comparer.sampled.warnings()
    return answer | {
        "method": "likelihood_weighting" if sampling else "exact",
        "warnings": [*comparer.warnings, *sampling],
    }
