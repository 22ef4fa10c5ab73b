"""The quotient normalised maximum likelihood score."""

import math
from functools import lru_cache

import numpy as np
from scipy.special import gammaln

from engine.arrays import Floats
from engine.structure.scores.tables import TableScore

_MANY_ROWS = 1000
_LARGEST_EXACT = 1e8
"""Past this many rows or cells, the series loses more digits than the approximation does."""


class Qnml(TableScore):
    """Maximised log-likelihood − (regret(N, q r) − regret(N, q)), for q configurations."""

    def penalties(self, child: int, configurations: Floats) -> Floats:
        rows, states = self.sample.totals[child], int(self.sample.sizes[child])
        distinct, which = np.unique(configurations, return_inverse=True)
        quotients = [regret(rows, q * states) - regret(rows, q) for q in distinct.tolist()]
        return np.array(quotients)[which]


@lru_cache(2**16)
def regret(rows: float, cells: float) -> float:
    """ln of the sum, over all samples of N rows in K cells, of their maximised likelihood.

    That sum is Σ_{l ≤ N} N! / ((N − l)! N^l) × C(K + l − 2, l).
    """
    if cells == 1 or rows == 0:
        return 0.0
    if rows > _MANY_ROWS and cells * cells <= rows:
        return _regret_of_many_rows(rows, cells)
    if max(rows, cells) > _LARGEST_EXACT:
        return _regret_of_many_cells(rows, cells)
    # The terms form one bell, no wider than √N.
    peak = (math.sqrt(cells * (cells + 4 * rows)) - cells) / 2
    reach = 10 * math.sqrt(rows) + 10
    at = np.arange(max(0, int(peak - reach)), int(min(rows, peak + reach)) + 1)
    terms = gammaln(rows + 1) - gammaln(rows + 1 - at) - at * math.log(rows)
    terms += gammaln(cells - 1 + at) - gammaln(cells - 1) - gammaln(at + 1)
    return float(terms.max() + np.log(np.exp(terms - terms.max()).sum()))


def _regret_of_many_rows(rows: float, cells: float) -> float:
    """Szpankowski's expansion in 1 / √N, to its second order."""
    ratio = cells * math.exp(math.lgamma(cells / 2) - math.lgamma((cells - 1) / 2)) / 3
    return (
        (cells - 1) / 2 * math.log(rows / 2)
        + math.log(math.pi) / 2
        - math.lgamma(cells / 2)
        + ratio * math.sqrt(2 / rows)
        + ((3 + cells * (cells - 2) * (2 * cells + 1)) / 36 - ratio * ratio) / rows
    )


def _regret_of_many_cells(rows: float, cells: float) -> float:
    """Szpankowski and Weinberger's N (ln a + (a + 2) ln C − 1 / C) − ½ ln(C + 2 / a).

    Here a = K / N and C = ½ + ½ √(1 + 4 / a).
    """
    ratio = cells / rows
    # C − 1, in a form that keeps its digits when the table is far larger than the sample.
    excess = 2 / (ratio * (1 + math.sqrt(1 + 4 / ratio)))
    leading = math.log(ratio) + (ratio + 2) * math.log1p(excess) - 1 / (1 + excess)
    return rows * leading - math.log(1 + excess + 2 / ratio) / 2
