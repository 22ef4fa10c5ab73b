"""What is counted in a model's rows: each column, and each column given its parents."""

import math
from collections.abc import Iterator, Mapping
from functools import cached_property
from typing import Self

import numpy as np

from engine.arrays import Flags, Floats
from engine.cost import checkpoint
from engine.data import Batch
from engine.drift.counts import Counts, DriftCounts
from engine.drift.grids import ColumnGrid, Frozen, GridCells
from engine.drift.mechanisms import Mechanism
from engine.drift.regression import MOST_TERMS
from engine.network import Network
from engine.variables import Variable

_MOST_STAND_INS = 12
_MIXER = np.uint64(0x9E3779B97F4A7C15)


class DriftDesign(Frozen):
    """The cells that rows are counted in, which a reference and new rows share.

    columns: those that are compared. The other grids are of earlier steps and the calendar.
    """

    grids: tuple[ColumnGrid, ...]
    columns: tuple[str, ...]
    mechanisms: tuple[Mechanism, ...]

    @classmethod
    def of(cls, parents: Mapping[str, list[Variable]], rows: Batch, aside: Floats) -> Self:
        """parents: of each column. aside: as from `set_aside`."""
        cases = rows.rows if rows.sampling else rows.total_weight
        given = dict.fromkeys(own for its in parents.values() for own in its)
        nodes = dict.fromkeys([*parents, *(own.node for own in given)])
        grids = {name: ColumnGrid.of(rows.layout.by_name[name], rows, cases) for name in nodes}
        for own in (own for own in given if own.lag):
            grids[own.name] = ColumnGrid(**grids[own.node].model_dump() | {"lag": own.lag})
        cells, mechanisms = GridCells(grids.values(), rows), []
        aside = aside * cases / rows.total_weight
        for name, its in parents.items():
            checkpoint()
            own_rows = aside * ~rows.regimes.rows_setting(name) if rows.regimes else aside
            mechanisms.append(Mechanism.of(name, [own.name for own in its], cells, own_rows))
        return cls(
            grids=tuple(grids.values()), columns=tuple(parents), mechanisms=tuple(mechanisms)
        )

    @cached_property
    def by_name(self) -> Mapping[str, ColumnGrid]:
        return {grid.name: grid for grid in self.grids}

    def count(
        self, rows: Batch, misfits: Mapping[str, Flags] | None = None, aside: Floats | None = None
    ) -> DriftCounts:
        """A column counts in observations alone, and a mechanism wherever its node was not set.

        aside: the weights on which the regressions were fitted, which do not count for them.
        """
        cells, regimes = GridCells(self.grids, rows, misfits), rows.regimes
        observed = rows.row_weights * ~regimes.experimental if regimes else rows.weights
        found = DriftCounts({}, {})
        for name in self.columns:
            axes, size = np.array([[cells.slots[name], 1]]), self.by_name[name].size
            own = Counts.of(cells.codes, axes, size, observed, rows.sampling, with_missing=True)
            found.columns[name] = own
        for mechanism in (own for own in self.mechanisms if own.given):
            checkpoint()
            weights, size = rows.weights, math.prod(mechanism.axes(self.by_name))
            if mechanism.regression and aside is not None:
                weights = np.maximum(rows.row_weights - aside, 0)
            if regimes:
                was_set = regimes.rows_setting(mechanism.node)
                weights = np.where(was_set, 0.0, 1.0 if weights is None else weights)
            own = Counts.of(*mechanism.located(cells), size, weights, rows.sampling)
            found.mechanisms[mechanism.node] = own
        return found


def measured_parents(network: Network, absent: frozenset[str]) -> dict[str, list[Variable]]:
    """For each column that is not `absent`, the measured nodes that it is conditioned on.

    A hidden parent gives way to its own parents and to its earlier children, and along time to the
    column's last value.
    """
    nodes, found = network.nodes, dict[str, list[Variable]]()
    measured = {n for n, own in nodes.items() if own.is_a_column or own.options.calendar} - absent
    children: dict[str, list[Variable]] = {}

    def behind(name: str, seen: set[str]) -> Iterator[Variable]:
        for parent in nodes[name].parents:
            source = nodes[parent.mass_of or parent.node]
            if source.name in measured and (parent.lag or source.name != column):
                yield source.variable.lagged(parent.lag)
            elif parent.node not in seen and not source.options.missingness_of:
                seen.add(parent.node)
                yield from behind(parent.node, seen)

    for column in (name for name in network.order if name in measured and nodes[name].is_a_column):
        hidden: set[str] = set()
        given, variable = list(behind(column, hidden)), nodes[column].variable
        hidden -= {name for name in hidden if nodes[name].variable.mass_of}
        for name in sorted(hidden):
            given += children.setdefault(name, [])[-_MOST_STAND_INS:]
            children[name].append(variable)
        given += [variable.lagged(1)] if hidden and network.timing else []
        found[column] = list(dict.fromkeys(given))[:MOST_TERMS]
    return found


def set_aside(rows: Batch) -> Floats:
    """(N,): the weight of every third case, in an order that only the rows' content decides."""
    keys = np.zeros(rows.rows, np.uint64)
    for name in sorted(rows.layout.by_name):
        column = np.nan_to_num(rows.column(name), nan=-1).astype(np.float64, copy=False)
        keys += column.view(np.uint64)
        keys += np.uint64(1)
        keys *= _MIXER
        keys ^= keys >> np.uint64(29)
    order, found = keys.argsort(kind="stable"), np.empty(rows.rows)
    cases = np.ones(rows.rows) if rows.sampling else rows.row_weights
    threes, rest = np.divmod(np.append(0, cases[order].cumsum()), 3)
    found[order] = np.diff(threes + np.minimum(rest, 1))
    return found * rows.row_weights if rows.sampling else found
