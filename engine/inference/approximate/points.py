"""Points that cover a standard normal distribution, at levels of fineness, and their errors.

Each kind has a `tolerance`: the share of a sampled answer's error at which refining may stop.
"""

import math
from collections.abc import Sequence
from functools import cache
from typing import NamedTuple

import numpy as np
from numpy.random import default_rng
from scipy.special import ndtri

from engine.arrays import Flags, Floats, Ints

RADIUS = {1: 8.0, 2: 6.5}
"""Of a grid, in sds, by its dimensions."""
_REPLICATES = 16
_SOBOL_BITS = 30


class Rule(NamedTuple):
    """A quadrature rule: its points and their weights.

    z: (R or 1, P, D). log_volumes: (R or 1, P), the space that each point stands for.

    subsets: (P, M), the weights of rules that use some of the points. The first uses all.
    """

    z: Floats
    log_volumes: Floats
    subsets: Floats


class Grid:
    """The trapezoid rule, checked against its own coarser grids and against its inner part."""

    tolerance = 0.01

    def __init__(self, numbers: int, level: int) -> None:
        self.step = 0.5 ** (level + 1)
        self._rule = _grid_rule(numbers, self.step)
        self.size = self._rule.z.shape[1]

    def rule(self, seeds: Sequence[list[int]]) -> Rule:
        return self._rule

    def resolves(self, steepness: Floats) -> Flags:
        return steepness * self.step <= 1.5

    def errors(self, figures: Floats, steepness: Floats) -> tuple[Floats, Floats]:
        """What more points would mend, and what they would not."""
        whole, coarse, coarser, inner = np.moveaxis(figures, -1, 0)
        # At a kink or a step, two grids may agree by chance.
        earlier = np.where(self.resolves(steepness), 0.0, abs(coarse - coarser) / 4)
        return np.maximum(abs(whole - coarse), earlier), abs(whole - inner)


class Sobol:
    """Randomised quasi-Monte Carlo, whose error is the spread of independent replicates."""

    tolerance = 0.15
    step = math.inf

    def __init__(self, numbers: int, level: int) -> None:
        self._numbers, self._each = numbers, 32 * 4**level
        self.size = _REPLICATES * self._each

    def rule(self, seeds: Sequence[list[int]]) -> Rule:
        shape = _REPLICATES, 1, self._numbers
        shifts = [rng.integers(2**_SOBOL_BITS, size=shape) for rng in map(default_rng, seeds)]
        shifted = _sobol_points(self._numbers, self._each) ^ np.array(shifts)
        z = ndtri((shifted + 0.5) / 2**_SOBOL_BITS).reshape(len(seeds), self.size, -1)
        log_volumes = ((z**2).sum(2) + self._numbers * math.log(math.tau)) / 2 - math.log(self.size)
        replicates = np.eye(_REPLICATES).repeat(self._each, 0) * _REPLICATES
        return Rule(z, log_volumes, np.column_stack([np.ones(self.size), replicates]))

    def resolves(self, steepness: Floats) -> Flags:
        """A steep rise beyond the outermost points would not show in them."""
        return (steepness <= 6) | (self.size >= 8192)

    def errors(self, figures: Floats, steepness: Floats) -> tuple[Floats, Floats]:
        # Widened, since it rests on few replicates, and refining stops when it happens to be low.
        spread = 1.25 * figures[..., 1:].std(-1, ddof=1) / math.sqrt(_REPLICATES)
        return spread, np.zeros_like(spread)


@cache
def _grid_rule(numbers: int, step: float) -> Rule:
    radius = RADIUS[numbers]
    axis = np.arange(-int(radius / step), int(radius / step) + 1)
    places = np.stack(np.meshgrid(*[axis] * numbers), -1).reshape(-1, numbers)
    distances = np.linalg.norm(places * step, axis=1)
    places, distances = places[distances <= radius], distances[distances <= radius]
    coarser = [(places % every == 0).all(1) * float(every**numbers) for every in (1, 2, 4)]
    volumes = np.full((1, len(places)), numbers * math.log(step))
    return Rule(places[None] * step, volumes, np.column_stack([*coarser, distances <= radius - 1]))


def _sobol_points(numbers: int, count: int) -> Ints:
    return _sobol_block(max(1 << (numbers - 1).bit_length(), 16), count)[:, :numbers]


@cache
def _sobol_block(numbers: int, count: int) -> Ints:
    from scipy.stats import qmc

    points = qmc.Sobol(numbers, bits=_SOBOL_BITS, seed=0).random(count)
    return (points * 2**_SOBOL_BITS).astype(np.int64)
