"""A linear Gaussian's chart.

A configuration's steps move its mean at the parents' means, then its coefficients along the
parents' uncorrelated directions, and last ln sd.
"""

from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property
from typing import TYPE_CHECKING, Any, Self

import numpy as np
from scipy.special import ndtri, stdtrit

from engine.arrays import Floats
from engine.cpd.posterior import margins
from engine.cpd.posterior.chart import Chart
from engine.cpd.posterior.uncertainty import JointShare
from engine.cpd.regression.conjugate import Conjugate
from engine.cpd.regression.moments import Moments

if TYPE_CHECKING:
    from engine.cpd.base import CPD

_NEARLY_EXACT = 1e-3


class GaussianChart(Chart[Moments]):
    @cached_property
    def posterior(self) -> Conjugate:
        parents = [parent.name for parent in self.cpd.continuous_parents]
        return Conjugate.for_intervals(self.cpd.prior or "weak", parents, self.statistics)

    @cached_property
    def _sd_rows(self) -> Floats:
        """(Q,): the rows, real and virtual, behind sd."""
        return 2 * self.posterior.shape + self.posterior.spent

    @cached_property
    def _sd(self) -> Floats:
        """An exact function keeps the fit's floor, or EM would shrink it into rounding noise."""
        whole = self._rows.pooled
        spread = np.sqrt(whole.scatter[0, -1, -1] / whole.n[0]) or np.inf
        floor = np.minimum(self.cpd.sd, _NEARLY_EXACT * spread)
        return np.maximum(np.sqrt(2 * self.posterior.full_scale / self._sd_rows), floor)

    @property
    def _rows(self) -> Moments:
        return self.posterior.rows

    @property
    def shape(self) -> tuple[int, int]:
        return len(self.statistics.n), self.statistics.mean.shape[1] + 1

    @property
    def prior_rows(self) -> Floats:
        return self._rows.n - self.statistics.n

    @cached_property
    def probe(self) -> Floats:
        rows = self._rows
        terms = np.abs(rows.regression.coefficients * rows.mean[:, :-1]).sum(1)
        rounding = np.finfo(np.float64).eps * (np.abs(rows.mean[:, -1]) + terms) / self._sd
        return np.sqrt(rows.n) * np.clip(np.sqrt(rounding), 1e-6, 1e-2)

    def _moves(self, steps: Floats) -> tuple[Floats, Floats, Floats]:
        """Of the intercept, the coefficients and ln sd, for steps of (..., Q, W)."""
        rows, sd = self._rows, self._sd
        slopes = sd[:, None] * np.einsum("qik,...qk->...qi", rows.parent_root[0], steps[..., 1:-1])
        intercept = sd * steps[..., 0] / np.sqrt(rows.n) - (slopes * rows.mean[:, :-1]).sum(-1)
        return intercept, slopes, steps[..., -1] / np.sqrt(2 * self._sd_rows)

    def at(self, steps: Floats) -> "CPD":
        fit, (intercept, slopes, log_sd) = self._rows.regression, self._moves(steps)
        return type(self.cpd)(
            self.cpd.variable,
            self.cpd.parents,
            fit.intercept + intercept,
            fit.coefficients + slopes,
            self._sd * np.exp(log_sd),
        )

    def scores(self, statistics: Sequence[Moments]) -> Floats:
        rows, sd = self._rows, self._sd
        n = np.array([each.n for each in statistics])
        gaps = np.array([each.mean for each in statistics]) - rows.mean
        scatter = np.array([each.scatter for each in statistics])
        signs = np.column_stack([-rows.regression.coefficients, np.ones(len(sd))]) / sd[:, None]
        bias = (gaps * signs).sum(-1)
        # Σ w (value − the centre's mean) · residual / sd, for each parent and then the child.
        products = np.einsum("tqij,qj->tqi", scatter, signs) + (n * bias)[..., None] * gaps
        slopes = np.einsum("qik,tqi->tqk", rows.parent_root[0], products[..., :-1])
        spread = ((products * signs).sum(-1) - n) / np.sqrt(2 * self._sd_rows)
        return np.concatenate(
            [(n * bias / np.sqrt(rows.n))[..., None], slopes, spread[..., None]], -1
        )

    def pull_of(self, earlier: Self) -> Floats:
        own, old, ratio = self._rows, earlier._rows, earlier._sd / self._sd
        root, gaps = own.parent_root[0], (old.mean - own.mean)[:, :-1]
        pull = np.zeros((*self.shape, self.shape[1]))
        pull[:, 0, 0] = np.sqrt(old.n / own.n)
        pull[:, 1:-1, 0] = np.sqrt(old.n)[:, None] * np.einsum("qik,qi->qk", root, gaps)
        pull[:, 1:-1, 1:-1] = (
            root.transpose(0, 2, 1) @ old.scatter[:, :-1, :-1] @ old.parent_root[0]
        )
        pull[:, -1, -1] = ratio * np.sqrt(earlier._sd_rows / self._sd_rows)
        return ratio[:, None, None] * pull

    def _freedom(self, share: JointShare) -> tuple[Floats, Floats]:
        """(Q,) each: the residuals' degrees of freedom, and the rows behind sd over those."""
        rows = self._sd_rows / share.conditional_variances.reshape(self.shape)[:, -1]
        freedom = np.maximum(rows - self.posterior.spent, 1.0)
        return freedom, np.maximum(rows / freedom, 1.0)

    def unbiased(self, share: JointShare) -> "CPD":
        centre: Any = self.centre
        return replace(centre, sd=self._sd * np.sqrt(self._freedom(share)[1]))

    def small_sample_variances(self, share: JointShare, level: float) -> tuple[Floats, Floats]:
        """Together they make one regression's interval that of Student's t."""
        (freedom, bias), tail = self._freedom(share), (1 + max(level, 1e-6)) / 2
        variances = share.conditional_variances.reshape(self.shape).copy()
        variances[:, -1] = 0
        heavier = (stdtrit(freedom, tail) / ndtri(tail)) ** 2 - 1
        return (bias - 1)[:, None] * variances, (bias * heavier)[:, None] * variances

    def intervals(self, share: JointShare) -> Floats:
        own = np.sqrt(np.add(*self.small_sample_variances(share, margins.LEVEL)))
        shared = share.root.T.reshape(share.root.shape[1], *self.shape)
        steps = np.concatenate([shared, own * np.eye(self.shape[1])[:, None]])
        intercept, slopes, log_sd = ((moves**2).sum(0) for moves in self._moves(steps))
        fit, sd = self._rows.regression, self._sd
        centres = np.column_stack([fit.intercept, fit.coefficients])
        terms = margins.of_mean(centres, np.column_stack([intercept, slopes]), margins.LEVEL)
        unbiased = sd * np.sqrt(self._freedom(share)[1])
        spread = margins.of_sd(sd, unbiased, log_sd * sd**2, margins.LEVEL)
        return np.concatenate([terms, spread[:, None]], 1)

    @staticmethod
    def rows_of(statistics: Moments) -> Floats:
        return statistics.n

    @staticmethod
    def thinned(statistics: Moments, shares: Floats) -> Moments:
        scatter = statistics.scatter * shares[:, None, None]
        return Moments(statistics.n * shares, statistics.mean, scatter)

    @staticmethod
    def flattened(statistics: Moments) -> Floats:
        n, scatter = statistics.n, statistics.scatter
        return np.column_stack([n, statistics.mean, scatter.reshape(len(n), -1)]).ravel()

    @staticmethod
    def restored(cpd: Any, flat: Floats) -> Moments:
        rows, width = len(cpd.sd), len(cpd.continuous_parents) + 1
        parts = np.split(flat.reshape(rows, 1 + width + width**2), [1, 1 + width], 1)
        n, mean, scatter = (np.ascontiguousarray(part) for part in parts)
        moments = Moments(n[:, 0], mean, scatter.reshape(rows, width, width))
        if (n < 0).any() or (np.einsum("qii->qi", moments.scatter) < 0).any():
            raise ValueError("a count or a sum of squares is negative")
        return moments
