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
from engine.cpd.moments import Moments

_TAILS = np.array([0.025, 0.975])
_WEAK_ROWS = 0.01


class NormalInverseGamma(Document):
    """σ² ~ InverseGamma(shape, scale); each coefficient ~ Normal(its mean, σ² / precision)."""

    intercept: Number = Field(0.0, description="The intercept's prior mean.")
    coefficients: dict[Label, Number] = Field({}, description="Prior means by parent; else 0.")
    precision: Positive = Field(1.0, description="How many rows the means are worth.")
    shape: Positive = 2.0
    scale: Positive = 1.0


GaussianPrior = NormalInverseGamma | Literal["weak"]


@dataclass(frozen=True, eq=False)
class Conjugate:
    """rows: the virtual rows, and after `given` the real ones too. shape: (Q,) a. scale: b."""

    rows: Moments
    shape: Floats
    scale: float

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
        return cls(rows, shape * each, scale)

    def given(self, data: Moments) -> Self:
        return type(self)(self.rows + data, self.shape + data.n / 2, self.scale)

    @property
    def _full_scale(self) -> Floats:
        return self.scale + self.rows.regression.residual / 2

    @property
    def _joint_shape(self) -> Floats:
        return self.shape + 1 + self.rows.mean.shape[1] / 2

    @property
    def modal_variance(self) -> Floats:
        return self._full_scale / self._joint_shape

    @property
    def mean_variance(self) -> Floats:
        """The mode stands in where the mean does not exist."""
        exists = self.shape > 1
        mean = self._full_scale / np.where(exists, self.shape - 1, 1.0)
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
        errors = np.sqrt(variances * (self._full_scale / self.shape)[:, None])
        t = stdtrit(2 * self.shape[:, None], _TAILS)
        centres = np.column_stack([fit.intercept, fit.coefficients])
        gammas = np.maximum(gammainccinv(self.shape[:, None], _TAILS), 1e-150)
        sd = np.sqrt(self._full_scale[:, None] / gammas)
        slopes = centres[:, :, None] + errors[:, :, None] * t[:, None, :]
        return np.concatenate([slopes, sd[:, None, :]], axis=1)

    def draw(self, rng: np.random.Generator) -> tuple[Floats, Floats, Floats]:
        """An intercept (Q,), coefficients (Q, D − 1) and sd (Q,)."""
        fit, (root, _) = self.rows.regression, self.rows.parent_root
        sd = np.sqrt(self._full_scale / np.maximum(rng.gamma(self.shape), 1e-150))
        noise = np.einsum("qik,qk->qi", root, rng.normal(size=fit.coefficients.shape))
        coefficients = fit.coefficients + sd[:, None] * noise
        centre = self.rows.mean[:, -1] + sd * rng.normal(size=len(sd)) / np.sqrt(self.rows.n)
        return centre - (coefficients * self.rows.mean[:, :-1]).sum(1), coefficients, sd
