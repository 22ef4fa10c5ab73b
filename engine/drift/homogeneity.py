"""Whether two samples have the same distribution within each stratum, and how far apart they are.

The likelihood ratio G² of a 2 × K table is a sum over 2 × 2 tables, of each cell against the later
ones. Each of those is hypergeometric given the ones before, so the first three cumulants of G² are
known however sparse the table is. The p-value is that of the scaled χ² which has them.
"""

from typing import NamedTuple

import numpy as np
from scipy.special import chdtrc, gammaln, kl_div, ndtr

from engine.arrays import Floats

_LEAST_VARIANCE = 5.0
"""Of a count, for G² to be as good as χ²."""
_AROUND_THE_MEAN = np.arange(-20.0, 21.0)
_MOST_CASES = 1e9
"""More would tell nothing new, and cost precision."""


class HomogeneityTest(NamedTuple):
    """The result of a two-sample test.

    size: Le Cam's distance √(½ Σ (p − q)² / (p + q)), from 0 to 1, less what chance would give.

    higher: the chance that a new value is above an old one of its stratum, with ties as half.
    excess: (strata,), what each adds to G² beyond chance.
    """

    p_value: float
    size: float
    higher: float | None
    excess: Floats


def homogeneity_test(old: Floats, new: Floats, ordered: bool = False) -> HomogeneityTest | None:
    """Test whether two samples have the same distribution within each stratum.

    old, new: (strata, K) counts. None if no stratum has both. ordered: the K cells rise.

    The least of three p-values counts, by Bonferroni's rule: that of the whole, that of the worst
    stratum, and that of a shift in rank.
    """
    old, new = _whole(old), _whole(new)
    if not (shared := old.sum(1) * new.sum(1) > 0).any():
        return None
    seen = (old + new)[shared].any(0)
    old, new, excess = old[shared][:, seen], new[shared][:, seen], np.zeros(len(shared))
    statistics = _statistic_and_cumulants(old, new)
    excess[shared] = statistics[0] - statistics[1]
    p_values = [float(_tail(*statistics.sum(1)))]
    if (informative := statistics[2] > 1e-9).sum() > 1:
        p_values.append(informative.sum() * _tail(*statistics[:, informative]).min())
    n, m, higher = old.sum(1), new.sum(1), None
    weights = n * m / (n + m)
    if ordered:
        higher, p_value = _shift(old, new)
        p_values += [p_value] if p_value is not None and old.size > 2 else []
    p, q = old / n[:, None], new / m[:, None]
    squared = np.average(((p - q) ** 2 / np.where(p + q, p + q, 1)).sum(1) / 2, weights=weights)
    beyond_chance = max(excess.sum(), 0) / max(statistics[0].sum(), 1e-9)
    p_value, size = min(1.0, len(p_values) * min(p_values)), np.sqrt(squared * beyond_chance)
    return HomogeneityTest(float(p_value), float(size), higher, excess)


def _whole(counts: Floats) -> Floats:
    return np.rint(counts / max(1.0, counts.sum() / _MOST_CASES), dtype=np.float64)


def _statistic_and_cumulants(old: Floats, new: Floats) -> Floats:
    """(4, strata): G², and its mean, variance and third cumulant if nothing changed."""
    olds, news = (own[:, ::-1].cumsum(1)[:, ::-1] for own in (old, new))
    drawn, found = old + new, np.zeros((4, *old.shape))
    free = (olds > 0) & (news > 0) & (drawn > 0) & (drawn < olds + news)
    olds, news, drawn = olds[free], news[free], drawn[free]
    total = olds + news
    variance = drawn * (total - drawn) * olds * news / (total**2 * (total - 1))
    # Williams's correction.
    scale = 1 + (total**2 / (olds * news) - 1) * (total**2 / (drawn * (total - drawn)) - 1) / (
        6 * total
    )
    cumulants = np.array([scale, 2 * scale**2, 8 * scale**3])
    if (few := variance < _LEAST_VARIANCE).any():
        cumulants[:, few] = _by_enumeration(olds[few, None], news[few, None], drawn[few, None])
    found[:, free] = _g_squared(new[free], olds, news, drawn), *cumulants
    return found.sum(2)


def _cells(k: Floats, olds: Floats, news: Floats, drawn: Floats) -> Floats:
    return np.array([k, drawn - k, news - k, olds - drawn + k])


def _g_squared(k: Floats, olds: Floats, news: Floats, drawn: Floats) -> Floats:
    """k of the `drawn` are among the `news`."""
    expected = _cells(drawn * news / (olds + news), olds, news, drawn)
    return 2 * kl_div(_cells(k, olds, news, drawn), expected).sum(0)


def _by_enumeration(olds: Floats, news: Floats, drawn: Floats) -> Floats:
    near = np.round(drawn * news / (olds + news)) + _AROUND_THE_MEAN
    k = near.clip(np.maximum(drawn - olds, 0), np.minimum(drawn, news))
    logs = np.where(k == near, -gammaln(_cells(k, olds, news, drawn) + 1).sum(0), -np.inf)
    chances = np.exp(logs - logs.max(1, keepdims=True))
    chances /= chances.sum(1, keepdims=True)
    values = _g_squared(k, olds, news, drawn)
    gaps = values - (mean := (chances * values).sum(1))[:, None]
    return np.array([mean, (chances * gaps**2).sum(1), (chances * gaps**3).sum(1)])


def _tail(statistic: Floats, mean: Floats, variance: Floats, third: Floats) -> Floats:
    """Never lighter than that of a χ² on one degree of freedom."""
    scale = np.maximum(third / np.maximum(4 * variance, 1e-9), 1)
    freedom = np.maximum(variance / (2 * scale**2), 1)
    found = chdtrc(freedom, np.maximum((statistic - mean) / scale + freedom, 0))
    return np.where(variance > 1e-9, found, 1.0)


def _shift(old: Floats, new: Floats) -> tuple[float, float | None]:
    """van Elteren's stratified rank test. It has no p-value unless its sum is near normal."""
    n, m, both = old.sum(1), new.sum(1), old + new
    ranks = (both.cumsum(1) - both / 2) / (n + m)[:, None] - 0.5
    total, variance = (new * ranks).sum(), n * m / (n + m) / (n + m - 1) @ (both * ranks**2).sum(1)
    higher = float(0.5 + total / (n * m / (n + m)).sum())
    if variance < _LEAST_VARIANCE:
        return higher, None
    return higher, float(2 * ndtr(-abs(total) / np.sqrt(variance)))
