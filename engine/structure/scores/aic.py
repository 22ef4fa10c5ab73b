"""Akaike's information criterion."""

from engine.structure.scores.penalised import PenalisedLikelihood


class Aic(PenalisedLikelihood):
    """Maximised log-likelihood − parameters."""

    def price(self, rows: float) -> float:
        return 1.0
