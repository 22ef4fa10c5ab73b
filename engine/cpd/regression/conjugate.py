"""The normal-inverse-gamma prior of a regression, and its posterior.

σ² ~ InverseGamma(a, b) and β | σ² ~ Normal(m, σ² Λ⁻¹). The normal part is the same as virtual
rows, so it is held as `Moments`, and the posterior is their sum with the data's:
a′ = a + n / 2 and b′ = b + (the residual of that sum) / 2.
"""

from dataclasses import dataclass
from typing import Literal, Self

import numpy as np
from pydantic import Field
from scipy.special import gammainccinv, stdtrit

from engine.arrays import Floats
from engine.cpd.documents import Document, Label, Number, Positive
from engine.cpd.regression.moments import Moments

_TAILS = np.array([0.025, 0.975])
_WEAK_ROWS = 0.01
_POOLED_ROWS = 30
_ROWS_TO_STAND_ALONE = 100
_ENOUGH_FREEDOM = 4
"""A configuration with fewer residual degrees of freedom borrows from the others."""


class NormalInverseGamma(Document):
    """σ² ~ InverseGamma(shape, scale); each coefficient ~ Normal(its mean, σ² / precision)."""

    intercept: Number = Field(0.0, description="The intercept's prior mean.")
    coefficients: dict[Label, Number] = Field({}, description="Prior means by parent; else 0.")
    precision: Positive = Field(1.0, description="How many rows the means are worth.")
    shape: Positive = 2.0
    scale: Positive = 1.0


GaussianPrior = NormalInverseGamma | Literal["weak", "pooled"]


