"""The log-likelihood of a softmax over layers of affine maps with tanh between, and its gradient.

A layer is (1 + inputs, outputs), its intercepts first. Here its outputs are padded to whole cells
of `LANES` floats, so that a one-hot input costs one vector addition for each cell.
"""

import math

import numpy as np

from engine.arrays import Codes, Floats, Ints
from engine.kernels import summing_kernel
from engine.kernels.inner import fused, inner
from engine.kernels.lanes import LANES, dot, plus_product, read, spread, write

_TILE = 32
"""The rows that go through the layers together."""
_LEAST_LOG = -700.0
_LN_2 = math.log(2)


@fused
def _exp(x: float) -> float:
    """For x ≤ 0, as 2ⁿ eʳ with a Taylor series in r. Unlike `math.exp`, it vectorises."""
    x = _LEAST_LOG if x < _LEAST_LOG else x
    n = np.floor(x * (1 / _LN_2) + 0.5)
    r = x - n * _LN_2
    p = 1 / 40320 + r * (1 / 362880 + r * (1 / 3628800 + r * (1 / 39916800 + r * (1 / 479001600))))
    p = 1 / 24 + r * (1 / 120 + r * (1 / 720 + r * (1 / 5040 + r * p)))
    p = 1 + r * (1 + r * (1 / 2 + r * (1 / 6 + r * p)))
    return p * np.int64((np.int64(np.int32(n)) + 1023) << 52).view(np.float64)


@inner
def _tanh(numbers: Floats) -> None:
    for at in range(len(numbers)):
        e = _exp(-2 * abs(numbers[at]))
        numbers[at] = math.copysign((1 - e) / (1 + e), numbers[at])


@inner
def _affine(layer: Floats, cells: int, hot: Ints, numbers: Floats, count: int, out: Floats) -> None:
    """A tile's outputs. hot: (rows, ·), the inputs that are 1. numbers: the last `count` inputs."""
    first, width = len(layer) // LANES - count * cells, len(numbers) // _TILE
    for row in range(len(hot)):
        for cell in range(cells):
            total = read(layer, np.uint64(cell))
            for at in range(hot.shape[1]):
                weights = read(layer, np.uint64(hot[row, at] * cells + cell))
                total = plus_product(total, spread(1.0), weights)
            for at in range(count):
                weights = read(layer, np.uint64(first + at * cells + cell))
                total = plus_product(total, spread(numbers[np.uint64(row * width + at)]), weights)
            write(out, np.uint64(row * cells + cell), total)


@fused
def _add(gradient: Floats, cell: int, factor: float, slopes: object) -> None:
    at = np.uint64(cell)
    write(gradient, at, plus_product(read(gradient, at), spread(factor), slopes))


@inner
def _add_affine_gradient(
    gradient: Floats, cells: int, hot: Ints, numbers: Floats, count: int, slopes: Floats
) -> None:
    """That in the layer of `_affine`, from the `slopes` in its outputs."""
    first, width = len(gradient) // LANES - count * cells, len(numbers) // _TILE
    for row in range(len(hot)):
        for cell in range(cells):
            own = read(slopes, np.uint64(row * cells + cell))
            _add(gradient, cell, 1.0, own)
            for at in range(hot.shape[1]):
                _add(gradient, hot[row, at] * cells + cell, 1.0, own)
            for at in range(count):
                _add(gradient, first + at * cells + cell, numbers[np.uint64(row * width + at)], own)


@inner
def _back_through_tanh(
    layer: Floats, cells: int, rows: int, activations: Floats, count: int, slopes: Floats
) -> None:
    """Replaces `activations`, the layer's inputs, by the slopes in what their tanh was taken of."""
    width = len(activations) // _TILE
    for row in range(rows):
        for unit in range(count):
            total, at = 0.0, np.uint64(row * width + unit)
            for cell in range(cells):
                weights = read(layer, np.uint64((1 + unit) * cells + cell))
                total += dot(weights, read(slopes, np.uint64(row * cells + cell)))
            activations[at] = total * (1 - activations[at] ** 2)


