"""The tests of each column and each mechanism, between a reference and new rows."""

from typing import NamedTuple

import numpy as np

from engine.arrays import Floats
from engine.drift.counts import Counts
from engine.drift.grids import ColumnGrid
from engine.drift.homogeneity import HomogeneityTest, homogeneity_test


class ColumnTests(NamedTuple):
    """The tests of one column: of its values, of its share of missing cells, and of new values.

    distribution: among the values that the reference knows. novelty: of the others' share.
    """

    distribution: HomogeneityTest | None
    missing: HomogeneityTest | None
    novelty: HomogeneityTest | None


def column_tests(grid: ColumnGrid, reference: Counts, new: Counts) -> ColumnTests:
    """A new row is novel if at most one old row shares its cell.

    Some are by chance: as many as there are old rows which at most one other old row is like
    (Good and Turing), and for a number the two extremes.
    """
    (of_values, of_gaps), cases = reference.persistence, np.array([reference.cases, new.cases])
    values, shown = cases[:, :-1], cases[:, :-1].sum(1)
    known, missing, novelty = values[0] > 1.5, None, None
    if cases[:, -1].any():
        missing = _of_shares(cases[:, -1] / of_gaps, cases.sum(1) / of_gaps)
    novel = np.array(
        [values[0][values[0] < 2.5].sum() + 2 * bool(grid.cuts), values[1][~known].sum()]
    )
    if novel[1] * shown[0] > novel[0] * shown[1]:
        novelty = _of_shares(novel / of_values, shown / of_values)
    old, fresh = values[:, None, known] / of_values
    return ColumnTests(
        homogeneity_test(old, fresh, grid.ordered and not known[-1]), missing, novelty
    )


def _of_shares(parts: Floats, wholes: Floats) -> HomogeneityTest | None:
    old, new = np.column_stack([parts, np.maximum(wholes - parts, 0)])[:, None]
    return homogeneity_test(old, new)


def mechanism_test(
    grid: ColumnGrid, outcomes: int, reference: Counts, new: Counts
) -> HomogeneityTest | None:
    """A label's rarest states are left to its `novelty`, since the reference chose them."""
    old, fresh = (own.cases_by_stratum(outcomes) for own in (reference, new))
    known = old.sum(0) > 2.5 if grid.states else np.ones(outcomes, np.bool_)
    ordered = grid.ordered and not (grid.states and known[-1])
    factor = reference.persistence[0]
    return homogeneity_test(old[:, known] / factor, fresh[:, known] / factor, ordered)
