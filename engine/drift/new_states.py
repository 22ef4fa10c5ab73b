"""Room in a reference for the states that an update adds, so that they are not "any other"."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np

from engine.arrays import Ints
from engine.drift.counts import Counts, DriftCounts
from engine.drift.design import DriftDesign
from engine.drift.grids import ColumnGrid, is_ranked
from engine.drift.mechanisms import GROWTH, MOST_CELLS, MOST_GROUPS, Mechanism
from engine.drift.regression import ParentTerm
from engine.variables import Variable


def with_new_states(
    design: DriftDesign, tally: DriftCounts, variables: Sequence[Variable]
) -> tuple[DriftDesign, DriftCounts]:
    """The design and its counts, with empty cells for the states that `variables` have gained.

    variables: one for each grid. A mechanism whose table would be too large is dropped.
    """
    pairs = zip(design.grids, variables, strict=True)
    grids = {grid.name: _widened(grid, variable, tally) for grid, variable in pairs}
    moves = {grid.name: _moves(grid, grids[grid.name]) for grid in design.grids}
    found, mechanisms = DriftCounts({}, {}), []
    for name in design.columns:
        size = grids[name].size
        found.columns[name] = _moved(tally.columns[name], np.append(moves[name], size), size + 1)
    for own in design.mechanisms:
        sizes = own.axes(grids)
        groups = sizes[: len(own.groups)]
        regressions = math.prod(groups) if own.regression else 0
        if math.prod(sizes) > GROWTH * MOST_CELLS or regressions > GROWTH * MOST_GROUPS:
            continue
        mechanisms.append(_on_grids(own, moves, groups))
        if own.given:
            axes = [moves[name] for name in own.groups]
            axes += [np.arange(size) for size in sizes[len(groups) : -1]]
            axes += [np.arange(sizes[-1]) if own.residual_cuts else moves[own.node]]
            cells = np.ravel_multi_index(np.ix_(*axes), sizes).ravel()
            found.mechanisms[own.node] = _moved(tally.mechanisms[own.node], cells, math.prod(sizes))
    wider = DriftDesign(
        grids=tuple(grids.values()), columns=design.columns, mechanisms=tuple(mechanisms)
    )
    return wider, found


def _widened(grid: ColumnGrid, variable: Variable, tally: DriftCounts) -> ColumnGrid:
    """Not if rows were counted as "any other" already, since they may be of the new states."""
    counts = tally.columns.get(grid.node)
    if not set(grid.states) < set(variable.states) or (counts and counts.weights[-2]):
        return grid
    return ColumnGrid(
        node=grid.node, lag=grid.lag, states=variable.states, ordered=is_ranked(variable)
    )


def _moves(old: ColumnGrid, new: ColumnGrid) -> Ints:
    """The new place of each old cell."""
    if not old.states:
        return np.arange(old.size)
    return np.array([*(new.places[state] for state in old.states), new.size - 1])


def _moved(counts: Counts, cells: Ints, size: int) -> Counts:
    sums = np.zeros((2, size))
    sums[:, cells] = counts.weights, counts.squares
    return replace(counts, weights=sums[0], squares=sums[1])


def _on_grids(own: Mechanism, moves: Mapping[str, Ints], groups: Sequence[int]) -> Mechanism:
    """groups: their new sizes. A new state borrows the first one's regression, as any will do."""
    if (regression := own.regression) is None:
        return own
    sources = np.zeros(1, np.int64)
    for name, size in zip(own.groups, groups, strict=True):
        old = np.zeros(size, np.int64)
        old[moves[name]] = np.arange(len(moves[name]))
        sources = (sources[:, None] * len(moves[name]) + old).ravel()
    terms = (
        ParentTerm(column=term.column, knots=tuple(moves[term.column][list(term.knots)].tolist()))
        for term in regression.terms
    )
    moved = {
        "terms": tuple(terms),
        "coefficients": [regression.coefficients[at] for at in sources],
        "residuals": [regression.residuals[at] for at in sources if regression.residuals],
    }
    return own.model_copy(update={"regression": regression.model_copy(update=moved)})
