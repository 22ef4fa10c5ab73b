"""An effect by augmented inverse-probability weighting, on cross-fitted additive models.

Each arm's mean is that of μ(Z) + w (Y − μ(Z)), for a regression μ and weights w from the chance of
the treatment. Its bias is the product of their two errors, and its variance that of these terms.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.stats import norm

from engine.arrays import Flags, Floats
from engine.causal.contrast import Contrast
from engine.causal.data_based import nuisance
from engine.cpd.additive.cpd import Additive
from engine.data import Batch
from engine.errors import InvalidInput, counted, quoted
from engine.variables import Variable

LEAST_CHANCE = 0.01
"""A smaller propensity counts as this, so that no row stands for over a hundred others."""
_FEWEST_ROWS, _FOLDS_OF_CHANCES = 10, 3
_BANDWIDTH, _POINTS = 0.7, 9


@dataclass(frozen=True, eq=False)
class Estimate:
    """means: (2,), of the control and the treated. influence: (N,), each row's on their difference.

    chances: (2, N), of each value, or for a number its density there over that in the population.
    arm_weights: (2, N), of the rows' outcomes. population: (N,), whom the effect is about.
    """

    means: Floats
    influence: Floats
    chances: Floats
    arm_weights: Floats
    population: Floats
    arms: Flags


def doubly_robust(
    rows: Batch, contrast: Contrast, adjustment: Sequence[str], seed: int
) -> Estimate:
    """rows: all show the treatment. One that lacks the outcome is in neither arm, which is right if
    the treatment and the covariates tell all that its being missing says."""
    inputs, outcomes = nuisance.covariates_of(rows, adjustment), contrast.outcomes(rows)
    of_kind = _of_a_label if contrast.treatment.discrete else _of_a_number
    means, chances, weights, population, arms = of_kind(rows, contrast, inputs, outcomes, seed)
    if bounds := contrast.outcome_bounds:
        means = means.clip(*bounds)
    shares = rows.row_weights / rows.total_weight
    population = population / (shares @ population)
    weights = weights / (weights @ shares)[:, None]
    residuals = np.nan_to_num(outcomes - (means[:2] if len(means) == 2 else means[2]))
    corrections = (weights * residuals) @ shares
    found = (means[:2] * population) @ shares + corrections
    terms = population * (means[:2] + (corrections - found)[:, None])
    terms += weights * (residuals - corrections[:, None])
    return Estimate(found, terms[1] - terms[0], chances, weights, population, arms)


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
) -> tuple[Floats, Floats, Floats, Floats, Flags]:
    took = rows.column(contrast.treatment.name) == np.array(contrast.values)[:, None]
    _require_rows(contrast, arms := took & ~np.isnan(outcomes))
    kinds, classes = np.unique(np.select([*arms, took[1]], [0, 1, 2], 3), return_inverse=True)
    parts = list(nuisance.folds(classes, seed, _FOLDS_OF_CHANCES))
    chances = nuisance.cross_fitted(
        inputs, classes, len(kinds), parts, lambda cpd, own: np.exp(cpd.log_probabilities(own)).T
    )
    means = np.array([nuisance.arm_means(inputs, outcomes, arm, parts) for arm in arms])
    weights = arms / np.maximum(chances[:2], LEAST_CHANCE)
    means = nuisance.stacked(means, outcomes, weights * rows.row_weights, parts)
    if not contrast.on_treated:
        return means, chances[:2], weights, np.ones(rows.rows), arms
    treated = chances[np.isin(kinds, (1, 2))].sum(0)
    weights[1] = arms[1] / np.maximum(chances[1] / treated, LEAST_CHANCE)
    weights[0] *= treated
    return means, chances[:2], weights, took[1] * 1.0, arms


def _of_a_number(
    rows: Batch, contrast: Contrast, inputs: Batch, outcomes: Floats, seed: int
) -> tuple[Floats, Floats, Floats, Floats, Flags]:
    """No row has a value exactly, so the response is averaged over a narrow window around each
    (Kennedy and others, 2017). A third row of means is at each row's own dose."""
    doses, shown = rows.column(contrast.treatment.name) * 1.0, ~np.isnan(outcomes)
    shares, values = rows.row_weights / rows.total_weight, np.array(contrast.values)[:, None]
    width = _BANDWIDTH * np.sqrt(shares @ (doses - shares @ doses) ** 2) * rows.total_weight**-0.2
    _require_rows(contrast, arms := shown & (abs(doses - values) < 2 * width))
    parts, dose = list(nuisance.folds(shown * 1, seed)), Variable(contrast.treatment.name)

    def responses(cpd: Additive, own: Batch) -> Floats:
        near = values + width * norm.ppf((np.arange(_POINTS) + 0.5) / _POINTS)
        worlds = (nuisance.beside(own, dose, np.full(own.rows, v)) for v in near.flat)
        found = np.reshape([cpd.normal_scores(world)[0] for world in worlds], (2, _POINTS, -1))
        return np.vstack([found.mean(1), cpd.normal_scores(own)[0]])

    means = nuisance.cross_fitted(
        nuisance.beside(inputs, dose, doses), outcomes, 0, parts, responses, shown
    )
    centres, sds = nuisance.cross_fitted(
        inputs, doses, 0, parts, lambda cpd, own: np.array(cpd.normal_scores(own))
    )
    windows = norm.pdf(values, centres, np.hypot(sds, width))
    chances = windows / np.maximum(windows @ shares, 1e-300)[:, None]
    if not shown.all():
        chances *= nuisance.cross_fitted(
            nuisance.beside(inputs, dose, doses), shown * 1, 2, parts,
            lambda cpd, own: np.exp(cpd.log_probabilities(own))[:, 1],
        )  # fmt: skip
    weights = shown * norm.pdf(doses, values, width) / np.maximum(chances, 2 * LEAST_CHANCE)
    return means, chances, weights, np.ones(rows.rows), arms
