"""How unusual each row is after the earlier ones of its series, and which cells are to blame.

Numbers are judged on the scale of their transforms. Where the model has no labels, a row's squared
innovations are χ², and its tail is exact. Otherwise the row is ranked among draws of its step.
"""

import math

import numpy as np
from scipy.special import chdtrc, gammaln

from engine.arrays import Floats, Ints
from engine.cost import checkpoint
from engine.inference.analyses.conditionals import TIE
from engine.inference.answers import Method
from engine.inference.distributions import NormalMixture
from engine.questions.rows.anomalies import Anomalies, Blame, ranking
from engine.questions.rows.parts import Part
from engine.questions.rows.per_row import Arrays, Found
from engine.questions.series.per_step import PerStep
from engine.series.inference.marginals import Inferred, Marginals
from engine.series.inference.sweep import Sweep, stream_of
from engine.series.windows import blanked

_DRAWS, _SECONDS_TO_DRAW = (32, 1000), 5.0
_PEAKS = 8


class SeriesAnomalies(PerStep, Anomalies):
    """The answer of `anomalies` for a dynamic model."""

    def _infer(self) -> Inferred:
        evidence = self.series.evidence
        sweep = evidence.sweep(masked=evidence.modelled)
        has_labels = any(evidence.network.layout.by_name[n].discrete for n in evidence.modelled)
        self._log_tails, self._errors = (
            self._drawn_tails(sweep) if has_labels else self._exact_tails(sweep)
        )
        self._log_tails[sweep.logs == -np.inf] = -np.inf
        self._blamed_cells = self._cells_to_blame(sweep)
        return self._swept(sweep, possible=False)

    def _exact_tails(self, sweep: Sweep) -> tuple[Floats, Floats]:
        shown = (~np.isnan(sweep.compiled.steps.values)).sum(0)
        half, squares = np.maximum(shown, 1) / 2, sweep.misfits * (shown > 0) / 2
        with np.errstate(divide="ignore", invalid="ignore"):
            logs = np.log(chdtrc(2 * half, 2 * squares))
            far = (
                (half - 1) * np.log(squares)
                - squares
                - gammaln(half)
                - np.log1p((1 - half) / squares)
            )
        return np.where(logs > -600, logs, far), np.full(len(logs), np.nan)

    def _drawn_tails(self, sweep: Sweep) -> tuple[Floats, Floats]:
        """Beyond every draw, the tail is taken to fall as the density does."""
        steps, names = sweep.compiled.steps, self.series.evidence.modelled
        afforded = _SECONDS_TO_DRAW / (5 * sweep.seconds + 2e-3)
        count = self._tail_samples or int(np.clip(afforded, *_DRAWS))
        sweep.afford(5 * count)
        blank = sweep.compiled.scores(unseen := blanked(steps, names))
        absent, below = np.isnan(sweep.compiled.cells.values), np.zeros(steps.rows)
        least = np.full(steps.rows, np.inf)
        for draw in range(count):
            checkpoint()
            drawn = sweep.probed(blank, unseen, stream=stream_of(self._how.seed, draw))[2]
            logs = sweep.probed(np.where(absent, np.nan, drawn), steps)[0]
            below, least = below + (logs <= sweep.scores + TIE), np.minimum(least, logs)
        with np.errstate(divide="ignore", invalid="ignore"):
            tails = np.where(
                below, np.log(below / count), sweep.scores - least - math.log(count + 1)
            )
        # Labels alone have a probability, which is part of its own tail.
        tails = np.where(np.isnan(steps.values).all(0), np.maximum(tails, sweep.scores), tails)
        tails = np.minimum(tails, 0.0)
        return tails, np.sqrt(np.exp(tails) * -np.expm1(tails) / count)

    def _cells_to_blame(self, sweep: Sweep) -> Blame:
        """Each cell is judged by the earlier rows and the rest of its own."""
        steps, places = sweep.compiled.steps, self.series.places
        figures = np.full((4, len(steps.variables), len(places)), np.nan)
        for at, variable in enumerate(steps.variables if self._most else ()):
            if (name := variable.name) in steps.absent or name not in self.series.evidence.modelled:
                continue
            others, rows = blanked(steps, [name]), np.flatnonzero(~steps.missing(name)[places])
            found = sweep.probed(sweep.compiled.scores(others), others, [name], shaped=True)[1]
            values = steps.column(name)[places[rows]]
            judge = _of_a_label if variable.discrete else _of_a_number
            figures[:, at, rows] = values, *judge(found, name, places[rows], values)
        worst = ranking(-np.nan_to_num(figures[2].T, posinf=np.inf))[:, : self._most].T
        value, expected, surprise, spread = (np.take_along_axis(own, worst, 0) for own in figures)
        kept = (
            np.where(surprise > TIE, own, np.nan) for own in (value, expected, surprise, spread)
        )
        return Blame(np.where(surprise > TIE, worst, -1), *kept)

    def _more(self, rows: slice, steps: Ints) -> Arrays:
        tails = self._log_tails[steps] + 0.0
        return {
            "score": 0.0 - self.inferred.logs[steps],
            "tail_probability": np.exp(tails),
            "log_tail_probability": tails,
            "tail_standard_error": self._errors[steps],
            **{name: own[:, rows] for name, own in self._blamed_cells._asdict().items()},
        }

    def _scored(self, part: Part, how: Method) -> Found:
        return self._find(part, how)

    def _blamed(self, found: Found) -> Found:
        return found


def _of_a_label(found: Marginals, name: str, steps: Ints, codes: Ints) -> tuple[Floats, ...]:
    """The likeliest state, the surprise, and the cell's own probability."""
    p = found.probabilities(name, steps)
    own = p[codes, np.arange(len(steps))]
    with np.errstate(divide="ignore", invalid="ignore"):
        return p.argmax(0), np.log(p.max(0)) - np.log(own), own


def _of_a_number(found: Marginals, name: str, steps: Ints, values: Floats) -> tuple[Floats, ...]:
    """The centre of the highest component, the surprise, and the sd."""
    weights, means, variances = found.numbers[name][steps].T
    sds = np.sqrt(np.where(weights > 0, variances, 1.0))
    scores, transform = (
        NormalMixture(weights, means, sds),
        found.shown.layout.by_name[name].transform,
    )
    peaks = np.take_along_axis(means, np.argsort(-weights / sds, 0, kind="stable")[:_PEAKS], 0)
    heights = scores.log_density(peaks)
    best = np.take_along_axis(peaks, heights.argmax(0)[None], 0)[0]
    with np.errstate(invalid="ignore"):
        surprise = (
            heights.max(0)
            - scores.log_density([transform.score(values)[0] if transform else values])[0]
        )
    return (
        transform.value(best) if transform else best,
        surprise,
        found.distribution(name, steps).sd,
    )
