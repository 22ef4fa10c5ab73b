"""The log-likelihood of a softmax over layers of affine maps with tanh between, and its gradient.

A layer is (1 + inputs, outputs), its intercepts first. Rows go through the layers a tile at a time,
as the contiguous axis, so narrow layers waste nothing. One-hot inputs are the exception: their
weights are padded to whole cells of `LANES` outputs, and each costs one vector addition for a cell.
A parent's usual state is moved into the intercepts, where it costs nothing.
"""

import math

import numpy as np

from engine.arrays import Codes, Floats, Ints
from engine.kernels import summing_kernel
from engine.kernels.exponential import exp
from engine.kernels.inner import fused, inner
from engine.kernels.lanes import LANES, dot, plus_product, read, spread, write

_PARTS = 4
_TILE = _PARTS * LANES
"""The rows that go through the layers together. A unit's values in them are `_PARTS` cells."""


@fused
def _part(units: Floats, unit: int, part: int) -> object:
    return read(units, np.uint64(unit * _PARTS + part))


@fused
def _add_products(
    weights: Floats, step: int, units: Floats, count: int, out: Floats, unit: int
) -> None:
    """One unit of `out` += Σ weights[at · step] · units[at], over the first `count` units."""
    for part in range(0, _PARTS, 2):
        first, second = _part(out, unit, part), _part(out, unit, part + 1)
        for at in range(count):
            weight = spread(weights[np.uint64(at * step)])
            first = plus_product(first, weight, _part(units, at, part))
            second = plus_product(second, weight, _part(units, at, part + 1))
        write(out, np.uint64(unit * _PARTS + part), first)
        write(out, np.uint64(unit * _PARTS + part + 1), second)


@inner
def _forward(layer: Floats, outputs: int, below: Floats, above: Floats) -> None:
    """above += the intercepts, and the layer's last inputs times their values in `below`."""
    count = len(below) // _TILE
    first = len(layer) - count * outputs
    for unit in range(outputs):
        own, intercept = above[unit * _TILE :], layer[unit]
        for row in range(_TILE):
            own[row] += intercept
        _add_products(layer[first + unit :], outputs, below, count, above, unit)


@inner
def _add_gradient(gradient: Floats, outputs: int, below: Floats, slopes: Floats) -> None:
    """That in the weights of `_forward`, from the `slopes` in its outputs."""
    count = len(below) // _TILE
    first = len(gradient) - count * outputs
    for unit in range(outputs):
        own, whole = slopes[unit * _TILE :], 0.0
        for row in range(_TILE):
            whole += own[row]
        gradient[unit] += whole
        for at in range(count):
            total = spread(0.0)
            for part in range(_PARTS):
                total = plus_product(total, _part(below, at, part), _part(slopes, unit, part))
            gradient[np.uint64(first + at * outputs + unit)] += dot(total, spread(1.0))


@inner
def _tanh(numbers: Floats) -> None:
    for at in range(len(numbers)):
        e = exp(-2 * abs(numbers[at]))
        numbers[at] = math.copysign((1 - e) / (1 + e), numbers[at])


