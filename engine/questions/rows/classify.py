"""A target's probabilities in each row, with the reasons and the cheapest decision."""

import numpy as np
import pyarrow as pa
from scipy import sparse

from engine.arrays import Floats
from engine.cost import Cost
from engine.data import Batch
from engine.data.decoding import decoded, figures
from engine.errors import quoted
from engine.inference.answers import Method
from engine.inference.approximate.precision import Precision
from engine.json_columns import Coded
from engine.json_text import Json
from engine.model import Model
from engine.questions.evidence import state_of
from engine.questions.options import ClassifyOptions
from engine.questions.rows.coded_rows import Rows
from engine.questions.rows.parts import Part
from engine.questions.rows.per_row import Found, PerRow
from engine.questions.widths import FIELD, NUMBER, Form, Width
from engine.variables import Variable

EXPLANATION = (
    "A column's contribution is the log-odds of the label, minus what they would be if that "
    "cell alone were missing. Positive values favour the label. They need not sum to the log-odds."
)

_MOST_STATES_IN_A_MATRIX = 512
_SECONDS_PER_PRODUCT = 3e-10


class Classification(PerRow):
    def __init__(self, model: Model, rows: Rows, options: ClassifyOptions) -> None:
        model.refuse_if_dynamic("`classify`", "Ask `filter` or `smooth`, with the class missing.")
        self._target, self._explain = model.target(options.target), options.explain
        self._explained = None
        if options.explain_class is not None:
            self._explained = state_of(self._target, options.explain_class, "explain_class")
            self._explain = True
        self._names = [variable.name for variable in model.network.columns]
        self._costs = None if options.costs is None else _Costs(self._target, options.costs)
        super().__init__(model, rows, options, [self._target.name])

    @property
    def _floats(self) -> float:
        nodes = len(self.model.network.nodes)
        return self._target.size * (2 if self._costs is None else 4) + 3 * nodes * self._explain

    @property
    def _is_one_inference(self) -> bool:
        return not self._explain

    def _width(self, form: Form) -> Width:
        label = self._widths.label(self._target)
        width = self._widths.by_state(self._target) + label + FIELD * 2
        if self._costs is not None:
            width += label + FIELD * 2
        if self._explain:
            width += self._widths.names + NUMBER * len(self.model.network.nodes)
        return width

    def _find(self, part: Part, how: Method) -> Found:
        _, answers, more = found = super()._find(part, how)
        p = answers.posteriors[self._target.name]
        more["label"] = p.argmax(0)
        if self._costs is not None:
            expected = self._costs.expected(p)
            more["decision"], more["expected_cost"] = expected.argmin(0), expected.min(0)
        if self._explain:
            labels = (
                more["label"] if self._explained is None else np.full(len(p.T), self._explained)
            )
            own = self._leaving_out.contributions(part.batch, self._target.name, labels)
            unseen = np.full(part.batch.rows, np.nan)
            more["contributions"] = np.array([own.get(n, unseen) for n in self._names])
        return found

    def _finding_cost(self, batch: Batch, how: Method) -> Cost:
        cost = super()._finding_cost(batch, how)
        if self._costs is not None:
            cost += Cost(batch.rows * self._costs.products * _SECONDS_PER_PRODUCT)
        if self._explain:
            cost = cost.then(self._leaving_out.contributions_cost(batch, self._target.name))
        return cost

    def _results(self, found: Found) -> list[Json]:
        _, answers, more = found
        states, p = self._target.states, answers.posteriors[self._target.name]
        results: list[Json] = [
            {"label": states[best], "probabilities": dict(zip(states, own)), "impossible": False}  # noqa: B905
            for best, own in zip(more["label"].tolist(), p.T.tolist(), strict=True)
        ]
        if self._costs is not None:
            decided = more["decision"].tolist(), more["expected_cost"].tolist()
            for result, decision, cost in zip(results, *decided, strict=True):
                result |= {"decision": states[decision], "expected_cost": cost}
        if self._explain:
            for result, own in zip(results, more["contributions"].T.tolist(), strict=True):
                cells = zip(self._names, own, strict=True)
                result["contributions"] = {name: x for name, x in cells if x == x}
        for row in np.flatnonzero(answers.log_evidence == -np.inf).tolist():
            results[row] = dict.fromkeys(results[row]) | {"impossible": True}
        return results

    def _results_by_column(self, found: Found) -> Json | None:
        _, answers, more = found
        states, p = self._target.states, answers.posteriors[self._target.name]
        impossible = answers.log_evidence == -np.inf
        if self._explain or impossible.any() or len(states) > len(impossible):
            return None
        shape: Json = {
            "label": Coded(states, more["label"]),
            "probabilities": dict(zip(states, p, strict=True)),
            "impossible": impossible,
        }
        if self._costs is not None:
            shape["decision"] = Coded(states, more["decision"])
            shape["expected_cost"] = more["expected_cost"]
        return shape

    def _columns(self, found: Found) -> dict[str, pa.Array]:
        _, answers, more = found
        target, possible = self._target, answers.log_evidence > -np.inf
        p = answers.posteriors[target.name]
        states = {"label": more["label"]}
        numbers = {f"p({state})": own for state, own in zip(target.states, p, strict=True)}
        if self._costs is not None:
            states["decision"], numbers["expected_cost"] = more["decision"], more["expected_cost"]
        if self._explain:
            for name, own in zip(self._names, more["contributions"], strict=True):
                if name != target.name:
                    numbers[f"contribution({name})"] = own
        return {
            **{name: decoded(target, np.where(possible, own, -1)) for name, own in states.items()},
            **{name: figures(np.where(possible, own, np.nan)) for name, own in numbers.items()},
        }

    def _precision(self, precision: Precision) -> Json:
        errors = precision.posteriors[self._target.name].tolist()
        return {"standard_error": dict(zip(self._target.states, errors, strict=True))}

    def _summary(self) -> Json:
        found: Json = {"target": self._target.name}
        if self._explained is not None:
            state = self._target.states[self._explained]
            return found | {"explanation": EXPLANATION.replace("the label", quoted(state))}
        return found | ({"explanation": EXPLANATION} if self._explain else {})


class _Costs:
    """By true state and decision. Of many states, only what differs from the default is kept."""

    def __init__(self, target: Variable, given: dict[str, dict[str, float]]) -> None:
        entries: dict[tuple[int, int], float] = {}
        for truth, row in given.items():
            at = state_of(target, truth, "costs")
            entries |= {(at, state_of(target, name, "costs")): cost for name, cost in row.items()}
        truths, decisions = np.array([*entries], np.int64).reshape(-1, 2).T
        costs, size = np.array([*entries.values()], np.float64), target.size
        self._matrix: Floats | None = None
        if size <= _MOST_STATES_IN_A_MATRIX:
            self._matrix, self.products = 1 - np.eye(size), size**2
            self._matrix[truths, decisions] = costs
        else:
            changes = costs - (truths != decisions)
            self._changes = sparse.csr_array((changes, (decisions, truths)), (size, size))
            self.products = 4 * size + len(costs)

    def expected(self, p: Floats) -> Floats:
        """(decisions, N), from (states, N)."""
        if self._matrix is not None:
            return self._matrix.T @ p
        return p.sum(0) - p + self._changes @ p
