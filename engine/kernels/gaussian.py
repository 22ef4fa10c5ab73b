"""Loops for linear Gaussian families.

`slots` are a family's continuous parents and then its child, as rows of `values`. A row of
`parameters` is (intercept, coefficients…, sd). With hidden discrete parents, a data row's
configuration is `bases[row] + offsets[cell]` for each of their joint states.
"""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from engine.arrays import Floats, Ints
from engine.kernels import kernel, summing_kernel

_BLOCK = 512
_HALF_LOG_TAU = 0.5 * math.log(2 * math.pi)


@kernel
def add_log_densities(
    values: Floats,
    slots: Ints,
    bases: NDArray[np.int32],
    offsets: Ints,
    parameters: Floats,
    out: Floats,
) -> None:
    """Add the log density to `out`, (cells, N). A row whose child is missing gains nothing."""
    constants = -np.log(parameters[:, -1]) - _HALF_LOG_TAU
    precisions = 1 / parameters[:, -1]
    buffer = np.empty(_BLOCK)
    for start in range(0, len(bases), _BLOCK):
        rows = bases[start : start + _BLOCK]
        child = values[slots[-1], start : start + _BLOCK]
        residuals = buffer[: len(rows)]
        for cell in range(len(offsets)):
            offset = offsets[cell]
            for row in range(len(rows)):
                residuals[row] = child[row] - parameters[np.uint64(rows[row] + offset), 0]
            for parent in range(len(slots) - 1):
                column = values[slots[parent], start : start + _BLOCK]
                slopes = parameters[offset:, 1 + parent]
                for row in range(len(rows)):
                    residuals[row] -= slopes[np.uint32(rows[row])] * column[row]
            part = out[cell, start : start + _BLOCK]
            for row in range(len(rows)):
                at = np.uint64(rows[row] + offset)
                z = residuals[row] * precisions[at]
                part[row] += 0.0 if math.isnan(child[row]) else constants[at] - 0.5 * z * z


@kernel
def _merge_mean(
    weight: float, mean: Floats, at: int, n: Floats, means: Floats, scatters: Floats
) -> None:
    """Pool `weight` rows at `mean` into configuration `at` (Chan's update)."""
    share = weight / (n[at] + weight)
    for i in range(len(mean)):
        gap = (mean[i] - means[at, i]) * share * n[at]
        for j in range(len(mean)):
            scatters[at, i, j] += gap * (mean[j] - means[at, j])
    for i in range(len(mean)):
        means[at, i] += (mean[i] - means[at, i]) * share
    n[at] += weight


@summing_kernel
def _dot(x: Floats, y: Floats) -> float:
    total = 0.0
    for at in range(len(x)):
        total += x[at] * y[at]
    return total


@kernel
def add_moments(
    values: Floats,
    slots: Ints,
    bases: NDArray[np.int32],
    offsets: Ints,
    weights: Floats,
    n: Floats,
    means: Floats,
    scatters: Floats,
) -> None:
    """Pool rows into each configuration's weight (Q,), mean (Q, D) and scatter (Q, D, D).

    weights: (cells, N). Rows with a negative base are passed over.
    """
    ends = np.zeros(len(n) + 1, np.int64)
    for base in bases:
        if base >= 0:
            ends[base + 1] += 1
    for at in range(len(n)):
        ends[at + 1] += ends[at]
    order = np.empty(ends[-1], np.uint32)
    for row in range(len(bases)):
        if bases[row] >= 0:
            order[ends[bases[row]]] = row
            ends[bases[row]] += 1

    width = len(slots)
    block, centred = np.empty((width, _BLOCK)), np.empty((width, _BLOCK))
    held, weighted, mean = np.empty(_BLOCK), np.empty(_BLOCK), np.empty(width)
    for base in range(len(n)):
        for start in range(ends[base - 1] if base else 0, ends[base], _BLOCK):
            rows = order[start : min(start + _BLOCK, ends[base])]
            size = len(rows)
            for i in range(width):
                for row in range(size):
                    block[i, row] = values[slots[i], rows[row]]
            for cell in range(len(offsets)):
                for row in range(size):
                    weighted[row], held[row] = 1.0, weights[cell, rows[row]]
                total = _dot(held[:size], weighted[:size])
                if not total > 1e-290:
                    continue
                at = base + offsets[cell]
                for i in range(width):
                    # From the first value, so that a constant column's scatter is exactly zero.
                    origin, column = block[i, 0], centred[i]
                    for row in range(size):
                        column[row] = block[i, row] - origin
                    shift = _dot(held[:size], column[:size]) / total
                    mean[i] = origin + shift
                    for row in range(size):
                        column[row] -= shift
                        weighted[row] = column[row] * held[row]
                    for j in range(i + 1):
                        product = _dot(weighted[:size], centred[j, :size])
                        scatters[at, i, j] += product
                        if j < i:
                            scatters[at, j, i] += product
                _merge_mean(total, mean, at, n, means, scatters)


class Block(NamedTuple):
    """F Gaussian families, parents first, that are linked by values that may be missing.

    members: (F, D), each family's continuous parents and child as rows of `values`; `widths`
        (F,) says how many are in use. bases: (F, N) and offsets: (F, cells) index the stacked
        `parameters`, (Q, D + 1), whose last column is the sd.
    """

    values: Floats
    members: Ints
    widths: Ints
    bases: Ints
    offsets: Ints
    parameters: Floats


