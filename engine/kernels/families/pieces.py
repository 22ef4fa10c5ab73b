"""Moments of a piecewise linear function f of normal variables.

One normal's are sums over the pieces within its reach, which may be hundreds. But a normal is a
narrower one, of sd δ, blurred by another. The moments under the narrow one are smooth in its mean,
so they are tabulated once, and the trapezoid rule over that table is exact to about 1e-9.
"""

import math
from typing import NamedTuple

import numpy as np

from engine.arrays import Floats
from engine.kernels import kernel
from engine.kernels.inner import inner

_REACH = 7.5
_NEGLIGIBLE = 1e-14
_FINEST, _LEVELS, _SPAN = 2.0**-6, 7, 14.0
"""δ doubles from level to level. A table covers the means from −`_SPAN` to `_SPAN`."""
_SPACING = math.sqrt(0.5)
_POINTS = int(2 * _SPAN / (_FINEST * _SPACING)) + 1


class Pieces(NamedTuple):
    """f(z) = levels[j] + slopes[j] · z between edges[j] and edges[j + 1]. The ends are infinite."""

    edges: Floats
    levels: Floats
    slopes: Floats


@inner
def _value(pieces: Pieces, z: float) -> float:
    piece = _piece(pieces.edges, z)
    return pieces.levels[piece] + pieces.slopes[piece] * z


@inner
def _piece(edges: Floats, z: float) -> int:
    low, size = 0, len(edges) - 1
    while size > 1:
        half = size // 2
        low += half * (edges[low + half] <= z)
        size -= half
    return low


@inner
def _by_pieces(pieces: Pieces, mean: float, sd: float, origin: float) -> tuple[float, float]:
    """E[f − origin] and E[(f − origin)²]."""
    edges, levels, slopes = pieces
    piece, first, second = _piece(edges, mean - _REACH * sd), 0.0, 0.0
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
        first += a * share + b * along
        second += (
            a * a * share + 2 * a * b * along + b * b * (share + edge_height - new_edge_height)
        )
        below, height, edge_height = above, new_height, new_edge_height
        piece += 1
    return first, second


@kernel
def tabulated(pieces: Pieces) -> Floats:
    """(levels, points, 2): the mean and the variance of f under each narrow normal."""
    table = np.zeros((_LEVELS, _POINTS, 2))
    for level in range(_LEVELS):
        sd = _FINEST * 2**level
        for point in range(int(2 * _SPAN / (sd * _SPACING)) + 1):
            mean = point * sd * _SPACING - _SPAN
            origin = _value(pieces, mean)
            first, second = _by_pieces(pieces, mean, sd, origin)
            table[level, point, 0], table[level, point, 1] = origin + first, second - first * first
    return table


@inner
def _by_table(
    table: Floats, level: int, mean: float, sd: float, origin: float
) -> tuple[float, float]:
    narrow = _FINEST * 2**level
    step, blur = narrow * _SPACING, math.sqrt(sd * sd - narrow * narrow)
    start = math.ceil((mean - _REACH * blur + _SPAN) / step)
    t, gap = (start * step - _SPAN - mean) / blur, step / blur
    # Each height of the normal follows from the last by two products.
    height, ratio, bend = (
        math.exp(-0.5 * t * t),
        math.exp(-gap * (t + gap / 2)),
        math.exp(-gap * gap),
    )
    total = first = second = 0.0
    for point in range(start, start + int(2 * _REACH / gap)):
        own = table[level, point, 0] - origin
        total += height
        first += height * own
        second += height * (own * own + table[level, point, 1])
        height, ratio = height * ratio, ratio * bend
    return first / total, second / total


@kernel
def moments(pieces: Pieces, table: Floats, weights: Floats, means: Floats, sds: Floats) -> Floats:
    """(2, N): the mean and variance of f(z), where z is a mixture of normals, each (N, K).

    Sums are taken around f at the heaviest component's mean, so a small variance keeps its digits.
    """
    found = np.zeros((2, len(weights)))
    for row in range(len(weights)):
        origin = _value(pieces, means[row, np.argmax(weights[row])])
        total = first = second = 0.0
        for k in range(weights.shape[1]):
            weight, mean, sd = weights[row, k], means[row, k], sds[row, k]
            if not weight > _NEGLIGIBLE:
                continue
            level = math.frexp(sd * _SPACING / _FINEST)[1] - 1
            if 0 <= level < _LEVELS and abs(mean) + _REACH * sd < _SPAN:
                own = _by_table(table, level, mean, sd, origin)
            else:
                own = _by_pieces(pieces, mean, sd, origin)
            total, first, second = total + weight, first + weight * own[0], second + weight * own[1]
        if total > 0:
            found[0, row] = origin + first / total
            found[1, row] = max(second / total - (first / total) ** 2, 0.0)
    return found
