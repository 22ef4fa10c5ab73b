"""Normal distributions as roots: R x = z + standard noise, with R upper triangular.

A root of n numbers is an (n, n + 1) array [R z], as in a square-root information filter, which
loses no digits to a diffuse start or to a tiny sd. Its last rows are the root of the last numbers
alone, and its first rows give the others given those.
"""

import math

from engine.arrays import Floats, Ints
from engine.kernels.inner import inlined, inner


@inlined
def square(flat: Floats, at: int, n: int) -> Floats:
    """Root number `at` of those in `flat`, still flat."""
    return flat[at * n * (n + 1) : (at + 1) * n * (n + 1)]


@inner
def log_determinant(root: Floats, n: int, first: int) -> float:
    """ln |R| of the numbers from `first` on."""
    total, product = 0.0, 1.0
    for i in range(first, n):
        product *= root[i * (n + 2)]
        if not 1e-100 < product < 1e100:
            total, product = total + math.log(product), 1.0
    return total + math.log(product)


@inner
def solve(root: Floats, n: int, i: int, x: Floats, noise: float) -> float:
    """Number i, given the later ones in `x`."""
    row, total = root[i * (n + 1) : (i + 1) * (n + 1)], noise
    for j in range(i + 1, n):
        total -= row[j] * x[j]
    return (total + row[n]) / row[i]


@inner
def extend(root: Floats, n: int, first: int, stop: int, moments: Floats) -> None:
    """Fill in the moments of numbers `first` to `stop`, from those of the later ones.

    moments: (n + 1, n) flat, the covariance and then the mean. This is Takahashi's recursion.
    """
    mean = moments[n * n :]
    for i in range(stop - 1, first - 1, -1):
        mean[i] = solve(root, n, i, mean, 0.0)
        row, own = root[i * (n + 2) : (i + 1) * (n + 1) - 1], moments[i * (n + 1) : (i + 1) * n]
        own[:], inverse = 0.0, 1 / row[0]
        later = own[1:]
        for j in range(1, len(row)):
            slope = -row[j] * inverse
            if slope:
                other = moments[(i + j) * n + i + 1 : (i + j + 1) * n]
                for k in range(len(later)):
                    later[k] += slope * other[k]
        variance = inverse * inverse
        for j in range(1, len(row)):
            variance -= row[j] * inverse * own[j]
            moments[(i + j) * n + i] = own[j]
        own[0] = variance


@inner
def pool(pooled: Floats, share: float, moments: Floats, n: int, columns: Ints) -> None:
    """Move `pooled` to the moments of a mixture in which `moments` have that share.

    columns: which of their n numbers `pooled` is of.
    """
    k = len(columns)
    mean, other = pooled[k * k :], moments[n * n :]
    for i in range(k):
        own, row = pooled[i * k : (i + 1) * k], moments[columns[i] * n : (columns[i] + 1) * n]
        if share == 1.0:
            for j in range(k):
                own[j] = row[columns[j]]
        else:
            gap = (1 - share) * (other[columns[i]] - mean[i])
            for j in range(k):
                own[j] += share * (row[columns[j]] - own[j] + gap * (other[columns[j]] - mean[j]))
    for i in range(k):
        gap = other[columns[i]] - mean[i]
        mean[i] = other[columns[i]] if share == 1.0 else mean[i] + share * gap


@inner
def to_root(moments: Floats, n: int, root: Floats) -> None:
    """The root of these moments, which are used up: R = U⁻¹, where U Uᵀ is the covariance."""
    for j in range(n - 1, -1, -1):
        for i in range(j, -1, -1):
            total = before = moments[i * n + j]
            for k in range(j + 1, n):
                total -= moments[i * n + k] * moments[j * n + k]
            if i == j:  # Rounding may leave a number that the others determine no variance.
                moments[i * n + j] = math.sqrt(max(total, 1e-14 * before))
            else:
                moments[i * n + j] = total / moments[j * n + j]
    for i in range(n - 1, -1, -1):
        row, inverse = root[i * (n + 1) : (i + 1) * (n + 1)], 1 / moments[i * n + i]
        row[:] = 0.0
        row[i], row[n] = inverse, moments[n * n + i] * inverse
        for k in range(i + 1, n):
            slope, later = moments[i * n + k] * inverse, root[k * (n + 1) : (k + 1) * (n + 1)]
            for j in range(k, n + 1):
                row[j] -= slope * later[j]
