"""Fits sums whose terms have normal priors, and learns how strong each prior is.

Newton's method finds the mode of the values. Between its steps each variance moves toward the one
that makes the rows likeliest under Laplace's approximation, by MacKay's update: the squared size
of that part of a term, over its degrees of freedom.
"""

from collections.abc import Iterator, Sequence

import numpy as np
from scipy.linalg import solve_triangular

from engine.arrays import Floats
from engine.cost import checkpoint
from engine.cpd.additive.curvature import Curvature, Curvatures, DenseCurvature
from engine.cpd.additive.design import Design, Pieces, Sums
from engine.cpd.additive.likelihoods import Likelihood, Normal, OfOneSum
from engine.cpd.additive.newton import Equations
from engine.cpd.additive.priors import Priors
from engine.cpd.additive.terms import Shapes
from engine.data import Batch
from engine.kernels.families import sparse_rows

_NEGLIGIBLE_CURVATURE = 0.1
"""Of the mean. Among many classes most rows are sure not to be of one, and barely bend its sum."""


class Smoother:
    """values: (O, P), at the mode. root: L, where L Lᵀ is the prior. at: (O, N), the rows' sums."""

    def __init__(self, shapes: Sequence[Shapes], batch: Batch, likelihood: Likelihood) -> None:
        self.shapes, self.priors = list[Shapes](), Priors()
        self.values, self.freedom = np.zeros((likelihood.outputs, 1)), 1.0
        self.use(batch, likelihood)
        self.add(shapes)

    def use(self, batch: Batch, likelihood: Likelihood) -> None:
        """Other rows, with the terms and variances found so far."""
        self._batch, self.likelihood, self._weights = batch, likelihood, batch.row_weights
        self._lay_out()

    def add(self, shapes: Sequence[Shapes]) -> None:
        self.shapes += shapes
        self.priors.add(shapes)
        self._lay_out()

    def _lay_out(self) -> None:
        self.design = design = Design([own.term for own in self.shapes])
        self.values = np.pad(self.values, ((0, 0), (0, design.columns - self.values.shape[1])))
        self._pieces = Pieces(design, self._batch)
        self._curvatures, self._fixed_curvature = Curvatures(self._pieces), np.empty(0)
        self._directions = [0] * len(self.values)
        self.at = self._times(self.values)

    def _times(self, values: Floats) -> Floats:
        return np.hstack([rows.times(values) for _, rows in self._pieces])

    @property
    def sums(self) -> Sums:
        return Sums(self.design, self.values.copy())

    @property
    def slopes(self) -> Floats:
        """(O, N)."""
        return self.likelihood.slopes(self.at)

    def whitened(self, values: Floats) -> Floats:
        """(Q,): the nearest that the priors allow to (P,) values, in their standard units."""
        return self.root.transposed_times(values) / self.root.column_squares

    def _curvature(self, weights: Floats, output: int, spare: Floats | None) -> Curvature:
        """spare: zeros that a `RowCurvature` may work in, until the next one does."""
        normal = self.likelihood if isinstance(self.likelihood, Normal) else None
        if normal and self._fixed_curvature.size:
            return DenseCurvature(self._fixed_curvature / normal.scale)
        if spare is not None and not normal:
            directions = self._directions[output] or self.root.shape[1]
            return self._curvatures.cheapest(weights, directions, spare)
        found = self._curvatures.dense(weights)
        self._fixed_curvature = found.within * normal.scale if normal else np.empty(0)
        return found

    def _quadratic(
        self, likelihood: OfOneSum, output: int, spare: Floats | None = None
    ) -> tuple[Curvature, Floats]:
        """G and b of the rows' log-likelihood near the present values: bᵀ v − vᵀ G v / 2."""
        slopes, curvatures = likelihood.derivatives(self.at[output])
        if self.likelihood.outputs > 1:
            # The slopes stay exact, and so does the mode.
            mean = self._weights @ curvatures / self._weights.sum()
            curvatures = curvatures * (curvatures > _NEGLIGIBLE_CURVATURE * mean)
        working = self._weights * (slopes + curvatures * self.at[output])
        curvature = self._curvature(self._weights * curvatures, output, spare)
        right = np.zeros(self.design.columns)
        for span, rows in self._pieces:
            sparse_rows.add_sums(*rows, working[span], right)
        return curvature, right

    def _choleskys(self) -> Iterator[Floats]:
        """For each output, that of the posterior's precision in the whitened values."""
        for output, alone in enumerate(self.likelihood.in_turn(self.at)):
            yield Equations(self.root, self._quadratic(alone, output)[0]).cholesky

    def _move(self, likelihood: OfOneSum, output: int, before: Floats, whitened: Floats) -> None:
        """As far from `before` toward Newton's point as raises the posterior."""
        first, last = ends = np.array([self.root.times(before), self.root.times(whitened)])
        start, end = self._times(ends)

        def posterior(share: float) -> float:
            self.at[output] = start + share * (end - start)
            own = before + share * (whitened - before)
            return float(self._weights @ likelihood.logs(self.at[output]) - own @ own / 2)

        share, floor = 1.0, posterior(0.0)
        while not posterior(share) >= floor - 1e-9 * abs(floor) and share > 1e-3:
            share /= 2
        self.values[output] = first + share * (last - first)

    def step(self, learning: bool = True) -> None:
        """One of Newton's steps for each output in turn. learning: the variances too."""
        likelihood, weights = self.likelihood, self._weights
        curvatures = next(likelihood.in_turn(self.at)).derivatives(self.at[0])[1]
        self.root = self.priors.root(float(max(weights @ curvatures, weights.sum() / 4)))
        pulls = np.empty(self.values.shape)
        unexplained, spare = np.zeros((2, self.design.columns, self.design.columns))
        for output, alone in enumerate(likelihood.in_turn(self.at)):
            checkpoint()
            curvature, right = self._quadratic(alone, output, spare)
            equations = Equations(self.root, curvature, thinned=likelihood.outputs > 1)
            self._directions[output] = len(equations.cholesky)
            before = self.whitened(self.values[output])
            self._move(alone, output, before, newton := equations.solve(right, before))
            if learning:
                pulls[output] = right - curvature.times(self.root.times(newton))
                equations.add_unexplained(unexplained)
        if likelihood.symmetric:
            self.values -= self.values.mean(0)
            self.at -= self.at.mean(0)
        if learning:
            self.freedom = 1 + self.priors.learn(self.design.spans, pulls, unexplained)
        likelihood.refit(self.at, weights, self.freedom)

    def run(self, learning: int, settling: int = 0) -> None:
        for step in range(learning + settling):
            self.step(step < learning)

    def precisions(self) -> Floats:
        """(O, Q): the posterior's curvature in each whitened value, for each unit of weight."""
        return np.array([(own**2).sum(1) for own in self._choleskys()]) / self._weights.sum()

    def leverages(self) -> Floats:
        """(N,): how much of its own fitted sum one case of each row decides."""
        cholesky, alone = next(self._choleskys()), next(self.likelihood.in_turn(self.at))
        root = solve_triangular(cholesky, np.eye(len(cholesky)), lower=True)
        root = self.root.times(root.T)
        covariance = root @ root.T
        own = np.concatenate(
            [sparse_rows.quadratic_forms(*rows, covariance) for _, rows in self._pieces]
        )
        return own * alone.derivatives(self.at[0])[1] * np.minimum(self._weights, 1)
