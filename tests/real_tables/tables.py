"""A seeded table with what real ones have: skew, zeros, counts, a curve and hidden groups."""

import warnings
from functools import cache

import numpy as np
import pandas as pd

import dagfit


def households(rows=600, seed=0, missing=0.0):
    rng = np.random.default_rng(seed)
    town = rng.random(rows) < 0.4
    age = rng.integers(18, 80, rows)
    income = np.exp(3 + town - ((age - 50) / 25) ** 2 + rng.normal(0, 0.25, rows))
    frame = pd.DataFrame(
        {
            "area": np.where(town, "town", "country"),
            "age": age,
            "income": income,
            "savings": np.where(rng.random(rows) < 0.7, 0, income * rng.lognormal(0, 0.4, rows)),
            "visits": rng.poisson(2 + age / 6),
            "owns": np.where(rng.logistic(size=rows) < (age - 45) / 8 - 2 * town, "yes", "no"),
        }
    )
    return frame.mask(rng.random(frame.shape) < missing) if missing else frame


METHODS = {"joint": {}, "regressor": {"target": "income"}, "classifier": {"target": "owns"}}


@cache
def fitted(method):
    fields = METHODS[method] | ({"algorithm": "additive"} if method == "classifier" else {})
    with warnings.catch_warnings(action="ignore", category=dagfit.DagfitWarning):
        return dagfit.fit(households(missing=0.03), method, **fields)


def records(frame):
    return [row.dropna().to_dict() for _, row in frame.iterrows()]
