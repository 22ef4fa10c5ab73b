"""What a model keeps of its rows, so that new ones can be compared with them: counts, no rows."""

import math
from collections.abc import Mapping
from dataclasses import replace
from itertools import pairwise, starmap
from typing import NamedTuple

import numpy as np

from engine.arrays import Flags, Floats, Ints
from engine.data import Batch
from engine.drift.counts import Counts, DriftCounts, persistence
from engine.drift.design import DriftDesign, measured_parents, set_aside
from engine.drift.grids import variables_of
from engine.drift.new_states import with_new_states
from engine.network import Network
from engine.series.windows import lagged

MOST_ROWS = 20_000
"""Of a larger table, a sample stands for it. That shows a change of half the default `min_size`."""
_MOST_CELLS = 5_000_000
_SPANS = 12


class Reference(NamedTuple):
    """What new rows are compared with: the cells, and the training rows' counts in them."""

    design: DriftDesign
    tally: DriftCounts


def rows_wanted(network: Network) -> int:
    return max(min(MOST_ROWS, _MOST_CELLS // len(network.nodes)), MOST_ROWS // 10)


def sampled_rows(rows: int, share: float, part: int) -> Ints | slice:
    """That `share` of a part's rows, the same ones every time."""
    if share == 1:
        return slice(None)
    return np.sort(np.random.default_rng(part).choice(rows, math.ceil(rows * share), replace=False))


def reference_of(
    network: Network, rows: Batch, share: float = 1.0, misfits: Mapping[str, Flags] | None = None
) -> Reference | None:
    """Choose the cells for `rows`, and count them.

    rows: the steps of series, or a `share` of a table's rows. None if they show no column.
    """
    kept = rows.row_weights > 0
    parents = measured_parents(network, (rows if kept.all() else rows.take(kept)).absent)
    if not parents:
        return None
    if rows.positions is not None:
        earlier = (own for its in parents.values() for own in its if own.lag)
        rows = lagged(rows, dict.fromkeys([*rows.variables, *earlier]))
    if not kept.all():
        rows, misfits = rows.take(kept), misfits and {n: own[kept] for n, own in misfits.items()}
    rows = _as_a_sample(rows, share)
    # A long series is counted whole, but its cells and regressions need only some of its steps.
    some = sampled_rows(rows.rows, min(2 * rows_wanted(network) / rows.rows, 1), 0)
    aside, few = np.zeros(rows.rows), rows.take(some)
    aside[some] = set_aside(few)
    parents = {n: [v for v in its if v.node not in few.absent] for n, its in parents.items()}
    design = DriftDesign.of(
        {n: its for n, its in parents.items() if n not in few.absent}, few, aside[some]
    )
    return Reference(design, _tally(design, rows, misfits, aside).times(1 / share))


def updated(
    reference: Reference, decay: float, network: Network, rows: Batch, share: float
) -> Reference | None:
    """With more rows, counted in the same cells and in those of new states."""
    if (variables := variables_of(reference.design.grids, network.layout)) is None:
        return None
    design, tally = with_new_states(*reference, variables)
    rows = _as_a_sample(rows if rows.positions is None else lagged(rows, variables), share)
    more = _tally(design, rows).times(1 / share)
    return Reference(design, tally.times(decay).plus(more))


def _as_a_sample(rows: Batch, share: float) -> Batch:
    """A row that was drawn stands for others, so its weight is no longer a count."""
    return replace(rows, sampling=True) if share < 1 else rows


def _tally(
    design: DriftDesign,
    rows: Batch,
    misfits: Mapping[str, Flags] | None = None,
    aside: Floats | None = None,
) -> DriftCounts:
    if rows.positions is None:
        return design.count(rows, misfits, aside)
    ends = np.linspace(0, rows.rows, _SPANS + 1, dtype=int).tolist()
    spans = [
        design.count(
            rows.take(own),
            misfits and {name: flags[own] for name, flags in misfits.items()},
            None if aside is None else aside[own],
        )
        for own in starmap(slice, pairwise(ends))
    ]
    found = DriftCounts({}, {})
    for name in design.columns:
        parts = [span.columns[name] for span in spans]
        cases = np.array([[own.cases] for own in parts])
        gaps = np.stack([cases[..., :-1].sum(2), cases[..., -1]], 2)
        found.columns[name] = _joined(parts, persistence(cases[..., :-1]), persistence(gaps))
    for mechanism in (own for own in design.mechanisms if own.given):
        parts = [span.mechanisms[mechanism.node] for span in spans]
        outcomes = mechanism.axes(design.by_name)[-1]
        cases = np.array([own.cases_by_stratum(outcomes) for own in parts])
        found.mechanisms[mechanism.node] = _joined(parts, persistence(cases), 1.0)
    return found


def _joined(parts: list[Counts], values: float, gaps: float) -> Counts:
    return replace(sum(parts[1:], parts[0]), persistence=(values, gaps))
