"""Exact relations that are too many to look for, but easy to check in a graph that was found."""

from collections.abc import Collection, Iterator, Sequence

import numpy as np

from engine.arrays import CodedColumn
from engine.cpd.base import Node
from engine.cpd.gaussian import moments_of
from engine.data import Batch
from engine.graph.dag import Parents, edges
from engine.structure.screening.lookups import is_lookup
from engine.structure.screening.relation import Relation, RelationKind, observed_cells

_FIRST_ROWS = 256
_NEARLY_EXACT = 1e-4
"""A share of the variance, as much as rounding to two or three digits leaves."""
_FAR_FROM_EXACT = 0.1
_CONVINCING_ROWS = 12
"""So many distinct numbers fall in one order, or on one line, by no chance worth a thought."""


def relations_along(batch: Batch, graph: Parents, named: Collection[str]) -> Iterator[Relation]:
    """Families that are exact, and edges between a number and its bins or its monotone transform.

    named: the columns that are known to be derived.
    """
    by_name, named = batch.layout.by_name, set(named)
    head = batch.take(slice(_FIRST_ROWS))
    for child, parents in sorted(graph.items()):
        if parents and child not in named and named.isdisjoint(parents):
            kind: RelationKind | None = None
            if all(by_name[parent].discrete for parent in parents):
                kind = "function" if len(parents) > 1 and is_lookup(batch, child, parents) else None
            elif _left_over(head, child, parents)[0] <= _FAR_FROM_EXACT:
                kind = _kind_of_regression(batch, child, parents)
            if kind:
                named.add(child)
                yield Relation(child, tuple(parents), kind)
    for parent, child in sorted(edges(graph)):
        if by_name[child].discrete or parent in named or child in named:
            continue
        source, column = (child, parent) if by_name[parent].discrete else sorted((parent, child))
        if _follows(head, column, source, 0) and _follows(batch, column, source):
            named.add(column)
            yield Relation(column, (source,), "function")


def _kind_of_regression(batch: Batch, child: str, parents: Sequence[str]) -> RelationKind | None:
    share, coefficients = _left_over(batch, child, parents)
    distinct = len(np.unique(observed_cells(batch, (child, *parents))[0][0]))
    if share > _NEARLY_EXACT or distinct - coefficients < _CONVINCING_ROWS:
        return None
    return "nearly" if share else "function"


def _left_over(batch: Batch, child: str, parents: Sequence[str]) -> tuple[float, int]:
    """The share of the spread within configurations that slopes leave; and the coefficients."""
    by_name = batch.layout.by_name
    node = Node(by_name[child], tuple(by_name[parent] for parent in parents), "gaussian")
    moments = moments_of(node, batch)
    fit = moments.regression
    share = 0.0 if fit.exact.all() else fit.residual.sum() / moments.scatter[:, -1, -1].sum()
    return float(share), int((fit.rank + 1)[moments.n > 0].sum())


def _follows(batch: Batch, column: str, source: str, rows: int = _CONVINCING_ROWS) -> bool:
    """Whether `column` is a monotone function of the number `source`, or labels its ranges."""
    (numbers, cells), _ = observed_cells(batch, (source, column))
    order = numbers.argsort()
    numbers, cells = numbers[order], cells[order]
    rises, changes = numbers[1:] != numbers[:-1], cells[1:] != cells[:-1]
    if (changes & ~rises).any() or not _in_order(cells, batch.layout.by_name[column].discrete):
        return False
    # The distinct numbers outside the longest run are those that could have broken the order.
    runs = np.bincount(changes.cumsum(), rises)
    return bool(runs.sum() - runs.max(initial=0) >= rows) and (not rows or bool(changes.any()))


def _in_order(cells: CodedColumn, discrete: bool) -> bool:
    steps = np.diff(cells)
    if discrete:
        return int(np.count_nonzero(steps)) <= max(len(np.unique(cells)) - 1, 0)
    return bool((steps >= 0).all() or (steps <= 0).all())
