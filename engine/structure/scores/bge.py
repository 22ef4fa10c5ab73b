"""The Bayesian Gaussian equivalent score."""

import math
from collections.abc import Iterator

import numpy as np
from scipy.special import gammaln

from engine.arrays import Flags, Floats, Ints
from engine.kernels.scoring.scatter import regress
from engine.structure.constraints import ParentSet
from engine.structure.scores.base import Score
from engine.structure.scores.moments import ColumnMoments, Scatter, regress_on_subsets
from engine.structure.scores.sample import ScoredRows

_PRIOR_SCALE = 0.5


class Bge(Score):
    """Log marginal likelihood under a normal-Wishart prior on all n variables.

    The prior is centred on the sample's means with the weight of one row, and has n + 2 degrees
    of freedom and the scale matrix t I, t = ½. With R = t I + the centred sums of products,
    a node Y with p parents P scores

        ln Γ((N + p + 3) / 2) − ln Γ((p + 3) / 2) − (N / 2) ln π − ½ ln(N + 1) + (p + 3/2) ln t
        − ½ ln |R_PP| − ((N + p + 3) / 2) ln(R_YY − R_YP R_PP⁻¹ R_PY).
    """

    suits = "continuous"

    def __init__(self, sample: ScoredRows, ess: float) -> None:
        super().__init__(sample, ess)
        self._moments = ColumnMoments(sample)
        self._ridges = np.ldexp(_PRIOR_SCALE, -2 * self._moments.exponents)
        self._log_scales = 2 * math.log(2) * self._moments.exponents

    def local(self, child: int, parents: ParentSet) -> float:
        columns = np.array((*parents, child))
        return float(self._toggled(child, columns, np.arange(len(columns)))[-1])

    def sweep(self, child: int, parents: ParentSet, wanted: Flags) -> Floats:
        return self._toggled(child, np.arange(len(wanted)), np.array((*parents, child)))

    def fill_subsets(self, child: int, wanted: Flags, scores: Floats) -> Iterator[None]:
        if not self.sample.totals[child]:
            scores[wanted] = 0.0
            return
        columns = np.append(np.delete(np.arange(self._moments.width), child), child)
        scatter = self._posterior(child, columns, np.arange(len(columns)))
        residuals, log_determinants = regress_on_subsets(scatter.products, scatter.floors)
        yield
        sets = np.flatnonzero(wanted)
        log_determinant = log_determinants[sets, 0]
        for bit in np.flatnonzero(self._log_scales[columns[:-1]]):
            log_determinant += (sets >> bit & 1) * self._log_scales[columns[bit]]
        residual = np.maximum(residuals[sets, 0], scatter.floors[0, -1])
        sizes = np.bitwise_count(sets).astype(np.int64)
        scores[sets] = self._scores(child, sizes, log_determinant, residual)

    def _posterior(self, child: int, columns: Ints, members: Ints) -> Scatter:
        """R in place of the sums of products."""
        totals, products, squares, floors = self._moments.scatter(child, [], columns, members)
        ridges = self._ridges[columns]
        products[0, np.arange(len(members)), members] += ridges[members]
        return Scatter(totals, products, squares + ridges, floors)

    def _toggled(self, child: int, columns: Ints, members: Ints) -> Floats:
        """The score with each of `columns` toggled. `members` are positions among them."""
        if not self.sample.totals[child]:
            return np.zeros(len(columns))
        _, products, squares, floors = self._posterior(child, columns, members)
        residuals, novelties, pivots = regress(products, squares, floors, members)
        floor, log_scales, parents = floors[0], self._log_scales[columns], members[:-1]
        signs = np.ones(len(columns), np.int64)
        signs[parents], signs[members[-1]] = -1, 0
        own = (np.log(np.maximum(pivots[0], floor[parents])) + log_scales[parents]).sum()
        log_determinants = own + signs * (np.log(np.maximum(novelties[0], floor)) + log_scales)
        residual = np.maximum(residuals[0], floor[members[-1]])
        return self._scores(child, len(parents) + signs, log_determinants, residual)

    def _scores(
        self, child: int, sizes: Ints, log_determinants: Floats, residuals: Floats
    ) -> Floats:
        rows = self.sample.totals[child]
        size = np.arange(sizes.max() + 1)
        by_size = (
            gammaln((rows + size + 3) / 2)
            - gammaln((size + 3) / 2)
            - (rows * math.log(math.pi) + math.log1p(rows)) / 2
            + (size + 1.5) * math.log(_PRIOR_SCALE)
        )
        log_residuals = np.log(residuals) + self._log_scales[child]
        return by_size[sizes] - (log_determinants + (rows + sizes + 3) * log_residuals) / 2
