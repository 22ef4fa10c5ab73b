"""An exponential that vectorises, unlike `math.exp`, for use within kernels."""

import math

import numpy as np

from engine.kernels.inner import fused

_LEAST_LOG = -700.0
_LN_2 = math.log(2)


@fused
def exp(x: float) -> float:
    """For x ≤ 0, as 2ⁿ eʳ with a Taylor series in r. It stops falling at e⁻⁷⁰⁰."""
    x = _LEAST_LOG if x < _LEAST_LOG else x
    n = np.floor(x * (1 / _LN_2) + 0.5)
    r = x - n * _LN_2
    p = 1 / 40320 + r * (1 / 362880 + r * (1 / 3628800 + r * (1 / 39916800 + r * (1 / 479001600))))
    p = 1 / 24 + r * (1 / 120 + r * (1 / 720 + r * (1 / 5040 + r * p)))
    p = 1 + r * (1 + r * (1 / 2 + r * (1 / 6 + r * p)))
    return p * np.int64((np.int64(np.int32(n)) + 1023) << 52).view(np.float64)
