"""An affine map of one-hot and numeric inputs, without writing out the one-hot columns.

`weights` is (inputs, outputs): the intercept, then each discrete parent's states from its row
of `starts`, then the continuous parents. `codes` is (N, discrete), `values` (N, continuous).
"""

import numpy as np

from engine.arrays import Codes, Floats, Ints
from engine.kernels import summing_kernel


@summing_kernel
def affine(codes: Codes, values: Floats, starts: Ints, weights: Floats) -> Floats:
    """(N, outputs)."""
    outputs, first_number = weights.shape[1], len(weights) - values.shape[1]
    out = np.empty((len(codes), outputs))
    for row in range(len(codes)):
        for k in range(outputs):
            out[row, k] = weights[0, k]
        for parent in range(len(starts)):
            at = np.uint64(starts[parent] + codes[row, parent])
            for k in range(outputs):
                out[row, k] += weights[at, k]
        for parent in range(values.shape[1]):
            value, at = values[row, parent], np.uint64(first_number + parent)
            for k in range(outputs):
                out[row, k] += value * weights[at, k]
    return out
