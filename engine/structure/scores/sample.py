"""The rows that a score is computed from."""

from collections.abc import Mapping
from functools import cached_property

import numpy as np

from engine.arrays import Flags, Floats, Ints
from engine.data import Batch, Layout
from engine.errors import InvalidInput, listing, quoted, suggestion
from engine.structure.joint_states import joint_states
from engine.structure.scores.column_order import by_content
from engine.structure.scores.moments import ColumnMoments, Scatter
from engine.structure.scores.state_sets import StateSets
from engine.variables import Variable

Intervened = Mapping[str, Flags]
"""By variable, (N,): the rows in which an experiment set it."""

_MOST_PACKED_STATES = 32
"""Past this a column's bit sets cost more than a histogram of its codes."""
_MOST_REPEATS = 4
"""Whole weights up to this mean become repeated rows, which bit sets can count."""


def in_search_order(variables: tuple[Variable, ...] | list[Variable]) -> list[Variable]:
    """Discrete before continuous, each by name, so that the columns' order changes nothing."""
    return sorted(variables, key=lambda variable: (not variable.discrete, variable.name))


class ScoredRows:
    """A complete batch with positive weights, whose variables are numbered, the discrete first.

    nameless: they are numbered `by_content`, and not in search order.
    """

    def __init__(
        self, batch: Batch, intervened: Intervened | None = None, nameless: bool = False
    ) -> None:
        _check(batch, intervened or {})
        # Any other kind of array would have the kernels compiled again.
        codes = np.require(batch.codes, requirements=("C", "W"))
        values = np.require(batch.values, requirements=("C", "W"))
        kept, weights = _rows_and_weights(batch.weights)
        if kept is not None:
            codes, values = codes.take(kept, 1), values.take(kept, 1)
        batch = Batch(batch.layout, codes, values, weights)
        self.variables = by_content(batch) if nameless else in_search_order(batch.variables)
        self.names = [variable.name for variable in self.variables]
        layout = Layout(self.variables)
        self.batch = batch if batch.variables == layout.variables else batch.select(layout)
        self.weights = self.batch.row_weights
        self.sizes = np.array([variable.size for variable in layout.discrete], np.int64)
        self.packed = self.sizes <= _MOST_PACKED_STATES

        self.skipped: list[Ints] = [np.zeros(0, np.int64)] * len(self.names)
        """For each node, the rows that do not count toward its own family."""
        self.totals = [self.batch.total_weight] * len(self.names)
        """For each node, the weight of the rows that do."""
        for name, flags in (intervened or {}).items():
            node = self.names.index(name)
            self.skipped[node] = np.flatnonzero(flags if kept is None else flags[kept])
            self.totals[node] = float(self.weights_for(node).sum())

    @cached_property
    def state_sets(self) -> StateSets:
        return StateSets(self.batch.codes, self.sizes, self.packed)

    @cached_property
    def moments(self) -> ColumnMoments:
        """Its column i is the node that comes i places after the discrete ones."""
        return ColumnMoments(self.batch.values, self.weights)

    def scatter(self, child: int, discrete: list[int], columns: Ints, members: Ints) -> Scatter:
        """Of `columns` in the rows that count toward node `child`, by the states of `discrete`.

        `members` are positions in `columns`.
        """
        if not discrete and not len(self.skipped[child]):
            return self.moments.overall(columns, members)
        groups = self.configurations(discrete)
        return self.moments.grouped(groups, self.weights_for(child), columns, members)

    @cached_property
    def distinct_rows(self) -> int:
        """Copies of a row, and so its weight, make no regression harder to fit exactly."""
        values = self.batch.values
        if len(values) and len(np.unique(values[0])) == self.batch.rows:
            return self.batch.rows
        table = np.ascontiguousarray(np.vstack([self.batch.codes, values + 0.0]).T)
        return len(np.unique(table.view(f"V{table.itemsize * table.shape[1]}")))

    def weights_for(self, child: int) -> Floats:
        """(N,): zero in the rows where `child` was set by an experiment."""
        if not len(self.skipped[child]):
            return self.weights
        weights = self.weights.copy()
        weights[self.skipped[child]] = 0.0
        return weights

    def configurations(self, discrete: list[int]) -> Ints:
        """(N,): each row's joint state of those variables, as a number that is below about N."""
        columns = ((self.batch.codes[at], int(self.sizes[at])) for at in discrete)
        return joint_states(columns, self.batch.rows)


def _rows_and_weights(weights: Floats | None) -> tuple[Ints | None, Floats | None]:
    if weights is None:
        return None, None
    kept = np.flatnonzero(weights)
    positive = weights[kept].astype(np.float64)
    if positive.sum() <= _MOST_REPEATS * len(kept) and (positive == positive.round()).all():
        return kept.repeat(positive.astype(np.int64)), None
    return kept, positive


def _check(batch: Batch, intervened: Intervened) -> None:
    if batch.incomplete:
        raise InvalidInput(
            "missing_values",
            f"A score needs complete rows, but cells are missing in "
            f"{listing(sorted(batch.incomplete))}. Fill them in or leave those rows out.",
            column=min(batch.incomplete),
        )
    if infinite := [
        v.name for v in batch.layout.continuous if np.isinf(batch.column(v.name)).any()
    ]:
        raise InvalidInput(
            "infinite_values",
            f"There are infinite values in {listing(infinite)}. Remove or replace them.",
            column=infinite[0],
        )
    if not batch.total_weight > 0:
        raise InvalidInput(
            "no_rows", "A score needs at least one row of positive weight.", option="weights"
        )
    for name in intervened:
        if name not in batch.layout.by_name:
            raise InvalidInput(
                "unknown_node",
                f"An intervention names {quoted(name)}, which is not one of the variables. "
                + suggestion(name, batch.layout.by_name),
                node=name,
                option="interventions",
            )
