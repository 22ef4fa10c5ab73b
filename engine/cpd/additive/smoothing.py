"""Fits sums whose terms have normal priors, and learns how strong each prior is.

Newton's method finds the mode of the values. Between its steps each variance moves toward the one
that makes the rows likeliest under Laplace's approximation, by MacKay's update: the squared size
of that part of a term, over its degrees of freedom.
"""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np
from scipy.linalg import lapack, solve_triangular

from engine.arrays import Floats
from engine.cost import checkpoint
from engine.cpd.additive.design import Design, Rows, Sums
from engine.cpd.additive.likelihoods import Likelihood, Normal
from engine.cpd.additive.terms import Shapes
from engine.data import Batch
from engine.kernels import sparse_rows

_FIRST_VARIANCES = {"straight": 0.1, "states": 0.1, "smooth": 0.05, "rough": 0.01, "spikes": 1e-3}
_FIRST_VARIANCE_OF_A_PAIR = 0.01
_INTERCEPT_SD = 30.0
_LEAST_VARIANCE, _MOST_VARIANCE, _MOST_CHANGE = 1e-12, 1e3, 8.0
_PULL = 0.15
"""The degrees of freedom by which a variance is drawn toward the others of its kind."""
_UNSEEN = 1e-3
"""A direction with a smaller share of a degree of freedom is left out."""
_KEPT_ENTRIES = 2**24


class _Solved(NamedTuple):
    """cholesky: of I + Lᵀ G L, where G is the rows' curvature. weighed: G L."""

    curvature: Floats
    weighed: Floats
    cholesky: Floats
    right: Floats
    whitened: Floats


