"""An effect by the doubly robust estimator, with its diagnostics."""

import math

import numpy as np
from scipy.special import ndtri

from engine.causal.data_based import diagnostics
from engine.causal.data_based.doubly_robust import doubly_robust
from engine.causal.data_based.nuisance import winsorised
from engine.cost import Cost, afford
from engine.data import Batch
from engine.errors import Notice, counted, listing, quoted
from engine.json_text import Json
from engine.questions.causal.asked import POOR_OVERLAP, AskedEffect
from engine.questions.causal.table import in_own_order
from engine.questions.rows.coded_rows import FEWER_ROWS

_POOR_BALANCE = 0.25


def from_rows(asked: AskedEffect, rows: Batch, adjustment: list[str]) -> Json:
    contrast, options = asked.contrast, asked.options
    # A range or a list leaves its node free to confound within the subgroup.
    adjustment = sorted({*adjustment, *contrast.given})
    rows = in_own_order(rows, [asked.x, asked.y, *adjustment])
    work = (len(adjustment) + 2) * (2 - contrast.treatment.discrete)
    afford(
        Cost(
            work * (0.06 + 1e-5 * min(rows.rows, 40_000) + 2e-6 * rows.rows),
            200 * work * rows.rows,
        ),
        FEWER_ROWS,
    )
    found, weights = doubly_robust(rows, contrast, adjustment, options.seed), rows.row_weights
    noise = math.sqrt((weights ** (1 + rows.sampling)) @ found.influence**2) / weights.sum()
    error = math.hypot(noise, sum(found.misfits))
    if sum(found.misfits) > noise / 2:
        asked.warnings.append(_sharp_bend(asked.x, contrast.values[np.argmax(found.misfits)]))
    gap, reach = found.means[1] - found.means[0], ndtri((1 + options.level) / 2) * error
    overlap = diagnostics.overlap(found, weights, contrast.on_treated, contrast.treatment.discrete)
    balance = diagnostics.balance(found, rows, adjustment) if contrast.treatment.discrete else []
    _warn_about_rows(asked, rows, adjustment, overlap, balance)
    return {
        "means": found.means,
        "interval": [gap - reach, gap + reach],
        "standard_error": error,
        "estimator": "doubly_robust",
        "rows": rows.total_weight,
        "overlap": overlap,
        "balance": balance,
        "sensitivity": {
            "robustness_value": diagnostics.robustness_value(abs(gap), error, rows.total_weight),
            "robustness_value_of_interval": diagnostics.robustness_value(
                abs(gap) - reach, error, rows.total_weight
            ),
        },
    }


def _sharp_bend(treatment: str, value: float) -> Notice:
    message = (
        f"The response to {quoted(treatment)} bends or jumps near {value:g} more sharply than the "
        "estimate can follow. The interval was widened by what the rows show of that."
    )
    return Notice("sharp_bend", message, column=treatment)


def _warn_about_rows(
    asked: AskedEffect, rows: Batch, adjustment: list[str], overlap: Json, balance: list[Json]
) -> None:
    def warn(code: str, message: str, column: str) -> None:
        asked.warnings.append(Notice(code, message, column=column))

    if overlap["outside"] > POOR_OVERLAP:
        message = (
            f"{overlap['outside']:.0%} of the rows had next to no chance of one of the "
            "`values`. For them the effect is extrapolated, which the interval does not allow for."
        )
        warn("poor_overlap", message, asked.x)
    if balance and abs((worst := balance[0])["after"]) > _POOR_BALANCE:
        message = (
            f"After weighting, the arms still differ in {quoted(worst['variable'])} by "
            f"{abs(worst['after']):.2f} sd."
        )
        warn("poor_balance", message, worst["variable"])
    for name in (name for name in adjustment if not rows.layout.by_name[name].discrete):
        cells = rows.column(name)[~rows.missing(name)]
        if len(wild := cells[winsorised(cells) != cells]):
            message = (
                f"{quoted(name)} is far from all its other values in {counted(len(wild), 'row')}, "
                f"such as {wild[abs(wild).argmax()]:g}. It was adjusted for as if just past them. "
                "If that is a code for a missing cell, leave the cell empty."
            )
            warn("wild_covariates", message, name)
    if gaps := sorted(rows.incomplete.intersection(adjustment)):
        message = (
            f"Where {listing(gaps)} is missing, only that was adjusted for, so some "
            "confounding may remain."
        )
        warn("missing_covariates", message, gaps[0])
    if asked.y in rows.incomplete:
        message = (
            f"Rows without {quoted(asked.y)} were taken to be like others with their treatment "
            "and covariates."
        )
        warn("missing_outcomes", message, asked.y)
