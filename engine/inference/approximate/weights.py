"""What importance weights are worth, and how a proposal learns from them."""

import numpy as np

from engine.arrays import Floats

_LEAST_SHARE = 0.15
_HALVINGS = 20


def effective_size(weights: Floats) -> float:
    """Kish's (Σ w)² / Σ w²."""
    squares = float(weights @ weights)
    return float(weights.sum()) ** 2 / squares if squares else 0.0


def tempered(logs: Floats, size: float) -> Floats:
    """The weights to the highest power, up to 1, that leaves them worth `size` draws. Sum: 1.

    A proposal that is fitted to them moves towards the posterior, without collapsing on one draw.
    """
    possible = logs > -np.inf
    logs = np.where(possible, logs - logs.max(), 0.0)
    weights = np.exp(logs) * possible
    if effective_size(weights) < size:
        low, high = -700.0, 0.0
        for _ in range(_HALVINGS):
            middle = (low + high) / 2
            enough = effective_size(np.exp(np.exp(middle) * logs) * possible) >= size
            low, high = (middle, high) if enough else (low, middle)
        weights = np.exp(np.exp(low) * logs) * possible
    return weights / weights.sum()


def mixture_shares(log_responsibilities: Floats, weights: Floats) -> Floats:
    """Each component's share of the weight, but never so little that it stops guarding."""
    shares = np.exp(log_responsibilities) @ weights
    shares = shares**2 / (shares @ shares)
    return _LEAST_SHARE + (1 - _LEAST_SHARE * len(shares)) * shares
