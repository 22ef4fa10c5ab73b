"""An effect by augmented inverse-probability weighting, on cross-fitted additive models.

Each arm's mean is that of μ(Z) + w (Y − μ(Z)), for a regression μ and weights w from the chance of
the treatment. Its bias is the product of their two errors, and its variance that of these terms.
"""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

import numpy as np

from engine.arrays import Flags, Floats
from engine.causal.contrast import Contrast
from engine.causal.data_based import nuisance
from engine.causal.data_based.bands import around, balanced, band_of
from engine.cpd.additive.cpd import Additive
from engine.data import Batch
from engine.errors import InvalidInput, counted, quoted
from engine.variables import Variable

LEAST_CHANCE = 0.01
"""A smaller propensity counts as this, so that no row stands for over a hundred others."""
_FEWEST_ROWS, _FOLDS_OF_CHANCES = 10, 3


@dataclass(frozen=True, eq=False)
class EffectEstimate:
    """An estimate of two potential outcomes' means, with what its diagnostics need.

    means: (2,), of the control and the treated. influence: (N,), each row's on their difference.

    chances: (2, N), of each value, or for a number of its band, over that in the population.
    arm_weights: (2, N), of the rows' outcomes. population: (N,), whom the effect is about.
    misfits: of each value's `Band`. The influence does not count them.
    """

    means: Floats
    influence: Floats
    chances: Floats
    arm_weights: Floats
    population: Floats
    arms: Flags
    misfits: Sequence[float]


class _Fits(NamedTuple):
    """As in `EffectEstimate`, but `means` are each row's. carrying: (2, N), as in `Band`."""

    means: Floats
    chances: Floats
    arm_weights: Floats
    population: Floats
    arms: Flags
    carrying: Floats | float = 0.0
    misfits: Sequence[float] = (0.0, 0.0)


def doubly_robust(
    rows: Batch, contrast: Contrast, adjustment: Sequence[str], seed: int
) -> EffectEstimate:
    """Estimate the contrast from `rows`, adjusting for the columns in `adjustment`.

    rows: all show the treatment. One that lacks the outcome is in neither arm, which is right if
    the treatment and the covariates tell all that its being missing says.
    """
    inputs, outcomes = nuisance.covariates_of(rows, adjustment), contrast.outcomes(rows)
    of_kind = _of_a_label if contrast.treatment.discrete else _of_a_number
    fits = of_kind(rows, contrast, inputs, outcomes, seed)
    means, chances, weights, population, arms, carrying, misfits = fits
    if bounds := contrast.outcome_bounds:
        means = means.clip(*bounds)
    shares = rows.row_weights / rows.total_weight
    population = population / (shares @ population)
    weights = weights / (weights @ shares)[:, None]
    residuals = np.nan_to_num(outcomes - (means[:2] if len(means) == 2 else means[2]))
    corrections = ((weights + carrying) * residuals) @ shares
    found = (means[:2] * population) @ shares + corrections
    terms = population * (means[:2] + (corrections - found)[:, None])
    terms += (weights + carrying) * (residuals - corrections[:, None])
    return EffectEstimate(found, terms[1] - terms[0], chances, weights, population, arms, misfits)


def _require_rows(contrast: Contrast, arms: Flags) -> None:
    for value, count in zip(contrast.values, arms.sum(1).tolist(), strict=True):
        if count < _FEWEST_ROWS:
            x = contrast.treatment
            shown = f"at {quoted(x.states[int(value)])}" if x.discrete else f"near {value:g}"
            message = (
                f"Only {counted(count, 'row')} show {quoted(contrast.outcome.name)} with "
                f"{quoted(x.name)} {shown}. An estimate from rows needs {_FEWEST_ROWS}."
            )
            raise InvalidInput("too_few_rows", message, node=x.name, option="values")


def _of_a_label(
    rows: Batch, contrast: Contrast, inputs: Batch, outcomes: Floats, seed: int
) -> _Fits:
    took = rows.column(contrast.treatment.name) == np.array(contrast.values)[:, None]
    _require_rows(contrast, arms := took & ~np.isnan(outcomes))
    kinds, classes = np.unique(np.select([*arms, took[1]], [0, 1, 2], 3), return_inverse=True)
    parts = list(nuisance.folds(classes, seed, _FOLDS_OF_CHANCES))
    chances = nuisance.cross_fitted(inputs, classes, len(kinds), parts, _chances)
    means = nuisance.arm_means(inputs, outcomes, arms, parts)
    weights = arms / np.maximum(chances[:2], LEAST_CHANCE)
    means = nuisance.stacked(means, outcomes, weights * rows.row_weights, parts)
    if not contrast.on_treated:
        return _Fits(means, chances[:2], weights, np.ones(rows.rows), arms)
    treated = chances[np.isin(kinds, (1, 2))].sum(0)
    weights[1] = arms[1] / np.maximum(chances[1] / treated, LEAST_CHANCE)
    weights[0] *= treated
    return _Fits(means, chances[:2], weights, took[1] * 1.0, arms)


def _of_a_number(
    rows: Batch, contrast: Contrast, inputs: Batch, outcomes: Floats, seed: int
) -> _Fits:
    """Each arm is a narrow band of doses. A third row of means is at each row's own dose."""
    doses, shown = rows.column(contrast.treatment.name) * 1.0, ~np.isnan(outcomes)
    apart = abs(contrast.values[1] - contrast.values[0])
    near = np.array([around(doses, value, 0.499 * apart) for value in contrast.values]) & shown
    _require_rows(contrast, arms := near[:, 0])
    shares = rows.row_weights / rows.total_weight
    classes, dose = np.select([*arms], [0, 1], 2), Variable(contrast.treatment.name)
    parts, dosed = list(nuisance.folds(classes, seed)), nuisance.beside(inputs, dose, doses)
    fits = [nuisance.fitted(dosed, outcomes, 0, ~own & shown).cpd for own in parts]

    def at(cpd: Additive, own: Batch, values: Iterable[float]) -> Floats:
        given = (nuisance.beside(own, dose, np.full(own.rows, value)) for value in values)
        return np.array([cpd.normal_scores(each)[0] for each in given])

    at_values = nuisance.held_out(fits, dosed, parts, partial(at, values=contrast.values))
    bands = [
        band_of(doses, outcomes - predicted, shares, value, *own)
        for predicted, value, own in zip(at_values, contrast.values, near, strict=True)
    ]

    def responses(cpd: Additive, own: Batch) -> Floats:
        found = (band.blend @ at(cpd, own, band.points) for band in bands)
        return np.vstack([*found, cpd.normal_scores(own)[0]])

    means = nuisance.held_out(fits, dosed, parts, responses)
    chances = nuisance.cross_fitted(inputs, classes, classes.max() + 1, parts, _chances)[:2]
    chances /= np.average(arms, 1, rows.row_weights)[:, None]
    weights = arms / np.maximum(chances, 2 * LEAST_CHANCE)
    carrying = [balanced(*own, shares) for own in zip(bands, weights, means[:2], strict=True)]
    misfits = [band.misfit for band in bands]
    return _Fits(means, chances, weights, np.ones(rows.rows), arms, np.array(carrying), misfits)


def _chances(cpd: Additive, rows: Batch) -> Floats:
    return np.exp(cpd.log_probabilities(rows)).T