@kernel
def _condition(
    block: Block, row: int, cell: int, x: Floats, places: Ints, root: Floats, unknown: int
) -> float:
    """Integrate out a row's missing values, and return the log density of the rest.

    `x` gets their conditional means, and `root[:unknown, :unknown]` the triangle R of their
    precision RᵀR. Rotating each family's equation into R does not square the condition number.
    """
    root[: unknown + 1, : unknown + 1] = 0.0
    equation = root[unknown]
    log_density = 0.0
    for family in range(len(block.widths)):
        last = block.widths[family] - 1
        at = block.bases[family, row] + block.offsets[family, cell]
        sd, child = block.parameters[at, -1], block.members[family, last]
        equation[: unknown + 1] = 0.0
        expected = block.parameters[at, 0]
        for parent in range(last):
            member, slope = block.members[family, parent], block.parameters[at, 1 + parent]
            expected += slope * x[member]
            if places[member] >= 0:
                equation[places[member]] = -slope / sd
        log_density -= math.log(sd)
        if places[child] >= 0:
            x[child] = expected
            equation[places[child]] = 1 / sd
        else:
            log_density -= _HALF_LOG_TAU
        equation[unknown] = (expected - x[child]) / sd
        for i in range(unknown):
            if equation[i] != 0.0:
                length = math.hypot(root[i, i], equation[i])
                cos, sin = root[i, i] / length, equation[i] / length
                for j in range(i, unknown + 1):
                    above, below = root[i, j], equation[j]
                    root[i, j], equation[j] = cos * above + sin * below, cos * below - sin * above
        log_density -= 0.5 * equation[unknown] ** 2
    for i in range(unknown - 1, -1, -1):
        shift = root[i, unknown]
        for j in range(i + 1, unknown):
            shift -= root[i, j] * equation[j]
        equation[i] = shift / root[i, i]
        log_density -= math.log(root[i, i])
    for member in range(len(x)):
        if places[member] >= 0:
            x[member] += equation[places[member]]
    return log_density


@kernel
def _invert(root: Floats, size: int) -> None:
    """Replace the upper triangle R by its inverse U; the covariance is U Uᵀ."""
    for i in range(size - 1, -1, -1):
        root[i, i] = 1 / root[i, i]
        for j in range(size - 1, i, -1):
            total = 0.0
            for k in range(i + 1, j + 1):
                total += root[i, k] * root[k, j]
            root[i, j] = -total * root[i, i]


@kernel
def _covariance(inverse: Floats, size: int, i: int, j: int) -> float:
    if i < 0 or j < 0:
        return 0.0
    total = 0.0
    for k in range(max(i, j), size):
        total += inverse[i, k] * inverse[j, k]
    return total


@kernel
def _find_missing(values: Floats, row: int, x: Floats, places: Ints) -> int:
    unknown = 0
    for member in range(len(x)):
        x[member] = values[member, row]
        places[member] = unknown if math.isnan(x[member]) else -1
        unknown += places[member] >= 0
    return unknown


@kernel
def add_block_log_densities(block: Block, most_missing: int, out: Floats) -> None:
    """Add to `out`, (cells, N), the log density of each row's observed values."""
    x, places = np.empty(len(block.values)), np.empty(len(block.values), np.int64)
    root = np.empty((most_missing + 1, most_missing + 1))
    for row in range(out.shape[1]):
        unknown = _find_missing(block.values, row, x, places)
        for cell in range(len(out)):
            out[cell, row] += _condition(block, row, cell, x, places, root, unknown)


@kernel
def block_expectations(
    block: Block, most_missing: int, weights: Floats
) -> tuple[Floats, Floats, Floats, Floats, Floats]:
    """Expectations under `weights`, (cells, N), the posterior of the hidden configurations.

    Returns each configuration's expected weight (Q,), mean (Q, D) and scatter (Q, D, D), and
    each row's mean and variance of every value, both (V, N).
    """
    x, places = np.empty(len(block.values)), np.empty(len(block.values), np.int64)
    root = np.empty((most_missing + 1, most_missing + 1))
    configurations, width = len(block.parameters), block.members.shape[1]
    n, means = np.zeros(configurations), np.zeros((configurations, width))
    scatters, point = np.zeros((configurations, width, width)), np.empty(width)
    centres, spreads = np.zeros(block.values.shape), np.zeros(block.values.shape)
    for row in range(weights.shape[1]):
        unknown = _find_missing(block.values, row, x, places)
        total = 0.0
        for cell in range(len(weights)):
            weight = weights[cell, row]
            if not weight > 1e-290:
                continue
            _condition(block, row, cell, x, places, root, unknown)
            _invert(root, unknown)
            share = weight / (total + weight)
            for member in range(len(x)):
                gap = x[member] - centres[member, row]
                own = _covariance(root, unknown, places[member], places[member])
                spreads[member, row] = (1 - share) * (spreads[member, row] + share * gap * gap)
                spreads[member, row] += share * own
                centres[member, row] += share * gap
            total += weight
            for family in range(len(block.widths)):
                at = block.bases[family, row] + block.offsets[family, cell]
                members = block.members[family, : block.widths[family]]
                for i in range(len(members)):
                    point[i] = x[members[i]]
                    for j in range(len(members)):
                        both = _covariance(root, unknown, places[members[i]], places[members[j]])
                        scatters[at, i, j] += weight * both
                _merge_mean(weight, point[: len(members)], at, n, means, scatters)
    return n, means, scatters, centres, spreads
