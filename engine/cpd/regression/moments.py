"""The statistics of Gaussian families, and least squares on them.

They are kept centred: raw sums of squares lose the variance when the mean is large.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np

from engine.arrays import Flags, Floats, Ints
from engine.cpd.regression.exact_fits import (
    COLLINEAR,
    FLOOR,
    RESOLUTION,
    exact_fits,
    share_of_typical,
    spare_rows,
    stand_in_variance,
)


class Regression(NamedTuple):
    """For each configuration. `exact` means that the residual is nothing but rounding."""

    intercept: Floats
    coefficients: Floats
    residual: Floats
    rank: Ints
    exact: Flags


@dataclass(frozen=True, eq=False)
class Moments:
    """Q configurations of D values, the child last.

    n: (Q,) weights. mean: (Q, D). scatter: (Q, D, D), Σ w (x − mean)(x − mean)ᵀ.
    """

    n: Floats
    mean: Floats
    scatter: Floats

    @classmethod
    def none(cls, configurations: int, width: int) -> Self:
        shape = (configurations, width)
        return cls(np.zeros(configurations), np.zeros(shape), np.zeros((*shape, width)))

    def __add__(self, other: Self) -> Self:
        n = self.n + other.n
        share = other.n / np.where(n > 0, n, 1.0)
        gap = other.mean - self.mean
        between = (self.n * share)[:, None, None] * gap[:, :, None] * gap[:, None, :]
        mean = np.where(self.n[:, None] > 0, self.mean + share[:, None] * gap, other.mean)
        return type(self)(n, mean, self.scatter + other.scatter + between)

    def __mul__(self, weight: float) -> Self:
        return type(self)(self.n * weight, self.mean, self.scatter * weight)

    @cached_property
    def pooled(self) -> Self:
        """All configurations as one."""
        origin = self.mean[self.n.argmax()]
        shift = self.n @ (self.mean - origin) / (self.n.sum() or 1.0)
        gaps = self.mean - origin - shift
        scatter = self.scatter.sum(0) + (gaps.T * self.n) @ gaps
        return type(self)(self.n.sum(keepdims=True), (origin + shift)[None], scatter[None])

    @cached_property
    def varying(self) -> Flags:
        """(Q, D): the values that differ by more than their own rounding."""
        squares = np.einsum("qii->qi", self.scatter)
        return squares > self.n[:, None] * (RESOLUTION * self.mean) ** 2

    def sigma_points(self) -> tuple[Floats, Floats]:
        """2D weighted rows for each configuration that have these moments: (D, 2DQ) and (2DQ,)."""
        width = self.mean.shape[1]
        covariance = self.scatter / np.where(self.n > 0, self.n, 1.0)[:, None, None]
        # The root of the correlations, so that a value in small units is not lost to rounding.
        sd = np.sqrt(np.einsum("qii->qi", covariance))
        scale = np.where(sd > 0, sd, 1.0)
        sizes, directions = np.linalg.eigh(covariance / scale[:, :, None] / scale[:, None, :])
        steps = sd[:, :, None] * directions * np.sqrt(width * np.maximum(sizes, 0))[:, None, :]
        points = self.mean[:, :, None] + np.concatenate([steps, -steps], 2)
        return np.hstack(list(points)), np.repeat(self.n / (2 * width), 2 * width)

    def squared_error(self, intercept: Floats, coefficients: Floats) -> Floats:
        """(Q,): Σ w (y − intercept − coefficients · x)²."""
        signs = np.column_stack([-coefficients, np.ones(len(self.n))])
        bias = (signs * self.mean).sum(1) - intercept
        spread = np.einsum("qi,qij,qj->q", signs, self.scatter, signs)
        return np.maximum(spread, 0) + self.n * bias**2

    @cached_property
    def parent_root(self) -> tuple[Floats, Ints]:
        """(Q, D − 1, D − 1) U, where U Uᵀ is the pseudo-inverse of the parents' scatter; its rank.

        Parents are standardised first, so that their units do not decide what is collinear.
        """
        scatter, varying = self.scatter[:, :-1, :-1], self.varying[:, :-1]
        scale = varying / np.sqrt(np.where(varying, np.einsum("qii->qi", scatter), 1.0))
        sizes, directions = np.linalg.eigh(scatter * scale[:, :, None] * scale[:, None, :])
        kept = sizes > COLLINEAR
        lengths = kept / np.sqrt(np.where(kept, sizes, 1.0))
        return scale[:, :, None] * directions * lengths[:, None, :], kept.sum(1)

    @cached_property
    def regression(self) -> Regression:
        """Least squares; among equal fits, the smallest standardised coefficients."""
        root, rank = self.parent_root
        along = np.einsum("qik,qi->qk", root, self.scatter[:, :-1, -1])
        coefficients = np.einsum("qik,qk->qi", root, along)
        intercept = self.mean[:, -1] - (coefficients * self.mean[:, :-1]).sum(1)
        total = self.scatter[:, -1, -1]
        residual = np.maximum(total - (along**2).sum(1), 0)
        exact = exact_fits(residual, total, self.varying[:, -1], self.spare_rows)
        return Regression(intercept, coefficients, residual, rank, exact)

    @cached_property
    def typical_variance(self) -> float:
        """The pooled residual variance or, if there is none, a scale for the child at all."""
        fit = self.regression
        if not fit.exact.all():
            return float(fit.residual[~fit.exact].sum() / self.n[~fit.exact].sum())
        return self.overall_variance or stand_in_variance(float(self.pooled.mean[0, -1]))

    @property
    def overall_variance(self) -> float:
        """The child's, whatever its parents. Zero if it is constant."""
        whole = self.pooled
        return float(whole.scatter[0, -1, -1] / whole.n[0]) if whole.varying[0, -1] else 0.0

    @property
    def spare_rows(self) -> Floats:
        """(Q,): the rows beyond those that a regression would fit whatever their values."""
        return spare_rows(self.n, self.mean.shape[1] - 1)

    @cached_property
    def variance(self) -> Floats:
        """(Q,): residual / n, or for an exact fit what `exact_fits` assumes."""
        fit = self.regression
        variance = fit.residual / np.where(self.n > 0, self.n, 1.0)
        if not fit.exact.any():
            return variance
        spare = self.spare_rows
        shares = np.where(spare, FLOOR, 1.0) if fit.exact.all() else share_of_typical(spare)
        typical = max(self.typical_variance, FLOOR * self.overall_variance)
        return np.where(fit.exact, shares * typical, variance)
