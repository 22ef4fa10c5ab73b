"""Each observed number of a block of linear Gaussians, given the rest of its row.

That is a mixture, with one normal for each joint state of the block's hidden discrete parents.
Inside, a mixture is (3, K): the logarithm of each normal's height, its mean and its sd. Means
count from the observed value.
"""

import math

import numpy as np

from engine.arrays import Floats, Ints
from engine.kernels import kernel
from engine.kernels.gaussian import Block

# Rows of the result of `block_conditionals`.
LOG_DENSITY, LOG_DENSITY_AT_MODE, MODE, SD = range(4)

_HALF_LOG_TAU = 0.5 * math.log(2 * math.pi)
_MOST_Z = 1e5
_MEANS_TRIED, _CLIMBS, _MOST_STEPS = 32, 3, 200
_TIE = 1e-9


@kernel
def _normals(
    block: Block, row: int, cell: int, columns: Ints, hidden: int, root: Floats, out: Floats
) -> None:
    """Start `out`, (2, A), with each asked value's z-score and sd given all the other values.

    columns: (V,), each value's place in an equation: the hidden first, then the asked, else −1.
    Rotations take the hidden values out of each family's equation. What is left, E x + r, gives
    value i the precision Σ E[:, i]² and the slope Σ E[:, i] r, with no difference of large sums.
    """
    last = columns.max() + 1
    x, units = block.values[:, row].copy(), np.ones(len(columns))
    root[: hidden + 1, : last + 1] = 0.0
    equation, slopes, precisions = root[hidden], out[0], out[1]
    out[:] = 0.0
    for family in range(len(block.widths)):
        at = block.bases[family, row] + block.offsets[family, cell]
        sd, child = block.parameters[at, -1], block.members[family, block.widths[family] - 1]
        equation[: last + 1] = 0.0
        # In units of its own sd, no value's precision overflows.
        expected, units[child] = block.parameters[at, 0], sd
        for parent in range(block.widths[family] - 1):
            member, slope = block.members[family, parent], block.parameters[at, 1 + parent]
            expected += slope * x[member]
            if columns[member] >= 0:
                equation[columns[member]] = -slope * units[member] / sd
        if math.isnan(x[child]):
            x[child] = expected
        if columns[child] >= 0:
            equation[columns[child]] = 1.0
        equation[last] = (x[child] - expected) / sd
        for i in range(hidden):
            if equation[i] != 0.0:
                length = math.hypot(root[i, i], equation[i])
                cos, sin = root[i, i] / length, equation[i] / length
                upper, lower = root[i, i : last + 1], equation[i : last + 1]
                for j in range(len(upper)):
                    above, below = upper[j], lower[j]
                    upper[j], lower[j] = cos * above + sin * below, cos * below - sin * above
        left, residual = equation[hidden:last], equation[last]
        for j in range(len(left)):
            slopes[j] += left[j] * residual
            precisions[j] += left[j] * left[j]
    for member in range(len(columns)):
        place = columns[member] - hidden
        if place >= 0:
            length = math.sqrt(precisions[place])
            out[0, place], out[1, place] = slopes[place] / length, units[member] / length


@kernel
def _at(mixture: Floats, point: float) -> tuple[float, float, float, float]:
    """The log density, the step of EM toward a mode, that of Newton, and the local sd."""
    largest, unit = -np.inf, mixture[2, 0]
    for k in range(mixture.shape[1]):
        largest = max(largest, mixture[0, k] - 0.5 * ((mixture[1, k] - point) / mixture[2, k]) ** 2)
    total = slope = square = precision = 0.0
    for k in range(mixture.shape[1]):
        z, narrowness = (mixture[1, k] - point) / mixture[2, k], unit / mixture[2, k]
        log = mixture[0, k] - 0.5 * z * z - largest
        if log > -40.0:
            share = math.exp(log)
            total += share
            slope += share * z * narrowness
            square += share * (z * narrowness) ** 2
            precision += share * narrowness**2
    curvature = max(precision - square + slope * slope / total, precision / 64)
    steps = unit * slope / precision, unit * slope / curvature
    return largest + math.log(total), *steps, unit * math.sqrt(total / precision)


