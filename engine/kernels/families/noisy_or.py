"""The log-likelihood of a noisy-OR's rows in θ = −ln(1 − p), and its gradient."""

import math

import numpy as np

from engine.arrays import Codes, Floats, Ints
from engine.kernels import summing_kernel

LEAST_CHANCE = 1e-200


@summing_kernel
def likelihood_and_gradient(
    codes: Codes, weights: Floats, starts: Ints, off: int, theta: Floats, gradient: Floats
) -> float:
    """Returns the log-likelihood, and adds its gradient to `gradient`.

    codes: (parents + 1, N), the node last, and `off` in its off state.
    theta: the leak, and then each parent's states from its place in `starts`.
    """
    total = leak = 0.0
    for row in range(len(weights)):
        strength = theta[0]
        for parent in range(len(starts)):
            strength += theta[np.uint64(starts[parent] + codes[parent, row])]
        value, slope = -strength, -1.0
        if codes[len(starts), row] != off:
            chance = max(-math.expm1(-strength), LEAST_CHANCE)
            value, slope = math.log(chance), (1 - chance) / chance
        total, slope = total + weights[row] * value, weights[row] * slope
        leak += slope
        for parent in range(len(starts)):
            gradient[np.uint64(starts[parent] + codes[parent, row])] += slope
    gradient[0] += leak
    return total
