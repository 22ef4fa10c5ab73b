"""Bounds on an effect that hidden causes leave open."""

from dataclasses import replace

import numpy as np

from engine.arrays import Floats
from engine.causal import bounds
from engine.causal.identification.verdict import Identification
from engine.causal.model_based.means import expected, population
from engine.data import Batch
from engine.errors import InvalidInput, Notice, quoted
from engine.inference.answers import infer
from engine.inference.exact.planning import Planner
from engine.questions.causal.asked import AskedEffect


def bounds_of(asked: AskedEffect, found: Identification) -> list[float] | None:
    contrast, x = asked.contrast, asked.contrast.treatment
    if (ends := contrast.outcome_bounds or asked.options.outcome_range) is None:
        return None
    if (width := ends[1] - ends[0]) < 0:
        raise InvalidInput(
            "invalid_request", "`outcome_range` has the least first.", option="outcome_range"
        )
    if not x.discrete or not width:
        return [-width, width]
    known = asked.model.network.layout.by_name
    usable = [
        n
        for n, held in found.instruments.items()
        if not held and 1 < known[n].size <= bounds.MOST_INSTRUMENT_STATES
    ]
    usable = usable[:3] if x.size == 2 and not contrast.on_treated else []
    cases, shares, outcomes = _cases(asked, usable)
    if np.nanmin(outcomes) < ends[0] - 1e-9 * width or np.nanmax(outcomes) > ends[1] + 1e-9 * width:
        message = f"{quoted(asked.y)} lies outside `outcome_range`."
        raise InvalidInput("out_of_range", message, node=asked.y, option="outcome_range")
    arms = (cases.column(asked.x) == np.array(contrast.values)[:, None]) & ~np.isnan(outcomes)
    totals = arms * np.nan_to_num(outcomes - ends[0]) / width
    treated = (
        (cases.column(asked.x) == contrast.values[1]) @ shares if contrast.on_treated else None
    )
    if treated == 0:
        raise InvalidInput(
            "impossible_evidence", "No one takes the treated value.", option="values"
        )
    low, high = bounds.natural_bounds(arms @ shares, totals @ shares, treated)
    for name in usable if arms.any(0).all() else ():
        within = shares[:, None] * (cases.column(name)[:, None] == np.arange(known[name].size))
        within = within[:, within.any(0)] / within.sum(0)[within.any(0)]
        if (own := bounds.instrument_bounds(arms @ within, totals @ within)) is None:
            message = (
                f"No population fits {quoted(name)} as an instrument, so `bounds` do without it."
            )
            asked.warnings.append(Notice("instrument_contradicted", message, node=name))
        elif max(low, own[0]) <= min(high, own[1]) + 1e-9:
            low, high = max(low, own[0]), min(high, own[1])
    return sorted([float(low * width), float(high * width)])


def _cases(asked: AskedEffect, more: list[str]) -> tuple[Batch, Floats, Floats]:
    """The subgroup by treatment and `more`: rows, their shares and their mean outcomes."""
    contrast, how = asked.contrast, asked.options.how
    if (rows := asked.rows) is not None:
        return rows, rows.row_weights / rows.total_weight, contrast.outcomes(rows)
    network = asked.model.observed or asked.model.network
    planner, names = (
        Planner(network, asked.model.limits.max_inference_bytes),
        [asked.x, *more, *contrast.given],
    )
    row = contrast.subgroup_row(network.layout.blank(1))
    rows, shares, exact = population(network, planner, row, names, how)
    if not (shares := shares * contrast.membership(rows)).any():
        raise InvalidInput(
            "impossible_evidence", "The model gives the subgroup no chance.", option="given"
        )
    found = infer(network, planner, rows, [asked.y], method=replace(how, budget=10**7))
    asked.exact &= exact and not found.sampled
    return rows, shares / shares.sum(), expected(contrast, found.posteriors[asked.y])
