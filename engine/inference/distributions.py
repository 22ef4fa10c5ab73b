"""The posterior of a continuous variable in each of N rows, as a whole distribution."""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import logsumexp, ndtr, ndtri

from engine.arrays import Floats, Ints
from engine.cost import Cost, afford
from engine.errors import InvalidInput
from engine.inference.rates import NS, US

_HALF_LOG_TAU = math.log(2 * math.pi) / 2
_USUAL_ROOT_STEPS, _MOST_ROOT_STEPS = 8, 300
_FEWER_POINTS = "Ask for fewer `quantiles`, targets or rows."
_FLOATS_AT_ONCE = 2**20
_SD_GROUPS = 8
_NEGLIGIBLE = 1e-30
_MOST_KERNELS = 1024
_SHORTEST_QUARTER_OF_A_NORMAL = 2 * float(ndtri(0.625))


class Distribution(ABC):
    """One distribution for each of N rows. Rows are the last axis of every array.

    Points are (P,), the same for every row, or (P, N). Results are then (P, N).
    """

    @property
    @abstractmethod
    def mean(self) -> Floats: ...

    @property
    @abstractmethod
    def sd(self) -> Floats: ...

    @property
    def rows(self) -> int:
        return len(self.mean)

    @property
    def masses(self) -> Mapping[float, Floats]:
        """(N,) for each point mass: its probability, which `density` leaves out."""
        return {}

    @abstractmethod
    def _log_density(self, points: Floats) -> Floats: ...

    @abstractmethod
    def _cdf(self, points: Floats) -> Floats: ...

    @abstractmethod
    def _quantiles(self, levels: Floats) -> Floats: ...

    @abstractmethod
    def draws(self, count: int, rng: np.random.Generator) -> Floats:
        """(count, N), independent."""

    @property
    @abstractmethod
    def size(self) -> int:
        """The numbers that it holds."""

    def coarse(self, most: int) -> "Distribution":
        """Nearly the same, and quicker: a mixture has at most so many components."""
        return self

    def log_density(self, points: ArrayLike) -> Floats:
        """+∞ at a value that is certain."""
        return self._log_density(self._by_row(points))

    def density(self, points: ArrayLike) -> Floats:
        return np.exp(self.log_density(points))

    def cdf(self, points: ArrayLike) -> Floats:
        return self._cdf(self._by_row(points))

    def quantiles(self, levels: ArrayLike) -> Floats:
        """The least value whose `cdf` reaches each level."""
        levels = self._by_row(levels)
        if not ((levels > 0) & (levels < 1)).all():
            message = "The level of a quantile must be above 0 and below 1."
            raise InvalidInput("invalid_quantile", message, option="quantiles")
        return self._quantiles(levels)

    def _by_row(self, points: ArrayLike) -> Floats:
        array = np.atleast_1d(np.asarray(points, np.float64))
        columns = array[:, None] if array.ndim == 1 else array
        return np.broadcast_to(columns, (len(array), self.rows))


