"""The normal priors of a sum's terms, and MacKay's update of their variances."""

from collections.abc import Sequence

import numpy as np
from scipy.linalg import lapack

from engine.arrays import Floats
from engine.cpd.additive.block_diagonal import BlockDiagonal
from engine.cpd.additive.terms import Shapes

_FIRST_VARIANCES = {"straight": 0.1, "states": 0.1, "smooth": 0.05, "rough": 0.01, "spikes": 1e-3}
_FIRST_VARIANCE_OF_A_PAIR = 0.01
_INTERCEPT_SD = 30.0
_LEAST_VARIANCE, _MOST_VARIANCE, _MOST_CHANGE = 1e-12, 1e3, 8.0
_PULL = 0.15
"""The degrees of freedom by which a variance is drawn toward the others of its kind."""
_UNSEEN = 1e-3
"""A direction with a smaller share of a degree of freedom is left out."""


class _TermPrior:
    """Σ variance · covariance over a term's kinds. place: of those variances among all."""

    def __init__(self, shapes: Shapes, first: int) -> None:
        self.covariances = np.array([own.ravel() for own in shapes.covariances.values()])
        self.place = slice(first, first + len(self.covariances))
        self._shape = next(iter(shapes.covariances.values())).shape
        self._only = self._spectrum(np.ones(1)) if len(self.covariances) == 1 else None

    def _spectrum(self, variances: Floats) -> tuple[Floats, Floats]:
        """The covariance's rising eigenvalues that are not zero, and a root with their vectors."""
        covariance = (variances @ self.covariances).reshape(self._shape)
        sizes, vectors, failed = lapack.dsyevd(covariance, lower=True)
        if failed:
            raise np.linalg.LinAlgError("Eigenvalues did not converge")
        first = sizes.searchsorted(1e-13 * sizes[-1], "right")
        return sizes[first:], vectors[:, first:] * np.sqrt(sizes[first:])

    def root(self, variances: Floats, precision: float) -> Floats:
        sizes, root = self._only or self._spectrum(variances[self.place])
        if self._only:
            variance = float(variances[self.place.start])
            sizes, root = sizes * variance, root * variance**0.5
        return root[:, (sizes * precision).searchsorted(_UNSEEN * len(root), "right") :]


class Priors:
    """variances: (V,), one for each kind of covariance of each term."""

    def __init__(self) -> None:
        self._terms, self._kinds = list[_TermPrior](), list[str]()
        self.variances: Floats = np.empty(0)

    def add(self, shapes: Sequence[Shapes]) -> None:
        for own in shapes:
            self._terms.append(_TermPrior(own, len(self._kinds)))
            self._kinds += own.covariances
        new = self._kinds[len(self.variances) :]
        firsts = [_FIRST_VARIANCES.get(kind, _FIRST_VARIANCE_OF_A_PAIR) for kind in new]
        self.variances = np.append(self.variances, firsts)

    def totals(self) -> list[float]:
        """Each term's variance."""
        return [float(self.variances[term.place].sum()) for term in self._terms]

    def root(self, precision: float) -> BlockDiagonal:
        """L, where L Lᵀ is the prior of the intercept and the terms. precision: of all the rows."""
        roots = (term.root(self.variances, precision) for term in self._terms)
        return BlockDiagonal([np.array([[_INTERCEPT_SD]]), *roots])

    def learn(self, spans: Sequence[slice], pulls: Floats, unexplained: Floats) -> float:
        """Moves each variance toward its part's squared size over its degrees of freedom.

        pulls: (O, P), the rows' gradient at the mode. unexplained: (P, P), in the terms' `spans`
        the sum over the outputs of G − G Σ G, with G the rows' curvature and Σ the posterior's
        covariance. Returns the degrees of freedom of all terms.
        """
        if not self._terms:
            return 0.0
        squares, freedoms = np.empty((2, len(self.variances)))
        for term, span in zip(self._terms, spans, strict=True):
            squares[term.place] = term.covariances @ (pulls[:, span].T @ pulls[:, span]).ravel()
            freedoms[term.place] = term.covariances @ unexplained[span, span].ravel()
        squares, freedoms = self.variances**2 * squares, self.variances * freedoms.clip(0)

        logs, kinds = np.log(self.variances), np.unique(self._kinds, return_inverse=True)[1]
        usual = (np.bincount(kinds, logs) / np.bincount(kinds))[kinds]
        wanted = np.log(squares.clip(1e-300)) - np.log(freedoms.clip(1e-300))
        wanted = wanted.clip(logs - np.log(_MOST_CHANGE), logs + np.log(_MOST_CHANGE))
        trust = (freedoms + 0.05) / (freedoms + 0.05 + _PULL)
        moved = np.exp(trust * wanted + (1 - trust) * usual)
        self.variances = moved.clip(_LEAST_VARIANCE, _MOST_VARIANCE)
        return float(freedoms.sum())
