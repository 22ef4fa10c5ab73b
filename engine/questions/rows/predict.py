"""A number's distribution in each row: its mean, its median, an interval and any quantiles."""

import numpy as np
import pyarrow as pa

from engine.cost import Cost
from engine.data import Batch
from engine.data.decoding import figures
from engine.inference.answers import MOST_COMPONENTS, Method, Routes
from engine.inference.approximate.precision import Precision
from engine.inference.distributions import quantiles_cost
from engine.inference.overflow import numbered
from engine.inference.prediction import predicted, typical_components
from engine.json_text import Json
from engine.model import Model
from engine.questions.options import PredictOptions
from engine.questions.rows.coded_rows import Rows
from engine.questions.rows.parts import Part
from engine.questions.rows.per_row import Found, PerRow
from engine.questions.widths import FIELD, Form, Width

FIGURES = "mean", "sd", "median", "low", "high"


class Prediction(PerRow):
    def __init__(self, model: Model, rows: Rows, options: PredictOptions) -> None:
        model.refuse_if_dynamic("`predict`", "Ask `forecast`, or `smooth` with the number missing.")
        self._target, self._level = model.numeric_target(options.target), options.level
        self._asked = sorted(set(options.quantiles))
        self._levels = [0.5, (1 - self._level) / 2, (1 + self._level) / 2, *self._asked]
        super().__init__(model, rows, options, [self._target.name])

    @property
    def _floats(self) -> float:
        drawn = 0 if self._how.kind == "exact" else min(self._how.samples, 1000)
        return 4 * len(self._levels) + 6 * (self._target.size or max(MOST_COMPONENTS // 4, drawn))

    @property
    def _is_one_inference(self) -> bool:
        return False

    def _width(self, form: Form) -> Width:
        return FIELD * (4 + len(self._levels))

    def _find(self, part: Part, how: Method) -> Found:
        network, planner, name = self.model.network, self.model.planner, self._target.name
        with numbered(range(part.first_row - 1, part.first_row - 1 + part.batch.rows)):
            answers, posterior = predicted(network, planner, part.batch, name, how)
        found = np.vstack([answers.posteriors.pop(name), posterior.quantiles(self._levels)])
        found[:, answers.log_evidence == -np.inf] = np.nan
        answers.distributions.clear()
        if all(notice.code != "components_merged" for notice in self.warnings):
            self.warnings += answers.notices
        return Found(part, answers, {"figures": found})

    def _finding_cost(self, batch: Batch, how: Method) -> Cost:
        network, name = self.model.network, self._target.name
        routes = Routes(network, self.model.planner, batch, [name], None, how, MOST_COMPONENTS)
        components = typical_components(network, batch, name)
        return routes.cost.then(quantiles_cost(len(self._levels) * batch.rows, components))

    def _results(self, found: Found) -> list[Json]:
        results: list[Json] = []
        for mean, sd, median, low, high, *more in found.more["figures"].T.tolist():
            result = {"mean": mean, "sd": sd, "median": median, "interval": [low, high]}
            if self._asked:
                result["quantiles"] = dict(zip(map(str, self._asked), more, strict=True))
            impossible = mean != mean
            results.append(
                (dict.fromkeys(result) if impossible else result) | {"impossible": impossible}
            )
        return results

    def _columns(self, found: Found) -> dict[str, pa.Array]:
        names = [*FIGURES, *(f"quantile({level})" for level in self._asked)]
        return dict(zip(names, map(figures, found.more["figures"]), strict=True))

    def _precision(self, precision: Precision) -> Json:
        return {"standard_error": float(precision.posteriors[self._target.name][0])}

    def _summary(self) -> Json:
        return {"target": self._target.name, "level": self._level}
