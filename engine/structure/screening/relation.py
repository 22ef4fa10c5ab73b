"""A column that other columns determine in every row that shows them all."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Literal

import numpy as np

from engine.arrays import CodedColumn, Floats
from engine.data import Batch
from engine.errors import Notice, listing, quoted

RelationKind = Literal["copy", "linear", "function", "nearly"]

_PHRASES: dict[RelationKind, str] = {
    "copy": "a copy, but for its units or labels,",
    "linear": "an exact linear function",
    "function": "an exact function",
    "nearly": "almost exactly a linear function",
}


@dataclass(frozen=True)
class Relation:
    """The finding that `column` is a function of its `sources`.

    redundant: as a parent, it could give a node nothing that its sources do not give as well.
    """

    column: str
    sources: tuple[str, ...]
    kind: RelationKind
    redundant: bool = False

    def notice(self) -> Notice:
        message = (
            f"{quoted(self.column)} is {_PHRASES[self.kind]} of {listing(self.sources)}, and so "
            "says little or nothing new. Exclude it if it was computed that way: it lifts the "
            "likelihood, and the data cannot tell which was derived from which."
        )
        return Notice("derived_column", message, column=self.column, option="exclude")


def observed_cells(batch: Batch, names: Iterable[str]) -> tuple[list[CodedColumn], Floats]:
    """Each column in the rows that show them all, and those rows' weights."""
    names = list(names)
    if batch.incomplete.isdisjoint(names):
        return [batch.column(name) for name in names], batch.row_weights
    rows = np.flatnonzero(batch.observed(names))
    return [batch.column(name)[rows] for name in names], batch.row_weights[rows]


def missing_weights(batch: Batch) -> dict[str, float]:
    """For the columns that have gaps. Rounded, since the order of the rows moves a sum's digits."""
    shares = batch.row_weights / batch.total_weight
    return {name: round(float(shares[batch.missing(name)].sum()), 9) for name in batch.incomplete}