@kernel
def _climb(mixture: Floats, point: float) -> tuple[float, float]:
    """A local mode and its log density. Newton's step is taken if it rises; EM's always does."""
    here = _at(mixture, point)
    for _ in range(_MOST_STEPS):
        height, safe, bold, sd = here
        if not abs(bold) > 1e-7 * sd:
            break
        step, here = bold, _at(mixture, point + bold)
        if not here[0] >= height:
            step, here = safe, _at(mixture, point + safe)
        point += step
        if not here[0] > height:
            break
    return point, here[0]


@kernel
def _mode(mixture: Floats) -> tuple[float, float]:
    """The highest mode and its log density. Of equal ones, that which the value lies under."""
    if mixture.shape[1] == 1:
        return mixture[1, 0], mixture[0, 0]
    mode, highest = _climb(mixture, 0.0)
    peaks, heights = mixture[0].copy(), np.full(mixture.shape[1], -np.inf)
    for _ in range(min(_MEANS_TRIED, len(peaks))):
        k = np.argmax(peaks)
        peaks[k], heights[k] = -np.inf, _at(mixture, mixture[1, k])[0]
    for _ in range(min(_CLIMBS, len(peaks))):
        k = np.argmax(heights)
        heights[k] = -np.inf
        point, height = _climb(mixture, mixture[1, k])
        if height > highest + _TIE:
            mode, highest = point, height
    return mode, highest


@kernel
def _describe(log_posterior: Floats, normals: Floats, mixture: Floats, out: Floats) -> None:
    """normals: (2, K), z-scores and sds. A state's weight is its posterior over its density."""
    size, largest = len(log_posterior), -np.inf
    for k in range(size):
        z, sd = normals[0, k], normals[1, k]
        if size > 1 and abs(z) > _MOST_Z:
            return  # Adding z² / 2 back would leave too few digits of the weight.
        mixture[0, k] = log_posterior[k] + 0.5 * z * z + math.log(sd) if size > 1 else 0.0
        mixture[1, k], mixture[2, k] = -z * sd, sd
        largest = max(largest, mixture[0, k])
    total = mean = variance = 0.0
    unit, origin = mixture[2, 0], mixture[1, 0]
    for k in range(size):
        weight = math.exp(mixture[0, k] - largest)
        total += weight
        mean += weight * (mixture[1, k] - origin)
    for k in range(size):
        mixture[0, k] -= largest + math.log(total)
        gap = (mixture[1, k] - origin - mean / total) / unit
        variance += math.exp(mixture[0, k]) * (gap * gap + (mixture[2, k] / unit) ** 2)
        mixture[0, k] -= math.log(mixture[2, k]) + _HALF_LOG_TAU
    out[LOG_DENSITY], out[SD] = _at(mixture[:, :size], 0.0)[0], unit * math.sqrt(variance)
    out[MODE], out[LOG_DENSITY_AT_MODE] = _mode(mixture[:, :size])


@kernel
def block_conditionals(
    block: Block, most_missing: int, log_posterior: Floats, asked: Ints
) -> Floats:
    """(4, A, N), for the values `asked`, each of which is the child of one of the families.

    log_posterior: (cells, N), given the whole row. All four are NaN where the value is missing,
    the row is impossible, or rounding would spoil the result.
    """
    cells, rows = log_posterior.shape
    found = np.full((4, len(asked), rows), np.nan)
    columns = np.empty(len(block.values), np.int64)
    root = np.empty((most_missing + 1, most_missing + len(asked) + 1))
    normals, logs, mixture = np.empty((cells, 2, len(asked))), np.empty(cells), np.empty((3, cells))
    for row in range(rows):
        hidden = shown = size = 0
        for member in range(len(columns)):
            columns[member] = hidden if math.isnan(block.values[member, row]) else -1
            hidden += columns[member] >= 0
        for member in asked:
            if columns[member] < 0:
                columns[member] = hidden + shown
                shown += 1
        for cell in range(cells):
            if shown and log_posterior[cell, row] > -np.inf:
                _normals(block, row, cell, columns, hidden, root, normals[size])
                logs[size] = log_posterior[cell, row]
                size += 1
        for at in range(len(asked)):
            place = columns[asked[at]] - hidden
            if size and place >= 0:
                _describe(logs[:size], normals[:size, :, place].T, mixture, found[:, at, row])
                found[MODE, at, row] += block.values[asked[at], row]
    return found
