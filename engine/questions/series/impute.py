"""Missing cells filled in from the whole of their series."""

import numpy as np

from engine.arrays import Ints
from engine.data import Batch
from engine.inference.overflow import require_finite_draws
from engine.questions.rows.impute import Imputation
from engine.questions.rows.per_row import Arrays
from engine.questions.series.per_step import PerStep
from engine.series.inference.marginals import Inferred
from engine.series.inference.sweep import stream_of


class SeriesImputation(PerStep, Imputation):
    """The answer of `impute` for a dynamic model."""

    def _infer(self) -> Inferred:
        evidence, places = self.series.evidence, self.series.places
        gaps = self._inferred_in(evidence.steps)
        found = self.series.note(evidence.infer("all", gaps if self._fill == "marginal" else ()))
        if self._fill == "joint":
            self._copies = [self._shown.of(self._at_rows(evidence.sweep(best=True).path()))]
        else:
            self._copies = [filled := self._shown.of(evidence.steps.take(places))]
            for name in gaps:
                steps = places[cells := evidence.steps.missing(name)[places]]
                if evidence.steps.layout.by_name[name].discrete:
                    posterior = found.marginals.probabilities(name, steps)
                else:
                    posterior = found.marginals.distribution(name, steps).mean[None]
                filled.column(name)[cells] = self._estimate(name, posterior)
            require_finite_draws(filled)
        if self._draws:
            sweep, rng = evidence.sweep(), np.random.default_rng(self._how.seed)
            sweep.afford(2 * self._draws, self._draws * len(evidence.network.nodes))
            paths = (sweep.path(stream_of(self._how.seed, draw)) for draw in range(self._draws))
            self._copies += [self._shown.of(self._at_rows(path), rng) for path in paths]
        return found

    def _at_rows(self, path: Batch) -> Batch:
        require_finite_draws(rows := path.take(self.series.places))
        return rows

    def _more(self, rows: slice, steps: Ints) -> Arrays:
        return {
            "codes": np.array([own.codes[:, rows] for own in self._copies]),
            "values": np.array([own.values[:, rows] for own in self._copies]),
            "jointly": np.full(len(steps), self._fill == "joint"),
        }
