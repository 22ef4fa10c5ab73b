"""Numbers that are copies or weighted sums of other numbers."""

import math
from collections.abc import Iterator, Mapping

import numpy as np

from engine.arrays import Floats
from engine.data import Batch
from engine.structure.screening.relation import Relation, missing_weights, observed_cells
from engine.threads import single_threaded_blas

_EXPLAINED = 1e-10
"""A column is determined if no more than this share of its variance is left: five digits."""
_SPARE_ROWS = 3
_FIRST_ROWS = 1000
_MARGIN = 3.0


def linear_relations(batch: Batch, ranks: Mapping[str, int]) -> list[Relation]:
    """Among the continuous columns in `ranks`, which vary. Those of higher rank are the derived.

    Of equal rank, it is the copy with the last name, and the column that weighs most in a sum.
    """
    names = [v.name for v in batch.layout.continuous if v.name in ranks]
    if len(names) < 2:
        return []
    gaps = dict.fromkeys(names, 0.0) | missing_weights(batch)
    names.sort(key=lambda name: (ranks[name], gaps[name], name))
    # How a matrix product is rounded can depend on the number of threads.
    with single_threaded_blas():
        if _plainly_unrelated(batch, names):
            return []
        correlations = _correlations(np.array([batch.column(n) for n in names]), batch.row_weights)
        copies = list(_copies(batch, names, correlations))
        copied = {copy.column for copy in copies}
        kept = [at for at, name in enumerate(names) if name not in copied]
        names, correlations = [names[at] for at in kept], correlations[np.ix_(kept, kept)]
        if not batch.incomplete.isdisjoint(names):
            names = _seen_together(batch, sorted(names, key=gaps.__getitem__))
            if len(names) > 2:
                columns, weights = observed_cells(batch, names)
                correlations = _correlations(np.array(columns), weights)
        return [*copies, *_sums(batch, names, correlations, ranks)] if len(names) > 2 else copies


def _plainly_unrelated(batch: Batch, names: list[str]) -> bool:
    """Whether the first rows of a long table already rule out every relation."""
    rows = 2 * len(names) + _FIRST_ROWS
    if batch.rows < 2 * rows or not batch.incomplete.isdisjoint(names):
        return False
    head = np.array([batch.column(name)[:rows] for name in names])
    return _independent(_correlations(head, np.ones(rows)), _EXPLAINED**0.5)


def _copies(batch: Batch, names: list[str], correlations: Floats) -> Iterator[Relation]:
    alike = np.tril(correlations**2 > 1 - 100 * _EXPLAINED, -1)
    for at in np.flatnonzero(alike.any(1)).tolist():
        for source in np.flatnonzero(alike[at]).tolist():
            if _holds(batch, names[at], (names[source],)):
                yield Relation(names[at], (names[source],), "copy", redundant=True)
                alike[:, at] = False
                break


def _sums(
    batch: Batch, names: list[str], correlations: Floats, ranks: Mapping[str, int]
) -> Iterator[Relation]:
    if _independent(correlations) or not _has_spare_rows(batch, names):
        return
    sizes, directions = np.linalg.eigh(correlations)
    # Each column of `null` is a combination of the standardised columns that is always zero.
    null, derived = directions[:, sizes < _EXPLAINED], []
    for _ in range(null.shape[1]):
        weights = (null**2).sum(1)
        involved = np.flatnonzero(weights > 1e-6 * weights.max()).tolist()
        at = max(involved, key=lambda i: (ranks[names[i]], round(weights[i], 6), names[i]))
        derived.append(at)
        null = null - np.outer(null @ null[at], null[at]) / weights[at]
    basis = np.setdiff1d(np.arange(len(names)), derived)
    inverse = np.linalg.pinv(correlations[np.ix_(basis, basis)], hermitian=True)
    for at in derived:
        slopes = inverse @ correlations[basis, at]
        needed = slopes**2 > _EXPLAINED / 100 * inverse.diagonal()
        sources = tuple(sorted(names[source] for source in basis[needed]))
        if sources and _holds(batch, names[at], sources):
            yield Relation(names[at], sources, "linear", redundant=True)


