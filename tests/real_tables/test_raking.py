"""One label alone must give the class's rate, though the class node saw it in other company."""

import numpy as np
import pandas as pd
import pytest
from pytest import approx

import dagfit
from engine.classifiers import raking

pytestmark = pytest.mark.filterwarnings("ignore::dagfit.DagfitWarning")


def trades(rows=6000):
    """There are more trades than hidden classes, and each goes with numbers of its own."""
    rng = np.random.default_rng(0)
    trade = rng.integers(0, 60, rows)
    numbers = rng.normal(size=(60, 3))[trade] + rng.normal(size=(rows, 3))
    rich = rng.logistic(size=rows) < numbers.sum(1)
    return pd.DataFrame(numbers, columns=[*"xyz"]).assign(trade=[f"t{n}" for n in trade], rich=rich)


def test_raking_mends_one_label_s_rate_and_leaves_whole_rows_alone(monkeypatch):
    table = trades()
    rates = table.groupby("trade")["rich"].mean()

    def fitted():
        model = dagfit.fit(table, "classifier", target="rich", algorithm="additive")
        alone = model.predict_proba(rates.index.to_frame())[True]
        return abs(alone - rates).mean(), model.predict_proba(table[:50])[True].to_numpy()

    error, whole = fitted()
    monkeypatch.setattr(raking, "_FEWEST_ROWS", np.inf)
    error_before, whole_before = fitted()
    assert error < error_before / 2
    assert whole == approx(whole_before)