@inner
def _back_through_tanh(
    layer: Floats, outputs: int, activations: Floats, slopes: Floats, sums: Floats
) -> None:
    """Replaces `activations`, the layer's inputs, by the slopes in what their tanh was taken of."""
    for unit in range(len(activations) // _TILE):
        for row in range(_TILE):
            sums[row] = 0.0
        _add_products(layer[(1 + unit) * outputs :], 1, slopes, outputs, sums, 0)
        own = activations[unit * _TILE :]
        for row in range(_TILE):
            own[row] = sums[row] * (1 - own[row] * own[row])


@inner
def _softmax(scores: Floats, outcomes: Codes, weights: Floats, spare: Floats) -> float:
    """The rows' log-likelihood. Their `scores` are replaced by its slopes in them."""
    states, total = len(scores) // _TILE, 0.0
    largest, wholes = spare[:_TILE], spare[_TILE:]
    for row in range(_TILE):
        largest[row], wholes[row] = -math.inf, 0.0
    for state in range(states):
        own = scores[state * _TILE :]
        for row in range(_TILE):
            largest[row] = own[row] if own[row] > largest[row] else largest[row]
    for row in range(len(weights)):
        total += weights[row] * (scores[np.uint64(outcomes[row] * _TILE + row)] - largest[row])
    for state in range(states):
        own = scores[state * _TILE :]
        for row in range(_TILE):
            own[row] = exp(own[row] - largest[row])
        for row in range(_TILE):
            wholes[row] += own[row]
    for row in range(len(weights)):
        total -= weights[row] * math.log(wholes[row])
    # The rows that fill up the last tile have no slope.
    for row in range(_TILE):
        wholes[row] = -weights[row] / wholes[row] if row < len(weights) else 0.0
    for state in range(states):
        own = scores[state * _TILE :]
        for row in range(_TILE):
            own[row] *= wholes[row]
    for row in range(len(weights)):
        scores[np.uint64(outcomes[row] * _TILE + row)] += weights[row]
    return total


@inner
def _usual_state(codes: Codes) -> int:
    """That of most of the first rows if there is one, by Boyer and Moore's vote, or else any."""
    state, lead = 0, 0
    for row in range(min(len(codes), 2 * _TILE)):
        state = state if lead else codes[row]
        lead += 1 if codes[row] == state else -1
    return state


@inner
def _list_unusual(
    codes: Codes, first: int, rows: int, starts: Ints, usual: Ints, hot: Ints
) -> None:
    """hot: (tile, 2 + parents), for each row how many of its inputs are unusual, and then those."""
    for row in range(rows):
        count = 0
        for parent in range(len(starts)):
            state = codes[parent, np.uint64(first + row)]
            hot[row, np.uint64(1 + count)] = starts[parent] + state
            count += state != usual[parent]
        hot[row, 0] = count


@inner
def _gather(padded: Floats, hot: Ints, by_row: Floats, above: Floats) -> None:
    """above = the sum of each row's `hot` weights. by_row: (tile, padded outputs), to work in."""
    cells = by_row.shape[1] // LANES
    for row in range(len(hot)):
        for cell in range(cells):
            total = spread(0.0)
            for at in range(1, 1 + hot[row, 0]):
                own = read(padded, np.uint64(hot[row, np.uint64(at)] * cells + cell))
                total = plus_product(total, spread(1.0), own)
            write(by_row, np.uint64(row * cells + cell), total)
    for unit in range(len(above) // _TILE):
        for row in range(len(hot)):
            above[np.uint64(unit * _TILE + row)] = by_row[row, unit]


@inner
def _scatter(sums: Floats, hot: Ints, by_row: Floats, slopes: Floats) -> None:
    """Adds the gradient in the weights of `_gather`, from the `slopes` in its outputs."""
    cells = by_row.shape[1] // LANES
    for unit in range(len(slopes) // _TILE):
        for row in range(len(hot)):
            by_row[row, unit] = slopes[np.uint64(unit * _TILE + row)]
    for row in range(len(hot)):
        for cell in range(cells):
            own = read(by_row, np.uint64(row * cells + cell))
            for at in range(1, 1 + hot[row, 0]):
                place = np.uint64(hot[row, np.uint64(at)] * cells + cell)
                write(sums, place, plus_product(read(sums, place), spread(1.0), own))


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
    depths, width, indicators = len(shapes), shapes[0, 1], shapes[0, 0] - len(values)
    spans = np.zeros((4, max(depths + 2, len(starts))), np.int64)
    ends, places, usual, stops = spans[0], spans[1], spans[2], spans[3]
    places[1] = _TILE * len(values)
    for depth in range(depths):
        ends[depth + 1] = ends[depth] + shapes[depth, 0] * shapes[depth, 1]
        places[depth + 2] = places[depth + 1] + _TILE * shapes[depth, 1]
    layers, lanes = np.zeros(len(theta)), -(-width // LANES) * LANES
    for at in range(len(theta)):
        layers[at], gradient[at] = theta[at], 0.0
    padded, sums = np.zeros((indicators, lanes)), np.zeros((indicators, lanes))
    for parent in range(len(starts)):
        usual[parent] = _usual_state(codes[parent])
        stops[parent] = starts[parent + 1] if parent + 1 < len(starts) else indicators
        for unit in range(width):
            base = theta[(starts[parent] + usual[parent]) * width + unit]
            layers[unit] += base
            for at in range(starts[parent], stops[parent]):
                padded[at, unit] = theta[at * width + unit] - base

    # A tile's numbers, and then each layer's outputs, which the way back replaces by slopes.
    units, spare = np.zeros(places[depths + 1]), np.zeros(2 * _TILE)
    hot, by_row = np.zeros((_TILE, 2 + len(starts)), np.int64), np.zeros((_TILE, lanes))
    total, first_outputs = 0.0, units[places[1] : places[2]]
    for start in range(0, len(weights), _TILE):
        rows = min(_TILE, len(weights) - start)
        for at in range(places[1], len(units)):
            units[np.uint64(at)] = 0.0
        for parent in range(len(values)):
            centre, scale = standard[0, parent], 1 / standard[1, parent]
            for row in range(rows):
                value = values[parent, np.uint64(start + row)]
                units[np.uint64(parent * _TILE + row)] = (value - centre) * scale
        if len(starts):
            _list_unusual(codes, start, rows, starts, usual, hot)
            _gather(padded, hot[:rows], by_row, first_outputs)
        for depth in range(depths):
            below = units[places[depth] : places[depth + 1]]
            if depth:
                _tanh(below)
            layer = layers[ends[depth] : ends[depth + 1]]
            _forward(layer, shapes[depth, 1], below, units[places[depth + 1] :])
        outcomes, shares = codes[-1, start : start + rows], weights[start : start + rows]
        total += _softmax(units[places[depths] :], outcomes, shares, spare)
        for depth in range(depths - 1, -1, -1):
            below, above = units[places[depth] : places[depth + 1]], units[places[depth + 1] :]
            span = slice(ends[depth], ends[depth + 1])
            _add_gradient(gradient[span], shapes[depth, 1], below, above)
            if depth:
                _back_through_tanh(layers[span], shapes[depth, 1], below, above, spare)
        if len(starts):
            _scatter(sums, hot[:rows], by_row, first_outputs)

    for parent in range(len(starts)):
        for unit in range(width):
            rest = gradient[unit]
            for at in range(starts[parent], stops[parent]):
                gradient[at * width + unit] = sums[at, unit]
                rest -= sums[at, unit]
            gradient[(starts[parent] + usual[parent]) * width + unit] = rest
    return total
