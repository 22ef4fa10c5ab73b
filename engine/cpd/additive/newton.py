"""Newton's equations for one sum: (I + Lᵀ G L) z = Lᵀ b.

L Lᵀ is the prior of its values L z, and G the rows' curvature in them.
"""

import numpy as np
from scipy.linalg import lapack

from engine.arrays import Flags, Floats
from engine.cpd.additive.block_diagonal import BlockDiagonal
from engine.cpd.additive.curvature import Curvature

_WEAK = 0.02
"""The rows' curvature along a direction, over the prior's, below which it may be left out."""
_FEWEST_WEAK = 80
"""For fewer, the iterations cost more than the smaller factor saves."""
_ITERATIONS = 3
_ROWS_SOLVED_AT_ONCE = 64


class Equations:
    """cholesky: of I + Lᵀ G L, among the directions that are factored.

    thinned: directions that the rows barely see may be left out of that factor, whose cost is
    cubic. Conjugate gradients then solve for them, and they explain nothing in `add_unexplained`.
    """

    def __init__(self, root: BlockDiagonal, curvature: Curvature, thinned: bool = False) -> None:
        self._root, self._curvature, self._strong = root, curvature, None
        if thinned and root.shape[1] > 2 * _FEWEST_WEAK:
            weak = root.diagonal_of(curvature.within) < _WEAK
            weak[0] = False
            if weak.sum() >= _FEWEST_WEAK:
                self._strong = ~weak
        self._weighed = curvature.weighed(root, self._strong)
        precision = root.lower_product(self._strong, self._weighed)
        diagonal = precision.reshape(-1)[:: len(precision) + 1]
        diagonal += 1 + 1e-14 * diagonal.max()
        self.cholesky = np.linalg.cholesky(precision).astype(np.float64, copy=False)

    def solve(self, right: Floats, near: Floats) -> Floats:
        """z, for b = `right`. Iterations start from `near`, so they are exact at the mode."""
        right = self._root.transposed_times(right)
        if self._strong is None:
            return self._by_factor(right)
        return self._by_conjugate_gradients(right, near, self._strong)

    def _by_factor(self, right: Floats) -> Floats:
        return lapack.dpotrs(self.cholesky.T, right)[0]

    def _by_conjugate_gradients(self, right: Floats, found: Floats, strong: Flags) -> Floats:
        def times(z: Floats) -> Floats:
            return z + self._root.transposed_times(self._curvature.times(self._root.times(z)))

        residual, direction, before = right - times(found), np.zeros(len(found)), 1.0
        for _ in range(_ITERATIONS):
            guess = residual.copy()
            guess[strong] = self._by_factor(residual[strong])
            if not (size := float(residual @ guess)) > 0:
                break
            direction, before = guess + size / before * direction, size
            length = size / (direction @ (moved := times(direction)))
            found, residual = found + length * direction, residual - length * moved
        return found

    def add_unexplained(self, out: Floats) -> None:
        """Adds G − G Σ G, with Σ the posterior's covariance, within the prior's blocks."""
        known = _forward_substituted(self.cholesky, self._weighed)
        within = self._curvature.within
        for span, _, _ in self._root.panels:
            out[span, span] += within[span, span] - known[:, span].T @ known[:, span]


def _forward_substituted(lower: Floats, right: Floats) -> Floats:
    """lower⁻¹ right. Most of the work is in products, which unlike scipy's solvers free the GIL."""
    found = np.empty(right.shape)
    for start in range(0, len(lower), _ROWS_SOLVED_AT_ONCE):
        own = slice(start, start + _ROWS_SOLVED_AT_ONCE)
        left = right[own] - lower[own, :start] @ found[:start] if start else right[own]
        np.matmul(lapack.dtrtri(lower[own, own], lower=True)[0], left, out=found[own])
    return found
