"""Which terms a sum has: their knots, what shapes are expected of them, and the pairs."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import combinations, pairwise
from typing import Any

import numpy as np

from engine.arrays import Floats
from engine.cpd.additive.design import Axis, Design, Term
from engine.data import Batch
from engine.kernels.families import sparse_rows
from engine.variables import Variable

MOST_COLUMNS = 2000
"""Of the curves together. A wider node's parents get fewer knots, and its rare states share one."""

_FEWEST_KNOTS, _MOST_KNOTS = 8, 100
_KNOTS_IN_A_PAIR, _STATES_IN_A_PAIR = 6, 12
_MOST_STEPS, _CLEAR_STEP = 3, 60.0
_MOST_PAIRED = 24
_CLEAR_PAIR = 2.5
"""The standard deviations by which a pair's score statistic must pass its mean."""
_SMOOTHNESS = 0.3
"""The length over which a smooth curve bends, as a share of its knots."""


@dataclass(frozen=True, eq=False)
class Shapes:
    """A term's prior is normal, with a covariance that is a weighted sum of these, by their kind.

    Each has the mean zero over the training rows, and the variance one.
    """

    term: Term
    covariances: dict[str, Floats]


def number_axis(parent: Variable, values: Floats, weights: Floats, count: int) -> Axis | None:
    """Knots lie at quantiles in which a repeated value counts by the root of its rows."""
    distinct, which = np.unique(values, return_inverse=True)
    if len(distinct) > (2 * count if count > _KNOTS_IN_A_PAIR else count):
        sums = np.sqrt(np.bincount(which, weights)).cumsum()
        levels = np.linspace(0, 1, count)
        # The ends are drawn together, since curves often bend there.
        levels = (
            levels / 2 + (1 - np.cos(np.pi * levels)) / 4 if count > _KNOTS_IN_A_PAIR else levels
        )
        distinct = np.unique(distinct[np.searchsorted((sums / sums[-1]).round(9), levels.round(9))])
    distinct = distinct[np.diff(distinct, prepend=-np.inf) > 1e-140]
    return Axis(parent, distinct) if len(distinct) > 1 else None


def label_axis(parent: Variable, codes: Floats, weights: Floats, count: int) -> Axis | None:
    """Past `count` states, the rarest share one value."""
    rows = np.bincount(codes.astype(np.int64), weights, parent.size)
    if np.count_nonzero(rows) < 2:
        return None
    if parent.size <= count:
        return Axis.of_label(parent)
    ranks = np.argsort(np.argsort(-rows.round(9), kind="stable"))
    return Axis(parent, np.minimum(ranks, count - 1) * 1.0)


def axis_of(parent: Variable, batch: Batch, knots: int, states: int) -> Axis | None:
    make, count = (label_axis, states) if parent.discrete else (number_axis, knots)
    return make(parent, batch.column(parent.name), batch.row_weights, count)


def coarse_axes(parents: Sequence[Variable], batch: Batch) -> list[Axis]:
    found = (axis_of(parent, batch, _KNOTS_IN_A_PAIR, _STATES_IN_A_PAIR) for parent in parents)
    return [axis for axis in found if axis]