@inner
def _softmax(scores: Floats, states: int, outcomes: Codes, weights: Floats, odds: Floats) -> float:
    """The rows' log-likelihood. Their padded `scores` are replaced by its slopes in them."""
    width, total = len(scores) // _TILE, 0.0
    for row in range(len(weights)):
        own, largest = scores[row * width :], -math.inf
        for state in range(states):
            largest = own[state] if own[state] > largest else largest
        for state in range(states):
            odds[np.uint64(row * states + state)] = own[state] - largest
        total += weights[row] * (own[outcomes[row]] - largest)
    for at in range(len(weights) * states):
        odds[at] = _exp(odds[at])
    for row in range(len(weights)):
        own, its, whole = scores[row * width :], odds[row * states :], 0.0
        for state in range(states):
            whole += its[state]
        share = weights[row] / whole
        for state in range(states):
            own[state] = -share * its[state]
        own[outcomes[row]] += weights[row]
        total -= weights[row] * math.log(whole)
    return total


@inner
def _copy(shapes: Ints, cells: Ints, plain: Floats, padded: Floats, padding: np.bool_) -> None:
    here = there = 0
    for depth in range(len(shapes)):
        for _ in range(shapes[depth, 0]):
            for unit in range(shapes[depth, 1]):
                if padding:
                    padded[np.uint64(there + unit)] = plain[np.uint64(here + unit)]
                else:
                    plain[np.uint64(here + unit)] = padded[np.uint64(there + unit)]
            here, there = here + shapes[depth, 1], there + cells[depth] * LANES


@summing_kernel
def likelihood_and_gradient(
    codes: Codes,
    values: Floats,
    weights: Floats,
    starts: Ints,
    standard: Floats,
    shapes: Ints,
    theta: Floats,
    gradient: Floats,
) -> float:
    """Returns the log-likelihood, and writes its `gradient` in `theta`, the flattened layers.

    codes: (discrete parents + 1, N), the outcome last. values: (continuous parents, N).
    starts: the input of each discrete parent's first state. shapes: (layers, 2).
    standard: (2, continuous parents), their centres and spreads.
    """
    depths = len(shapes)
    spans = np.zeros((3, depths + 2), np.int64)
    cells, ends, places = spans[0], spans[1], spans[2]
    places[1] = _TILE * len(values)
    for depth in range(depths):
        cells[depth] = -(-shapes[depth, 1] // LANES)
        ends[depth + 1] = ends[depth] + shapes[depth, 0] * cells[depth] * LANES
        places[depth + 2] = places[depth + 1] + _TILE * cells[depth] * LANES
    padded, sums = np.zeros(ends[depths]), np.zeros(ends[depths])
    _copy(shapes, cells, theta, padded, np.bool_(True))
    # A tile's numbers, and then each layer's outputs, which the way back replaces by slopes.
    units, odds = np.zeros(places[depths + 1]), np.zeros(_TILE * shapes[-1, 1])
    hot, none = np.zeros((_TILE, len(starts)), np.int64), np.zeros((_TILE, 0), np.int64)
    total = 0.0
    for start in range(0, len(weights), _TILE):
        rows = min(_TILE, len(weights) - start)
        for parent in range(len(starts)):
            for row in range(rows):
                hot[row, parent] = starts[parent] + codes[parent, np.uint64(start + row)]
        for parent in range(len(values)):
            centre, scale = standard[0, parent], 1 / standard[1, parent]
            for row in range(rows):
                value = values[parent, np.uint64(start + row)]
                units[np.uint64(row * len(values) + parent)] = (value - centre) * scale
        for depth in range(depths):
            below = units[places[depth] : places[depth + 1]]
            ones, count = (none, shapes[depth, 0] - 1) if depth else (hot, len(values))
            if depth:
                _tanh(below[: rows * cells[depth - 1] * LANES])
            layer, above = padded[ends[depth] : ends[depth + 1]], units[places[depth + 1] :]
            _affine(layer, cells[depth], ones[:rows], below, count, above)
        outcomes, shares = codes[-1, start : start + rows], weights[start : start + rows]
        total += _softmax(units[places[depths] :], shapes[-1, 1], outcomes, shares, odds)
        for depth in range(depths - 1, -1, -1):
            below, above = units[places[depth] : places[depth + 1]], units[places[depth + 1] :]
            ones, count = (none, shapes[depth, 0] - 1) if depth else (hot, len(values))
            span = slice(ends[depth], ends[depth + 1])
            _add_affine_gradient(sums[span], cells[depth], ones[:rows], below, count, above)
            if depth:
                _back_through_tanh(padded[span], cells[depth], rows, below, count, above)
    _copy(shapes, cells, gradient, sums, np.bool_(False))
    return total
