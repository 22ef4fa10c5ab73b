"""How far a model's samples are from real rows: in each column, in each pair, and row by row.

A distance's `chance` is its mean if both sets of rows came from one distribution, by the normal
approximation: √(2/π) sd for each share, and 0.87 √(1/n + 1/m) for the Kolmogorov distance.
"""

import math
from collections.abc import Sequence
from itertools import combinations
from typing import NamedTuple

import numpy as np
from scipy.spatial.distance import cdist

from engine.arrays import Floats, Ints
from engine.cost import checkpoint
from engine.data import Batch
from engine.reports.fidelity import ColumnFidelity, Distances, PairFidelity
from engine.variables import Variable

GROUPS_IN_A_PAIR = 6

_BINS_IN_A_CHART = 20
_KOLMOGOROV_MEAN = math.sqrt(math.pi / 2) * math.log(2)
_ROWS_AT_ONCE = 256


def are_counts(weights: Floats) -> bool:
    return bool((weights == np.rint(weights)).all())


class Compared(NamedTuple):
    """Real rows and a model's samples, over the same columns."""

    real: Batch
    sampled: Batch

    def _evidence(self) -> Floats:
        """The real rows' weights as numbers of cases. Fractions are taken for sampling weights."""
        weights = self.real.row_weights
        return weights if are_counts(weights) else weights * weights.sum() / (weights @ weights)

    def column(self, variable: Variable) -> ColumnFidelity:
        shown = ~self.real.missing(variable.name)
        real, weights = self.real.column(variable.name)[shown], self._evidence()[shown]
        sampled = self.sampled.column(variable.name)
        noise = 1 / weights.sum() + 1 / len(sampled)
        if variable.discrete:
            p, q = _shares(real, weights, variable.size), _shares(sampled, None, variable.size)
            distance, chance = _total_variation(p, q, noise)
            groups, outside = {"states": list(variable.states)}, q[p == 0].sum()
        else:
            points, places = np.unique(np.append(real, sampled), return_inverse=True)
            gaps = _shares(places[: len(real)], weights, len(points))
            gaps -= _shares(places[len(real) :], None, len(points))
            distance, chance = abs(gaps.cumsum()).max(), _KOLMOGOROV_MEAN * math.sqrt(noise)
            ends = np.quantile(real, [0.005, 0.995], weights=weights, method="inverted_cdf")
            edges = np.unique(np.linspace(ends[0], ends[1], _BINS_IN_A_CHART + 1))
            p, q = (
                _shares(np.searchsorted(edges[1:-1], own, "right"), w, max(len(edges) - 1, 1))
                for own, w in ((real, weights), (sampled, None))
            )
            groups = {"edges": edges.tolist()}
            outside = np.mean((sampled < real.min()) | (sampled > real.max()))
        figures = {"distance": distance, "chance": chance, "outside": outside}
        shares = {"real": p.tolist(), "sampled": q.tolist()}
        return ColumnFidelity.model_validate({"name": variable.name} | figures | shares | groups)

    def pairs(self, variables: Sequence[Variable]) -> list[PairFidelity]:
        """Those that some real row shows together."""
        groups = [self._groups(variable) for variable in variables]
        weights, size, found = self._evidence(), GROUPS_IN_A_PAIR, []
        for (a, first), (b, second) in combinations(zip(variables, groups, strict=True), 2):
            checkpoint()
            if not (shown := (first[0] >= 0) & (second[0] >= 0)).any():
                continue
            p = _shares((first[0] * size + second[0])[shown], weights[shown], size**2)
            q = _shares(first[1] * size + second[1], None, size**2)
            distance, chance = _total_variation(p, q, 1 / weights[shown].sum() + 1 / len(first[1]))
            real, sampled = (_cramers_v(own.reshape(size, size)) for own in (p, q))
            names = a.name, b.name
            found.append(
                PairFidelity(
                    columns=names, distance=distance, chance=chance, real=real, sampled=sampled
                )
            )
        return found

    def _groups(self, variable: Variable) -> tuple[Ints, Ints]:
        """Of real and sampled cells: quantiles, or the commonest states and the rest. A gap: −1."""
        name, shown = variable.name, ~self.real.missing(variable.name)
        real, weights = self.real.column(name), self.real.row_weights[shown]
        if variable.discrete:
            order = np.argsort(-_shares(real[shown], weights, variable.size), kind="stable")
            groups = np.minimum(np.argsort(order), GROUPS_IN_A_PAIR - 1)
            return np.where(shown, groups[real], -1), groups[self.sampled.column(name)]
        levels = np.arange(1, GROUPS_IN_A_PAIR) / GROUPS_IN_A_PAIR
        cuts = np.quantile(real[shown], levels, weights=weights, method="inverted_cdf")
        own = np.where(shown, np.searchsorted(cuts, real), -1)
        return own, np.searchsorted(cuts, self.sampled.column(name))

    def nearness(self, most: int, rng: np.random.Generator) -> tuple[Distances, Distances] | None:
        """To the nearest real row: from a sample, and from another real row. Repeats count once.

        The distance is the mean over columns of 1 for different states, and of the difference in
        rank for numbers. Samples are given the real rows' gaps, and a gap is a value of its own.
        """
        cells = np.vstack([self.real.codes, np.nan_to_num(self.real.values, nan=np.inf)])
        distinct = np.unique(cells, axis=1, return_index=True)[1]
        if (count := min(len(distinct), most, self.sampled.rows)) < 2:
            return None
        real, sampled = self.real.take(rng.permutation(distinct)[:count]), self.sampled
        sampled, gaps = sampled.take(np.arange(count)), real.take(rng.permutation(count))
        sampled.codes[gaps.codes < 0], sampled.values[np.isnan(gaps.values)] = -1, np.nan
        (labels, ranks), others = _features(real, real), _features(sampled, real)

        def nearest(own_labels: Floats, own_ranks: Floats, itself: bool) -> Distances:
            found = np.empty(count)
            for start in range(0, count, _ROWS_AT_ONCE):
                checkpoint()
                span = slice(start, start + _ROWS_AT_ONCE)
                apart = cdist(own_labels[span], labels, "hamming") * labels.shape[1]
                apart += cdist(own_ranks[span], ranks, "cityblock")
                if itself:
                    np.fill_diagonal(apart[:, start:], np.inf)
                found[span] = apart.min(1) / len(real.variables)
            low, median = np.quantile(found, [0.05, 0.5])
            return Distances(fifth_percentile=low, median=median)

        return nearest(*others, False), nearest(labels, ranks, True)