def curves(parents: Sequence[Variable], batch: Batch, slopes: Floats, most: int) -> list[Shapes]:
    """slopes: (O, N), of the rows' log densities in sums that are still constant."""
    if 2 * len(parents) > most:
        axes = coarse_axes(parents, batch)
        gains = [_explained(_shares_of(axis, batch), batch, slopes) for axis in axes]
        best = np.argsort(-np.round(gains, 6), kind="stable")[: most // 2]
        parents = [axes[at].parent for at in sorted(best)]
    knots = min(max(round(math.sqrt(batch.total_weight) / 2.5), _FEWEST_KNOTS), _MOST_KNOTS)
    each = most
    while each > 2 and sum(min(parent.size or knots + 4, each) for parent in parents) > most:
        each = each * 9 // 10
    found = []
    for parent in parents:
        if (axis := axis_of(parent, batch, min(knots, each), each)) is None:
            continue
        if not parent.discrete and each >= _FEWEST_KNOTS:
            axis = _extended(_with_steps(axis, batch, slopes))
        found.append(Shapes((axis,), _covariances(axis, _weights_at(axis, batch))))
    return found


def _with_steps(axis: Axis, batch: Batch, slopes: Floats) -> Axis:
    """With knots on both sides of the places where the outcome jumps most, such as a cut-off."""
    distinct, which = np.unique(batch.column(axis.parent.name), return_inverse=True)
    weights = batch.row_weights
    sums = np.array([np.bincount(which, weights * own) for own in (np.ones(batch.rows), *slopes)])
    sums, scale = (
        np.pad(sums.cumsum(1), ((0, 0), (1, 0))),
        weights @ (slopes**2).sum(0) / weights.sum(),
    )
    cuts, knots = [0, len(distinct)], [axis.knots]
    for _ in range(_MOST_STEPS):
        best = (_CLEAR_STEP * scale, 0)
        for low, high in pairwise(cuts):
            left, whole = sums[:, low + 1 : high] - sums[:, [low]], sums[:, [high]] - sums[:, [low]]
            if left.size:
                sides = (left, whole - left, whole)
                a, b, c = ((own[1:] ** 2).sum(0) / np.maximum(own[0], 1e-9) for own in sides)
                gains = (a + b - c).round(9)
                best = max(best, (float(gains.max()), low + 1 + int(gains.argmax())))
        if not best[1]:
            break
        cuts = sorted([*cuts, best[1]])
        knots.append(distinct[best[1] - 1 : best[1] + 1])
    found = np.unique(np.concatenate(knots))
    return Axis(axis.parent, found[np.diff(found, prepend=-np.inf) > 1e-140])


def _extended(axis: Axis) -> Axis:
    """With a knot beyond each end, so that only a curve's straight part goes on past the data."""
    first, last = axis.knots[[0, -1]]
    reach = max((last - first) / 8, 4 * np.spacing(max(abs(first), abs(last))))
    return _Extended(axis.parent, np.concatenate([[first - reach], axis.knots, [last + reach]]))


class _Extended(Axis):
    pass


def _weights_at(axis: Axis, batch: Batch) -> Floats:
    """The share of the rows at each of its values."""
    found = np.zeros(1 + axis.size)
    for span, rows in Design([(axis,)]).pieces(batch):
        sparse_rows.add_sums(*rows, batch.row_weights[span], found)
    return found[1:] / found[0]


def _covariances(axis: Axis, shares: Floats) -> dict[str, Floats]:
    """shares: of the rows at each of its values."""
    parent, size = axis.parent, axis.size
    positions, straight = None, None
    if not parent.discrete:
        inner = size - 2 * isinstance(axis, _Extended)
        positions = (np.arange(size) - (size - inner) // 2).clip(0, inner - 1) / (inner - 1)
        straight = (axis.knots - axis.knots[0]) / (axis.knots[-1] - axis.knots[0])
    elif size == parent.size > 2 and (parent.numbers or parent.ordered or parent.binned):
        positions = np.argsort(np.argsort(parent.numbers or np.arange(size))) / (size - 1)
        straight = np.array(parent.numbers or positions) / np.ptp(parent.numbers or positions)
    found = {"states": np.eye(size)}
    if positions is not None and straight is not None:
        gaps = abs(positions[:, None] - positions)
        found = {"straight": np.outer(straight, straight)}
        if len(np.unique(positions)) > 2:
            found["smooth"] = np.exp(-((gaps / _SMOOTHNESS) ** 2) / 2) + 4 * np.outer(
                positions, positions
            )
            found |= {"rough": np.exp(-gaps), "spikes": (gaps == 0) * 1.0}
    centring = np.eye(size) - shares
    found = {kind: centring @ own @ centring.T for kind, own in found.items()}
    return {kind: own / np.maximum(shares @ own.diagonal(), 1e-12) for kind, own in found.items()}


def coarse_curves(axes: Sequence[Axis], batch: Batch) -> list[Shapes]:
    """Level beyond their ends, and without spikes."""
    found = []
    for axis in axes:
        shares = _weights_at(axis := axis if axis.parent.discrete else _extended(axis), batch)
        own = _covariances(axis, shares)
        kept = {kind: each for kind, each in own.items() if kind in ("states", "smooth")}
        if not kept:
            flat = np.array([0.0, 0.0, 1.0, 1.0]) - shares[2:].sum()
            kept = {"smooth": 4 * np.outer(flat, flat)}
        found.append(Shapes((axis,), kept))
    return found


def _surface(term: Term, a: dict[str, Floats], b: dict[str, Floats]) -> Shapes:
    """a, b: the covariances of its two axes."""

    def pick(own: dict[str, Floats], *kinds: str) -> Floats:
        return next(own[kind] for kind in (*kinds, "straight", "states") if kind in own)

    found: dict[str, Any] = {"pair": np.kron(pick(a, "smooth"), pick(b, "smooth"))}
    if "straight" in a or "straight" in b:
        found["straight pair"] = np.kron(pick(a), pick(b))
    if "rough" in a or "rough" in b:
        found["rough pair"] = np.kron(pick(a, "rough"), pick(b, "rough"))
    return Shapes(term, found)


def _shares_of(axis: Axis, batch: Batch) -> Floats:
    """(N, size): how each row's weight is shared among the axis's values."""
    columns, values = Design([(axis,)]).rows(batch)
    found = np.zeros((batch.rows, 1 + axis.size))
    np.put_along_axis(found, columns.astype(np.int64), values, 1)
    return found[:, 1:]


def _explained(shares: Floats, batch: Batch, slopes: Floats) -> float:
    sums = (slopes * batch.row_weights) @ shares
    return float((sums**2 / (batch.row_weights @ shares + 1)).sum())


class Pairs:
    """The surfaces over pairs of the first `axes`, and which of them the rows call for.

    A pair's statistic is Σ λ (Σ slope · a · b)², over its parents' main shapes a and b with their
    prior variances λ. Without an interaction its mean and variance follow from the squared slopes.
    """

    def __init__(self, axes: Sequence[Axis], batch: Batch) -> None:
        self._axes, self._weights = axes[:_MOST_PAIRED], batch.row_weights
        self._covariances, shapes = list[dict[str, Floats]](), [np.empty((batch.rows, 0))]
        for axis in self._axes:
            by_row = _shares_of(axis, batch)
            shares = self._weights @ by_row / batch.total_weight
            self._covariances.append(own := _covariances(axis, shares))
            shapes.append(by_row @ _main_shapes(own, shares))
        self._features = np.hstack(shapes)
        self._starts = np.cumsum([own.shape[1] for own in shapes])[:-1]

    def best(self, slopes: Floats, taken: Sequence[Term], most: int) -> list[Shapes]:
        """Those that the rows' slopes, (O, N), call for most clearly."""
        if len(self._axes) < 2 or not most:
            return []
        scores, axes = self._scores(slopes), self._axes
        have = {frozenset(axis.parent.name for axis in term) for term in taken}
        found = [
            (-scores[a, b], a, b)
            for a, b in combinations(range(len(axes)), 2)
            if scores[a, b] > _CLEAR_PAIR and {axes[a].parent.name, axes[b].parent.name} not in have
        ]
        return [
            _surface((axes[a], axes[b]), self._covariances[a], self._covariances[b])
            for _, a, b in sorted(found)[:most]
        ]

    def _scores(self, slopes: Floats) -> Floats:
        """(axes, axes): by how many standard deviations each statistic passes its mean."""

        def by_pair(matrix: Floats) -> Floats:
            return np.add.reduceat(np.add.reduceat(matrix, self._starts, 0), self._starts, 1)

        features, squares = self._features, self._features**2
        excess, variance = np.zeros((2, len(self._axes), len(self._axes)))
        for own in slopes:
            sums = (features.T * (self._weights * own)) @ features
            scaled = squares * (np.sqrt(self._weights) * own)[:, None]
            noise = scaled.T @ scaled
            excess += by_pair(sums**2 - noise)
            variance += by_pair(2 * noise**2)
        return (excess / np.sqrt(variance + 1e-300)).round(6)


def _main_shapes(covariances: dict[str, Floats], shares: Floats) -> Floats:
    """(size, shapes): the prior's leading eigenfunctions, each times the root of its sd."""
    own = covariances.get
    kernel = own("states", own("smooth", 0) + own("rough", 0) / 2 + own("straight", 0) / 2)
    roots = np.sqrt(shares + 1e-9)
    sizes, vectors = np.linalg.eigh(roots[:, None] * kernel * roots)
    kept = sizes > 0.01 * sizes.max()
    return (vectors / roots[:, None])[:, kept] * sizes[kept] ** 0.25
