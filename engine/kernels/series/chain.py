"""The forward-backward algorithm on a dense chain of K states, in scaled probabilities."""

import math

import numpy as np

from engine.arrays import Floats, Ints
from engine.kernels import summing_kernel

LEAST_EMISSION = 1e-200
_LEAST_PREDICTION = 1e-100
"""While no possible state is less likely than this, what `LEAST_EMISSION` adds stays negligible."""


@summing_kernel
def forward_backward(
    emissions: Floats, positions: Ints, weights: Floats, start: Floats, moves: Floats, pairs: Floats
) -> tuple[float, Floats]:
    """The weighted log-likelihood, which is NaN if scaling cannot hold it, and (T, K) posteriors.

    emissions: (T, K). moves: (K, K), from a row's state. pairs: gains the expected moves.
    The posteriors are weighted.
    """
    steps, size = emissions.shape
    found, predicted, onward = np.empty((steps, size)), np.empty(size), np.empty(size)
    into, scales = np.ascontiguousarray(moves.T), np.empty(steps)
    log, product = 0.0, 1.0
    for t in range(steps):
        total, doubtful = 0.0, False
        for j in range(size):
            p = start[j]
            if positions[t]:
                p = 0.0
                for i in range(size):
                    p += found[t - 1, i] * into[j, i]
            predicted[j] = p
        for j in range(size):
            doubtful |= (predicted[j] > 0) & (predicted[j] < _LEAST_PREDICTION)
            total += predicted[j] * emissions[t, j]
        if doubtful or not total > _LEAST_PREDICTION:
            return math.nan, found
        scales[t] = scale = 1 / total
        for j in range(size):
            found[t, j] = predicted[j] * emissions[t, j] * scale
        product *= total
        if product < 1e-200 or t + 1 == steps or not positions[t + 1]:
            log, product = log + weights[t] * math.log(product), 1.0

    outer, backward = np.zeros((size, size)), np.empty(size)
    for t in range(steps - 1, -1, -1):
        if t + 1 == steps or not positions[t + 1]:
            backward[:] = weights[t]
        else:
            for i in range(size):
                total, own = 0.0, found[t, i]
                for j in range(size):
                    total += moves[i, j] * onward[j]
                    outer[i, j] += own * onward[j]
                # A state that cannot be reached may explain the rest without bound.
                backward[i] = total if own > 0 else 0.0
        for j in range(size):
            onward[j] = backward[j] * emissions[t, j] * scales[t]
            found[t, j] *= backward[j]
    for i in range(size):
        for j in range(size):
            pairs[i, j] += outer[i, j] * moves[i, j]
    return log, found
