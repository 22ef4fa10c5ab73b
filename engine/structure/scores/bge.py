"""The Bayesian Gaussian equivalent score."""

import math
from collections.abc import Iterator

import numpy as np
from scipy.special import gammaln

from engine.arrays import Flags, Floats, Ints
from engine.cpd.regression.moments import Moments
from engine.kernels.scoring.scatter import regress
from engine.structure.constraints import ParentSet
from engine.structure.scores.base import Score
from engine.structure.scores.moments import Scatter, regress_on_subsets
from engine.structure.scores.sample import ScoredRows

_PRIOR_SCALE = 0.5


class Bge(Score):
    """Log marginal likelihood under a normal-Wishart prior on all n variables.

    The prior is centred on the sample's means with the weight of one row, and has n + 2 degrees
    of freedom. Its scale matrix is diagonal, with t = ½ of each column's variance, so that units
    change no comparison. With R = t I + the sums of products of the standardised columns, a node
    Y of variance v with p parents P scores

        ln Γ((N + p + 3) / 2) − ln Γ((p + 3) / 2) − (N / 2) ln πv − ½ ln(N + 1) + (p + 3/2) ln t
        − ½ ln |R_PP| − ((N + p + 3) / 2) ln(R_YY − R_YP R_PP⁻¹ R_PY).

    A constant column is taken as zeros with v = 1.
    """

    suits = "continuous"

    def __init__(self, sample: ScoredRows, ess: float, penalty: float = 1.0) -> None:
        super().__init__(sample, ess, penalty)
        self._moments = sample.moments

    def local(self, child: int, parents: ParentSet) -> float:
        columns = np.array((*parents, child))
        return float(self._toggled(child, columns, np.arange(len(columns)))[-1])

    def sweep(self, child: int, parents: ParentSet, wanted: Flags) -> Floats:
        return self._toggled(child, np.arange(len(wanted)), np.array((*parents, child)))

    def fill_subsets(self, child: int, wanted: Flags, scores: Floats) -> Iterator[None]:
        if not (rows := self.sample.totals[child]):
            scores[wanted] = 0.0
            return
        columns = np.append(np.delete(np.arange(self._moments.width), child), child)
        scatter, log_variance = self._posterior(child, columns, np.arange(len(columns)))
        residuals, log_determinants = regress_on_subsets(scatter.products, scatter.rounding)
        yield
        sets = np.flatnonzero(wanted)
        sizes = np.bitwise_count(sets).astype(np.int64)
        left = np.maximum(residuals[sets, 0], _PRIOR_SCALE)
        scores[sets] = _scores(rows, sizes, log_determinants[sets, 0], left, log_variance)

    def _posterior(self, child: int, columns: Ints, members: Ints) -> tuple[Scatter, float]:
        """R in place of the sums of products; and ln v."""
        totals, products, squares, rounding = self.sample.scatter(child, [], columns, members)
        varying = squares[0] > rounding[0]
        variances = np.where(varying, squares[0] / totals[0], 1.0)
        scales = varying / np.sqrt(variances)
        products = products * scales[members, None] * scales
        products[0, np.arange(len(members)), members] += _PRIOR_SCALE
        squares = (varying * totals[0] + _PRIOR_SCALE)[None]
        log_scale = 2 * math.log(2) * self._moments.exponents[child] * varying[members[-1]]
        log_variance = math.log(variances[members[-1]]) + log_scale
        # No pivot of R is below t, but for rounding.
        least = np.full(squares.shape, _PRIOR_SCALE / 2)
        return Scatter(totals, products, squares, least), log_variance

    def _toggled(self, child: int, columns: Ints, members: Ints) -> Floats:
        """The score with each of `columns` toggled. `members` are positions among them."""
        if not (rows := self.sample.totals[child]):
            return np.zeros(len(columns))
        (_, products, squares, least), log_variance = self._posterior(child, columns, members)
        found = regress(products, squares, least, members)
        residuals, novelties, pivots = (np.maximum(each[0], _PRIOR_SCALE) for each in found)
        signs = np.ones(len(columns), np.int64)
        signs[members[:-1]], signs[members[-1]] = -1, 0
        log_determinants = np.log(pivots).sum() + signs * np.log(novelties)
        return _scores(rows, len(pivots) + signs, log_determinants, residuals, log_variance)


def bge_of(moments: Moments, standardised: bool = True) -> float:
    """One family's score from its statistics. If not `standardised`, every v is taken to be 1."""
    rows, varying, scatter = float(moments.n[0]), moments.varying[0], moments.scatter[0]
    if not rows:
        return 0.0
    variances = np.where(varying & standardised, scatter.diagonal() / rows, 1.0)
    scales = varying / np.sqrt(variances)
    posterior = scatter * scales[:, None] * scales + _PRIOR_SCALE * np.eye(len(scales))
    given, joint = np.linalg.slogdet(posterior[:-1, :-1])[1], np.linalg.slogdet(posterior)[1]
    residual = np.exp([max(joint - given, math.log(_PRIOR_SCALE))])
    size = np.array([len(scales) - 1])
    return float(_scores(rows, size, np.array([given]), residual, math.log(variances[-1]))[0])


def _scores(
    rows: float, sizes: Ints, log_determinants: Floats, residuals: Floats, log_variance: float
) -> Floats:
    size = np.arange(sizes.max() + 1)
    by_size = (
        gammaln((rows + size + 3) / 2)
        - gammaln((size + 3) / 2)
        - (rows * (math.log(math.pi) + log_variance) + math.log1p(rows)) / 2
        + (size + 1.5) * math.log(_PRIOR_SCALE)
    )
    return by_size[sizes] - (log_determinants + (rows + sizes + 3) * np.log(residuals)) / 2
