"""The softmax's kernel, L-BFGS and Newton's equations of an additive node, against plain twins."""

from itertools import pairwise

import numpy as np
import pytest
from pytest import approx
from scipy.linalg import block_diag
from scipy.optimize import rosen, rosen_der
from scipy.special import log_softmax

from engine.cpd.additive.block_diagonal import BlockDiagonal
from engine.cpd.additive.curvature import Curvatures, DenseCurvature, RowCurvature
from engine.cpd.additive.design import Axis, Design, Pieces, Sums
from engine.cpd.additive.newton import Equations
from engine.cpd.optimising.lbfgs import minimised
from engine.data import Batch
from engine.kernels.families import softmax
from engine.variables import Variable

FREE = -np.inf, np.inf


@pytest.mark.parametrize(
    ("labels", "numbers", "widths", "size"),
    [(0, 0, [1], 1), (3, 0, [2], 1), (0, 2, [19], 500), (2, 3, [16, 3], 1), (1, 1, [33, 5, 17], 1)],
)
def test_the_softmax_kernel_gives_the_plain_likelihood_and_its_slope(labels, numbers, widths, size):
    rng, rows = np.random.default_rng(0), 150
    codes = np.vstack([rng.integers(3, size=(labels, rows)), rng.integers(widths[-1], size=rows)])
    values, weights = rng.normal(size=(numbers, rows)), rng.uniform(0, 2, rows)
    standard = rng.uniform(0.5, 2, (2, numbers))
    shapes = np.array([[1 + 3 * labels + numbers, *(1 + w for w in widths[:-1])], widths]).T.copy()
    theta, direction = rng.normal(size=(2, shapes.prod(1).sum()))

    def plain(theta):
        units = np.hstack([*np.eye(3)[codes[:-1]], (values.T - standard[0]) / standard[1]])
        for layer, shape in zip(np.split(theta, shapes.prod(1).cumsum()), shapes, strict=False):
            scores = np.column_stack([np.ones(rows), units]) @ layer.reshape(shape)
            units = np.tanh(scores)
        return weights @ log_softmax(scores, 1)[np.arange(rows), codes[-1]]

    theta, gradient, starts = size * theta, np.empty(len(theta)), 1 + 3 * np.arange(labels)
    given = codes.astype(np.int16), values, weights, starts, standard, shapes
    assert softmax.likelihood_and_gradient(*given, theta, gradient) == approx(plain(theta), 1e-13)
    rise = plain(theta + 1e-6 * direction) - plain(theta - 1e-6 * direction)
    assert gradient @ direction == approx(rise / 2e-6, 1e-5)


def test_lbfgs_follows_a_curved_valley_and_keeps_to_its_bounds():
    def loss(point):
        return rosen(point), rosen_der(point)

    start = np.full(10, -0.5)
    assert minimised(loss, start, FREE, 200) == approx(1, abs=1e-6)
    assert minimised(loss, start[:2], (-1.0, 0.5), 200) == approx([0.5, 0.25], abs=1e-6)
    assert rosen(start) > rosen(minimised(loss, start, FREE, 1)) > 1


@pytest.mark.parametrize("outside", [np.inf, np.nan])
def test_lbfgs_steps_back_from_where_the_loss_is_no_number(outside):
    def loss(point):
        [x] = point.tolist()
        return (100 * x - float(np.log(x)) if x > 0 else outside), np.array([100 - 1 / x])

    assert minimised(loss, np.array([0.3]), FREE, 100) == approx(0.01)


@pytest.mark.parametrize("entries_at_once", [2**20, 500])
def test_both_kinds_of_curvature_are_that_of_dense_rows(monkeypatch, entries_at_once):
    monkeypatch.setattr("engine.cpd.additive.design._ENTRIES_AT_ONCE", entries_at_once)
    rng, labels = np.random.default_rng(0), [Variable(name, tuple("pqrs")) for name in "abc"]
    numbers = [Variable(name) for name in "wxyz"]
    cells = {v.name: rng.choice(4, 60, p=[0.1, 0.7, 0.1, 0.1]) for v in labels}
    cells |= {v.name: rng.normal(size=60).clip(at - 3) for at, v in enumerate(numbers)}
    axes = [*map(Axis.of_label, labels), *(Axis(v, np.linspace(-2, 2, 5)) for v in numbers)]
    design = Design([*zip(axes), *pairwise(axes)])
    batch, weights = Batch.of([*labels, *numbers], cells), rng.integers(3, size=60) * 1.0
    rows = Sums(design, np.eye(design.columns)).at(batch)
    plain, sizes = rows * weights @ rows.T, np.diff([0, *design.starts])
    blocks = [rng.normal(size=(size, rng.integers(size + 1))) for size in sizes]
    root, dense = BlockDiagonal(blocks), block_diag(*blocks)
    kept, values = rng.random(root.shape[1]) < 0.7, rng.normal(size=design.columns)
    within, pieces = block_diag(*(np.ones((n, n)) for n in sizes)), Pieces(design, batch)

    used_before = within.copy()
    for own in Curvatures(pieces).dense(weights), RowCurvature(pieces, weights, used_before):
        assert own.within * within == approx(plain * within)
        assert own.times(values) == approx(plain @ values)
        assert own.weighed(root, None) == approx(dense.T @ plain)
        assert own.weighed(root, kept) == approx(dense[:, kept].T @ plain)


@pytest.mark.parametrize(("thinned", "tolerance"), [(False, 1e-9), (True, 0.01)])
def test_newton_s_equations_are_solved_as_dense_ones_are(thinned, tolerance):
    rng = np.random.default_rng(0)
    scales = [1, 0.3, 0.003, 0.003, 0.003]
    blocks = [rng.normal(size=(7, 5)) * scales for _ in range(40)] + [np.zeros((3, 0))]
    root, rows = block_diag(*blocks), rng.normal(size=(60, 283))
    curvature, right = rows.T @ rows, rows.T @ rng.normal(size=60)
    covariance = np.linalg.inv(np.eye(200) + root.T @ curvature @ root)
    exact = covariance @ root.T @ right

    equations = Equations(BlockDiagonal(blocks), DenseCurvature(curvature), thinned)
    assert len(equations.cholesky) == (80 if thinned else 200)
    assert equations.solve(right, np.zeros(200)) == approx(exact, abs=tolerance)
    assert equations.solve(right, exact) == approx(exact, abs=1e-9)
    equations.add_unexplained(found := np.zeros(curvature.shape))
    left = curvature - curvature @ root @ covariance @ root.T @ curvature
    within = block_diag(*(np.ones((len(own),) * 2) for own in blocks)) > 0
    assert found[within] == approx(left[within], abs=10 * tolerance)