class Smoother:
    """values: (O, P), at the mode. factors: L for the intercept and each term; L Lᵀ is a prior."""

    def __init__(self, shapes: Sequence[Shapes], batch: Batch, likelihood: Likelihood) -> None:
        self.shapes, self.variances = list[Shapes](), list[dict[str, float]]()
        self.values, self.freedom = np.zeros((likelihood.outputs, 1)), 1.0
        self.use(batch, likelihood)
        self.add(shapes)

    def use(self, batch: Batch, likelihood: Likelihood) -> None:
        """Other rows, with the terms and variances found so far."""
        self._batch, self.likelihood, self._weights = batch, likelihood, batch.row_weights
        self._lay_out()

    def add(self, shapes: Sequence[Shapes]) -> None:
        self.shapes += shapes
        self.variances += [
            {
                kind: _FIRST_VARIANCES.get(kind, _FIRST_VARIANCE_OF_A_PAIR)
                for kind in own.covariances
            }
            for own in shapes
        ]
        self._lay_out()

    def _lay_out(self) -> None:
        self.design = design = Design([own.term for own in self.shapes])
        self.values = np.pad(self.values, ((0, 0), (0, design.columns - self.values.shape[1])))
        fits = self._batch.rows * design.width <= _KEPT_ENTRIES
        self._kept = list(design.pieces(self._batch)) if fits else None
        self._spans, self._fixed_curvature = [slice(0, 1), *design.spans], np.empty(0)
        self.at = self._times(self.values)

    def _pieces(self) -> Iterable[tuple[slice, Rows]]:
        return self._kept or self.design.pieces(self._batch)

    def _times(self, values: Floats) -> Floats:
        return np.hstack([rows.times(values) for _, rows in self._pieces()])

    @property
    def sums(self) -> Sums:
        return Sums(self.design, self.values.copy())

    @property
    def slopes(self) -> Floats:
        """(O, N)."""
        outputs = range(self.likelihood.outputs)
        return np.array([self.likelihood.derivatives(self.at, output)[0] for output in outputs])

    def sizes(self) -> list[float]:
        """Each term's prior variance."""
        return [sum(own.values()) for own in self.variances]

    def _factor(self, precision: float) -> None:
        self.factors = [np.array([[_INTERCEPT_SD]])]
        for shapes, variances in zip(self.shapes, self.variances, strict=True):
            prior = sum(variances[kind] * own for kind, own in shapes.covariances.items())
            sizes, vectors = np.linalg.eigh(prior)
            kept = (sizes * precision > _UNSEEN * len(sizes)) & (sizes > 1e-13 * sizes[-1])
            self.factors.append(vectors[:, kept] * np.sqrt(sizes[kept]))
        self._ends = np.cumsum([own.shape[1] for own in self.factors])[:-1]

    def expand(self, whitened: Floats) -> Floats:
        """L times (Q, …)."""
        parts = zip(self.factors, np.split(whitened, self._ends), strict=True)
        return np.concatenate([factor @ own for factor, own in parts])

    def contract(self, matrix: Floats) -> Floats:
        """Lᵀ times (P, …)."""
        return np.concatenate(
            [f.T @ matrix[span] for f, span in zip(self.factors, self._spans, strict=True)]
        )

    def whitened(self, values: Floats) -> Floats:
        """(Q,): the nearest that the priors allow to (P,) values, in their standard units."""
        squares = np.concatenate([(factor**2).sum(0) for factor in self.factors])
        return self.contract(values) / squares

    def _curvature(self, curvatures: Floats) -> Floats:
        normal = self.likelihood if isinstance(self.likelihood, Normal) else None
        if normal and self._fixed_curvature.size:
            return self._fixed_curvature / normal.scale
        found = np.zeros((self.design.columns,) * 2)
        for span, rows in self._pieces():
            sparse_rows.add_products(*rows, curvatures[span], found)
        found += np.tril(found, -1).T
        self._fixed_curvature = found * normal.scale if normal else np.empty(0)
        return found

    def _solve(self, output: int) -> _Solved:
        slopes, curvatures = self.likelihood.derivatives(self.at, output)
        working = self._weights * (slopes + curvatures * self.at[output])
        curvature, right = (
            self._curvature(self._weights * curvatures),
            np.zeros(self.design.columns),
        )
        for span, rows in self._pieces():
            sparse_rows.add_sums(*rows, working[span], right)
        weighed = self.contract(curvature)
        precision = self.contract(np.ascontiguousarray(weighed.T))
        precision[np.diag_indices(len(precision))] += 1 + 1e-14 * precision.diagonal().max()
        cholesky = np.linalg.cholesky(precision).astype(np.float64, copy=False)
        whitened = lapack.dpotrs(cholesky.T, self.contract(right))[0]
        return _Solved(curvature, weighed, cholesky, right, whitened)

    def _move(self, output: int, whitened: Floats) -> None:
        """As far toward Newton's point as raises the posterior."""
        before = self.whitened(self.values[output])
        start, end = self._times(self.expand(np.column_stack([before, whitened])).T)

        def posterior(share: float) -> float:
            self.at[output], own = (
                start + share * (end - start),
                before + share * (whitened - before),
            )
            return float(self._weights @ self.likelihood.logs(self.at) - own @ own / 2)

        share, floor = 1.0, posterior(0.0)
        while not posterior(share) >= floor - 1e-9 * abs(floor) and share > 1e-3:
            share /= 2
        self.values[output] = self.expand(before + share * (whitened - before))

    def step(self, learning: bool = True) -> None:
        """learning: the variances too."""
        likelihood = self.likelihood
        precision = max(
            self._weights @ likelihood.derivatives(self.at, 0)[1], self._weights.sum() / 4
        )
        self._factor(float(precision))
        squares, freedoms = ([dict.fromkeys(own, 0.0) for own in self.variances] for _ in range(2))
        for output in range(likelihood.outputs):
            checkpoint()
            self._move(output, (solved := self._solve(output)).whitened)
            if not learning:
                continue
            pulls = solved.right - solved.weighed.T @ solved.whitened
            known = solve_triangular(
                solved.cholesky, solved.weighed, lower=True, check_finite=False
            )
            for at, (shapes, span) in enumerate(zip(self.shapes, self.design.spans, strict=True)):
                left = solved.curvature[span, span] - known[:, span].T @ known[:, span]
                for kind, own in shapes.covariances.items():
                    variance = self.variances[at][kind]
                    squares[at][kind] += variance**2 * max(
                        float(pulls[span] @ own @ pulls[span]), 0
                    )
                    freedoms[at][kind] += variance * max(np.vdot(own, left), 0.0)
        if likelihood.symmetric:
            self.values -= self.values.mean(0)
            self.at -= self.at.mean(0)
        if learning:
            self.freedom = 1 + sum(sum(own.values()) for own in freedoms)
            self._learn(squares, freedoms)
        likelihood.refit(self.at, self._weights, self.freedom)

    def _learn(self, squares: list[dict[str, float]], freedoms: list[dict[str, float]]) -> None:
        logs: dict[str, list[float]] = {}
        for own in self.variances:
            for kind, variance in own.items():
                logs.setdefault(kind, []).append(np.log(variance))
        usual = {kind: np.mean(own) for kind, own in logs.items()}
        for own, square, freedom in zip(self.variances, squares, freedoms, strict=True):
            for kind, variance in own.items():
                wanted = np.log(max(square[kind], 1e-300) / max(freedom[kind], 1e-300))
                wanted = np.clip(
                    wanted, *(np.log(variance) + np.log(_MOST_CHANGE) * np.array([-1, 1]))
                )
                trust = (freedom[kind] + 0.05) / (freedom[kind] + 0.05 + _PULL)
                moved = np.exp(trust * wanted + (1 - trust) * usual[kind])
                own[kind] = float(np.clip(moved, _LEAST_VARIANCE, _MOST_VARIANCE))

    def run(self, learning: int, settling: int = 0) -> None:
        for step in range(learning + settling):
            self.step(step < learning)

    def precisions(self) -> Floats:
        """(O, Q): the posterior's curvature in each whitened value, for each unit of weight."""
        factors = (self._solve(output).cholesky for output in range(self.likelihood.outputs))
        return np.array([(own**2).sum(1) for own in factors]) / self._weights.sum()

    def leverages(self) -> Floats:
        """(N,): how much of its own fitted sum one case of each row decides."""
        solved = self._solve(0)
        root = solve_triangular(solved.cholesky, np.eye(len(solved.cholesky)), lower=True)
        root = self.expand(root.T)
        covariance = root @ root.T
        own = np.concatenate(
            [sparse_rows.quadratic_forms(*rows, covariance) for _, rows in self._pieces()]
        )
        return own * self.likelihood.derivatives(self.at, 0)[1] * np.minimum(self._weights, 1)