def _features(rows: Batch, real: Batch) -> tuple[Floats, Floats]:
    """(N, columns) codes, with a flag for each missing number, and (N, numbers) ranks in 0…1."""
    ranks = np.empty(rows.values.shape)
    for own, values, known in zip(ranks, rows.values, real.values, strict=True):
        known = np.sort(known[~np.isnan(known)])
        places = np.searchsorted(known, values) + np.searchsorted(known, values, "right")
        own[:] = np.where(np.isnan(values), 0.5, places / max(2 * len(known), 1))
    return np.vstack([rows.codes, np.isnan(rows.values)]).T * 1.0, ranks.T


def _shares(groups: np.typing.ArrayLike, weights: Floats | None, size: int) -> Floats:
    counts = np.bincount(np.asarray(groups, np.int64), weights, size)
    return counts / counts.sum()


def _total_variation(p: Floats, q: Floats, noise: float) -> tuple[float, float]:
    """And its chance. noise: 1/n + 1/m."""
    both = (p + q) / 2
    chance = np.sqrt(both * (1 - both).clip(0) * noise / (2 * math.pi)).sum()
    return float(abs(p - q).sum() / 2), float(chance)


def _cramers_v(p: Floats) -> float:
    p = p[p.sum(1) > 0][:, p.sum(0) > 0]
    apart = np.outer(p.sum(1), p.sum(0))
    return math.sqrt(((p - apart) ** 2 / apart).sum() / max(min(p.shape) - 1, 1))
