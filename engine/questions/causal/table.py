"""A request's rows as one table of observations, for estimates and tests that need them all."""

from collections.abc import Collection
from dataclasses import replace

import numpy as np

from engine.cost import Cost, afford
from engine.data import Batch, Layout, concatenate
from engine.errors import InvalidInput, Notice
from engine.model import Model
from engine.questions.causal.options import OnRows
from engine.questions.rows.coded_rows import FEWER_ROWS, CodedRows, Rows
from engine.questions.rows.row_warnings import summarised

_MOST_COPIES = 20_000


def whole_table(model: Model, rows: Rows, options: OnRows, warnings: list[Notice]) -> Batch:
    """The rows that have weight. Sampling weights sum to their effective number."""
    coded = CodedRows(model, rows, options, strict=True, experiments=True)
    cells = coded.count * (len(model.network.nodes) + 1)
    afford(coded.coding + Cost(5e-8 * cells, 32 * cells), FEWER_ROWS)
    parts = [part for part, _ in coded.parts(0)]
    warnings += [*coded.warnings, *summarised(own for p in parts for own in p.warnings_by_piece())]
    table = concatenate(part.batch for part in parts)
    kept = table.row_weights > 0
    if coded.experiments and table.regimes and (was_set := table.regimes.experimental).any():
        kept &= ~was_set
        warnings.append(coded.experiments.left_out(int(was_set.sum())))
    if not (table := replace(table, regimes=None).take(kept)).rows:
        raise InvalidInput("no_rows", "There is no row with weight.", option="rows")
    if table.weights is None:
        return table
    if options.weight_kind == "sampling":
        weights = table.weights / table.weights.max()
        return Batch(
            table.layout,
            table.codes,
            table.values,
            weights * weights.sum() / (weights @ weights),
            True,
        )
    if options.weight_kind is None and (table.weights % 1).any():
        message = (
            "Each weight counts as so many rows, though some are not whole. If they are sampling "
            "weights, set `weight_kind` to `sampling`, or the errors will be wrong."
        )
        warnings.append(Notice("weights_as_counts", message, option="weight_kind"))
    return table


def in_own_order(rows: Batch, names: Collection[str]) -> Batch:
    """Those columns, sorted, so that the rows' order changes no fold. Counts become copies."""
    rows = rows.select(Layout(rows.layout.by_name[name] for name in sorted(names)))
    weights = rows.row_weights
    if not (rows.sampling or (weights % 1).any()):
        share = min(max(_MOST_COPIES, rows.rows) / weights.sum(), 1.0)
        copies = np.ceil(weights * share).astype(np.int64)
        each = (weights / copies).repeat(copies) if share < 1 else None
        rows = rows.take(np.arange(rows.rows).repeat(copies)).weighted(each)
    return rows.take(np.lexsort([rows.row_weights, *rows.codes, *rows.values]))
