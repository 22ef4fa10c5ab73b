"""The curve that a response follows among the doses near a value, and how far it strays from it.

Arrays are (n,), of a window's rows. offsets: the doses less the value, scaled to lie within ±1.
responses: the outcomes, less what the covariates explain.
"""

from typing import NamedTuple

import numpy as np
from scipy.special import chdtrc

from engine.arrays import Floats

_GAPS = np.geomspace(1e-4, 1, 9)
"""From an end of the window to the origin of a logarithm. At the largest it is nearly a cubic."""
_FEWEST_DOSES, _FEWEST_ROWS = 6, 60
"""For more than a parabola."""
_PIECES, _CLEAR_MISFIT = 10, 0.001


class LocalCurve(NamedTuple):
    """A polynomial of so many `powers`, and the logarithm of the distance from `origin`, if any."""

    powers: int
    origin: float | None = None

    def terms(self, offsets: Floats) -> Floats:
        """At the value, the first is one and the others are zero."""
        found = np.vander(offsets, self.powers, increasing=True)
        if self.origin is None:
            return found
        return np.column_stack([found, np.log1p(-offsets / self.origin)])


def _coefficients(design: Floats, responses: Floats, weights: Floats) -> Floats:
    weighed = design.T * weights
    return np.asarray(np.linalg.lstsq(weighed @ design, weighed @ responses)[0], np.float64)


def _residuals(design: Floats, responses: Floats, weights: Floats) -> Floats:
    return responses - design @ _coefficients(design, responses, weights)


def best_curve(offsets: Floats, responses: Floats, weights: Floats, doses: int) -> LocalCurve:
    """A parabola, plus the logarithm that fits best. doses: how many distinct ones carry weight.

    So a straight response stays exact, and one that bends sharply toward either end is followed,
    wherever the dose has its zero.
    """
    if doses < _FEWEST_DOSES or len(offsets) < _FEWEST_ROWS:
        return LocalCurve(min(doses, 3))
    origins = np.append(min(offsets.min(), 0) - _GAPS, max(offsets.max(), 0) + _GAPS)
    return min(
        (LocalCurve(3, origin) for origin in origins.tolist()),
        key=lambda curve: weights @ _residuals(curve.terms(offsets), responses, weights) ** 2,
    )


def misfit(
    curve: LocalCurve, offsets: Floats, responses: Floats, weights: Floats, band: Floats
) -> float:
    """How far a broken line departs from the curve: at the value, or if more, as a root mean square
    over the offsets in `band`. Zero unless a robust score test rejects the curve.
    """
    levels = np.arange(1, _PIECES) / _PIECES
    knots = np.unique(np.append(np.quantile(offsets, levels, method="inverted_cdf"), 0))
    design = curve.terms(offsets)

    def hinges(own: Floats) -> Floats:
        return np.maximum(own[:, None] - knots, 0)

    followed = _coefficients(design, hinges(offsets), weights)
    unfollowed = hinges(offsets) - design @ followed
    if abs(unfollowed).max() < 1e-6:
        return 0.0
    residuals = _residuals(design, responses, weights)
    scores = unfollowed * (weights * residuals)[:, None]
    solved, _, freedom, _ = np.linalg.lstsq(scores, np.ones(len(scores)), 1e-6)
    if not freedom or chdtrc(freedom, scores.sum(0) @ solved) > _CLEAR_MISFIT:
        return 0.0
    asked = np.append(0, band)
    gaps = (hinges(asked) - curve.terms(asked) @ followed) @ _coefficients(
        unfollowed, residuals, weights
    )
    gaps -= gaps[1:].mean()  # The band's own mean is in the estimate already.
    return float(max(abs(gaps[0]), np.sqrt((gaps[1:] ** 2).mean())))
