"""Centred sums of products within groups of rows, and the regressions that they determine."""

import numpy as np

from engine.arrays import Floats, Ints
from engine.kernels import kernel


@kernel
def grouped_scatter(
    table: Floats, weights: Floats, groups: Ints, count: int, members: Ints
) -> tuple[Floats, Floats, Floats, Floats]:
    """Each group's weight (q,), means (q, m), Σ w (x − x̄)² (q, m), and products (q, k, m).

    table: (N, m). groups: (N,), below `count`. The products are Σ w (x_i − x̄_i)(x − x̄) for i
    among the k `members`. Means are summed about a row of their own group, so that a column
    that is constant in a group has no spread there at all.
    """
    rows, width = table.shape
    totals = np.zeros(count, np.float64)
    means = np.zeros((count, width), np.float64)
    squares = np.zeros((count, width), np.float64)
    products = np.zeros((count, len(members), width), np.float64)
    origins = np.zeros(count, np.int64)
    for row in range(rows):
        group, weight = np.uint64(groups[row]), weights[row]
        if totals[group] == 0.0:
            origins[group] = row
        totals[group] += weight
        origin = np.uint64(origins[group])
        for column in range(width):
            means[group, column] += weight * (table[row, column] - table[origin, column])
    for at in range(count):
        if totals[at] > 0.0:
            for column in range(width):
                means[at, column] = table[origins[at], column] + means[at, column] / totals[at]

    centred = np.zeros(width, np.float64)
    for row in range(rows):
        group, weight = np.uint64(groups[row]), weights[row]
        for column in range(width):
            centred[column] = table[row, column] - means[group, column]
            squares[group, column] += weight * centred[column] * centred[column]
        for member in range(len(members)):
            factor = weight * centred[np.uint64(members[member])]
            for column in range(width):
                products[group, member, column] += factor * centred[column]
    return totals, means, squares, products


@kernel
def regress(
    products: Floats, squares: Floats, floors: Floats, members: Ints
) -> tuple[Floats, Floats, Floats]:
    """Regress the last of `members` on the others in each group, and on each set one away.

    Returns residuals (q, m): at x, the child's residual sum of squares with x added to the
    parents or removed, and at the child its own. Then novelties (q, m): x's own residual given
    the other parents. Then pivots (q, k − 1): each parent's residual given those before it.
    A column whose residual is not above its entry in `floors` (q, m) explains nothing.
    """
    count, size, width = products.shape
    child = members[size - 1]
    residuals = np.zeros((count, width), np.float64)
    novelties = np.zeros((count, width), np.float64)
    pivots = np.zeros((count, size - 1), np.float64)
    factors = np.zeros((size, width), np.float64)
    left = np.zeros(width, np.float64)
    for group in range(count):
        # A Cholesky factorisation without each parent in turn, and last with them all.
        for dropped in range(size):
            for column in range(width):
                left[column] = squares[group, column]
            for at in range(size):
                for column in range(width):
                    factors[at, column] = products[group, at, column]
                for earlier in range(at):
                    share = factors[earlier, members[at]]
                    for column in range(width):
                        factors[at, column] -= share * factors[earlier, column]
                if at < size - 1:
                    pivot = left[members[at]]
                    pivots[group, at] = pivot
                    used = at != dropped and pivot > floors[group, members[at]]
                    scale = 1.0 / np.sqrt(pivot) if used else 0.0
                    for column in range(width):
                        factors[at, column] *= scale
                        left[column] -= factors[at, column] * factors[at, column]
            if dropped < size - 1:
                residuals[group, members[dropped]] = left[child]
                novelties[group, members[dropped]] = left[members[dropped]]
                continue
            for column in range(width):
                is_member = False
                for member in members:
                    is_member |= member == column
                if not is_member:
                    shared = factors[size - 1, column]
                    slope = shared / left[column] if left[column] > floors[group, column] else 0.0
                    residuals[group, column] = left[child] - slope * shared
                    novelties[group, column] = left[column]
            residuals[group, child] = left[child]
    return residuals, novelties, pivots
