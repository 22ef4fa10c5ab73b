"""Seeded tables for the tests of the Python package."""

import numpy as np
import pandas as pd


def patients(rows=400, seed=0, missing=0.0):
    """A column of each common dtype, and an index that is neither ordered nor unique."""
    rng = np.random.default_rng(seed)
    smokes = rng.random(rows) < 0.4
    stage = rng.binomial(2, np.where(smokes, 0.7, 0.2)) + 1
    frame = pd.DataFrame(
        {
            "smokes": smokes,
            "stage": stage,
            "cough": pd.Categorical.from_codes(
                rng.binomial(2, stage / 4), ["none", "mild", "bad"], ordered=True
            ),
            "ward": np.where(rng.random(rows) < stage / 4, "east", " west"),
            "volume": 5 - stage + rng.normal(size=rows) / 2,
        },
        index=pd.Index(rng.integers(1000, 1200, rows), name="bed"),
    )
    frame["pulse"] = (60 + 3 * frame["volume"] + rng.normal(size=rows)).astype("float32")
    if not missing:
        return frame
    frame = frame.astype({"smokes": "boolean", "stage": "Int64"})
    return frame.mask(rng.random(frame.shape) < missing)


EDGES = [
    ["smokes", "stage"],
    ["stage", "cough"],
    ["stage", "ward"],
    ["stage", "volume"],
    ["volume", "pulse"],
]
