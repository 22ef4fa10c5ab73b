"""A table as its cases, in an order that depends on nothing but their content.

Whatever is drawn at random from such a table is the same whether its rows were shuffled, its
labels renamed, or a row given a weight of 2 in place of a second copy.
"""

from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from engine.arrays import Floats, Ints
from engine.data.batch import Batch, Mapped, Source, concatenate

MOST_CASES = 200_000
_MOST_CELLS = 20_000_000
_REFINEMENTS = 2

Hashes = NDArray[np.uint64]


def cases_by_row(batch: Batch) -> Floats:
    """(N,): a row of weight 2.5 is two whole cases and a half one, unless it is `sampling`."""
    return np.sign(batch.row_weights) if batch.sampling else np.ceil(batch.row_weights)


def count_cases(source: Source, enough: float = np.inf) -> float:
    """All of them, or some number above `enough`."""
    total = 0.0
    for batch in source:
        if (total := total + float(cases_by_row(batch).sum())) > enough:
            break
    return total


def as_cases(source: Source) -> Source:
    """One batch with a row for each case.

    If the cases are too many, the rows are only put in order; if those are too, nothing is done.
    """
    most = min(MOST_CASES, _MOST_CELLS // max(len(source[0].variables), 1))
    if count_cases(source, most) <= most:
        batch = concatenate(map(_written_out, source))
    elif count_cases(Mapped(source, _as_whole_rows), most) <= most:
        batch = concatenate(part.take(part.row_weights > 0) for part in source)
    else:
        return source
    return [batch.take(canonical_order(batch))]


def state_ranks(batch: Batch, name: str) -> Ints:
    """A place for each state, by its first row. On `as_cases`, its name does not decide it."""
    firsts = np.full(batch.layout.by_name[name].size + 1, batch.rows)
    seen, rows = np.unique(batch.column(name), return_index=True)
    firsts[seen] = rows
    return firsts[:-1].argsort(kind="stable").argsort()


def _as_whole_rows(batch: Batch) -> Batch:
    return replace(batch, sampling=True)


def _written_out(batch: Batch) -> Batch:
    if batch.weights is None:
        return batch
    copies = cases_by_row(batch).astype(np.int64)
    weights = np.ones(copies.sum())
    weights[copies.cumsum()[copies > 0] - 1] = (batch.weights - (copies - 1))[copies > 0]
    cases = batch.take(np.repeat(np.arange(batch.rows), copies))
    return cases.weighted(None if (weights == 1).all() else weights)


def canonical_order(batch: Batch) -> Ints:
    """By a hash of each row, in which a number is its rank and a state is its colour.

    A state's colour is refined from the rows that have it, as in testing graphs for isomorphism,
    so its name decides only between states that the table cannot tell apart.
    """
    numbers = np.zeros(batch.rows, np.uint64)
    for name in sorted(variable.name for variable in batch.layout.continuous):
        ranks = np.unique(batch.column(name), return_inverse=True)[1]
        numbers = _mixed(numbers + ranks.astype(np.uint64))
    if batch.weights is not None:
        # In single precision, since 2.1 − 2 is not 0.1, and a common factor rounds too.
        shares = np.minimum(batch.weights, 1e38).astype(np.float32)
        ranks = np.unique(shares, return_inverse=True)[1] + batch.rows
        numbers += (shares != 1) * _mixed(ranks.astype(np.uint64))
    if batch.regimes is not None:
        numbers = _mixed(numbers + batch.regimes.of_rows.astype(np.uint64))
    columns = [batch.column(name) + 1 for name in sorted(v.name for v in batch.layout.discrete)]
    rows = _mixed(numbers)
    for _ in range(_REFINEMENTS + 1):
        # Sums of 32-bit numbers are exact in floats, so the order of the rows changes none.
        shares, rows = (rows >> np.uint64(32)).astype(np.float64), numbers.copy()
        for at, codes in enumerate(columns):
            colours = np.bincount(codes, shares).astype(np.uint64)
            rows += _mixed(_mixed(colours) + np.uint64(at))[codes]
        rows = _mixed(rows)
    by_name = np.zeros(batch.rows, np.uint64)
    for codes in columns:
        by_name = by_name * np.uint64(0x9E3779B97F4A7C15) + codes.astype(np.uint64)
    return np.lexsort((by_name, rows))


def _mixed(values: Hashes) -> Hashes:
    """SplitMix64's output function."""
    values = values + np.uint64(0x9E3779B97F4A7C15)
    values = (values ^ (values >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    values = (values ^ (values >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return values ^ (values >> np.uint64(31))
