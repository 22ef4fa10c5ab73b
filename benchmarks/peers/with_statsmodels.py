# /// script
# dependencies = ["pandas", "pyarrow", "statsmodels"]
# ///
"""statsmodels' side of the comparisons on series. Arguments: a task below, and a folder."""

import sys
import timeit
from pathlib import Path

import numpy as np
import pandas as pd
from statsmodels.tsa.api import VAR, UnobservedComponents
from statsmodels.tsa.statespace.kalman_smoother import (
    SMOOTHER_STATE,
    SMOOTHER_STATE_COV,
    KalmanSmoother,
)


def smooth(folder):
    """With unit noise, and only the states' means and covariances asked for."""
    given = np.load(folder / "model.npz")
    seen, size = given["design"].shape
    model = KalmanSmoother(seen, size, design=given["design"], transition=given["transition"])
    model["obs_cov"], model["selection"], model["state_cov"] = np.eye(seen), *[np.eye(size)] * 2
    model.initialize_known(np.zeros(size), np.eye(size))
    model.bind(np.ascontiguousarray(given["rows"]))
    model.smoother_output = SMOOTHER_STATE | SMOOTHER_STATE_COV
    print(min(timeit.repeat(model.smooth, number=1, repeat=3)))
    np.save(folder / "means.npy", model.smooth().smoothed_state.T)


def fill(folder):
    """For each column: a level, a daily cycle and an AR(2), fitted on the training rows."""
    training, gappy = (
        pd.read_parquet(folder / f"{name}.parquet") for name in ("training", "gappy")
    )
    cycle = [{"period": 24, "harmonics": 4}]
    for name in gappy:
        centre, scale = training[name].mean(), training[name].std()
        own = (training[name].to_numpy() - centre) / scale
        fitted = UnobservedComponents(own, "local level", freq_seasonal=cycle, autoregressive=2)
        found = fitted.fit(disp=False).apply((gappy[name].to_numpy() - centre) / scale)
        gappy[name] = found.smoother_results.smoothed_forecasts[0] * scale + centre
    gappy.to_parquet(folder / "filled.parquet")


def forecast(folder):
    """A vector autoregression of the order that AIC chooses, up to 26. Gaps are interpolated."""
    training, whole = (
        pd.read_parquet(folder / f"{name}.parquet") for name in ("training", "whole")
    )
    model = VAR(training.interpolate(limit_direction="both").to_numpy()).fit(26, ic="aic")
    pasts = (
        whole[:origin].interpolate(limit_direction="both")
        for origin in np.load(folder / "origins.npy")
    )
    np.save(
        folder / "forecasts.npy",
        [model.forecast(own.to_numpy()[-model.k_ar :], 24) for own in pasts],
    )


{"smooth": smooth, "fill": fill, "forecast": forecast}[sys.argv[1]](Path(sys.argv[2]))
