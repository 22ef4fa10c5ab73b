"""A plain regression that sums up a node's parents where they have too many joint values.

It need not be right. It is fitted on rows that are then left out of the comparison, so old and new
rows are scored alike, and its errors cancel. The better it is, the less a node is blamed for a
change in its parents.
"""

from collections.abc import Mapping, Sequence
from typing import Self

import numpy as np
from numpy.typing import NDArray
from pydantic import Field, FiniteFloat

from engine.arrays import Codes, Flags, Floats, Ints
from engine.drift.grids import ColumnGrid, Frozen, GridCells
from engine.kernels.drift import add_pieces

Groups = NDArray[np.int32]

MOST_TERMS, MOST_KNOTS = 32, 16
_CASES_FOR_A_BEND = 120
_LEAST_RESIDUAL = 1e-4
"""Of a node's sd. What an exact formula leaves is rounding."""


class ParentTerm(Frozen):
    """One parent's features in a regression: indicators of states, or a linear spline.

    knots: a label's cells that have an effect of their own, or the cuts where a number bends.
    """

    column: str
    knots: tuple[int, ...] = Field(max_length=MOST_KNOTS)

    @classmethod
    def of(cls, grid: ColumnGrid, cells: Codes, weights: Floats, bends: bool) -> Self:
        if grid.states:
            counts = np.bincount(cells, weights)
            knots = np.argsort(-counts, kind="stable")[1 : np.count_nonzero(counts)][:MOST_KNOTS]
        else:
            last = len(grid.cuts) - 1
            knots = np.setdiff1d(np.round(np.linspace(0, last, 5) * bends), [0, last])
        return cls(column=grid.name, knots=tuple(sorted(map(int, knots))))

    def basis(self, grid: ColumnGrid) -> tuple[Floats, Floats]:
        """(cells, features) each: a feature is level + slope × offset."""
        cells, knots = np.arange(grid.size)[:, None], np.array(self.knots, np.int64)
        if grid.states:
            return (cells == knots) * 1.0, np.zeros((grid.size, len(knots)))
        slopes = np.hstack([np.ones((grid.size, 1)), cells > knots])
        return -slopes * np.append(0.0, np.array(grid.cuts)[knots] - grid.centre), slopes