@dataclass(frozen=True, eq=False)
class NormalMixture(Distribution):
    """Σₖ weights[k] Normal(means[k], sds[k]²), each (K, N). An sd of 0 is a point mass."""

    weights: Floats
    means: Floats
    sds: Floats

    @classmethod
    def certain(cls, values: Floats) -> "NormalMixture":
        return cls(np.ones((1, len(values))), values[None].copy(), np.zeros((1, len(values))))

    @classmethod
    def side_by_side(cls, parts: Sequence["NormalMixture"]) -> "NormalMixture":
        """The rows of all the parts, with empty components where a part has fewer."""
        size = max(len(part.weights) for part in parts)
        arrays = zip(*((part.weights, part.means, part.sds) for part in parts), strict=True)
        padded = ([np.pad(a, ((0, size - len(a)), (0, 0))) for a in own] for own in arrays)
        return cls(*map(np.hstack, padded))

    def pooled(self, shares: Floats, most: int) -> "NormalMixture":
        """One row, of at most `most` components: the rows mixed in `shares`, (N,)."""
        weights = self.weights * shares
        kept = weights > _NEGLIGIBLE
        whole = NormalMixture(*(each[kept][:, None] for each in (weights, self.means, self.sds)))
        return whole.merged(most) if len(whole.weights) > most else whole

    @cached_property
    def mean(self) -> Floats:
        # From one component's mean, so that a value that is certain comes back to the last bit.
        origin = np.take_along_axis(self.means, self.weights.argmax(0)[None], 0)[0]
        return origin + (self.weights * (self.means - origin)).sum(0)

    @cached_property
    def sd(self) -> Floats:
        return np.sqrt((self.weights * (self.sds**2 + (self.means - self.mean) ** 2)).sum(0))

    @property
    def rows(self) -> int:
        return self.weights.shape[1]

    @property
    def size(self) -> int:
        return 3 * self.weights.size

    def _log_density(self, points: Floats) -> Floats:
        def at(part: "NormalMixture", x: Floats) -> Floats:
            with np.errstate(divide="ignore", invalid="ignore", over="ignore"):
                logs = np.log(part.weights) - np.log(part.sds) - part._z(x) ** 2 / 2
                atoms = np.where((x == part.means) & (part.weights > 0), np.inf, -np.inf)
                total = logsumexp(np.where(part.sds > 0, logs, atoms), 0) - _HALF_LOG_TAU
            return np.where(np.isnan(x), np.nan, total)

        return self._at_each(at, points)

    def _cdf(self, points: Floats) -> Floats:
        sums = self._at_each(lambda part, x: (part.weights * ndtr(part._z(x))).sum(0), points)
        return np.minimum(sums, 1.0)

    def _quantiles(self, levels: Floats) -> Floats:
        return self._at_each(NormalMixture._quantile, levels, _USUAL_ROOT_STEPS)

    def draws(self, count: int, rng: np.random.Generator) -> Floats:
        chosen = first_reaching(self.weights, 1 - rng.random((count, len(self.mean))))
        means, sds = (np.take_along_axis(each, chosen, 0) for each in (self.means, self.sds))
        return means + sds * rng.normal(size=chosen.shape)

    def merged(self, most: int) -> "NormalMixture":
        """At most `most` components, with the same mean and sd.

        Components are ranked by sd, then within each of a few groups by mean, and each run of
        neighbours becomes one normal with their moments.
        """
        size, rows = self.weights.shape
        groups = min(_SD_GROUPS, math.isqrt(most))
        kept = groups * (most // groups)
        run = -(-size // kept)
        padding = ((0, kept * run - size), (0, 0))
        parts = [np.pad(self.weights, padding)]
        parts += [np.pad(each, padding, "edge") for each in (self.means, self.sds)]
        order = np.argsort(parts[2], 0, kind="stable")
        parts = [np.take_along_axis(each, order, 0).reshape(groups, -1, rows) for each in parts]
        order = np.argsort(parts[1], 1, kind="stable")
        weights, means, sds = (
            np.take_along_axis(each, order, 1).reshape(kept, run, rows) for each in parts
        )
        totals = weights.sum(1, keepdims=True)
        shares = weights / np.where(totals > 0, totals, 1.0)
        centres = means[:, :1] + (shares * (means - means[:, :1])).sum(1, keepdims=True)
        variances = (shares * (sds**2 + (means - centres) ** 2)).sum(1)
        return NormalMixture(totals[:, 0], centres[:, 0], np.sqrt(variances))

    def coarse(self, most: int) -> "NormalMixture":
        return self.merged(most) if len(self.weights) > most else self

    def take(self, rows: Ints | slice) -> "NormalMixture":
        return NormalMixture(self.weights[:, rows], self.means[:, rows], self.sds[:, rows])

    def _z(self, x: Floats) -> Floats:
        with np.errstate(divide="ignore", invalid="ignore", over="ignore"):
            z = (x - self.means) / self.sds
        return np.where((self.sds == 0) & (x == self.means), np.inf, z)

    def _at_each(
        self, function: Callable[["NormalMixture", Floats], Floats], points: Floats, passes: int = 1
    ) -> Floats:
        """Each pair of a point and a row is one column for `function`, in bounded pieces."""
        cost = points_cost(points.size, len(self.weights))
        afford(cost.repeated(passes if len(self.weights) > 1 else 1), _FEWER_POINTS)
        found, rows = np.empty(points.size), points.shape[1]
        at_once = max(_FLOATS_AT_ONCE // len(self.weights), 1)
        for start in range(0, points.size, at_once):
            point, row = np.divmod(np.arange(start, min(start + at_once, points.size)), rows)
            found[start : start + at_once] = function(self.take(row), points[point, row])
        return found.reshape(points.shape)

    def _quantile(self, level: Floats) -> Floats:
        """Newton's method inside a bracket, which is halved whenever that would be faster."""
        # An upper quantile is a lower one of the mirror image, where the tail keeps its digits.
        sign = np.where(level > 0.5, -1.0, 1.0)
        part = NormalMixture(self.weights, self.means * sign, self.sds)
        level, present = np.minimum(level, 1 - level), self.weights > 0
        own = part.means + part.sds * ndtri(level)
        low = own.min(0, initial=np.inf, where=present)
        high = own.max(0, initial=-np.inf, where=present)
        found = (part.mean + part.sd * ndtri(level)).clip(low, high)
        tolerance = 1e-13 * part.sds.min(0, initial=np.inf, where=present)
        last_step, open_ = high - low, np.flatnonzero(high > low)
        for _ in range(_MOST_ROOT_STEPS):
            if not len(open_):
                break
            some, x = part.take(open_), found[open_]
            z = some._z(x)
            excess = (some.weights * ndtr(z)).sum(0) - level[open_]
            low[open_] = below = np.where(excess < 0, x, low[open_])
            high[open_] = above = np.where(excess < 0, high[open_], x)
            with np.errstate(divide="ignore", invalid="ignore", over="ignore"):
                heights = some.weights * np.exp(-(z**2) / 2 - _HALF_LOG_TAU) / some.sds
                newton = x - excess / heights.sum(0, where=some.sds > 0)
            good = (below <= newton) & (newton <= above) & (abs(newton - x) <= last_step[open_] / 2)
            found[open_] = np.where(good, newton, below / 2 + above / 2)
            last_step[open_] = step = abs(found[open_] - x)
            open_ = open_[step > tolerance[open_] + 2 * np.spacing(abs(x))]
        return found * sign


@dataclass(frozen=True, eq=False)
class WeightedDraws(Distribution):
    """The empirical distribution of weighted draws.

    values: (S, N), rising within each row. weights: (S, N), summing to 1 within each row.

    Its density is a Gaussian kernel estimate, from the draws that are at none of `point_masses`.
    All else is that of the draws themselves.
    """

    values: Floats
    weights: Floats
    point_masses: tuple[float, ...] = ()

    @classmethod
    def of(cls, values: Floats, weights: Floats, masses: Iterable[float] = ()) -> "WeightedDraws":
        order = np.argsort(values, 0, kind="stable")
        values, weights = (np.take_along_axis(own, order, 0) for own in (values, weights))
        return cls(values, weights, tuple(masses))

    @cached_property
    def masses(self) -> Mapping[float, Floats]:
        return {own: (self.weights * (self.values == own)).sum(0) for own in self.point_masses}

    @cached_property
    def _atoms(self) -> NormalMixture:
        return NormalMixture(self.weights, self.values, np.broadcast_to(0.0, self.values.shape))

    @property
    def mean(self) -> Floats:
        return self._atoms.mean

    @property
    def sd(self) -> Floats:
        return self._atoms.sd

    @property
    def size(self) -> int:
        return 2 * self.weights.size

    @cached_property
    def bandwidth(self) -> Floats:
        """Silverman's rule on the effective sample size.

        The scale is that of the shortest interval with a quarter of the weight, if that is less
        than the sd, which would blur separate modes.
        """
        points = self.quantiles(np.arange(1, 40) / 40)
        narrow = (points[10:] - points[:-10]).min(0) / _SHORTEST_QUARTER_OF_A_NORMAL
        scale = np.where(narrow > 0, np.minimum(narrow, self.sd), self.sd)
        return 0.9 * scale * (self.weights**2).sum(0) ** 0.2

    def _log_density(self, points: Floats) -> Floats:
        if self.point_masses:
            weights = self.weights * ~np.isin(self.values, self.point_masses)
            share = weights.sum(0)
            weights = np.where(share > 0, weights / np.where(share > 0, share, 1), self.weights)
            logs = WeightedDraws(self.values, weights).log_density(points)
            with np.errstate(divide="ignore", invalid="ignore"):
                return np.where(share > 0, logs + np.log(share), -np.inf)
        sds = np.broadcast_to(self.bandwidth, self.values.shape)
        kernels = NormalMixture(self.weights, self.values, sds)
        few = kernels.merged(_MOST_KERNELS) if len(sds) > _MOST_KERNELS else kernels
        return few.log_density(points)

    def _cdf(self, points: Floats) -> Floats:
        return self._atoms.cdf(points)

    def _quantiles(self, levels: Floats) -> Floats:
        return np.take_along_axis(self.values, first_reaching(self.weights, levels), 0)

    def draws(self, count: int, rng: np.random.Generator) -> Floats:
        return self._quantiles(1 - rng.random((count, len(self.mean))))


@dataclass(frozen=True, eq=False)
class RowGroups(Distribution):
    """N rows in groups, each with a distribution of its own. A row in no group gives NaN."""

    count: int
    groups: Sequence[tuple[Ints, Distribution]]

    @property
    def rows(self) -> int:
        return self.count

    @cached_property
    def masses(self) -> Mapping[float, Floats]:
        found: dict[float, Floats] = {}
        for own, part in self.groups:
            for mass, p in part.masses.items():
                found.setdefault(mass, np.zeros(self.count))[own] = p
        return found

    @cached_property
    def mean(self) -> Floats:
        return self._gathered((), lambda _, part: part.mean)

    @cached_property
    def sd(self) -> Floats:
        return self._gathered((), lambda _, part: part.sd)

    @property
    def size(self) -> int:
        return sum(part.size for _, part in self.groups)

    def _log_density(self, points: Floats) -> Floats:
        return self._gathered(points.shape[:1], lambda own, part: part.log_density(points[:, own]))

    def _cdf(self, points: Floats) -> Floats:
        return self._gathered(points.shape[:1], lambda own, part: part.cdf(points[:, own]))

    def _quantiles(self, levels: Floats) -> Floats:
        return self._gathered(levels.shape[:1], lambda own, part: part.quantiles(levels[:, own]))

    def draws(self, count: int, rng: np.random.Generator) -> Floats:
        return self._gathered((count,), lambda _, part: part.draws(count, rng))

    def coarse(self, most: int) -> "RowGroups":
        return RowGroups(self.count, [(own, part.coarse(most)) for own, part in self.groups])

    def _gathered(
        self, shape: tuple[int, ...], of_group: Callable[[Ints, Distribution], Floats]
    ) -> Floats:
        found = np.full((*shape, self.rows), np.nan)
        for own, part in self.groups:
            found[..., own] = of_group(own, part)
        return found


def points_cost(points: int, components: int) -> Cost:
    """Of a mixture's density, or its distribution function, at so many points."""
    terms = points * components
    return Cost(150 * US + terms * 40 * NS, 100 * min(terms, max(_FLOATS_AT_ONCE, components)))


def quantiles_cost(levels: int, components: int) -> Cost:
    return points_cost(levels, components).repeated(_USUAL_ROOT_STEPS if components > 1 else 1)


def first_reaching(weights: Floats, levels: Floats) -> Ints:
    """(P, N): in each row, the first of K components whose running weight reaches a level > 0."""
    sums = weights.cumsum(0)
    wanted = levels * sums[-1]
    low, high = np.zeros(levels.shape, np.int64), np.full(levels.shape, len(sums) - 1)
    for _ in range((len(sums) - 1).bit_length()):
        middle = (low + high) // 2
        reached = np.take_along_axis(sums, middle, 0) >= wanted
        low, high = np.where(reached, low, middle + 1), np.where(reached, middle, high)
    return high
