"""The softmax's kernel, L-BFGS and Newton's equations of an additive node, against plain twins."""

import numpy as np
import pytest
from pytest import approx
from scipy.linalg import block_diag
from scipy.optimize import rosen, rosen_der
from scipy.special import log_softmax

from engine.cpd.additive.block_diagonal import BlockDiagonal
from engine.cpd.additive.newton import Equations
from engine.cpd.optimising.lbfgs import minimised
from engine.kernels.families import softmax, sparse_rows

FREE = -np.inf, np.inf


@pytest.mark.parametrize(
    ("labels", "numbers", "widths", "size"),
    [(0, 0, [1], 1), (3, 0, [2], 1), (0, 2, [19], 500), (2, 3, [16, 3], 1), (1, 1, [33, 5, 17], 1)],
)
def test_the_softmax_kernel_gives_the_plain_likelihood_and_its_slope(labels, numbers, widths, size):
    rng, rows = np.random.default_rng(0), 75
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


@pytest.mark.parametrize("width", [1, 8, 13])
def test_products_of_sparse_rows_are_those_of_dense_ones(width):
    rng, dense, found = np.random.default_rng(0), np.zeros((30, 21)), np.zeros((21, 21))
    columns = np.sort(rng.random(dense.shape).argsort(1)[:, :width], 1)
    values, weights = rng.normal(size=columns.shape), rng.integers(3, size=30) * 1.0
    np.put_along_axis(dense, columns, values, 1)
    sparse_rows.add_products(columns.astype(np.uint32), values, weights, found)
    sparse_rows.mirror(found)
    assert found == approx(dense.T * weights @ dense)


@pytest.mark.parametrize(("thinned", "tolerance"), [(False, 1e-9), (True, 0.01)])
def test_newton_s_equations_are_solved_as_dense_ones_are(thinned, tolerance):
    rng = np.random.default_rng(0)
    scales = [1, 0.3, 0.003, 0.003, 0.003]
    blocks = [rng.normal(size=(7, 5)) * scales for _ in range(40)] + [np.zeros((3, 0))]
    root, rows = block_diag(*blocks), rng.normal(size=(60, 283))
    curvature, right = rows.T @ rows, rows.T @ rng.normal(size=60)
    covariance = np.linalg.inv(np.eye(200) + root.T @ curvature @ root)
    exact = covariance @ root.T @ right

    equations = Equations(BlockDiagonal(blocks), curvature, thinned)
    assert len(equations.cholesky) == (80 if thinned else 200)
    assert equations.solve(right, np.zeros(200)) == approx(exact, abs=tolerance)
    assert equations.solve(right, exact) == approx(exact, abs=1e-9)
    equations.add_unexplained(found := np.zeros(curvature.shape))
    left = curvature - curvature @ root @ covariance @ root.T @ curvature
    within = block_diag(*(np.ones((len(own),) * 2) for own in blocks)) > 0
    assert found[within] == approx(left[within], abs=10 * tolerance)
