"""A test of independence for labels and numbers together.

Within each joint state of the given labels, x and y are regressed on the given numbers, a label by
its indicators. With r the canonical correlations of what is left, n the weight and k the given
numbers, the statistic is Σ (n − 1 − k) Σ r² on Σ rank(x) rank(y) degrees of freedom. For labels
alone that is Pearson's χ², and for numbers alone the score test of a partial correlation.

One meeting of two rare states would make that statistic huge. So among labels it is at most G², and
beside numbers a state counts only in the strata that show it often enough.
"""

from collections.abc import Sequence

import numpy as np
from scipy.sparse import csr_array
from scipy.special import xlogy

from engine.arrays import Floats, Ints
from engine.data import Batch
from engine.structure.constraint_based.independence import LITTLE_VARIANCE, IndependenceTest
from engine.structure.joint_states import joint_states

_EXPLAINED, _FEWEST_ROWS = 1e-9, 2.0
_MOST_FLOATS = 2**24
_MOST_STATES = 50
"""A label's rarer states are tested as one."""


def _block(rows: Batch, name: str) -> Floats:
    """(columns, N)."""
    cells = rows.column(name)
    if not rows.layout.by_name[name].discrete:
        return ((cells - cells.mean()) / (cells.std() or 1.0))[None]
    counts = np.bincount(cells, rows.row_weights)
    return (
        cells == np.argsort(-counts, kind="stable")[: min(_MOST_STATES, len(counts) - 1), None]
    ) * 1.0


def _whitening(scatter: Floats, floor: Floats) -> tuple[Floats, Floats]:
    """For each stratum a matrix W, with W′ scatter W the identity on its range; and that rank."""
    sizes, axes = np.linalg.eigh(scatter)
    kept = sizes > floor[:, None]
    return axes * (kept / np.sqrt(np.where(kept, sizes, 1.0)))[:, None], kept.sum(1)


def _strata(rows: Batch, names: Sequence[str]) -> Ints:
    """(N,): a number for each joint state of the labels among them."""
    variables = (rows.layout.by_name[name] for name in names)
    return joint_states(((rows.column(v.name), v.size) for v in variables if v.discrete), rows.rows)


def _likelihood_ratio(rows: Batch, x: str, y: str, given: Sequence[str]) -> float:
    def fit(*names: str) -> float:
        counts = np.bincount(_strata(rows, [*given, *names]), rows.row_weights)
        return float(xlogy(counts, counts).sum())

    return 2 * max(fit(x, y) + fit() - fit(x) - fit(y), 0.0)


def _unexplained(rows: Batch, table: Floats, given: Sequence[str]) -> tuple[Floats, Floats]:
    """By stratum: the scatter of `table` that the given numbers leave, and its freedom."""
    numbers = [_block(rows, name) for name in given if not rows.layout.by_name[name].discrete]
    strata = _strata(rows, given)
    k, table = len(numbers), np.vstack([*numbers, table])
    members = csr_array((rows.row_weights, (strata, np.arange(rows.rows))))
    # A stratum that is fitted exactly says nothing. The heaviest are kept of too many.
    weights = members.sum(1)
    kept = np.argsort(-weights, kind="stable")[
        : min(np.count_nonzero(weights > k + 2), _MOST_FLOATS // len(table) ** 2)
    ]
    members, weights = members[kept], weights[kept]
    sums, scatter = members @ table.T, np.stack([members @ (table * own).T for own in table], 1)
    scatter -= sums[:, :, None] * sums[:, None] / weights[:, None, None]
    whitening, used = _whitening(scatter[:, :k, :k], _EXPLAINED * weights)
    explained = scatter[:, k:, :k] @ whitening
    return scatter[:, k:, k:] - explained @ explained.mT, weights - 1 - used


def share_left(rows: Batch, x: str, given: Sequence[str]) -> float:
    """Of the variance of x, for each degree of freedom."""
    if not len(table := _block(rows, x)):
        return 0.0
    (left, free), (whole, all_free) = (_unexplained(rows, table, own) for own in (given, ()))
    spread = np.trace(whole.sum(0)) * free.sum()
    return float(np.trace(left.sum(0)) * all_free.sum() / spread) if spread > 0 else 0.0


def mixed_test(rows: Batch, x: str, y: str, given: Sequence[str]) -> tuple[float, float, float]:
    """On complete rows: the statistic, its freedom, and the mean canonical correlation."""
    if not rows.rows or not (len(of_x := _block(rows, x)) and len(of_y := _block(rows, y))):
        return 0.0, 0.0, 0.0
    scatter, free = _unexplained(rows, np.vstack([of_x, of_y]), given)
    labels, a = [rows.layout.by_name[name].discrete for name in (x, y, *given)], len(of_x)
    rare = np.maximum(np.sqrt(free) * all(labels[:2]), _FEWEST_ROWS) * (not all(labels))
    left, rank_x = _whitening(scatter[:, :a, :a], _EXPLAINED * free + rare * labels[0])
    right, rank_y = _whitening(scatter[:, a:, a:], _EXPLAINED * free + rare * labels[1])
    statistic = float(free @ ((left.mT @ scatter[:, :a, a:] @ right) ** 2).sum((1, 2)))
    if all(labels):
        statistic = min(statistic, _likelihood_ratio(rows, x, y, given))
    freedom, most = float(rank_x @ rank_y), float(free @ np.minimum(rank_x, rank_y))
    return statistic, freedom, (max(statistic - freedom, 0.0) / most) ** 0.5 if most else 0.0


class Mixed(IndependenceTest):
    """`mixed_test`, for labels and numbers together."""

    suits = "any"

    def _statistics(
        self, x: int, others: Ints, given: Sequence[int], regimes: tuple[int, int]
    ) -> Floats:
        rows, names = self.sample.batch, self.sample.names
        if len(skipped := self._skipped(regimes)):
            rows = rows.take(np.delete(np.arange(rows.rows), skipped))
        held = [names[at] for at in given]
        return np.array([mixed_test(rows, names[x], names[y], held)[:2] for y in others])

    def nearly_determined(self, x: int, given: Sequence[int]) -> bool:
        names = self.sample.names
        return (
            bool(given)
            and share_left(self.sample.batch, names[x], [names[at] for at in given])
            <= LITTLE_VARIANCE
        )
