"""Bootstrap samples of a table's cases, as `engine.data.cases` counts them."""

from dataclasses import replace

import numpy as np

from engine.arrays import Floats, Ints
from engine.data import Batch
from engine.data.cases import canonical_order
from engine.structure.scores.column_order import by_content
from engine.structure.scores.sample import Intervened
from engine.variables import Variable

_MOST_DRAWS = 2**53


class Cases:
    """Equal cases are counted together, in an order that their content decides.

    So a seed gives the same samples however the table was written down.
    """

    def __init__(self, batch: Batch, intervened: Intervened) -> None:
        rows, weights, counts = _split(batch)
        # Single precision, since 2.1 − 2 is not 0.1.
        marks = [(weights / weights.max()).astype(np.float32).astype(np.float64)]
        variables = by_content(batch)
        marks += [intervened[v.name][rows] * 1.0 for v in variables if v.name in intervened]
        cases = batch.take(rows)
        firsts, kind_of = _distinct(cases, marks)
        counts = np.bincount(kind_of, counts).astype(np.float64)
        marks = [counts, *(mark[firsts] for mark in marks)]
        order = canonical_order(_nameless(cases.take(firsts), variables, marks))
        rows = rows[firsts[order]]
        self._weights, self._counts = weights[firsts[order]], counts[order]
        self._batch = batch.take(rows)
        self.intervened = {name: flags[rows] for name, flags in intervened.items()}
        """For the rows of a sample."""

    def sample(self, rng: np.random.Generator) -> Batch:
        """As many cases as there are, drawn with replacement. Those not drawn have no weight."""
        total = self._counts.sum()
        draws = min(total, _MOST_DRAWS)
        drawn = rng.multinomial(int(draws), self._counts / total) * (total / draws)
        return self._batch.weighted(drawn * self._weights)


def _split(batch: Batch) -> tuple[Ints, Floats, Floats]:
    """Each row as its whole cases and then its fraction: the row, a case's weight, their number."""
    rows, weights, ones = np.arange(batch.rows), batch.row_weights, np.ones(batch.rows)
    if batch.sampling:
        return rows, weights, ones
    fractions, wholes = np.modf(weights)
    kept = np.append(wholes, fractions) > 0
    return np.tile(rows, 2)[kept], np.append(ones, fractions)[kept], np.append(wholes, ones)[kept]


def _distinct(batch: Batch, marks: list[Floats]) -> tuple[Ints, Ints]:
    """The first of each kind of row, and each row's kind."""
    # Adding zero makes −0 into 0, and every missing number gets the same bits.
    numbers = np.nan_to_num(np.vstack([batch.values, *marks]) + 0.0, nan=np.inf)
    parts = [np.ascontiguousarray(part.T).view(np.uint8) for part in (batch.codes, numbers)]
    table = np.hstack([part for part in parts if part.size])
    _, firsts, kinds = np.unique(table.view(f"V{table.shape[1]}").ravel(), True, True)
    return firsts, kinds


def _nameless(batch: Batch, variables: list[Variable], marks: list[Floats]) -> Batch:
    """`variables` and then `marks`, named by position."""
    columns = [*(batch.column(variable.name) for variable in variables), *marks]
    every = [*variables, *[Variable("mark")] * len(marks)]
    renamed = [replace(variable, name=f"{at:06}") for at, variable in enumerate(every)]
    return Batch.of(renamed, {v.name: cells for v, cells in zip(renamed, columns, strict=True)})
