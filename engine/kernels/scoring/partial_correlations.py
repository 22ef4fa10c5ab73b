"""Correlations of two columns given others, from the matrix of plain correlations."""

import numpy as np

from engine.arrays import Flags, Floats, Ints
from engine.kernels import kernel

EXPLAINED = 1e-10
"""A residual below this share of a column's variance is rounding."""
UNTESTABLE = -1.0
"""In place of a squared correlation, where the given columns determine one of the two."""


@kernel
def _partial_out(
    correlations: Floats, columns: Ints, at: int, depth: int, factor: Floats, variances: Floats
) -> None:
    """Make `columns[at]` the pivot of row `depth` of a Cholesky factor.

    factor: (k, m). variances: (k + 1, m), what is left of each column after each number of pivots.
    """
    pivot = variances[depth, at]
    scale = 1 / np.sqrt(pivot) if pivot > EXPLAINED else 0.0
    for column in range(len(columns)):
        left = correlations[columns[at], columns[column]]
        for earlier in range(depth):
            left -= factor[earlier, at] * factor[earlier, column]
        factor[depth, column] = left * scale
        variances[depth + 1, column] = variances[depth, column] - (left * scale) ** 2


@kernel
def _squared(plain: float, a: int, b: int, k: int, factor: Floats, variances: Floats) -> float:
    if min(variances[k, a], variances[k, b]) <= EXPLAINED:
        return UNTESTABLE
    for depth in range(k):
        plain -= factor[depth, a] * factor[depth, b]
    return float(plain * plain / (variances[k, a] * variances[k, b]))


@kernel
def partial_correlations(correlations: Floats, tests: Ints) -> Floats:
    """(T, 2): the squared correlation of each test's pair, and the variance left of its first.

    tests: (T, 2 + K), a pair and then the given columns, with −1 in unused places.
    """
    found, width = np.empty((len(tests), 2)), tests.shape[1]
    factor, variances = np.empty((width, width)), np.empty((width, width))
    columns = np.empty(width, np.int64)
    for test in range(len(tests)):
        count = 0
        for column in tests[test]:
            if column >= 0:
                columns[count], variances[0, count] = column, correlations[column, column]
                count += 1
        for at in range(2, count):
            _partial_out(correlations, columns[:count], at, at - 2, factor, variances)
        plain = correlations[columns[0], columns[1]]
        found[test, 0] = _squared(plain, 0, 1, count - 2, factor, variances)
        found[test, 1] = variances[count - 2, 0]
    return found


@kernel
def try_sets(
    correlations: Floats,
    columns: Ints,
    shared: Flags,
    limit: float,
    most_tests: int,
    chosen: Ints,
    waiting: Flags,
    weakest: Floats,
    parting: Ints,
) -> tuple[int, int]:
    """Test x against Y others, given one set of k among M members after another.

    It stops at a set that leaves a squared correlation below `limit`, or after `most_tests`.
    Returns the number of tests, which is −1 once no set is left, and of others that it parted.

    columns: the members, x, and the others. shared: (M, Y); an other before x is not tested
    given members that it all shares. chosen: (k + 1,), the last set's positions and a 1, or all
    0 at the start. waiting, weakest: (Y,), who is tested, and its least squared correlation.
    parting: (Y,), filled with the positions of the others that were parted.
    """
    members, k, tests, parted = len(shared), len(chosen) - 1, 0, 0
    factor, variances = np.empty((k, len(columns))), np.empty((k + 1, len(columns)))
    for at in range(len(columns)):
        variances[0, at] = correlations[columns[at], columns[at]]
    ready = 0
    while not parted and tests < most_tests:
        moved = 0
        if chosen[k]:
            moved = k - 1
            while moved >= 0 and chosen[moved] == members - k + moved:
                moved -= 1
            if moved < 0:
                return -1, 0
        first = chosen[moved] + chosen[k]
        for depth in range(moved, k):
            chosen[depth] = first + depth - moved
        chosen[k] = 1
        for depth in range(min(ready, moved), k):
            _partial_out(correlations, columns, chosen[depth], depth, factor, variances)
        ready, tests = k, tests + 1
        for other in range(len(waiting)):
            at, tried, inside = members + 1 + other, True, False
            for depth in range(k):
                tried &= shared[chosen[depth], other]
                inside |= columns[chosen[depth]] == columns[at]
            if not waiting[other] or inside or (tried and columns[at] < columns[members]):
                continue
            plain = correlations[columns[members], columns[at]]
            squared = _squared(plain, members, at, k, factor, variances)
            weakest[other], tests = min(weakest[other], squared), tests + 1
            if squared < limit:
                parting[parted] = other
                parted += 1
    return tests, parted
