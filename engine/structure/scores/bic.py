"""The Bayesian information criterion."""

import math

from engine.structure.scores.penalised import PenalisedLikelihood


class Bic(PenalisedLikelihood):
    """Maximised log-likelihood − (parameters / 2) ln N."""

    def price(self, rows: float) -> float:
        # Weights that sum to less than one must not turn the price into a reward.
        return math.log(max(rows, 1.0)) / 2
