"""Effects of a continuous treatment from rows: how often their intervals hold the truth."""

import time
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import pandas as pd

import dagfit
from benchmarks import harness
from benchmarks.causes import COVARIATES, ROWS, SHAPES, STUDIES
from engine.arrays import Floats

RESPONSES: list[Callable[[Floats], Floats]] = [
    np.positive,
    lambda dose: dose**2 / 2,
    np.positive,
    lambda dose: 2 * np.sin(1.5 * dose),
]


class Study(NamedTuple):
    table: pd.DataFrame
    values: list[float]
    effect: float
    curved: bool


def bell_shaped(seed: int) -> Study:
    """Confounded as in `causes.study`. The dose's slope varies with a covariate."""
    rng, response = np.random.default_rng(seed), RESPONSES[seed % len(RESPONSES)]
    z = rng.normal(size=(COVARIATES, ROWS))
    terms = np.array([*(SHAPES[rng.integers(len(SHAPES))](own) for own in z), z[0] * z[1]], float)
    terms = (terms - terms.mean(1)[:, None]) / terms.std(1)[:, None]
    x = 1.5 * np.tanh(rng.uniform(0.1, 0.6, len(terms)) @ terms / 2) + rng.normal(size=ROWS)
    y = response(x) + x * z[2] / 2 + rng.uniform(0.3, 1.2, len(terms)) @ terms
    columns = {f"z{at}": own for at, own in enumerate(z)}
    table = pd.DataFrame(columns | {"x": x, "y": y + rng.normal(size=ROWS)})
    values = rng.uniform(-1.2, 0) + np.array([0, rng.uniform(0.8, 1.6)])
    effect = np.diff(response(values)).item()
    return Study(table, values.tolist(), effect, response is not np.positive)


def skewed(seed: int) -> Study:
    """A positive dose with a long tail, whose response may level off. The noise has heavy tails,
    and grows with the dose."""
    rng, curved = np.random.default_rng([seed, 1]), bool(seed % 2)
    age, weight = rng.uniform(-1, 1, (2, ROWS))
    site, half_dose = rng.integers(3, size=ROWS), rng.uniform(0.3, 1)

    def response(dose: Floats) -> Floats:
        return 6 * dose / (half_dose + dose) if curved else dose

    need = np.sin(3 * age) + weight**2 + age * (site == 1) - site / 3
    x = rng.gamma(3, np.exp(0.35 * need) / 2)
    noise = rng.standard_t(5, ROWS) * (0.3 + 0.15 * x)
    y = response(x) * (1 + weight / 3) + 2 * need + np.exp(weight) + noise
    table = pd.DataFrame({"age": age, "weight": weight, "site": site, "x": x, "y": y})
    values = np.array([rng.uniform(0.5, 1), rng.uniform(1.8, 2.8)])
    return Study(table, values.tolist(), np.diff(response(values)).item(), curved)


def _trial(study: Study) -> list[float]:
    began, table = time.perf_counter(), study.table
    edges = [("x", "y"), *((name, child) for name in table.columns[:-2] for child in "xy")]
    found = dagfit.fit(table, "mle", graph=edges).effect("x", "y", table, values=study.values)
    low, high = found["interval"]
    return [
        low <= study.effect <= high,
        found["effect"] - study.effect,
        found["standard_error"],
        time.perf_counter() - began,
    ]


def run() -> bool:
    rows, met = [], True
    for name, design in (("bell-shaped", bell_shaped), ("skewed", skewed)):
        studies = [design(seed) for seed in range(STUDIES)]
        trials = np.array([_trial(study) for study in studies])
        curved = np.array([study.curved for study in studies])
        for kind, own in (("all", trials), ("linear", trials[~curved]), ("curved", trials[curved])):
            covered, errors, stated, seconds = own.T
            rows.append(
                [
                    name,
                    kind,
                    len(own),
                    f"{covered.mean():.1%}",
                    f"{np.sqrt((errors**2).mean()):.3f}",
                    f"{np.sqrt((stated**2).mean()):.3f}",
                    f"{errors.mean():+.3f}",
                    f"{np.median(seconds):.2f} s",
                ]
            )
        met &= bool(0.92 <= trials[:, 0].mean() <= 0.98)
    harness.print_table(
        ["dose", "response", "studies", "covered", "RMSE", "stated error", "bias", "a study"], rows
    )
    return met
