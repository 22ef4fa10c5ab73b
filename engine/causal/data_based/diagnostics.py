"""How far to trust an estimate from rows: overlap, balance, and room for a hidden confounder."""

import math
from collections.abc import Iterator, Sequence

import numpy as np

from engine.arrays import Floats
from engine.causal.data_based.doubly_robust import LEAST_CHANCE, EffectEstimate
from engine.data import Batch
from engine.json_text import Json

_BINS, _MOST_BALANCES = 20, 100
_RARE = 2 * LEAST_CHANCE


def overlap(found: EffectEstimate, weights: Floats, on_treated: bool, of_a_label: bool) -> Json:
    """`outside`: the share of the population with next to no chance of a value."""
    rare = (found.chances[: 1 if on_treated else 2] < _RARE).any(0)
    weighed = found.arm_weights * weights
    sizes = weighed.sum(1) ** 2 / (found.arm_weights**2 @ weights)
    answer = {
        "outside": float(np.average(rare, weights=weights * found.population)),
        "effective_rows": sizes.tolist(),
    }
    if not of_a_label:
        return answer
    propensity = found.chances[1] / np.maximum(found.chances.sum(0), 1e-300)
    counts = (
        np.histogram(propensity[arm], _BINS, (0, 1), weights=weights[arm])[0] for arm in found.arms
    )
    return answer | {
        "propensity": [float(propensity.min()), float(propensity.max())],
        "histograms": [own.tolist() for own in counts],
    }


def balance(found: EffectEstimate, rows: Batch, names: Sequence[str]) -> list[Json]:
    """The treated less the controls, in standard deviations. The least balanced come first."""

    def each() -> Iterator[Json]:
        for name in names:
            variable, shown = rows.layout.by_name[name], ~rows.missing(name)
            cells, plain = rows.column(name)[shown], (found.arms * rows.row_weights)[:, shown]
            weighed = (found.arm_weights * rows.row_weights)[:, shown]
            if not (plain.sum(1).all() and weighed.sum(1).all()):
                continue
            states = [*enumerate(variable.states)][variable.size == 2 :]
            columns: dict[str | None, Floats] = {label: cells == at for at, label in states}
            for state, own in (columns or {None: cells * 1.0}).items():
                before, after = ((w @ own) / w.sum(1) for w in (plain, weighed))
                sd = math.sqrt(
                    ((plain * (own - before[:, None]) ** 2).sum(1) / plain.sum(1)).mean()
                )
                if sd > 0:
                    gaps = {"before": np.diff(before)[0] / sd, "after": np.diff(after)[0] / sd}
                    yield {"variable": name, "state": state} | gaps

    return sorted(each(), key=lambda own: -abs(own["after"]))[:_MOST_BALANCES]


def robustness_value(gap: float, error: float, rows: float) -> float:
    """The share of the unexplained variance, of both treatment and outcome, that a confounder must
    explain to move an estimate by `gap` (Cinelli and Hazlett, 2020)."""
    if gap <= 0 or error <= 0:
        return float(gap > 0)
    squared = (gap / error) ** 2 / rows
    return 2 / (1 + math.sqrt(1 + 4 / squared))


def e_value(risks: Floats) -> float | None:
    """The risk ratio that a confounder must have with both treatment and outcome to make the two
    risks equal (VanderWeele and Ding, 2017)."""
    if risks.min() <= 0:
        return None
    ratio = float(risks.max() / risks.min())
    return ratio + math.sqrt(ratio * (ratio - 1))