@dataclass(frozen=True, eq=False)
class Conjugate:
    """rows: the virtual rows, and after `given` the real ones too. shape: (Q,) a. scale: b.

    spent: the rows that went on coefficients with a flat prior, and so are not in `shape`.
    """

    rows: Moments
    shape: Floats
    scale: Floats | float
    spent: Floats | float = 0.0

    @classmethod
    def of(cls, prior: GaussianPrior, parents: list[str], data: Moments) -> Self:
        if isinstance(prior, NormalInverseGamma):
            slopes = np.array([prior.coefficients.get(parent, 0.0) for parent in parents])
            directions = np.column_stack([np.eye(len(parents)), slopes])
            mean = np.append(np.zeros(len(parents)), prior.intercept)
            n, scatter = prior.precision, prior.precision * directions.T @ directions
            shape, scale = prior.shape, prior.scale
        else:
            # Centred on the data, with coefficients free to move ten times the child's spread.
            whole, shape, scale = data.pooled, 2.0, data.typical_variance
            variances = np.diag(whole.scatter[0]) / (whole.n[0] or 1.0)
            variances = np.where(whole.varying[0], variances, 1.0)
            n, mean = _WEAK_ROWS * scale / max(variances[-1], scale), whole.mean[0]
            scatter = n * np.diag(np.append(variances[:-1], 0.0))
        each = np.ones(len(data.n))
        rows = Moments(n * each, np.outer(each, mean), each[:, None, None] * scatter)
        if prior != "pooled":
            return cls(rows, shape * each, scale)
        # Rows like the average one about its own configuration's mean: the common slopes and sd.
        # Even a large one gets one, since its rows may repeat a few points that a line fits.
        lent = np.maximum(_POOLED_ROWS * (1 - data.n / _ROWS_TO_STAND_ALONE), 1)
        average = data.scatter.sum(0) / (data.n.sum() or 1.0)
        rows = Moments(rows.n, rows.mean, rows.scatter + lent[:, None, None] * average)
        return cls(rows, shape + lent / 2, scale)

    @classmethod
    def for_intervals(cls, prior: GaussianPrior, parents: list[str], data: Moments) -> Self:
        """The posterior. For `weak` it is least squares' own, which gives the classical intervals.

        The `weak` prior serves an estimate, but not its tails: it lets a configuration without
        rows lie ten times the child's spread away, and lends the pooled variance to those that
        need none. Here only thin configurations borrow, and they vary as much as the child does.
        """
        if isinstance(prior, NormalInverseGamma):
            return cls.of(prior, parents, data).given(data)
        fit, whole, others = data.regression, data.pooled, data.n.sum() - data.n
        spent = np.minimum(data.n, fit.rank + 1)
        freedom = data.n - spent
        telling = ~fit.exact & (freedom > 0)
        variance = data.typical_variance
        if freedom[telling].sum() >= 1:
            variance = fit.residual[telling].sum() / freedom[telling].sum()
        lacking = np.maximum(_ENOUGH_FREEDOM - freedom * telling, 0)
        borrowed = np.maximum(np.minimum(2 * lacking, others), 1 - np.minimum(freedom * telling, 1))

        spreads = np.diag(whole.scatter[0]) / (whole.n[0] or 1.0)
        spreads = np.where(whole.varying[0], spreads, 1.0)
        worth = variance / max(spreads[-1], variance)
        collinear = fit.rank < len(parents)
        thin = (collinear | (freedom < _ENOUGH_FREEDOM)) & (others >= 1)
        directions = np.column_stack([np.eye(len(parents)), whole.regression.coefficients[0]])
        scatter = worth * (directions.T * spreads[:-1]) @ directions
        virtual = Moments(
            worth * np.maximum(1 - data.n, 0),
            np.repeat(whole.mean, len(data.n), 0),
            np.where(thin, 1.0, _WEAK_ROWS * collinear)[:, None, None] * scatter,
        )
        return cls(data + virtual, (freedom + borrowed) / 2, borrowed * variance / 2, spent)

    def given(self, data: Moments) -> Self:
        return type(self)(self.rows + data, self.shape + data.n / 2, self.scale)

    @property
    def full_scale(self) -> Floats:
        return self.scale + self.rows.regression.residual / 2

    @property
    def _joint_shape(self) -> Floats:
        return self.shape + 1 + self.rows.mean.shape[1] / 2

    @property
    def modal_variance(self) -> Floats:
        return self.full_scale / self._joint_shape

    @property
    def mean_variance(self) -> Floats:
        """The mode stands in where the mean does not exist."""
        exists = self.shape > 1
        mean = self.full_scale / np.where(exists, self.shape - 1, 1.0)
        return np.where(exists, mean, self.modal_variance)

    def log_density(self, intercept: Floats, coefficients: Floats, sd: Floats) -> float:
        """Up to a constant."""
        penalty = self.scale + self.rows.squared_error(intercept, coefficients) / 2
        return float(-(2 * self._joint_shape * np.log(sd) + penalty / sd**2).sum())

    def intervals(self) -> Floats:
        """(Q, coefficients + 2, 2): 95% for the intercept, the coefficients and sd.

        The first two are Student's t with 2a degrees of freedom.
        """
        fit, (root, _) = self.rows.regression, self.rows.parent_root
        leverage = (np.einsum("qi,qik->qk", self.rows.mean[:, :-1], root) ** 2).sum(1)
        variances = np.column_stack([1 / self.rows.n + leverage, (root**2).sum(2)])
        errors = np.sqrt(variances) * np.sqrt(self.full_scale / self.shape)[:, None]
        t = stdtrit(2 * self.shape[:, None], _TAILS)
        centres = np.column_stack([fit.intercept, fit.coefficients])
        gammas = np.maximum(gammainccinv(self.shape[:, None], _TAILS), 1e-150)
        sd = np.sqrt(self.full_scale[:, None] / gammas)
        slopes = centres[:, :, None] + errors[:, :, None] * t[:, None, :]
        return np.concatenate([slopes, sd[:, None, :]], axis=1)

    def draw(self, rng: np.random.Generator) -> tuple[Floats, Floats, Floats]:
        """An intercept (Q,), coefficients (Q, D − 1) and sd (Q,)."""
        fit, (root, _) = self.rows.regression, self.rows.parent_root
        sd = np.sqrt(self.full_scale / np.maximum(rng.gamma(self.shape), 1e-150))
        noise = np.einsum("qik,qk->qi", root, rng.normal(size=fit.coefficients.shape))
        coefficients = fit.coefficients + sd[:, None] * noise
        centre = self.rows.mean[:, -1] + sd * rng.normal(size=len(sd)) / np.sqrt(self.rows.n)
        return centre - (coefficients * self.rows.mean[:, :-1]).sum(1), coefficients, sd
