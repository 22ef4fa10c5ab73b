"""A target's probabilities in each row, with the reasons and the cheapest decision."""

import numpy as np
import pyarrow as pa

from engine.arrays import Floats, Ints
from engine.data.decoding import decoded, figures
from engine.inference.answers import Answers
from engine.inference.approximate.precision import Precision
from engine.json_text import Json
from engine.model import Model
from engine.questions.evidence import state_of
from engine.questions.options import ClassifyOptions
from engine.questions.rows.coded_rows import Part, Rows
from engine.questions.rows.per_row import PerRow
from engine.variables import Variable

EXPLANATION = (
    "A column's contribution is the log-odds of the label, minus what they would be if that "
    "cell alone were missing. Positive values favour the label. They need not sum to the log-odds."
)


class Classification(PerRow):
    def __init__(self, model: Model, rows: Rows, options: ClassifyOptions) -> None:
        self._target, self._explain = model.target(options.target), options.explain
        self._costs = None if options.costs is None else _costs(self._target, options.costs)
        super().__init__(model, rows, options, [self._target.name])

    def _results(self, part: Part, answers: Answers) -> list[Json]:
        states, p = self._target.states, answers.posteriors[self._target.name]
        labels = p.argmax(0)
        results: list[Json] = [
            {"label": states[best], "probabilities": dict(zip(states, own)), "impossible": False}  # noqa: B905
            for best, own in zip(labels.tolist(), p.T.tolist(), strict=True)
        ]
        if self._costs is not None:
            for result, decision, cost in zip(results, *self._decisions(p), strict=True):
                result |= {"decision": states[decision], "expected_cost": cost}
        if self._explain:
            for result in results:
                result["contributions"] = {}
            for name, own in self._contributions(part, labels).items():
                for row in np.flatnonzero(~np.isnan(own)).tolist():
                    results[row]["contributions"][name] = own[row]
        for row in np.flatnonzero(answers.log_evidence == -np.inf).tolist():
            results[row] = dict.fromkeys(results[row]) | {"impossible": True}
        return results

    def _columns(self, part: Part, answers: Answers) -> dict[str, pa.Array]:
        target, possible = self._target, answers.log_evidence > -np.inf
        p = answers.posteriors[target.name]
        states = {"label": p.argmax(0)}
        numbers = {f"p({state})": own for state, own in zip(target.states, p, strict=True)}
        if self._costs is not None:
            states["decision"], numbers["expected_cost"] = self._decisions(p)
        if self._explain:
            found, unseen = self._contributions(part, p.argmax(0)), np.full(len(possible), np.nan)
            for name in self.model.network.nodes:
                if name != target.name:
                    numbers[f"contribution({name})"] = found.get(name, unseen)
        return {
            **{name: decoded(target, np.where(possible, own, -1)) for name, own in states.items()},
            **{name: figures(np.where(possible, own, np.nan)) for name, own in numbers.items()},
        }

    def _decisions(self, p: Floats) -> tuple[Ints, Floats]:
        assert self._costs is not None
        expected = self._costs.T @ p
        return expected.argmin(0), expected.min(0)

    def _contributions(self, part: Part, labels: Ints) -> dict[str, Floats]:
        return self._leaving_out.contributions(part.batch, self._target.name, labels)

    def _precision(self, precision: Precision) -> Json:
        errors = precision.posteriors[self._target.name].tolist()
        return {"standard_error": dict(zip(self._target.states, errors, strict=True))}

    def _summary(self, answered: list[tuple[Part, Answers]], results: list[Json]) -> Json:
        return {"target": self._target.name} | (
            {"explanation": EXPLANATION} if self._explain else {}
        )


def _costs(target: Variable, given: dict[str, dict[str, float]]) -> Floats:
    """(true state, decision)."""
    costs = 1 - np.eye(target.size)
    for truth, row in given.items():
        at = state_of(target, truth, "costs")
        for decision, cost in row.items():
            costs[at, state_of(target, decision, "costs")] = cost
    return costs