class ParentRegression(Frozen):
    """In each of G groups of rows, D scores that are standardised sums of F features.

    coefficients: (G, D, 1 + F), the intercept first.
    residuals: (G, 3), for a number: its standardised residual from 1, its offset and its score.
    """

    terms: tuple[ParentTerm, ...] = Field(max_length=MOST_TERMS)
    coefficients: list[list[list[FiniteFloat]]] = Field(min_length=1)
    residuals: list[tuple[FiniteFloat, FiniteFloat, FiniteFloat]] = []

    @classmethod
    def fit(
        cls,
        node: str,
        columns: Sequence[str],
        groups: Groups,
        count: int,
        cells: GridCells,
        weights: Floats,
    ) -> Self:
        """groups: (N,), below `count`. A row that lacks a member must have no weight."""
        used, grids = np.flatnonzero(weights > 0), cells.grids
        weights, groups = weights[used], groups[used]
        bends = weights.sum() >= _CASES_FOR_A_BEND * count * len(columns)
        terms = [ParentTerm.of(grids[name], cells[name][used], weights, bends) for name in columns]
        is_bend = [
            at > 0 and not grids[term.column].states
            for term in terms
            for at in range(len(term.knots) + (not grids[term.column].states))
        ]
        if is_label := bool(grids[node].states):
            commonest = np.argsort(-np.bincount(cells[node][used], weights), kind="stable")
            targets = (cells[node][used, None] == commonest[:MOST_KNOTS]) * 1.0
        else:
            targets = cells.offsets(node, used)[:, None]
        table = np.hstack([*(_features(term, cells, used) for term in terms), targets])
        scores = 2 if targets.shape[1] > 2 and len(is_bend) > 1 else 1
        coefficients, residuals = np.zeros((count, scores, 1 + len(is_bend))), np.zeros((count, 3))
        for group in np.flatnonzero(np.bincount(groups)).tolist():
            own = np.flatnonzero(groups == group)
            coefficients[group], residuals[group] = _in_a_group(
                table.take(own, 0), weights[own], np.array(is_bend, np.bool_), scores
            )
        return cls(
            terms=tuple(terms),
            coefficients=coefficients.tolist(),
            residuals=[] if is_label else residuals.tolist(),
        )

    def pieces(self, grids: Mapping[str, ColumnGrid]) -> list[Floats]:
        """For each term, (D, 2, G, cells): levels and slopes. A number out of range has NaN."""
        coefficients, at, found = np.array(self.coefficients), 1, []
        for term in self.terms:
            basis = np.array(term.basis(grid := grids[term.column]))
            own = coefficients[..., at : at + basis.shape[2]]
            tables = np.einsum("gdf,pcf->dpgc", own, basis).copy()
            tables[..., [-1] if grid.states else [0, -2, -1]] = np.nan
            found.append(tables)
            at += basis.shape[2]
        return found

    def scores(self, groups: Groups, cells: GridCells) -> Floats:
        """(D, N), NaN in a row that lacks a parent."""
        found = np.array(self.coefficients)[:, :, 0].T.take(groups, 1)
        for term, tables in zip(self.terms, self.pieces(cells.grids), strict=True):
            offsets = cells.offsets(term.column)
            for (levels, slopes), out in zip(tables, found, strict=True):
                add_pieces(groups, cells[term.column], offsets, levels, slopes, out)
        return found

    def residual(self, groups: Groups, offsets: Floats, score: Floats) -> Floats:
        level, of_offset, of_score = np.array(self.residuals).T.copy()[:, :, None]
        found, one_cell = np.zeros(len(groups)), np.zeros(len(groups), np.int16)
        add_pieces(groups, one_cell, offsets, level, of_offset, found)
        add_pieces(groups, one_cell, score, 0 * level, of_score, found)
        return found


def _features(term: ParentTerm, cells: GridCells, rows: Ints) -> Floats:
    (levels, slopes), own = term.basis(grid := cells.grids[term.column]), cells[term.column][rows]
    features = levels.take(own, 0)
    if not grid.states:
        features += slopes.take(own, 0) * cells.offsets(term.column, rows)[:, None]
    return features


def _in_a_group(
    table: Floats, weights: Floats, is_bend: Flags, count: int
) -> tuple[Floats, Floats]:
    """Ridge regression, and the `count` leading directions of what it predicts.

    table: the features, and then the targets. Returns a group's `coefficients` and `residuals`.
    """
    shares = weights / weights.sum()
    means = table[0] + shares @ (table - table[0])
    table = table - means
    sds = np.sqrt(shares @ table**2)
    scales = np.divide(1, sds, out=np.zeros_like(sds), where=sds > 1e-150)
    table *= scales * np.sqrt(shares)[:, None]
    width, products = len(is_bend), table.T @ table
    ridge = np.where(is_bend | (weights.sum() < 3 * width), 1 / weights.sum(), 0) + 1e-9
    among = products[:width, :width]
    slopes = np.linalg.solve(among + np.diag(ridge), products[:width, width:])
    spreads, directions = np.linalg.eigh(slopes.T @ among @ slopes)
    spreads = np.sqrt(np.where(spreads > 1e-12, spreads, np.inf))[::-1][:count]
    directions = directions[:, ::-1][:, :count]
    directions = directions * np.sign(directions[np.abs(directions).argmax(0), range(count)])
    weighted = (slopes @ directions / spreads).T * scales[:width]
    explained = spreads[0] if spreads[0] < np.inf else 0.0
    left = max(np.linalg.norm(table[:, width] - table[:, :width] @ slopes[:, 0]), _LEAST_RESIDUAL)
    # A constant has no scale, and any other value is far from it.
    scale = scales[width] or 1 / max(abs(means[width]) * 1e-9, 1e-150)
    residual = np.array([-means[width] * scale, scale, -explained]) / left
    return np.column_stack([-weighted @ means[:width], weighted]), residual
