"""Moments of a piecewise linear function of normal variables."""

import math

import numpy as np

from engine.arrays import Floats
from engine.kernels import kernel

_REACH = 7.5
_NEGLIGIBLE = 1e-14


@kernel
def moments(
    edges: Floats, levels: Floats, slopes: Floats, weights: Floats, means: Floats, sds: Floats
) -> Floats:
    """(2, N): the mean and variance of f(z), where z is a mixture of normals, each (K, N).

    f(z) = levels[j] + slopes[j] · z between edges[j] and edges[j + 1]. Sums are taken around f at
    the heaviest component's mean, so a small variance keeps its digits.
    """
    found = np.zeros((2, weights.shape[1]))
    for row in range(weights.shape[1]):
        centre = means[np.argmax(weights[:, row]), row]
        piece = min(max(np.searchsorted(edges, centre) - 1, 0), len(levels) - 1)
        origin, total, first, second = levels[piece] + slopes[piece] * centre, 0.0, 0.0, 0.0
        for k in range(len(weights)):
            weight, mean, sd = weights[k, row], means[k, row], sds[k, row]
            if not weight > _NEGLIGIBLE:
                continue
            total += weight
            piece = max(np.searchsorted(edges, mean - _REACH * sd) - 1, 0)
            below = height = edge_height = 0.0
            while below < 1.0:
                t = (edges[piece + 1] - mean) / sd
                above, new_height, new_edge_height = 1.0, 0.0, 0.0
                if t < _REACH:
                    above = 0.5 * math.erfc(-t * math.sqrt(0.5))
                    new_height = math.exp(-0.5 * t * t) / math.sqrt(2 * math.pi)
                    new_edge_height = t * new_height
                a, b = levels[piece] + slopes[piece] * mean - origin, slopes[piece] * sd
                share, along = above - below, height - new_height
                first += weight * (a * share + b * along)
                squares = share + edge_height - new_edge_height
                second += weight * (a * a * share + 2 * a * b * along + b * b * squares)
                below, height, edge_height = above, new_height, new_edge_height
                piece += 1
        if total > 0:
            found[0, row] = origin + first / total
            found[1, row] = max(second / total - (first / total) ** 2, 0.0)
    return found
