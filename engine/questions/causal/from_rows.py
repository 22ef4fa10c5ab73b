"""An effect by the doubly robust estimator, with its diagnostics."""

import math

from scipy.special import ndtri

from engine.causal.data_based import diagnostics
from engine.causal.data_based.doubly_robust import doubly_robust
from engine.cost import Cost, afford
from engine.data import Batch
from engine.errors import Notice, listing, quoted
from engine.json_text import Json
from engine.questions.causal.asked import POOR_OVERLAP, AskedEffect
from engine.questions.causal.reading import (
    in_own_order,
)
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
    error = math.sqrt((weights ** (1 + rows.sampling)) @ found.influence**2) / weights.sum()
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