def _independent(correlations: Floats, least: float = _EXPLAINED) -> bool:
    """Whether every eigenvalue is above `least`, which is quicker to tell than to list."""
    try:
        np.linalg.cholesky(correlations - least * np.eye(len(correlations)))
    except np.linalg.LinAlgError:
        return False
    return True


def _has_spare_rows(batch: Batch, names: list[str]) -> bool:
    """In a table with as many columns as distinct rows, every column is a sum of the others."""
    distinct = np.unique(np.array(observed_cells(batch, names)[0]), axis=1).shape[1]
    return distinct >= len(names) + _SPARE_ROWS - 1


def _seen_together(batch: Batch, names: list[str]) -> list[str]:
    """The first of `names`, as many as leave enough rows that show them all."""
    rows = np.ones(batch.rows, np.bool_)
    for at, name in enumerate(names):
        rows &= ~batch.missing(name)
        if batch.row_weights[rows].sum() <= at + _SPARE_ROWS:
            return names[:at]
    return names


def _holds(batch: Batch, column: str, sources: tuple[str, ...]) -> bool:
    """In every row that shows them all, and in more rows than a regression fits by force."""
    columns, weights = observed_cells(batch, (*sources, column))
    table = np.array(columns)
    points = np.unique(table, axis=1, return_inverse=True)[1]
    if weights.sum() - np.bincount(points, weights).max(initial=0) < len(sources) + 1:
        return False
    if len(weights) < batch.rows and not _beyond_chance(batch, column, table[-1], weights, sources):
        return False
    table = _standardised(table, weights) * np.sqrt(weights / weights.sum())
    slopes = np.linalg.lstsq(table[:-1].T, table[-1])[0]
    return bool(table[-1].any() and ((table[-1] - slopes @ table[:-1]) ** 2).sum() <= _EXPLAINED)


def _beyond_chance(
    batch: Batch, column: str, cells: Floats, weights: Floats, sources: tuple[str, ...]
) -> bool:
    """Whether the few `cells` that gaps leave would hardly be on a line in any set of columns.

    Coarse numbers often are. An unrelated cell hits its value as often as the column has it, and
    the rows that fix the line show nothing.
    """
    (seen,), seen_weights = observed_cells(batch, (column,))
    values, which = np.unique(seen, return_inverse=True)
    shares = np.bincount(which, seen_weights) / seen_weights.sum()
    surprises, members = -np.log(shares[values.searchsorted(cells)]), len(sources) + 1
    spare = surprises @ weights - members * surprises.max()
    return bool(spare >= min(members, 3) * math.log(len(batch.layout.continuous)) + _MARGIN)


def _standardised(table: Floats, weights: Floats) -> Floats:
    """(m, N), with zeros for a constant column. Missing cells stay missing."""
    least = np.fmin.reduce(table, 1, keepdims=True)
    reach = np.fmax.reduce(table, 1, keepdims=True) - least
    table = (table - least) / np.where(reach > 0, reach, 1.0)
    missing = np.isnan(table)
    totals = weights.sum() - missing @ weights if missing.any() else weights.sum()
    table[missing] = 0.0
    table -= (table @ weights / totals)[:, None]
    table[missing] = 0.0
    sds = np.sqrt(table**2 @ weights / totals)
    table /= np.where(sds > 0, sds, 1.0)[:, None]
    table[missing] = np.nan
    return table


def _correlations(table: Floats, weights: Floats) -> Floats:
    """(m, m), each pair's in the rows that show both."""
    table, roots = _standardised(table, weights), np.sqrt(weights / weights.sum())
    if not (missing := np.isnan(table)).any():
        table *= roots
        return table @ table.T
    table[missing] = 0.0
    seen = ~missing * roots**2
    rows = np.maximum(seen @ (~missing).T, 1e-300)
    sums = table @ seen.T
    squares = np.maximum(table**2 @ seen.T - sums**2 / rows, 1e-30)
    products = (table * roots**2) @ table.T - sums * sums.T / rows
    return products / np.sqrt(squares * squares.T)
