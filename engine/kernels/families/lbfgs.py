"""The two-loop recursion of L-BFGS."""

import numpy as np

from engine.arrays import Floats
from engine.kernels import summing_kernel


@summing_kernel
def descent_direction(steps: Floats, changes: Floats, count: int, gradient: Floats) -> Floats:
    """−H · gradient, where H estimates the inverse Hessian from the last of `count` pairs.

    steps, changes: (memory, P), in the point and in its gradient. Pair i is in row i % memory.
    """
    memory, size = steps.shape
    found, shares, curvatures, scale = np.zeros(size), np.zeros(memory), np.zeros(memory), 1.0
    for at in range(size):
        found[at] = -gradient[at]
    first = max(count - memory, 0)
    for pair in range(count - 1, first - 1, -1):
        row, along, curvature, square = pair % memory, 0.0, 0.0, 0.0
        for at in range(size):
            along += steps[row, at] * found[at]
            curvature += steps[row, at] * changes[row, at]
            square += changes[row, at] * changes[row, at]
        share = shares[row] = along / curvature
        curvatures[row] = curvature
        scale = curvature / square if pair == count - 1 else scale
        for at in range(size):
            found[at] -= share * changes[row, at]
    for at in range(size):
        found[at] *= scale
    for pair in range(first, count):
        row, along = pair % memory, 0.0
        for at in range(size):
            along += changes[row, at] * found[at]
        share = shares[row] - along / curvatures[row]
        for at in range(size):
            found[at] += share * steps[row, at]
    return found
