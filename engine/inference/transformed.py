"""The posterior of a number that has a transform, in the data's own units."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property, lru_cache

import numpy as np

from engine.arrays import Floats
from engine.cost import Cost, afford
from engine.data import Batch
from engine.inference.distributions import Distribution, NormalMixture
from engine.inference.rates import ASK_FOR_LESS, NS
from engine.kernels.families import pieces
from engine.transforms.transform import MASS_SD, Transform

_LEAST_LEVEL = 1e-15


@dataclass(frozen=True, eq=False)
class Transformed(Distribution):
    """A number's posterior in its own units, from that of its score.

    scores: a mixture in which each point mass is a component with an sd of `MASS_SD` or less.

    Its density is that of the values which are no point mass, and integrates to their share.
    """

    transform: Transform
    scores: NormalMixture

    @cached_property
    def _at_a_mass(self) -> np.ndarray:
        return (self.scores.sds < 2 * MASS_SD) & bool(self.transform.masses)

    @cached_property
    def masses(self) -> dict[float, Floats]:
        weights, which = self.scores.weights * self._at_a_mass, np.rint(self.scores.means)
        return {
            own: (weights * (which == at)).sum(0) for at, own in enumerate(self.transform.masses)
        }

    @cached_property
    def rest(self) -> tuple[Floats, NormalMixture]:
        """The share of the other values, and their own distribution."""
        weights = self.scores.weights * ~self._at_a_mass
        share = weights.sum(0)
        weights = weights / np.where(share > 0, share, 1.0)
        weights[0, share == 0] = 1.0
        sds = np.where(self._at_a_mass | (weights == 0), 1.0, self.scores.sds)
        return share, NormalMixture(weights, self.scores.means, sds)

    @cached_property
    def _moments(self) -> tuple[Floats, Floats]:
        share, rest = self.rest
        if self.transform.logarithmic:
            with np.errstate(over="ignore", invalid="ignore"):
                means = np.where(rest.weights > 0, np.exp(rest.means + rest.sds**2 / 2), 0.0)
                mean = (rest.weights * means).sum(0)
                spreads = means**2 * np.expm1(rest.sds**2) + (means - mean) ** 2
                variance = (rest.weights * spreads).sum(0)
        else:
            afford(moments_cost(int(np.count_nonzero(rest.weights))), ASK_FOR_LESS)
            arrays = (np.ascontiguousarray(own.T) for own in (rest.weights, rest.means, rest.sds))
            mean, variance = pieces.moments(*_tabulated(self.transform), *arrays)
        whole = share * mean + sum(mass * p for mass, p in self.masses.items())
        between = sum(p * (mass - whole) ** 2 for mass, p in self.masses.items())
        return whole, np.sqrt(share * (variance + (mean - whole) ** 2) + between)

    @property
    def mean(self) -> Floats:
        return self._moments[0]

    @property
    def sd(self) -> Floats:
        return self._moments[1]

    @property
    def rows(self) -> int:
        return self.scores.rows

    @property
    def size(self) -> int:
        return self.scores.size

    def _log_density(self, points: Floats) -> Floats:
        (share, rest), (z, logs) = self.rest, self.transform.continuous_score(points)
        with np.errstate(divide="ignore"):
            return np.log(share) + rest.log_density(z) + logs

    def _cdf(self, points: Floats) -> Floats:
        share, rest = self.rest
        found = share * rest.cdf(self.transform.score_above(points))
        return np.minimum(found + sum(p * (points >= mass) for mass, p in self.masses.items()), 1)

    def _quantiles(self, levels: Floats) -> Floats:
        share, rest = self.rest
        found, below = np.full(levels.shape, np.nan), np.zeros(levels.shape)
        for mass, p in self.masses.items():
            reached = self.cdf([mass])
            found[(levels > reached - p) & (levels <= reached)] = mass
            below += p * (levels > reached)
        with np.errstate(divide="ignore", invalid="ignore"):
            own = np.nan_to_num((levels - below) / share).clip(_LEAST_LEVEL, 1 - _LEAST_LEVEL)
        return np.where(np.isnan(found), self.transform.value(rest.quantiles(own)), found)

    def draws(self, count: int, rng: np.random.Generator) -> Floats:
        _, rest = self.rest
        found, left = self.transform.value(rest.draws(count, rng)), rng.random((count, self.rows))
        for mass, p in self.masses.items():
            found[(left >= 0) & (left < p)] = mass
            left -= p
        return found

    def coarse(self, most: int) -> "Transformed":
        return self.merged(most) if len(self.scores.weights) > most else self

    def merged(self, most: int) -> "Transformed":
        """As `NormalMixture.merged`, with each point mass kept as it is."""
        share, rest = self.rest
        rest, count = rest.merged(max(most - len(self.masses), 1)), len(self.masses)
        scores = np.arange(float(count))[:, None].repeat(self.rows, 1)
        mixture = NormalMixture(
            np.vstack([rest.weights * share, *self.masses.values()]),
            np.vstack([rest.means, scores]),
            np.vstack([np.where(rest.weights > 0, rest.sds, 1.0), np.full(scores.shape, MASS_SD)]),
        )
        return Transformed(self.transform, mixture)


@lru_cache(maxsize=64)
def _tabulated(transform: Transform) -> tuple[pieces.Pieces, Floats]:
    own = pieces.Pieces(*transform.pieces)
    return own, pieces.tabulated(own)


def in_own_units(transform: Transform | None, scores: NormalMixture) -> Transformed | NormalMixture:
    return scores if transform is None else Transformed(transform, scores)


def moments_cost(components: float) -> Cost:
    return Cost(components * 250 * NS, 80 * components)


def moments_in_own_units(
    batch: Batch, mixtures: Mapping[str, NormalMixture], log_evidence: Floats
) -> dict[str, Floats]:
    """(2, N) for each number: its mean and sd, from the posterior of its score."""
    found = {}
    for name, mixture in mixtures.items():
        possible, missing = log_evidence > -np.inf, batch.missing(name)
        found[name] = moments = np.zeros((2, batch.rows))
        moments[0, possible & ~missing] = batch.column(name)[possible & ~missing]
        if len(rows := np.flatnonzero(possible & missing)):
            own = in_own_units(batch.layout.by_name[name].transform, mixture.take(rows))
            moments[:, rows] = own.mean, own.sd
    return found


def with_observed(batch: Batch, mixtures: Mapping[str, NormalMixture]) -> dict[str, NormalMixture]:
    """Certain, in the rows that show a number."""
    return {
        name: NormalMixture(
            own.weights,
            np.where(missing := batch.missing(name), own.means, batch.column(name)),
            own.sds * missing,
        )
        for name, own in mixtures.items()
    }


def coarse_scores(transform: Transform | None, scores: NormalMixture, most: int) -> NormalMixture:
    return (
        scores.coarse(most)
        if transform is None
        else Transformed(transform, scores).coarse(most).scores
    )
