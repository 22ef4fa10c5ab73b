"""The forward-backward algorithm on a dense chain of K states, in scaled probabilities."""

import math

import numpy as np

from engine.arrays import Floats, Ints
from engine.kernels import summing_kernel
from engine.kernels.inner import fused, inner
from engine.kernels.lanes import LANES, plus_product, read, spread, write

_LEAST_LOG = -460.0
_LEAST_PREDICTION = 1e-100
"""While no possible state is less likely than this, flooring emissions adds next to nothing."""


@fused
def _exp(x: float) -> float:
    """For −460 ≤ x ≤ 0: a Taylor series at x / 1,024, squared ten times, which vectorises."""
    x *= 1 / 1024
    p = 1 + x * (1 / 9) * (1 + x * (1 / 10) * (1 + x * (1 / 11) * (1 + x * (1 / 12))))
    p = 1 + x * (1 / 5) * (1 + x * (1 / 6) * (1 + x * (1 / 7) * (1 + x * (1 / 8) * p)))
    p = 1 + x * (1 + x * (1 / 2) * (1 + x * (1 / 3) * (1 + x * (1 / 4) * p)))
    return ((((p**4) ** 4) ** 4) ** 4) ** 4


@summing_kernel
def scale_emissions(logs: Floats, weights: Floats, out: Floats) -> float:
    """exp(logs − each step's largest), from (K, N) into (N, K). Returns Σ weight × largest."""
    largest, total = logs[0].copy(), 0.0
    for state in range(1, len(logs)):
        for t in range(len(largest)):
            largest[t] = logs[state, t] if logs[state, t] > largest[t] else largest[t]
    for state in range(len(logs)):
        own = logs[state]
        for t in range(len(own)):
            gap = own[t] - largest[t]
            own[t] = _exp(gap if gap > _LEAST_LOG else _LEAST_LOG) * (gap > -math.inf)
    for t in range(len(largest)):
        total += weights[t] * largest[t]
        for state in range(len(logs)):
            out[t, state] = logs[state, t]
    return total


@inner
def _product(vector: Floats, rows: Floats, cells: int, out: Floats) -> None:
    """vector @ rows, whose rows are so many cells of lanes."""
    for cell in range(cells):
        total = spread(0.0)
        for i in range(len(vector)):
            total = plus_product(total, spread(vector[i]), read(rows, i * cells + cell))
        write(out, cell, total)


@summing_kernel
def forward_backward(
    emissions: Floats,
    positions: Ints,
    weights: Floats,
    start: Floats,
    moves: Floats,
    found: Floats,
    pairs: Floats,
) -> float:
    """The weighted log-likelihood, or NaN if scaling cannot hold it.

    emissions: (T, K), which are used up. moves: (K, K), from a row's state.
    found: (T, K), filled with the weighted posteriors. pairs: (K, K), with the expected moves.
    """
    steps, size = emissions.shape
    cells = (size + LANES - 1) // LANES
    width = cells * LANES
    onto, back, outer = np.zeros(size * width), np.zeros(size * width), np.zeros(size * width)
    for i in range(size):
        for j in range(size):
            onto[i * width + j] = back[j * width + i] = moves[i, j]
    predicted, onward, log, product = np.zeros(width), np.zeros(width), 0.0, 1.0
    for t in range(steps):
        if positions[t]:
            _product(found[t - 1], onto, cells, predicted)
        else:
            for j in range(size):
                predicted[j] = start[j]
        total, doubtful = 0.0, False
        for j in range(size):
            doubtful |= (predicted[j] > 0) & (predicted[j] < _LEAST_PREDICTION)
            total += predicted[j] * emissions[t, j]
        if doubtful or not total > _LEAST_PREDICTION:
            return math.nan
        scale = 1 / total
        for j in range(size):
            # A state that cannot be reached may explain the rest without bound.
            emissions[t, j] = emissions[t, j] * scale if predicted[j] > 0 else 0.0
            found[t, j] = predicted[j] * emissions[t, j]
        product *= total
        if product < 1e-200 or t + 1 == steps or not positions[t + 1]:
            log, product = log + weights[t] * math.log(product), 1.0

    backward = predicted
    for t in range(steps - 1, -1, -1):
        if t + 1 == steps or not positions[t + 1]:
            for j in range(size):
                backward[j] = weights[t]
        else:
            _product(onward[:size], back, cells, backward)
            for cell in range(cells):
                later = read(onward, cell)
                for i in range(size):
                    at = i * cells + cell
                    write(outer, at, plus_product(read(outer, at), spread(found[t, i]), later))
        for j in range(size):
            onward[j] = backward[j] * emissions[t, j]
            found[t, j] *= backward[j]
    for i in range(size):
        for j in range(size):
            pairs[i, j] = outer[i * width + j] * moves[i, j]
    return log
