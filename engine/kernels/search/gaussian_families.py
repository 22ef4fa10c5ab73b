"""A Gaussian node's parents, changed one at a time from the matrix of correlations.

A family keeps the inverse of its parents' correlations, and each column's variance and covariance
with the child given them. So the gain of any addition is read off at once, and a change takes one
pass over the parents' rows of the matrix.
"""

from typing import NamedTuple

import numpy as np

from engine.arrays import Flags, Floats, Ints
from engine.kernels import kernel, summing_kernel

_LEAST_VARIANCE = 1e-9
"""A column of which the parents leave less adds nothing, and no fit is better than this."""


class Terms(NamedTuple):
    """A family's score is −(rows / 2) ln(residual) − price × parents.

    allowed, required: (n, n), by child and parent. threshold: 1 − exp(−2 price / rows).
    """

    correlations: Floats
    allowed: Flags
    required: Flags
    rows: float
    price: float
    threshold: float


class Families(NamedTuple):
    """Slot i is node i's, and the last two are scratch. A slot has room for K − 1 parents.

    parents: (n + 2, K). inverses: (n + 2, K, K). covariances, variances: (n + 2, n).
    work: (2, max(n, K)).
    """

    sizes: Ints
    parents: Ints
    inverses: Floats
    covariances: Floats
    variances: Floats
    work: Floats


@kernel
def score_of(terms: Terms, held: Families, slot: int, child: int) -> float:
    residual = max(held.covariances[slot, child], _LEAST_VARIANCE)
    return float(-terms.rows / 2 * np.log(residual) - terms.price * held.sizes[slot])


@kernel
def clear(terms: Terms, held: Families, slot: int, child: int) -> None:
    held.sizes[slot] = 0
    for column in range(len(terms.correlations)):
        held.covariances[slot, column] = terms.correlations[child, column]
        held.variances[slot, column] = terms.correlations[column, column]
    for parent in range(len(terms.correlations)):
        if terms.required[child, parent] and held.variances[slot, parent] > _LEAST_VARIANCE:
            add(terms, held, slot, child, parent)


@kernel
def copy(held: Families, source: int, slot: int) -> None:
    held.sizes[slot] = size = held.sizes[source]
    for a in range(size):
        held.parents[slot, a] = held.parents[source, a]
        for b in range(size):
            held.inverses[slot, a, b] = held.inverses[source, a, b]
    for column in range(held.covariances.shape[1]):
        held.covariances[slot, column] = held.covariances[source, column]
        held.variances[slot, column] = held.variances[source, column]


@summing_kernel
def _shift(terms: Terms, held: Families, slot: int, child: int, count: int, factor: float) -> None:
    """Add `factor` times the outer product of Σ work[0, a] × (the row of parent a) with itself."""
    direction, nodes = held.work[1], len(terms.correlations)
    direction[:nodes] = 0.0
    for a in range(count):
        row, weight = terms.correlations[held.parents[slot, a]], held.work[0, a]
        for column in range(nodes):
            direction[column] += weight * row[column]
    covariances, variances, own = held.covariances[slot], held.variances[slot], direction[child]
    for column in range(nodes):
        covariances[column] += factor * own * direction[column]
        variances[column] += factor * direction[column] ** 2


@summing_kernel
def add(terms: Terms, held: Families, slot: int, child: int, parent: int) -> None:
    size, inverse, weights = held.sizes[slot], held.inverses[slot], held.work[0]
    parents, scale = held.parents[slot], 1 / held.variances[slot, parent]
    for a in range(size):
        held.work[1, a] = terms.correlations[parent, parents[a]]
    for a in range(size):
        total = 0.0
        for b in range(size):
            total += inverse[a, b] * held.work[1, b]
        weights[a] = -total
    weights[size], parents[size], held.sizes[slot] = 1.0, parent, size + 1
    for a in range(size + 1):
        inverse[a, size] = inverse[size, a] = 0.0
    for a in range(size + 1):
        weight = weights[a] * scale
        for b in range(size + 1):
            inverse[a, b] += weight * weights[b]
    _shift(terms, held, slot, child, size + 1, -scale)
    held.variances[slot, parent] = 0.0


@summing_kernel
def remove(terms: Terms, held: Families, slot: int, child: int, at: int) -> None:
    """at: its place among the parents, which the last one takes."""
    size, inverse, weights = held.sizes[slot], held.inverses[slot], held.work[0]
    scale, last = 1 / inverse[at, at], size - 1
    for a in range(size):
        weights[a] = inverse[at, a]
    _shift(terms, held, slot, child, size, scale)
    for a in range(size):
        weight = weights[a] * scale
        for b in range(size):
            inverse[a, b] -= weight * weights[b]
    for a in range(size):
        inverse[at, a] = inverse[last, a]
    for a in range(size):
        inverse[a, at] = inverse[a, last]
    held.parents[slot, at], held.sizes[slot] = held.parents[slot, last], last


@kernel
def place_of(held: Families, slot: int, parent: int) -> int:
    for at in range(held.sizes[slot]):
        if held.parents[slot, at] == parent:
            return at
    return -1


@kernel
def gains_from(terms: Terms, held: Families, slot: int, child: int, parent: int) -> bool:
    variance, residual = held.variances[slot, parent], held.covariances[slot, child]
    if not terms.allowed[child, parent] or min(variance, residual) <= _LEAST_VARIANCE:
        return False
    return bool(held.covariances[slot, parent] ** 2 > terms.threshold * variance * residual)


@summing_kernel
def _weakest(terms: Terms, held: Families, slot: int, child: int) -> tuple[int, float]:
    """The place of the parent that may go and explains least, and what it explains."""
    size, inverse, weakest, least = held.sizes[slot], held.inverses[slot], -1, np.inf
    for a in range(size):
        held.work[1, a] = terms.correlations[child, held.parents[slot, a]]
    for a in range(size):
        slope = 0.0
        for b in range(size):
            slope += inverse[a, b] * held.work[1, b]
        explained = slope**2 / inverse[a, a]
        if explained < least and not terms.required[child, held.parents[slot, a]]:
            weakest, least = a, explained
    return weakest, least


@kernel
def settle(
    terms: Terms, held: Families, slot: int, child: int, candidates: Ints, barred: int
) -> None:
    """Drop the weakest parent or else add the best of `candidates`, for as long as that gains."""
    room = held.parents.shape[1] - 1
    # The bound is for rounding, which could otherwise add and drop one parent for ever.
    for _ in range(4 * room + 4):
        weakest, explained = _weakest(terms, held, slot, child)
        residual = max(held.covariances[slot, child], _LEAST_VARIANCE)
        is_idle = explained < terms.threshold * (residual + explained)
        if weakest >= 0 and (is_idle or held.sizes[slot] > room):
            remove(terms, held, slot, child, weakest)
            continue
        best, most = -1, terms.threshold * residual * (1 + 1e-9)
        for other in candidates:
            variance, squared = held.variances[slot, other], held.covariances[slot, other] ** 2
            is_better = squared > most * variance and variance > _LEAST_VARIANCE
            if is_better and other != barred and terms.allowed[child, other]:
                best, most = other, squared / variance
        if best < 0 or held.sizes[slot] >= room or residual <= _LEAST_VARIANCE:
            return
        add(terms, held, slot, child, best)
