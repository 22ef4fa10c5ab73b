"""Counts of rows in cells, and how much evidence they are. They add, as other statistics do."""

from dataclasses import dataclass, replace
from typing import NamedTuple, Self

import numpy as np

from engine.arrays import Codes, Floats, Ints
from engine.kernels import counting

_UNWEIGHTED = np.empty(0)


@dataclass(frozen=True, eq=False)
class Counts:
    """Weighted counts of rows in cells, with what gives their effective sample size.

    weights, squares: (cells,), Σw and Σw² over the cases. A frequency weight is so many cases.

    persistence: the factors by which successive steps of a series vary more than independent rows,
        in their values and in their gaps.
    """

    weights: Floats
    squares: Floats
    persistence: tuple[float, float] = 1.0, 1.0

    @classmethod
    def of(
        cls,
        codes: Codes,
        axes: Ints,
        size: int,
        weights: Floats | None,
        sampling: bool,
        with_missing: bool = False,
    ) -> Self:
        """with_missing: one more cell holds the rows that lack a code."""

        def summed(own: Floats | None) -> Floats:
            found = counting.count(codes, axes, _UNWEIGHTED if own is None else own, size)
            if not with_missing:
                return found
            if own is None:
                return np.append(found, codes.shape[1] - found.sum())
            return np.append(found, own[codes[axes[0, 0]] < 0].sum())

        sums = summed(weights)
        return cls(sums, summed(weights**2) if sampling and weights is not None else sums)

    def __add__(self, other: Self) -> Self:
        values, gaps = map(max, self.persistence, other.persistence)
        sums = self.weights + other.weights, self.squares + other.squares
        return type(self)(*sums, (values, gaps))

    def __mul__(self, factor: float) -> Self:
        """The same evidence, at another weight."""
        return replace(self, weights=self.weights * factor, squares=self.squares * factor**2)

    @property
    def cases(self) -> Floats:
        """Of cells that make up one distribution."""
        return self.cases_by_stratum(len(self.weights))[0]

    def cases_by_stratum(self, outcomes: int) -> Floats:
        """(strata, outcomes): as many independent rows as would vary as much, stratum by stratum.

        The divisor is Kish's Σw² / Σw, or Rao and Scott's Σλ² / Σλ if that is more. The λ are the
        eigenvalues of the cells' own Σw² / Σw, on contrasts of their shares.
        """
        weights, squares = (own.reshape(-1, outcomes) for own in (self.weights, self.squares))
        seen, totals = squares > 0, weights.sum(1, keepdims=True)
        kish = _ratio(squares.sum(1, keepdims=True), totals)
        gaps = (_ratio(_ratio(squares, weights), kish) - 1) * seen
        first = seen.sum(1) - 1 + gaps.sum(1)
        second = first + (gaps + gaps**2 * (1 - 2 * _ratio(weights, totals))).sum(1)
        beyond_kish = np.where(seen.sum(1) > 1, np.maximum(_ratio(second, first), 1), 1)
        return _ratio(weights, kish * beyond_kish[:, None])


def _ratio(parts: Floats, wholes: Floats) -> Floats:
    return np.divide(parts, wholes, out=np.zeros_like(parts), where=wholes > 0)


class DriftCounts(NamedTuple):
    """The counts of each column and each mechanism, by node.

    A column's last cell is that of its missing values.
    """

    columns: dict[str, Counts]
    mechanisms: dict[str, Counts]

    def plus(self, other: "DriftCounts") -> "DriftCounts":
        pairs = zip(self, other, strict=True)
        return DriftCounts(*({name: a[name] + b[name] for name in a} for a, b in pairs))

    def times(self, factor: float) -> "DriftCounts":
        return DriftCounts(*({name: own * factor for name, own in part.items()} for part in self))


def persistence(spans: Floats) -> float:
    """The variance inflation that autocorrelation causes in a series' counts.

    spans: (spans, strata, K), cases in successive stretches of a series.

    The stretches' variance over that of independent rows, in all outcomes or else in their mean
    rank, if that is more. It rests on few stretches, so what exceeds 1 counts twice.
    """
    spans = spans[spans.any((1, 2))][:, spans.any((0, 2))]
    if len(spans) < 2:
        return 1.0
    sizes, shares = spans.sum(2), spans.sum(0) / spans.sum((0, 2))[:, None]
    gaps, ranks = spans - sizes[..., None] * shares, shares.cumsum(1) - shares / 2 - 0.5
    variances = sizes @ (shares * (1 - shares))
    in_all = (gaps.sum(1) ** 2).sum(1) / np.maximum(variances.sum(1), 1)
    in_rank = (gaps * ranks).sum((1, 2)) ** 2 / np.maximum(sizes @ (shares * ranks**2).sum(1), 0.25)
    return float(max(2 * max(in_all.sum(), in_rank.sum()) / (len(spans) - 1) - 1, 1))
